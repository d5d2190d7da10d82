/* Matmul, and convolution with constant weights, on sm_90a. One thread feeds a ring of tiles through the copy
 * engine, starting on the weights while the kernel before this one still runs; warpgroups multiply them with
 * wgmma.
 *
 * A block works through tiles in strides of the grid. With two TEAMS of warpgroups they take turns, so that
 * one's epilogue overlaps the other's products. When there are too few tiles for the GPU, a cluster of SPLIT
 * blocks shares one tile's depth, and each block adds up a part of the results in a fixed order.
 *
 * Two things spare the L2 cache the weights. A block that KEEPS_WEIGHTS always has the same columns, and
 * loads theirs once. Or PAIRED blocks take neighbouring rows, and each loads half of the weights for both. */
#ifndef SG_FAST_WGMMA_GEMM_CUH
#define SG_FAST_WGMMA_GEMM_CUH

#include "fast_cluster_sum.cuh"
#include "fast_tile.cuh"

template <class P, class Tail> struct sg_wgmma_gemm {
    static constexpr int BANDS = P::TILE_M / (64 * P::TEAM_GROUPS), TEAM_WARPS = 4 * P::TEAM_GROUPS;
    typedef sg_warp_tile<P, Tail, BANDS, 64, P::TILE_N> warp_tile;

    static constexpr int TILES_N = (P::N + P::TILE_N - 1) / P::TILE_N;
    static constexpr int IMAGE_BYTES = P::TILE_M * 128, WEIGHT_BYTES = P::TILE_N * 128;
    static constexpr int STAGE_BYTES = IMAGE_BYTES + (P::KEEPS_WEIGHTS ? 0 : WEIGHT_BYTES);
    static constexpr int KEPT_BYTES = P::KEEPS_WEIGHTS ? P::K_TILES * WEIGHT_BYTES : 0;
    static constexpr int DEPTH = 128 / sizeof(typename P::element);
    /* A share is one run of each lane of a warp. */
    static constexpr int SHARES = TEAM_WARPS * warp_tile::RUNS;
    typedef sg_cluster_sum<P::SPLIT, SHARES, Tail::WIDTH> cluster_sum;

    /* A pair's tiles count as one. */
    static SG_DEVICE int tiles() {
        return (P::M() + P::TILE_M - 1) / P::TILE_M / (1 + P::PAIRED) * TILES_N;
    }
    static SG_DEVICE unsigned stage(int i) {
        return sg_shared_base() + KEPT_BYTES + i * STAGE_BYTES;
    }
    static SG_DEVICE unsigned weights_at(int slot, int k_tile) {
        return P::KEEPS_WEIGHTS ? sg_shared_base() + k_tile * WEIGHT_BYTES : stage(slot) + IMAGE_BYTES;
    }
    static SG_DEVICE unsigned filled(int i) {
        return stage(P::STAGES) + cluster_sum::INBOX_BYTES + 8 * i;
    }
    static SG_DEVICE unsigned emptied(int i) {
        return filled(P::STAGES + i);
    }
    static SG_DEVICE unsigned turn(int team) {
        return emptied(P::STAGES + team);
    }
    static SG_DEVICE cluster_sum cluster() {
        return {stage(P::STAGES), turn(2)};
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

    /* Every other step walks backwards, and so starts with what the one before it left in the L2 cache. */
    static SG_DEVICE unsigned tile_at(unsigned position, unsigned step_number) {
        return P::ALTERNATES() && step_number % 2 ? tiles() - 1 - position : position;
    }
    static SG_DEVICE int tile_row(unsigned tile) {
        return (P::PAIRED ? tile / TILES_N * 2 + blockIdx.y : tile / TILES_N) * P::TILE_M;
    }

    static SG_DEVICE void init_barriers() {
        for (int i = 0; i < P::STAGES; i++) {
            sg_barrier_init(filled(i), 1);
            sg_barrier_init(emptied(i), (1 + P::PAIRED) * TEAM_WARPS);
        }
        if constexpr (P::TEAMS > 1)
            for (int team = 0; team < 2; team++) sg_barrier_init(turn(team), TEAM_WARPS);
        if constexpr (P::SPLIT > 1) cluster().prepare();
        sg_publish_barriers();
    }

    static SG_DEVICE const char *slab(const void *weights, int tile, int k_tile) {
        return (const char *)weights +
               ((sg_batch<P>() * P::K_TILES + k_tile) * P::PACKED_N + tile % TILES_N * P::TILE_N) * 128ull;
    }

    static SG_DEVICE void request_weights(const void *weights, int tile, int k_tile, int slot) {
        const char *from = slab(weights, tile, k_tile);
        const unsigned half = blockIdx.y * (WEIGHT_BYTES / 2);
        sg_barrier_expect(filled(slot), IMAGE_BYTES + WEIGHT_BYTES);
        if constexpr (P::PAIRED)
            sg_bulk_copy_to_pair(weights_at(slot, k_tile) + half, from + half, WEIGHT_BYTES / 2,
                                 filled(slot));
        else
            sg_bulk_copy(weights_at(slot, k_tile), from, WEIGHT_BYTES, filled(slot));
    }

    static SG_DEVICE void produce(const sg_tensor_map *map, const void *weights, unsigned step_number) {
        const unsigned first_tile = tile_at(blockIdx.x, step_number);
        int early = k_count() < P::STAGES ? k_count() : P::STAGES;
        sg_prefetch_map(map);
        if constexpr (!P::EARLY_WEIGHTS) sg_await_inputs();
        for (int i = 0; i < early; i++) request_weights(weights, first_tile, k_begin() + i, i);
        if (P::EARLY_WEIGHTS && blockIdx.x < TILES_N && !(P::PAIRED && blockIdx.y))
            for (int i = early; i < k_count(); i++)
                sg_bulk_prefetch(slab(weights, first_tile, k_begin() + i), WEIGHT_BYTES);
        sg_await_inputs();

        unsigned slot = 0, parity = 1;
        for (unsigned position = blockIdx.x; position < tiles(); position += P::BLOCKS()) {
            const unsigned tile = tile_at(position, step_number),
                           first_row = sg_batch<P>() * P::M() + tile_row(tile);
            sg_window_corner<P> corner;
            corner.locate(first_row);
#pragma unroll 1
            for (unsigned k_tile = k_begin(); k_tile < k_begin() + k_count(); k_tile++) {
                if (early > 0) {
                    early--;
                } else {
                    sg_barrier_wait(emptied(slot), parity);
                    if (P::KEEPS_WEIGHTS && position >= P::BLOCKS())
                        sg_barrier_expect(filled(slot), IMAGE_BYTES);
                    else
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

    /* Frees the slot of the block's load number `load`. A partner is told only if it waits for that, since it
     * may have ended otherwise. */
    static SG_DEVICE void release(unsigned slot, unsigned load) {
        if constexpr (P::PAIRED) {
            const unsigned loads = (tiles() - blockIdx.x + P::BLOCKS() - 1) / P::BLOCKS() * P::K_TILES;
            if (threadIdx.x % 32 < 2 && load + P::STAGES < loads)
                sg_barrier_arrive_in_cluster(sg_in_block(emptied(slot), threadIdx.x % 2));
        } else {
            arrive_once(emptied(slot));
        }
    }

    /* The products of the block's tile number `nth`. */
    static SG_DEVICE void multiply(typename warp_tile::sums &sums, unsigned nth, int warp) {
        unsigned slot = nth * k_count() % P::STAGES, parity = nth * k_count() / P::STAGES % 2, previous = 0;
        if constexpr (P::TEAMS > 1) sg_barrier_wait(turn(nth % 2), (nth + 1) / 2 % 2 ^ 1);
#pragma unroll 1
        for (int k = 0; k < k_count(); k++) {
            unsigned long long a = sg_wgmma_tile(stage(slot) + warp / 4 * BANDS * 64 * 128);
            unsigned long long b = sg_wgmma_tile(weights_at(slot, k));
            sg_barrier_wait(filled(slot), parity);
            sg_wgmma_fence();
#pragma unroll
            for (int step = 0; step < (P::PADDED_CHANNELS == DEPTH ? P::LAST_STEPS : 4); step++)
#pragma unroll
                for (int band = 0; band < BANDS; band++)
                    sg_wgmma<typename P::element, typename P::weight>(sums[band],
                                                                      a + (band * 64 * 128 + step * 32) / 16,
                                                                      b + step * 32 / 16, step > 0 || k > 0);
            sg_wgmma_commit();
            sg_wgmma_await<1>();
            if (k > 0) release(previous, nth * k_count() + k - 1);
            previous = slot;
            if (++slot == P::STAGES) slot = 0, parity ^= 1;
        }
        if constexpr (P::TEAMS > 1) arrive_once(turn(nth % 2 ^ 1));
        sg_wgmma_await<0>();
        release(previous, (nth + 1) * k_count() - 1);
#pragma unroll
        for (int band = 0; band < BANDS; band++)
#pragma unroll
            for (int i = 0; i < P::TILE_N / 2; i++) sg_pin(sums[band][i]);
    }

    static SG_DEVICE int warp_row(unsigned tile, int warp) {
        return tile_row(tile) + warp / 4 * BANDS * 64 + warp % 4 * 16;
    }

    static SG_DEVICE void consume(const Tail &tail, int team, int warp, unsigned step_number) {
#pragma unroll 1
        for (unsigned nth = team, position = blockIdx.x + team * P::BLOCKS(); position < tiles();
             nth += P::TEAMS, position += P::TEAMS * P::BLOCKS()) {
            const unsigned tile = tile_at(position, step_number);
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
            if (tiles() <= P::BLOCKS() * P::TEAMS) break;
        }
    }

    static SG_DEVICE void consume_split(const Tail &tail, int warp) {
        constexpr int OWN = (cluster_sum::SLOTS + TEAM_WARPS - 1) / TEAM_WARPS, WIDTH = Tail::WIDTH;
        typename Tail::operands fetched[OWN];
        int rows[OWN], columns[OWN];
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            int share = cluster_sum::share_in(i * TEAM_WARPS + warp) % SHARES, run = share % warp_tile::RUNS;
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
            float values[WIDTH];
            warp_tile::pick(sums, run, values);
            cluster().send(warp * warp_tile::RUNS + run, values);
        }

        cluster().await();
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            int slot = i * TEAM_WARPS + warp;
            if (cluster_sum::share_in(slot) >= SHARES) break;
            float values[WIDTH];
            cluster().add_up(slot, values);
            warp_tile::store(tail, rows[i], columns[i], values, fetched[i]);
        }
    }

    static SG_DEVICE void run(const sg_tensor_map *map, const void *weights, const Tail &tail,
                              unsigned step_number) {
        constexpr int PRODUCER = P::TEAMS * TEAM_WARPS;
        /* Through a shuffle, so that the compiler knows it to be uniform. */
        const int warp = __shfl_sync(0xFFFFFFFF, threadIdx.x / 32, 0);
        if (threadIdx.x == PRODUCER * 32) init_barriers();
        __syncthreads();
        if constexpr (P::SPLIT > 1 || P::PAIRED) sg_cluster_sync();
        if (warp >= PRODUCER) {
            if constexpr (P::TRADES_REGISTERS) sg_give_registers<40>();
            if (threadIdx.x == PRODUCER * 32) produce(map, weights, step_number);
        } else {
            if constexpr (P::TRADES_REGISTERS) sg_take_registers<232>();
            if constexpr (P::SPLIT > 1)
                consume_split(tail, warp);
            else
                consume(tail, warp / TEAM_WARPS, warp % TEAM_WARPS, step_number);
        }
    }
};

#endif
