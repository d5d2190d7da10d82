/* An item of work is a band of x's rows by a block of weights. Data that passes between cores is slow, so
 * threads take whole bands where there are enough rows, and each makes its own panels. */
#include "codegen/cpu/kernels/dense/dense.h"

enum {
    OWN_CACHE_FLOATS = 128 << 10,
    SHORT_SUM = 64,             /* a dot product of fewer terms spends its time on adding up its lanes */
    ITEMS_PER_THREAD = 12,      /* so that little time is lost at the end */
    LEAST_OWN_ROWS = 32,        /* to repay reading all the weights; half as many if those are few */
    LONG_BAND_CYCLES = 3000000, /* taking over a part of a shorter band costs more than it saves */
    MOST_BAND_FLOATS = 1 << 20,
    /* Panels pay when they are nearly full, or with short sums already for a few rows. */
    NARROW_PANEL = 16,
    MOST_IDLE_ROWS = 2,
    LEAST_PANEL_ROWS = 4,
    LONG_SUM = 256,
    MOST_EXTRA_ROWS = 5,
    LEAST_PAIRED_ROWS = 9, /* to beat dot products */
    MOST_TURNED_ROWS = 160,
    PACKING_ROWS = 13,           /* take as long to multiply as the weights take to pack */
    LEAST_OWN_PAIRED_ROWS = 100, /* to repay a thread's packing or reading all of many weights */
    LEAST_PAIRED_SHARE = 128,    /* outputs, to repay a thread's copy of the rows */
};

bool sg_dense_wants_pairs(const sg_cpu_planner *planner, sg_value weights, bool by_output, int64_t rows) {
    const int64_t *dim = sg_cpu_shape(planner, weights)->dim;
    if (!sg_pairs_pay(planner, dim[by_output], dim[!by_output])) return false;
    if (sg_dense_repays_packing(INT64_MAX, dim[0] * dim[1]))
        return sg_dense_repays_packing(rows, dim[0] * dim[1]);
    /* Large weights that need a copy get only this one, whatever the rows. */
    return rows >= LEAST_PAIRED_ROWS || !sg_lies_by_output(planner->ir, weights, by_output);
}

double sg_dense_cycles(const sg_cpu_costs *costs, int64_t rows, double weights) {
    return weights * (double)sg_max(rows, costs->least_rows) / costs->packed_rate;
}

bool sg_dense_wants_panels(const sg_simd *simd, int64_t rows, int64_t inputs) {
    /* A second panel that is nearly empty costs most of a full one. */
    int64_t panel = sg_min(simd->dense->panel_rows, NARROW_PANEL);
    if (inputs >= LONG_SUM && rows > panel && rows <= panel + MOST_EXTRA_ROWS) return false;
    return rows >= (inputs < SHORT_SUM ? LEAST_PANEL_ROWS : panel - MOST_IDLE_ROWS);
}

bool sg_dense_streams(int64_t weights) {
    return weights > OWN_CACHE_FLOATS;
}

static int64_t count_bands(const sg_dense_plan *plan, int64_t inputs, int64_t outputs, int64_t lanes) {
    int64_t most_rows = sg_min(SG_DENSE_ROWS, sg_max(MOST_BAND_FLOATS / inputs, 1));
    int64_t owners = sg_dense_streams(inputs * outputs) ? sg_round_up(plan->rows, lanes) / LEAST_OWN_ROWS
                                                        : 2 * plan->rows / LEAST_OWN_ROWS;
    int64_t bands = sg_max(sg_ceil_div(plan->rows, most_rows), sg_min(plan->threads, owners));
    bands = sg_max(bands, plan->threads / sg_ceil_div(outputs, SG_DENSE_COLUMNS / 2));
    return bands > plan->threads ? sg_round_up(bands, plan->threads) : bands;
}

static int64_t count_paired_bands(const sg_dense_plan *plan, int64_t outputs) {
    int64_t bands = sg_max(sg_ceil_div(plan->rows, SG_LEAST_COPIED_ROWS),
                           sg_min(plan->threads, plan->rows / LEAST_OWN_PAIRED_ROWS));
    int64_t wanted = plan->threads / sg_ceil_div(outputs, LEAST_PAIRED_SHARE);
    bands = sg_max(bands, sg_min(wanted, plan->rows / LEAST_OWN_ROWS));
    return bands > plan->threads ? sg_round_up(bands, plan->threads) : bands;
}

/* Turning pads the rows to whole panels. */
static bool repays_turning(int64_t rows) {
    return rows <= MOST_TURNED_ROWS && sg_round_up(rows, SG_PAIRED_WIDTH) - rows < PACKING_ROWS;
}

static bool pads_shares(const sg_dense_plan *plan) {
    return sg_ceil_div(sg_ceil_div(plan->rows, plan->threads), SG_PAIRED_WIDTH) * plan->threads >
           sg_ceil_div(plan->rows, SG_PAIRED_WIDTH);
}

static void cut_bands(sg_dense_plan *plan, int64_t bands, bool keeps_bands, const sg_simd *simd) {
    int64_t panel = simd->dense->panel_rows, lanes = simd->layers->lanes;
    /* Equal shares are the rows that the same threads have in the steps around this one. */
    plan->keeps_bands = keeps_bands && plan->has_panels;
    plan->shares = plan->keeps_bands ? plan->threads : 1;
    /* A last panel of one vector has too few sums to hide their latency, so then the bands share the rest. */
    bool shares_rest = bands == 2 && plan->rows > 2 * panel && (plan->rows - 1) % panel < lanes;
    bool by_vectors = shares_rest || plan->keeps_bands || plan->turns;
    plan->band_rows = sg_round_up(sg_ceil_div(plan->rows, bands), sg_dense_is_paired(plan) && !plan->turns ? 1
                                                                  : by_vectors ? lanes
                                                                               : panel);
    plan->bands = plan->shares * sg_ceil_div(sg_ceil_div(plan->rows, plan->shares), plan->band_rows);
}

sg_error *sg_dense_plan_create(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value weights,
                               bool by_output, int64_t rows, sg_dense_plan *plan) {
    const int64_t *dim = sg_ir_type(planner->ir, weights)->shape.dim;
    int64_t inputs = dim[by_output], outputs = dim[!by_output];
    double cycles = sg_dense_cycles(planner->costs, rows, sg_cpu_elements(planner, weights));
    *plan = (sg_dense_plan){
        .rows = rows, .threads = sg_threads_for(planner->target.threads, cycles), .cycles = cycles};
    bool pairs = sg_dense_wants_pairs(planner, weights, by_output, rows);
    bool packs = sg_dense_repays_packing(rows, inputs * outputs);
    if (pairs) SG_TRY(sg_hold_paired_blocks(planner, task, weights, by_output, packs, &plan->weights));
    plan->turns = pairs && plan->weights.outputs_in_place == outputs && repays_turning(rows);
    int64_t bands = pairs && !packs ? count_paired_bands(plan, outputs)
                                    : count_bands(plan, inputs, outputs, task->simd->layers->lanes);
    bool keeps_bands = plan->threads > 1 && bands >= plan->threads &&
                       cycles < (double)(bands * LONG_BAND_CYCLES) && !(plan->turns && pads_shares(plan));
    bool plenty = plan->threads == 1 || keeps_bands ||
                  bands * (outputs / SG_DENSE_COLUMNS) >= ITEMS_PER_THREAD * plan->threads;
    if (!pairs)
        SG_TRY(sg_hold_blocks(planner, task, weights, by_output,
                              plenty ? SG_DENSE_COLUMNS : SG_DENSE_COLUMNS / 2, &plan->weights));
    plan->has_panels = pairs || sg_dense_wants_panels(task->simd, rows, inputs);
    cut_bands(plan, bands, keeps_bands, task->simd);
    if (plan->has_panels) plan->latest_band = sg_cpu_reserve_private(task, 1, sizeof(int64_t));
    if (pairs)
        sg_dense_reserve_pairs(task, plan);
    else if (plan->has_panels)
        plan->panels = sg_cpu_reserve_private(
            task, sg_size_mul(sg_round_up(plan->band_rows, task->simd->dense->panel_rows), inputs),
            sizeof(float));
    task->threads = (int)sg_max(task->threads, plan->threads);
    return NULL;
}

typedef struct job {
    const sg_cpu_call *call;
    const sg_dense_plan *plan;
    const sg_dense_product *whole;
} job;

static int64_t *latest_band(const job *j, int thread) {
    return (int64_t *)sg_cpu_space_at(j->call, j->plan->latest_band, thread);
}

static void multiply_block(const job *j, int64_t band, const sg_weight_block *block, int thread) {
    const sg_dense_plan *plan = j->plan;
    int64_t share_bands = plan->bands / plan->shares, share = band / share_bands;
    int64_t row = plan->rows * share / plan->shares + band % share_bands * plan->band_rows;
    sg_dense_product part = *j->whole;
    part.m = sg_min(plan->band_rows, plan->rows * (share + 1) / plan->shares - row);
    if (part.m <= 0) return;
    part.n = block->count;
    part.k = plan->weights.inputs;
    part.x += row * part.x_row;
    part.w = block->rows;
    /* Few weights are cold too in a large model, and panels fetch them ahead for next to nothing. */
    part.streams = plan->has_panels || sg_dense_streams(part.k * plan->weights.outputs);
    part.y += row * part.y_row + block->first;
    if (part.finish.bias) part.finish.bias += block->first;
    if (part.finish.addend) part.finish.addend += row * part.finish.addend_row + block->first;
    const sg_dense_loops *loops = j->call->task->simd->dense;
    bool repeats_rows = plan->has_panels && *latest_band(j, thread) == band;
    if (plan->has_panels) *latest_band(j, thread) = band;
    if (sg_dense_is_paired(plan)) {
        sg_dense_multiply_pairs(j->call, plan, block, &part, repeats_rows, thread);
        return;
    }
    float *panels = plan->has_panels ? (float *)sg_cpu_space_at(j->call, plan->panels, thread) : NULL;
    if (panels && !repeats_rows) loops->pack(panels, part.x, part.x_row, part.m, part.k, true);
    part.panels = panels;
    loops->multiply(&part);
}

static void multiply_items(const void *context, sg_item_range range) {
    const job *j = context;
    const sg_dense_weights *weights = &j->plan->weights;
    int64_t each = j->plan->keeps_bands ? weights->block_count : 1;
    if (j->plan->keeps_bands) *latest_band(j, range.thread) = -1;
    for (int64_t at = range.begin * each; at < range.end * each; at++)
        multiply_block(j, at / weights->block_count, &weights->blocks[at % weights->block_count],
                       range.thread);
}

void sg_dense_run(const sg_cpu_call *call, const sg_dense_plan *plan, const sg_dense_product *whole) {
    job j = {call, plan, whole};
    for (int thread = 0; plan->has_panels && !plan->keeps_bands && thread < plan->threads; thread++)
        *latest_band(&j, thread) = -1;
    sg_workload items = {plan->threads, plan->bands * (plan->keeps_bands ? 1 : plan->weights.block_count),
                         plan->cycles};
    sg_parallel_stealing(call->run, items, SG_ONE_BY_ONE, multiply_items, &j);
}
