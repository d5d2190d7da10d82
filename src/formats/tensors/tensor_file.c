/* The public tensor file: tells the formats apart and hands over to their codecs. */
#include "formats/tensors/tensor_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "formats/file.h"
#include "formats/foreign.h"
#include "formats/libarchive.h"
#include "formats/tensors/codec.h"

static sg_error *claim_name(sg_names *taken, const char *name) {
    if (sg_names_find(taken, name, strlen(name)))
        return sg_fail(SG_ERR_INVALID, "two tensors are named '%s'", name);
    return sg_names_add(taken, name, strlen(name), name);
}

/* ---- Reading ---- */

bool sg_is_tensor_file(const sg_file_start *start) {
    return SG_STARTS_WITH(start, SG_PARAMS_MAGIC) || SG_STARTS_WITH(start, SG_NPY_MAGIC) ||
           sg_is_safetensors(start);
}

static sg_error *decode(const sg_opened *opened, sg_tensor_file *file) {
    sg_file_cursor cursor = {opened};
    sg_source source = opened->stream ? (sg_source){sg_read_from_stream, opened->stream, opened->size}
                                      : (sg_source){sg_read_at_cursor, &cursor, opened->size};
    sg_file_start start;
    SG_TRY(sg_opened_start(opened, &start));
    if (!start.length) return sg_fail(SG_ERR_INVALID, "the file is empty");
    if (SG_STARTS_WITH(&start, SG_PARAMS_MAGIC)) return sg_params_read(&source, file);
    if (sg_is_zip(&start)) return sg_npz_read(opened, file);
    if (SG_STARTS_WITH(&start, SG_NPY_MAGIC)) {
        sg_tensor *tensor = NULL;
        SG_TRY(sg_npy_read(&source, &tensor));
        return sg_tensor_file_add(file, "", 0, tensor);
    }
    if (sg_is_safetensors(&start)) return sg_safetensors_read(opened, file);
    SG_TRY(sg_file_check_foreign(start.bytes, start.length));
    return sg_fail(SG_ERR_INVALID, "it is not a .params, .npy, .npz or safetensors file");
}

sg_error *sg_tensor_file_decode(const sg_opened *opened, sg_tensor_file **file) {
    *file = NULL;
    sg_tensor_file *made = calloc(1, sizeof *made);
    if (!made) return sg_out_of_memory();
    sg_error *error = decode(opened, made);
    sg_names taken = {0};
    for (size_t i = 0; !error && i < made->count; i++)
        if (*made->at[i].name) error = claim_name(&taken, made->at[i].name);
    sg_names_release(&taken);
    if (error) sg_tensor_file_free(made);
    *file = error ? NULL : made;
    return error;
}

sg_error *sg_tensor_file_read_memory(const void *bytes, size_t size, sg_tensor_file **file) {
    return sg_tensor_file_decode(&(sg_opened){.bytes = bytes, .size = size}, file);
}

sg_error *sg_tensor_file_read(const char *path, sg_tensor_file **file) {
    *file = NULL;
    sg_opened opened;
    sg_error *error = sg_opened_from_path(path, &opened);
    if (!error) error = sg_tensor_file_decode(&opened, file);
    sg_opened_close(&opened);
    return sg_error_context(error, "%s", path);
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
