/* What the kernels in this folder share: a node read as a layer, its packed weights, and its views. A layer
 * is immutable once the task is made. */
#ifndef SG_CODEGEN_CPU_CONV_LAYER_H
#define SG_CODEGEN_CPU_CONV_LAYER_H

#include "codegen/cpu/conv/conv.h"
#include "codegen/cpu/conv/runs.h"

typedef enum sg_layer_kind {
    SG_LAYER_OTHER, /* left to other kernels */
    SG_LAYER_DENSE,
    SG_LAYER_TRANSPOSED,
    SG_LAYER_DEPTHWISE,
    SG_LAYER_MAXIMUM,
} sg_layer_kind;

typedef struct sg_layer_axis {
    int64_t size, stride, dilation, pad, x_size, y_size;
} sg_layer_axis;

enum { SG_NO_INPUT = -1, SG_PRODUCTS_PER_CYCLE = 16 };

typedef struct sg_layer {
    sg_layer_kind kind;
    const sg_node *node;
    int64_t images, inputs, outputs;
    sg_layer_axis down, across;

    /* The start of the epilogue that the loops apply: a constant bias, an addend, a clamp. */
    int bias_input, addend_input, post_op_count;
    bool whole_epilogue;
    bool onednn_fuses_more;
    sg_finish finish; /* has its bias after sg_layer_hold_bias, and never the addend */

    const float *weights;
} sg_layer;

/* `node` may be a step's, whose first input a chain has replaced. */
sg_layer sg_layer_of(const sg_ir *ir, const sg_node *node);
bool sg_layer_is_pointwise(const sg_layer *layer);
bool sg_winograd_takes(const sg_cpu_planner *planner, const sg_layer *layer);
/* A rough cost of the direct form. */
double sg_layer_cycles(const sg_layer *layer);

/* ---- Weights ---- */

/* Where the elements of a matrix lie in a dense constant. Its rows are numbered by three indices. */
typedef struct sg_panel_source {
    int64_t first, columns, column_stride;
    int64_t count[3], stride[3];
} sg_panel_source;

/* Packs the matrix as float32 panels of `width` columns, each row-major; zeros fill the last. */
sg_error *sg_hold_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                         const sg_panel_source *source, int64_t width, const float **panels);
/* Of a dense or depthwise layer, with rows in the order of taps and then inputs. */
sg_error *sg_layer_hold_weights(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *layer);
sg_error *sg_layer_hold_bias(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *layer);

/* ---- Views ---- */

/* Restages a view unless it is float32 with adjacent channels, and with `even`, evenly spaced pixels. */
sg_image_strides sg_layer_image(sg_view *view, bool even);
/* For the layer that ends the step: fits its addend's view, and leaves the rest of the epilogue to the task.
 */
sg_error *sg_layer_end_step(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *layer,
                            sg_image_strides *addend);
/* The layer's finish, whose addend starts at `row` of `image`. */
sg_finish sg_layer_finish(const sg_cpu_call *call, const sg_layer *layer, const sg_image_strides *addend,
                          int64_t image, int64_t row);

#endif
