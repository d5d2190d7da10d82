#include "codegen/cuda/libraries/handles.h"

#include <stdlib.h>

static sg_error *hold(sg_handle_pool *pool, CUcontext context, sg_handle **handle) {
    for (*handle = pool->first; *handle; *handle = (*handle)->next) {
        if ((*handle)->context != context) continue;
        (*handle)->holders++;
        return NULL;
    }
    void *value = NULL;
    SG_TRY(pool->create(&value));
    *handle = malloc(sizeof **handle);
    if (!*handle) {
        pool->destroy(value);
        return sg_out_of_memory();
    }
    **handle = (sg_handle){.value = value, .next = pool->first, .context = context, .holders = 1};
    pool->first = *handle;
    return NULL;
}

sg_error *sg_handle_acquire(sg_handle_pool *pool, sg_handle **handle) {
    const sg_cuda_driver *driver = NULL;
    CUcontext context = NULL;
    *handle = NULL;
    SG_TRY(sg_cuda_open_driver(&driver));
    SG_TRY(sg_cuda_check(driver->current_context(&context), "tell the current context"));
    pthread_mutex_lock(&pool->lock);
    sg_error *error = hold(pool, context, handle);
    pthread_mutex_unlock(&pool->lock);
    return error;
}

void sg_handle_release(sg_handle_pool *pool, sg_handle *handle) {
    if (!handle) return;
    pthread_mutex_lock(&pool->lock);
    if (--handle->holders == 0) {
        sg_handle **link = &pool->first;
        while (*link != handle) link = &(*link)->next;
        *link = handle->next;
        pool->destroy(handle->value);
        free(handle);
    }
    pthread_mutex_unlock(&pool->lock);
}
