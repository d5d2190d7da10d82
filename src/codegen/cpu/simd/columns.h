/* For loops.c, in float32: softmax and moments down the columns of a matrix, a lane for each. It
 * uses the float lane's loops, so it comes after them. */

#define EACH_ROW(row, c) \
    SG_EACH_PIECE (at, end, (c)->rows, SG_POLLED_ELEMENTS / SG_MOST_COLUMNS, deadline) \
        for (int64_t row = at * (c)->stride; (row) < end * (c)->stride; (row) += (c)->stride)

static void softmax_columns(const sg_columns *c, bool log_form, const sg_deadline *deadline) {
    const float *x = c->x;
    float *y = c->y, top[SG_MOST_COLUMNS], powers[SG_MOST_COLUMNS];
    double sums[SG_MOST_COLUMNS];
    int64_t count = c->count;
    memcpy(top, x, (size_t)count * sizeof *x);
    memset(sums, 0, (size_t)count * sizeof *sums);
    EACH_ROW (row, c) pool_pixel_float(top, x + row, 1, count, true);
    EACH_ROW (row, c) {
        float *to = log_form ? powers : y + row;
        map_SUB_float(y + row, x + row, top, top, count);
        map_EXP_float(to, y + row, top, top, count);
        fold_columns_float(SG_REDUCE_SUM, sums, to, 1, 0, count);
    }
#pragma omp simd
    for (int64_t i = 0; i < count; i++) top[i] = (float)(log_form ? sums[i] : 1 / sums[i]);
    if (log_form) map_LOG_float(top, top, top, top, count);
    EACH_ROW (row, c) (log_form ? map_SUB_float : map_MUL_float)(y + row, y + row, top, top, count);
}

static void add_moments(const sg_columns *c, const double *centres, double *sums, double *squares) {
    enum { AT_ONCE = 4 };
    int64_t r = 0;
    for (; r + AT_ONCE <= c->rows; r += AT_ONCE) {
        const float *x = c->x + r * c->stride;
#pragma omp simd
        for (int64_t i = 0; i < c->count; i++) {
            double sum = sums[i], square = squares[i];
            for (int k = 0; k < AT_ONCE; k++) {
                double difference = x[k * c->stride + i] - centres[i];
                sum += difference;
                square += difference * difference;
            }
            sums[i] = sum;
            squares[i] = square;
        }
    }
    for (; r < c->rows; r++) {
#pragma omp simd
        for (int64_t i = 0; i < c->count; i++) {
            double difference = c->x[r * c->stride + i] - centres[i];
            sums[i] += difference;
            squares[i] += difference * difference;
        }
    }
}

#undef EACH_ROW
