/* The instructions of sm_75 and sm_80 that the fast kernels use. Shared memory is addressed by 32-bit
 * numbers. As an operand of the tensor cores, float stands for TF32. */
#ifndef SG_FAST_PTX_CUH
#define SG_FAST_PTX_CUH

#include "prelude.cuh"

#ifndef SG_HOST_SHIM

/* Expands `instruction` for a shape, with the names of the types A and B, which are bytes. */
#define SG_WITH_BYTE_TYPES(instruction, shape) \
    if constexpr (sg_same<A, int8_t> && sg_same<B, int8_t>) \
        instruction("s8.s8", shape); \
    else if constexpr (sg_same<A, int8_t>) \
        instruction("s8.u8", shape); \
    else if constexpr (sg_same<B, int8_t>) \
        instruction("u8.s8", shape); \
    else \
        instruction("u8.u8", shape)

/* The start of the block's dynamic shared memory. */
SG_DEVICE unsigned sg_shared_base() {
    SG_DYNAMIC_SHARED(sg_fast_shared);
    return (unsigned)__cvta_generic_to_shared(sg_fast_shared);
}

SG_DEVICE unsigned sg_shared_word(unsigned address) {
    unsigned word;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
    return word;
}

template <int WORDS> SG_DEVICE void sg_store_shared(unsigned address, const unsigned (&words)[WORDS]) {
    if constexpr (WORDS == 4)
        asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(words[0]), "r"(words[1]),
                     "r"(words[2]), "r"(words[3])
                     : "memory");
    else
        asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(words[0]), "r"(words[1])
                     : "memory");
}

#if __CUDA_ARCH__ >= 800
/* Copies `valid` bytes and fills the rest of BYTES with zeros. */
template <int BYTES> SG_DEVICE void sg_copy_async(unsigned to, const void *from, int valid) {
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(valid)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to), "l"(from), "r"(valid),
                     "n"(BYTES)
                     : "memory");
}

SG_DEVICE void sg_commit_copies() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Until at most PENDING of this thread's groups are unfinished. */
template <int PENDING> SG_DEVICE void sg_await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

#define SG_MMA(types, sum) \
    asm("mma.sync.aligned.m16n8" types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : sum(sums[0]), sum(sums[1]), sum(sums[2]), sum(sums[3]) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#define SG_BYTE_MMA(types, depth) SG_MMA(depth ".row.col.s32." types ".s32", "+r")

/* sums[16 x 8] += a[16 x 32 bytes] * b[32 bytes x 8] */
template <class T, class = T>
SG_DEVICE void sg_mma(float *sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
    if constexpr (sg_same<T, float>)
        SG_MMA("k8.row.col.f32.tf32.tf32.f32", "+f");
    else if constexpr (sg_same<T, sg_bfloat>)
        SG_MMA("k16.row.col.f32.bf16.bf16.f32", "+f");
    else
        SG_MMA("k16.row.col.f32.f16.f16.f32", "+f");
}

/* These sums wrap around. */
template <class A, class B>
SG_DEVICE void sg_mma(int32_t *sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
    SG_WITH_BYTE_TYPES(SG_BYTE_MMA, "k32");
}

SG_DEVICE unsigned sg_round_to_tf32(unsigned bits) {
    unsigned rounded;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(__uint_as_float(bits)));
    return rounded;
}

SG_DEVICE unsigned sg_pair_of(sg_half *, float low, float high) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
    return pair;
}

SG_DEVICE unsigned sg_pair_of(sg_bfloat *, float low, float high) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
    return pair;
}

#else
/* sums[16 x 8] += a[16 x 8] * b[8 x 8] */
SG_DEVICE void sg_shallow_mma(float *sums, unsigned a0, unsigned a1, unsigned b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a0), "r"(a1), "r"(b));
}

#define SG_SMALL_MMA(types, shape) \
    asm("mma.sync.aligned." shape ".row.col.s32." types ".s32 {%0, %1}, {%2}, {%3}, {%0, %1};" \
        : "+r"(sums[0]), "+r"(sums[1]) \
        : "r"(a), "r"(b))

/* sums[8 x 8] += a[8 x 16] * b[16 x 8] */
template <class A, class B> SG_DEVICE void sg_small_mma(int32_t *sums, unsigned a, unsigned b) {
    SG_WITH_BYTE_TYPES(SG_SMALL_MMA, "m8n8k16");
}
#endif

/* Four 8 x 16-byte matrices; each lane names one row. */
template <bool TRANSPOSED> SG_DEVICE void sg_load_matrices(unsigned (&m)[4], unsigned row) {
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                     : "r"(row)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                     : "r"(row)
                     : "memory");
}

SG_DEVICE float sg_half_of(sg_half *, unsigned pair, bool high) {
    float value;
    if (high)
        asm("{.reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, high;}"
            : "=f"(value)
            : "r"(pair));
    else
        asm("{.reg .b16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, low;}" : "=f"(value) : "r"(pair));
    return value;
}

/* Within 2 units in the last place; denormal results are 0. */
SG_DEVICE float sg_quick_exp2(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

#endif

/* Of a piece's word, the bits that lie within its first `valid` bytes. A word that is valid in part has PART
 * such bytes. */
template <int PART> SG_DEVICE unsigned sg_valid_bits(int word, int valid) {
    return valid >= 4 * word + 4 ? ~0U : valid > 4 * word ? (1U << PART * 8) - 1 : 0;
}

/* A copy into shared memory. It has arrived after start(), land(), sg_commit_copies() and sg_await_copies().
 * Before sm_80 it passes through registers, and what lies between the first two calls hides its load.
 * fill() may stand for start(), and repeats one word. */
#if __CUDA_ARCH__ >= 800
template <int BYTES, int PART = 2> struct sg_copy {
    SG_DEVICE void start(unsigned to, const void *from, int valid) {
        sg_copy_async<BYTES>(to, from, valid);
    }
    SG_DEVICE void fill(unsigned to, unsigned word, int valid) {
        unsigned words[BYTES / 4];
#pragma unroll
        for (int i = 0; i < BYTES / 4; i++) words[i] = word & sg_valid_bits<PART>(i, valid);
        sg_store_shared(to, words);
    }
    SG_DEVICE void land() {}
};
#else
template <int BYTES, int PART = 2> struct sg_copy {
    sg_piece<unsigned, BYTES / 4> words;
    unsigned address;
    int valid_bytes;

    SG_DEVICE void start(unsigned to, const void *from, int valid) {
        words.whole = *(const decltype(words.whole) *)from;
        address = to;
        valid_bytes = valid;
    }
    SG_DEVICE void fill(unsigned to, unsigned word, int valid) {
#pragma unroll
        for (int i = 0; i < BYTES / 4; i++) words.at[i] = word;
        address = to;
        valid_bytes = valid;
    }
    SG_DEVICE void land() {
#pragma unroll
        for (int i = 0; i < BYTES / 4; i++) words.at[i] &= sg_valid_bits<PART>(i, valid_bytes);
        sg_store_shared(address, words.at);
    }
};

SG_DEVICE void sg_commit_copies() {}
template <int PENDING> SG_DEVICE void sg_await_copies() {}

template <class T, class = T>
SG_DEVICE void sg_mma(float *sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
    static_assert(sg_same<T, sg_half>);
    sg_shallow_mma(sums, a[0], a[1], b0);
    sg_shallow_mma(sums, a[2], a[3], b1);
}

template <class A, class B>
SG_DEVICE void sg_mma(int32_t *sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
#pragma unroll
    for (int i = 0; i < 4; i++) sg_small_mma<A, B>(sums + i % 2 * 2, a[i], i < 2 ? b0 : b1);
}

template <class T> SG_DEVICE unsigned sg_pair_of(T *, float low, float high) {
    return sg_narrow<T>(low).bits | (unsigned)sg_narrow<T>(high).bits << 16;
}

/* Never reached, since TF32 came with sm_80. */
__device__ unsigned sg_round_to_tf32(unsigned bits);
#endif

template <int BYTES> SG_DEVICE void sg_copy_now(unsigned to, const void *from, int valid) {
    sg_copy<BYTES> copy;
    copy.start(to, from, valid);
    copy.land();
}

SG_DEVICE float sg_half_of(sg_bfloat *, unsigned pair, bool high) {
    return __uint_as_float(high ? pair & 0xFFFF0000u : pair << 16);
}

SG_DEVICE float sg_quick_exp(float x) {
    return sg_quick_exp2(x * 1.44269504f);
}

/* Within 1e-6 of erf, far below what rounding the operands costs, in a third of the instructions: a minimax
 * fit of log2(erfc(t)). It keeps a GELU shorter than the products that it overlaps. */
SG_DEVICE float sg_quick_erf(float x) {
    float t = fabsf(x);
    float exponent =
        t * (-1.62788901f +
             t * (-0.918509365f + t * (-0.148665627f + t * (0.0295900401f + t * -0.00294415716f))));
    return copysignf(1 - sg_quick_exp2(exponent), x);
}

/* a / b by Markstein's correction, which rounds as a division does unless a is near the denormals. For a
 * constant b it takes a few instructions and no branch. */
SG_DEVICE float sg_quotient(float a, float b) {
    if (!(fabsf(b) > 0x1p-60f && fabsf(b) < 0x1p60f)) return a / b;
    const float inverse = 1 / b, first = a * inverse, rest = fmaf(-first, b, a);
    return fabsf(rest) > 0 && fabsf(rest) < 0x1p127f ? fmaf(rest, inverse, first) : first;
}

/* Makes a fragment that was loaded from activations fit for sg_mma, which would truncate float32. */
template <class T> SG_DEVICE void sg_round_fragment(unsigned (&fragment)[4]) {
    if constexpr (sg_same<T, float>) {
#pragma unroll
        for (int i = 0; i < 4; i++) fragment[i] = sg_round_to_tf32(fragment[i]);
    }
}

#endif
