#include "codegen/cuda/compiler.h"

#include <cuda.h>

#include <nvrtc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "codegen/cuda/cache.h"
#include "codegen/cuda/headers.h"
#include "codegen/cuda/loader.h"

/* clang-format off */
#define NVRTC_CALLS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) \
    X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
/* clang-format on */

enum { MAX_THREADS = 64, OPTION_COUNT = 3 };

static struct {
#define MEMBER(symbol) __typeof__(symbol) *(symbol);
    NVRTC_CALLS(MEMBER)
#undef MEMBER
    int version;
    sg_hash identity; /* of the compiler and the headers */
    char failure[256];
} nvrtc;
static pthread_once_t opened = PTHREAD_ONCE_INIT;

static void *open_library(int major) {
    char file[32];
    snprintf(file, sizeof file, "libnvrtc.so.%d", major);
    return sg_cuda_open_library(file);
}

static void open_once(void) {
    static const sg_cuda_symbol symbols[] = {
#define SYMBOL(name) {#name, offsetof(__typeof__(nvrtc), name)},
        NVRTC_CALLS(SYMBOL)
#undef SYMBOL
    };
    /* The headers' own version comes first, since the driver is at least that new. */
    int major = CUDA_VERSION >= 13000 ? 13 : 12, minor = 0;
    void *library = open_library(major);
    if (!library) library = open_library(major == 13 ? 12 : 13);
    if (!library) {
        snprintf(nvrtc.failure, sizeof nvrtc.failure,
                 "NVRTC, the CUDA Toolkit's run-time compiler, is not installed: no libnvrtc.so.13 or "
                 "libnvrtc.so.12 " SG_CUDA_SEARCHED);
        return;
    }
    const char *missing = sg_cuda_find_calls(library, symbols, SG_COUNT_OF(symbols), &nvrtc);
    if (missing) {
        snprintf(nvrtc.failure, sizeof nvrtc.failure, "the NVRTC library lacks %s", missing);
        return;
    }
    nvrtc.nvrtcVersion(&major, &minor);
    /* NVRTC opens this by name, which finds it outside the library path only if it is open already. */
    char builtins[64];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
    sg_cuda_open_library(builtins);
    nvrtc.version = major * 1000 + minor * 10;
    nvrtc.identity = sg_hash_int((sg_hash){0}, nvrtc.version);
    for (int i = 0; i < sg_cuda_header_count; i++)
        nvrtc.identity =
            sg_hash_string(sg_hash_string(nvrtc.identity, sg_cuda_header_names[i]), sg_cuda_header_texts[i]);
}

sg_error *sg_cuda_compiler_version(int *version) {
    pthread_once(&opened, open_once);
    *version = nvrtc.version;
    return nvrtc.failure[0] ? sg_fail(SG_ERR_DEVICE, "%s", nvrtc.failure) : NULL;
}

static sg_error *compile_error(nvrtcProgram program, nvrtcResult result) {
    if (result == NVRTC_ERROR_OUT_OF_MEMORY) return sg_out_of_memory();
    size_t length = 0;
    if (program) nvrtc.nvrtcGetProgramLogSize(program, &length);
    char *log = calloc(length + 1, 1);
    if (log && length) nvrtc.nvrtcGetProgramLog(program, log);
    sg_error *error = sg_fail(result == NVRTC_ERROR_COMPILATION ? SG_ERR_INTERNAL : SG_ERR_DEVICE,
                              "NVRTC %d.%d could not compile a kernel (%s): %.4000s", nvrtc.version / 1000,
                              nvrtc.version % 1000 / 10, nvrtc.nvrtcGetErrorString(result), log ? log : "");
    free(log);
    return error;
}

static sg_error *compile(const char *source, const char *const *options, sg_cubin *cubin) {
    nvrtcProgram program = NULL;
    nvrtcResult result = nvrtc.nvrtcCreateProgram(&program, source, "kernel.cu", sg_cuda_header_count,
                                                  sg_cuda_header_texts, sg_cuda_header_names);
    if (result == NVRTC_SUCCESS) result = nvrtc.nvrtcCompileProgram(program, OPTION_COUNT, options);
    if (result == NVRTC_SUCCESS) result = nvrtc.nvrtcGetCUBINSize(program, &cubin->length);
    if (result == NVRTC_SUCCESS) {
        cubin->bytes = malloc(cubin->length);
        result = cubin->bytes ? nvrtc.nvrtcGetCUBIN(program, cubin->bytes) : NVRTC_ERROR_OUT_OF_MEMORY;
    }
    sg_error *error = result == NVRTC_SUCCESS ? NULL : compile_error(program, result);
    if (program) nvrtc.nvrtcDestroyProgram(&program);
    return error;
}

typedef struct job {
    sg_hash key;
    const char *source;
    sg_cubin *cubin;
    sg_error *error;
} job;

typedef struct batch {
    const char *options[OPTION_COUNT];
    job *jobs; /* sorted by key, so that repeats of a source follow it */
    size_t count;
    atomic_size_t next;
} batch;

static int by_key(const void *left, const void *right) {
    return memcmp(&((const job *)left)->key, &((const job *)right)->key, sizeof(sg_hash));
}

static bool is_repeat(const batch *work, size_t i) {
    return i > 0 && sg_hash_equal(work->jobs[i].key, work->jobs[i - 1].key);
}

static void *run_jobs(void *context) {
    batch *work = context;
    for (size_t i = work->next++; i < work->count; i = work->next++) {
        job *task = &work->jobs[i];
        if (is_repeat(work, i)) continue;
        task->error = compile(task->source, work->options, task->cubin);
        if (task->error)
            work->next = work->count;
        else
            sg_cuda_cache_store(task->key, task->cubin->bytes, task->cubin->length);
    }
    return NULL;
}

static sg_error *copy_cubin(const sg_cubin *from, sg_cubin *to) {
    *to = (sg_cubin){malloc(from->length), from->length};
    if (!to->bytes) return sg_out_of_memory();
    memcpy(to->bytes, from->bytes, from->length);
    return NULL;
}

static sg_error *run_batch(batch *work, int threads) {
    qsort(work->jobs, work->count, sizeof *work->jobs, by_key);
    pthread_t helpers[MAX_THREADS];
    int64_t wanted = sg_min(sg_min(threads, MAX_THREADS), (int64_t)work->count) - 1, started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, run_jobs, work) == 0) started++;
    run_jobs(work);
    while (started > 0) pthread_join(helpers[--started], NULL);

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

sg_error *sg_cuda_compile(int arch, const char *const *sources, size_t count, int threads, sg_cubin *cubins) {
    for (size_t i = 0; i < count; i++) cubins[i] = (sg_cubin){0};
    if (count == 0) return NULL;
    int version;
    SG_TRY(sg_cuda_compiler_version(&version));
    char target[48];
    snprintf(target, sizeof target, "--gpu-architecture=sm_%d%s", arch, arch == 90 ? "a" : "");
    batch work = {{target, "-std=c++17", "--disable-warnings"}, calloc(count + 1, sizeof(job))};
    if (!work.jobs) return sg_out_of_memory();
    sg_hash common = nvrtc.identity;
    for (int i = 0; i < OPTION_COUNT; i++) common = sg_hash_string(common, work.options[i]);

    for (size_t i = 0; i < count; i++) {
        sg_hash key = sg_hash_string(common, sources[i]);
        cubins[i].bytes = sg_cuda_cache_load(key, &cubins[i].length);
        if (!cubins[i].bytes) work.jobs[work.count++] = (job){key, sources[i], &cubins[i]};
    }
    sg_error *error = work.count ? sg_error_context(run_batch(&work, threads), "for sm_%d", arch) : NULL;
    free(work.jobs);
    for (size_t i = 0; error && i < count; i++) {
        free(cubins[i].bytes);
        cubins[i] = (sg_cubin){0};
    }
    return error;
}
