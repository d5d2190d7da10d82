/* Functions of rows that fit the cache: softmax and layer normalisation, which sum in float32, recurrent
 * cells, and the finish of a library's sums. */
#pragma once

#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/elementary.h"

typedef struct moments {
    float sum, squares;
} moments;

/* Of x - centre. The compiler drops the one that is not used. */
INLINE moments moments_about(const float *x, int64_t count, float centre) {
    vector sums[4] = {0}, squares[4] = {0};
    int64_t at = 0;
    for (; at + 4 * LANES <= count; at += 4 * LANES) {
        UNROLLED for (int i = 0; i < 4; i++) {
            vector term = load(x + at + i * LANES) - centre;
            sums[i] += term;
            squares[i] += term * term;
        }
    }
    for (; at + LANES <= count; at += LANES) {
        vector term = load(x + at) - centre;
        sums[0] += term;
        squares[0] += term * term;
    }
    moments m = {total_of(sums), total_of(squares)};
    for (; at < count; at++) {
        m.sum += x[at] - centre;
        m.squares += (x[at] - centre) * (x[at] - centre);
    }
    return m;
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
    const float rounder = 0x1.8p23F + 127;
    vector shifted = x + rounder, r = x - (shifted - rounder), power = splat(POWER_OF_TWO[0]);
    UNROLLED for (size_t i = 1; i < SG_COUNT_OF(POWER_OF_TWO); i++) power = power * r + POWER_OF_TWO[i];
    typedef uint32_t bits __attribute__((vector_size(sizeof(vector))));
    return choose(x < -126, splat(0), power * (vector)((bits)shifted << 23));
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

INLINE bool is_any_set(lane_mask lanes) {
    return largest_of(choose(lanes, splat(1), splat(0))) > 0;
}

static float magnitude(const float *x, int64_t x_row, int64_t rows, int64_t columns) {
    vector most = {0};
    lane_mask are_nan = {0};
    for (int64_t r = 0; r < rows; r++, x += x_row)
        for (int64_t at = 0; at < columns; at += LANES) {
            vector size = (vector)((lane_mask)load_up_to(x + at, columns - at) & INT32_MAX);
            most = at_least(size, most);
            are_nan |= size != size; // NOLINT(misc-redundant-expression)
        }
    return is_any_set(are_nan) ? NAN : largest_of(most);
}

static int64_t visible_columns(const float *mask, int64_t mask_row, int64_t rows, int64_t columns,
                               float hidden) {
    for (int64_t at = (columns - 1) / LANES * LANES; at > 0; columns = at, at -= LANES) {
        lane_mask are_hidden = ~(lane_mask){0};
        for (int64_t r = 0; r < (mask_row ? rows : 1); r++)
            are_hidden &= load_up_to(mask + r * mask_row + at, columns - at) <= hidden;
        lane_mask shown = ~are_hidden & (lane_numbers() < (int32_t)(columns - at));
        if (is_any_set(shown)) break;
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

INLINE void scale_row(float *y, const float *x, int64_t columns, float high, float low, float factor,
                      const float *scale, const float *shift) {
    for (int64_t at = 0; at < columns; at += LANES) {
        prefetch_far((uintptr_t)(x + at) + (uintptr_t)columns * sizeof *x);
        vector result = (load_up_to(x + at, columns - at) - high - low) * factor;
        if (scale) result *= load_up_to(scale + at, columns - at);
        if (shift) result += load_up_to(shift + at, columns - at);
        store_up_to(y + at, result, columns - at);
    }
}

/* Each pass takes several short rows, to hide the latency of each row's sums. */
static void normalize(float *y, const float *x, int64_t rows, int64_t columns, float epsilon, bool uncentred,
                      const float *scale, const float *shift) {
    enum { GROUP = 8, SHORT_ROW = 256 };
    float share = 1 / (float)columns;
    for (int64_t count; rows > 0; rows -= count) {
        count = columns <= SHORT_ROW ? sg_min(rows, GROUP) : 1;
        /* The mean is found in two parts, since a large one loses the digits that matter. */
        float high[GROUP], low[GROUP] = {0}, variance[GROUP] = {0}, factor[GROUP];
        for (int64_t r = 0; r < count; r++)
            high[r] = uncentred ? 0 : moments_about(x + r * columns, columns, 0).sum * share;
        for (int64_t r = 0; r < count; r++) {
            moments m = moments_about(x + r * columns, columns, high[r]);
            low[r] = uncentred ? 0 : m.sum * share;
            variance[r] = m.squares * share - low[r] * low[r];
        }
        for (int64_t r = 0; r < count; r++) factor[r] = 1 / sqrtf(variance[r] + epsilon);
        for (int64_t r = 0; r < count; r++, x += columns, y += columns) {
            /* Where the spread is as small as the first part's error, that subtraction cancels. */
            if (variance[r] >= low[r] * low[r] && variance[r] + epsilon >= 0x1p-100F &&
                variance[r] < INFINITY)
                scale_row(y, x, columns, high[r], low[r], factor[r], scale, shift);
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
