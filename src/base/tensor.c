#include "base/tensor.h"

#include <stdlib.h>
#include <string.h>

static sg_error *describe(const sg_type *type, size_t *bytes, sg_tensor **tensor) {
    *tensor = NULL;
    if (!sg_dtype_is_numeric(type->dtype))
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
    void *data = aligned_alloc(SG_ALIGNMENT, (bytes / SG_ALIGNMENT + 1) * SG_ALIGNMENT);
    if (!data) {
        free(*tensor);
        *tensor = NULL;
        return sg_fail(SG_ERR_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
    }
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
    if (!data && sg_shape_count(&type.shape) != 0) return sg_fail(SG_ERR_INVALID, "the data pointer is NULL");
    if (sg_dtype_size(dtype) && (uintptr_t)data % sg_dtype_size(dtype))
        return sg_fail(SG_ERR_INVALID, "the data is not aligned for %s", sg_dtype_name(dtype));
    size_t bytes;
    SG_TRY(describe(&type, &bytes, tensor));
    (*tensor)->data = data;
    (*tensor)->memory = memory;
    return NULL;
}

void sg_tensor_free(sg_tensor *tensor) {
    if (tensor && tensor->release) tensor->release(tensor->owner);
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
    return (size_t)sg_tensor_count(tensor) * sg_dtype_size(tensor->type.dtype);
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
