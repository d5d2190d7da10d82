/* NumPy's .npz: a zip archive of .npy files, read and written by libarchive. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <string.h>

#include "base/text.h"
#include "formats/codec.h"
#include "formats/file.h"

enum {
    BLOCK_BYTES = 1 << 18,
    LARGEST_WRITE = 1 << 30,
    BEST_DEFLATE_RATIO = 1032, /* so no honest archive unpacks to more than this many times its size */
};

static const char suffix[] = ".npy";

/* libarchive converts names to and from the thread's locale, and ours are UTF-8 whatever that is. */
static locale_t enter_utf8(void) {
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return utf8 ? uselocale(utf8) : (locale_t)0;
}

static void leave_utf8(locale_t before) {
    if (before) freelocale(uselocale(before));
}

static sg_error *read_error(struct archive *zip) {
    const char *reason = archive_error_string(zip);
    if (archive_errno(zip) == ENOMEM) return sg_out_of_memory();
    return sg_fail(SG_ERR_INVALID, "the zip archive is cut short or damaged%s%s", reason ? ": " : "",
                   reason ? reason : "");
}

static sg_error *read_member_bytes(void *zip, void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        la_ssize_t got = archive_read_data(zip, (char *)bytes + done, length - done);
        if (got <= 0) return read_error(zip);
        done += (size_t)got;
    }
    return NULL;
}

static sg_error *read_member(struct archive *zip, const char *name, uint64_t size, sg_tensor_file *file) {
    sg_source source = {read_member_bytes, zip, size};
    sg_tensor *tensor = NULL;
    SG_TRY(sg_npy_read(&source, &tensor));
    size_t length = strlen(name), stem = length - strlen(suffix);
    bool suffixed = length >= strlen(suffix) && strcmp(name + stem, suffix) == 0;
    SG_TRY(sg_tensor_file_add(file, name, suffixed ? stem : length, tensor));
    char beyond; /* the checksum is compared at the end of the member */
    return archive_read_data(zip, &beyond, 1) == 0 ? NULL : read_error(zip);
}

static sg_error *read_members(struct archive *zip, uint64_t budget, sg_tensor_file *file) {
    for (;;) {
        struct archive_entry *member;
        int status = archive_read_next_header(zip, &member);
        if (status == ARCHIVE_EOF) return NULL;
        const char *name = status == ARCHIVE_OK ? archive_entry_pathname(member) : NULL;
        if (!name) return read_error(zip);
        if (archive_entry_filetype(member) == AE_IFDIR) continue;
        uint64_t size = (uint64_t)archive_entry_size(member);
        if (size > budget)
            return sg_fail(SG_ERR_INVALID, "'%s' claims more bytes than the archive can hold", name);
        budget -= size;
        SG_TRY(sg_error_context(read_member(zip, name, size, file), "'%s'", name));
    }
}

sg_error *sg_npz_read(FILE *stream, const void *bytes, uint64_t length, sg_tensor_file *file) {
    struct archive *zip = archive_read_new();
    if (!zip) return sg_out_of_memory();
    locale_t before = enter_utf8();
    /* Only the reader that starts from the directory at the end notices a file cut between two members. */
    int status = archive_read_support_format_zip_seekable(zip);
    if (status == ARCHIVE_OK)
        status = stream ? archive_read_open_fd(zip, fileno(stream), BLOCK_BYTES)
                        : archive_read_open_memory(zip, bytes, length);
    sg_error *error =
        status == ARCHIVE_OK ? read_members(zip, length * BEST_DEFLATE_RATIO, file) : read_error(zip);
    archive_read_free(zip);
    leave_utf8(before);
    return error;
}

static sg_error *write_error(struct archive *zip) {
    errno = archive_errno(zip);
    if (errno > 0) return sg_file_error("write it");
    const char *reason = archive_error_string(zip);
    return sg_fail(SG_ERR_IO, "cannot write it: %s", reason ? reason : "the zip writer failed");
}

static sg_error *write_member_bytes(void *zip, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        la_ssize_t put = archive_write_data(zip, (const char *)bytes + done,
                                            (size_t)sg_min((int64_t)(length - done), LARGEST_WRITE));
        if (put <= 0) return write_error(zip);
        done += (size_t)put;
    }
    return NULL;
}

static sg_error *write_member(struct archive *zip, const char *name, const sg_tensor *tensor) {
    sg_text path = {0};
    sg_text_add(&path, "%s%s", name, suffix);
    struct archive_entry *member = path.failed ? NULL : archive_entry_new();
    sg_error *error = member ? NULL : sg_out_of_memory();
    if (member) {
        archive_entry_copy_pathname(member, path.chars);
        archive_entry_set_mode(member, AE_IFREG | 0644);
        archive_entry_set_size(member, (la_int64_t)sg_npy_size(tensor));
        if (archive_write_header(zip, member) < ARCHIVE_WARN) error = write_error(zip);
    }
    archive_entry_free(member);
    sg_text_release(&path);
    return error ? error : sg_npy_write(&(sg_sink){write_member_bytes, zip}, tensor);
}

static sg_error *write_members(struct archive *zip, FILE *stream, const char *const *names,
                               const sg_tensor *const *tensors, size_t count) {
    if (archive_write_set_format_zip(zip) || archive_write_zip_set_compression_store(zip) ||
        archive_write_set_bytes_per_block(zip, 0) || archive_write_open_FILE(zip, stream))
        return write_error(zip);
    for (size_t i = 0; i < count; i++) SG_TRY(write_member(zip, names[i], tensors[i]));
    return archive_write_close(zip) ? write_error(zip) : NULL;
}

sg_error *sg_npz_write(FILE *stream, const char *const *names, const sg_tensor *const *tensors,
                       size_t count) {
    struct archive *zip = archive_write_new();
    if (!zip) return sg_out_of_memory();
    locale_t before = enter_utf8();
    sg_error *error = write_members(zip, stream, names, tensors, count);
    archive_write_free(zip);
    leave_utf8(before);
    return error;
}
