#include "ir/reference/array.h"

#include <string.h>

bool sg_index_next(sg_index *index, const sg_shape *shape) {
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (++index->at[i] < shape->dim[i]) return true;
        index->at[i] = 0;
    }
    return false;
}

sg_array sg_array_dense(const sg_type *type, void *data) {
    sg_array array = {type->dtype, type->shape, data};
    for (int i = 0; i < type->shape.rank; i++)
        array.stride[i] = sg_shape_product(&type->shape, i + 1, type->shape.rank);
    return array;
}

sg_array sg_array_slice(const sg_array *array, const sg_slice_attrs *slice, const sg_shape *shape) {
    sg_array part = *array;
    part.shape = *shape;
    for (int i = 0; i < shape->rank; i++) {
        part.offset += slice->begin[i] * array->stride[i];
        part.stride[i] *= slice->step[i];
    }
    return part;
}

static int64_t position_of(const sg_array *array, const sg_index *index) {
    int64_t position = array->offset;
    for (int i = 0; i < array->shape.rank; i++) position += index->at[i] * array->stride[i];
    return position;
}

sg_number sg_array_get(const sg_array *array, const sg_index *index) {
    return sg_number_load(array->dtype, array->data, position_of(array, index));
}

void sg_array_set(const sg_array *array, const sg_index *index, sg_number number) {
    sg_number_store(array->dtype, array->data, position_of(array, index), number);
}

void sg_array_copy(const sg_array *to, const sg_array *from) {
    int64_t size = (int64_t)sg_dtype_size(to->dtype);
    SG_EACH_INDEX (i, &to->shape)
        memcpy((char *)to->data + position_of(to, &i) * size,
               (char *)from->data + position_of(from, &i) * size, (size_t)size);
}

sg_number *sg_array_numbers(const sg_array *array, sg_arena *arena) {
    sg_number *numbers = SG_NEW(arena, sg_number, sg_shape_count(&array->shape)), *next = numbers;
    if (!numbers) return NULL;
    SG_EACH_INDEX (i, &array->shape) *next++ = sg_array_get(array, &i);
    return numbers;
}
