/* Convolution in bfloat16, on channels-last images. */
#include <stdlib.h>

#include "codegen/cpu/onednn/layer.h"

typedef struct geometry {
    dnnl_dims_t stride, gap, pad_begin, pad_end;
} geometry;

static geometry geometry_of(const sg_window *window) {
    geometry g = {0};
    for (int i = 0; i < window->rank; i++) {
        g.stride[i] = window->stride[i];
        g.gap[i] = window->dilation[i] - 1;
        g.pad_begin[i] = window->pad_begin[i];
        g.pad_end[i] = window->pad_end[i];
    }
    return g;
}

/* oneDNN unrolls a window into code, and computes its positions in 32 bits. */
static bool is_moderate(const sg_window *window) {
    enum { LONGEST = 4096, FARTHEST = 1 << 16 };
    for (int i = 0; i < window->rank; i++) {
        int64_t padding = sg_max(llabs(window->pad_begin[i]), llabs(window->pad_end[i]));
        if (window->size[i] > LONGEST ||
            sg_max(padding, sg_max(window->stride[i], window->dilation[i])) > FARTHEST)
            return false;
    }
    return true;
}

static const_dnnl_memory_desc_t pass_image(sg_onednn_call *call, int name, sg_view *image) {
    sg_cpu_restage_channels_last(image, name == DNNL_ARG_SRC ? call->factors : SG_FLOAT32);
    return sg_onednn_pass(call, name, image, NULL);
}

static dnnl_status_t describe_conv(const sg_onednn_operands *operands, const sg_onednn_call *call,
                                   dnnl_primitive_desc_t *descriptor) {
    geometry g = geometry_of(operands->window);
    return sg_dnnl.convolution_forward_primitive_desc_create(
        descriptor, sg_dnnl.engine, dnnl_forward_inference, dnnl_convolution_direct, operands->source,
        operands->weights, operands->bias, operands->result, g.stride, g.gap, g.pad_begin, g.pad_end,
        call->attributes);
}

static const_dnnl_memory_desc_t image_layout(sg_onednn_call *call, sg_dtype dtype, sg_shape shape) {
    sg_view view = {.shape = shape};
    sg_cpu_restage_channels_last(&view, dtype);
    return sg_onednn_layout(call, dtype, shape.rank, shape.dim, view.stride);
}

/* One image with some hundred results, padded so that the windows are centred. */
static sg_onednn_operands usual_operands(sg_onednn_call *call, sg_window *window) {
    static const int64_t sides[SG_MAX_SPATIAL] = {784, 28, 12};
    sg_shape x = call->task->in->shape, y = call->task->out->shape;
    x.dim[0] = y.dim[0] = 1;
    for (int i = 0; i < window->rank; i++) {
        int64_t reach = (window->size[i] - 1) * window->dilation[i];
        window->pad_begin[i] = window->pad_end[i] = reach / 2;
        y.dim[2 + i] = sg_max(sides[window->rank - 1], reach);
        x.dim[2 + i] = y.dim[2 + i] * window->stride[i] + reach % 2;
    }
    return (sg_onednn_operands){image_layout(call, call->factors, x), image_layout(call, SG_FLOAT32, y),
                                .window = window};
}

static sg_error *build_conv(sg_onednn_call *call) {
    sg_cpu_task *task = call->task;
    const sg_shape *w = &task->in[1].shape;
    const sg_conv_attrs *attrs = &task->node->attrs.conv;

    /* oneDNN wants an axis for the groups, unless there is one group. */
    int64_t dims[SG_MAX_RANK] = {attrs->groups}, strides[SG_MAX_RANK] = {sg_shape_count(w) / attrs->groups};
    for (int axis = 0; axis < w->rank; axis++) {
        dims[1 + axis] = axis == 0 ? w->dim[0] / attrs->groups : w->dim[axis];
        strides[1 + axis] = sg_shape_product(w, axis + 1, w->rank);
    }
    int skipped = attrs->groups == 1, rank = w->rank + 1 - skipped;
    sg_window usual_window = attrs->window;
    sg_onednn_layer layer = {.call = call,
                             .actual.window = &attrs->window,
                             .rank = w->rank,
                             .channel_axis = 1,
                             .bias_rank = 1,
                             .describe = describe_conv};
    layer.actual.source = pass_image(call, DNNL_ARG_SRC, task->in);
    layer.actual.result = pass_image(call, DNNL_ARG_DST, task->out);
    layer.weights = (sg_onednn_weights){
        task->node->inputs[1], sg_onednn_layout(call, SG_FLOAT32, rank, dims + skipped, strides + skipped)};
    layer.usual = usual_operands(call, &usual_window);
    layer.usual.weights = sg_onednn_layout(call, call->factors, rank, dims + skipped, NULL);
    return sg_onednn_choose_layer(&layer);
}

/* With fewer channels to add up, as in a first or a depthwise layer, nothing would be gained. */
enum { LEAST_BF16_CHANNELS = 8 };

sg_error *sg_onednn_conv_bf16(const sg_cpu_planner *planner, sg_cpu_task *task) {
    if (!planner->bf16 || task->in[1].shape.dim[1] < LEAST_BF16_CHANNELS ||
        !planner->ir->values[task->node->inputs[1]].constant || !is_moderate(&task->node->attrs.conv.window))
        return NULL;
    return sg_onednn_take(planner, task, sg_node_flops(planner->ir, task->node) / 8, SG_BFLOAT16, build_conv);
}
