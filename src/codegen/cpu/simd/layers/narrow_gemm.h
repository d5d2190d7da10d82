/* The packed product for a panel with so few columns that most lanes would idle. Its vectors run along the
 * depth. */
#pragma once

#include <string.h>

#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/layers/tiles.h"

enum { NARROW_ROWS = 4, NARROW_COLUMNS = 3, MOST_NARROW_COLUMNS = 6, MOST_NARROW_DEPTH = 2064 };

INLINE int64_t segments_of(const sg_packed_product *p) {
    return p->segment_offsets ? p->segments : 1;
}

INLINE int64_t panel_width_of(const sg_packed_product *p) {
    return p->b_width ? p->b_width : PANEL_WIDTH;
}

/* Each column costs products along the padded depth, and a sum across the lanes for each row. */
INLINE bool is_narrow(const sg_packed_product *p, int64_t columns) {
    int64_t depth = p->depth * segments_of(p);
    return columns <= MOST_NARROW_COLUMNS && p->depth >= LANES && depth <= MOST_NARROW_DEPTH &&
           columns * (sg_round_up(p->depth, LANES) * segments_of(p) + 4 * LANES) * 5 <= 4 * LANES * depth;
}

static void gather_column(const sg_packed_product *p, const float *column, float *weights) {
    int64_t width = panel_width_of(p);
    for (int64_t segment = 0; segment < segments_of(p); segment++) {
        const float *from =
            column + (p->segment_rows ? p->segment_rows[segment] : segment * p->depth) * width;
        for (int64_t k = 0; k < p->depth; k++) *weights++ = from[k * width];
    }
}

/* Each column's weights are MOST_NARROW_DEPTH after the last one's. */
INLINE void dot_rows(int columns, const sg_packed_product *p, const float *const *a, const float *weights,
                     float totals[NARROW_COLUMNS][NARROW_ROWS]) {
    vector sums[NARROW_COLUMNS][NARROW_ROWS] = {0}, factors[NARROW_COLUMNS];
    int64_t depth = p->depth, whole = depth / LANES * LANES, rest = depth - whole;
    for (int64_t segment = 0; segment < segments_of(p); segment++, weights += depth) {
        int64_t first = p->segment_offsets ? p->segment_offsets[segment] : 0;
        for (int64_t k = 0; k < whole; k += LANES) {
            UNROLLED for (int c = 0; c < columns; c++) factors[c] = load(weights + c * MOST_NARROW_DEPTH + k);
            UNROLLED for (int r = 0; r < NARROW_ROWS; r++) {
                vector x = load(a[r] + first + k);
                UNROLLED for (int c = 0; c < columns; c++) sums[c][r] =
                    multiply_add(sums[c][r], x, factors[c]);
            }
        }
        if (!rest) continue;
        UNROLLED for (int c = 0; c < columns; c++) factors[c] =
            load_last(weights + c * MOST_NARROW_DEPTH + depth, rest);
        UNROLLED for (int r = 0; r < NARROW_ROWS; r++) {
            vector x = load_last(a[r] + first + depth, rest);
            UNROLLED for (int c = 0; c < columns; c++) sums[c][r] = multiply_add(sums[c][r], x, factors[c]);
        }
    }
    UNROLLED for (int c = 0; c < columns; c++) store_four_totals(totals[c], sums[c]);
}

/* Finishes the results of adjacent rows in one column. */
static void finish_column(const sg_packed_product *p, float *totals, int64_t row, int64_t rows,
                          int64_t column) {
    const sg_finish *finish = &p->finish;
    float bias = finish->bias ? finish->bias[column] : 0;
    activation last = activation_at(finish, column, 1);
    last.slope = splat(last.slope[0]);
    for (int64_t r = 0; finish->addend && r < rows; r++)
        totals[r] += finish->addend[(row + r) * finish->addend_row + column];
    for (int64_t r = 0; r < rows; r += LANES)
        store_up_to(totals + r, activate(&last, load_up_to(totals + r, rows - r) + bias), rows - r);
    for (int64_t r = 0; r < rows; r++) p->c[(row + r) * p->c_row + column] = totals[r];
}

INLINE void multiply_columns(int columns, const sg_packed_product *p, int64_t row, int64_t end,
                             int64_t column, const float *weights) {
    enum { FINISHED_ROWS = 64 };
    for (; row < end; row += FINISHED_ROWS) {
        float results[NARROW_COLUMNS][FINISHED_ROWS], totals[NARROW_COLUMNS][NARROW_ROWS];
        int64_t rows = sg_min(FINISHED_ROWS, end - row);
        for (int64_t first = 0; first < rows; first += NARROW_ROWS) {
            const float *a[NARROW_ROWS]; /* past the last row, that one repeats */
            UNROLLED for (int r = 0; r < NARROW_ROWS; r++) {
                int64_t at = sg_min(row + first + r, end - 1);
                a[r] = p->a + (p->row_offsets ? p->row_offsets[at] : at * p->a_row);
            }
            dot_rows(columns, p, a, weights, totals);
            UNROLLED for (int c = 0; c < columns; c++) memcpy(results[c] + first, totals[c], sizeof *totals);
        }
        for (int c = 0; c < columns; c++) finish_column(p, results[c], row, rows, column + c);
    }
}

/* The rows from `row` to `end` of the panel that starts at `panel`. */
OUTLINE void multiply_narrow_panel(const sg_packed_product *p, int64_t row, int64_t end, int64_t panel,
                                   int64_t columns) {
    _Alignas(LINE_BYTES) float weights[NARROW_COLUMNS * MOST_NARROW_DEPTH];
    for (int64_t at = 0; at < columns; at += NARROW_COLUMNS) {
        int64_t count = sg_min(NARROW_COLUMNS, columns - at);
        for (int64_t c = 0; c < count; c++)
            gather_column(p, p->b + panel * p->b_rows + at + c, weights + c * MOST_NARROW_DEPTH);
        if (count == 1)
            multiply_columns(1, p, row, end, panel + at, weights);
        else if (count == 2)
            multiply_columns(2, p, row, end, panel + at, weights);
        else
            multiply_columns(NARROW_COLUMNS, p, row, end, panel + at, weights);
    }
}
