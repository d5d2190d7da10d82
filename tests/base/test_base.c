#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/layouts/scaled_rows.h"
#include "base/layouts/transposed.h"
#include "base/tensor.h"
#include "base/text/text.h"
#include "support/testing.h"

START_TEST(errors_gather_context) {
    sg_error *error = sg_error_context(sg_fail(SG_ERR_IO, "cut at byte %d", 7), "file '%s'", "a");
    ck_assert_str_eq(sg_error_message(error), "file 'a': cut at byte 7");
    ck_assert_int_eq(sg_error_code(error), SG_ERR_IO);
    sg_error_free(error);
    ck_assert_ptr_null(sg_error_context(NULL, "nothing"));
}
END_TEST

START_TEST(every_float16_survives_a_round_trip) {
    int changed = 0;
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        float value = sg_float16_to_float((uint16_t)bits);
        changed += !isnan(value) && sg_float_to_float16(value) != bits;
    }
    ck_assert_int_eq(changed, 0);
    ck_assert(sg_float16_to_float(0x3C00) == 1 && sg_float16_to_float(1) == 0x1p-24F);
}
END_TEST

START_TEST(narrow_floats_round_to_even) {
    ck_assert_int_eq(sg_float_to_float16(1 + 0x1p-11F), 0x3C00);
    ck_assert_int_eq(sg_float_to_float16(1 + 0x3p-11F), 0x3C02);
    ck_assert_int_eq(sg_float_to_float16(65519), 0x7BFF);
    ck_assert_int_eq(sg_float_to_float16(65520), 0x7C00);
    ck_assert_int_eq(sg_float_to_bfloat16(1 + 0x1p-8F), 0x3F80);
    ck_assert_int_eq(sg_float_to_bfloat16(1 + 0x3p-8F), 0x3F82);
}
END_TEST

START_TEST(casts_truncate_saturate_and_wrap) {
    ck_assert_int_eq(sg_number_from_double(-2.9, SG_INT32).integer, -2);
    ck_assert_int_eq(sg_number_from_double(300, SG_UINT8).integer, 44);
    ck_assert_int_eq(sg_number_from_double(1e30, SG_INT64).integer, INT64_MAX);
    ck_assert_int_eq(sg_number_from_double(NAN, SG_INT32).integer, 0);
    ck_assert_int_eq(sg_number_from_double(0.25, SG_BOOL).integer, 1);
}
END_TEST

START_TEST(sizes_are_checked) {
    sg_shape huge = SG_SHAPE(1LL << 40, 1LL << 40), partial = SG_SHAPE(2, SG_UNKNOWN);
    ck_assert_int_eq(sg_shape_count(&huge), SG_UNKNOWN);
    sg_dims_string text = sg_shape_text(&partial);
    ck_assert_str_eq(text.chars, "(2, ?)");
    sg_tensor *tensor;
    ASSERT_FAILS(sg_tensor_create(SG_FLOAT32, 2, huge.dim, &tensor), SG_ERR_LIMIT, "too large");
    ASSERT_FAILS(sg_tensor_create(SG_FLOAT32, 2, partial.dim, &tensor), SG_ERR_INVALID, "not fully known");
}
END_TEST

START_TEST(arena_and_text_grow) {
    sg_arena arena = {0};
    sg_text text = {0};
    const char *first = sg_arena_string(&arena, "kept");
    for (int i = 0; i < 1000; i++) {
        ck_assert_int_eq(SG_NEW(&arena, int64_t, i + 1)[i], 0);
        sg_text_add(&text, "%03d", i);
    }
    ck_assert_str_eq(first, "kept");
    ck_assert_str_eq(sg_text_chars(&text) + 2994, "998999");
    ck_assert_ptr_null(sg_arena_alloc(&arena, SIZE_MAX, 2));
    sg_text_release(&text);
    sg_arena_release(&arena);
}
END_TEST

START_TEST(dims_print_in_each_notation) {
    static const struct {
        int rank;
        const char *tuple, *option, *json;
    } cases[] = {{SG_UNKNOWN, "?", "unknown", "unknown"},
                 {0, "()", "scalar", "[]"},
                 {1, "(5,)", "5", "[5]"},
                 {3, "(5, ?, 0)", "5x?x0", "[5, -1, 0]"}};
    int64_t dims[100] = {5, SG_UNKNOWN, 0};
    for (size_t i = 0; i < SG_COUNT_OF(cases); i++) {
        sg_dims_string tuple = sg_dims_text(SG_DIMS_TUPLE, cases[i].rank, dims);
        sg_dims_string option = sg_dims_text(SG_DIMS_OPTION, cases[i].rank, dims);
        sg_dims_string json = sg_dims_text(SG_DIMS_JSON, cases[i].rank, dims);
        ck_assert_str_eq(tuple.chars, cases[i].tuple);
        ck_assert_str_eq(option.chars, cases[i].option);
        ck_assert_str_eq(json.chars, cases[i].json);
    }
    for (size_t i = 0; i < SG_COUNT_OF(dims); i++) dims[i] = INT64_MAX;
    sg_dims_string truncated = sg_dims_text(SG_DIMS_JSON, SG_COUNT_OF(dims), dims);
    ck_assert_uint_eq(strlen(truncated.chars), sizeof truncated.chars - 1);
}
END_TEST

START_TEST(a_matrix_is_transposed_where_it_lies) {
    static const int64_t shapes[][2] = {{4, 16}, {20, 48}, {7, 32}, {36, 21}};
    int64_t rows = shapes[_i][0], columns = shapes[_i][1];
    float values[1024];
    for (int i = 0; i < 1024; i++) values[i] = (float)i;
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_wrap(SG_FLOAT32, 2, shapes[_i], values, SG_MEMORY_HOST, &tensor));
    void *scratch = malloc(sg_transposing_bytes(tensor));
    ASSERT_OK(sg_tensor_transpose_bytes(tensor, scratch));
    for (int64_t i = 0; i < rows * columns; i++)
        ck_assert_int_eq((int64_t)values[i], i % rows * columns + i / rows);
    free(scratch);
    sg_tensor_free(tensor);
}
END_TEST

START_TEST(scaled_rows_come_back_bit_for_bit) {
    enum { ROWS = 48, LENGTH = 77 };
    static float original[ROWS][LENGTH], scaled[ROWS][LENGTH];
    static const float odd_values[] = {0, -0.0F, NAN, INFINITY, FLT_TRUE_MIN, FLT_MIN, FLT_MAX},
                       odd_scales[] = {0, -1e-38F, 1e38F};
    for (int r = 0; r < ROWS; r++) {
        float scale = r >= ROWS - 3 ? odd_scales[ROWS - 1 - r] : 3 * cosf((float)r);
        for (int i = 0; i < LENGTH; i++) {
            original[r][i] = r < 7 && i % 38 == r % 2 ? odd_values[r] : sinf((float)(r * LENGTH + i));
            scaled[r][i] = original[r][i] * scale;
        }
    }
    sg_scaled_rows *s;
    ASSERT_OK(sg_scaled_rows_create(original[0], scaled[0], ROWS, LENGTH, &s));
    ck_assert_ptr_nonnull(s);
    fesetround(FE_UPWARD);
    sg_scaled_rows_undo(s, scaled[0]);
    fesetround(FE_TONEAREST);
    ck_assert_mem_eq(scaled, original, sizeof original);
    sg_scaled_rows_free(s);

    for (int i = 0; i < ROWS * LENGTH; i++) scaled[i / LENGTH][i % LENGTH] += 1;
    ASSERT_OK(sg_scaled_rows_create(original[0], scaled[0], ROWS, LENGTH, &s));
    ck_assert_ptr_null(s);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, scaled_rows_come_back_bit_for_bit);
    tcase_add_loop_test(tests, a_matrix_is_transposed_where_it_lies, 0, 4);
    tcase_add_test(tests, dims_print_in_each_notation);
    tcase_add_test(tests, errors_gather_context);
    tcase_add_test(tests, every_float16_survives_a_round_trip);
    tcase_add_test(tests, narrow_floats_round_to_even);
    tcase_add_test(tests, casts_truncate_saturate_and_wrap);
    tcase_add_test(tests, sizes_are_checked);
    tcase_add_test(tests, arena_and_text_grow);
}
