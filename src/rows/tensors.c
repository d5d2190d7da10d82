#include "rows/tensors.h"

#include <stdlib.h>
#include <string.h>

/* Where rows are gathered: into a tensor's bytes, or as strings. */
typedef struct gathering {
    json_shape shape;
    int64_t per_row, done; /* elements */
    sg_tensor *made;
    const char **strings;
    size_t *lengths;
} gathering;

static bool begin(gathering *to, const sg_tensor *like, int64_t rows) {
    *to = (gathering){{sg_tensor_rank(like), {rows}}, .per_row = 1};
    for (int i = 1; i < to->shape.rank; i++) to->per_row *= to->shape.dims[i] = sg_tensor_dims(like)[i];
    if (sg_tensor_dtype(like) != SG_STRING) {
        sg_error_free(sg_tensor_create(sg_tensor_dtype(like), to->shape.rank, to->shape.dims, &to->made));
        return to->made;
    }
    to->strings = calloc((size_t)(rows * to->per_row) + 1, sizeof *to->strings);
    to->lengths = calloc((size_t)(rows * to->per_row) + 1, sizeof *to->lengths);
    return to->strings && to->lengths;
}

static void append(gathering *to, const sg_tensor *from, int64_t first_row, int64_t rows) {
    size_t size = sg_dtype_size(sg_tensor_dtype(from));
    int64_t first = first_row * to->per_row, count = rows * to->per_row;
    if (count && to->made)
        memcpy((char *)sg_tensor_data(to->made) + (size_t)to->done * size,
               (char *)sg_tensor_data(from) + (size_t)first * size, (size_t)count * size);
    for (int64_t i = 0; to->strings && i < count; i++)
        to->strings[to->done + i] = sg_tensor_string(from, first + i, &to->lengths[to->done + i]);
    to->done += count;
}

static sg_tensor *finish(gathering *to) {
    if (to->strings && to->lengths)
        sg_error_free(
            sg_tensor_create_strings(to->shape.rank, to->shape.dims, to->strings, to->lengths, &to->made));
    free(to->strings);
    free(to->lengths);
    return to->made;
}

sg_tensor *rows_take(const sg_tensor *const *parts, size_t part_count, int64_t first, int64_t rows) {
    gathering to;
    if (!begin(&to, parts[0], rows)) return finish(&to);
    for (size_t p = 0; rows > 0; p = (p + 1) % part_count) {
        int64_t left = sg_tensor_dims(parts[p])[0] - first, step = left < rows ? left : rows;
        if (step > 0) append(&to, parts[p], first, step);
        if (step > 0) rows -= step;
        first = left < 0 ? -left : 0;
    }
    return finish(&to);
}

sg_tensor *rows_pick(const sg_tensor *from, const int64_t *numbers, int64_t rows) {
    gathering to;
    if (!begin(&to, from, rows)) return finish(&to);
    for (int64_t i = 0; i < rows; i++) append(&to, from, numbers[i], 1);
    return finish(&to);
}

bool rows_alike(const sg_tensor *a, const sg_tensor *b) {
    return sg_tensor_rank(a) == sg_tensor_rank(b) &&
           memcmp(sg_tensor_dims(a) + 1, sg_tensor_dims(b) + 1,
                  (size_t)(sg_tensor_rank(a) - 1) * sizeof(int64_t)) == 0;
}

void tensor_replace(sg_tensor **tensor, sg_tensor *by) {
    sg_tensor_free(*tensor);
    *tensor = by;
}

sg_tensor **tensors_make(size_t count) {
    return calloc(count + 1, sizeof(sg_tensor *));
}

void tensors_free(sg_tensor **tensors, size_t count) {
    for (size_t i = 0; tensors && i < count; i++) sg_tensor_free(tensors[i]);
    free(tensors);
}

json_shape shape_from(int rank, const int64_t *dims) {
    json_shape shape = {.rank = rank <= JSON_MOST_AXES ? rank : SG_UNKNOWN};
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = dims[i];
    return shape;
}

json_shape shape_of(const sg_tensor *tensor) {
    return shape_from(sg_tensor_rank(tensor), sg_tensor_dims(tensor));
}
