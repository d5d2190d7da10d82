/* Layer normalisation, with its scale and shift. Softmax is not here because oneDNN's turns NaN into 0. */
#include "codegen/cpu/onednn/call.h"
#include "codegen/cpu/onednn/post_ops.h"

/* Our own kernels are faster on shorter rows, and more exact on longer ones, which they sum in double. */
enum { SHORTEST_ROW = 16, LONGEST_ROW = 8192 };

/* Whether the operand is one dense row that repeats. */
static bool is_row(const sg_cpu_task *task, const sg_view *operand) {
    for (int axis = 0; axis < operand->shape.rank; axis++) {
        int64_t wanted = task->node->attrs.normalize.axes & SG_AXIS(axis) ? task->out->stride[axis] : 0;
        if (operand->shape.dim[axis] > 1 && operand->stride[axis] != wanted) return false;
    }
    return operand->dtype == SG_FLOAT32;
}

static sg_error *build(sg_onednn_call *call) {
    static const struct {
        dnnl_alg_kind_t algorithm;
        unsigned flag;
        int argument;
    } affine[] = {{dnnl_binary_mul, dnnl_use_scale, DNNL_ARG_SCALE},
                  {dnnl_binary_add, dnnl_use_shift, DNNL_ARG_SHIFT}};
    sg_cpu_task *task = call->task;
    int64_t columns = sg_cpu_restage_rows(task);
    int64_t dims[] = {sg_shape_count(&task->out->shape) / columns, columns}, strides[] = {columns, 1};
    const_dnnl_memory_desc_t layout = sg_onednn_layout(call, 2, dims, strides);
    const_dnnl_memory_desc_t row = sg_onednn_layout(call, 1, dims + 1, strides + 1);
    sg_onednn_pass(call, DNNL_ARG_SRC, task->in, layout);
    sg_onednn_pass(call, DNNL_ARG_DST, task->out, layout);
    sg_post_ops chain = sg_read_post_ops(task->node);
    unsigned flags = 0;
    int fused = 0;
    for (size_t i = 0; i < SG_COUNT_OF(affine) && fused < chain.count; i++) {
        const sg_post_op *op = &chain.at[fused];
        if (op->algorithm != affine[i].algorithm || !is_row(task, &task->in[op->input])) continue;
        sg_onednn_pass(call, affine[i].argument, &task->in[op->input], row);
        flags |= affine[i].flag;
        fused++;
    }
    dnnl_status_t status = dnnl_layer_normalization_forward_primitive_desc_create(
        &call->choice, call->engine, dnnl_forward_inference, layout, layout, NULL,
        (float)task->node->attrs.normalize.epsilon, flags, call->attributes);
    sg_onednn_review(call, status, &call->choice);
    return sg_remaining_epilogue(call->planner->target.arena, task->node, &chain, fused, &task->epilogue)
               ? NULL
               : sg_out_of_memory();
}

sg_error *sg_onednn_normalize(const sg_cpu_planner *planner, sg_cpu_task *task) {

    int64_t columns = sg_cpu_restage_rows(task);
    if (columns < SHORTEST_ROW || columns > LONGEST_ROW) return NULL;
    return sg_onednn_take(planner, task, (double)sg_shape_count(&task->out->shape), SG_FLOAT32, build);
}
