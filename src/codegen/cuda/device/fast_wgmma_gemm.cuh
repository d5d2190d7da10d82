/* Matmul, and convolution with constant weights, on sm_90a. One thread feeds a ring of tiles through the copy
 * engine, starting on the weights while the kernel before this one still runs; warpgroups multiply them with
 * wgmma.
 *
 * A block works through tiles in strides of the grid. With two TEAMS of warpgroups they take turns, so that
 * one's epilogue overlaps the other's products. When there are too few tiles for the GPU, a cluster of SPLIT
 * blocks shares one tile's depth, and each block adds up a part of the results in a fixed order. */
#ifndef SG_FAST_WGMMA_GEMM_CUH
#define SG_FAST_WGMMA_GEMM_CUH

#include "fast_hopper_ptx.cuh"
#include "fast_tile.cuh"

template <class P, class Tail> struct sg_wgmma_gemm {
    static constexpr int BANDS = P::TILE_M / (64 * P::TEAM_GROUPS), TEAM_WARPS = 4 * P::TEAM_GROUPS;
    typedef sg_warp_tile<P, Tail, BANDS, 64, P::TILE_N> warp_tile;

    static constexpr int TILES_N = (P::N + P::TILE_N - 1) / P::TILE_N;
    static constexpr int TILES = (P::M + P::TILE_M - 1) / P::TILE_M * TILES_N;
    static constexpr int IMAGE_BYTES = P::TILE_M * 128, WEIGHT_BYTES = P::TILE_N * 128;
    static constexpr int STAGE_BYTES = IMAGE_BYTES + WEIGHT_BYTES, DEPTH = 128 / sizeof(typename P::element);
    /* A share is one run of each lane of a warp; share i is summed by block i % SPLIT, in its slot i / SPLIT.
     */
    static constexpr int SHARES = TEAM_WARPS * warp_tile::RUNS, SHARE_BYTES = 32 * Tail::WIDTH * 4;
    static constexpr int SLOTS = P::SPLIT > 1 ? (SHARES + P::SPLIT - 1) / P::SPLIT : 0;

    static SG_DEVICE unsigned stage(int i) {
        return sg_shared_base() + i * STAGE_BYTES;
    }
    static SG_DEVICE unsigned inbox(int slot, int from) {
        return stage(P::STAGES) + (slot * P::SPLIT + from) * SHARE_BYTES;
    }
    static SG_DEVICE unsigned filled(int i) {
        return inbox(SLOTS, 0) + 8 * i;
    }
    static SG_DEVICE unsigned emptied(int i) {
        return filled(P::STAGES + i);
    }
    static SG_DEVICE unsigned turn(int team) {
        return emptied(P::STAGES + team);
    }
    static SG_DEVICE unsigned delivered() {
        return turn(2);
    }

    static SG_DEVICE int part() {
        return P::SPLIT > 1 ? blockIdx.y : 0;
    }
    static SG_DEVICE int k_begin() {
        return part() * P::K_TILES / P::SPLIT;
    }
    static SG_DEVICE int k_count() {
        return P::K_TILES % P::SPLIT == 0 ? P::K_TILES / P::SPLIT
                                          : (part() + 1) * P::K_TILES / P::SPLIT - k_begin();
    }

    static SG_DEVICE void init_barriers() {
        for (int i = 0; i < P::STAGES; i++) {
            sg_barrier_init(filled(i), 1);
            sg_barrier_init(emptied(i), TEAM_WARPS);
        }
        if constexpr (P::TEAMS > 1)
            for (int team = 0; team < 2; team++) sg_barrier_init(turn(team), TEAM_WARPS);
        if constexpr (P::SPLIT > 1) {
            sg_barrier_init(delivered(), 1);
            sg_barrier_expect(delivered(),
                              (SHARES - part() + P::SPLIT - 1) / P::SPLIT * P::SPLIT * SHARE_BYTES);
        }
        sg_publish_barriers();
    }

    static SG_DEVICE const char *slab(const void *weights, int tile, int k_tile) {
        return (const char *)weights +
               ((sg_batch<P>() * P::K_TILES + k_tile) * P::PACKED_N + tile % TILES_N * P::TILE_N) * 128ull;
    }

    static SG_DEVICE void request_weights(const void *weights, int tile, int k_tile, int slot) {
        sg_barrier_expect(filled(slot), STAGE_BYTES);
        sg_bulk_copy(stage(slot) + IMAGE_BYTES, slab(weights, tile, k_tile), WEIGHT_BYTES, filled(slot));
    }

    static SG_DEVICE void produce(const sg_tensor_map *map, const void *weights) {
        int early = k_count() < P::STAGES ? k_count() : P::STAGES;
        sg_prefetch_map(map);
        if constexpr (!P::EARLY_WEIGHTS) sg_await_inputs();
        for (int i = 0; i < early; i++) request_weights(weights, blockIdx.x, k_begin() + i, i);
        if (P::EARLY_WEIGHTS && blockIdx.x < TILES_N)
            for (int i = early; i < k_count(); i++)
                sg_bulk_prefetch(slab(weights, blockIdx.x, k_begin() + i), WEIGHT_BYTES);
        sg_await_inputs();

        unsigned slot = 0, parity = 1;
        for (unsigned tile = blockIdx.x; tile < TILES; tile += P::BLOCKS) {
            unsigned first_row = sg_batch<P>() * P::M + tile / TILES_N * P::TILE_M;
            sg_window_corner<P> corner;
            corner.locate(first_row);
#pragma unroll 1
            for (unsigned k_tile = k_begin(); k_tile < k_begin() + k_count(); k_tile++) {
                if (early > 0) {
                    early--;
                } else {
                    sg_barrier_wait(emptied(slot), parity);
                    request_weights(weights, tile, k_tile, slot);
                }
                constexpr int PER_TAP = P::PADDED_CHANNELS / DEPTH;
                unsigned tap = k_tile / PER_TAP, channel = k_tile % PER_TAP * DEPTH;
                if constexpr (P::WINDOWED)
                    sg_copy_windows(stage(slot), map, channel, corner.x, corner.y, corner.item,
                                    tap % P::TAPS_X * P::DILATION_X, tap / P::TAPS_X * P::DILATION_Y,
                                    filled(slot));
                else
                    sg_copy_rows(stage(slot), map, channel, first_row, filled(slot));
                if (++slot == P::STAGES) slot = 0, parity ^= 1;
            }
        }
    }

    static SG_DEVICE void arrive_once(unsigned barrier) {
        if (threadIdx.x % 32 == 0) sg_barrier_arrive(barrier);
    }

    /* The products of the block's tile number `nth`. */
    static SG_DEVICE void multiply(typename warp_tile::sums &sums, unsigned nth, int warp) {
        unsigned slot = nth * k_count() % P::STAGES, parity = nth * k_count() / P::STAGES % 2, previous = 0;
        if constexpr (P::TEAMS > 1) sg_barrier_wait(turn(nth % 2), (nth + 1) / 2 % 2 ^ 1);
#pragma unroll 1
        for (int k = 0; k < k_count(); k++) {
            unsigned long long a = sg_wgmma_tile(stage(slot) + warp / 4 * BANDS * 64 * 128);
            unsigned long long b = sg_wgmma_tile(stage(slot) + IMAGE_BYTES);
            sg_barrier_wait(filled(slot), parity);
            sg_wgmma_fence();
#pragma unroll
            for (int step = 0; step < (P::PADDED_CHANNELS == DEPTH ? P::LAST_STEPS : 4); step++)
#pragma unroll
                for (int band = 0; band < BANDS; band++)
                    sg_wgmma<typename P::element>(sums[band], a + (band * 64 * 128 + step * 32) / 16,
                                                  b + step * 32 / 16, step > 0 || k > 0);
            sg_wgmma_commit();
            sg_wgmma_await<1>();
            if (k > 0) arrive_once(emptied(previous));
            previous = slot;
            if (++slot == P::STAGES) slot = 0, parity ^= 1;
        }
        if constexpr (P::TEAMS > 1) arrive_once(turn(nth % 2 ^ 1));
        sg_wgmma_await<0>();
        arrive_once(emptied(previous));
#pragma unroll
        for (int band = 0; band < BANDS; band++)
#pragma unroll
            for (int i = 0; i < P::TILE_N / 2; i++) sg_pin(sums[band][i]);
    }

    static SG_DEVICE int warp_row(unsigned tile, int warp) {
        return tile / TILES_N * P::TILE_M + warp / 4 * BANDS * 64 + warp % 4 * 16;
    }

    static SG_DEVICE void consume(const Tail &tail, int team, int warp) {
#pragma unroll 1
        for (unsigned nth = team, tile = blockIdx.x + team * P::BLOCKS; tile < TILES;
             nth += P::TEAMS, tile += P::TEAMS * P::BLOCKS) {
            warp_tile writer;
            typename warp_tile::sums sums;
            writer.start(tail, warp_row(tile, warp), tile % TILES_N * P::TILE_N);
            if (nth == team) {
                sg_await_inputs();
                sg_release_dependents();
            }
            writer.inputs_are_ready(tail);
            multiply(sums, nth, warp);
            writer.finish(tail, sums);
            if constexpr (TILES <= P::BLOCKS * P::TEAMS) break;
        }
    }

    static SG_DEVICE void consume_split(const Tail &tail, int warp) {
        constexpr int OWN = (SLOTS + TEAM_WARPS - 1) / TEAM_WARPS, WIDTH = Tail::WIDTH;
        const unsigned lane_offset = threadIdx.x % 32 * 16;
        typename Tail::operands fetched[OWN];
        int rows[OWN], columns[OWN];
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            int share = ((i * TEAM_WARPS + warp) * P::SPLIT + part()) % SHARES, run = share % warp_tile::RUNS;
            rows[i] = warp_row(blockIdx.x, share / warp_tile::RUNS) + warp_tile::row_of(run);
            columns[i] = blockIdx.x % TILES_N * P::TILE_N + warp_tile::column_of(run);
            tail.template fetch<true>(warp_tile::safe_row(rows[i]), warp_tile::safe_column(columns[i]),
                                      fetched[i]);
        }
        sg_await_inputs();
        sg_release_dependents();
#pragma unroll
        for (int i = 0; i < OWN; i++)
            tail.template fetch<false>(warp_tile::safe_row(rows[i]), warp_tile::safe_column(columns[i]),
                                       fetched[i]);

        typename warp_tile::sums sums;
        multiply(sums, 0, warp);
#pragma unroll
        for (int run = 0; run < warp_tile::RUNS; run++) {
            unsigned share = warp * warp_tile::RUNS + run, owner = share % P::SPLIT;
            float values[WIDTH];
            warp_tile::pick(sums, run, values);
#pragma unroll
            for (int i = 0; i < WIDTH; i += 4)
                sg_send4(sg_in_block(inbox(share / P::SPLIT, part()) + i * 128 + lane_offset, owner),
                         values + i, sg_in_block(delivered(), owner));
        }

        sg_barrier_wait(delivered(), 0);
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            int slot = i * TEAM_WARPS + warp;
            if (slot * P::SPLIT + part() >= SHARES) break;
            float values[WIDTH] = {};
#pragma unroll
            for (int from = 0; from < P::SPLIT; from++)
#pragma unroll
                for (int j = 0; j < WIDTH; j += 4) {
                    float partial[4];
                    sg_shared_load4(inbox(slot, from) + j * 128 + lane_offset, partial);
#pragma unroll
                    for (int e = 0; e < 4; e++) values[j + e] += partial[e];
                }
            warp_tile::store(tail, rows[i], columns[i], values, fetched[i]);
        }
    }

    static SG_DEVICE void run(const sg_tensor_map *map, const void *weights, const Tail &tail) {
        constexpr int PRODUCER = P::TEAMS * TEAM_WARPS;
        /* Through a shuffle, so that the compiler knows it to be uniform. */
        const int warp = __shfl_sync(0xFFFFFFFF, threadIdx.x / 32, 0);
        if (threadIdx.x == PRODUCER * 32) init_barriers();
        __syncthreads();
        if constexpr (P::SPLIT > 1) sg_cluster_sync();
        if (warp >= PRODUCER) {
            if constexpr (P::TRADES_REGISTERS) sg_give_registers<40>();
            if (threadIdx.x == PRODUCER * 32) produce(map, weights);
        } else {
            if constexpr (P::TRADES_REGISTERS) sg_take_registers<232>();
            if constexpr (P::SPLIT > 1)
                consume_split(tail, warp);
            else
                consume(tail, warp / TEAM_WARPS, warp % TEAM_WARPS);
        }
    }
};

#endif
