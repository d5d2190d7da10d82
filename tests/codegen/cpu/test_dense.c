/* The loops that read weights in place: dense and recurrent layers. Also attention and layer normalisation.
 */
#include <stdlib.h>

#include "codegen/cpu/threads/parallel.h"
#include "codegen/weights.h"
#include "layers.h"

static sg_value rows_of_weights(sg_dtype dtype, int64_t outputs, int64_t inputs) {
    return weight(dtype, SG_SHAPE(outputs, inputs), 2 / sqrt((double)inputs));
}

static sg_value dense(sg_value x, int64_t outputs) {
    sg_value w = rows_of_weights(sg_dtype_of(b, x), outputs, sg_dim_of(b, x, 1));
    sg_value y = sg_matmul(b, x, sg_swap_axes(b, w, 0, 1));
    return sg_add(b, y, per_channel(y));
}

static sg_value silu(sg_value x) {
    return sg_mul(b, x, sg_unary(b, SG_FN_SIGMOID, x));
}

/* Rows, inputs and outputs around every size at which the loops change. */
static const int64_t sizes[][3] = {
    {1, 16, 1},
    {1, 23, 5},
    {1, 800, 200},
    {2, 31, 49},
    {3, 100, 47},
    {4, 17, 7},
    {4, 64, 50},
    {7, 65, 96},
    /* With few weights, which are packed. */
    {13, 72, 13},
    {49, 800, 25},
    {193, 40, 100},
    {450, 64, 3},
    {20, 33, 1800},
    /* With over 163,840. */
    {9, 700, 240},
    {11, 2000, 83},
    {14, 64, 2561},
    {19, 401, 410},
    {28, 128, 1281},
    {33, 1729, 95},
    {49, 431, 381},
    {81, 100, 1639},
    {197, 1680, 98},
};

START_TEST(dense_layers_match_at_every_edge) {
    begin();
    sg_value x = input(SG_FLOAT32, SG_SHAPE(sizes[_i][0], sizes[_i][1]));
    sg_value y = dense(x, sizes[_i][2]), residual = input(SG_FLOAT32, sg_shape_of(b, y));
    sg_value results[] = {
        relu(sg_add(b, y, residual)),
        sg_add(b, sg_unary(b, SG_FN_GELU, dense(x, sizes[_i][2])), residual),
        silu(sg_matmul(
            b, x, weight(SG_FLOAT32, SG_SHAPE(sizes[_i][1], sizes[_i][2]), 2 / sqrt((double)sizes[_i][1])))),
    };
    const char *steps = check_all(results, SG_COUNT_OF(results));
    if (sizes[_i][2] == 1) return; /* a single bias becomes a literal, which is left to a map */
    ck_assert_msg(!strstr(steps, "map") && !strstr(steps, "onednn") && !strstr(steps, "gemm"), "%s", steps);
}
END_TEST

START_TEST(one_row_reads_weights_that_lie_by_input_in_place) {
    const int64_t shapes[][2] = {{1029, 131}, {130, 3111}, {4200, 128}};
    const int64_t *n = shapes[_i];
    begin();
    sg_value x = input(SG_FLOAT32, SG_SHAPE(1, n[0]));
    sg_value y = sg_matmul(b, x, weight(SG_FLOAT32, SG_SHAPE(n[0], n[1]), 2 / sqrt((double)n[0])));
    y = sg_unary(b, SG_FN_GELU, sg_add(b, y, per_channel(y)));
    ASSERT_RAN(check(sg_add(b, y, input(SG_FLOAT32, SG_SHAPE(1, n[1])))), "dense row sums");
}
END_TEST

START_TEST(operands_may_lie_in_any_way_and_be_narrow) {
    const sg_dtype dtypes[] = {SG_FLOAT32, SG_FLOAT16, SG_BFLOAT16};
    sg_dtype dtype = dtypes[_i / 2];
    int64_t rows = _i % 2 ? 35 : 2;
    begin();
    sg_value wide = input(dtype, SG_SHAPE(rows, 90));
    sg_value parts[] = {
        sg_add(b, dense(sg_slice_axis(b, wide, 1, 3, 70), 30), sg_slice_axis(b, wide, 1, 50, 30)),
        sg_add(b, dense(strided_input(dtype, SG_SHAPE(rows, 70)), 21),
               strided_input(dtype, SG_SHAPE(rows, 21))),
        sg_mul(b, sg_matmul(b, wide, weight(dtype, SG_SHAPE(90, 11), 0.2)), input(dtype, SG_SHAPE(rows, 1))),
    };
    ASSERT_RAN(check(sg_concat(b, parts, SG_COUNT_OF(parts), 1)), "dense");
}
END_TEST

/* The loops round their rows and depths up, and what they add must not reach a result. */
START_TEST(a_row_that_is_not_finite_spoils_only_itself) {
    int64_t rows = _i ? 37 : 3, inputs = 83;
    begin();
    sg_value x = input(SG_FLOAT32, SG_SHAPE(rows, inputs));
    sg_tensor_set(latest_input(), inputs - 5, INFINITY);
    sg_tensor_set(latest_input(), rows * inputs - 1, NAN);
    sg_value results[] = {relu(dense(x, 50)), sg_unary(b, SG_FN_TANH, dense(x, 9))};
    check_all(results, SG_COUNT_OF(results));
}
END_TEST

START_TEST(merged_layers_are_one_step_over_their_own_weights) {
    enum { WIDTH = 100 };
    begin();
    sg_value x = input(SG_FLOAT32, SG_SHAPE(7, WIDTH)), sums[3];
    for (int i = 0; i < 3; i++) sums[i] = sg_reduce(b, SG_REDUCE_MAX, dense(x, 70 + i), SG_AXIS(1));
    sg_ir *ir = finish(sums, 3);
    bench on = open_bench();
    loaded program = load(&on, ir, TEAM);
    ck_assert_int_eq(sg_cpu_backend.report(program.program)->step_count, 1 + 3);
    check_loaded(&program, ir);
    sg_weight *originals[3];
    int count = 0;
    const sg_packing as_they_are = {sg_hash_string((sg_hash){0}, "host")};
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count; node++)
        if (node->prim == SG_PRIM_CONSTANT &&
            sg_shape_count(&sg_ir_type(ir, node->first_output)->shape) >= 70 * WIDTH)
            ASSERT_OK(
                sg_weights_acquire(on.weights, ir, node->first_output, &as_they_are, &originals[count++]));
    ck_assert_int_eq(count, 3);
    ck_assert_uint_eq(sg_weights_bytes(on.weights), (70 + 71 + 72) * (WIDTH + 1) * sizeof(float));
    while (count > 0) sg_weight_release(originals[--count]);
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

/* Cut from one flat parameter, as MXNet's are. */
static sg_value next_matrix(sg_value flat, int64_t *at, int64_t rows, int64_t columns) {
    sg_value matrix = sg_reshape(b, sg_slice_axis(b, flat, 0, *at, rows * columns), SG_SHAPE(rows, columns));
    *at += rows * columns;
    return matrix;
}

START_TEST(recurrent_layers_read_their_weights_in_place) {
    const int64_t batches[] = {1, 5, 33};
    sg_rnn_attrs attrs = {(sg_rnn_cell)(_i % 4), .reverse = _i / 4 % 2};
    bool lstm = attrs.cell == SG_RNN_LSTM, projects = lstm && _i / 4 != 1;
    int64_t steps = 4, batch = batches[_i / 4], inputs = 37, units = batch == 1 ? 300 : 130;
    int64_t outputs = projects ? units - 21 : units, width = sg_rnn_gate_count(attrs.cell) * units, at = 3;
    begin();
    sg_value flat = weight(SG_FLOAT32, SG_SHAPE(at + width * (inputs + outputs) + outputs * units), 0.08);
    sg_value x[SG_RNN_INPUT_COUNT], results[3];
    for (int i = 0; i < SG_RNN_INPUT_COUNT; i++) x[i] = SG_NO_VALUE;
    x[SG_RNN_X] = input(SG_FLOAT32, SG_SHAPE(steps, batch, inputs));
    x[SG_RNN_INPUT_WEIGHT] = next_matrix(flat, &at, width, inputs);
    x[SG_RNN_HIDDEN_WEIGHT] = next_matrix(flat, &at, width, outputs);
    if (projects) x[SG_RNN_PROJECTION] = next_matrix(flat, &at, outputs, units);
    x[SG_RNN_INPUT_BIAS] = weight(SG_FLOAT32, SG_SHAPE(width), 1);
    x[SG_RNN_HIDDEN_BIAS] = strided_input(SG_FLOAT32, SG_SHAPE(width));
    x[SG_RNN_FIRST_H] = input(SG_FLOAT32, SG_SHAPE(batch, outputs));
    if (lstm) x[SG_RNN_FIRST_C] = input(SG_FLOAT32, SG_SHAPE(batch, units));
    if (batch == 5) x[SG_RNN_LENGTHS] = input_in(SG_INT64, SG_SHAPE(batch), 0, 5);
    sg_rnn(b, x, &attrs, results);
    ASSERT_RAN(check_all(results, lstm ? 3 : 2),
               batch == 33 && attrs.cell == SG_RNN_GRU ? "rnn bands" : "dense rnn");
}
END_TEST

START_TEST(many_sequences_run_in_bands) {
    const int64_t batches[] = {12, 49, 101}, units[] = {1, 70, 32};
    sg_rnn_attrs attrs = {_i % 2 ? SG_RNN_GRU : SG_RNN_LSTM, .reverse = _i % 3 == 0};
    bool lstm = attrs.cell == SG_RNN_LSTM;
    int64_t steps = 5, batch = batches[_i / 4], inputs = 19, outputs = units[_i / 4];
    int64_t width = sg_rnn_gate_count(attrs.cell) * outputs;
    begin();
    sg_value x[SG_RNN_INPUT_COUNT], results[3];
    for (int i = 0; i < SG_RNN_INPUT_COUNT; i++) x[i] = SG_NO_VALUE;
    x[SG_RNN_X] = _i % 5 ? sg_swap_axes(b, input(SG_FLOAT32, SG_SHAPE(batch, steps, inputs)), 0, 1)
                         : strided_input(SG_FLOAT32, SG_SHAPE(steps, batch, inputs));
    x[SG_RNN_INPUT_WEIGHT] = weight(SG_FLOAT32, SG_SHAPE(width, inputs), 0.3);
    x[SG_RNN_HIDDEN_WEIGHT] = weight(SG_FLOAT32, SG_SHAPE(width, outputs), 0.2);
    x[SG_RNN_INPUT_BIAS] = weight(SG_FLOAT32, SG_SHAPE(width), 1);
    x[SG_RNN_HIDDEN_BIAS] = strided_input(SG_FLOAT32, SG_SHAPE(width));
    x[SG_RNN_FIRST_H] = strided_input(SG_FLOAT32, SG_SHAPE(batch, outputs));
    if (lstm) x[SG_RNN_FIRST_C] = input(SG_FLOAT32, SG_SHAPE(batch, outputs));
    if (_i / 2 % 2) x[SG_RNN_LENGTHS] = input_in(SG_INT64, SG_SHAPE(batch), 0, 4);
    sg_rnn(b, x, &attrs, results);
    ASSERT_RAN(check_all(results, lstm ? 3 : 2), "rnn bands");
}
END_TEST

START_TEST(scaled_attention_matches_with_masked_and_spoilt_rows) {
    const int64_t shapes[][4] = {{4, 1, 1, 1},     {5, 7, 3, 9},     {50, 33, 64, 17}, {128, 128, 64, 64},
                                 {9, 600, 20, 70}, {1, 129, 64, 64}, {3, 530, 17, 21}, {2, 5, 16, 3}};
    const int64_t *n = shapes[_i / 3];
    begin();
    sg_value q = input(SG_FLOAT32, SG_SHAPE(2, n[0], n[2]));
    sg_tensor_set(latest_input(), n[2], NAN);
    sg_value k = input(SG_FLOAT32, SG_SHAPE(2, n[1], n[2])), v = input(SG_FLOAT32, SG_SHAPE(2, n[1], n[3]));
    sg_value scores = sg_matmul(b, q, sg_swap_axes(b, k, 1, 2));
    scores = _i % 3 ? sg_with_scalar(b, SG_FN_DIV, scores, 8) : sg_with_scalar(b, SG_FN_MUL, scores, -0.125);
    if (_i % 3 == 2)
        scores = sg_select(b, input(SG_BOOL, SG_SHAPE(2, n[0], n[1])), scores,
                           sg_scalar_like(b, scores, -INFINITY));
    ASSERT_RAN(check(sg_matmul(b, sg_softmax(b, scores, 2, false), v)), "attention");
}
END_TEST

/* Causal, but for a row that sees nothing and one that sees a late key. */
static sg_value mask_of(int64_t queries, int64_t keys, double hidden) {
    sg_value mask = input(SG_FLOAT32, SG_SHAPE(queries, keys));
    for (int64_t row = 0; row < queries; row++)
        for (int64_t key = row == 60 ? 0 : row + 1; key < keys; key++)
            if (row != 110 || key != 170) sg_tensor_set(latest_input(), row * keys + key, hidden);
    return mask;
}

/* The heads have, behind the mask: nothing special, a NaN in a key, an infinite value, and a huge key. */
START_TEST(masked_keys_are_skipped_only_where_that_changes_nothing) {
    enum { HEADS = 4, QUERIES = 150, KEYS = 203, DEPTH = 16, LATE = (KEYS - 2) * DEPTH };
    const double hidden[] = {-INFINITY, -3e38, -1e4};
    begin();
    sg_value q = input(SG_FLOAT32, SG_SHAPE(HEADS, QUERIES, DEPTH));
    for (int64_t i = 0; i < HEADS * QUERIES * DEPTH; i++)
        if (i / DEPTH % QUERIES == 60)
            sg_tensor_set(latest_input(), i, 0); /* which adding the mask would round */
        else if (i % DEPTH == 0)
            sg_tensor_set(latest_input(), i, 1);
    sg_value k = input(SG_FLOAT32, SG_SHAPE(HEADS, KEYS, DEPTH));
    sg_tensor_set(latest_input(), KEYS * DEPTH + LATE, NAN);
    sg_tensor_set(latest_input(), 3 * KEYS * DEPTH + LATE, 1e7);
    sg_value v = input(SG_FLOAT32, SG_SHAPE(HEADS, KEYS, DEPTH));
    sg_tensor_set(latest_input(), 2 * KEYS * DEPTH + LATE, INFINITY);
    sg_value scores = sg_matmul(b, sg_with_scalar(b, SG_FN_MUL, q, 0.5), sg_swap_axes(b, k, 1, 2));
    scores = sg_with_scalar(b, SG_FN_DIV, scores, 2);
    if (_i == 6) scores = sg_add(b, scores, input(SG_FLOAT32, SG_SHAPE(HEADS, 1, KEYS)));
    sg_value weights = sg_softmax(b, sg_add(b, scores, mask_of(QUERIES, KEYS, hidden[_i % 3])), 2, false);
    if (_i >= 3)
        weights =
            sg_select(b, sg_binary(b, SG_FN_NOT_EQUAL, weights, weights), sg_scalar_like(b, q, 0), weights);
    ck_assert_str_eq(check(sg_matmul(b, weights, v)), "blocked attention");
}
END_TEST

START_TEST(layer_normalisation_takes_its_scale_and_shift_and_a_large_mean) {
    const int64_t widths[] = {16, 45, 768, 8192};
    int64_t width = widths[_i];
    begin();
    sg_value results[3];
    for (int i = 0; i < 3; i++) {
        sg_value x =
            i ? input(SG_FLOAT32, SG_SHAPE(9, width)) : input_in(SG_FLOAT32, SG_SHAPE(9, width), 9999, 10001);
        results[i] = sg_normalize(b, x, SG_AXIS(1), 1e-5);
        if (i < 2) results[i] = sg_mul(b, results[i], per_channel(x));
        if (i > 0) results[i] = sg_add(b, results[i], per_channel(x));
    }
    ck_assert_str_eq(check_all(results, 3), "layer norm; layer norm; layer norm");
}
END_TEST

static sg_value lstm(sg_value sequence, int64_t units) {
    int64_t batch = sg_dim_of(b, sequence, 1);
    sg_value x[SG_RNN_INPUT_COUNT] = {sequence, [SG_RNN_PROJECTION] = SG_NO_VALUE, SG_NO_VALUE}, results[3];
    x[SG_RNN_INPUT_WEIGHT] = rows_of_weights(SG_FLOAT32, 4 * units, sg_dim_of(b, sequence, 2));
    x[SG_RNN_HIDDEN_WEIGHT] = rows_of_weights(SG_FLOAT32, 4 * units, units);
    x[SG_RNN_INPUT_BIAS] = x[SG_RNN_HIDDEN_BIAS] = weight(SG_FLOAT32, SG_SHAPE(4 * units), 1);
    x[SG_RNN_FIRST_H] = x[SG_RNN_FIRST_C] = weight(SG_FLOAT32, SG_SHAPE(batch, units), 1);
    sg_rnn(b, x, &(sg_rnn_attrs){SG_RNN_LSTM}, results);
    return results[0];
}

START_TEST(a_team_that_shrinks_gives_the_same_bits) {
    enum { STEPS = 10, BATCH = 17, UNITS = 203, COUNT = STEPS * BATCH * UNITS };
    static float alone[COUNT], shared[COUNT];
    begin();
    sg_value x = input(SG_FLOAT32, SG_SHAPE(STEPS * BATCH, 90));
    const void *inputs[] = {latest_input()->data};
    x = sg_normalize(b, sg_unary(b, SG_FN_GELU, dense(x, 211)), SG_AXIS(1), 1e-5);
    sg_value scores = sg_with_scalar(b, SG_FN_DIV, sg_matmul(b, x, sg_swap_axes(b, x, 0, 1)), 200);
    x = sg_matmul(b, sg_softmax(b, scores, 1, false), x);
    sg_value y = lstm(sg_reshape(b, x, SG_SHAPE(STEPS, BATCH, 211)), UNITS);
    sg_ir *ir = finish(&y, 1);
    bench on = open_bench();
    loaded program;
    sg_compile_options options = {.threads = 4, .shares_cores = true, .weights = on.weights};
    ASSERT_OK(sg_cpu_backend.compile(on.device, ir, &options, &program.program));
    ASSERT_OK(sg_cpu_backend.instantiate(on.stream, program.program, &program.instance));
    ASSERT_OK(sg_cpu_backend.run(program.instance, inputs, (void *[]){alone}, NULL));

    sg_cpu_run rivals[2];
    for (int i = 0; i < _i; i++) rivals[i] = sg_begin_run(true, NULL);
    ASSERT_OK(sg_cpu_backend.run(program.instance, inputs, (void *[]){shared}, NULL));
    for (int i = 0; i < _i; i++) sg_end_run(&rivals[i]);
    ck_assert_mem_eq(alone, shared, sizeof alone);
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, dense_layers_match_at_every_edge, 0, SG_COUNT_OF(sizes));
    tcase_add_loop_test(tests, one_row_reads_weights_that_lie_by_input_in_place, 0, 3);
    tcase_add_loop_test(tests, operands_may_lie_in_any_way_and_be_narrow, 0, 6);
    tcase_add_loop_test(tests, a_row_that_is_not_finite_spoils_only_itself, 0, 2);
    tcase_add_loop_test(tests, a_team_that_shrinks_gives_the_same_bits, 1, 3);
    tcase_add_test(tests, merged_layers_are_one_step_over_their_own_weights);
    tcase_add_loop_test(tests, many_sequences_run_in_bands, 0, 12);
    tcase_add_loop_test(tests, recurrent_layers_read_their_weights_in_place, 0, 12);
    tcase_add_loop_test(tests, scaled_attention_matches_with_masked_and_spoilt_rows, 0, 24);
    tcase_add_loop_test(tests, masked_keys_are_skipped_only_where_that_changes_nothing, 0, 7);
    tcase_add_loop_test(tests, layer_normalisation_takes_its_scale_and_shift_and_a_large_mean, 0, 4);
}
