#include <math.h>

#include "support/testing.h"

static sg_error *convert_one(sg_dtype from, const void *value, sg_dtype to, void *result) {
    sg_tensor *given, *converted;
    ASSERT_OK(sg_tensor_wrap(from, 0, NULL, (void *)value, SG_MEMORY_HOST, &given));
    sg_error *error = sg_tensor_convert(given, to, &converted);
    if (!error) memcpy(result, sg_tensor_data(converted), sg_dtype_size(to));
    sg_tensor_free(converted);
    sg_tensor_free(given);
    return error;
}

#define BECOMES(from, from_type, value, to, to_type, wanted) \
    do { \
        to_type result = 0; \
        ASSERT_OK(convert_one(from, &(from_type){value}, to, &result)); \
        ck_assert(result == (wanted)); \
    } while (0)
#define REFUSED(from, from_type, value, to, shown) \
    ASSERT_FAILS(convert_one(from, &(from_type){value}, to, &(uint64_t){0}), SG_ERR_INVALID, shown)

START_TEST(reals_are_rounded_but_do_not_overflow) {
    BECOMES(SG_FLOAT64, double, 0.1, SG_FLOAT32, float, 0.1F);
    BECOMES(SG_FLOAT64, double, -INFINITY, SG_FLOAT32, float, -INFINITY);
    BECOMES(SG_FLOAT32, float, 65519, SG_FLOAT16, uint16_t, 0x7BFF);
    REFUSED(SG_FLOAT32, float, 65520, SG_FLOAT16, "65520");
}

START_TEST(integers_do_not_change) {
    BECOMES(SG_INT64, int64_t, 1 << 24, SG_FLOAT32, float, 0x1p24F);
    BECOMES(SG_INT64, int64_t, INT64_MIN, SG_FLOAT32, float, -0x1p63F);
    BECOMES(SG_UINT64, uint64_t, INT64_MAX, SG_INT64, int64_t, INT64_MAX);
    BECOMES(SG_INT32, int32_t, 1, SG_BOOL, uint8_t, 1);
    REFUSED(SG_INT64, int64_t, (1 << 24) + 1, SG_FLOAT32, "16777217");
    REFUSED(SG_INT64, int64_t, INT64_MAX, SG_FLOAT64, "9223372036854775807");
    REFUSED(SG_UINT64, uint64_t, UINT64_MAX, SG_FLOAT64, "18446744073709551615");
    REFUSED(SG_UINT64, uint64_t, UINT64_MAX, SG_INT64, "18446744073709551615");
    REFUSED(SG_INT8, int8_t, -1, SG_UINT64, "-1");
    REFUSED(SG_INT32, int32_t, 256, SG_UINT8, "256");
    REFUSED(SG_INT32, int32_t, 2, SG_BOOL, "bool");
}

START_TEST(only_whole_reals_become_integers) {
    BECOMES(SG_FLOAT64, double, -3, SG_INT8, int8_t, -3);
    BECOMES(SG_FLOAT64, double, 0x1p63, SG_UINT64, uint64_t, (uint64_t)1 << 63);
    REFUSED(SG_FLOAT64, double, 0x1p63, SG_INT64, "int64");
    REFUSED(SG_FLOAT64, double, 1.5, SG_INT32, "1.5");
    REFUSED(SG_FLOAT32, float, NAN, SG_INT32, "nan");
    REFUSED(SG_FLOAT32, float, 1, SG_STRING, "string");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, reals_are_rounded_but_do_not_overflow);
    tcase_add_test(tests, integers_do_not_change);
    tcase_add_test(tests, only_whole_reals_become_integers);
}
