/* Depthwise convolution and max pooling of bytes. Part of narrow_loops.c. */
#pragma once

#include "codegen/cpu/simd/narrow/integers.h"

/* It may write a whole block of words past `count`. */
static void interleave(uint32_t *to, const uint8_t *const *given, int64_t count, uint8_t flip) {
    const uint8_t *rows[] = {given[0], given[1], given[2 % DEPTH], given[3 % DEPTH]};
    for (int64_t i = 0; i < count; i += VECTOR_BYTES) {
        bytes x[DEPTH];
        words result[4];
        UNROLLED for (int r = 0; r < DEPTH; r++) x[r] = load_bytes(rows[r] + i, count - i) ^ flip;
        interleave_bytes(result, x);
        UNROLLED for (int v = 0; v < 4; v++) store_words(to + i + v * LANES, result[v]);
    }
}

/* A 3 x 3 window has so many terms, whose weights stay in registers. */
enum { COMMON_TERMS = DEPTH == 4 ? 3 : 6, COMMON_VECTORS = LANES == 16 ? 4 : DEPTH == 4 ? 2 : 1 };

INLINE void common_stencil(const sg_integer_stencil *s, int64_t column, int vectors) {
    words w[COMMON_TERMS][COMMON_VECTORS], first[COMMON_VECTORS];
    int64_t terms[COMMON_TERMS], x_step = s->x_step, row = s->sums.row;
    UNROLLED for (int v = 0; v < vectors; v++) first[v] = first_sums_at(&s->first, column + v * LANES);
    UNROLLED for (int t = 0; t < COMMON_TERMS; t++) {
        terms[t] = s->terms[t];
        UNROLLED for (int v = 0; v < vectors; v++) w[t][v] =
            load_words(s->weights + t * s->weight_row + column + v * LANES);
    }
    const uint32_t *x = s->x + column;
    int32_t *to = s->sums.data + column;
    for (int64_t left = s->sums.m; left > 0; left--, x += x_step, to += row) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            words total = first[v];
            UNROLLED for (int t = 0; t < COMMON_TERMS; t++) total =
                add_products(total, load_words(x + terms[t] + v * LANES), w[t][v]);
            store_words(to + v * LANES, total);
        }
    }
}

INLINE void any_stencil(const sg_integer_stencil *s, int64_t column, int64_t row, int rows) {
    words sums[SG_TILE_ROWS], first = first_sums_at(&s->first, column);
    UNROLLED for (int r = 0; r < rows; r++) sums[r] = first;
    for (int64_t t = 0; t < s->term_count; t++) {
        words w = load_words(s->weights + t * s->weight_row + column);
        const uint32_t *x = s->x + row * s->x_step + s->terms[t] + column;
        UNROLLED for (int r = 0; r < rows; r++) sums[r] =
            add_products(sums[r], load_words(x + r * s->x_step), w);
    }
    UNROLLED for (int r = 0; r < rows; r++)
        store_words(s->sums.data + (row + r) * s->sums.row + column, sums[r]);
}

static void depthwise(const sg_integer_stencil *s) {
    int64_t column = 0;
    if (s->term_count == COMMON_TERMS) {
        for (; column + COMMON_VECTORS * LANES <= s->sums.n; column += COMMON_VECTORS * LANES)
            common_stencil(s, column, COMMON_VECTORS);
        for (; column < s->sums.n; column += LANES) common_stencil(s, column, 1);
    }
    for (; column < s->sums.n; column += LANES) {
        int64_t row = 0;
        for (; row + SG_TILE_ROWS <= s->sums.m; row += SG_TILE_ROWS)
            any_stencil(s, column, row, SG_TILE_ROWS);
        for (; row < s->sums.m; row++) any_stencil(s, column, row, 1);
    }
}

static void max_pool(uint8_t *y, const sg_patch *first, int64_t count, int64_t step, uint8_t flip) {
    const sg_patch p = *first;
    for (int64_t i = 0; i < count; i++)
        for (int64_t c = 0; c < p.channels; c += VECTOR_BYTES) {
            bytes most = {0};
            for (int64_t d = 0; d < p.size[0]; d++)
                for (int64_t h = 0; h < p.size[1]; h++) {
                    const char *x = p.first + i * step + c + d * p.stride[0] + h * p.stride[1];
                    for (int64_t w = 0; w < p.size[2]; w++)
                        most = larger_bytes(most, load_bytes(x + w * p.stride[2], p.channels - c) ^ flip);
                }
            store_bytes(y + i * p.channels + c, most ^ flip, p.channels - c);
        }
}
