/* Depthwise convolution over channels-last images. A thread keeps the weights of a run of channels in
 * registers and computes a patch of outputs, so that it loads each input of the patch once. */
#ifndef SG_FAST_DEPTHWISE_CUH
#define SG_FAST_DEPTHWISE_CUH

#include "fast_zero_points.cuh"

template <class P, class Tail>
SG_DEVICE void sg_depthwise(const typename P::element *image, const void *weights, sg_zero_points<P> zeros,
                            const Tail &tail) {
    constexpr int WIDTH = Tail::WIDTH, RUNS = P::CHANNELS / WIDTH;
    constexpr int SPAN_X = (P::PATCH_X - 1) * P::STRIDE_X + (P::TAPS_X - 1) * P::DILATION_X + 1;
    constexpr int SPAN_Y = (P::PATCH_Y - 1) * P::STRIDE_Y + (P::TAPS_Y - 1) * P::DILATION_Y + 1;
    typedef sg_run<typename P::element, WIDTH> run;
    typedef sg_sum_of<typename P::element> sum;

    unsigned id = blockIdx.x * P::THREADS + threadIdx.x;
    if (id >= P::THREAD_COUNT()) return sg_await_inputs();
    const int channel = id % RUNS * WIDTH, item = P::BY_ITEM::quotient(id);
    const int out_x = P::PATCHES_X::remainder(id / RUNS) * P::PATCH_X,
              out_y = P::PATCHES_Y::remainder(P::BY_ROW::quotient(id)) * P::PATCH_Y;
    auto inside = [&](int y, int x) {
        return (P::WHOLE_Y || out_y + y < P::OUT_Y()) && (P::WHOLE_X || out_x + x < P::OUT_X());
    };
    auto row_of = [&](int y, int x) {
        return (item * P::OUT_Y() + out_y) * P::OUT_X() + out_x + (inside(y, x) ? y * P::OUT_X() + x : 0);
    };

    sg_run<sum, WIDTH> taps[P::TAPS_Y * P::TAPS_X];
#pragma unroll
    for (int tap = 0; tap < P::TAPS_Y * P::TAPS_X; tap++) {
        taps[tap] = *(const sg_run<sum, WIDTH> *)((const sum *)weights + tap * P::CHANNELS + channel);
#pragma unroll
        for (int c = 0; c < WIDTH && P::WEIGHT_ZERO; c++) taps[tap].at[c] -= zeros.weight(channel + c);
    }
    typename Tail::operands fetched[P::PATCH_Y * P::PATCH_X];
#pragma unroll
    for (int i = 0; i < P::PATCH_Y * P::PATCH_X; i++)
        tail.template fetch<true>(row_of(i / P::PATCH_X, i % P::PATCH_X), channel, fetched[i]);
    sg_await_inputs();
    sg_release_dependents();

    const int first_x = out_x * P::STRIDE_X - P::PAD_X(), first_y = out_y * P::STRIDE_Y - P::PAD_Y();
    image += item * P::STEP_ITEM() + first_y * P::STEP_Y() + first_x * P::STEP_X() + channel;
    const int image_zero = zeros.image(0);
    run padding = {}, pixels[SPAN_Y][SPAN_X];
    if constexpr (P::IMAGE_ZERO) {
#pragma unroll
        for (int c = 0; c < WIDTH; c++) padding.set(c, image_zero);
    }
#pragma unroll
    for (int y = 0; y < SPAN_Y; y++)
#pragma unroll
        for (int x = 0; x < SPAN_X; x++)
            if ((unsigned)(first_y + y) < P::IN_Y() && (unsigned)(first_x + x) < P::IN_X())
                pixels[y][x] = *(const run *)(image + y * P::STEP_Y() + x * P::STEP_X());
            else
                pixels[y][x] = padding;
#pragma unroll
    for (int i = 0; i < P::PATCH_Y * P::PATCH_X; i++)
        tail.template fetch<false>(row_of(i / P::PATCH_X, i % P::PATCH_X), channel, fetched[i]);

#pragma unroll
    for (int i = 0; i < P::PATCH_Y * P::PATCH_X; i++) {
        const int y = i / P::PATCH_X, x = i % P::PATCH_X;
        sum sums[WIDTH] = {};
#pragma unroll
        for (int tap = 0; tap < P::TAPS_Y * P::TAPS_X; tap++)
#pragma unroll
            for (int c = 0; c < WIDTH; c++)
                sums[c] += taps[tap].get(c) * (pixels[y * P::STRIDE_Y + tap / P::TAPS_X * P::DILATION_Y]
                                                     [x * P::STRIDE_X + tap % P::TAPS_X * P::DILATION_X]
                                                         .get(c) -
                                               image_zero);
        if (inside(y, x)) tail.store(row_of(y, x), channel, sums, fetched[i]);
    }
}

#endif
