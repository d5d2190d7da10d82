/* Matmul, and convolution and transposed convolution with constant weights, as an implicit GEMM on the tensor
 * cores of sm_75 and later. Threads gather the image's windows with asynchronous copies into a ring of STAGES
 * tiles, each 128 bytes deep and swizzled so that ldmatrix meets no bank conflict. The elements are floats,
 * or the bytes of an integer product. */
#ifndef SG_FAST_MMA_GEMM_CUH
#define SG_FAST_MMA_GEMM_CUH

#include "fast_tile.cuh"

template <class P> struct sg_window_gather {
    typedef typename P::element element;
    static constexpr int THREADS = 32 * P::WARPS_M * P::WARPS_N, CHUNKS = 128 / P::CHUNK_BYTES;
    static constexpr int CHUNK = P::CHUNK_BYTES / sizeof(element), ROWS = P::TILE_M * CHUNKS / THREADS;

    /* An integer convolution's padding stands for its zero point. */
    static constexpr bool FILLS = P::IMAGE_ZERO && (P::PADDED_X || P::PADDED_Y || P::PADDED_Z);

    sg_window_corner<P> corners[ROWS];
    sg_copy<P::CHUNK_BYTES, P::CHANNELS * sizeof(element) % 4> copies[ROWS];
    unsigned padding;

    SG_DEVICE void locate(int first_row) {
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            int row = first_row + threadIdx.x / CHUNKS + i * (THREADS / CHUNKS);
            corners[i].locate((sg_has_row<P>(row) ? row : 0) + sg_batch<P>() * P::M());
        }
    }

    /* Moves a corner to a tap's position, and says whether that lies in the image. */
    template <int STRIDE, bool PADDED> static SG_DEVICE bool reach(int &at, int tap, int size) {
        if constexpr (P::TRANSPOSED) {
            unsigned stretched = at - tap;
            at = stretched / STRIDE;
            return stretched % STRIDE == 0 && (unsigned)at < size;
        }
        at += tap;
        return !PADDED || (unsigned)at < size;
    }

    SG_DEVICE void copy(const element *image, int k_tile, unsigned tile) {
        unsigned chunk = threadIdx.x % CHUNKS, k = (k_tile * CHUNKS + chunk) * CHUNK;
        unsigned tap = k / P::PADDED_CHANNELS, channel = k % P::PADDED_CHANNELS;
        int channels =
            P::CHANNELS % CHUNK == 0 || channel + CHUNK <= P::CHANNELS ? CHUNK : P::CHANNELS % CHUNK;
        int bytes = tap < P::TAPS_X * P::TAPS_Y * P::TAPS_Z ? channels * sizeof(element) : 0;
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            sg_window_corner<P> at = corners[i];
            bool inside = reach<P::STRIDE_X, P::PADDED_X>(at.x, tap % P::TAPS_X * P::DILATION_X, P::IN_X()) &
                          reach<P::STRIDE_Y, P::PADDED_Y>(at.y, tap / P::TAPS_X % P::TAPS_Y * P::DILATION_Y,
                                                          P::IN_Y()) &
                          reach<P::STRIDE_Z, P::PADDED_Z>(
                              at.z, tap / (P::TAPS_X * P::TAPS_Y) % P::TAPS_Z * P::DILATION_Z, P::IN_Z()) &
                          (bytes != 0);
            unsigned offset = (unsigned)at.item * P::STEP_ITEM() + (unsigned)at.z * P::STEP_Z() +
                              (unsigned)at.y * P::STEP_Y() + (unsigned)at.x * P::STEP_X() + channel;
            unsigned row = threadIdx.x / CHUNKS + i * (THREADS / CHUNKS);
            unsigned to = tile + row * 128 + ((chunk * P::CHUNK_BYTES) ^ (row % 8 * 16));
            if (FILLS && !inside)
                copies[i].fill(to, padding, bytes);
            else
                copies[i].start(to, image + (inside ? offset : 0), inside ? bytes : 0);
        }
    }
};

template <class Copy, int COUNT> SG_DEVICE void sg_land(Copy (&copies)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) copies[i].land();
}

template <class P, class Tail>
SG_DEVICE void sg_mma_gemm(const typename P::element *image, const void *weights, const Tail &tail) {
    typedef typename P::element element;
    typedef typename P::weight weight;
    constexpr int THREADS = 32 * P::WARPS_M * P::WARPS_N, TILES_N = (P::N + P::TILE_N - 1) / P::TILE_N;
    constexpr int WARP_M = P::TILE_M / P::WARPS_M, WARP_N = P::TILE_N / P::WARPS_N, BANDS = WARP_M / 16;
    constexpr int IMAGE_BYTES = P::TILE_M * 128, STAGE_BYTES = IMAGE_BYTES + P::TILE_N * 128;
    constexpr int AHEAD = P::STAGES >= P::K_TILES ? P::K_TILES : P::STAGES - 1;
    const unsigned ring = sg_shared_base(), lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int first_row = blockIdx.x / TILES_N * P::TILE_M, first_column = blockIdx.x % TILES_N * P::TILE_N;
    const int warp_row = warp / P::WARPS_N * WARP_M, warp_column = warp % P::WARPS_N * WARP_N;
    if constexpr (P::GROUPS > 1) image += blockIdx.z * P::CHANNELS;

    sg_copy<16> weight_copies[P::TILE_N * 8 / THREADS];
    auto copy_weights = [&](int k_tile) {
        const char *slab = (const char *)weights +
                           ((blockIdx.z * P::K_TILES + k_tile) * P::PACKED_N + first_column) * 128ull;
#pragma unroll
        for (int at = 0; at < P::TILE_N * 128; at += THREADS * 16)
            weight_copies[at / (THREADS * 16)].start(ring + k_tile % P::STAGES * STAGE_BYTES + IMAGE_BYTES +
                                                         at + threadIdx.x * 16,
                                                     slab + at + threadIdx.x * 16, 16);
    };
    sg_window_gather<P> gather;
    sg_warp_tile<P, Tail, BANDS, 16, WARP_N> tile;

    if constexpr (!P::EARLY_WEIGHTS) sg_await_inputs();
#pragma unroll
    for (int k_tile = 0; k_tile < AHEAD; k_tile++) {
        copy_weights(k_tile);
        sg_land(weight_copies);
    }
    gather.locate(first_row);
    tile.start(tail, first_row + warp_row, first_column + warp_column);
    sg_await_inputs();
    sg_release_dependents();
    if constexpr (sg_window_gather<P>::FILLS) gather.padding = (uint8_t)tail.zeros.image(0) * 0x01010101u;
#pragma unroll
    for (int k_tile = 0; k_tile < AHEAD; k_tile++) {
        gather.copy(image, k_tile, ring + k_tile * STAGE_BYTES);
        sg_land(gather.copies);
        sg_commit_copies();
    }
    tile.inputs_are_ready(tail);

    sg_sum_of<element> sums[BANDS][WARP_N / 2] = {}, row_sums[BANDS][4] = {};
    /* One step takes 32 bytes of depth. */
    auto multiply = [&](unsigned stage, int step) {
        unsigned a[BANDS][4], b[4];
#pragma unroll
        for (int band = 0; band < BANDS; band++) {
            sg_load_matrices<false>(a[band], stage + (warp_row + band * 16 + lane % 16) * 128 +
                                                 ((step * 2 + lane / 16) ^ lane % 8) * 16);
            sg_round_fragment<element>(a[band]);
            if constexpr (P::WEIGHT_ZERO)
                sg_mma<element, weight>(row_sums[band], a[band], 0x01010101, 0x01010101);
        }
#pragma unroll
        for (int column = 0; column < WARP_N; column += 16) {
            sg_load_matrices<false>(b, stage + IMAGE_BYTES +
                                           (warp_column + column + lane / 16 * 8 + lane % 8) * 128 +
                                           ((step * 2 + lane / 8 % 2) ^ lane % 8) * 16);
#pragma unroll
            for (int band = 0; band < BANDS; band++) {
                sg_mma<element, weight>(&sums[band][column / 2], a[band], b[0], b[1]);
                sg_mma<element, weight>(&sums[band][column / 2 + 4], a[band], b[2], b[3]);
            }
        }
    };
#pragma unroll 1
    for (int k_tile = 0; k_tile < P::K_TILES; k_tile++) {
        sg_await_copies<AHEAD - 1>();
        __syncthreads();
        if (k_tile + AHEAD < P::K_TILES) {
            copy_weights(k_tile + AHEAD);
            gather.copy(image, k_tile + AHEAD, ring + (k_tile + AHEAD) % P::STAGES * STAGE_BYTES);
        }
        sg_commit_copies();
        unsigned stage = ring + k_tile % P::STAGES * STAGE_BYTES;
#pragma unroll
        for (int step = 0; step < P::LAST_STEPS; step++) multiply(stage, step);
        if (k_tile == P::K_TILES - 1) break;
#pragma unroll
        for (int step = P::LAST_STEPS; step < 4; step++) multiply(stage, step);
        if (k_tile + AHEAD < P::K_TILES) sg_land(weight_copies), sg_land(gather.copies);
    }
    if constexpr (P::WEIGHT_ZERO) tile.subtract_weight_zeros(tail, row_sums, sums);
    tile.finish(tail, sums);
}

#endif
