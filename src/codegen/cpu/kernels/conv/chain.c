/* A stencil (a depthwise convolution or a maximum pooling), perhaps with a dense convolution before it and a
 * pointwise one after it. The three run a band of rows at a time, so that the wide tensors between them never
 * leave the L2 cache. An item is one row of one image of the result. Where threads would compute most of each
 * other's rows again, there is no pointwise layer, and an item is one slice of an image's channels. */
#include <string.h>

#include "codegen/cpu/kernels/conv/patches.h"

enum {
    CACHE_FLOATS = 96 << 10,
    LEAST_BAND_PIXELS = 192,
    LEAST_THREAD_ROWS = 3,
    LEAST_THREAD_PIXELS = 48,
    LEAST_CHAINED_PIXELS = 20,
    LEAST_CHAINED_FLOATS = 8 << 10,
    MOST_CHAINED_ROW_FLOATS = 1 << 20,
    POLLED_TAPS = 2 << 20
};

/* An absent layer is of kind SG_LAYER_OTHER. */
typedef struct chain_plan {
    sg_layer front, stencil, back;
    sg_patches patches;
    sg_image_strides x, y, addend;
    int64_t band_rows, front_rows,
        slice; /* `slice` channels of the front pass through the stencil at a time */
    bool by_channels;
    sg_cpu_space band, before, after; /* the front's input, the stencil's input, and its result */
} chain_plan;

static bool is_stencil(const sg_layer *layer) {
    return layer->kind == SG_LAYER_DEPTHWISE || layer->kind == SG_LAYER_MAXIMUM;
}

static int64_t input_row_floats(const sg_layer *stencil) {
    return stencil->across.x_size * stencil->inputs;
}

static int64_t result_row_floats(const sg_layer *stencil) {
    return stencil->across.y_size * stencil->outputs;
}

/* Of the stencil's input, under the windows of a band. */
typedef struct row_range {
    int64_t first, end;
} row_range;

static row_range rows_under(const sg_layer_axis *down, int64_t row, int64_t rows) {
    int64_t top = row * down->stride - down->pad;
    return (row_range){sg_max(top, 0), sg_min(top + (rows - 1) * down->stride + down->size, down->x_size)};
}

typedef struct band {
    int64_t image, row, rows;
    int thread;
    bool continues; /* the thread has just run the rows above */
    int64_t first_channel, end_channel;
    bool repeats; /* the thread has just run other channels of the same rows */
} band;

/* Each slice of the front's result has a place of its own, to whose top the rows that the next band shares
 * are moved. The stencil reads a slice while it is in the L1 cache. */
static void run_slices(const sg_cpu_call *call, band at, const sg_stencil *whole) {
    const chain_plan *plan = call->task->plan;
    const sg_simd *simd = call->task->simd;
    const sg_layer_axis *down = &plan->stencil.down;
    row_range wanted = rows_under(down, at.row, at.rows);
    int64_t kept = at.continues ? sg_max(rows_under(down, at.row - 1, 1).end - wanted.first, 0) : 0;
    int64_t fresh = wanted.end - wanted.first - kept,
            shared = wanted.end - rows_under(down, at.row + at.rows, 1).first;
    sg_band input = {{at.image, 0, wanted.first + kept},
                     fresh,
                     (const float *)call->in[0],
                     (float *)sg_cpu_space_at(call, plan->band, at.thread)};
    sg_packed_product front = {0};
    if (fresh > 0) {
        sg_patches_stage(simd, &plan->front, &plan->patches, &input);
        front = sg_patches_product(&plan->front, &plan->patches, &input);
    }
    sg_stencil s = *whole;
    s.top -= wanted.first;
    s.x_height = wanted.end - wanted.first;
    s.x_pixel = plan->slice;
    s.x_row = s.x_width * plan->slice;
    float *rows = (float *)sg_cpu_space_at(call, plan->before, at.thread);
    for (int64_t channel = at.first_channel; channel < at.end_channel;
         channel += plan->slice, rows += plan->by_channels ? 0 : plan->front_rows * s.x_row) {
        if (fresh > 0) {
            sg_packed_product part = sg_product_columns(front, channel, plan->slice);
            part.c = rows + kept * s.x_row;
            part.c_row = plan->slice;
            part.repeats_rows = channel > at.first_channel || at.repeats;
            sg_layer_multiply(call, &plan->front, &part, channel, at.thread);
        }
        s.x = rows;
        s.y = whole->y + channel;
        s.channels = sg_min(plan->slice, whole->channels - channel);
        if (s.weights) s.weights = whole->weights + channel * s.size[0] * s.size[1] * s.group;
        s.finish = sg_finish_from(whole->finish, channel);
        simd->layers->slide(&s);
        if (shared > 0)
            memmove(rows, rows + (s.x_height - shared) * s.x_row, (size_t)(shared * s.x_row) * sizeof(float));
    }
}

/* A very long row runs in pieces, between which the deadline is checked. */
static void slide(const sg_cpu_call *call, const sg_stencil *whole) {
    int64_t taps = whole->size[0] * whole->size[1] * whole->group * whole->channels;
    int64_t most = taps * whole->y_width > POLLED_TAPS ? sg_ceil_div(POLLED_TAPS, taps) : whole->y_width;
    SG_EACH_PIECE (at, end, whole->y_width, most, call->run->deadline) {
        sg_stencil s = *whole;
        s.left += at * s.stride[1];
        s.y += at * s.y_pixel;
        s.y_width = end - at;
        call->task->simd->layers->slide(&s);
    }
}

/* Along one axis, the results `offset`, `offset + dilation` and so on read only every such input. Returns the
 * first of those inputs. */
static int64_t take_phase(int64_t dilation, int64_t offset, int64_t *corner, int64_t *x_size,
                          int64_t *y_size) {
    int64_t first = ((*corner + offset) % dilation + dilation) % dilation;
    *corner = (*corner + offset - first) / dilation;
    *x_size = sg_ceil_div(sg_max(*x_size - first, 0), dilation);
    *y_size = sg_ceil_div(*y_size - offset, dilation);
    return *x_size > 0 ? first : 0;
}

/* A dilated layer is a plain one on each phase of the image. */
static void slide_phases(const sg_cpu_call *call, const sg_stencil *whole, int64_t down, int64_t across) {
    for (int64_t row = 0; row < sg_min(down, whole->y_height); row++)
        for (int64_t column = 0; column < sg_min(across, whole->y_width); column++) {
            sg_stencil s = *whole;
            s.x += take_phase(down, row, &s.top, &s.x_height, &s.y_height) * s.x_row +
                   take_phase(across, column, &s.left, &s.x_width, &s.y_width) * s.x_pixel;
            s.y += row * s.y_row + column * s.y_pixel;
            s.x_row *= down;
            s.y_row *= down;
            s.x_pixel *= across;
            s.y_pixel *= across;
            slide(call, &s);
        }
}

static void run_band(const sg_cpu_call *call, band at) {
    const chain_plan *plan = call->task->plan;
    const sg_layer *layer = &plan->stencil;
    const sg_layer_axis *down = &layer->down, *across = &layer->across;
    float *y = (float *)call->out[0] + at.image * plan->y.image + at.row * plan->y.row;
    sg_stencil s = {.size = {down->size, across->size},
                    .stride = {down->stride, across->stride},
                    .top = at.row * down->stride - down->pad,
                    .left = -across->pad,
                    .x_height = down->x_size,
                    .x_width = across->x_size,
                    .y_height = at.rows,
                    .y_width = across->y_size,
                    .channels = layer->outputs,
                    .x = (const float *)call->in[0] + at.image * plan->x.image,
                    .y = y,
                    .x_row = plan->x.row,
                    .x_pixel = plan->x.pixel,
                    .y_row = plan->y.row,
                    .y_pixel = plan->y.pixel,
                    .group = layer->inputs / layer->groups,
                    .weights = layer->weights,
                    .finish = layer->finish};
    if (plan->back.kind) {
        s.y = (float *)sg_cpu_space_at(call, plan->after, at.thread);
        s.y_row = result_row_floats(layer);
        s.y_pixel = layer->outputs;
    }
    if (plan->front.kind)
        run_slices(call, at, &s);
    else
        slide_phases(call, &s, down->dilation, across->dilation);
    if (!plan->back.kind) return;
    sg_packed_product back = {
        .m = at.rows * across->y_size,
        .n = plan->back.outputs,
        .depth = layer->outputs,
        .a = s.y,
        .a_row = s.y_pixel,
        .b = plan->back.weights,
        .b_rows = plan->back.pairs ? plan->back.paired.rows : layer->outputs,
        .b_width = plan->back.panel_width,
        .c = y,
        .c_row = plan->y.pixel,
        .finish = sg_layer_finish(call, &plan->back, &plan->addend, (sg_row_place){at.image, 0, at.row})};
    sg_layer_multiply(call, &plan->back, &back, 0, at.thread);
}

static void run_rows(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const chain_plan *plan = call->task->plan;
    int64_t height = plan->stencil.down.y_size;
    for (int64_t item = range.begin; item < range.end;) {
        int64_t row = item % height, left = sg_min(height - row, range.end - item);
        int64_t rows = sg_ceil_div(left, sg_ceil_div(left, plan->band_rows));
        run_band(call, (band){item / height, row, rows, range.thread,
                              row > 0 && (item > range.begin || range.continues), 0, plan->stencil.outputs});
        item += rows;
    }
}

static void run_channels(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const chain_plan *plan = call->task->plan;
    int64_t slices = sg_ceil_div(plan->stencil.outputs, plan->slice);
    for (int64_t item = range.begin; item < range.end; item++) {
        int64_t first = item % slices * plan->slice;
        run_band(call, (band){item / slices, 0, plan->stencil.down.y_size, range.thread, false, first,
                              first + 1, first > 0 && (item > range.begin || range.continues)});
    }
}

static sg_error *run_chain(const sg_cpu_call *call) {
    const chain_plan *plan = call->task->plan;
    int64_t grain = sg_ceil_div(LEAST_THREAD_PIXELS, plan->stencil.across.y_size);
    sg_parallel_stealing(call->run, sg_cpu_workload(call->task), plan->by_channels ? 1 : grain,
                         plan->by_channels ? run_channels : run_rows, call);
    return NULL;
}

/* ---- Which layers are chained ---- */

static bool passes_on(const sg_ir *ir, const sg_layer *layer) {
    return layer->whole_epilogue && layer->addend_input == SG_NO_INPUT &&
           sg_ir_type(ir, layer->node->first_output)->dtype == SG_FLOAT32;
}

/* Alone, such a layer gets Winograd's method along one axis, which saves more than a chain does. */
static bool prefers_winograd(const sg_cpu_planner *planner, const sg_layer *front) {
    enum { LEAST_TAPS = 4, LEAST_CHANNELS = 16 };
    return !(planner->switched_off & SG_SWITCH_WINOGRAD) && front->down.stride == 1 &&
           front->down.size >= LEAST_TAPS && sg_min(front->inputs, front->outputs) >= LEAST_CHANNELS;
}

/* Each window must hold a row of the front's result. */
static bool reaches_input(const sg_layer_axis *axis) {
    return axis->pad < axis->size && (axis->y_size - 1) * axis->stride - axis->pad < axis->x_size;
}

/* Very long rows never stay in the cache. Small tensors always do, but a chain spares the threads two waits
 * and the exchange of their edges. Each thread reads all the weights and computes again the rows that it
 * shares with its neighbour, so it needs enough rows of its own. */
static bool chaining_pays(const sg_layer *stencil, int threads) {
    int64_t rows = stencil->images * stencil->down.y_size / threads;
    return stencil->images * stencil->down.x_size * input_row_floats(stencil) >= LEAST_CHAINED_FLOATS &&
           input_row_floats(stencil) <= MOST_CHAINED_ROW_FLOATS && rows >= LEAST_THREAD_ROWS &&
           rows * stencil->across.y_size >= LEAST_CHAINED_PIXELS;
}

/* A thread's rows, with those that it shares, against an even share of the front's result. */
static bool divides_channels(const sg_cpu_planner *planner, const sg_layer *front, const sg_layer *stencil) {
    const sg_layer_axis *down = &stencil->down;
    int64_t threads = planner->target.threads, width = planner->target.simd->layers->panel_width;
    int64_t shared = (threads > 2 ? 2 : 1) * (down->size - down->stride) / 2;
    int64_t rows = sg_ceil_div(down->y_size, threads) * down->stride + shared;
    return threads > 1 && stencil->images == 1 && front->kind && sg_layer_is_pointwise(front) &&
           3 * rows * threads >= 4 * down->x_size && stencil->outputs >= 3 * width * threads / 2 &&
           down->x_size * stencil->across.x_size * width <= CACHE_FLOATS;
}

int sg_stencil_chain_length(const sg_cpu_planner *planner, const sg_node *const *nodes, int count) {
    const sg_ir *ir = planner->ir;
    sg_layer first = sg_layer_of(planner, nodes[0]);
    bool has_front = first.kind == SG_LAYER_DENSE;
    if (has_front && (!passes_on(ir, &first) || prefers_winograd(planner, &first))) return 1;
    sg_layer stencil = has_front ? sg_layer_of(planner, nodes[1]) : first;
    if (has_front && stencil.down.dilation * stencil.across.dilation > 1) return 1;
    if (!is_stencil(&stencil) || !reaches_input(&stencil.down)) return 1;
    if (has_front && divides_channels(planner, &first, &stencil)) return 2;
    if (!chaining_pays(&stencil, planner->target.threads)) return 1;
    int length = 1 + has_front;
    if (length == count || !passes_on(ir, &stencil)) return length;
    sg_layer back = sg_layer_of(planner, nodes[length]);
    return length + (back.kind == SG_LAYER_DENSE && sg_layer_is_pointwise(&back));
}

/* ---- Planning ---- */

static const char *name_of(const chain_plan *plan) {
    static const char *const names[3][4] = {
        {"depthwise", "conv > depthwise", "depthwise > pointwise", "conv > depthwise > pointwise"},
        {"max pool", "conv > max pool", "max pool > pointwise", "conv > max pool > pointwise"},
        {"narrow groups", "conv > narrow groups", "narrow groups > pointwise",
         "conv > narrow groups > pointwise"}};
    return names[sg_layer_has_narrow_groups(&plan->stencil) ? 2 : plan->stencil.kind == SG_LAYER_MAXIMUM]
                [!!plan->front.kind + 2 * !!plan->back.kind];
}

static sg_error *plan_bands(const sg_cpu_planner *planner, sg_cpu_task *task, int64_t x_channel) {
    chain_plan *plan = task->plan;
    const sg_layer *stencil = &plan->stencil;
    const sg_layer_axis *down = &stencil->down;
    int64_t before = plan->front.kind ? input_row_floats(stencil) : 0;
    int64_t after = plan->back.kind ? result_row_floats(stencil) : 0;
    int64_t fitting =
        (CACHE_FLOATS - (down->size - down->stride) * before) / sg_max(down->stride * before + after, 1);
    plan->band_rows =
        sg_min(sg_max(fitting, sg_ceil_div(LEAST_BAND_PIXELS, stencil->across.y_size)), down->y_size);
    plan->slice = task->simd->layers->panel_width;
    plan->by_channels = !plan->back.kind && divides_channels(planner, &plan->front, stencil);
    if (plan->by_channels) plan->band_rows = down->y_size;
    int64_t slices = sg_ceil_div(stencil->outputs, plan->slice);
    task->run = run_chain;
    sg_cpu_share(planner, task, NULL, stencil->images * (plan->by_channels ? slices : down->y_size));
    plan->after = sg_cpu_reserve_private(task, plan->band_rows * after, sizeof(float));
    sg_layer_reserve_rows(task, &plan->back, plan->band_rows * stencil->across.y_size);
    if (!plan->front.kind) return NULL;
    int64_t front_rows = plan->front_rows =
        sg_min((plan->band_rows - 1) * down->stride + down->size, down->x_size);
    SG_TRY(sg_patches_plan(planner, &plan->front, plan->x, x_channel, front_rows, true, &plan->patches));
    sg_layer_reserve_rows(task, &plan->front, front_rows * stencil->across.x_size);
    plan->band = sg_cpu_reserve_private(task, sg_patches_floats(&plan->patches), sizeof(float));
    plan->before = sg_cpu_reserve_private(
        task, front_rows * stencil->across.x_size * (plan->by_channels ? 1 : slices) * plan->slice,
        sizeof(float));
    return NULL;
}

/* Walks back from the step's node to the layer that reads the step's input. */
static void find_layers(const sg_cpu_planner *planner, const sg_node *node, sg_layer last, chain_plan *plan) {
    const sg_ir *ir = planner->ir;
    plan->stencil = last;
    if (!is_stencil(&last)) {
        plan->back = last;
        plan->stencil = sg_layer_of(planner, sg_ir_producer(ir, last.node->inputs[0]));
    }
    sg_value input = plan->stencil.node->inputs[0];
    if (input != node->inputs[0]) plan->front = sg_layer_of(planner, sg_ir_producer(ir, input));
}

static sg_cpu_offer offer_stencil(const sg_cpu_planner *planner, const sg_node *node) {
    sg_layer last = sg_layer_of(planner, node);
    if (!last.kind || (!is_stencil(&last) && last.node->inputs[0] == node->inputs[0]))
        return (sg_cpu_offer){0};
    chain_plan plan = {0};
    find_layers(planner, node, last, &plan);
    const sg_cpu_costs *costs = planner->costs;
    return sg_layer_offer(plan.front.kind ? &plan.front : &plan.stencil,
                          sg_layer_cycles(costs, &plan.front) + sg_layer_cycles(costs, &plan.stencil) +
                              sg_layer_cycles(costs, &plan.back));
}

static sg_error *build_stencil(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_layer last = sg_layer_of(planner, task->node);
    SG_CPU_PLAN(chain_plan, plan);
    find_layers(planner, task->node, last, plan);
    task->implementation = name_of(plan);
    task->flushes |= plan->front.kind != SG_LAYER_OTHER;
    int64_t x_channel = 1;
    plan->x = plan->front.kind ? sg_patches_input(&plan->front, task->in, &x_channel)
                               : sg_layer_image(task->in, false);
    plan->y = sg_layer_image(task->out, plan->back.kind);
    SG_TRY(sg_layer_end_step(planner, task, &last, &plan->addend));
    sg_layer *layers[] = {&plan->front, &plan->stencil, &plan->back};
    for (size_t i = 0; i < SG_COUNT_OF(layers); i++) {
        if (!layers[i]->kind || layers[i]->kind == SG_LAYER_MAXIMUM) continue;
        SG_TRY(sg_layer_hold_weights(planner, task, layers[i]));
        SG_TRY(sg_layer_hold_finish(planner, task, layers[i]));
    }
    return plan_bands(planner, task, x_channel);
}

const sg_cpu_kernel sg_cpu_stencil = {"stencil", offer_stencil, build_stencil};
