/* Sums and extremes of float32 rows of a vector or more. */
#pragma once

#include "codegen/cpu/simd/dense/dense.h"
#include "codegen/cpu/simd/dense/lanes.h"

typedef float half_vector __attribute__((vector_size(sizeof(vector) / 2), aligned(4), may_alias));
typedef double wide_vector __attribute__((vector_size(sizeof(vector))));

INLINE wide_vector load_wide(const float *from) {
#if defined(NATIVE) && SG_LANES == 16
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif defined(NATIVE) && SG_LANES == 8
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return __builtin_convertvector(*(const half_vector *)from, wide_vector);
#endif
}

INLINE double total_in_double(wide_vector x) {
#if defined(NATIVE) && SG_LANES == 16
    return _mm512_reduce_add_pd(x);
#else
    UNROLLED for (int half = LANES / 4; half > 0; half /= 2) {
        UNROLLED for (int i = 0; i < half; i++) x[i] += x[i + half];
    }
    return x[0];
#endif
}

INLINE double row_total(const float *x, int64_t count) {
    wide_vector sums[4] = {0};
    int64_t at = 0;
    for (; at + 2 * LANES <= count; at += 2 * LANES) {
        UNROLLED for (int i = 0; i < 4; i++) sums[i] += load_wide(x + at + i * LANES / 2);
    }
    UNROLLED for (int i = 0; i < 3; i++, at += LANES / 2) {
        if (at + LANES / 2 > count) break;
        sums[i] += load_wide(x + at);
    }
    double total = total_in_double((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; at < count; at++) total += x[at];
    return total;
}

/* Of x times `sign`. The last vector may overlap the one before. */
INLINE float row_maximum(const float *x, int64_t count, float sign) {
    vector most[2] = {load(x) * sign, load(x + count - LANES) * sign};
    vector sum = most[0] + most[1];
    for (int64_t at = LANES; at + LANES < count; at += 2 * LANES) {
        vector first = load(x + at) * sign, second = load(x + sg_min(at + LANES, count - LANES)) * sign;
        most[0] = at_least(first, most[0]);
        most[1] = at_least(second, most[1]);
        sum += first + second;
    }
    /* A NaN shows in the sum, but so do infinities of both signs. */
    if (any_lane(sum != sum)) // NOLINT(misc-redundant-expression)
        for (int64_t at = 0; at < count; at++)
            if (__builtin_isnan(x[at])) return x[at];
    return largest_of(at_least(most[1], most[0]));
}

static void fold_float_rows(sg_reduction kind, double *totals, const float *x, int64_t rows, int64_t stride,
                            int64_t columns) {
    for (int64_t r = 0; r < rows; r++, x += stride) {
        if (kind == SG_REDUCE_SUM) {
            totals[r] += row_total(x, columns);
        } else {
            double best = kind == SG_REDUCE_MAX ? row_maximum(x, columns, 1) : -row_maximum(x, columns, -1);
            bool stays =
                __builtin_isnan(totals[r]) || (kind == SG_REDUCE_MAX ? totals[r] >= best : totals[r] <= best);
            totals[r] = stays ? totals[r] : best;
        }
    }
}
