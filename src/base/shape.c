#include "base/shape.h"

#include <inttypes.h>

#include "base/dtype.h"
#include "base/limits.h"

sg_error *sg_shape_from_dims(int rank, const int64_t *dims, sg_shape *shape) {
    if (rank > SG_MAX_RANK)
        return sg_fail(SG_ERR_LIMIT, "rank %d is above the limit of %d", rank, SG_MAX_RANK);
    if (rank < SG_UNKNOWN) return sg_fail(SG_ERR_INVALID, "rank %d is negative", rank);
    if (rank > 0 && !dims) return sg_fail(SG_ERR_INVALID, "a shape of rank %d has no dimensions", rank);
    *shape = (sg_shape){.rank = rank};
    for (int i = 0; i < rank; i++) {
        if (dims[i] < SG_UNKNOWN)
            return sg_fail(SG_ERR_INVALID, "dimension %d is negative: %" PRId64, i, dims[i]);
        shape->dim[i] = dims[i];
    }
    return NULL;
}

bool sg_shape_known(const sg_shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        if (shape->dim[i] < 0) return false;
    return shape->rank >= 0;
}

bool sg_shape_equal(const sg_shape *a, const sg_shape *b) {
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dim[i] != b->dim[i]) return false;
    return true;
}

int64_t sg_size_add(int64_t a, int64_t b) {
    int64_t sum;
    return a < 0 || b < 0 || __builtin_add_overflow(a, b, &sum) ? SG_UNKNOWN : sum;
}

int64_t sg_size_mul(int64_t a, int64_t b) {
    int64_t product;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &product) ? SG_UNKNOWN : product;
}

int64_t sg_shape_product(const sg_shape *shape, int begin, int end) {
    int64_t product = 1;
    for (int i = begin; i < end; i++) product = sg_size_mul(product, shape->dim[i]);
    return product;
}

int64_t sg_shape_count(const sg_shape *shape) {
    return shape->rank < 0 ? SG_UNKNOWN : sg_shape_product(shape, 0, shape->rank);
}

sg_error *sg_type_bytes(const sg_type *type, size_t *bytes) {
    if (!sg_shape_known(&type->shape))
        return sg_fail(SG_ERR_INVALID, "shape %s is not fully known", sg_shape_text(&type->shape).chars);
    /* An empty tensor's other axes count, since they make its strides. */
    int64_t element = (int64_t)sg_dtype_size(sg_stored_dtype(type->dtype)), extent = sg_max(element, 1);
    for (int i = 0; i < type->shape.rank; i++) extent = sg_size_mul(extent, sg_max(type->shape.dim[i], 1));
    if (extent < 0 || extent > SG_MAX_TENSOR_BYTES)
        return sg_fail(SG_ERR_LIMIT, "shape %s is too large: the limit for a tensor is %" PRId64 " GiB",
                       sg_shape_text(&type->shape).chars, SG_MAX_TENSOR_BYTES >> 30);
    int64_t size = sg_shape_count(&type->shape) * element;
    *bytes = (size_t)size;
    return NULL;
}
