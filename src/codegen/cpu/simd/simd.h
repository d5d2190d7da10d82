/* The innermost loops. loops.c is compiled once for each instruction set, and the processor picks one table.
 * The loops use one thread and allocate nothing. Strides count elements. A loop that is given a deadline
 * leaves its results unfinished once that has passed. */
#pragma once

#include "base/system/deadline.h"
#include "codegen/cpu/simd/layers/layers.h"
#include "ir/primitives.h"

/* About a millisecond of a simple loop, after which it looks at its deadline. */
enum { SG_POLLED_ELEMENTS = 1 << 19 };

/* The types that loops compute in; every dtype widens to one of them. */
typedef enum sg_lane {
    SG_LANE_FLOAT,
    SG_LANE_DOUBLE,
    SG_LANE_SIGNED,   /* int64 */
    SG_LANE_UNSIGNED, /* uint64 */
    SG_LANE_BOOL,     /* a byte that is 0 or 1 */
    SG_LANE_COUNT
} sg_lane;

/* A matrix with any strides. */
typedef struct sg_block {
    char *data;
    int64_t row, column;
} sg_block;

/* y[i] = f(a[i], b[i], c[i]). Unused operands repeat `a`. y may be an operand with elements of its size. */
typedef void sg_simd_map(void *y, const void *a, const void *b, const void *c, int64_t count);

/* Folds x[rows, columns], whose columns are adjacent, into `totals`. Totals of floats are doubles. */
typedef void sg_simd_fold(sg_reduction kind, void *totals, const void *x, int64_t rows, int64_t row_stride,
                          int64_t columns);

/* c[m, n] = a[m, k] b[k, n], plus c if `adds`. c's columns are adjacent. */
typedef struct sg_product {
    int64_t m, n, k;
    sg_block a, b, c;
    bool adds;
} sg_product;

typedef struct sg_tap sg_tap;

/* A box of pixels, each of which holds `channels` values. */
typedef struct sg_patch {
    const char *first;
    int64_t size[SG_MAX_SPATIAL], stride[SG_MAX_SPATIAL];
    int64_t channels, channel_stride;
} sg_patch;

enum { SG_MOST_COLUMNS = 512 };

/* Adjacent columns of two float32 matrices, which may be the same. */
typedef struct sg_columns {
    float *y;
    const float *x;
    int64_t rows, stride, count;
} sg_columns;

typedef struct sg_simd_numeric {
    sg_simd_fold *fold_rows;    /* a total for each row */
    sg_simd_fold *fold_columns; /* a total for each column */
    /* The position of the first maximum or minimum, or of the first NaN. */
    int64_t (*find_extreme)(sg_reduction kind, const void *x, int64_t count);
    /* The same for each column of x, whose rows are numbered from `first`. With a first of 0 it starts
     * afresh; otherwise it goes on from `extremes` and `positions`. */
    void (*track_extremes)(sg_reduction kind, void *extremes, int64_t *positions, const void *x,
                           int64_t first, int64_t rows, int64_t row_stride, int64_t columns);
    /* For each channel, the patch's maximum, or its sum over `divisor`. A maximum needs a pixel. */
    void (*pool)(void *y, const sg_patch *patch, bool maximum, int64_t divisor, const sg_deadline *deadline);
    void (*multiply)(const sg_product *product);
} sg_simd_numeric;

typedef struct sg_simd_real {
    /* Of dense rows; y may be x. */
    void (*softmax)(void *y, const void *x, int64_t rows, int64_t columns, bool log,
                    const sg_deadline *deadline);
    void (*normalize)(void *y, const void *x, int64_t rows, int64_t columns, double epsilon, bool uncentred,
                      const sg_deadline *deadline);
    /* y[i] = the sum of weights[j] * corners[j][i * stride], plus y[i]. */
    void (*blend)(void *y, const char *const corners[4], const double weights[4], int64_t stride,
                  int64_t count);
    /* Row i of y, whose `count` columns are adjacent, interpolates the rows of x that taps[i] names. */
    void (*stretch)(void *y, const sg_block *x, const sg_tap *taps, int64_t rows, int64_t count);
    /* y = (1 - weight) a + weight b, for dense a and b. With a weight of 0, b is not read. */
    void (*mix)(const sg_block *y, const void *a, const void *b, float weight, int64_t rows, int64_t columns);
} sg_simd_real;

typedef struct sg_simd {
    const char *name;
    sg_simd_map *const *function[SG_LANE_COUNT]; /* by the operands' lane, then by sg_fn */
    sg_simd_map *scaled_difference;              /* (a - b) * c, of floats */
    sg_simd_map *const *cast[SG_LANE_COUNT];     /* from, to */
    /* By dtype, to and from its lane; NULL where the bytes stay as they are. */
    sg_simd_map *widen[SG_BOOL + 1], *narrow[SG_BOOL + 1];
    /* By dtype, for int8 and uint8: casts to and from float32 that skip the lane of 64 bits. */
    sg_simd_map *to_float[SG_BOOL + 1], *from_float[SG_BOOL + 1];
    void (*move)(size_t element_size, const sg_block *to, const sg_block *from, int64_t rows,
                 int64_t columns);
    void (*softmax_columns)(const sg_columns *columns, bool log, const sg_deadline *deadline);
    /* Adds up each column's differences from its centre, and their squares. */
    void (*add_moments)(const sg_columns *columns, const double *centres, double *sums, double *squares);
    const sg_simd_numeric *numeric[SG_LANE_BOOL];
    const sg_simd_real *real[SG_LANE_SIGNED];
    const sg_layer_loops *layers;
    const struct sg_dense_loops *dense;
} sg_simd;

extern const sg_simd sg_simd_baseline, sg_simd_avx2, sg_simd_avx512;

/* The widest set that the processor has and that the environment variable SYMGRAPH_CPU_ISA allows. */
sg_error *sg_simd_choose(const sg_simd **simd);

static inline sg_lane sg_lane_of(sg_dtype dtype) {
    if (sg_dtype_is_float(dtype)) return dtype == SG_FLOAT64 ? SG_LANE_DOUBLE : SG_LANE_FLOAT;
    if (dtype == SG_BOOL) return SG_LANE_BOOL;
    return dtype == SG_UINT64 ? SG_LANE_UNSIGNED : SG_LANE_SIGNED;
}

static inline sg_dtype sg_lane_dtype(sg_lane lane) {
    static const sg_dtype dtypes[] = {SG_FLOAT32, SG_FLOAT64, SG_INT64, SG_UINT64, SG_BOOL};
    return dtypes[lane];
}

/* The dtype in which sums and products of `dtype` are computed. */
static inline sg_dtype sg_working_dtype(sg_dtype dtype) {
    return dtype == SG_BOOL ? SG_INT64 : sg_lane_dtype(sg_lane_of(dtype));
}
