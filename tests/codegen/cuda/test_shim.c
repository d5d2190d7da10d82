/* The shim itself: what it must notice, and results that only real cooperation of threads gives. */
#include <signal.h>
#include <stdlib.h>

#include "codegen/cuda/kernels/emit.h"
#include "gpu.h"
#include "support/testing.h"

enum { THREADS = 64 };

/* Runs two blocks of a kernel with this body, and gives `out`. */
static sg_error *run(const char *body, uint32_t out[THREADS]) {
    sg_step step = {.output_count = 1, .outputs = &(sg_view){.dtype = SG_UINT32}};
    sg_cuda_action action = {&step};
    sg_cuda_launch *launch = sg_cuda_add_launch(&action.kernel);
    *launch = (sg_cuda_launch){.grid = {2, 1, 1}, .block = {THREADS, 1, 1}, .shared_bytes = 4 * THREADS};
    sg_text_add(&launch->source, "#include \"prelude.cuh\"\n");
    sg_cuda_emit_signature(&launch->source, &step, THREADS, 0, 0);
    sg_text_add(&launch->source, "uint32_t t = threadIdx.x, *out = out0;\n%s\n}\n", body);
    sg_cuda_modules modules = {0};
    ASSERT_OK(sg_cuda_load_kernels(gpu(), NULL, &action, 1, &(sg_compile_options){.threads = 1}, &modules));
    CUdeviceptr memory = gpu_upload(NULL, THREADS * sizeof *out);
    sg_error *error = gpu_run(&(sg_cuda_call){&action, (CUdeviceptr[]){memory, 0}});
    if (!error) gpu_download(out, memory, THREADS * sizeof *out);
    sg_cuda_free(gpu(), memory);
    sg_cuda_action_release(&action);
    sg_cuda_modules_release(gpu(), &modules);
    return error;
}

START_TEST(threads_meet) {
    uint32_t out[THREADS] = {0};
    ASSERT_OK(
        run("__shared__ unsigned s[64]; s[t] = __shfl_xor_sync(~0U, t, 5); __syncthreads();"
            "out[t] = s[63 - t] + 100 * __syncthreads_count(t < 7) + 1000 * __ballot_sync(~0U, t % 32 < 3);",
            out));
    for (uint32_t t = 0; t < THREADS; t++) ck_assert_uint_eq(out[t], ((63 - t) ^ 5) + 700 + 7000);
}

START_TEST(memory_starts_poisoned) {
    uint32_t out[THREADS] = {0};
    ASSERT_OK(
        run("__shared__ unsigned s[64]; SG_DYNAMIC_SHARED(d); out[t] &= s[t] & ((unsigned *)d)[t];", out));
    for (int t = 0; t < THREADS; t++) ck_assert_uint_eq(out[t], UINT32_MAX);
}

START_TEST(a_missing_barrier_shows) {
    uint32_t out[THREADS] = {0}, wrong = 0;
    ASSERT_OK(
        run("SG_DYNAMIC_SHARED(d); unsigned *s = (unsigned *)d; s[t] = t; __syncwarp(); out[t] = s[63 - t];",
            out));
    for (uint32_t t = 0; t < THREADS; t++) wrong += out[t] != 63 - t;
    ck_assert_uint_eq(wrong, 32);
}

START_TEST(overruns_and_deadlocks_are_errors) {
    uint32_t out[THREADS];
    ASSERT_FAILS(run("out[-1] = t;", out), SG_ERR_DEVICE, "illegal memory access");
    ASSERT_FAILS(run("SG_DYNAMIC_SHARED(d); d[256] = 1;", out), SG_ERR_DEVICE, "illegal memory access");
    ASSERT_FAILS(run("if (t % 2) __syncthreads(); else __syncwarp();", out), SG_ERR_DEVICE, "launch failure");
}

START_TEST(a_misaligned_vector_traps) {
    uint32_t out[THREADS];
    run("uint32_t four[4]; sg_load_vector<4>(out + 1, four); out[0] = four[0];", out);
}

START_TEST(memory_can_run_out) {
    CUdeviceptr first, second;
    setenv("SYMGRAPH_SHIM_MEMORY", "1000", true);
    ASSERT_CUDA(gpu()->cu->allocate(&first, 600));
    ck_assert_int_eq(gpu()->cu->allocate(&second, 600), CUDA_ERROR_OUT_OF_MEMORY);
    ASSERT_CUDA(gpu()->cu->free(first));
    ASSERT_CUDA(gpu()->cu->allocate(&second, 600));
    ASSERT_CUDA(gpu()->cu->free(second));
}

START_TEST(a_fault_loses_the_device_for_good) {
    static const char negative[] =
        "{\"nodes\":[{\"op\":\"null\",\"name\":\"x\",\"inputs\":[]},"
        "{\"op\":\"negative\",\"name\":\"y\",\"inputs\":[[0,0]]}],\"heads\":[[1,0]]}";
    sg_model *model;
    sg_session *session;
    const sg_tensor *x = &(sg_tensor){{SG_FLOAT32, SG_SHAPE(1)}, &(float){1}};
    ASSERT_OK(sg_model_load_memory(negative, strlen(negative), NULL, 0, NULL, &model));
    ASSERT_OK(sg_session_create(model, &(sg_session_options){sizeof(sg_session_options), "cuda"}, &session));
    ASSERT_OK(sg_session_run(session, &x, 1, NULL, 0, NULL));
    ck_assert(!sg_session_device_lost(session));
    setenv("SYMGRAPH_SHIM_FAULT", "/", true);
    ASSERT_FAILS(sg_session_run(session, &x, 1, NULL, 0, NULL), SG_ERR_DEVICE, "illegal memory access");
    unsetenv("SYMGRAPH_SHIM_FAULT");
    ck_assert(sg_session_device_lost(session));
    ASSERT_FAILS(sg_session_run(session, &x, 1, NULL, 0, NULL), SG_ERR_DEVICE, "illegal memory access");
    sg_session_free(session);
    sg_model_free(model);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, threads_meet);
    tcase_add_test(tests, memory_starts_poisoned);
    tcase_add_test(tests, a_missing_barrier_shows);
    tcase_add_test(tests, overruns_and_deadlocks_are_errors);
#ifdef __x86_64__
    tcase_add_test_raise_signal(tests, a_misaligned_vector_traps, SIGILL);
#else
    tcase_add_test_raise_signal(tests, a_misaligned_vector_traps, SIGTRAP);
#endif
    tcase_add_test(tests, memory_can_run_out);
    tcase_add_test(tests, a_fault_loses_the_device_for_good);
}
