/* An integer convolution or matrix product whose activations are mostly near their zero point, as they are
 * after calibration by extremes. A thread copies the patches of a band of rows, clipped to a range that lets
 * the loops add in 16 bits, and lists the few values beyond it. A band with many of those is widened to 16
 * bits instead. The sums are exact either way. */
#include <string.h>

#include "codegen/cpu/kernels/narrow/layer.h"

enum { DEEP, DOWN, ACROSS };
enum {
    /* Smaller layers lose too much to the attempt where their activations are spread out. */
    FEWEST_INPUTS = 64,
    FEWEST_OUTPUTS = 128,
    MOST_TERMS = 1 << 14,
    MOST_BAND_ROWS = 128,
    LEAST_BAND_ROWS = 50, /* to repay reading all the weights */
    EARLY_ROWS = 16,
    BAND_BYTES = 128 << 10,
    TERMS_PER_EXCESS = 12, /* at which both ways take about as long */
};

typedef struct clipped_plan {
    sg_int_layer layer;
    const char *packed; /* the largest code, and from SG_ALIGNMENT on the panels */
    int64_t terms, padded_terms, block_width, blocks;
    int64_t rows, bands, band_rows;
    sg_cpu_space state, codes, excesses, patch, sums, wide_panels;
} clipped_plan;

/* What a thread has staged. */
typedef struct band {
    int64_t first;
    sg_clipped_rows clipped;
    bool is_wide;
    /* By row, and less the least value that is not clipped. */
    int32_t zeros[MOST_BAND_ROWS], totals[MOST_BAND_ROWS];
} band;

static int64_t panel_bytes(const clipped_plan *plan, int64_t columns) {
    return sg_round_up(columns, SG_CLIPPED_WIDTH) * plan->padded_terms;
}

static void pack_weights(const void *context, const void *dense, void *packed) {
    const clipped_plan *plan = context;
    const sg_int_layer layer = plan->layer;
    char *panels = (char *)packed + SG_ALIGNMENT;
    for (int64_t column = 0; column < layer.outputs; column += SG_CLIPPED_WIDTH) {
        int64_t count = sg_min(SG_CLIPPED_WIDTH, layer.outputs - column), term = 0;
        int8_t *panel = (int8_t *)panels + column * plan->padded_terms;
        for (int64_t tap = 0; tap < layer.taps; tap++)
            for (int64_t c = 0; c < layer.inputs; c++, term++) {
                int8_t *to = panel + (term - term % SG_WORD_BYTES) * SG_CLIPPED_WIDTH + term % SG_WORD_BYTES;
                for (int64_t j = 0; j < count; j++)
                    to[j * SG_WORD_BYTES] = sg_int_weight(&layer, dense, column + j, c, tap);
            }
    }
    *(uint8_t *)packed =
        (uint8_t)layer.loops->clipped->largest_code(panels, panel_bytes(plan, layer.outputs));
}

/* ---- Running ---- */

/* Of a row of the result. */
typedef struct place {
    int64_t image, at[SG_MAX_SPATIAL];
} place;

static place place_of(const sg_window_axis *axes, int64_t row) {
    place p;
    for (int i = ACROSS; i >= 0; row /= axes[i--].y_size) p.at[i] = row % axes[i].y_size;
    p.image = row;
    return p;
}

static void advance(const sg_window_axis *axes, place *p) {
    int axis = ACROSS;
    while (axis >= 0 && ++p->at[axis] == axes[axis].y_size) p->at[axis--] = 0;
    p->image += axis < 0;
}

/* A row's terms as the input holds them: where they lie, or else gathered into `room`. */
static const uint8_t *patch_of(const sg_cpu_call *call, const place *p, uint8_t *room) {
    const sg_int_layer *layer = &((const clipped_plan *)call->task->plan)->layer;
    const sg_window_axis *axes = layer->axes;
    const uint8_t *image = (const uint8_t *)call->in[0] + p->image * call->task->in->stride[0];
    int64_t tap[SG_MAX_SPATIAL] = {0};
    for (int64_t t = 0; t < layer->taps; t++) {
        int64_t offset = 0;
        bool is_inside = true;
        for (int i = 0; i < SG_MAX_SPATIAL; i++) {
            int64_t at = p->at[i] * axes[i].stride - axes[i].pad + tap[i] * axes[i].dilation;
            is_inside &= at >= 0 && at < axes[i].x_size;
            offset += is_inside ? at * axes[i].x_stride : 0;
        }
        if (is_inside && layer->taps == 1) return image + offset;
        if (is_inside)
            memcpy(room + t * layer->inputs, image + offset, (size_t)layer->inputs);
        else
            memset(room + t * layer->inputs, sg_int_x_zero(call, layer, 0) ^ layer->x_flip,
                   (size_t)layer->inputs);
        for (int i = ACROSS; i >= 0 && ++tap[i] == axes[i].size; i--) tap[i] = 0;
    }
    return room;
}

static int32_t total_of(const uint8_t *patch, int64_t terms, uint8_t flip) {
    int32_t total = 0;
    for (int64_t i = 0; i < terms; i++) total += patch[i] ^ flip;
    return total;
}

static int64_t excess_capacity(const clipped_plan *plan, int64_t rows) {
    return rows * plan->terms / TERMS_PER_EXCESS + 2 * SG_CLIPPED_GROUP;
}

/* False if there is too much to clip. */
static bool stage_rows(const sg_cpu_call *call, band *b, int thread) {
    const clipped_plan *plan = call->task->plan;
    const sg_int_layer *layer = &plan->layer;
    int64_t largest = b->clipped.largest;
    place p = place_of(layer->axes, b->first);
    for (int64_t i = 0; i < b->clipped.rows; i++, advance(layer->axes, &p)) {
        /* A band whose first rows have far too much is given up early. */
        b->clipped.excess_capacity = excess_capacity(plan, sg_min(3 * i + EARLY_ROWS, b->clipped.rows));
        const uint8_t *patch = patch_of(call, &p, (uint8_t *)sg_cpu_space_at(call, plan->patch, thread));
        int64_t zero = sg_int_x_zero(call, layer, b->first + i),
                base = b->is_wide ? 0 : sg_min(sg_max(zero - largest / 2, 0), UINT8_MAX - largest);
        b->zeros[i] = (int32_t)(zero - base);
        if (layer->w_zeros)
            b->totals[i] = total_of(patch, plan->terms, layer->x_flip) - (int32_t)(base * plan->terms);
        if (b->is_wide) {
            int16_t *to = (int16_t *)b->clipped.codes + i * plan->padded_terms;
            layer->loops->stage(to, patch, plan->terms, layer->x_flip);
            layer->loops->fill(to + plan->terms, 0, plan->padded_terms - plan->terms);
        } else if (!layer->loops->clipped->clip_row(&b->clipped, i, patch, layer->x_flip, (uint8_t)base)) {
            return false;
        }
    }
    return true;
}

static void stage_band(const sg_cpu_call *call, int64_t index, band *b, int thread) {
    const clipped_plan *plan = call->task->plan;
    int64_t share = plan->rows / plan->bands, extra = plan->rows % plan->bands,
            rows = share + (index < extra);
    b->first = index * share + sg_min(index, extra);
    b->clipped = (sg_clipped_rows){rows, plan->terms, *(const uint8_t *)plan->packed,
                                   sg_cpu_space_at(call, plan->codes, thread),
                                   (sg_excess *)sg_cpu_space_at(call, plan->excesses, thread)};
    b->is_wide = false;
    b->is_wide = !stage_rows(call, b, thread);
    if (b->is_wide) stage_rows(call, b, thread);
}

static void multiply_wide(const sg_cpu_call *call, const band *b, const char *panels, sg_first_sums first,
                          sg_sums sums, int thread) {
    const clipped_plan *plan = call->task->plan;
    char *wide = sg_cpu_space_at(call, plan->wide_panels, thread);
    int64_t rows[MOST_BAND_ROWS], length = 2 * plan->padded_terms, bytes = panel_bytes(plan, sums.n);
    for (int64_t i = 0; i < sums.m; i++) rows[i] = i * length;
    sums.n = sg_round_up(sums.n, SG_CLIPPED_WIDTH);
    plan->layer.loops->clipped->widen_terms(wide, panels, bytes);
    plan->layer.loops->multiply(&(sg_integer_product){sums, b->clipped.codes, rows, &(int64_t){0}, 1, length,
                                                      wide, true, first, (uintptr_t)(panels + bytes), bytes});
}

static void multiply_block(const sg_cpu_call *call, const band *b, int64_t column, int thread) {
    const clipped_plan *plan = call->task->plan;
    const sg_int_layer *layer = &plan->layer;
    const char *panels = plan->packed + SG_ALIGNMENT + column * plan->padded_terms;
    sg_sums sums = {(int32_t *)sg_cpu_space_at(call, plan->sums, thread), plan->block_width, b->clipped.rows,
                    sg_min(plan->block_width, layer->outputs - column)};
    sg_first_sums first = sg_int_first_sums(call, layer, column);
    if (first.weight_sums) first.zero = b->zeros[0];
    if (b->is_wide)
        multiply_wide(call, b, panels, first, sums, thread);
    else
        layer->loops->clipped->multiply(&b->clipped, panels, &first, &sums);
    if (layer->has_row_zeros) layer->loops->subtract_products(&sums, b->zeros, layer->weight_sums + column);
    if (layer->w_zeros) layer->loops->subtract_products(&sums, b->totals, layer->w_zeros + column);
    sg_finish_block(call, &layer->epilogue, &sums, b->first, column);
}

/* An item is one block of columns for one band. */
static void multiply_blocks(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const clipped_plan *plan = call->task->plan;
    band *b = (band *)sg_cpu_space_at(call, plan->state, range.thread);
    for (int64_t item = range.begin; item < range.end; item++) {
        int64_t block = item % plan->blocks;
        if (block == 0 || (item == range.begin && !range.continues))
            stage_band(call, item / plan->blocks, b, range.thread);
        multiply_block(call, b, block * plan->block_width, range.thread);
    }
}

static sg_error *run_clipped(const sg_cpu_call *call) {
    sg_run_items(call, multiply_blocks);
    return NULL;
}

/* ---- Planning ---- */

bool sg_int_layer_clips(const sg_int_layer *layer) {
    return layer->loops->clipped && layer->groups == 1 && layer->inputs >= FEWEST_INPUTS &&
           layer->outputs >= FEWEST_OUTPUTS && layer->inputs * layer->taps <= MOST_TERMS;
}

sg_error *sg_build_int_clipped(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_int_layer *layer) {
    SG_CPU_PLAN(clipped_plan, plan);
    int64_t terms = layer->inputs * layer->taps, width = SG_BLOCK_VECTORS * layer->loops->lanes;
    *plan = (clipped_plan){*layer,
                           .terms = terms,
                           sg_round_up(terms, SG_CLIPPED_GROUP),
                           width,
                           sg_ceil_div(layer->outputs, width),
                           sg_shape_count(&task->out->shape) / layer->outputs};
    sg_int_layer_wants_channels(task, &plan->layer);
    task->threads = sg_threads_for(planner->target.threads, task->cycles);
    int64_t most = sg_min(sg_max(BAND_BYTES / terms, LEAST_BAND_ROWS), MOST_BAND_ROWS);
    /* Threads divide the rows where there are enough, since each then reads mostly what it wrote itself. */
    int64_t parts =
        sg_min(task->threads, sg_max(plan->rows / LEAST_BAND_ROWS, sg_ceil_div(task->threads, plan->blocks)));
    plan->bands = sg_min(sg_round_up(sg_ceil_div(plan->rows, most), parts), plan->rows);
    plan->band_rows = sg_ceil_div(plan->rows, plan->bands);
    task->item_count = plan->bands * plan->blocks;
    plan->state = sg_cpu_reserve_private(task, 1, sizeof(band));
    plan->sums = sg_cpu_reserve_private(task, plan->band_rows * width, sizeof(int32_t));
    plan->codes = sg_cpu_reserve_private(task, plan->band_rows * plan->padded_terms, sizeof(int16_t));
    plan->excesses = sg_cpu_reserve_private(task, excess_capacity(plan, plan->band_rows), sizeof(sg_excess));
    plan->patch = sg_cpu_reserve_private(task, terms, 1);
    plan->wide_panels = sg_cpu_reserve_private(task, panel_bytes(plan, width), sizeof(int16_t));
    task->implementation =
        task->node->prim == SG_PRIM_INT_CONV ? "int8 conv, clipped" : "int8 dense, clipped";
    task->run = run_clipped;
    return sg_hold_int_weights(planner, task, "clipped panels",
                               SG_ALIGNMENT + panel_bytes(plan, layer->outputs), pack_weights, plan,
                               (const void **)&plan->packed);
}
