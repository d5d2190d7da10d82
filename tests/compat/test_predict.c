/* What our c_predict_api.h does where MXNet's cannot be the judge. */
#include <mxnet/c_predict_api.h>
#include <pthread.h>
#include <stdio.h>

#include "support/symbols.h"

/* (data * scale_weight) + 1, where the weight starts as zeros. */
static const char affine[] =
    SYMBOL(VARIABLE("data") VARIABLE("scale_weight") NODE("elemwise_mul", "scaled", "", "[0,0],[1,0]")
               NODE("_plus_scalar", "raised", "'scalar':'1'", "[2,0]"),
           "[3,0]", VERSION(10901));

#define ASSERT_ZERO(call) ck_assert_msg((call) == 0, "%s", MXGetLastError())

static int create(const char *symbol, int device_type, int count, PredictorHandle *handles) {
    char *json = symbol_json(symbol);
    int status = MXPredCreateMultiThread(json, NULL, 0, device_type, 9999, 1, (const char *[]){"data"},
                                         (uint32_t[]){0, 1}, (uint32_t[]){2}, count, handles);
    free(json);
    return status;
}

typedef struct worker {
    PredictorHandle handle;
    float scale;
    int wrong_runs;
} worker;

static void *work(void *context) {
    worker *w = context;
    for (int run = 0; run < 40; run++) {
        float x = (float)run, y[2] = {0}, scale = run < 20 ? 0 : w->scale;
        int status = run == 20 ? MXPredSetInput(w->handle, "scale_weight", (float[]){scale, scale}, 2) : 0;
        status |= MXPredSetInput(w->handle, "data", (float[]){x, -x}, 2);
        status |= MXPredForward(w->handle);
        status |= MXPredGetOutput(w->handle, 0, y, 2);
        w->wrong_runs += status != 0 || y[0] != 1 + x * scale || y[1] != 1 - x * scale;
    }
    MXPredFree(w->handle);
    return NULL;
}

START_TEST(handles_run_at_once_each_with_its_own_values) {
    enum { COUNT = 4 };
    PredictorHandle handles[COUNT];
    worker workers[COUNT];
    pthread_t threads[COUNT];
    ASSERT_ZERO(create(affine, 1, COUNT, handles));
    for (int i = 0; i < COUNT; i++) {
        workers[i] = (worker){handles[i], (float)i + 1};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < COUNT; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(workers[i].wrong_runs, 0);
    }
}

static void log_array(const char *name, NDArrayHandle array, void *log) {
    (void)fprintf(log, "%s=%g ", name, sg_tensor_get(array, 1));
}

static void assert_monitored(PredictorHandle handle, bool all, const char *expected) {
    char text[256] = "";
    FILE *log = fmemopen(text, sizeof text, "w");
    ck_assert_ptr_nonnull(log);
    ASSERT_ZERO(MXPredSetMonitorCallback(handle, log_array, log, all));
    ASSERT_ZERO(MXPredForward(handle));
    ASSERT_ZERO(MXPredSetInput(handle, "scale_weight", (float[]){4, 5}, 2));
    ASSERT_ZERO(MXPredForward(handle));
    ck_assert_int_eq(fclose(log), 0);
    ck_assert_str_eq(text, expected);
}

START_TEST(the_monitor_gets_tensors) {
    static const char *const expected[] = {
        "scaled_output=0 raised_output=1 scaled_output=15 raised_output=16 ",
        "data=3 scale_weight=0 scaled_output=0 raised_output=1 "
        "data=3 scale_weight=5 scaled_output=15 raised_output=16 "};
    PredictorHandle handle;
    ASSERT_ZERO(create(affine, 1, 1, &handle));
    ASSERT_ZERO(MXPredSetInput(handle, "data", (float[]){2, 3}, 2));
    assert_monitored(handle, _i, expected[_i]);
    MXPredFree(handle);
}

static void assert_refused(int status, const char *part) {
    ck_assert_int_eq(status, -1);
    ck_assert_msg(strstr(MXGetLastError(), part), "%s", MXGetLastError());
}

START_TEST(errors_name_their_cause) {
    static const char masked[] = SYMBOL(
        VARIABLE("data") NODE("_contrib_boolean_mask", "kept", "", "[0,0],[0,0]"), "[1,0]", NUMPY_MODE);
    static const char custom[] =
        SYMBOL(VARIABLE("data") NODE("Homemade", "y", "", "[0,0]"), "[1,0]", NUMPY_MODE);
    PredictorHandle handle;
    assert_refused(create(affine, 4, 1, &handle), "no device type 4");
    assert_refused(create(affine, 1, 0, &handle), "cannot make 0 predictors");
    assert_refused(create(masked, 1, 1, &handle), "'kept_output' depends on data");
    assert_refused(create(custom, 1, 1, &handle), "Homemade");
}

START_TEST(a_list_gives_other_dtypes_as_floats) {
    char bytes[512];
    FILE *file = fopen(SG_SOURCE_ROOT "/tests/compat/models/doubles.params", "rb");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    ck_assert_int_eq(fclose(file), 0);
    sg_tensor_file *stored;
    NDListHandle list;
    const char *name;
    const float *data;
    const uint32_t *dims;
    uint32_t count, rank;
    ASSERT_OK(sg_tensor_file_read_memory(bytes, size, &stored));
    ASSERT_ZERO(MXNDListCreate(bytes, (int)size, &list, &count));
    ASSERT_ZERO(MXNDListGet(list, 0, &name, &data, &dims, &rank));
    const double *doubles = sg_tensor_data(sg_tensor_file_tensor(stored, 0));
    for (int i = 0; i < 6; i++) ck_assert_float_eq(data[i], (float)doubles[i]);
    MXNDListFree(list);
    sg_tensor_file_free(stored);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, handles_run_at_once_each_with_its_own_values);
    tcase_add_loop_test(tests, the_monitor_gets_tensors, 0, 2);
    tcase_add_test(tests, errors_name_their_cause);
    tcase_add_test(tests, a_list_gives_other_dtypes_as_floats);
}
