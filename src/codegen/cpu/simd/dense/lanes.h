/* Operations across the lanes of a vector: transposes and totals. AVX-512 does these eight lanes at a time.
 */
#pragma once

#include "codegen/cpu/simd/layers/vectors.h"

#ifdef __AVX2__
#include <immintrin.h>

enum { SQUARE = 8 };

/* to[c, r] = from[r, c]. The loads already exchange the vectors' halves, which saves a round of shuffles. */
INLINE void transpose_square(float *to, int64_t to_row, const float *from, int64_t from_row) {
    UNROLLED for (int half = 0; half < SQUARE; half += 4) {
        __m256 line[4], pair[4];
        UNROLLED for (int r = 0; r < 4; r++) line[r] =
            _mm256_loadu2_m128(from + (r + 4) * from_row + half, from + r * from_row + half);
        UNROLLED for (int r = 0; r < 4; r += 2) {
            pair[r] = _mm256_unpacklo_ps(line[r], line[r + 1]);
            pair[r + 1] = _mm256_unpackhi_ps(line[r], line[r + 1]);
        }
        UNROLLED for (int c = 0; c < 2; c++) {
            _mm256_storeu_ps(to + (half + 2 * c) * to_row, _mm256_shuffle_ps(pair[c], pair[c + 2], 0x44));
            _mm256_storeu_ps(to + (half + 2 * c + 1) * to_row, _mm256_shuffle_ps(pair[c], pair[c + 2], 0xEE));
        }
    }
}

INLINE __m256 in_eight_lanes(vector x) {
    union {
        vector whole;
        __m256 part[LANES / 8];
    } lanes = {x};
    UNROLLED for (int i = 1; i < LANES / 8; i++) lanes.part[0] += lanes.part[i];
    return lanes.part[0];
}

INLINE void store_four_totals(float *to, const vector x[4]) {
    __m256 sums = _mm256_hadd_ps(_mm256_hadd_ps(in_eight_lanes(x[0]), in_eight_lanes(x[1])),
                                 _mm256_hadd_ps(in_eight_lanes(x[2]), in_eight_lanes(x[3])));
    _mm_storeu_ps(to, _mm256_castps256_ps128(sums) + _mm256_extractf128_ps(sums, 1));
}
#else
enum { SQUARE = 4 };

INLINE void transpose_square(float *to, int64_t to_row, const float *from, int64_t from_row) {
    UNROLLED for (int c = 0; c < SQUARE; c++) {
        UNROLLED for (int r = 0; r < SQUARE; r++) to[c * to_row + r] = from[r * from_row + c];
    }
}

INLINE void store_four_totals(float *to, const vector x[4]) {
    UNROLLED for (int i = 0; i < 4; i++) {
        to[i] = x[i][0];
        UNROLLED for (int lane = 1; lane < LANES; lane++) to[i] += x[i][lane];
    }
}
#endif

INLINE float total_of(const vector x[4]) {
    float totals[4];
    store_four_totals(totals, x);
    return (totals[0] + totals[1]) + (totals[2] + totals[3]);
}

/* A NaN may be passed over. */
INLINE float largest_of(vector x) {
#ifdef __AVX2__
    union {
        vector whole;
        __m128 part[LANES / 4];
    } lanes = {x};
    UNROLLED for (int half = LANES / 8; half > 0; half /= 2) {
        UNROLLED for (int i = 0; i < half; i++) lanes.part[i] =
            _mm_max_ps(lanes.part[i + half], lanes.part[i]);
    }
    __m128 pairs = _mm_max_ps(_mm_movehl_ps(lanes.part[0], lanes.part[0]), lanes.part[0]);
    return _mm_cvtss_f32(_mm_max_ss(_mm_movehdup_ps(pairs), pairs));
#else
    float largest = x[0];
    UNROLLED for (int lane = 1; lane < LANES; lane++) largest = x[lane] > largest ? x[lane] : largest;
    return largest;
#endif
}

INLINE bool any_lane(lane_mask lanes) {
#if defined(NATIVE) && SG_LANES == 16
    return _mm512_movepi32_mask((__m512i)lanes);
#elif defined(NATIVE)
    return NATIVE(movemask)((vector)lanes);
#else
    return largest_of(choose(lanes, splat(1), splat(0))) > 0;
#endif
}

INLINE lane_mask lane_numbers(void) {
    lane_mask numbers;
    UNROLLED for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
    return numbers;
}

#if SG_LANES == 16
#ifdef NATIVE
/* The lanes of `second` are numbered after those of `first`. */
INLINE vector permute_two(vector first, vector second, lane_mask sources) {
    return _mm512_permutex2var_ps(first, (__m512i)sources, second);
}
#endif

/* Four perfect shuffles transpose sixteen vectors. */
INLINE void transpose_vectors(vector lines[LANES]) {
#ifdef NATIVE
    lane_mask low = (lane_numbers() >> 1) + (lane_numbers() & 1) * LANES, high = low + LANES / 2;
    UNROLLED for (int round = 0; round < 4; round++) {
        vector old[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) old[i] = lines[i];
        UNROLLED for (int i = 0; i < LANES; i++) lines[i] =
            permute_two(old[i / 2], old[i / 2 + LANES / 2], i % 2 ? high : low);
    }
#else
    for (int r = 0; r < LANES; r++)
        for (int c = 0; c < r; c++) {
            float below = lines[r][c];
            lines[r][c] = lines[c][r];
            lines[c][r] = below;
        }
#endif
}

/* The total of each vector, in its lane. */
INLINE vector totals_of(const vector lines[LANES]) {
    vector sums[LANES];
#ifdef NATIVE
    UNROLLED for (int i = 0; i < LANES; i++) sums[i] = lines[i];
    UNROLLED for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLLED for (int i = 0; i < half; i++) sums[i] =
            permute_two(sums[2 * i], sums[2 * i + 1], 2 * lane_numbers()) +
            permute_two(sums[2 * i], sums[2 * i + 1], 2 * lane_numbers() + 1);
    }
#else
    sums[0] = splat(0);
    for (int i = 0; i < LANES * LANES; i++) sums[0][i / LANES] += lines[i / LANES][i % LANES];
#endif
    return sums[0];
}
#endif

/* The `count` floats before `end`, fewer than a vector, among zeros. A whole vector must lie before `end`. */
INLINE vector load_last(const float *end, int64_t count) {
    return (vector)((lane_mask)load(end - LANES) & (lane_numbers() >= (int32_t)(LANES - count)));
}
