/* A template (see loops.c): a loop for each row of the scalar table, and the casts out of the lane. */

#ifdef IS_REAL
/* In float32, it has a shorter way than its definition. */
#define FORM(fn, float_form, integer_form) \
    (sizeof(T) == sizeof(float) && (fn) == SG_FN_SOFTPLUS ? vector_softplus((float)a) : (float_form))
#define real T
/* As sg_number_from_double. The signed form has no call, so it vectorises. */
#define TO_SIGNED \
    ((int64_t)(fabs(a) < (T)0x1p63 ? a : 0) | (a >= (T)0x1p63 ? INT64_MAX : 0) | \
     (a <= (T)-0x1p63 ? INT64_MIN : 0))
#define TO_UNSIGNED (fabs(a) < (T)0x1p63 ? (int64_t)a : sg_number_from_double(a, SG_UINT64).integer)
#else
#define FORM(fn, float_form, integer_form) (integer_form)
#define TO_SIGNED a
#define TO_UNSIGNED a
#endif

#ifdef IS_BOOL
#define RESULT(value) ((uint8_t)(value) != 0)
#else
#define RESULT(value) (value)
#endif

#define FIRST_OF_1 T
#define FIRST_OF_2 T
#define FIRST_OF_3 uint8_t
#define PREDICATE_true uint8_t
#define PREDICATE_false T

#define DEFINE(name, operand_count, predicate, float_form, integer_form) \
    static void OF_LANE(map_##name)(MAP_PARAMETERS) { \
        if (sizeof(T) == sizeof(float) && sleef_map(SG_FN_##name, y, as, bs, count)) return; \
        if (sizeof(T) == sizeof(float) && DENSE_LOOPS.function[SG_FN_##name]) { \
            DENSE_LOOPS.function[SG_FN_##name](y, as, bs, cs, count); \
            return; \
        } \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++) { \
            FIRST_OF_##operand_count a UNUSED = ((const FIRST_OF_##operand_count *)as)[i]; \
            T b UNUSED = ((const T *)bs)[i], c UNUSED = ((const T *)cs)[i]; \
            ((PREDICATE_##predicate *)y)[i] = RESULT(FORM(SG_FN_##name, float_form, integer_form)); \
        } \
    }
#define LIST(name, ...) [SG_FN_##name] = OF_LANE(map_##name),

/* One form serves signed and unsigned operands. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wsign-compare"
SG_SCALAR_FUNCTIONS(DEFINE) // NOLINT(misc-redundant-expression, bugprone-branch-clone)
#pragma GCC diagnostic pop
static sg_simd_map *const OF_LANE(functions)[SG_FN_COUNT] = {SG_SCALAR_FUNCTIONS(LIST)};

CONVERSION(OF_LANE(float_from), T, float, (double)a)
CONVERSION(OF_LANE(double_from), T, double, a)
CONVERSION(OF_LANE(signed_from), T, int64_t, TO_SIGNED)
CONVERSION(OF_LANE(unsigned_from), T, uint64_t, TO_UNSIGNED)
CONVERSION(OF_LANE(boolean_from), T, uint8_t, a != 0)

static sg_simd_map *const OF_LANE(casts)[SG_LANE_COUNT] = {
    OF_LANE(float_from),    OF_LANE(double_from),  OF_LANE(signed_from),
    OF_LANE(unsigned_from), OF_LANE(boolean_from),
};

#undef FORM
#undef real
#undef TO_SIGNED
#undef TO_UNSIGNED
#undef RESULT
