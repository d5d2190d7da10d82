/* Matrix products. One with a single constant matrix runs as a pointwise convolution, whose code is faster
 * and whose packing depends less on the number of rows. */
#include "codegen/cpu/onednn/layer.h"

/* For one matrix that is not constant. Smaller ones run as fast in our own kernel, which takes any strides.
 */
static const double least_unpacked_flops = 1 << 26;

static dnnl_status_t describe_pointwise(const sg_onednn_layer *layer, const_dnnl_memory_desc_t weights,
                                        const_dnnl_memory_desc_t bias, dnnl_primitive_desc_t *descriptor) {
    const dnnl_dims_t one = {1}, none = {0};
    return dnnl_convolution_forward_primitive_desc_create(
        descriptor, layer->call->engine, dnnl_forward_inference, dnnl_convolution_direct, layer->source,
        weights, bias, layer->result, one, none, none, none, layer->call->attributes);
}

static const_dnnl_memory_desc_t pass_as_pixels(sg_onednn_call *call, int name, sg_view *matrix) {
    bool is_factor = name == DNNL_ARG_SRC;
    sg_cpu_restage_dense(matrix, is_factor ? call->factors : SG_FLOAT32, NULL);
    int64_t rows = matrix->shape.dim[0], columns = matrix->shape.dim[1];
    return sg_onednn_pass(
        call, name, matrix,
        (is_factor ? sg_onednn_factor_layout : sg_onednn_layout)(call, 3, (int64_t[]){1, columns, rows},
                                                                 (int64_t[]){rows * columns, 1, columns}));
}

static sg_error *build_pointwise(sg_onednn_call *call) {
    sg_cpu_task *task = call->task;
    sg_onednn_layer layer = {.call = call,
                             .rank = 3,
                             .channel_axis = 1,
                             .bias_rank = 1,
                             .has_post_ops = true,
                             .describe = describe_pointwise};
    layer.source = pass_as_pixels(call, DNNL_ARG_SRC, task->in);
    layer.result = pass_as_pixels(call, DNNL_ARG_DST, task->out);

    /* A transposed matrix is packed straight from its original. */
    sg_value weights = task->node->inputs[1];
    const sg_node *producer = sg_ir_producer(call->planner->ir, weights);
    bool transposed = producer->prim == SG_PRIM_PERMUTE && producer->attrs.permute.order[0] == 1;
    int64_t inputs = task->in[1].shape.dim[0], outputs = task->in[1].shape.dim[1],
            dims[] = {outputs, inputs, 1};
    int64_t strides[] = {transposed ? inputs : 1, transposed ? 1 : outputs, 1};
    layer.weights = (sg_onednn_weights){transposed ? producer->inputs[0] : weights,
                                        sg_onednn_layout(call, 3, dims, strides)};
    layer.any_weights = sg_onednn_factor_layout(call, 3, dims, NULL);
    call->preferred = sg_onednn_preferred_pointwise(task);
    return sg_onednn_choose_layer(&layer);
}

static dnnl_status_t describe_matmul(const sg_onednn_layer *layer, const_dnnl_memory_desc_t weights,
                                     const_dnnl_memory_desc_t bias, dnnl_primitive_desc_t *descriptor) {
    return dnnl_matmul_primitive_desc_create(descriptor, layer->call->engine, layer->source, weights, bias,
                                             layer->result, layer->call->attributes);
}

/* Dense, with its matrices by rows or, if they lie so and may stay so, by columns. */
static void restage_matrices(sg_view *view, bool may_be_transposed) {
    int order[SG_MAX_RANK] = {0}, last = view->shape.rank - 1;
    bool transposed = may_be_transposed && view->stride[last - 1] == 1 && view->stride[last] > 1;
    for (int axis = 0; axis <= last; axis++)
        order[axis] = transposed && axis >= last - 1 ? 2 * last - 1 - axis : axis;
    sg_cpu_restage_dense(view, SG_FLOAT32, order);
}

/* The packing that oneDNN takes for many rows on one thread, which it accepts for others too; or NULL. */
static const_dnnl_memory_desc_t usual_packing(const sg_onednn_layer *layer) {
    enum { MANY_ROWS = 256 };
    sg_onednn_call *call = layer->call;
    const sg_shape *weights = &call->task->in[1].shape;
    int rank = weights->rank;
    const_dnnl_memory_desc_t operands[2];
    for (int i = 0; i < 2; i++) {
        sg_shape shape = *weights;
        int64_t strides[SG_MAX_RANK];
        shape.dim[rank - 1] = weights->dim[rank - 2 + i];
        shape.dim[rank - 2] = MANY_ROWS;
        for (int axis = 0; axis < rank; axis++) strides[axis] = sg_shape_product(&shape, axis + 1, rank);
        operands[i] = sg_onednn_layout(call, rank, shape.dim, strides);
    }
    if (call->status != dnnl_success) return NULL;
    dnnl_primitive_desc_t trial = NULL;
    dnnl_memory_desc_t *packing = &call->layouts[call->layout_count];
    int team = sg_set_team_size(1);
    dnnl_status_t status = dnnl_matmul_primitive_desc_create(
        &trial, call->engine, operands[0], layer->any_weights, NULL, operands[1], call->attributes);
    sg_set_team_size(team);
    if (status == dnnl_success)
        status =
            dnnl_memory_desc_clone(packing, dnnl_primitive_desc_query_md(trial, dnnl_query_weights_md, 0));
    dnnl_primitive_desc_destroy(trial);
    if (status == dnnl_out_of_memory) call->status = status;
    if (status != dnnl_success) return NULL;
    call->layout_count++;
    return *packing;
}

static sg_error *build_matmul(sg_onednn_call *call) {
    sg_cpu_task *task = call->task;
    int rank = task->out->shape.rank;
    bool constant = call->planner->ir->values[task->node->inputs[1]].constant;
    sg_onednn_layer layer = {.call = call,
                             .rank = rank,
                             .channel_axis = rank - 1,
                             .bias_rank = rank,
                             .has_post_ops = true,
                             .describe = describe_matmul};
    restage_matrices(task->in, false);
    restage_matrices(task->out, false);
    layer.source = sg_onednn_pass(call, DNNL_ARG_SRC, task->in, NULL);
    layer.result = sg_onednn_pass(call, DNNL_ARG_DST, task->out, NULL);
    sg_view packed = task->in[1], *weights = constant ? &packed : &task->in[1];
    restage_matrices(weights, !constant);
    layer.weights = (sg_onednn_weights){constant ? task->node->inputs[1] : SG_NO_VALUE,
                                        sg_onednn_layout(call, rank, weights->shape.dim, weights->stride)};
    layer.any_weights = sg_onednn_layout(call, rank, weights->shape.dim, NULL);
    if (constant) layer.usual_weights = usual_packing(&layer);
    return sg_onednn_choose_layer(&layer);
}

/* With few rows, reading the weights takes longer than the arithmetic. */
static double cycles_of(const sg_cpu_planner *planner, const sg_cpu_task *task) {
    return sg_node_flops(planner->ir, task->node) / 16 + (double)sg_shape_count(&task->in[1].shape) / 8;
}

sg_error *sg_onednn_matmul_bf16(const sg_cpu_planner *planner, sg_cpu_task *task) {
    if (!planner->bf16 || !planner->ir->values[task->node->inputs[1]].constant || task->out->shape.rank != 2)
        return NULL;
    return sg_onednn_take(planner, task, cycles_of(planner, task), SG_BFLOAT16, build_pointwise);
}

sg_error *sg_onednn_matmul(const sg_cpu_planner *planner, sg_cpu_task *task) {
    const sg_shape *shape = &task->out->shape;
    double flops = sg_node_flops(planner->ir, task->node);
    bool constant = planner->ir->values[task->node->inputs[1]].constant;
    if (!constant && flops < least_unpacked_flops * (double)sg_shape_product(shape, 0, shape->rank - 2))
        return NULL;
    return sg_onednn_take(planner, task, cycles_of(planner, task), SG_FLOAT32,
                          constant && shape->rank == 2 ? build_pointwise : build_matmul);
}
