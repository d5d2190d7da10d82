/* A dense convolution as a matrix product, a band of result rows at a time. Each row of the left operand is
 * one window's patch, read where it lies. Only if the windows reach into the padding, or the channels are not
 * adjacent, are the band's input rows first copied to the thread's scratch memory. Immutable once planned. */
#ifndef SG_CODEGEN_CPU_CONV_PATCHES_H
#define SG_CODEGEN_CPU_CONV_PATCHES_H

#include "codegen/cpu/conv/layer.h"

typedef struct sg_patches {
    sg_image_strides x;
    int64_t x_channel;
    bool copies;
    int64_t row, pixel; /* the strides of what the product reads: x, or the copy */
    int64_t depth, segments;
    const int64_t *segment_offsets;
    const int64_t *row_offsets; /* NULL if the patches are evenly spaced */
} sg_patches;

/* For bands of at most `rows` rows of a float32 `x`. */
sg_error *sg_patches_plan(const sg_cpu_planner *planner, const sg_layer *layer, sg_image_strides x,
                          int64_t x_channel, int64_t rows, sg_patches *patches);
/* The scratch memory that such a band needs. */
int64_t sg_patches_floats(const sg_layer *layer, const sg_patches *patches, int64_t rows);
/* Prepares the scratch memory for the product of those rows of one image. */
void sg_patches_stage(const sg_simd *simd, const sg_layer *layer, const sg_patches *patches,
                      const float *image, int64_t first_row, int64_t rows, float *scratch);
/* That product, but for `c` and an addend. */
sg_packed_product sg_patches_product(const sg_layer *layer, const sg_patches *patches, const float *image,
                                     int64_t first_row, int64_t rows, const float *scratch);
/* The part of a product from `column`, which starts a panel, that has at most `most` columns; `c` stays. */
sg_packed_product sg_product_columns(sg_packed_product whole, int64_t column, int64_t most);

/* The strides of a dense layer's input, which keeps its layout if it has few channels. */
sg_image_strides sg_patches_input(sg_view *view, int64_t *channel_stride);

#endif
