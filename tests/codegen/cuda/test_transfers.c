/* Copies between the host and a GPU, runs on the caller's streams, and other threads' captures. The shim's
 * streams defer their work here, so that a missing wait shows there too. */
#include <pthread.h>
#include <stdlib.h>

#include "gpu.h"
#include "support/models.h"

static const char doubler[] =
    SYMBOL(VARIABLE("data") NODE("_mul_scalar", "twice", "'scalar':'2'", "[0,0]"), "[1,0]", NUMPY_MODE);
static const char lookup[] =
    SYMBOL(VARIABLE("table") VARIABLE("index") NODE("take", "taken", "", "[0,0],[1,0]"), "[2,0]", NUMPY_MODE);

/* Of floats: enough for several threads, and for a result to be pinned. */
enum { LARGE = 70001 };

static sg_model *model;
static sg_session *session;

static void begin(const char *symbol, sg_session_options options) {
    setenv("SYMGRAPH_SHIM_DEFER", "1", true);
    model = load(symbol, NULL);
    options.device = "cuda";
    ASSERT_OK(sg_session_create(model, &options, &session));
}

static void end(void) {
    sg_session_free(session);
    sg_model_free(model);
}

static sg_tensor *fill(sg_tensor *tensor, int shift) {
    float *data = sg_tensor_data(tensor);
    for (int64_t i = 0, count = sg_tensor_count(tensor); i < count; i++)
        data[i] = (float)(i % 1000003 + shift);
    return tensor;
}

static bool is_filled(const sg_tensor *tensor, int shift, float factor) {
    const float *data = sg_tensor_data(tensor);
    for (int64_t i = 0, count = sg_tensor_count(tensor); i < count; i++)
        if (data[i] != (float)(i % 1000003 + shift) * factor) return false;
    return true;
}

static sg_tensor *pageable(int64_t count) {
    return floats(SG_SHAPE(count), NULL);
}

static sg_tensor *pinned(int64_t count) {
    sg_tensor *tensor;
    ASSERT_OK(sg_session_create_pinned_tensor(session, SG_FLOAT32, 1, &count, &tensor));
    return fill(tensor, -1);
}

static sg_tensor *on_device(int64_t count) {
    sg_tensor *tensor;
    ASSERT_OK(sg_session_create_tensor(session, SG_FLOAT32, 1, &count, &tensor));
    return tensor;
}

static CUstream make_stream(unsigned flags) {
    CUstream stream;
    ASSERT_CUDA(gpu()->cu->create_stream(&stream, flags));
    return stream;
}

static sg_error *enqueue(const sg_tensor *x, sg_tensor *y, CUstream stream) {
    return sg_session_enqueue(session, &x, 1, &y, 1, NULL, stream);
}

/* Around the sizes of a piece, of a chunk, and of all the staging memory. */
START_TEST(copies_of_any_size_and_alignment_arrive) {
    static const int64_t counts[] = {1, 32768, 32769, 524288, 1300021, 9000001};
    begin(doubler, SESSION_OPTIONS(.threads = 1 + 2 * _i));
    for (size_t i = 0; i < SG_COUNT_OF(counts); i++) {
        sg_tensor *from = fill(pageable(counts[i]), (int)i), *there = on_device(counts[i]);
        sg_tensor *room = pageable(counts[i] + 2), *to;
        float *first = sg_tensor_data(room);
        ASSERT_OK(sg_tensor_wrap(SG_FLOAT32, 1, &counts[i], first + 1, SG_MEMORY_HOST, &to));
        ASSERT_OK(sg_session_copy(session, there, from));
        ASSERT_OK(sg_session_copy(session, to, there));
        ck_assert(is_filled(to, (int)i, 1) && first[0] == 0 && first[counts[i] + 1] == 0);
        sg_tensor_free(to);
        sg_tensor_free(room);
        sg_tensor_free(there);
        sg_tensor_free(from);
    }
    end();
}

static bool is_pinned(const sg_tensor *tensor) {
    unsigned type = 0;
    ASSERT_CUDA(gpu()->cu->describe_pointer(1, (CUpointer_attribute[]){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                                            (void *[]){&type}, sg_cuda_address(sg_tensor_data(tensor))));
    return type == CU_MEMORYTYPE_HOST;
}

START_TEST(results_are_pinned_until_they_are_taken) {
    begin(doubler, SESSION_OPTIONS());
    sg_tensor *x = pageable(LARGE), *taken[4];
    const void *freed = NULL;
    for (int i = 0; i < 4; i++) {
        ASSERT_OK(RUN(session, fill(x, i)));
        ck_assert(is_pinned(sg_session_output(session, 0)) == (i == 0));
        ck_assert(is_filled(sg_session_output(session, 0), i, 2));
        ASSERT_OK(sg_session_take_output(session, 0, &taken[i]));
        ck_assert(!is_pinned(taken[i]));
        if (i != 1) continue;
        freed = sg_tensor_data(taken[i]);
        sg_tensor_free(taken[i]);
    }
    ck_assert_ptr_eq(sg_tensor_data(taken[2]), freed);
    end();
    for (int i = 0; i < 4; i += 1 + (i == 0)) {
        ck_assert(is_filled(taken[i], i, 2));
        sg_tensor_free(taken[i]);
    }
    sg_tensor_free(x);
}

/* From pageable or pinned memory; on one stream, on the legacy one, or on two in turn; with a cap or not. */
START_TEST(enqueued_runs_keep_their_own_inputs) {
    enum { RUNS = 5 };
    begin(doubler, SESSION_OPTIONS(.memory_cap_bytes = _i == 6 ? 3 * LARGE * sizeof(float) + 4096 : 0));
    CUstream first = make_stream(CU_STREAM_NON_BLOCKING), second = make_stream(CU_STREAM_DEFAULT);
    CUstream streams[][2] = {{first, first}, {NULL, NULL}, {first, second}}, *used = streams[_i / 2 % 3];
    sg_tensor *x = _i % 2 ? pinned(LARGE) : pageable(LARGE), *y[RUNS];
    for (int i = 0; i < RUNS; i++) y[i] = pinned(LARGE);
    for (int i = 0; i < RUNS; i++) {
        ASSERT_OK(enqueue(fill(x, i), y[i], used[i % 2]));
        fill(x, -5);
        if (i >= 2) ck_assert(is_filled(y[i - 2], i - 2, 2));
    }
    ASSERT_CUDA(gpu()->cu->await_stream(used[(RUNS - 1) % 2]));
    for (int i = 0; i < RUNS; i++) ck_assert(is_filled(y[i], i, 2));
    ASSERT_OK(sg_session_wait(session));
    for (int i = 0; i < RUNS; i++) sg_tensor_free(y[i]);
    sg_tensor_free(x);
    ASSERT_CUDA(gpu()->cu->destroy_stream(first));
    ASSERT_CUDA(gpu()->cu->destroy_stream(second));
    end();
}

/* Only the shim's streams are certain to be behind. */
START_TEST(an_upload_does_not_wait_for_the_run_before) {
    begin(doubler, SESSION_OPTIONS());
    CUstream stream = _i ? make_stream(CU_STREAM_NON_BLOCKING) : NULL;
    sg_tensor *x = fill(pageable(LARGE), 0), *y[2] = {pinned(LARGE), pinned(LARGE)};
    for (int i = 0; i < 2; i++) ASSERT_OK(enqueue(x, y[i], stream));
    if (strcmp(gpu()->name, "Host shim") == 0) ck_assert(is_filled(y[0], -1, 1));
    ASSERT_OK(sg_session_wait(session));
    for (int i = 0; i < 2; i++) {
        ck_assert(is_filled(y[i], 0, 2));
        sg_tensor_free(y[i]);
    }
    sg_tensor_free(x);
    end();
}

START_TEST(an_enqueued_run_follows_the_stream_and_later_calls_follow_it) {
    begin(doubler, SESSION_OPTIONS());
    CUstream stream = make_stream(CU_STREAM_NON_BLOCKING);
    sg_tensor *source = fill(pinned(LARGE), 1), *x = on_device(LARGE), *y = pinned(LARGE), *z = pinned(LARGE);
    sg_tensor *small = fill(pageable(3), 7), *plain = pageable(LARGE);
    ASSERT_CUDA(
        gpu()->cu->copy_to_device(sg_cuda_address(x->data), source->data, sg_tensor_bytes(x), stream));
    ASSERT_OK(enqueue(x, NULL, stream));
    ck_assert_int_eq(sg_tensor_memory(sg_session_output(session, 0)), SG_MEMORY_CUDA);
    ASSERT_OK(enqueue(sg_session_output(session, 0), y, stream));
    ASSERT_OK(enqueue(y, z, stream));
    ASSERT_OK(sg_session_copy(session, plain, z));
    ck_assert(is_filled(plain, 1, 8));

    ASSERT_OK(enqueue(source, z, stream));
    ASSERT_OK(RUN(session, small));
    ck_assert(is_filled(sg_session_output(session, 0), 7, 2) && is_filled(z, 1, 2));
    ASSERT_OK(enqueue(z, plain, stream));
    ck_assert(is_filled(plain, 1, 4));
    ASSERT_OK(enqueue(plain, y, stream));
    ASSERT_CUDA(gpu()->cu->destroy_stream(stream));
    sg_session_trim(session);
    ck_assert(is_filled(y, 1, 8));
    sg_tensor *all[] = {source, x, y, z, small, plain};
    for (size_t i = 0; i < SG_COUNT_OF(all); i++) sg_tensor_free(all[i]);
    end();
}

START_TEST(enqueued_runs_may_grow) {
    enum { RUNS = 10 };
    begin(doubler, SESSION_OPTIONS());
    sg_tensor *y[RUNS];
    for (int i = 0; i < RUNS; i++) y[i] = pinned(4 + i);
    for (int i = 0; i < RUNS; i++) {
        sg_tensor *x = fill(pageable(4 + i), i);
        ASSERT_OK(enqueue(x, y[i], NULL));
        sg_tensor_free(x);
    }
    ASSERT_OK(sg_session_wait(session));
    for (int i = 0; i < RUNS; i++) {
        ck_assert(is_filled(y[i], i, 2));
        sg_tensor_free(y[i]);
    }
    end();
}

START_TEST(a_failed_check_is_the_error_of_its_own_call) {
    begin(lookup, SESSION_OPTIONS(.strict_indices = true));
    sg_tensor *table = fill(pageable(4), 10), *index = pageable(1), *y = pinned(1);
    const sg_tensor *inputs[] = {table, index};
    sg_tensor_set(index, 0, 4);
    ASSERT_FAILS(sg_session_enqueue(session, inputs, 2, &y, 1, NULL, NULL), SG_ERR_INVALID, "node 'taken'");
    sg_tensor_set(index, 0, 3);
    ASSERT_OK(sg_session_enqueue(session, inputs, 2, &y, 1, NULL, NULL));
    ASSERT_OK(sg_session_wait(session));
    ck_assert_double_eq(sg_tensor_get(y, 0), 13);
    sg_tensor_free(table);
    sg_tensor_free(index);
    sg_tensor_free(y);
    end();
}

/* Everything that allocates, frees, loads or waits. */
static void *use_a_model(void *stream) {
    begin(doubler, SESSION_OPTIONS());
    sg_tensor *x = fill(pageable(LARGE), 1), *y = pinned(LARGE);
    ASSERT_OK(
        sg_session_run(session, (const sg_tensor *[]){x}, 1, NULL, 0, RUN_OPTIONS(.time_device = true)));
    ck_assert(is_filled(sg_session_output(session, 0), 1, 2));
    for (int i = 0; i < 3; i++) ASSERT_OK(enqueue(x, y, stream));
    ck_assert(!sg_session_device_lost(session));
    sg_session_trim(session);
    ck_assert(is_filled(y, 1, 2));
    sg_tensor_free(x);
    sg_tensor_free(y);
    end();
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    ASSERT_CUDA(gpu()->cu->swap_capture_mode(&mode));
    ck_assert_int_eq(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    return NULL;
}

START_TEST(another_threads_global_capture_survives) {
    const sg_cuda_driver *cu = gpu()->cu;
    CUstream captured = make_stream(_i ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
    CUstream other = make_stream(CU_STREAM_NON_BLOCKING);
    unsigned char bytes[2] = {0};
    CUdeviceptr memory = gpu_upload(bytes, sizeof bytes);
    ASSERT_CUDA(cu->begin_capture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ASSERT_CUDA(cu->fill(memory, 5, 1, captured));
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, use_a_model, other), 0);
    pthread_join(thread, NULL);

    begin(doubler, SESSION_OPTIONS());
    sg_tensor *x = pageable(1);
    ASSERT_FAILS(enqueue(x, NULL, captured), SG_ERR_UNSUPPORTED, "captured");
    sg_tensor_free(x);
    end();

    CUgraph graph;
    CUgraphExec executable;
    ASSERT_CUDA(cu->fill(memory + 1, 6, 1, captured));
    ASSERT_CUDA(cu->end_capture(captured, &graph));
    ASSERT_CUDA(cu->instantiate_graph(&executable, graph, 0));
    ASSERT_CUDA(cu->launch_graph(executable, captured));
    ASSERT_CUDA(cu->await_stream(captured));
    gpu_download(bytes, memory, sizeof bytes);
    ck_assert(bytes[0] == 5 && bytes[1] == 6);
    ASSERT_CUDA(cu->destroy_graph_exec(executable));
    ASSERT_CUDA(cu->destroy_graph(graph));
    sg_cuda_free(gpu(), memory);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, copies_of_any_size_and_alignment_arrive, 0, 2);
    tcase_add_test(tests, results_are_pinned_until_they_are_taken);
    tcase_add_loop_test(tests, enqueued_runs_keep_their_own_inputs, 0, 7);
    tcase_add_loop_test(tests, an_upload_does_not_wait_for_the_run_before, 0, 2);
    tcase_add_test(tests, an_enqueued_run_follows_the_stream_and_later_calls_follow_it);
    tcase_add_test(tests, enqueued_runs_may_grow);
    tcase_add_test(tests, a_failed_check_is_the_error_of_its_own_call);
    tcase_add_loop_test(tests, another_threads_global_capture_survives, 0, 2);
}
