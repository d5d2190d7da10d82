/* The loops of integer layers, and of products with narrow weights. narrow_loops.c is compiled once for each
 * instruction set. The loops use one thread and allocate nothing.
 *
 * An integer product multiplies unsigned activations by signed weights, and sums them in 32 bits that wrap.
 * A narrower partial sum is known to fit, so nothing saturates. One step takes a word of 4 bytes from a row
 * of activations: four bytes with VNNI, and otherwise two values of 16 bits. */
#pragma once

#include "codegen/cpu/simd/simd.h"

enum {
    SG_WORD_BYTES = 4,
    SG_TILE_ROWS = 6,
    SG_BLOCK_VECTORS = 4,
    /* Arrays by column, rows of sums and staged images may be read so many elements past their end. */
    SG_NARROW_SLACK = 64,
};

/* Sums start as offsets[j] - zero * weight_sums[j]. Either array may be NULL. */
typedef struct sg_first_sums {
    const int32_t *offsets, *weight_sums;
    int32_t zero;
} sg_first_sums;

/* Rows of 32-bit sums. They have room for whole vectors. */
typedef struct sg_sums {
    int32_t *data;
    int64_t row, m, n;
} sg_sums;

/* The terms of row i are the `length` bytes at each x + rows[i] + segments[s]. The weights are panels
 * [step][column][term of the step], of which the last has only as many vectors as it needs. */
typedef struct sg_integer_product {
    sg_sums sums; /* of at most SG_BLOCK_VECTORS vectors */
    const char *x;
    const int64_t *rows, *segments;
    int64_t segment_count, length;
    const void *panels;
    bool has_wide_terms; /* both factors have 16 bits, as in Winograd's products */
    sg_first_sums first;
    uintptr_t ahead;     /* weights to prefetch meanwhile, */
    int64_t ahead_bytes; /* and how many */
} sg_integer_product;

/* Sum j of row i takes the word x[i * x_step + terms[t] + j] times weights[t * weight_row + j], for each t.
 */
typedef struct sg_integer_stencil {
    sg_sums sums;
    const uint32_t *x, *weights;
    const int64_t *terms;
    int64_t term_count, x_step, weight_row;
    sg_first_sums first;
} sg_integer_stencil;

typedef struct sg_rounding {
    float low, high; /* a clamp comes first */
    bool rounds;     /* to the nearest integer, with ties to even */
} sg_rounding;

/* v = first(sum * scale[j] * column_factors[j] * row_factors[i] + bias[j]);
 * with `has_second`, v = second(v * factor + addend[i, j] * addend_factor + shift);
 * y[i, j] = v + zero. For bytes, the last stage rounds and its bounds keep y in range. A NaN becomes 0. */
typedef struct sg_requantization {
    const float *scale, *bias;
    const float *column_factors, *row_factors; /* optional */
    int64_t row_factor_stride;
    sg_rounding first, second;
    bool has_second;
    bool saturates; /* y is all of uint8 without a zero point, and v is below 2^31 even before its last clamp
                     */
    float factor, addend_factor, shift, zero;
    const void *addend; /* optional */
    int64_t addend_row;
    sg_dtype addend_dtype, dtype; /* float32, int8 or uint8 */
    void *y;                      /* may be the sums, with rows as far apart */
    int64_t y_row;
} sg_requantization;

/* y = clamp(rint(x / scale) + zero), truncated, where a NaN becomes 0. The bounds lie within the dtype's
 * range. */
typedef struct sg_quantization {
    float scale, zero, low, high;
    sg_dtype dtype;  /* int8 or uint8 */
    bool multiplies; /* by the scale, in place of dividing */
} sg_quantization;

/* Winograd's F(m x m, 3 x 3) in integers, for an m of 2 or 4. A tile has (m + 2)^2 points. */
typedef struct sg_integer_tile {
    int64_t m, channels;
    void *pixels;                  /* staged activations, or 32-bit sums */
    int64_t pixel_row, pixel_step; /* in bytes */
    void *points;                  /* of 16 bits before the products, and of 32 after them */
    int64_t point_step;            /* in bytes */
} sg_integer_tile;

typedef enum sg_weight_format {
    SG_WEIGHTS_INT8,
    SG_WEIGHTS_UINT8,
    SG_WEIGHTS_NIBBLES, /* a byte holds an even row in its low half, and the next row */
    SG_WEIGHTS_FLOAT16,
    SG_WEIGHTS_BFLOAT16,
} sg_weight_format;

enum { SG_EXPANDED_ROWS = 96 };

/* y[m, width] = x[m, k] times one panel [k, width] of SG_BLOCK_VECTORS vectors. */
typedef struct sg_weight_only_product {
    int64_t m, k, block; /* a block has an even number of rows */
    const float *x;
    int64_t x_row;
    sg_weight_format format;
    const void *panel;
    const float *zeros, *scales; /* [blocks, width] */
    float *y;
    float *expanded; /* room for SG_EXPANDED_ROWS rows of the panel */
} sg_weight_only_product;

/* to[i, j] = from[i, j] * scales[j], for whole vectors of columns. The rows of both are `width` apart. */
typedef struct sg_widening {
    sg_weight_format format; /* int8, float16 or bfloat16 */
    float *to;
    const char *from;
    const float *scales;
    int64_t rows, columns, width;
} sg_widening;

/* Clipped products have panels [step][SG_CLIPPED_WIDTH columns][4 terms], of whole groups of terms. */
enum { SG_CLIPPED_GROUP = 16, SG_CLIPPED_WIDTH = 16 };

/* What was cut off one activation, in the form that the loops read. */
typedef struct sg_excess {
    int32_t row, step_offset;
    uint32_t selector, factors;
} sg_excess;

/* Rows of activations, less a base and clipped to codes from 0 to `largest`. */
typedef struct sg_clipped_rows {
    int64_t rows, terms, largest;
    char *codes; /* [group][row][term], with room for an even number of groups */
    sg_excess *excesses;
    int64_t excess_count, excess_capacity;
} sg_clipped_rows;

typedef struct sg_clipped_loops {
    /* The largest activation with which no partial sum of these panels leaves 16 bits. */
    int (*largest_code)(const char *panels, int64_t size);
    /* False if the list of excesses may be full. `base` + `largest` must fit a byte. */
    bool (*clip_row)(sg_clipped_rows *band, int64_t row, const uint8_t *from, uint8_t flip, uint8_t base);
    /* The rows of the sums are SG_BLOCK_VECTORS vectors apart. */
    void (*multiply)(const sg_clipped_rows *band, const char *panels, const sg_first_sums *first,
                     const sg_sums *sums);
    /* Into the panels of an sg_integer_product with wide terms. */
    void (*widen_terms)(char *to, const char *panels, int64_t size);
} sg_clipped_loops;

typedef struct sg_narrow_loops {
    const char *name;
    int64_t lanes, panel_width; /* in sums */
    int64_t depth;              /* the terms in a word */
    double rate;                /* multiply-adds of bytes in a cycle */

    /* Staged activations have SG_WORD_BYTES / depth bytes each. `flip` is xor-ed into each byte. */
    void (*stage)(void *to, const uint8_t *from, int64_t count, uint8_t flip);
    void (*fill)(void *to, uint8_t value, int64_t count);
    int32_t (*sum)(const void *staged, int64_t count);
    /* Adds signed weights to `all`, and the positive ones to `positive`: each to its own element, or to one.
     */
    void (*add_weights)(int32_t *all, int32_t *positive, const uint8_t *w, int64_t count, bool to_one,
                        uint8_t flip);
    /* Word i gets element i of each of `depth` rows. */
    void (*interleave)(uint32_t *to, const uint8_t *const *rows, int64_t count, uint8_t flip);

    void (*multiply)(const sg_integer_product *product);
    void (*depthwise)(const sg_integer_stencil *stencil);
    /* These two write no element past the n of a row. */
    void (*add_first_sums)(const sg_sums *sums, const sg_first_sums *first);
    /* sums[i, j] -= by_row[i] * by_column[j] */
    void (*subtract_products)(const sg_sums *sums, const int32_t *by_row, const int32_t *by_column);
    void (*requantize)(const sg_sums *sums, const sg_requantization *how);
    void (*quantize)(uint8_t *y, const float *x, int64_t count, const sg_quantization *how);
    void (*transform_input)(const sg_integer_tile *tile);
    void (*transform_output)(const sg_integer_tile *tile, const sg_first_sums *first);
    /* For `count` patches of bytes with adjacent channels, `step` apart. */
    void (*max_pool)(uint8_t *y, const sg_patch *first, int64_t count, int64_t step, uint8_t flip);

    void (*multiply_weight_only)(const sg_weight_only_product *product);
    void (*widen)(const sg_widening *panel);
    const sg_clipped_loops *clipped; /* NULL unless they are faster than `multiply` */
} sg_narrow_loops;

extern const sg_narrow_loops sg_narrow_loops_baseline, sg_narrow_loops_avx2, sg_narrow_loops_avxvnni,
    sg_narrow_loops_avx512vnni;

/* The fastest that go with `simd`, and that SYMGRAPH_CPU_ISA allows. */
const sg_narrow_loops *sg_narrow_choose(const sg_simd *simd);
