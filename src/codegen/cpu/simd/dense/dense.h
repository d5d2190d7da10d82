/* The float32 loops of dense and recurrent layers, attention, layer normalisation and pooling. dense_loops.c
 * is compiled once for each instruction set, and sg_simd points to the table. The loops use one thread and
 * allocate nothing. Strides count floats. */
#pragma once

#include "codegen/cpu/simd/layers/layers.h"
#include "codegen/cpu/simd/simd.h"

enum {
    SG_DENSE_LEAST_DEPTH = 16,
    SG_DENSE_ROWS = 192,   /* of x, at most, share one reading of the weights */
    SG_DENSE_COLUMNS = 48, /* of y are finished at a time */
};

/* y[m, n] = finish(x[m, k] w[n, k]^T). The weights are read where they lie. A sum's order depends on k, and
 * without panels on m too, but never on its place. */
typedef struct sg_dense_product {
    int64_t m, n, k;
    const float *x;
    int64_t x_row;
    const float *panels; /* optional: x as `pack` leaves it, which is faster for more than a few rows */
    const float *w;      /* dense */
    bool streams;        /* the weights will not be in the core's own cache */
    float *y;
    int64_t y_row;
    sg_finish finish;
    sg_simd_map *activation; /* optional; comes right after the bias */
} sg_dense_product;

enum { SG_MOST_MASKS = 2 };

/* Matrices that are added to attention's scores, in this order. The unused ones are NULL. */
typedef struct sg_masks {
    const float *data[SG_MOST_MASKS];
    int64_t row[SG_MOST_MASKS];
} sg_masks;

typedef struct sg_dense_loops {
    int64_t panel_rows; /* equals sg_layer_loops.panel_width, so that its product takes these panels too */
    /* Transposes x[m, k] into panels [k, panel_rows], and fills up the last one's last vector with zeros. For
     * `multiply` it `narrows` that panel to its vectors. */
    void (*pack)(float *panels, const float *x, int64_t x_row, int64_t m, int64_t k, bool narrows);
    /* Copies x[k, n] into such panels, by its columns. */
    void (*pack_columns)(float *panels, const float *x, int64_t x_row, int64_t k, int64_t n);
    void (*multiply)(const sg_dense_product *product);
    /* The same for one row of x, and weights w[k, n] whose rows are `w_row` apart. */
    void (*combine_rows)(const sg_dense_product *product, int64_t w_row);
    /* A softmax but for its division, in place: exp(x * scale + masks - the largest of those). `scale` is
     * positive. `factors` gets the reciprocal of each row's sum. */
    void (*exponentiate)(float *x, int64_t x_row, int64_t rows, int64_t columns, float scale,
                         const sg_masks *masks, float *factors);
    /* The largest absolute value, or NaN. */
    float (*magnitude)(const float *x, int64_t x_row, int64_t rows, int64_t columns);
    /* The columns that remain without those whole vectors at the end where every row is at most `hidden`. */
    int64_t (*visible_columns)(const float *mask, int64_t mask_row, int64_t rows, int64_t columns,
                               float hidden);
    void (*scale_rows)(float *x, int64_t x_row, int64_t rows, int64_t columns, const float *factors);
    /* Of dense rows of at least 16 columns, with an optional scale and shift by column. y may be x. */
    void (*normalize)(float *y, const float *x, int64_t rows, int64_t columns, float epsilon, bool uncentred,
                      const float *scale, const float *shift);
    /* One step of `count` units. `gates` has the sums of i, f, g and o, `gate_stride` apart. */
    void (*lstm_cell)(float *h, float *c, const float *gates, int64_t gate_stride, int64_t count);
    /* One step of all the units. Each of the two products has the terms of r, z and n in turn. */
    void (*gru_cell)(float *h, const float *inputs, const float *state, int64_t units);
    /* y = finish(x), for a finish without a bias or a leak. y may be x or the addend. */
    void (*finish)(const sg_block *y, const sg_block *x, int64_t rows, int64_t columns,
                   const sg_finish *finish);
    /* As sg_simd_numeric's, for `count` small patches with adjacent channels, `step` apart. Returns how many
     * came before the first whose sum was not finite. */
    int64_t (*pool)(float *y, const sg_patch *first, bool maximum, float divisor, int64_t count,
                    int64_t step);
    /* As sg_simd_numeric's, for sums and extremes of rows with a vector or more. */
    void (*fold_rows)(sg_reduction kind, double *totals, const float *x, int64_t rows, int64_t stride,
                      int64_t columns);
    sg_simd_map *function[SG_FN_COUNT]; /* those that are written for vectors; the rest are NULL */
} sg_dense_loops;

extern const sg_dense_loops sg_dense_loops_baseline, sg_dense_loops_avx2, sg_dense_loops_avx512;
