/* float32 functions without branches or calls, so that loops over them vectorise. The polynomials are minimax
 * fits. docs/cpu.md states their accuracy. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define SG_INLINE static inline __attribute__((always_inline, unused))

typedef union {
    float value;
    uint32_t bits;
} float_word;

SG_INLINE uint32_t bits_of(float value) {
    return (float_word){.value = value}.bits;
}

SG_INLINE float float_of(uint32_t bits) {
    return (float_word){.bits = bits}.value;
}

/* A conditional that the compiler cannot turn into a branch. */
SG_INLINE float pick(bool condition, float if_true, float if_false) {
    uint32_t mask = -(uint32_t)condition;
    return float_of((bits_of(if_true) & mask) | (bits_of(if_false) & ~mask));
}

SG_INLINE float horner(float x, const float *coefficients, int count) {
    float sum = coefficients[0];
#pragma GCC unroll 8
    for (int i = 1; i < count; i++) sum = sum * x + coefficients[i];
    return sum;
}

/* The highest power comes first. */
#define POLYNOMIAL(x, ...) \
    horner(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

/* ln 2 in two parts, of which the first has exact products with small integers. */
#define LN2_HIGH 0x1.62E4p-1F
#define LN2_LOW 1.42860682e-6F

/* (exp(r) - 1 - r) / r^2 */
static const float EXP_TAIL[] = {0.0013814558F, 0.00836873613F, 0.041668389F, 0.166665211F, 0.49999994F};

SG_INLINE float vector_exp(float x) {
    const float rounder = 0x1.8p23F + 254;
    /* A product that underflows is slow on some processors, and masked scores are common. */
    bool vanishes = x < -104;
    x = pick(vanishes, 0, x);
    x = pick(x > 89, 89, x);
    float shifted = x * 1.44269504F + rounder, n = shifted - rounder;
    float r = x - n * LN2_HIGH - n * LN2_LOW;
    float tail = horner(r, EXP_TAIL, sizeof EXP_TAIL / sizeof(float));
    /* 2^n as two factors, since it may lie outside float's range when the result does not. */
    uint32_t exponents = bits_of(shifted) & 0x1FFU, half = exponents / 2;
    return (r * r * tail + r + 1) * float_of(half << 23) *
           pick(vanishes, 0, float_of((exponents - half) << 23));
}

SG_INLINE float vector_expm1(float x) {
    const float rounder = 0x1.8p23F + 126;
    float bounded = pick(x < -20, -20, pick(x > 89, 89, x));
    /* Near zero n is 0, which also keeps 2^n - 1 and the rest from cancelling. */
    float shifted = pick(fabsf(x) < 0.5F, 0, bounded) * 1.44269504F + rounder, n = shifted - rounder;
    float r = bounded - n * LN2_HIGH - n * LN2_LOW;
    float tail = POLYNOMIAL(r, 1.F / 40320, 1.F / 5040, 1.F / 720, 1.F / 120, 1.F / 24, 1.F / 6, 0.5F);
    float half_power = float_of(bits_of(shifted) << 23);
    return pick(fabsf(x) < 0x1p-24F, x, 2 * (half_power * (r * r * tail + r) + (half_power - 0.5F)));
}

/* A polynomial for 2^r, with r from -0.5 to 0.5. */
static const float POWER_OF_TWO[] = {0.00132647355F, 0.00967151765F, 0.0555073395F,
                                     0.240222424F,   0.693147004F,   1};

/* For an x up to 127. What would be denormal is 0. */
SG_INLINE float vector_power_of_two(float x) {
    const float rounder = 0x1.8p23F + 127;
    float shifted = x + rounder, r = x - (shifted - rounder);
    float power = horner(r, POWER_OF_TWO, sizeof POWER_OF_TWO / sizeof(float));
    return pick(x < -126, 0, power * float_of(bits_of(shifted) << 23));
}

/* x is 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2. Returns f. */
SG_INLINE float split_near_one(float x, float *n) {
    const uint32_t root_half = 0x3F3504F3U;
    bool subnormal = x < 0x1p-126F;
    uint32_t above = bits_of(pick(subnormal, x * 0x1p24F, x)) - root_half;
    *n = (float)((int32_t)above >> 23) - pick(subnormal, 24, 0);
    return float_of((above & 0x7FFFFFU) + root_half) - 1;
}

SG_INLINE float vector_log(float x) {
    float n, f = split_near_one(x, &n);
    /* log(1 + f) = 2 atanh(s), and 2 s = f - s f. */
    float s = f / (2 + f), z = s * s;
    float tail = z * POLYNOMIAL(z, 0.29874599F, 0.399774432F, 0.666667759F);
    float result = n * LN2_HIGH + (f - (s * (f - tail) - n * LN2_LOW));
    result = pick(x < INFINITY, result, x);
    return pick(x < 0, NAN, pick(x == 0, -INFINITY, result));
}

/* The quotient puts back what rounding 1 + x has lost. */
SG_INLINE float vector_log1p(float x) {
    float sum = 1 + x, lost = pick((sum > 0) & (sum < 0x1p24F), (x - (sum - 1)) / sum, 0);
    return pick(sum == 1, x, vector_log(sum) + lost);
}

/* With t = exp(-|x|), log(1 + t) is 2 atanh(t / (2 + t)). */
SG_INLINE float vector_softplus(float x) {
    float t = vector_exp(-fabsf(x)), s = t / (2 + t), z = s * s;
    float tail = z * POLYNOMIAL(z, 2.F / 15, 2.F / 13, 2.F / 11, 2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3);
    return pick(x < 0, 0, x) + (t - s * (t - tail));
}

/* For a positive, finite x, to about twelve digits. */
SG_INLINE double precise_log(float x) {
    float n, f = split_near_one(x, &n);
    double s = f / (2.0 + f), z = s * s, sum = 0;
#pragma GCC unroll 8
    for (int power = 15; power > 0; power -= 2) sum = sum * z + 2.0 / power;
    return n * M_LN2 + s * sum;
}

/* For x within the logarithms of the floats, and somewhat beyond; likewise. */
SG_INLINE double precise_exp(double x) {
    const double rounder = 0x1.8p52 + 1023;
    union {
        double value;
        uint64_t bits;
    } scale = {x * M_LOG2E + rounder};
    double r = x - (scale.value - rounder) * M_LN2, sum = 1;
    scale.bits <<= 52;
#pragma GCC unroll 10
    for (int power = 10; power > 0; power--) sum = sum * (r * (1.0 / power)) + 1;
    return sum * scale.value;
}

/* Computed in double, so that a result that is a float comes out exactly. */
SG_INLINE float vector_pow(float x, float y) {
    float size = fabsf(x);
    double exponent = y * precise_log(size);
    float rough = pick((size > 0) & (size < INFINITY), (float)exponent, y * pick(size == 0, -INFINITY, size));
    float result =
        pick(fabsf(rough) < 120, (float)precise_exp(exponent), pick(rough < 0, 0, rough * INFINITY));
    bool whole = truncf(y) == y, odd = whole & (truncf(y / 2) != y / 2);
    result = pick((size == 1) & whole, 1, result);
    result = pick(odd, copysignf(result, x), result);
    result = pick((x < 0) & (size < INFINITY) & !whole, NAN, result);
    return pick((x == 1) | (y == 0), 1, result);
}

/* Computed in double, so that the logarithm of a power of the base is exact. */
SG_INLINE float log_times(double factor, float x) {
    return pick((x > 0) & (x < INFINITY), (float)(precise_log(x) * factor),
                pick(x == 0, -INFINITY, pick(x > 0, x, NAN)));
}

/* Where exp(|x|) would overflow, half of it is the product of two factors. */
SG_INLINE float vector_cosh(float x) {
    float size = fabsf(x), power = vector_exp(pick(size > 80, size / 2, size));
    return pick(size > 80, power / 2 * power, power / 2 + 0.5F / power);
}

SG_INLINE float vector_sinh(float x) {
    float size = fabsf(x), less_one = vector_expm1(pick(size > 80, size / 2, size));
    float result = pick(size > 80, less_one / 2 * less_one, (less_one + less_one / (less_one + 1)) / 2);
    return copysignf(result, x);
}

/* Where the square would overflow, both are log(2 x). */
SG_INLINE float vector_asinh(float x) {
    float size = fabsf(x), square = x * x;
    bool large = size > 0x1p26F;
    return copysignf(vector_log1p(size + pick(large, 0, square / (1 + sqrtf(1 + square)))) +
                         pick(large, (float)M_LN2, 0),
                     x);
}

SG_INLINE float vector_acosh(float x) {
    float above = x - 1;
    bool large = x > 0x1p26F;
    return pick(x < 1, NAN,
                vector_log1p(above + pick(large, 0, sqrtf(above * (x + 1)))) + pick(large, (float)M_LN2, 0));
}

SG_INLINE float vector_atanh(float x) {
    float size = fabsf(x);
    return pick(size > 1, NAN, copysignf(vector_log1p(2 * size / (1 - size)) / 2, x));
}

/* An infinity wins over a NaN. */
SG_INLINE float vector_hypot(float x, float y) {
    return pick((fabsf(x) == INFINITY) | (fabsf(y) == INFINITY), INFINITY,
                (float)__builtin_sqrt((double)x * x + (double)y * y));
}

/* Ties go away from zero. */
SG_INLINE float vector_round(float x) {
    return truncf(x + copysignf(0x1.FFFFFEp-2F, x));
}

SG_INLINE float vector_tanh(float x) {
    float size = fabsf(x), s = x * x;
    float tail = POLYNOMIAL(s, -0.00571703678F, 0.0206505787F, -0.0537434965F, 0.133314908F, -0.333332837F);
    return copysignf(pick(size < 0.625F, size * s * tail + size, 1 - 2 / (vector_exp(2 * size) + 1)), x);
}

SG_INLINE float vector_erf(float x) {
    float size = fabsf(x), beyond = pick(size > 4, 3, size - 1);
    float tail = POLYNOMIAL(x * x, 7.8891193e-05F, -0.000802084105F, 0.00518953521F, -0.0268544443F,
                            0.112836003F, -0.37612626F, 0.128379166F);
    float log_rest = POLYNOMIAL(beyond, 0.0001855749F, -0.00182616641F, 0.00989089627F, -0.0415006913F,
                                -0.84311831F, -2.6389668F, -1.84960556F);
    /* Without a fused multiply-add, a tiny size * tail would be flushed to zero. */
    float near_zero = pick(size < 0x1p-100F, size * 1.12837917F, size * tail + size);
    return copysignf(pick(size < 1, near_zero, 1 - vector_exp(log_rest)), x);
}
