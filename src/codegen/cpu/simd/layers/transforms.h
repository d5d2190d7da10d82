/* Winograd's transforms along one axis, for a filter of three taps and `tile` results.
 *
 * The filter is a polynomial, evaluated at tile + 2 points: 0, tile / 2 pairs +p and -p, and infinity, in
 * that order. With Q(x) the product of x^2 - p^2 over all pairs, and R(x) the same without one pair, the
 * inputs are weighted by the coefficients of Q(x) for 0, of x (x +- p) R(x) for a pair, and of x Q(x) for
 * infinity. Lagrange's denominators go into the results' transform, so that the filter's is the cheapest.
 *
 * With a stride of 2, the outer taps are a filter whose third tap is zero, so infinity drops out. In its
 * place stand the four odd inputs, which all meet the middle tap.
 *
 * The same points serve a longer filter with fewer results, and only those along one axis have three pairs.
 *
 * `tile` or `form` is a constant wherever these are inlined, and so are all the coefficients. */
#pragma once

#include "codegen/cpu/simd/layers/vectors.h"

enum { MOST_PAIRS = 3, MOST_FILTER_POINTS = 6, MOST_POINTS = 9, NO_PAIR = -1 };

/* Points that lie evenly around 1 lose the least precision. Their squares are exact. */
INLINE float point_of(int tile, int pair) {
    if (tile == 6) return pair == 0 ? 1 : pair == 1 ? 0.5F : 2;
    return tile == 2 ? 1 : pair == 0 ? 0.625F : 1.5F;
}

/* Of x^(2 * power), in the product of x^2 - p^2 over the pairs other than `skipped`. */
INLINE float coefficient(int tile, int skipped, int power) {
    float terms[MOST_PAIRS + 1] = {1};
    UNROLLED for (int pair = 0; pair < tile / 2; pair++) {
        if (pair == skipped) continue;
        float square = point_of(tile, pair) * point_of(tile, pair);
        UNROLLED for (int i = MOST_PAIRS; i >= 0; i--) terms[i] = (i ? terms[i - 1] : 0) - square * terms[i];
    }
    return terms[power];
}

/* That product's coefficients applied to every second element of x. */
INLINE vector weigh(int tile, int skipped, const vector *x) {
    int degree = tile / 2 - (skipped != NO_PAIR);
    vector sum = x[2 * degree];
    UNROLLED for (int power = 0; power < degree; power++) sum +=
        coefficient(tile, skipped, power) * x[2 * power];
    return sum;
}

/* All the points but infinity. */
INLINE void evaluate_inputs(int tile, const vector *x, vector *points) {
    points[0] = weigh(tile, NO_PAIR, x);
    UNROLLED for (int pair = 0; pair < tile / 2; pair++) {
        vector even = weigh(tile, pair, x + 2), odd = weigh(tile, pair, x + 1);
        points[1 + 2 * pair] = even + point_of(tile, pair) * odd;
        points[2 + 2 * pair] = even - point_of(tile, pair) * odd;
    }
}

INLINE void transform_inputs(sg_winograd_form form, const vector *inputs, vector *points) {
    int tile = sg_winograd_tile(form);
    bool strided = form == SG_WINOGRAD_4X4_STRIDE_2;
    vector x[MOST_FILTER_POINTS];
    UNROLLED for (int i = 0; i <= tile + !strided; i++) x[i] = inputs[i << strided];
    evaluate_inputs(tile, x, points);
    if (strided) {
        UNROLLED for (int i = 0; i < tile; i++) points[tile + 1 + i] = inputs[2 * i + 1];
    } else {
        points[tile + 1] = weigh(tile, NO_PAIR, x + 1);
    }
}

/* Gives tile + 2 points. */
INLINE void transform_filter(sg_winograd_form form, const vector taps[3], vector *points) {
    int tile = sg_winograd_tile(form);
    bool strided = form == SG_WINOGRAD_4X4_STRIDE_2;
    points[0] = taps[0];
    UNROLLED for (int pair = 0; pair < tile / 2; pair++) {
        float p = point_of(tile, pair);
        vector even = strided ? taps[0] : taps[0] + p * p * taps[2];
        points[1 + 2 * pair] = even + p * taps[1 + strided];
        points[2 + 2 * pair] = even - p * taps[1 + strided];
    }
    points[tile + 1] = taps[2 - strided];
}

/* p^power over the pair's denominator. */
INLINE float result_factor(int tile, int pair, int power) {
    double p = point_of(tile, pair), factor = 1 / (2 * p * p);
    UNROLLED for (int other = 0; other < tile / 2; other++) if (other != pair) factor /=
        p * p - (double)point_of(tile, other) * point_of(tile, other);
    UNROLLED for (int i = 0; i < power; i++) factor *= p;
    return (float)factor;
}

/* The share of all the points but infinity in the first `count` results. */
INLINE void interpolate_results(int tile, int count, const vector *points, vector *y) {
    UNROLLED for (int i = 0; i < count; i++) {
        UNROLLED for (int pair = 0; pair < tile / 2; pair++) {
            vector plus = points[1 + 2 * pair], minus = points[2 + 2 * pair];
            vector term = result_factor(tile, pair, i) * (i % 2 ? plus - minus : plus + minus);
            y[i] = pair == 0 ? term : y[i] + term;
        }
    }
    y[0] += 1 / coefficient(tile, NO_PAIR, 0) * points[0];
}

INLINE void transform_results(sg_winograd_form form, const vector *points, vector *y) {
    int tile = sg_winograd_tile(form);
    interpolate_results(tile, tile, points, y);
    if (form == SG_WINOGRAD_4X4_STRIDE_2) {
        UNROLLED for (int i = 0; i < tile; i++) y[i] += points[tile + 1 + i];
    } else {
        y[tile - 1] += points[tile + 1];
    }
}
