/* Softmax and normalisation, which see their operands as dense rows. */
#include "codegen/cpu/kernels/kernels.h"

static void run_rows(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const sg_simd_real *loops = task->simd->real[sg_lane_of(task->out->dtype)];
    int64_t columns = sg_shape_count(&task->out->shape) / task->item_count;
    int64_t at = begin * columns * sg_view_element_size(task->out);
    char *y = call->out[0] + at, *x = call->in[0] + at;
    if (task->node->prim == SG_PRIM_SOFTMAX)
        loops->softmax(y, x, end - begin, columns, task->node->attrs.softmax.log, call->run->deadline);
    else
        loops->normalize(y, x, end - begin, columns, task->node->attrs.normalize.epsilon,
                         task->node->attrs.normalize.uncentred, call->run->deadline);
}

static sg_error *build_rows(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_cpu_restage_rows(task);
    sg_cpu_share(planner, task, run_rows,
                 sg_shape_count(&task->out->shape) / sg_cpu_row_length(planner, task->node));
    return NULL;
}

const sg_cpu_kernel sg_cpu_rows = {"rows", sg_cpu_offer_by_size, build_rows};
