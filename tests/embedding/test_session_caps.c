/* Memory caps, deadlines, trimming, and results that change hands. Every test here works on any device. */
#include <pthread.h>
#include <unistd.h>

#include "base/dlpack.h"
#include "codegen/weights.h"
#include "network.h"
#include "runtime/session/session.h"

enum { KIB = 1024, MIB = 1024 * KIB };

/* For a vector of n: its outer product, n * n floats, summed along one axis by a product with the vector. */
static const char outer[] = SYMBOL(VARIABLE("data") NODE("dot", "square", "'transpose_b':'1'", "[0,0],[0,0]")
                                       NODE("dot", "y", "", "[1,0],[0,0]"),
                                   "[2,0]", VERSION(10901));

/* The outer product of the positions is a constant. */
static const char constant[] =
    SYMBOL(VARIABLE("data") NODE("_contrib_arange_like", "place", "", "[0,0]")
               NODE("dot", "table", "'transpose_b':'1'", "[1,0],[1,0]") NODE("dot", "y", "", "[2,0],[0,0]"),
           "[3,0]", VERSION(10901));

/* A small constant that is summed from a huge one. */
static const char passing[] =
    SYMBOL(VARIABLE("data") NODE("_contrib_arange_like", "place", "", "[0,0]")
               NODE("dot", "table", "'transpose_b':'1'", "[1,0],[1,0]") NODE("dot", "sums", "", "[2,0],[1,0]")
                   NODE("elemwise_add", "y", "", "[3,0],[0,0]"),
           "[4,0]", VERSION(10901));

static const char doubler[] =
    SYMBOL(VARIABLE("data") NODE("_mul_scalar", "twice", "'scalar':'2'", "[0,0]"), "[1,0]", NUMPY_MODE);

static sg_tensor *ones(sg_shape shape) {
    sg_tensor *tensor = floats(shape, NULL);
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++) sg_tensor_set(tensor, i, 1);
    return tensor;
}

static sg_error *run_ones(sg_session *session, sg_shape shape) {
    sg_tensor *x = ones(shape);
    sg_error *error = RUN(session, x);
    sg_tensor_free(x);
    return error;
}

static double last_value(const sg_session *session) {
    const sg_tensor *y = sg_session_output(session, 0);
    return sg_tensor_get(y, sg_tensor_count(y) - 1);
}

static size_t held_bytes(const sg_session *session) {
    size_t bytes = session->arena_bytes;
    for (int32_t i = 0; i < session->runtime->stages.port_count; i++)
        if (session->ports[i].buffer) bytes += sg_tensor_bytes(session->ports[i].buffer);
    for (int32_t i = 0; i < session->binding_count; i++)
        if (session->bindings[i].executor) bytes += sg_executor_bytes(session->bindings[i].executor);
    return bytes;
}

/* At 200,000 the square would take 160 GB, and at 600 it is just too large. */
START_TEST(shapes_over_the_cap_are_refused_and_the_session_goes_on) {
    static const struct {
        const char *symbol;
        double last_of_four;
    } cases[] = {{outer, 4}, {constant, 3 * 6}, {passing, 3 * 14 + 1}};
    sg_model *model = load(cases[_i].symbol, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS(.memory_cap_bytes = MIB));
    ASSERT_FAILS(run_ones(session, SG_SHAPE(200000, 1)), SG_ERR_LIMIT, "cap of 1048576");
    ASSERT_FAILS(run_ones(session, SG_SHAPE(600, 1)), SG_ERR_LIMIT, "cap of 1048576");
    ck_assert_ptr_null(sg_session_output(session, 0));
    ASSERT_OK(run_ones(session, SG_SHAPE(4, 1)));
    ck_assert_double_eq(last_value(session), cases[_i].last_of_four);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(a_plan_that_another_session_made_is_refused_too) {
    sg_model *model = load(_i ? constant : outer, NULL);
    sg_session *roomy = open_session(model, SESSION_OPTIONS());
    sg_session *tight = open_session(model, SESSION_OPTIONS(.memory_cap_bytes = MIB));
    sg_tensor *x = ones(SG_SHAPE(600, 1));
    ASSERT_OK(sg_session_prepare(roomy, (const sg_tensor *[]){x}, 1));
    ASSERT_FAILS(sg_session_prepare(tight, (const sg_tensor *[]){x}, 1), SG_ERR_LIMIT, "cap");
    sg_tensor_free(x);
    sg_session_free(tight);
    sg_session_free(roomy);
    sg_model_free(model);
}

START_TEST(results_count_but_weights_do_not) {
    sg_model *model = load(doubler, NULL), *heavy = load_seeded(CLASSIFIER, FACT("data", 1, 64 * KIB));
    sg_session *session = open_session(model, SESSION_OPTIONS(.memory_cap_bytes = 4 * KIB));
    ASSERT_FAILS(run_ones(session, SG_SHAPE(KIB + 1)), SG_ERR_LIMIT, "cap");
    sg_session_free(session);
    /* A GPU also holds a copy of the input, which is half as large as the weights. */
    session = open_session(heavy, SESSION_OPTIONS(.memory_cap_bytes = 400 * KIB));
    ASSERT_OK(run_ones(session, SG_SHAPE(1, 64 * KIB)));
    sg_session_free(session);
    sg_model_free(heavy);
    sg_model_free(model);
}

/* A wide input takes its memory in the result, and a tall one in the arena. */
START_TEST(what_earlier_shapes_left_makes_way) {
    sg_model *model = load(outer, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS(.memory_cap_bytes = 64 * KIB));
    bool on_host = session->settings.target->backend->memory == SG_MEMORY_HOST;
    int64_t wide = on_host ? 7000 : 2500;
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(run_ones(session, SG_SHAPE(120, 1)));
        ck_assert_double_eq(last_value(session), 120);
        ck_assert_uint_le(held_bytes(session), 64 * KIB);
        ASSERT_OK(run_ones(session, SG_SHAPE(2, wide)));
        ck_assert_double_eq(last_value(session), 2.0 * (double)wide);
        ck_assert_uint_le(held_bytes(session), 64 * KIB);
    }
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(the_workspaces_of_loops_count) {
    sg_model *model = load_seeded(SUMMING_LOOP, FACT("data", 1, 256));
    sg_session *session = open_session(model, SESSION_OPTIONS(.memory_cap_bytes = 64 * KIB));
    sg_session *tight = open_session(model, SESSION_OPTIONS(.memory_cap_bytes = 2 * KIB));
    sg_tensor *start = ones(SG_SHAPE(256)), *row = ones(SG_SHAPE(1, 256));
    ASSERT_FAILS(RUN(tight, row, start), SG_ERR_LIMIT, "cap");
    ASSERT_OK(RUN(session, row, start));
    size_t enough = held_bytes(session) + 12 * KIB;
    sg_session_free(session);
    session = open_session(model, SESSION_OPTIONS(.memory_cap_bytes = enough));
    for (int64_t rows = 1; rows <= 7; rows++) {
        sg_tensor *data = ones(SG_SHAPE(rows, 256));
        ASSERT_OK(RUN(session, data, start));
        ck_assert_uint_le(held_bytes(session), enough);
        sg_tensor_free(data);
    }
    sg_tensor_free(row);
    sg_tensor_free(start);
    sg_session_free(tight);
    sg_session_free(session);
    sg_model_free(model);
}

/* Either stage's square fits by itself, so what one has left must make room for the other's. */
START_TEST(stages_give_way_to_each_other_under_the_cap) {
    static const char two_squares[] = SYMBOL(
        VARIABLE("data") VARIABLE("a") VARIABLE("b") NODE("_contrib_boolean_mask", "some", "", "[0,0],[1,0]")
            NODE("dot", "first", "'transpose_b':'1'", "[3,0],[3,0]") NODE("sum", "total", "", "[3,0]")
                NODE("broadcast_mul", "later", "", "[2,0],[5,0]")
                    NODE("_contrib_boolean_mask", "others", "", "[0,0],[6,0]")
                        NODE("dot", "second", "'transpose_b':'1'", "[7,0],[7,0]"),
        "[4,0],[8,0]", NUMPY_MODE);
    sg_model *model = load(two_squares, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    size_t cap = session->settings.memory_cap =
        session->settings.target->backend->memory == SG_MEMORY_HOST ? 256 * KIB : 512 * KIB;
    sg_tensor *data = ones(SG_SHAPE(200, 1)), *all = ones(SG_SHAPE(200)), *one = floats(SG_SHAPE(200), NULL);
    sg_tensor_set(one, 3, 1);
    for (size_t run = 0; run < 4; run++) {
        ASSERT_OK(run % 2 ? RUN(session, data, one, all) : RUN(session, data, all, one));
        ck_assert_int_eq(sg_tensor_count(sg_session_output(session, run % 2)), 40000);
        ck_assert_uint_le(held_bytes(session), cap);
    }
    ASSERT_FAILS(RUN(session, data, all, all), SG_ERR_LIMIT, "cap");
    sg_tensor *tensors[] = {data, all, one};
    for (size_t i = 0; i < SG_COUNT_OF(tensors); i++) sg_tensor_free(tensors[i]);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(a_later_stage_can_pass_the_cap) {
    static const char masked_outer[] =
        SYMBOL(VARIABLE("data") VARIABLE("mask") NODE("_contrib_boolean_mask", "kept", "", "[0,0],[1,0]")
                   NODE("dot", "square", "'transpose_b':'1'", "[2,0],[2,0]"),
               "[3,0]", NUMPY_MODE);
    sg_model *model = load(masked_outer, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS(.memory_cap_bytes = 64 * KIB));
    sg_tensor *data = ones(SG_SHAPE(200, 1)), *all = ones(SG_SHAPE(200)), *two = floats(SG_SHAPE(200), NULL);
    sg_tensor_set(two, 3, 1);
    sg_tensor_set(two, 9, 1);
    ASSERT_FAILS(RUN(session, data, all), SG_ERR_LIMIT, "cap");
    ASSERT_OK(RUN(session, data, two));
    assert_values(sg_session_output(session, 0), SG_SHAPE(2, 2), VALUES(1, 1, 1, 1));
    sg_tensor *tensors[] = {data, all, two};
    for (size_t i = 0; i < SG_COUNT_OF(tensors); i++) sg_tensor_free(tensors[i]);
    sg_session_free(session);
    sg_model_free(model);
}

/* The second run needs all that the cap allows, while the first one's larger result is its input. */
START_TEST(a_result_that_is_fed_back_outlives_the_making_of_room) {
    static const char halver[] = SYMBOL(VARIABLE("data") NODE("Reshape", "pairs", "'shape':'(-1,2)'", "[0,0]")
                                            NODE("sum", "sums", "'axis':'1'", "[1,0]"),
                                        "[2,0]", VERSION(10901));
    sg_model *model = load(halver, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    ASSERT_OK(run_ones(session, SG_SHAPE(2 * KIB)));
    session->settings.memory_cap =
        session->settings.target->backend->memory == SG_MEMORY_HOST ? 7 * KIB : 9 * KIB;
    ASSERT_OK(RUN(session, sg_session_output(session, 0)));
    for (int64_t i = 0; i < KIB / 2; i++)
        ck_assert_double_eq(sg_tensor_get(sg_session_output(session, 0), i), 4);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(a_run_past_its_deadline_ends_and_the_session_goes_on) {
    sg_model *model = load(doubler, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *x = ones(SG_SHAPE(3));
    const sg_tensor *inputs[] = {x};
    ASSERT_FAILS(sg_session_run(session, inputs, 1, NULL, 0, RUN_OPTIONS(.timeout_ms = 1e-6)),
                 SG_ERR_DEADLINE, "deadline");
    ck_assert_ptr_null(sg_session_output(session, 0));
    ASSERT_OK(RUN(session, x));
    ASSERT_FAILS(sg_session_run(session, inputs, 1, NULL, 0, RUN_OPTIONS(.timeout_ms = -1)), SG_ERR_INVALID,
                 "timeout");
    ck_assert_ptr_null(sg_session_output(session, 0));
    ASSERT_OK(sg_session_run(session, inputs, 1, NULL, 0, RUN_OPTIONS(.timeout_ms = 1e9)));
    ck_assert_double_eq(last_value(session), 2);
    sg_tensor_free(x);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(an_interruption_between_runs_ends_the_next_one_unless_withdrawn) {
    sg_model *model = load(doubler, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_session_interrupt(session);
    sg_session_interrupt(session);
    ASSERT_FAILS(run_ones(session, SG_SHAPE(3)), SG_ERR_DEADLINE, "interrupted");
    ASSERT_OK(run_ones(session, SG_SHAPE(3)));
    sg_session_interrupt(session);
    sg_session_clear_interrupt(session);
    ASSERT_OK(run_ones(session, SG_SHAPE(3)));
    ck_assert(!sg_session_device_lost(session));
    sg_session_free(session);
    sg_model_free(model);
}

static void *interrupt_soon(void *session) {
    usleep(20000);
    sg_session_interrupt(session);
    return NULL;
}

/* Rows without elements cost no memory, so this loop would run for hours. */
START_TEST(a_deadline_or_an_interruption_ends_a_loop) {
    static const char endless[] =
        SYMBOL(VARIABLE("data") VARIABLE("start") VARIABLE("step")
                   LOOP_NODE("1", "0",
                             SYMBOL(VARIABLE("total") VARIABLE("row") VARIABLE("step")
                                        NODE("Concat", "more", "'dim':'0','num_args':'2'", "[1,0],[2,0]")
                                            NODE("elemwise_add", "next", "", "[0,0],[3,0]"),
                                    "[4,0]", "")),
               "[3,0]", NUMPY_MODE);
    sg_model *model = load(endless, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *rows = floats(SG_SHAPE(1LL << 36, 0), NULL), *one = ones(SG_SHAPE(1));
    const sg_tensor *inputs[] = {rows, one, one};
    ASSERT_OK(sg_session_prepare(session, inputs, 3));
    ASSERT_FAILS(sg_session_run(session, inputs, 3, NULL, 0, RUN_OPTIONS(.timeout_ms = 20)), SG_ERR_DEADLINE,
                 "deadline");
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, interrupt_soon, session), 0);
    ASSERT_FAILS(sg_session_run(session, inputs, 3, NULL, 0, NULL), SG_ERR_DEADLINE, "interrupted");
    pthread_join(other, NULL);
    sg_tensor_free(rows);
    sg_tensor_free(one);
    sg_session_free(session);
    sg_model_free(model);
}

/* The constant takes over a hundred billion multiply-adds. */
START_TEST(an_interruption_ends_the_folding_of_a_constant) {
    static const char cubed[] =
        SYMBOL(VARIABLE("data") NODE("_contrib_arange_like", "place", "", "[0,0]")
                   NODE("dot", "table", "'transpose_b':'1'", "[1,0],[1,0]")
                       NODE("dot", "square", "", "[2,0],[2,0]") NODE("dot", "y", "", "[3,0],[0,0]"),
               "[4,0]", VERSION(10901));
    sg_model *model = load(cubed, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *x = ones(SG_SHAPE(5000, 1));
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, interrupt_soon, session), 0);
    ASSERT_FAILS(sg_session_prepare(session, (const sg_tensor *[]){x}, 1), SG_ERR_DEADLINE, "while planning");
    pthread_join(other, NULL);
    ASSERT_OK(run_ones(session, SG_SHAPE(3, 1)));
    ck_assert_double_eq(last_value(session), 2 * 5 * 3);
    sg_tensor_free(x);
    sg_session_free(session);
    sg_model_free(model);
}

/* The first of two products outlasts the deadline many times over. */
START_TEST(the_cpu_checks_the_deadline_between_steps) {
    sg_model *model = load(outer, NULL);
    sg_session *session;
    ASSERT_OK(sg_session_create(model, &SESSION_OPTIONS(.threads = 1), &session));
    sg_tensor *x = floats(SG_SHAPE(1500, 1500), NULL);
    const sg_tensor *inputs[] = {x};
    ASSERT_OK(sg_session_prepare(session, inputs, 1));
    ASSERT_FAILS(sg_session_run(session, inputs, 1, NULL, 0, RUN_OPTIONS(.timeout_ms = 2)), SG_ERR_DEADLINE,
                 "deadline");
    sg_tensor_free(x);
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(trimming_gives_back_memory_plans_and_weights) {
    sg_model *model = load(constant, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_weights *weights = session->settings.target->weights;
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(run_ones(session, SG_SHAPE(100, 1)));
        sg_model_trim(model);
        ck_assert_uint_ge(sg_weights_bytes(weights), sizeof(float[100][100]));
        ck_assert_double_eq(last_value(session), 99 * 4950);
        sg_session_trim(session);
        ck_assert_uint_eq(held_bytes(session), 0);
        ck_assert(!sg_session_output(session, 0) && !sg_session_report(session));
        ck_assert_uint_gt(sg_weights_bytes(weights), 0);
        sg_model_trim(model);
        ck_assert_uint_eq(sg_weights_bytes(weights), 0);
    }
    sg_session_free(session);
    sg_model_free(model);
}

START_TEST(a_result_can_be_taken) {
    sg_model *model = load(doubler, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *taken, *again, *copied, *x = ones(SG_SHAPE(2)), *mine = ones(SG_SHAPE(2));
    ASSERT_FAILS(sg_session_take_output(session, 0, &taken), SG_ERR_INVALID, "no result number 0");
    ASSERT_OK(run_ones(session, SG_SHAPE(5)));
    ASSERT_OK(RUN(session, x));
    void *data = sg_tensor_data(sg_session_output(session, 0));
    ASSERT_OK(sg_session_take_output(session, 0, &taken));
    ck_assert_ptr_eq(sg_tensor_data(taken), data);
    ck_assert_ptr_null(sg_session_output(session, 0));
    ASSERT_FAILS(sg_session_take_output(session, 0, &again), SG_ERR_INVALID, "no result number 0");
    ASSERT_OK(sg_session_run(session, (const sg_tensor *[]){taken}, 1, &mine, 1, NULL));
    ASSERT_OK(sg_session_take_output(session, 0, &copied));
    ck_assert_ptr_ne(sg_tensor_data(copied), sg_tensor_data(mine));
    sg_session_free(session);
    sg_model_free(model);
    assert_values(taken, SG_SHAPE(2), VALUES(2, 2));
    assert_values(copied, SG_SHAPE(2), VALUES(4, 4));
    sg_tensor *tensors[] = {taken, copied, x, mine};
    for (size_t i = 0; i < SG_COUNT_OF(tensors); i++) sg_tensor_free(tensors[i]);
}

START_TEST(results_on_the_device_pass_through_dlpack) {
    sg_model *model = load(doubler, NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *x = ones(SG_SHAPE(2)), *taken, *back, *alias;
    struct DLManagedTensorVersioned *managed;
    ASSERT_OK(sg_session_run(session, (const sg_tensor *[]){x}, 1, NULL, 0,
                             RUN_OPTIONS(.outputs_on_device = true)));
    ASSERT_OK(sg_session_take_output(session, 0, &taken));
    bool on_gpu = sg_tensor_memory(taken) == SG_MEMORY_CUDA;
    ck_assert_int_eq(sg_tensor_memory(taken), session->settings.target->backend->memory);
    ASSERT_OK(sg_tensor_to_dlpack(taken, &managed));
    ck_assert(managed->array.device_kind == (on_gpu ? 2 : 1) && managed->array.device_number == 0);

    struct DLManagedTensorVersioned other = {1, .flags = SG_DLPACK_READ_ONLY, .array = managed->array};
    ASSERT_OK(sg_tensor_from_dlpack(&other, &alias));
    ASSERT_OK(RUN(session, alias));
    sg_tensor *zeros = floats(SG_SHAPE(2), NULL);
    ASSERT_FAILS(sg_session_run(session, (const sg_tensor *[]){zeros}, 1, &alias, 1, NULL), SG_ERR_INVALID,
                 "read-only");
    sg_tensor_free(alias);
    other.array.device_kind = SG_DLPACK_CUDA;
    other.array.device_number = 3;
    ASSERT_OK(sg_tensor_from_dlpack(&other, &alias));
    ASSERT_FAILS(RUN(session, alias), SG_ERR_INVALID, on_gpu ? "lies on GPU 3" : "lies on a GPU");

    ASSERT_OK(sg_tensor_from_dlpack(managed, &back));
    ASSERT_OK(RUN(session, back));
    assert_values(sg_session_output(session, 0), SG_SHAPE(2), VALUES(4, 4));
    sg_tensor *tensors[] = {x, back, alias, zeros};
    for (size_t i = 0; i < SG_COUNT_OF(tensors); i++) sg_tensor_free(tensors[i]);
    sg_session_free(session);
    sg_model_free(model);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, shapes_over_the_cap_are_refused_and_the_session_goes_on, 0, 3);
    tcase_add_loop_test(tests, a_plan_that_another_session_made_is_refused_too, 0, 2);
    tcase_add_test(tests, results_count_but_weights_do_not);
    tcase_add_test(tests, what_earlier_shapes_left_makes_way);
    tcase_add_test(tests, the_workspaces_of_loops_count);
    tcase_add_test(tests, stages_give_way_to_each_other_under_the_cap);
    tcase_add_test(tests, a_later_stage_can_pass_the_cap);
    tcase_add_test(tests, a_result_that_is_fed_back_outlives_the_making_of_room);
    tcase_add_test(tests, a_run_past_its_deadline_ends_and_the_session_goes_on);
    tcase_add_test(tests, an_interruption_between_runs_ends_the_next_one_unless_withdrawn);
    tcase_add_test(tests, a_deadline_or_an_interruption_ends_a_loop);
    tcase_add_test(tests, the_cpu_checks_the_deadline_between_steps);
    tcase_add_test(tests, an_interruption_ends_the_folding_of_a_constant);
    tcase_add_test(tests, trimming_gives_back_memory_plans_and_weights);
    tcase_add_test(tests, a_result_can_be_taken);
    tcase_add_test(tests, results_on_the_device_pass_through_dlpack);
}
