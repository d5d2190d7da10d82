/* Normalisation over the last axis. A warp holds a row in registers, so it is read once, and its statistics
 * are exact two-pass ones in float32. */
#ifndef SG_FAST_ROW_NORM_CUH
#define SG_FAST_ROW_NORM_CUH

#include "fast_run.cuh"

SG_DEVICE float sg_sum_over_warp(float value) {
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(0xFFFFFFFF, value, distance);
    return value;
}

template <class P, class Tail> SG_DEVICE void sg_row_norm(const typename P::element *data, const Tail &tail) {
    constexpr int WIDTH = Tail::WIDTH, RUNS = (P::COLUMNS + 32 * WIDTH - 1) / (32 * WIDTH);
    const unsigned row = blockIdx.x * P::WARPS + threadIdx.x / 32;
    if (row >= P::ROWS) return sg_await_inputs();
    auto place = [](int run) { return (int)(run * 32 + threadIdx.x % 32) * WIDTH; };
    auto inside = [&](int run) { return P::COLUMNS % (32 * WIDTH) == 0 || place(run) < P::COLUMNS; };
    auto column = [&](int run) { return inside(run) ? place(run) : 0; };

    typename Tail::operands fetched[RUNS];
#pragma unroll
    for (int run = 0; run < RUNS; run++) tail.template fetch<true>(row, column(run), fetched[run]);
    sg_await_inputs();
    sg_release_dependents();
    sg_run<typename P::element, WIDTH> loaded[RUNS];
#pragma unroll
    for (int run = 0; run < RUNS; run++) {
        loaded[run] = *(const sg_run<typename P::element, WIDTH> *)(data + P::row_offset(row) + column(run));
        tail.template fetch<false>(row, column(run), fetched[run]);
    }

    float values[RUNS][WIDTH], sum = 0, squares = 0;
#pragma unroll
    for (int run = 0; run < RUNS; run++)
#pragma unroll
        for (int i = 0; i < WIDTH; i++) sum += values[run][i] = inside(run) ? loaded[run].get(i) : 0;
    const float mean = sg_sum_over_warp(sum) / P::COLUMNS;
#pragma unroll
    for (int run = 0; run < RUNS; run++)
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            values[run][i] = inside(run) ? values[run][i] - mean : 0;
            squares += values[run][i] * values[run][i];
        }
    const float scale =
        rsqrtf(sg_sum_over_warp(squares) * (1.0f / P::COLUMNS) + __uint_as_float(P::EPSILON_BITS));
#pragma unroll
    for (int run = 0; run < RUNS; run++) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) values[run][i] *= scale;
        if (inside(run)) tail.store(row, column(run), values[run], fetched[run]);
    }
}

#endif
