/* An integer convolution or matrix product, as a product that reads each pixel's patch in place. A patch is a
 * list of segments: the taps, or the rows of the window where its taps are adjacent. */
#include "codegen/cpu/kernels/narrow/layer.h"
#include "codegen/cpu/kernels/narrow/narrow.h"

enum { DEEP, DOWN, ACROSS };
enum {
    BLOCK_ROWS = 10 * SG_TILE_ROWS,
    FEW_CHANNELS = 4,         /* are read as planes, since an image arrives so */
    CACHED_BYTES = 256 << 10, /* of one factor stay in a core's own cache while the other passes */
};
static const double cycles_per_result = 0.15, cycles_per_weight = 0.1, clipped_share = 0.6;

typedef struct product_plan {
    sg_int_layer layer;
    bool by_plane;
    int64_t joined_taps; /* in one segment */
    int64_t segment_count, segment_terms, segment_steps;
    const int64_t *segments;
    bool is_evenly_spaced; /* the patches are, as in a pointwise layer, so all blocks have these offsets */
    int64_t even_patches[BLOCK_ROWS];
    const char *weights;
    int64_t column_bytes, group_bytes;     /* of those */
    int64_t rows, row_blocks, band_blocks; /* a band has so many blocks of rows */
    int64_t block_width, group_blocks;     /* a block of columns lies within one group */
    bool keeps_weights; /* within a band, neighbouring items share their columns and not their rows */
    sg_cpu_space sums;
} product_plan;

static bool joins_taps(const sg_node *node) {
    const sg_conv_attrs *conv = &node->attrs.conv;
    return node->prim == SG_PRIM_INT_CONV && conv->groups == 1 &&
           conv->window.dilation[conv->window.rank - 1] == 1;
}

static bool reads_planes(const sg_cpu_planner *planner, const sg_node *node) {
    const sg_window *window = &node->attrs.conv.window;
    return joins_taps(node) && sg_cpu_shape(planner, node->inputs[0])->dim[1] < FEW_CHANNELS &&
           window->size[window->rank - 1] > 1;
}

static void pack_weights(const void *context, const void *dense, void *packed) {
    const product_plan *plan = context;
    const sg_int_layer layer = plan->layer;
    const int64_t depth = layer.loops->depth, shift = depth / 2,
                  plane_segments = layer.taps / plan->joined_taps;
    const int64_t channels = plan->by_plane ? 1 : layer.inputs;
    for (int64_t group = 0; group < layer.groups; group++)
        for (int64_t column = 0; column < layer.outputs; column += layer.loops->lanes) {
            sg_panel_place place = sg_place_in_panels(layer.loops, layer.outputs,
                                                      plan->segment_count * plan->segment_steps, column);
            int64_t count = sg_min(layer.loops->lanes, layer.outputs - column),
                    output = group * layer.outputs + column;
            int8_t *first = (int8_t *)packed + group * plan->group_bytes + place.first * depth;
            for (int64_t s = 0; s < plan->segment_count; s++)
                for (int64_t t = 0, term = s * plan->segment_steps * depth; t < plan->joined_taps; t++)
                    for (int64_t c = 0, tap = s % plane_segments * plan->joined_taps + t,
                                 plane = s / plane_segments;
                         c < channels; c++, term++) {
                        int8_t *to = first + (term >> shift) * place.step * depth + (term & (depth - 1));
                        for (int64_t j = 0; j < count; j++)
                            to[j * depth] = sg_int_weight(&layer, dense, output + j, plane + c, tap);
                    }
        }
}

/* ---- Running ---- */

/* Blocks are as equal as can be, so that a thread gets the same part of the image in each layer. */
static int64_t first_row_of(const product_plan *plan, int64_t block) {
    return plan->rows / plan->row_blocks * block + plan->rows % plan->row_blocks * block / plan->row_blocks;
}

/* The offsets in the staged image of the patches of `count` rows. */
static void find_patches(const sg_int_layer *layer, int64_t row, int64_t count, int64_t *patches) {
    const sg_staged_image *s = &layer->staged;
    int64_t position[SG_MAX_SPATIAL], step[SG_MAX_SPATIAL];
    for (int i = ACROSS; i >= 0; i--) {
        position[i] = row % layer->axes[i].y_size;
        row /= layer->axes[i].y_size;
        step[i] = layer->axes[i].y_size > 1 ? layer->axes[i].stride * s->stride[i] : 0;
    }
    for (int64_t done = 0; done < count;) {
        int64_t patch = row * s->image_stride + position[DEEP] * step[DEEP] + position[DOWN] * step[DOWN];
        int64_t run = sg_min(count - done, layer->axes[ACROSS].y_size - position[ACROSS]);
        for (int64_t i = 0; i < run; i++) patches[done++] = patch + (position[ACROSS] + i) * step[ACROSS];
        int axis = ACROSS;
        do position[axis--] = 0;
        while (axis >= 0 && ++position[axis] == layer->axes[axis].y_size);
        row += axis < 0;
    }
}

/* What the rows from `begin` to `end` read. */
static sg_staged_band staged_rows(const sg_int_layer *layer, int64_t begin, int64_t end) {
    sg_staged_band bytes = {0};
    find_patches(layer, begin, 1, &bytes.begin);
    find_patches(layer, end - 1, 1, &bytes.end);
    for (int i = 0; i < SG_MAX_SPATIAL; i++)
        bytes.end += (layer->axes[i].size - 1) * layer->axes[i].dilation * layer->staged.stride[i];
    bytes.end += layer->staged.stride[ACROSS];
    return bytes;
}

static sg_staged_band staged_band(const product_plan *plan, int64_t band) {
    return staged_rows(&plan->layer, first_row_of(plan, band * plan->band_blocks),
                       first_row_of(plan, (band + 1) * plan->band_blocks));
}

/* Zero points that sg_first_sums cannot express. */
static void subtract_zero_points(const sg_cpu_call *call, const sg_integer_product *product, int64_t row,
                                 int64_t column) {
    const product_plan *plan = call->task->plan;
    const sg_int_layer *layer = &plan->layer;
    int32_t by_row[BLOCK_ROWS];
    sg_subtract_row_zeros(call, layer, &product->sums, row, column, by_row);
    if (!layer->w_zeros) return;
    for (int64_t i = 0; i < product->sums.m; i++) {
        by_row[i] = 0;
        for (int64_t s = 0; s < plan->segment_count; s++)
            by_row[i] +=
                layer->loops->sum(product->x + product->rows[i] + plan->segments[s], plan->segment_terms);
    }
    layer->loops->subtract_products(&product->sums, by_row, layer->w_zeros + column);
}

/* The rows that a thread works on. */
typedef struct row_block {
    int64_t index, group, first, count;
    const char *x;
    const int64_t *patches; /* their offsets from x */
    int64_t found[BLOCK_ROWS];
} row_block;

/* `image` is the address of the offset `origin`. */
static void find_rows(const product_plan *plan, const char *image, int64_t origin, row_block *rows) {
    const sg_int_layer *layer = &plan->layer;
    int64_t *found = rows->found;
    find_patches(layer, rows->first, plan->is_evenly_spaced ? 1 : rows->count, found);
    rows->x = image + (found[0] - origin + rows->group * layer->inputs * layer->staged.element_bytes);
    rows->patches = plan->is_evenly_spaced ? plan->even_patches : found;
    for (int64_t i = plan->is_evenly_spaced ? 0 : rows->count - 1; i >= 0; i--) found[i] -= found[0];
}

static void multiply_block(const sg_cpu_call *call, const row_block *rows, int64_t in_group, int thread) {
    const product_plan *plan = call->task->plan;
    const sg_int_layer *layer = &plan->layer;
    int64_t column = rows->group * layer->outputs + in_group,
            n = sg_min(plan->block_width, layer->outputs - in_group);
    const char *panels = plan->weights + rows->group * plan->group_bytes + in_group * plan->column_bytes;
    /* The items that share these weights each prefetch a part of the next ones. */
    int64_t block_bytes = plan->block_width * plan->column_bytes, turn = rows->index % plan->band_blocks;
    int64_t share = plan->keeps_weights ? block_bytes / plan->band_blocks : turn == 0 ? block_bytes : 0;
    sg_integer_product product = {{(int32_t *)sg_cpu_space_at(call, plan->sums, thread),
                                   sg_round_up(n, layer->loops->lanes), rows->count, n},
                                  rows->x,
                                  rows->patches,
                                  plan->segments,
                                  plan->segment_count,
                                  plan->segment_steps * SG_WORD_BYTES,
                                  panels,
                                  .first = sg_int_first_sums(call, layer, column),
                                  .ahead = (uintptr_t)panels + (uintptr_t)(block_bytes + turn * share),
                                  .ahead_bytes = in_group + n < layer->outputs ? share : 0};
    layer->loops->multiply(&product);
    subtract_zero_points(call, &product, rows->first, column);
    sg_finish_block(call, &layer->epilogue, &product.sums, rows->first, column);
}

static void multiply_blocks(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const product_plan *plan = call->task->plan;
    const sg_int_layer *layer = &plan->layer;
    const char *image =
        layer->staged.is_copy ? sg_cpu_space_at(call, layer->staged.space, range.thread) : call->in[0];
    int64_t column_blocks = layer->groups * plan->group_blocks,
            band_items = plan->band_blocks * column_blocks;
    sg_staged_band staged = {0};
    row_block rows = {-1, -1};
    for (int64_t item = range.begin; item < range.end; item++) {
        int64_t band = item / band_items, place = item % band_items;
        if (layer->staged.is_copy && (place == 0 || item == range.begin)) {
            staged = staged_band(plan, band);
            if (place == 0 || !range.continues) sg_stage_band(call, layer, staged, range.thread);
        }
        int64_t column_block = plan->keeps_weights ? place / plan->band_blocks : place % column_blocks;
        int64_t index = band * plan->band_blocks +
                        (plan->keeps_weights ? place % plan->band_blocks : place / column_blocks);
        if (index != rows.index || column_block / plan->group_blocks != rows.group) {
            rows.index = index;
            rows.group = column_block / plan->group_blocks;
            rows.first = first_row_of(plan, index);
            rows.count = first_row_of(plan, index + 1) - rows.first;
            find_rows(plan, image, staged.begin, &rows);
        }
        multiply_block(call, &rows, column_block % plan->group_blocks * plan->block_width, range.thread);
    }
}

void sg_int_product_rows(const sg_cpu_call *call, int64_t begin, int64_t end, int thread) {
    const product_plan *plan = call->task->plan;
    const sg_int_layer *layer = &plan->layer;
    const char *image = call->in[0];
    sg_staged_band staged = {0};
    if (layer->staged.is_copy) {
        staged = staged_rows(layer, begin, end);
        sg_stage_band(call, layer, staged, thread);
        image = sg_cpu_space_at(call, layer->staged.space, thread);
    }
    row_block rows;
    rows.group = 0;
    int64_t blocks = sg_ceil_div(end - begin, BLOCK_ROWS);
    for (rows.index = 0, rows.first = begin; rows.index < blocks; rows.index++, rows.first += rows.count) {
        rows.count = (end - rows.first) / (blocks - rows.index);
        find_rows(plan, image, staged.begin, &rows);
        for (int64_t column = 0; column < layer->outputs; column += plan->block_width)
            multiply_block(call, &rows, column, thread);
    }
}

static sg_error *run_product(const sg_cpu_call *call) {
    sg_run_items(call, multiply_blocks);
    return NULL;
}

/* ---- Planning ---- */

static sg_cpu_offer offer_product(const sg_cpu_planner *planner, const sg_node *node) {
    const sg_shape *y = sg_cpu_shape(planner, node->first_output);
    int64_t lanes = planner->narrow->lanes,
            outputs = y->dim[1] / (node->prim == SG_PRIM_INT_CONV ? node->attrs.conv.groups : 1);
    double results = (double)sg_shape_count(y), weights = sg_cpu_elements(planner, node->inputs[SG_NARROW_W]);
    /* A group's outputs fill whole vectors. */
    results *= (double)sg_round_up(outputs, lanes) / (double)outputs;
    double products = results / (double)y->dim[1] * weights;
    return (sg_cpu_offer){
        true, products / planner->narrow->rate + cycles_per_result * results + cycles_per_weight * weights,
        reads_planes(planner, node) ? SG_LAYOUT_UNIT_LAST : SG_LAYOUT_UNIT_CHANNELS, SG_LAYOUT_UNIT_CHANNELS};
}

static sg_error *plan_image(sg_cpu_task *task, product_plan *plan) {
    sg_int_layer *layer = &plan->layer;
    const sg_view *x = task->in;
    bool fits = layer->loops->depth == SG_WORD_BYTES && !layer->x_flip && !plan->by_plane &&
                x->stride[1] == 1 && plan->segment_terms % SG_WORD_BYTES == 0 &&
                (plan->joined_taps == 1 || layer->axes[ACROSS].x_stride == layer->inputs);
    int64_t size[SG_MAX_SPATIAL];
    for (int i = 0; i < SG_MAX_SPATIAL; i++) {
        const sg_window_axis *axis = &layer->axes[i];
        size[i] = (axis->y_size - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
        fits &= axis->pad == 0 && size[i] <= axis->x_size;
    }
    if (!fits) return sg_plan_staging(task, layer, size, plan->by_plane);
    sg_skip_staging(task, layer);
    return NULL;
}

static void list_even_patches(product_plan *plan) {
    const sg_int_layer *layer = &plan->layer;
    sg_view patches = {.shape = SG_SHAPE(layer->images, 1, 1, 1, 1), .stride = {layer->staged.image_stride}};
    for (int i = 0; i < SG_MAX_SPATIAL; i++) {
        patches.shape.dim[2 + i] = layer->axes[i].y_size;
        patches.stride[2 + i] =
            layer->axes[i].y_size > 1 ? layer->axes[i].stride * layer->staged.stride[i] : 0;
    }
    int64_t step = 0;
    plan->is_evenly_spaced = sg_row_stride(&patches, &step);
    for (int64_t i = 0; i < BLOCK_ROWS; i++) plan->even_patches[i] = i * step;
}

static sg_error *list_segments(const sg_cpu_planner *planner, product_plan *plan) {
    const sg_int_layer *layer = &plan->layer;
    int64_t *segments = SG_NEW(planner->target.arena, int64_t, plan->segment_count);
    if (!segments) return sg_out_of_memory();
    for (int64_t s = 0; s < plan->segment_count; s++) {
        int64_t tap = s * plan->joined_taps;
        for (int i = ACROSS; i >= 0; tap /= layer->axes[i--].size)
            segments[s] += tap % layer->axes[i].size * layer->axes[i].dilation * layer->staged.stride[i];
        segments[s] += tap * layer->staged.plane_stride;
    }
    plan->segments = segments;
    return NULL;
}

/* Threads divide the rows where there are enough, since each then reads mostly what it wrote itself. */
static void plan_blocks(const sg_cpu_planner *planner, sg_cpu_task *task, product_plan *plan) {
    sg_int_layer *layer = &plan->layer;
    plan->rows = sg_shape_count(&task->out->shape) / task->out->shape.dim[1];
    task->threads = sg_threads_for(planner->target.threads, task->cycles);
    int64_t column_blocks = layer->groups * plan->group_blocks,
            weight_bytes = layer->groups * plan->group_bytes;
    int64_t bands = sg_ceil_div(sg_shape_count(&task->in->shape) * layer->staged.element_bytes, CACHED_BYTES);
    int64_t fewest_rows = (weight_bytes <= 2 * CACHED_BYTES ? 3 : 8) * SG_TILE_ROWS;
    int64_t parts =
        sg_min(task->threads, sg_max(plan->rows / fewest_rows, sg_ceil_div(task->threads, column_blocks)));
    bands = sg_min(sg_round_up(sg_max(bands, 1), parts), plan->rows);
    plan->band_blocks = sg_ceil_div(plan->rows, bands * BLOCK_ROWS);
    plan->row_blocks = bands * plan->band_blocks;
    plan->keeps_weights = weight_bytes > CACHED_BYTES / 2;
    task->item_count = plan->row_blocks * column_blocks;
    int64_t longest = 0;
    for (int64_t band = 0; layer->staged.is_copy && band < bands; band++) {
        sg_staged_band bytes = staged_band(plan, band);
        longest = sg_max(longest, bytes.end - bytes.begin);
    }
    if (longest) sg_reserve_band(task, layer, longest);
}

sg_error *sg_build_int_product(const sg_cpu_planner *planner, sg_cpu_task *task, int64_t chained_rows) {
    SG_CPU_PLAN(product_plan, plan);
    sg_int_layer *layer = &plan->layer;
    SG_TRY(sg_int_layer_create(planner, task, layer));
    bool clips = !chained_rows && sg_int_layer_clips(layer);
    if (clips) task->cycles *= clipped_share;
    int winograd_form = chained_rows ? 0 : sg_int_winograd_form(planner, layer, task->cycles);
    if (winograd_form) return sg_build_int_winograd(planner, task, layer, winograd_form);
    if (clips) return sg_build_int_clipped(planner, task, layer);

    const sg_narrow_loops *loops = layer->loops;
    plan->by_plane = reads_planes(planner, task->node);
    plan->joined_taps = joins_taps(task->node) ? layer->axes[ACROSS].size : 1;
    plan->segment_terms = plan->joined_taps * (plan->by_plane ? 1 : layer->inputs);
    plan->segment_count = layer->taps * layer->inputs / plan->segment_terms;
    plan->segment_steps = sg_ceil_div(plan->segment_terms, loops->depth);
    plan->column_bytes = plan->segment_count * plan->segment_steps * loops->depth;
    plan->group_bytes = sg_ceil_div(layer->outputs, loops->lanes) * loops->lanes * plan->column_bytes;
    SG_TRY(plan_image(task, plan));
    plan->block_width = SG_BLOCK_VECTORS * loops->lanes;
    plan->group_blocks = sg_ceil_div(layer->outputs, plan->block_width);
    plan->band_blocks = BLOCK_ROWS; /* for a chain, where only a call's first block prefetches */
    plan->sums = sg_cpu_reserve_private(task, BLOCK_ROWS * plan->block_width, sizeof(int32_t));
    if (!chained_rows)
        plan_blocks(planner, task, plan);
    else if (layer->staged.is_copy)
        sg_reserve_band(task, layer, staged_rows(layer, 0, chained_rows).end);
    if (task->private_bytes < 0) return sg_cpu_scratch_too_large();
    SG_TRY(list_segments(planner, plan));
    list_even_patches(plan);
    task->implementation = task->node->prim == SG_PRIM_INT_CONV ? "int8 conv" : "int8 dense";
    task->run = run_product;
    const char *packing = plan->by_plane          ? "panels by plane"
                          : plan->joined_taps > 1 ? "panels by row"
                                                  : "panels by tap";
    return sg_hold_int_weights(planner, task, packing, layer->groups * plan->group_bytes, pack_weights, plan,
                               (const void **)&plan->weights);
}

static sg_error *build_product(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return sg_build_int_product(planner, task, 0);
}

const sg_cpu_kernel sg_cpu_int_product = {"int8 product", offer_product, build_product};
