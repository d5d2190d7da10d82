/* Products with weights that lie as a model stores them, one output to a row, so that they need no packing.
 *
 * A few rows of x are done as dot products. More are transposed into panels, and the roles swap: six rows of
 * weights are broadcast against a panel, and the sums are transposed back when they are complete. */
#ifndef SG_CODEGEN_CPU_SIMD_DENSE_PRODUCT_H
#define SG_CODEGEN_CPU_SIMD_DENSE_PRODUCT_H

#include "codegen/cpu/simd/dense/dense.h"
#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/layers/tiles.h"

enum {
    COLUMNS = SG_DENSE_COLUMNS,
    DOT_ROWS = 3,
    DOT_COLUMNS = 4,
    SLAB_FLOATS = LANES == 16 ? 8192 : 6144, /* of a panel, which stay in the L1 cache while weights pass */
};

/* `sums` is [rows, COLUMNS], and belongs at this row and column of y. */
static void finish_rows(const sg_dense_product *p, float *sums, int64_t row, int64_t rows, int64_t column,
                        int64_t columns) {
    const sg_finish *finish = &p->finish;
    vector bias[COLUMNS / LANES] = {0};
    for (int64_t at = 0; at < columns; at += LANES)
        bias[at / LANES] = bias_at(finish, column + at, columns - at);
    if (p->activation) {
        for (float *line = sums; line < sums + rows * COLUMNS; line += COLUMNS) {
            UNROLLED for (int at = 0; at < COLUMNS; at += LANES)
                store(line + at, at < columns ? load(line + at) + bias[at / LANES] : splat(0));
        }
        p->activation(sums, sums, sums, sums, rows * COLUMNS);
        UNROLLED for (int v = 0; v < COLUMNS / LANES; v++) bias[v] = splat(-0.F);
    }
    bounds range = bounds_of(finish);
    for (int64_t r = 0; r < rows; r++, sums += COLUMNS) {
        float *y = p->y + (row + r) * p->y_row + column;
        const float *addend =
            finish->addend ? finish->addend + (row + r) * finish->addend_row + column : NULL;
        for (int64_t at = 0; at < columns; at += LANES) {
            vector result = load(sums + at) + bias[at / LANES];
            if (addend) result += load_up_to(addend + at, columns - at);
            store_up_to(y + at, clamp(range, result), columns - at);
        }
    }
}

/* Past the last row of weights, that row repeats. Its sums are never stored. */
INLINE void point_to_rows(int count, const float **rows, const sg_dense_product *p, int64_t first,
                          int64_t k) {
    UNROLLED for (int i = 0; i < count; i++) rows[i] = p->w + sg_min(first + i, p->n - 1) * p->k + k;
}

/* ---- Dot products ---- */

INLINE void dot_tile(int rows, bool prefetches, const sg_dense_product *p, const float *x, int64_t column,
                     float *to) {
    const float *w[DOT_COLUMNS];
    point_to_rows(DOT_COLUMNS, w, p, column, 0);
    /* A single row takes its vectors in turns, to hide the latency of its sums. */
    int turns = rows == 1 ? 2 : 1, lines = prefetches ? turns * LANES * DOT_COLUMNS / LINE_FLOATS : 0;
    vector sums[DOT_ROWS][DOT_COLUMNS] = {0};
    int64_t k = 0, depth = p->k, x_row = p->x_row;
    uintptr_t ahead = (uintptr_t)(w[DOT_COLUMNS - 1] + depth);
    for (; k + turns * LANES <= depth; k += turns * LANES) {
        UNROLLED for (int i = 0; i < lines; i++, ahead += LINE_BYTES) prefetch_far(ahead);
        UNROLLED for (int i = 0; i < rows * turns; i++) {
            int64_t at = k + i % turns * LANES;
            vector factor = load(x + i / turns * x_row + at);
            UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) sums[i][c] += factor * load(w[c] + at);
        }
    }
    for (; k < depth; k += LANES) {
        int64_t count = sg_min(depth - k, LANES);
        UNROLLED for (int r = 0; r < rows; r++) {
            vector factor = load_last(x + r * x_row + k + count, count);
            UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) sums[r][c] +=
                factor * load_last(w[c] + k + count, count);
        }
    }
    if (turns == 2) {
        UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) sums[0][c] += sums[1][c];
    }
    UNROLLED for (int r = 0; r < rows; r++) store_four_totals(to + r * COLUMNS, sums[r]);
}

INLINE void dot_columns(int rows, bool prefetches, const sg_dense_product *p, int64_t row, int64_t column,
                        int64_t columns, float *sums) {
    for (int64_t at = 0; at < columns; at += DOT_COLUMNS)
        dot_tile(rows, prefetches, p, p->x + row * p->x_row, column + at, sums + at);
}

static void multiply_by_dots(const sg_dense_product *p) {
    _Alignas(LINE_BYTES) float sums[DOT_ROWS * COLUMNS] = {0};
    for (int64_t column = 0; column < p->n; column += COLUMNS) {
        int64_t columns = sg_min(COLUMNS, p->n - column);
        for (int64_t row = 0, rows; row < p->m; row += rows) {
            rows = p->m - row == DOT_ROWS + 1 ? 2 : sg_min(DOT_ROWS, p->m - row);
            if (rows == 3)
                dot_columns(3, true, p, row, column, columns, sums);
            else if (rows == 2)
                dot_columns(2, true, p, row, column, columns, sums);
            else if (p->streams)
                dot_columns(1, true, p, row, column, columns, sums);
            else
                dot_columns(1, false, p, row, column, columns, sums);
            finish_rows(p, sums, row, rows, column, columns);
        }
    }
}

/* ---- Panels ---- */

static void pack(float *panels, const float *x, int64_t x_row, int64_t m, int64_t k) {
    for (int64_t row = 0; row < sg_round_up(m, LANES); row += SQUARE) {
        float *to = panels + row / PANEL_WIDTH * PANEL_WIDTH * k + row % PANEL_WIDTH;
        int64_t at = 0;
        for (; row + SQUARE <= m && at + SQUARE <= k; at += SQUARE)
            transpose_square(to + at * PANEL_WIDTH, PANEL_WIDTH, x + row * x_row + at, x_row);
        for (; at < k; at++)
            for (int r = 0; r < SQUARE; r++)
                to[at * PANEL_WIDTH + r] = row + r < m ? x[(row + r) * x_row + at] : 0;
    }
}

static void pack_columns(float *panels, const float *x, int64_t x_row, int64_t k, int64_t n) {
    for (int64_t row = 0; row < k; row++, x += x_row, panels += PANEL_WIDTH)
        for (int64_t at = 0; at < n; at += LANES)
            store(panels + at / PANEL_WIDTH * PANEL_WIDTH * k + at % PANEL_WIDTH, load_up_to(x + at, n - at));
}

/* One stretch of the depth, for a block of weights. While its tiles run they fetch the next one's weights,
 * each tile a few rows. */
typedef struct stretch {
    const sg_dense_product *product;
    int64_t column, columns, first, depth;
    uintptr_t ahead;
    int64_t rows_to_fetch, rows_per_tile;
} stretch;

INLINE void pass_weights(int vectors, stretch *s, const float *panel, float *to) {
    int64_t depth = s->depth;
    uintptr_t row_bytes = (uintptr_t)s->product->k * sizeof(float);
    for (int64_t at = 0; at < s->columns; at += TILE_ROWS, to += TILE_ROWS * PANEL_WIDTH) {
        const float *w[TILE_ROWS], *x = panel;
        point_to_rows(TILE_ROWS, w, s->product, s->column + at, s->first);
        int64_t fetched = sg_min(s->rows_per_tile, s->rows_to_fetch), k = 0;
        uintptr_t ahead = s->ahead, span = (uintptr_t)fetched * row_bytes;
        s->rows_to_fetch -= fetched;
        s->ahead += span;
        tile_sums sums;
        UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
        }
        for (; k + LINE_FLOATS <= depth; ahead += LINE_BYTES) {
            for (uintptr_t row = 0; row < span; row += row_bytes) prefetch_far(ahead + row);
            _Pragma("GCC unroll 1") for (int64_t end = k + LINE_FLOATS; k < end;
                                         k += 4, x += 4 * PANEL_WIDTH) {
                UNROLLED for (int i = 0; i < 4; i++)
                    add_outer_product(TILE_ROWS, vectors, sums, w, k + i, x + i * PANEL_WIDTH);
            }
        }
        for (; k < depth; k++, x += PANEL_WIDTH) add_outer_product(TILE_ROWS, vectors, sums, w, k, x);
        bool adds = s->first > 0;
        UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                float *sum = to + r * PANEL_WIDTH + v * LANES;
                store(sum, adds ? sums[r][v] + load(sum) : sums[r][v]);
            }
        }
    }
}

/* `to` is [COLUMNS, PANEL_WIDTH]. */
OUTLINE void multiply_panel(stretch *s, const float *panel, int64_t rows, float *to) {
    switch (sg_ceil_div(rows, LANES)) {
    case 1: pass_weights(1, s, panel, to); break;
#if PANEL_VECTORS == 4
    case 2: pass_weights(2, s, panel, to); break;
    case 3: pass_weights(3, s, panel, to); break;
#endif
    default: pass_weights(PANEL_VECTORS, s, panel, to); break;
    }
}

static void fetch_rows(const float *first, int64_t stride, int64_t rows, int64_t columns) {
    for (int64_t r = 0; r < rows; r++)
        for (int64_t at = 0; at < columns; at += LINE_FLOATS)
            prefetch_far((uintptr_t)(first + r * stride + at));
}

static void finish_panel(const stretch *s, const float *transposed, int64_t row, int64_t rows) {
    _Alignas(LINE_BYTES) float sums[PANEL_WIDTH * COLUMNS];
    for (int64_t r = 0; r < rows; r += SQUARE)
        for (int64_t c = 0; c < sg_round_up(s->columns, LANES); c += SQUARE)
            transpose_square(sums + r * COLUMNS + c, COLUMNS, transposed + c * PANEL_WIDTH + r, PANEL_WIDTH);
    finish_rows(s->product, sums, row, rows, s->column, s->columns);
}

static void multiply_block(stretch *s, int64_t first_row, int64_t end_row, float *sums) {
    const sg_dense_product *p = s->product;
    int64_t stretches = sg_ceil_div(p->k * PANEL_WIDTH, SLAB_FLOATS);
    int64_t most = sg_round_up(sg_ceil_div(p->k, stretches), LINE_FLOATS);
    s->rows_per_tile = sg_ceil_div(TILE_ROWS, sg_ceil_div(end_row - first_row, PANEL_WIDTH));
    for (s->first = 0; s->first < p->k; s->first += most) {
        s->depth = sg_min(most, p->k - s->first);
        bool last = s->first + s->depth == p->k;
        s->ahead = (uintptr_t)(p->w + s->column * p->k + (last ? s->columns * p->k : s->first + most));
        s->rows_to_fetch = p->streams ? s->columns : 0;
        for (int64_t row = first_row; row < end_row; row += PANEL_WIDTH) {
            int64_t rows = sg_min(PANEL_WIDTH, end_row - row);
            float *to = sums + (row - first_row) * COLUMNS;
            if (last) fetch_rows(p->y + row * p->y_row + s->column, p->y_row, rows, s->columns);
            if (last && p->finish.addend)
                fetch_rows(p->finish.addend + row * p->finish.addend_row + s->column, p->finish.addend_row,
                           rows, s->columns);
            multiply_panel(s, p->panels + row * p->k + s->first * PANEL_WIDTH, rows, to);
            if (last) finish_panel(s, to, row, rows);
        }
    }
}

static void multiply(const sg_dense_product *p) {
    if (!p->panels) {
        multiply_by_dots(p);
        return;
    }
    _Alignas(LINE_BYTES) float sums[SG_DENSE_ROWS * COLUMNS];
    stretch s = {.product = p};
    for (int64_t row = 0; row < p->m; row += SG_DENSE_ROWS)
        for (s.column = 0; s.column < p->n; s.column += COLUMNS) {
            s.columns = sg_min(COLUMNS, p->n - s.column);
            multiply_block(&s, row, sg_min(row + SG_DENSE_ROWS, p->m), sums);
        }
}

#endif
