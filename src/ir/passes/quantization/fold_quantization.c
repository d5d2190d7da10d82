/* A product of dequantised tensors becomes a product of their codes, which the scales then follow. Pooling
 * and look-ups move in front of a dequantisation, and a quantisation that only undoes one is dropped.
 * Patterns are matched in the new IR, so that each of these finds what an earlier one has left. */
#include <math.h>

#include "ir/passes/quantization/forms.h"
#include "ir/passes/quantization/ranges.h"
#include "ir/passes/rewrite.h"

/* Kernels copy an image with its padding, and give each group whole vectors. */
enum { MOST_PADDED_POSITIONS = 1 << 16, FEWEST_GROUP_WEIGHTS = 16 };

static sg_value emit_narrow(sg_rewrite *rw, sg_prim prim, sg_prim_attrs attrs, const sg_value *inputs) {
    sg_node node = {prim, .input_count = SG_NARROW_INPUT_COUNT, .operand_start = SG_NARROW_INPUT_COUNT,
                    .inputs = inputs, .attrs = attrs};
    return sg_emit(rw->b, &node, NULL);
}

static bool match_weights(sg_rewrite *rw, sg_value value, sg_quantized *found) {
    return (rw->passes & SG_PASS_FOLD_HALF_WEIGHTS ? sg_match_narrow : sg_match_dequantize)(rw->b, value,
                                                                                            found);
}

/* ---- Integer products ---- */

/* Leaves one scale and zero point for each position of `axis`, or with -1 for the whole tensor. The zero
 * point gets the codes' dtype. `largest` gets a bound on the codes' distance from it. */
static bool gather_parameters(sg_builder *b, sg_quantized *q, int axis, double *largest) {
    sg_dtype dtype = sg_dtype_of(b, q->codes);
    sg_interval codes = sg_dtype_interval(dtype), zeros = sg_interval_of(sg_builder_ir(b), q->zero);
    if (!sg_interval_within(zeros, codes)) return false;
    *largest = fmax(codes.high - zeros.low, zeros.high - codes.low);
    sg_shape whole = sg_shape_of(b, q->codes), blocks = whole;
    for (int i = 0; i < blocks.rank; i++)
        if (i != axis) blocks.dim[i] = 1;
    q->zero = sg_parameter_by_block(b, q->zero, whole, blocks);
    if (q->zero == SG_NO_VALUE) return false;
    q->zero = sg_cast(b, q->zero, dtype);
    if (q->scale == SG_NO_VALUE) return true;
    q->scale = sg_parameter_by_block(b, q->scale, whole, blocks);
    return q->scale != SG_NO_VALUE;
}

static bool suits_integers(const sg_conv_attrs *conv, const sg_shape *weights, bool is_float32) {
    double padded = 1;
    for (int i = 0; i < conv->window.rank; i++)
        padded *= 1 + (double)conv->window.pad_begin[i] + (double)conv->window.pad_end[i];
    int64_t group_weights = weights->dim[0] / conv->groups * weights->dim[1];
    bool has_tiny_groups = conv->groups > 1 && group_weights > 1 && group_weights < FEWEST_GROUP_WEIGHTS;
    return padded <= MOST_PADDED_POSITIONS && !(has_tiny_groups && is_float32);
}

/* Zeros that were padded around the dequantised input become the window's padding. */
static sg_value without_padding(sg_rewrite *rw, sg_value x, sg_window *window) {
    sg_node view = *sg_ir_producer(rw->fresh, x);
    bool permuted = view.prim == SG_PRIM_PERMUTE;
    sg_value inner = sg_absorb_padding(rw->fresh, x, window);
    return permuted && inner != x ? sg_permute(rw->b, inner, view.attrs.permute.order) : inner;
}

static sg_value integer_product(sg_rewrite *rw, const sg_node *node, sg_quantized w) {
    sg_builder *b = rw->b;
    bool is_conv = node->prim == SG_PRIM_CONV;
    sg_prim_attrs attrs = node->attrs;
    sg_dtype dtype = sg_ir_type(rw->ir, node->first_output)->dtype;
    sg_shape weights = sg_shape_of(b, w.codes);
    sg_value input = rw->renamed[node->inputs[0]];
    if (is_conv) input = without_padding(rw, input, &attrs.conv.window);
    sg_quantized x;
    double largest_x = 0, largest_w = 0;
    if (!sg_match_dequantize(b, input, &x) ||
        (is_conv && !suits_integers(&attrs.conv, &weights, dtype == SG_FLOAT32)) ||
        !gather_parameters(b, &x, is_conv ? -1 : 0, &largest_x) ||
        !gather_parameters(b, &w, !is_conv, &largest_w))
        return SG_NO_VALUE;
    int64_t outputs = weights.dim[!is_conv], terms = sg_shape_count(&weights) / outputs;
    if (largest_x * largest_w * (double)terms > INT32_MAX) return SG_NO_VALUE;
    if (is_conv) {
        x.zero = sg_reshape(b, x.zero, SG_SCALAR_SHAPE);
        w.zero = sg_reshape(b, w.zero, SG_SHAPE(outputs));
    }
    sg_value y = emit_narrow(rw, is_conv ? SG_PRIM_INT_CONV : SG_PRIM_INT_MATMUL, attrs,
                             (sg_value[]){x.codes, w.codes, w.zero, x.zero});
    y = sg_cast(b, y, dtype);
    if (w.scale != SG_NO_VALUE) y = sg_mul(b, y, sg_along_axis(b, w.scale, y, 1));
    return x.scale == SG_NO_VALUE ? y : sg_mul(b, y, x.scale);
}

/* ---- Products with narrow weights alone ---- */

/* A small matrix stays in the cache whatever its dtype. Kernels read two rows at a time. */
enum { FEWEST_NARROW_WEIGHTS = 1 << 12, SHORTEST_BLOCK = 16 };

static sg_value weight_only_product(sg_rewrite *rw, const sg_node *node, sg_quantized w) {
    sg_builder *b = rw->b;
    sg_dtype dtype = sg_ir_type(rw->ir, node->first_output)->dtype;
    sg_shape whole = sg_shape_of(b, w.codes);
    if (w.scale == SG_NO_VALUE) w.scale = sg_scalar(b, SG_FLOAT32, 1);
    if (sg_builder_failed(b)) return SG_NO_VALUE;
    int64_t block =
        sg_min(sg_parameter_block_size(b, w.scale, whole, 0), sg_parameter_block_size(b, w.zero, whole, 0));
    if (!sg_dtype_is_float(dtype) || dtype == SG_FLOAT64 || sg_shape_count(&whole) < FEWEST_NARROW_WEIGHTS ||
        block < SHORTEST_BLOCK || block % 2)
        return SG_NO_VALUE;
    sg_shape blocks = SG_SHAPE(whole.dim[0] / block, whole.dim[1]);
    sg_value scale = sg_parameter_by_block(b, w.scale, whole, blocks),
             zero = sg_parameter_by_block(b, w.zero, whole, blocks);
    if (scale == SG_NO_VALUE || zero == SG_NO_VALUE) return SG_NO_VALUE;
    sg_interval codes = sg_interval_of(rw->fresh, w.codes);
    bool nibbles = sg_dtype_is_byte(sg_dtype_of(b, w.codes)) && codes.high - codes.low < 16;
    if (nibbles) {
        w.codes =
            sg_cast(b, codes.low ? sg_with_scalar(b, SG_FN_SUB, w.codes, codes.low) : w.codes, SG_UINT8);
        zero = sg_with_scalar(b, SG_FN_SUB, zero, codes.low);
    }
    sg_value x = sg_cast(b, rw->renamed[node->inputs[0]], SG_FLOAT32);
    return sg_cast(b,
                   emit_narrow(rw, SG_PRIM_DEQUANT_MATMUL, (sg_prim_attrs){.dequant = {nibbles}},
                               (sg_value[]){x, w.codes, zero, scale}),
                   dtype);
}

static sg_value fold_product(sg_rewrite *rw, const sg_node *node) {
    const sg_shape *result = &sg_ir_type(rw->ir, node->first_output)->shape;
    bool is_matmul = node->prim == SG_PRIM_MATMUL;
    sg_value weights = rw->renamed[node->inputs[1]];
    if (!sg_is_constant(rw->ir, node->inputs[1]) || (is_matmul && result->rank != 2)) return SG_NO_VALUE;
    sg_quantized w;
    if (!match_weights(rw, weights, &w)) return SG_NO_VALUE;
    sg_value y = sg_dtype_is_byte(sg_dtype_of(rw->b, w.codes)) ? integer_product(rw, node, w) : SG_NO_VALUE;
    return y == SG_NO_VALUE && is_matmul ? weight_only_product(rw, node, w) : y;
}

/* ---- Between the products ---- */

/* Dequantising by such a scale keeps the codes' order, and dividing by it restores them. */
static bool is_ordinary_scale(const sg_rewrite *rw, sg_value scale) {
    return scale != SG_NO_VALUE && sg_rank_of(rw->b, scale) == 0 &&
           sg_interval_within(sg_interval_of(rw->fresh, scale), (sg_interval){0x1p-100, 0x1p100});
}

static sg_value pool_codes(sg_rewrite *rw, const sg_node *node) {
    const sg_window *window = &node->attrs.pool.window;
    for (int i = 0; i < window->rank; i++)
        if (sg_max(window->pad_begin[i], window->pad_end[i]) >= window->size[i]) return SG_NO_VALUE;
    sg_quantized x;
    if (node->attrs.pool.kind != SG_POOL_MAX ||
        !sg_match_dequantize(rw->b, rw->renamed[node->inputs[0]], &x) || !is_ordinary_scale(rw, x.scale) ||
        sg_rank_of(rw->b, x.zero) > 0)
        return SG_NO_VALUE;
    x.codes = sg_pool(rw->b, x.codes, &node->attrs.pool);
    return sg_emit_dequantize(rw->b, &x);
}

/* The rows that `gather` picks, of a table's scales or zero points. */
static sg_value look_up_parameter(sg_builder *b, sg_value parameter, sg_value rows, sg_shape result) {
    if (sg_rank_of(b, parameter) == 0) return parameter;
    sg_shape whole = sg_shape_of(b, parameter);
    int64_t block = sg_parameter_block_size(b, parameter, whole, 1), blocks = whole.dim[1] / block;
    parameter = sg_parameter_by_block(b, parameter, whole, SG_SHAPE(whole.dim[0], blocks));
    parameter = sg_insert_axis(b, sg_gather(b, parameter, rows, 0), 2);
    return sg_reshape(b, sg_broadcast(b, parameter, SG_SHAPE(result.dim[0], blocks, block)), result);
}

static sg_value look_up_codes(sg_rewrite *rw, const sg_node *node) {
    const sg_type *result = sg_ir_type(rw->ir, node->first_output);
    sg_quantized table;
    if (result->shape.rank != 2 || node->attrs.along.axis != 0 || result->dtype != SG_FLOAT32 ||
        !sg_is_constant(rw->ir, node->inputs[0]) || !match_weights(rw, rw->renamed[node->inputs[0]], &table))
        return SG_NO_VALUE;
    sg_value rows = sg_unbroadcast(rw->fresh, rw->renamed[node->inputs[1]]);
    if (sg_dim_of(rw->b, rows, 1) != 1) return SG_NO_VALUE;
    rows = sg_broadcast(rw->b, rows, SG_SHAPE(result->shape.dim[0], 1));
    table.codes = sg_gather(rw->b, table.codes, rows, 0);
    table.zero = look_up_parameter(rw->b, table.zero, rows, result->shape);
    if (table.scale != SG_NO_VALUE) table.scale = look_up_parameter(rw->b, table.scale, rows, result->shape);
    return sg_emit_dequantize(rw->b, &table);
}

static bool are_one_number(const sg_rewrite *rw, sg_value first, sg_value second) {
    sg_interval range = sg_interval_of(rw->fresh, first);
    return range.low == range.high && sg_interval_within(sg_interval_of(rw->fresh, second), range);
}

static sg_value without_round_trip(sg_rewrite *rw, sg_value value) {
    sg_quantized after, before;
    sg_value real = SG_NO_VALUE;
    sg_dtype dtype = sg_dtype_of(rw->b, value);
    bool undoes = sg_match_quantize(rw->b, value, &after, &real) &&
                  sg_match_dequantize(rw->b, real, &before) && sg_dtype_of(rw->b, before.codes) == dtype &&
                  is_ordinary_scale(rw, before.scale) && are_one_number(rw, before.scale, after.scale) &&
                  are_one_number(rw, before.zero, after.zero) &&
                  sg_interval_within(sg_interval_of(rw->fresh, before.zero), sg_dtype_interval(dtype));
    return undoes ? before.codes : value;
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if (node->output_count != 1 || sg_is_constant(rw->ir, node->first_output)) return false;
    const sg_type *type = sg_ir_type(rw->ir, node->first_output);
    if (node->prim == SG_PRIM_MAP && sg_dtype_is_byte(type->dtype)) {
        sg_emit_copy(rw->b, rw->ir, node, rw->renamed);
        return sg_replace(rw, node, without_round_trip(rw, rw->renamed[node->first_output]));
    }
    if (node->expr.count || sg_shape_count(&type->shape) == 0) return false;
    sg_value value = node->prim == SG_PRIM_MATMUL || node->prim == SG_PRIM_CONV ? fold_product(rw, node)
                     : node->prim == SG_PRIM_GATHER                             ? look_up_codes(rw, node)
                     : node->prim == SG_PRIM_POOL                               ? pool_codes(rw, node)
                                                                                : SG_NO_VALUE;
    return value != SG_NO_VALUE && sg_replace(rw, node, value);
}

const sg_rewriter sg_fold_quantization = {"fold-quantization", .replace = replace,
                                          .applies = sg_has_narrow_values};
