/* An item of work is a band of x's rows by a block of weights. Data that passes between cores is slow, so
 * threads take whole bands where there are enough rows, and each makes its own panels. */
#include "codegen/cpu/kernels/dense/dense.h"

enum {
    OWN_CACHE_FLOATS = 128 << 10,
    SHORT_SUM = 64,        /* a dot product of fewer terms spends its time on adding up its lanes */
    ITEMS_PER_THREAD = 12, /* so that little time is lost at the end */
    LEAST_OWN_ROWS = 48,   /* to repay reading all the weights */
    MOST_BAND_FLOATS = 1 << 20,
    /* Panels pay when they are nearly full, or with short sums already for a few rows. */
    WIDEST_PANEL = 32,
    MOST_IDLE_ROWS = 2,
    LEAST_PANEL_ROWS = 4,
    LONG_SUM = 256,
    MOST_EXTRA_ROWS = 5,
    /* To repay surveying the rows of x. */
    LEAST_PAIRED_INPUTS = 128,
    LEAST_PAIRED_OUTPUTS = 96,
    LEAST_PAIRED_ROWS = 28,
    MANY_WEIGHTS = 512 << 10, /* with more, half as many rows do */
};

/* What a thread's panels hold. */
typedef struct packed_band {
    int64_t number;
    sg_paired_band paired;
} packed_band;

static bool wants_pairs(const sg_cpu_planner *planner, int64_t rows, int64_t inputs, int64_t outputs) {
    return planner->target.simd->dense->paired && planner->costs->paired_rate > 0 &&
           !(planner->switched_off & SG_SWITCH_WINOGRAD) &&
           rows >= LEAST_PAIRED_ROWS / (inputs * outputs > MANY_WEIGHTS ? 2 : 1) &&
           inputs >= LEAST_PAIRED_INPUTS && outputs >= LEAST_PAIRED_OUTPUTS;
}

double sg_dense_cycles(const sg_cpu_costs *costs, int64_t rows, double weights) {
    return weights * (double)sg_max(rows, costs->least_rows) / costs->packed_rate;
}

bool sg_dense_wants_panels(const sg_simd *simd, int64_t rows, int64_t inputs) {
    /* A second panel that is nearly empty costs most of a full one. */
    int64_t panel = simd->dense->panel_rows;
    if (inputs >= LONG_SUM && rows > panel && rows <= panel + MOST_EXTRA_ROWS && panel < WIDEST_PANEL)
        return false;
    return rows >= (inputs < SHORT_SUM ? LEAST_PANEL_ROWS
                                       : sg_min(simd->dense->panel_rows, WIDEST_PANEL) - MOST_IDLE_ROWS);
}

bool sg_dense_streams(int64_t weights) {
    return weights > OWN_CACHE_FLOATS;
}

static int64_t band_rows_of(const sg_dense_plan *plan, int64_t inputs, int64_t outputs, bool pairs,
                            const sg_simd *simd) {
    int64_t most_rows = sg_min(SG_DENSE_ROWS, sg_max(MOST_BAND_FLOATS / inputs, 1));
    int64_t bands =
        sg_max(sg_ceil_div(plan->rows, most_rows), sg_min(plan->threads, plan->rows / LEAST_OWN_ROWS));
    bands = sg_max(bands, plan->threads / sg_ceil_div(outputs, SG_DENSE_COLUMNS / 2));
    if (bands > plan->threads) bands = sg_round_up(bands, plan->threads);
    /* A last panel of one vector has too few sums to hide their latency, so then the bands share the rest. */
    int64_t panel = simd->dense->panel_rows, lanes = simd->layers->lanes;
    if (pairs) return sg_round_up(sg_ceil_div(plan->rows, bands), lanes);
    bool shares_rest = bands == 2 && plan->rows > 2 * panel && (plan->rows - 1) % panel < lanes;
    return sg_round_up(sg_ceil_div(plan->rows, bands), shares_rest ? lanes : panel);
}

sg_error *sg_dense_plan_create(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value weights,
                               bool by_output, int64_t rows, sg_dense_plan *plan) {
    const int64_t *dim = sg_ir_type(planner->ir, weights)->shape.dim;
    int64_t inputs = dim[by_output], outputs = dim[!by_output];
    double cycles = sg_dense_cycles(planner->costs, rows, sg_cpu_elements(planner, weights));
    *plan = (sg_dense_plan){
        .rows = rows, .threads = sg_threads_for(planner->target.threads, cycles), .cycles = cycles};
    bool pairs = wants_pairs(planner, rows, inputs, outputs);
    plan->band_rows = band_rows_of(plan, inputs, outputs, pairs, task->simd);
    plan->bands = sg_ceil_div(rows, plan->band_rows);
    bool plenty =
        plan->threads == 1 || plan->bands * (outputs / SG_DENSE_COLUMNS) >= ITEMS_PER_THREAD * plan->threads;
    int64_t width = plenty ? SG_DENSE_COLUMNS : SG_DENSE_COLUMNS / 2;
    SG_TRY(sg_hold_blocks(planner, task, weights, by_output, width, pairs, &plan->weights));
    plan->has_panels = sg_dense_is_paired(plan) || sg_dense_wants_panels(task->simd, rows, inputs);
    if (plan->has_panels) {
        plan->packed_band = sg_cpu_reserve_private(task, 1, sizeof(packed_band));
        int64_t panel_rows = sg_dense_is_paired(plan)
                                 ? plan->band_rows + task->simd->layers->lanes
                                 : sg_round_up(plan->band_rows, task->simd->dense->panel_rows);
        plan->panels = sg_cpu_reserve_private(task, sg_size_mul(panel_rows, inputs), sizeof(float));
    }
    task->threads = (int)sg_max(task->threads, plan->threads);
    return NULL;
}

typedef struct job {
    const sg_cpu_call *call;
    const sg_dense_plan *plan;
    const sg_dense_product *whole;
} job;

static packed_band *band_of(const job *j, int thread) {
    return (packed_band *)sg_cpu_space_at(j->call, j->plan->packed_band, thread);
}

static const float *panels_of(const job *j, const sg_dense_product *part, int64_t band, int thread) {
    const sg_dense_loops *loops = j->call->task->simd->dense;
    float *panels = (float *)sg_cpu_space_at(j->call, j->plan->panels, thread);
    packed_band *packed = band_of(j, thread);
    if (packed->number == band) return panels;
    packed->number = band;
    packed->paired.size = j->plan->weights.size;
    if (sg_dense_is_paired(j->plan))
        loops->paired->pack(&packed->paired, panels, part->x, part->x_row, part->m, part->k);
    else
        loops->pack(panels, part->x, part->x_row, part->m, part->k);
    return panels;
}

static void multiply_blocks(const void *context, sg_item_range range) {
    const job *j = context;
    const sg_dense_plan *plan = j->plan;
    const sg_dense_weights *weights = &plan->weights;
    for (int64_t item = range.begin; item < range.end; item++) {
        int64_t band = item / weights->block_count, row = band * plan->band_rows;
        const sg_weight_block *block = &weights->blocks[item % weights->block_count];
        sg_dense_product part = *j->whole;
        part.m = sg_min(plan->band_rows, plan->rows - row);
        part.n = block->count;
        part.k = weights->inputs;
        part.x += row * part.x_row;
        part.panels = plan->has_panels ? panels_of(j, &part, band, range.thread) : NULL;
        part.w = block->rows;
        part.streams = sg_dense_streams(weights->inputs * weights->outputs);
        part.y += row * part.y_row + block->first;
        if (part.finish.bias) part.finish.bias += block->first;
        if (part.finish.addend) part.finish.addend += row * part.finish.addend_row + block->first;
        const sg_dense_loops *loops = j->call->task->simd->dense;
        if (sg_dense_is_paired(plan))
            loops->paired->multiply(&part, &band_of(j, range.thread)->paired, block->surveys);
        else
            loops->multiply(&part);
    }
}

void sg_dense_run(const sg_cpu_call *call, const sg_dense_plan *plan, const sg_dense_product *whole) {
    job j = {call, plan, whole};
    for (int thread = 0; plan->has_panels && thread < plan->threads; thread++)
        band_of(&j, thread)->number = -1;
    sg_workload blocks = {plan->threads, plan->bands * plan->weights.block_count, plan->cycles};
    sg_parallel_stealing(call->run, blocks, SG_ONE_BY_ONE, multiply_blocks, &j);
}
