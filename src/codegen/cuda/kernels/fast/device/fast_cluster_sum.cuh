/* Adds up the partial sums of a cluster's SPLIT blocks, in a fixed order. They come in SHARES shares, each of
 * WIDTH values for every lane of a warp. Share i goes to block i % SPLIT, into its slot i / SPLIT. */
#ifndef SG_FAST_CLUSTER_SUM_CUH
#define SG_FAST_CLUSTER_SUM_CUH

#include "fast_hopper_ptx.cuh"

template <int SPLIT, int SHARES, int WIDTH> struct sg_cluster_sum {
    static constexpr int SLOTS = (SHARES + SPLIT - 1) / SPLIT, SHARE_BYTES = 32 * WIDTH * 4;
    static constexpr int INBOX_BYTES = SPLIT > 1 ? SLOTS *SPLIT *SHARE_BYTES : 0;

    unsigned inbox, barrier; /* in shared memory */

    /* It is SHARES or more if this block has no such slot. */
    static SG_DEVICE int share_in(int slot) {
        return slot * SPLIT + blockIdx.y;
    }

    SG_DEVICE unsigned place(int slot, int from, int value) const {
        return inbox + (slot * SPLIT + from) * SHARE_BYTES + value * 128 + threadIdx.x % 32 * 16;
    }

    /* By one thread, before the barriers are published and the cluster meets. */
    SG_DEVICE void prepare() const {
        sg_barrier_init(barrier, 1);
        sg_barrier_expect(barrier, (SHARES - blockIdx.y + SPLIT - 1) / SPLIT * SPLIT * SHARE_BYTES);
    }

    SG_DEVICE void send(unsigned share, const float (&values)[WIDTH]) const {
#pragma unroll
        for (int i = 0; i < WIDTH; i += 4)
            sg_send4(sg_in_block(place(share / SPLIT, blockIdx.y, i), share % SPLIT), values + i,
                     sg_in_block(barrier, share % SPLIT));
    }

    SG_DEVICE void await() const {
        sg_barrier_wait(barrier, 0);
    }

    SG_DEVICE void add_up(int slot, float (&values)[WIDTH]) const {
#pragma unroll
        for (int from = 0; from < SPLIT; from++)
#pragma unroll
            for (int i = 0; i < WIDTH; i += 4) {
                float partial[4];
                sg_shared_load4(place(slot, from, i), partial);
#pragma unroll
                for (int j = 0; j < 4; j++) values[i + j] = from ? values[i + j] + partial[j] : partial[j];
            }
    }
};

#endif
