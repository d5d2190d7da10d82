/* Applies a swish to results that a loop has just stored, while they are in the L1 cache. Inlining it into
 * every tile would multiply the code for little gain. */
#pragma once

#include "codegen/cpu/simd/layers/gelu.h"

/* 2^x, within float32's range. */
INLINE vector power_of_two_near(vector x) {
    vector r = past_nearest_integer(x), power = splat(POWER_OF_TWO[0]);
    UNROLLED for (size_t i = 1; i < SG_COUNT_OF(POWER_OF_TWO); i++) power = power * r + POWER_OF_TWO[i];
    return times_nearest_power(power, x, r);
}

/* x / (1 + 2^exponent). Where the power overflows, the result is a zero, unless x is not finite. */
INLINE vector over_one_plus_power(vector x, vector exponent) {
#if defined(NATIVE) && SG_LANES == 16
    return x / (1 + power_of_two_near(exponent));
#else
    vector bounded = clamp((bounds){splat(-126), splat(127)}, exponent);
    return x / choose(exponent > 127, splat(__builtin_inff()), 1 + power_of_two_near(bounded));
#endif
}

/* A sigmoid's slope and offset give the exponent. */
INLINE vector swish_of(bool is_hard, const sg_swish *s, vector x) {
    vector gate = x * s->slope + s->offset;
    if (!is_hard) return over_one_plus_power(x, gate) * s->scale + s->shift;
    return x * (clamp((bounds){splat(s->low), splat(s->high)}, gate) * s->scale) + s->shift;
}

INLINE void swish_block(bool is_hard, sg_swish s, float *y, int64_t rows, int64_t stride, int64_t columns) {
    if (!is_hard) {
        s.slope *= (float)-M_LOG2E;
        s.offset *= (float)-M_LOG2E;
    }
    for (; rows > 0; rows--, y += stride) {
        int64_t at = 0;
        for (; at + LANES <= columns; at += LANES) store(y + at, swish_of(is_hard, &s, load(y + at)));
        if (at < columns)
            store_part(y + at, swish_of(is_hard, &s, load_part(y + at, columns - at)), columns - at);
    }
}

OUTLINE void apply_swish(const sg_swish *swish, float *y, int64_t rows, int64_t stride, int64_t columns) {
    if (stride == columns) {
        stride = columns *= rows;
        rows = 1;
    }
    if (swish->gate == SG_GATE_NORMAL)
        apply_gelu(y, y, rows, stride, columns);
    else if (swish->gate == SG_GATE_HARD)
        swish_block(true, *swish, y, rows, stride, columns);
    else
        swish_block(false, *swish, y, rows, stride, columns);
}

INLINE void finish_swish(const sg_finish *finish, float *y, int64_t rows, int64_t stride, int64_t columns) {
    if (finish->swish.gate) apply_swish(&finish->swish, y, rows, stride, columns);
}
