/* The matrix product with packed weights. A tile of up to six rows by one panel keeps its sums in registers.
 * The tiles of a block of rows pass over one slab of the panel in turn, and meanwhile fetch the next panel.
 */
#pragma once

#include "codegen/cpu/simd/layers/narrow_gemm.h"
#include "codegen/cpu/simd/layers/swish.h"

enum {
    SLAB_DEPTH = 512,
    BLOCK_FLOATS = 64 << 10,
    LEAST_BLOCK_ROWS = 96,
    MOST_BLOCK_ROWS = 192,
};

/* Rows shared evenly among the fewest tiles, since a tile of few rows cannot hide the latency of its sums. */
typedef struct row_split {
    int rows; /* of the short tiles; the long ones have one more */
    int64_t tiles, longer;
} row_split;

INLINE row_split split_rows(int64_t rows) {
    int64_t tiles = sg_ceil_div(rows, TILE_ROWS);
    return (row_split){(int)(rows / tiles), tiles, rows % tiles};
}

/* A part of the depth of one panel: whole segments, or a piece of one. */
typedef struct slab {
    const sg_packed_product *product;
    const float *b;
    const int64_t *segment_offsets;
    int64_t segments, first, depth, column, columns;
    vector start[PANEL_VECTORS], slope[PANEL_VECTORS];
    bounds range;
    const float *addend;
    int64_t addend_row;
    bool has_low, has_high, leaks;
    uintptr_t ahead, ahead_step;
} slab;

/* Where a tile's results go. */
typedef struct tile_target {
    float *c;
    const float *addend;
    int64_t c_row, addend_row;
} tile_target;

INLINE void finish_tile(int rows, int vectors, const slab *s, tile_target to, tile_sums sums) {
    int64_t lanes = s->columns - (vectors - 1) * LANES; /* of the last vector */
    if (to.addend) {
        UNROLLED for (int r = 0; r < rows; r++, to.addend = opaque(to.addend + to.addend_row)) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] +=
                load_up_to(to.addend + v * LANES, v + 1 < vectors ? LANES : lanes);
        }
    }
    if (s->has_low) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = at_least(s->range.low, sums[r][v]);
        }
    }
    if (s->leaks) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = leak(s->slope[v], sums[r][v]);
        }
    }
    if (s->has_high) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = at_most(s->range.high, sums[r][v]);
        }
    }
    UNROLLED for (int r = 0; r < rows; r++, to.c = opaque(to.c + to.c_row)) {
        UNROLLED for (int v = 0; v < vectors; v++)
            store_up_to(to.c + v * LANES, sums[r][v], v + 1 < vectors ? LANES : lanes);
    }
}

INLINE void prefetch_tile(int rows, int vectors, const float *first, int64_t stride) {
    UNROLLED for (int r = 0; r < rows; r++, first = opaque(first + stride)) {
        UNROLLED for (int at = 0; at < vectors * LANES; at += LINE_FLOATS)
            prefetch_near((uintptr_t)(first + at));
    }
}

INLINE void multiply_tiles(int rows, int vectors, slab *s, int64_t row, int64_t tiles) {
    const sg_packed_product *p = s->product;
    uintptr_t ahead = s->ahead, ahead_step = s->ahead_step;
    int64_t width = vectors == PANEL_VECTORS ? PANEL_WIDTH : panel_width_of(p);
    tile_target to = {p->c + row * p->c_row + s->column, s->addend ? s->addend + row * s->addend_row : NULL,
                      p->c_row, s->addend_row};
    for (; tiles > 0; tiles--, row += rows) {
        if (to.c_row > PANEL_WIDTH) prefetch_tile(rows, vectors, to.c, to.c_row);
        if (to.addend && to.addend != to.c) prefetch_tile(rows, vectors, to.addend, to.addend_row);
        const float *a[TILE_ROWS], *b = s->b;
        if (p->row_offsets) {
            UNROLLED for (int r = 0; r < rows; r++) a[r] = p->a + p->row_offsets[row + r];
        } else {
            UNROLLED for (int r = 0; r < rows; r++) a[r] =
                opaque(r ? a[r - 1] + p->a_row : p->a + row * p->a_row);
        }
        /* One vector of sums for each row could not hide their latency, so the odd terms have their own. */
        tile_sums sums, odd_sums = {0};
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = s->start[v];
        }
        const int64_t *offset = s->segment_offsets;
        do {
            int64_t k = *offset + s->first, end = k + s->depth;
            if (s->depth % 2) {
                add_outer_product(rows, vectors, sums, a, k++, b);
                b += width;
            }
            for (; k != end; k += 2, b = opaque(b + 2 * width), ahead += ahead_step) {
                prefetch_far(ahead);
                KEEP_IN_REGISTER(ahead);
                add_outer_product(rows, vectors, sums, a, k, b);
                add_outer_product(rows, vectors, vectors == 1 ? odd_sums : sums, a, k + 1, b + width);
            }
        } while (++offset != s->segment_offsets + s->segments);
        UNROLLED for (int r = 0; r < rows; r++) if (vectors == 1) sums[r][0] += odd_sums[r][0];
        finish_tile(rows, vectors, s, to, sums);
        to.c += rows * to.c_row;
        if (to.addend) to.addend += rows * to.addend_row;
    }
    s->ahead = ahead;
}

typedef void tile_loop(slab *s, int64_t row, int64_t tiles);

#define TILE_LOOP(rows, vectors) \
    OUTLINE void tiles_##rows##_##vectors(slab *s, int64_t row, int64_t tiles) { \
        multiply_tiles(rows, vectors, s, row, tiles); \
    }
#define TILE_LOOP_NAME(rows, vectors) tiles_##rows##_##vectors,
#define EACH_HEIGHT(X, vectors) \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if PANEL_VECTORS == 4
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#else
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2)
#endif

EACH_TILE(TILE_LOOP)
static tile_loop *const tile_loops[] = {EACH_TILE(TILE_LOOP_NAME)};

/* `s` has its product and columns. */
static void multiply_panel(slab *s, int64_t row, row_split split) {
    static const int64_t at_the_start = 0;
    const sg_packed_product *p = s->product;
    const sg_finish *finish = &p->finish;
    int vectors = (int)sg_ceil_div(s->columns, LANES);
    tile_loop *const *loops = &tile_loops[(vectors - 1) * TILE_ROWS + split.rows - 1];
    int64_t segments = segments_of(p), width = panel_width_of(p);
    int64_t together = p->depth >= SLAB_DEPTH || segments == 1 || p->segment_rows ? 1 : SLAB_DEPTH / p->depth;
    for (int v = 0; v < vectors; v++) {
        s->start[v] = bias_at(finish, s->column + v * LANES, s->columns - v * LANES);
        if (finish->leaks) s->slope[v] = slope_at(finish, s->column + v * LANES, s->columns - v * LANES);
    }
    s->addend = finish->addend ? finish->addend + s->column : NULL;
    s->addend_row = finish->addend_row;
    const float *panel = s->b = p->b + s->column * p->b_rows;
    for (int64_t segment = 0; segment < segments; segment += together) {
        s->segment_offsets = p->segment_offsets ? p->segment_offsets + segment : &at_the_start;
        if (p->segment_rows) s->b = panel + p->segment_rows[segment] * width;
        s->segments = sg_min(together, segments - segment);
        for (s->first = 0; s->first < p->depth; s->first += s->depth) {
            int64_t left = p->depth - s->first;
            s->depth = left < SLAB_DEPTH * 3 / 2 ? left : SLAB_DEPTH;
            bool is_last = s->depth == left && segment + s->segments == segments;
            s->leaks = finish->leaks && is_last;
            s->has_low = finish->clamps && is_last;
            s->has_high = s->has_low && finish->high < __builtin_inff();
            const float *next = s->b + s->segments * s->depth * width;
            if (split.longer > 0) loops[1](s, row, split.longer);
            loops[0](s, row + split.longer * (split.rows + 1), split.tiles - split.longer);
            s->b = next;
            s->addend = p->c + s->column;
            s->addend_row = p->c_row;
            for (int v = 0; v < vectors; v++) s->start[v] = splat(0);
        }
    }
}

OUTLINE void finish_empty_sums(const sg_packed_product *p) {
    const sg_finish *finish = &p->finish;
    for (int64_t row = 0; row < p->m; row++)
        for (int64_t at = 0; at < p->n; at += LANES) {
            vector y = bias_at(finish, at, p->n - at);
            if (finish->addend) y += load_up_to(finish->addend + row * finish->addend_row + at, p->n - at);
            activation end = activation_at(finish, at, p->n - at);
            store_up_to(p->c + row * p->c_row + at, activate(&end, y), p->n - at);
        }
}

/* A block of a's rows stays in the L2 cache while the panels pass. */
static void multiply(const sg_packed_product *p) {
    int64_t depth = p->depth * segments_of(p);
    if (depth == 0) {
        finish_empty_sums(p);
        finish_swish(&p->finish, p->c, p->m, p->c_row, p->n);
        return;
    }
    int64_t most_rows = p->streams ? LEAST_BLOCK_ROWS
                                   : sg_min(sg_max(BLOCK_FLOATS / depth, LEAST_BLOCK_ROWS), MOST_BLOCK_ROWS);
    int64_t blocks = sg_max((p->m + most_rows / 2) / most_rows, 1);
    int64_t block_rows = sg_round_up(sg_ceil_div(p->m, blocks), TILE_ROWS);
    slab s = {.product = p, .range = bounds_of(&p->finish)};
    for (int64_t row = 0; row < p->m; row += block_rows) {
        int64_t end = sg_min(row + block_rows, p->m);
        row_split split = split_rows(end - row);
        /* For each two steps along the depth: a tile's share of the next rows of a, or of the next panel. */
        s.ahead = (uintptr_t)(p->a + end * p->a_row);
        s.ahead_step = 2 * sizeof(float) * (uintptr_t)(p->streams ? TILE_ROWS : PANEL_WIDTH);
        s.ahead_step = (uintptr_t)sg_ceil_div((int64_t)s.ahead_step,
                                              p->streams ? sg_ceil_div(p->n, PANEL_WIDTH) : split.tiles);
        for (s.column = 0; s.column < p->n; s.column += PANEL_WIDTH) {
            s.columns = sg_min(PANEL_WIDTH, p->n - s.column);
            if (!p->streams) s.ahead = (uintptr_t)(p->b + (s.column + PANEL_WIDTH) * p->b_rows);
            int group = group_of(p, s.columns);
            if (group > 1)
                multiply_narrow_panel(group, p, row, end, s.column, s.columns);
            else
                multiply_panel(&s, row, split);
            finish_swish(&p->finish, p->c + row * p->c_row + s.column, end - row, p->c_row, s.columns);
        }
    }
}
