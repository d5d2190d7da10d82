#include "formats/archive.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "formats/libarchive.h"

/* Weights hardly compress, but a small model of zeros does. */
enum { FREE_BYTES = 256 << 20, MOST_RATIO = 100, MOST_FILES = 100000, TAR_MAGIC_AT = 257 };
static const uint64_t MOST_BYTES = (uint64_t)64 << 30;

typedef struct unpacker {
    sg_unpack_budget *budget;
    sg_folder *folder;
} unpacker;

bool sg_is_archive(const sg_file_start *start) {
    return SG_STARTS_WITH(start, SG_ZIP_MAGIC) || SG_STARTS_WITH(start, SG_EMPTY_ZIP_MAGIC) ||
           SG_STARTS_WITH(start, SG_GZIP_MAGIC) ||
           (memcmp(start->bytes + TAR_MAGIC_AT, "ustar", strlen("ustar")) == 0 &&
            memchr(start->bytes, '\0', TAR_MAGIC_AT)); /* JSON may speak of mustard */
}

sg_unpack_budget sg_unpack_budget_for(uint64_t archive_bytes) {
    bool large = archive_bytes > (MOST_BYTES - FREE_BYTES) / MOST_RATIO;
    return (sg_unpack_budget){large ? MOST_BYTES : FREE_BYTES + archive_bytes * MOST_RATIO, MOST_FILES};
}

static bool climbs(const char *name) {
    return strcmp(name, "..") == 0 || strncmp(name, "../", 3) == 0 || strstr(name, "/../") ||
           sg_ends_with(name, "/..");
}

static sg_error *unpack_member(sg_archive_reader *reader, struct archive_entry *member, void *context) {
    const unpacker *u = context;
    const char *name = archive_entry_pathname(member);
    uint64_t size = (uint64_t)archive_entry_size(member);
    if (u->budget->files == 0)
        return sg_fail(SG_ERR_LIMIT, "the archive holds more than the limit of %d files", MOST_FILES);
    if (size > u->budget->bytes)
        return sg_fail(SG_ERR_LIMIT,
                       "'%s' unpacks to %" PRIu64 " bytes, which passes the limit of %d MiB plus %d times "
                       "the archive's size, and of %" PRIu64 " GiB in all",
                       name, size, FREE_BYTES >> 20, MOST_RATIO, MOST_BYTES >> 30);
    u->budget->files--;
    u->budget->bytes -= size;
    if (archive_entry_filetype(member) != AE_IFREG || archive_entry_hardlink(member) || climbs(name))
        return NULL;
    void *bytes = NULL;
    SG_TRY(sg_folder_add(u->folder, name + strspn(name, "/"), size, &bytes));
    sg_error *error = sg_archive_read(reader, bytes, size);
    return sg_error_context(error ? error : sg_archive_end_member(reader), "'%s'", name);
}

sg_error *sg_archive_unpack(const sg_opened *archive, sg_unpack_budget *budget, sg_folder *folder) {
    return sg_archive_walk(archive, budget->bytes, unpack_member, &(unpacker){budget, folder});
}
