/* Integer products, a tile of sums in registers at a time. Part of narrow_loops.c. */
#pragma once

#include "codegen/cpu/simd/narrow/integers.h"

enum { PANEL_VECTORS = LANES == 16 ? 4 : 2, PANEL_WIDTH = PANEL_VECTORS * LANES };

typedef struct panel_job {
    words first[PANEL_VECTORS];
    const sg_integer_product *product;
    const char *panel;
    int32_t *sums;
    uintptr_t ahead, ahead_step;
} panel_job;

INLINE void multiply_tile(panel_job *job, int64_t row, int rows, int vectors, bool wide) {
    const sg_integer_product *p = job->product;
    const int64_t vector_bytes = wide ? VECTOR_BYTES : LANES * DEPTH;
    words sums[SG_TILE_ROWS][PANEL_VECTORS];
    const char *x[SG_TILE_ROWS], *panel = job->panel;
    UNROLLED for (int r = 0; r < rows; r++) {
        x[r] = p->x + p->rows[row + r];
        KEEP_IN_REGISTER(x[r]);
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = job->first[v];
    }
    uintptr_t ahead = job->ahead, ahead_step = job->ahead_step;
    const int64_t *segment = p->segments, *last = segment + p->segment_count - 1;
    for (int64_t at = *segment, end = at + p->length;;) {
        words w[PANEL_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) w[v] =
            wide ? load_words(panel + v * vector_bytes) : load_weights(panel + v * vector_bytes);
        panel += vectors * vector_bytes;
        prefetch_far(ahead);
        ahead += ahead_step;
        UNROLLED for (int r = 0; r < rows; r++) {
            words word = splat_word(x[r] + at);
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] =
                wide ? add_wide_products(sums[r][v], word, w[v]) : add_products(sums[r][v], word, w[v]);
        }
        /* One loop for all segments, since the compiler would move the sums between two. */
        at += SG_WORD_BYTES;
        if (__builtin_expect(at != end, 1)) continue;
        if (segment == last) break;
        at = *++segment;
        end = at + p->length;
    }
    job->ahead = ahead;
    int64_t sums_row = p->sums.row;
    int32_t *to = job->sums + row * sums_row;
    UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < vectors; v++)
        store_words(to + r * sums_row + v * LANES, sums[r][v]);
}

/* A tile with few rows is slow, so the last rows are shared out evenly. */
INLINE void multiply_panel(panel_job *job, int vectors, bool wide) {
    int64_t m = job->product->sums.m;
    for (int64_t row = 0, rows; row < m; row += rows) {
        int64_t left = m - row;
        rows = left > SG_TILE_ROWS && left < SG_TILE_ROWS + 4 ? (left + 1) / 2 : sg_min(left, SG_TILE_ROWS);
        switch (rows) {
        case 1: multiply_tile(job, row, 1, vectors, wide); break;
        case 2: multiply_tile(job, row, 2, vectors, wide); break;
        case 3: multiply_tile(job, row, 3, vectors, wide); break;
        case 4: multiply_tile(job, row, 4, vectors, wide); break;
        case 5: multiply_tile(job, row, 5, vectors, wide); break;
        default: multiply_tile(job, row, SG_TILE_ROWS, vectors, wide);
        }
    }
}

#define PANEL_LOOPS(vectors) \
    OUTLINE void multiply_bytes_##vectors(panel_job *job) { \
        multiply_panel(job, (vectors) < PANEL_VECTORS ? (vectors) : PANEL_VECTORS, false); \
    } \
    OUTLINE void multiply_halves_##vectors(panel_job *job) { \
        multiply_panel(job, (vectors) < PANEL_VECTORS ? (vectors) : PANEL_VECTORS, true); \
    }
PANEL_LOOPS(1)
PANEL_LOOPS(2)
#if SG_LANES == 16
PANEL_LOOPS(3)
PANEL_LOOPS(4)
#endif

static void (*const panel_loops[PANEL_VECTORS][2])(panel_job *job) = {
    {multiply_bytes_1, multiply_halves_1},
    {multiply_bytes_2, multiply_halves_2},
#if SG_LANES == 16
    {multiply_bytes_3, multiply_halves_3},
    {multiply_bytes_4, multiply_halves_4},
#endif
};

static void multiply(const sg_integer_product *p) {
    int64_t steps = p->segment_count * p->length / SG_WORD_BYTES;
    panel_job job;
    job.product = p;
    job.panel = p->panels;
    job.ahead = p->ahead;
    job.ahead_step = 0;
    if (p->ahead_bytes) {
        int64_t tiles = sg_ceil_div(p->sums.m, SG_TILE_ROWS) * sg_ceil_div(p->sums.n, PANEL_WIDTH);
        job.ahead_step = (uintptr_t)sg_min(sg_ceil_div(p->ahead_bytes, tiles * steps), 2 * LINE_BYTES);
    }
    for (int64_t column = 0; column < p->sums.n; column += PANEL_WIDTH) {
        int64_t vectors = sg_min(sg_ceil_div(p->sums.n - column, LANES), PANEL_VECTORS);
        for (int v = 0; v < vectors; v++) job.first[v] = first_sums_at(&p->first, column + v * LANES);
        job.sums = p->sums.data + column;
        panel_loops[vectors - 1][p->has_wide_terms](&job);
        job.panel += steps * PANEL_WIDTH * (p->has_wide_terms ? SG_WORD_BYTES : DEPTH);
    }
}

INLINE void add_to_sums(int32_t *at, words terms, int64_t count) {
    store_bytes(at, (bytes)(load_words(at) + terms), count * SG_WORD_BYTES);
}

static void add_first_sums(const sg_sums *given, const sg_first_sums *first) {
    const sg_sums sums = *given;
    for (int64_t j = 0; j < sums.n; j += LANES) {
        words start = first_sums_at(first, j);
        for (int64_t i = 0; i < sums.m; i++) add_to_sums(sums.data + i * sums.row + j, start, sums.n - j);
    }
}

static void subtract_products(const sg_sums *given, const int32_t *by_row, const int32_t *by_column) {
    const sg_sums sums = *given;
    for (int64_t i = 0; i < sums.m; i++)
        for (int64_t j = 0; j < sums.n; j += LANES)
            add_to_sums(sums.data + i * sums.row + j, -(uint32_t)by_row[i] * load_words(by_column + j),
                        sums.n - j);
}

static void stage(void *to, const uint8_t *from, int64_t count, uint8_t flip) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) ((staged *)to)[i] = from[i] ^ flip;
}

static void fill(void *to, uint8_t value, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) ((staged *)to)[i] = value;
}

static int32_t sum(const void *x, int64_t count) {
    uint32_t total = 0;
    for (int64_t i = 0; i < count; i++) total += ((const staged *)x)[i];
    return (int32_t)total;
}

static void add_weights(int32_t *restrict all, int32_t *restrict positive, const uint8_t *restrict w,
                        int64_t count, bool to_one, uint8_t flip) {
    int32_t total = 0, positive_total = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t weight = (w[i] ^ flip ^ 0x80) - 0x80, kept = weight > 0 ? weight : 0;
        total += weight;
        positive_total += kept;
        if (to_one) continue;
        all[i] += weight;
        positive[i] += kept;
    }
    if (!to_one) return;
    *all += total;
    *positive += positive_total;
}
