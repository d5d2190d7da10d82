#include "codegen/cuda/any_size/pool.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/names.h"
#include "codegen/cuda/jit/ahead.h"
#include "codegen/cuda/jit/nvrtc_choice.h"
#include "codegen/cuda/stored.h"

/* Past this many, kernels are added only for a step that cannot do without. It bounds the work for a model
 * whose kernels hold a size that never repeats. */
enum { MOST_OPTIONAL_KERNELS = 1024 };

typedef struct loaded_kernel {
    sg_hash key;
    CUfunction function;
} loaded_kernel;

struct sg_cuda_pool {
    pthread_mutex_t lock;
    sg_arena arena;
    sg_names by_key;
    sg_cuda_modules *modules;
    size_t module_count, module_capacity;
    enum { UNTRIED, PRESENT, ABSENT } compiler;
    sg_cuda_action later;
    sg_cuda_ahead *ahead; /* of `later` */
};

sg_error *sg_cuda_pool_create(sg_cuda_pool **pool) {
    *pool = malloc(sizeof **pool);
    if (!*pool) return sg_out_of_memory();
    **pool = (sg_cuda_pool){.lock = PTHREAD_MUTEX_INITIALIZER};
    return NULL;
}

void sg_cuda_pool_free(const sg_cuda_device *device) {
    sg_cuda_pool *pool = device->pool;
    if (!pool) return;
    sg_cuda_ahead_free(pool->ahead);
    sg_cuda_action_release(&pool->later);
    for (size_t i = 0; i < pool->module_count; i++) sg_cuda_modules_release(device, &pool->modules[i]);
    free(pool->modules);
    sg_names_release(&pool->by_key);
    sg_arena_release(&pool->arena);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static sg_hash key_of(const sg_cuda_launch *launch) {
    return sg_hash_bytes((sg_hash){launch->shared_bytes}, launch->source.chars, launch->source.length);
}

static const loaded_kernel *find(sg_cuda_pool *pool, const sg_cuda_launch *launch) {
    sg_hash key = key_of(launch);
    pthread_mutex_lock(&pool->lock);
    const loaded_kernel *found = sg_names_find(&pool->by_key, (const char *)&key, sizeof key);
    pthread_mutex_unlock(&pool->lock);
    return found;
}

bool sg_cuda_pool_has(const sg_cuda_device *device, const sg_store *store, const sg_cuda_kernel *kernel) {
    size_t length = 0;
    for (size_t i = 0; i < kernel->launch_count; i++) {
        const sg_cuda_launch *launch = &kernel->launches[i];
        if (!find(device->pool, launch) &&
            (device->pretends || !sg_cuda_recall_cubin(store, launch->source.chars, &length)))
            return false;
    }
    return true;
}

bool sg_cuda_pool_can_compile(const sg_cuda_device *device) {
    sg_cuda_pool *pool = device->pool;
    pthread_mutex_lock(&pool->lock);
    if (pool->compiler == UNTRIED) {
        sg_error *error = sg_nvrtc_choose(sg_cuda_code_target(device), &(sg_nvrtc_choice){0});
        pool->compiler = error ? ABSENT : PRESENT;
        sg_error_free(error);
    }
    bool present = pool->compiler == PRESENT;
    pthread_mutex_unlock(&pool->lock);
    return present;
}

static bool is_wished(const sg_cuda_kernel *wished, const sg_cuda_launch *launch) {
    for (size_t i = 0; i < wished->launch_count; i++) {
        const sg_cuda_launch *other = &wished->launches[i];
        if (other->source.length == launch->source.length && sg_hash_equal(key_of(other), key_of(launch)))
            return true;
    }
    return false;
}

sg_error *sg_cuda_pool_wish(const sg_cuda_device *device, const sg_cuda_kernel *kernel,
                            sg_cuda_action *wish) {
    for (size_t i = 0; i < kernel->launch_count; i++) {
        const sg_cuda_launch *launch = &kernel->launches[i];
        if (find(device->pool, launch) || is_wished(&wish->kernel, launch)) continue;
        sg_cuda_launch *copy = sg_cuda_add_launch(&wish->kernel);
        if (!copy) return sg_out_of_memory();
        *copy = *launch;
        copy->arguments = NULL;
        copy->source = (sg_text){0};
        sg_text_append(&copy->source, launch->source.chars, launch->source.length);
        SG_TRY(sg_text_error(&copy->source));
    }
    return NULL;
}

static sg_error *add_loaded(sg_cuda_pool *pool, sg_cuda_modules *modules, const loaded_kernel *kernels,
                            size_t count) {
    if (!SG_RESERVE(pool->modules, pool->module_capacity, pool->module_count + 1)) return sg_out_of_memory();
    pool->modules[pool->module_count++] = *modules;
    *modules = (sg_cuda_modules){0};
    const loaded_kernel *kept = sg_arena_copy(&pool->arena, kernels, count, sizeof *kernels);
    if (!kept) return sg_out_of_memory();
    for (size_t i = 0; i < count; i++)
        SG_TRY(sg_names_add(&pool->by_key, (const char *)&kept[i].key, sizeof kept[i].key, &kept[i]));
    return NULL;
}

sg_error *sg_cuda_pool_load(const sg_cuda_device *device, const sg_store *store, sg_cuda_action *wish,
                            const sg_compile_options *options) {
    size_t count = wish->kernel.launch_count;
    if (count == 0) return NULL;
    loaded_kernel *kernels = calloc(count, sizeof *kernels);
    if (!kernels) return sg_out_of_memory();
    for (size_t i = 0; i < count; i++) kernels[i].key = key_of(&wish->kernel.launches[i]);
    sg_cuda_modules modules = {0};
    sg_error *error = sg_cuda_load_kernels(device, store, wish, 1, options, &modules);
    for (size_t i = 0; !error && i < count; i++) kernels[i].function = wish->functions[i];
    pthread_mutex_lock(&device->pool->lock);
    if (!error) error = add_loaded(device->pool, &modules, kernels, count);
    pthread_mutex_unlock(&device->pool->lock);
    sg_cuda_modules_release(device, &modules);
    free(kernels);
    return error;
}

sg_error *sg_cuda_pool_load_later(const sg_cuda_device *device, sg_cuda_action *wish) {
    sg_cuda_pool *pool = device->pool;
    sg_error *error = NULL;
    pthread_mutex_lock(&pool->lock);
    if (wish->kernel.launch_count > 0 && !pool->ahead && pool->by_key.count < MOST_OPTIONAL_KERNELS) {
        error = sg_cuda_compile_ahead(device, wish, 1, &pool->ahead);
        if (!error) pool->later = *wish;
        if (!error) *wish = (sg_cuda_action){0};
    }
    pthread_mutex_unlock(&pool->lock);
    sg_cuda_action_release(wish);
    return error;
}

sg_error *sg_cuda_pool_catch_up(const sg_cuda_device *device, const sg_compile_options *options) {
    sg_cuda_pool *pool = device->pool;
    sg_cuda_action finished = {0};
    pthread_mutex_lock(&pool->lock);
    /* A batch that has failed stays, so that no other is tried. */
    if (pool->ahead && sg_cuda_ahead_poll(pool->ahead) == SG_AHEAD_READY) {
        finished = pool->later;
        pool->later = (sg_cuda_action){0};
        sg_cuda_ahead_free(pool->ahead);
        pool->ahead = NULL;
    }
    pthread_mutex_unlock(&pool->lock);
    sg_error *error = sg_cuda_pool_load(device, NULL, &finished, options);
    sg_cuda_action_release(&finished);
    return error;
}

sg_error *sg_cuda_pool_bind(const sg_cuda_device *device, sg_cuda_action *action) {
    action->functions = calloc(action->kernel.launch_count + 1, sizeof *action->functions);
    if (!action->functions) return sg_out_of_memory();
    for (size_t i = 0; i < action->kernel.launch_count; i++) {
        const loaded_kernel *found = find(device->pool, &action->kernel.launches[i]);
        if (!found) return sg_fail(SG_ERR_INTERNAL, "a kernel was not loaded");
        action->functions[i] = found->function;
        sg_text_release(&action->kernel.launches[i].source);
    }
    return NULL;
}
