/* Each rewrite, on and off: which steps remain, and that the results stay the same. */

#include "ir/emit.h"
#include "ir/passes/arrangement.h"
#include "passes.h"
#include "support/ir_runs.h"

static int count_nodes(sg_prim prim) {
    int count = 0;
    for (int32_t i = 0; i < optimized->node_count; i++) count += optimized->nodes[i].prim == prim;
    return count;
}

static sg_value relu(sg_value x) {
    return sg_unary(b, SG_FN_RELU, x);
}

static sg_value conv(sg_value x) {
    return sg_conv(b, x, weights(SG_SHAPE(4, sg_dim_of(b, x, 1), 3, 3)),
                   &(sg_conv_attrs){window_of(2, 3, 1, 1), 1});
}

static sg_value per_channel(void) {
    return weights(SG_SHAPE(4, 1, 1));
}

static sg_value batch_norm(sg_value x) {
    sg_value deviation = sg_unary(b, SG_FN_SQRT, sg_with_scalar(b, SG_FN_ADD, per_channel(), 3));
    x = sg_div(b, sg_sub(b, x, per_channel()), deviation);
    x = sg_mul(b, x, per_channel());
    return sg_add(b, x, per_channel());
}

static sg_value dense(sg_value x, int64_t width) {
    x = sg_matmul(b, x, sg_swap_axes(b, weights(SG_SHAPE(width, sg_dim_of(b, x, -1))), 0, 1));
    return sg_add(b, x, weights(SG_SHAPE(width)));
}

static sg_value images(void) {
    return input_of(b, SG_SHAPE(2, 4, 3, 5));
}

START_TEST(passes_have_names) {
    static const char *const names[] = {
        "fold-constants",    "merge-duplicates",  "drop-dead",    "compose-views", "fold-scales",
        "fuse-maps",         "fuse-epilogues",    "attention",    "merge-matmuls", "hoist-rnn-input",
        "fold-input-scales", "fold-quantization", "hoist-slices", "shrink-convs",  "keep-weights-narrow"};
    for (unsigned i = 0; i < SG_COUNT_OF(names); i++) ck_assert_uint_eq(sg_pass_from_name(names[i]), 1U << i);
    ck_assert_uint_eq(sg_pass_from_name("all"), (1U << SG_COUNT_OF(names)) - 1);
    ck_assert_uint_eq(sg_pass_from_name("fuse"), 0);
    sg_builder_free(b);
}
END_TEST

START_TEST(dead_nodes_go_but_checks_stay) {
    sg_value x = images();
    sg_scan(b, x, 0);
    sg_check(b, sg_with_scalar(b, SG_FN_LESS, x, 9), "too large");
    sg_check(b, sg_with_scalar(b, SG_FN_LESS, per_channel(), 9), "known to hold");
    finish(x);
    expect_steps(0, "map.LESS check");
    expect_steps(SG_PASS_DROP_DEAD | SG_PASS_FOLD_CONSTANTS, "scan map.LESS check check");
}
END_TEST

START_TEST(duplicates_merge) {
    sg_value x = images(), first = sg_scan(b, x, 0), second = sg_scan(b, x, 0);
    finish(sg_add(b, sg_add(b, first, second), sg_scan(b, x, 1)));
    expect_steps(0, "scan scan map.ADD.ADD");
    expect_steps(SG_PASS_MERGE_DUPLICATES, "scan scan scan map.ADD.ADD");
}
END_TEST

START_TEST(small_constants_fold_and_large_ones_stay_lazy) {
    sg_value x = input_of(b, SG_SHAPE(5000, 2)), ones = floats(b, SG_SHAPE(2), NUMBERS(1, 1));
    x = sg_binary(b, SG_FN_MAX, sg_mul(b, x, ones), sg_scan(b, weights(SG_SHAPE(2)), 0));
    finish(sg_binary(b, SG_FN_MIN, x, sg_unary(b, SG_FN_SIN, weights(SG_SHAPE(5000, 2)))));
    expect_steps(0, "map.MAX.MIN");
    ck_assert(count_nodes(SG_PRIM_SCAN) == 0 && count_nodes(SG_PRIM_MAP) == 2);
    expect_steps(SG_PASS_FOLD_CONSTANTS | SG_PASS_FOLD_SCALES, "map.MUL.MAX.MIN");
    ck_assert_int_eq(count_nodes(SG_PRIM_SCAN), 1);
}
END_TEST

START_TEST(a_shuffle_and_its_inverse_vanish) {
    sg_value x = images(), y = sg_reshape(b, sg_move_axis(b, x, 1, 3), SG_SHAPE(2, 15, 4));
    y = sg_reshape(b, sg_swap_axes(b, y, 1, 2), SG_SHAPE(2, 4, 3, 5));
    finish(sg_reverse(b, sg_reverse(b, y, SG_AXIS(2)), SG_AXIS(2)));
    expect_steps(0, "");
    ck_assert_int_eq(optimized->node_count, 1);
    expect_steps(SG_PASS_COMPOSE_VIEWS, "");
    ck_assert_int_eq(optimized->node_count, 7);
}
END_TEST

START_TEST(epilogues_reach_across_views) {
    sg_value y = sg_swap_axes(b, dense(input_of(b, SG_SHAPE(1, 6, 4)), 8), 1, 2);
    y = sg_add(b, y, input_of(b, SG_SHAPE(1, 8, 6)));
    finish(relu(sg_reshape(b, y, SG_SHAPE(48))));
    expect_steps(0, "matmul.ADD.ADD.RELU");
    expect_steps(SG_PASS_COMPOSE_VIEWS, "matmul map.ADD map.ADD map.RELU");
}
END_TEST

START_TEST(a_residual_block_is_its_convolutions) {
    sg_value x = images(), body = batch_norm(conv(relu(batch_norm(conv(x)))));
    finish(sg_unary(b, SG_FN_TANH, sg_add(b, body, batch_norm(conv(x)))));
    expect_steps(0, "conv.ADD.RELU conv.ADD conv.ADD.ADD.TANH");
    /* The shortcut waits for nothing: the sum belongs to the longer branch. */
    const sg_node *last = sg_ir_producer(optimized, optimized->outputs[0]);
    ck_assert_int_eq(sg_ir_producer(optimized, last->inputs[0])->prim, SG_PRIM_CONV);
    expect_steps(SG_PASS_FOLD_SCALES,
                 "conv.SUB.DIV.MUL.ADD.RELU conv.SUB.DIV.MUL.ADD conv.SUB.DIV.MUL.ADD.ADD.TANH");
    expect_steps(SG_PASS_FUSE_EPILOGUES, "conv map.ADD.RELU conv conv map.ADD.ADD.ADD.TANH");
}
END_TEST

START_TEST(scales_fold_into_grouped_transposed_weights) {
    finish(batch_norm(
        sg_deconv(b, images(), weights(SG_SHAPE(4, 2, 2, 2)), &(sg_conv_attrs){window_of(2, 2, 2, 0), 2})));
    expect_steps(0, "deconv.ADD");
}
END_TEST

START_TEST(scales_keep_their_order_without_a_layer) {
    finish(batch_norm(images()));
    expect_steps(0, "map.SUB.DIV.MUL.ADD");
}
END_TEST

START_TEST(a_large_mean_is_subtracted_first) {
    sg_value x = images(), means = floats(b, SG_SHAPE(4, 1, 1), NUMBERS(1, 2, 20190.3, 3)), parts[4];
    parts[0] = sg_mul(b, sg_sub(b, conv(x), means), per_channel());
    parts[1] = sg_add(b, sg_sub(b, conv(x), means), per_channel());
    /* These are harmless: the channel's own scale is small, or the large terms cancel each other. */
    parts[2] = sg_mul(b, sg_sub(b, conv(x), means), floats(b, SG_SHAPE(4, 1, 1), NUMBERS(2, 3, 1e-4, 4)));
    sg_value whole = sg_conv(b, sg_unary(b, SG_FN_RINT, x), counting(b, SG_SHAPE(4, 4, 1, 1)),
                             &(sg_conv_attrs){window_of(2, 1, 1, 0), 1});
    parts[3] = sg_mul(b, sg_sub(b, sg_add(b, whole, means), means), per_channel());
    finish(sg_concat(b, parts, 4, 0));
    expect_steps(0, "conv.SUB.MUL conv.SUB.ADD conv.ADD map.RINT conv.ADD concat");
}
END_TEST

START_TEST(scales_that_would_change_the_result_stay) {
    sg_value x = images(), parts[5];
    parts[0] = sg_mul(b, conv(x), floats(b, SG_SHAPE(4, 1, 1), NUMBERS(1, INFINITY, 2, 3)));
    parts[1] = sg_div(b, conv(x), floats(b, SG_SHAPE(4, 1, 1), NUMBERS(1, 0, 2, 3)));
    parts[2] = sg_mul(b, conv(x), weights(SG_SHAPE(5)));
    parts[3] = sg_unary(b, SG_FN_FLOOR, sg_with_scalar(b, SG_FN_DIV, sg_with_scalar(b, SG_FN_MUL, x, 7), 3));
    sg_value whole = sg_with_scalar(b, SG_FN_MUL, sg_cast(b, x, SG_INT32), 3);
    parts[4] = sg_cast(b, sg_with_scalar(b, SG_FN_DIV, whole, 2), SG_FLOAT32);
    finish(sg_concat(b, parts, 5, 0));
    expect_steps(0, "conv.MUL conv.DIV conv.MUL map.MUL.DIV.FLOOR map.CAST.MUL.DIV.CAST concat");
}
END_TEST

START_TEST(only_zero_padding_joins_the_window) {
    int64_t before[] = {0, 0, 1, 0}, after[] = {0, 0, 2, 1};
    sg_value x = images(), zeros = conv(sg_pad(b, x, before, after, 0));
    finish(sg_add(b, zeros, conv(sg_pad(b, x, before, after, 1))));
    expect_steps(0, "conv pad conv.ADD");
    expect_steps(SG_PASS_FOLD_SCALES, "pad conv pad conv.ADD");
}
END_TEST

START_TEST(an_input_scale_joins_the_weights_but_a_shift_stays) {
    sg_value x = images(), scaled = conv(sg_with_scalar(b, SG_FN_DIV, x, 255));
    sg_value shifted = sg_with_scalar(b, SG_FN_SUB, x, 0.5);
    finish(sg_add(b, scaled, conv(sg_mul(b, shifted, per_channel()))));
    expect_steps(0, "conv map.SUB conv.ADD");
    expect_steps(SG_PASS_FOLD_INPUT_SCALES, "map.DIV conv map.SUB.MUL conv.ADD");
}
END_TEST

START_TEST(a_result_that_is_read_twice_fuses_only_as_a_whole) {
    sg_value x = conv(images()), swish = sg_mul(b, x, sg_unary(b, SG_FN_SIGMOID, x)), shared = conv(swish);
    original = finish_ir(b, (sg_value[]){relu(shared), shared}, 2);
    expect_steps(0, "conv.SIGMOID.MUL conv map.RELU");
    expect_steps(SG_PASS_FUSE_MAPS, "conv map.SIGMOID map.MUL conv map.RELU");
}
END_TEST

START_TEST(an_epilogue_keeps_its_dtype) {
    finish(sg_with_scalar(b, SG_FN_LESS, conv(images()), 0));
    expect_steps(0, "conv map.LESS");
}
END_TEST

START_TEST(gelu_is_found_in_each_spelling) {
    sg_value x = dense(input_of(b, SG_SHAPE(2, 3, 4)), 5);
    sg_value curve = sg_unary(b, SG_FN_ERF,
                              _i == 0 ? sg_with_scalar(b, SG_FN_DIV, x, M_SQRT2)
                                      : sg_with_scalar(b, SG_FN_MUL, x, _i == 3 ? 0.7 : M_SQRT1_2));
    sg_value half = sg_with_scalar(b, SG_FN_MUL, x, 0.5), sum = sg_with_scalar(b, SG_FN_ADD, curve, 1);
    finish(_i == 1   ? sg_add(b, half, sg_mul(b, half, curve))
           : _i == 2 ? sg_with_scalar(b, SG_FN_DIV, sg_mul(b, sum, x), 2)
                     : sg_mul(b, half, sum));
    expect_steps(0, _i == 3 ? "matmul.ADD.MUL.ERF.MUL.ADD.MUL" : "matmul.ADD.GELU");
}
END_TEST

START_TEST(layer_norm_is_found_when_spelled_out) {
    sg_value x = images(), centered = sg_sub(b, x, sg_mean(b, x, SG_AXIS(3)));
    sg_value variance = sg_mean(b, sg_mul(b, centered, centered), SG_AXIS(_i == 2 ? 2 : 3));
    sg_value deviation = sg_unary(b, SG_FN_SQRT, sg_with_scalar(b, SG_FN_ADD, variance, 0.25));
    sg_value y = _i ? sg_div(b, centered, deviation)
                    : sg_mul(b, sg_div(b, sg_scalar_like(b, x, 1), deviation), centered);
    finish(sg_mul(b, y, weights(SG_SHAPE(5))));
    expect_steps(0, _i == 2 ? "reduce.DIV map.SUB map.MUL reduce.DIV.ADD.SQRT map.DIV.MUL" : "normalize.MUL");
}
END_TEST

/* The last branch is shifted against the others, so its tap is not the middle one. */
START_TEST(parallel_convolutions_become_one) {
    sg_value x = images(), sum = _i ? sg_add(b, relu(x), batch_norm(conv(x))) : conv(x);
    sum = sg_add(
        b,
        batch_norm(sg_conv(b, x, weights(SG_SHAPE(4, 4, 1, 1)), &(sg_conv_attrs){window_of(2, 1, 1, 0), 1})),
        sum);
    sg_conv_attrs shifted = {{2, {2, 1}, {1, 1}, {1, 1}, {1, 0}}, 1};
    finish(sg_add(b, sum, sg_conv(b, x, weights(SG_SHAPE(4, 4, 2, 1)), &shifted)));
    expect_steps(0, _i ? "map.RELU conv.ADD.ADD" : "conv.ADD");
}
END_TEST

START_TEST(a_map_moves_into_the_parts_of_a_concatenation) {
    sg_value x = images(), parts[2] = {conv(x)};
    parts[1] = conv(x);
    finish(relu(sg_concat(b, parts, 2, 1)));
    expect_steps(0, "conv.RELU conv.RELU concat");
    expect_steps(SG_PASS_COMPOSE_VIEWS, "conv conv concat map.RELU");
}
END_TEST

START_TEST(a_batch_norm_and_a_swish_move_into_the_parts_too) {
    sg_value x = sg_input(b, &(sg_type){SG_FLOAT32, SG_SHAPE(1, 3, 4, 4)}), parts[2];
    sg_conv_attrs pointwise = {{2, {1, 1}, {1, 1}, {1, 1}}, 1};
    for (int i = 0; i < 2; i++) parts[i] = sg_conv(b, x, weights(SG_SHAPE(2 + i, 3, 1, 1)), &pointwise);
    sg_value y = sg_concat(b, parts, 2, 1);
    y = sg_mul(b, y, sg_along_axis(b, weights(SG_SHAPE(5)), y, 1));
    y = sg_add(b, y, sg_along_axis(b, weights(SG_SHAPE(5)), y, 1));
    finish(sg_mul(b, y, sg_unary(b, SG_FN_SIGMOID, y)));
    expect_steps(0, "conv.ADD.SIGMOID.MUL conv.ADD.SIGMOID.MUL concat");
}
END_TEST

START_TEST(a_loop_over_classes_becomes_one_concatenation) {
    sg_value scores = input_of(b, SG_SHAPE(2, 5, 3)), boxes = input_of(b, SG_SHAPE(2, 5, 4)), rows[3];
    for (int i = 0; i < 3; i++)
        rows[i] = sg_concat(b, (sg_value[]){sg_slice_axis(b, scores, 2, i, 1), boxes}, 2, 2);
    finish(sg_concat(b, rows, 3, 1));
    expect_steps(0, "concat");
    expect_steps(SG_PASS_COMPOSE_VIEWS, "concat concat concat concat");
}
END_TEST

enum { TOKENS = 5, HEADS = 3, DEPTH = 2, WIDTH = HEADS * DEPTH };

static sg_value split_heads(sg_value x, int64_t batch) {
    x = sg_swap_axes(b, sg_reshape(b, x, SG_SHAPE(batch, TOKENS, HEADS, DEPTH)), 1, 2);
    return sg_reshape(b, x, SG_SHAPE(batch * HEADS, TOKENS, DEPTH));
}

static sg_value per_head(sg_value x, int64_t batch, int64_t columns) {
    x = sg_broadcast(b, sg_reshape(b, x, SG_SHAPE(batch, 1, 1, columns)),
                     SG_SHAPE(batch, HEADS, TOKENS, columns));
    return sg_reshape(b, x, SG_SHAPE(batch * HEADS, TOKENS, columns));
}

static sg_value layer_norm(sg_value x) {
    x = sg_normalize(b, x, SG_AXIS(2), 1);
    x = sg_mul(b, x, weights(SG_SHAPE(WIDTH)));
    return sg_add(b, x, weights(SG_SHAPE(WIDTH)));
}

static sg_value feed_forward(sg_value x, sg_value context) {
    x = layer_norm(sg_add(b, dense(context, WIDTH), x));
    return layer_norm(sg_add(b, dense(sg_unary(b, SG_FN_GELU, dense(x, 8)), WIDTH), x));
}

static sg_value attend(sg_value q, sg_value k, sg_value v, sg_value mask) {
    sg_value scores = sg_matmul(b, sg_with_scalar(b, SG_FN_DIV, q, sqrt(DEPTH)), sg_swap_axes(b, k, 1, 2));
    scores = sg_softmax(b, sg_select(b, mask, scores, sg_scalar_like(b, q, -1e18)), -1, false);
    return sg_matmul(b, sg_select(b, mask, scores, sg_scalar_like(b, q, 0)), v);
}

/* The attention reads plain views, and one mask with a row for each sequence. */
static void assert_attention_copies_nothing(int64_t batch) {
    const sg_node *node = optimized->nodes;
    while (node->prim != SG_PRIM_ATTENTION) node++;
    ck_assert_int_eq(node->input_count, 4);
    for (int i = 0; i < 4; i++) {
        sg_arrangement view = sg_arrangement_of(optimized, node->inputs[i]);
        ck_assert(sg_arrangement_is_strided(&view));
        if (i == 3)
            ck_assert_int_eq(sg_shape_count(&sg_ir_type(optimized, view.base)->shape), batch * TOKENS);
    }
}

#define AFTER_ATTENTION " matmul.ADD.ADD normalize.MUL.ADD matmul.ADD.GELU matmul.ADD.ADD normalize.MUL.ADD"

START_TEST(a_transformer_layer_with_heads_in_the_batch_is_seven_steps) {
    int64_t batch = _i;
    sg_value mask =
        sg_with_scalar(b, SG_FN_LESS, per_head(input_of(b, SG_SHAPE(batch, TOKENS)), batch, TOKENS), 1);
    sg_value x = input_of(b, SG_SHAPE(batch, TOKENS, WIDTH)), heads[3];
    for (int i = 0; i < 3; i++) heads[i] = split_heads(dense(x, WIDTH), batch);
    sg_value y =
        sg_reshape(b, attend(heads[0], heads[1], heads[2], mask), SG_SHAPE(batch, HEADS, TOKENS, DEPTH));
    finish(feed_forward(x, sg_reshape(b, sg_swap_axes(b, y, 1, 2), SG_SHAPE(batch, TOKENS, WIDTH))));
    expect_steps(0, "map.LESS matmul.ADD attention" AFTER_ATTENTION);
    assert_attention_copies_nothing(batch);
    expect_steps(SG_PASS_MERGE_MATMULS,
                 "map.LESS matmul.ADD matmul.ADD matmul.ADD attention" AFTER_ATTENTION);
}
END_TEST

START_TEST(an_interleaved_transformer_layer_is_seven_steps) {
    int64_t batch = _i;
    sg_value lengths = per_head(input_of(b, SG_SHAPE(batch)), batch, 1);
    sg_value mask = sg_less(b, counting(b, SG_SHAPE(TOKENS)), lengths);
    sg_value x = input_of(b, SG_SHAPE(TOKENS, batch, WIDTH)), heads[3];
    sg_value all = sg_reshape(b, dense(x, 3 * WIDTH), SG_SHAPE(TOKENS, batch * HEADS, 3 * DEPTH));
    for (int i = 0; i < 3; i++) heads[i] = sg_swap_axes(b, sg_slice_axis(b, all, 2, i * DEPTH, DEPTH), 0, 1);
    sg_value y = sg_swap_axes(b, attend(heads[0], heads[1], heads[2], mask), 0, 1);
    finish(feed_forward(x, sg_reshape(b, y, SG_SHAPE(TOKENS, batch, WIDTH))));
    expect_steps(0, "map.LESS matmul.ADD attention" AFTER_ATTENTION);
    assert_attention_copies_nothing(batch);
}
END_TEST

START_TEST(attention_needs_unshared_weights_over_the_keys) {
    sg_value x = input_of(b, SG_SHAPE(2, 4, 4)),
             shares = sg_softmax(b, sg_matmul(b, x, x), _i == 1 ? 1 : 2, false);
    if (_i == 3)
        shares =
            sg_select(b, sg_binary(b, SG_FN_NOT_EQUAL, shares, shares), sg_scalar(b, SG_FLOAT32, 0), shares);
    original = finish_ir(b, (sg_value[]){sg_matmul(b, shares, x), shares}, _i == 2 ? 2 : 1);
    expect_steps(0, _i % 3 ? "matmul softmax matmul" : "attention");
    if (_i < 3) expect_steps(SG_PASS_ATTENTION, "matmul softmax matmul");
}
END_TEST

START_TEST(products_that_have_epilogues_stay_apart) {
    sg_value x = input_of(b, SG_SHAPE(3, 4)), parts[3];
    for (int i = 0; i < 3; i++) parts[i] = i == 1 ? relu(dense(x, 2)) : sg_scan(b, dense(x, 3 + i), 0);
    finish(sg_concat(b, parts, 3, 1));
    expect_steps(0, "matmul.ADD scan matmul.ADD.RELU scan concat");
}
END_TEST

START_TEST(an_rnn_gives_up_its_input_product) {
    sg_value y[3], x[] = {input_of(b, SG_SHAPE(3, 2, 4)),
                          weights(SG_SHAPE(6, 4)),
                          weights(SG_SHAPE(6)),
                          weights(SG_SHAPE(6, 2)),
                          weights(SG_SHAPE(6)),
                          weights(SG_SHAPE(2, 2)),
                          SG_NO_VALUE,
                          SG_NO_VALUE,
                          SG_NO_VALUE};
    sg_rnn(b, x, &(sg_rnn_attrs){SG_RNN_GRU}, y);
    finish(y[0]);
    expect_steps(0, "matmul.ADD rnn");
    expect_steps(SG_PASS_HOIST_RNN_INPUT, "rnn");
}
END_TEST

START_TEST(a_long_chain_is_cut_into_expressions_that_fit) {
    enum { LINKS = 10000 };
    sg_value x = input_of(b, SG_SHAPE(2, 2)), y = x;
    for (int i = 0; i < LINKS; i++) y = sg_swap_axes(b, sg_unary(b, SG_FN_NEG, y), 0, 1);
    finish(y);
    optimized = optimized_copy(original, SG_PASS_ALL);
    ck_assert_int_eq(optimized->node_count, 1 + sg_ceil_div(LINKS, SG_MAX_INSTRUCTIONS - 1));
}
END_TEST

static sg_builder *at(const char *source) {
    sg_builder_set_source(b, source);
    return b;
}

START_TEST(a_fused_node_names_all_its_sources) {
    sg_shape shape = SG_SHAPE(4, 6);
    sg_value x = sg_input(at("data"), &(sg_type){SG_FLOAT32, shape}), scale = weights(SG_SHAPE(6)),
             w = weights(SG_SHAPE(6, 6));
    sg_value y = sg_matmul(at("fc"), x, w);
    y = sg_add(b, y, weights(SG_SHAPE(6)));
    y = sg_mul(at("scale"), y, scale);
    y = sg_reshape(at("view"), y, SG_SHAPE(4, 2, 3));
    y = sg_unary(at("relu"), SG_FN_RELU, y);
    sg_unary(at("unused"), SG_FN_EXP, y);
    finish(sg_softmax(at("softmax"), y, 2, false));
    ASSERT_OK(sg_optimize(&original, SG_PASS_ALL, NULL, NULL, NULL));
    sg_text names = {0};
    for (const sg_node *node = original->nodes; node < original->nodes + original->node_count; node++)
        if (node->sources) sg_text_add(&names, "%s: %s;", node->source, node->sources);
    ck_assert_str_eq(sg_text_chars(&names), "fc: fc, scale, relu;");
    sg_text_release(&names);
}
END_TEST

START_TEST(a_state_that_never_changes_is_not_carried) {
    sg_builder *inner = new_builder();
    sg_value fixed = input_of(inner, SG_SHAPE(5, 2)), total = input_of(inner, SG_SHAPE(2));
    total = sg_add(inner, total, input_of(inner, SG_SHAPE(2)));
    sg_value results[2] = {sg_with_scalar(inner, SG_FN_MUL, fixed, 1), total};
    sg_ir *body = finish_ir(inner, results, 2);
    sg_value rows = input_of(b, SG_SHAPE(5, 2));
    sg_loop(b, &(sg_loop_attrs){body, 5, 2, 1}, (sg_value[]){rows, weights(SG_SHAPE(2)), rows}, 3, results);
    sg_ir_free(body);
    original = finish_ir(b, results, 2);
    expect_steps(0, "loop");
    ck_assert_int_eq(optimized->outputs[0], optimized->inputs[0]);
    ck_assert_int_eq(sg_ir_producer(optimized, optimized->outputs[1])->attrs.loop.carried, 1);
}
END_TEST

/* While the passes run, the weight reads as zeros, as it does once its pages have been given back. */
START_TEST(no_pass_reads_a_large_weight) {
    enum { INPUTS = 130, OUTPUTS = 128 };
    static float terms[OUTPUTS * INPUTS];
    static const int8_t codes[OUTPUTS * INPUTS];
    sg_tensor large = {{SG_FLOAT32, SG_SHAPE(OUTPUTS, INPUTS, 1)}, terms};
    ck_assert(sg_is_large_weight(&large.type));
    sg_builder *own = new_builder();
    sg_value x = sg_input(own, &(sg_type){SG_FLOAT32, SG_SHAPE(1, INPUTS, 1)});
    sg_value w = sg_cast(own, sg_constant(own, SG_INT8, large.type.shape, codes), SG_FLOAT32);
    w = sg_sub(own, w, sg_parameter(own, &large, "large"));
    sg_value y = sg_conv(own, x, w, &(sg_conv_attrs){{1, {1}, {1}, {1}}, 1});
    sg_ir *ir = finish_ir(own, &y, 1);
    ASSERT_OK(sg_optimize(&ir, SG_PASS_ALL, NULL, NULL, NULL));

    terms[0] = 2;
    tensors given = {1};
    ASSERT_OK(sg_tensor_create(SG_FLOAT32, 3, (int64_t[]){1, INPUTS, 1}, &given.at[0]));
    sg_tensor_set(given.at[0], 0, 3);
    tensors got = interpret_ir(ir, &given);
    ck_assert_double_eq(sg_tensor_get(got.at[0], 0), -6);
    tensors_free(&given);
    tensors_free(&got);
    sg_ir_free(ir);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, no_pass_reads_a_large_weight);
    tcase_add_loop_test(tests, parallel_convolutions_become_one, 0, 2);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, passes_have_names);
    tcase_add_test(tests, dead_nodes_go_but_checks_stay);
    tcase_add_test(tests, duplicates_merge);
    tcase_add_test(tests, small_constants_fold_and_large_ones_stay_lazy);
    tcase_add_test(tests, a_shuffle_and_its_inverse_vanish);
    tcase_add_test(tests, epilogues_reach_across_views);
    tcase_add_test(tests, a_residual_block_is_its_convolutions);
    tcase_add_test(tests, scales_fold_into_grouped_transposed_weights);
    tcase_add_test(tests, scales_keep_their_order_without_a_layer);
    tcase_add_test(tests, a_large_mean_is_subtracted_first);
    tcase_add_test(tests, scales_that_would_change_the_result_stay);
    tcase_add_test(tests, only_zero_padding_joins_the_window);
    tcase_add_test(tests, an_input_scale_joins_the_weights_but_a_shift_stays);
    tcase_add_test(tests, a_result_that_is_read_twice_fuses_only_as_a_whole);
    tcase_add_test(tests, an_epilogue_keeps_its_dtype);
    tcase_add_loop_test(tests, gelu_is_found_in_each_spelling, 0, 4);
    tcase_add_loop_test(tests, layer_norm_is_found_when_spelled_out, 0, 3);
    tcase_add_test(tests, a_map_moves_into_the_parts_of_a_concatenation);
    tcase_add_test(tests, a_batch_norm_and_a_swish_move_into_the_parts_too);
    tcase_add_test(tests, a_loop_over_classes_becomes_one_concatenation);
    tcase_add_loop_test(tests, a_transformer_layer_with_heads_in_the_batch_is_seven_steps, 1, 3);
    tcase_add_loop_test(tests, an_interleaved_transformer_layer_is_seven_steps, 1, 3);
    tcase_add_loop_test(tests, attention_needs_unshared_weights_over_the_keys, 0, 4);
    tcase_add_test(tests, a_fused_node_names_all_its_sources);
    tcase_add_test(tests, products_that_have_epilogues_stay_apart);
    tcase_add_test(tests, a_state_that_never_changes_is_not_carried);
    tcase_add_test(tests, an_rnn_gives_up_its_input_product);
    tcase_add_test(tests, a_long_chain_is_cut_into_expressions_that_fit);
}
