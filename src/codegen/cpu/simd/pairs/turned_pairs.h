/* The paired product for weights that lie with one output to a row, and too few rows of x to repay packing
 * them. The operands change places: the rows of x become panels, and the results are transposed back. */
#pragma once

#include "codegen/cpu/simd/pairs/packed_pairs.h"

enum { TURNED_WIDTH = MOST_STRIP_PANELS * LANES, MOST_IMBALANCE = 4 };

/* The even rows and the others each start a panel. */
static void turn_rows(const sg_paired_rows *rows, const float *copies, int64_t depth, float *panels) {
    for (int64_t row = 0, count; row < rows->count;
         row += count, panels += (depth + SG_PAIRED_NOTES) * LANES) {
        count = sg_min((row < rows->even ? rows->even : rows->count) - row, LANES);
        vector notes[SG_PAIRED_NOTES] = {[SG_PAIRED_SCALE] = splat(1)};
        for (int64_t r = 0; r < count; r++) {
            notes[SG_PAIRED_FACTOR][r] = rows->at[row + r].factor;
            notes[SG_PAIRED_SUM][r] = rows->at[row + r].sum;
        }
        transpose_panel(panels, copies + row * sg_paired_pitch(depth), sg_paired_pitch(depth), depth, count,
                        (const float *)notes, false);
    }
}

/* Weights in place cannot be scaled, so a panel's outputs are paired only if all have about the size that x
 * was given. */
static bool read_turned_notes(const float *notes, int32_t exponent, int32_t first,
                              struct sg_paired_row *outputs) {
    vector factors = load(notes + SG_PAIRED_FACTOR * LANES),
           sums = load(notes + SG_PAIRED_TURNED_SUM * LANES) * factors * factors;
    vector imbalance = factors * power_of_two((lane_mask){0} + (SG_PAIRED_EXPONENT - exponent));
    for (int32_t i = 0; i < LANES; i++)
        outputs[first + i] = (struct sg_paired_row){first + i, factors[i] != 0, sums[i]};
    return notes[SG_PAIRED_DEMAND * LANES] > 0 &&
           !any_lane((factors != 0) & ~((imbalance <= MOST_IMBALANCE) & (imbalance * MOST_IMBALANCE >= 1)));
}

INLINE void finish_turned_square(const sg_packed_product *p, const float *sums,
                                 const struct sg_paired_row *rows, int64_t count, int64_t column,
                                 int64_t columns) {
    vector lines[LANES], bias = bias_at(&p->finish, column, columns);
    bounds range = bounds_of(&p->finish);
    const float *addend = p->finish.addend;
    float *c = p->c + column;
    int64_t c_row = p->c_row, addend_row = p->finish.addend_row;
    UNROLLED for (int i = 0; i < LANES; i++) lines[i] =
        i < columns ? load(sums + i * TURNED_WIDTH) : splat(0);
    transpose_vectors(lines);
    UNROLLED for (int r = 0; r < LANES; r++) {
        if (r >= count) break;
        vector y = lines[r] + bias;
        if (addend) y += load_up_to(addend + rows[r].index * addend_row + column, columns);
        store_up_to(c + rows[r].index * c_row, clamp(range, y), columns);
    }
}

/* `sums` has a line for each output. */
OUTLINE void finish_turned(const sg_packed_product *p, const float *sums, const struct sg_paired_row *rows,
                           int64_t count) {
    int64_t column = 0;
    for (; column + LANES <= p->n; column += LANES)
        finish_turned_square(p, sums + column * TURNED_WIDTH, rows, count, column, LANES);
    if (column < p->n)
        finish_turned_square(p, sums + column * TURNED_WIDTH, rows, count, column, p->n - column);
}

static void fetch_results(const sg_packed_product *p, const struct sg_paired_row *rows, int64_t count) {
    for (int64_t r = 0; r < count; r++)
        for (int64_t column = 0; column < p->n; column += LINE_FLOATS) {
            prefetch_far((uintptr_t)(p->c + rows[r].index * p->c_row + column));
            if (p->finish.addend)
                prefetch_far((uintptr_t)(p->finish.addend + rows[r].index * p->finish.addend_row + column));
        }
}

static void multiply_turned(const sg_packed_product *p, const float *notes, int32_t exponent,
                            const sg_paired_rows *rows, const float *panels) {
    _Alignas(LINE_BYTES) float sums[TURNED_WIDTH * TURNED_WIDTH];
    struct sg_paired_row outputs[TURNED_WIDTH];
    bool pairs[MOST_STRIP_PANELS];
    for (int32_t at = 0; at < p->n; at += LANES)
        pairs[at / LANES] = read_turned_notes(notes + at * SG_PAIRED_NOTES, exponent, at, outputs);
    strip s = {&(sg_packed_product){.c = sums, .c_row = TURNED_WIDTH},
               outputs,
               p->b,
               panels,
               p->depth,
               p->depth,
               (p->depth + SG_PAIRED_NOTES) * LANES,
               .ahead = (uintptr_t)p->next_b};
    for (int at = 0; at < TURNED_WIDTH * SG_PAIRED_NOTES; at += LINE_FLOATS)
        prefetch_far((uintptr_t)(notes + p->n * SG_PAIRED_NOTES) + at * sizeof *notes);
    /* All the strips together fetch as many weights as they read. */
    s.ahead_step =
        (uintptr_t)sg_ceil_div(3 * LINE_BYTES, strip_tiles(2, p->n) * sg_max(rows->count / (2 * LANES), 1));
    for (int64_t row = 0, count; row < rows->count;
         row += count, s.b += s.columns * (p->depth + SG_PAIRED_NOTES)) {
        count = (row < rows->even ? rows->even : rows->count) - row;
        if (count > TURNED_WIDTH) count = 2 * LANES;
        s.columns = sg_round_up(count, LANES);
        fetch_results(p, rows->at + row, count);
        for (int64_t at = 0; at < p->n; at += LANES) {
            s.pairs = row < rows->even && pairs[at / LANES];
            multiply_strip_rows(&s, (int)(s.columns / LANES), at, sg_min(p->n - at, LANES));
        }
        for (int64_t at = 0; at < count; at += LANES)
            finish_turned(p, sums + at, rows->at + row + at, sg_min(count - at, LANES));
    }
    finish_swish(&p->finish, p->c, p->m, p->c_row, p->n);
}
