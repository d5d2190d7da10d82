/* A template (see loops.c): loops that only the floating lanes have. */

#define EACH_PIECE(count) SG_EACH_PIECE (at, end, count, SG_POLLED_ELEMENTS, deadline)

#define SHORT_ROW 40
#define SIDE_BY_SIDE 64
#define STRETCH 2048

/* Rows this short are transposed, so that each lane has one of them. */
static void OF_LANE(softmax_side_by_side)(T *y, const T *x, int64_t rows, int64_t columns, bool log_form) {
    T values[SHORT_ROW * SIDE_BY_SIDE], powers[SHORT_ROW * SIDE_BY_SIDE], tops[SIDE_BY_SIDE];
    double sums[SIDE_BY_SIDE] = {0};
    move(sizeof(T), &(sg_block){(char *)values, rows, 1}, &(sg_block){(char *)x, 1, columns}, columns, rows);
    memcpy(tops, values, (size_t)rows * sizeof(T));
    T *end = values + columns * rows, *results = log_form ? values : powers;
    for (const T *line = values + rows; line < end; line += rows) {
#pragma omp simd
        for (int64_t r = 0; r < rows; r++) tops[r] = line[r] > tops[r] ? line[r] : tops[r];
    }
    for (T *line = values; line < end; line += rows) {
#pragma omp simd
        for (int64_t r = 0; r < rows; r++) line[r] -= tops[r];
    }
    OF_LANE(map_EXP)(powers, values, values, values, columns * rows);
    OF_LANE(fold_columns)(SG_REDUCE_SUM, sums, powers, columns, rows, rows);
    for (int64_t r = 0; r < rows; r++) tops[r] = (T)(log_form ? sums[r] : 1 / sums[r]);
    if (log_form) OF_LANE(map_LOG)(tops, tops, tops, tops, rows);
    for (T *line = results; line < results + columns * rows; line += rows)
        (log_form ? OF_LANE(map_SUB) : OF_LANE(map_MUL))(line, line, tops, line, rows);
    move(sizeof(T), &(sg_block){(char *)y, columns, 1}, &(sg_block){(char *)results, 1, rows}, rows, columns);
}

/* The exponentials of several rows make one long loop. A long row comes alone, in pieces. */
static void OF_LANE(softmax_rows)(T *y, const T *x, int64_t rows, int64_t columns, bool log_form,
                                  const sg_deadline *deadline) {
    double tops[STRETCH / SHORT_ROW], sums[STRETCH / SHORT_ROW];
    _Alignas(64) T powers[STRETCH];
    T terms[STRETCH / SHORT_ROW];
    for (int64_t r = 0; r < rows; r++) {
        tops[r] = -INFINITY;
        sums[r] = 0;
    }
    EACH_PIECE (columns) OF_LANE(fold_rows)(SG_REDUCE_MAX, tops, x + at, rows, columns, end - at);
    EACH_PIECE (columns)
        for (int64_t first = at; first < end; first += STRETCH) {
            int64_t length = sg_min(STRETCH, end - first);
            for (int64_t r = 0; r < rows; r++) {
                T top = (T)tops[r];
#pragma omp simd
                for (int64_t i = r * columns + first; i < r * columns + first + length; i++)
                    y[i] = x[i] - top;
            }
            T *to = log_form ? powers : y + first;
            OF_LANE(map_EXP)(to, y + first, y + first, y + first, rows * length);
            OF_LANE(fold_rows)(SG_REDUCE_SUM, sums, to, rows, length, length);
        }
    for (int64_t r = 0; r < rows; r++) terms[r] = (T)(log_form ? sums[r] : 1 / sums[r]);
    if (log_form) OF_LANE(map_LOG)(terms, terms, terms, terms, rows);
    for (int64_t r = 0; r < rows; r++, y += columns) {
        T factor = log_form ? 1 : terms[r], term = log_form ? -terms[r] : 0;
        EACH_PIECE (columns) {
#pragma omp simd
            for (int64_t i = at; i < end; i++) y[i] = y[i] * factor + term;
        }
    }
}

static void OF_LANE(softmax)(void *result, const void *data, int64_t rows, int64_t columns, bool log_form,
                             const sg_deadline *deadline) {
    int64_t group = columns <= SHORT_ROW ? SIDE_BY_SIDE : sg_max(STRETCH / columns, 1);
    for (int64_t first = 0; first < rows; first += group) {
        const T *x = (const T *)data + first * columns;
        T *y = (T *)result + first * columns;
        if (columns <= SHORT_ROW)
            OF_LANE(softmax_side_by_side)(y, x, sg_min(group, rows - first), columns, log_form);
        else
            OF_LANE(softmax_rows)(y, x, sg_min(group, rows - first), columns, log_form, deadline);
    }
}

static void OF_LANE(normalize)(void *result, const void *data, int64_t rows, int64_t columns, double epsilon,
                               bool uncentred, const sg_deadline *deadline) {
    for (int64_t r = 0; r < rows; r++) {
        const T *x = (const T *)data + r * columns;
        T *y = (T *)result + r * columns;
        double mean = 0, squares = 0;
        EACH_PIECE (uncentred ? 0 : columns) mean += OF_LANE(sum)(x + at, end - at);
        mean /= (double)columns;
        EACH_PIECE (columns) {
#pragma omp simd reduction(+ : squares)
            for (int64_t i = at; i < end; i++) squares += (x[i] - mean) * (x[i] - mean);
        }
        double factor = 1 / sqrt(squares / (double)columns + epsilon);
        if (factor < 0x1p-100 || factor > 0x1p100) {
            /* The factor or a difference may not fit float32. */
            EACH_PIECE (columns)
                for (int64_t i = at; i < end; i++) y[i] = (T)((x[i] - mean) * factor);
            continue;
        }
        T scale = (T)factor, high = (T)mean, low = (T)(mean - high);
        EACH_PIECE (columns) {
#pragma omp simd
            for (int64_t i = at; i < end; i++) y[i] = (x[i] - high - low) * scale;
        }
    }
}

#undef EACH_PIECE
#undef SHORT_ROW
#undef SIDE_BY_SIDE
#undef STRETCH

/* A corner without weight does not pass on a NaN or an infinity. */
SG_INLINE T OF_LANE(weighed)(T weight, T x) {
    return weight * (weight == 0 ? 0 : x);
}

SG_INLINE void OF_LANE(blend_run)(T *y, const char *const corners[4], const double weights[4], int64_t stride,
                                  int64_t count) {
    const T *a = (const T *)corners[0], *b = (const T *)corners[1];
    const T *c = (const T *)corners[2], *d = (const T *)corners[3];
    T wa = (T)weights[0], wb = (T)weights[1], wc = (T)weights[2], wd = (T)weights[3];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        T sum = wa * a[i * stride] + OF_LANE(weighed)(wb, b[i * stride]) +
                OF_LANE(weighed)(wc, c[i * stride]) + OF_LANE(weighed)(wd, d[i * stride]);
        y[i] += sum;
    }
}

static void OF_LANE(blend)(void *y, const char *const corners[4], const double weights[4], int64_t stride,
                           int64_t count) {
    if (stride == 1)
        OF_LANE(blend_run)(y, corners, weights, 1, count);
    else
        OF_LANE(blend_run)(y, corners, weights, stride, count);
}

SG_INLINE void OF_LANE(mix_run)(T *y, const T *a, const T *b, T weight, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) y[i] = (1 - weight) * a[i] + OF_LANE(weighed)(weight, b[i]);
}

static void OF_LANE(stretch)(void *result, const sg_block *x, const sg_tap *taps, int64_t rows,
                             int64_t count) {
    const T *from = (const T *)x->data;
    T *y = result;
    for (const sg_tap *tap = taps; count == 1 && tap < taps + rows; tap++)
        OF_LANE(mix_run)(y++, from + tap->low * x->row, from + tap->high * x->row, tap->weight, 1);
    for (const sg_tap *tap = taps; count > 1 && tap < taps + rows; tap++, y += count)
        OF_LANE(mix_run)(y, from + tap->low * x->row, from + tap->high * x->row, tap->weight, count);
}

static void OF_LANE(mix)(const sg_block *y, const void *a, const void *b, float weight, int64_t rows,
                         int64_t columns) {
    if (y->row == columns) {
        columns *= rows;
        rows = 1;
    }
    for (int64_t r = 0; r < rows; r++) OF_LANE(mix_run)
    ((T *)y->data + r * y->row, (const T *)a + r * columns, (const T *)(weight == 0 ? a : b) + r * columns,
     weight, columns);
}
