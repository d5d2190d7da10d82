/* Brings the operands of a paired product to one size, and decides which of them can be paired. A size is a
 * root mean square. */
#pragma once

#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/layers/narrow_gemm.h"
#include "codegen/cpu/simd/pairs/pairs.h"

enum {
    GROUP_DEPTH = 3 * LANES, /* holds whole vectors, and pairs with both signs */
    X_SPREAD = 16,           /* a value is large from its row's size over this */
    WEIGHT_SPREAD = 64,      /* a weight is small below its column's size over this */
    EXPONENT_BIAS = 127,
    MANTISSA_BITS = 23,
};

INLINE vector power_of_two(lane_mask exponent) {
    return (vector)((exponent + EXPONENT_BIAS) << MANTISSA_BITS);
}

/* Of positive numbers, rounded down. It is 128 for an infinity or a NaN. */
INLINE lane_mask exponent_of(vector x) {
    return ((lane_mask)x >> MANTISSA_BITS & 0xFF) - EXPONENT_BIAS;
}

/* Of the power of two that is nearest to the size. */
INLINE lane_mask size_exponent(vector squares, int64_t count) {
    return exponent_of(squares * (2 / (float)count)) >> 1;
}

INLINE lane_mask choose_integers(lane_mask mask, lane_mask if_set, int32_t if_clear) {
    return (mask & if_set) | (~mask & if_clear);
}

/* ---- Weights ---- */

/* Dead outputs have tiny weights, whose squares would vanish, so the largest weight is brought to 1 first. */
static lane_mask column_exponents(const float *panel, int64_t depth, vector *largest) {
    vector most = splat(0), squares = splat(0);
    for (int64_t k = 0; k < depth; k++) most = larger(most, magnitude_of(load(panel + k * LANES)));
    lane_mask top = choose_integers(most < 1, exponent_of(most), 0);
    for (int64_t k = 0; k < depth; k++) {
        vector weight = load(panel + k * LANES) * power_of_two(-top);
        squares += weight * weight;
    }
    *largest = most;
    return top + size_exponent(squares, depth);
}

static void scale_panel(float *panel, int64_t depth) {
    enum { MOST_SCALE = 126, LEAST_MARGIN = 4, MARGIN_DIVISOR = 32 };
    const float least = (float)(1 << SG_PAIRED_EXPONENT) / WEIGHT_SPREAD;
    vector largest, sum = splat(0), small = splat(0), previous = sum, turned_sum = sum;
    lane_mask exponent = SG_PAIRED_EXPONENT - column_exponents(panel, depth, &largest),
              is_wild = exponent < 0;
    lane_mask is_negligible = exponent > MOST_SCALE;
    exponent = choose_integers(~is_negligible, exponent, MOST_SCALE) & ~is_wild;
    for (int64_t k = 0; k < depth; k++) {
        vector weight = load(panel + k * LANES);
        /* A multiplication would change the bits of a NaN. */
        weight = choose(is_wild, weight, weight * power_of_two(exponent));
        if (k % 3 == 1 && k + 1 < depth) turned_sum -= previous * weight;
        if (sg_is_negated_term(k)) weight = -weight;
        if (k % 3 == 1 && k + 1 < depth) sum -= previous * weight;
        small += choose(magnitude_of(weight) < least, splat(1), splat(0));
        store(panel + k * LANES, previous = weight);
    }
    vector demand =
        choose(is_negligible, splat(0), small) + (float)sg_max(depth / MARGIN_DIVISOR, LEAST_MARGIN);
    demand = splat(largest_of(demand) <= (float)depth / 2 ? largest_of(demand) : 0);
    /* Scaled rows could overflow with such a column, so none may be even. */
    if (any_lane(is_wild)) demand = splat(__builtin_inff());
    float *notes = panel + depth * LANES;
    store(notes + SG_PAIRED_SCALE * LANES, power_of_two(exponent));
    store(notes + SG_PAIRED_FACTOR * LANES, choose(largest == 0, splat(0), power_of_two(-exponent)));
    store(notes + SG_PAIRED_SUM * LANES, sum);
    store(notes + SG_PAIRED_TURNED_SUM * LANES, turned_sum);
    store(notes + SG_PAIRED_DEMAND * LANES, demand);
}

OUTLINE void transpose_panel(float *panel, const float *weights, int64_t pitch, int64_t depth,
                             int64_t columns, const float *notes, bool negates) {
    vector scale = load(notes + SG_PAIRED_SCALE * LANES), scales[LANES + 6];
    for (int k = 0; k < LANES + 6; k++) scales[k] = negates && sg_is_negated_term(k) ? -scale : scale;
    int64_t at = 0;
    for (; columns == LANES && at + LANES <= depth; at += LANES) {
        const float *from = weights + at;
        vector lines[LANES];
        UNROLLED for (int r = 0; r < LANES; r++, from = opaque(from + pitch)) lines[r] = load(from);
        transpose_vectors(lines);
        UNROLLED for (int k = 0; k < LANES; k++)
            store(panel + (at + k) * LANES, lines[k] * scales[at % 6 + k]);
    }
    for (; at < depth; at += LANES) {
        vector lines[LANES];
        UNROLLED for (int r = 0; r < LANES; r++) lines[r] =
            r < columns ? load_up_to(weights + r * pitch + at, depth - at) : splat(0);
        transpose_vectors(lines);
        UNROLLED for (int k = 0; k < LANES; k++) if (at + k < depth)
            store(panel + (at + k) * LANES, lines[k] * scales[at % 6 + k]);
    }
    UNROLLED for (int i = 0; i < SG_PAIRED_NOTES; i++)
        store(panel + (depth + i) * LANES, load(notes + i * LANES));
}

static void pack_panel(float *panel, const float *weights, int64_t depth, int64_t columns,
                       const float *notes) {
    transpose_panel(panel, weights, depth, depth, columns, notes, true);
}

/* ---- Rows of x ---- */

/* The places of a group's `i`th vector within six terms. */
INLINE lane_mask places_of(int i) {
    return (lane_numbers() + i * LANES) % 6;
}

/* A row is whole groups and then one that may be short, whose vectors have so many terms and pairs' terms. */
typedef struct row_shape {
    int64_t whole, terms[3], paired[3];
} row_shape;

INLINE row_shape row_shape_of(int64_t depth) {
    row_shape shape = {(depth - 1) / GROUP_DEPTH * GROUP_DEPTH};
    UNROLLED for (int i = 0; i < 3; i++) {
        int64_t at = shape.whole + i * LANES;
        shape.terms[i] = sg_min(sg_max(depth - at, 0), LANES);
        shape.paired[i] = sg_min(sg_max(depth / 3 * 3 - at - 1, 0), LANES);
    }
    return shape;
}

/* Sums a row's squares and its paired products, lane by lane. */
INLINE void sum_row(const float *x, const row_shape *shape, float sign, vector *squares, vector *products) {
    vector own[3], next[3];
    UNROLLED for (int i = 0; i < 3; i++) {
        vector terms = load_part(x + shape->whole + i * LANES, shape->terms[i]);
        own[i] = terms * terms;
        next[i] = terms * load_part(x + shape->whole + i * LANES + 1, shape->paired[i]);
    }
    for (const float *end = x + shape->whole; x != end; x += GROUP_DEPTH) {
        UNROLLED for (int i = 0; i < 3; i++) {
            vector terms = load(x + i * LANES);
            own[i] += terms * terms;
            next[i] += terms * load(x + i * LANES + 1);
        }
    }
    vector sum = splat(0);
    UNROLLED for (int i = 0; i < 3; i++) sum +=
        next[i] * choose(places_of(i) == 0, splat(1), choose(places_of(i) == 3, splat(sign), splat(0)));
    *products = sum;
    *squares = own[0] + own[1] + own[2];
}

/* Returns the large values in each lane, among a third of the vectors. As a rule those are enough. The copy
 * is filled up to a whole vector. */
INLINE vector copy_row(float *to, const float *x, const row_shape *shape, float sign, float scale,
                       float least) {
    vector scales[3];
    UNROLLED for (int i = 0; i < 3; i++) scales[i] = choose(places_of(i) == 4, splat(sign), splat(1)) * scale;
    lane_mask large = {0};
    for (const float *end = x + shape->whole; x != end; x += GROUP_DEPTH, to += GROUP_DEPTH) {
        UNROLLED for (int i = 0; i < 3; i++) {
            vector terms = load(x + i * LANES) * scales[i];
            store(to + i * LANES, terms);
            if (i == 0) large -= magnitude_of(terms) >= least;
        }
    }
    UNROLLED for (int i = 0; i < 3; i++) {
        if (i > 0 && shape->terms[i] == 0) break;
        vector terms = load_part(x + i * LANES, shape->terms[i]) * scales[i];
        store(to + i * LANES, terms);
        if (i == 0) large -= magnitude_of(terms) >= least;
    }
    return __builtin_convertvector(large, vector);
}

INLINE vector count_large(const float *copy, int64_t depth, float least) {
    lane_mask large = {0};
    for (int64_t at = 0; at < depth; at += LANES) large -= magnitude_of(load(copy + at)) >= least;
    return __builtin_convertvector(large, vector);
}

/* Where the row lies in one piece. That is `copy` if it has several segments. */
INLINE const float *whole_row(const sg_packed_product *p, int64_t row, float *copy) {
    const float *x = sg_product_row(p, row);
    if (segments_of(p) == 1) return x + (p->segment_offsets ? *p->segment_offsets : 0);
    for (int64_t segment = 0, depth = p->depth; segment < p->segments; segment++) {
        const float *from = x + p->segment_offsets[segment];
        float *to = copy + segment * depth;
        int64_t at = 0;
        for (; at + LANES <= depth; at += LANES) store(to + at, load(from + at));
        if (at < depth) store_part(to + at, load_part(from + at, depth - at), depth - at);
    }
    return copy;
}

INLINE void scale_some_rows(const sg_packed_product *p, const row_shape *shape, sg_row_scaling how,
                            int64_t first, sg_paired_rows *rows, float *copies) {
    enum { LEAST_EXPONENT = -30, HUGE_EXPONENT = 60 };
    int64_t depth = p->depth * segments_of(p), pitch = sg_paired_pitch(depth),
            count = sg_min(p->m - first, LANES);
    const float *x[LANES], sign = how.negates ? -1 : 1, demand = how.demand;
    vector lines[LANES], products[LANES];
    copies += first * pitch;
    for (int64_t r = 0; r < count; r++) {
        x[r] = whole_row(p, first + r, copies + r * pitch);
        sum_row(x[r], shape, sign, &lines[r], &products[r]);
    }
    for (int64_t r = count; r < LANES; r++) lines[r] = products[r] = lines[0];
    lane_mask size = size_exponent(totals_of(lines), depth);
    lane_mask fits = (size >= LEAST_EXPONENT) & (size <= SG_PAIRED_EXPONENT) &
                     (splat(demand) <= (float)depth) & (lane_numbers() < (int32_t)count);
    /* A huge row is scaled down, lest it overflow with the scaled weights. */
    lane_mask exponent = (fits & (how.exponent - size)) | ((size >= HUGE_EXPONENT) & -HUGE_EXPONENT);
    vector scales = power_of_two(exponent);
    float least = power_of_two((lane_mask){0} + how.exponent)[0] / X_SPREAD;
    for (int64_t r = 0; r < count; r++)
        lines[r] = copy_row(copies + r * pitch, x[r], shape, sign, scales[r], least);
    lane_mask is_even = fits & (totals_of(lines) >= demand);
    if (any_lane(fits & ~is_even)) {
        for (int64_t r = 0; r < count; r++)
            if (!is_even[r]) lines[r] = count_large(copies + r * pitch, depth, least);
        is_even = fits & (totals_of(lines) >= demand);
    }
    vector factors = power_of_two(-exponent);
    vector sums = choose(is_even, -totals_of(products) * scales * scales, splat(__builtin_nanf("")));
    for (int64_t r = 0; r < count; r++)
        rows->at[first + r] = (struct sg_paired_row){(int32_t)(first + r), factors[r], sums[r]};
    UNROLLED for (int r = 0; r < LANES; r++) rows->even -= is_even[r];
}

static void swap_rows(sg_paired_rows *rows, float *copies, int64_t pitch, int64_t one, int64_t other) {
    struct sg_paired_row kept = rows->at[one];
    rows->at[one] = rows->at[other];
    rows->at[other] = kept;
    for (int64_t at = 0; at < pitch; at += LANES) {
        vector terms = load(copies + one * pitch + at);
        store(copies + one * pitch + at, load(copies + other * pitch + at));
        store(copies + other * pitch + at, terms);
    }
}

static void scale_rows(const sg_packed_product *p, sg_row_scaling how, sg_paired_rows *rows, float *copies) {
    *rows = (sg_paired_rows){sg_product_row(p, 0), p->m};
    row_shape shape = row_shape_of(p->depth * segments_of(p));
    for (int64_t first = 0; first < p->m; first += LANES)
        scale_some_rows(p, &shape, how, first, rows, copies);
    for (int64_t row = 0, spare = rows->even; rows->even < p->m && row < rows->even; row++) {
        if (!__builtin_isnan(rows->at[row].sum)) continue;
        while (__builtin_isnan(rows->at[spare].sum)) spare++;
        swap_rows(rows, copies, sg_paired_pitch(p->depth * segments_of(p)), row, spare);
    }
}
