/* The CUDA backend as a caller meets it, on a GPU or through the host shim. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "codegen/cuda/driver/stream.h"
#include "support/testing.h"

/* clang-format off */
#define GRAPH(nodes, head) "{\"nodes\":[{\"op\":\"null\",\"name\":\"x\",\"inputs\":[]}," nodes "],\"heads\":[[" #head ",0]]}"
#define NODE(op, name, attrs, inputs) "{\"op\":\"" op "\",\"name\":\"" name "\",\"attrs\":{" attrs "},\"inputs\":[" inputs "]}"

/* For a column x of n rows: the sum over j of x[i] + x[j], through an n x n matrix that has two readers. */
static const char pair_sums[] = GRAPH(
    NODE("transpose", "row", "", "[0,0]") ","
    NODE("broadcast_add", "pairs", "", "[0,0],[1,0]") ","
    NODE("sum", "across", "\"axis\":\"1\"", "[2,0]") ","
    NODE("sum", "down", "\"axis\":\"0\"", "[2,0]") ","
    NODE("_maximum", "either", "", "[3,0],[4,0]"), 5);
static const char doubling[] = GRAPH(NODE("_mul_scalar", "twice", "\"scalar\":\"2\"", "[0,0]"), 1);
static const char equal_squares[] = GRAPH(
    NODE("abs", "size", "", "[0,0]") ","
    NODE("elemwise_mul", "one", "", "[0,0],[0,0]") ","
    NODE("elemwise_mul", "other", "", "[1,0],[1,0]") ","
    NODE("elemwise_sub", "difference", "", "[2,0],[3,0]"), 4);
static const char dense[] = GRAPH(
    "{\"op\":\"null\",\"name\":\"fc_weight\",\"inputs\":[]},"
    NODE("FullyConnected", "fc", "\"num_hidden\":\"8\",\"no_bias\":\"True\"", "[0,0],[1,0]"), 2);

/* clang-format on */

static sg_model *load(const char *graph, const sg_load_options *options) {
    sg_model *model;
    ASSERT_OK(sg_model_load_memory(graph, strlen(graph), NULL, 0, options, &model));
    return model;
}

static sg_session *open_session(const sg_model *model, sg_session_options options) {
    sg_session *session;
    options.size = sizeof options;
    if (!options.device) options.device = "cuda";
    ASSERT_OK(sg_session_create(model, &options, &session));
    return session;
}

/* Element i is i % 7 + shift. */
static sg_tensor *matrix(int64_t rows, int64_t columns, int shift) {
    sg_tensor *x;
    ASSERT_OK(sg_tensor_create(SG_FLOAT32, 2, (int64_t[]){rows, columns}, &x));
    for (int64_t i = 0; i < rows * columns; i++) sg_tensor_set(x, i, (double)(i % 7 + shift));
    return x;
}

static sg_error *run(sg_session *session, const sg_tensor *x, sg_tensor *y) {
    return sg_session_run(session, &x, 1, &y, 1, NULL);
}

static bool pair_sums_hold(sg_session *session, int64_t rows, int shift) {
    sg_tensor *x = matrix(rows, 1, shift);
    ASSERT_OK(run(session, x, NULL));
    double total = 0;
    bool right = true;
    for (int64_t i = 0; i < rows; i++) total += sg_tensor_get(x, i);
    for (int64_t i = 0; i < rows; i++)
        right &=
            sg_tensor_get(sg_session_output(session, 0), i) == total + (double)rows * sg_tensor_get(x, i);
    sg_tensor_free(x);
    return right;
}

START_TEST(a_graph_follows_its_arena_when_that_grows) {
    sg_model *model = load(pair_sums, NULL);
    sg_session *session = open_session(model, (sg_session_options){0});
    for (int round = 0; round < 2; round++) {
        ck_assert(pair_sums_hold(session, 5, round));
        ck_assert(pair_sums_hold(session, 90, round));
    }
    sg_session_free(session);
    sg_model_free(model);
}
END_TEST

START_TEST(running_out_of_device_memory_is_survived) {
    setenv("SYMGRAPH_SHIM_MEMORY", "100000000", true);
    sg_model *model = load(pair_sums, NULL);
    sg_session *session = open_session(model, (sg_session_options){0});
    sg_tensor *huge = matrix(500000, 1, 0);
    ck_assert(pair_sums_hold(session, 5, 0));
    ASSERT_FAILS(run(session, huge, NULL), SG_ERR_MEMORY, "out of memory on the GPU");
    ck_assert(pair_sums_hold(session, 5, 1));
    sg_tensor_free(huge);
    sg_session_free(session);
    sg_model_free(model);
    unsetenv("SYMGRAPH_SHIM_MEMORY");
}
END_TEST

/* The tensors span several pieces of the staging buffer. */
START_TEST(results_can_stay_on_the_device_in_changing_buffers) {
    sg_model *model = load(doubling, NULL);
    sg_session *session = open_session(model, (sg_session_options){.threads = 3});
    sg_tensor *host = matrix(1400, 1001, 1), *device[3];
    for (int i = 0; i < 3; i++)
        ASSERT_OK(sg_session_create_tensor(session, SG_FLOAT32, 2, sg_tensor_dims(host), &device[i]));
    ASSERT_OK(sg_session_copy(session, device[0], host));
    for (int i = 0; i < 4; i++) ASSERT_OK(run(session, device[i % 3], device[(i + 1) % 3]));
    ASSERT_OK(sg_session_copy(session, host, device[1]));
    int64_t wrong = 0;
    for (int64_t i = 0; i < sg_tensor_count(host); i++)
        wrong += sg_tensor_get(host, i) != (double)(i % 7 + 1) * 16;
    ck_assert_int_eq(wrong, 0);
    for (int i = 0; i < 3; i++) sg_tensor_free(device[i]);
    sg_tensor_free(host);
    sg_session_free(session);
    sg_model_free(model);
}
END_TEST

START_TEST(a_product_is_rounded_before_it_is_added) {
    sg_model *model = load(equal_squares, NULL);
    sg_session *session = open_session(model, (sg_session_options){0});
    sg_tensor *x = matrix(1, 7, 4099);
    ASSERT_OK(run(session, x, NULL));
    for (int64_t i = 0; i < 7; i++) ck_assert_double_eq(sg_tensor_get(sg_session_output(session, 0), i), 0);
    sg_tensor_free(x);
    sg_session_free(session);
    sg_model_free(model);
}
END_TEST

START_TEST(pinned_memory_is_not_staged) {
    enum { BYTES = 100000 };
    sg_cuda_device *gpu;
    sg_cuda_stream *stream;
    CUdeviceptr memory;
    unsigned char *pinned, last = 0;
    ASSERT_OK(sg_cuda_device_open(0, &gpu));
    sg_cuda_scope scope = sg_cuda_enter(gpu);
    ASSERT_OK(sg_cuda_stream_create(gpu, &stream));
    ASSERT_OK(sg_cuda_allocate(gpu, BYTES, &memory));
    ck_assert_int_eq(gpu->cu->allocate_pinned((void **)&pinned, 2 * BYTES, 0), CUDA_SUCCESS);
    for (int i = 0; i < 2 * BYTES; i++) pinned[i] = (unsigned char)(i % 251);
    void *on_gpu = sg_cuda_pointer(memory);
    ASSERT_OK(sg_cuda_stream_copy(stream, on_gpu, pinned, BYTES, SG_COPY_TO_DEVICE));
    ASSERT_OK(sg_cuda_stream_copy(stream, pinned + BYTES, on_gpu, BYTES, SG_COPY_TO_HOST));
    ck_assert_ptr_null(stream->staging.memory);
    /* A small copy is staged, and must wait for the download that fills its source. */
    ASSERT_OK(sg_cuda_stream_copy(stream, on_gpu, pinned + 2 * BYTES - 1, 1, SG_COPY_TO_DEVICE));
    ASSERT_OK(sg_cuda_stream_copy(stream, &last, on_gpu, 1, SG_COPY_TO_HOST));
    ASSERT_OK(sg_cuda_stream_finish(stream));
    ck_assert_mem_eq(pinned + BYTES, pinned, BYTES);
    ck_assert_int_eq(last, (BYTES - 1) % 251);
    gpu->cu->free_pinned(pinned);
    sg_cuda_free(gpu, memory);
    sg_cuda_stream_free(stream);
    sg_cuda_leave(scope);
    sg_cuda_device_close(gpu);
}
END_TEST

static void *run_many(void *session) {
    bool right = true;
    for (int i = 0; i < 10; i++) right &= pair_sums_hold(session, i % 2 ? 5 : 90, i);
    return right ? session : NULL;
}

START_TEST(sessions_run_at_once) {
    sg_model *model = load(pair_sums, NULL);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(
            pthread_create(&threads[i], NULL, run_many, open_session(model, (sg_session_options){0})), 0);
    for (int i = 0; i < 3; i++) {
        void *session;
        pthread_join(threads[i], &session);
        ck_assert_ptr_nonnull(session);
        sg_session_free(session);
    }
    sg_model_free(model);
}
END_TEST

/* Runs the dense layer in a model of its own, so that no plan is reused, and names its product's
 * implementation. */
static void run_dense(const sg_tensor *x, bool tune, char *name, size_t size) {
    sg_fact fact = {"x", SG_FLOAT32, 2, sg_tensor_dims(x)};
    sg_model *model = load(dense, &(sg_load_options){sizeof(sg_load_options), .facts = &fact, .fact_count = 1,
                                                     .random_weights = true});
    sg_session *gpu = open_session(model, (sg_session_options){.precision = SG_PRECISION_TF32, .tune = tune});
    sg_session *reference = open_session(model, (sg_session_options){.device = "reference"});
    ASSERT_OK(run(gpu, x, NULL));
    ASSERT_OK(run(reference, x, NULL));
    for (int64_t i = 0; i < sg_tensor_count(sg_session_output(gpu, 0)); i++)
        ck_assert_double_eq_tol(sg_tensor_get(sg_session_output(gpu, 0), i),
                                sg_tensor_get(sg_session_output(reference, 0), i), 0.02);
    snprintf(name, size, "%s", sg_session_step(gpu, sg_session_report(gpu)->step_count - 1)->implementation);
    sg_session_free(gpu);
    sg_session_free(reference);
    sg_model_free(model);
}

START_TEST(tuning_stores_its_winner) {
    char log_path[] = "/tmp/symgraph-tuning-XXXXXX", log[8192] = "", tuned[64], later[64], again[64];
    int log_file = mkstemp(log_path);
    ck_assert_int_ge(log_file, 0);
    setenv("SYMGRAPH_TUNE_LOG", log_path, true);
    /* No folder can be made there, so the cache starts empty and stays in memory. */
    setenv("SYMGRAPH_CACHE_DIR", "/dev/null/cache", true);
    sg_tensor *x = matrix(3, 16, -3);
    run_dense(x, true, tuned, sizeof tuned);
    ck_assert_int_gt(read(log_file, log, sizeof log - 1), 0);
    ck_assert_msg(strstr(log, "\tmma 16x32\t") && strstr(log, "\tgeneral") && strstr(log, tuned), "%s", log);
    run_dense(x, false, later, sizeof later);
    ck_assert_str_eq(later, tuned);
    run_dense(x, true, again, sizeof again);
    ck_assert_int_eq(read(log_file, log, 1), 0);
    sg_tensor_free(x);
    close(log_file);
    unlink(log_path);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_graph_follows_its_arena_when_that_grows);
    tcase_add_test(tests, running_out_of_device_memory_is_survived);
    tcase_add_test(tests, results_can_stay_on_the_device_in_changing_buffers);
    tcase_add_test(tests, a_product_is_rounded_before_it_is_added);
    tcase_add_test(tests, pinned_memory_is_not_staged);
    tcase_add_test(tests, sessions_run_at_once);
    tcase_add_test(tests, tuning_stores_its_winner);
}
