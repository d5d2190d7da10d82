/* Fails each of the library's allocations in turn: the call must say so, and leak nothing. SYMGRAPH_TEST_STEP
 * sets how many of the fuzz targets' seeds are passed over; 1 takes them all. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "failing_allocator.h"
#include "fuzz.h"
#include "support/testing.h"

#define DIGITS SG_SOURCE_ROOT "/examples/digits"

typedef sg_error *scenario(const void *context);

static const sg_session_options one_thread = {.size = sizeof one_thread, .threads = 1};

static void sweep(const char *name, scenario *run, const void *context) {
    /* This also makes what the process keeps for good. */
    ASSERT_OK(run(context));
    for (size_t number = 0;; number++) {
        fail_allocation(number);
        sg_error *error = run(context);
        char message[256];
        snprintf(message, sizeof message, "%s", error ? sg_error_message(error) : "no error");
        sg_code code = sg_error_code(error);
        sg_error_free(error);
        allocation_report report = stop_failing();
        if (report.leaks)
            ck_abort_msg("%s: allocation %zu failed, and %zu leaked", name, number, report.leaks);
        /* A seed's run has a deadline by the wall clock, which may pass while the machine is busy. */
        if (code != SG_ERR_DEADLINE && code != (report.failed ? SG_ERR_MEMORY : SG_OK))
            ck_abort_msg("%s: allocation %zu failed: %s", name, number, message);
        if (report.failed) continue;
        ck_assert_uint_gt(number, 0);
        return;
    }
}

static sg_error *run_twice(sg_session *session, const sg_tensor *images) {
    sg_tensor *one, *result;
    SG_TRY(
        sg_tensor_wrap(SG_FLOAT32, 4, (int64_t[]){1, 1, 8, 8}, sg_tensor_data(images), SG_MEMORY_HOST, &one));
    sg_error *error = sg_session_run(session, (const sg_tensor *[]){one}, 1, NULL, 0, NULL);
    sg_tensor_free(one);
    SG_TRY(error);
    SG_TRY(sg_session_run(session, &images, 1, NULL, 0, NULL));
    SG_TRY(sg_session_take_output(session, 0, &result));
    sg_tensor_free(result);
    return NULL;
}

static sg_error *run_digits(const void *path) {
    sg_model *model = NULL;
    sg_session *session = NULL;
    sg_tensor_file *images = NULL;
    sg_error *error = sg_model_load(path, NULL, &model);
    if (!error) error = sg_session_create(model, &one_thread, &session);
    if (!error) error = sg_tensor_file_read(DIGITS "/samples/all.npy", &images);
    if (!error) error = run_twice(session, sg_tensor_file_tensor(images, 0));
    sg_tensor_file_free(images);
    sg_session_free(session);
    sg_model_free(model);
    return error;
}

static sg_error *compile_digits(const void *path) {
    sg_fact shape = {"data", SG_FLOAT32, 4, (int64_t[]){1, 1, 8, 8}};
    sg_model *model;
    SG_TRY(sg_model_load(
        DIGITS, &(sg_load_options){sizeof(sg_load_options), .facts = &shape, .fact_count = 1}, &model));
    sg_error *error =
        sg_model_save(model, path, &(sg_save_options){sizeof(sg_save_options), .target = &one_thread}, NULL);
    sg_model_free(model);
    return error;
}

START_TEST(a_model_is_loaded_and_run) {
    sweep("the folder", run_digits, DIGITS);
}
END_TEST

START_TEST(a_model_is_compiled_and_run) {
    char path[] = "/tmp/symgraph-XXXXXX";
    close(mkstemp(path));
    sweep("compiling", compile_digits, path);
    sweep("the compiled file", run_digits, path);
    unlink(path);
}
END_TEST

/* The model is tiny, since each attempt plans it several times. The package seeds have quantised files to
 * run. */
static sg_error *quantize_one_layer(const void *path) {
    static const char graph[] =
        "{\"nodes\": [{\"op\": \"null\", \"name\": \"data\", \"inputs\": [], \"attrs\": {\"__shape__\": "
        "\"(1, 8)\"}},"
        "{\"op\": \"null\", \"name\": \"fc_weight\", \"inputs\": []},"
        "{\"op\": \"FullyConnected\", \"name\": \"fc\", \"inputs\": [[0, 0, 0], [1, 0, 0]],"
        "\"attrs\": {\"num_hidden\": \"8\", \"no_bias\": \"True\"}}], \"heads\": [[2, 0, 0]]}";
    float values[] = {0.3F, -1, 2, 0.1F, 0.7F, -0.2F, 1.1F, 0.9F};
    sg_model *model = NULL;
    sg_tensor *sample = NULL;
    sg_error *error =
        sg_model_load_memory(graph, sizeof graph - 1, NULL, 0,
                             &(sg_load_options){sizeof(sg_load_options), .random_weights = true}, &model);
    if (!error) error = sg_tensor_wrap(SG_FLOAT32, 2, (int64_t[]){1, 8}, values, SG_MEMORY_HOST, &sample);
    /* No rounding meets this tolerance, so the search runs too. */
    sg_quantize_options options = {sizeof options, .samples = (const sg_tensor *[]){sample, sample},
                                   .sample_count = 2, .tolerance = 1e-6, .session = &one_thread};
    if (!error) error = sg_model_quantize(model, path, &options, NULL);
    options.tolerance = 1;
    if (!error) error = sg_model_quantize(model, path, &options, NULL);
    sg_tensor_free(sample);
    sg_model_free(model);
    return error;
}

START_TEST(a_model_is_quantised) {
    char path[] = "/tmp/symgraph-XXXXXX";
    close(mkstemp(path));
    sweep("quantising", quantize_one_layer, path);
    unlink(path);
}
END_TEST

#define COUNTER SG_SOURCE_ROOT "/tests/tensorflow/saved/tf2_counter"

/* One signature has a variable that is state, and the other a table that an asset fills. */
static sg_error *run_saved_model(const void *signature) {
    sg_model *model = NULL;
    sg_session *session = NULL;
    sg_tensor *input = NULL;
    sg_error *error =
        sg_model_load(COUNTER, &(sg_load_options){sizeof(sg_load_options), .signature = signature}, &model);
    if (!error) error = sg_session_create(model, &one_thread, &session);
    if (!error)
        error = signature ? sg_tensor_create_strings(1, (int64_t[]){1}, (const char *[]){"bad"}, NULL, &input)
                          : sg_tensor_create(SG_FLOAT32, 1, (int64_t[]){2}, &input);
    if (!error) error = sg_session_run(session, (const sg_tensor *[]){input}, 1, NULL, 0, NULL);
    sg_tensor_free(input);
    sg_session_free(session);
    sg_model_free(model);
    return error;
}

START_TEST(a_saved_model_is_loaded_and_run) {
    sweep("the SavedModel", run_saved_model, _i ? "find" : NULL);
}
END_TEST

#define PROGRAM SG_SOURCE_ROOT "/tests/cli/pytorch/weights"

/* Its weights are strided views, and it has constants and guards. */
static sg_error *run_exported_program(const void *unused) {
    (void)unused;
    enum { INPUTS = 6 };
    sg_model *model = NULL;
    sg_session *session = NULL;
    sg_tensor_file *file = NULL;
    const sg_tensor *inputs[INPUTS] = {0};
    sg_error *error = sg_model_load(PROGRAM ".pt2", NULL, &model);
    if (!error) error = sg_session_create(model, &one_thread, &session);
    if (!error) error = sg_tensor_file_read(PROGRAM "-inputs.npz", &file);
    for (size_t i = 0, index; !error && i < INPUTS; i++) {
        error = sg_model_find(model, SG_LIST_INPUTS, sg_tensor_file_name(file, i), &index);
        if (!error) inputs[index] = sg_tensor_file_tensor(file, i);
    }
    if (!error) error = sg_session_run(session, inputs, INPUTS, NULL, 0, NULL);
    sg_tensor_file_free(file);
    sg_session_free(session);
    sg_model_free(model);
    return error;
}

START_TEST(an_exported_program_is_loaded_and_run) {
    sweep("the .pt2 file", run_exported_program, NULL);
}
END_TEST

START_TEST(external_data_is_loaded_and_run) {
    sweep("the ONNX model", run_digits, SG_SOURCE_ROOT "/tests/fuzz/external/model.json");
}
END_TEST

static sg_error *run_seed(const void *file) {
    return exercise_package(((const input_file *)file)->data, ((const input_file *)file)->size, &one_thread);
}

static sg_error *read_tensors(const void *file) {
    sg_tensor_file *tensors;
    SG_TRY(sg_tensor_file_read_memory(((const input_file *)file)->data, ((const input_file *)file)->size,
                                      &tensors));
    sg_tensor_file_free(tensors);
    return NULL;
}

static const char *const targets[] = {"mxnet", "tensorflow", "saved_model", "pytorch",
                                      "onnx",  "onnx_json",  "package",     "tensor_file"};

START_TEST(seeds_are_read_and_run) {
    enum { MOST_USUAL_BYTES = 64 << 10 }; /* a larger seed takes seconds */
    char pattern[512];
    snprintf(pattern, sizeof pattern, SG_SEEDS "/%s/*", targets[_i]);
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    const char *chosen = getenv("SYMGRAPH_TEST_STEP");
    size_t step = chosen ? strtoul(chosen, NULL, 10) : 1 + found.gl_pathc / 40, swept = 0;
    for (size_t i = 0; i < found.gl_pathc; i += step) {
        const char *path = found.gl_pathv[i];
        input_file file = read_input(path);
        scenario *run = strcmp(targets[_i], "tensor_file") == 0 ? read_tensors : run_seed;
        if ((chosen || file.size <= MOST_USUAL_BYTES) && accepted(run(&file))) {
            sweep(path, run, &file);
            swept++;
        }
        free(file.data);
    }
    ck_assert_uint_gt(swept, 0);
    globfree(&found);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_model_is_loaded_and_run);
    tcase_add_test(tests, a_model_is_compiled_and_run);
    tcase_add_test(tests, a_model_is_quantised);
    tcase_add_test(tests, an_exported_program_is_loaded_and_run);
    tcase_add_test(tests, external_data_is_loaded_and_run);
    tcase_add_loop_test(tests, a_saved_model_is_loaded_and_run, 0, 2);
    tcase_add_loop_test(tests, seeds_are_read_and_run, 0, SG_COUNT_OF(targets));
}
