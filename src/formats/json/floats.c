/* A float is nearly always decided by its first 16 decimals. Those are converted at once, so that no branch
 * depends on a number's length. The commas are found ahead, so that a number does not wait for the one
 * before. */
#include "formats/json/floats.h"

#ifdef __SSE2__

#include <emmintrin.h>
#include <float.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MOST_WHOLE_DIGITS = 7, USED_DECIMALS = 16, MOST_DECIMALS = 31 };
/* Three numbers of 17 digits fit into the window. A fixed count keeps the loop predictable. */
enum { WINDOW = 64, NUMBERS_PER_WINDOW = 3, LOOK_AHEAD = 1 + WINDOW + MOST_DECIMALS + 1 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static __m128i load(const void *at) {
    return _mm_loadu_si128(at);
}

static uint64_t mask_of_commas(const char *at) {
    return (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(load(at), _mm_set1_epi8(',')));
}

static uint32_t mask_of_non_digits(__m128i digits) {
    return (uint32_t)_mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x80 - 10)));
}

/* False unless there are `count` digits. `*fraction` is what the first 16 of them mean after a point. */
static bool read_decimals(const char *at, size_t count, double *fraction) {
    static const uint64_t ones_then_zeros[6] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    __m128i zero = _mm_set1_epi8('0'), digits = _mm_sub_epi8(load(at), zero);
    uint32_t others = mask_of_non_digits(digits) | mask_of_non_digits(_mm_sub_epi8(load(at + 16), zero))
                                                       << 16;
    if (count == 0 || count > MOST_DECIMALS || others << (32 - count)) return false;
    digits = _mm_and_si128(digits, load((const char *)ones_then_zeros + 32 - count));
    /* Neighbours are joined into numbers of 2, 4 and 8 digits. */
    digits = _mm_srli_epi16(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)), 8);
    digits = _mm_madd_epi16(digits, _mm_set1_epi32(1 << 16 | 100));
    digits = _mm_madd_epi16(_mm_packs_epi32(digits, digits), _mm_set1_epi32(1 << 16 | 10000));
    __m128d halves = _mm_mul_pd(_mm_cvtepi32_pd(digits), _mm_set_pd(1e-16, 1e-8));
    *fraction = halves[0] + halves[1];
    return true;
}

/* Between two floats. The margin covers four roundings and, from 2^-16 on, the decimals that were left out.
 */
static bool is_near_a_tie(double value) {
    enum { DROPPED_BITS = DBL_MANT_DIG - FLT_MANT_DIG, TIE = 1 << (DROPPED_BITS - 1), MARGIN = 1 << 15 };
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits - (TIE - MARGIN)) % (1 << DROPPED_BITS) <= UINT64_C(2) * MARGIN;
}

static bool read_float(const char *at, const char *comma, float *value) {
    static const float signs[] = {1, -1};
    at += *at == ' ';
    bool negative = *at == '-';
    at += negative;
    if (!is_digit(*at)) return false;
    int32_t whole = *at++ - '0';
    for (int i = 1; is_digit(*at) && whole && i < MOST_WHOLE_DIGITS; i++) whole = 10 * whole + (*at++ - '0');
    double fraction = 0;
    size_t decimals = at == comma ? 0 : (size_t)(comma - at - 1);
    if (at != comma && (*at != '.' || !read_decimals(at + 1, decimals, &fraction))) return false;
    double sum = whole + fraction;
    if (is_near_a_tie(sum) || (sum < 0x1p-16 && decimals > USED_DECIMALS)) return false;
    *value = (float)sum * signs[negative];
    return true;
}

size_t json_scan_floats(const char **at, const char *end, size_t most, float *values) {
    size_t count = 0;
    while (end - *at >= LOOK_AHEAD && **at == ',') {
        const char *window = *at + 1;
        uint64_t commas = mask_of_commas(window) | mask_of_commas(window + 16) << 16 |
                          mask_of_commas(window + 32) << 32 | mask_of_commas(window + 48) << 48;
        if (!commas) break;
        for (int i = 0; commas && i < NUMBERS_PER_WINDOW; i++, commas &= commas - 1, count++) {
            const char *comma = window + __builtin_ctzll(commas);
            if (count == most || !read_float(*at + 1, comma, &values[count])) return count;
            *at = comma;
        }
    }
    return count;
}

#else

size_t json_scan_floats(const char **at, const char *end, size_t most, float *values) {
    (void)at, (void)end, (void)most, (void)values;
    return 0;
}

#endif
