/* Our own convolutions and pooling, against the reference interpreter. */

#include "codegen/weights.h"
#include "layers.h"

static sg_value channels_last(sg_value y) {
    return sg_move_axis(b, y, 1, sg_rank_of(b, y) - 1);
}

static sg_value channels_last_input(sg_shape shape) {
    sg_shape stored = shape;
    for (int axis = 1; axis < shape.rank; axis++)
        stored.dim[axis] = shape.dim[axis + 1 < shape.rank ? axis + 1 : 1];
    return sg_move_axis(b, input(SG_FLOAT32, stored), shape.rank - 1, 1);
}

/* As a layer finds its input inside a network. */
static sg_value images(int64_t count, int64_t channels, int64_t height, int64_t width) {
    return channels_last_input(SG_SHAPE(count, channels, height, width));
}

static sg_window padded_window(int64_t size, int64_t stride, int64_t most_pad) {
    sg_window window = square_window(size, stride);
    for (int i = 0; i < 2; i++) {
        window.pad_begin[i] = random_between(0, most_pad);
        window.pad_end[i] = random_between(0, most_pad);
    }
    return window;
}

static sg_value convolve(sg_value x, int64_t filters, sg_window window, int64_t groups) {
    int64_t inputs = sg_dim_of(b, x, 1) / groups;
    sg_value w = weight(sg_dtype_of(b, x), SG_SHAPE(filters, inputs, window.size[0], window.size[1]),
                        2 / sqrt((double)(inputs * window.size[0] * window.size[1])));
    return sg_conv(b, x, w, &(sg_conv_attrs){window, groups});
}

static sg_value max_pool(sg_value x, sg_window window) {
    return sg_pool(b, x, &(sg_pool_attrs){window, SG_POOL_MAX});
}

/* Each combination of a bias, a residual, and a clamp or a leak. */
static sg_value finished(sg_value y, int parts) {
    if (parts & 1) y = sg_add(b, y, per_channel(y));
    if (parts & 2) y = sg_add(b, y, channels_last_input(sg_shape_of(b, y)));
    if (parts & 8) {
        /* Slopes near -1 keep the results at one size, which their errors are measured against. */
        sg_value slopes =
            sg_with_scalar(b, SG_FN_SUB, weight(SG_FLOAT32, SG_SHAPE(sg_dim_of(b, y, 1)), 0.1), 1);
        return leaky(y, parts & 4 ? sg_along_axis(b, slopes, y, 1) : sg_scalar_like(b, y, -0.9));
    }
    return parts & 4 ? sg_clamp(b, y, -1, 1.5) : y;
}

START_TEST(winograd_takes_any_padding_batch_and_channel_count) {
    const char *const forms[] = {"winograd F(2x2)", "winograd F(4x4)", "winograd F(4x4), stride 2"};
    int64_t stride = _i == 2 ? 2 : 1, least = _i == 0 ? 3 : 7 * stride, channels = _i == 2 ? 33 : 16,
            seen = 0;
    for (int trial = 0; trial < 24; trial++) {
        begin();
        sg_value x = images(random_between(_i ? 2 : 3, 3), random_between(channels, trial % 4 ? 50 : 100),
                            _i ? random_between(least, least + 3) : 2, random_between(least, least + 4));
        sg_window window = padded_window(3, stride, trial % 5 ? 1 : 4);
        if (_i == 0) window.pad_begin[0] = 1, window.pad_end[0] = trial % 7 > 0;
        sg_value y = convolve(x, random_between(channels, 70), window, 1);
        seen += strcmp(check(channels_last(finished(y, trial))), forms[_i]) == 0;
    }
    ck_assert_int_ge(seen, 10);
}
END_TEST

START_TEST(winograd_runs_in_several_blocks) {
    begin();
    sg_value x = _i ? images(5, 17, 23, 19) : images(1, 16, 47, 42);
    ASSERT_RAN(check(finished(convolve(x, 19, square_window(3, 1), 1), 7)), "winograd");
}
END_TEST

START_TEST(direct_convolutions_take_any_window) {
    int direct = 0;
    for (int trial = 0; trial < 48; trial++) {
        begin();
        sg_window window = padded_window(1, 1, trial % 3 ? 3 : 0);
        for (int i = 0; i < 2; i++) {
            window.size[i] = random_between(1 + i, 4);
            window.stride[i] = random_between(1, 3);
            window.dilation[i] = random_between(1, 2);
        }
        sg_value x = images(random_between(1, 2), random_between(1, 15),
                            random_between(7, trial % 4 ? 12 : 45), random_between(7, 30));
        if (trial % 5 == 0) x = strided_input(SG_FLOAT32, sg_shape_of(b, x));
        sg_value y = convolve(x, random_between(2, 70), window, 1);
        direct += strstr(check(channels_last(finished(y, trial))), "direct conv") != NULL;
    }
    ck_assert_int_ge(direct, 40);
}
END_TEST

/* Every height of a tile, every width of a panel, and sums of several slabs. */
START_TEST(pointwise_convolutions_take_any_size) {
    for (int trial = 0; trial < 40; trial++) {
        begin();
        sg_value x = trial < 38 ? images(1, trial % 8 == 7 ? 1100 : random_between(2, 40), 1, 1 + trial % 13)
                                : images(2, 9, 31, 29);
        sg_value y = convolve(x, 2 + 7 * trial % 131, square_window(1, 1), 1);
        ck_assert_str_eq(check(channels_last(finished(y, trial))), "pointwise conv");
    }
}
END_TEST

START_TEST(a_strided_layer_adds_up_long_windows_in_slabs) {
    begin();
    sg_value y = convolve(images(1, _i ? 300 : 70, 7, 6), 15, square_window(3, 2), 1);
    ck_assert_str_eq(check(channels_last(finished(y, 7))), "direct conv");
}
END_TEST

START_TEST(stencils_take_any_window) {
    for (int trial = 0; trial < 60; trial++) {
        begin();
        int64_t size = 2 + trial % 4, channels = random_between(2, 50);
        sg_window window = padded_window(size, 1 + trial / 4 % 3,
                                         trial % 5 ? size / 2
                                         : _i      ? size - 1
                                                   : size + 1);
        sg_value x = images(random_between(1, 2), channels, random_between(5, 9), random_between(5, 36));
        sg_value y = _i ? max_pool(x, window) : finished(convolve(x, channels, window, channels), trial & ~2);
        ck_assert_str_eq(check(channels_last(y)), _i ? "max pool" : "depthwise");
    }
}
END_TEST

START_TEST(transposed_convolutions_run_by_phases) {
    for (int trial = 0; trial < 36; trial++) {
        begin();
        sg_window window = padded_window(1, 1, 2);
        for (int i = 0; i < 2; i++) {
            window.stride[i] = random_between(1, 3);
            window.size[i] = window.stride[i] + random_between(0, 2);
        }
        if (trial % 4 == 0) window.pad_end[trial / 4 % 2] = -2;
        if (trial % 6 == 1) window.pad_begin[trial / 6 % 2] = -3;
        int64_t inputs = random_between(2, 20);
        sg_value x = images(random_between(1, 2), inputs, random_between(6, trial % 5 ? 9 : 60),
                            random_between(6, 23));
        sg_value w =
            weight(SG_FLOAT32, SG_SHAPE(inputs, random_between(2, 35), window.size[0], window.size[1]), 0.3);
        sg_value y = sg_deconv(b, x, w, &(sg_conv_attrs){window, 1});
        const char *steps = check(channels_last(finished(y, trial & ~2)));
        ck_assert_msg(!strcmp(steps, "sub-pixel conv") || !strcmp(steps, "sub-pixel winograd"), "%s", steps);
    }
}
END_TEST

static sg_value any_layer(sg_shape x, int64_t outputs, const sg_conv_attrs *attrs, bool transposed) {
    const sg_window *window = &attrs->window;
    sg_shape w = {x.rank,
                  {transposed ? x.dim[1] : outputs, (transposed ? outputs : x.dim[1]) / attrs->groups}};
    for (int i = 0; i < window->rank; i++) w.dim[2 + i] = window->size[i];
    double terms = (double)sg_shape_count(&w) / (double)outputs;
    sg_value from = random_between(0, 4) ? channels_last_input(x) : strided_input(SG_FLOAT32, x);
    return (transposed ? sg_deconv : sg_conv)(b, from, weight(SG_FLOAT32, w, 2 / sqrt(terms)), attrs);
}

/* Windows may be wider than the input, lie wholly in the padding, or leave gaps in a transposed result. */
START_TEST(any_rank_groups_and_window_run_on_packed_weights) {
    const int64_t forms[][3] = {{1, 5, 19}, {1, 1, 3},  {2, 6, 32}, {3, 5, 70}, {32, 4, 4},
                                {19, 2, 5}, {35, 1, 1}, {17, 1, 2}, {33, 3, 1}};
    int rank = 1 + _i / 2, grouped = 0, lanewise = 0;
    bool transposed = _i % 2;
    for (int trial = 0; trial < 45; trial++) {
        begin();
        const int64_t *form = forms[trial % SG_COUNT_OF(forms)];
        sg_conv_attrs attrs = {{rank}, form[0]};
        sg_window *w = &attrs.window;
        sg_shape x = {2 + rank, {random_between(1, 2), form[0] * form[1]}};
        for (int i = 0; i < rank; i++) {
            w->size[i] = trial % 11 == 10 ? 1 : random_between(1, rank == 1 ? 20 : 6 - rank);
            w->stride[i] = trial % 11 == 10 ? 1 : random_between(1, trial % 4 ? 2 : 6 - rank);
            w->dilation[i] = trial % 2 ? 1 : random_between(1, transposed ? 3 : 7);
            int64_t span = (w->size[i] - 1) * w->dilation[i] + 1;
            x.dim[2 + i] = random_between(1, (rank == 1 ? 120 : rank == 2 ? 14 : 5) / (1 + transposed));
            w->pad_begin[i] = trial % 11 == 10 ? 0
                                               : random_between(transposed ? -2 : 0,
                                                                span / 2 + (!transposed && trial % 5 == 0));
            w->pad_end[i] = trial % 11 == 10 ? 0 : random_between(transposed ? -2 : 0, (span - 1) / 2);
            if (!transposed) w->pad_end[i] = sg_max(w->pad_end[i], span - x.dim[2 + i] - w->pad_begin[i]);
        }
        const char *steps =
            check(channels_last(finished(any_layer(x, form[0] * form[2], &attrs, transposed), trial / 2)));
        ck_assert_msg(!strstr(steps, "taps") && !strstr(steps, "onednn"), "%s", steps);
        grouped += strstr(steps, "grouped") != NULL;
        lanewise += strstr(steps, "lanewise") != NULL;
    }
    ck_assert(transposed || (grouped > 0 && lanewise > 0));
}
END_TEST

/* Every number of points, filters in pieces, and windows that are turned to run down the image. */
START_TEST(winograd_runs_along_one_axis) {
    static const struct {
        sg_shape x;
        int64_t size[3], dilation, groups;
    } layers[] = {{{3, {1, 166, 403}}, {2}, 1, 1},          {{3, {2, 40, 611}}, {3}, 3, 1},
                  {{3, {1, 33, 400}}, {4}, 1, 1},           {{3, {1, 64, 390}}, {5}, 2, 2},
                  {{3, {1, 24, 377}}, {7}, 5, 1},           {{3, {1, 20, 409}}, {9}, 1, 1},
                  {{3, {1, 18, 380}}, {14}, 1, 1},          {{4, {1, 20, 19, 21}}, {5, 3}, 1, 1},
                  {{4, {1, 40, 17, 23}}, {1, 7}, 1, 1},     {{5, {1, 17, 2, 16, 20}}, {2, 3, 3}, 1, 1},
                  {{5, {1, 70, 8, 2, 47}}, {3, 1, 1}, 1, 1}};
    for (int trial = 0; trial < 2; trial++) {
        begin();
        sg_conv_attrs attrs = {{layers[_i].x.rank - 2}, layers[_i].groups};
        sg_window *w = &attrs.window;
        for (int i = 0; i < w->rank; i++) {
            w->size[i] = layers[_i].size[i];
            w->stride[i] = 1;
            w->dilation[i] = layers[_i].dilation;
            w->pad_begin[i] = w->size[i] / 2 * w->dilation[i];
            w->pad_end[i] = trial * w->pad_begin[i];
        }
        sg_shape filters = layers[_i].x;
        filters.dim[0] = _i == 0 ? 126 : 76;
        filters.dim[1] /= attrs.groups;
        for (int i = 0; i < w->rank; i++) filters.dim[2 + i] = w->size[i];
        sg_value y = sg_conv(b, channels_last_input(layers[_i].x), weight(SG_FLOAT32, filters, 0.1), &attrs);
        bool is_turned = layers[_i].x.rank > 3 && w->size[w->rank - 2] == 1;
        ck_assert_str_eq(check(channels_last(finished(y, (trial ? 13 : 7) & (is_turned ? ~2 : ~0)))),
                         "winograd F(4)");
    }
}
END_TEST

/* Results whose windows lack the extreme value must not feel it, nor may those in a silence be other than 0.
 */
START_TEST(winograd_along_one_axis_leaves_outliers_to_plain_sums) {
    enum { CHANNELS = 24, LENGTH = 1200, SILENCE = 20 };
    const double extremes[] = {NAN, INFINITY, 1e30, 1e6, 0};
    begin();
    sg_value x = sg_move_axis(b, input_in(SG_FLOAT32, SG_SHAPE(1, LENGTH, CHANNELS), 1, 2), 2, 1);
    for (int64_t at = 5; at < LENGTH - SILENCE; at += 601)
        for (int64_t i = 0; i < (extremes[_i] == 0 ? SILENCE * CHANNELS : 1); i++)
            sg_tensor_set(latest_input(), at * CHANNELS + i, extremes[_i]);
    sg_value w = sg_unary(b, SG_FN_ABS, weight(SG_FLOAT32, SG_SHAPE(64, CHANNELS, 7), 0.1));
    sg_value y = channels_last(sg_conv(b, x, w, &(sg_conv_attrs){{1, {7}, {1}, {1}, {3}, {3}}, 1}));
    sg_value results[] = {y, sg_less(b, sg_scalar_like(b, y, 0), sg_unary(b, SG_FN_ABS, y))};
    ASSERT_RAN(check_all(results, 2), "winograd F(4)");
}
END_TEST

START_TEST(transposed_layers_and_planes_of_volumes_use_winograd) {
    begin();
    sg_conv_attrs attrs = {{1, {16}, {4}, {1}, {6}, {6}}, 1};
    sg_value y = sg_deconv(b, channels_last_input(SG_SHAPE(1, 40, 301)),
                           weight(SG_FLOAT32, SG_SHAPE(40, 64, 16), 0.1), &attrs);
    ck_assert_str_eq(check(channels_last(finished(y, 5))), "sub-pixel winograd");
    begin();
    attrs.window = (sg_window){3, {1, 3, 3}, {1, 1, 1}, {1, 1, 1}, {0, 1, 1}, {0, 1, 1}};
    y = sg_conv(b, channels_last_input(SG_SHAPE(2, 20, 3, 8, 11)),
                weight(SG_FLOAT32, SG_SHAPE(24, 20, 1, 3, 3), 0.1), &attrs);
    ck_assert_str_eq(check(channels_last(finished(y, 7))), "winograd F(4x4)");
}
END_TEST

/* A NaN must stay in its group. */
START_TEST(narrow_groups_and_dilations_slide) {
    for (int trial = 0; trial < 24; trial++) {
        begin();
        int64_t group = 1 << trial % 4, channels = group * random_between(2, 11);
        sg_window window = padded_window(trial % 5 ? 3 : 4, 1 + trial / 4 % 2, trial % 7 ? 1 : 5);
        for (int i = 0; i < 2 && window.stride[i] == 1; i++) window.dilation[i] = random_between(1, 3);
        sg_value x = images(random_between(1, 2), channels, random_between(10, 14), random_between(10, 25));
        sg_tensor_set(latest_input(), 31 * channels + 1, NAN);
        check(channels_last(finished(convolve(x, channels, window, channels / group), trial & ~2)));
    }
    begin();
    check(conv_layer(relu(conv_layer(conv_layer(images(1, 6, 21, 19), 88, 1, 1, 1), 88, 3, 1, 11)), 7, 1, 1,
                     1));
}
END_TEST

START_TEST(growing_concatenations_share_one_buffer) {
    begin();
    sg_value parts[4] = {conv_layer(images(1, 5, 6, 7), 8, 1, 1, 1)};
    for (int i = 1; i < 4; i++) parts[i] = conv_layer(sg_concat(b, parts, i, 1), 6, 1, 1, 1);
    ck_assert_str_eq(check(channels_last(sg_concat(b, parts, 4, 1))),
                     "pointwise conv; pointwise conv; pointwise conv; pointwise conv");
}
END_TEST

/* The outer taps of most windows lie in the padding, and at the widest dilation those of all. */
START_TEST(widely_dilated_layers_match) {
    const int64_t groups[] = {1, 2, 32};
    for (int64_t dilation = 4; dilation < 40; dilation *= 3) {
        begin();
        sg_conv_attrs attrs = {
            {2, {3, 3}, {1, 1}, {dilation, dilation}, {dilation, dilation}, {dilation, dilation}},
            groups[_i]};
        check(finished(any_layer(SG_SHAPE(1, 32, 19, 30), _i == 2 ? 32 : 64, &attrs, false), 5));
    }
}
END_TEST

/* Copying all that lies under such windows would take terabytes. */
START_TEST(vast_strides_and_dilations_need_little_memory) {
    const int64_t far = (int64_t)1 << (_i < 6 ? 20 : 40);
    int rank = 1 + _i % 3;
    for (int form = 0; form < 3; form++) {
        begin();
        sg_conv_attrs attrs = {{rank}, _i / 3 % 2 ? 16 : 1};
        sg_shape x = {2 + rank, {1, 16}};
        for (int i = 0; i < rank; i++) {
            x.dim[2 + i] = 3;
            attrs.window.size[i] = i == rank - 1 ? 9 : 3;
            attrs.window.stride[i] = form == 0 ? far : 1;
            attrs.window.dilation[i] = form == 0 ? 1 : far;
            attrs.window.pad_begin[i] = attrs.window.pad_end[i] =
                form == 0 ? far + 1 : attrs.window.size[i] / 2 * far;
        }
        check(finished(any_layer(x, 16, &attrs, form == 2), 1));
    }
}
END_TEST

static sg_value clipped(sg_value x, double low, double high) {
    return sg_with_scalar(b, SG_FN_MIN, sg_with_scalar(b, SG_FN_MAX, x, low), high);
}

/* As MXNet, Paddle, ONNX and PyTorch spell it. */
static sg_value swish(int spelling, sg_value x) {
    sg_value gate = clipped(sg_with_scalar(b, SG_FN_ADD, x, 3), 0, 6);
    switch (spelling) {
    case 0: return sg_mul(b, x, sg_with_scalar(b, SG_FN_DIV, gate, 6));
    case 1:
        x = sg_with_scalar(b, SG_FN_DIV, sg_mul(b, gate, x), 6);
        return sg_with_scalar(b, SG_FN_ADD, sg_with_scalar(b, SG_FN_MUL, x, -0.6), 0.25);
    case 2:
        return sg_mul(b, x,
                      clipped(sg_with_scalar(b, SG_FN_ADD, sg_with_scalar(b, SG_FN_MUL, x, 0.2), 0.5), 0, 1));
    case 3: return sg_mul(b, sg_unary(b, SG_FN_SIGMOID, sg_with_scalar(b, SG_FN_MUL, x, 1.702)), x);
    default: return sg_mul(b, x, sg_unary(b, SG_FN_SIGMOID, x));
    }
}

START_TEST(every_kernel_applies_a_swish) {
    static const struct {
        int64_t outputs, size, groups;
        const char *kernel;
    } layers[] = {{21, 1, 1, "pointwise conv"},
                  {24, 3, 1, "winograd"},
                  {24, 3, 24, "depthwise"},
                  {2, 5, 1, "direct conv"},
                  {48, 3, 24, "lanewise conv"}};
    for (size_t i = 0; i < SG_COUNT_OF(layers); i++) {
        begin();
        sg_value x = input_in(SG_FLOAT32, SG_SHAPE(1, 24, 13, 11), -2, 2);
        const char *steps =
            check(swish(_i, conv_layer(x, layers[i].outputs, layers[i].size, 1, layers[i].groups)));
        ASSERT_RAN(steps, layers[i].kernel);
        ck_assert_msg(!strstr(steps, "map"), "%s", steps);
    }
}
END_TEST

START_TEST(leaky_layers_chain) {
    begin();
    sg_value x = conv_layer(images(1, 5, 45, 37), 75, 1, 1, 1);
    x = conv_layer(leaky(x, per_channel(x)), 75, 3, 1, 75);
    x = conv_layer(leaky(x, per_channel(x)), 9, 1, 1, 1);
    ck_assert_str_eq(check(channels_last(sg_unary(b, SG_FN_TANH, x))), "conv > depthwise > pointwise + map");
}
END_TEST

static sg_value inverted_block(sg_value x, int64_t hidden, int64_t size, int64_t stride) {
    sg_value y = sg_clamp(b, conv_layer(x, hidden, 1, 1, 1), 0, 6);
    y = conv_layer(sg_clamp(b, conv_layer(y, hidden, size, stride, hidden), 0, 6), sg_dim_of(b, x, 1), 1, 1,
                   1);
    return stride == 1 ? sg_add(b, y, x) : y;
}

START_TEST(an_inverted_block_is_one_step) {
    begin();
    sg_value x = _i < 4 ? images(1, 5, 45, 37) : images(7, 6, 11, 13);
    ck_assert_str_eq(check(channels_last(inverted_block(x, 75, _i & 1 ? 5 : 3, _i & 2 ? 2 : 1))),
                     "conv > depthwise > pointwise");
}
END_TEST

START_TEST(threads_divide_a_small_block_by_channels) {
    begin();
    sg_value y = channels_last(inverted_block(images(1, 20, 7, 7), 330, 5, 1 + _i));
    sg_ir *ir = finish(&y, 1);
    bench on = open_bench();
    loaded program = load(&on, ir, TEAM);
    ck_assert_str_eq(steps_of(&program), "conv > depthwise; pointwise conv");
    check_loaded(&program, ir);
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

START_TEST(a_first_layer_reads_planes_and_pools_in_one_step) {
    begin();
    sg_value y = relu(conv_layer(input(SG_FLOAT32, SG_SHAPE(1 + _i, 3, 93, 86)), 36, _i ? 3 : 7, 2, 1));
    ck_assert_str_eq(check(channels_last(max_pool(y, _i ? padded_window(2, 2, 0) : square_window(3, 2)))),
                     "conv > max pool");
}
END_TEST

START_TEST(a_value_that_others_read_ends_a_chain) {
    begin();
    sg_value wide = relu(conv_layer(images(1, 4, 42, 40), 48, 1, 1, 1));
    sg_value filtered = conv_layer(wide, 48, 3, 1, 48);
    sg_value results[] = {channels_last(conv_layer(filtered, 5, 1, 1, 1)),
                          channels_last(_i ? filtered : wide)};
    ck_assert_str_eq(check_all(results, 2),
                     _i ? "conv > depthwise; pointwise conv" : "pointwise conv; depthwise > pointwise");
}
END_TEST

START_TEST(branches_write_their_concatenation_in_place) {
    begin();
    sg_value x = images(2, 16, 9, 10);
    sg_value parts[] = {relu(conv_layer(x, 5, 1, 1, 1)), relu(conv_layer(x, 18, 3, 1, 1)),
                        conv_layer(x, 7, 5, 1, 1), max_pool(x, square_window(3, 1))};
    ck_assert_str_eq(check(channels_last(conv_layer(sg_concat(b, parts, 4, 1), 9, 1, 1, 1))),
                     "pointwise conv; winograd F(4x4); direct conv; max pool; pointwise conv");
}
END_TEST

START_TEST(padding_with_zeros_costs_no_step) {
    begin();
    sg_value x = sg_pad(b, images(1, 8, 9, 10), (int64_t[]){0, 0, 0, 1}, (int64_t[]){0, 0, 1, 2}, 0);
    ck_assert_str_eq(check(channels_last(convolve(x, 9, padded_window(3, 2, 0), 1))), "direct conv");
}
END_TEST

START_TEST(nan_passes_through_relu_and_pooling) {
    begin();
    sg_value x = images(1, 19, 9, 17);
    sg_tensor_set(latest_input(), 19 * 40 + 3, NAN);
    sg_tensor_set(latest_input(), 19 * 90 + 18, NAN);
    sg_value results[] = {relu(conv_layer(x, 21, 1, 1, 1)), sg_clamp(b, conv_layer(x, 19, 3, 1, 19), 0, 6),
                          max_pool(x, square_window(3, 2)), relu(conv_layer(x, 16, 3, 2, 1))};
    check_all(results, SG_COUNT_OF(results));
}
END_TEST

/* ---- Whole programs ---- */

static sg_ir *small_network(void) {
    begin();
    sg_value x = inverted_block(images(1, 16, 44, 28), 64, 3, 1);
    x = relu(conv_layer(relu(conv_layer(x, 40, 3, 1, 1)), 48, 3, 2, 1));
    x = channels_last(conv_layer(x, 33, 3, 1, 1));
    return finish(&x, 1);
}

static int count_steps(const loaded *program, const char *part) {
    const sg_program_report *report = sg_cpu_backend.report(program->program);
    int count = 0;
    for (int32_t i = 0; i < report->step_count; i++)
        count += strstr(report->steps[i].implementation, part) != NULL;
    return count;
}

START_TEST(winograd_and_chains_can_be_switched_off) {
    sg_ir *ir = small_network();
    bench on = open_bench();
    loaded program =
        load_with(&on, ir,
                  (sg_compile_options){.threads = 1,
                                       .kernels = SG_KERNELS_OWN,
                                       .switched_off = _i ? SG_SWITCH_CHAIN_LAYERS : SG_SWITCH_WINOGRAD});
    ck_assert_int_eq(count_steps(&program, "winograd"), _i ? 3 : 0);
    ck_assert_int_eq(count_steps(&program, ">"), _i ? 0 : 1);
    check_loaded(&program, ir);
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

START_TEST(thread_counts_share_weights_and_give_the_same_bits) {
    enum { RESULTS = 22 * 14 * 33 };
    static float results[2][RESULTS];
    sg_ir *ir = small_network();
    bench on = open_bench();
    const void *x = latest_input()->data;
    loaded first = load(&on, ir, 1);
    size_t weight_bytes = sg_weights_bytes(on.weights);
    ASSERT_OK(sg_cpu_backend.run(first.instance, &x, (void *[]){results[0]}, NULL));
    for (int threads = 2; threads < 20; threads = 2 * threads - 1) {
        loaded other = load(&on, ir, threads);
        memset(results[1], 0, sizeof results[1]);
        ASSERT_OK(sg_cpu_backend.run(other.instance, &x, (void *[]){results[1]}, NULL));
        ck_assert_mem_eq(results[0], results[1], sizeof results[0]);
        ck_assert_uint_eq(sg_weights_bytes(on.weights), weight_bytes);
        unload(&other);
    }
    unload(&first);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

/* These are dot products along the depth, in one slab or several, alone or after a whole panel. */
START_TEST(layers_with_few_outputs_match) {
    const int64_t forms[][3] = {{64, 1, 3}, {21, 2, 3},   {67, 3, 3}, {900, 4, 1},
                                {40, 5, 5}, {130, 19, 1}, {3, 8, 3},  {13, 7, 1}};
    for (int ending = 0; ending < 4; ending++) {
        begin();
        sg_value y =
            conv_layer(input(SG_FLOAT32, SG_SHAPE(1, forms[_i][0], 7, 9)), forms[_i][1], forms[_i][2], 1, 1);
        if (ending == 1) y = sg_clamp(b, sg_add(b, y, input(SG_FLOAT32, sg_shape_of(b, y))), -0.5, 1);
        if (ending == 2) y = leaky(y, per_channel(y));
        if (ending == 3) sg_tensor_set(latest_input(), 11, NAN);
        /* In the terms that a row's last two steps share. */
        if (ending == 0) sg_tensor_set(latest_input(), (forms[_i][0] - 2) * 7 * 9 + 30, INFINITY);
        check(ending == 3 ? relu(y) : y);
    }
}
END_TEST

START_TEST(a_wide_window_before_pooling_keeps_winograd) {
    begin();
    sg_value y = relu(convolve(images(1, 32, 28, 24), 64, square_window(5, 1), 1));
    ck_assert_str_eq(check(channels_last(max_pool(y, square_window(2, 2)))), "winograd F(4); max pool");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_wide_window_before_pooling_keeps_winograd);
    tcase_add_loop_test(tests, layers_with_few_outputs_match, 0, 8);
    tcase_add_loop_test(tests, winograd_takes_any_padding_batch_and_channel_count, 0, 3);
    tcase_add_loop_test(tests, winograd_runs_in_several_blocks, 0, 2);
    tcase_add_test(tests, direct_convolutions_take_any_window);
    tcase_add_test(tests, pointwise_convolutions_take_any_size);
    tcase_add_loop_test(tests, a_strided_layer_adds_up_long_windows_in_slabs, 0, 2);
    tcase_add_loop_test(tests, stencils_take_any_window, 0, 2);
    tcase_add_test(tests, transposed_convolutions_run_by_phases);
    tcase_add_loop_test(tests, any_rank_groups_and_window_run_on_packed_weights, 0, 6);
    tcase_add_loop_test(tests, winograd_runs_along_one_axis, 0, 11);
    tcase_add_loop_test(tests, winograd_along_one_axis_leaves_outliers_to_plain_sums, 0, 5);
    tcase_add_test(tests, transposed_layers_and_planes_of_volumes_use_winograd);
    tcase_add_test(tests, narrow_groups_and_dilations_slide);
    tcase_add_test(tests, growing_concatenations_share_one_buffer);
    tcase_add_loop_test(tests, widely_dilated_layers_match, 0, 3);
    tcase_add_loop_test(tests, vast_strides_and_dilations_need_little_memory, 0, 12);
    tcase_add_test(tests, leaky_layers_chain);
    tcase_add_loop_test(tests, every_kernel_applies_a_swish, 0, 5);
    tcase_add_loop_test(tests, an_inverted_block_is_one_step, 0, 6);
    tcase_add_loop_test(tests, threads_divide_a_small_block_by_channels, 0, 2);
    tcase_add_loop_test(tests, a_first_layer_reads_planes_and_pools_in_one_step, 0, 2);
    tcase_add_loop_test(tests, a_value_that_others_read_ends_a_chain, 0, 2);
    tcase_add_test(tests, branches_write_their_concatenation_in_place);
    tcase_add_test(tests, padding_with_zeros_costs_no_step);
    tcase_add_test(tests, nan_passes_through_relu_and_pooling);
    tcase_add_loop_test(tests, winograd_and_chains_can_be_switched_off, 0, 2);
    tcase_add_test(tests, thread_counts_share_weights_and_give_the_same_bits);
}
