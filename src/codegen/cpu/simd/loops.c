/* Instantiates the loop templates for every lane. The build compiles this file once per instruction set,
 * which it names in SG_ISA. */

#include <string.h>
#include <tgmath.h>

#include "codegen/cpu/simd/dense/dense.h"
#include "codegen/cpu/simd/elementary.h"
#include "codegen/cpu/simd/simd.h"
#include "codegen/cpu/simd/sleef_maps.h"
#include "ir/scalar_math.h"

#include "codegen/cpu/simd/move.h"
#include "codegen/cpu/simd/storage.h"
#include "ir/sampling.h"

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

#define JOIN_NOW(a, b) a##_##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define DENSE_LOOPS JOIN(sg_dense_loops, SG_ISA)
#define QUOTE_NOW(name) #name
#define QUOTE(name) QUOTE_NOW(name)

/* Each template is written over these, which lane.h undefines at its end:
 * LANE, the suffix of its functions; T, the type; RING, T with wrapping arithmetic; TOTAL, the type of long
 * sums; IS_REAL; IS_BOOL. */
#define OF_LANE(name) JOIN(name, LANE)

#define LANE signed
#define T int64_t
#define RING uint64_t
#define TOTAL int64_t
#include "codegen/cpu/simd/lane.h"

#define LANE unsigned
#define T uint64_t
#define RING uint64_t
#define TOTAL uint64_t
#include "codegen/cpu/simd/lane.h" // NOLINT(readability-duplicate-include)

#define LANE boolean
#define T uint8_t
#define IS_BOOL
#include "codegen/cpu/simd/lane.h" // NOLINT(readability-duplicate-include)

#define LANE double
#define T double
#define RING double
#define TOTAL double
#define IS_REAL
#include "codegen/cpu/simd/lane.h" // NOLINT(readability-duplicate-include)

/* From here on, the scalar table's forms reach the functions that vectorise. */
#undef exp
#define exp(x) vector_exp(x)
#undef expm1
#define expm1(x) vector_expm1(x)
#undef log
#define log(x) vector_log(x)
#undef log1p
#define log1p(x) vector_log1p(x)
#undef log2
#define log2(x) log_times(M_LOG2E, x)
#undef log10
#define log10(x) log_times(M_LOG10E, x)
#undef pow
#define pow(x, y) vector_pow(x, y)
#undef hypot
#define hypot(x, y) vector_hypot(x, y)
#undef sinh
#define sinh(x) vector_sinh(x)
#undef cosh
#define cosh(x) vector_cosh(x)
#undef tanh
#define tanh(x) vector_tanh(x)
#undef asinh
#define asinh(x) vector_asinh(x)
#undef acosh
#define acosh(x) vector_acosh(x)
#undef atanh
#define atanh(x) vector_atanh(x)
#undef erf
#define erf(x) vector_erf(x)
#undef round
#define round(x) vector_round(x)

#define LANE float
#define T float
#define RING float
#define TOTAL double
#define IS_REAL
#include "codegen/cpu/simd/lane.h" // NOLINT(readability-duplicate-include)

#include "codegen/cpu/simd/columns.h"

static void scaled_difference(void *y, const void *as, const void *bs, const void *cs, int64_t count) {
    const float *a = as, *b = bs, *c = cs;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) ((float *)y)[i] = (a[i] - b[i]) * c[i];
}

#define CONVERSIONS(verb) \
    { \
        [SG_FLOAT16] = verb##_float16, [SG_BFLOAT16] = verb##_bfloat16, [SG_INT8] = verb##_int8, \
        [SG_INT16] = verb##_int16, [SG_INT32] = verb##_int32, [SG_UINT8] = verb##_uint8, \
        [SG_UINT16] = verb##_uint16, [SG_UINT32] = verb##_uint32, \
    }

const sg_simd JOIN(sg_simd, SG_ISA) = {
    .name = QUOTE(SG_ISA),
    .function = {functions_float, functions_double, functions_signed, functions_unsigned, functions_boolean},
    .scaled_difference = scaled_difference,
    .softmax_columns = softmax_columns,
    .add_moments = add_moments,
    .cast = {casts_float, casts_double, casts_signed, casts_unsigned, casts_boolean},
    .widen = CONVERSIONS(widen),
    .narrow = CONVERSIONS(narrow),
    .to_float = {[SG_INT8] = int8_to_float, [SG_UINT8] = uint8_to_float},
    .from_float = {[SG_INT8] = float_to_byte, [SG_UINT8] = float_to_byte},
    .move = move,
    .numeric = {&numeric_float, &numeric_double, &numeric_signed, &numeric_unsigned},
    .real = {&real_float, &real_double},
    .dense = &DENSE_LOOPS,
    .layers = &JOIN(sg_layer_loops, SG_ISA),
};
