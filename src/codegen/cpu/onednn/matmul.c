#include "codegen/cpu/onednn/layer.h"

static dnnl_status_t describe(const sg_onednn_layer *layer, const_dnnl_memory_desc_t weights,
                              const_dnnl_memory_desc_t bias, dnnl_primitive_desc_t *descriptor) {
    return dnnl_matmul_primitive_desc_create(descriptor, layer->call->engine, layer->source, weights, bias,
                                             layer->result, layer->call->attributes);
}

static const_dnnl_memory_desc_t row_major(sg_onednn_call *call, const sg_shape *shape) {
    int64_t strides[SG_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        strides[axis] = sg_shape_product(shape, axis + 1, shape->rank);
    return sg_onednn_layout(call, shape->rank, shape->dim, strides);
}

static sg_error *build(sg_onednn_call *call) {
    sg_cpu_task *task = call->task;

    int rank = task->out->shape.rank;
    sg_onednn_layer layer = {.call = call,
                             .channel_axis = rank - 1,
                             .bias_rank = rank,
                             .has_post_ops = true,
                             .describe = describe};
    sg_cpu_restage_dense(task->in, SG_FLOAT32, NULL);
    sg_cpu_restage_dense(task->out, SG_FLOAT32, NULL);
    layer.source = sg_onednn_pass(call, DNNL_ARG_SRC, task->in, NULL);
    layer.result = sg_onednn_pass(call, DNNL_ARG_DST, task->out, NULL);

    const sg_shape *shape = &task->in[1].shape;
    layer.weights = (sg_onednn_weights){task->node->inputs[1], row_major(call, shape)};
    layer.any_weights = sg_onednn_layout(call, rank, shape->dim, NULL);
    return sg_onednn_choose_layer(&layer);
}

sg_error *sg_onednn_matmul(const sg_cpu_planner *planner, sg_cpu_task *task) {
    if (!planner->ir->values[task->node->inputs[1]].constant) return NULL;
    return sg_onednn_take(planner, task, sg_node_flops(planner->ir, task->node) / 16, build);
}
