/* A layer as plain convolutions, its parts, that each give some of its results and multiply few zeros.
 *
 * A transposed layer has a part for each position within its strides. A widely dilated one, whose outer taps
 * often lie in the padding, or a depthwise one, has a part for each rectangle of results that have the same
 * taps inside. Any other layer is its only part. Parts lie in the program's arena. */
#pragma once

#include "codegen/cpu/kernels/conv/patches.h"

typedef struct sg_subconv {
    sg_layer layer; /* with its weights; it may have no taps */
    int64_t y_offset;
    sg_image_strides y;
    const int64_t *segment_rows; /* if it uses only some of the weights: where the rows of each tap start */

    /* Left to the kernel. */
    sg_patches patches;
    int64_t band_rows;
    const struct sg_winograd_1d *winograd; /* optional */
} sg_subconv;

/* Also has the task hold the weights. `y` are the strides of the whole result. */
sg_error *sg_split_layer(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *whole,
                         sg_image_strides y, sg_subconv **parts, int64_t *count);
