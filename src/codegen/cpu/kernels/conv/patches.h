/* A convolution as a matrix product, a band of result rows at a time. Each row of the left operand is one
 * window's patch, read where it lies. Only if the windows reach into the padding of a plane, or the channels
 * do not lie as the loops want them, are the band's input rows first copied to the thread's scratch memory.
 * Planes in the padding are skipped. Immutable once planned. */
#pragma once

#include "codegen/cpu/kernels/conv/layer.h"

/* What is copied along one axis: all the positions under the windows or, where most of those would never be
 * read, a strip for each tap, with a position for each window. */
typedef struct sg_strips {
    int64_t count, length;
    bool by_tap;
} sg_strips;

typedef struct sg_patches {
    sg_image_strides x;
    int64_t x_channel;
    bool copies;
    sg_strips down, across;
    int64_t plane, row, pixel, input; /* the strides of what the product reads: x, or the copy */
    int64_t planes;                   /* at most, of those under one window, lie inside x */
    int64_t depth, plane_segments, patch_step;
    const int64_t *segment_offsets;
    const int64_t *row_offsets; /* NULL if the patches are evenly spaced */
} sg_patches;

typedef struct sg_band {
    sg_row_place first; /* in the result */
    int64_t rows;
    const float *x;
    float *scratch;
} sg_band;

/* The taps that the window at one position has inside the input. */
typedef struct sg_tap_range {
    int64_t first, count;
} sg_tap_range;
/* Of `count` positions, `step` apart from `start`, those from 0 to `size`. */
sg_tap_range sg_positions_inside(int64_t start, int64_t step, int64_t count, int64_t size);
sg_tap_range sg_taps_inside(const sg_layer_axis *axis, int64_t position);

/* For bands of at most `rows` rows of a float32 `x`. With `joins_taps`, a segment may hold several taps. */
sg_error *sg_patches_plan(const sg_cpu_planner *planner, const sg_layer *layer, sg_image_strides x,
                          int64_t x_channel, int64_t rows, bool joins_taps, sg_patches *patches);
/* The scratch memory that a band needs; SG_UNKNOWN after an overflow. */
int64_t sg_patches_floats(const sg_patches *patches);
/* Prepares the scratch memory for the band's product. */
void sg_patches_stage(const sg_simd *simd, const sg_layer *layer, const sg_patches *patches,
                      const sg_band *band);
/* The band's product with the first matrix of the weights. The caller sets `c` and any addend. It may have no
 * segments. */
sg_packed_product sg_patches_product(const sg_layer *layer, const sg_patches *patches, const sg_band *band);
/* The part of a product from `column`, which starts a panel, that has at most `most` columns; `c` stays. */
sg_packed_product sg_product_columns(sg_packed_product whole, int64_t column, int64_t most);

/* The strides of a layer's input, which keeps its layout if the layer has one group. */
sg_image_strides sg_patches_input(const sg_layer *layer, sg_view *view, int64_t *channel_stride);
