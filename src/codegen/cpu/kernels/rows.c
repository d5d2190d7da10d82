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

static sg_cpu_offer offer_rows(const sg_cpu_planner *planner, const sg_node *node) {
    return (sg_cpu_offer){true,
                          planner->costs->softmax_or_normalize * sg_cpu_elements(planner, node->first_output),
                          .output = SG_LAYOUT_DENSE};
}

static sg_error *build_rows(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(rows_plan, plan);
    sg_cpu_restage_rows(task);
    plan->columns = sg_cpu_row_length(planner, task->node);
    int64_t count = sg_shape_count(&task->out->shape);
    sg_cpu_share(planner, task, run_rows, count / plan->columns);
    task->implementation = "rows";
    return NULL;
}

const sg_cpu_kernel sg_cpu_rows = {"rows", offer_rows, build_rows};
