#include "fast_cases.h"

#include <math.h>

#include "codegen/backend.h"
#include "ir/passes/passes.h"
#include "ops/layers/quantize.h"

void fill_seeded(sg_tensor *tensor, uint64_t seed) {
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        if (sg_dtype_is_byte(tensor->type.dtype))
            ((uint8_t *)tensor->data)[i] = (uint8_t)(seed >> 56);
        else
            sg_tensor_set(tensor, i, (double)(seed >> 40) / (1 << 23) - 1);
    }
}

static sg_value input(sg_builder *b, sg_shape shape) {
    return sg_input(b, &(sg_type){SG_FLOAT32, shape});
}

static sg_value weight(sg_builder *b, sg_shape shape, double scale) {
    sg_tensor *tensor;
    sg_builder_adopt_error(b, sg_tensor_allocate(&(sg_type){SG_FLOAT32, shape}, &tensor));
    if (!tensor) return SG_NO_VALUE;
    fill_seeded(tensor, (uint64_t)sg_tensor_count(tensor));
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++)
        sg_tensor_set(tensor, i, sg_tensor_get(tensor, i) * scale);
    sg_value value = sg_constant(b, SG_FLOAT32, shape, tensor->data);
    sg_tensor_free(tensor);
    return value;
}

static sg_value bias_residual_relu(sg_builder *b, sg_value y, int axis) {
    y = sg_add(b, y, sg_along_axis(b, weight(b, SG_SHAPE(sg_dim_of(b, y, axis)), 1), y, axis));
    return sg_unary(b, SG_FN_RELU, sg_add(b, y, input(b, sg_shape_of(b, y))));
}

static sg_conv_attrs window_of(const fast_case *c) {
    sg_conv_attrs attrs = {.window.rank = c->data.rank - 2, .groups = sg_max(c->groups, 1)};
    for (int i = 0; i < attrs.window.rank; i++) {
        attrs.window.size[i] = c->weight.dim[2 + i];
        attrs.window.stride[i] = sg_max(c->stride, 1);
        attrs.window.dilation[i] = sg_max(c->dilation, 1);
        attrs.window.pad_begin[i] = c->pad;
        attrs.window.pad_end[i] = c->pad + (c->pad > 0 && i == 0);
    }
    return attrs;
}

static sg_value filters(sg_builder *b, const fast_case *c) {
    return weight(b, c->weight, 2 / sqrt((double)sg_shape_product(&c->weight, 1, c->weight.rank)));
}

static sg_value conv(sg_builder *b, const fast_case *c) {
    sg_conv_attrs attrs = window_of(c);
    return bias_residual_relu(b, sg_conv(b, input(b, c->data), filters(b, c), &attrs), 1);
}

/* Even padding and a residual with its channels last, which cuDNN needs. */
static sg_value residual_block(sg_builder *b, const fast_case *c) {
    sg_conv_attrs attrs = window_of(c);
    attrs.window.pad_end[0] = c->pad;
    sg_value y = sg_unary(b, SG_FN_RELU, sg_conv(b, input(b, c->data), filters(b, c), &attrs));
    sg_value z = sg_conv(b, y, filters(b, c), &attrs);
    z = sg_add(b, z, sg_along_axis(b, weight(b, SG_SHAPE(sg_dim_of(b, z, 1)), 1), z, 1));
    return sg_unary(b, SG_FN_RELU, sg_add(b, z, y));
}

static sg_value bias_and_clip(sg_builder *b, sg_value y) {
    y = sg_add(b, y, sg_along_axis(b, weight(b, SG_SHAPE(sg_dim_of(b, y, 1)), 1), y, 1));
    return sg_with_scalar(b, SG_FN_MIN, sg_unary(b, SG_FN_RELU, y), 2);
}

static sg_value layer(sg_builder *b, sg_value x, const fast_case *c) {
    sg_conv_attrs attrs = window_of(c);
    return sg_conv(b, x, filters(b, c), &attrs);
}

/* A layer over x with such a window on each axis. */
static fast_case layer_over(sg_builder *b, sg_value x, int64_t outputs, int size, int groups) {
    fast_case c = {.data = sg_shape_of(b, x), .pad = size / 2, .groups = groups};
    c.weight = c.data;
    c.weight.dim[0] = outputs;
    c.weight.dim[1] /= groups;
    for (int axis = 2; axis < c.weight.rank; axis++) c.weight.dim[axis] = size;
    return c;
}

/* The case's own convolution, if it has weights; a depthwise one; and perhaps a pointwise one. */
static sg_value separable(sg_builder *b, const fast_case *c) {
    sg_value x = input(b, c->data);
    if (c->weight.rank) x = bias_and_clip(b, layer(b, x, c));
    fast_case next = layer_over(b, x, sg_dim_of(b, x, 1), c->chain.size, (int)sg_dim_of(b, x, 1));
    next.stride = c->chain.stride;
    next.dilation = c->dilation;
    x = layer(b, x, &next);
    if (c->chain.outputs) {
        x = bias_and_clip(b, x);
        next = layer_over(b, x, c->chain.outputs, 1, 1);
        x = layer(b, x, &next);
    }
    return bias_residual_relu(b, x, 1);
}

/* Without an activation, so that a padding of zeros would show. */
static sg_value pooled(sg_builder *b, const fast_case *c) {
    sg_value x = layer(b, input(b, c->data), c);
    fast_case next = layer_over(b, x, 1, c->chain.size, 1);
    next.stride = c->chain.stride;
    return sg_pool(b, x, &(sg_pool_attrs){window_of(&next).window, SG_POOL_MAX});
}

static sg_value deconv(sg_builder *b, const fast_case *c) {
    sg_conv_attrs attrs = window_of(c);
    return bias_residual_relu(b, sg_deconv(b, input(b, c->data), filters(b, c), &attrs), 1);
}

static sg_value dense(sg_builder *b, const fast_case *c) {
    return bias_residual_relu(b, sg_matmul(b, input(b, c->data), sg_swap_axes(b, filters(b, c), 0, 1)), -1);
}

/* The first product's result is stored in 16 bits, and read through a slice. */
static sg_value dense_pair(sg_builder *b, const fast_case *c) {
    sg_value hidden =
        sg_unary(b, SG_FN_GELU, sg_matmul(b, input(b, c->data), sg_swap_axes(b, filters(b, c), 0, 1)));
    return sg_matmul(b, sg_slice_axis(b, hidden, -1, 8, 24), weight(b, SG_SHAPE(24, 5), 0.3));
}

static sg_value two_inputs(sg_builder *b, const fast_case *c) {
    sg_value left = input(b, c->data);
    return bias_residual_relu(b, sg_matmul(b, left, input(b, c->weight)), -1);
}

/* One stored result is both factors, the second of them transposed. */
static sg_value gram(sg_builder *b, const fast_case *c) {
    sg_value x = sg_unary(b, SG_FN_TANH, input(b, c->data));
    return sg_matmul(b, x, sg_swap_axes(b, x, c->data.rank - 2, c->data.rank - 1));
}

static sg_value batch_of_weights(sg_builder *b, const fast_case *c) {
    return sg_matmul(b, input(b, c->data), filters(b, c));
}

static sg_value layer_norm(sg_builder *b, const fast_case *c) {
    sg_value x = sg_normalize(b, sg_with_scalar(b, SG_FN_ADD, input(b, c->data), 100),
                              SG_AXIS(c->data.rank - 1), 1e-5);
    return bias_residual_relu(b, sg_mul(b, x, weight(b, SG_SHAPE(sg_dim_of(b, x, -1)), 1)), -1);
}

/* `data` is the queries' shape and `weight` the values'. About half of the keys are masked. */
static sg_value attention(sg_builder *b, const fast_case *c) {
    sg_shape keys = c->weight;
    int last = keys.rank - 1;
    keys.dim[last] = c->data.dim[last];
    sg_shape mask = keys;
    for (int axis = 1; axis < last; axis++) mask.dim[axis] = 1;
    mask.dim[last] = keys.dim[last - 1];
    sg_value q = input(b, c->data), k = input(b, keys), v = input(b, c->weight);
    sg_value visible = sg_with_scalar(b, SG_FN_LESS, input(b, mask), 0);
    sg_value scores = sg_with_scalar(b, SG_FN_MUL, sg_matmul(b, q, sg_swap_axes(b, k, -1, -2)), 0.5);
    sg_value weights =
        sg_softmax(b, sg_select(b, visible, scores, sg_scalar_like(b, scores, -1e18)), last, false);
    return sg_matmul(b, sg_mul(b, weights, sg_cast(b, visible, SG_FLOAT32)), v);
}

/* About half of the queries see no key. Their softmax is NaN, and is replaced by zeros. */
static sg_value attention_with_empty_rows(sg_builder *b, const fast_case *c) {
    sg_shape rows = c->data;
    rows.dim[rows.rank - 1] = 1;
    sg_value q = input(b, c->data), k = input(b, c->weight), v = input(b, c->weight);
    sg_value sees = sg_with_scalar(b, SG_FN_LESS, input(b, rows), 0);
    sg_value scores = sg_matmul(b, q, sg_swap_axes(b, k, -1, -2));
    sg_value weights =
        sg_softmax(b, sg_select(b, sees, scores, sg_scalar_like(b, scores, -INFINITY)), rows.rank - 1, false);
    return sg_matmul(b, sg_select(b, sees, weights, sg_scalar_like(b, weights, 0)), v);
}

/* `data` is the input terms' shape. In reverse, rows have lengths from 0 to beyond the end. */
static sg_value recurrent(sg_builder *b, const fast_case *c) {
    int64_t steps = c->data.dim[0], batch = c->data.dim[1], terms = c->data.dim[2];
    int64_t units = terms / sg_rnn_gate_count(c->rnn.cell);
    bool lstm = c->rnn.cell == SG_RNN_LSTM;
    sg_value in[SG_RNN_INPUT_COUNT], results[3];
    for (int i = 0; i < SG_RNN_INPUT_COUNT; i++) in[i] = SG_NO_VALUE;
    in[SG_RNN_X] = input(b, c->data);
    in[SG_RNN_HIDDEN_WEIGHT] = weight(b, SG_SHAPE(terms, units), 1.5 / sqrt((double)units));
    in[SG_RNN_HIDDEN_BIAS] = weight(b, SG_SHAPE(terms), 1);
    in[SG_RNN_FIRST_H] = input(b, SG_SHAPE(batch, units));
    if (lstm) in[SG_RNN_FIRST_C] = input(b, SG_SHAPE(batch, units));
    if (c->rnn.reverse)
        in[SG_RNN_LENGTHS] =
            sg_cast(b, sg_unary(b, SG_FN_ABS, weight(b, SG_SHAPE(batch), (double)steps + 2)), SG_INT64);
    sg_rnn(b, in, &c->rnn, results);
    for (int i = 1; i < 2 + lstm; i++) results[i] = sg_reshape(b, results[i], SG_SHAPE(1, batch, units));
    return sg_concat(b, results, 2 + lstm, 0);
}

/* Whole numbers from `low` on, `count` of them. */
static sg_value codes(sg_builder *b, sg_dtype dtype, sg_shape shape, int low, int count) {
    sg_value values = sg_with_scalar(b, SG_FN_ADD, weight(b, shape, count / 2.0), low + count / 2.0);
    return sg_cast(b, sg_clamp(b, sg_unary(b, SG_FN_FLOOR, values), low, low + count - 1), dtype);
}

static sg_value scales(sg_builder *b, sg_shape shape, double typical) {
    return sg_with_scalar(b, SG_FN_ADD, weight(b, shape, typical / 2), typical);
}

static sg_value dequantised_weights(sg_builder *b, const fast_case *c) {
    sg_dtype dtype = c->codes.weights;
    int block = c->codes.block, zero = c->codes.weight_zero, count = block ? 16 : 256;
    sg_shape each = block ? SG_SHAPE(c->weight.dim[0], c->weight.dim[1] / block) : SG_SHAPE(c->weight.dim[0]);
    sg_value w = codes(b, dtype, c->weight, dtype == SG_INT8 ? -count / 2 : 0, count),
             scale =
                 scales(b, each, 4 / (count * sqrt((double)sg_shape_product(&c->weight, 1, c->weight.rank))));
    return sg_dequantize(b, w, sg_spread_parameter(b, scale, w, block != 0, block),
                         sg_spread_parameter(b, zero ? codes(b, dtype, each, zero - 2, 5) : SG_NO_VALUE, w,
                                             block != 0, block));
}

static sg_value dequantised_input(sg_builder *b, const fast_case *c, sg_shape shape, bool dynamic) {
    if (!c->codes.image) return input(b, shape);
    sg_value x = sg_input(b, &(sg_type){c->codes.image, shape});
    sg_value zero = dynamic
                        ? sg_input(b, &(sg_type){c->codes.image, shape.rank == 2 ? SG_SHAPE(shape.dim[0], 1)
                                                                                 : SG_SCALAR_SHAPE})
                        : sg_scalar(b, c->codes.image, c->codes.image_zero);
    return sg_dequantize(b, x, sg_scalar(b, SG_FLOAT32, 0.01), zero);
}

/* A convolution or a dense layer, with a bias and a residual. */
static sg_value quantised(sg_builder *b, const fast_case *c) {
    sg_conv_attrs attrs = window_of(c);
    sg_value x = dequantised_input(b, c, c->data, c->codes.dynamic), w = dequantised_weights(b, c);
    sg_value y = c->data.rank == 2 ? sg_matmul(b, x, sg_swap_axes(b, w, 0, 1)) : sg_conv(b, x, w, &attrs);
    y = sg_add(b, y, sg_along_axis(b, weight(b, SG_SHAPE(c->weight.dim[0]), 1), y, 1));
    y = sg_add(b, y, dequantised_input(b, c, sg_shape_of(b, y), false));
    sg_dtype dtype = c->codes.result;
    if (!dtype) return y;
    return sg_quantize(b, y, sg_scalar(b, SG_FLOAT32, 0.03),
                       sg_scalar(b, dtype, dtype == SG_UINT8 ? 120 : -3), dtype,
                       (double)sg_dtype_lowest(dtype).integer, (double)sg_dtype_highest(dtype).integer);
}

#define S8 SG_INT8
#define U8 SG_UINT8
#define F16 SG_PRECISION_F16
#define BF16 SG_PRECISION_BF16
#define TF32 SG_PRECISION_TF32
#define F32 SG_PRECISION_F32

/* clang-format off */
const fast_case fast_cases[] = {
    {"3x3", conv, "mma", {4, {2, 72, 9, 7}}, {4, {104, 72, 3, 3}}, .precision = F16, .pad = 1},
    {"3x2 strided, dilated", conv, "mma", {4, {3, 10, 11, 9}}, {4, {21, 10, 3, 2}}, .precision = TF32, .stride = 2, .pad = 2, .dilation = 2},
    {"stem", conv, "mma", {4, {1, 3, 20, 18}}, {4, {32, 3, 7, 7}}, .precision = F16, .stride = 2, .pad = 3},
    {"1x1", conv, "mma", {4, {2, 24, 5, 5}}, {4, {16, 24, 1, 1}}, .precision = BF16},
    {"1x1 strided", conv, "mma", {4, {2, 64, 6, 6}}, {4, {32, 64, 1, 1}}, .precision = F16, .stride = 2},
    {"grouped", conv, "mma", {4, {1, 12, 6, 6}}, {4, {24, 4, 3, 3}}, .precision = F16, .pad = 1, .groups = 3},
    {"one axis", conv, "mma", {3, {2, 16, 19}}, {3, {8, 16, 4}}, .precision = F16, .stride = 3, .pad = 1},
    {"three axes", conv, "mma", {5, {1, 5, 4, 5, 6}}, {5, {7, 5, 2, 3, 2}}, .precision = TF32, .pad = 1},
    {"transposed", deconv, "mma", {4, {1, 16, 4, 5}}, {4, {16, 8, 4, 4}}, .precision = F16, .stride = 2, .pad = 1, .groups = 2},
    {"one row", dense, "mma", {2, {1, 700}}, {2, {50, 700}}, .precision = F16},
    {"rows in batches", dense, "mma", {3, {3, 11, 45}}, {2, {36, 45}}, .precision = TF32},
    {"tall", dense, "mma", {2, {650, 136}}, {2, {64, 136}}, .precision = F16},
    {"two products", dense_pair, "mma", {2, {20, 16}}, {2, {40, 16}}, .precision = F16},
    {"two inputs", two_inputs, "mma", {4, {2, 1, 37, 75}}, {4, {1, 3, 75, 43}}, .precision = F16},
    {"gram", gram, "mma", {3, {2, 70, 100}}, .precision = TF32},
    {"depthwise", conv, "depthwise", {4, {2, 12, 9, 7}}, {4, {12, 1, 3, 3}}, .precision = F32, .pad = 1, .groups = 12},
    {"depthwise strided", conv, "depthwise", {4, {1, 8, 6, 9}}, {4, {8, 1, 5, 3}}, .precision = F16, .stride = 2, .pad = 2, .dilation = 2, .groups = 8},
    {"int8 3x3", quantised, "int8 mma", {4, {2, 72, 7, 6}}, {4, {72, 72, 3, 3}}, .pad = 1, .codes = {S8, S8, S8, -128}},
    {"int8 without zero points", quantised, "int8 mma", {4, {1, 48, 9, 8}}, {4, {40, 48, 3, 3}}, .stride = 2, .pad = 1, .codes = {U8, S8, U8}},
    {"int8 stem", quantised, "int8 mma", {4, {1, 3, 14, 12}}, {4, {21, 3, 7, 7}}, .stride = 2, .pad = 3, .codes = {U8, U8, U8, 114, 128}},
    {"int8 1x1", quantised, "int8 mma", {4, {2, 150, 6, 6}}, {4, {64, 150, 1, 1}}, .precision = F16, .codes = {S8, S8, SG_INT16, 9}},
    {"int8 grouped", quantised, "int8 mma", {5, {1, 24, 3, 4, 4}}, {5, {24, 8, 2, 3, 2}}, .pad = 1, .dilation = 2, .groups = 3, .codes = {S8, U8, 0, 0, 125, true}},
    {"int8 dynamic", quantised, "int8 mma", {2, {70, 300}}, {2, {45, 300}}, .codes = {U8, S8, .dynamic = true}},
    {"int8 one row", quantised, "int8 mma", {2, {1, 700}}, {2, {50, 700}}, .codes = {S8, S8, U8, 0, 4}},
    {"int8 depthwise", quantised, "int8 depthwise", {4, {2, 16, 7, 6}}, {4, {16, 1, 3, 3}}, .pad = 1, .groups = 16, .codes = {U8, U8, U8, 200, 128}},
    {"int8 depthwise strided", quantised, "int8 depthwise", {4, {1, 6, 8, 9}}, {4, {6, 1, 5, 3}}, .stride = 2, .pad = 2, .groups = 6, .codes = {S8, S8}},
    {"int8 weights", quantised, "int8 weights, mma", {2, {33, 100}}, {2, {45, 100}}, .precision = TF32, .codes = {0, S8}},
    {"int4 weights", quantised, "int4 weights, mma", {2, {40, 96}}, {2, {48, 96}}, .precision = F16, .codes = {0, U8, .weight_zero = 8, .block = 32}},
    {"many int8 windows", quantised, "int8 mma", {4, {4, 40, 30, 31}}, {4, {136, 40, 3, 3}}, .pad = 1, .codes = {U8, S8, U8, 77}, .large = true},
    {"many int8 tiles", quantised, "int8 mma", {2, {4000, 272}}, {2, {264, 272}}, .multiprocessors = 8, .codes = {S8, S8, S8, -128}, .large = true},
    {"layer norm", layer_norm, "row norm", {3, {2, 5, 200}}, .precision = F32},
    {"attention", attention, "attention", {4, {2, 2, 21, 32}}, {4, {2, 2, 75, 16}}, .precision = F16},
    {"attention in TF32", attention, "attention", {4, {1, 2, 17, 16}}, {4, {1, 2, 40, 32}}, .precision = TF32},
    {"widest head", attention, "attention", {4, {1, 1, 19, 256}}, {4, {1, 1, 40, 256}}, .precision = F16},
    {"odd heads", attention, "attention", {4, {1, 2, 5, 20}}, {4, {1, 2, 33, 12}}, .precision = TF32},
    {"grouped queries", attention, "attention", {5, {2, 2, 3, 7, 40}}, {5, {2, 2, 1, 50, 24}}, .precision = F16},
    {"one query", attention, "split", {5, {1, 1, 4, 1, 32}}, {5, {1, 1, 1, 300, 32}}, .precision = F16},
    {"empty rows", attention_with_empty_rows, "attention", {4, {1, 2, 21, 16}}, {4, {1, 2, 40, 16}}, .precision = F16},
    {"empty rows, split", attention_with_empty_rows, "split", {4, {1, 1, 8, 16}}, {4, {1, 1, 300, 16}}, .precision = F16},
    {"long cache", attention, "split", {5, {2, 4, 8, 1, 128}}, {5, {2, 4, 1, 5000, 128}}, .precision = BF16, .large = true},
    {"widest head in TF32", attention, "attention", {4, {2, 3, 150, 256}}, {4, {2, 3, 333, 256}}, .precision = TF32, .large = true},
    {"kept weights", dense, "kept", {2, {900, 136}}, {2, {40, 136}}, .precision = F16, .only_sm90 = true, .multiprocessors = 3},
    {"paired blocks", conv, "paired", {4, {4, 72, 10, 11}}, {4, {40, 72, 3, 3}}, .precision = F16, .pad = 1, .only_sm90 = true, .multiprocessors = 2},
    {"inverted residual", separable, "chain", {4, {2, 24, 9, 7}}, {4, {72, 24, 1, 1}}, .precision = F16, .only_sm90 = true, .chain = {3, 1, 20}},
    {"strided block", separable, "chain", {4, {1, 19, 10, 11}}, {4, {96, 19, 1, 1}}, .precision = TF32, .only_sm90 = true, .chain = {3, 2, 35}},
    {"separable", separable, "chain", {4, {2, 40, 8, 6}}, .precision = F16, .dilation = 2, .only_sm90 = true, .chain = {3, 1, 16}},
    {"expanded", separable, "chain", {4, {1, 16, 7, 9}}, {4, {52, 16, 1, 1}}, .precision = BF16, .only_sm90 = true, .chain = {5, 2}},
    {"stem block", separable, "chain", {4, {1, 3, 15, 17}}, {4, {32, 3, 3, 3}}, .precision = F16, .stride = 2, .pad = 1, .only_sm90 = true, .chain = {3, 1, 16}},
    {"chain of one axis", separable, "chain", {3, {2, 12, 40}}, {3, {32, 12, 3}}, .precision = F16, .pad = 1, .only_sm90 = true, .chain = {5, 1, 8}},
    {"pooled stem", pooled, "chain", {4, {1, 3, 22, 19}}, {4, {32, 3, 7, 7}}, .precision = F16, .stride = 2, .pad = 3, .only_sm90 = true, .chain = {3, 2}},
    {"pooled in TF32", pooled, "chain", {4, {2, 3, 9, 12}}, {4, {20, 3, 3, 3}}, .precision = TF32, .only_sm90 = true, .chain = {3, 1}},
    {"many blocks", separable, "chain", {4, {20, 24, 50, 57}}, {4, {144, 24, 1, 1}}, .precision = F16, .only_sm90 = true, .chain = {3, 1, 24}, .large = true},
    {"wide block", separable, "chain", {4, {1, 160, 7, 7}}, {4, {960, 160, 1, 1}}, .precision = F16, .only_sm90 = true, .chain = {3, 1, 320}, .large = true},
    {"lstm", recurrent, "rnn", {3, {4, 11, 4 * 21}}, .precision = F16, .only_sm90 = true, .rnn = {SG_RNN_LSTM, true, true, false, -0.7, 0.8}},
    {"gru", recurrent, "rnn", {3, {3, 3, 3 * 40}}, .precision = TF32, .only_sm90 = true, .rnn = {SG_RNN_GRU}},
    {"wide lstm", recurrent, "rnn", {3, {9, 32, 4 * 512}}, .precision = F16, .only_sm90 = true, .rnn = {SG_RNN_LSTM}, .large = true},
    {"streamed lstm", recurrent, "rnn", {3, {5, 9, 4 * 512}}, .precision = TF32, .only_sm90 = true, .rnn = {SG_RNN_LSTM, true}, .large = true},
    {"widest gru", recurrent, "rnn", {3, {6, 1, 3 * 650}}, .precision = BF16, .only_sm90 = true, .rnn = {SG_RNN_GRU}, .large = true},
    {"many sequences", recurrent, "rnn", {3, {30, 500, 150}}, .precision = F16, .only_sm90 = true, .rnn = {SG_RNN_TANH, true}, .large = true},
    {"one step", recurrent, "rnn", {3, {1, 2, 5}}, .precision = F16, .only_sm90 = true, .rnn = {SG_RNN_RELU}, .large = true},
    {"residual block", residual_block, "mma", {4, {2, 32, 9, 7}}, {4, {32, 32, 3, 3}}, .precision = F16, .pad = 1, .large = true},
    {"many tiles", dense, "mma", {2, {20000, 200}}, {2, {300, 200}}, .precision = F16, .large = true},
    {"many windows", conv, "mma", {4, {9, 40, 50, 51}}, {4, {200, 40, 3, 3}}, .precision = TF32, .pad = 1, .large = true},
    {"many batches", two_inputs, "mma", {3, {150, 200, 136}}, {3, {150, 136, 260}}, .precision = BF16, .large = true},
    {"one second factor", two_inputs, "mma", {3, {3, 40, 999}}, {3, {1, 999, 72}}, .precision = TF32, .large = true},
    {"a weight for each batch", batch_of_weights, "mma", {3, {3, 40, 200}}, {3, {3, 200, 72}}, .precision = F16, .large = true},
    {"deep", conv, "mma", {4, {1, 520, 7, 7}}, {4, {136, 520, 3, 3}}, .precision = BF16, .pad = 1, .large = true},
};
/* clang-format on */
const int fast_case_count = SG_COUNT_OF(fast_cases);

sg_error *build_fast_case(const fast_case *c, sg_ir **ir) {
    sg_builder *b;
    SG_TRY(sg_builder_create(&b));
    sg_builder_set_source(b, c->name);
    sg_value result = c->build(b, c);
    SG_TRY(sg_builder_finish(b, &result, 1, ir));
    return sg_optimize(ir, sg_cuda_backend.passes, NULL, NULL, NULL);
}
