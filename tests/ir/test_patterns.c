/* The parts of today's transformers and image models, as exporters spell them, and the steps that remain. */
#include "ir/passes/arrangement.h"
#include "passes.h"

enum { TOKENS = 5, WIDTH = 8, HEADS = 4, GROUPS = 2 };

static sg_value times(sg_value x, double factor) {
    return sg_with_scalar(b, SG_FN_MUL, x, factor);
}

static sg_value dense(sg_value x, int64_t outputs) {
    return sg_matmul(b, x, weights(SG_SHAPE(sg_dim_of(b, x, -1), outputs)));
}

static sg_value tokens(void) {
    return input_of(b, SG_SHAPE(2, TOKENS, WIDTH));
}

START_TEST(rms_norm_is_one_step) {
    sg_value x = tokens(), squares = _i % 2 ? sg_mul(b, x, x) : sg_with_scalar(b, SG_FN_POW, x, 2);
    sg_value root =
        sg_unary(b, SG_FN_SQRT, sg_with_scalar(b, SG_FN_ADD, sg_mean(b, squares, SG_AXIS(2)), 1e-6));
    sg_value y = _i / 2 ? sg_div(b, x, root) : sg_mul(b, x, sg_div(b, sg_scalar_like(b, x, 1), root));
    finish(sg_mul(b, weights(SG_SHAPE(WIDTH)), y));
    expect_steps(0, "normalize.MUL");
}
END_TEST

START_TEST(the_norm_of_another_tensor_is_no_rms_norm) {
    sg_value x = tokens(), other = tokens();
    sg_value spread = sg_with_scalar(b, SG_FN_ADD, sg_mean(b, sg_mul(b, other, other), SG_AXIS(2)), 1e-6);
    finish(sg_div(b, x, sg_unary(b, SG_FN_SQRT, spread)));
    expect_steps(0, "map.MUL reduce.DIV.ADD.SQRT map.DIV");
}
END_TEST

/* GPT-2's spelling, BLOOM's, and one with another constant. */
START_TEST(the_tanh_form_of_gelu_is_one_function) {
    sg_value x = dense(tokens(), WIDTH), cube = sg_with_scalar(b, SG_FN_POW, x, 3);
    sg_value inner = times(sg_add(b, x, times(cube, _i == 2 ? 0.05 : 0.044715)), sqrt(2 / M_PI));
    if (_i == 1)
        inner = sg_mul(b, times(x, 0.79788456),
                       sg_with_scalar(b, SG_FN_ADD, sg_mul(b, times(x, 0.044715), x), 1));
    finish(sg_mul(b, times(x, 0.5), sg_with_scalar(b, SG_FN_ADD, sg_unary(b, SG_FN_TANH, inner), 1)));
    expect_steps(0, _i == 2 ? "matmul.POW.MUL.ADD.MUL.TANH.ADD.MUL.MUL" : "matmul.GELU_TANH");
}
END_TEST

static sg_value every_other(sg_value x, int first) {
    sg_slice_attrs slice = sg_whole_slice();
    slice.begin[2] = first;
    slice.step[2] = 2;
    return sg_slice(b, x, &slice, SG_SHAPE(2, TOKENS, WIDTH / 2));
}

/* Llama's halves, and GPT-J's neighbours. */
START_TEST(a_rotary_embedding_is_one_map) {
    sg_value x = tokens(), parts[2];
    for (int i = 0; i < 2; i++) {
        parts[i] = _i ? every_other(x, 1 - i) : sg_slice_axis(b, x, 2, (1 - i) * WIDTH / 2, WIDTH / 2);
        if (i == 0) parts[i] = sg_unary(b, SG_FN_NEG, parts[i]);
        if (_i) parts[i] = sg_insert_axis(b, parts[i], -1);
    }
    sg_value rotated = sg_reshape(b, sg_concat(b, parts, 2, -1), sg_shape_of(b, x));
    sg_value plain = sg_mul(b, x, weights(SG_SHAPE(TOKENS, WIDTH)));
    finish(sg_add(b, plain, sg_mul(b, rotated, weights(SG_SHAPE(TOKENS, WIDTH)))));
    expect_steps(0, "map.MUL.MUL.ADD");
}
END_TEST

START_TEST(a_gated_mlp_is_its_three_products) {
    sg_value x = tokens(), gate = dense(x, 6), up = dense(x, 6);
    finish(sg_add(b, dense(sg_mul(b, sg_mul(b, gate, sg_unary(b, SG_FN_SIGMOID, gate)), up), WIDTH), x));
    expect_steps(0, "matmul.SIGMOID.MUL matmul.MUL matmul.ADD");
}
END_TEST

static sg_value repeated_heads(void) {
    sg_value x = input_of(b, SG_SHAPE(2, GROUPS, 1, TOKENS, WIDTH));
    x = sg_broadcast(b, x, SG_SHAPE(2, GROUPS, HEADS / GROUPS, TOKENS, WIDTH));
    return sg_reshape(b, x, SG_SHAPE(2, HEADS, TOKENS, WIDTH));
}

START_TEST(grouped_queries_read_their_keys_in_place) {
    sg_value q = input_of(b, SG_SHAPE(2, HEADS, TOKENS, WIDTH)), k = repeated_heads(), v = repeated_heads();
    finish(
        sg_matmul(b, sg_softmax(b, times(sg_matmul(b, q, sg_swap_axes(b, k, -1, -2)), 0.3), -1, false), v));
    expect_steps(0, "attention");
    const sg_node *node = optimized->nodes;
    while (node->prim != SG_PRIM_ATTENTION) node++;
    for (int i = 0; i < 3; i++) {
        sg_arrangement view = sg_arrangement_of(optimized, node->inputs[i]);
        ck_assert(sg_arrangement_is_strided(&view));
    }
}
END_TEST

START_TEST(a_softmax_that_zeroes_empty_rows_is_still_attention) {
    sg_value q = tokens(), rows = sg_insert_axis(b, sg_iota(b, SG_INT64, TOKENS), 1);
    sg_value mask = sg_select(b, sg_less(b, sg_iota(b, SG_INT64, TOKENS), rows), sg_scalar_like(b, q, 0),
                              sg_scalar_like(b, q, -INFINITY));
    sg_value scores = sg_add(b, sg_matmul(b, q, sg_swap_axes(b, q, 1, 2)), mask),
             chances = sg_softmax(b, scores, -1, false);
    sg_value sees =
        sg_reduce(b, SG_REDUCE_MAX, sg_not(b, sg_with_scalar(b, SG_FN_EQUAL, scores, -INFINITY)), SG_AXIS(2));
    finish(sg_matmul(b, sg_select(b, sg_not(b, sees), sg_scalar_like(b, q, 0), chances), q));
    expect_steps(0, "attention");
}
END_TEST

static sg_value pointwise(sg_value x, int64_t channels) {
    sg_conv_attrs attrs = {{2, {1, 1}, {1, 1}, {1, 1}}, 1};
    return sg_conv(b, x, weights(SG_SHAPE(channels, sg_dim_of(b, x, 1), 1, 1)), &attrs);
}

/* The squeeze is a mean or a pooling layer. */
START_TEST(squeeze_excite_is_four_steps) {
    sg_value x = input_of(b, SG_SHAPE(2, WIDTH, 3, 3));
    sg_value mean = _i ? sg_mean(b, x, SG_AXIS(2) | SG_AXIS(3))
                       : sg_pool(b, x, &(sg_pool_attrs){{2, {3, 3}, {3, 3}, {1, 1}}, SG_POOL_MEAN});
    sg_value gate = sg_unary(b, SG_FN_SIGMOID, pointwise(sg_unary(b, SG_FN_RELU, pointwise(mean, 2)), WIDTH));
    finish(sg_unary(b, SG_FN_RELU, sg_add(b, sg_mul(b, x, gate), x)));
    expect_steps(0, _i ? "reduce conv.RELU conv.SIGMOID map.MUL.ADD.RELU"
                       : "pool conv.RELU conv.SIGMOID map.MUL.ADD.RELU");
}
END_TEST

static sg_value by_heads(sg_value x) {
    return sg_swap_axes(b, sg_reshape(b, x, SG_SHAPE(sg_dim_of(b, x, 0), TOKENS, HEADS, WIDTH / HEADS)), 1,
                        2);
}

static sg_value encoder_layer(sg_value x) {
    sg_value q = by_heads(dense(x, WIDTH)), k = by_heads(dense(x, WIDTH)), v = by_heads(dense(x, WIDTH));
    sg_value scores =
        sg_add(b, times(sg_matmul(b, q, sg_swap_axes(b, k, 2, 3)), 0.1), weights(SG_SHAPE(TOKENS, TOKENS)));
    sg_value y = sg_swap_axes(b, sg_matmul(b, sg_softmax(b, scores, 3, false), v), 1, 2);
    x = sg_normalize(b, sg_add(b, dense(sg_reshape(b, y, sg_shape_of(b, x)), WIDTH), x), SG_AXIS(2), 1e-5);
    return sg_add(b, sg_add(b, dense(x, WIDTH), weights(SG_SHAPE(WIDTH))), x);
}

/* The rows that all products compute for one sequence, and the queries of its attention. */
static int64_t rows_of_products(int64_t batch) {
    int64_t rows = 0;
    for (const sg_node *node = optimized->nodes; node < optimized->nodes + optimized->node_count; node++) {
        if (node->prim == SG_PRIM_ATTENTION) rows += sg_ir_dim_from_end(optimized, node->first_output, 2);
        if (node->prim == SG_PRIM_MATMUL)
            rows += sg_shape_count(&sg_ir_type(optimized, node->first_output)->shape) / WIDTH / batch;
    }
    return rows;
}

/* The sum of two slices, each of which is {first token, tokens}; and the tokens that must be computed. */
START_TEST(only_the_tokens_that_are_read_are_computed) {
    const int64_t reads[][5] = {{0, 1, 0, 1, 1}, {4, 1, 4, 1, 1},      {2, 2, 2, 2, 2},
                                {0, 1, 1, 1, 2}, {0, 1, 4, 1, TOKENS}, {1, 4, 1, 4, TOKENS}};
    const int64_t *n = reads[_i / 2], batch = _i % 2 ? 3 : 1;
    sg_value y = encoder_layer(input_of(b, SG_SHAPE(batch, TOKENS, WIDTH)));
    finish(sg_concat(
        b, (sg_value[]){sg_slice_axis(b, y, 1, n[0], n[1]), times(sg_slice_axis(b, y, 1, n[2], n[3]), 2)}, 2,
        2));
    expect_steps(0, n[4] < TOKENS
                        ? "matmul matmul attention matmul.ADD normalize matmul.ADD.ADD map.MUL concat"
                        : "matmul attention matmul.ADD normalize matmul.ADD.ADD map.MUL concat");
    /* K and V have every token. Q, the attention and the two layers after it have those that are read. */
    ck_assert_int_eq(rows_of_products(batch), 2 * TOKENS + 4 * n[4]);
}
END_TEST

START_TEST(a_slice_stays_behind_what_mixes_its_axis) {
    sg_value x = dense(tokens(), WIDTH);
    x = _i ? sg_softmax(b, x, 1, false) : sg_normalize(b, x, SG_AXIS(1) | SG_AXIS(2), 1e-5);
    finish(sg_slice_axis(b, dense(x, WIDTH), 1, 3, 1));
    expect_steps(0, _i ? "matmul softmax matmul" : "matmul normalize matmul");
    ck_assert_int_eq(rows_of_products(2), TOKENS + 1);
}
END_TEST

static sg_value biased_pointwise(sg_value x, int64_t outputs) {
    sg_conv_attrs attrs = {{2, {1, 1}, {1, 1}, {1, 1}}, 1};
    sg_value y = sg_conv(b, x, weights(SG_SHAPE(outputs, sg_dim_of(b, x, 1), 1, 1)), &attrs);
    return sg_add(b, y, weights(SG_SHAPE(outputs, 1, 1)));
}

/* The input values that all convolutions read. */
static int64_t convolved_values(void) {
    int64_t count = 0;
    for (const sg_node *node = optimized->nodes; node < optimized->nodes + optimized->node_count; node++)
        if (node->prim == SG_PRIM_CONV)
            count += sg_shape_count(&sg_ir_type(optimized, node->inputs[0])->shape);
    return count;
}

/* Not so for a maximum, or where padding would dilute the bias. */
START_TEST(a_pointwise_layer_moves_behind_an_average) {
    sg_pool_attrs attrs = {{2, {2, 2}, {2, 2}, {1, 1}, {_i == 2}},
                           _i == 1 ? SG_POOL_MAX : SG_POOL_MEAN_PADDED};
    finish(sg_pool(b, biased_pointwise(input_of(b, SG_SHAPE(2, 3, 4, 6)), 16), &attrs));
    expect_steps(0, _i ? "conv.ADD pool" : "pool conv.ADD");
}
END_TEST

/* By nearest neighbours, bilinearly, and from one pixel; channels first and last. */
START_TEST(a_pointwise_layer_moves_in_front_of_upsampling) {
    enum { DEEP = 96, SKIP = 5 };
    int64_t height = _i % 3 == 2 ? 1 : 2, width = _i % 3 == 2 ? 1 : 3;
    sg_value x = input_of(b, SG_SHAPE(2, DEEP, height, width)), skip = input_of(b, SG_SHAPE(2, SKIP, 4, 9));
    if (_i % 3 == 1) {
        x = sg_resample(b, x, 4, 9, &(sg_resample_attrs){{0.5, 1. / 3}, {-0.25, -1. / 3}});
    } else {
        x = sg_reshape(b, x, SG_SHAPE(2, DEEP, height, 1, width, 1));
        x = sg_reshape(b, sg_broadcast(b, x, SG_SHAPE(2, DEEP, height, 4 / height, width, 9 / width)),
                       SG_SHAPE(2, DEEP, 4, 9));
    }
    int axis = _i / 3 ? 3 : 1;
    sg_value parts[] = {sg_move_axis(b, skip, 1, axis), sg_move_axis(b, x, 1, axis)};
    finish(biased_pointwise(sg_move_axis(b, sg_concat(b, parts, 2, axis), axis, 1), 7));
    expect_steps(0, _i % 3 == 1 ? "conv resample conv.ADD.ADD"
                    : _i % 3    ? "conv conv.ADD.ADD"
                                : "conv conv map.ADD.ADD");
    ck_assert_int_eq(convolved_values(), 2 * (DEEP * height * width + SKIP * 4 * 9));
}
END_TEST

/* With a step left out, one product would do more work. */
START_TEST(an_unrolled_layer_multiplies_its_inputs_at_once) {
    sg_value x = input_of(b, SG_SHAPE(2, 3, WIDTH)), w = weights(SG_SHAPE(WIDTH, 6)),
             h = input_of(b, SG_SHAPE(2, 6));
    for (int64_t step = 2; step >= _i; step--) {
        sg_value terms = sg_matmul(b, sg_drop_axis(b, sg_slice_axis(b, x, 1, step, 1), 1), w);
        h = sg_unary(b, SG_FN_TANH, sg_add(b, terms, dense(h, 6)));
    }
    finish(h);
    expect_steps(0, _i ? "matmul matmul.ADD.TANH matmul matmul.ADD.TANH"
                       : "matmul matmul.ADD.TANH matmul.ADD.TANH matmul.ADD.TANH");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, rms_norm_is_one_step, 0, 4);
    tcase_add_test(tests, the_norm_of_another_tensor_is_no_rms_norm);
    tcase_add_loop_test(tests, the_tanh_form_of_gelu_is_one_function, 0, 3);
    tcase_add_loop_test(tests, a_rotary_embedding_is_one_map, 0, 2);
    tcase_add_test(tests, a_gated_mlp_is_its_three_products);
    tcase_add_test(tests, grouped_queries_read_their_keys_in_place);
    tcase_add_test(tests, a_softmax_that_zeroes_empty_rows_is_still_attention);
    tcase_add_loop_test(tests, squeeze_excite_is_four_steps, 0, 2);
    tcase_add_loop_test(tests, only_the_tokens_that_are_read_are_computed, 0, 12);
    tcase_add_loop_test(tests, a_slice_stays_behind_what_mixes_its_axis, 0, 2);
    tcase_add_loop_test(tests, a_pointwise_layer_moves_behind_an_average, 0, 3);
    tcase_add_loop_test(tests, a_pointwise_layer_moves_in_front_of_upsampling, 0, 6);
    tcase_add_loop_test(tests, an_unrolled_layer_multiplies_its_inputs_at_once, 0, 2);
}
