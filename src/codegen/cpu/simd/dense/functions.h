/* The float32 maps that have a faster loop than the one that maps.h makes of their definition. */
#pragma once

#include "codegen/cpu/simd/layers/gelu.h"
#include "codegen/cpu/simd/simd.h"
#include "ir/scalar_math.h"

static void map_gelu(void *y, const void *x, const void *unused, const void *also_unused, int64_t count) {
    (void)unused, (void)also_unused;
    apply_gelu(y, x, 1, count, count);
}

/* With a moderate quotient, each step is exact in double. The C library takes a step for each of its bits. */
static void map_mod(void *result, const void *dividends, const void *divisors, const void *unused,
                    int64_t count) {
    enum { CHECKED = 64 };
    const float *a = dividends, *b = divisors;
    float *y = result;
    (void)unused;
    for (int64_t at = 0, end; at < count; at = end) {
        int32_t are_moderate = 1;
        end = sg_min(at + CHECKED, count);
#pragma omp simd reduction(& : are_moderate)
        for (int64_t i = at; i < end; i++)
            are_moderate &= (fabsf(a[i]) < fabsf(b[i]) * 0x1p26F) & (fabsf(b[i]) < INFINITY);
        for (int64_t i = at; !are_moderate && i < end; i++) y[i] = (float)sg_floor_mod_real(a[i], b[i]);
        if (!are_moderate) continue;
#pragma omp simd
        for (int64_t i = at; i < end; i++) {
            float rest = copysignf((float)(a[i] - (double)(int32_t)((double)a[i] / b[i]) * b[i]), a[i]);
            y[i] = pick((rest != 0) & ((rest < 0) != (b[i] < 0)), rest + b[i], rest);
        }
    }
}

#if defined(NATIVE) && SG_LANES == 16
/* As vector_exp. One instruction scales by any power of two. */
INLINE vector exp_of(vector x) {
    const float rounder = 0x1.8p23F;
    __mmask16 remains = _mm512_cmp_ps_mask(x, splat(-104), _CMP_NLT_UQ);
    x = at_most(splat(89), x);
    vector n = x * 1.44269504F + rounder - rounder, r = x - n * LN2_HIGH - n * LN2_LOW,
           tail = splat(EXP_TAIL[0]);
    UNROLLED for (size_t i = 1; i < SG_COUNT_OF(EXP_TAIL); i++) tail = tail * r + EXP_TAIL[i];
    return _mm512_maskz_scalef_ps(remains, (tail * r + 1) * r + 1, n);
}

#define EXP_MAP(name, form) \
    static void name(void *result, const void *data, const void *unused, const void *also_unused, \
                     int64_t count) { \
        (void)unused, (void)also_unused; \
        _Pragma("GCC unroll 2") for (int64_t at = 0; at < count; at += LANES) { \
            vector x = load_up_to((const float *)data + at, count - at); \
            store_up_to((float *)result + at, form, count - at); \
        } \
    }

EXP_MAP(map_exp, exp_of(x))
EXP_MAP(map_sigmoid, 1 / (1 + exp_of(-x)))
#define FUNCTIONS \
    { [SG_FN_GELU] = map_gelu, [SG_FN_MOD] = map_mod, [SG_FN_EXP] = map_exp, [SG_FN_SIGMOID] = map_sigmoid }
#else
#define FUNCTIONS \
    { [SG_FN_GELU] = map_gelu, [SG_FN_MOD] = map_mod }
#endif
