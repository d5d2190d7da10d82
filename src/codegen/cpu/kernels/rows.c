/* Softmax and normalisation, which see their operands as dense rows. */
#include "codegen/cpu/kernels/kernels.h"

typedef struct rows_plan {
    int64_t columns;
} rows_plan;

static void run_rows(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const sg_simd_real *loops = task->simd->real[sg_lane_of(task->out->dtype)];
    int64_t columns = ((const rows_plan *)task->plan)->columns;
    int64_t at = begin * columns * sg_view_element_size(task->out);
    char *y = call->out[0] + at, *x = call->in[0] + at;
    if (task->node->prim == SG_PRIM_SOFTMAX)
        loops->softmax(y, x, end - begin, columns, task->node->attrs.softmax.log);
    else
        loops->normalize(y, x, end - begin, columns, task->node->attrs.normalize.epsilon);
}

static sg_error *plan_rows(const sg_cpu_planner *planner, sg_cpu_task *task, sg_axes axes) {
    SG_CPU_PLAN(rows_plan, plan);
    sg_dtype dtype = sg_cpu_working_dtype(task);
    int order[SG_MAX_RANK];
    sg_cpu_axis_order(task->out, axes, order);
    sg_cpu_restage_dense(task->in, dtype, order);
    sg_cpu_restage_dense(task->out, dtype, order);
    const sg_shape *shape = &task->out->shape;
    plan->columns = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axes & SG_AXIS(axis)) plan->columns *= shape->dim[axis];
    int64_t count = sg_shape_count(shape);
    sg_cpu_share(planner, task, run_rows, count / plan->columns, 2 * (double)count);
    task->implementation = "rows";
    return NULL;
}

sg_error *sg_cpu_softmax(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return plan_rows(planner, task, SG_AXIS(task->node->attrs.softmax.axis));
}

sg_error *sg_cpu_normalize(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return plan_rows(planner, task, task->node->attrs.normalize.axes);
}
