#include "rows.h"

#include <stdlib.h>
#include <string.h>

#include "shapes.h"

/* Where elements are gathered: into a tensor's bytes, or as strings. */
typedef struct gathering {
    char *bytes;
    const char **strings;
    size_t *lengths;
    int64_t count;
} gathering;

static void gather(gathering *to, const sg_tensor *const *parts, size_t part_count, int64_t first) {
    size_t size = sg_dtype_size(sg_tensor_dtype(parts[0]));
    int64_t done = 0;
    for (size_t p = 0; done < to->count; p = (p + 1) % part_count) {
        int64_t left = sg_tensor_count(parts[p]) - first,
                step = left < to->count - done ? left : to->count - done;
        if (step > 0 && to->bytes)
            memcpy(to->bytes + (size_t)done * size, (char *)sg_tensor_data(parts[p]) + (size_t)first * size,
                   (size_t)step * size);
        for (int64_t i = 0; to->strings && i < step; i++)
            to->strings[done + i] = sg_tensor_string(parts[p], first + i, &to->lengths[done + i]);
        done += step > 0 ? step : 0;
        first = left < 0 ? -left : 0;
    }
}

sg_tensor *rows_take(const sg_tensor *const *parts, size_t part_count, int64_t first, int64_t rows) {
    json_shape shape = shape_of(parts[0]);
    sg_dtype dtype = sg_tensor_dtype(parts[0]);
    int64_t per_row = sg_tensor_count(parts[0]) / shape.dims[0];
    gathering to = {.count = rows * per_row};
    sg_tensor *made = NULL;
    shape.dims[0] = rows;
    if (dtype == SG_STRING) {
        to.strings = calloc((size_t)to.count + 1, sizeof *to.strings);
        to.lengths = calloc((size_t)to.count + 1, sizeof *to.lengths);
    } else {
        sg_error_free(sg_tensor_create(dtype, shape.rank, shape.dims, &made));
        to.bytes = made ? sg_tensor_data(made) : NULL;
    }
    bool has_strings = to.strings && to.lengths;
    if (to.bytes || has_strings) gather(&to, parts, part_count, first * per_row);
    if (has_strings)
        sg_error_free(sg_tensor_create_strings(shape.rank, shape.dims, to.strings, to.lengths, &made));
    free(to.strings);
    free(to.lengths);
    return made;
}

sg_tensor **tensors_make(size_t count) {
    return calloc(count + 1, sizeof(sg_tensor *));
}

void tensors_free(sg_tensor **tensors, size_t count) {
    for (size_t i = 0; tensors && i < count; i++) sg_tensor_free(tensors[i]);
    free(tensors);
}
