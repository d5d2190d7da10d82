/* The backend's entry points: each makes the device's context current around the work. */
#include "codegen/cuda/any_size/pool.h"
#include "codegen/cuda/jit/background.h"
#include "codegen/cuda/program.h"
#include "ir/passes/passes.h"

static sg_error *leaving(sg_cuda_scope scope, sg_error *error) {
    sg_cuda_leave(scope);
    return error;
}

/* A program that has freed its models may exit, and NVRTC must not be running then. */
static void close_device(sg_device *device) {
    sg_cuda_device *gpu = (sg_cuda_device *)device;
    sg_error_free(sg_background_stop(NULL));
    sg_error_free(sg_background_await(NULL));
    sg_cuda_scope scope = sg_cuda_enter(gpu);
    sg_cuda_pool_free(gpu);
    sg_cuda_leave(scope);
    sg_cuda_device_close(gpu);
}

static sg_error *add_pool(sg_cuda_device *gpu, sg_device **device) {
    sg_error *error = sg_cuda_pool_create(&gpu->pool);
    if (error)
        sg_cuda_device_close(gpu);
    else
        *device = (sg_device *)gpu;
    return error;
}

static sg_error *open_device(int index, sg_device **device) {
    sg_cuda_device *opened;
    *device = NULL;
    SG_TRY(sg_cuda_device_open(index, &opened));
    return add_pool(opened, device);
}

static sg_error *open_absent(const char *arch, sg_device **device) {
    sg_cuda_device *imagined;
    *device = NULL;
    SG_TRY(sg_cuda_device_imagine(arch, &imagined));
    return add_pool(imagined, device);
}

static void describe(const sg_device *device, sg_text *text) {
    sg_text_add(text, "sm_%d", ((const sg_cuda_device *)device)->target.arch);
}

/* After a fault in a kernel, every call in the context returns that fault. */
static bool has_failed(const sg_device *device) {
    const sg_cuda_device *gpu = (const sg_cuda_device *)device;
    if (!gpu->cu) return false;
    sg_cuda_scope scope = sg_cuda_enter(gpu);
    CUresult result = gpu->cu->query_stream(gpu->uploads);
    sg_cuda_leave(scope);
    return result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
}

static bool specialises_new_shapes(const sg_device *device) {
    return ((const sg_cuda_device *)device)->specialises;
}

static sg_error *compile(sg_device *device, const sg_ir *ir, const sg_compile_options *options,
                         sg_program **program) {
    sg_cuda_device *gpu = (sg_cuda_device *)device;
    sg_cuda_program *compiled;
    sg_cuda_scope scope = sg_cuda_enter(gpu);
    sg_error *error = sg_cuda_program_create(gpu, ir, options, &compiled);
    *program = (sg_program *)compiled;
    return leaving(scope, error);
}

static bool specialise(sg_program *program, const sg_compile_options *options) {
    sg_cuda_scope scope = sg_cuda_enter(((sg_cuda_program *)program)->device);
    bool ready = sg_cuda_program_specialise((sg_cuda_program *)program, options);
    sg_cuda_leave(scope);
    return ready;
}

static const sg_program_report *report(const sg_program *program) {
    return &((const sg_cuda_program *)program)->report;
}

static void free_program(sg_program *program) {
    if (!program) return;
    const sg_cuda_device *gpu = ((sg_cuda_program *)program)->device;
    sg_cuda_scope scope = sg_cuda_enter(gpu);
    sg_cuda_program_free((sg_cuda_program *)program);
    sg_cuda_leave(scope);
}

static sg_error *create_stream(sg_device *device, sg_stream **stream) {
    const sg_cuda_device *gpu = (sg_cuda_device *)device;
    *stream = NULL;
    if (!gpu->cu) return NULL;
    sg_cuda_stream *made;
    sg_cuda_scope scope = sg_cuda_enter(gpu);
    sg_error *error = sg_cuda_stream_create(gpu, &made);
    *stream = (sg_stream *)made;
    return leaving(scope, error);
}

static sg_cuda_scope enter_stream(const void *stream) {
    return sg_cuda_enter(((const sg_cuda_stream *)stream)->device);
}

static void free_stream(sg_stream *stream) {
    if (!stream) return;
    sg_cuda_scope scope = enter_stream(stream);
    sg_cuda_stream_free((sg_cuda_stream *)stream);
    sg_cuda_leave(scope);
}

static sg_error *instantiate(sg_stream *stream, const sg_program *program, sg_instance **instance) {
    sg_cuda_scope scope = enter_stream(stream);
    sg_cuda_instance *made;
    sg_error *error =
        sg_cuda_instance_create((sg_cuda_stream *)stream, (const sg_cuda_program *)program, &made);
    *instance = (sg_instance *)made;
    return leaving(scope, error);
}

static void free_instance(sg_instance *instance) {
    if (!instance) return;
    sg_cuda_scope scope = enter_stream(((sg_cuda_instance *)instance)->stream);
    sg_cuda_instance_free((sg_cuda_instance *)instance);
    sg_cuda_leave(scope);
}

static void release_arena(sg_stream *stream) {
    sg_cuda_scope scope = enter_stream(stream);
    sg_cuda_stream_release_arena((sg_cuda_stream *)stream);
    sg_cuda_leave(scope);
}

static sg_error *run(sg_instance *instance, const void *const *inputs, void *const *outputs,
                     double *step_ms) {
    sg_cuda_scope scope = enter_stream(((sg_cuda_instance *)instance)->stream);
    return leaving(scope, sg_cuda_instance_run((sg_cuda_instance *)instance, inputs, outputs, step_ms));
}

static sg_error *copy(sg_stream *stream, void *to, const void *from, size_t bytes, sg_copy_kind kind) {
    sg_cuda_scope scope = enter_stream(stream);
    return leaving(scope, sg_cuda_stream_copy((sg_cuda_stream *)stream, to, from, bytes, kind));
}

static sg_error *copy_rows(sg_stream *stream, const sg_row_copy *rows) {
    sg_cuda_scope scope = enter_stream(stream);
    return leaving(scope, sg_cuda_stream_copy_rows((sg_cuda_stream *)stream, rows));
}

static sg_error *clear(sg_stream *stream, void *data, size_t bytes) {
    sg_cuda_scope scope = enter_stream(stream);
    return leaving(scope, sg_cuda_stream_clear((sg_cuda_stream *)stream, data, bytes));
}

static sg_error *finish(sg_stream *stream) {
    sg_cuda_scope scope = enter_stream(stream);
    return leaving(scope, sg_cuda_stream_finish((sg_cuda_stream *)stream));
}

static sg_error *borrow_stream(sg_stream *stream, void *borrowed) {
    sg_cuda_scope scope = enter_stream(stream);
    return leaving(scope, sg_cuda_stream_borrow((sg_cuda_stream *)stream, borrowed));
}

static sg_error *give_back_stream(sg_stream *stream) {
    sg_cuda_scope scope = enter_stream(stream);
    return leaving(scope, sg_cuda_stream_give_back((sg_cuda_stream *)stream));
}

static sg_error *time_stream(sg_stream *stream, bool on) {
    ((sg_cuda_stream *)stream)->timed = on;
    return NULL;
}

static void allow_copy_threads(sg_stream *stream, int threads) {
    sg_cuda_stream *own = (sg_cuda_stream *)stream;
    if (own) own->staging.threads = threads;
}

static double device_ms(const sg_stream *stream) {
    return ((const sg_cuda_stream *)stream)->elapsed_ms;
}

static sg_error *allocate(sg_device *device, size_t bytes, void **data) {
    const sg_cuda_device *gpu = (sg_cuda_device *)device;
    CUdeviceptr address;
    sg_cuda_scope scope = sg_cuda_enter(gpu);
    sg_error *error = sg_cuda_allocate(gpu, bytes, &address);
    *data = sg_cuda_pointer(address);
    return leaving(scope, error);
}

static void release(sg_device *device, void *data) {
    const sg_cuda_device *gpu = (sg_cuda_device *)device;
    sg_cuda_scope scope = sg_cuda_enter(gpu);
    sg_cuda_free(gpu, sg_cuda_address(data));
    sg_cuda_leave(scope);
}

static sg_error *allocate_pinned(sg_device *device, size_t bytes, void **data) {
    sg_cuda_scope scope = sg_cuda_enter((sg_cuda_device *)device);
    return leaving(
        scope, sg_cuda_check(scope.cu->allocate_pinned(data, bytes, CU_MEMHOSTALLOC_PORTABLE), "pin memory"));
}

static void release_pinned(sg_device *device, void *data) {
    sg_cuda_scope scope = sg_cuda_enter((sg_cuda_device *)device);
    scope.cu->free_pinned(data);
    sg_cuda_leave(scope);
}

const sg_backend sg_cuda_backend = {
    .name = "cuda",
    .memory = SG_MEMORY_CUDA,
    .passes = SG_PASS_ALL & ~(SG_PASS_FOLD_INPUT_SCALES | SG_PASS_FOLD_HALF_WEIGHTS | SG_PASS_SHRINK_CONVS),
    .open = open_device,
    .open_absent = open_absent,
    .close = close_device,
    .has_failed = has_failed,
    .describe = describe,
    .compile = compile,
    .specialises_new_shapes = specialises_new_shapes,
    .specialise = specialise,
    .report = report,
    .free_program = free_program,
    .create_stream = create_stream,
    .free_stream = free_stream,
    .instantiate = instantiate,
    .free_instance = free_instance,
    .release_arena = release_arena,
    .run = run,
    .copy = copy,
    .copy_rows = copy_rows,
    .clear = clear,
    .finish = finish,
    .borrow_stream = borrow_stream,
    .give_back_stream = give_back_stream,
    .allow_copy_threads = allow_copy_threads,
    .time_stream = time_stream,
    .device_ms = device_ms,
    .allocate = allocate,
    .release = release,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
};
