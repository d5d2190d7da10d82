/* The linker routes the library's own allocations through here, to be counted or to fail. */
#include "base/text/text.h"
#include "table_models.h"

static long allocations, failing = -1;
static size_t allocated_bytes;

static bool granted(size_t bytes) {
    allocated_bytes += bytes;
    return allocations++ != failing;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names. */
#define WRAP(name, parameters, arguments, bytes) \
    void *__real_##name parameters; \
    void *__wrap_##name parameters; \
    void *__wrap_##name parameters { \
        return granted(bytes) ? __real_##name arguments : NULL; \
    }
WRAP(malloc, (size_t size), (size), size)
WRAP(calloc, (size_t count, size_t size), (count, size), count *size)
WRAP(realloc, (void *old, size_t size), (old, size), size)
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static const struct {
    const char *symbol;
    size_t input_count;
    sg_shape shapes[2];
    const char *table_output; /* of a model that takes strings */
} models[] = {
    {CLASSIFIER, 1, {{2, {4, 3}}}},         {SUMMING_LOOP, 2, {{2, {4, 3}}, {1, {3}}}},
    {MASKED, 2, {{2, {4, 3}}, {1, {4}}}},   {SUCCESSORS, 1, .table_output = "found"},
    {CACHE, 2, .table_output = "export:1"}, /* last: its inserts and exports allocate in every run */
};

#define OPTIONS_FOR(which) \
    (models[which].table_output \
         ? OUTPUTS(models[which].table_output) \
         : LOAD_OPTIONS(.facts = (sg_fact[]){FACT("data", 4, 3)}, .fact_count = 1, .random_weights = true))

static void make_inputs(int which, sg_tensor *inputs[2]) {
    for (size_t i = 0; i < 2; i++)
        inputs[i] = models[which].table_output
                        ? strings("a|z")
                        : floats(models[which].shapes[i], VALUES(1, 0, 1, 1, 0, 1, 2, 3, 4, 5, 6, 7));
}

START_TEST(a_repeated_run_allocates_nothing) {
    sg_model *model = load(models[_i].symbol, OPTIONS_FOR(_i));
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *inputs[2];
    make_inputs(_i, inputs);
    for (int run = 0; run < 3; run++) {
        long before = allocations;
        sg_error *error =
            sg_session_run(session, (const sg_tensor *const *)inputs, models[_i].input_count, NULL, 0, NULL);
        long made = allocations - before;
        ASSERT_OK(error);
        ck_assert_msg(run == 0 ? made > 0 : made == 0, "run %d allocated %ld times", run, made);
    }
    sg_tensor_free(inputs[0]);
    sg_tensor_free(inputs[1]);
    sg_session_free(session);
    sg_model_free(model);
}

static sg_error *load_and_run(const char *json, sg_tensor *const *inputs, int which) {
    size_t input_count = models[which].input_count;
    sg_model *model = NULL;
    sg_session *session = NULL;
    sg_error *error = sg_model_load_memory(json, strlen(json), NULL, 0, OPTIONS_FOR(which), &model);
    if (!error) error = sg_session_create(model, &SESSION_OPTIONS(.threads = 1), &session);
    if (!error) error = sg_session_run(session, (const sg_tensor *const *)inputs, input_count, NULL, 0, NULL);
    sg_session_free(session);
    sg_model_free(model);
    return error;
}

START_TEST(any_allocation_may_fail) {
    char *json = symbol_json(models[_i].symbol);
    sg_tensor *inputs[2];
    make_inputs(_i, inputs);
    long errors = 0;
    for (long nth = 0;; nth++) {
        allocations = 0;
        failing = nth;
        sg_error *error = load_and_run(json, inputs, _i);
        bool reached = allocations > nth;
        failing = -1;
        ck_assert_msg(!error || (reached && sg_error_code(error) == SG_ERR_MEMORY), "allocation %ld: %s", nth,
                      sg_error_message(error));
        errors += error != NULL;
        sg_error_free(error);
        if (!reached) break;
    }
    ck_assert_int_gt(errors, 50);
    sg_tensor_free(inputs[0]);
    sg_tensor_free(inputs[1]);
    free(json);
}

/* Each mask drops the zeros that the one before it has left. */
static size_t bytes_to_run_masks(int count) {
    sg_text symbol = {0};
    sg_text_add(&symbol, "{'nodes':[" VARIABLE("data"));
    for (int i = 0; i < count; i++)
        sg_text_add(&symbol, NODE("_contrib_boolean_mask", "kept", "", "[%d,0],[%d,0]"), i, i);
    sg_text_add(&symbol, "{'op':'null','name':'dead'}],'heads':[[%d,0]]" NUMPY_MODE "}", count);
    sg_model *model = load(sg_text_chars(&symbol), NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS(.threads = 1, .memory_cap_bytes = 1 << 20));
    sg_tensor *data = floats(SG_SHAPE(3), VALUES(5, 0, 7));
    allocated_bytes = 0;
    ASSERT_OK(RUN(session, data));
    size_t bytes = allocated_bytes;
    assert_values(sg_session_output(session, 0), SG_SHAPE(2), VALUES(5, 7));
    sg_tensor_free(data);
    sg_session_free(session);
    sg_model_free(model);
    sg_text_release(&symbol);
    return bytes;
}

/* A stage that looked at the whole graph would allocate for all of it. */
START_TEST(planning_grows_linearly_with_the_stages) {
    ck_assert_uint_lt(bytes_to_run_masks(600), 11 * bytes_to_run_masks(60));
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, planning_grows_linearly_with_the_stages);
    tcase_add_loop_test(tests, a_repeated_run_allocates_nothing, 0, SG_COUNT_OF(models) - 1);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, SG_COUNT_OF(models));
}
