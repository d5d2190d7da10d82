/* Integer convolutions and matrix products. oneDNN only multiplies unsigned bytes by signed ones into 32-bit
 * sums. The padding, the zero points and the epilogue are as in our own kernels, and so are the results. */
#include <string.h>

#include "codegen/cpu/kernels/narrow/layer.h"
#include "codegen/cpu/kernels/narrow/narrow.h"
#include "codegen/cpu/onednn/layers/conv.h"
#include "codegen/cpu/onednn/onednn.h"

/* Some of oneDNN's code passes the sums through float32, which holds every integer up to this one. */
enum { LARGEST_EXACT_SUM = 1 << 24, CORRECTED_ROWS = 64 };

typedef struct integer_product {
    union {
        sg_onednn_convolution conv;
        struct {
            sg_onednn_matmul matmul;
            int64_t band_rows;
        };
    };
    sg_int_layer layer;
    sg_window window; /* without the padding, which the staged image has */
} integer_product;

/* ---- Running ---- */

static sg_staged_band staged_band(const integer_product *p, const sg_onednn_band *band) {
    const sg_window_bands *b = &p->conv.bands;
    int64_t pixels = p->window.rank ? band->shape.images * band->shape.source_rows *
                                          sg_shape_product(&b->x, 3 + b->axis, b->x.rank)
                                    : band->positions;
    return (sg_staged_band){band->source, band->source + pixels * p->layer.staged.channels};
}

static const char *stage_source(const sg_cpu_call *call, const sg_onednn_product *product,
                                const sg_onednn_band *band, int thread) {
    const integer_product *p = (const integer_product *)product;
    if (!p->layer.staged.is_copy) return call->in[0] + band->source;
    sg_stage_band(call, &p->layer, staged_band(p, band), thread);
    return sg_cpu_space_at(call, p->layer.staged.space, thread);
}

/* With zero points in the weights, a row's terms are adjacent in `x`. */
static void finish_sums(const sg_cpu_call *call, const sg_onednn_product *product, const char *x,
                        sg_tile_place tile, void *data) {
    const sg_int_layer *layer = &((const integer_product *)product)->layer;
    sg_first_sums first = sg_int_first_sums(call, layer, tile.column);
    for (int64_t done = 0; done < tile.positions; done += CORRECTED_ROWS) {
        sg_sums sums = {(int32_t *)data + done * tile.columns, tile.columns,
                        sg_min(CORRECTED_ROWS, tile.positions - done), tile.columns};
        int32_t by_row[CORRECTED_ROWS];
        if (first.offsets || first.weight_sums) layer->loops->add_first_sums(&sums, &first);
        sg_subtract_row_zeros(call, layer, &sums, tile.position + done, tile.column, by_row);
        for (int64_t i = 0; layer->w_zeros && i < sums.m; i++)
            by_row[i] = layer->loops->sum(x + (done + i) * layer->inputs, layer->inputs);
        if (layer->w_zeros) layer->loops->subtract_products(&sums, by_row, layer->w_zeros + tile.column);
        sg_finish_block(call, &layer->epilogue, &sums, tile.position + done, tile.column);
    }
}

static sg_onednn_band rows_at(const sg_onednn_product *product, int64_t index) {
    const integer_product *p = (const integer_product *)product;
    int64_t row = index * p->band_rows, rows = sg_min(p->band_rows, p->layer.images - row);
    return (sg_onednn_band){{rows}, row, rows, row * p->layer.inputs};
}

/* ---- Planning ---- */

static int64_t cut_rows(sg_onednn_product *product, int64_t positions) {
    integer_product *p = (integer_product *)product;
    p->band_rows = sg_even_part(p->layer.images, positions, 2);
    return sg_ceil_div(p->layer.images, p->band_rows);
}

static sg_error *take_matrices(const sg_cpu_planner *planner, sg_cpu_task *task, integer_product *p,
                               sg_onednn_tiling tiling) {
    sg_onednn_product *product = &p->matmul.product;
    p->matmul = sg_onednn_plain_matmul(p->layer.inputs, p->layer.outputs);
    product->factors = SG_UINT8;
    product->block_columns = sg_onednn_block_columns(p->layer.outputs, p->layer.inputs);
    product->weights = (sg_onednn_weights){task->node->inputs[SG_NARROW_W], 1, {product->block_columns}};
    tiling.product = product;
    tiling.depth = p->layer.inputs;
    tiling.cut = cut_rows;
    tiling.band_at = rows_at;
    return sg_onednn_take(planner, task, tiling);
}

/* `x` gets the shape of what oneDNN reads. */
static sg_error *plan_source(sg_cpu_task *task, integer_product *p, sg_shape *x) {
    sg_int_layer *layer = &p->layer;
    int64_t size[SG_MAX_SPATIAL];
    bool fits = !layer->x_flip;
    for (int i = 0; i < SG_MAX_SPATIAL; i++) {
        const sg_window_axis *axis = &layer->axes[i];
        size[i] = (axis->y_size - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
        fits &= axis->pad == 0 && size[i] <= axis->x_size && axis->x_size - size[i] < axis->stride;
    }
    *x = task->in->shape;
    if (fits) return NULL;
    for (int i = 0; i < p->window.rank; i++) x->dim[2 + i] = size[SG_MAX_SPATIAL - p->window.rank + i];
    return sg_plan_staging(task, layer, size, false);
}

static bool has_exact_sums(const sg_int_layer *layer) {
    bool has_adjacent_terms = layer->groups == 1 && layer->taps == 1;
    for (int i = 0; i < SG_MAX_SPATIAL; i++) has_adjacent_terms &= layer->axes[i].stride == 1;
    return layer->largest_sum * UINT8_MAX <= LARGEST_EXACT_SUM && (!layer->w_zeros || has_adjacent_terms);
}

static sg_error *build_integers(const sg_cpu_planner *planner, sg_cpu_task *task) {
    integer_product *p = SG_NEW(planner->target.arena, integer_product, 1);
    if (!p) return sg_out_of_memory();
    bool is_conv = task->node->prim == SG_PRIM_INT_CONV;
    sg_cpu_restage_channels_last(task->in, task->in->dtype);
    SG_TRY(sg_int_layer_create(planner, task, &p->layer));
    if (!has_exact_sums(&p->layer)) return NULL;
    if (is_conv) p->window = task->node->attrs.conv.window;
    memset(p->window.pad_begin, 0, sizeof p->window.pad_begin);
    memset(p->window.pad_end, 0, sizeof p->window.pad_end);
    sg_shape x;
    SG_TRY(plan_source(task, p, &x));
    if (sg_shape_count(&x) > INT32_MAX / 4) return NULL;
    task->threads = sg_threads_for(planner->target.threads, task->cycles);
    sg_onednn_tiling tiling = {.column_axis = 1, .source = stage_source, .finish = finish_sums};
    SG_TRY(is_conv ? sg_onednn_take_conv(planner, task, &p->conv, SG_UINT8, &p->window, x, tiling)
                   : take_matrices(planner, task, p, tiling));
    if (!task->implementation || !p->layer.staged.is_copy) return NULL;
    /* No band is longer than the first. */
    sg_onednn_band first = is_conv ? sg_window_band_at(&p->conv.bands, 0) : rows_at(&p->matmul.product, 0);
    sg_reserve_band(task, &p->layer, staged_band(p, &first).end);
    return NULL;
}

/* The loops of processors without VNNI stage 16-bit values, and there oneDNN would saturate anyway. */
static sg_cpu_offer offer_integers(const sg_cpu_planner *planner, const sg_node *node) {
    bool is_conv = node->prim == SG_PRIM_INT_CONV;
    if (planner->narrow->depth != SG_WORD_BYTES || !sg_onednn_takes_sizes(planner, node) ||
        (is_conv && !sg_onednn_takes_window(&node->attrs.conv.window)))
        return (sg_cpu_offer){0};
    const sg_cpu_costs *costs = planner->costs;
    sg_cpu_offer own = sg_cpu_int_product.offer(planner, node);
    return (sg_cpu_offer){true, own.cycles * costs->onednn_integer_time + costs->onednn_call,
                          SG_LAYOUT_CHANNELS_LAST, SG_LAYOUT_UNIT_CHANNELS, .handicap = costs->onednn_step};
}

const sg_cpu_kernel sg_onednn_integers = {"onednn", offer_integers, build_integers, .is_library = true};
