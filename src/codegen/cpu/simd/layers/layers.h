/* The float32 loops of layers with constant weights. layer_loops.c is compiled once for each instruction set,
 * and sg_simd points to the table. The loops use one thread and allocate nothing. Strides count floats.
 *
 * Weights lie in panels (see cpu/packing/panels.h). No loop reads or writes past the channels that it is
 * given. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum sg_gate { SG_GATE_NONE, SG_GATE_SIGMOID, SG_GATE_HARD, SG_GATE_NORMAL } sg_gate;

/* x * gate(slope * x + offset) * scale + shift, as in SiLU and hard swish. The hard gate clamps. The normal
 * one makes a GELU, and takes no numbers. */
typedef struct sg_swish {
    sg_gate gate;
    float slope, offset, low, high, scale, shift;
} sg_swish;

/* What becomes of a sum before it is stored: clamp(sum + bias + addend). NaN stays NaN. Zeroed, it does
 * nothing. */
typedef struct sg_finish {
    const float *bias;   /* by column; optional */
    const float *addend; /* optional; may be the result itself */
    int64_t addend_row;
    bool clamps;
    float low, high;
    /* In place of clamping, and not in the dense loops: what is not positive is multiplied by a slope. */
    bool leaks;
    float slope;
    const float *slopes; /* by column; optional */
    sg_swish swish;      /* likewise in its place */
} sg_finish;

/* For the columns from this one on. */
static inline sg_finish sg_finish_from(sg_finish finish, int64_t column) {
    if (finish.bias) finish.bias += column;
    if (finish.addend) finish.addend += column;
    if (finish.slopes) finish.slopes += column;
    return finish;
}

/* c[m, n] = finish(a[m, segments * depth] b). A sum's order depends on `depth` and the segments alone. It
 * may have no terms. */
typedef struct sg_packed_product {
    int64_t m, n, depth;
    const float *a;
    int64_t a_row;
    const int64_t *row_offsets; /* optional: where each row of a starts, in place of `a_row` */
    /* Optional: a row is made of this many segments of `depth` floats, at these offsets from its start. */
    int64_t segments;
    const int64_t *segment_offsets;
    const float *b; /* within the first of the panels, each `b_rows` by `panel_width` */
    int64_t b_rows;
    int64_t b_width;             /* optional: that of a single panel, which may be some vectors narrower */
    const int64_t *segment_rows; /* optional: the row of b that each segment starts at */
    float *c;
    int64_t c_row;
    sg_finish finish;
    bool streams; /* b stays in the cache, so what is fetched ahead is the following rows of a */
    /* For paired terms. */
    bool repeats_rows;   /* the thread's latest product was of this layer, and a has not changed since */
    const float *next_b; /* optional: what is fetched ahead in place of the panels that follow b */
} sg_packed_product;

static inline const float *sg_product_row(const sg_packed_product *p, int64_t row) {
    return p->a + (p->row_offsets ? p->row_offsets[row] : row * p->a_row);
}

/* The part that has at most `most` rows, from `first` on. */
static inline sg_packed_product sg_product_rows(sg_packed_product p, int64_t first, int64_t most) {
    p.m = p.m - first < most ? p.m - first : most;
    if (p.row_offsets)
        p.row_offsets += first;
    else
        p.a += first * p.a_row;
    p.c += first * p.c_row;
    if (p.finish.addend) p.finish.addend += first * p.finish.addend_row;
    return p;
}

/* n independent products, one in each vector lane, each with `outputs` columns. `of_one` describes one of
 * them, and each of its floats stands for n adjacent floats. Panels are `lanes` wide, and each output has its
 * own matrix of them and its own n biases and slopes. There are always segment offsets, and there is no
 * addend. */
typedef struct sg_lanewise_product {
    sg_packed_product of_one;
    int64_t a_step; /* along the depth */
    int64_t outputs, c_step;
} sg_lanewise_product;

/* Strides of channels-last images. */
typedef struct sg_image_strides {
    int64_t image, row, pixel, plane;
} sg_image_strides;

typedef enum sg_winograd_form {
    SG_WINOGRAD_2X2,
    SG_WINOGRAD_4X4,
    /* Along each axis, the outer taps are F(4, 2) over the even inputs, and the middle one meets the odd
       ones. */
    SG_WINOGRAD_4X4_STRIDE_2,
} sg_winograd_form;

/* The results along one side of a tile. */
static inline int sg_winograd_tile(sg_winograd_form form) {
    return form == SG_WINOGRAD_2X2 ? 2 : 4;
}

static inline int sg_winograd_stride(sg_winograd_form form) {
    return form == SG_WINOGRAD_4X4_STRIDE_2 ? 2 : 1;
}

/* Its inputs, and as many points of their transform. */
static inline int sg_winograd_side(sg_winograd_form form) {
    return form == SG_WINOGRAD_4X4_STRIDE_2 ? 9 : sg_winograd_tile(form) + 2;
}

/* A 3x3 convolution by Winograd's method. Tiles are numbered through the batch. */
typedef struct sg_winograd {
    sg_winograd_form form;
    int64_t inputs, outputs;
    int64_t x_height, x_width, y_height, y_width, pad_top, pad_left;
    int64_t tiles_down, tiles_across;
    sg_image_strides x, y, addend;
    const float *gains; /* from `winograd_gains`, followed by zeros up to a whole vector */
} sg_winograd;

/* Adjacent tiles, and their transformed inputs. */
typedef struct sg_tile_block {
    int64_t first, count;
    float *spectra; /* sg_spectra_floats of them */
    bool *uneven;   /* by tile: it holds an outlier, so its results are left to the caller (see outliers.h) */
} sg_tile_block;

enum {
    SG_WINOGRAD_DEPTH = 32, /* input channels that are multiplied at a time */
    SG_WINOGRAD_GAP = 16,   /* between a block's points, which would otherwise share cache sets */
};

/* For `width` channels of a block. */
static inline int64_t sg_spectrum_floats(const sg_winograd *w, int64_t tiles, int64_t width) {
    return (int64_t)sg_winograd_side(w->form) * sg_winograd_side(w->form) * (tiles * width + SG_WINOGRAD_GAP);
}

static inline int64_t sg_spectra_floats(const sg_winograd *w, int64_t tiles) {
    return (w->inputs + SG_WINOGRAD_DEPTH - 1) / SG_WINOGRAD_DEPTH *
           sg_spectrum_floats(w, tiles, SG_WINOGRAD_DEPTH);
}

/* A window that slides over each channel by itself: a depthwise convolution, or without weights a maximum.
 * Positions outside x are skipped. */
typedef struct sg_stencil {
    int64_t size[2], stride[2];
    int64_t top, left; /* x's row and column at the corner of the first window; negative in the padding */
    int64_t x_height, x_width, y_height, y_width, channels;
    const float *x;
    float *y;
    int64_t x_row, x_pixel, y_row, y_pixel;
    /* Of a convolution: adjacent channels that all read each other. It divides `lanes`. */
    int64_t group;
    const float *weights; /* panels of `lanes` channels, with a row for each tap and each input of a group */
    sg_finish finish;     /* without an addend */
} sg_stencil;

enum { SG_LINE_TILE = 4, SG_MOST_LINE_POINTS = 8 };

/* A row of tiles of Winograd's method along one axis. x and y are evenly spaced lines of pixels. One of them
 * has a line for each point. The other is the image, which has only the lines from `first` to `end`, and
 * whose pointer is to the first of those. */
typedef struct sg_line_tile {
    int64_t points, first, end, pixels, channels;
    const float *x;
    float *y;
    int64_t x_line, x_pixel, y_line, y_pixel, addend_line;
} sg_line_tile;

typedef struct sg_layer_loops {
    int64_t lanes, panel_width, winograd_width;
    void (*multiply)(const sg_packed_product *product);
    void (*multiply_lanewise)(const sg_lanewise_product *product);
    /* How much each input channel counts in the search for outliers. The weights are matrices [inputs,
     * width]. */
    void (*winograd_gains)(const float *weights, int64_t matrices, int64_t inputs, int64_t width,
                           float *gains);
    /* The measure of that search, for each of `count` pixels. */
    void (*energies)(float *to, const float *x, int64_t count, int64_t pixel, const float *gains,
                     int64_t channels);
    void (*line_inputs)(const sg_line_tile *tile);
    /* `first` is 0. The addend's rows are the pixels. */
    void (*line_outputs)(const sg_line_tile *tile, const sg_finish *finish);
    /* A filter's transform at one point, from two or more taps of `tap` floats, which are whole vectors.
     * Returns y, or the tap that it equals. */
    const float *(*line_filter)(int64_t points, int64_t point, const float *x, int64_t taps, int64_t tap,
                                float *y);
    /* Transforms the inputs of the block's tiles from `begin` to `end`, which count from its first, and tells
     * which are uneven. */
    void (*winograd_inputs)(const sg_winograd *w, const float *x, const sg_tile_block *block, int64_t begin,
                            int64_t end);
    /* Computes the block's results for the `winograd_width` outputs from `column`. `weights` are theirs,
     * within a panel. `finish` and `y` are the whole layer's. `sums` has room for one spectrum of that width.
     */
    void (*winograd_outputs)(const sg_winograd *w, const sg_tile_block *block, const float *weights,
                             int64_t column, const sg_finish *finish, float *sums, float *y);
    void (*slide)(const sg_stencil *stencil);
    const struct sg_pair_loops *pairs; /* NULL with fewer than 16 lanes */
} sg_layer_loops;

extern const sg_layer_loops sg_layer_loops_baseline, sg_layer_loops_avx2, sg_layer_loops_avx512;
