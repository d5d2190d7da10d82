/* Primitives that work along axes or by indices. */
#include <math.h>

#include "harness.h"

static const sg_shape shapes[] = {
    {1, {1}},          {1, {70001}},       {2, {3, 2500}}, {2, {2500, 3}},
    {3, {7, 33, 300}}, {4, {2, 40, 9, 5}}, {3, {4, 1, 6}},
};
enum { SHAPES = SG_COUNT_OF(shapes) };

static sg_value some_input(sg_dtype dtype, sg_shape shape) {
    return random_between(0, 1) ? input(dtype, shape) : strided_input(dtype, shape);
}

static int some_axis(const sg_shape *shape) {
    return (int)random_between(0, shape->rank - 1);
}

static void sprinkle(double value, int count) {
    for (int i = 0; i < count; i++)
        sg_tensor_set(latest_input(), random_between(0, sg_tensor_count(latest_input()) - 1), value);
}

START_TEST(reductions_match) {
    for (int trial = 0; trial < (_i == 0 ? 4 : 1) * SHAPES; trial++) {
        begin();
        sg_shape shape = shapes[trial % SHAPES];
        sg_value x = some_input(all_dtypes[_i], shape);
        if (trial % 3 == 2) sprinkle(NAN, 2);
        sg_axes axes = (sg_axes)random_between(1, SG_ALL_AXES(shape.rank));
        int axis = some_axis(&shape);
        sg_value results[] = {
            sg_reduce(b, SG_REDUCE_SUM, x, axes),     sg_reduce(b, SG_REDUCE_MAX, x, axes),
            sg_reduce(b, SG_REDUCE_MIN, x, axes),     sg_arg_reduce(b, SG_REDUCE_MAX, x, axis),
            sg_arg_reduce(b, SG_REDUCE_MIN, x, axis), sg_scan(b, x, axis),
        };
        check_all(results, SG_COUNT_OF(results));
    }
    begin();
    sg_value x = strided_input(all_dtypes[_i], SG_SHAPE(20, 4, 5));
    check_all((sg_value[]){sg_reduce(b, SG_REDUCE_PRODUCT, x, 2), sg_reduce(b, SG_REDUCE_PRODUCT, x, 6)}, 2);
}
END_TEST

START_TEST(reductions_of_nothing_and_of_infinities_match) {
    begin();
    sg_value empty = input(all_dtypes[_i], SG_SHAPE(3, 0, 2));
    sg_value low = input_of(all_dtypes[_i], SG_SHAPE(2), (double[]){-INFINITY, -INFINITY}), results[5];
    for (sg_reduction kind = SG_REDUCE_SUM; kind <= SG_REDUCE_MIN; kind++)
        results[kind] = sg_reduce(b, kind, empty, 2);
    results[4] = sg_reduce(b, SG_REDUCE_MAX, low, 1);
    check_all(results, 5);
}
END_TEST

START_TEST(sorting_is_stable_and_keeps_the_first) {
    for (int trial = 0; trial < SHAPES; trial++) {
        begin();
        sg_shape shape = shapes[trial];
        sg_value x = some_input(all_dtypes[_i], shape), results[8];
        const double odd[] = {NAN, -NAN, 0, -0.0, INFINITY, -INFINITY};
        for (size_t i = 0; i < SG_COUNT_OF(odd); i++) sprinkle(odd[i], 3);
        int axis = some_axis(&shape);
        int64_t length = shape.dim[axis], counts[] = {length, 1, sg_min(length, 5), sg_ceil_div(length, 7)};
        for (int i = 0; i < 4; i++) {
            sg_sorted sorted = sg_sort(b, x, axis, random_between(0, 1), counts[i]);
            results[2 * i] = sorted.values;
            results[2 * i + 1] = sorted.positions;
        }
        const char *steps = check_all(results, 8);
        if (length > 2) ASSERT_RAN(steps, "top-k");
    }
}
END_TEST

START_TEST(softmax_and_normalisation_match) {
    for (int trial = 0; trial < 2 * SHAPES; trial++) {
        begin();
        sg_shape shape = shapes[trial % SHAPES];
        sg_value x = some_input(all_dtypes[_i], shape);
        sg_value results[] = {sg_softmax(b, x, some_axis(&shape), false),
                              sg_softmax(b, x, some_axis(&shape), true),
                              sg_normalize(b, x, (sg_axes)random_between(1, SG_ALL_AXES(shape.rank)), 1e-5)};
        check_all(results, SG_COUNT_OF(results));
    }
}
END_TEST

START_TEST(softmax_takes_huge_masked_and_missing_values) {
    begin();
    sg_value x = input_in(SG_FLOAT32, SG_SHAPE(40, 500), 1000, 1020);
    sprinkle(-INFINITY, 500);
    sg_tensor_set(latest_input(), 700, NAN);
    for (int i = 0; i < 500; i++) sg_tensor_set(latest_input(), i, -INFINITY);
    check(sg_softmax(b, x, 1, _i));
}
END_TEST

START_TEST(layer_normalisation_takes_its_scale_and_shift) {
    begin();
    sg_shape row = SG_SHAPE(768);
    sg_value y = sg_normalize(b, input_in(SG_FLOAT32, SG_SHAPE(2, 16, 768), 5, 8), SG_AXIS(2), 1e-12);
    if (_i & 1) y = sg_mul(b, y, weight(SG_FLOAT32, row, 1));
    if (_i & 2) y = sg_add(b, y, weight(SG_FLOAT32, _i & 4 ? SG_SHAPE(16, 1) : row, 1));
    const char *steps = check(y);
    ASSERT_RAN(steps, "layer norm");
    ck_assert_int_eq(strstr(steps, "map") != NULL, _i >= 6);
}
END_TEST

START_TEST(long_rows_normalise_exactly_around_a_large_mean) {
    for (int odd = 0; odd < 2; odd++) {
        begin();
        sg_value x = input_in(SG_FLOAT32, SG_SHAPE(2, 100 + odd, 100 + odd), 1000, 1001);
        ck_assert_str_eq(check(sg_normalize(b, x, SG_AXIS(1) | SG_AXIS(2), 1e-12)), odd ? "rows" : "moments");
    }
}
END_TEST

START_TEST(gather_clamps_and_scatter_skips) {
    for (int trial = 0; trial < SHAPES; trial++) {
        begin();
        sg_dtype dtype = all_dtypes[_i], index_dtype = trial % 2 ? SG_INT32 : SG_INT64;
        sg_shape shape = shapes[trial], each = shape;
        int axis = some_axis(&shape);
        double beyond = (double)shape.dim[axis] + 2;
        each.dim[axis] = 11;
        sg_value x = some_input(dtype, shape), update = some_input(dtype, each);
        sg_value index = input_in(index_dtype, each, -2, beyond),
                 rows = input_in(index_dtype, SG_SHAPE(11), -2, beyond);
        sg_value results[] = {sg_gather(b, x, index, axis), sg_take(b, x, rows, axis),
                              sg_scatter(b, x, index, update, axis),
                              sg_scatter(b, x, sg_along_axis(b, rows, x, axis), update, axis)};
        check_all(results, SG_COUNT_OF(results));
    }
}
END_TEST

START_TEST(suppression_matches) {
    for (int trial = 0; trial < 12; trial++) {
        begin();
        sg_shape each = SG_SHAPE(3, 400);
        sg_dtype dtype = all_dtypes[trial % 3];
        sg_value corners = sg_unary(b, SG_FN_FLOOR, input_in(dtype, SG_SHAPE(3, 400, 2), 0, 20));
        sprinkle(NAN, 3);
        sg_value sizes = sg_unary(b, SG_FN_FLOOR, input_in(dtype, SG_SHAPE(3, 400, 2), -1, 12));
        sg_value boxes = sg_concat(b, (sg_value[]){corners, sg_add(b, corners, sizes)}, 2, 2);
        sg_value classes = input_in(trial % 2 ? SG_INT32 : SG_FLOAT32, each, -1, 3);
        sprinkle(NAN, 20);
        if (trial % 2 == 0) classes = sg_unary(b, SG_FN_TRUNC, classes);
        sg_nms_attrs attrs = {trial < 8 ? 0.25 : 0, trial & 2, trial & 1, trial & 4 ? 10 : 0};
        ASSERT_RAN(check(sg_nms(b, boxes, strided_input(SG_BOOL, each), classes, &attrs)), "nms");
    }
}
END_TEST

/* The values have a large mean, and the slices of columns are uneven. */
START_TEST(channels_last_data_is_normalised_where_it_lies) {
    static const int64_t groups[] = {530, 4, 9}, members[] = {1, 6, 70};
    begin();
    sg_value x = input_in(SG_FLOAT32, SG_SHAPE(2, 5, 3, groups[_i % 3], members[_i % 3]), 1000, 1004);
    sg_value y = _i < 3 ? sg_normalize(b, x, SG_AXIS(1) | SG_AXIS(2) | SG_AXIS(4), 1e-5)
                        : sg_softmax(b, x, 1, _i == 4);
    ck_assert_str_eq(check(y), _i < 3 ? "moments" : "columns");
}
END_TEST

/* Threads divide the rows of one image. The last case has differences that float32 cannot hold. */
START_TEST(large_groups_are_normalised_with_their_epilogue) {
    begin();
    sg_shape shape = SG_SHAPE(1 + _i % 2, 37, 32, 24);
    sg_value x = _i < 4 ? input_in(SG_FLOAT32, shape, 100, 104) : input_in(SG_FLOAT32, shape, 2e38, 3e38);
    if (_i == 4) sg_tensor_set(latest_input(), 50, -3e38);
    sg_value y = sg_normalize(b, x, SG_AXIS(1) | SG_AXIS(2) | (_i & 2 ? SG_AXIS(3) : 0), 1e-5);
    y = sg_add(b, sg_mul(b, y, sg_along_axis(b, weight(SG_FLOAT32, SG_SHAPE(24), 1), y, 3)),
               input(SG_FLOAT32, shape));
    ck_assert_str_eq(check(y), "moments");
}
END_TEST

START_TEST(pooling_over_a_whole_image_is_a_reduction) {
    begin();
    sg_value x = sg_move_axis(b, input_in(SG_FLOAT32, SG_SHAPE(1, 17, 19, 300), 1, 2), 3, 1);
    ASSERT_RAN(check(sg_pool(b, x, &(sg_pool_attrs){{2, {17, 19}, {1, 1}, {1, 1}}, (sg_pool_kind)_i})),
               "reduce");
}
END_TEST

/* Tiles of the reduction and pieces of the map then run along the pixels. */
START_TEST(groups_of_a_few_channels_that_lie_last_match) {
    begin();
    sg_value x = input(all_dtypes[_i], SG_SHAPE(2, 1100, 3, 5));
    sg_value sum = sg_reduce(b, SG_REDUCE_SUM, x, SG_AXIS(1) | SG_AXIS(3));
    sg_value most = sg_reduce(b, SG_REDUCE_MAX, x, SG_AXIS(1) | SG_AXIS(3));
    check_all((sg_value[]){sum, most, sg_binary(b, SG_FN_EQUAL, x, most)}, 3);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, large_groups_are_normalised_with_their_epilogue, 0, 5);
    tcase_add_loop_test(tests, pooling_over_a_whole_image_is_a_reduction, 0, 4);
    tcase_add_loop_test(tests, groups_of_a_few_channels_that_lie_last_match, 0, SG_COUNT_OF(all_dtypes));
    tcase_add_loop_test(tests, channels_last_data_is_normalised_where_it_lies, 0, 5);
    tcase_add_loop_test(tests, reductions_match, 0, SG_COUNT_OF(all_dtypes));
    tcase_add_loop_test(tests, reductions_of_nothing_and_of_infinities_match, 0, SG_COUNT_OF(all_dtypes));
    tcase_add_loop_test(tests, sorting_is_stable_and_keeps_the_first, 0, SG_COUNT_OF(all_dtypes));
    tcase_add_loop_test(tests, softmax_and_normalisation_match, 0, 4);
    tcase_add_loop_test(tests, softmax_takes_huge_masked_and_missing_values, 0, 2);
    tcase_add_loop_test(tests, layer_normalisation_takes_its_scale_and_shift, 0, 8);
    tcase_add_test(tests, long_rows_normalise_exactly_around_a_large_mean);
    tcase_add_loop_test(tests, gather_clamps_and_scatter_skips, 0, SG_COUNT_OF(all_dtypes));
    tcase_add_test(tests, suppression_matches);
}
