/* Threads that work on one sum together. A team's Lanes members are Step apart in the block: neighbours when
 * what they sum is contiguous, and far apart when neighbouring sums are. All threads of a block call these
 * together. The order of additions is fixed, so results repeat exactly. */
#ifndef SG_TEAM_CUH
#define SG_TEAM_CUH

#include "tensor.cuh"

template <class T> SG_DEVICE T sg_shuffle(T value, int from) {
    union {
        uint32_t words[(sizeof(T) + 3) / 4];
        T value;
    } parts = {};
    parts.value = value;
#pragma unroll
    for (int i = 0; i < (int)(sizeof(T) + 3) / 4; i++)
        parts.words[i] = __shfl_sync(~0U, parts.words[i], from);
    return parts.value;
}

template <int Threads, int Lanes, int Step> struct sg_team {
    static constexpr int lanes = Lanes, per_block = Threads / Lanes, width = Lanes * Step;
    static constexpr int apart = Step > 32 ? Step : 32; /* of members in different warps */

    static SG_DEVICE int lane() {
        return threadIdx.x / Step % Lanes;
    }

    static SG_DEVICE int number() {
        return threadIdx.x / width * Step + threadIdx.x % Step;
    }

    template <class T, int N, class Merge>
    static SG_DEVICE void merge_into(sg_values<T, N> &values, const sg_values<T, N> &others, Merge merge) {
#pragma unroll
        for (int i = 0; i < N; i++) values.at[i] = merge(values.at[i], others.at[i]);
    }

    /* Returns the first of the values that this thread's members in each warp gave, `apart` apart. */
    template <class T> static SG_DEVICE const T *share(const T &value) {
        __shared__ T shared[Threads];
        __syncthreads();
        shared[threadIdx.x] = value;
        __syncthreads();
        return shared + threadIdx.x / width * width + threadIdx.x % apart;
    }

    /* Every member gets the merged values. */
    template <class T, int N, class Merge>
    static SG_DEVICE void combine(sg_values<T, N> &values, Merge merge) {
        if constexpr (Lanes > 1 && Step < 32) {
#pragma unroll
            for (int distance = Step; distance < width && distance < 32; distance *= 2)
                merge_into(values, sg_shuffle(values, (threadIdx.x ^ distance) % 32), merge);
        }
        if constexpr (width > apart) {
            const sg_values<T, N> *parts = share(values);
            values = parts[0];
#pragma unroll
            for (int part = apart; part < width; part += apart) merge_into(values, parts[part], merge);
        }
    }

    /* Returns the sum over the members before this one, and leaves the sum over all in `values`. */
    template <class T, int N> static SG_DEVICE sg_values<T, N> sum_before(sg_values<T, N> &values) {
        sg_values<T, N> before = {};
#pragma unroll
        for (int distance = Step; distance < width && distance < 32; distance *= 2) {
            sg_values<T, N> others = sg_shuffle(values, (threadIdx.x ^ distance) % 32);
            if (threadIdx.x & distance) merge_into(before, others, sg_sum());
            merge_into(values, others, sg_sum());
        }
        if constexpr (width > apart) {
            const sg_values<T, N> *parts = share(values);
            values = {};
#pragma unroll
            for (int part = 0; part < width; part += apart) {
                if (part == threadIdx.x % width / apart * apart) merge_into(before, values, sg_sum());
                merge_into(values, parts[part], sg_sum());
            }
        }
        return before;
    }
};

template <class P> using sg_team_of = sg_team<P::threads, P::lanes, P::across ? P::threads / P::lanes : 1>;

/* When sums are too few to fill the device, each is split among blocks: one launch leaves partial results in
 * scratch, and the next merges them. */
enum sg_stage { SG_WHOLE, SG_PARTIAL, SG_MERGE };

#endif
