/* The paired product with packed weights. A strip of up to three panels passes over all the rows, a tile at a
 * time, and meanwhile fetches the next strip. A tile keeps its sums in registers for the whole depth. */
#pragma once

#include "codegen/cpu/simd/layers/swish.h"
#include "codegen/cpu/simd/pairs/scaling.h"

enum { STRIP_ROWS = 10, NARROW_STRIP_ROWS = 8, WIDE_STRIP_ROWS = 6, MOST_STRIP_PANELS = 3, UPPER_ROWS = 5 };

typedef vector strip_sums[STRIP_ROWS][MOST_STRIP_PANELS];

typedef struct strip {
    const sg_packed_product *product;
    const struct sg_paired_row *rows;
    const float *copies, *b;
    int64_t depth, pitch, panel_floats, column, columns;
    bool pairs;
    uintptr_t ahead, ahead_step;
    vector bias[MOST_STRIP_PANELS], slope[MOST_STRIP_PANELS];
} strip;

/* Two pointers and the multiples of the pitch reach ten rows, which leaves registers for the rest. */
typedef struct tile_cursor {
    const float *upper, *lower, *b[MOST_STRIP_PANELS];
    int64_t pitch, three_pitches; /* in bytes */
} tile_cursor;

INLINE vector term_of(const tile_cursor *at, int row, int k) {
    int64_t offset = row % UPPER_ROWS == 3 ? at->three_pitches : row % UPPER_ROWS * at->pitch;
    return splat(((const float *)((const char *)(row < UPPER_ROWS ? at->upper : at->lower) + offset))[k]);
}

INLINE void advance(tile_cursor *at, int panels, int terms) {
    at->upper = opaque(at->upper + terms);
    at->lower = opaque(at->lower + terms);
    UNROLLED for (int v = 0; v < panels; v++) at->b[v] = opaque(at->b[v] + terms * LANES);
    KEEP_IN_REGISTER(at->pitch);
    KEEP_IN_REGISTER(at->three_pitches);
}

INLINE void add_plain_term(int rows, int panels, strip_sums sums, const tile_cursor *at) {
    vector weights[MOST_STRIP_PANELS];
    UNROLLED for (int v = 0; v < panels; v++) weights[v] = load(at->b[v]);
    UNROLLED for (int r = 0; r < rows; r++) {
        vector x = term_of(at, r, 0);
        UNROLLED for (int v = 0; v < panels; v++) sums[r][v] = multiply_add(sums[r][v], x, weights[v]);
    }
}

INLINE void add_triple(int rows, int panels, strip_sums sums, const tile_cursor *at) {
    vector weights[3][MOST_STRIP_PANELS];
    UNROLLED for (int k = 0; k < 3; k++) {
        UNROLLED for (int v = 0; v < panels; v++) weights[k][v] = load(at->b[v] + k * LANES);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        vector first = term_of(at, r, 0), second = term_of(at, r, 1), third = term_of(at, r, 2);
        UNROLLED for (int v = 0; v < panels; v++) {
            vector sum = multiply_add(sums[r][v], third, weights[2][v]);
            sums[r][v] = multiply_add(sum, first + weights[1][v], second + weights[0][v]);
        }
    }
}

INLINE vector note_of(const strip *s, int panel, int note) {
    return load(s->b + panel * s->panel_floats + (s->depth + note) * LANES);
}

INLINE void sum_tile(int rows, int panels, strip *s, int64_t row, strip_sums sums) {
    const float *x = s->copies + row * s->pitch, *end = x + s->depth;
    tile_cursor at = {x, rows > UPPER_ROWS ? x + UPPER_ROWS * s->pitch : x,
                      .pitch = s->pitch * (int64_t)sizeof(float)};
    at.three_pitches = 3 * at.pitch;
    UNROLLED for (int v = 0; v < panels; v++) at.b[v] = s->b + v * s->panel_floats;
    uintptr_t ahead = s->ahead, ahead_step = s->ahead_step;
    if (s->pairs) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < panels; v++) sums[r][v] =
                note_of(s, v, SG_PAIRED_SUM) + s->rows[row + r].sum;
        }
#pragma GCC unroll 1
        for (; at.upper < end - 2; advance(&at, panels, 3), ahead += ahead_step) {
            prefetch_far(ahead);
            KEEP_IN_REGISTER(ahead);
            prefetch_far(ahead += ahead_step);
            KEEP_IN_REGISTER(ahead);
            add_triple(rows, panels, sums, &at);
        }
    } else {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < panels; v++) sums[r][v] = splat(0);
        }
    }
#pragma GCC unroll 1
    for (; at.upper < end; advance(&at, panels, 1), ahead += ahead_step * 2 / 3) {
        prefetch_far(ahead);
        add_plain_term(rows, panels, sums, &at);
    }
    s->ahead = ahead;
}

INLINE void finish_strip_tile(int rows, int panels, const strip *s, int64_t row, strip_sums sums) {
    const sg_packed_product *p = s->product;
    const struct sg_paired_row *at = s->rows + row;
    int64_t lanes = s->columns - (panels - 1) * LANES, c_row = p->c_row, addend_row = p->finish.addend_row;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < panels; v++) sums[r][v] =
            sums[r][v] * note_of(s, v, SG_PAIRED_FACTOR) * at[r].factor + s->bias[v];
    }
    if (p->finish.addend) {
        UNROLLED for (int r = 0; r < rows; r++) {
            const float *addend = p->finish.addend + s->column + at[r].index * addend_row;
            UNROLLED for (int v = 0; v < panels; v++) sums[r][v] +=
                load_up_to(addend + v * LANES, v + 1 < panels ? LANES : lanes);
        }
    }
    if (p->finish.clamps) {
        bounds range = bounds_of(&p->finish);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < panels; v++) sums[r][v] = clamp(range, sums[r][v]);
        }
    } else if (p->finish.leaks) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < panels; v++) sums[r][v] = leak(s->slope[v], sums[r][v]);
        }
    }
    float *c = p->c + s->column;
    UNROLLED for (int r = 0; r < rows; r++) {
        float *to = c + at[r].index * c_row;
        UNROLLED for (int v = 0; v < panels; v++)
            store_up_to(to + v * LANES, sums[r][v], v + 1 < panels ? LANES : lanes);
    }
}

INLINE void fetch_strip_tile(int rows, int panels, const strip *s, int64_t row, const float *matrix,
                             int64_t stride) {
    UNROLLED for (int r = 0; r < rows; r++) {
        const float *first = matrix + s->column + s->rows[row + r].index * stride;
        UNROLLED for (int v = 0; v < panels; v++) prefetch_near((uintptr_t)(first + v * LANES));
    }
}

INLINE void multiply_strip_tiles(int rows, int panels, strip *s, int64_t row, int64_t tiles) {
    const sg_packed_product *p = s->product;
    for (; tiles > 0; tiles--, row += rows) {
        fetch_strip_tile(rows, panels, s, row, p->c, p->c_row);
        if (p->finish.addend && p->finish.addend != p->c)
            fetch_strip_tile(rows, panels, s, row, p->finish.addend, p->finish.addend_row);
        strip_sums sums;
        sum_tile(rows, panels, s, row, sums);
        finish_strip_tile(rows, panels, s, row, sums);
    }
}

typedef void strip_loop(strip *s, int64_t row, int64_t tiles);

#define STRIP_LOOP(rows, panels) \
    OUTLINE void strip_##rows##_##panels(strip *s, int64_t row, int64_t tiles) { \
        multiply_strip_tiles(rows, panels, s, row, tiles); \
    }
#define STRIP_LOOP_NAME(rows, panels) [(panels)-1][rows] = strip_##rows##_##panels,
#define EACH_LOW_TILE(X, panels) X(1, panels) X(2, panels) X(3, panels) X(4, panels) X(5, panels) X(6, panels)
#define EACH_STRIP_TILE(X) \
    EACH_LOW_TILE(X, 1) \
    EACH_LOW_TILE(X, 2) EACH_LOW_TILE(X, 3) X(7, 1) X(8, 1) X(7, 2) X(8, 2) X(9, 2) X(10, 2)

EACH_STRIP_TILE(STRIP_LOOP)
static strip_loop *const strip_loops[MOST_STRIP_PANELS][STRIP_ROWS + 1] = {EACH_STRIP_TILE(STRIP_LOOP_NAME)};

INLINE int64_t strip_tiles(int panels, int64_t rows) {
    if (panels == 2) return sg_ceil_div(rows, STRIP_ROWS);
    return panels == 1 ? sg_ceil_div(rows, NARROW_STRIP_ROWS) : sg_ceil_div(rows, WIDE_STRIP_ROWS);
}

static void multiply_strip_rows(strip *s, int panels, int64_t first, int64_t count) {
    if (count == 0) return;
    int64_t tiles = strip_tiles(panels, count), rows = count / tiles, longer = count % tiles;
    if (longer > 0) strip_loops[panels - 1][rows + 1](s, first, longer);
    strip_loops[panels - 1][rows](s, first + longer * (rows + 1), tiles - longer);
}

INLINE bool is_paired_panel(const strip *s, int panel) {
    return note_of(s, panel, SG_PAIRED_DEMAND)[0] > 0;
}

/* One panel alone would wait for its loads, so the last strip may have three. */
static int panels_of_strip(const strip *s) {
    int64_t left = sg_ceil_div(s->product->n - s->column, LANES);
    int most = left <= MOST_STRIP_PANELS ? (int)left : 2, panels = 1;
    while (panels < most && is_paired_panel(s, panels) == is_paired_panel(s, 0)) panels++;
    return panels;
}

static void multiply_pairs(const sg_packed_product *p, const sg_paired_rows *rows, const float *copies) {
    int64_t depth = p->depth * segments_of(p);
    strip s = {p, rows->at, copies, p->b, depth, sg_paired_pitch(depth), p->b_rows * LANES};
    for (int panels; s.column < p->n; s.column += s.columns, s.b += panels * s.panel_floats) {
        panels = panels_of_strip(&s);
        s.columns = sg_min(panels * LANES, p->n - s.column);
        for (int v = 0; v < panels; v++) {
            s.bias[v] = bias_at(&p->finish, s.column + v * LANES, s.columns - v * LANES);
            s.slope[v] = slope_at(&p->finish, s.column + v * LANES, s.columns - v * LANES);
        }
        /* Each triple fetches two lines, and all the tiles together the next two panels. */
        s.ahead = (uintptr_t)(p->next_b ? p->next_b : s.b + panels * s.panel_floats);
        s.ahead_step =
            (uintptr_t)sg_min(sg_ceil_div(3 * LINE_BYTES, strip_tiles(panels, rows->count)), LINE_BYTES);
        int64_t paired = is_paired_panel(&s, 0) ? rows->even : 0;
        s.pairs = true;
        multiply_strip_rows(&s, panels, 0, paired);
        s.pairs = false;
        multiply_strip_rows(&s, panels, paired, rows->count - paired);
        finish_swish(&p->finish, p->c + s.column, p->m, p->c_row, s.columns);
    }
}
