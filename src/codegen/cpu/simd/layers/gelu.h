/* The GELU, for maps and for the layers that apply it as they finish. */
#pragma once

#include "codegen/cpu/simd/elementary.h"
#include "codegen/cpu/simd/layers/vectors.h"

/* The polynomials' chains are long, so several vectors go through each step together. */
enum { GELU_VECTORS = LANES == 16 ? 4 : 2 };

#define EACH_VECTOR UNROLLED for (int i = 0; i < count; i++)

INLINE void gelu_of(int count, vector *x) {
    /* The binary logarithm of the normal distribution's tail. */
    static const float log_tail[] = {7.0760052e-06F, -4.32394263e-05F, -0.000450958061F, 0.00742601324F,
                                     -0.0527098738F, -0.459151357F,    -1.15111005F,     -1};
    vector size[GELU_VECTORS], exponent[GELU_VECTORS], rest[GELU_VECTORS], tail[GELU_VECTORS];
    EACH_VECTOR size[i] = magnitude_of(x[i]);
    EACH_VECTOR exponent[i] = splat(log_tail[0]);
    UNROLLED for (size_t k = 1; k < SG_COUNT_OF(log_tail); k++) {
        EACH_VECTOR exponent[i] = exponent[i] * size[i] + log_tail[k];
    }
    EACH_VECTOR rest[i] = past_nearest_integer(exponent[i]);
    EACH_VECTOR tail[i] = splat(POWER_OF_TWO[0]);
    UNROLLED for (size_t k = 1; k < SG_COUNT_OF(POWER_OF_TWO); k++) {
        EACH_VECTOR tail[i] = tail[i] * rest[i] + POWER_OF_TWO[k];
    }
    EACH_VECTOR tail[i] = choose(size[i] < 6, times_nearest_power(tail[i], exponent[i], rest[i]), splat(0));
    EACH_VECTOR x[i] *= choose(x[i] > 0, 1 - tail[i], tail[i]);
}

/* `vectors` are `step` floats apart. y may be x. */
INLINE void gelu_of_vectors(float *y, const float *x, int64_t vectors, int64_t step) {
    const int count = GELU_VECTORS;
    vector values[GELU_VECTORS];
    for (; vectors >= count; vectors -= count, x += count * step, y += count * step) {
        EACH_VECTOR values[i] = load(x + i * step);
        gelu_of(count, values);
        EACH_VECTOR store(y + i * step, values[i]);
    }
    for (; vectors > 0; vectors--, x += step, y += step) {
        values[0] = load(x);
        gelu_of(1, values);
        store(y, values[0]);
    }
}

#undef EACH_VECTOR

/* Of rows that are `stride` floats apart in both. */
OUTLINE void apply_gelu(float *y, const float *x, int64_t rows, int64_t stride, int64_t columns) {
    int64_t whole = columns / LANES * LANES;
    if (columns >= 2 * GELU_VECTORS * LANES || rows == 1)
        for (int64_t r = 0; r < rows; r++)
            gelu_of_vectors(y + r * stride, x + r * stride, whole / LANES, LANES);
    else
        for (int64_t at = 0; at < whole; at += LANES) gelu_of_vectors(y + at, x + at, rows, stride);
    for (int64_t at = whole; whole < columns && at < rows * stride; at += stride) {
        vector value = load_part(x + at, columns - whole);
        gelu_of(1, &value);
        store_part(y + at, value, columns - whole);
    }
}
