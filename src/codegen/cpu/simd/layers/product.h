/* The matrix product with packed weights. A tile of up to six rows by one panel keeps its sums in registers.
 * The tiles of a block of rows pass over one slab of the panel in turn, and meanwhile fetch the next slab. */
#ifndef SG_CODEGEN_CPU_SIMD_LAYERS_PRODUCT_H
#define SG_CODEGEN_CPU_SIMD_LAYERS_PRODUCT_H

#include "codegen/cpu/simd/layers/tiles.h"

enum {
    SLAB_DEPTH = 512,
    BLOCK_FLOATS = 64 << 10,
    LEAST_BLOCK_ROWS = 96,
    MOST_BLOCK_ROWS = 384,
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
    vector start[PANEL_VECTORS];
    const float *addend;
    int64_t addend_row;
    bool clamps;
    uintptr_t ahead, ahead_step;
} slab;

/* For a tile whose last vector is not full. */
OUTLINE void finish_ragged(const slab *s, int64_t row, int rows, const vector *sums) {
    const sg_packed_product *p = s->product;
    for (int r = 0; r < rows; r++)
        for (int64_t at = 0; at < s->columns; at += LANES) {
            vector y = sums[r * PANEL_VECTORS + at / LANES];
            if (s->addend) y += load_up_to(s->addend + (row + r) * s->addend_row + at, s->columns - at);
            if (s->clamps) y = clamp(bounds_of(&p->finish), y);
            store_up_to(p->c + (row + r) * p->c_row + s->column + at, y, s->columns - at);
        }
}

INLINE void finish_tile(int rows, int vectors, const slab *s, int64_t row, tile_sums sums) {
    const sg_packed_product *p = s->product;
    if (s->columns < vectors * LANES) {
        vector spilled[TILE_ROWS * PANEL_VECTORS];
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) spilled[r * PANEL_VECTORS + v] = sums[r][v];
        }
        finish_ragged(s, row, rows, spilled);
        return;
    }
    if (s->addend) {
        const float *addend = s->addend + row * s->addend_row;
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] +=
                load(addend + r * s->addend_row + v * LANES);
        }
    }
    if (s->clamps) {
        bounds range = {splat(p->finish.low), splat(p->finish.high)};
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = clamp(range, sums[r][v]);
        }
    }
    int64_t c_row = p->c_row;
    float *c = p->c + row * c_row + s->column;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) store(c + r * c_row + v * LANES, sums[r][v]);
    }
}

INLINE void prefetch_tile(int rows, int vectors, const float *first, int64_t stride) {
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int at = 0; at < vectors * LANES; at += LINE_FLOATS)
            prefetch_near((uintptr_t)(first + r * stride + at));
    }
}

INLINE void multiply_tiles(int rows, int vectors, slab *s, int64_t row, int64_t tiles) {
    const sg_packed_product *p = s->product;
    uintptr_t ahead = s->ahead, ahead_step = s->ahead_step;
    for (int64_t end = row + tiles * rows; row < end; row += rows) {
        prefetch_tile(rows, vectors, p->c + row * p->c_row + s->column, p->c_row);
        if (s->addend) prefetch_tile(rows, vectors, s->addend + row * s->addend_row, s->addend_row);
        const float *a[TILE_ROWS], *b = s->b;
        if (p->row_offsets) {
            UNROLLED for (int r = 0; r < rows; r++) a[r] = p->a + p->row_offsets[row + r];
        } else {
            UNROLLED for (int r = 0; r < rows; r++) a[r] = p->a + (row + r) * p->a_row;
        }
        tile_sums sums;
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = s->start[v];
        }
        for (int64_t segment = 0; segment < s->segments; segment++) {
            int64_t k = s->segment_offsets[segment] + s->first, last = k + s->depth - 1;
            for (; k < last; k += 2, b += 2 * PANEL_WIDTH, ahead += ahead_step) {
                prefetch_far(ahead);
                add_outer_product(rows, vectors, sums, a, k, b);
                add_outer_product(rows, vectors, sums, a, k + 1, b + PANEL_WIDTH);
            }
            if (k > last) continue;
            add_outer_product(rows, vectors, sums, a, k, b);
            b += PANEL_WIDTH;
        }
        finish_tile(rows, vectors, s, row, sums);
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
    int64_t segments = p->segment_offsets ? p->segments : 1;
    int64_t together = p->depth >= SLAB_DEPTH || segments == 1 ? 1 : SLAB_DEPTH / p->depth;
    for (int v = 0; v < vectors; v++)
        s->start[v] = bias_at(finish, s->column + v * LANES, s->columns - v * LANES);
    s->addend = finish->addend ? finish->addend + s->column : NULL;
    s->addend_row = finish->addend_row;
    s->b = p->b + s->column * segments * p->depth;
    for (int64_t segment = 0; segment < segments; segment += together) {
        s->segment_offsets = p->segment_offsets ? p->segment_offsets + segment : &at_the_start;
        s->segments = sg_min(together, segments - segment);
        for (s->first = 0; s->first < p->depth; s->first += s->depth) {
            int64_t left = p->depth - s->first;
            s->depth = left < SLAB_DEPTH * 3 / 2 ? left : SLAB_DEPTH;
            s->clamps = finish->clamps && s->depth == left && segment + s->segments == segments;
            const float *next = s->b + s->segments * s->depth * PANEL_WIDTH;
            s->ahead = (uintptr_t)next;
            if (split.longer > 0) loops[1](s, row, split.longer);
            loops[0](s, row + split.longer * (split.rows + 1), split.tiles - split.longer);
            s->b = next;
            s->addend = p->c + s->column;
            s->addend_row = p->c_row;
            for (int v = 0; v < vectors; v++) s->start[v] = splat(0);
        }
    }
}

/* A block of a's rows stays in the L2 cache while the panels pass. */
static void multiply(const sg_packed_product *p) {
    int64_t depth = p->depth * (p->segment_offsets ? p->segments : 1);
    int64_t most_rows = sg_min(sg_max(BLOCK_FLOATS / depth, LEAST_BLOCK_ROWS), MOST_BLOCK_ROWS);
    int64_t blocks = sg_max((p->m + most_rows / 2) / most_rows, 1);
    int64_t block_rows = sg_round_up(sg_ceil_div(p->m, blocks), TILE_ROWS);
    slab s = {.product = p};
    for (int64_t row = 0; row < p->m; row += block_rows) {
        row_split split = split_rows(sg_min(block_rows, p->m - row));
        s.ahead_step = (uintptr_t)sg_ceil_div(2 * PANEL_WIDTH * sizeof(float), split.tiles);
        for (s.column = 0; s.column < p->n; s.column += PANEL_WIDTH) {
            s.columns = sg_min(PANEL_WIDTH, p->n - s.column);
            multiply_panel(&s, row, split);
        }
    }
}

#endif
