#include "cases.h"

#include "ir/values.h"

double next_uniform(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (double)(*seed >> 40) / (1 << 23) - 1;
}

/* ---- Values and their bounds ---- */

static sg_value size_of(sketch *s, sg_value x) {
    return sg_unary(s->b, SG_FN_ABS, x);
}

static sg_value plus(sketch *s, sg_value x, double term) {
    return sg_with_scalar(s->b, SG_FN_ADD, x, term);
}

static bounded exact(sketch *s, sg_value x) {
    return (bounded){x, sg_full(s->b, SG_FLOAT32, sg_shape_of(s->b, x), 0)};
}

static bounded input(sketch *s, sg_shape shape) {
    return exact(s, input_of(s->b, shape));
}

static sg_value constants(sketch *s, sg_shape shape, double centre, double spread) {
    double *values = sg_builder_scratch(s->b, (size_t)sg_shape_count(&shape), sizeof *values);
    for (int64_t i = 0; i < sg_shape_count(&shape); i++) values[i] = centre + spread * next_uniform(&s->seed);
    return floats(s->b, shape, (numbers){sg_shape_count(&shape), values});
}

static sg_value along(sketch *s, bounded x, int axis, double centre, double spread) {
    return sg_along_axis(s->b, constants(s, SG_SHAPE(sg_dim_of(s->b, x.value, axis)), centre, spread),
                         x.value, axis);
}

/* x with an exact operand. */
static bounded arithmetic(sketch *s, sg_fn fn, bounded x, sg_value operand) {
    sg_value y = sg_binary(s->b, fn, x.value, operand);
    sg_value carried = fn == SG_FN_MUL ? sg_mul(s->b, x.bound, size_of(s, operand)) : x.bound;
    return (bounded){y, sg_add(s->b, carried, size_of(s, y))};
}

static bounded batch_norm(sketch *s, bounded x, int axis, double mean) {
    x = arithmetic(s, SG_FN_SUB, x, along(s, x, axis, mean, 1));
    x = arithmetic(s, SG_FN_MUL, x, along(s, x, axis, 0.6, 0.3));
    return arithmetic(s, SG_FN_ADD, x, along(s, x, axis, 0, 1));
}

enum { RELU, CLIP, LEAKY, GELU, TANH, SILU, HARD_SWISH };

/* None of these has a slope much above 1. */
static bounded activated(sketch *s, bounded x, int kind) {
    sg_builder *b = s->b;
    sg_value y = x.value;
    if (kind == CLIP) return (bounded){sg_clamp(b, y, 0, 6), x.bound};
    if (kind == SILU) return (bounded){sg_mul(b, y, sg_unary(b, SG_FN_SIGMOID, y)), x.bound};
    if (kind == HARD_SWISH) {
        sg_value gate = sg_with_scalar(b, SG_FN_ADD, sg_with_scalar(b, SG_FN_MUL, y, 0.125), 0.5);
        return (bounded){sg_mul(b, y, sg_clamp(b, gate, 0, 1)), x.bound};
    }
    if (kind != LEAKY)
        y = sg_unary(b, kind == RELU ? SG_FN_RELU : kind == GELU ? SG_FN_GELU : SG_FN_TANH, y);
    else
        y = sg_select(b, sg_less(b, sg_scalar_like(b, y, 0), y), y, sg_with_scalar(b, SG_FN_MUL, y, 0.1));
    return (bounded){y, x.bound};
}

static sg_value factor_bound(sketch *s, bounded x) {
    return plus(s, sg_add(s->b, size_of(s, x.value), x.bound), s->least);
}

static bounded multiplied(sketch *s, bounded x, bounded y) {
    sg_value bound = sg_matmul(s->b, factor_bound(s, x), factor_bound(s, y));
    return (bounded){sg_matmul(s->b, x.value, y.value), plus(s, bound, 64 * s->least)};
}

/* ---- Products ---- */

static sg_value filters(sketch *s, sg_shape shape) {
    return constants(s, shape, 0, 0.9 / sqrt((double)sg_shape_product(&shape, 1, shape.rank)));
}

static bounded convolved(sketch *s, bounded x, sg_shape shape, int stride, int pad, int groups,
                         bool transposed) {
    sg_conv_attrs attrs = {window_of(shape.rank - 2, shape.dim[2], sg_max(stride, 1), pad),
                           sg_max(groups, 1)};
    for (int i = 0; i < attrs.window.rank; i++) attrs.window.dilation[i] = sg_max(s->c->dilation, 1);
    sg_value weights = filters(s, shape);
    __typeof__(sg_conv) *layer = transposed ? sg_deconv : sg_conv;
    sg_value bound = layer(s->b, factor_bound(s, x), plus(s, size_of(s, weights), s->least), &attrs);
    return (bounded){layer(s->b, x.value, weights, &attrs), plus(s, bound, 64 * s->least)};
}

static bounded case_layer(sketch *s, bounded x, bool transposed) {
    return convolved(s, x, s->c->weight, s->c->stride, s->c->pad, s->c->groups, transposed);
}

static bounded conv(sketch *s) {
    return activated(s, batch_norm(s, case_layer(s, input(s, s->c->data), false), 1, 0), s->c->kind);
}

static bounded deconv(sketch *s) {
    return activated(s, batch_norm(s, case_layer(s, input(s, s->c->data), true), 1, 0), s->c->kind);
}

static bounded with_residual(sketch *s, bounded y) {
    return activated(s, arithmetic(s, SG_FN_ADD, y, input_of(s->b, sg_shape_of(s->b, y.value))), s->c->kind);
}

static bounded residual_conv(sketch *s) {
    return with_residual(s, batch_norm(s, case_layer(s, input(s, s->c->data), false), 1, 0));
}

static bounded far_mean_conv(sketch *s) {
    return batch_norm(s, case_layer(s, input(s, s->c->data), false), 1, 2e4);
}

/* The scaled weights would be subnormal, on either side. */
static bounded tamed_conv(sketch *s) {
    sg_value tiny = sg_scalar(s->b, SG_FLOAT32, 3e-38);
    bounded x = input(s, s->c->data);
    return s->c->kind ? arithmetic(s, SG_FN_MUL, case_layer(s, x, false), tiny)
                      : case_layer(s, arithmetic(s, SG_FN_MUL, x, tiny), false);
}

static bounded inverted_residual(sketch *s) {
    int64_t narrow = s->c->data.dim[1], wide = s->c->weight.dim[0];
    bounded x = convolved(s, input(s, s->c->data), SG_SHAPE(wide, narrow, 1, 1), 1, 0, 1, false);
    x = activated(s, case_layer(s, x, false), LEAKY);
    return convolved(s, x, SG_SHAPE(narrow, wide, 1, 1), 1, 0, 1, false);
}

/* The case's layer, and then a maximum pool, or a depthwise and a pointwise layer. */
static bounded stem(sketch *s) {
    int64_t wide = s->c->weight.dim[0];
    bounded x = case_layer(s, input(s, s->c->data), false);
    if (s->c->kind) {
        sg_pool_attrs attrs = {window_of(2, 3, 2, 1), SG_POOL_MAX};
        return (bounded){sg_pool(s->b, x.value, &attrs), sg_pool(s->b, x.bound, &attrs)};
    }
    x = convolved(s, activated(s, x, LEAKY), SG_SHAPE(wide, 1, 3, 3), 1, 1, (int)wide, false);
    return convolved(s, activated(s, x, RELU), SG_SHAPE(5, wide, 1, 1), 1, 0, 1, false);
}

static bounded dense_layer(sketch *s, bounded x) {
    bounded y = multiplied(s, x, exact(s, sg_swap_axes(s->b, filters(s, s->c->weight), 0, 1)));
    return arithmetic(s, SG_FN_ADD, y, along(s, y, -1, 0, 1));
}

static bounded dense(sketch *s) {
    return activated(s, dense_layer(s, input(s, s->c->data)), s->c->kind);
}

static bounded sibling_layers(sketch *s) {
    bounded x = input(s, s->c->data), first = dense_layer(s, x), second = dense_layer(s, x);
    return (bounded){sg_concat(s->b, (sg_value[]){first.value, second.value}, 2, 0),
                     sg_concat(s->b, (sg_value[]){first.bound, second.bound}, 2, 0)};
}

static bounded two_inputs(sketch *s) {
    bounded x = input(s, s->c->data);
    return activated(s, multiplied(s, x, input(s, s->c->weight)), s->c->kind);
}

static sg_value row_total(sketch *s, sg_reduction kind, sg_value x, int axis) {
    return sg_reduce(s->b, kind, x, SG_AXIS(axis));
}

/* `data` is the queries' shape and `weight` that of the keys and values. With `kind`, half the keys are
 * masked.
 */
static bounded attention(sketch *s) {
    sg_builder *b = s->b;
    bounded q = input(s, s->c->data), k = input(s, s->c->weight), v = input(s, s->c->weight);
    bounded scores = multiplied(s, q, exact(s, sg_swap_axes(b, k.value, 1, 2)));
    scores = arithmetic(s, SG_FN_MUL, scores, sg_scalar(b, SG_FLOAT32, 0.25));
    if (s->c->kind) {
        sg_value visible = sg_with_scalar(b, SG_FN_LESS, along(s, scores, 2, 0, 1), 0);
        scores = (bounded){sg_select(b, visible, scores.value, sg_scalar(b, SG_FLOAT32, -INFINITY)),
                           sg_select(b, visible, scores.bound, sg_scalar(b, SG_FLOAT32, 0))};
    }
    sg_value weights = sg_softmax(b, scores.value, 2, false), own = sg_mul(b, weights, scores.bound);
    sg_value bound = sg_add(b, own, sg_mul(b, weights, row_total(s, SG_REDUCE_SUM, own, 2)));
    return multiplied(s, (bounded){weights, bound}, v);
}

/* Sequences have lengths, and what lies past one's end must not matter. */
static bounded recurrent(sketch *s) {
    sg_builder *b = s->b;
    sg_rnn_attrs attrs = {(sg_rnn_cell)s->c->kind};
    int64_t steps = s->c->data.dim[0], batch = s->c->data.dim[1], units = s->c->weight.dim[0];
    int64_t terms = units * sg_rnn_gate_count(attrs.cell);
    sg_value in[SG_RNN_INPUT_COUNT], results[3];
    in[SG_RNN_X] = input_of(b, s->c->data);
    in[SG_RNN_INPUT_WEIGHT] = filters(s, SG_SHAPE(terms, s->c->data.dim[2]));
    in[SG_RNN_INPUT_BIAS] = in[SG_RNN_HIDDEN_BIAS] = constants(s, SG_SHAPE(terms), 0, 1);
    in[SG_RNN_HIDDEN_WEIGHT] = filters(s, SG_SHAPE(terms, units));
    in[SG_RNN_FIRST_H] = constants(s, SG_SHAPE(batch, units), 0, 1);
    in[SG_RNN_FIRST_C] = attrs.cell == SG_RNN_LSTM ? in[SG_RNN_FIRST_H] : SG_NO_VALUE;
    in[SG_RNN_PROJECTION] = SG_NO_VALUE;
    in[SG_RNN_LENGTHS] = sg_with_scalar(b, SG_FN_MOD, sg_iota(b, SG_INT64, batch), (double)steps + 1);
    sg_rnn(b, in, &attrs, results);
    sg_value seen = sg_scan(b, row_total(s, SG_REDUCE_MAX, size_of(s, in[SG_RNN_X]), 2), 0);
    sg_value counts = sg_less(b, sg_iota_like(b, seen, 0), sg_along_axis(b, in[SG_RNN_LENGTHS], seen, 1));
    sg_value bound = sg_select(b, counts, plus(s, seen, 1), sg_scalar(b, SG_FLOAT32, 0));
    return (bounded){results[0], sg_broadcast(b, bound, sg_shape_of(b, results[0]))};
}

/* ---- The rest ---- */

static bounded relative(sketch *s, sg_value y) {
    return (bounded){y, size_of(s, y)};
}

static bounded far_mean(sketch *s) {
    return batch_norm(s, input(s, s->c->data), 1, 2e4);
}

static bounded function(sketch *s) {
    sg_fn fn = (sg_fn)s->c->kind;
    sg_value x = input_of(s->b, s->c->data);
    if (sg_fn_describe(fn)->operand_count == 2)
        return relative(s, sg_binary(s->b, fn, x, input_of(s->b, s->c->data)));
    sg_value y = sg_unary(s->b, fn, x);
    /* These two end in a cancellation and in an overflow, as the frameworks' do. */
    if (fn == SG_FN_GELU) return (bounded){y, size_of(s, x)};
    return (bounded){y, plus(s, size_of(s, y), fn == SG_FN_SIGMOID ? s->least : 0)};
}

/* The scores are spread so that some results are subnormal. */
static bounded softmax(sketch *s) {
    sg_builder *b = s->b;
    sg_value x = sg_add(b, input_of(b, s->c->data), constants(s, s->c->data, 0, 55));
    sg_value y = sg_softmax(b, x, 1, s->c->kind);
    return s->c->kind ? (bounded){y, plus(s, size_of(s, y), 1)} : relative(s, y);
}

/* With `kind` there is no epsilon, so a tiny row gives ordinary results. */
static bounded normalization(sketch *s) {
    sg_builder *b = s->b;
    sg_value y = sg_normalize(b, input_of(b, s->c->data), SG_AXIS(1), s->c->kind ? 0 : 1e-5);
    sg_value largest = row_total(s, SG_REDUCE_MAX, size_of(s, y), 1);
    bounded x = {y, sg_broadcast(b, plus(s, largest, s->least), s->c->data)};
    return arithmetic(s, SG_FN_MUL, x, along(s, x, 1, 1, 0.5));
}

static bounded reduction(sketch *s) {
    sg_reduction kind = (sg_reduction)s->c->kind;
    sg_value x = input_of(s->b, s->c->data), y = row_total(s, kind, x, 1);
    return kind == SG_REDUCE_SUM ? (bounded){y, row_total(s, kind, size_of(s, x), 1)} : relative(s, y);
}

static bounded running_sum(sketch *s) {
    sg_value x = input_of(s->b, s->c->data);
    return (bounded){sg_scan(s->b, x, 1), sg_scan(s->b, size_of(s, x), 1)};
}

static bounded pooling(sketch *s) {
    sg_pool_attrs attrs = {window_of(2, s->c->weight.dim[0], s->c->stride, s->c->pad),
                           (sg_pool_kind)s->c->kind};
    sg_value x = input_of(s->b, s->c->data), y = sg_pool(s->b, x, &attrs);
    return attrs.kind == SG_POOL_MAX ? exact(s, y) : (bounded){y, sg_pool(s->b, size_of(s, x), &attrs)};
}

/* Every second result lies on a pixel, and its neighbours have no weight. */
static bounded resampling(sketch *s) {
    sg_resample_attrs attrs = {{0.5, 0.5}};
    sg_value x = input_of(s->b, s->c->data);
    return (bounded){sg_resample(s->b, x, 12, 14, &attrs), sg_resample(s->b, size_of(s, x), 12, 14, &attrs)};
}

static bounded regions(sketch *s) {
    sg_roi_attrs attrs = {(sg_roi_kind)s->c->kind, .scale = 1, .samples = 2};
    sg_value x = input_of(s->b, s->c->data);
    sg_value boxes = floats(s->b, SG_SHAPE(2, 5), NUMBERS(0, 0, 0, 8, 8, 0, 1.3, 0.4, 5.5, 6.1));
    return (bounded){sg_roi_pool(s->b, x, boxes, 2, 2, &attrs),
                     sg_roi_pool(s->b, size_of(s, x), boxes, 2, 2, &attrs)};
}

#define PRODUCT .multiplies = true, .sums = true
#define FUNCTION(fn) \
    { #fn, function, "map", {1, {200 } }, .kind = SG_FN_##fn }

/* clang-format off */
const extreme_case extreme_cases[] = {
    {"3x3", residual_conv, "winograd F(4x4)", {4, {1, 20, 15, 18}}, {4, {24, 20, 3, 3}}, .pad = 1, .kind = LEAKY, PRODUCT},
    {"3x3, wide padding", conv, "winograd F(4x4)", {4, {2, 16, 8, 7}}, {4, {16, 16, 3, 3}}, .pad = 3, PRODUCT},
    {"3x3, small", conv, "winograd F(2x2)", {4, {1, 40, 5, 6}}, {4, {40, 40, 3, 3}}, .pad = 1, .kind = CLIP, PRODUCT},
    {"3x3, strided", conv, "stride 2", {4, {1, 48, 24, 22}}, {4, {48, 48, 3, 3}}, .stride = 2, .pad = 1, PRODUCT},
    {"3x3, SiLU", conv, "winograd", {4, {1, 16, 9, 9}}, {4, {16, 16, 3, 3}}, .pad = 1, .kind = SILU, PRODUCT},
    {"two outputs, hard swish", conv, "direct conv", {4, {1, 11, 7, 6}}, {4, {2, 11, 3, 3}}, .pad = 1, .kind = HARD_SWISH, PRODUCT},
    {"stem", conv, "direct conv", {4, {1, 3, 12, 11}}, {4, {20, 3, 5, 5}}, .stride = 2, .pad = 2, PRODUCT},
    {"dilated", conv, "direct conv", {4, {1, 8, 9, 9}}, {4, {8, 8, 3, 3}}, .pad = 4, .dilation = 4, PRODUCT},
    {"three axes", conv, "direct conv", {5, {1, 5, 4, 5, 4}}, {5, {7, 5, 3, 3, 3}}, .pad = 1, .kind = CLIP, PRODUCT},
    {"1x1", residual_conv, "pointwise conv", {4, {2, 24, 5, 5}}, {4, {19, 24, 1, 1}}, PRODUCT},
    {"grouped", conv, "grouped conv", {4, {1, 32, 5, 5}}, {4, {64, 16, 3, 3}}, .pad = 1, .groups = 2, PRODUCT},
    {"narrow groups", conv, "lanewise conv", {4, {1, 32, 5, 5}}, {4, {64, 2, 3, 3}}, .pad = 1, .groups = 16, PRODUCT},
    {"groups within a vector", conv, "", {4, {1, 24, 5, 8}}, {4, {24, 4, 3, 3}}, .pad = 1, .groups = 6, PRODUCT},
    {"5x5", conv, "winograd F(4)", {4, {1, 12, 16, 14}}, {4, {32, 12, 5, 5}}, .pad = 2, PRODUCT},
    {"depthwise", conv, "depthwise", {4, {1, 20, 6, 10}}, {4, {20, 1, 3, 3}}, .pad = 1, .groups = 20, .kind = CLIP, PRODUCT},
    {"transposed", deconv, "sub-pixel conv", {4, {1, 16, 4, 5}}, {4, {16, 8, 3, 3}}, .stride = 2, .pad = 1, PRODUCT},
    {"chain", inverted_residual, "depthwise > pointwise", {4, {1, 2, 32, 32}}, {4, {64, 1, 3, 3}}, .stride = 2, .pad = 1, .groups = 64, PRODUCT, .only_cpu = true},
    {"pooled stem", stem, "conv", {4, {1, 3, 12, 11}}, {4, {20, 3, 5, 5}}, .stride = 2, .pad = 2, .kind = 1, PRODUCT},
    {"separable stem", stem, "conv", {4, {1, 3, 12, 11}}, {4, {24, 3, 3, 3}}, .stride = 2, .pad = 1, PRODUCT},
    {"far mean after a layer", far_mean_conv, "+ map", {4, {1, 8, 4, 4}}, {4, {8, 8, 1, 1}}, PRODUCT},
    {"tiny scale before a layer", tamed_conv, "conv", {4, {1, 64, 2, 2}}, {4, {8, 64, 1, 1}}},
    {"tiny scale after a layer", tamed_conv, "conv", {4, {1, 64, 2, 2}}, {4, {8, 64, 1, 1}}, .kind = 1, .sums = true},
    {"few rows", dense, "dense dots", {2, {2, 301}}, {2, {50, 301}}, PRODUCT},
    {"a small panel", dense, "dense panels", {2, {7, 40}}, {2, {36, 40}}, .kind = GELU, PRODUCT},
    {"many rows", dense, "dense packed", {2, {70, 40}}, {2, {36, 40}}, .kind = GELU, PRODUCT},
    {"long sums, which some processors pair", dense, "dense p", {2, {30, 200}}, {2, {820, 200}}, PRODUCT, .only_cpu = true},
    {"short sums", dense, "dense packed", {2, {9, 7}}, {2, {21, 7}}, .kind = TANH, PRODUCT},
    {"siblings", sibling_layers, "dense", {2, {6, 24}}, {2, {16, 24}}, PRODUCT},
    {"two inputs", two_inputs, "", {3, {2, 13, 19}}, {3, {2, 19, 21}}, PRODUCT},
    {"two large inputs", two_inputs, "", {2, {64, 8200}}, {2, {8200, 64}}, PRODUCT, .only_cpu = true},
    {"attention", attention, "blocked attention", {3, {2, 9, 16}}, {3, {2, 21, 16}}, PRODUCT},
    {"masked attention", attention, "blocked attention", {3, {2, 9, 16}}, {3, {2, 21, 16}}, .kind = 1, PRODUCT},
    {"one query", attention, "blocked attention", {3, {3, 1, 16}}, {3, {3, 21, 16}}, .kind = 1, PRODUCT},
    {"many keys", attention, "blocked attention", {3, {1, 1, 16}}, {3, {1, 700, 16}}, .kind = 1, PRODUCT},
    {"lstm", recurrent, "dense rnn", {3, {3, 8, 16}}, {1, {21}}, .kind = SG_RNN_LSTM, PRODUCT},
    {"gru", recurrent, "dense rnn", {3, {3, 8, 16}}, {1, {18}}, .kind = SG_RNN_GRU, PRODUCT},
    {"lstm in bands", recurrent, "rnn bands", {3, {3, 13, 16}}, {1, {21}}, .kind = SG_RNN_LSTM, PRODUCT},
    {"gru in bands", recurrent, "rnn bands", {3, {3, 13, 16}}, {1, {18}}, .kind = SG_RNN_GRU, PRODUCT},
    {"far mean", far_mean, "map", {4, {1, 5, 4, 3}}},
    {"far mean, many channels", far_mean, "map", {2, {1, 4100}}},
    {"softmax", softmax, "rows", {2, {6, 37}}},
    {"log softmax", softmax, "rows", {3, {2, 9, 4}}, .kind = 1},
    {"softmax by columns", softmax, "columns", {3, {2, 9, 8}}},
    {"log softmax by columns", softmax, "columns", {3, {2, 9, 8}}, .kind = 1},
    {"layer norm", normalization, "layer norm", {2, {6, 200}}},
    {"layer norm without epsilon", normalization, "layer norm", {2, {6, 72}}, .kind = 1},
    {"short norm", normalization, "rows", {3, {2, 12, 4}}, .kind = 1},
    {"norm by columns", normalization, "moments", {3, {2, 12, 8}}, .kind = 1},
    {"long norm", normalization, "moments", {2, {1, 9000}}},
    {"long odd norm", normalization, "rows", {2, {1, 9001}}},
    {"sum", reduction, "reduce", {2, {5, 300}}, .kind = SG_REDUCE_SUM},
    {"product", reduction, "reduce", {3, {2, 6, 8}}, .kind = SG_REDUCE_PRODUCT},
    {"maximum", reduction, "reduce", {2, {5, 70}}, .kind = SG_REDUCE_MAX},
    {"running sum", running_sum, "scan", {2, {4, 70}}, .sums = true},
    {"max pool", pooling, "max pool", {4, {1, 20, 7, 17}}, {1, {3}}, .stride = 2, .pad = 1, .kind = SG_POOL_MAX},
    {"mean pool", pooling, "pool", {4, {1, 20, 6, 7}}, {1, {3}}, .stride = 1, .pad = 1, .kind = SG_POOL_MEAN},
    {"global pool", pooling, "reduce", {4, {2, 20, 5, 5}}, {1, {5}}, .stride = 1, .kind = SG_POOL_MEAN_PADDED},
    {"resampling", resampling, "", {4, {1, 9, 6, 7}}},
    {"region maxima", regions, "", {4, {1, 9, 9, 9}}, .kind = SG_ROI_MAX},
    {"aligned regions", regions, "", {4, {1, 9, 9, 9}}, .kind = SG_ROI_ALIGN, .sums = true},
    FUNCTION(EXP), FUNCTION(LOG), FUNCTION(SIGMOID), FUNCTION(TANH), FUNCTION(ERF), FUNCTION(GELU),
    FUNCTION(SOFTPLUS), FUNCTION(RELU), FUNCTION(SQRT), FUNCTION(DIV), FUNCTION(POW), FUNCTION(HYPOT),
};
/* clang-format on */
const int extreme_case_count = SG_COUNT_OF(extreme_cases);
