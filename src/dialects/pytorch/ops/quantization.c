/* The `quantized_decomposed` operators that PyTorch 2's quantisation leaves in a graph, and the fake
 * quantisation of training. */
#include <float.h>

#include "dialects/pytorch/ops/call.h"
#include "ops/common/elementwise.h"
#include "ops/layers/quantize.h"

/* What shares a scale. */
enum { TENSOR, CHANNEL, TOKEN, GROUP };

/* The scale, the zero point or a bound at that position, as it broadcasts against x. Only the zero point may
 * be absent. */
static sg_value parameter(sg_builder *b, sg_pt_call *c, int position, sg_value x) {
    enum { ZERO_POINT = 2 };
    sg_value given =
        position == ZERO_POINT ? sg_pt_optional(c, sg_pt_nth(c, position)) : sg_pt_at(c, position);
    if (given == SG_NO_VALUE || c->variant == TOKEN) return given;
    if (c->variant == TENSOR) return sg_reshape(b, given, SG_SCALAR_SHAPE);
    if (c->variant == CHANNEL) return sg_spread_parameter(b, given, x, sg_pt_axis(c, "axis", 0, x), 0);
    return sg_reshape(b, given, SG_SHAPE(sg_dim_of(b, x, 0), sg_dim_of(b, x, 1), 1));
}

/* A matrix gets an axis for its groups. */
static sg_value grouped(sg_builder *b, sg_pt_call *c, sg_value x) {
    if (c->variant != GROUP) return x;
    int64_t size = sg_min(sg_pt_int(c, "group_size", 0), sg_dim_of(b, x, 1));
    if (!sg_pt_require(b, sg_rank_of(b, x) == 2 && size > 0, "it takes a matrix and a positive group_size"))
        return x;
    return sg_reshape(b, x, SG_SHAPE(sg_dim_of(b, x, 0), sg_dim_of(b, x, 1) / size, size));
}

static sg_value to_codes(sg_builder *b, sg_pt_call *c, sg_value x, sg_dtype dtype) {
    sg_value scale = sg_cast(b, parameter(b, c, 1, x), SG_FLOAT64), zero = parameter(b, c, 2, x);
    x = sg_mul(b, sg_cast(b, x, SG_FLOAT32), sg_cast(b, sg_reciprocal(b, scale), SG_FLOAT32));
    /* These add the zero point first, which sends a tie to the other neighbour if it is odd. */
    if (c->variant >= TOKEN && zero != SG_NO_VALUE) x = sg_add(b, x, sg_cast(b, zero, SG_FLOAT32));
    if (c->variant >= TOKEN) zero = SG_NO_VALUE;
    if (!sg_pt_is_overload(c, "tensor2"))
        return sg_round_to_codes(b, x, zero, dtype, (double)sg_pt_long(c, "quant_min", 0),
                                 (double)sg_pt_long(c, "quant_max", 0));
    x = sg_round_to_codes(b, x, zero, SG_FLOAT32, -FLT_MAX, FLT_MAX);
    x = sg_binary(b, SG_FN_MAX, x, sg_cast(b, parameter(b, c, 3, x), SG_FLOAT32));
    return sg_cast(b, sg_binary(b, SG_FN_MIN, x, sg_cast(b, parameter(b, c, 4, x), SG_FLOAT32)), dtype);
}

static sg_value from_codes(sg_builder *b, sg_pt_call *c, sg_value codes) {
    sg_value scale = sg_cast(b, parameter(b, c, 1, codes), SG_FLOAT32);
    return sg_dequantize(b, codes, scale, parameter(b, c, 2, codes));
}

static sg_value quantize(sg_builder *b, sg_pt_call *c) {
    sg_value x = sg_pt_at(c, 0);
    sg_pt_ignore(c, "dtype");
    return sg_reshape(b, to_codes(b, c, grouped(b, c, x), c->dtype), sg_shape_of(b, x));
}

static sg_value dequantize(sg_builder *b, sg_pt_call *c) {
    sg_value codes = sg_pt_at(c, 0);
    sg_pt_ignore(c, "quant_min quant_max dtype out_dtype output_dtype");
    return sg_reshape(b, from_codes(b, c, grouped(b, c, codes)), sg_shape_of(b, codes));
}

/* The codes are bytes where they fit, so that the products which read them can run in int8. */
static sg_value fake_quantize(sg_builder *b, sg_pt_call *c) {
    int64_t low = sg_pt_long(c, "quant_min", 0), high = sg_pt_long(c, "quant_max", 0);
    sg_dtype dtype = low >= 0 && high <= UINT8_MAX         ? SG_UINT8
                     : low >= INT8_MIN && high <= INT8_MAX ? SG_INT8
                                                           : SG_FLOAT32;
    return from_codes(b, c, to_codes(b, c, sg_pt_at(c, 0), dtype));
}

/* ---- Scales from the data ---- */

enum { AFFINE, SYMMETRIC };
enum { BYTE = 1 }; /* uint8, as a file numbers it */

static sg_value extreme(sg_builder *b, sg_reduction kind, sg_value x, sg_axes axes) {
    return sg_with_scalar(b, kind == SG_REDUCE_MIN ? SG_FN_MIN : SG_FN_MAX, sg_reduce(b, kind, x, axes), 0);
}

static sg_value choose_for_tensor(sg_builder *b, sg_pt_call *c) {
    sg_value x = sg_reshape(b, sg_cast(b, sg_pt_at(c, 0), SG_FLOAT32), SG_SHAPE(SG_UNKNOWN));
    sg_value low = extreme(b, SG_REDUCE_MIN, x, SG_AXIS(0)), high = extreme(b, SG_REDUCE_MAX, x, SG_AXIS(0));
    double first = (double)sg_pt_long(c, "quant_min", 0), last = (double)sg_pt_long(c, "quant_max", 0);
    sg_value span =
        c->variant == AFFINE
            ? sg_sub(b, high, low)
            : sg_with_scalar(b, SG_FN_MUL, sg_binary(b, SG_FN_MAX, sg_unary(b, SG_FN_NEG, low), high), 2);
    sg_value scale = sg_with_scalar(b, SG_FN_MAX, sg_with_scalar(b, SG_FN_DIV, span, last - first),
                                    sg_pt_real(c, "eps", 0));
    const sg_pt_argument *dtype = sg_pt_argument_of(c, "dtype");
    bool is_byte = dtype && dtype->count == 1 && dtype->items[0].number.integer == BYTE;
    sg_value zero = sg_sub(b, sg_scalar_like(b, x, first), sg_unary(b, SG_FN_RINT, sg_div(b, low, scale)));
    sg_pt_yield(c, 1,
                c->variant == AFFINE ? sg_clamp(b, zero, first, last)
                                     : sg_full(b, SG_INT64, SG_SHAPE(1), is_byte ? 128 : 0));
    return scale;
}

/* For int8. The end of the range that loses less sets the zero point. */
static sg_value choose_for_tokens(sg_builder *b, sg_pt_call *c) {
    sg_value x = sg_cast(b, sg_pt_line(c), SG_FLOAT32);
    sg_axes last = SG_AXIS(sg_max(sg_rank_of(b, x) - 1, 0));
    sg_pt_ignore(c, "dtype");
    if (c->variant == SYMMETRIC) {
        sg_value bound = sg_reduce(b, SG_REDUCE_MAX, sg_unary(b, SG_FN_ABS, x), last);
        sg_pt_yield(c, 1, sg_full(b, SG_FLOAT32, sg_shape_of(b, bound), 0));
        return sg_with_scalar(b, SG_FN_DIV, sg_with_scalar(b, SG_FN_MAX, bound, 1e-5), INT8_MAX);
    }
    sg_value low = extreme(b, SG_REDUCE_MIN, x, last), high = extreme(b, SG_REDUCE_MAX, x, last);
    sg_value scale = sg_with_scalar(
        b, SG_FN_MAX, sg_with_scalar(b, SG_FN_DIV, sg_sub(b, high, low), UINT8_MAX), FLT_EPSILON);
    sg_value first = sg_scalar_like(b, x, INT8_MIN), final = sg_scalar_like(b, x, INT8_MAX);
    low = sg_div(b, low, scale);
    high = sg_div(b, high, scale);
    sg_value by_low =
        sg_less(b, sg_scalar_like(b, x, 0), sg_add(b, sg_add(b, first, low), sg_add(b, final, high)));
    sg_value zero = sg_select(b, by_low, sg_sub(b, first, low), sg_sub(b, final, high));
    sg_pt_yield(c, 1, sg_unary(b, SG_FN_RINT, sg_clamp(b, zero, INT8_MIN, INT8_MAX)));
    return scale;
}

#define DECOMPOSED(name) "quantized_decomposed." name

const sg_op sg_pt_quantization_ops[] = {
    {DECOMPOSED("quantize_per_tensor"), SG_PT(quantize, 0, TENSOR)},
    {DECOMPOSED("quantize_per_channel"), SG_PT(quantize, 0, CHANNEL)},
    {DECOMPOSED("quantize_per_token"), SG_PT(quantize, 0, TOKEN)},
    {DECOMPOSED("quantize_per_channel_group"), SG_PT(quantize, 0, GROUP)},
    {DECOMPOSED("dequantize_per_tensor"), SG_PT(dequantize, 0, TENSOR)},
    {DECOMPOSED("dequantize_per_channel"), SG_PT(dequantize, 0, CHANNEL)},
    {DECOMPOSED("dequantize_per_token"), SG_PT(dequantize, 0, TOKEN)},
    {DECOMPOSED("dequantize_per_channel_group"), SG_PT(dequantize, 0, GROUP)},
    {DECOMPOSED("choose_qparams"), SG_PT(choose_for_tensor, 0, AFFINE)},
    {DECOMPOSED("choose_qparams_symmetric"), SG_PT(choose_for_tensor, 0, SYMMETRIC)},
    {DECOMPOSED("choose_qparams_per_token"), SG_PT(choose_for_tokens, 0, SYMMETRIC)},
    {DECOMPOSED("choose_qparams_per_token_asymmetric"),
     DECOMPOSED("_choose_qparams_per_token_asymmetric_impl"), SG_PT(choose_for_tokens, 0, AFFINE)},
    {"fake_quantize_per_tensor_affine", "fake_quantize_per_tensor_affine_cachemask",
     SG_PT(fake_quantize, SG_PT_ONE_RESULT, TENSOR)},
    {"fake_quantize_per_channel_affine",
     "fake_quantize_per_channel_affine_cachemask " DECOMPOSED("fake_quant_per_channel"),
     SG_PT(fake_quantize, SG_PT_ONE_RESULT, CHANNEL)},
    {0},
};
