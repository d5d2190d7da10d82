#include "base/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/layouts/original.h"
#include "base/system/memory.h"

static sg_error *describe(const sg_type *type, size_t *bytes, sg_tensor **tensor) {
    *tensor = NULL;
    if (!sg_dtype_is_numeric(sg_stored_dtype(type->dtype)))
        return sg_fail(SG_ERR_UNSUPPORTED, "cannot make a tensor of dtype %s", sg_dtype_name(type->dtype));
    SG_TRY(sg_type_bytes(type, bytes));
    *tensor = calloc(1, sizeof **tensor);
    if (!*tensor) return sg_out_of_memory();
    (*tensor)->type = *type;
    return NULL;
}

sg_error *sg_tensor_allocate(const sg_type *type, sg_tensor **tensor) {
    size_t bytes = 0;
    SG_TRY(describe(type, &bytes, tensor));
    void *data = sg_allocate_aligned(bytes);
    if (!data) {
        free(*tensor);
        *tensor = NULL;
        return sg_fail(SG_ERR_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
    }
    if (type->dtype == SG_STRING) memset(data, 0, bytes);
    (*tensor)->data = (*tensor)->owner = data;
    (*tensor)->release = free;
    return NULL;
}

sg_error *sg_tensor_create(sg_dtype dtype, int rank, const int64_t *dims, sg_tensor **tensor) {
    sg_type type = {.dtype = dtype};
    *tensor = NULL;
    SG_TRY(sg_shape_from_dims(rank, dims, &type.shape));
    SG_TRY(sg_tensor_allocate(&type, tensor));
    memset((*tensor)->data, 0, sg_tensor_bytes(*tensor));
    return NULL;
}

sg_error *sg_tensor_wrap(sg_dtype dtype, int rank, const int64_t *dims, void *data, sg_memory memory,
                         sg_tensor **tensor) {
    sg_type type = {.dtype = dtype};
    *tensor = NULL;
    SG_TRY(sg_shape_from_dims(rank, dims, &type.shape));
    if (dtype == SG_STRING)
        return sg_fail(SG_ERR_UNSUPPORTED, "strings cannot be wrapped; use sg_tensor_create_strings");
    if (!data && sg_shape_count(&type.shape) != 0) return sg_fail(SG_ERR_INVALID, "the data pointer is NULL");
    if (sg_dtype_size(dtype) && (uintptr_t)data % sg_dtype_size(dtype))
        return sg_fail(SG_ERR_INVALID, "the data is not aligned for %s", sg_dtype_name(dtype));
    size_t bytes;
    SG_TRY(describe(&type, &bytes, tensor));
    (*tensor)->data = data;
    (*tensor)->memory = memory;
    (*tensor)->gpu = SG_UNKNOWN;
    return NULL;
}

static sg_error *fill_strings(sg_tensor *tensor, const char *const *strings, const size_t *lengths) {
    for (int64_t i = 0, count = sg_tensor_count(tensor); i < count; i++) {
        if (lengths && lengths[i] == 0) continue;
        if (!strings || !strings[i]) return sg_fail(SG_ERR_INVALID, "string %" PRId64 " is NULL", i);
        SG_TRY(sg_tensor_set_string(tensor, i, strings[i], lengths ? lengths[i] : strlen(strings[i])));
    }
    return NULL;
}

sg_error *sg_tensor_create_strings(int rank, const int64_t *dims, const char *const *strings,
                                   const size_t *lengths, sg_tensor **tensor) {
    SG_TRY(sg_tensor_create(SG_STRING, rank, dims, tensor));
    sg_error *error = fill_strings(*tensor, strings, lengths);
    if (error) {
        sg_tensor_free(*tensor);
        *tensor = NULL;
    }
    return error;
}

sg_error *sg_tensor_set_string(sg_tensor *tensor, int64_t index, const char *bytes, size_t length) {
    return sg_string_pool_add(&tensor->strings, bytes, length, (sg_string *)tensor->data + index);
}

sg_error *sg_tensor_assign_strings(sg_tensor *tensor, const sg_string *strings) {
    sg_string_pool_clear(&tensor->strings);
    return sg_string_pool_copy(&tensor->strings, tensor->data, strings, (size_t)sg_tensor_count(tensor));
}

void sg_tensor_free(sg_tensor *tensor) {
    if (!tensor) return;
    sg_string_pool_release(&tensor->strings);
    sg_original_free(tensor->original);
    if (tensor->release) tensor->release(tensor->owner);
    free(tensor);
}

sg_dtype sg_tensor_dtype(const sg_tensor *tensor) {
    return tensor->type.dtype;
}

int sg_tensor_rank(const sg_tensor *tensor) {
    return tensor->type.shape.rank;
}

const int64_t *sg_tensor_dims(const sg_tensor *tensor) {
    return tensor->type.shape.dim;
}

int64_t sg_tensor_count(const sg_tensor *tensor) {
    return sg_shape_count(&tensor->type.shape);
}

size_t sg_tensor_bytes(const sg_tensor *tensor) {
    return (size_t)sg_tensor_count(tensor) * sg_dtype_size(sg_stored_dtype(tensor->type.dtype));
}

sg_memory sg_tensor_memory(const sg_tensor *tensor) {
    return tensor->memory;
}

void *sg_tensor_data(const sg_tensor *tensor) {
    return tensor->data;
}

double sg_tensor_get(const sg_tensor *tensor, int64_t index) {
    sg_dtype dtype = tensor->type.dtype;
    return sg_number_to_double(sg_number_load(dtype, tensor->data, index), dtype);
}

void sg_tensor_set(sg_tensor *tensor, int64_t index, double value) {
    sg_dtype dtype = tensor->type.dtype;
    sg_number_store(dtype, tensor->data, index, sg_number_from_double(value, dtype));
}

const char *sg_tensor_string(const sg_tensor *tensor, int64_t index, size_t *length) {
    bool exists = tensor->type.dtype == SG_STRING && index >= 0 && index < sg_tensor_count(tensor);
    sg_string string = exists ? ((const sg_string *)tensor->data)[index] : NULL;
    if (length) *length = sg_string_length(string);
    return exists ? sg_string_bytes(string) : NULL;
}
