/* What the kernels in this folder share: a node read as a layer, its packed weights, and its views. A layer
 * is immutable once the task is made. */
#pragma once

#include "codegen/cpu/kernels/conv/conv.h"
#include "codegen/cpu/kernels/narrow/widening.h"
#include "codegen/cpu/packing/paired_panels.h"
#include "codegen/cpu/post_ops.h"

typedef enum sg_layer_kind {
    SG_LAYER_OTHER,   /* left to other kernels */
    SG_LAYER_DENSE,   /* one group, and one or two axes */
    SG_LAYER_GENERAL, /* any other convolution that is not transposed */
    SG_LAYER_TRANSPOSED,
    SG_LAYER_DEPTHWISE, /* or with groups that fill a vector evenly; with a window that the stencil loops take
                         */
    SG_LAYER_MAXIMUM,   /* likewise */
} sg_layer_kind;

typedef struct sg_layer_axis {
    int64_t size, stride, dilation, pad, x_size, y_size;
} sg_layer_axis;

typedef struct sg_layer {
    sg_layer_kind kind;
    const sg_node *node;
    int64_t images, inputs, outputs, groups;
    sg_layer_axis deep, down, across; /* a 1-D layer uses `down`; absent axes have size 1 */
    bool lanewise; /* a vector holds many groups: one channel of each, or in a stencil all */
    bool pairs;    /* its products have paired terms, whatever the input's shape */

    /* The start of the epilogue that the loops apply: a constant bias, an addend, a clamp, leak or swish. */
    int bias_input, addend_input, slope_input, post_op_count;
    bool whole_epilogue;
    sg_finish finish; /* sg_layer_hold_finish sets its bias and slopes; each run sets the addend */

    const float *weights; /* unless lanewise, for sg_layer_multiply and sg_widen_panel alone */
    sg_narrow_panels narrow;
    sg_paired_panels paired;
    int64_t panel_width;
    int64_t plane_taps; /* how many taps the packed weights have for each tap in depth */
} sg_layer;

/* `node` may be a step's, whose first input a chain has replaced. */
sg_layer sg_layer_of(const sg_cpu_planner *planner, const sg_node *node);
/* It has one group, and no window over several planes. */
bool sg_layer_is_planar(const sg_layer *layer);
bool sg_layer_is_pointwise(const sg_layer *layer);
/* The estimate for computing every product, as the direct kernel and the stencil do. */
double sg_layer_cycles(const sg_cpu_costs *costs, const sg_layer *layer);
/* Whether threads should divide the pixels and not the outputs. A thread that keeps its rows from layer to
 * layer finds them in its own cache, but reads all the weights. */
bool sg_layer_divides_rows(const sg_layer *layer, int threads);
/* The offer for a step whose input this layer reads. */
sg_cpu_offer sg_layer_offer(const sg_layer *first, double cycles);

/* Such a layer has a packing that only the stencil reads. */
static inline bool sg_layer_has_narrow_groups(const sg_layer *layer) {
    return layer->kind == SG_LAYER_DEPTHWISE && layer->groups < layer->inputs;
}

static inline int64_t sg_layer_taps(const sg_layer *layer) {
    return layer->deep.size * layer->down.size * layer->across.size;
}

/* ---- Weights ---- */

/* A matrix for each group, whose columns are its outputs; or lanewise, one for each output of a group, whose
 * columns are the groups. The rows are all the taps, and within each a group's inputs. */
sg_panel_source sg_layer_weights(const sg_layer *layer);
sg_error *sg_layer_hold_weights(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *layer);
/* The bias and the slopes, in the order of those matrices and columns. */
sg_error *sg_layer_hold_finish(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *layer);

/* For products with at most so many rows. */
void sg_layer_reserve_rows(sg_cpu_task *task, sg_layer *layer, int64_t rows);
/* The loops' `multiply`, for weights in any of their forms. The product's first column is `output`. */
void sg_layer_multiply(const sg_cpu_call *call, const sg_layer *layer, const sg_packed_product *product,
                       int64_t output, int thread);

/* ---- Views ---- */

sg_image_strides sg_layer_strides(const sg_view *view);
/* Restages a view unless it is float32 with adjacent channels, and with `even`, evenly spaced pixels in each
 * plane. */
sg_image_strides sg_layer_image(sg_view *view, bool even);
/* For the layer that ends the step: fits its addend's view, and leaves the rest of the epilogue to the task.
 */
sg_error *sg_layer_end_step(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *layer,
                            sg_image_strides *addend);

typedef struct sg_row_place {
    int64_t image, plane, row;
} sg_row_place;

static inline int64_t sg_row_offset(const sg_image_strides *strides, sg_row_place at) {
    return at.image * strides->image + at.plane * strides->plane + at.row * strides->row;
}

/* The layer's finish, whose addend starts at that row. */
sg_finish sg_layer_finish(const sg_cpu_call *call, const sg_layer *layer, const sg_image_strides *addend,
                          sg_row_place at);
