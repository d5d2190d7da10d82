/* Convolution, its transpose, and pooling, all on channels-last images. */
#include <stdlib.h>

#include "codegen/cpu/onednn/layer.h"

typedef struct geometry {
    dnnl_dims_t size, stride, gap, pad_begin, pad_end;
} geometry;

static geometry geometry_of(const sg_window *window) {
    geometry g = {0};
    for (int i = 0; i < window->rank; i++) {
        g.size[i] = window->size[i];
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

static dnnl_status_t describe_conv(const sg_onednn_layer *layer, const_dnnl_memory_desc_t weights,
                                   const_dnnl_memory_desc_t bias, dnnl_primitive_desc_t *descriptor) {
    const sg_onednn_call *call = layer->call;
    geometry g = geometry_of(&call->task->node->attrs.conv.window);
    bool transposed = call->task->node->prim == SG_PRIM_DECONV;
    return (transposed ? dnnl_deconvolution_forward_primitive_desc_create
                       : dnnl_convolution_forward_primitive_desc_create)(
        descriptor, call->engine, dnnl_forward_inference,
        transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct, layer->source, weights, bias,
        layer->result, g.stride, g.gap, g.pad_begin, g.pad_end, call->attributes);
}

/* Where oneDNN's older kernels were measured to be the faster ones. */
static const char *preferred_conv(const sg_cpu_task *task) {
    const sg_shape *weights = &task->in[1].shape;
    if (task->node->attrs.conv.groups > 1) return "jit_dw:avx2";
    if (sg_shape_product(weights, 2, weights->rank) == 1) return sg_onednn_preferred_pointwise(task);
    return weights->dim[1] <= 3 ? "jit:avx2" : NULL;
}

static sg_error *build_conv(sg_onednn_call *call) {
    sg_cpu_task *task = call->task;
    const sg_shape *w = &task->in[1].shape;
    bool transposed = task->node->prim == SG_PRIM_DECONV;
    int64_t groups = task->node->attrs.conv.groups;

    /* oneDNN wants [groups, outputs, inputs, S] either way, and no axis for a single group. */
    int64_t dims[SG_MAX_RANK] = {groups}, strides[SG_MAX_RANK] = {sg_shape_count(w) / groups};
    for (int axis = 0; axis < w->rank; axis++) {
        int at = 1 + (transposed && axis < 2 ? 1 - axis : axis);
        dims[at] = axis == 0 ? w->dim[0] / groups : w->dim[axis];
        strides[at] = sg_shape_product(w, axis + 1, w->rank);
    }
    int skipped = groups == 1, rank = w->rank + 1 - skipped;
    sg_onednn_layer layer = {
        .call = call, .rank = w->rank, .channel_axis = 1, .bias_rank = 1, .describe = describe_conv};
    layer.source = pass_image(call, DNNL_ARG_SRC, task->in);
    layer.result = pass_image(call, DNNL_ARG_DST, task->out);
    layer.weights = (sg_onednn_weights){task->node->inputs[1],
                                        sg_onednn_layout(call, rank, dims + skipped, strides + skipped)};
    layer.any_weights = sg_onednn_factor_layout(call, rank, dims + skipped, NULL);
    /* A deconvolution may run its post-ops in reference code, and its name would not tell. */
    layer.has_post_ops = !transposed;
    if (!transposed) call->preferred = preferred_conv(task);
    return sg_onednn_choose_layer(&layer);
}

static sg_error *take_conv(const sg_cpu_planner *planner, sg_cpu_task *task, sg_dtype factors) {
    if (!planner->ir->values[task->node->inputs[1]].constant || !is_moderate(&task->node->attrs.conv.window))
        return NULL;
    return sg_onednn_take(planner, task, sg_node_flops(planner->ir, task->node) / 8, factors, build_conv);
}

sg_error *sg_onednn_conv(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return take_conv(planner, task, SG_FLOAT32);
}

/* With fewer channels to add up, as in a first or a depthwise layer, nothing would be gained. */
enum { LEAST_BF16_CHANNELS = 8 };

sg_error *sg_onednn_conv_bf16(const sg_cpu_planner *planner, sg_cpu_task *task) {
    if (!planner->bf16 || task->in[1].shape.dim[1] < LEAST_BF16_CHANNELS) return NULL;
    return take_conv(planner, task, SG_BFLOAT16);
}

static sg_error *build_pool(sg_onednn_call *call) {
    const sg_pool_attrs *attrs = &call->task->node->attrs.pool;
    geometry g = geometry_of(&attrs->window);
    dnnl_alg_kind_t algorithm = attrs->kind == SG_POOL_MAX    ? dnnl_pooling_max
                                : attrs->kind == SG_POOL_MEAN ? dnnl_pooling_avg_exclude_padding
                                                              : dnnl_pooling_avg_include_padding;
    const_dnnl_memory_desc_t source = pass_image(call, DNNL_ARG_SRC, call->task->in);
    const_dnnl_memory_desc_t result = pass_image(call, DNNL_ARG_DST, call->task->out);
    dnnl_status_t status = dnnl_pooling_forward_primitive_desc_create(
        &call->choice, call->engine, dnnl_forward_inference, algorithm, source, result, g.stride, g.size,
        g.gap, g.pad_begin, g.pad_end, call->attributes);
    sg_onednn_review(call, status, &call->choice);
    return NULL;
}

sg_error *sg_onednn_pool(const sg_cpu_planner *planner, sg_cpu_task *task) {
    const sg_pool_attrs *attrs = &task->node->attrs.pool;
    if (attrs->kind == SG_POOL_SUM || !is_moderate(&attrs->window)) return NULL;
    double cycles = (double)sg_shape_count(&task->out->shape) / 8;
    for (int i = 0; i < attrs->window.rank; i++) {
        int64_t size = attrs->window.size[i];
        /* A window of padding alone has no agreed value. */
        if (attrs->window.pad_begin[i] >= size || attrs->window.pad_end[i] >= size) return NULL;
        cycles *= (double)size;
    }
    return sg_onednn_take(planner, task, cycles, SG_FLOAT32, build_pool);
}
