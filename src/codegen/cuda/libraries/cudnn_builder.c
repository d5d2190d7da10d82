#include "codegen/cuda/libraries/cudnn_builder.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/shape.h"
#include "codegen/cuda/driver/loader.h"

/* clang-format off */
#define CALLS(X) \
    X(cudnnGetVersion) X(cudnnGetErrorString) X(cudnnGetLastErrorString) X(cudnnCreate) X(cudnnDestroy) \
    X(cudnnSetStream) X(cudnnBackendCreateDescriptor) X(cudnnBackendDestroyDescriptor) \
    X(cudnnBackendSetAttribute) X(cudnnBackendGetAttribute) X(cudnnBackendFinalize) X(cudnnBackendExecute)
/* clang-format on */

static struct calls {
#define MEMBER(symbol) __typeof__(symbol) *(symbol);
    CALLS(MEMBER)
#undef MEMBER
} cudnn;
static char failure[200];
static pthread_once_t opened = PTHREAD_ONCE_INIT;

/* Only what cuDNN 9.0 had is used, so the library may be older than the headers. */
static void open_once(void) {
#define SYMBOL(symbol) {#symbol, offsetof(struct calls, symbol)},
    static const sg_cuda_symbol symbols[] = {CALLS(SYMBOL)};
#undef SYMBOL
    void *library = sg_cuda_open_library("libcudnn.so.9");
    const char *missing = library ? sg_cuda_find_calls(library, symbols, SG_COUNT_OF(symbols), &cudnn) : NULL;
    if (!library)
        snprintf(failure, sizeof failure, "cuDNN 9 is not installed: no libcudnn.so.9 " SG_CUDA_SEARCHED);
    else if (missing)
        snprintf(failure, sizeof failure, "the cuDNN library lacks %s", missing);
    else if (cudnn.cudnnGetVersion() / 10000 != 9)
        snprintf(failure, sizeof failure, "cuDNN 9 is needed, but its version is %zu",
                 cudnn.cudnnGetVersion());
}

sg_error *sg_cudnn_open(void) {
    pthread_once(&opened, open_once);
    return failure[0] ? sg_fail(SG_ERR_DEVICE, "%s", failure) : NULL;
}

static sg_error *check(cudnnStatus_t status, const char *call, const char *subject) {
    if (status == CUDNN_STATUS_SUCCESS) return NULL;
    char reason[400] = "";
    cudnn.cudnnGetLastErrorString(reason, sizeof reason);
    bool memory = status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                  status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    return sg_fail(memory ? SG_ERR_MEMORY : SG_ERR_DEVICE, "%s(%s) of cuDNN %zu failed with %s%s%s", call,
                   subject, cudnn.cudnnGetVersion(), cudnn.cudnnGetErrorString(status), reason[0] ? ": " : "",
                   reason);
}

static sg_error *create_handle(void **value) {
    cudnnHandle_t handle = NULL;
    SG_TRY(check(cudnn.cudnnCreate(&handle), "cudnnCreate", ""));
    *value = handle;
    return NULL;
}

static void destroy_handle(void *value) {
    cudnn.cudnnDestroy(value);
}

sg_handle_pool sg_cudnn_handles = {create_handle, destroy_handle, PTHREAD_MUTEX_INITIALIZER};

static void note(sg_cudnn_builder *b, cudnnStatus_t status, const char *call, const char *subject) {
    b->error = check(status, call, subject);
    b->unsupported = CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
}

#define CALL(b, function, subject, ...) \
    do { \
        if (!(b)->error) note(b, cudnn.function(__VA_ARGS__), #function, subject); \
    } while (0)

sg_error *sg_cudnn_finish(sg_cudnn_builder *b) {
    while (b->count > 0) cudnn.cudnnBackendDestroyDescriptor(b->made[--b->count]);
    free(b->made);
    sg_error *error = b->error;
    *b = (sg_cudnn_builder){0};
    return error;
}

sg_error *sg_cudnn_finish_trial(sg_cudnn_builder *b) {
    if (b->unsupported) {
        sg_error_free(b->error);
        b->error = NULL;
    }
    return sg_cudnn_finish(b);
}

sg_cudnn_descriptor sg_cudnn_create(sg_cudnn_builder *b, cudnnBackendDescriptorType_t type,
                                    const char *name) {
    sg_cudnn_descriptor descriptor = NULL;
    if (!b->error && !SG_RESERVE(b->made, b->capacity, b->count + 1)) b->error = sg_out_of_memory();
    CALL(b, cudnnBackendCreateDescriptor, name, type, &descriptor);
    if (!b->error) b->made[b->count++] = descriptor;
    return descriptor;
}

void sg_cudnn_set(sg_cudnn_builder *b, sg_cudnn_descriptor descriptor, cudnnBackendAttributeName_t attribute,
                  cudnnBackendAttributeType_t type, int64_t count, const void *values, const char *name) {
    CALL(b, cudnnBackendSetAttribute, name, descriptor, attribute, type, count, values);
}

int64_t sg_cudnn_get(sg_cudnn_builder *b, sg_cudnn_descriptor descriptor,
                     cudnnBackendAttributeName_t attribute, cudnnBackendAttributeType_t type,
                     int64_t capacity, void *values, const char *name) {
    int64_t count = 0;
    CALL(b, cudnnBackendGetAttribute, name, descriptor, attribute, type, capacity, &count, values);
    return b->error ? 0 : sg_min(count, capacity);
}

void sg_cudnn_finalize(sg_cudnn_builder *b, sg_cudnn_descriptor descriptor, const char *name) {
    CALL(b, cudnnBackendFinalize, name, descriptor);
}

void sg_cudnn_execute(sg_cudnn_builder *b, cudnnHandle_t handle, CUstream stream, sg_cudnn_descriptor plan,
                      sg_cudnn_descriptor pointers) {
    CALL(b, cudnnSetStream, "", handle, stream);
    CALL(b, cudnnBackendExecute, "", handle, plan, pointers);
    /* The handle outlives the stream. */
    (void)cudnn.cudnnSetStream(handle, NULL);
}
