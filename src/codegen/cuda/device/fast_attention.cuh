/* Attention on the tensor cores. A warp owns 16 queries and walks the keys in chunks with a running softmax
 * in float32, so the scores never leave its registers. Rows in shared memory are padded by 16 bytes against
 * bank conflicts. */
#ifndef SG_FAST_ATTENTION_CUH
#define SG_FAST_ATTENTION_CUH

#include "fast_run.cuh"

template <class P, class Mask, class Tail> struct sg_flash_attention {
    typedef typename P::element element;
    static constexpr int KEY_BYTES = P::KEY_SIZE * sizeof(element),
                         VALUE_BYTES = P::VALUE_SIZE * sizeof(element);
    static constexpr int KEY_PITCH = KEY_BYTES + 16, VALUE_PITCH = VALUE_BYTES + 16,
                         BLOCK_QUERIES = 16 * P::WARPS;
    static constexpr int QUERY_BLOCKS = (P::QUERIES + BLOCK_QUERIES - 1) / BLOCK_QUERIES;

    /* Rows past `available` are zeros. */
    template <int ROWS, int BYTES>
    static SG_DEVICE void copy(unsigned to, const element *from, int step, int available) {
        constexpr int PIECES = BYTES / 16;
#pragma unroll
        for (int first = 0; first < ROWS * PIECES; first += 32 * P::WARPS) {
            int piece = (first + threadIdx.x) % PIECES, row = (first + threadIdx.x) / PIECES;
            if (ROWS * PIECES % (32 * P::WARPS) == 0 || row < ROWS)
                sg_copy_async<16>(to + row * (BYTES + 16) + piece * 16,
                                  (const char *)(from + (row < available ? row * step : 0)) + piece * 16,
                                  row < available ? 16 : 0);
        }
        sg_commit_copies();
    }

    static SG_DEVICE void score_chunk(float (&scores)[P::CHUNK / 2], unsigned queries, unsigned keys) {
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int depth = 0; depth < KEY_BYTES; depth += 32) {
            unsigned a[4], b[4];
            sg_load_matrices<false>(a, queries + (threadIdx.x / 32 * 16 + lane % 16) * KEY_PITCH + depth +
                                           lane / 16 * 16);
            sg_round_fragment<element>(a);
#pragma unroll
            for (int key = 0; key < P::CHUNK; key += 16) {
                sg_load_matrices<false>(b, keys + (key + lane / 16 * 8 + lane % 8) * KEY_PITCH + depth +
                                               lane / 8 % 2 * 16);
                sg_round_fragment<element>(b);
                sg_mma<element>(&scores[key / 2], a, b[0], b[1]);
                sg_mma<element>(&scores[key / 2 + 4], a, b[2], b[3]);
            }
        }
    }

    static SG_DEVICE void add_values(float (&sums)[P::VALUE_SIZE / 2], const float (&weights)[P::CHUNK / 2],
                                     unsigned values) {
        constexpr bool TF32 = sg_same<element, float>;
        const unsigned lane = threadIdx.x % 32;
#pragma unroll
        for (int key = 0; key < P::CHUNK; key += TF32 ? 8 : 16) {
            /* In TF32 a thread has keys 2t and 2t + 1 where the product wants t and t + 4; any order will do.
             */
            unsigned a[4], b[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                if constexpr (TF32)
                    a[i] = sg_round_to_tf32(__float_as_uint(weights[key / 2 + i % 2 * 2 + i / 2]));
                else
                    a[i] = sg_pair_of((element *)0, weights[key / 2 + 2 * i], weights[key / 2 + 2 * i + 1]);
            }
#pragma unroll
            for (int column = 0; column < P::VALUE_SIZE; column += 16) {
                if constexpr (TF32) {
#pragma unroll
                    for (int i = 0; i < 4; i++)
                        b[i] = sg_round_to_tf32(sg_shared_word(values +
                                                               (key + lane % 4 * 2 + i % 2) * VALUE_PITCH +
                                                               (column + i / 2 * 8 + lane / 4) * 4));
                } else {
                    sg_load_matrices<true>(b, values + (key + lane % 16) * VALUE_PITCH + column * 2 +
                                                  lane / 16 * 16);
                }
                sg_mma<element>(&sums[column / 2], a, b[0], b[1]);
                sg_mma<element>(&sums[column / 2 + 4], a, b[2], b[3]);
            }
        }
    }

    /* Turns one of the thread's two rows of scores into weights relative to the row's new peak. */
    static SG_DEVICE void weigh(float (&scores)[P::CHUNK / 2], float (&sums)[P::VALUE_SIZE / 2], int half,
                                float &peak, float &total, const Mask &mask, int item, int query,
                                int first_key) {
        constexpr float LOG2_E = 1.44269504f;
        const float nothing = __uint_as_float(0xFF800000u);
        auto key_of = [&](int i) { return first_key + i / 2 * 8 + (int)(threadIdx.x % 4) * 2 + i % 2; };
        auto exists = [&](int i) { return P::KEYS % P::CHUNK == 0 || key_of(i) < P::KEYS; };
        auto score_of = [&](int i) -> float & { return scores[i / 2 * 4 + half * 2 + i % 2]; };
        float highest = peak;
#pragma unroll
        for (int i = 0; i < P::CHUNK / 4; i++) {
            score_of(i) = exists(i) ? mask.score(score_of(i), item, query, key_of(i)) : nothing;
            highest = fmaxf(highest, score_of(i));
        }
        highest = fmaxf(highest, __shfl_xor_sync(0xFFFFFFFF, highest, 1));
        highest = fmaxf(highest, __shfl_xor_sync(0xFFFFFFFF, highest, 2));
        const float level = highest == nothing ? 0 : highest, decay = sg_quick_exp2((peak - level) * LOG2_E);
        peak = highest;
        if constexpr (P::KEYS > P::CHUNK) {
            total *= decay;
#pragma unroll
            for (int i = 0; i < P::VALUE_SIZE / 4; i++) sums[i / 2 * 4 + half * 2 + i % 2] *= decay;
        }
#pragma unroll
        for (int i = 0; i < P::CHUNK / 4; i++) {
            float weight = sg_quick_exp2((score_of(i) - level) * LOG2_E);
            total += weight;
            score_of(i) = exists(i) ? mask.weight(weight, item, query, key_of(i)) : 0;
        }
    }

    static SG_DEVICE void run(const element *q, const element *k, const element *v, const Mask &mask,
                              const Tail &tail) {
        const unsigned queries = sg_shared_base(), keys = queries + BLOCK_QUERIES * KEY_PITCH;
        const unsigned values = keys + P::CHUNK * KEY_PITCH;
        const int item = blockIdx.x / QUERY_BLOCKS, first_query = blockIdx.x % QUERY_BLOCKS * BLOCK_QUERIES;
        const int query = first_query + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
        sg_await_inputs();
        sg_release_dependents();
        copy<BLOCK_QUERIES, KEY_BYTES>(queries, q + P::q_offset(item) + first_query * P::Q_STEP, P::Q_STEP,
                                       P::QUERIES % BLOCK_QUERIES ? P::QUERIES - first_query : BLOCK_QUERIES);

        float sums[P::VALUE_SIZE / 2] = {}, totals[2] = {};
        float peaks[2] = {__uint_as_float(0xFF800000u), __uint_as_float(0xFF800000u)};
#pragma unroll 1
        for (int first_key = 0; first_key < P::KEYS; first_key += P::CHUNK) {
            const int available = P::KEYS % P::CHUNK ? P::KEYS - first_key : P::CHUNK;
            if (first_key > 0) __syncthreads();
            copy<P::CHUNK, KEY_BYTES>(keys, k + P::k_offset(item) + first_key * P::K_STEP, P::K_STEP,
                                      available);
            copy<P::CHUNK, VALUE_BYTES>(values, v + P::v_offset(item) + first_key * P::V_STEP, P::V_STEP,
                                        available);
            sg_await_copies<1>();
            __syncthreads();
            float scores[P::CHUNK / 2] = {};
            score_chunk(scores, queries, keys);
#pragma unroll
            for (int half = 0; half < 2; half++)
                weigh(scores, sums, half, peaks[half], totals[half], mask, item,
                      query + half * 8 < P::QUERIES ? query + half * 8 : 0, first_key);
            sg_await_copies<0>();
            __syncthreads();
            add_values(sums, scores, values);
        }

#pragma unroll
        for (int half = 0; half < 2; half++) {
            totals[half] += __shfl_xor_sync(0xFFFFFFFF, totals[half], 1);
            totals[half] += __shfl_xor_sync(0xFFFFFFFF, totals[half], 2);
        }
#pragma unroll
        for (int half = 0; half < 2; half++) {
            if (query + half * 8 >= P::QUERIES) continue;
            const float scale = 1 / totals[half];
#pragma unroll
            for (int column = 0; column < P::VALUE_SIZE; column += 8) {
                const float pair[2] = {sums[column / 2 + half * 2] * scale,
                                       sums[column / 2 + half * 2 + 1] * scale};
                tail.store(item * P::QUERIES + query + half * 8, column + threadIdx.x % 4 * 2, pair, {});
            }
        }
    }
};

#endif
