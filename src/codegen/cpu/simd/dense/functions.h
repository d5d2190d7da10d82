/* The maps that networks spend most time in, for which the compiler's vectorising of elementary.h is slower. */
#pragma once

#include "codegen/cpu/simd/layers/gelu.h"
#include "codegen/cpu/simd/simd.h"

static void map_gelu(void *y, const void *x, const void *unused, const void *also_unused, int64_t count) {
    (void)unused, (void)also_unused;
    apply_gelu(y, x, 1, count, count);
}

#if defined(NATIVE) && SG_LANES == 16
/* As vector_exp. One instruction scales by any power of two. */
INLINE vector exp_of(vector x) {
    const float rounder = 0x1.8p23F;
    __mmask16 remains = _mm512_cmp_ps_mask(x, splat(-104), _CMP_NLT_UQ);
    x = at_most(splat(89), x);
    vector n = x * 1.44269504F + rounder - rounder, r = x - n * LN2_HIGH - n * LN2_LOW, tail = splat(EXP_TAIL[0]);
    UNROLLED for (size_t i = 1; i < SG_COUNT_OF(EXP_TAIL); i++) tail = tail * r + EXP_TAIL[i];
    return _mm512_maskz_scalef_ps(remains, (tail * r + 1) * r + 1, n);
}

#define EXP_MAP(name, form) \
    static void name(void *result, const void *data, const void *unused, const void *also_unused, int64_t count) { \
        (void)unused, (void)also_unused; \
        _Pragma("GCC unroll 2") for (int64_t at = 0; at < count; at += LANES) { \
            vector x = load_up_to((const float *)data + at, count - at); \
            store_up_to((float *)result + at, form, count - at); \
        } \
    }

EXP_MAP(map_exp, exp_of(x))
EXP_MAP(map_sigmoid, 1 / (1 + exp_of(-x)))
#define FUNCTIONS {[SG_FN_GELU] = map_gelu, [SG_FN_EXP] = map_exp, [SG_FN_SIGMOID] = map_sigmoid}
#else
#define FUNCTIONS {[SG_FN_GELU] = map_gelu}
#endif
