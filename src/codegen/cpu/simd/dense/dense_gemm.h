/* Products with weights that lie as a model stores them, one output to a row, so that they need no packing.
 *
 * A few rows of x are done as dot products. More are transposed into panels, and the roles swap: six rows of
 * weights are broadcast against a panel, and the sums are transposed back when they are complete. */
#pragma once

#include <string.h>

#include "codegen/cpu/simd/dense/dense.h"
#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/layers/swish.h"
#include "codegen/cpu/simd/layers/tiles.h"

enum {
    COLUMNS = SG_DENSE_COLUMNS,
    PACK_AHEAD = 4 * LINE_FLOATS,
    DOT_ROWS = PANEL_VECTORS == 4 ? 6 : 3, /* their sums take three quarters of the registers */
    DOT_COLUMNS = 4,
    SLAB_DEPTH = LANES == 16 ? 128 : 256, /* of a panel, which stays in the L1 cache while the weights pass */
};

/* `sums` is [rows, COLUMNS], and belongs at this row and column of y. */
static void finish_rows(const sg_dense_product *p, float *sums, int64_t row, int64_t rows, int64_t column,
                        int64_t columns) {
    const sg_finish *finish = &p->finish;
    vector bias[COLUMNS / LANES] = {0};
    for (int64_t at = 0; at < columns; at += LANES)
        bias[at / LANES] = bias_at(finish, column + at, columns - at);
    if (p->activation || finish->swish.gate) {
        for (float *line = sums; line < sums + rows * COLUMNS; line += COLUMNS) {
            UNROLLED for (int at = 0; at < COLUMNS; at += LANES)
                store(line + at, at < columns ? load(line + at) + bias[at / LANES] : splat(0));
        }
        if (p->activation) p->activation(sums, sums, sums, sums, rows * COLUMNS);
        finish_swish(finish, sums, rows, COLUMNS, COLUMNS);
        UNROLLED for (int v = 0; v < COLUMNS / LANES; v++) bias[v] = splat(-0.F);
    }
    bounds range = bounds_of(finish);
    for (int64_t r = 0; r < rows; r++, sums += COLUMNS) {
        float *y = p->y + (row + r) * p->y_row + column;
        const float *addend =
            finish->addend ? finish->addend + (row + r) * finish->addend_row + column : NULL;
        int64_t at = 0;
        for (; at + LANES <= columns; at += LANES) {
            vector result = load(sums + at) + bias[at / LANES];
            store(y + at, clamp(range, addend ? result + load(addend + at) : result));
        }
        if (at < columns) {
            vector result = load(sums + at) + bias[at / LANES];
            if (addend) result += load_part(addend + at, columns - at);
            store_part(y + at, clamp(range, result), columns - at);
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
    /* A single row alternates between several accumulators, to hide their latency. */
    int turns = rows == 1 ? 2 : 1, lines = prefetches ? turns * LANES * DOT_COLUMNS / LINE_FLOATS : 0;
    vector sums[DOT_ROWS][DOT_COLUMNS] = {0};
    int64_t k = 0, depth = p->k, x_row = p->x_row;
    uintptr_t ahead = (uintptr_t)(w[DOT_COLUMNS - 1] + depth);
    for (; k + turns * LANES <= depth; k += turns * LANES) {
        UNROLLED for (int i = 0; i < lines; i++, ahead += LINE_BYTES) prefetch_far(ahead);
        UNROLLED for (int i = 0; i < rows * turns; i++) {
            int64_t at = k + i % turns * LANES;
            vector factor = load(x + i / turns * x_row + at);
            UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) sums[i][c] =
                rows > 3 ? multiply_add(sums[i][c], factor, load(w[c] + at))
                         : sums[i][c] + factor * load(w[c] + at);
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

/* A function for each height, so that its pointers stay in registers. */
typedef void dot_loop(bool prefetches, const sg_dense_product *p, const float *x, int64_t column, float *to);

#define DOT_LOOP(rows) \
    OUTLINE void dots_##rows(bool prefetches, const sg_dense_product *p, const float *x, int64_t column, \
                             float *to) { \
        if (prefetches) \
            dot_tile(rows, true, p, x, column, to); \
        else \
            dot_tile(rows, false, p, x, column, to); \
    }
#define DOT_LOOP_NAME(rows) [rows] = dots_##rows,
#if PANEL_VECTORS == 4
#define EACH_DOT_HEIGHT(X) X(2) X(3) X(4) X(5) X(6)
#else
#define EACH_DOT_HEIGHT(X) X(2) X(3)
#endif

EACH_DOT_HEIGHT(DOT_LOOP)
static dot_loop *const dot_loops[] = {EACH_DOT_HEIGHT(DOT_LOOP_NAME)};

/* Several rows meet the same few weights in turn, while those are in the L1 cache. Only the first fetch
 * ahead. */
INLINE void dot_rows(const sg_dense_product *p, const float *x, int64_t rows, int64_t column, float *sums) {
    for (int64_t row = 0, count; row < rows; row += count, x += count * p->x_row, sums += count * COLUMNS) {
        int64_t left = rows - row;
        count = left <= DOT_ROWS ? left : sg_min(DOT_ROWS, (left + 1) / 2);
        dot_loops[count](row == 0, p, x, column, sums);
    }
}

static void multiply_by_dots(const sg_dense_product *p) {
    enum { MOST_ROWS = 4 * DOT_ROWS, CACHED_FLOATS = 5 << 10 };
    _Alignas(LINE_BYTES) float sums[(MOST_ROWS + DOT_ROWS / 2) * COLUMNS];
    memset(sums, 0, (size_t)sg_min(p->m, MOST_ROWS + DOT_ROWS / 2) * COLUMNS * sizeof *sums);
    int64_t most = sg_min(sg_max(CACHED_FLOATS / p->k / DOT_ROWS, 1) * DOT_ROWS, MOST_ROWS);
    for (int64_t column = 0; column < p->n; column += COLUMNS) {
        int64_t columns = sg_min(COLUMNS, p->n - column);
        for (int64_t row = 0, rows; row < p->m; row += rows) {
            rows = p->m - row <= most + DOT_ROWS / 2 ? p->m - row : most;
            if (rows > 1)
                for (int64_t at = 0; at < columns; at += DOT_COLUMNS)
                    dot_rows(p, p->x + row * p->x_row, rows, column + at, sums + at);
            else if (p->streams)
                for (int64_t at = 0; at < columns; at += DOT_COLUMNS)
                    dot_tile(1, true, p, p->x, column + at, sums + at);
            else
                for (int64_t at = 0; at < columns; at += DOT_COLUMNS)
                    dot_tile(1, false, p, p->x, column + at, sums + at);
            finish_rows(p, sums, row, rows, column, columns);
        }
    }
}

/* ---- Panels ---- */

/* Its lines are written whole and in order. */
static void pack_panel(float *panel, int64_t width, const float *x, int64_t x_row, int64_t rows, int64_t k) {
    int64_t whole_rows = rows / SQUARE * SQUARE, whole = k / SQUARE * SQUARE;
    for (int64_t at = 0; rows % LANES && at < k; at++)
        store(panel + at * width + rows / LANES * LANES, splat(0));
    for (int64_t at = 0; at < whole; at += SQUARE)
        for (int64_t r = 0; r < whole_rows; r += SQUARE) {
            const float *from = x + r * x_row + at;
            if (at % LINE_FLOATS == 0) {
                /* Near the end of the rows, it goes on with those of the next panel. */
                int64_t ahead = at + PACK_AHEAD < k ? PACK_AHEAD : PACK_AHEAD - k + PANEL_WIDTH * x_row;
                UNROLLED for (int i = 0; i < SQUARE; i++)
                    prefetch_far((uintptr_t)(from + i * x_row) + (uintptr_t)ahead * sizeof *x);
            }
            transpose_square(panel + at * width + r, width, from, x_row);
        }
    for (int64_t r = 0; r < rows; r++)
        for (int64_t at = r < whole_rows ? whole : 0; at < k; at++) panel[at * width + r] = x[r * x_row + at];
}

/* A last panel with gaps between its lines would use only some of the cache's sets. */
INLINE int64_t panel_width(int64_t rows_left) {
    return sg_min(sg_round_up(rows_left, LANES), PANEL_WIDTH);
}

static void pack(float *panels, const float *x, int64_t x_row, int64_t m, int64_t k, bool narrows) {
    for (int64_t row = 0; row < m; row += PANEL_WIDTH)
        pack_panel(panels + row * k, narrows ? panel_width(m - row) : PANEL_WIDTH, x + row * x_row, x_row,
                   sg_min(m - row, PANEL_WIDTH), k);
}

static void pack_columns(float *panels, const float *x, int64_t x_row, int64_t k, int64_t n) {
    enum { ROWS_AHEAD = 8 };
    for (int64_t row = 0; row < k; row++)
        for (int64_t at = 0; at < n; at += LANES) {
            const float *from = x + row * x_row + at;
            prefetch_far((uintptr_t)from + ROWS_AHEAD * (uintptr_t)x_row * sizeof *x);
            store(panels + (at / PANEL_WIDTH * k + row) * PANEL_WIDTH + at % PANEL_WIDTH,
                  load_up_to(from, n - at));
        }
}

/* One stretch of the depth, for a block of weights. Each of its tiles also fetches a share of what comes
 * next: the following stretch's weights, the following slab of x, and the rows of y. */
typedef struct stretch {
    const sg_dense_product *product;
    int64_t column, columns, first, depth;
    uintptr_t next_weights, next_slab;
    int64_t weight_rows_left, weight_rows_per_tile;
    int64_t next_result, end_result, results_per_tile;
} stretch;

INLINE void fetch_results(stretch *s) {
    const sg_dense_product *p = s->product;
    for (int64_t end = sg_min(s->next_result + s->results_per_tile, s->end_result); s->next_result < end;
         s->next_result++)
        for (int64_t at = s->column; at < s->column + s->columns; at += LINE_FLOATS) {
            int64_t row = s->next_result;
            prefetch_far((uintptr_t)(p->y + row * p->y_row + at));
            if (p->finish.addend)
                prefetch_far((uintptr_t)(p->finish.addend + row * p->finish.addend_row + at));
        }
}

/* With two tiles, the second one's rows of weights follow the first one's. */
INLINE void add_term(int tiles, int vectors, tile_sums *sums, const float *const *w, int64_t k,
                     int64_t next_tile, const float *x) {
    UNROLLED for (int t = 0; t < tiles; t++)
        add_outer_product(TILE_ROWS, vectors, sums[t], w, k + t * next_tile, x);
}

INLINE void multiply_tiles(int tiles, int vectors, stretch *s, const float *const *w, const float *x,
                           tile_sums *sums) {
    enum { SLAB_LINES = PANEL_WIDTH * TILE_ROWS / COLUMNS }; /* for each line of a row of weights */
    int64_t depth = s->depth, k = 0, fetched = sg_min(tiles * s->weight_rows_per_tile, s->weight_rows_left);
    int64_t next_tile = TILE_ROWS * s->product->k;
    uintptr_t row_bytes = (uintptr_t)s->product->k * sizeof(float), span = (uintptr_t)fetched * row_bytes;
    uintptr_t weights = s->next_weights, slab = s->next_slab;
    s->weight_rows_left -= fetched;
    s->next_weights += span;
    for (; k + LINE_FLOATS <= depth; weights += LINE_BYTES) {
        for (uintptr_t row = 0; row < span; row += row_bytes) prefetch_far(weights + row);
        UNROLLED for (int i = 0; i < SLAB_LINES; i++, slab += LINE_BYTES) prefetch_far(slab);
#pragma GCC unroll 1
        for (int64_t end = k + LINE_FLOATS; k < end; k += 4, x += 4 * vectors * LANES) {
            UNROLLED for (int i = 0; i < 4; i++)
                add_term(tiles, vectors, sums, w, k + i, next_tile, x + i * vectors * LANES);
        }
    }
    for (; k < depth; k++, x += vectors * LANES) add_term(tiles, vectors, sums, w, k, next_tile, x);
    s->next_slab = slab;
}

INLINE void add_tiles(int tiles, int vectors, stretch *s, int64_t at, const float *slab, float *to) {
    const float *w[TILE_ROWS];
    point_to_rows(TILE_ROWS, w, s->product, s->column + at, s->first);
    fetch_results(s);
    tile_sums sums[2];
    UNROLLED for (int r = 0; r < tiles * TILE_ROWS; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[r / TILE_ROWS][r % TILE_ROWS][v] = splat(0);
    }
    multiply_tiles(tiles, vectors, s, w, slab, sums);
    bool adds = s->first > 0;
    UNROLLED for (int r = 0; r < tiles * TILE_ROWS; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            float *sum = to + (at + r) * PANEL_WIDTH + v * LANES;
            vector own = sums[r / TILE_ROWS][r % TILE_ROWS][v];
            store(sum, adds ? own + load(sum) : own);
        }
    }
}

INLINE void pass_weights(int vectors, stretch *s, const float *slab, float *to) {
    int64_t at = 0;
    /* One vector of sums for each of six rows could not hide their latency. */
    for (; vectors == 1 && at + 2 * TILE_ROWS <= s->columns; at += 2 * TILE_ROWS)
        add_tiles(2, 1, s, at, slab, to);
    for (; at < s->columns; at += TILE_ROWS) add_tiles(1, vectors, s, at, slab, to);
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

static void finish_panel(const stretch *s, const float *transposed, int64_t width, int64_t row,
                         int64_t rows) {
    _Alignas(LINE_BYTES) float sums[PANEL_WIDTH * COLUMNS];
    for (int64_t r = 0; r < rows; r += SQUARE)
        for (int64_t c = 0; c < sg_round_up(s->columns, LANES); c += SQUARE)
            transpose_square(sums + r * COLUMNS + c, COLUMNS, transposed + c * width + r, width);
    finish_rows(s->product, sums, row, rows, s->column, s->columns);
}

static const float *slab_at(const sg_dense_product *p, int64_t row, int64_t first) {
    return p->panels + row * p->k + first * panel_width(p->m - row);
}

static void multiply_block(stretch *s, int64_t first_row, int64_t end_row, float *sums) {
    const sg_dense_product *p = s->product;
    /* With a single panel each weight is read once, so long contiguous reads are faster. */
    int64_t slab_depth = end_row - first_row > PANEL_WIDTH ? SLAB_DEPTH : 4 * SLAB_DEPTH;
    int64_t most = sg_round_up(sg_ceil_div(p->k, sg_ceil_div(p->k, slab_depth)), LINE_FLOATS);
    s->weight_rows_per_tile = sg_ceil_div(TILE_ROWS, sg_ceil_div(end_row - first_row, PANEL_WIDTH));
    s->results_per_tile = sg_ceil_div(PANEL_WIDTH, sg_ceil_div(s->columns, TILE_ROWS));
    for (s->first = 0; s->first < p->k; s->first += most) {
        s->depth = sg_min(most, p->k - s->first);
        bool last = s->first + s->depth == p->k;
        int64_t next_first = last ? 0 : s->first + most;
        s->next_weights = (uintptr_t)(p->w + (s->column + (last ? s->columns : 0)) * p->k + next_first);
        s->weight_rows_left = p->streams ? s->columns : 0;
        for (int64_t row = first_row; row < end_row; row += PANEL_WIDTH) {
            int64_t rows = sg_min(PANEL_WIDTH, end_row - row);
            float *to = sums + (row - first_row) * COLUMNS;
            s->next_slab = (uintptr_t)(row + rows < end_row ? slab_at(p, row + rows, s->first)
                                                            : slab_at(p, first_row, next_first));
            s->next_result = row;
            s->end_result = last ? row + rows : row;
            multiply_panel(s, slab_at(p, row, s->first), rows, to);
            if (last) finish_panel(s, to, PANEL_WIDTH, row, rows);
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
