/* Matrix products. */
#include "codegen/cpu/onednn/layer.h"
#include "ir/emit.h"

/* For one matrix that is not constant. Smaller ones run as fast in our own kernel, which takes any strides.
 */
static const double least_unpacked_flops = 1 << 26;
/* Of one constant matrix. The rows play no part, or a layer would have a packing for each kernel. */
enum { LEAST_WEIGHTS = 1024, USUAL_ROWS = 256 };

static dnnl_status_t describe_matmul(const sg_onednn_operands *operands, const sg_onednn_call *call,
                                     dnnl_primitive_desc_t *descriptor) {
    return sg_dnnl.matmul_primitive_desc_create(descriptor, sg_dnnl.engine, operands->source,
                                                operands->weights, operands->bias, operands->result,
                                                call->attributes);
}

/* Dense, with its matrices by rows or, if they lie so and may stay so, by columns. */
static void restage_matrices(sg_view *view, sg_dtype dtype, bool may_be_transposed) {
    int order[SG_MAX_RANK] = {0}, last = view->shape.rank - 1;
    bool transposed = may_be_transposed && view->stride[last - 1] == 1 && view->stride[last] > 1;
    for (int axis = 0; axis <= last; axis++)
        order[axis] = transposed && axis >= last - 1 ? 2 * last - 1 - axis : axis;
    sg_cpu_restage_dense(view, dtype, order);
}

static const_dnnl_memory_desc_t row_major(sg_onednn_call *call, sg_dtype dtype, sg_shape shape) {
    int64_t strides[SG_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        strides[axis] = sg_shape_product(&shape, axis + 1, shape.rank);
    return sg_onednn_layout(call, dtype, shape.rank, shape.dim, strides);
}

/* Matrices that repeat along the batch are packed once. */
static void describe_constant(sg_onednn_layer *layer) {
    sg_onednn_call *call = layer->call;
    const sg_ir *ir = call->planner->ir;
    sg_value value = call->task->node->inputs[1];
    int last = layer->rank - 1;
    const int64_t *repeated = sg_ir_type(ir, value)->shape.dim,
                  *once = sg_ir_type(ir, sg_unbroadcast(ir, value))->shape.dim;
    if (once[last] == repeated[last] && once[last - 1] == repeated[last - 1])
        value = sg_unbroadcast(ir, value);
    sg_shape shape = sg_ir_type(ir, value)->shape, source = shape, result = shape;
    source.dim[last] = shape.dim[last - 1];
    source.dim[last - 1] = result.dim[last - 1] = USUAL_ROWS;
    layer->weights = (sg_onednn_weights){value, row_major(call, SG_FLOAT32, shape)};
    layer->usual =
        (sg_onednn_operands){row_major(call, call->factors, source), row_major(call, SG_FLOAT32, result),
                             sg_onednn_layout(call, call->factors, shape.rank, shape.dim, NULL)};
}

static bool has_constant(const sg_cpu_planner *planner, const sg_cpu_task *task) {
    return planner->ir->values[task->node->inputs[1]].constant;
}

static sg_error *build_matmul(sg_onednn_call *call) {
    sg_cpu_task *task = call->task;
    int rank = task->out->shape.rank;
    sg_onednn_layer layer = {.call = call,
                             .weights.value = SG_NO_VALUE,
                             .rank = rank,
                             .channel_axis = rank - 1,
                             .bias_rank = rank,
                             .describe = describe_matmul};
    restage_matrices(task->in, call->factors, false);
    restage_matrices(task->out, SG_FLOAT32, false);
    layer.actual.source = sg_onednn_pass(call, DNNL_ARG_SRC, task->in, NULL);
    layer.actual.result = sg_onednn_pass(call, DNNL_ARG_DST, task->out, NULL);
    if (has_constant(call->planner, task)) {
        describe_constant(&layer);
    } else {
        restage_matrices(&task->in[1], SG_FLOAT32, true);
        layer.actual.weights = sg_onednn_pass(call, DNNL_ARG_WEIGHTS, &task->in[1], NULL);
    }
    return sg_onednn_choose_layer(&layer);
}

static sg_error *take(const sg_cpu_planner *planner, sg_cpu_task *task, sg_dtype factors) {
    const sg_shape *shape = &task->out->shape, *weights = &task->in[1].shape;
    double flops = sg_node_flops(planner->ir, task->node);
    if (has_constant(planner, task)
            ? sg_shape_product(weights, weights->rank - 2, weights->rank) < LEAST_WEIGHTS
            : flops < least_unpacked_flops * (double)sg_shape_product(shape, 0, shape->rank - 2))
        return NULL;
    /* With few rows, reading the weights takes longer than the arithmetic. */
    return sg_onednn_take(planner, task, flops / 16 + (double)sg_shape_count(weights) / 8, factors,
                          build_matmul);
}

sg_error *sg_onednn_matmul_bf16(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return planner->bf16 && has_constant(planner, task) && task->out->shape.rank == 2
               ? take(planner, task, SG_BFLOAT16)
               : NULL;
}

sg_error *sg_onednn_matmul(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return take(planner, task, SG_FLOAT32);
}
