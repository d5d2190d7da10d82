/* A template (see loops.c): sums, products and extremes. */

#ifdef IS_REAL
#define IS_NAN(a) isnan(a)
#define TOTAL_RING double
#else
#define IS_NAN(a) false
#define TOTAL_RING uint64_t
#endif

/* NaN wins. */
#define LARGER(a, b) (((b) > (a)) | IS_NAN(b) ? (b) : (a))
#define SMALLER(a, b) (((b) < (a)) | IS_NAN(b) ? (b) : (a))

SG_INLINE void OF_LANE(keep_extremes)(bool maximum, T *best, const T *x, int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) best[i] = maximum ? LARGER(best[i], x[i]) : SMALLER(best[i], x[i]);
}

SG_INLINE T OF_LANE(extreme)(bool maximum, const T *x, int64_t count) {
    /* Four vectors at a time hide the latency of comparing and choosing. */
    enum { WIDTH = VECTOR_BYTES / sizeof(T), GROUP = 4 * WIDTH };
    T best = x[0];
    int64_t at = 0;
    if (count >= 2 * WIDTH) {
        T partial[4][WIDTH];
        for (int v = 0; v < 4; v++) memcpy(partial[v], x, sizeof partial[v]);
        for (; at + GROUP <= count; at += GROUP)
#pragma GCC unroll 4
            for (int v = 0; v < 4; v++)
                OF_LANE(keep_extremes)(maximum, partial[v], x + at + v * WIDTH, WIDTH);
        for (; at + WIDTH <= count; at += WIDTH) OF_LANE(keep_extremes)(maximum, partial[0], x + at, WIDTH);
        for (int v = 1; v < 4; v++) OF_LANE(keep_extremes)(maximum, partial[0], partial[v], WIDTH);
        T largest = partial[0][0], smallest = partial[0][0];
        int has_nan = 0;
#pragma omp simd reduction(max : largest) reduction(min : smallest) reduction(| : has_nan)
        for (int i = 0; i < WIDTH; i++) {
            largest = partial[0][i] > largest ? partial[0][i] : largest;
            smallest = partial[0][i] < smallest ? partial[0][i] : smallest;
            has_nan |= IS_NAN(partial[0][i]);
        }
        best = maximum ? largest : smallest;
        for (int i = 0; has_nan && i < WIDTH; i++) best = LARGER(best, partial[0][i]);
    }
    for (; at < count; at++) best = maximum ? LARGER(best, x[at]) : SMALLER(best, x[at]);
    return best;
}

static T OF_LANE(maximum)(const T *x, int64_t count) {
    return OF_LANE(extreme)(true, x, count);
}

static T OF_LANE(minimum)(const T *x, int64_t count) {
    return OF_LANE(extreme)(false, x, count);
}

static TOTAL_RING OF_LANE(sum)(const T *x, int64_t count) {
    enum { WIDTH = 4 * VECTOR_BYTES / sizeof(TOTAL) };
    TOTAL_RING sum = 0;
    int64_t at = 0;
    if (count >= WIDTH) {
        TOTAL_RING partial[WIDTH] = {0};
        for (; at + WIDTH <= count; at += WIDTH)
            for (int i = 0; i < WIDTH; i++) partial[i] += (TOTAL_RING)x[at + i];
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < WIDTH; i++) sum += partial[i];
    }
    for (; at < count; at++) sum += (TOTAL_RING)x[at];
    return sum;
}

static void OF_LANE(fold_rows)(sg_reduction kind, void *totals, const void *data, int64_t rows,
                               int64_t row_stride, int64_t columns) {
    enum { WIDEST_VECTOR = 16 };
    // NOLINTNEXTLINE(misc-redundant-expression): in the float lane
    if (sizeof(T) == sizeof(float) && kind != SG_REDUCE_PRODUCT && columns >= WIDEST_VECTOR) {
        DENSE_LOOPS.fold_rows(kind, totals, data, rows, row_stride, columns);
        return;
    }
    for (int64_t r = 0; r < rows; r++) {
        const T *x = (const T *)data + r * row_stride;
        TOTAL *total = (TOTAL *)totals + r;
        if (kind == SG_REDUCE_SUM) {
            *total = (TOTAL)((TOTAL_RING)*total + OF_LANE(sum)(x, columns));
        } else if (kind == SG_REDUCE_PRODUCT) {
            for (int64_t i = 0; i < columns; i++) *total = (TOTAL)((TOTAL_RING)*total * (TOTAL_RING)x[i]);
        } else if (kind == SG_REDUCE_MAX) {
            TOTAL best = OF_LANE(maximum)(x, columns);
            *total = LARGER(*total, best);
        } else {
            TOTAL best = OF_LANE(minimum)(x, columns);
            *total = SMALLER(*total, best);
        }
    }
}

#define FOLD_EACH(form) \
    _Pragma("omp simd") for (int64_t i = 0; i < columns; i++) { \
        TOTAL a = total[i], b = x[i]; \
        total[i] = (TOTAL)(form); \
    }

static void OF_LANE(fold_columns)(sg_reduction kind, void *totals, const void *data, int64_t rows,
                                  int64_t row_stride, int64_t columns) {
    TOTAL *total = totals;
    int64_t r = 0;
    for (; kind == SG_REDUCE_SUM && r + 4 <= rows; r += 4) {
        const T *x = (const T *)data + r * row_stride;
#pragma omp simd
        for (int64_t i = 0; i < columns; i++)
            total[i] = (TOTAL)((TOTAL_RING)total[i] + (TOTAL_RING)x[i] + (TOTAL_RING)x[row_stride + i] +
                               (TOTAL_RING)x[2 * row_stride + i] + (TOTAL_RING)x[3 * row_stride + i]);
    }
    for (; r < rows; r++) {
        const T *x = (const T *)data + r * row_stride;
        switch (kind) {
        // NOLINTNEXTLINE(bugprone-branch-clone): the check cannot see into OpenMP loops
        case SG_REDUCE_SUM: FOLD_EACH((TOTAL_RING)a + (TOTAL_RING)b) break;
        case SG_REDUCE_PRODUCT: FOLD_EACH((TOTAL_RING)a * (TOTAL_RING)b) break;
        case SG_REDUCE_MAX: FOLD_EACH(LARGER(a, b)) break;
        case SG_REDUCE_MIN: FOLD_EACH(SMALLER(a, b)) break;
        }
    }
}

static int64_t OF_LANE(find_extreme)(sg_reduction kind, const void *data, int64_t count) {
    enum { BLOCK = 16 };
    const T *x = data;
    TOTAL extreme = x[0];
    OF_LANE(fold_rows)(kind, &extreme, x, 1, 0, count);
    T best = (T)extreme;
    int64_t at = 0;
    for (int found = 0; !found && at + BLOCK <= count; at += found ? 0 : BLOCK) {
#pragma omp simd reduction(| : found)
        for (int i = 0; i < BLOCK; i++) found |= (x[at + i] == best) | IS_NAN(x[at + i]);
    }
    while (x[at] != best && !IS_NAN(x[at])) at++;
    return at;
}

SG_INLINE void OF_LANE(track_row)(bool maximum, T *best, int64_t *positions, const T *x, int64_t position,
                                  int64_t columns) {
#pragma omp simd
    for (int64_t i = 0; i < columns; i++) {
        T old = best[i], value = x[i];
        int64_t keeps = IS_NAN(old) | (maximum ? value <= old : value >= old), kept = positions[i];
        best[i] = keeps ? old : value;
        positions[i] = position + ((kept - position) & -keeps);
    }
}

static void OF_LANE(track_extremes)(sg_reduction kind, void *extremes, int64_t *positions, const void *data,
                                    int64_t first, int64_t rows, int64_t row_stride, int64_t columns) {
    if (first == 0) {
        memcpy(extremes, data, (size_t)columns * sizeof(T));
        memset(positions, 0, (size_t)columns * sizeof *positions);
    }
    for (int64_t r = 0; r < rows; r++) {
        const T *x = (const T *)data + r * row_stride;
        if (kind == SG_REDUCE_MAX)
            OF_LANE(track_row)(true, extremes, positions, x, first + r, columns);
        else
            OF_LANE(track_row)(false, extremes, positions, x, first + r, columns);
    }
}

SG_INLINE void OF_LANE(pool_pixel)(T *y, const T *x, int64_t stride, int64_t channels, bool maximum) {
    if (maximum) { // NOLINT(bugprone-branch-clone): the check cannot see into OpenMP loops
#pragma omp simd
        for (int64_t c = 0; c < channels; c++) y[c] = LARGER(y[c], x[c * stride]);
    } else {
#pragma omp simd
        for (int64_t c = 0; c < channels; c++) y[c] = (T)((RING)y[c] + (RING)x[c * stride]);
    }
}

/* Adds two or three pixels at once. One at a time, each sum would wait for the one
 * before it to pass through memory. */
SG_INLINE void OF_LANE(add_pixels)(T *y, const T *x, int64_t step, int64_t channels, int64_t count) {
#pragma omp simd
    for (int64_t c = 0; c < channels; c++) {
        RING sum = (RING)x[c] + (RING)x[step + c];
        if (count > 2) sum += (RING)x[2 * step + c];
        y[c] = (T)((RING)y[c] + sum);
    }
}

#ifdef IS_REAL
/* For a mean whose sum may have overflowed. */
static T OF_LANE(mean_of_shares)(const sg_patch *patch, int64_t channel, int64_t divisor,
                                 const sg_deadline *deadline) {
    const T *x = (const T *)patch->first + channel * patch->channel_stride;
    const int64_t *size = patch->size, *stride = patch->stride;
    double mean = 0;
    for (int64_t row = 0; row < size[0] * size[1] && !sg_deadline_passed(deadline); row++) {
        const T *pixels = x + row / size[1] * stride[0] + row % size[1] * stride[1];
        SG_EACH_PIECE (at, end, size[2], SG_POLLED_ELEMENTS, deadline)
            for (int64_t w = at; w < end; w++) mean += pixels[w * stride[2]] / (double)divisor;
    }
    return (T)mean;
}
#endif

static void OF_LANE(divide_sums)(T *y, const sg_patch *patch, int64_t divisor, const sg_deadline *deadline) {
    int64_t channels = patch->channels;
    for (int64_t c = 0; c < channels; c++) y[c] /= (T)divisor;
#ifdef IS_REAL
    int unbounded = 0;
    for (int64_t c = 0; c < channels; c++) unbounded |= !isfinite(y[c]);
    for (int64_t c = 0; unbounded && c < channels; c++)
        if (!isfinite(y[c])) y[c] = OF_LANE(mean_of_shares)(patch, c, divisor, deadline);
#else
    (void)deadline;
#endif
}

static void OF_LANE(pool)(void *result, const sg_patch *patch, bool maximum, int64_t divisor,
                          const sg_deadline *deadline) {
    T *y = result;
    const T *first = (const T *)patch->first;
    const int64_t *size = patch->size, *stride = patch->stride;
    int64_t channels = patch->channels, channel_stride = patch->channel_stride, unpolled = 0;
    if (maximum)
        move_run(sizeof *y, result, 1, patch->first, channel_stride, channels);
    else
        memset(y, 0, (size_t)channels * sizeof *y);
    for (int64_t d = 0; d < size[0]; d++)
        for (int64_t h = 0; h < size[1]; h++)
            for (int64_t w = 0; w < size[2]; w++) {
                if ((unpolled += channels) >= SG_POLLED_ELEMENTS) {
                    if (sg_deadline_passed(deadline)) return;
                    unpolled = 0;
                }
                const T *x = first + d * stride[0] + h * stride[1] + w * stride[2];
                if (channel_stride != 1) {
                    OF_LANE(pool_pixel)(y, x, channel_stride, channels, maximum);
                } else if (maximum || size[2] - w == 1) {
                    OF_LANE(pool_pixel)(y, x, 1, channels, maximum);
                } else if (size[2] - w == 2) {
                    OF_LANE(add_pixels)(y, x, stride[2], channels, 2);
                    w++;
                } else {
                    OF_LANE(add_pixels)(y, x, stride[2], channels, 3);
                    w += 2;
                }
            }
    if (divisor > 1) OF_LANE(divide_sums)(y, patch, divisor, deadline);
}

#undef IS_NAN
#undef TOTAL_RING
