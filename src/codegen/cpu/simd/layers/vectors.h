/* Vectors of floats for layer_loops.c. A test may set SG_LANES to a width that the processor lacks. */
#pragma once

#include "base/shape.h"
#include "codegen/cpu/simd/layers/layers.h"

#if defined(SG_LANES)
#elif defined(__AVX512F__)
#include <immintrin.h>
#define SG_LANES 16
#define NATIVE(name) _mm512_##name##_ps
#elif defined(__AVX2__)
#include <immintrin.h>
#define SG_LANES 8
#define NATIVE(name) _mm256_##name##_ps
#elif defined(__SSE__)
#include <xmmintrin.h>
#define SG_LANES 4
#define NATIVE(name) _mm_##name##_ps
#else
#define SG_LANES 4
#endif

/* Loops over constants unroll, so that their arrays become registers. That takes minutes to compile with
 * sanitizers, where speed does not matter. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define CLANG_SANITIZES
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(CLANG_SANITIZES) || defined(SG_SMALL_CODE)
#define INLINE static inline
#define UNROLLED
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#endif
#define OUTLINE static __attribute__((noinline))

enum { LANES = SG_LANES, LINE_BYTES = 64, LINE_FLOATS = 16 };

typedef float vector __attribute__((vector_size(4 * SG_LANES)));
typedef int32_t lane_mask __attribute__((vector_size(4 * SG_LANES)));
typedef float unaligned_vector __attribute__((vector_size(4 * SG_LANES), aligned(4), may_alias));

INLINE vector splat(float x) {
    return x - (vector){0};
}

INLINE vector load(const float *from) {
    return *(const unaligned_vector *)from;
}

INLINE void store(float *to, vector x) {
    *(unaligned_vector *)to = x;
}

/* load_part and store_part move the first `count` lanes, which are fewer than all unless there are 16. The
 * others load as 0. */
#if defined(NATIVE) && SG_LANES == 16
INLINE vector load_part(const float *from, int64_t count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

INLINE void store_part(float *to, vector x, int64_t count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), x);
}
#elif defined(NATIVE) && SG_LANES == 8
INLINE __m256i first_lanes(int64_t count) {
    return (__m256i)((lane_mask){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count);
}

INLINE vector load_part(const float *from, int64_t count) {
    return _mm256_maskload_ps(from, first_lanes(count));
}

/* A masked store takes AMD's processors about twenty cycles. */
INLINE void store_part(float *to, vector x, int64_t count) {
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(x, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
    }
    if (count & 1) _mm_store_ss(to + (count & 6), rest);
}
#else
OUTLINE vector load_part(const float *from, int64_t count) {
    vector x = {0};
    for (int64_t i = 0; i < count; i++) x[i] = from[i];
    return x;
}

OUTLINE void store_part(float *to, vector x, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] = x[i];
}
#endif

INLINE vector load_up_to(const float *from, int64_t count) {
    return count >= LANES ? load(from) : load_part(from, count);
}

INLINE void store_up_to(float *to, vector x, int64_t count) {
    if (count >= LANES)
        store(to, x);
    else
        store_part(to, x, count);
}

/* sum + a * b. Left to itself, the compiler moves a tile's sums between registers and spills some. */
INLINE vector multiply_add(vector sum, vector a, vector b) {
#if defined(NATIVE) && defined(__FMA__)
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return sum + a * b;
#endif
}

INLINE vector choose(lane_mask mask, vector if_set, vector if_clear) {
    return (vector)((mask & (lane_mask)if_set) | (~mask & (lane_mask)if_clear));
}

INLINE vector permute(vector x, lane_mask sources) {
#if defined(NATIVE) && SG_LANES == 16
    return _mm512_permutexvar_ps((__m512i)sources, x);
#elif defined(NATIVE) && SG_LANES == 8
    return _mm256_permutevar8x32_ps(x, (__m256i)sources);
#else
    vector y;
    UNROLLED for (int lane = 0; lane < LANES; lane++) y[lane] = x[sources[lane]];
    return y;
#endif
}

/* Both give x where either is NaN. */
#ifdef NATIVE
INLINE vector at_least(vector bound, vector x) {
    return NATIVE(max)(bound, x);
}

INLINE vector at_most(vector bound, vector x) {
    return NATIVE(min)(bound, x);
}
#else
INLINE vector at_least(vector bound, vector x) {
    return choose(bound > x, bound, x);
}

INLINE vector at_most(vector bound, vector x) {
    return choose(bound < x, bound, x);
}
#endif

INLINE vector magnitude_of(vector x) {
    return (vector)((lane_mask)x & INT32_MAX);
}

/* x less its nearest integer n, and y times 2^n for an n that float32's exponents reach. */
#if defined(NATIVE) && SG_LANES == 16
INLINE vector past_nearest_integer(vector x) {
    return _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vector times_nearest_power(vector y, vector x, vector past) {
    return _mm512_scalef_ps(y, x - past);
}
#else
static const float EXPONENT_ROUNDER = 0x1.8p23F + 127;

INLINE vector past_nearest_integer(vector x) {
    return x - (x + EXPONENT_ROUNDER - EXPONENT_ROUNDER);
}

INLINE vector times_nearest_power(vector y, vector x, vector past) {
    typedef uint32_t words __attribute__((vector_size(sizeof(vector))));
    (void)past;
    return y * (vector)((words)(x + EXPONENT_ROUNDER) << 23);
}
#endif

/* NaN propagates, because a lane with all bits set is a NaN. */
INLINE vector larger(vector most, vector x) {
    return (vector)((lane_mask)at_least(x, most) | (x != x)); // NOLINT(misc-redundant-expression)
}

typedef struct bounds {
    vector low, high;
} bounds;

INLINE bounds bounds_of(const sg_finish *finish) {
    if (finish->clamps) return (bounds){splat(finish->low), splat(finish->high)};
    return (bounds){splat(-__builtin_inff()), splat(__builtin_inff())};
}

INLINE vector clamp(bounds range, vector x) {
    return at_most(range.high, at_least(range.low, x));
}

INLINE vector bias_at(const sg_finish *finish, int64_t column, int64_t count) {
    return finish->bias ? load_up_to(finish->bias + column, count) : splat(0);
}

INLINE vector leak(vector slope, vector x) {
    return choose(x > 0, x, x * slope);
}

INLINE vector slope_at(const sg_finish *finish, int64_t column, int64_t count) {
    return finish->slopes ? load_up_to(finish->slopes + column, count) : splat(finish->slope);
}

/* The end of a finish, for one vector of columns. */
typedef struct activation {
    bounds range;
    vector slope;
    bool leaks;
} activation;

INLINE activation activation_at(const sg_finish *finish, int64_t column, int64_t count) {
    return (activation){bounds_of(finish), slope_at(finish, column, count), finish->leaks};
}

INLINE vector activate(const activation *by, vector x) {
    return by->leaks ? leak(by->slope, x) : clamp(by->range, x);
}

/* Hides from the compiler that a value grows by a fixed step. It would otherwise keep every multiple of the
 * step, in memory. */
#define KEEP_IN_REGISTER(variable) __asm__("" : "+r"(variable))

INLINE float *opaque(const float *pointer) {
    KEEP_IN_REGISTER(pointer);
    return (float *)pointer;
}

/* Addresses to prefetch are integers, because they run past the end of their arrays. */
INLINE void prefetch_near(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 3); // NOLINT(performance-no-int-to-ptr)
}

INLINE void prefetch_far(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}
