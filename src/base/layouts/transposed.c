#include "base/layouts/transposed.h"

#include "base/layouts/original.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

/* The owner of a rearranged tensor. */
typedef struct transposed {
    sg_tensor by_columns;
    _Atomic(sg_tensor *) by_rows;
} transposed;

/* A square's rows on either side are whole cache lines. The compiler vectorises its constant size. */
enum { SIDE = 16 };

static void transpose_square(float *to, int64_t to_row, const float *from, int64_t from_row) {
    float square[SIDE][SIDE];
    for (int r = 0; r < SIDE; r++) memcpy(square[r], from + r * from_row, sizeof square[r]);
    for (int c = 0; c < SIDE; c++)
        for (int r = 0; r < SIDE; r++) to[c * to_row + r] = square[r][c];
}

void sg_transpose_floats(void *to, const void *from, int64_t rows, int64_t columns) {
    float *y = to;
    const float *x = from;
    int64_t whole_rows = rows / SIDE * SIDE, whole_columns = columns / SIDE * SIDE;
    for (int64_t c = 0; c < whole_columns; c += SIDE)
        for (int64_t r = 0; r < whole_rows; r += SIDE)
            transpose_square(y + c * rows + r, rows, x + r * columns + c, columns);
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = r < whole_rows ? whole_columns : 0; c < columns; c++)
            y[c * rows + r] = x[r * columns + c];
}

/* Four rows and columns of a strip. Compilers do not find these shuffles themselves. */
static void transpose_four(float *to, int64_t to_row, const float (*from)[SIDE], int64_t column) {
#ifdef __SSE__
    __m128 a = _mm_loadu_ps(from[0] + column), b = _mm_loadu_ps(from[1] + column);
    __m128 c = _mm_loadu_ps(from[2] + column), d = _mm_loadu_ps(from[3] + column);
    _MM_TRANSPOSE4_PS(a, b, c, d);
    _mm_storeu_ps(to, a);
    _mm_storeu_ps(to + to_row, b);
    _mm_storeu_ps(to + 2 * to_row, c);
    _mm_storeu_ps(to + 3 * to_row, d);
#else
    for (int c = 0; c < 4; c++)
        for (int r = 0; r < 4; r++) to[c * to_row + r] = from[r][column + c];
#endif
}

/* The scratch memory gets strips of SIDE columns, so that both passes go through the matrix in order. A spare
 * row keeps the strips out of each other's cache sets. */
static void transpose_by_strips(float *x, float *scratch, int64_t rows, int64_t columns) {
    for (int64_t r = 0; r < rows; r++)
        for (int64_t c = 0; c < columns; c += SIDE)
            memcpy(scratch + c * (rows + 1) + r * SIDE, x + r * columns + c, SIDE * sizeof *x);
    for (int64_t c = 0; c < columns; c += 4) {
        const float(*strip)[SIDE] = (const void *)(scratch + (c - c % SIDE) * (rows + 1));
        for (int64_t r = 0; r < rows; r += 4) transpose_four(x + c * rows + r, rows, strip + r, c % SIDE);
    }
}

size_t sg_transposing_bytes(const sg_tensor *tensor) {
    return sg_tensor_bytes(tensor) + (size_t)tensor->type.shape.dim[1] * sizeof(float);
}

static void release(void *owner) {
    transposed *t = owner;
    sg_tensor_free(atomic_load(&t->by_rows));
    sg_original_free(t->by_columns.original);
    free(t);
}

sg_error *sg_tensor_transpose_bytes(sg_tensor *tensor, void *scratch) {
    const int64_t *dim = tensor->type.shape.dim;
    transposed *t = malloc(sizeof *t);
    if (!t) return sg_out_of_memory();
    *t = (transposed){{{SG_FLOAT32, SG_SHAPE(dim[1], dim[0])}, tensor->data, .gpu = SG_UNKNOWN}};
    if (dim[0] % 4 == 0 && dim[1] % SIDE == 0)
        transpose_by_strips(tensor->data, scratch, dim[0], dim[1]);
    else
        sg_transpose_floats(tensor->data, memcpy(scratch, tensor->data, sg_tensor_bytes(tensor)), dim[0],
                            dim[1]);
    *tensor = (sg_tensor){tensor->type, .gpu = SG_UNKNOWN, .release = release, .owner = t};
    return NULL;
}

const sg_tensor *sg_tensor_by_columns(const sg_tensor *tensor) {
    return tensor->release == release ? &((const transposed *)tensor->owner)->by_columns : NULL;
}

const sg_tensor *sg_tensor_by_rows(const sg_tensor *tensor) {
    if (!sg_tensor_by_columns(tensor)) return tensor;
    transposed *t = tensor->owner;
    sg_tensor *earlier = atomic_load(&t->by_rows), *copy = NULL;
    if (earlier) return earlier;
    sg_error *error = sg_original_keep(t->by_columns.original);
    sg_error_free(error ? error : sg_tensor_allocate(&tensor->type, &copy));
    if (!copy) return NULL;
    sg_transpose_floats(copy->data, t->by_columns.data, tensor->type.shape.dim[1], tensor->type.shape.dim[0]);
    if (atomic_compare_exchange_strong(&t->by_rows, &earlier, copy)) return copy;
    sg_tensor_free(copy);
    return earlier;
}
