/* The instructions of fast_ptx.cuh on the host, from their definitions in the PTX manual. C++. */
#pragma once

/* An address in shared memory is its offset. */
inline unsigned sg_shared_base() {
    return 0;
}

inline unsigned sg_shared_word(unsigned address) {
    return *(const unsigned *)(sg_shim->dynamic_shared + address);
}

template <int WORDS> void sg_store_shared(unsigned address, const unsigned (&words)[WORDS]) {
    if (address % sizeof words) __builtin_trap();
    __builtin_memcpy(sg_shim->dynamic_shared + address, words, sizeof words);
}

#if __CUDA_ARCH__ >= 800
/* A copy spoils its destination when it is issued and lands only when it is awaited, so a missing wait or
 * barrier shows in the result. */
struct sg_shim_copies {
    enum { MOST = 512, BLOCK_THREADS = 1024, MOST_THREADS = 8 * BLOCK_THREADS };
    struct {
        const void *from;
        unsigned to, bytes, valid, group;
    } queue[MOST];
    unsigned issued, landed, groups;

    static sg_shim_copies &mine() {
        __attribute__((section(".data.copies"))) static sg_shim_copies *all;
        if (!all) all = (sg_shim_copies *)__builtin_calloc(MOST_THREADS, sizeof *all);
        return all[sg_shim->cluster_rank * BLOCK_THREADS + sg_shim->thread];
    }
};

template <int BYTES> void sg_copy_async(unsigned to, const void *from, int valid) {
    sg_shim_copies &copies = sg_shim_copies::mine();
    if (to % BYTES || (unsigned long)from % BYTES || copies.issued - copies.landed == copies.MOST)
        __builtin_trap();
    __builtin_memset(sg_shim->dynamic_shared + to, 0xFF, BYTES);
    copies.queue[copies.issued++ % copies.MOST] = {from, to, BYTES, (unsigned)valid, copies.groups};
}

inline void sg_commit_copies() {
    sg_shim_copies::mine().groups++;
}

template <int PENDING> void sg_await_copies() {
    for (sg_shim_copies &copies = sg_shim_copies::mine(); copies.landed != copies.issued; copies.landed++) {
        const auto &copy = copies.queue[copies.landed % copies.MOST];
        if (copy.group + PENDING >= copies.groups) return;
        __builtin_memset(sg_shim->dynamic_shared + copy.to, 0, copy.bytes);
        __builtin_memcpy(sg_shim->dynamic_shared + copy.to, copy.from, copy.valid);
    }
}
#endif

template <bool TRANSPOSED> void sg_load_matrices(unsigned (&m)[4], unsigned row) {
    unsigned rows[SG_SHIM_WARP], lane = sg_shim_lane();
    sg_shim_exchange(row, rows);
    auto element = [&](int matrix, int i, int j) -> unsigned {
        return ((const unsigned short *)(sg_shim->dynamic_shared +
                                         rows[matrix * 8 + (TRANSPOSED ? j : i)]))[TRANSPOSED ? i : j];
    };
    for (int i = 0; i < 4; i++)
        m[i] = element(i, lane / 4, lane % 4 * 2) | element(i, lane / 4, lane % 4 * 2 + 1) << 16;
}

/* The products of two words' elements, added up. */
template <class A, class B> sg_sum_of<A> sg_shim_dot(unsigned a, unsigned b) {
    if constexpr (sizeof(A) == 1)
        return (A)a * (B)b + (A)(a >> 8) * (B)(b >> 8) + (A)(a >> 16) * (B)(b >> 16) +
               (A)(a >> 24) * (B)(b >> 24);
    else if constexpr (sg_same<A, float>)
        return __uint_as_float(a & ~0x1FFFU) * __uint_as_float(b & ~0x1FFFU);
    else
        return sg_widen(A{(uint16_t)a}) * sg_widen(B{(uint16_t)b}) +
               sg_widen(A{(uint16_t)(a >> 16)}) * sg_widen(B{(uint16_t)(b >> 16)});
}

#if __CUDA_ARCH__ < 800
template <class A, class B> void sg_small_mma(int32_t *sums, unsigned a, unsigned b) {
    struct {
        unsigned a, b;
    } mine = {a, b}, all[SG_SHIM_WARP];
    sg_shim_exchange(mine, all);
    unsigned lane = sg_shim_lane();
    for (int i = 0; i < 2; i++)
        for (int word = 0; word < 4; word++)
            sums[i] += sg_shim_dot<A, B>(all[lane / 4 * 4 + word].a, all[(lane % 4 * 2 + i) * 4 + word].b);
}

inline void sg_shallow_mma(float *sums, unsigned a0, unsigned a1, unsigned b) {
    struct {
        unsigned a[2], b;
    } mine = {{a0, a1}, b}, all[SG_SHIM_WARP];
    sg_shim_exchange(mine, all);
    unsigned lane = sg_shim_lane();
    for (int i = 0; i < 4; i++)
        for (int word = 0; word < 4; word++)
            sums[i] += sg_shim_dot<sg_half, sg_half>(all[lane / 4 * 4 + word].a[i / 2],
                                                     all[(lane % 4 * 2 + i % 2) * 4 + word].b);
}
#else
template <class A, class B = A>
void sg_mma(sg_sum_of<A> *sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
    struct {
        unsigned a[4], b[2];
    } mine = {{a[0], a[1], a[2], a[3]}, {b0, b1}}, all[SG_SHIM_WARP];
    sg_shim_exchange(mine, all);
    unsigned lane = sg_shim_lane();
    for (int i = 0; i < 4; i++)
        for (int word = 0; word < 8; word++)
            sums[i] += sg_shim_dot<A, B>(all[lane / 4 * 4 + word % 4].a[word / 4 * 2 + i / 2],
                                         all[(lane % 4 * 2 + i % 2) * 4 + word % 4].b[word / 4]);
}

inline unsigned sg_round_to_tf32(unsigned bits) {
    return isnan(__uint_as_float(bits)) ? bits : (bits + 0x1000) & ~0x1FFFU;
}

template <class T> unsigned sg_pair_of(T *, float low, float high) {
    return sg_narrow<T>(low).bits | (unsigned)sg_narrow<T>(high).bits << 16;
}
#endif

inline float sg_half_of(sg_half *, unsigned pair, bool high) {
    return sg_half_bits_to_float(high ? pair >> 16 : pair);
}

inline float sg_quick_exp2(float x) {
    return exp2f(x);
}
