/* The device, its context and its errors. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

CUresult shim_fault(bool launching) {
    static atomic_bool faulted;
    const char *trigger = launching ? getenv("SYMGRAPH_SHIM_FAULT") : NULL;
    if (trigger && access(trigger, F_OK) == 0) faulted = true;
    return faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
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

/* The real NVRTC asks for this whenever it finds a driver, and crashes if there is no such call. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId) {
    (void)pExportTableId;
    *ppExportTable = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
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
        *pi = arch == 90 ? SHIM_MAX_SHARED : arch == 75 ? 64 << 10 : 163 << 10;
        break;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: *pi = 1500000; break;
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

/* Only the one form that hopper.h copies is accepted. */
static CUresult encode(CUtensorMap *encoded, sg_shim_tensor_map map, CUtensorMapDataType type,
                       const cuuint64_t *dim, const cuuint64_t *stride, const cuuint32_t *step,
                       cuuint32_t channels, CUtensorMapSwizzle swizzle) {
    _Static_assert(sizeof map <= sizeof *encoded, "it is stored in the opaque bytes");
    map.element_bytes = type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 ? 4
                        : type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2
                                                                 : 1;
    bool valid = (uintptr_t)map.data % 16 == 0 && (uintptr_t)encoded % 64 == 0 && map.rows <= 256 &&
                 map.rank <= 4 && swizzle == CU_TENSOR_MAP_SWIZZLE_128B &&
                 channels * map.element_bytes == 128;
    for (unsigned i = 0; i < map.rank && valid; i++) {
        map.dim[i] = (int)dim[i];
        map.step[i] = (int)step[i];
        map.stride[i] = i ? stride[i - 1] : map.element_bytes;
        valid = dim[i] > 0 && step[i] >= 1 && step[i] <= 8 && (i == 0 || map.stride[i] % 16 == 0);
    }
    memcpy(encoded, &map, sizeof map);
    return valid ? CUDA_SUCCESS : shim_fail(CUDA_ERROR_INVALID_VALUE, "an invalid tensor map");
}

/* NOLINTBEGIN(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */
#pragma GCC diagnostic ignored "-Wunused-parameter"
CUresult cuTensorMapEncodeTiled(CUtensorMap *encoded, CUtensorMapDataType type, cuuint32_t rank, void *data,
                                const cuuint64_t *dim, const cuuint64_t *stride, const cuuint32_t *box,
                                const cuuint32_t *step, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
    return encode(encoded, (sg_shim_tensor_map){data, rank, box[1]}, type, dim, stride, step, box[0],
                  swizzle);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *encoded, CUtensorMapDataType type, cuuint32_t rank, void *data,
                                 const cuuint64_t *dim, const cuuint64_t *stride, const int *lower,
                                 const int *upper, cuuint32_t channels, cuuint32_t pixels,
                                 const cuuint32_t *step, CUtensorMapInterleave interleave,
                                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                 CUtensorMapFloatOOBfill fill) {
    sg_shim_tensor_map map = {data, rank, pixels, {lower[0], lower[1]}, {upper[0], upper[1]}};
    return encode(encoded, map, type, dim, stride, step, channels, swizzle);
}
/* NOLINTEND(misc-unused-parameters,readability-inconsistent-declaration-parameter-name) */
