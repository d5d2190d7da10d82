/* Layers of every dtype, against the reference interpreter. */
#include "layers.h"

static sg_window random_window(int rank, bool dilates) {
    sg_window window = {rank};
    for (int i = 0; i < rank; i++) {
        window.size[i] = random_between(1, 3);
        window.stride[i] = random_between(1, 3);
        window.dilation[i] = dilates ? random_between(1, 2) : 1;
        window.pad_begin[i] = random_between(0, 2);
        window.pad_end[i] = random_between(0, 2);
    }
    return window;
}

static sg_shape random_images(int rank, int64_t channels) {
    sg_shape shape = {2 + rank, {random_between(1, 2), channels}};
    for (int i = 0; i < rank; i++) shape.dim[2 + i] = random_between(5, rank == 1 ? 90 : rank == 2 ? 17 : 7);
    return shape;
}

START_TEST(convolutions_match) {
    sg_dtype dtype = all_dtypes[_i / 2];
    bool transposed = _i % 2;
    int trials = dtype == SG_FLOAT32 ? 90 : 15, by_taps = 0;
    for (int trial = 0; trial < trials; trial++) {
        begin();
        const int64_t forms[][3] = {{1, 16, 24}, {1, 3, 17}, {2, 8, 16}, {19, 1, 1}, {3, 1, 2}};
        const int64_t *form = forms[trial % 5], groups = form[0], inputs = form[1], outputs = form[2];
        int rank = 1 + trial % 3;
        sg_conv_attrs attrs = {random_window(rank, true), groups};
        if (transposed && trial % 4 == 0) attrs.window.pad_end[0] = -1;
        sg_shape shape = {2 + rank,
                          {groups * (transposed ? inputs : outputs), transposed ? outputs : inputs}};
        for (int i = 0; i < rank; i++) shape.dim[2 + i] = attrs.window.size[i];
        sg_value x = strided_input(dtype, random_images(rank, groups * inputs));
        sg_value w = trial % 7 == 6 ? strided_input(dtype, shape) : weight(dtype, shape, 1);
        sg_value y = (transposed ? sg_deconv : sg_conv)(b, x, w, &attrs);
        by_taps += strstr(check(sg_add(b, y, per_channel(y))), "by taps") != NULL;
    }
    ck_assert_int_eq(by_taps, dtype == SG_FLOAT64 ? trials : trials / 7);
}
END_TEST

START_TEST(pooling_matches) {
    for (int trial = 0; trial < (_i == 0 ? 72 : 12); trial++) {
        begin();
        int rank = 1 + trial % 3;
        sg_pool_attrs attrs = {random_window(rank, false), (sg_pool_kind)(trial % 4)};
        for (int i = 0; trial >= 12 && i < rank; i++) attrs.window.size[i] = 3;
        check(sg_pool(b, strided_input(all_dtypes[_i], random_images(rank, random_between(1, 70))), &attrs));
    }
}
END_TEST

START_TEST(pooling_to_few_pixels_is_shared_by_channels) {
    begin();
    sg_pool_attrs attrs = {{2, {30, 30}, {1, 1}, {1, 1}}, _i ? SG_POOL_MAX : SG_POOL_MEAN};
    ASSERT_RAN(check(sg_pool(b, input_in(SG_FLOAT32, SG_SHAPE(1, 150, 30, 31), 0, 2), &attrs)), "pool");
}
END_TEST

START_TEST(matrix_products_match) {
    sg_dtype dtype = all_dtypes[_i];
    const int64_t sizes[][3] = {{1, 1, 1},    {1, 300, 70},  {3, 17, 130}, {13, 5, 1},  {200, 33, 19},
                                {7, 600, 40}, {35, 64, 290}, {5, 0, 6},    {64, 96, 48}};
    for (size_t trial = 0; trial < SG_COUNT_OF(sizes); trial++) {
        int64_t m = sizes[trial][0], k = sizes[trial][1], n = sizes[trial][2];
        begin();
        sg_value x = input(dtype, SG_SHAPE(m, k)), batch = strided_input(dtype, SG_SHAPE(2, 1, m, k));
        sg_value results[] = {
            sg_matmul(b, x, input(dtype, SG_SHAPE(k, n))),
            sg_matmul(b, x, sg_swap_axes(b, input(dtype, SG_SHAPE(n, k)), 0, 1)),
            sg_add(b, sg_matmul(b, x, sg_swap_axes(b, weight(dtype, SG_SHAPE(n, k), 3), 0, 1)),
                   weight(dtype, SG_SHAPE(n), 3)),
            sg_matmul(b, batch, strided_input(dtype, SG_SHAPE(1, 2, k, n))),
            sg_matmul(b, batch, weight(dtype, SG_SHAPE(1, 2, k, n), 3)),
        };
        check_all(results, SG_COUNT_OF(results));
    }
}
END_TEST

START_TEST(a_large_product_of_two_inputs_matches) {
    begin();
    sg_value x = input(SG_FLOAT32, SG_SHAPE(330, 330)), w = input(SG_FLOAT32, SG_SHAPE(330, 330));
    ASSERT_RAN(check(relu(sg_matmul(b, x, _i ? sg_swap_axes(b, w, 0, 1) : w))), "gemm");
}
END_TEST

enum { EPILOGUES = 17 };

static sg_value epilogue(int which, sg_value y) {
    sg_shape shape = sg_shape_of(b, y);
    switch (which) {
    case 0: return relu(y);
    case 1: return sg_clamp(b, y, -0.5, 1);
    case 2: return sg_with_scalar(b, SG_FN_MIN, relu(y), 0.75);
    case 3: return leaky(y, sg_scalar_like(b, y, 0.1));
    case 4: return sg_unary(b, SG_FN_GELU, y);
    case 5: return sg_unary(b, SG_FN_TANH, y);
    case 6: return sg_unary(b, SG_FN_SIGMOID, y);
    case 7: return sg_mul(b, y, sg_unary(b, SG_FN_SIGMOID, y));
    case 8:
        return sg_sub(b, sg_scalar_like(b, y, 2), sg_with_scalar(b, SG_FN_DIV, sg_unary(b, SG_FN_ABS, y), 3));
    case 9: return relu(sg_add(b, sg_mul(b, relu(y), per_channel(y)), per_channel(y)));
    case 10: return sg_mul(b, relu(y), input(SG_FLOAT32, SG_SCALAR_SHAPE));
    case 11: return leaky(y, per_channel(y));
    case 12: return sg_unary(b, SG_FN_SIN, relu(y));
    case 13: return sg_mul(b, y, sg_clamp(b, sg_with_scalar(b, SG_FN_ADD, y, 3), 0, 6));
    case 14: return sg_sub(b, strided_input(SG_FLOAT32, shape), relu(y));
    case 15: return sg_clamp(b, y, 1, -1);
    default: return sg_select(b, input(SG_BOOL, shape), relu(y), y);
    }
}

START_TEST(a_product_in_onednn_takes_any_epilogue) {
    kernels_under_test = SG_KERNELS_ONEDNN;
    begin();
    sg_value y =
        sg_matmul(b, input(SG_FLOAT32, SG_SHAPE(2, 10, 256)), weight(SG_FLOAT32, SG_SHAPE(2, 256, 260), 0.1));
    const char *steps = check(epilogue(_i, y));
    ASSERT_RAN(steps, "onednn");
    ck_assert_msg(!strstr(steps, "map"), "%s", steps);
}
END_TEST

START_TEST(a_dense_layer_takes_any_epilogue) {
    begin();
    int64_t depth = _i % 2 ? 63 : 15, rows = _i % 2 ? 7 : 400;
    sg_value y =
        sg_matmul(b, input(SG_FLOAT32, SG_SHAPE(rows, depth)), weight(SG_FLOAT32, SG_SHAPE(depth, 50), 0.2));
    ASSERT_RAN(check(epilogue(_i / 2, y)), _i % 2 ? "dense panels" : "dense packed");
}
END_TEST

/* Each kind has its own loops, with its own handling of the channels that fill no vector. */
START_TEST(pointwise_depthwise_and_first_layers_take_residuals_and_post_ops) {
    for (int trial = 0; trial < 24; trial++) {
        begin();
        int64_t channels = _i == 2 ? random_between(1, 3) : random_between(5, 150);
        int64_t filters = _i == 1 ? channels : random_between(5, 70), stride = random_between(1, 2);
        sg_shape shape =
            SG_SHAPE(random_between(1, 2), channels, random_between(7, 19), random_between(7, 19));
        sg_value x = input(SG_FLOAT32, shape), shortcut = conv_layer(x, filters, 1, stride, 1);
        sg_value y =
            conv_layer(x, filters, _i ? 1 + 2 * random_between(1, 3) : 1, stride, _i == 1 ? channels : 1);
        if (trial % 3 == 1) y = relu(y);
        if (trial % 3 < 2) y = sg_add(b, y, shortcut);
        y = trial % 2 ? leaky(y, per_channel(y)) : epilogue(trial / 2 % EPILOGUES, y);
        check(sg_reverse(b, y, SG_AXIS(2)));
    }
}
END_TEST

START_TEST(a_residual_may_be_overwritten_whatever_the_kernel) {
    begin();
    sg_value x = input(all_dtypes[_i % 3], _i / 3 % 2 ? SG_SHAPE(1, 2, 3, 3) : SG_SHAPE(2, 16, 9, 9));
    int64_t channels = sg_dim_of(b, x, 1);
    sg_value first = relu(conv_layer(x, channels, 1, 1, 1));
    sg_value own_input = sg_add(b, conv_layer(first, channels, 3, 1, 1), first);
    sg_value inner = relu(conv_layer(own_input, channels, 3, 1, 1));
    sg_value sum = sg_add(b, conv_layer(inner, channels, 3, 1, 1), own_input);
    check(sg_reduce(b, SG_REDUCE_MAX, _i / 6 ? sg_mul(b, sum, own_input) : relu(sum), SG_AXIS(3)));
}
END_TEST

/* From and to planes and channels-last, larger and smaller. A NaN reaches only the results that weigh it. */
START_TEST(resizing_takes_any_layouts) {
    begin();
    sg_value x = input(SG_FLOAT32, _i & 1 ? SG_SHAPE(2, 9, 11, 21) : SG_SHAPE(2, 21, 9, 11));
    sg_tensor_set(latest_input(), 700, NAN);
    if (_i & 1) x = sg_move_axis(b, x, 3, 1);
    sg_value y = _i & 4 ? sg_resample(b, x, 4, 5, &(sg_resample_attrs){{2.25, 2.2}, {0.6, 0.6}})
                        : sg_resample(b, x, 36, 22, &(sg_resample_attrs){{0.25, 0.5}});
    if (_i & 2) y = sg_move_axis(b, sg_concat(b, (sg_value[]){y, sg_unary(b, SG_FN_ABS, y)}, 2, 1), 1, 3);
    ASSERT_RAN(check(y), "bilinear");
}
END_TEST

START_TEST(resampling_and_region_pooling_match) {
    sg_dtype dtype = all_dtypes[_i];
    const double regions[] = {0, 2,  3,  20, 17, 1,  -9, -4, 8, 60, 1, 10.3, 7.7, 10.4, 7.9, 2, 0,   0, 9, 9,
                              0, 90, 90, 99, 99, -1, 1,  1,  5, 5,  0, 12,   9,   3,    2,   1, NAN, 0, 7, 7};
    const sg_roi_attrs forms[] = {{SG_ROI_MAX, 0.5},
                                  {SG_ROI_MEAN, 0.5, .groups = {3, 3}},
                                  {SG_ROI_ALIGN, 0.5, 0, 2},
                                  {SG_ROI_ALIGN, 0.25, 0.5, 0, {3, 3}}};
    begin();
    sg_value x = strided_input(dtype, SG_SHAPE(2, 99, 13, 16)),
             rois = input_of(dtype, SG_SHAPE(8, 5), regions);
    sg_value results[6] = {sg_resample(b, x, 29, 7, &(sg_resample_attrs){{13.0 / 29, 16.0 / 7}, {-0.3, 0.6}}),
                           sg_resample(b, x, 25, 31, &(sg_resample_attrs){{0.5, 0.5}})};
    for (int i = 0; i < 4; i++) results[2 + i] = sg_roi_pool(b, x, rois, 3, 3, &forms[i]);
    check_all(results, SG_COUNT_OF(results));
}
END_TEST

START_TEST(recurrent_layers_match) {
    sg_dtype dtype = all_dtypes[_i / 4];
    for (int form = 0; form < 16; form++) {
        sg_rnn_attrs attrs = {(sg_rnn_cell)(_i % 4), .reverse = (form / 2 + _i / 4) % 2};
        bool lstm = attrs.cell == SG_RNN_LSTM, projects = lstm && form & 1, large = form % 5 == 0;
        int64_t steps = form == 7 ? 0 : 5, batch = large ? 17 : random_between(1, 3), inputs = 11,
                units = large ? 70 : 9;
        int64_t outputs = projects ? units - 4 : units, width = sg_rnn_gate_count(attrs.cell) * units;
        if (lstm && form & 2) attrs = (sg_rnn_attrs){attrs.cell, attrs.reverse, true, form & 4, -0.25, 0.5};
        begin();

        sg_value x[SG_RNN_INPUT_COUNT], results[3];
        for (int i = 0; i < SG_RNN_INPUT_COUNT; i++) x[i] = SG_NO_VALUE;
        x[SG_RNN_X] = strided_input(dtype, SG_SHAPE(steps, batch, form & 4 ? width : inputs));
        if (attrs.clips_nan && steps > 0) sg_tensor_set(latest_input(), 1, NAN);
        if (!(form & 4))
            x[SG_RNN_INPUT_WEIGHT] = form & 2 ? input_in(dtype, SG_SHAPE(width, inputs), -0.3, 0.3)
                                              : weight(dtype, SG_SHAPE(width, inputs), 0.3);
        if (!(form & 4)) x[SG_RNN_INPUT_BIAS] = weight(dtype, SG_SHAPE(width), 1);
        x[SG_RNN_HIDDEN_WEIGHT] = weight(dtype, SG_SHAPE(width, outputs), 0.2);
        x[SG_RNN_HIDDEN_BIAS] = weight(dtype, SG_SHAPE(width), 1);
        x[SG_RNN_FIRST_H] = strided_input(dtype, SG_SHAPE(batch, outputs));
        if (lstm) x[SG_RNN_FIRST_C] = strided_input(dtype, SG_SHAPE(batch, units));
        if (projects) x[SG_RNN_PROJECTION] = weight(dtype, SG_SHAPE(outputs, units), 0.3);
        if (form & 8) x[SG_RNN_LENGTHS] = input_in(SG_INT64, SG_SHAPE(batch), 0, 6);
        sg_rnn(b, x, &attrs, results);
        check_all(results, lstm ? 3 : 2);
    }
}
END_TEST

START_TEST(attention_runs_as_one_step) {
    const int64_t sizes[][2] = {{1, 9}, {20, 20}, {130, 700}};
    sg_dtype dtype = all_dtypes[_i % 3];
    int64_t queries = sizes[_i / 3][0], keys = sizes[_i / 3][1];
    begin();
    sg_value q = strided_input(dtype, SG_SHAPE(3, queries, 16)),
             k = strided_input(dtype, SG_SHAPE(3, keys, 16));
    sg_value v = strided_input(dtype, SG_SHAPE(3, keys, 21)), mask = input(SG_BOOL, SG_SHAPE(3, 1, keys));
    sg_value scores = sg_with_scalar(b, SG_FN_MUL, sg_matmul(b, q, sg_swap_axes(b, k, 1, 2)), 0.25);
    sg_value weights = sg_softmax(b, sg_select(b, mask, scores, sg_scalar_like(b, scores, -1e4)), 2, false);
    ck_assert_str_eq(check(sg_matmul(b, sg_mul(b, weights, input(dtype, SG_SHAPE(3, queries, 1))), v)),
                     "blocked attention");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, resizing_takes_any_layouts, 0, 8);
    tcase_add_loop_test(tests, convolutions_match, 0, 8);
    tcase_add_loop_test(tests, pooling_matches, 0, 12);
    tcase_add_loop_test(tests, pooling_to_few_pixels_is_shared_by_channels, 0, 2);
    tcase_add_loop_test(tests, matrix_products_match, 0, 12);
    tcase_add_loop_test(tests, a_large_product_of_two_inputs_matches, 0, 2);
    tcase_add_loop_test(tests, a_product_in_onednn_takes_any_epilogue, 0, HAVE_ONEDNN ? EPILOGUES : 0);
    tcase_add_loop_test(tests, a_dense_layer_takes_any_epilogue, 0, 2 * EPILOGUES);
    tcase_add_loop_test(tests, pointwise_depthwise_and_first_layers_take_residuals_and_post_ops, 0, 3);
    tcase_add_loop_test(tests, a_residual_may_be_overwritten_whatever_the_kernel, 0, 12);
    tcase_add_loop_test(tests, resampling_and_region_pooling_match, 0, 4);
    tcase_add_loop_test(tests, recurrent_layers_match, 0, 12);
    tcase_add_loop_test(tests, attention_runs_as_one_step, 0, 9);
}
