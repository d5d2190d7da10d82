#include "codegen/cpu/onednn/tiles.h"

#include <math.h>

#include "codegen/cpu/denormals.h"

/* A call cannot be stopped, and a band has at least one whole row or plane. */
static const double most_tile_products = 0x1p30;

typedef struct tiles_plan {
    sg_onednn_tiling tiling;
    int64_t bands;
    bool backwards;     /* to start with what the step before has left in the cache */
    bool keeps_weights; /* neighbouring tiles share a block of weights, and not a band of the source */
    int bias, post_op_count;
    sg_tile_epilogue epilogue; /* zeroed if nothing is left to do */
    sg_cpu_space sums, scratch;
} tiles_plan;

/* ---- Running ---- */

static void run_tile(const sg_cpu_call *call, int64_t item, int thread) {
    const tiles_plan *plan = call->task->plan;
    const sg_onednn_product *product = plan->tiling.product;
    int64_t bands = plan->bands, blocks = sg_onednn_block_count(product);
    int64_t block = plan->keeps_weights ? item / bands : item % blocks;
    sg_onednn_band band = plan->tiling.band_at(product, plan->keeps_weights ? item % bands : item / blocks);
    sg_tile_place place = {band.position, band.positions, block * product->block_columns,
                           sg_onednn_columns_of(product, block)};
    sg_block sums = {sg_cpu_space_at(call, plan->sums, thread), place.columns, 1};
    if (product->result_stride)
        sums = sg_block_at((sg_block){call->out[0], product->result_stride, 1}, sizeof(float), place.position,
                           place.column);
    const char *source = plan->tiling.source
                             ? plan->tiling.source(call, product, &band, thread)
                             : call->in[0] + band.source * sg_view_element_size(call->task->in);
    sg_onednn_arguments arguments = {
        {source, sums.data,
         sg_cpu_space_at(call, plan->scratch, thread), [SG_DNN_BIAS] = sg_cpu_floats(call, plan->bias)},
        thread};
    /* With post-ops, the task has chosen a mode that suits their operands. */
    sg_float_mode before = plan->post_op_count ? sg_get_float_mode() : sg_set_float_mode(SG_MODE_FLUSHING);
    sg_onednn_check(call, sg_onednn_multiply(call, product, &band, block, arguments));
    sg_set_float_mode(SG_MODE_IEEE);
    if (plan->epilogue.view_count) sg_tile_epilogue_apply(call, &plan->epilogue, place, sums);
    if (plan->tiling.finish) plan->tiling.finish(call, product, source, place, sums.data);
    sg_set_float_mode(before);
}

/* Each thread's share of the tiles, last first. */
static int64_t mirrored(const sg_cpu_task *task, int64_t item) {
    int64_t count = task->item_count, share = ((item + 1) * task->threads - 1) / count;
    return count * share / task->threads + count * (share + 1) / task->threads - 1 - item;
}

static void run_range(const void *context, sg_item_range range) {
    const sg_cpu_task *task = ((const sg_cpu_call *)context)->task;
    bool backwards = ((const tiles_plan *)task->plan)->backwards;
    for (int64_t item = range.begin; item < range.end; item++)
        run_tile(context, backwards ? mirrored(task, item) : item, range.thread);
}

static sg_error *run_tiles(const sg_cpu_call *call) {
    const tiles_plan *plan = call->task->plan;
    SG_TRY(sg_onednn_error(
        sg_onednn_prepare_weights(call, plan->tiling.product, sg_cpu_space_at(call, plan->scratch, 0))));
    sg_parallel_stealing(call->run, sg_cpu_workload(call->task), 1, run_range, call);
    return NULL;
}

/* ---- Planning ---- */

static bool leaves_work(const sg_cpu_task *task, const tiles_plan *plan) {
    if (!plan->tiling.product->result_stride) return true;
    sg_post_ops chain = sg_read_post_ops(task->node);
    int done = plan->post_op_count ? chain.at[plan->post_op_count - 1].instruction + 1 : 0;
    return done < task->node->expr.count;
}

/* A tile that we go over again must stay in the cache. Any tile must end soon after a deadline. */
static int64_t band_positions(const sg_cpu_task *task, const tiles_plan *plan) {
    enum {
        CACHED_SUMS = 48 << 10,
        MOST_SUMS = 256 << 10,
        MOST_PRODUCTS = 1 << 27,
        LEAST_POSITIONS = 48,
        STOLEN_CYCLES = 1 << 20
    };
    const sg_onednn_product *product = plan->tiling.product;
    int64_t positions = sg_shape_count(&task->out->shape) / product->columns;
    int64_t most =
        sg_min(leaves_work(task, plan) ? CACHED_SUMS : MOST_SUMS, MOST_PRODUCTS / plan->tiling.depth) /
        product->block_columns;
    int64_t blocks = sg_onednn_block_count(product), threads = task->threads;
    /* A second tile lets a faster thread help a slower one, but small bands read the weights too often. */
    bool has_spare = threads > 1 && task->cycles > (double)(STOLEN_CYCLES * threads) &&
                     positions * blocks >= 2 * LEAST_POSITIONS * threads;
    int64_t bands = sg_max(sg_ceil_div(positions, sg_max(most, LEAST_POSITIONS)),
                           sg_ceil_div(threads << has_spare, blocks));
    if (bands * blocks < 8 * threads)
        while (bands * blocks % threads != 0 && positions > bands * LEAST_POSITIONS / 2) bands++;
    return sg_max(sg_ceil_div(positions, bands), plan->tiling.least_positions);
}

/* The distance between the result's positions if oneDNN can write there, or else 0. */
static int64_t result_stride(const sg_cpu_task *task, const sg_onednn_tiling *tiling) {
    const sg_view *y = task->out;
    const sg_onednn_product *product = tiling->product;
    if (y->dtype != SG_FLOAT32 || (product->columns > 1 && y->stride[tiling->column_axis] != 1)) return 0;
    int64_t stride = 0, positions = 1;
    for (int axis = y->shape.rank - 1; axis >= 0; axis--) {
        if (axis == tiling->column_axis || y->shape.dim[axis] == 1) continue;
        if (positions == 1) stride = y->stride[axis];
        if (y->stride[axis] != stride * positions) return 0;
        positions *= y->shape.dim[axis];
    }
    if (positions == 1) stride = product->columns;
    bool fits = tiling->takes_gaps ? stride >= product->columns && stride * positions <= INT32_MAX / 4
                                   : stride == product->columns && stride == product->block_columns;
    return fits ? stride : 0;
}

static void choose_post_ops(const sg_cpu_task *task, tiles_plan *plan) {
    sg_onednn_product *product = plan->tiling.product;
    sg_post_ops chain = sg_read_post_ops(task->node);
    int64_t by_column[SG_MAX_RANK] = {0};
    by_column[plan->tiling.column_axis] = 1;
    plan->bias = sg_take_operand(task, &chain, SG_POST_ADD, by_column);
    product->adds_bias = plan->bias != SG_NO_INPUT;
    product->result_stride = result_stride(task, &plan->tiling);
    const sg_post_op *op = sg_next_post_op(&chain);
    if (task->overwritten_input != SG_NO_INPUT) {
        product->adds_result =
            product->result_stride && op && op->kind == SG_POST_ADD && op->input == task->overwritten_input;
        chain.taken += product->adds_result;
        /* Otherwise the sums would replace the residual before it is read. */
        if (!product->adds_result) product->result_stride = 0;
    }
    op = sg_next_post_op(&chain);
    /* A tile that has replaced its residual cannot be computed again. */
    if (op && op->kind == SG_POST_RELU && isnormal(op->alpha))
        product->activation = (sg_finish){.leaks = true, .slope = op->alpha};
    else if (op && !product->adds_result && sg_onednn_may_clamp())
        sg_read_clamp(op, &product->activation);
    plan->post_op_count = chain.taken + (product->activation.leaks || product->activation.clamps);
}

static dnnl_status_t add_shapes(const sg_cpu_planner *planner, sg_cpu_task *task, tiles_plan *plan) {
    const sg_onednn_tiling *tiling = &plan->tiling;
    dnnl_status_t status = dnnl_success;
    plan->bands = tiling->cut(tiling->product, band_positions(task, plan));
    tiling->product->tile_count = 0;
    for (int64_t i = 0; status == dnnl_success && i < plan->bands; i++) {
        sg_onednn_band band = tiling->band_at(tiling->product, i);
        bool is_brief = (double)band.positions * (double)(tiling->product->block_columns * tiling->depth) <=
                        most_tile_products;
        status =
            is_brief ? sg_onednn_add_shape(planner, task, tiling->product, &band.shape) : dnnl_unimplemented;
    }
    return status;
}

/* Whether an odd number of convolutions leads straight to this node. A long line is counted back only so far.
 */
static bool follows_odd_count(const sg_ir *ir, const sg_node *node) {
    enum { MOST_COUNTED = 256 };
    int count = 0;
    for (; count < MOST_COUNTED && (node = sg_ir_producer(ir, node->inputs[0]))->prim == SG_PRIM_CONV;
         count++) {
    }
    return count % 2;
}

static sg_error *complete_task(const sg_cpu_planner *planner, sg_cpu_task *task, tiles_plan *plan) {
    sg_onednn_product *product = plan->tiling.product;
    task->item_count = plan->bands * sg_onednn_block_count(product);
    task->run = run_tiles;
    plan->backwards = follows_odd_count(planner->ir, task->node);
    task->flushes = plan->post_op_count > 0;
    sg_cpu_keep_denormals_of(task, (float[]){product->activation.low, product->activation.high}, 2);
    task->overwritten_input = SG_NO_INPUT;
    if (product->weights.constant != SG_NO_VALUE) task->packed |= 1U << 1;
    plan->keeps_weights = product->weights.matrices == 1 &&
                          sg_shape_count(&task->in[1].shape) > sg_shape_count(&task->in->shape);
    int64_t sums = 0;
    for (int i = 0; !product->result_stride && i < product->tile_count; i++)
        sums = sg_max(sums, sg_onednn_bytes(product->tiles[i].primitive, SG_DNN_RESULT));
    plan->sums = sg_cpu_reserve_private(task, sums + SG_ALIGNMENT, 1);
    plan->scratch = sg_onednn_reserve_scratch(task);
    if (plan->tiling.finish) return sg_onednn_place_weights(planner, task, product);
    sg_post_ops chain = sg_read_post_ops(task->node);
    SG_TRY(sg_leave_epilogue(planner, task, &chain, plan->post_op_count));
    chain.taken = plan->post_op_count;
    if (leaves_work(task, plan))
        SG_TRY(sg_tile_epilogue_create(planner, task, chain, plan->tiling.column_axis, &plan->epilogue));
    return sg_onednn_place_weights(planner, task, product);
}

sg_error *sg_onednn_take(const sg_cpu_planner *planner, sg_cpu_task *task, sg_onednn_tiling tiling) {
    SG_CPU_PLAN(tiles_plan, plan);
    sg_onednn_product *product = tiling.product;
    plan->tiling = tiling;
    product->activation = (sg_finish){0};
    plan->bias = SG_NO_INPUT;
    if (!tiling.finish) choose_post_ops(task, plan);
    dnnl_status_t status = add_shapes(planner, task, plan);
    if (status != dnnl_success && (plan->post_op_count || product->result_stride)) {
        /* oneDNN may have optimised code for the bare product alone. */
        product->adds_bias = product->adds_result = false;
        product->activation = (sg_finish){0};
        product->result_stride = plan->post_op_count = 0;
        plan->bias = SG_NO_INPUT;
        status = add_shapes(planner, task, plan);
    }
    SG_TRY(sg_onednn_conclude(planner, task, status, product->tiles->primitive,
                              product->factors == SG_BFLOAT16 ? " in bf16"
                              : product->factors == SG_UINT8  ? " in int8"
                                                              : ""));
    return task->implementation ? complete_task(planner, task, plan) : NULL;
}
