/* The packed product for a panel with so few columns that half the lanes or more would idle. Each column gets
 * a group of adjacent lanes, which take as many adjacent terms at a time and are added up at the end. */
#pragma once

#include <string.h>

#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/layers/tiles.h"

enum { NARROW_ROWS = 8, MOST_NARROW_STEPS = 768, LEAST_NARROW_DEPTH = 12 };

INLINE int64_t segments_of(const sg_packed_product *p) {
    return p->segment_offsets ? p->segments : 1;
}

INLINE int64_t panel_width_of(const sg_packed_product *p) {
    return p->b_width ? p->b_width : PANEL_WIDTH;
}

/* The lanes for each column. 1 if the panel is not narrow. */
INLINE int group_of(const sg_packed_product *p, int64_t columns) {
    int group = 1;
    while (2 * group * columns <= LANES && 2 * group <= p->depth) group *= 2;
    return group > 1 && p->depth * segments_of(p) >= LEAST_NARROW_DEPTH &&
                   sg_ceil_div(p->depth, group) * segments_of(p) <= MOST_NARROW_STEPS
               ? group
               : 1;
}

/* `group` floats, repeated through the vector. */
INLINE vector repeat(int group, const float *from) {
    if (group == LANES) return load(from);
#if defined(NATIVE) && SG_LANES == 16
    if (group == 8) return _mm512_broadcast_f32x8(_mm256_loadu_ps(from));
    if (group == 4) return _mm512_broadcast_f32x4(_mm_loadu_ps(from));
    return (vector)_mm512_broadcastq_epi64(_mm_loadu_si64(from));
#elif defined(NATIVE) && SG_LANES == 8
    if (group == 4) return _mm256_broadcast_ps((const __m128 *)(const void *)from);
    return (vector)_mm256_broadcastq_epi64(_mm_loadu_si64(from));
#else
    vector x;
    UNROLLED for (int lane = 0; lane < LANES; lane++) x[lane] = from[lane % group];
    return x;
#endif
}

/* A segment's last step ends where the segment does, so its first terms may repeat the step before. */
INLINE lane_mask fresh_lanes(int group, int64_t depth) {
    return (lane_numbers() & (group - 1)) >= (int32_t)(-depth & (group - 1));
}

INLINE void gather_weights(int group, const sg_packed_product *p, const float *panel, vector *weights) {
    int64_t width = panel_width_of(p), depth = p->depth;
    for (int64_t segment = 0; segment < segments_of(p); segment++) {
        const float *first = panel + (p->segment_rows ? p->segment_rows[segment] : segment * depth) * width;
        for (int64_t k = 0; k < depth; k += group) {
            const float *from = first + sg_min(k, depth - group) * width;
            vector step = splat(0);
            UNROLLED for (int i = 0; i < group; i++) step =
                choose((lane_numbers() & (group - 1)) == i,
                       permute(load(from + i * width), lane_numbers() / group), step);
            *weights++ = k + group <= depth ? step : choose(fresh_lanes(group, depth), step, splat(0));
        }
    }
}

INLINE void sum_narrow_tile(int group, const sg_packed_product *p, const float *const *a,
                            const vector *weights, vector *sums) {
    int64_t depth = p->depth, whole = depth & -group;
    lane_mask fresh = fresh_lanes(group, depth);
    UNROLLED for (int r = 0; r < NARROW_ROWS; r++) sums[r] = splat(0);
    for (int64_t segment = 0; segment < segments_of(p); segment++) {
        int64_t k = p->segment_offsets ? p->segment_offsets[segment] : 0, last = k + depth - group;
        for (int64_t end = k + whole; k < end; k += group, weights++) {
            KEEP_IN_REGISTER(k);
            UNROLLED for (int r = 0; r < NARROW_ROWS; r++) sums[r] =
                multiply_add(sums[r], repeat(group, a[r] + k), *weights);
        }
        if (whole == depth) continue;
        UNROLLED for (int r = 0; r < NARROW_ROWS; r++) sums[r] =
            multiply_add(sums[r], choose(fresh, repeat(group, a[r] + last), splat(0)), *weights);
        weights++;
    }
}

/* Each group's total, in the lane of its column. */
INLINE vector add_groups(int group, vector x) {
    UNROLLED for (int half = group / 2; half > 0; half /= 2) x += permute(x, lane_numbers() ^ half);
    return permute(x, lane_numbers() * group & (LANES - 1));
}

INLINE void multiply_narrow(int group, const sg_packed_product *p, int64_t row, int64_t end, int64_t column,
                            int64_t columns) {
    vector weights[MOST_NARROW_STEPS], sums[NARROW_ROWS];
    gather_weights(group, p, p->b + column * p->b_rows, weights);
    sg_finish finish = sg_finish_from(p->finish, column);
    vector bias = bias_at(&finish, 0, columns);
    activation last = activation_at(&finish, 0, columns);
    int64_t c_row = p->c_row;
    for (float *c = p->c + column; row < end; row += NARROW_ROWS) {
        const float *a[NARROW_ROWS]; /* past the last row, that one repeats */
        UNROLLED for (int r = 0; r < NARROW_ROWS; r++) {
            a[r] = opaque(sg_product_row(p, sg_min(row + r, end - 1)));
        }
        sum_narrow_tile(group, p, a, weights, sums);
        UNROLLED for (int r = 0; r < NARROW_ROWS; r++) sums[r] = add_groups(group, sums[r]) + bias;
        /* A masked load would wait for the masked store before it, so the addend comes first. */
        UNROLLED for (int r = 0; r < NARROW_ROWS; r++) if (finish.addend && row + r < end) sums[r] +=
            load_part(finish.addend + (row + r) * finish.addend_row, columns);
        UNROLLED for (int r = 0; r < NARROW_ROWS; r++) if (row + r < end)
            store_part(c + (row + r) * c_row, activate(&last, sums[r]), columns);
    }
}

/* The rows from `row` to `end` of the panel that starts at `column`. */
OUTLINE void multiply_narrow_panel(int group, const sg_packed_product *p, int64_t row, int64_t end,
                                   int64_t column, int64_t columns) {
    if (group == 2)
        multiply_narrow(2, p, row, end, column, columns);
    else if (group == LANES)
        multiply_narrow(LANES, p, row, end, column, columns);
#if SG_LANES > 4
    else if (group == 4 || LANES == 8)
        multiply_narrow(4, p, row, end, column, columns);
    else
        multiply_narrow(8, p, row, end, column, columns);
#endif
}
