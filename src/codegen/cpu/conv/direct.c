/* Dense convolution as a matrix product. A transposed one of stride s is s * s small convolutions, its
 * phases, whose results interleave; so no zero is ever multiplied.
 *
 * An item is one panel of outputs, in one phase, for one band of rows. Threads get adjacent items, so they
 * divide a large image by rows and a small one by outputs. */
#include "codegen/cpu/conv/patches.h"
#include "codegen/cpu/kernels/kernels.h"

enum { CACHED_FLOATS = 64 << 10, BAND_PIXELS = 192, LEAST_THREAD_PIXELS = 96 };

typedef struct phase {
    sg_layer layer;
    sg_patches patches;
    int64_t y_offset;
} phase;

typedef struct direct_plan {
    phase *phases;
    int64_t phase_count, panels, bands, band_rows;
    bool streams;
    sg_image_strides y, addend; /* within a phase */
    sg_cpu_space band, results; /* results only where phases interleave */
} direct_plan;

static void interleave(const sg_cpu_call *call, const sg_packed_product *product, int64_t width, float *y) {
    const direct_plan *plan = call->task->plan;
    for (int64_t at = 0; at < product->m; at += width, y += plan->y.row)
        call->task->simd->move(sizeof(float), &(sg_block){(char *)y, plan->y.pixel, 1},
                               &(sg_block){(char *)(product->c + at * product->c_row), product->c_row, 1},
                               width, product->n);
}

static void convolve_band(const sg_cpu_call *call, int64_t unit, int64_t column, int64_t columns,
                          sg_item_run run) {
    const direct_plan *plan = call->task->plan;
    const phase *p = &plan->phases[unit % plan->phase_count];
    const sg_layer *layer = &p->layer;
    int64_t band = unit / plan->phase_count, image = band / plan->bands,
            row = band % plan->bands * plan->band_rows;
    int64_t rows = sg_min(plan->band_rows, layer->down.y_size - row);
    if (rows <= 0) return;
    const float *x = (const float *)call->in[0] + image * p->patches.x.image;
    float *scratch = (float *)sg_cpu_space_at(call, plan->band, run.thread);
    if (column == 0 || !run.continues)
        sg_patches_stage(call->task->simd, layer, &p->patches, x, row, rows, scratch);
    sg_packed_product product = sg_patches_product(layer, &p->patches, x, row, rows, scratch);
    product.finish = sg_layer_finish(call, layer, &plan->addend, image, row);
    product = sg_product_columns(product, column, columns);
    float *y = (float *)call->out[0] + image * plan->y.image + row * plan->y.row + p->y_offset + column;
    product.streams = plan->streams;
    bool interleaves = plan->phase_count > 1;
    product.c = interleaves ? (float *)sg_cpu_space_at(call, plan->results, run.thread) : y;
    product.c_row = interleaves ? layer->outputs : plan->y.pixel;
    call->task->simd->layers->multiply(&product);
    if (interleaves) interleave(call, &product, layer->across.y_size, y);
}

static void convolve_items(const sg_cpu_call *call, sg_item_run run) {
    const direct_plan *plan = call->task->plan;
    int64_t width = call->task->simd->layers->panel_width;
    for (int64_t item = run.begin, panels; item < run.end; item += panels) {
        panels = sg_min(plan->panels - item % plan->panels, run.end - item);
        convolve_band(call, item / plan->panels, item % plan->panels * width, panels * width, run);
    }
}

static sg_error *run_direct(const sg_cpu_call *call) {
    sg_share_runs(call, call->task->item_count, 1, convolve_items);
    return NULL;
}

static bool runs_on(const sg_layer *layer, const sg_image_strides *strides) {
    return strides->row == layer->across.y_size * strides->pixel &&
           (layer->images == 1 || strides->image == layer->down.y_size * strides->row);
}

/* A pointwise layer whose pixels are evenly spaced through the whole batch becomes one column of pixels. */
static void flatten(sg_layer *layer, sg_image_strides *x, direct_plan *plan) {
    if (!sg_layer_is_pointwise(layer) || !runs_on(layer, x) || !runs_on(layer, &plan->y) ||
        !runs_on(layer, &plan->addend))
        return;
    layer->down.x_size = layer->down.y_size = layer->images * layer->down.y_size * layer->across.y_size;
    layer->images = layer->across.x_size = layer->across.y_size = 1;
    x->row = x->pixel;
    plan->y.row = plan->y.pixel;
    plan->addend.row = plan->addend.pixel;
}

/* The convolution that gives the results at `offset` modulo the stride, and the tap that comes first in it.
 */
static sg_layer_axis phase_axis(const sg_layer_axis *axis, int64_t offset, int64_t *first_tap) {
    int64_t stride = axis->stride, least_tap = ((offset + axis->pad) % stride + stride) % stride;
    int64_t taps = sg_ceil_div(axis->size - least_tap, stride);
    *first_tap = least_tap + (taps - 1) * stride;
    return (sg_layer_axis){taps,
                           1,
                           1,
                           (*first_tap - offset - axis->pad) / stride,
                           axis->x_size,
                           sg_ceil_div(axis->y_size - offset, stride)};
}

static sg_error *split_into_phases(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *whole) {
    direct_plan *plan = task->plan;
    const sg_layer_axis *down = &whole->down, *across = &whole->across;
    int64_t taps = down->size * across->size;
    for (int64_t i = 0; i < plan->phase_count; i++) {
        sg_layer *layer = &plan->phases[i].layer;
        int64_t row = i / across->stride, column = i % across->stride, first_down, first_across;
        *layer = *whole;
        layer->down = phase_axis(down, row, &first_down);
        layer->across = phase_axis(across, column, &first_across);
        plan->phases[i].y_offset = row * plan->y.row + column * plan->y.pixel;
        sg_panel_source source = {first_down * across->size + first_across,
                                  whole->outputs,
                                  taps,
                                  {layer->down.size, layer->across.size, whole->inputs},
                                  {-down->stride * across->size, -across->stride, whole->outputs * taps}};
        SG_TRY(sg_hold_panels(planner, task, whole->node->inputs[1], &source, task->simd->layers->panel_width,
                              &layer->weights));
    }
    plan->y.row *= down->stride;
    plan->y.pixel *= across->stride;
    return NULL;
}

/* A band is small for the cache's sake, but has enough pixels to repay reading the weights. */
static void choose_bands(const sg_layer *layer, int threads, direct_plan *plan) {
    int64_t height = layer->down.y_size, width = layer->across.y_size;
    int64_t bands = sg_max((height * width + BAND_PIXELS / 2) / BAND_PIXELS, 1);
    /* A thread that keeps its rows from layer to layer finds them in its own cache, but reads all the
     * weights. */
    if (layer->images == 1 && (height * width >= LEAST_THREAD_PIXELS * threads || plan->panels < threads))
        bands = sg_round_up(bands, threads);
    plan->band_rows = sg_ceil_div(height, bands);
    plan->bands = sg_ceil_div(height, plan->band_rows);
}

static sg_error *plan_bands(const sg_cpu_planner *planner, sg_cpu_task *task, sg_image_strides x,
                            int64_t x_channel, double cycles) {
    direct_plan *plan = task->plan;
    const sg_layer *largest = &plan->phases->layer;
    plan->panels = sg_ceil_div(largest->outputs, task->simd->layers->panel_width);
    choose_bands(largest, sg_threads_for(planner->target.threads, cycles), plan);
    plan->streams = sg_layer_is_pointwise(largest) && largest->across.y_size == 1 &&
                    x.row == largest->inputs && largest->inputs * largest->outputs <= CACHED_FLOATS &&
                    largest->down.y_size * largest->inputs >= 2 * CACHED_FLOATS;
    int64_t band_floats = 0;
    for (phase *p = plan->phases; p < plan->phases + plan->phase_count; p++) {
        SG_TRY(sg_patches_plan(planner, &p->layer, x, x_channel, plan->band_rows, &p->patches));
        band_floats = sg_max(band_floats, sg_patches_floats(&p->layer, &p->patches, plan->band_rows));
    }
    task->run = run_direct;
    sg_cpu_share(planner, task, NULL, largest->images * plan->bands * plan->phase_count * plan->panels,
                 cycles);
    plan->band = sg_cpu_reserve(task, task->threads, band_floats, sizeof(float));
    if (plan->phase_count > 1)
        plan->results = sg_cpu_reserve(
            task, task->threads, plan->band_rows * largest->across.y_size * largest->outputs, sizeof(float));
    return NULL;
}

sg_error *sg_cpu_direct_conv(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_layer layer = sg_layer_of(planner->ir, task->node);
    bool transposed = layer.kind == SG_LAYER_TRANSPOSED;
    if ((layer.kind != SG_LAYER_DENSE && !transposed) || layer.onednn_fuses_more) return NULL;
    if (transposed && (layer.down.y_size < layer.down.stride || layer.across.y_size < layer.across.stride))
        return NULL;
    SG_CPU_PLAN(direct_plan, plan);
    plan->phase_count = transposed ? layer.down.stride * layer.across.stride : 1;
    plan->phases = SG_NEW(planner->target.arena, phase, plan->phase_count);
    if (!plan->phases) return sg_out_of_memory();
    task->implementation = transposed                      ? "sub-pixel conv"
                           : sg_layer_is_pointwise(&layer) ? "pointwise conv"
                                                           : "direct conv";
    int64_t x_channel;
    sg_image_strides x = sg_patches_input(task->in, &x_channel);
    plan->y = sg_layer_image(task->out, true);
    SG_TRY(sg_layer_end_step(planner, task, &layer, &plan->addend));
    SG_TRY(sg_layer_hold_bias(planner, task, &layer));
    if (transposed) {
        SG_TRY(split_into_phases(planner, task, &layer));
    } else {
        SG_TRY(sg_layer_hold_weights(planner, task, &layer));
        if (x_channel == 1) flatten(&layer, &x, plan);
        plan->phases->layer = layer;
    }
    return plan_bands(planner, task, x, x_channel, sg_layer_cycles(&layer) / (double)plan->phase_count);
}
