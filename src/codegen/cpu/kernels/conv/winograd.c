/* Plans and shares out Winograd's convolution; simd/layers/winograd.h has the loops.
 *
 * Tiles are taken in blocks. A thread transforms a block's inputs into its own scratch memory and then
 * computes the block's outputs panel by panel. With too few blocks to go round, the threads first transform
 * all inputs together and then divide the panels. Neither changes a result.
 *
 * A tile that holds an outlier, a NaN or an infinity is computed by the direct kernel's product. */
#include <stdlib.h>

#include "codegen/cpu/kernels/conv/patches.h"

/* With fewer channels, the transforms cost more than the products save. */
enum { LEAST_CHANNELS = 16 };
enum { BLOCK_FLOATS = 96 << 10, LEAST_BLOCK_TILES = 64, MOST_BLOCK_TILES = 96, LEAST_THREAD_TILES = 40 };
/* Fetching a tile's spectrum of one channel from another core takes as long as transforming so many filters.
 */
enum { FILTERS_PER_SPECTRUM = 28 };

typedef struct winograd_plan {
    sg_layer layer;
    sg_winograd shape;
    int64_t tiles, blocks, panels;
    bool shares_spectra;
    sg_cpu_space spectra, uneven, sums;
} winograd_plan;

static sg_tile_block block_at(const sg_cpu_call *call, int64_t index, int thread) {
    const winograd_plan *plan = call->task->plan;
    int64_t share = plan->tiles / plan->blocks, extra = plan->tiles % plan->blocks;
    int copy = plan->shares_spectra ? (int)index : thread;
    return (sg_tile_block){index * share + sg_min(index, extra), share + (index < extra),
                           (float *)sg_cpu_space_at(call, plan->spectra, copy),
                           (bool *)sg_cpu_space_at(call, plan->uneven, copy)};
}

static void transform_tiles(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const winograd_plan *plan = call->task->plan;
    for (int64_t index = 0; index < plan->blocks; index++) {
        sg_tile_block block = block_at(call, index, range.thread);
        int64_t first = sg_max(range.begin - block.first, 0),
                last = sg_min(range.end - block.first, block.count);
        if (first < last)
            call->task->simd->layers->winograd_inputs(&plan->shape, (const float *)call->in[0], &block, first,
                                                      last);
    }
}

/* `count` adjacent results whose windows have the same taps inside the image, for the outputs from `column`.
 */
static void convolve_directly(const sg_cpu_call *call, sg_row_place at, int64_t left, int64_t count,
                              int64_t column, const float *filters) {
    const winograd_plan *plan = call->task->plan;
    const sg_layer *layer = &plan->layer;
    const sg_winograd *w = &plan->shape;
    const sg_layer_loops *loops = call->task->simd->layers;
    sg_tap_range down = sg_taps_inside(&layer->down, at.row), across = sg_taps_inside(&layer->across, left);
    int64_t stride = layer->down.stride, offsets[9], rows[9], taps = 0;
    for (int64_t r = down.first; r < down.first + down.count; r++)
        for (int64_t c = across.first; c < across.first + across.count; c++, taps++) {
            offsets[taps] = (at.row * stride - w->pad_top + r) * w->x.row +
                            (left * stride - w->pad_left + c) * w->x.pixel;
            rows[taps] = (3 * r + c) * w->inputs;
        }
    sg_finish finish = sg_finish_from(sg_layer_finish(call, layer, &w->addend, at), column);
    if (finish.addend) finish.addend += left * w->addend.pixel;
    loops->multiply(&(sg_packed_product){.m = count,
                                         .n = sg_min(loops->winograd_width, w->outputs - column),
                                         .depth = w->inputs,
                                         .a = (const float *)call->in[0] + at.image * w->x.image,
                                         .a_row = stride * w->x.pixel,
                                         .segments = taps,
                                         .segment_offsets = offsets,
                                         .b = filters,
                                         .b_rows = 9 * w->inputs,
                                         .segment_rows = rows,
                                         .c = (float *)call->out[0] + sg_row_offset(&w->y, at) +
                                              left * w->y.pixel + column,
                                         .c_row = w->y.pixel,
                                         .finish = finish});
}

static bool have_same_taps(const sg_layer_axis *axis, int64_t one, int64_t other) {
    sg_tap_range a = sg_taps_inside(axis, one), b = sg_taps_inside(axis, other);
    return a.first == b.first && a.count == b.count;
}

static void convolve_uneven_tile(const sg_cpu_call *call, int64_t tile, int64_t column,
                                 const float *filters) {
    const winograd_plan *plan = call->task->plan;
    const sg_winograd *w = &plan->shape;
    int64_t size = sg_winograd_tile(w->form), line = tile / w->tiles_across;
    int64_t top = line % w->tiles_down * size, left = tile % w->tiles_across * size;
    for (int64_t end = sg_min(left + size, w->y_width), next = left; left < end; left = next) {
        while (next < end && have_same_taps(&plan->layer.across, left, next)) next++;
        for (int64_t row = top; row < sg_min(top + size, w->y_height); row++)
            convolve_directly(call, (sg_row_place){line / w->tiles_down, 0, row}, left, next - left, column,
                              filters);
    }
}

/* Of the `winograd_width` outputs from `column` on, within their panel. */
static const float *filters_of(const sg_cpu_call *call, int64_t column, int thread) {
    const sg_layer *layer = &((const winograd_plan *)call->task->plan)->layer;
    int64_t within = column % layer->panel_width, rows = 9 * layer->inputs;
    const float *filters = layer->weights + (column - within) * rows + within;
    if (!layer->narrow.loops) return filters;
    float *widened = (float *)sg_cpu_space_at(call, layer->narrow.widened, thread);
    sg_widen_panel(&layer->narrow, widened, filters, rows, column, call->task->simd->layers->winograd_width);
    return widened;
}

/* An item is one panel of one block. */
static void compute_panels(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const winograd_plan *plan = call->task->plan;
    const sg_layer_loops *loops = call->task->simd->layers;
    sg_finish finish = sg_layer_finish(call, &plan->layer, &plan->shape.addend, (sg_row_place){0});
    for (int64_t item = range.begin; item < range.end; item++) {
        sg_tile_block block = block_at(call, item / plan->panels, range.thread);
        int64_t panel = item % plan->panels;
        if (!plan->shares_spectra && (panel == 0 || (item == range.begin && !range.continues)))
            loops->winograd_inputs(&plan->shape, (const float *)call->in[0], &block, 0, block.count);
        int64_t column = panel * loops->winograd_width;
        const float *filters = filters_of(call, column, range.thread);
        loops->winograd_outputs(&plan->shape, &block, filters, column, &finish,
                                (float *)sg_cpu_space_at(call, plan->sums, range.thread),
                                (float *)call->out[0]);
        for (int64_t i = 0; i < block.count; i++)
            if (block.uneven[i]) convolve_uneven_tile(call, block.first + i, column, filters);
    }
}

static sg_error *run_winograd(const sg_cpu_call *call) {
    const winograd_plan *plan = call->task->plan;
    sg_workload tiles = {call->task->threads, plan->tiles, call->task->cycles};
    if (plan->shares_spectra) sg_parallel_stealing(call->run, tiles, 1, transform_tiles, call);
    sg_parallel_stealing(call->run, sg_cpu_workload(call->task), 1, compute_panels, call);
    return NULL;
}

static int64_t tile_count(const sg_layer *layer, sg_winograd_form form) {
    int tile = sg_winograd_tile(form);
    return layer->images * layer->deep.y_size * sg_ceil_div(layer->down.y_size, tile) *
           sg_ceil_div(layer->across.y_size, tile);
}

/* A block's spectra should fit the L2 cache, but each block transforms all the filters again. */
static int64_t block_count(const sg_layer *layer, sg_winograd_form form) {
    int64_t tile_floats = layer->inputs * sg_winograd_side(form) * sg_winograd_side(form);
    int64_t most =
        sg_min(sg_max(BLOCK_FLOATS / tile_floats, LEAST_BLOCK_TILES / layer->down.stride), MOST_BLOCK_TILES);
    return sg_ceil_div(tile_count(layer, form), most);
}

/* Every form streams the same bytes of weights, so only the arithmetic is counted. */
static double cycles_of(const sg_cpu_costs *costs, const sg_layer *layer, sg_winograd_form form) {
    int64_t tiles = tile_count(layer, form);
    double inputs = (double)layer->inputs, outputs = (double)layer->outputs;
    double side = sg_winograd_side(form), filter_side = sg_winograd_tile(form) + 2;
    double filters = costs->winograd_filter * filter_side * filter_side * (double)block_count(layer, form);
    double products = side * side * (double)sg_max(tiles, costs->winograd_least_tiles);
    double transforms =
        side * side * (double)tiles * (costs->winograd_input * inputs + costs->winograd_output * outputs);
    return ((filters + products) * inputs * outputs + transforms) / costs->packed_rate;
}

/* The form does not depend on the thread count, so neither do the results. */
static sg_winograd_form choose_form(const sg_cpu_costs *costs, const sg_layer *layer) {
    if (layer->down.stride == 2) return SG_WINOGRAD_4X4_STRIDE_2;
    bool large_tiles_win =
        cycles_of(costs, layer, SG_WINOGRAD_4X4) < cycles_of(costs, layer, SG_WINOGRAD_2X2);
    return large_tiles_win ? SG_WINOGRAD_4X4 : SG_WINOGRAD_2X2;
}

static bool suits(const sg_layer_axis *axis) {
    return axis->size == 3 && axis->stride <= 2 && axis->dilation == 1;
}

static void share_blocks(const sg_cpu_planner *planner, sg_cpu_task *task) {
    winograd_plan *plan = task->plan;
    const sg_layer *layer = &plan->layer;
    int64_t width = task->simd->layers->winograd_width;
    int threads = sg_threads_for(planner->target.threads, task->cycles);
    plan->tiles = tile_count(layer, plan->shape.form);
    plan->blocks = block_count(layer, plan->shape.form);
    plan->panels = sg_ceil_div(layer->outputs, width);
    /* Smaller blocks are better than idle threads, and than spectra that pass between the cores' caches. */
    int64_t even_blocks = sg_round_up(plan->blocks, threads);
    double inputs = (double)layer->inputs, outputs = (double)layer->outputs;
    bool has_few_filters =
        (double)plan->tiles * (inputs + outputs / 2) * FILTERS_PER_SPECTRUM >= inputs * outputs;
    if (plan->tiles / even_blocks >= (has_few_filters ? 2 : LEAST_THREAD_TILES))
        plan->blocks = even_blocks;
    else if (plan->blocks * plan->panels < threads)
        plan->blocks = sg_min(sg_ceil_div(threads, plan->panels),
                              sg_ceil_div(plan->tiles, planner->costs->winograd_least_tiles));
    plan->shares_spectra = plan->blocks < threads;
    sg_cpu_share(planner, task, NULL, plan->blocks * plan->panels);
    task->run = run_winograd;
    int64_t block_tiles = sg_ceil_div(plan->tiles, plan->blocks);
    int copies = plan->shares_spectra ? (int)plan->blocks : task->threads;
    int64_t floats = sg_spectra_floats(&plan->shape, block_tiles);
    plan->spectra = plan->shares_spectra ? sg_cpu_reserve(task, copies, floats, sizeof(float))
                                         : sg_cpu_reserve_private(task, floats, sizeof(float));
    plan->uneven = sg_cpu_reserve(task, copies, block_tiles, sizeof(bool));
    plan->sums =
        sg_cpu_reserve_private(task, sg_spectrum_floats(&plan->shape, block_tiles, width), sizeof(float));
}

static sg_error *find_gains(const sg_layer_loops *loops, const sg_layer *layer, float *gains) {
    int64_t rows = 9 * layer->inputs, columns = sg_round_up(layer->outputs, layer->panel_width);
    float *widened = layer->narrow.loops ? malloc((size_t)(rows * columns) * sizeof *widened) : NULL;
    if (layer->narrow.loops && !widened) return sg_out_of_memory();
    if (widened) sg_widen_matrix(&layer->narrow, widened, rows, layer->outputs);
    loops->winograd_gains(widened ? widened : layer->weights, 9 * columns / layer->panel_width, layer->inputs,
                          layer->panel_width, gains);
    free(widened);
    return NULL;
}

static sg_cpu_offer offer_winograd(const sg_cpu_planner *planner, const sg_node *node) {
    sg_layer layer = sg_layer_of(planner, node);
    if (planner->switched_off & SG_SWITCH_WINOGRAD || !sg_layer_is_planar(&layer) || layer.pairs ||
        layer.deep.x_size != layer.deep.y_size || !suits(&layer.down) || !suits(&layer.across) ||
        layer.down.stride != layer.across.stride || sg_min(layer.inputs, layer.outputs) < LEAST_CHANNELS)
        return (sg_cpu_offer){0};
    return sg_layer_offer(&layer, cycles_of(planner->costs, &layer, choose_form(planner->costs, &layer)));
}

/* The planes of a volume count as images. */
static sg_image_strides strides_by_plane(const sg_layer *layer, sg_view *view, bool even) {
    sg_image_strides strides = sg_layer_image(view, even);
    if (layer->deep.y_size == 1) return strides;
    if (layer->images > 1 && strides.image != layer->deep.y_size * strides.plane)
        sg_cpu_restage_channels_last(view, SG_FLOAT32);
    strides = sg_layer_strides(view);
    strides.image = strides.plane;
    return strides;
}

static sg_error *build_winograd(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_layer layer = sg_layer_of(planner, task->node);
    SG_CPU_PLAN(winograd_plan, plan);
    static const char *const names[] = {"winograd F(2x2)", "winograd F(4x4)", "winograd F(4x4), stride 2"};
    sg_winograd_form form = choose_form(planner->costs, &layer);
    int tile = sg_winograd_tile(form);
    task->implementation = names[form];
    plan->shape = (sg_winograd){.form = form,
                                .inputs = layer.inputs,
                                .outputs = layer.outputs,
                                .x_height = layer.down.x_size,
                                .x_width = layer.across.x_size,
                                .y_height = layer.down.y_size,
                                .y_width = layer.across.y_size,
                                .pad_top = layer.down.pad,
                                .pad_left = layer.across.pad,
                                .tiles_down = sg_ceil_div(layer.down.y_size, tile),
                                .tiles_across = sg_ceil_div(layer.across.y_size, tile),
                                .x = strides_by_plane(&layer, task->in, false),
                                .y = strides_by_plane(&layer, task->out, false)};
    SG_TRY(sg_layer_end_step(planner, task, &layer, &plan->shape.addend));
    if (layer.addend_input != SG_NO_INPUT)
        plan->shape.addend = strides_by_plane(&layer, &task->in[layer.addend_input], true);
    SG_TRY(sg_layer_hold_finish(planner, task, &layer));
    SG_TRY(sg_layer_hold_weights(planner, task, &layer));
    const sg_layer_loops *loops = task->simd->layers;
    float *gains = SG_NEW(planner->target.arena, float, sg_round_up(layer.inputs, loops->lanes));
    if (!gains) return sg_out_of_memory();
    SG_TRY(find_gains(loops, &layer, gains));
    plan->shape.gains = gains;
    plan->layer = layer;
    share_blocks(planner, task);
    return NULL;
}

const sg_cpu_kernel sg_cpu_winograd = {"winograd", offer_winograd, build_winograd};
