#include "codegen/cuda/action.h"

#include <stdlib.h>

#include "base/system/thread_pool.h"
#include "codegen/budget.h"
#include "codegen/cuda/stored.h"

typedef struct {
    sg_hash hash;
    sg_cuda_launch *launch;
    CUfunction *function;
    size_t module;
} kernel_use;

static int compare_uses(const void *a, const void *b) {
    sg_hash x = ((const kernel_use *)a)->hash, y = ((const kernel_use *)b)->hash;
    if (x.high != y.high) return x.high < y.high ? -1 : 1;
    return (x.low > y.low) - (x.low < y.low);
}

static sg_error *list_uses(sg_cuda_action *actions, size_t count, kernel_use *uses) {
    for (size_t a = 0; a < count; a++) {
        sg_cuda_action *action = &actions[a];
        action->functions = calloc(action->kernel.launch_count + 1, sizeof *action->functions);
        if (!action->functions) return sg_out_of_memory();
        for (size_t i = 0; i < action->kernel.launch_count; i++) {
            sg_cuda_launch *launch = &action->kernel.launches[i];
            SG_TRY(sg_text_error(&launch->source));
            sg_hash hash = sg_hash_string((sg_hash){0}, sg_text_chars(&launch->source));
            *uses++ = (kernel_use){sg_hash_int(hash, launch->shared_bytes), launch, &action->functions[i], 0};
        }
    }
    return NULL;
}

/* A multiprocessor must be idle to move the border between its cache and its shared memory. Short kernels all
 * ask for the same border, so that one can start while the one before it runs. */
static bool shares_multiprocessors(const sg_cuda_target *target, const sg_cuda_launch *launch) {
    enum { MOST_BLOCKS_EACH = 4 };
    int64_t blocks = (int64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    return target->arch >= 90 && blocks <= MOST_BLOCKS_EACH * target->multiprocessors;
}

static sg_error *find_function(const sg_cuda_device *device, CUmodule module, const kernel_use *use) {
    const sg_cuda_driver *cu = device->cu;
    SG_TRY(sg_cuda_check(cu->module_function(use->function, module, "sg_kernel"), "find a kernel"));
    CUresult result = cu->set_function_attribute(
        *use->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)use->launch->shared_bytes);
    if (result == CUDA_SUCCESS && shares_multiprocessors(&device->target, use->launch))
        result =
            cu->set_function_attribute(*use->function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                       CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
    return sg_cuda_check(result, "reserve shared memory");
}

/* A driver may refuse a cubin from a newer toolkit, and then this machine's NVRTC makes another. */
static bool load_stored(const sg_cuda_device *device, const sg_store *store, const char *source,
                        CUmodule *module, sg_cuda_modules *modules) {
    size_t length = 0;
    const void *cubin = sg_cuda_recall_cubin(store, source, &length);
    if (!cubin) return false;
    if (device->cu->load_module(module, cubin) != CUDA_SUCCESS) {
        *module = NULL;
        store->reject(store);
        return false;
    }
    modules->bytes += length;
    return true;
}

static sg_error *load_modules(const sg_cuda_device *device, const sg_store *store, const char **sources,
                              const sg_cuda_compilation *compilation, sg_arena *arena,
                              sg_cuda_modules *modules) {
    CUmodule **places = SG_NEW(arena, CUmodule *, modules->count);
    sg_cubin *cubins = SG_NEW(arena, sg_cubin, modules->count);
    if (!places || !cubins) return sg_out_of_memory();
    size_t missing = 0;
    for (size_t i = 0; i < modules->count; i++) {
        SG_TRY(sg_deadline_check(compilation->deadline));
        if (device->cu && !device->pretends &&
            load_stored(device, store, sources[i], &modules->at[i], modules))
            continue;
        places[missing] = &modules->at[i];
        sources[missing++] = sources[i];
    }
    SG_TRY(sg_cuda_compile(compilation, sources, missing, cubins));
    sg_error *error = NULL;
    for (size_t i = 0; i < missing; i++) {
        CUmodule module = NULL;
        if (!error) error = sg_deadline_check(compilation->deadline);
        if (!error) error = sg_cuda_keep_cubin(store, sources[i], &cubins[i]);
        if (!error && device->cu)
            error = sg_cuda_check(device->cu->load_module(&module, cubins[i].bytes), "load a kernel");
        if (!error) *places[i] = module;
        modules->bytes += cubins[i].length;
        free(cubins[i].bytes);
    }
    return error;
}

static sg_error *load_uses(const sg_cuda_device *device, const sg_store *store, kernel_use *uses,
                           size_t count, const sg_cuda_compilation *compilation, sg_arena *arena,
                           sg_cuda_modules *modules) {
    const char **sources = SG_NEW(arena, const char *, count);
    modules->at = calloc(count + 1, sizeof *modules->at);
    if (!sources || !modules->at) return sg_out_of_memory();
    qsort(uses, count, sizeof *uses, compare_uses);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_uses(&uses[i - 1], &uses[i]))
            sources[modules->count++] = sg_text_chars(&uses[i].launch->source);
        uses[i].module = modules->count - 1;
    }
    SG_TRY(load_modules(device, store, sources, compilation, arena, modules));
    for (size_t i = 0; i < count && device->cu; i++) {
        SG_TRY(find_function(device, modules->at[uses[i].module], &uses[i]));
        sg_text_release(&uses[i].launch->source);
    }
    return NULL;
}

sg_error *sg_cuda_load_kernels(const sg_cuda_device *device, const sg_store *store, sg_cuda_action *actions,
                               size_t count, const sg_compile_options *options, sg_cuda_modules *modules) {
    size_t use_count = 0;
    for (size_t i = 0; i < count; i++) use_count += actions[i].kernel.launch_count;
    sg_cuda_compilation compilation = {sg_cuda_code_target(device), options->threads, options->deadline};
    sg_arena arena = {0};
    kernel_use *uses = SG_NEW(&arena, kernel_use, use_count);
    sg_error *error = uses ? list_uses(actions, count, uses) : sg_out_of_memory();
    if (!error) error = load_uses(device, store, uses, use_count, &compilation, &arena, modules);
    sg_arena_release(&arena);
    return error;
}

sg_error *sg_cuda_compile_ahead(const sg_cuda_device *device, const sg_cuda_action *actions, size_t count,
                                sg_cuda_ahead **ahead) {
    size_t source_count = 0;
    for (size_t i = 0; i < count; i++) source_count += actions[i].kernel.launch_count;
    const char **sources = calloc(source_count + 1, sizeof *sources), **next = sources;
    if (!sources) return sg_out_of_memory();
    for (size_t a = 0; a < count; a++)
        for (size_t i = 0; i < actions[a].kernel.launch_count; i++)
            *next++ = sg_text_chars(&actions[a].kernel.launches[i].source);
    sg_error *error = sg_cuda_ahead_create(sg_cuda_code_target(device), sources, source_count, ahead);
    free(sources);
    if (!error) sg_cuda_ahead_poll(*ahead);
    return error;
}

static const sg_cuda_packing *packing_of(const sg_cuda_action *action, int input) {
    const sg_cuda_kernel *kernel = &action->kernel;
    return (size_t)input < SG_COUNT_OF(kernel->packing) && kernel->packing[input].name
               ? &kernel->packing[input]
               : NULL;
}

typedef struct {
    const sg_cuda_device *device;
    const sg_cuda_packing *packing;
} upload_job;

static sg_error *rearrange_constant(void *context, const sg_tensor *dense, void **packed, size_t *bytes) {
    const sg_cuda_packing *packing = ((const upload_job *)context)->packing;
    *bytes = packing->bytes;
    *packed = calloc(*bytes + 1, 1);
    if (!*packed) return sg_out_of_memory();
    packing->pack(packing->plan, dense, *packed);
    return NULL;
}

static sg_error *upload_constant(void *context, const void *packed, size_t bytes, void **uploaded) {
    const sg_cuda_device *device = ((const upload_job *)context)->device;
    if (!device->cu) return NULL;
    CUdeviceptr address = 0;
    sg_cuda_scope scope = sg_cuda_enter(device);
    sg_error *error = sg_cuda_upload(device, packed, bytes, &address);
    sg_cuda_leave(scope);
    *uploaded = sg_cuda_pointer(address);
    return error;
}

static void release_constant(void *device, void *packed) {
    sg_cuda_scope scope = sg_cuda_enter(device);
    sg_cuda_free(device, sg_cuda_address(packed));
    sg_cuda_leave(scope);
}

static sg_error *acquire_constants(sg_cuda_device *device, const sg_ir *ir, const sg_buffer *buffers,
                                   sg_cuda_action *action, const sg_compile_options *options) {
    const sg_step *step = action->step;
    action->constants = calloc((size_t)step->input_count + 1, sizeof *action->constants);
    if (!action->constants) return sg_out_of_memory();
    for (int i = 0; i < step->input_count; i++) {
        const sg_view *view = &step->inputs[i];
        upload_job job = {device, packing_of(action, i)};
        if (!job.packing &&
            (view->buffer == SG_NO_BUFFER || buffers[view->buffer].kind != SG_BUFFER_CONSTANT))
            continue;
        sg_packing packing = {sg_hash_string((sg_hash){0}, "cuda"),
                              NULL,
                              &job,
                              release_constant,
                              device,
                              .upload = upload_constant,
                              .deadline = options->deadline,
                              .budget = options->budget};
        if (job.packing) {
            packing.key = sg_hash_bytes(sg_hash_string(packing.key, job.packing->name), job.packing->plan,
                                        sizeof job.packing->plan);
            packing.pack = rearrange_constant;
            packing.flat_bytes = job.packing->bytes;
        }
        sg_value value = job.packing && !job.packing->from_buffer ? view->value : buffers[view->buffer].index;
        SG_TRY(sg_weights_acquire(options->weights, ir, value, &packing, &action->constants[i]));
    }
    return NULL;
}

typedef struct constants_job {
    sg_cuda_device *device;
    const sg_ir *ir;
    const sg_buffer *buffers;
    sg_cuda_action *actions;
    const sg_compile_options *options;
    sg_error *_Atomic *first_error;
} constants_job;

static void load_constants_of(const void *context, int64_t index, int thread) {
    const constants_job *job = context;
    if (*job->first_error) return;
    (void)thread;
    sg_error *error =
        acquire_constants(job->device, job->ir, job->buffers, &job->actions[index], job->options);
    if (error && !atomic_compare_exchange_strong(job->first_error, &(sg_error *){NULL}, error))
        sg_error_free(error);
}

sg_error *sg_cuda_load_constants(sg_cuda_device *device, const sg_ir *ir, const sg_buffer *buffers,
                                 sg_cuda_action *actions, size_t count, const sg_compile_options *options) {
    sg_error *_Atomic first_error = NULL;
    sg_parallel_for(options->threads, (int64_t)count, load_constants_of,
                    &(constants_job){device, ir, buffers, actions, options, &first_error});
    return first_error;
}

CUdeviceptr sg_cuda_operand_address(const sg_cuda_action *action, int which, CUdeviceptr base) {
    const sg_view *view = sg_cuda_operand(action->step, which);
    if (which < action->step->input_count && action->constants[which]) {
        base = sg_cuda_address(sg_weight_data(action->constants[which]));
        if (packing_of(action, which)) return base;
    }
    return base + (CUdeviceptr)view->offset * sg_dtype_size(view->dtype);
}

void sg_cuda_action_release(sg_cuda_action *action) {
    for (int i = 0; action->constants && i < action->step->input_count; i++)
        if (action->constants[i]) sg_weight_release(action->constants[i]);
    if (action->library_call) action->library->release(action->library_call);
    sg_cuda_kernel_release(&action->kernel);
    free(action->constants);
    free(action->functions);
    *action = (sg_cuda_action){0};
}

void sg_cuda_modules_release(const sg_cuda_device *device, sg_cuda_modules *modules) {
    for (size_t i = 0; i < modules->count; i++)
        if (modules->at[i]) device->cu->unload_module(modules->at[i]);
    free(modules->at);
    *modules = (sg_cuda_modules){0};
}
