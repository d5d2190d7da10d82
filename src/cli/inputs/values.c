/* From a fitted source to tensors. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "source.h"
#include "text.h"

/* ---- Moving elements ---- */

static int64_t count_of(const shape *s, int from_axis) {
    int64_t count = 1;
    for (int i = from_axis; i < s->rank; i++) count *= s->dims[i];
    return count;
}

/* `count` elements from `first` on, in a new shape. Their last row fills what is left of it. */
static bool copy_elements(const sg_tensor *from, int64_t first, int64_t count, const shape *to,
                          sg_tensor **tensor) {
    int64_t total = count_of(to, 0), row = count_of(to, 1);
    size_t size = sg_dtype_size(sg_tensor_dtype(from));
    if (sg_tensor_dtype(from) != SG_STRING) {
        if (!check(sg_tensor_create(sg_tensor_dtype(from), to->rank, to->dims, tensor))) return false;
        char *data = sg_tensor_data(*tensor);
        memcpy(data, (const char *)sg_tensor_data(from) + (size_t)first * size, (size_t)count * size);
        for (int64_t at = count; at < total; at += row)
            memcpy(data + (size_t)at * size, data + (size_t)(at - row) * size, (size_t)row * size);
        return true;
    }
    const char **strings = allocate((size_t)total, sizeof *strings);
    size_t *lengths = allocate((size_t)total, sizeof *lengths);
    for (int64_t i = 0; i < total; i++)
        strings[i] = sg_tensor_string(from, first + (i < count ? i : count - row + i % row), &lengths[i]);
    bool ok = check(sg_tensor_create_strings(to->rank, to->dims, strings, lengths, tensor));
    free(strings);
    free(lengths);
    return ok;
}

static bool replace(sg_tensor **tensor, sg_tensor *by) {
    sg_tensor_free(*tensor);
    *tensor = by;
    return by;
}

/* In place. `*tensor` is NULL after a failure. */
static bool convert(const source *from, sg_tensor **tensor) {
    if (sg_tensor_dtype(*tensor) == from->dtype) return true;
    sg_tensor *converted;
    sg_error *error = sg_tensor_convert(*tensor, from->dtype, &converted);
    if (error && from->rows_taken)
        fail("input '%s': %s, from row %" PRId64 ": %s", from->name, from->path, from->rows_taken,
             sg_error_message(error));
    else if (error)
        fail("input '%s': %s: %s", from->name, from->path, sg_error_message(error));
    sg_error_free(error);
    return replace(tensor, converted);
}

/* ---- Images ---- */

static bool peek_image_at(source *from, int64_t index) {
    if (from->next_image.samples) return true;
    size_t size = 0;
    const char *path = from->images[index];
    char *bytes = read_all(open_file(path), path, &size);
    bool ok = bytes && decode_image(path, bytes, size, &from->next_image);
    free(bytes);
    return ok;
}

bool peek_image(source *from) {
    return peek_image_at(from, from->rows_taken);
}

shape shape_of_images(const source *from, int64_t rows, extent size) {
    static const char axes[] = "NCHWF";
    const int64_t sizes[] = {rows, from->channels, size.height, size.width,
                             (int64_t)from->channels * size.height * size.width};
    shape s = {0};
    for (const char *axis = from->layout; *axis; axis++) s.dims[s.rank++] = sizes[strchr(axes, *axis) - axes];
    return s;
}

static bool place_image(source *from, int64_t index, extent size, float *values) {
    const char *path = from->images[index];
    if (!peek_image_at(from, index)) return false;
    extent own = preprocessed_extent(&from->next_image, &from->steps);
    if (own.height != size.height || own.width != size.width)
        return fail("%s has %dx%d pixels, but others in its batch have %dx%d: use --resize", path, own.height,
                    own.width, size.height, size.width);
    bool ok = preprocess_image(path, &from->next_image, &from->steps, from->channels,
                               strstr(from->layout, "WC") != NULL, values);
    free(from->next_image.samples);
    from->next_image.samples = NULL;
    return ok;
}

static bool read_images(source *from, int64_t rows, sg_tensor **tensor) {
    if (!peek_image(from)) return false;
    extent size = preprocessed_extent(&from->next_image, &from->steps);
    from->shape = shape_of_images(from, rows, size);
    if (!check(sg_tensor_create(SG_FLOAT32, from->shape.rank, from->shape.dims, tensor))) return false;
    float *values = sg_tensor_data(*tensor);
    int64_t count = sg_tensor_count(*tensor);
    for (int64_t i = 0; i < rows; i++)
        if (!place_image(from, from->rows_taken + i, size, values + i * (count / rows))) return false;
    for (int64_t i = 0; !is_real(from->dtype) && i < count; i++) values[i] = rintf(values[i]);
    return true;
}

/* ---- Taking ---- */

bool load_source(source *from) {
    if (from->kind == FROM_JSON) {
        if (!read_json_tensor(from->json, from->name, from->dtype, &from->owned)) return false;
    } else if (from->kind == FROM_CSV) {
        if (!read_csv_rows(&from->csv, INT64_MAX, from->dtype, &from->owned)) return false;
        if (from->shape.dims[0] == SG_UNKNOWN) from->shape.dims[0] = sg_tensor_dims(from->owned)[0];
    } else {
        return true;
    }
    from->kind = FROM_TENSOR;
    from->tensor = from->owned;
    return true;
}

bool take_all(source *from, sg_tensor **tensor) {
    const sg_tensor *whole = from->tensor;
    bool ok;
    if (from->kind == FROM_IMAGES)
        ok = read_images(from, (int64_t)from->image_count, tensor);
    else if (sg_tensor_dtype(whole) == SG_STRING)
        ok = copy_elements(whole, 0, sg_tensor_count(whole), &from->shape, tensor);
    else
        ok = check(sg_tensor_wrap(sg_tensor_dtype(whole), from->shape.rank, from->shape.dims,
                                  sg_tensor_data(whole), SG_MEMORY_HOST, tensor));
    return ok && convert(from, tensor);
}

static int64_t at_most(int64_t most, int64_t left) {
    return most < left ? most : left;
}

static bool read_rows(source *from, int64_t most, sg_tensor **tensor) {
    if (from->kind == FROM_NPY_ROWS) return check(sg_row_reader_next(from->rows, most, tensor));
    if (from->kind == FROM_CSV) return read_csv_rows(&from->csv, most, from->dtype, tensor);
    if (from->kind == FROM_IMAGES) {
        int64_t rows = at_most(most, (int64_t)from->image_count - from->rows_taken);
        return !rows || read_images(from, rows, tensor);
    }
    shape part = from->shape;
    int64_t width = count_of(&part, 1);
    part.dims[0] = at_most(most, part.dims[0] - from->rows_taken);
    return !part.dims[0] ||
           copy_elements(from->tensor, from->rows_taken * width, part.dims[0] * width, &part, tensor);
}

bool take_rows(source *from, int64_t most, bool pad, sg_tensor **tensor, int64_t *rows) {
    *tensor = NULL;
    *rows = 0;
    if (!read_rows(from, most, tensor)) return false;
    if (!*tensor) return true;
    if (!convert(from, tensor)) return false;
    *rows = sg_tensor_dims(*tensor)[0];
    from->rows_taken += *rows;
    shape wanted = from->shape;
    wanted.dims[0] = pad ? most : *rows;
    if (wanted.dims[0] == *rows && wanted.rank == sg_tensor_rank(*tensor)) return true;
    sg_tensor *fitted = NULL;
    copy_elements(*tensor, 0, sg_tensor_count(*tensor), &wanted, &fitted);
    return replace(tensor, fitted);
}
