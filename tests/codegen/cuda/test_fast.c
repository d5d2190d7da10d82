/* Every candidate of the fast kernels against the interpreter, on a GPU or through the host shim. On a GPU,
 * those of cuDNN and cuBLASLt too. */
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system/cache.h"
#include "codegen/cuda/choice.h"
#include "codegen/cuda/program.h"
#include "cubins.h"
#include "fast_cases.h"
#include "support/ir_runs.h"
#include "support/testing.h"

enum { MOST_INPUTS = 4, THREADS = 16, ON_THE_SHIM = 4 };

static const sg_backend *const cuda = &sg_cuda_backend;

typedef struct {
    const fast_case *c;
    sg_ir *ir;
    sg_device *device;
    sg_stream *stream;
    sg_compile_options options;
    sg_cuda_chooser chooser;
    void *inputs[MOST_INPUTS], *outputs[2]; /* on the device */
    sg_tensor *expected, *got;
} bench;

static void open_bench(const fast_case *c, bench *b) {
    *b = (bench){.c = c, .options = {.precision = c->precision, .threads = THREADS}};
    ASSERT_OK(build_fast_case(c, &b->ir));
    ASSERT_OK(cuda->open(0, &b->device));
    ((sg_cuda_device *)b->device)->target.chains_layers = true;
    if (c->multiprocessors) ((sg_cuda_device *)b->device)->target.multiprocessors = c->multiprocessors;
    ASSERT_OK(cuda->create_stream(b->device, &b->stream));
    ASSERT_OK(sg_weights_create(&sg_reference_backend, &b->options.weights));
    tensors inputs = {b->ir->input_count};
    for (int i = 0; i < inputs.count; i++) {
        ASSERT_OK(sg_tensor_allocate(sg_ir_type(b->ir, b->ir->inputs[i]), &inputs.at[i]));
        fill_seeded(inputs.at[i], (uint64_t)i + 1);
        size_t bytes = sg_tensor_bytes(inputs.at[i]);
        ASSERT_OK(cuda->allocate(b->device, bytes, &b->inputs[i]));
        ASSERT_OK(cuda->copy(b->stream, b->inputs[i], inputs.at[i]->data, bytes, SG_COPY_TO_DEVICE));
    }
    ASSERT_OK(cuda->finish(b->stream));
    /* The CPU's kernels round a quantisation differently. */
    b->expected = (c->large && !c->codes.image ? run_on_backend(&sg_cpu_backend, b->ir, &inputs, 1)
                                               : interpret_ir(b->ir, &inputs))
                      .at[0];
    ASSERT_OK(sg_tensor_allocate(&b->expected->type, &b->got));
    for (size_t i = 0; i < SG_COUNT_OF(b->outputs); i++)
        ASSERT_OK(cuda->allocate(b->device, sg_tensor_bytes(b->got), &b->outputs[i]));
    tensors_free(&inputs);
    sg_cuda_device *gpu = (sg_cuda_device *)b->device;
    /* Winners are stored by the GPU's name, and other processes may share the cache. */
    snprintf(gpu->name, sizeof gpu->name, "test %d", getpid());
    b->chooser = (sg_cuda_chooser){gpu->target, gpu, b->ir, &b->options, sg_cuda_libraries};
    b->chooser.target.precision = c->precision;
}

static void close_bench(bench *b) {
    for (int i = 0; i < b->ir->input_count; i++) cuda->release(b->device, b->inputs[i]);
    for (size_t i = 0; i < SG_COUNT_OF(b->outputs); i++) cuda->release(b->device, b->outputs[i]);
    cuda->free_stream(b->stream);
    sg_weights_free(b->options.weights);
    cuda->close(b->device);
    sg_tensor_free(b->expected);
    sg_tensor_free(b->got);
    sg_ir_free(b->ir);
}

static bool on_a_gpu(void) {
    return !getenv("SYMGRAPH_SHIM_ARCH");
}

static void run_and_compare(const bench *b, sg_instance *instance, void *output, const char *name) {
    static const double tolerances[] = {[SG_PRECISION_F32] = 1e-4,
                                        [SG_PRECISION_TF32] = 1e-3,
                                        [SG_PRECISION_F16] = 1e-3,
                                        [SG_PRECISION_BF16] = 8e-3};
    size_t bytes = sg_tensor_bytes(b->got);
    memset(b->got->data, 0xFF, bytes);
    ASSERT_OK(cuda->copy(b->stream, output, b->got->data, bytes, SG_COPY_TO_DEVICE));
    ASSERT_OK(sg_error_context(cuda->run(instance, (const void *const *)b->inputs, &output, NULL), "%s, %s",
                               b->c->name, name));
    ASSERT_OK(cuda->copy(b->stream, b->got->data, output, bytes, SG_COPY_TO_HOST));
    ASSERT_OK(sg_error_context(cuda->finish(b->stream), "%s, %s", b->c->name, name));
    double difference = 0, size = 0;
    for (int64_t i = 0; i < sg_tensor_count(b->got); i++) {
        difference += pow(sg_tensor_get(b->got, i) - sg_tensor_get(b->expected, i), 2);
        size += pow(sg_tensor_get(b->expected, i), 2);
    }
    ck_assert_msg(sqrt(difference / size) <= (b->c->codes.image ? 0 : tolerances[b->c->precision]),
                  "%s, %s: relative error %g", b->c->name, name, sqrt(difference / size));
}

/* Stores `name` as the step's winner and runs the case; on a GPU once more, into another buffer. */
static void try_winner(const bench *b, const sg_schedule *schedule, int32_t step, const char *name) {
    sg_cuda_kernel general = {0};
    sg_cuda_job job = {&b->chooser.target, b->ir, &schedule->steps[step]};
    sg_cuda_candidates candidates;
    sg_cuda_list_candidates(&job, &candidates);
    ASSERT_OK(sg_cuda_baseline_kernel(&job, &candidates, &general));
    sg_cache_store(sg_cuda_winner_key(&b->chooser, &general), name, strlen(name));
    sg_cuda_kernel_release(&general);
    sg_program *program;
    sg_instance *instance;
    ASSERT_OK(sg_error_context(cuda->compile(b->device, b->ir, &b->options, &program), "%s", name));
    ck_assert_str_eq(cuda->report(program)->steps[step].implementation, name);
    ASSERT_OK(cuda->instantiate(b->stream, program, &instance));
    for (int i = 0; i < (on_a_gpu() ? 2 : 1); i++) run_and_compare(b, instance, b->outputs[i], name);
    cuda->free_instance(instance);
    cuda->free_program(program);
}

static void compile_in_parallel(const sg_cuda_job *job, const sg_cuda_candidates *candidates) {
    sg_cuda_kernel kernels[SG_CUDA_MOST_CANDIDATES] = {0};
    const char *sources[SG_CUDA_MOST_CANDIDATES];
    sg_cubin cubins[SG_CUDA_MOST_CANDIDATES];
    for (int i = 0; i < candidates->count; i++) {
        ASSERT_OK(sg_cuda_generate(job, &candidates->at[i], &kernels[i]));
        sources[i] = sg_text_chars(&kernels[i].launches[kernels[i].launch_count - 1].source);
    }
    ASSERT_OK(compile_cubins(job->target->arch, sources, (size_t)candidates->count, THREADS, cubins));
    for (int i = 0; i < candidates->count; i++) {
        sg_cuda_kernel_release(&kernels[i]);
        free(cubins[i].bytes);
    }
}

/* The shim is slow, so each case takes a different few, and on sm_90 only those that sm_80 lacks. */
static void thin_out(sg_cuda_candidates *candidates, int arch, int turn, const char *family) {
    int usable = 0, kept = 0;
    for (int i = 0; i < candidates->count; i++)
        if (arch < 90 || strstr(candidates->at[i].name, "wgmma") ||
            strstr(candidates->at[i].name, "clusters") || strstr(candidates->at[i].name, "chain"))
            candidates->at[usable++] = candidates->at[i];
    bool has_family = false;
    for (int i = 0; i < usable; i++) {
        bool in_family = strstr(candidates->at[i].name, family) != NULL;
        if ((i + turn) % sg_ceil_div(usable, ON_THE_SHIM) != 0 && (has_family || !in_family)) continue;
        has_family |= in_family;
        candidates->at[kept++] = candidates->at[i];
    }
    candidates->count = kept;
}

/* Whether the GPU lacks the case's precision, which must then be refused. */
static bool is_refused(const bench *b) {
    if (b->chooser.target.arch >= 80 || b->c->precision == SG_PRECISION_F16 ||
        b->c->precision == SG_PRECISION_F32)
        return false;
    sg_program *program;
    ASSERT_FAILS(cuda->compile(b->device, b->ir, &b->options, &program), SG_ERR_UNSUPPORTED,
                 "use f16 or f32");
    return true;
}

START_TEST(every_candidate_agrees_with_the_interpreter) {
    bench b;
    open_bench(&fast_cases[_i], &b);
    if (is_refused(&b)) {
        close_bench(&b);
        return;
    }
    sg_program *first;
    ASSERT_OK(cuda->compile(b.device, b.ir, &b.options, &first));
    const sg_schedule *schedule = ((sg_cuda_program *)first)->schedule;
    bool family_offered = false;
    for (int32_t step = 0; step < schedule->step_count; step++) {
        sg_cuda_job job = {&b.chooser.target, b.ir, &schedule->steps[step]};
        sg_cuda_candidates candidates;
        sg_cuda_list_candidates(&job, &candidates);
        for (int i = 0; i < candidates.count; i++)
            family_offered |= strstr(candidates.at[i].name, b.c->family) != NULL;
        if (!on_a_gpu()) thin_out(&candidates, b.chooser.target.arch, _i, b.c->family);
        compile_in_parallel(&job, &candidates);
        for (int i = 0; i < candidates.count; i++) try_winner(&b, schedule, step, candidates.at[i].name);
    }
    ck_assert_msg(family_offered || (b.c->only_sm90 && b.chooser.target.arch != 90), "%s has no %s candidate",
                  b.c->name, b.c->family);
    cuda->free_program(first);
    close_bench(&b);
}
END_TEST

/* The best kernels for a small card and for a large one are both among those that the first compilation
 * builds.
 */
START_TEST(kernels_for_any_size_agree_with_the_interpreter) {
    bench b;
    open_bench(&fast_cases[_i], &b);
    b.options.any_size = true;
    const int cards[] = {b.chooser.target.multiprocessors, 1, 1 << 16};
    for (size_t i = 0; i < SG_COUNT_OF(cards) && !is_refused(&b); i++) {
        sg_program *program;
        sg_instance *instance;
        b.chooser.device->target.multiprocessors = cards[i];
        ASSERT_OK(sg_error_context(cuda->compile(b.device, b.ir, &b.options, &program), "%s", b.c->name));
        const sg_program_report *report = cuda->report(program);
        for (int32_t step = 0; step < report->step_count; step++) {
            const char *name = report->steps[step].implementation;
            ck_assert_msg(strstr(name, "any size") && !strstr(name, "plain"), "%s: %s", b.c->name, name);
        }
        ASSERT_OK(cuda->instantiate(b.stream, program, &instance));
        run_and_compare(&b, instance, b.outputs[0], report->steps[report->step_count - 1].implementation);
        cuda->free_instance(instance);
        cuda->free_program(program);
    }
    close_bench(&b);
}
END_TEST

/* A layer with several results and absent inputs, and one whose candidates must agree exactly. */
START_TEST(recurrent_and_integer_layers_are_tuned) {
    const fast_case *c = fast_cases;
    while (strcmp(c->name, _i ? "int8 one row" : "lstm") != 0) c++;
    char log_path[] = "/tmp/symgraph-tuning-XXXXXX", log[1024] = "";
    int log_file = mkstemp(log_path);
    ck_assert_int_ge(log_file, 0);
    setenv("SYMGRAPH_TUNE_LOG", log_path, true);
    bench b;
    open_bench(c, &b);
    snprintf(b.chooser.device->name, sizeof b.chooser.device->name, "%s",
             log_path); /* no winner has it yet */
    sg_program *program;
    sg_instance *instance;
    b.options.tune = true;
    ASSERT_OK(cuda->compile(b.device, b.ir, &b.options, &program));
    ASSERT_OK(cuda->instantiate(b.stream, program, &instance));
    run_and_compare(&b, instance, b.outputs[0], "tuned");
    ck_assert_int_eq(read(log_file, log, sizeof log - 1) > 0, _i || b.chooser.target.arch == 90);
    ck_assert_msg(!*log || (strstr(log, _i ? "\tint8 mma" : "\trnn in clusters") && !strstr(log, "failed")),
                  "%s", log);
    cuda->free_instance(instance);
    cuda->free_program(program);
    close_bench(&b);
    unsetenv("SYMGRAPH_TUNE_LOG");
    close(log_file);
    unlink(log_path);
}
END_TEST

static sg_error *offer_for_products(const sg_cuda_target *target, const sg_step *step, int choice,
                                    sg_cuda_kernel *kernel, void **call) {
    (void)target;
    snprintf(kernel->implementation, sizeof kernel->implementation, "present %d", choice);
    *call = step->node->prim == SG_PRIM_MATMUL ? malloc(1) : NULL;
    return NULL;
}

static sg_error *be_missing(const sg_cuda_target *target, const sg_step *step, int choice,
                            sg_cuda_kernel *kernel, void **call) {
    (void)target, (void)step, (void)choice, (void)kernel;
    *call = NULL;
    return sg_fail(SG_ERR_DEVICE, "not installed");
}

static void expect_choice(bench *b, int arch, const char *expected) {
    b->chooser.target = sg_cuda_usual_card(arch);
    b->chooser.target.precision = b->c->precision;
    sg_policy policy = sg_cuda_policy(&b->chooser.target);
    sg_schedule *schedule;
    sg_cuda_action action = {0};
    ASSERT_OK(sg_schedule_create(b->ir, &policy, &schedule));
    ASSERT_OK(sg_cuda_choose(&b->chooser, &schedule->steps[schedule->step_count - 1], &action));
    ck_assert_msg(strstr(action.kernel.implementation, expected), "sm_%d: %s", arch,
                  action.kernel.implementation);
    sg_cuda_action_release(&action);
    sg_schedule_free(schedule);
}

START_TEST(libraries_go_first_on_a_card_that_was_not_calibrated) {
    const sg_cuda_library missing = {"missing", be_missing},
                          present = {"present", offer_for_products, NULL, free};
    const fast_case *c = fast_cases;
    while (strcmp(c->name, "tall") != 0) c++;
    bench b;
    open_bench(c, &b);
    snprintf(b.chooser.device->name, sizeof b.chooser.device->name, "without winners");
    b.chooser.libraries = (const sg_cuda_library *[]){&missing, &present, NULL};
    expect_choice(&b, 75, "present 0");
    expect_choice(&b, 130, "present 0");
    expect_choice(&b, 90, "mma");
    b.chooser.follows_file = true;
    expect_choice(&b, 75, "mma");
    b.chooser.follows_file = false;
    b.chooser.libraries = (const sg_cuda_library *[]){&missing, NULL};
    expect_choice(&b, 75, "mma");
    close_bench(&b);
}
END_TEST

/* Returns how many candidates the library had. */
static int try_library(const sg_cuda_library *library, const fast_case *c) {
    bench b;
    open_bench(c, &b);
    b.chooser.device->target.chains_layers = false; /* no library takes a chain */
    sg_program *first;
    ASSERT_OK(cuda->compile(b.device, b.ir, &b.options, &first));
    const sg_schedule *schedule = ((sg_cuda_program *)first)->schedule;
    int tried = 0;
    for (int32_t step = 0; step < schedule->step_count; step++)
        for (int choice = 0; choice < SG_CUDA_LIBRARY_CHOICES; choice++, tried++) {
            sg_cuda_action action;
            sg_cuda_scope scope = sg_cuda_enter(b.chooser.device);
            ASSERT_OK(sg_error_context(
                sg_cuda_library_action(&b.chooser, &schedule->steps[step], library, choice, &action), "%s",
                c->name));
            bool offered = action.library_call != NULL;
            if (offered) try_winner(&b, schedule, step, action.kernel.implementation);
            sg_cuda_action_release(&action);
            sg_cuda_leave(scope);
            if (!offered) break;
        }
    cuda->free_program(first);
    close_bench(&b);
    return tried;
}

START_TEST(a_library_agrees_with_the_interpreter) {
    int tried = 0;
    for (int i = 0; i < fast_case_count; i++) tried += try_library(sg_cuda_libraries[_i], &fast_cases[i]);
    ck_assert_msg(tried > 0, "%s took no step", sg_cuda_libraries[_i]->name);
}
END_TEST

/* SYMGRAPH_TEST_CASE picks cases by a pattern. A library, which need not be installed, runs only by name.
 * With SYMGRAPH_TEST_KERNELS set, the kernels are those for many shapes. */
void add_tests(TCase *tests) {
    const char *only = getenv("SYMGRAPH_TEST_CASE");
    bool any_size = getenv("SYMGRAPH_TEST_KERNELS") != NULL;
    for (int i = 0; i < fast_case_count; i++)
        if (only ? fnmatch(only, fast_cases[i].name, 0) == 0 : !fast_cases[i].large || on_a_gpu())
            tcase_add_loop_test(tests,
                                any_size ? kernels_for_any_size_agree_with_the_interpreter
                                         : every_candidate_agrees_with_the_interpreter,
                                i, i + 1);
    if (any_size) return;
    if (!only || strcmp(only, "choice") == 0)
        tcase_add_test(tests, libraries_go_first_on_a_card_that_was_not_calibrated);
    if (!only || strcmp(only, "tuning") == 0)
        tcase_add_loop_test(tests, recurrent_and_integer_layers_are_tuned, 0, 2);
    for (int i = 0; sg_cuda_libraries[i] && only; i++)
        if (strcmp(only, sg_cuda_libraries[i]->name) == 0)
            tcase_add_loop_test(tests, a_library_agrees_with_the_interpreter, i, i + 1);
}
