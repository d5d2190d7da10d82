/* A product goes in rounds. In each, the threads first transpose some bands of x into panels, and then share
 * out the pairs of a band and a block of weights. */
#include "codegen/cpu/dense/dense.h"

enum {
    OWN_CACHE_FLOATS = 128 << 10,
    SHORT_SUM = 64,        /* a dot product of fewer terms spends its time on adding up its lanes */
    ITEMS_PER_THREAD = 12, /* in a round, so that little time is lost at its end */
};

bool sg_dense_wants_panels(const sg_simd *simd, int64_t rows, int64_t inputs) {
    return rows >= (inputs < SHORT_SUM ? 4 : sg_min(simd->dense->panel_rows, 32) - 2);
}

bool sg_dense_streams(int64_t weights) {
    return weights > OWN_CACHE_FLOATS;
}

sg_error *sg_dense_plan_create(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value weights,
                               bool by_output, int64_t rows, sg_dense_plan *plan) {
    const int64_t *dim = sg_ir_type(planner->ir, weights)->shape.dim;
    int64_t inputs = dim[by_output], outputs = dim[!by_output], panel_rows = task->simd->dense->panel_rows;
    int available = planner->target.threads;
    /* With few rows, reading the weights takes longer than the arithmetic. */
    double cycles = (double)inputs * (double)outputs * (double)sg_max(rows, 3) / 16;
    *plan = (sg_dense_plan){.rows = rows,
                            .threads = sg_threads_for(available, cycles),
                            .has_panels = sg_dense_wants_panels(task->simd, rows, inputs)};
    int64_t items = plan->threads > 1 ? ITEMS_PER_THREAD * plan->threads : 1;
    int64_t width = outputs >= items * SG_DENSE_COLUMNS ? SG_DENSE_COLUMNS : SG_DENSE_COLUMNS / 2;
    SG_TRY(sg_hold_blocks(planner, task, weights, by_output, width, &plan->weights));

    int64_t blocks = plan->weights.block_count, bands = sg_ceil_div(rows, SG_DENSE_ROWS);
    bands = sg_max(bands, sg_ceil_div(plan->threads, blocks));
    plan->band_rows = sg_round_up(sg_ceil_div(rows, bands), panel_rows);
    plan->round_rows = sg_min(plan->band_rows * sg_ceil_div(items, blocks), sg_round_up(rows, panel_rows));
    plan->packing_threads = sg_threads_for(plan->threads, (double)plan->round_rows * (double)inputs);
    if (plan->has_panels)
        plan->panels = sg_cpu_reserve(task, 1, sg_size_mul(plan->round_rows, inputs), sizeof(float));
    task->threads = (int)sg_max(task->threads, plan->threads);
    return NULL;
}

typedef struct round {
    const sg_dense_loops *loops;
    const sg_dense_plan *plan;
    const sg_dense_product *whole;
    float *panels;
    int64_t first_row, rows;
} round_of_rows;

static void pack_panels(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const round_of_rows *r = context;
    int64_t row = begin * r->loops->panel_rows, inputs = r->plan->weights.inputs;
    r->loops->pack(r->panels + row * inputs, r->whole->x + (r->first_row + row) * r->whole->x_row,
                   r->whole->x_row, sg_min(end * r->loops->panel_rows, r->rows) - row, inputs);
}

static void multiply_blocks(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const round_of_rows *r = context;
    const sg_dense_weights *weights = &r->plan->weights;
    for (int64_t item = begin; item < end; item++) {
        const sg_weight_block *block = &weights->blocks[item % weights->block_count];
        int64_t band = item / weights->block_count * r->plan->band_rows, row = r->first_row + band;
        sg_dense_product part = *r->whole;
        part.m = sg_min(r->plan->band_rows, r->rows - band);
        part.n = block->count;
        part.k = weights->inputs;
        part.x += row * part.x_row;
        part.panels = r->panels ? r->panels + band * part.k : NULL;
        part.w = block->rows;
        part.streams = r->panels || sg_dense_streams(weights->inputs * weights->outputs);
        part.y += row * part.y_row + block->first;
        if (part.finish.bias) part.finish.bias += block->first;
        if (part.finish.addend) part.finish.addend += row * part.finish.addend_row + block->first;
        r->loops->multiply(&part);
    }
}

void sg_dense_run(const sg_cpu_call *call, const sg_dense_plan *plan, const sg_dense_product *whole) {
    round_of_rows r = {call->task->simd->dense, plan, whole};
    if (plan->has_panels) r.panels = (float *)sg_cpu_space_at(call, plan->panels, 0);
    for (; r.first_row < plan->rows; r.first_row += plan->round_rows) {
        r.rows = sg_min(plan->round_rows, plan->rows - r.first_row);
        if (r.panels)
            sg_parallel(plan->packing_threads, sg_ceil_div(r.rows, r.loops->panel_rows), pack_panels, &r);
        sg_parallel_balanced(plan->threads, sg_ceil_div(r.rows, plan->band_rows) * plan->weights.block_count,
                             multiply_blocks, &r);
    }
}
