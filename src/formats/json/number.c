/* Reals are computed in a wider type than the one asked for. Where the error of that could change the result,
 * which is rare, the C library decides, on text without a decimal point, so that no locale applies. */
#include "formats/json/number.h"

#include <endian.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECADE(tens) \
    1e##tens##0, 1e##tens##1, 1e##tens##2, 1e##tens##3, 1e##tens##4, 1e##tens##5, 1e##tens##6, 1e##tens##7, \
        1e##tens##8, 1e##tens##9
static const double powers_of_ten[] = {DECADE(0), DECADE(1), DECADE(2), DECADE(3),
                                       DECADE(4), DECADE(5), DECADE(6)};
enum { LARGEST_POWER = 69, LARGEST_EXACT_POWER = 22 };
/* No tie between two doubles has more significant digits than this. */
enum { DECIDING_DIGITS = 768 };

static double scale(double value, int64_t exponent) {
    return exponent < 0 ? value / powers_of_ten[-exponent] : value * powers_of_ten[exponent];
}

static bool is_digit(const char *at, const char *end) {
    return at < end && *at >= '0' && *at <= '9';
}

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The digits that 8 bytes start with, all at once. Returns their number. */
static inline unsigned leading_digits(const char *at, uint64_t *value) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word = le64toh(word) ^ EACH_BYTE('0');
    uint64_t others = (word | (word + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80);
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
    word = word << 4 * (8 - count) << 4 * (8 - count);
    /* Neighbours are joined into numbers of 2, 4 and 8 digits. */
    word = (10 * word + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (100 * word + (word >> 16)) & 0x0000FFFF0000FFFF;
    *value = (10000 * word + (word >> 32)) & 0xFFFFFFFF;
    return count;
}

/* Counts the digits that did not fit in `*dropped`. */
__attribute__((always_inline)) static inline const char *scan_digits(const char *at, const char *end,
                                                                     json_number *number, int64_t *dropped) {
    static const uint32_t shifts[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    while (end - at >= 8 && !*dropped) {
        uint64_t part, longer;
        unsigned count = leading_digits(at, &part);
        if (__builtin_mul_overflow(number->digits, shifts[count], &longer) ||
            __builtin_add_overflow(longer, part, &longer))
            break;
        number->digits = longer;
        if (count < 8) return at + count;
        at += 8;
    }
    for (; is_digit(at, end); at++) {
        unsigned digit = (unsigned)(*at - '0');
        if (!*dropped && number->digits <= (UINT64_MAX - digit) / 10) {
            number->digits = 10 * number->digits + digit;
        } else {
            ++*dropped;
            number->cut |= digit != 0;
        }
    }
    return at;
}

bool number_scan(const char *at, const char *end, json_number *number) {
    *number = (json_number){.text = at, .negative = at < end && *at == '-'};
    at += number->negative;
    if (!is_digit(at, end) || (*at == '0' && is_digit(at + 1, end))) return false;
    int64_t dropped = 0;
    if (is_digit(at + 1, end))
        at = scan_digits(at, end, number, &dropped);
    else
        number->digits = (uint64_t)(*at++ - '0');
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = scan_digits(fraction, end, number, &dropped);
        if (at == fraction) return false;
        number->exponent = fraction - at;
    }
    number->exponent += dropped;
    if (at < end && (*at == 'e' || *at == 'E')) {
        bool negative = ++at < end && *at == '-';
        if (negative || (at < end && *at == '+')) at++;
        if (!is_digit(at, end)) return false;
        int64_t written = 0;
        for (; is_digit(at, end); at++)
            if (written < INT64_MAX / 100) written = 10 * written + (*at - '0');
        number->exponent += negative ? -written : written;
    }
    number->end = at;
    return true;
}

typedef struct spelling {
    char chars[DECIDING_DIGITS + 2 + NUMBER_CHARS];
} spelling;

/* The magnitude as digits and an exponent. A final 1 stands for all that is left out. */
static const char *spell(const json_number *number, spelling *out) {
    int64_t count = 0, exponent = number->exponent;
    for (const char *at = number->text; at < number->end && *at != 'e' && *at != 'E'; at++) {
        if (!is_digit(at, number->end) || (count == 0 && *at == '0')) continue;
        if (count < DECIDING_DIGITS)
            out->chars[count++] = *at;
        else if (count == DECIDING_DIGITS && *at != '0')
            out->chars[count++] = '1';
    }
    for (uint64_t rest = number->digits; rest; rest /= 10) exponent++;
    if (count == 0) return "0";
    snprintf(out->chars + count, NUMBER_CHARS, "e%" PRId64, exponent - count);
    return out->chars;
}

static double magnitude_as_double(const json_number *number) {
    int64_t size = llabs(number->exponent);
    if (size <= LARGEST_EXACT_POWER && !number->cut) {
        if (number->digits <= UINT64_C(1) << DBL_MANT_DIG)
            return scale((double)number->digits, number->exponent);
        long double digits = number->digits, power = powers_of_ten[size];
        long double value = number->exponent < 0 ? digits / power : digits * power;
        double low = (double)(value * (1 - 8 * LDBL_EPSILON));
        if (low == (double)(value * (1 + 8 * LDBL_EPSILON))) return low;
    }
    spelling text;
    return strtod(spell(number, &text), NULL);
}

static float magnitude_as_float(const json_number *number) {
    if (llabs(number->exponent) <= LARGEST_POWER) {
        double value = scale((double)number->digits, number->exponent);
        float low = (float)(value * (1 - 4 * DBL_EPSILON));
        if (low == (float)(value * (1 + 4 * DBL_EPSILON))) return low;
    }
    spelling text;
    return strtof(spell(number, &text), NULL);
}

double number_to_double(const json_number *number) {
    return copysign(magnitude_as_double(number), -(int)number->negative);
}

float number_to_float(const json_number *number) {
    return copysignf(magnitude_as_float(number), (float)-(int)number->negative);
}

bool number_to_magnitude(const json_number *number, uint64_t *magnitude) {
    uint64_t value = number->digits;
    for (int64_t exponent = number->exponent; exponent > 0 && value; exponent--)
        if (__builtin_mul_overflow(value, 10, &value)) return false;
    for (int64_t exponent = number->exponent; exponent < 0 && value; exponent++, value /= 10)
        if (value % 10) return false;
    *magnitude = value;
    return !number->cut;
}

size_t number_format_integer(uint64_t magnitude, bool negative, char *out) {
    size_t length = 1 + negative;
    for (uint64_t rest = magnitude; rest >= 10; rest /= 10) length++;
    out[0] = '-';
    for (size_t i = length; i > negative; magnitude /= 10) out[--i] = (char)('0' + magnitude % 10);
    return length;
}

/* digits * 10^exponent, with an exponent only if it is very large or small. */
static size_t format_decimal(uint64_t digits, int exponent, bool negative, char *out) {
    enum { MOST_WHOLE_DIGITS = 16, MOST_LEADING_ZEROS = 3 };
    bool is_rounded = exponent > 0; /* without an exponent, it would read as an exact integer */
    char text[NUMBER_CHARS], *at = out;
    if (negative) *at++ = '-';
    if (digits == 0) { /* many readers take -0 for an integer, and lose the sign */
        at = mempcpy(at, "0.0", negative ? 3 : 1);
        return (size_t)(at - out);
    }
    for (; digits % 10 == 0; digits /= 10) exponent++;
    int count = (int)number_format_integer(digits, false, text), point = count + exponent;
    bool scientific = is_rounded || point > MOST_WHOLE_DIGITS || point < -MOST_LEADING_ZEROS;
    int before_point = scientific ? 1 : point;
    if (before_point <= 0) at = mempcpy(at, "0.000", (size_t)(2 - before_point));
    for (int i = 0; i < count || i < before_point; i++) {
        if (i && i == before_point) *at++ = '.';
        *at++ = (char)(i < count ? text[i] : '0');
    }
    if (scientific) {
        *at++ = 'e';
        at += number_format_integer((uint64_t)abs(point - 1), point < 1, at);
    }
    return (size_t)(at - out);
}

size_t number_format_float(float value, char *out) {
    float size = fabsf(value);
    if (size < 0x1p32f && size == (float)(uint32_t)size)
        return format_decimal((uint32_t)size, 0, signbit(value), out);
    uint32_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits--;
    float below;
    memcpy(&below, &bits, sizeof below);
    /* Scaled to 9 or 10 whole digits, at least one whole number lies between the ties on either side. The
     * margin covers the error of scaling, and that of a reader who goes through a double. */
    static const double log10_of_2 = 0.30102999566398120, margin = 1e-3;
    int exponent = (int)floor(ilogbf(size) * log10_of_2) - 8;
    double middle = scale(size, -exponent), reach = scale(((double)size - below) / 2, -exponent) - margin;
    uint64_t low = (uint64_t)(middle - reach), high = (uint64_t)(middle + reach);
    int dropped = 0;
    for (; high / 10 > low / 10; low /= 10, high /= 10) dropped++;
    return format_decimal((uint64_t)llrint(scale(middle, -dropped)), exponent + dropped, signbit(value), out);
}

size_t number_format_double(double value, char *out) {
    double size = fabs(value);
    if (size < 0x1p53 && size == (double)(uint64_t)size)
        return format_decimal((uint64_t)size, 0, signbit(value), out);
    for (int count = DBL_DIG;; count++) {
        char text[2 * NUMBER_CHARS], *at = text;
        snprintf(text, sizeof text, "%.*e", count - 1, size);
        uint64_t digits = 0;
        for (; *at != 'e'; at++)
            if (is_digit(at, at + 1)) digits = 10 * digits + (uint64_t)(*at - '0');
        size_t length =
            format_decimal(digits, (int)strtol(at + 1, NULL, 10) - (count - 1), signbit(value), out);
        json_number back;
        if (count == DBL_DECIMAL_DIG ||
            (number_scan(out, out + length, &back) && number_to_double(&back) == value))
            return length;
    }
}
