/* Any convolution, as matrix products of its parts' patches.
 *
 * An item is one panel of outputs, in one part, for one band of rows; lanewise, it is all the outputs.
 * Threads get adjacent items, so they divide a large image by rows and a small one by outputs. */
#include "codegen/cpu/kernels/conv/winograd_1d.h"

enum { CACHED_FLOATS = 64 << 10, BAND_PIXELS = 192, LEAST_BAND_PIXELS = 48 };
enum { FEW_CHANNELS = 40, SHARED_BAND_ROWS = 8, MOST_BAND_PIXELS = 1024 };

typedef struct direct_plan {
    sg_subconv *parts;
    int64_t part_count, planes, bands; /* the most planes and bands that a part has */
    int64_t group_panels, panels;
    bool streams;
    sg_image_strides addend;
    sg_cpu_space is_transformed; /* the thread's latest band was staged for Winograd's method */
    sg_cpu_space band, results;  /* results only where the loops cannot write in place */
} direct_plan;

/* A band's product, and where its first result goes. */
typedef struct job {
    const sg_cpu_call *call;
    const sg_subconv *part;
    sg_packed_product product;
    float *y, *results;
    int thread;
} job;

static int64_t group_outputs(const sg_layer *layer) {
    return layer->outputs / layer->groups;
}

static int64_t pixel_step(const sg_subconv *part) {
    return part->layer.across.y_size == 1 ? part->y.row : part->y.pixel;
}

static bool has_even_pixels(const sg_subconv *part) {
    return part->y.row == part->layer.across.y_size * pixel_step(part);
}

static bool writes_in_place(const sg_subconv *part) {
    return part->layer.lanewise ? group_outputs(&part->layer) == 1 : has_even_pixels(part);
}

static float *pixel_at(const job *j, int64_t pixel) {
    int64_t width = j->part->layer.across.y_size;
    return j->y + pixel / width * j->part->y.row + pixel % width * j->part->y.pixel;
}

/* From the dense results of `columns` channels. */
static void spread_results(const job *j, int64_t channel, int64_t columns) {
    int64_t width = j->part->layer.across.y_size;
    for (int64_t at = 0; at < j->product.m; at += width)
        j->call->task->simd->move(
            sizeof(float), &(sg_block){(char *)(pixel_at(j, at) + channel), j->part->y.pixel, 1},
            &(sg_block){(char *)(j->results + at * columns), columns, 1}, width, columns);
}

/* A band has at least one whole row, and a row of sound can have millions of pixels. So a long product is
 * computed a slab of pixels at a time, with a look at the deadline in between. */
static int64_t slab_pixels(const sg_packed_product *p, int64_t outputs) {
    enum { SLAB_PRODUCTS = 1 << 27 };
    return sg_max(SLAB_PRODUCTS / sg_max(p->n * outputs * p->depth * p->segments, 1), LEAST_BAND_PIXELS);
}

static void multiply_slabs(const job *j, const sg_packed_product *p, int64_t output) {
    /* Rows that are copied for paired terms stay together, so that they are copied once. */
    int64_t most = sg_max(slab_pixels(p, 1), j->part->layer.paired.most_rows);
    for (int64_t at = 0; at < p->m && (at == 0 || !sg_run_is_stopped(j->call->run)); at += most) {
        sg_packed_product slab = sg_product_rows(*p, at, most);
        sg_layer_multiply(j->call, &j->part->layer, &slab, output, j->thread);
    }
}

static void multiply_lanewise_slabs(const job *j, const sg_lanewise_product *p) {
    int64_t most = slab_pixels(&p->of_one, p->outputs);
    sg_lanewise_product slab = *p;
    for (int64_t at = 0; at < p->of_one.m && (at == 0 || !sg_run_is_stopped(j->call->run)); at += most) {
        slab.of_one = sg_product_rows(p->of_one, at, most);
        j->call->task->simd->layers->multiply_lanewise(&slab);
    }
}

static void multiply_panels(const job *j, int64_t panel, int64_t end) {
    const direct_plan *plan = j->call->task->plan;
    const sg_layer_loops *loops = j->call->task->simd->layers;
    const sg_layer *layer = &j->part->layer;
    bool in_place = writes_in_place(j->part);
    for (int64_t count; panel < end; panel += count) {
        int64_t group = panel / plan->group_panels, column = panel % plan->group_panels * loops->panel_width;
        int64_t first = group * group_outputs(layer);
        count = sg_min(end, (group + 1) * plan->group_panels) - panel;
        sg_packed_product p = sg_product_columns(j->product, column, count * loops->panel_width);
        p.a += group * (layer->inputs / layer->groups);
        p.b += group * plan->group_panels * p.b_width * p.b_rows;
        p.finish = sg_finish_from(p.finish, first);
        p.c = in_place ? j->y + first + column : j->results;
        p.c_row = in_place ? pixel_step(j->part) : p.n;
        multiply_slabs(j, &p, first + column);
        if (!in_place) spread_results(j, first + column, p.n);
    }
}

/* From an image for each output of a group, whose channels are the groups. */
static void regroup_results(const job *j) {
    const sg_layer *layer = &j->part->layer;
    int64_t pixels = j->product.m, groups = layer->groups, outputs = group_outputs(layer);
    int64_t together = has_even_pixels(j->part) && pixel_step(j->part) == layer->outputs ? pixels : 1;
    for (int64_t at = 0; at < pixels; at += together)
        j->call->task->simd->move(sizeof(float), &(sg_block){(char *)pixel_at(j, at), outputs, 1},
                                  &(sg_block){(char *)(j->results + at * groups), 1, pixels * groups},
                                  together * groups, outputs);
}

static void multiply_lanewise(const job *j) {
    const sg_layer *layer = &j->part->layer;
    sg_lanewise_product p = {j->product, j->part->patches.input, group_outputs(layer),
                             j->product.m * layer->groups};
    if (!writes_in_place(j->part)) {
        p.of_one.c = j->results;
        p.of_one.c_row = layer->groups;
        multiply_lanewise_slabs(j, &p);
        regroup_results(j);
        return;
    }
    p.of_one.c_row = pixel_step(j->part);
    if (!has_even_pixels(j->part)) p.of_one.m = layer->across.y_size;
    for (int64_t at = 0; at < j->product.m; at += p.of_one.m) {
        p.of_one.a = sg_product_row(&j->product, at);
        p.of_one.c = pixel_at(j, at);
        multiply_lanewise_slabs(j, &p);
    }
}

static void convolve_band(const sg_cpu_call *call, int64_t unit, int64_t panel, int64_t end,
                          sg_item_range range) {
    const direct_plan *plan = call->task->plan;
    const sg_simd *simd = call->task->simd;
    const sg_subconv *part = &plan->parts[unit % plan->part_count];
    const sg_layer *layer = &part->layer;
    int64_t index = unit / plan->part_count, plane = index / plan->bands;
    sg_band band = {{plane / plan->planes, plane % plan->planes, index % plan->bands * part->band_rows},
                    .x = (const float *)call->in[0],
                    .scratch = (float *)sg_cpu_space_at(call, plan->band, range.thread)};
    band.rows = sg_min(part->band_rows, layer->down.y_size - band.first.row);
    if (band.rows <= 0 || band.first.plane >= layer->deep.y_size) return;
    bool *is_transformed = (bool *)sg_cpu_space_at(call, plan->is_transformed, range.thread);
    bool is_staged = panel > 0 && range.continues;
    if (!is_staged) {
        *is_transformed = part->winograd && sg_winograd_1d_stage(call, part, &band);
        if (!*is_transformed) sg_patches_stage(simd, layer, &part->patches, &band);
    }
    job j = {call,
             part,
             sg_patches_product(layer, &part->patches, &band),
             (float *)call->out[0] + part->y_offset + sg_row_offset(&part->y, band.first),
             (float *)sg_cpu_space_at(call, plan->results, range.thread),
             range.thread};
    j.product.finish = sg_layer_finish(call, layer, &plan->addend, band.first);
    j.product.segment_rows = part->segment_rows;
    j.product.streams = plan->streams;
    j.product.repeats_rows = is_staged;
    for (; *is_transformed && panel < end; panel++)
        sg_winograd_1d_multiply(call, part, &band, panel / plan->group_panels,
                                panel % plan->group_panels * simd->layers->panel_width, j.product.finish,
                                plan->addend.row, j.y);
    if (layer->lanewise)
        multiply_lanewise(&j);
    else
        multiply_panels(&j, panel, end);
}

static void convolve_items(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const direct_plan *plan = call->task->plan;
    for (int64_t item = range.begin, panels; item < range.end; item += panels) {
        int64_t panel = item % plan->panels;
        panels = sg_min(plan->panels - panel, range.end - item);
        convolve_band(call, item / plan->panels, panel, panel + panels, range);
    }
}

static sg_error *run_direct(const sg_cpu_call *call) {
    sg_parallel_stealing(call->run, sg_cpu_workload(call->task), 1, convolve_items, call);
    return NULL;
}

/* ---- Planning ---- */

static bool is_evenly_spaced(const sg_layer *layer, const sg_image_strides *strides) {
    return strides->row == layer->across.y_size * strides->pixel &&
           strides->plane == layer->down.y_size * strides->row &&
           (layer->images == 1 || strides->image == layer->deep.y_size * strides->plane);
}

/* A pointwise layer whose pixels are evenly spaced through the whole batch becomes one column of pixels. */
static void flatten(sg_layer *layer, sg_image_strides *x, sg_image_strides *y, sg_image_strides *addend) {
    if (!sg_layer_is_pointwise(layer) || !is_evenly_spaced(layer, x) || !is_evenly_spaced(layer, y) ||
        !is_evenly_spaced(layer, addend))
        return;
    layer->down.x_size = layer->down.y_size *= layer->images * layer->deep.y_size * layer->across.y_size;
    layer->images = layer->deep.x_size = layer->deep.y_size = layer->across.x_size = layer->across.y_size = 1;
    x->row = x->pixel;
    y->row = y->pixel;
    addend->row = addend->pixel;
}

static void swap_strides(int64_t *one, int64_t *other) {
    int64_t kept = *one;
    *one = *other;
    *other = kept;
}

/* Winograd's method runs down the image, so a window with taps on one other axis alone is turned that way. */
static void turn_window(sg_layer *layer, sg_image_strides *x, sg_image_strides *y) {
    if (layer->kind == SG_LAYER_TRANSPOSED || layer->lanewise || layer->addend_input != SG_NO_INPUT ||
        layer->down.size > 1)
        return;
    bool is_deep = layer->across.size == 1;
    sg_layer_axis *axis = is_deep ? &layer->deep : &layer->across, taps = *axis;
    if (taps.size < 3 || taps.size != sg_layer_taps(layer) || taps.stride > 1 || taps.y_size < 4) return;
    *axis = layer->down;
    layer->down = taps;
    layer->plane_taps = taps.size;
    swap_strides(&x->row, is_deep ? &x->plane : &x->pixel);
    swap_strides(&y->row, is_deep ? &y->plane : &y->pixel);
}

/* A band is small for the cache's sake, but has enough pixels to repay reading the weights. */
static int64_t band_rows_of(const sg_layer *layer, const direct_plan *plan, int threads) {
    int64_t height = layer->down.y_size, pixels = height * layer->across.y_size, wanted = BAND_PIXELS;
    if (layer->lanewise) wanted = sg_max(sg_min(CACHED_FLOATS / layer->outputs, wanted), LEAST_BAND_PIXELS);
    /* With short sums, copying the rows that bands share would take as long as the products. */
    if (!layer->lanewise && layer->down.size > layer->down.stride &&
        layer->inputs + layer->outputs <= FEW_CHANNELS)
        wanted = sg_max(wanted, sg_min(SHARED_BAND_ROWS * layer->across.y_size, MOST_BAND_PIXELS));
    int64_t bands = sg_max((pixels + wanted / 2) / wanted, 1), planes = layer->images * layer->deep.y_size;
    if (planes == 1 && sg_layer_divides_rows(layer, threads)) bands = sg_round_up(bands, threads);
    if (planes * plan->part_count * plan->panels < threads)
        bands = sg_round_up(bands, sg_ceil_div(threads, planes));
    return sg_ceil_div(height, bands);
}

static sg_error *plan_bands(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *whole,
                            sg_image_strides x, int64_t x_channel) {
    direct_plan *plan = task->plan;
    plan->group_panels = sg_ceil_div(group_outputs(whole), task->simd->layers->panel_width);
    plan->panels = whole->lanewise ? 1 : whole->groups * plan->group_panels;
    plan->streams = sg_layer_is_pointwise(whole) && whole->groups == 1 && whole->across.y_size == 1 &&
                    x.row == whole->inputs && whole->inputs * whole->outputs <= CACHED_FLOATS &&
                    whole->down.y_size * whole->inputs >= 2 * CACHED_FLOATS;
    int64_t band_floats = 0, result_floats = 0;
    for (sg_subconv *p = plan->parts; p < plan->parts + plan->part_count; p++) {
        p->band_rows = band_rows_of(&p->layer, plan, sg_threads_for(planner->target.threads, task->cycles));
        if (x_channel == 1) SG_TRY(sg_plan_winograd_1d(planner, p, x, &band_floats));
        if (p->winograd)
            task->implementation =
                whole->kind == SG_LAYER_TRANSPOSED ? "sub-pixel winograd" : "winograd F(4)";
        plan->planes = sg_max(plan->planes, p->layer.deep.y_size);
        plan->bands = sg_max(plan->bands, sg_ceil_div(p->layer.down.y_size, p->band_rows));
        if (!writes_in_place(p))
            result_floats = sg_max(result_floats, p->band_rows * p->layer.across.y_size * whole->outputs);
        if (sg_layer_taps(&p->layer) == 0) continue;
        sg_layer_reserve_rows(task, &p->layer, p->band_rows * p->layer.across.y_size);
        SG_TRY(
            sg_patches_plan(planner, &p->layer, x, x_channel, p->band_rows, !p->segment_rows, &p->patches));
        band_floats = sg_max(band_floats, sg_patches_floats(&p->patches));
    }
    task->run = run_direct;
    sg_cpu_share(planner, task, NULL,
                 whole->images * plan->planes * plan->bands * plan->part_count * plan->panels);
    plan->is_transformed = sg_cpu_reserve_private(task, 1, sizeof(bool));
    plan->band = sg_cpu_reserve_private(task, band_floats, sizeof(float));
    plan->results = sg_cpu_reserve_private(task, result_floats, sizeof(float));
    return NULL;
}

static const char *name_of(const sg_layer *layer) {
    if (layer->kind == SG_LAYER_TRANSPOSED) return "sub-pixel conv";
    if (layer->groups > 1) return layer->lanewise ? "lanewise conv" : "grouped conv";
    return sg_layer_is_pointwise(layer) ? "pointwise conv" : "direct conv";
}

static sg_cpu_offer offer_direct(const sg_cpu_planner *planner, const sg_node *node) {
    sg_layer layer = sg_layer_of(planner, node);
    return layer.kind && !sg_layer_has_narrow_groups(&layer)
               ? sg_layer_offer(&layer, sg_layer_cycles(planner->costs, &layer))
               : (sg_cpu_offer){0};
}

static sg_error *build_direct(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_layer layer = sg_layer_of(planner, task->node);
    SG_CPU_PLAN(direct_plan, plan);
    task->implementation = name_of(&layer);
    int64_t x_channel;
    sg_image_strides x = sg_patches_input(&layer, task->in, &x_channel), y = sg_layer_image(task->out, true);
    SG_TRY(sg_layer_end_step(planner, task, &layer, &plan->addend));
    SG_TRY(sg_layer_hold_finish(planner, task, &layer));
    if (x_channel == 1) flatten(&layer, &x, &y, &plan->addend);
    if (x_channel == 1) turn_window(&layer, &x, &y);
    SG_TRY(sg_split_layer(planner, task, &layer, y, &plan->parts, &plan->part_count));
    return plan_bands(planner, task, &layer, x, x_channel);
}

const sg_cpu_kernel sg_cpu_direct_conv = {"direct conv", offer_direct, build_direct};
