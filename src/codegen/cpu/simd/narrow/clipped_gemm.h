/* Products of clipped activations, for AVX2 without VNNI. vpmaddubsw multiplies twice as many terms as
 * vpmaddwd, but adds them in 16 bits. The activations are clipped so that eight products always fit those,
 * and what was cut off is multiplied apart. Part of narrow_loops.c. */
#pragma once

#include "codegen/cpu/simd/narrow/integers.h"

enum {
    GROUP_STEPS = SG_CLIPPED_GROUP / SG_WORD_BYTES,
    STEP_BYTES = SG_CLIPPED_WIDTH * SG_WORD_BYTES,
    GROUP_BYTES = GROUP_STEPS * STEP_BYTES
};

INLINE __m256i load_vector(const char *from) {
    return (__m256i)load_words(from);
}

static int largest_code(const char *panels, int64_t size) {
    const __m256i ones = _mm256_set1_epi8(1), zero = _mm256_setzero_si256();
    __m256i most = zero;
    for (const char *group = panels; group < panels + size; group += GROUP_BYTES)
        for (int at = 0; at < STEP_BYTES; at += VECTOR_BYTES) {
            __m256i positive = zero, negative = zero;
            UNROLLED for (int step = 0; step < GROUP_STEPS; step++) {
                __m256i w = load_vector(group + step * STEP_BYTES + at);
                positive = _mm256_add_epi16(positive, _mm256_maddubs_epi16(ones, _mm256_max_epi8(w, zero)));
                negative = _mm256_sub_epi16(negative, _mm256_maddubs_epi16(ones, _mm256_min_epi8(w, zero)));
            }
            most = _mm256_max_epi16(most, _mm256_max_epi16(positive, negative));
        }
    int64_t largest = 1;
    for (int i = 0; i < 2 * LANES; i++) largest = sg_max(largest, ((halves)most)[i]);
    return (int)sg_min(INT16_MAX / largest, UINT8_MAX);
}

static bool clip_row(sg_clipped_rows *band, int64_t row, const uint8_t *from, uint8_t flip, uint8_t base) {
    const __m256i lowest = _mm256_set1_epi8((char)base),
                  highest = _mm256_set1_epi8((char)(base + band->largest));
    const int64_t terms = band->terms, group_bytes = band->rows * SG_CLIPPED_GROUP;
    char *to = band->codes + row * SG_CLIPPED_GROUP;
    for (int64_t at = 0; at < terms; at += VECTOR_BYTES, to += 2 * group_bytes) {
        __m256i x = (__m256i)(load_bytes(from + at, terms - at) ^ flip);
        __m256i kept = _mm256_min_epu8(_mm256_max_epu8(x, lowest), highest),
                codes = _mm256_sub_epi8(kept, lowest);
        _mm256_storeu2_m128i((__m128i *)(to + group_bytes), (__m128i *)to, codes);
        uint32_t cut = ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(x, kept));
        if (terms - at < VECTOR_BYTES) cut &= (1U << (terms - at)) - 1;
        if (cut && band->excess_count + VECTOR_BYTES > band->excess_capacity) return false;
        for (; cut; cut &= cut - 1) {
            int64_t term = at + __builtin_ctz(cut), code = (from[term] ^ flip) - base;
            uint32_t excess = (uint16_t)(code < 0 ? code : code - band->largest);
            band->excesses[band->excess_count++] =
                (sg_excess){(int32_t)row, (int32_t)(term / SG_WORD_BYTES * STEP_BYTES),
                            1U << term % SG_WORD_BYTES * 8, excess | excess << 16};
        }
    }
    return true;
}

/* One group's weights stay in registers while the rows pass. */
INLINE void add_group(int32_t *sums, const char *codes, int64_t rows, const char *weights) {
    __m256i w[GROUP_STEPS][2], ones = _mm256_set1_epi16(1);
    UNROLLED for (int i = 0; i < 2 * GROUP_STEPS; i++) w[i / 2][i % 2] =
        load_vector(weights + i * VECTOR_BYTES);
#pragma GCC unroll 2
    for (const char *end = codes + rows * SG_CLIPPED_GROUP; codes != end;
         codes += SG_CLIPPED_GROUP, sums += BLOCK_WIDTH) {
        __m256i pairs[2];
        UNROLLED for (int step = 0; step < GROUP_STEPS; step++) {
            __m256i x = (__m256i)splat_word(codes + step * SG_WORD_BYTES);
            UNROLLED for (int v = 0; v < 2; v++) {
                __m256i products = _mm256_maddubs_epi16(x, w[step][v]);
                pairs[v] = step ? _mm256_add_epi16(pairs[v], products) : products;
            }
        }
        UNROLLED for (int v = 0; v < 2; v++) store_words(
            sums + v * LANES, load_words(sums + v * LANES) + (words)_mm256_madd_epi16(pairs[v], ones));
    }
}

INLINE void add_excess(int32_t *sums, const sg_excess *e, const char *panels, int64_t panel_bytes,
                       int vectors) {
    __m256i selector = (__m256i)splat_word(&e->selector), factors = (__m256i)splat_word(&e->factors);
    sums += (int64_t)e->row * BLOCK_WIDTH;
    panels += e->step_offset;
    UNROLLED for (int v = 0; v < vectors; v++) {
        __m256i w =
            _mm256_maddubs_epi16(selector, load_vector(panels + v / 2 * panel_bytes + v % 2 * VECTOR_BYTES));
        store_words(sums + v * LANES, load_words(sums + v * LANES) + (words)_mm256_madd_epi16(w, factors));
    }
}

INLINE void multiply_clipped_as(const sg_clipped_rows *band, const char *panels, const sg_first_sums *first,
                                int32_t *sums, int vectors) {
    enum { AHEAD = 8 * GROUP_BYTES };
    const int64_t rows = band->rows, groups = sg_ceil_div(band->terms, SG_CLIPPED_GROUP),
                  count = band->excess_count;
    words start[SG_BLOCK_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) start[v] = first_sums_at(first, v * LANES);
    for (int64_t i = 0; i < rows; i++)
        UNROLLED for (int v = 0; v < vectors; v++) store_words(sums + i * BLOCK_WIDTH + v * LANES, start[v]);
    const char *weights = panels, *codes = band->codes;
    for (int column = 0; column < vectors * LANES; column += SG_CLIPPED_WIDTH)
        for (int64_t group = 0; group < groups; group++, weights += GROUP_BYTES) {
            UNROLLED for (int at = 0; at < GROUP_BYTES; at += LINE_BYTES)
                prefetch_near((uintptr_t)(weights + at) + AHEAD);
            add_group(sums + column, codes + group * rows * SG_CLIPPED_GROUP, rows, weights);
        }
    /* Neighbours in the list share a row, and would wait for each other's sums. */
    const sg_excess *excesses = band->excesses;
    for (int64_t i = 0; i < count / 2; i++) {
        add_excess(sums, &excesses[i], panels, groups * GROUP_BYTES, vectors);
        add_excess(sums, &excesses[i + count / 2], panels, groups * GROUP_BYTES, vectors);
    }
    if (count % 2) add_excess(sums, &excesses[count - 1], panels, groups * GROUP_BYTES, vectors);
}

static void multiply_clipped(const sg_clipped_rows *band, const char *panels, const sg_first_sums *first,
                             const sg_sums *sums) {
    if (sums->n > SG_CLIPPED_WIDTH)
        multiply_clipped_as(band, panels, first, sums->data, SG_BLOCK_VECTORS);
    else
        multiply_clipped_as(band, panels, first, sums->data, 2);
}

static void widen_terms(char *to, const char *panels, int64_t size) {
    for (const char *step = panels; step < panels + size; step += STEP_BYTES, to += 2 * STEP_BYTES)
        UNROLLED for (int at = 0; at < STEP_BYTES; at += VECTOR_BYTES) {
            __m256i w = load_vector(step + at), even = _mm256_srai_epi16(_mm256_slli_epi16(w, 8), 8),
                    odd = _mm256_srai_epi16(w, 8);
            store_words(to + at, (words)_mm256_blend_epi16(even, _mm256_slli_epi32(odd, 16), 0xAA));
            store_words(to + STEP_BYTES + at,
                        (words)_mm256_blend_epi16(_mm256_srli_epi32(even, 16), odd, 0xAA));
        }
}

static const sg_clipped_loops clipped_loops = {largest_code, clip_row, multiply_clipped, widen_terms};
