/* Maps, iota and checks. */
#include <string.h>

#include "codegen/cpu/kernels/kernels.h"

/* A map that the schedule made has no shapes in the IR, so a map estimates its own work when it is built. */
static sg_cpu_offer offer_without_estimate(const sg_cpu_planner *planner, const sg_node *node) {
    (void)planner;
    (void)node;
    return (sg_cpu_offer){true};
}

static sg_error *run_map(const sg_cpu_call *call) {
    char *data[1 + SG_MAX_OPERANDS] = {call->out[0]};
    for (int i = 0; i < call->task->input_count; i++) data[1 + i] = call->in[i];
    sg_cpu_map_run(call->run, call->task->plan, data);
    return NULL;
}

static sg_error *build_map(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(sg_cpu_map, map);
    sg_view views[1 + SG_MAX_OPERANDS] = {task->out[0]};
    for (int i = 0; i < task->input_count; i++) views[1 + i] = task->in[i];
    const sg_expr *expr = &task->node->expr;
    SG_TRY(sg_cpu_map_create(&planner->target, expr, views, 1 + task->input_count, map));
    task->implementation = expr->count == 1 && expr->at[0].fn == SG_FN_OPERAND ? "copy" : "map";
    task->run = run_map;
    task->threads = map->work.threads;
    task->epilogue.count = 0;
    task->overwritten_input = -1;
    return NULL;
}

const sg_cpu_kernel sg_cpu_elementwise = {"map", offer_without_estimate, build_map};

enum { IOTA_TILE = 512 };

static void count_up(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const sg_formula *store = call->task->plan;
    const sg_view *y = call->task->out;
    int64_t positions[IOTA_TILE];
    for (; begin < end; begin += IOTA_TILE) {
        int64_t count = sg_min(IOTA_TILE, end - begin);
        for (int64_t i = 0; i < count; i++) positions[i] = begin + i;
        sg_block to =
            sg_block_at((sg_block){call->out[0], 0, y->stride[0]}, sg_dtype_size(y->dtype), 0, begin);
        sg_formula_apply(store, (sg_block[]){to, {(char *)positions, 0, 1}}, 1, count);
    }
}

static sg_error *build_iota(const sg_cpu_planner *planner, sg_cpu_task *task) {
    task->plan = (void *)sg_formula_conversion(planner->target.arena, task->simd, task->out->dtype, SG_INT64);
    if (!task->plan) return sg_out_of_memory();
    sg_cpu_share(planner, task, count_up, task->out->shape.dim[0]);
    return NULL;
}

const sg_cpu_kernel sg_cpu_iota = {"iota", sg_cpu_offer_by_size, build_iota};

static sg_error *run_check(const sg_cpu_call *call) {
    size_t count = (size_t)sg_shape_count(&call->task->in->shape);
    if (count == 0 || !memchr(call->in[0], 0, count)) return NULL;
    return sg_fail(SG_ERR_INVALID, "%s", call->task->node->attrs.check.message);
}

static sg_error *build_check(const sg_cpu_planner *planner, sg_cpu_task *task) {
    (void)planner;
    int order[SG_MAX_RANK];
    sg_cpu_axis_order(task->in, 0, order);
    sg_cpu_restage_dense(task->in, SG_BOOL, order);
    task->run = run_check;
    return NULL;
}

const sg_cpu_kernel sg_cpu_check = {"check", offer_without_estimate, build_check};
