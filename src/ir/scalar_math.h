/* The sg_ functions that the scalar table's forms call. Valid as C and as CUDA, and so without includes: in
 * C, include <tgmath.h> or <math.h> first. Pure functions.
 *
 * Evaluate an integer form with operands of their own type, or widened to 64 bits (unsigned for uint64), and
 * convert its result to the dtype, which wraps it. */
#ifndef SG_IR_SCALAR_MATH_H
#define SG_IR_SCALAR_MATH_H

#ifdef __CUDACC__
#define SG_SHARED_FUNCTION static __device__ inline
#else
#define SG_SHARED_FUNCTION static inline
#endif

/* Stands for a form that does not exist; the verifier sees to it that none is evaluated. */
#define SG_NO_FORM 0

typedef unsigned long long sg_bits64;

#define sg_wrapping_add(a, b) ((sg_bits64)(a) + (sg_bits64)(b))
#define sg_wrapping_sub(a, b) ((sg_bits64)(a) - (sg_bits64)(b))
#define sg_wrapping_mul(a, b) ((sg_bits64)(a) * (sg_bits64)(b))

/* Of the operand's type after promotion; narrower unsigned values are right as signed ones. */
#define SG_HAS_UNSIGNED_TYPE(a) ((0 ? (a) : 0) - 1 > 0)
#define sg_truncating_div(a, b) sg_divide_bits(a, b, SG_HAS_UNSIGNED_TYPE(a))
#define sg_floor_mod(a, b) sg_floor_mod_bits(a, b, SG_HAS_UNSIGNED_TYPE(a))
#define sg_integer_pow(a, b) sg_pow_bits(a, b, SG_HAS_UNSIGNED_TYPE(a))

SG_SHARED_FUNCTION sg_bits64 sg_divide_bits(sg_bits64 a, sg_bits64 b, int is_unsigned) {
    if (b == 0) return 0;
    if (is_unsigned) return a / b;
    return (long long)b == -1 ? 0 - a : (sg_bits64)((long long)a / (long long)b);
}

SG_SHARED_FUNCTION sg_bits64 sg_floor_mod_bits(sg_bits64 a, sg_bits64 b, int is_unsigned) {
    if (b == 0) return 0;
    if (is_unsigned) return a % b;
    long long divisor = (long long)b, rest = divisor == -1 ? 0 : (long long)a % divisor;
    return (sg_bits64)(rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest);
}

/* A negative power is truncated like a quotient. */
SG_SHARED_FUNCTION sg_bits64 sg_pow_bits(sg_bits64 base, sg_bits64 exponent, int is_unsigned) {
    if (!is_unsigned && (long long)exponent < 0 && base != 1 && (long long)base != -1) return 0;
    sg_bits64 power = 1;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1) power *= base;
        base *= base;
    }
    return power;
}

/* The top 53 bits of SplitMix64's output for this state. */
SG_SHARED_FUNCTION sg_bits64 sg_scramble(sg_bits64 bits) {
    bits += 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
    return (bits ^ (bits >> 31)) >> 11;
}

SG_SHARED_FUNCTION double sg_floor_mod_real(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Winitzki's estimate, refined by Halley's method; near 1 the residual comes from erfc, which keeps its
 * digits there. */
SG_SHARED_FUNCTION double sg_erfinv(double y) {
    double size = fabs(y), log_rest = log1p(-size * size);
    if (size == 1) return -log_rest * y;
    double middle = 4.330746750799873 + log_rest / 2, product = -log_rest / 0.147;
    double x = sqrt(product / (sqrt(middle * middle + product) + middle));
    for (int i = 0; i < 3; i++) {
        double residual = size < 0.5 ? erf(x) - size : (1 - size) - erfc(x);
        x -= residual / (1.1283791670955126 * exp(-x * x) + x * residual);
    }
    return copysign(x, y);
}

SG_SHARED_FUNCTION double sg_log_gamma(double a) {
#ifdef __CUDACC__
    return lgamma(a);
#else
    int sign; /* lgamma would store it in a global */
    return lgamma_r(a, &sign);
#endif
}

#endif
