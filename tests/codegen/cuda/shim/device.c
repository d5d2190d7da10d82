/* The device, its context and its errors. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

static _Thread_local int context_depth;
static struct CUctx_st { int unused; } primary_context;

long long shim_setting(const char *name, long long otherwise) {
    const char *text = getenv(name);
    return text && *text ? strtoll(text, NULL, 10) : otherwise;
}

CUresult shim_fail(CUresult result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("CUDA shim: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return result;
}

bool shim_has_context(void) {
    return context_depth > 0;
}

void *shim_resize(void *old, size_t old_bytes, size_t bytes) {
    char *memory = realloc(old, bytes + 1);
    if (!memory) abort();
    memset(memory + old_bytes, 0, bytes - old_bytes);
    return memory;
}

CUresult cuInit(unsigned flags) {
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY: *pStr = "out of memory"; break;
    case CUDA_ERROR_INVALID_DEVICE: *pStr = "invalid device ordinal"; break;
    case CUDA_ERROR_ILLEGAL_ADDRESS: *pStr = "an illegal memory access"; break;
    case CUDA_ERROR_LAUNCH_FAILED: *pStr = "a launch failure"; break;
    default: *pStr = "refused by the host shim";
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = 1;
    return CUDA_SUCCESS;
}

static CUresult check_device(int ordinal) {
    return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    snprintf(name, (size_t)len, "Host shim");
    return check_device(dev);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    int arch = (int)shim_setting("SYMGRAPH_SHIM_ARCH", 80);
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *pi = arch / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *pi = arch % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *pi = (int)shim_setting("SYMGRAPH_SHIM_MULTIPROCESSORS", 2);
        break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        *pi = arch == 90 ? SHIM_MAX_SHARED : 163 << 10;
        break;
    default: return shim_fail(CUDA_ERROR_INVALID_VALUE, "no device attribute %d", attrib);
    }
    return check_device(dev);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    *pctx = &primary_context;
    return check_device(dev);
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    if (ctx != &primary_context) return CUDA_ERROR_INVALID_CONTEXT;
    context_depth++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    SHIM_NEED_CONTEXT();
    context_depth--;
    if (pctx) *pctx = &primary_context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    *pctx = shim_has_context() ? &primary_context : NULL;
    return CUDA_SUCCESS;
}

/* The copy engine of sm_90 is not emulated. Its calls exist, so that the driver opens, and ignore their
 * arguments. */
static CUresult not_emulated(void) {
    return shim_fail(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need a GPU");
}
#define NOT_EMULATED(call) \
    __attribute__((alias("not_emulated"), visibility("default"))) \
    CUresult call##_stand_in(void) __asm__(#call)
NOT_EMULATED(cuTensorMapEncodeTiled);
NOT_EMULATED(cuTensorMapEncodeIm2col);
