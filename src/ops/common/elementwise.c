#include "ops/common/elementwise.h"

#include <math.h>

sg_value sg_as_float(sg_builder *b, sg_value x) {
    return sg_dtype_is_float(sg_dtype_of(b, x)) ? x : sg_cast(b, x, SG_FLOAT32);
}

static sg_value apply_unary(sg_builder *b, const sg_unary_attrs *function, sg_value x) {
    if (function->formula) return function->formula(b, x);
    return sg_unary(b, function->fn, sg_fn_describe(function->fn)->integer_form ? x : sg_as_float(b, x));
}

sg_value sg_apply_binary(sg_builder *b, const sg_binary_attrs *function, sg_value x, sg_value y) {
    sg_value first = function->swapped ? y : x, second = function->swapped ? x : y;
    if (function->formula) return function->formula(b, first, second);
    if (sg_fn_describe(function->fn)->integer_form) return sg_binary(b, function->fn, first, second);
    return sg_binary(b, function->fn, sg_as_float(b, first), sg_as_float(b, second));
}

sg_value sg_apply_scalar(sg_builder *b, const sg_binary_attrs *function, sg_value x) {
    /* Hand-written variances and GELUs are full of these, and pow is slow. */
    if (function->fn == SG_FN_POW && !function->swapped) {
        if (function->scalar == 2) return sg_square(b, x);
        if (function->scalar == 3) return sg_mul(b, sg_square(b, x), x);
    }
    return sg_apply_binary(b, function, x, sg_scalar_like(b, x, function->scalar));
}

sg_value sg_sign(sg_builder *b, sg_value x) {
    sg_value zero = sg_scalar_like(b, x, 0);
    return sg_select(b, sg_less(b, x, zero), sg_scalar_like(b, x, -1),
                     sg_cast(b, sg_less(b, zero, x), sg_dtype_of(b, x)));
}

sg_value sg_square(sg_builder *b, sg_value x) {
    return sg_mul(b, x, x);
}

sg_value sg_reciprocal(sg_builder *b, sg_value x) {
    x = sg_as_float(b, x);
    return sg_div(b, sg_scalar_like(b, x, 1), x);
}

sg_value sg_reciprocal_sqrt(sg_builder *b, sg_value x) {
    return sg_reciprocal(b, sg_unary(b, SG_FN_SQRT, sg_as_float(b, x)));
}

sg_value sg_softsign(sg_builder *b, sg_value x) {
    x = sg_as_float(b, x);
    return sg_div(b, x, sg_with_scalar(b, SG_FN_ADD, sg_unary(b, SG_FN_ABS, x), 1));
}

static sg_value unless_positive(sg_builder *b, sg_value x, sg_value other) {
    return sg_select(b, sg_less(b, sg_scalar_like(b, x, 0), x), x, other);
}

sg_value sg_leaky(sg_builder *b, sg_value x, sg_value slope) {
    return unless_positive(b, x, sg_mul(b, x, slope));
}

sg_value sg_elu(sg_builder *b, sg_value x, double alpha) {
    return unless_positive(b, x, sg_with_scalar(b, SG_FN_MUL, sg_unary(b, SG_FN_EXPM1, x), alpha));
}

sg_value sg_selu(sg_builder *b, sg_value x) {
    const double alpha = 1.6732632423543772, scale = 1.0507009873554805;
    return sg_with_scalar(b, SG_FN_MUL, sg_elu(b, x, alpha), scale);
}

sg_value sg_is_nan(sg_builder *b, sg_value x) {
    return sg_binary(b, SG_FN_NOT_EQUAL, x, x);
}

sg_value sg_is_infinite(sg_builder *b, sg_value x) {
    return sg_with_scalar(b, SG_FN_EQUAL, sg_unary(b, SG_FN_ABS, sg_as_float(b, x)), INFINITY);
}

sg_value sg_is_finite(sg_builder *b, sg_value x) {
    return sg_with_scalar(b, SG_FN_LESS, sg_unary(b, SG_FN_ABS, sg_as_float(b, x)), INFINITY);
}

sg_value sg_invert(sg_builder *b, sg_value x) {
    return sg_binary(b, SG_FN_XOR, x, sg_cast(b, sg_int64(b, -1), sg_dtype_of(b, x)));
}

void sg_infer_broadcast(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_one_dtype(in);
    sg_broadcasts(in, (sg_port[]){SG_IN(0), SG_IN(1)}, 2, SG_OUT(0));
}

void sg_lower_unary(sg_builder *b, const sg_call *call) {
    sg_yield(b, call, apply_unary(b, call->attrs, sg_cast(b, call->x[0], call->y_types[0].dtype)));
}

void sg_lower_binary(sg_builder *b, const sg_call *call) {
    sg_dtype dtype = call->y_types[0].dtype;
    sg_value x = sg_cast(b, call->x[0], dtype), y = sg_cast(b, call->x[1], dtype);
    sg_yield(b, call, sg_apply_binary(b, call->attrs, x, y));
}

void sg_lower_sum(sg_builder *b, const sg_call *call) {
    call->y[0] = call->x[0];
    for (int i = 1; i < call->input_count; i++) call->y[0] = sg_add(b, call->y[0], call->x[i]);
}

void sg_infer_predicate(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_same_shape(in, SG_IN(0), SG_OUT(0));
    sg_has_dtype(in, SG_OUT(0), SG_BOOL);
}

void sg_lower_predicate(sg_builder *b, const sg_call *call) {
    call->y[0] = apply_unary(b, call->attrs, call->x[0]);
}

sg_scaling sg_unary_scaling(const void *attrs, int input_count) {
    (void)input_count;
    const sg_unary_attrs *a = attrs;
    if (a->formula) return (sg_scaling){a->formula == sg_softsign ? SG_SCALING_TANH : SG_SCALING_KEEPS};
    if (a->fn == SG_FN_RELU) return (sg_scaling){SG_SCALING_RELU};
    if (a->fn == SG_FN_SIGMOID) return (sg_scaling){SG_SCALING_SIGMOID};
    return (sg_scaling){a->fn == SG_FN_TANH || a->fn == SG_FN_ERF ? SG_SCALING_TANH : SG_SCALING_KEEPS};
}

sg_scaling sg_binary_scaling(const void *attrs, int input_count) {
    const sg_binary_attrs *a = attrs;
    bool by_scalar = input_count == 1 && !a->swapped;
    if (a->formula) return (sg_scaling){SG_SCALING_KEEPS};
    if (a->fn == SG_FN_ADD) return (sg_scaling){SG_SCALING_SUM, a->scalar};
    if (a->fn == SG_FN_MUL) return (sg_scaling){SG_SCALING_PRODUCT, a->scalar};
    if (a->fn == SG_FN_SUB && by_scalar) return (sg_scaling){SG_SCALING_SUM, -a->scalar};
    if (a->fn == SG_FN_DIV && by_scalar) return (sg_scaling){SG_SCALING_PRODUCT, 1 / a->scalar};
    return (sg_scaling){SG_SCALING_KEEPS};
}
