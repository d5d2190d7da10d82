/* Writes a warp's tensor-core sums through a step's tail, straight from registers.
 *
 * The tensor cores give a thread two columns out of every eight. The packed weights have their columns
 * shuffled so that those are WIDTH neighbours in the result, which makes every access of the epilogue a
 * 16-byte one, or an 8-byte one for bytes. */
#ifndef SG_FAST_TILE_CUH
#define SG_FAST_TILE_CUH

#include "fast_zero_points.cuh"

template <class P> SG_DEVICE int sg_batch() {
    return P::BATCHES > 1 ? blockIdx.z : 0;
}

template <class P> SG_DEVICE bool sg_has_row(int row) {
    return P::WHOLE_TILES || row < P::M();
}

/* A warp holds BANDS bands of 16 rows, BAND_STEP rows apart, by COLUMNS columns. */
template <class P, class Tail, int BANDS, int BAND_STEP, int COLUMNS> struct sg_warp_tile {
    static constexpr int WIDTH = Tail::WIDTH, BLOCKS = COLUMNS / (4 * WIDTH), RUNS = BANDS * 2 * BLOCKS;
    typedef typename Tail::operands operands;
    typedef sg_sum_of<typename P::element> sum;
    typedef sum sums[BANDS][COLUMNS / 2];

    /* Runs that share their columns are neighbours, so that they share the loads of a bias. */
    static SG_DEVICE int row_of(int run) {
        return run / 2 % BANDS * BAND_STEP + run % 2 * 8 + threadIdx.x % 32 / 4;
    }

    static SG_DEVICE int column_of(int run) {
        return (run / (2 * BANDS) * 4 + threadIdx.x % 4) * WIDTH;
    }

    /* Where in its band's sums a run has its ith. */
    static SG_DEVICE int place_of(int run, int i) {
        return run / (2 * BANDS) * 2 * WIDTH + i / 2 * 4 + run % 2 * 2 + i % 2;
    }

    static SG_DEVICE void pick(const sums &all, int run, sum (&values)[WIDTH]) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) values[i] = all[run / 2 % BANDS][place_of(run, i)];
    }

    /* Past the edges these load from a place that exists, which keeps them free of branches. */
    static SG_DEVICE int safe_row(int row) {
        return (sg_has_row<P>(row) ? row : 0) + sg_batch<P>() * P::M();
    }

    static SG_DEVICE int safe_column(int column) {
        return (P::N % P::TILE_N == 0 || column < P::N ? column : 0) +
               (P::GROUPS > 1 ? blockIdx.z * P::N : 0);
    }

    static SG_DEVICE void store(const Tail &tail, int row, int column, const sum (&values)[WIDTH],
                                const operands &fetched) {
        if (sg_has_row<P>(row) && (P::N % P::TILE_N == 0 || column < P::N))
            tail.store(row + sg_batch<P>() * P::M(), safe_column(column), values, fetched);
    }

    operands fetched[RUNS];
    int first_row, first_column;

    template <bool CONSTANTS> SG_DEVICE void fetch(const Tail &tail, int begin, int end) {
#pragma unroll
        for (int run = begin; run < end; run++)
            tail.template fetch<CONSTANTS>(safe_row(first_row + row_of(run)),
                                           safe_column(first_column + column_of(run)), fetched[run]);
    }

    /* Where registers allow, operands are fetched before the products, whose time then hides the loads. */
    SG_DEVICE void start(const Tail &tail, int row, int column) {
        first_row = row;
        first_column = column;
        if constexpr (P::EARLY_CONSTANTS) fetch<true>(tail, 0, RUNS);
    }

    SG_DEVICE void inputs_are_ready(const Tail &tail) {
        if constexpr (P::EARLY_ACTIVATIONS) fetch<false>(tail, 0, RUNS);
    }

    /* `row_sums` is the product of the bands and a matrix of ones. */
    SG_DEVICE void subtract_weight_zeros(const Tail &tail, const sum (&row_sums)[BANDS][4], sums &all) const {
#pragma unroll
        for (int run = 0; run < RUNS; run++)
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                sum &own = all[run / 2 % BANDS][place_of(run, i)];
                own = sg_less_product(own, row_sums[run / 2 % BANDS][run % 2 * 2],
                                      tail.zeros.weight(safe_column(first_column + column_of(run)) + i));
            }
    }

    SG_DEVICE void finish(const Tail &tail, const sums &all) {
        /* No load can pass a store, so each batch's loads are issued while the batch before it is stored. */
        constexpr int BATCH = RUNS % 4 == 0 ? 4 : 2;
#pragma unroll
        for (int next = 0; next <= RUNS; next += BATCH) {
            if (!P::EARLY_CONSTANTS && next < RUNS) fetch<true>(tail, next, next + BATCH);
            if (!P::EARLY_ACTIVATIONS && next < RUNS) fetch<false>(tail, next, next + BATCH);
            if (next == 0) continue;
#pragma unroll
            for (int run = next - BATCH; run < next; run++) {
                sum values[WIDTH];
                pick(all, run, values);
                store(tail, first_row + row_of(run), first_column + column_of(run), values, fetched[run]);
            }
        }
    }
};

/* Where a row of the product starts in the image, before padding: its batch item and its window's corner. */
template <class P> struct sg_window_corner {
    int item, z, y, x;

    SG_DEVICE void locate(unsigned row) {
        x = along(P::BY_X::remainder(row), P::STRIDE_X, P::PAD_X());
        y = along(P::BY_Y::remainder(P::BY_X::quotient(row)), P::STRIDE_Y, P::PAD_Y());
        z = along(P::BY_Z::remainder(P::BY_PLANE::quotient(row)), P::STRIDE_Z, P::PAD_Z());
        item = P::BY_VOLUME::quotient(row);
    }

    static SG_DEVICE int along(int position, int stride, int pad) {
        return P::TRANSPOSED ? position + pad : position * stride - pad;
    }
};

#endif
