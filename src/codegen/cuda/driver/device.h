/* One GPU, through its primary context. Immutable and shared by threads. */
#pragma once

#include "codegen/backend.h"
#include "codegen/cuda/driver/driver.h"
#include "codegen/cuda/kernels/kernel.h"

typedef struct sg_cuda_device {
    const sg_cuda_driver *cu; /* NULL when compiling for a GPU that is not there */
    CUdevice handle;
    CUcontext context;
    CUstream uploads;
    sg_cuda_target target; /* without a precision */
    char name[128];
    int driver_version;        /* 0 without a driver */
    bool pretends;             /* the GPU is newer than `target` says, so it gets PTX */
    bool specialises;          /* each new shape gets kernels of its own, and waits for them */
    struct sg_cuda_pool *pool; /* the backend's; it has its own lock */
} sg_cuda_device;

sg_error *sg_cuda_device_open(int index, sg_cuda_device **device);
/* A GPU of that architecture, such as "sm_90". Programs can be made for it, but are not loaded. */
sg_error *sg_cuda_device_imagine(const char *arch, sg_cuda_device **device);
void sg_cuda_device_close(sg_cuda_device *device);

typedef struct sg_cuda_scope {
    const sg_cuda_driver *cu;
    CUstreamCaptureMode callers_mode;
} sg_cuda_scope;

/* Everything in this backend that reaches the driver runs between these two. They make the device's context
 * current and the thread's capture mode relaxed, and then restore the caller's. In the default mode, our
 * allocations and waits would fail during any thread's global stream capture, and break that capture. */
sg_cuda_scope sg_cuda_enter(const sg_cuda_device *device);
void sg_cuda_leave(sg_cuda_scope scope);

sg_error *sg_cuda_allocate(const sg_cuda_device *device, size_t bytes, CUdeviceptr *address);
/* Ignores 0. */
void sg_cuda_free(const sg_cuda_device *device, CUdeviceptr address);
/* Allocates, copies and waits. */
sg_error *sg_cuda_upload(const sg_cuda_device *device, const void *data, size_t bytes, CUdeviceptr *address);

static inline void *sg_cuda_pointer(CUdeviceptr address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): never dereferenced on the host */
}

static inline CUdeviceptr sg_cuda_address(const void *pointer) {
    return (CUdeviceptr)(uintptr_t)pointer;
}
