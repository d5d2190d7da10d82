/* Functions of rows that fit the cache: softmax and layer normalisation, which sum in float32, recurrent
 * cells, and the finish of a library's sums. */
#pragma once

#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/layers/swish.h"

enum { NORMALIZED_ROWS = 4 };

/* Of x - centre, for four rows that share the work across lanes. `squares` is optional. */
INLINE void moments_about(const float *const *x, int64_t count, const float *centres, float *sums,
                          float *squares) {
    enum { SHORT_SUM = 32 * LANES }; /* keeps the rounding error of a long row small */
    vector totals[2][NORMALIZED_ROWS] = {0};
    int64_t at = 0, whole = count / LANES * LANES;
    if (whole < count) {
        UNROLLED for (int r = 0; r < NORMALIZED_ROWS; r++) {
            totals[0][r] = choose(lane_numbers() >= (int32_t)(LANES - count + whole),
                                  load(x[r] + count - LANES) - centres[r], splat(0));
            totals[1][r] = totals[0][r] * totals[0][r];
        }
    }
    while (at < whole) {
        vector parts[2][NORMALIZED_ROWS] = {0};
        for (int64_t end = sg_min(at + SHORT_SUM, whole); at < end; at += LANES) {
            UNROLLED for (int r = 0; r < NORMALIZED_ROWS; r++) {
                vector term = load(x[r] + at) - centres[r];
                parts[0][r] += term;
                parts[1][r] += term * term;
            }
        }
        UNROLLED for (int r = 0; r < NORMALIZED_ROWS; r++) {
            totals[0][r] += parts[0][r];
            totals[1][r] += parts[1][r];
        }
    }
    store_four_totals(sums, totals[0]);
    if (squares) store_four_totals(squares, totals[1]);
}

/* The first `count` floats, which are fewer than a vector, and then minus infinity. */
INLINE vector load_scores(const float *from, int64_t count) {
    return choose(lane_numbers() < (int32_t)count, load_part(from, count), splat(-INFINITY));
}

/* With a mask, x is scaled and masked in place first. */
INLINE float largest_score(float *x, int64_t count, float scale, const float *mask, const float *second) {
    vector most[2] = {splat(-INFINITY), splat(-INFINITY)};
    int64_t at = 0;
    while (at + LANES <= count) {
        UNROLLED for (int i = 0; i < 2 && at + LANES <= count; i++, at += LANES) {
            vector score = mask ? load(x + at) * scale + load(mask + at) : load(x + at);
            if (second) score += load(second + at);
            if (mask) store(x + at, score);
            most[i] = at_least(score, most[i]);
        }
    }
    if (at < count) {
        vector score = load_scores(x + at, count - at);
        if (mask) score = score * scale + load_part(mask + at, count - at);
        if (second) score += load_part(second + at, count - at);
        if (mask) store_part(x + at, score, count - at);
        most[0] = at_least(score, most[0]);
    }
    return largest_of(at_least(most[1], most[0]));
}

/* As vector_power_of_two. */
INLINE vector powers_of_two(vector x) {
    return choose(x < -126, splat(0), power_of_two_near(x));
}

/* Returns the powers' sum in each lane. */
INLINE vector raise_scores(float *x, int64_t count, float top, float to_powers) {
    enum { SHORT_SUM = 32 * LANES }; /* keeps the rounding error of a long row small */
    vector total = {0};
    int64_t at = 0, whole = count / LANES * LANES;
    while (at < whole) {
        vector sum = {0};
        for (int64_t end = sg_min(at + SHORT_SUM, whole); at < end; at += LANES) {
            vector power = powers_of_two((load(x + at) - top) * to_powers);
            store(x + at, power);
            sum += power;
        }
        total += sum;
    }
    if (at == count) return total;
    vector power = powers_of_two((load_scores(x + at, count - at) - top) * to_powers);
    store_part(x + at, power, count - at);
    return total + power;
}

/* Each pass takes four rows, to hide the latency of the reductions across lanes. */
static void exponentiate(float *x, int64_t x_row, int64_t rows, int64_t columns, float scale,
                         const sg_masks *masks, float *factors) {
    enum { GROUP = 4 };
    const float *mask = masks->data[0], *second = masks->data[1];
    float to_powers = (mask ? 1 : scale) * (float)M_LOG2E;
    for (int64_t first = 0; first < rows; first += GROUP, x += GROUP * x_row) {
        int64_t count = sg_min(GROUP, rows - first);
        float tops[GROUP], totals[GROUP];
        vector sums[GROUP] = {0};
        for (int64_t r = 0; r < count; r++) {
            const float *own = mask ? mask + (first + r) * masks->row[0] : NULL;
            tops[r] = !own      ? largest_score(x + r * x_row, columns, 1, NULL, NULL)
                      : !second ? largest_score(x + r * x_row, columns, scale, own, NULL)
                                : largest_score(x + r * x_row, columns, scale, own,
                                                second + (first + r) * masks->row[1]);
        }
        for (int64_t r = 0; r < count; r++)
            sums[r] = raise_scores(x + r * x_row, columns, tops[r], to_powers);
        store_four_totals(totals, sums);
        for (int64_t r = 0; r < count; r++) factors[first + r] = 1 / totals[r];
    }
}

static float magnitude(const float *x, int64_t x_row, int64_t rows, int64_t columns) {
    vector most = {0};
    lane_mask are_nan = {0};
    for (int64_t r = 0; r < rows; r++, x += x_row)
        for (int64_t at = 0; at < columns; at += LANES) {
            vector size = magnitude_of(load_up_to(x + at, columns - at));
            most = at_least(size, most);
            are_nan |= size != size; // NOLINT(misc-redundant-expression)
        }
    return any_lane(are_nan) ? NAN : largest_of(most);
}

static int64_t visible_columns(const float *mask, int64_t mask_row, int64_t rows, int64_t columns,
                               float hidden) {
    for (int64_t at = (columns - 1) / LANES * LANES; at > 0; columns = at, at -= LANES) {
        lane_mask are_hidden = ~(lane_mask){0};
        for (int64_t r = 0; r < (mask_row ? rows : 1); r++)
            are_hidden &= load_up_to(mask + r * mask_row + at, columns - at) <= hidden;
        lane_mask shown = ~are_hidden & (lane_numbers() < (int32_t)(columns - at));
        if (any_lane(shown)) break;
    }
    return columns;
}

static void scale_rows(float *x, int64_t x_row, int64_t rows, int64_t columns, const float *factors) {
    for (int64_t r = 0; r < rows; r++, x += x_row) {
        float factor = factors[r];
#pragma omp simd
        for (int64_t i = 0; i < columns; i++) x[i] *= factor;
    }
}

/* For a row whose squares leave float32's range. */
OUTLINE void normalize_in_double(float *y, const float *x, int64_t columns, float epsilon, bool uncentred,
                                 const float *scale, const float *shift) {
    double mean = 0, squares = 0;
    for (int64_t i = 0; i < columns && !uncentred; i++) mean += x[i];
    mean /= (double)columns;
    for (int64_t i = 0; i < columns; i++) squares += (x[i] - mean) * (x[i] - mean);
    double factor = 1 / sqrt(squares / (double)columns + epsilon);
    for (int64_t i = 0; i < columns; i++)
        y[i] = (float)((x[i] - mean) * factor) * (scale ? scale[i] : 1) + (shift ? shift[i] : 0);
}

INLINE vector normalized_at(const float *x, int64_t at, float high, float low, float factor,
                            const float *scale, const float *shift) {
    vector result = (load(x + at) - high - low) * factor;
    if (scale) result *= load(scale + at);
    return shift ? result + load(shift + at) : result;
}

/* The last vector may overlap the one before, and y may be x, so it is computed first. */
INLINE void scale_row(float *y, const float *x, int64_t columns, float high, float low, float factor,
                      const float *scale, const float *shift, uintptr_t ahead) {
    vector last = normalized_at(x, columns - LANES, high, low, factor, scale, shift);
    for (int64_t at = 0; at + LANES < columns; at += LANES) {
        prefetch_far((uintptr_t)(x + at) + ahead);
        store(y + at, normalized_at(x, at, high, low, factor, scale, shift));
    }
    prefetch_far((uintptr_t)(x + columns) + ahead);
    store(y + columns - LANES, last);
}

/* The mean is found in two parts, since a large one loses the digits that matter. */
typedef struct row_moments {
    float high[4 * NORMALIZED_ROWS], low[4 * NORMALIZED_ROWS], variance[4 * NORMALIZED_ROWS],
        factor[4 * NORMALIZED_ROWS];
} row_moments;

/* Each pass takes all the rows, to hide the latency of the sums. Past the last row, that one repeats. */
INLINE void find_moments(const float *x, int64_t rows, int64_t columns, float epsilon, bool uncentred,
                         row_moments *m) {
    const float zeros[NORMALIZED_ROWS] = {0}, share = 1 / (float)columns, *each[SG_COUNT_OF(m->high)];
    for (int64_t r = 0; r < sg_round_up(rows, NORMALIZED_ROWS); r++)
        each[r] = x + sg_min(r, rows - 1) * columns;
    for (int64_t r = 0; r < rows; r += NORMALIZED_ROWS) {
        float sums[NORMALIZED_ROWS] = {0};
        if (!uncentred) moments_about(each + r, columns, zeros, sums, NULL);
        for (int i = 0; i < NORMALIZED_ROWS; i++) m->high[r + i] = sums[i] * share;
    }
    for (int64_t r = 0; r < rows; r += NORMALIZED_ROWS) {
        float sums[NORMALIZED_ROWS], squares[NORMALIZED_ROWS];
        moments_about(each + r, columns, m->high + r, sums, squares);
#pragma omp simd
        for (int i = 0; i < NORMALIZED_ROWS; i++) {
            float low = m->low[r + i] = pick(uncentred, 0, sums[i] * share);
            m->variance[r + i] = squares[i] * share - low * low;
            m->factor[r + i] = 1 / sqrtf(m->variance[r + i] + epsilon);
        }
    }
}

static void normalize(float *y, const float *x, int64_t rows, int64_t columns, float epsilon, bool uncentred,
                      const float *scale, const float *shift) {
    enum { SHORT_ROW = 256 };
    row_moments m;
    for (int64_t count; rows > 0; rows -= count) {
        count = sg_min(rows, columns <= SHORT_ROW ? (int64_t)SG_COUNT_OF(m.high) : NORMALIZED_ROWS);
        find_moments(x, count, columns, epsilon, uncentred, &m);
        for (int64_t r = 0; r < count; r++, x += columns, y += columns) {
            /* Where the spread is as small as the first part's error, that subtraction cancels. */
            if (m.variance[r] >= m.low[r] * m.low[r] && m.variance[r] + epsilon >= 0x1p-100F &&
                m.variance[r] < INFINITY)
                scale_row(y, x, columns, m.high[r], m.low[r], m.factor[r], scale, shift,
                          (uintptr_t)(count * columns) * sizeof *x);
            else
                normalize_in_double(y, x, columns, epsilon, uncentred, scale, shift);
        }
    }
}

INLINE float one_over_sigmoid(float x) {
    return 1 + vector_power_of_two(pick(x < -87, -87, x) * (float)-M_LOG2E);
}

static void lstm_cell(float *h, float *c, const float *gates, int64_t gate_stride, int64_t count) {
    const float *input = gates, *forget = input + gate_stride, *fresh = forget + gate_stride,
                *output = fresh + gate_stride;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        c[i] = c[i] / one_over_sigmoid(forget[i]) + vector_tanh(fresh[i]) / one_over_sigmoid(input[i]);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) h[i] = vector_tanh(c[i]) / one_over_sigmoid(output[i]);
}

static void gru_cell(float *h, const float *inputs, const float *state, int64_t units) {
#pragma omp simd
    for (int64_t r = 0; r < units; r++) {
        int64_t z = r + units, n = z + units;
        float fresh = vector_tanh(inputs[n] + state[n] / one_over_sigmoid(inputs[r] + state[r]));
        h[r] = fresh + (h[r] - fresh) / one_over_sigmoid(inputs[z] + state[z]);
    }
}

static void finish_block(const sg_block *y, const sg_block *x, int64_t rows, int64_t columns,
                         const sg_finish *finish) {
    bounds range = bounds_of(finish);
    for (int64_t r = 0; r < rows; r++) {
        float *to = (float *)y->data + r * y->row;
        const float *from = (const float *)x->data + r * x->row;
        const float *addend = finish->addend ? finish->addend + r * finish->addend_row : NULL;
        int64_t at = 0;
        for (; addend && at + LANES <= columns; at += LANES)
            store(to + at, clamp(range, load(from + at) + load(addend + at)));
        for (; at + LANES <= columns; at += LANES) store(to + at, clamp(range, load(from + at)));
        if (at == columns) continue;
        vector rest = load_part(from + at, columns - at);
        if (addend) rest += load_part(addend + at, columns - at);
        store_part(to + at, clamp(range, rest), columns - at);
    }
}
