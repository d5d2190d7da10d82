/* Conversions between element types. */
#include <math.h>
#include <string.h>

#include "dialects/onnx/ops/ops.h"
#include "ops/common/elementwise.h"
#include "ops/common/indexing.h"
#include "ops/math/bits.h"
#include "ops/strings/strings.h"

enum { UP, DOWN, NEAREST };

#define ROUNDING_ROWS \
    SG_FLAG(sg_onnx_conversion, saturate, "1"), \
        SG_ENUM(sg_onnx_conversion, round_mode, "up", "up|down|nearest")

static const sg_attr cast_schema[] = {
    SG_INT(sg_onnx_conversion, to, SG_REQUIRED, SG_AT_LEAST(1)), ROUNDING_ROWS, {0}};
static const sg_attr like_schema[] = {ROUNDING_ROWS, {0}};

static void cast_infer(sg_infer *in, const void *attrs) {
    const sg_onnx_conversion *a = attrs;
    sg_same_shape(in, SG_IN(0), SG_OUT(0));
    if (a->to)
        sg_has_dtype(in, SG_OUT(0), sg_onnx_type_of(a->to)->dtype);
    else
        sg_same_dtype(in, SG_IN(1), SG_OUT(0));
    sg_dtype from = sg_known_dtype(in, SG_IN(0)), to = sg_known_dtype(in, SG_OUT(0));
    if (from == SG_STRING || to == SG_STRING) return;
    if (from == to && !sg_onnx_type_of(a->to)->narrow_bits)
        sg_keeps_values(in);
    else
        sg_computes_values(in);
}

/* Of a float64 within float32's range. Its rounding to float32 makes the power exact on every device. */
static sg_value power_of_two(sg_builder *b, sg_value exponent) {
    sg_value power = sg_binary(b, SG_FN_POW, sg_scalar(b, SG_FLOAT64, 2), sg_clamp(b, exponent, -140, 127));
    return sg_cast(b, sg_cast(b, power, SG_FLOAT32), SG_FLOAT64);
}

static sg_value exponent_of(sg_builder *b, sg_value x) {
    return sg_unary(b, SG_FN_FLOOR,
                    sg_with_scalar(b, SG_FN_ADD, sg_unary(b, SG_FN_LOG2, sg_unary(b, SG_FN_ABS, x)), 1e-12));
}

sg_value sg_onnx_round_to_narrow(sg_builder *b, sg_value x, const sg_onnx_type *type, bool saturates) {
    x = sg_cast(b, x, SG_FLOAT64);
    sg_value exponent = sg_with_scalar(b, SG_FN_MAX, exponent_of(b, x), 1 - type->bias);
    sg_value unit = power_of_two(b, sg_with_scalar(b, SG_FN_SUB, exponent, type->mantissa_bits));
    sg_value y = sg_cast(b, sg_mul(b, sg_unary(b, SG_FN_RINT, sg_div(b, x, unit)), unit), type->dtype);
    if (type->specials == SG_ONNX_ALL_FINITE) y = sg_select(b, sg_is_nan(b, y), sg_scalar_like(b, y, 0), y);
    if (saturates || type->specials == SG_ONNX_ALL_FINITE) return sg_clamp(b, y, type->lowest, type->highest);
    sg_value fits = sg_with_scalar(b, SG_FN_AT_MOST, sg_unary(b, SG_FN_ABS, y), type->highest);
    return sg_select(b, fits, y,
                     sg_with_scalar(b, SG_FN_MUL, y, type->specials == SG_ONNX_AS_IEEE ? INFINITY : NAN));
}

static sg_value round_to_power(sg_builder *b, sg_value x, const sg_onnx_conversion *a) {
    const sg_onnx_type *type = sg_onnx_type_of(a->to);
    x = sg_unary(b, SG_FN_ABS, sg_cast(b, x, SG_FLOAT64));
    sg_value y = power_of_two(b, exponent_of(b, x)), twice = sg_add(b, y, y);
    if (a->round_mode == UP) y = sg_select(b, sg_less(b, y, x), twice, y);
    if (a->round_mode == NEAREST)
        y = sg_select(b, sg_less(b, x, sg_with_scalar(b, SG_FN_MUL, y, 1.5)), y, twice);
    sg_value bounded = sg_clamp(b, y, type->lowest, type->highest);
    if (a->saturate) return bounded;
    return sg_select(b, sg_and(b, sg_equal(b, y, bounded), sg_is_finite(b, x)), y, sg_scalar_like(b, y, NAN));
}

static sg_error *spell_numbers(const sg_host_call *call) {
    SG_TRY(sg_numbers_to_strings.run(call));
    for (int64_t i = 0; sg_dtype_is_float(call->x->type.dtype) && i < sg_tensor_count(call->x); i++) {
        double value = sg_number_load(call->x->type.dtype, call->x->data, i).real;
        const char *word = isnan(value) ? "NaN" : value < 0 ? "-INF" : "INF";
        if (!isfinite(value))
            SG_TRY(sg_string_pool_add(call->strings, word, strlen(word), (sg_string *)call->y->data + i));
    }
    return NULL;
}

/* With eight digits, as ONNX Runtime writes them. */
static sg_value as_strings(sg_builder *b, sg_value x) {
    static const sg_host_function function = {"as-string", spell_numbers, .is_elementwise = true};
    static const sg_number_format format = {-1, 8, "", .shortest = true};
    if (sg_dtype_of(b, x) == SG_BOOL) x = sg_cast(b, x, SG_UINT8);
    return sg_host_value(b, &function, &format, sizeof format, &x, 1,
                         (sg_type){SG_STRING, sg_shape_of(b, x)});
}

static sg_value as_numbers(sg_builder *b, sg_value x, sg_dtype to) {
    sg_type parsed = {to == SG_BOOL ? SG_INT64 : to, sg_shape_of(b, x)};
    return sg_host_value(b, &sg_strings_to_numbers, NULL, 0, &x, 1, parsed);
}

static void cast_lower(sg_builder *b, const sg_call *call) {
    const sg_onnx_conversion *a = call->attrs;
    const sg_onnx_type *type = sg_onnx_type_of(a->to);
    sg_value x = call->x[0];
    bool from_strings = sg_call_has_strings(call, 0);
    bool to_strings = call->input_count > 1 ? sg_call_has_strings(call, 1) : type->dtype == SG_STRING;
    if (from_strings && !to_strings) x = as_numbers(b, x, call->y_types[0].dtype);
    if (!from_strings && to_strings) {
        x = as_strings(b, x);
    } else if (a->to == SG_ONNX_FLOAT8E8M0) {
        x = round_to_power(b, x, a);
    } else if (type->narrow_bits && sg_dtype_is_float(type->dtype)) {
        x = sg_onnx_round_to_narrow(b, x, type, a->saturate);
    } else if (type->narrow_bits && sg_dtype_is_float(sg_dtype_of(b, x))) {
        /* The standard leaves a real that is out of range open, and its reference gives 0. */
        sg_value fits =
            sg_within(b, sg_unary(b, SG_FN_TRUNC, x), (int64_t)type->lowest, (int64_t)type->highest + 1);
        x = sg_select(b, fits, x, sg_scalar_like(b, x, 0));
    } else if (type->narrow_bits) {
        x = sg_with_scalar(b, SG_FN_SUB, sg_cast(b, x, SG_INT64), type->lowest);
        x = sg_with_scalar(b, SG_FN_ADD, sg_with_scalar(b, SG_FN_AND, x, type->highest - type->lowest),
                           type->lowest);
    }
    sg_yield(b, call, x);
}

typedef struct {
    sg_dtype to;
} bits_attrs;

static const sg_attr bits_schema[] = {SG_DTYPE(bits_attrs, to, SG_REQUIRED), {0}};

static void bits_infer(sg_infer *in, const void *attrs) {
    sg_dtype from = sg_known_dtype(in, SG_IN(0)), to = ((const bits_attrs *)attrs)->to;
    sg_same_shape(in, SG_IN(0), SG_OUT(0));
    sg_has_dtype(in, SG_OUT(0), to);
    if (from && sg_dtype_size(from) != sg_dtype_size(to))
        sg_reject(in, "%s and %s differ in width", sg_dtype_name(from), sg_dtype_name(to));
}

static void bits_lower(sg_builder *b, const sg_call *call) {
    call->y[0] = sg_bitcast(b, call->x[0], call->y_types[0]);
}

const sg_op sg_onnx_cast_ops[] = {
    {"Cast", SG_ATTRS(sg_onnx_conversion, cast_schema), .slots = SG_SLOTS({"input"}), .infer = cast_infer,
     .lower = cast_lower, .flags = SG_OP_MOVES_STRINGS},
    {"CastLike", SG_ATTRS(sg_onnx_conversion, like_schema),
     .slots = SG_SLOTS({"input"}, {"target_type", .shape_only = true}), .infer = cast_infer,
     .lower = cast_lower, .flags = SG_OP_MOVES_STRINGS},
    {"BitCast", SG_ATTRS(bits_attrs, bits_schema), .slots = SG_SLOTS({"input"}), .infer = bits_infer,
     .lower = bits_lower, .differences = "No floating type of under 16 bits, and no integer of under 8."},
    {0},
};
