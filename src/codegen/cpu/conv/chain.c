/* A stencil (a depthwise convolution or a maximum pooling), perhaps with a dense convolution before it and a
 * pointwise one after it. The three run a band of rows at a time, so that the wide tensors between them never
 * leave the L2 cache. An item is one row of one image of the result. */
#include <string.h>

#include "codegen/cpu/conv/patches.h"
#include "codegen/cpu/kernels/kernels.h"
#include "ir/passes/passes.h"

enum { CACHE_FLOATS = 64 << 10, LEAST_BAND_PIXELS = 48, LEAST_CHAINED_FLOATS = 64 << 10 };

/* An absent layer is of kind SG_LAYER_OTHER. */
typedef struct chain_plan {
    sg_holdings holdings;
    sg_layer front, stencil, back;
    sg_patches patches;
    sg_image_strides x, y, addend;
    int64_t band_rows;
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

/* The rows of the stencil's input that a thread's scratch memory holds. */
typedef struct held_rows {
    int64_t first, end;
} held_rows;

/* Rows that the band before computed are kept. */
static void run_front(const sg_cpu_call *call, int64_t image, held_rows wanted, held_rows *held, int thread) {
    const chain_plan *plan = call->task->plan;
    int64_t row_floats = input_row_floats(&plan->stencil), kept = sg_max(held->end - wanted.first, 0);
    float *rows = (float *)sg_cpu_space_at(call, plan->before, thread);
    if (kept > 0)
        memmove(rows, rows + (wanted.first - held->first) * row_floats,
                (size_t)(kept * row_floats) * sizeof(float));
    *held = wanted;
    if (wanted.first + kept >= wanted.end) return;
    sg_packed_product product = sg_patches_product(call->task->simd, &plan->front, &plan->patches,
                                                   (const float *)call->in[0] + image * plan->x.image,
                                                   wanted.first + kept, wanted.end - wanted.first - kept,
                                                   (float *)sg_cpu_space_at(call, plan->band, thread));
    product.c = rows + kept * row_floats;
    product.c_row = plan->front.outputs;
    call->task->simd->layers->multiply(&product);
}

static void run_band(const sg_cpu_call *call, int64_t image, int64_t row, int64_t rows, held_rows *held,
                     int thread) {
    const chain_plan *plan = call->task->plan;
    const sg_layer *layer = &plan->stencil;
    const sg_layer_axis *down = &layer->down, *across = &layer->across;
    float *y = (float *)call->out[0] + image * plan->y.image + row * plan->y.row;
    sg_stencil s = {.size = {down->size, across->size},
                    .stride = {down->stride, across->stride},
                    .top = row * down->stride - down->pad,
                    .left = -across->pad,
                    .x_height = down->x_size,
                    .x_width = across->x_size,
                    .y_height = rows,
                    .y_width = across->y_size,
                    .channels = layer->outputs,
                    .x = (const float *)call->in[0] + image * plan->x.image,
                    .y = y,
                    .x_row = plan->x.row,
                    .x_pixel = plan->x.pixel,
                    .y_row = plan->y.row,
                    .y_pixel = plan->y.pixel,
                    .weights = layer->weights,
                    .finish = layer->finish};
    if (plan->front.kind) {
        int64_t end = s.top + (rows - 1) * down->stride + down->size;
        run_front(call, image, (held_rows){sg_max(s.top, 0), sg_min(end, down->x_size)}, held, thread);
        s.top -= held->first;
        s.x_height = held->end - held->first;
        s.x = (const float *)sg_cpu_space_at(call, plan->before, thread);
        s.x_row = input_row_floats(layer);
        s.x_pixel = layer->inputs;
    }
    if (plan->back.kind) {
        s.y = (float *)sg_cpu_space_at(call, plan->after, thread);
        s.y_row = result_row_floats(layer);
        s.y_pixel = layer->outputs;
    }
    call->task->simd->layers->slide(&s);
    if (!plan->back.kind) return;
    call->task->simd->layers->multiply(
        &(sg_packed_product){.m = rows * across->y_size,
                             .n = plan->back.outputs,
                             .depth = layer->outputs,
                             .a = s.y,
                             .a_row = s.y_pixel,
                             .b = plan->back.weights,
                             .c = y,
                             .c_row = plan->y.pixel,
                             .finish = sg_layer_finish(call, &plan->back, &plan->addend, image, row)});
}

static void run_rows(const void *context, int64_t begin, int64_t end, int thread) {
    const sg_cpu_call *call = context;
    const chain_plan *plan = call->task->plan;
    int64_t height = plan->stencil.down.y_size;
    for (int64_t image = begin / height; image * height < end; image++) {
        int64_t row = sg_max(begin - image * height, 0), end_row = sg_min(end - image * height, height);
        held_rows held = {0};
        for (int64_t bands = sg_ceil_div(end_row - row, plan->band_rows); bands > 0; bands--) {
            int64_t rows = sg_ceil_div(end_row - row, bands);
            run_band(call, image, row, rows, &held, thread);
            row += rows;
        }
    }
}

/* ---- Which layers are chained ---- */

static bool passes_on(const sg_ir *ir, const sg_layer *layer) {
    return layer->whole_epilogue && layer->addend_input == SG_NO_INPUT &&
           sg_ir_type(ir, layer->node->first_output)->dtype == SG_FLOAT32;
}

/* Each window must hold a row of the front's result. */
static bool reaches_input(const sg_layer_axis *axis) {
    return axis->pad < axis->size && (axis->y_size - 1) * axis->stride - axis->pad < axis->x_size;
}

/* Small tensors stay in the cache anyway. And each thread reads all the weights and computes again the rows
 * that it shares with its neighbour, so it needs enough rows of its own. */
static bool chaining_pays(const sg_layer *stencil, int threads) {
    int64_t rows = stencil->images * stencil->down.y_size / threads;
    return stencil->images * stencil->down.x_size * input_row_floats(stencil) >= LEAST_CHAINED_FLOATS &&
           rows >= 7 && rows * stencil->across.y_size >= LEAST_BAND_PIXELS;
}

int sg_cpu_chain_length(const sg_cpu_planner *planner, const sg_node *const *nodes, int count) {
    const sg_ir *ir = planner->ir;
    sg_layer first = sg_layer_of(ir, nodes[0]);
    if (planner->skipped_passes & SG_PASS_CHAIN_LAYERS || planner->bf16 || !first.kind) return 1;
    bool has_front = first.kind == SG_LAYER_DENSE;
    if (has_front && (!passes_on(ir, &first) || sg_winograd_takes(planner, &first))) return 1;
    sg_layer stencil = has_front ? sg_layer_of(ir, nodes[1]) : first;
    if (!is_stencil(&stencil) || stencil.onednn_fuses_more || !reaches_input(&stencil.down) ||
        !chaining_pays(&stencil, planner->target.threads))
        return 1;
    int length = 1 + has_front;
    if (length == count || !passes_on(ir, &stencil)) return length;
    sg_layer back = sg_layer_of(ir, nodes[length]);
    return length + (sg_layer_is_pointwise(&back) && !back.onednn_fuses_more);
}

/* ---- Planning ---- */

static const char *name_of(const chain_plan *plan) {
    static const char *const names[2][4] = {
        {"depthwise", "conv > depthwise", "depthwise > pointwise", "conv > depthwise > pointwise"},
        {"max pool", "conv > max pool", "max pool > pointwise", "conv > max pool > pointwise"}};
    return names[plan->stencil.kind == SG_LAYER_MAXIMUM][!!plan->front.kind + 2 * !!plan->back.kind];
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
    sg_cpu_share(planner, task, run_rows, stencil->images * down->y_size,
                 sg_layer_cycles(&plan->front) + sg_layer_cycles(stencil) + sg_layer_cycles(&plan->back));
    plan->after = sg_cpu_reserve(task, task->threads, plan->band_rows * after, sizeof(float));
    if (!plan->front.kind) return NULL;
    int64_t front_rows = sg_min((plan->band_rows - 1) * down->stride + down->size, down->x_size);
    SG_TRY(sg_patches_plan(planner, &plan->front, plan->x, x_channel, front_rows, &plan->patches));
    plan->band = sg_cpu_reserve(task, task->threads,
                                sg_patches_floats(&plan->front, &plan->patches, front_rows), sizeof(float));
    plan->before = sg_cpu_reserve(task, task->threads, front_rows * before, sizeof(float));
    return NULL;
}

/* Walks back from the step's node to the layer that reads the step's input. */
static void find_layers(const sg_ir *ir, const sg_node *node, sg_layer last, chain_plan *plan) {
    plan->stencil = last;
    if (!is_stencil(&last)) {
        plan->back = last;
        plan->stencil = sg_layer_of(ir, sg_ir_producer(ir, last.node->inputs[0]));
    }
    sg_value input = plan->stencil.node->inputs[0];
    if (input != node->inputs[0]) plan->front = sg_layer_of(ir, sg_ir_producer(ir, input));
}

sg_error *sg_cpu_stencil_chain(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_layer last = sg_layer_of(planner->ir, task->node);
    if (!last.kind || last.onednn_fuses_more ||
        (!is_stencil(&last) && last.node->inputs[0] == task->node->inputs[0]))
        return NULL;
    SG_CPU_PLAN(chain_plan, plan);
    find_layers(planner->ir, task->node, last, plan);
    sg_layer_take_step(task, name_of(plan));
    int64_t x_channel = 1;
    plan->x = plan->front.kind ? sg_patches_input(task->in, &x_channel) : sg_layer_image(task->in, false);
    plan->y = sg_layer_image(task->out, plan->back.kind);
    SG_TRY(sg_layer_end_step(planner, task, &last, &plan->addend));
    sg_layer *layers[] = {&plan->front, &plan->stencil, &plan->back};
    for (size_t i = 0; i < SG_COUNT_OF(layers); i++) {
        if (!layers[i]->kind || layers[i]->kind == SG_LAYER_MAXIMUM) continue;
        SG_TRY(sg_layer_hold_weights(planner, task, layers[i]));
        SG_TRY(sg_layer_hold_bias(planner, task, layers[i]));
    }
    return plan_bands(planner, task, x_channel);
}
