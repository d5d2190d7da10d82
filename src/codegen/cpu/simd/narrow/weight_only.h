/* float32 products with weights of 4 to 16 bits. A few rows convert each weight in registers. More rows share
 * a part of the panel that was expanded to floats. Part of narrow_loops.c. */
#pragma once

#include "codegen/cpu/simd/narrow/integers.h"

enum { FEW_ROWS = LANES == 16 ? 4 : 2, FLOAT_TILE_ROWS = LANES == 16 ? 6 : 3, PREFETCHED_BYTES = 2048 };

INLINE int64_t pair_bytes(sg_weight_format format) {
    return (format == SG_WEIGHTS_NIBBLES ? 1 : format <= SG_WEIGHTS_UINT8 ? 2 : 4) * BLOCK_WIDTH;
}

INLINE vector floats_at(const char *first, int64_t at, sg_weight_format format) {
    switch (format) {
    case SG_WEIGHTS_INT8: return to_floats(words_of_int8(first + at));
    case SG_WEIGHTS_UINT8: return to_floats(words_of_uint8(first + at));
    case SG_WEIGHTS_FLOAT16: return floats_of_float16(first + 2 * at);
    default: return (vector)(words_of_uint16(first + 2 * at) << 16);
    }
}

/* Vector v of one of two neighbouring rows, less its zero point. */
INLINE vector weights_at(const char *pair, int row, int v, vector zero, sg_weight_format format) {
    if (format != SG_WEIGHTS_NIBBLES) return floats_at(pair, row * BLOCK_WIDTH + v * LANES, format) - zero;
    words both = words_of_uint8(pair + v * LANES);
    return to_floats(row ? both >> 4 : both & 15) - zero;
}

INLINE void multiply_few_rows(const sg_weight_only_product *p, int rows, sg_weight_format format) {
    /* One row has too few sums to hide the latency, so it has a set for each row of a pair. */
    const int sets = rows == 1 ? 2 : 1;
    const char *pair = p->panel;
    for (int64_t first = 0, block = 0; first < p->k; first += p->block, block++) {
        vector sums[FEW_ROWS][SG_BLOCK_VECTORS], zeros[SG_BLOCK_VECTORS];
        UNROLLED for (int v = 0; v < SG_BLOCK_VECTORS; v++) {
            zeros[v] = load(p->zeros + block * BLOCK_WIDTH + v * LANES);
            UNROLLED for (int r = 0; r < rows * sets; r++) sums[r][v] = splat(0);
        }
        for (const float *x = p->x + first, *end = x + p->block; x < end;
             x += 2, pair += pair_bytes(format)) {
            UNROLLED for (int64_t at = 0; at < pair_bytes(format); at += LINE_BYTES)
                prefetch_near((uintptr_t)pair + PREFETCHED_BYTES + (uintptr_t)at);
            UNROLLED for (int half = 0; half < 2; half++)
                UNROLLED for (int v = 0; v < SG_BLOCK_VECTORS; v++) {
                vector w = weights_at(pair, half, v, zeros[v], format);
                UNROLLED for (int r = 0; r < rows; r++) {
                    vector *total = &sums[r + half % sets][v];
                    *total = multiply_add(*total, splat(x[r * p->x_row + half]), w);
                }
            }
        }
        UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < SG_BLOCK_VECTORS; v++) {
            float *y = p->y + r * BLOCK_WIDTH + v * LANES;
            vector total = sets == 2 ? sums[0][v] + sums[1][v] : sums[r][v];
            store(y, total * load(p->scales + block * BLOCK_WIDTH + v * LANES) + load(y));
        }
    }
}

INLINE void expand(const sg_weight_only_product *p, int64_t first, int64_t count, sg_weight_format format) {
    const char *pair = (const char *)p->panel + first / 2 * pair_bytes(format);
    int64_t block = first / p->block, left = p->block - first % p->block;
    for (float *to = p->expanded, *end = to + count * BLOCK_WIDTH; to < end; to += 2 * BLOCK_WIDTH) {
        UNROLLED for (int64_t at = 0; at < pair_bytes(format); at += LINE_BYTES)
            prefetch_far((uintptr_t)(pair + at) + SG_EXPANDED_ROWS / 2 * (uintptr_t)pair_bytes(format));
        UNROLLED for (int v = 0; v < SG_BLOCK_VECTORS; v++) {
            vector zero = load(p->zeros + block * BLOCK_WIDTH + v * LANES),
                   scale = load(p->scales + block * BLOCK_WIDTH + v * LANES);
            UNROLLED for (int half = 0; half < 2; half++)
                store(to + half * BLOCK_WIDTH + v * LANES, weights_at(pair, half, v, zero, format) * scale);
        }
        pair += pair_bytes(format);
        left -= 2;
        if (left > 0) continue;
        left = p->block;
        block++;
    }
}

INLINE void add_expanded_tile(const sg_weight_only_product *p, const float *x, float *y, int64_t count,
                              int rows) {
    vector sums[FLOAT_TILE_ROWS][SG_BLOCK_VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < SG_BLOCK_VECTORS; v++) sums[r][v] =
        load(y + r * BLOCK_WIDTH + v * LANES);
    const float *w = p->expanded;
    for (int64_t k = 0, x_row = p->x_row; k < count; k++, w += BLOCK_WIDTH) {
        vector factors[FLOAT_TILE_ROWS];
        UNROLLED for (int r = 0; r < rows; r++) factors[r] = splat(x[r * x_row + k]);
        UNROLLED for (int v = 0; v < SG_BLOCK_VECTORS; v++) {
            vector weights = load(w + v * LANES);
            UNROLLED for (int r = 0; r < rows; r++) sums[r][v] =
                multiply_add(sums[r][v], factors[r], weights);
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int v = 0; v < SG_BLOCK_VECTORS; v++)
        store(y + r * BLOCK_WIDTH + v * LANES, sums[r][v]);
}

OUTLINE void add_expanded(const sg_weight_only_product *p, int64_t first, int64_t count) {
    int64_t r = 0;
    for (; r + FLOAT_TILE_ROWS <= p->m; r += FLOAT_TILE_ROWS)
        add_expanded_tile(p, p->x + r * p->x_row + first, p->y + r * BLOCK_WIDTH, count, FLOAT_TILE_ROWS);
    for (; r + 2 <= p->m; r += 2)
        add_expanded_tile(p, p->x + r * p->x_row + first, p->y + r * BLOCK_WIDTH, count, 2);
    if (r < p->m) add_expanded_tile(p, p->x + r * p->x_row + first, p->y + r * BLOCK_WIDTH, count, 1);
}

INLINE void multiply_in_format(const sg_weight_only_product *p, sg_weight_format format) {
    if (p->m > FEW_ROWS) {
        for (int64_t first = 0; first < p->k; first += SG_EXPANDED_ROWS) {
            int64_t count = sg_min(p->k - first, SG_EXPANDED_ROWS);
            expand(p, first, count, format);
            add_expanded(p, first, count);
        }
    } else if (p->m == 1) {
        multiply_few_rows(p, 1, format);
    } else if (p->m == FEW_ROWS) {
        multiply_few_rows(p, FEW_ROWS, format);
#if SG_LANES == 16
    } else if (p->m == 2) {
        multiply_few_rows(p, 2, format);
    } else {
        multiply_few_rows(p, 3, format);
#endif
    }
}

static void multiply_weight_only(const sg_weight_only_product *given) {
    const sg_weight_only_product p = *given;
    memset(p.y, 0, (size_t)p.m * BLOCK_WIDTH * sizeof *p.y);
    switch (p.format) {
    case SG_WEIGHTS_INT8: multiply_in_format(&p, SG_WEIGHTS_INT8); break;
    case SG_WEIGHTS_UINT8: multiply_in_format(&p, SG_WEIGHTS_UINT8); break;
    case SG_WEIGHTS_NIBBLES: multiply_in_format(&p, SG_WEIGHTS_NIBBLES); break;
    case SG_WEIGHTS_FLOAT16: multiply_in_format(&p, SG_WEIGHTS_FLOAT16); break;
    case SG_WEIGHTS_BFLOAT16: multiply_in_format(&p, SG_WEIGHTS_BFLOAT16); break;
    }
}

INLINE void widen_in_format(const sg_widening *p, sg_weight_format format) {
    const int64_t size = format == SG_WEIGHTS_INT8 ? 1 : 2;
    for (int64_t row = 0; row < p->rows * p->width; row += p->width)
        for (int64_t j = 0; j < p->columns; j += LANES) {
            prefetch_near((uintptr_t)(p->from + (row + j) * size) + 2 * PREFETCHED_BYTES);
            store(p->to + row + j, floats_at(p->from, row + j, format) * load(p->scales + j));
        }
}

static void widen(const sg_widening *given) {
    const sg_widening p = *given;
    switch (p.format) {
    case SG_WEIGHTS_INT8: widen_in_format(&p, SG_WEIGHTS_INT8); break;
    case SG_WEIGHTS_FLOAT16: widen_in_format(&p, SG_WEIGHTS_FLOAT16); break;
    default: widen_in_format(&p, SG_WEIGHTS_BFLOAT16);
    }
}
