/* What passes from one stage to the next, where shapes depend on data. */
#include "table_models.h"

static sg_model *model;
static sg_session *session;

static void open_model(const char *text, const sg_load_options *options) {
    model = load(text, options);
    session = open_session(model, SESSION_OPTIONS());
}

static void close_model(void) {
    sg_session_free(session);
    sg_model_free(model);
}

static void run_on(sg_shape shape, const double *values) {
    sg_tensor *input = floats(shape, values);
    ASSERT_OK(RUN(session, input));
    sg_tensor_free(input);
}

static double output_at(size_t output, int64_t index) {
    return sg_tensor_get(sg_session_output(session, output), index);
}

/* The last stage gets tensors of the same shapes each time, and only a value tells its plans apart. */
START_TEST(a_later_shape_follows_the_values_of_an_earlier_stage) {
    open_model(TF_GRAPH(TF_INPUT("x", "FLOAT") TF_NODE("Where", "places", "", "'x'") TF_NODE(
                   "Shape", "dims", "", "'places'") TF_NODE("Where", "axes", "", "'dims'")
                            TF_NODE("Size", "two", "", "'axes'") TF_NODE("Fill", "twos", "", "'dims','two'")),
               OUTPUTS("twos"));
    /* More sets of rows than a session keeps plans for, and then each again. */
    for (int run = 0; run < 24; run++) {
        double x[12] = {0};
        int rows = 1 + run % 12;
        for (int i = 0; i < rows; i++) x[i] = 1;
        run_on(SG_SHAPE(12), x);
        ck_assert_int_eq(sg_tensor_count(sg_session_output(session, 0)), rows);
        ck_assert_double_eq(output_at(0, rows - 1), 2);
    }
    size_t steps = 0;
    while (sg_session_step(session, steps)) steps++;
    ck_assert_uint_eq(steps, sg_session_report(session)->step_count);
}

START_TEST(a_random_tensor_is_the_same_in_every_stage) {
    open_model(SYMBOL(VARIABLE("data") NODE("_random_uniform", "noise", "'shape':'(4,)'", "")
                          NODE("_contrib_boolean_mask", "kept", "", "[0,0],[0,0]")
                              NODE("broadcast_mul", "again", "", "[2,0],[1,0]")
                                  NODE("_random_uniform", "other", "'shape':'(4,)'", "")
                                      NODE("broadcast_mul", "different", "", "[2,0],[4,0]"),
                      "[1,0],[3,0],[5,0]", NUMPY_MODE),
               NULL);
    run_on(SG_SHAPE(2), VALUES(0, 1));
    for (int i = 0; i < 4; i++) {
        ck_assert_double_eq(output_at(1, i), output_at(0, i));
        ck_assert_double_ne(output_at(2, i), output_at(0, i));
    }
}

/* The insert is in the second stage, and only a constant's control edge puts the find after it. */
START_TEST(tables_work_in_later_stages) {
    open_model(
        TF_GRAPH(TF_INPUT("x", "FLOAT") TF_TABLE("MutableHashTableV2", "table", "INT64", "INT64")
                     TF_NODE("Where", "places", "", "'x'") TF_CONST("three", "INT64", "", "'int64Val':['3']")
                         TF_CONST("absent", "INT64", "", "'int64Val':['-1']")
                             TF_NODE("LookupTableInsertV2", "insert", "", "'table','places','places'")
                                 TF_NODE("Identity", "then", "", "'three','^insert'")
                                     TF_NODE("LookupTableFindV2", "found", "", "'table','then','absent'")
                                         TF_NODE("LookupTableExportV2", "export", "", "'table','^insert'")
                                             TF_NODE("Where", "not_zero", "", "'export:1'")),
        OUTPUTS("export:0", "not_zero", "found"));
    run_on(SG_SHAPE(5), VALUES(1, 0, 0, 1, 1));
    ck_assert_int_eq(sg_tensor_count(sg_session_output(session, 0)), 3);
    ck_assert(output_at(0, 0) == 0 && output_at(0, 1) == 3 && output_at(0, 2) == 4);
    ck_assert_int_eq(sg_tensor_count(sg_session_output(session, 1)), 2);
    ck_assert(output_at(1, 0) == 1 && output_at(1, 1) == 2);
    ck_assert_double_eq(output_at(2, 0), 3);
}

START_TEST(exported_strings_outlive_their_stage) {
    open_model(TF_GRAPH(TF_TABLE("MutableHashTableV2", "cache", "STRING", "STRING") TF_INPUT("keys", "STRING")
                            TF_NODE("LookupTableInsertV2", "insert", "", "'cache','keys','keys'")
                                TF_NODE("LookupTableExportV2", "export", "", "'cache','^insert'")
                                    TF_NODE("Identity", "later", "", "'export:1'")),
               OUTPUTS("export:0", "later"));
    sg_tensor *keys = strings("pear|apple");
    ASSERT_OK(RUN(session, keys));
    sg_tensor_free(keys);
    for (size_t i = 0; i < 2; i++) assert_strings(sg_session_output(session, i), "apple|pear");
}

START_TEST(rows_that_do_not_fit_the_rest_are_named) {
    open_model(SYMBOL(VARIABLE("data") NODE("_contrib_boolean_mask", "kept", "", "[0,0],[0,0]")
                          NODE("elemwise_add", "sum", "", "[1,0],[0,0]"),
                      "[2,0]", NUMPY_MODE),
               NULL);
    sg_tensor *with_zero = floats(SG_SHAPE(3), VALUES(1, 0, 2));
    ASSERT_FAILS(RUN(session, with_zero), SG_ERR_INVALID,
                 "'kept_output') has shape (2,) from the data of this run");
    sg_tensor_free(with_zero);
    run_on(SG_SHAPE(3), VALUES(1, 3, 2));
    assert_values(sg_session_output(session, 0), SG_SHAPE(3), VALUES(2, 6, 4));
}

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, close_model);
    tcase_add_test(tests, a_later_shape_follows_the_values_of_an_earlier_stage);
    tcase_add_test(tests, a_random_tensor_is_the_same_in_every_stage);
    tcase_add_test(tests, tables_work_in_later_stages);
    tcase_add_test(tests, exported_strings_outlive_their_stage);
    tcase_add_test(tests, rows_that_do_not_fit_the_rest_are_named);
}
