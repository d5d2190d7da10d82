/* NumPy's .npz: a zip archive of .npy files, read and written by libarchive. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/system/scratch.h"
#include "base/text/text.h"
#include "formats/file.h"
#include "formats/libarchive.h"
#include "formats/tensors/codec.h"

enum {
    BLOCK_BYTES = 1 << 18,
    LARGEST_WRITE = 1 << 30,
    BEST_DEFLATE_RATIO = 1032, /* so no honest archive unpacks to more than this many times its size */
};

static const char suffix[] = ".npy";

/* Into `file`, or without one into `places`. */
typedef struct reading {
    const sg_opened *archive;
    uint64_t budget;
    sg_tensor_file *file;
    sg_npy_places *places;
    char *block; /* room for two */
} reading;

static size_t name_length(const char *name) {
    return strlen(name) - (sg_ends_with(name, suffix) ? strlen(suffix) : 0);
}

static sg_error *read_array(const reading *r, sg_source *member, const char *name) {
    sg_tensor *tensor = NULL;
    SG_TRY(sg_npy_read(member, &tensor));
    return sg_tensor_file_add(r->file, name, name_length(name), tensor);
}

static sg_error *unpack_block(sg_opened *unpacked, const char *block, size_t length) {
    if (!unpacked->stream) unpacked->stream = sg_scratch_open();
    unpacked->size += length;
    if (unpacked->stream && fwrite(block, 1, length, unpacked->stream) == length && !fflush(unpacked->stream))
        return NULL;
    return sg_error_context(sg_file_error("unpack it there"), "%s", sg_scratch_folder());
}

/* libarchive does not say where a member lies or whether it is compressed, but its first block shows both. */
static bool lies_in_archive(const reading *r, uint64_t at, size_t length) {
    sg_error *error = sg_opened_read(r->archive, at, r->block + BLOCK_BYTES, length);
    bool lies = !error && memcmp(r->block, r->block + BLOCK_BYTES, length) == 0;
    sg_error_free(error);
    return lies;
}

static sg_error *locate_array(const reading *r, sg_source *member, const char *name) {
    uint64_t end = sg_archive_position(member->from) + member->remaining;
    sg_npy_place place = {0};
    SG_TRY(sg_npy_read_header(member, &place.header));
    SG_TRY(sg_npy_check_size(&place.header, member, false));
    place.data_at = end - member->remaining;
    for (bool first = true; member->remaining; first = false) {
        size_t length = member->remaining < BLOCK_BYTES ? member->remaining : BLOCK_BYTES;
        SG_TRY(sg_source_read(member, r->block, length));
        if (first && !lies_in_archive(r, place.data_at, length)) {
            place.is_unpacked = true;
            place.data_at = r->places->unpacked.size;
        }
        if (place.is_unpacked) SG_TRY(unpack_block(&r->places->unpacked, r->block, length));
    }
    return sg_npy_places_add(r->places, name, name_length(name), place);
}

static sg_error *read_member(sg_archive_reader *zip, struct archive_entry *member, void *context) {
    reading *r = context;
    const char *name = archive_entry_pathname(member);
    if (archive_entry_filetype(member) == AE_IFDIR) return NULL;
    uint64_t size = (uint64_t)archive_entry_size(member);
    if (size > r->budget)
        return sg_fail(SG_ERR_INVALID, "'%s' claims more bytes than the archive can hold", name);
    r->budget -= size;
    sg_error *error =
        (r->file ? read_array : locate_array)(r, &(sg_source){sg_archive_read, zip, size}, name);
    if (!error) error = sg_archive_end_member(zip);
    /* MXNet 2 writes a sparse array as a folder of parts, and this one under a dtype that NumPy lacks. */
    if (sg_error_code(error) == SG_ERR_UNSUPPORTED && sg_ends_with(name, "/format.npy")) {
        sg_error_free(error);
        error = sg_fail(SG_ERR_UNSUPPORTED, "MXNet 2's sparse arrays are not supported: save them as dense");
    }
    return sg_error_context(error, "'%s'", name);
}

sg_error *sg_npz_read(const sg_opened *opened, sg_tensor_file *file) {
    return sg_archive_walk(opened, 0, read_member,
                           &(reading){opened, opened->size * BEST_DEFLATE_RATIO, file});
}

sg_error *sg_npz_locate(const sg_opened *opened, sg_npy_places *places) {
    reading r = {opened, opened->size * BEST_DEFLATE_RATIO, .places = places,
                 .block = calloc(2, BLOCK_BYTES)};
    sg_error *error = r.block ? sg_archive_walk(opened, 0, read_member, &r) : sg_out_of_memory();
    free(r.block);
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
    locale_t before = sg_enter_locale(SG_ARCHIVE_LOCALE);
    sg_error *error = write_members(zip, stream, names, tensors, count);
    archive_write_free(zip);
    sg_leave_locale(before);
    return error;
}
