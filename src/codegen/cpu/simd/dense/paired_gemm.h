/* Dense products by Winograd's inner-product identity:
 *
 *     x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
 *
 * The last two terms are summed once for each row of x and of the weights. Of every three terms, two are
 * paired like this and one is plain, which keeps two adders and two multipliers busy.
 *
 * The rounding error follows the sizes of the two rows, where a plain sum's follows its terms. So each row of
 * x is scaled to the weights' size, and only even rows are paired: those whose size does not come from a few
 * outliers. Any other row, and one that is not finite, gets plain sums. */
#pragma once

#include "codegen/cpu/simd/dense/dense_gemm.h"

#if SG_LANES == 16
#include <math.h>

enum {
    GROUP_DEPTH = 3 * LANES, /* holds whole vectors and whole triples */
    PAIRED_SLAB_DEPTH = 5 * GROUP_DEPTH,
    MOST_STRIP_VECTORS = 3,
    /* An eighth of an even row of x is at least its size over X_SPREAD, and all but a sixteenth of an even
     * row of weights is at least its size over WEIGHT_SPREAD. So a sixteenth of the terms have two such
     * factors. */
    X_SPREAD = 16,
    WEIGHT_SPREAD = 64,
    MOST_IMBALANCE = 4, /* between a row of weights and the band's size */
};

/* ---- Surveys ---- */

/* The row is even if `least_count` of its elements reach its size over `spread`. */
static sg_row_survey survey_row(const float *x, int64_t k, float spread, int64_t least_count) {
    vector squares[4] = {0}, pairs[4] = {0};
    int64_t at = 0, paired = k / 3 * 3;
    for (; at + GROUP_DEPTH < k; at += GROUP_DEPTH) {
        UNROLLED for (int i = 0; i < 3; i++) {
            vector terms = load(x + at + i * LANES);
            squares[i] += terms * terms;
            pairs[i] += terms * load(x + at + i * LANES + 1);
        }
    }
    UNROLLED for (int i = 0; i < 3; i++) {
        if (at < k) squares[i] += load_up_to(x + at, k - at) * load_up_to(x + at, k - at);
        if (at + 1 < paired) pairs[i] += load_up_to(x + at, k - at) * load_up_to(x + at + 1, paired - at - 1);
        pairs[i] = choose((lane_numbers() + i * LANES) % 3 == 0, pairs[i], splat(0));
        at += LANES;
    }
    float size = sqrtf(total_of(squares) / (float)k), least = size / spread;
    /* Within this range nothing overflows or is flushed, whatever the other row's size. NaN is outside. */
    if (!(size > 0x1p-30F && size < 0x1p30F)) return (sg_row_survey){0};
    int32_t count = 0;
#pragma omp simd reduction(+ : count)
    for (int64_t i = 0; i < k; i++) count += fabsf(x[i]) >= least;
    return count >= least_count ? (sg_row_survey){size, total_of(pairs)} : (sg_row_survey){0};
}

static sg_row_survey survey_weights(const float *row, int64_t k) {
    return survey_row(row, k, WEIGHT_SPREAD, k - k / 16);
}

/* The power of two that is nearest to a positive number. Scaling by it is exact. */
INLINE float nearest_power_of_two(float x) {
    union {
        float real;
        uint32_t bits;
    } number = {x * (float)M_SQRT2};
    number.bits &= 0x7F800000;
    return number.real;
}

/* ---- Packing ---- */

/* A strip is a panel of two vectors. One vector alone would wait for its loads, so the last may have three.
 */
INLINE int64_t strip_width(int64_t rows_left) {
    return rows_left <= MOST_STRIP_VECTORS * LANES ? sg_round_up(rows_left, LANES) : 2 * LANES;
}

/* Lanes past the last row repeat that row. */
static void pack_list(sg_row_list *list, float *panels, const float *x, int64_t x_row, int64_t k) {
    for (int64_t lane = list->count; lane % LANES; lane++) {
        list->rows[lane] = list->rows[lane - 1];
        list->scales[lane] = list->scales[lane - 1];
        list->pair_sums[lane] = list->pair_sums[lane - 1];
    }
    for (int64_t first = 0, width; first < list->count; first += width, panels += width * k) {
        width = strip_width(list->count - first);
        for (int64_t lane = 0; lane < width; lane += LANES) {
            const float *rows[LANES];
            for (int r = 0; r < LANES; r++) rows[r] = x + list->rows[first + lane + r] * x_row;
            vector scale = load(list->scales + first + lane), lines[LANES];
            int64_t at = 0;
            for (; at + LANES <= k; at += LANES) {
                UNROLLED for (int r = 0; r < LANES; r++) lines[r] = load(rows[r] + at);
                transpose_vectors(lines);
                UNROLLED for (int i = 0; i < LANES; i++)
                    store(panels + (at + i) * width + lane, lines[i] * scale);
            }
            for (; at < k; at++)
                for (int r = 0; r < LANES; r++)
                    panels[at * width + lane + r] = rows[r][at] * list->scales[first + lane + r];
        }
    }
}

static void pack_paired(sg_paired_band *band, float *panels, const float *x, int64_t x_row, int64_t m,
                        int64_t k) {
    band->even.count = band->uneven.count = 0;
    for (int64_t row = 0; row < m; row++) {
        sg_row_survey survey = survey_row(x + row * x_row, k, X_SPREAD, k / 8);
        sg_row_list *list = survey.size > 0 ? &band->even : &band->uneven;
        float scale = survey.size > 0 ? nearest_power_of_two(band->size / survey.size) : 1;
        list->rows[list->count] = (int32_t)row;
        list->scales[list->count] = scale;
        list->pair_sums[list->count++] = survey.pair_sum * scale * scale;
    }
    pack_list(&band->even, panels, x, x_row, k);
    pack_list(&band->uneven, panels + sg_round_up(band->even.count, LANES) * k, x, x_row, k);
}

/* ---- Multiplying ---- */

INLINE void add_three_terms(int vectors, bool pairs, tile_sums sums, const float *const *w, int64_t k,
                            const float *x) {
    if (!pairs) {
        UNROLLED for (int i = 0; i < 3; i++)
            add_outer_product(TILE_ROWS, vectors, sums, w, k + i, x + i * vectors * LANES);
        return;
    }
    vector terms[3][MOST_STRIP_VECTORS];
    UNROLLED for (int i = 0; i < 3; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) terms[i][v] = load(x + (i * vectors + v) * LANES);
    }
    UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
        vector first = splat(w[r][k]), second = splat(w[r][k + 1]), third = splat(w[r][k + 2]);
        UNROLLED for (int v = 0; v < vectors; v++) {
            vector sum = multiply_add(sums[r][v], terms[2][v], third);
            sums[r][v] = multiply_add(sum, terms[0][v] + second, terms[1][v] + first);
        }
    }
}

/* A stretch over the strips of one list. Each triple of terms fetches a little of the next block of weights.
 */
typedef struct paired_stretch {
    stretch common;
    const sg_row_list *list;
    const sg_row_survey *surveys;
    uint64_t paired_columns; /* a bit for each */
    uintptr_t ahead, ahead_step;
} paired_stretch;

INLINE void multiply_strip_tile(int vectors, bool pairs, paired_stretch *p, const float *const *w,
                                const float *x, tile_sums sums) {
    int64_t depth = p->common.depth, k = 0;
    uintptr_t ahead = p->ahead, ahead_step = p->ahead_step;
#pragma GCC unroll 1
    for (; k + 3 <= depth; k += 3, x += 3 * vectors * LANES, ahead += ahead_step) {
        prefetch_far(ahead);
        add_three_terms(vectors, pairs, sums, w, k, x);
    }
    p->ahead = ahead;
    for (; k < depth; k++, x += vectors * LANES) add_outer_product(TILE_ROWS, vectors, sums, w, k, x);
}

/* `to` is [COLUMNS, vectors * LANES]. It starts as the corrections. */
INLINE void pass_over_strip(int vectors, paired_stretch *p, const float *slab, float *to) {
    stretch *s = &p->common;
    for (int64_t at = 0; at < s->columns; at += TILE_ROWS, to += TILE_ROWS * vectors * LANES) {
        const float *w[TILE_ROWS];
        point_to_rows(TILE_ROWS, w, s->product, at, s->first);
        fetch_results(s);
        tile_sums sums;
        UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
        }
        if (p->paired_columns >> at & 1)
            multiply_strip_tile(vectors, true, p, w, slab, sums);
        else
            multiply_strip_tile(vectors, false, p, w, slab, sums);
        UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                float *sum = to + (r * vectors + v) * LANES;
                store(sum, sums[r][v] + load(sum));
            }
        }
    }
}

OUTLINE void multiply_strip(paired_stretch *p, const float *slab, int64_t width, float *to) {
    switch (width / LANES) {
    case 1: pass_over_strip(1, p, slab, to); break;
    case 2: pass_over_strip(2, p, slab, to); break;
    default: pass_over_strip(MOST_STRIP_VECTORS, p, slab, to); break;
    }
}

static void start_strip(const paired_stretch *p, int64_t row, int64_t width, float *to) {
    for (int64_t column = 0; column < COLUMNS; column++)
        for (int64_t lane = row; lane < row + width; lane += LANES, to += LANES)
            store(to, p->paired_columns >> column & 1
                          ? -load(p->list->pair_sums + lane) - p->surveys[column].pair_sum
                          : splat(0));
}

static void finish_strip(const paired_stretch *p, const float *transposed, int64_t row, int64_t width) {
    _Alignas(LINE_BYTES) float sums[LANES * COLUMNS];
    for (int64_t lane = 0; lane < width; lane += LANES, row += LANES) {
        vector factor = 1 / load(p->list->scales + row), lines[LANES];
        for (int64_t at = 0; at < p->common.columns; at += LANES) {
            UNROLLED for (int c = 0; c < LANES; c++) lines[c] =
                load(transposed + (at + c) * width + lane) * factor;
            transpose_vectors(lines);
            UNROLLED for (int r = 0; r < LANES; r++) store(sums + r * COLUMNS + at, lines[r]);
        }
        finish_rows(p->common.product, sums, row, sg_min(LANES, p->list->count - row), 0, p->common.columns);
    }
}

static void multiply_list(sg_dense_product product, const sg_row_list *list, const sg_row_survey *surveys,
                          uint64_t paired_columns) {
    if (list->count == 0) return;
    _Alignas(LINE_BYTES) float sums[SG_DENSE_ROWS * COLUMNS];
    product.rows = list->rows;
    paired_stretch p = {{&product, .columns = product.n}, list, surveys, paired_columns};
    stretch *s = &p.common;
    int64_t count = list->count, k = product.k;
    int64_t most = sg_round_up(sg_ceil_div(k, sg_ceil_div(k, PAIRED_SLAB_DEPTH)), GROUP_DEPTH);
    p.ahead = (uintptr_t)(product.w + product.n * k);
    if (product.streams)
        p.ahead_step =
            (uintptr_t)sg_ceil_div(3 * TILE_ROWS * sizeof(float), sg_max(sg_ceil_div(count, LANES) / 2, 1));
    s->results_per_tile = sg_ceil_div(MOST_STRIP_VECTORS * LANES, sg_ceil_div(s->columns, TILE_ROWS));
    for (s->first = 0; s->first < k; s->first += most) {
        s->depth = sg_min(most, k - s->first);
        bool last = s->first + s->depth == k;
        for (int64_t row = 0, width; row < count; row += width) {
            width = strip_width(count - row);
            s->next_result = row;
            s->end_result = last ? sg_min(row + width, count) : row;
            float *to = sums + row * COLUMNS;
            if (s->first == 0) start_strip(&p, row, width, to);
            multiply_strip(&p, product.panels + row * k + s->first * width, width, to);
            if (last) finish_strip(&p, to, row, width);
        }
    }
}

/* A tile is paired only if all its rows of weights are even, and near the size that x was scaled to. */
static uint64_t paired_columns_of(const sg_row_survey *surveys, int64_t columns, float size) {
    uint64_t paired = ((uint64_t)1 << columns) - 1, tile = (1U << TILE_ROWS) - 1;
    for (int64_t at = 0; at < columns; at++)
        if (!(surveys[at].size * MOST_IMBALANCE >= size && surveys[at].size <= size * MOST_IMBALANCE))
            paired &= ~(tile << at / TILE_ROWS * TILE_ROWS);
    return paired;
}

static void multiply_paired(const sg_dense_product *whole, const sg_paired_band *band,
                            const sg_row_survey *surveys) {
    sg_dense_product product = *whole;
    multiply_list(product, &band->even, surveys, paired_columns_of(surveys, product.n, band->size));
    product.panels += sg_round_up(band->even.count, LANES) * product.k;
    product.streams &= band->even.count == 0;
    multiply_list(product, &band->uneven, surveys, 0);
}

static const sg_paired_loops paired_loops = {survey_weights, pack_paired, multiply_paired};
#define PAIRED_LOOPS (&paired_loops)
#else
#define PAIRED_LOOPS NULL
#endif
