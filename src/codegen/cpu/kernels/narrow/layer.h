/* What the kernels of an integer product share. A matrix product counts as a convolution of images with one
 * pixel. The loops take unsigned activations and signed weights, so the others have their top bit flipped,
 * and so have their zero points. A layer lives in the program's arena and is immutable once built. */
#pragma once

#include "codegen/cpu/kernels/narrow/epilogue.h"
#include "codegen/cpu/kernels/windows.h"

/* The image that the loops read: the input itself, or a copy with its padding. Of a copy, each thread holds
 * only the band that it works on. Strides and offsets count bytes. */
typedef struct sg_staged_image {
    bool is_copy;
    int64_t planes, channels; /* one of the two is 1 */
    int64_t size[SG_MAX_SPATIAL], stride[SG_MAX_SPATIAL];
    int64_t image_stride, element_bytes;
    int64_t plane_stride; /* within a band */
    sg_cpu_space space;
} sg_staged_image;

typedef struct sg_staged_band {
    int64_t begin, end;
} sg_staged_band;

typedef struct sg_int_layer {
    const sg_narrow_loops *loops;
    int64_t images, groups, inputs, outputs; /* the channels of one group */
    sg_window_axis axes[SG_MAX_SPATIAL];
    int64_t taps, output_stride, input_stride; /* of the dense weights */
    uint8_t x_flip, w_flip;
    const int32_t *w_zeros;     /* by output; NULL if all are 0 */
    const int32_t *weight_sums; /* by output, of the weights less their zero point */
    int64_t largest_sum;        /* of the positive weights of one filter, or of the negative ones */
    bool has_row_zeros;         /* each row of x has a zero point of its own */
    sg_block_epilogue epilogue;
    sg_staged_image staged;
} sg_int_layer;

/* Describes the task's node, and plans its epilogue. */
sg_error *sg_int_layer_create(const sg_cpu_planner *planner, sg_cpu_task *task, sg_int_layer *layer);
/* `fill` gets `plan` and zeroed memory. The packing must follow from `name`, the loops and the node. */
sg_error *sg_hold_int_weights(const sg_cpu_planner *planner, sg_cpu_task *task, const char *name,
                              int64_t bytes, void (*fill)(const void *plan, const void *dense, void *packed),
                              const void *plan, const void **packed);

static inline int8_t sg_int_weight(const sg_int_layer *layer, const void *dense, int64_t output,
                                   int64_t input, int64_t tap) {
    return (
        int8_t)(((const uint8_t *)dense)[output * layer->output_stride + input * layer->input_stride + tap] ^
                layer->w_flip);
}

static inline uint8_t sg_int_x_zero(const sg_cpu_call *call, const sg_int_layer *layer, int64_t row) {
    const uint8_t *zeros = (const uint8_t *)call->in[SG_NARROW_X_ZERO];
    return zeros[layer->has_row_zeros ? row * call->task->in[SG_NARROW_X_ZERO].stride[0] : 0] ^ layer->x_flip;
}

/* For the sums of the outputs from `column` on. They allow for x's zero point unless that differs by row. */
sg_first_sums sg_int_first_sums(const sg_cpu_call *call, const sg_int_layer *layer, int64_t column);

/* Allows for zero points of x that differ by row, in the sums from (row, column) on. `room` has an element
 * for each row. */
void sg_subtract_row_zeros(const sg_cpu_call *call, const sg_int_layer *layer, const sg_sums *sums,
                           int64_t row, int64_t column, int32_t *room);

/* Runs `body` over the task's items, with the call as its context. */
void sg_run_items(const sg_cpu_call *call, sg_range_body *body);

/* In panels of `steps` steps for `width` columns: where a column's terms of the first step lie, and how far
 * apart its steps are. Both count the terms of one column in one step. */
typedef struct sg_panel_place {
    int64_t first, step;
} sg_panel_place;
sg_panel_place sg_place_in_panels(const sg_narrow_loops *loops, int64_t width, int64_t steps, int64_t column);

/* ---- staging.c ---- */

/* Restages the input unless its channels are adjacent. */
void sg_int_layer_wants_channels(sg_cpu_task *task, sg_int_layer *layer);
/* Plans a copy with so many positions on each axis, the first of which lies in the padding. With `by_plane`
 * each channel is an image of its own. */
sg_error *sg_plan_staging(sg_cpu_task *task, sg_int_layer *layer, const int64_t *size, bool by_plane);
/* Makes room for the longest band of a copy. */
void sg_reserve_band(sg_cpu_task *task, sg_int_layer *layer, int64_t bytes);
/* Lets the loops read the input where it lies. */
void sg_skip_staging(const sg_cpu_task *task, sg_int_layer *layer);
/* Copies the band to the start of the thread's share of the image's `space`. */
void sg_stage_band(const sg_cpu_call *call, const sg_int_layer *layer, sg_staged_band band, int thread);

/* ---- For chain.c, which runs parts of these layers on one thread ---- */

/* With `chained_rows`, the task is only for sg_int_product_rows, and must have one group. That then gets at
 * most so many rows of the result matrix, which are whole rows of one image. */
sg_error *sg_build_int_product(const sg_cpu_planner *planner, sg_cpu_task *task, int64_t chained_rows);
void sg_int_product_rows(const sg_cpu_call *call, int64_t begin, int64_t end, int thread);
/* These rows are the images', counted over the batch. */
void sg_int_depthwise_rows(const sg_cpu_call *call, int64_t begin, int64_t end, int thread);

/* ---- clipped.c ---- */

bool sg_int_layer_clips(const sg_int_layer *layer);
sg_error *sg_build_int_clipped(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_int_layer *layer);

/* ---- winograd.c ---- */

/* The m of the fastest F(m x m, 3 x 3) that is exact for the layer, or 0 if none beats `direct_cycles`. */
int sg_int_winograd_form(const sg_cpu_planner *planner, const sg_int_layer *layer, double direct_cycles);
sg_error *sg_build_int_winograd(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_int_layer *layer,
                                int m);
