/* Attention, a block of queries at a time, so that the scores stay in the cache and are never stored whole.
 */
#include "codegen/cpu/kernels/kernels.h"

enum { FIRST_OPERAND = 3, BLOCK_SCORES = 32768, ROW_MULTIPLE = 6 };

typedef struct attention_plan {
    const sg_formula *score, *weight; /* NULL when absent */
    int64_t block_rows, blocks;
    sg_cpu_space scores;
} attention_plan;

static void adjust(const sg_cpu_call *call, const sg_formula *formula, const sg_product *scores,
                   int64_t batch, int64_t row) {
    if (!formula) return;
    sg_block blocks[1 + SG_MAX_OPERANDS] = {scores->c, scores->c};
    for (int i = FIRST_OPERAND; i < call->task->input_count; i++) {
        const sg_view *view = &call->task->in[i];
        blocks[2 + i - FIRST_OPERAND] =
            sg_block_at(sg_view_matrix(view, call->in[i], batch), sg_dtype_size(view->dtype), row, 0);
    }
    sg_formula_apply(formula, blocks, scores->m, scores->n);
}

static void attend(const void *context, int64_t begin, int64_t end, int thread) {
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const attention_plan *plan = task->plan;
    const sg_view *q = &task->in[0], *k = &task->in[1], *v = &task->in[2], *y = task->out;
    int last = y->shape.rank - 1;
    size_t size = sg_dtype_size(y->dtype);
    sg_lane lane = sg_lane_of(y->dtype);
    int64_t keys = k->shape.dim[last - 1];
    sg_block held = {sg_cpu_space_at(call, plan->scores, thread), keys, 1};
    for (int64_t i = begin; i < end; i++) {
        int64_t batch = i / plan->blocks, row = i % plan->blocks * plan->block_rows;
        int64_t rows = sg_min(plan->block_rows, y->shape.dim[last - 1] - row);
        sg_block key = sg_view_matrix(k, call->in[1], batch);
        sg_product scores = {rows,
                             keys,
                             q->shape.dim[last],
                             sg_block_at(sg_view_matrix(q, call->in[0], batch), size, row, 0),
                             {key.data, key.column, key.row},
                             held};
        task->simd->numeric[lane]->multiply(&scores);
        adjust(call, plan->score, &scores, batch, row);
        if (keys > 0) task->simd->real[lane]->softmax(held.data, held.data, rows, keys, false);
        adjust(call, plan->weight, &scores, batch, row);
        task->simd->numeric[lane]->multiply(
            &(sg_product){rows, y->shape.dim[last], keys, held, sg_view_matrix(v, call->in[2], batch),
                          sg_block_at(sg_view_matrix(y, call->out[0], batch), size, row, 0)});
    }
}

static sg_error *compile(const sg_cpu_planner *planner, const sg_cpu_task *task, const sg_expr *expr,
                         const sg_formula **formula) {
    if (expr->count == 0) return NULL;
    sg_dtype stored[1 + SG_MAX_OPERANDS] = {task->out->dtype, task->out->dtype};
    for (int i = FIRST_OPERAND; i < task->input_count; i++) stored[2 + i - FIRST_OPERAND] = task->in[i].dtype;
    *formula = sg_formula_create(planner->target.arena, task->simd, expr, stored);
    return *formula ? NULL : sg_out_of_memory();
}

sg_error *sg_cpu_attention(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(attention_plan, plan);
    sg_view *y = task->out;
    sg_dtype dtype = sg_cpu_working_dtype(task);
    int last = y->shape.rank - 1;
    for (int i = 0; i < FIRST_OPERAND; i++) sg_cpu_restage_dtype(&task->in[i], dtype);
    if (y->dtype != dtype || y->stride[last] != 1) sg_cpu_restage_dense(y, dtype, NULL);
    SG_TRY(compile(planner, task, &task->node->attrs.attention.score, &plan->score));
    SG_TRY(compile(planner, task, &task->node->attrs.attention.weight, &plan->weight));

    int64_t queries = y->shape.dim[last - 1], keys = task->in[1].shape.dim[last - 1];
    int64_t batches = sg_shape_product(&y->shape, 0, last - 1);
    int64_t fitting = sg_max(BLOCK_SCORES / sg_max(keys, 1), 8 * ROW_MULTIPLE);
    int64_t wanted = sg_max(sg_ceil_div(queries, fitting), sg_ceil_div(planner->target.threads, batches));
    plan->block_rows = sg_min(queries, sg_round_up(sg_ceil_div(queries, wanted), ROW_MULTIPLE));
    plan->blocks = sg_ceil_div(queries, plan->block_rows);
    sg_cpu_share(planner, task, attend, batches * plan->blocks, sg_node_flops(planner->ir, task->node) / 16);
    plan->scores =
        sg_cpu_reserve(task, task->threads, sg_size_mul(plan->block_rows, keys), sg_view_element_size(y));
    task->implementation = "blocked attention";
    return NULL;
}
