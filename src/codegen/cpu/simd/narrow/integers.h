/* Vectors of integers for narrow_loops.c. All that differs between instruction sets is here. */
#pragma once

#include <string.h>

#include "codegen/cpu/simd/layers/vectors.h"
#include "codegen/cpu/simd/narrow/narrow.h"

#if defined(__AVX512VNNI__)
#define INTEGERS(name) _mm512_##name
#define VNNI ""
typedef __m512i native;
#elif defined(__AVX2__)
#define INTEGERS(name) _mm256_##name
typedef __m256i native;
#ifdef __AVXVNNI__
#define VNNI "%{vex%} "
#endif
#elif defined(__SSE2__)
#include <emmintrin.h>
#define INTEGERS(name) _mm_##name
typedef __m128i native;
#endif

#ifdef VNNI
enum { DEPTH = 4 };
typedef uint8_t staged;
#else
enum { DEPTH = 2 };
typedef uint16_t staged;
#endif
enum { VECTOR_BYTES = 4 * LANES, BLOCK_WIDTH = SG_BLOCK_VECTORS * LANES };

/* Unsigned, so that sums wrap. */
typedef uint32_t words __attribute__((vector_size(4 * SG_LANES)));
typedef uint16_t halves __attribute__((vector_size(4 * SG_LANES)));
typedef uint8_t bytes __attribute__((vector_size(4 * SG_LANES)));
typedef words unaligned_words __attribute__((aligned(1), may_alias));

INLINE words load_words(const void *from) {
    return *(const unaligned_words *)from;
}

INLINE void store_words(void *to, words x) {
    *(unaligned_words *)to = x;
}

INLINE words splat_word(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word + (words){0};
}

INLINE vector to_floats(words x) {
    return __builtin_convertvector((lane_mask)x, vector);
}

/* Each of these reads as many elements as its result has. */
#if SG_LANES == 16
#define LOAD_HALF _mm256_loadu_si256
#define LOAD_QUARTER _mm_loadu_si128
#elif SG_LANES == 8
#define LOAD_HALF _mm_loadu_si128
#define LOAD_QUARTER _mm_loadl_epi64
#endif
// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-signed-char-misuse): the arguments are types
#ifdef LOAD_HALF
#define WIDENING(name, Result, Element, instruction, load) \
    INLINE Result name(const void *from) { \
        return (Result)INTEGERS(instruction)(load(from)); \
    }
#else
#define WIDENING(name, Result, Element, instruction, load) \
    INLINE Result name(const void *from) { \
        Result x; \
        for (size_t i = 0; i < sizeof x / sizeof x[0]; i++) x[i] = ((const Element *)from)[i]; \
        return x; \
    }
#endif
WIDENING(words_of_uint8, words, uint8_t, cvtepu8_epi32, LOAD_QUARTER)
WIDENING(words_of_int8, words, int8_t, cvtepi8_epi32, LOAD_QUARTER)
WIDENING(words_of_uint16, words, uint16_t, cvtepu16_epi32, LOAD_HALF)
WIDENING(halves_of_uint8, halves, uint8_t, cvtepu8_epi16, LOAD_HALF)
WIDENING(halves_of_int8, halves, int8_t, cvtepi8_epi16, LOAD_HALF)
// NOLINTEND(bugprone-macro-parentheses, bugprone-signed-char-misuse)

INLINE vector floats_of_float16(const void *from) {
#ifdef LOAD_HALF
    return INTEGERS(cvtph_ps)(LOAD_HALF(from));
#else
    vector x;
    for (int i = 0; i < LANES; i++) x[i] = sg_float16_to_float(((const uint16_t *)from)[i]);
    return x;
#endif
}

/* Adds the products of each lane's two signed halves. Written out for the same reason as multiply_add. */
INLINE words add_wide_products(words sum, words x, words w) {
#if defined(VNNI)
    __asm__(VNNI "vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
#elif defined(__AVX2__)
    words products;
    __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+x"(sum), "=&x"(products) : "x"(x), "x"(w));
#elif defined(INTEGERS)
    sum += (words)INTEGERS(madd_epi16)((native)x, (native)w);
#else
    sum += (words)((lane_mask)(x << 16) >> 16) * (words)((lane_mask)(w << 16) >> 16) +
           (words)((lane_mask)x >> 16) * (words)((lane_mask)w >> 16);
#endif
    return sum;
}

/* Adds the products of each lane's DEPTH activations and weights. */
INLINE words add_products(words sum, words x, words w) {
#ifdef VNNI
    __asm__(VNNI "vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
    return sum;
#else
    return add_wide_products(sum, x, w);
#endif
}

/* One step's weights, which are stored as bytes. */
INLINE words load_weights(const char *from) {
    return DEPTH == 4 ? load_words(from) : (words)halves_of_int8(from);
}

INLINE words first_sums_at(const sg_first_sums *first, int64_t column) {
    words sums = first->offsets ? load_words(first->offsets + column) : (words){0};
    return first->weight_sums ? sums - (uint32_t)first->zero * load_words(first->weight_sums + column) : sums;
}

INLINE vector round_to_even(vector x) {
#if SG_LANES == 16
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#elif SG_LANES == 8
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#else
    for (int i = 0; i < LANES; i++) x[i] = __builtin_rintf(x[i]);
    return x;
#endif
}

INLINE bytes larger_bytes(bytes a, bytes b) {
#ifdef INTEGERS
    return (bytes)INTEGERS(max_epu8)((native)a, (native)b);
#else
    return (a & (bytes)(a > b)) | (b & ~(bytes)(a > b));
#endif
}

/* rint(x) + zero of four vectors, in order, and clamped to 0 to 255. Each x must be below 2^31. */
INLINE bytes round_to_bytes(const vector x[4], int16_t zero) {
#ifdef INTEGERS
    native pairs[2];
    UNROLLED for (int i = 0; i < 2; i++) {
        pairs[i] =
            INTEGERS(packs_epi32)(INTEGERS(cvtps_epi32)(x[2 * i]), INTEGERS(cvtps_epi32)(x[2 * i + 1]));
        if (!__builtin_constant_p(zero) || zero)
            pairs[i] = INTEGERS(adds_epi16)(pairs[i], INTEGERS(set1_epi16)(zero));
    }
    native packed = INTEGERS(packus_epi16)(pairs[0], pairs[1]);
    /* Packing works within each 16 bytes. */
#if SG_LANES == 16
    packed = _mm512_permutexvar_epi32((native)(words){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
                                      packed);
#elif SG_LANES == 8
    packed = _mm256_permutevar8x32_epi32(packed, (native)(words){0, 4, 1, 5, 2, 6, 3, 7});
#endif
    return (bytes)packed;
#else
    bytes packed;
    for (int i = 0; i < VECTOR_BYTES; i++)
        packed[i] = (uint8_t)__builtin_fminf(
            __builtin_fmaxf(__builtin_rintf(x[i / LANES][i % LANES]) + (float)zero, 0), UINT8_MAX);
    return packed;
#endif
}

/* These move `count` bytes, or a whole vector if that is fewer. */
INLINE bytes load_bytes(const void *from, int64_t count) {
    if (count >= VECTOR_BYTES) return (bytes)load_words(from);
#if SG_LANES == 16
    return (bytes)_mm512_maskz_loadu_epi8(((__mmask64)1 << count) - 1, from);
#else
    bytes x = {0};
    memcpy(&x, from, (size_t)count);
    return x;
#endif
}

INLINE void store_bytes(void *to, bytes x, int64_t count) {
    if (count >= VECTOR_BYTES) {
        store_words(to, (words)x);
        return;
    }
#if SG_LANES == 16
    _mm512_mask_storeu_epi8(to, ((__mmask64)1 << count) - 1, (native)x);
#else
    const char *from = (const char *)&x;
    int64_t at = 0;
    UNROLLED for (int64_t part = VECTOR_BYTES / 2; part > 0; part /= 2) {
        if (!(count & part)) continue;
        memcpy((char *)to + at, from + at, (size_t)part);
        at += part;
    }
#endif
}

/* Word i of the four results has byte i of each of DEPTH vectors. Without VNNI those fill 16 bits each. */
INLINE void interleave_bytes(words result[4], const bytes rows[DEPTH]) {
#ifdef INTEGERS
    native x[DEPTH];
    UNROLLED for (int i = 0; i < DEPTH; i++) {
        /* Unpacking works within each 16 bytes. */
#if SG_LANES == 16
        x[i] = _mm512_permutexvar_epi32((native)(words){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
                                        (native)rows[i]);
#elif SG_LANES == 8
        x[i] = _mm256_permutevar8x32_epi32((native)rows[i], (native)(words){0, 2, 4, 6, 1, 3, 5, 7});
#else
        x[i] = (native)rows[i];
#endif
    }
    native first[] = {INTEGERS(unpacklo_epi8)(x[0], x[1]), INTEGERS(unpackhi_epi8)(x[0], x[1])};
#ifdef VNNI
    native second[] = {INTEGERS(unpacklo_epi8)(x[2], x[3]), INTEGERS(unpackhi_epi8)(x[2], x[3])};
    UNROLLED for (int i = 0; i < 2; i++) {
        result[2 * i] = (words)INTEGERS(unpacklo_epi16)(first[i], second[i]);
        result[2 * i + 1] = (words)INTEGERS(unpackhi_epi16)(first[i], second[i]);
    }
#else
    UNROLLED for (int i = 0; i < 2; i++) {
        result[2 * i] = (words)INTEGERS(unpacklo_epi8)(first[i], (native){0});
        result[2 * i + 1] = (words)INTEGERS(unpackhi_epi8)(first[i], (native){0});
    }
#endif
#else
    staged terms[DEPTH * VECTOR_BYTES];
    for (int i = 0; i < DEPTH * VECTOR_BYTES; i++) terms[i] = rows[i % DEPTH][i / DEPTH];
    memcpy(result, terms, sizeof terms);
#endif
}
