/* The public tensor file: tells the formats apart and hands over to their codecs. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/names.h"
#include "formats/codec.h"
#include "formats/file.h"

enum { SNIFFED_BYTES = 64 };

#define STARTS_WITH(bytes, length, magic) \
    ((length) >= sizeof(magic) - 1 && !memcmp(bytes, magic, sizeof(magic) - 1))

static sg_error *claim_name(sg_names *taken, const char *name) {
    if (sg_names_find(taken, name, strlen(name)))
        return sg_fail(SG_ERR_INVALID, "two tensors are named '%s'", name);
    return sg_names_add(taken, name, strlen(name), name);
}

/* ---- Reading ---- */

static sg_error *read_from_memory(void *from, void *bytes, size_t length) {
    const char **at = from;
    memcpy(bytes, *at, length);
    *at += length;
    return NULL;
}

static sg_error *read_from_stream(void *stream, void *bytes, size_t length) {
    if (fread(bytes, 1, length, stream) == length) return NULL;
    return ferror(stream) ? sg_file_error("read it")
                          : sg_fail(SG_ERR_IO, "the file shrank while it was read");
}

/* From `stream`, whose first bytes `bytes` then holds, or else from `bytes`. */
static sg_error *decode(FILE *stream, const char *bytes, uint64_t length, sg_tensor_file *file) {
    const char *at = bytes;
    sg_source source =
        stream ? (sg_source){read_from_stream, stream, length} : (sg_source){read_from_memory, &at, length};
    if (!length) return sg_fail(SG_ERR_INVALID, "the file is empty");
    if (STARTS_WITH(bytes, length, SG_PARAMS_MAGIC)) return sg_params_read(&source, file);
    if (STARTS_WITH(bytes, length, "PK\3\4")) return sg_npz_read(stream, bytes, length, file);
    if (STARTS_WITH(bytes, length, "PK\5\6")) return NULL; /* an archive without members */
    if (STARTS_WITH(bytes, length, SG_NPY_MAGIC)) {
        sg_tensor *tensor = NULL;
        SG_TRY(sg_npy_read(&source, &tensor));
        return sg_tensor_file_add(file, "", 0, tensor);
    }
    SG_TRY(sg_file_check_download(bytes, length < SNIFFED_BYTES ? length : SNIFFED_BYTES));
    return sg_fail(SG_ERR_INVALID, "it is not a .params, .npy or .npz file");
}

static sg_error *load(FILE *stream, const char *bytes, uint64_t length, sg_tensor_file **file) {
    sg_tensor_file *made = calloc(1, sizeof *made);
    if (!made) return sg_out_of_memory();
    sg_error *error = decode(stream, bytes, length, made);
    sg_names taken = {0};
    for (size_t i = 0; !error && i < made->count; i++)
        if (*made->at[i].name) error = claim_name(&taken, made->at[i].name);
    sg_names_release(&taken);
    if (error) sg_tensor_file_free(made);
    *file = error ? NULL : made;
    return error;
}

sg_error *sg_tensor_file_parse(const void *bytes, size_t length, sg_tensor_file **file) {
    *file = NULL;
    return load(NULL, bytes, length, file);
}

static sg_error *load_regular(const char *path, uint64_t length, sg_tensor_file **file) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) return sg_file_error("open it");
    char start[SNIFFED_BYTES] = {0};
    sg_error *error = pread(fileno(stream), start, sizeof start, 0) < 0 ? sg_file_error("read it")
                                                                        : load(stream, start, length, file);
    fclose(stream);
    return error;
}

sg_error *sg_tensor_file_read(const char *path, sg_tensor_file **file) {
    *file = NULL;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return sg_error_context(load_regular(path, (uint64_t)status.st_size, file), "%s", path);
    char *bytes; /* a pipe's length is known only at its end */
    size_t length;
    SG_TRY(sg_file_read(path, &bytes, &length));
    sg_error *error = load(NULL, bytes, length, file);
    free(bytes);
    return sg_error_context(error, "%s", path);
}

void sg_tensor_file_free(sg_tensor_file *file) {
    if (!file) return;
    for (size_t i = 0; i < file->count; i++) {
        free(file->at[i].name);
        sg_tensor_free(file->at[i].tensor);
    }
    free(file->at);
    free(file);
}

size_t sg_tensor_file_count(const sg_tensor_file *file) {
    return file->count;
}

const char *sg_tensor_file_name(const sg_tensor_file *file, size_t index) {
    return index < file->count ? file->at[index].name : NULL;
}

const sg_tensor *sg_tensor_file_tensor(const sg_tensor_file *file, size_t index) {
    return index < file->count ? file->at[index].tensor : NULL;
}

/* ---- Writing ---- */

typedef struct content {
    const char *const *names;
    const sg_tensor *const *tensors;
    size_t count;
    bool is_npy;
} content;

static sg_error *write_to_stream(void *stream, const void *bytes, size_t length) {
    return fwrite(bytes, 1, length, stream) == length ? NULL : sg_file_error("write it");
}

static sg_error *encode(FILE *stream, const void *context) {
    const content *c = context;
    return c->is_npy ? sg_npy_write(&(sg_sink){write_to_stream, stream}, c->tensors[0])
                     : sg_npz_write(stream, c->names, c->tensors, c->count);
}

static sg_error *check_content(const content *c, sg_names *taken) {
    if (c->is_npy && c->count != 1)
        return sg_fail(SG_ERR_INVALID, "a .npy file holds one tensor, not %zu: use .npz", c->count);
    for (size_t i = 0; i < c->count; i++) {
        if (!c->tensors[i] || c->tensors[i]->memory != SG_MEMORY_HOST)
            return sg_fail(SG_ERR_INVALID, "tensor %zu is not in host memory", i);
        if (c->is_npy) continue;
        if (!c->names || !c->names[i]) return sg_fail(SG_ERR_INVALID, "tensor %zu has no name", i);
        SG_TRY(claim_name(taken, c->names[i]));
    }
    return NULL;
}

sg_error *sg_tensor_file_write(const char *path, const char *const *names, const sg_tensor *const *tensors,
                               size_t count) {
    const char *extension = strrchr(path, '.');
    content c = {names, tensors, count, extension && strcmp(extension, ".npy") == 0};
    sg_names taken = {0};
    sg_error *error = check_content(&c, &taken);
    sg_names_release(&taken);
    return error ? sg_error_context(error, "%s", path) : sg_file_replace(path, encode, &c);
}
