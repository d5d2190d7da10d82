/* Running. Every test here works on any device. */
#include <pthread.h>

#include "support/models.h"

/* Gives a + b, and a again. */
static const char adder[] = SYMBOL(VARIABLE("a") VARIABLE("b") NODE("elemwise_add", "sum", "", "[0,0],[1,0]"),
                                   "[2,0],[0,0]", NUMPY_MODE);

static sg_tensor *counting(int64_t count) {
    sg_tensor *tensor = floats(SG_SHAPE(count), NULL);
    for (int64_t i = 0; i < count; i++) sg_tensor_set(tensor, i, (double)i);
    return tensor;
}

static bool doubles_counting(sg_session *session, int64_t count) {
    sg_tensor *x = counting(count);
    sg_error *error = RUN(session, x, x);
    const sg_tensor *y = sg_session_output(session, 0);
    bool right = !error && sg_tensor_count(y) == count;
    for (int64_t i = 0; right && i < count; i++) right = sg_tensor_get(y, i) == 2.0 * (double)i;
    sg_error_free(error);
    sg_tensor_free(x);
    return right;
}

START_TEST(shapes_may_change_from_run_to_run_however_small_the_cache) {
    sg_model *model = load(adder, LOAD_OPTIONS(.plan_cache_bytes = 1));
    sg_session *session = open_session(model, SESSION_OPTIONS());
    for (int run = 0; run < 24; run++) ck_assert(doubles_counting(session, run * 7 % 11));
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(the_callers_tensors_take_the_outputs) {
    sg_model *model = load(adder, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *a = counting(3), *b = floats(SG_SHAPE(3), VALUES(10, 20, 30)), *wrong = counting(4), *sum;
    float place[3] = {0};
    ASSERT_OK(sg_tensor_wrap(SG_FLOAT32, 1, (int64_t[]){3}, place, SG_MEMORY_HOST, &sum));
    const sg_tensor *inputs[] = {a, b};
    ASSERT_OK(sg_session_run(session, inputs, 2, (sg_tensor *[]){sum, NULL}, 2, NULL));
    assert_values(sum, SG_SHAPE(3), VALUES(10, 21, 32));
    ck_assert_ptr_eq(sg_tensor_data(sg_session_output(session, 0)), place);
    assert_values(sg_session_output(session, 1), SG_SHAPE(3), VALUES(0, 1, 2));
    ck_assert_ptr_null(sg_session_output(session, 2));

    ASSERT_FAILS(sg_session_run(session, inputs, 2, (sg_tensor *[]){wrong, NULL}, 2, NULL), SG_ERR_INVALID,
                 "output 'sum_output': a tensor of float32 (4,) cannot take float32 (3,)");
    assert_values(wrong, SG_SHAPE(4), VALUES(0, 1, 2, 3));
    ASSERT_OK(RUN(session, a, a));
    assert_values(sum, SG_SHAPE(3), VALUES(10, 21, 32));
    sg_tensor *all[] = {a, b, wrong, sum};
    for (size_t i = 0; i < SG_COUNT_OF(all); i++) sg_tensor_free(all[i]);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(tensors_may_stay_on_the_device) {
    sg_model *model = load(adder, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *host = counting(5), *there, *shifted, *sum;
    ASSERT_OK(sg_session_create_tensor(session, SG_FLOAT32, 1, (int64_t[]){5}, &there));
    ASSERT_OK(sg_session_create_tensor(session, SG_FLOAT32, 1, (int64_t[]){4}, &sum));
    ASSERT_OK(sg_session_copy(session, there, host));
    ASSERT_FAILS(sg_session_copy(session, sum, host), SG_ERR_INVALID, "cannot take");
    sg_memory memory = sg_tensor_memory(there);
    ASSERT_OK(
        sg_tensor_wrap(SG_FLOAT32, 1, (int64_t[]){4}, (float *)sg_tensor_data(there) + 1, memory, &shifted));
    sg_tensor *back = counting(4);
    ASSERT_OK(sg_session_run(session, (const sg_tensor *[]){shifted, back}, 2, (sg_tensor *[]){sum, NULL}, 2,
                             RUN_OPTIONS(.outputs_on_device = true, .time_device = true)));
    ck_assert_int_eq(sg_session_report(session)->device_ms >= 0, memory == SG_MEMORY_CUDA);
    ck_assert_int_eq(sg_tensor_memory(sg_session_output(session, 1)), memory);
    ASSERT_OK(sg_session_copy(session, back, sum));
    assert_values(back, SG_SHAPE(4), VALUES(1, 3, 5, 7));
    ASSERT_OK(sg_session_copy(session, back, sg_session_output(session, 1)));
    assert_values(back, SG_SHAPE(4), VALUES(1, 2, 3, 4));
    sg_session_free(session);
    sg_tensor *all[] = {host, there, shifted, sum, back};
    for (size_t i = 0; i < SG_COUNT_OF(all); i++) sg_tensor_free(all[i]);
    sg_model_free(model);
}

START_TEST(results_can_be_fed_back) {
    sg_model *model = load(adder, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *one = floats(SG_SHAPE(1), VALUES(1));
    ASSERT_OK(RUN(session, one, one));
    for (int run = 0; run < 5; run++)
        ASSERT_OK(RUN(session, sg_session_output(session, 0), sg_session_output(session, 1)));
    assert_values(sg_session_output(session, 0), SG_SHAPE(1),
                  VALUES(21)); /* Fibonacci's 2, 3, 5, 8, 13, 21 */
    sg_tensor_free(one);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(a_session_goes_on_after_any_error) {
    static const char taking[] = SYMBOL(
        VARIABLE("table") VARIABLE("index") NODE("take", "pick", "", "[0,0],[1,0]"), "[2,0]", VERSION(10901));
    sg_model *model = load(taking, NULL);
    sg_session *strict = open_session(model, SESSION_OPTIONS(.strict_indices = true));
    sg_session *lenient = open_session(model, SESSION_OPTIONS());
    sg_tensor *table = counting(3), *good = floats(SG_SHAPE(1), VALUES(1)),
              *bad = floats(SG_SHAPE(1), VALUES(7));
    ASSERT_FAILS(RUN(strict, table), SG_ERR_INVALID, "has 2 inputs, but 1 were given");
    ASSERT_FAILS(RUN(strict, table, NULL), SG_ERR_INVALID, "'index' was not given");
    ASSERT_FAILS(RUN(strict, table, bad), SG_ERR_INVALID, "'pick'");
    ck_assert_ptr_null(sg_session_output(strict, 0));
    ASSERT_OK(RUN(strict, table, good));
    assert_values(sg_session_output(strict, 0), SG_SHAPE(1), VALUES(1));
    ASSERT_OK(RUN(lenient, table, bad));
    assert_values(sg_session_output(lenient, 0), SG_SHAPE(1), VALUES(2));
    sg_session_free(strict);
    sg_session_free(lenient);
    sg_model_free(model);

    model = load(adder, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    ASSERT_FAILS(RUN(session, table, good), SG_ERR_INVALID, "'sum'");
    ck_assert_ptr_null(sg_session_report(session));
    ck_assert(doubles_counting(session, 3));
    sg_session_free(session);
    ASSERT_FAILS(sg_session_create(model, &SESSION_OPTIONS(.device = "cuda:"), &session), SG_ERR_INVALID,
                 "no device");
    ASSERT_FAILS(sg_session_create(model, &SESSION_OPTIONS(.threads = -1), &session), SG_ERR_INVALID,
                 "threads");
    ASSERT_FAILS(
        sg_session_create(
            model, &SESSION_OPTIONS(.disabled_passes = NAMES("magic"), .disabled_pass_count = 1), &session),
        SG_ERR_INVALID, "no pass named 'magic'");
    sg_tensor_free(table);
    sg_tensor_free(good);
    sg_tensor_free(bad);
    sg_model_free(model);
}

START_TEST(a_plan_reports_its_steps) {
    sg_model *model = load_seeded(CLASSIFIER, FACT("data", 8, 100));
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_session *plain =
        open_session(model, SESSION_OPTIONS(.disabled_passes = NAMES("all"), .disabled_pass_count = 1));
    const sg_tensor *data = floats(SG_SHAPE(8, 100), NULL);
    ASSERT_OK(sg_session_prepare(session, &data, 1));
    ASSERT_OK(sg_session_prepare(plain, &data, 1));
    sg_run_report report = *sg_session_report(session);
    ck_assert_ptr_null(sg_session_output(session, 0));
    ck_assert_uint_lt(report.step_count, sg_session_report(plain)->step_count);
    ck_assert_uint_eq(report.parameter_bytes, (2 * 100 + 2) * sizeof(float));
    ck_assert(report.flops >= 2 * 8 * 100 * 2 && report.flops < 2 * 8 * 100 * 2 + 200);
    ck_assert_ptr_null(sg_session_step(session, report.step_count));
    const sg_step_info *last = sg_session_step(session, report.step_count - 1);
    ck_assert_str_eq(last->source, "softmax");
    ck_assert_str_eq(last->primitive, "softmax");
    ck_assert_double_eq(last->ms, 0);

    ASSERT_OK(sg_session_run(session, &data, 1, NULL, 0, RUN_OPTIONS(.profile = true)));
    ck_assert_double_gt(sg_session_step(session, report.step_count - 1)->ms, 0);
    /* A plan from the cache still tells how long it once took. */
    sg_session *second = open_session(model, SESSION_OPTIONS());
    ASSERT_OK(sg_session_prepare(second, &data, 1));
    ck_assert_double_eq(sg_session_report(second)->compile_ms, report.compile_ms);
    sg_tensor_free((sg_tensor *)data);
    sg_session_free(second);
    sg_session_free(plain);
    sg_session_free(session);
    sg_model_free(model);
}

static double element(const sg_session *session, size_t output, int64_t index) {
    return sg_tensor_get(sg_session_output(session, output), index);
}

START_TEST(random_values_follow_the_seed_the_run_the_node_and_the_trip) {
#define NOISE(name) NODE("_random_uniform", name, "'shape':'(1,)','dtype':'float64'", "")
    static const char noisy[] =
        SYMBOL(VARIABLE("data") VARIABLE("start") VARIABLE("other")
                   LOOP_NODE("2", "1",
                             SYMBOL(NOISE("inner") VARIABLE("a") VARIABLE("b") VARIABLE("c")
                                        NODE("add_n", "next", "'num_args':'3'", "[1,0],[2,0],[3,0]"),
                                    "[0,0],[4,0]", "")) NOISE("first") NOISE("second"),
               "[3,0],[4,0],[5,0]", VERSION(10901));
    sg_model *model = load(noisy, NULL);
    sg_tensor *rows = counting(2), *one = counting(1);
    double seen[3][8];
    for (int s = 0; s < 3; s++) {
        sg_session *session = open_session(model, SESSION_OPTIONS(.seed = s < 2 ? 5 : 6));
        for (double *values = seen[s]; values < seen[s] + 8; values += 4) {
            ASSERT_OK(RUN(session, rows, one, one));
            for (int i = 0; i < 4; i++)
                values[i] = i < 2 ? element(session, 0, i) : element(session, i - 1, 0);
        }
        sg_session_free(session);
    }
    for (int i = 0; i < 8; i++) {
        ck_assert_double_eq(seen[0][i], seen[1][i]);
        ck_assert_double_ne(seen[0][i], seen[2][i]);
        for (int earlier = 0; earlier < i; earlier++) ck_assert_double_ne(seen[0][i], seen[0][earlier]);
    }
    sg_tensor_free(rows);
    sg_tensor_free(one);
    sg_model_free(model);
}

START_TEST(a_loops_plan_does_not_grow_with_its_trips) {
    sg_model *model = load_seeded(SUMMING_LOOP, FACT("data", 1, 1));
    assert_list(model, SG_LIST_PARAMETERS, "scale_weight");
    double scale = sg_tensor_get(sg_model_parameter(model, 0), 0);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *start = floats(SG_SHAPE(1), VALUES(5));
    sg_run_report reports[2];
    for (int i = 0; i < 2; i++) {
        int64_t trips = i ? 100 : 2;
        sg_tensor *data = counting(trips);
        ASSERT_OK(RUN(session, data, start));
        assert_values(sg_session_output(session, 0), SG_SHAPE(1),
                      VALUES(5 + scale * (double)(trips * (trips - 1)) / 2));
        reports[i] = *sg_session_report(session);
        sg_tensor_free(data);
    }
    ck_assert_uint_eq(reports[0].step_count, reports[1].step_count);
    ck_assert_uint_eq(reports[0].arena_bytes, reports[1].arena_bytes);
    ck_assert_double_eq(reports[0].flops * 50, reports[1].flops);
    sg_tensor_free(start);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(later_stages_are_planned_for_the_rows_that_the_data_keeps) {
    static const struct {
        double mask[3], kept[3], raised[3], total;
        int64_t rows;
    } cases[] = {
        {{1, 0, 1}, {1, 4}, {2, 5}, 7, 2},
        {{0, 0, 0}, {0}, {0}, 0, 0},
        {{1, 1, 1}, {1, 2, 4}, {2, 3, 5}, 10, 3},
        {{0, 1, 1}, {2, 4}, {3, 5}, 8, 2},
    };
    sg_model *model = load(MASKED, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *data = floats(SG_SHAPE(3), VALUES(1, 2, 4)), *two = counting(2);
    for (size_t i = 0; i < SG_COUNT_OF(cases); i++) {
        sg_tensor *mask = floats(SG_SHAPE(3), cases[i].mask);
        double total = cases[i].total;
        ASSERT_OK(RUN(session, data, mask));
        assert_values(sg_session_output(session, 0), SG_SHAPE(cases[i].rows), cases[i].kept);
        assert_values(sg_session_output(session, 1), SG_SHAPE(cases[i].rows), cases[i].raised);
        assert_values(sg_session_output(session, 2), SG_SHAPE(3), VALUES(2 * total, 4 * total, 8 * total));
        sg_error *error = sg_session_run(session, (const sg_tensor *[]){data, mask}, 2,
                                         (sg_tensor *[]){two, NULL, NULL}, 3, NULL);
        ck_assert_int_eq(sg_error_code(error), cases[i].rows == 2 ? SG_OK : SG_ERR_INVALID);
        if (!error) assert_values(two, SG_SHAPE(2), cases[i].kept);
        sg_error_free(error);
        sg_tensor_free(mask);
    }
    sg_tensor_free(two);
    sg_tensor_free(data);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(one_mask_may_follow_another) {
    static const char sieve[] =
        SYMBOL(VARIABLE("data") NODE("_contrib_boolean_mask", "not_zero", "", "[0,0],[0,0]")
                   NODE("_mod_scalar", "parity", "'scalar':'2'", "[1,0]")
                       NODE("_contrib_boolean_mask", "odd", "", "[1,0],[2,0]")
                           NODE("Concat", "all", "'dim':'0','num_args':'3'", "[3,0],[1,0],[0,0]"),
               "[4,0]", NUMPY_MODE);
    sg_model *model = load(sieve, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *data = counting(4);
    ASSERT_OK(RUN(session, data));
    assert_values(sg_session_output(session, 0), SG_SHAPE(9), VALUES(1, 3, 1, 2, 3, 0, 1, 2, 3));
    sg_tensor_free(data);
    sg_session_free(session);
    sg_model_free(model);
}

enum { WORKERS = 4, BATCH_SIZES = 10, FEATURES = 32 };

typedef struct worker {
    sg_session *session;
    sg_tensor *const *inputs, *const *expected;
    int first, wrong_runs;
} worker;

static void *run_all_batches(void *context) {
    worker *w = context;
    for (int run = 0; run < 3 * BATCH_SIZES; run++) {
        int batch = (w->first + run) % BATCH_SIZES;
        sg_error *error = RUN(w->session, w->inputs[batch]);
        w->wrong_runs +=
            error || memcmp(sg_tensor_data(sg_session_output(w->session, 0)),
                            sg_tensor_data(w->expected[batch]), sg_tensor_bytes(w->expected[batch])) != 0;
        sg_error_free(error);
    }
    return NULL;
}

START_TEST(threads_that_share_a_model_get_the_bits_of_a_serial_run) {
    sg_fact shape = FACT("data", 1, FEATURES);
    sg_model *alone = load_seeded(CLASSIFIER, shape);
    sg_model *shared = load(CLASSIFIER, LOAD_OPTIONS(.facts = &shape, .fact_count = 1, .random_weights = true,
                                                     .plan_cache_bytes = 1));
    sg_session *serial = open_session(alone, SESSION_OPTIONS());
    sg_tensor *inputs[BATCH_SIZES], *expected[BATCH_SIZES];
    for (int i = 0; i < BATCH_SIZES; i++) {
        sg_inference *inference;
        ASSERT_OK(sg_model_infer(alone, (sg_fact[]){FACT("data", i + 1, FEATURES)}, 1, &inference));
        ASSERT_OK(sg_inference_random_input(inference, 0, (uint64_t)i, &inputs[i]));
        sg_inference_free(inference);
        expected[i] = floats(SG_SHAPE(i + 1, 2), NULL);
        ASSERT_OK(sg_session_run(serial, (const sg_tensor *const *)&inputs[i], 1, &expected[i], 1, NULL));
    }
    pthread_t threads[WORKERS];
    worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (worker){open_session(shared, SESSION_OPTIONS()), inputs, expected, i / 2};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_all_batches, &workers[i]), 0);
    }
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(workers[i].wrong_runs, 0);
        sg_session_free(workers[i].session);
    }
    for (int i = 0; i < BATCH_SIZES; i++) {
        sg_tensor_free(inputs[i]);
        sg_tensor_free(expected[i]);
    }
    sg_session_free(serial);
    sg_model_free(alone);
    sg_model_free(shared);
}

static const char reverser[] = SYMBOL(VARIABLE("data") NODE("reverse", "back", "'axis':'0'", "[0,0]")
                                          NODE("negative", "minus", "", "[0,0]"),
                                      "[1,0],[2,0]", NUMPY_MODE);

static sg_tensor *part_of(const sg_tensor *whole, int64_t first, int64_t count) {
    sg_tensor *part;
    ASSERT_OK(sg_tensor_wrap(SG_FLOAT32, 1, &count, (float *)sg_tensor_data(whole) + first,
                             sg_tensor_memory(whole), &part));
    return part;
}

START_TEST(an_input_may_overlap_an_output_or_an_earlier_result) {
    sg_model *model = load(reverser, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *host = counting(104), *memory;
    ASSERT_OK(sg_session_create_tensor(session, SG_FLOAT32, 1, sg_tensor_dims(host), &memory));
    ASSERT_OK(sg_session_copy(session, memory, host));
    sg_tensor *x = part_of(memory, 0, 100), *y = part_of(memory, 4 * _i, 100), *read = counting(100);
    ASSERT_OK(sg_session_run(session, (const sg_tensor *[]){x}, 1, (sg_tensor *[]){y, NULL}, 2,
                             RUN_OPTIONS(.outputs_on_device = true)));
    ASSERT_OK(sg_session_copy(session, read, y));
    for (int i = 0; i < 100; i++) ck_assert_double_eq(sg_tensor_get(read, i), 99 - i);

    sg_tensor *result = part_of(sg_session_output(session, 1), 4 * _i, 96);
    ASSERT_OK(RUN(session, result));
    for (int i = 0; i < 96; i++) {
        ck_assert_double_eq(sg_tensor_get(sg_session_output(session, 0), i), i - 95 - 4 * _i);
        ck_assert_double_eq(sg_tensor_get(sg_session_output(session, 1), i), i + 4 * _i);
    }
    ASSERT_FAILS(sg_session_run(session, (const sg_tensor *[]){read}, 1, (sg_tensor *[]){x, y}, 2, NULL),
                 SG_ERR_INVALID, "overlap");
    sg_tensor *all[] = {host, memory, x, y, read, result};
    for (size_t i = 0; i < SG_COUNT_OF(all); i++) sg_tensor_free(all[i]);
    sg_session_free(session);
    sg_model_free(model);
}

/* 0, 51, 102 and so on up to 255. */
static sg_tensor *pixels(sg_dtype dtype, sg_shape shape) {
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_create(dtype, shape.rank, shape.dim, &tensor));
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++) sg_tensor_set(tensor, i, (double)(i % 6 * 51));
    return tensor;
}

START_TEST(uint8_is_converted_in_the_first_map) {
    static const char scaled[] =
        SYMBOL(VARIABLE("data") NODE("_div_scalar", "unit", "'scalar':'255'", "[0,0]") VARIABLE("fc_weight")
                   NODE("FullyConnected", "fc", "'num_hidden':'2','no_bias':'1'", "[1,0],[2,0]"),
               "[3,0],[1,0]", VERSION(10901));
    sg_model *model = load_seeded(scaled, FACT("data", 2, 3));
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *reals = pixels(SG_FLOAT32, SG_SHAPE(2, 3)), *bytes = pixels(SG_UINT8, SG_SHAPE(2, 3)),
              *expected;
    ASSERT_OK(RUN(session, reals));
    size_t steps = sg_session_report(session)->step_count;
    ASSERT_OK(sg_session_take_output(session, 0, &expected));
    ASSERT_OK(RUN(session, bytes));
    ck_assert_uint_eq(sg_session_report(session)->step_count, steps);
    ck_assert_mem_eq(sg_tensor_data(sg_session_output(session, 0)), sg_tensor_data(expected),
                     sg_tensor_bytes(expected));
    assert_values(sg_session_output(session, 1), SG_SHAPE(2, 3), VALUES(0, 0.2, 0.4, 0.6, 0.8, 1));
    sg_tensor_free(expected);
    sg_tensor_free(bytes);
    sg_tensor_free(reals);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(a_graph_computes_in_uint8_unless_floats_are_asked_for) {
    static const char declared[] =
        SYMBOL("{'op':'null','name':'a','inputs':[],'attrs':{'__dtype__':'0'}}," VARIABLE("b")
                   NODE("elemwise_add", "sum", "", "[0,0],[1,0]"),
               "[2,0]", NUMPY_MODE);
    sg_model *model = load(_i == 2 ? declared : adder, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS(.convert_uint8 = _i == 1));
    sg_tensor *x = pixels(SG_UINT8, SG_SHAPE(6)), *whole = pixels(SG_INT32, SG_SHAPE(6));
    ASSERT_OK(RUN(session, x, x));
    ck_assert_int_eq(sg_tensor_dtype(sg_session_output(session, 0)), _i ? SG_FLOAT32 : SG_UINT8);
    ck_assert_double_eq(sg_tensor_get(sg_session_output(session, 0), 5), _i ? 510 : 254);
    ASSERT_FAILS(RUN(session, whole, x), SG_ERR_INVALID, "'b' is uint8, but the model takes int32");
    sg_tensor_free(whole);
    sg_tensor_free(x);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(a_later_stage_converts_uint8_too) {
    sg_model *model =
        load(SYMBOL(VARIABLE("data") VARIABLE("mask") NODE("_contrib_boolean_mask", "kept", "", "[0,0],[1,0]")
                        NODE("Concat", "both", "'dim':'0','num_args':'2'", "[2,0],[0,0]"),
                    "[3,0]", NUMPY_MODE),
             NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS(.convert_uint8 = true));
    sg_tensor *data = pixels(SG_UINT8, SG_SHAPE(3));
    ASSERT_OK(RUN(session, data, data));
    assert_values(sg_session_output(session, 0), SG_SHAPE(5), VALUES(51, 102, 0, 51, 102));
    sg_tensor_free(data);
    sg_session_free(session);
    sg_model_free(model);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, shapes_may_change_from_run_to_run_however_small_the_cache);
    tcase_add_test(tests, the_callers_tensors_take_the_outputs);
    tcase_add_test(tests, tensors_may_stay_on_the_device);
    tcase_add_test(tests, results_can_be_fed_back);
    tcase_add_loop_test(tests, an_input_may_overlap_an_output_or_an_earlier_result, 0, 2);
    tcase_add_test(tests, uint8_is_converted_in_the_first_map);
    tcase_add_loop_test(tests, a_graph_computes_in_uint8_unless_floats_are_asked_for, 0, 3);
    tcase_add_test(tests, a_later_stage_converts_uint8_too);
    tcase_add_test(tests, a_session_goes_on_after_any_error);
    tcase_add_test(tests, a_plan_reports_its_steps);
    tcase_add_test(tests, random_values_follow_the_seed_the_run_the_node_and_the_trip);
    tcase_add_test(tests, a_loops_plan_does_not_grow_with_its_trips);
    tcase_add_test(tests, later_stages_are_planned_for_the_rows_that_the_data_keeps);
    tcase_add_test(tests, one_mask_may_follow_another);
    tcase_add_test(tests, threads_that_share_a_model_get_the_bits_of_a_serial_run);
}
