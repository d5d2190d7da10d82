/* Layer normalisation, with its scale and shift. */
#include "codegen/cpu/kernels/dense/dense.h"
#include "codegen/cpu/post_ops.h"

/* The general kernel is faster on shorter rows, and more exact on longer ones, which it sums in double. */
enum { SHORTEST_ROW = 16, LONGEST_ROW = 8192 };

typedef struct norm_plan {
    int64_t columns;
    int scale, shift;
} norm_plan;

static void normalize_rows(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const norm_plan *plan = call->task->plan;
    int64_t at = begin * plan->columns;
    call->task->simd->dense->normalize((float *)call->out[0] + at, sg_cpu_floats(call, 0) + at, end - begin,
                                       plan->columns, (float)call->task->node->attrs.normalize.epsilon,
                                       sg_cpu_floats(call, plan->scale), sg_cpu_floats(call, plan->shift));
}

sg_error *sg_cpu_layer_norm(const sg_cpu_planner *planner, sg_cpu_task *task) {
    int64_t columns = sg_cpu_restage_rows(task), count = sg_shape_count(&task->out->shape),
            strides[SG_MAX_RANK] = {0};
    if (task->out->dtype != SG_FLOAT32 || columns < SHORTEST_ROW || columns > LONGEST_ROW) return NULL;
    SG_CPU_PLAN(norm_plan, plan);
    for (int axis = 0; axis < task->out->shape.rank; axis++)
        if (task->node->attrs.normalize.axes & SG_AXIS(axis)) strides[axis] = task->out->stride[axis];
    sg_post_ops chain = sg_read_post_ops(task->node);
    plan->columns = columns;
    plan->scale = sg_take_operand(task, &chain, SG_POST_MUL, strides);
    plan->shift = sg_take_operand(task, &chain, SG_POST_ADD, strides);
    SG_TRY(sg_leave_epilogue(planner, task, &chain, chain.taken));
    sg_cpu_share(planner, task, normalize_rows, count / columns, (double)count);
    task->implementation = "layer norm";
    return NULL;
}
