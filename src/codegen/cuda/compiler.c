#include "codegen/cuda/compiler.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/thread_pool.h"
#include "codegen/cuda/cache.h"
#include "codegen/cuda/headers.h"
#include "codegen/cuda/nvrtc_choice.h"

enum { OPTION_COUNT = 3 };

typedef struct job {
    sg_hash key;
    const char *source;
    sg_cubin *cubin;
    sg_error *error;
} job;

typedef struct batch {
    sg_nvrtc_choice choice;
    const char *options[OPTION_COUNT];
    const sg_deadline *deadline;
    job *jobs; /* sorted by key, so that repeats of a source follow it */
    size_t count;
    atomic_bool failed;
} batch;

sg_error *sg_cuda_compiler_version(int *version) {
    const sg_nvrtc *nvrtc;
    sg_error *error = sg_nvrtc_any(&nvrtc);
    *version = error ? 0 : nvrtc->version;
    return error;
}

static sg_error *compile_error(const batch *work, nvrtcProgram program, nvrtcResult result) {
    const sg_nvrtc *nvrtc = work->choice.nvrtc;
    SG_TRY(sg_deadline_check(work->deadline));
    if (result == NVRTC_ERROR_OUT_OF_MEMORY) return sg_out_of_memory();
    size_t length = 0;
    if (program) nvrtc->nvrtcGetProgramLogSize(program, &length);
    char *log = calloc(length + 1, 1);
    if (log && length) nvrtc->nvrtcGetProgramLog(program, log);
    sg_error *error = sg_fail(result == NVRTC_ERROR_COMPILATION ? SG_ERR_INTERNAL : SG_ERR_DEVICE,
                              "NVRTC %d.%d could not compile a kernel for sm_%d (%s): %.4000s",
                              nvrtc->version / 1000, nvrtc->version % 1000 / 10, work->choice.arch,
                              nvrtc->nvrtcGetErrorString(result), log ? log : "");
    free(log);
    return error;
}

static int cancels(void *deadline, void *reserved) {
    (void)reserved;
    return sg_deadline_passed(deadline);
}

static nvrtcResult fetch_code(sg_nvrtc_choice choice, nvrtcProgram program, sg_cubin *code) {
    const sg_nvrtc *nvrtc = choice.nvrtc;
    nvrtcResult result =
        (choice.ptx ? nvrtc->nvrtcGetPTXSize : nvrtc->nvrtcGetCUBINSize)(program, &code->length);
    if (result != NVRTC_SUCCESS) return result;
    code->bytes = malloc(code->length);
    if (!code->bytes) return NVRTC_ERROR_OUT_OF_MEMORY;
    return (choice.ptx ? nvrtc->nvrtcGetPTX : nvrtc->nvrtcGetCUBIN)(program, code->bytes);
}

static sg_error *compile(const batch *work, const job *task) {
    const sg_nvrtc *nvrtc = work->choice.nvrtc;
    SG_TRY(sg_deadline_check(work->deadline));
    nvrtcProgram program = NULL;
    nvrtcResult result = nvrtc->nvrtcCreateProgram(&program, task->source, "kernel.cu", sg_cuda_header_count,
                                                   sg_cuda_header_texts, sg_cuda_header_names);
    if (result == NVRTC_SUCCESS && work->deadline && nvrtc->set_flow_callback)
        result = nvrtc->set_flow_callback(program, cancels, (void *)work->deadline);
    if (result == NVRTC_SUCCESS) result = nvrtc->nvrtcCompileProgram(program, OPTION_COUNT, work->options);
    if (result == NVRTC_SUCCESS) result = fetch_code(work->choice, program, task->cubin);
    sg_error *error = result == NVRTC_SUCCESS ? NULL : compile_error(work, program, result);
    if (program) nvrtc->nvrtcDestroyProgram(&program);
    return error;
}

static int by_key(const void *left, const void *right) {
    return memcmp(&((const job *)left)->key, &((const job *)right)->key, sizeof(sg_hash));
}

static bool is_repeat(const batch *work, size_t i) {
    return i > 0 && sg_hash_equal(work->jobs[i].key, work->jobs[i - 1].key);
}

static void run_job(const void *context, int64_t index, int thread) {
    (void)thread;
    batch *work = (batch *)context;
    job *task = &work->jobs[index];
    if (work->failed || is_repeat(work, (size_t)index)) return;
    task->error = compile(work, task);
    if (task->error)
        work->failed = true;
    else
        sg_cuda_cache_store(task->key, task->cubin->bytes, task->cubin->length);
}

static sg_error *copy_cubin(const sg_cubin *from, sg_cubin *to) {
    *to = (sg_cubin){malloc(from->length), from->length};
    if (!to->bytes) return sg_out_of_memory();
    memcpy(to->bytes, from->bytes, from->length);
    return NULL;
}

static sg_error *run_batch(batch *work, int threads) {
    qsort(work->jobs, work->count, sizeof *work->jobs, by_key);
    sg_parallel_for(threads, (int64_t)work->count, run_job, work);

    sg_error *error = NULL;
    for (size_t i = 0; i < work->count; i++) {
        if (error)
            sg_error_free(work->jobs[i].error);
        else
            error = work->jobs[i].error;
    }
    for (size_t i = 0; !error && i < work->count; i++)
        if (is_repeat(work, i)) error = copy_cubin(work->jobs[i - 1].cubin, work->jobs[i].cubin);
    return error;
}

/* Of all but the source that decides the code. */
static sg_hash common_key(const batch *work) {
    sg_hash key = sg_hash_int((sg_hash){0}, work->choice.nvrtc->version);
    for (int i = 0; i < sg_cuda_header_count; i++)
        key = sg_hash_string(sg_hash_string(key, sg_cuda_header_names[i]), sg_cuda_header_texts[i]);
    for (int i = 0; i < OPTION_COUNT; i++) key = sg_hash_string(key, work->options[i]);
    return key;
}

sg_error *sg_cuda_compile_for(const sg_cuda_compilation *compilation, const char *const *sources,
                              size_t count, sg_cubin *cubins) {
    for (size_t i = 0; i < count; i++) cubins[i] = (sg_cubin){0};
    if (count == 0) return NULL;
    sg_nvrtc_choice choice;
    SG_TRY(sg_nvrtc_choose(compilation->target, &choice));
    /* Only the kernels that were generated for sm_90 itself use instructions that later GPUs lack. */
    char target[48];
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d%s", choice.ptx ? "compute" : "sm", choice.arch,
             compilation->target.arch == 90 ? "a" : "");
    batch work = {choice,
                  {target, "-std=c++17", "--disable-warnings"},
                  compilation->deadline,
                  calloc(count, sizeof(job))};
    if (!work.jobs) return sg_out_of_memory();
    sg_hash common = common_key(&work);
    for (size_t i = 0; i < count; i++) {
        sg_hash key = sg_hash_string(common, sources[i]);
        cubins[i].bytes = sg_cuda_cache_load(key, &cubins[i].length);
        if (!cubins[i].bytes) work.jobs[work.count++] = (job){key, sources[i], &cubins[i]};
    }
    sg_error *error = run_batch(&work, compilation->threads);
    free(work.jobs);
    for (size_t i = 0; error && i < count; i++) {
        free(cubins[i].bytes);
        cubins[i] = (sg_cubin){0};
    }
    return error;
}
