/* The first CUDA device, real or the shim, without the backend. A failure ends the test. */
#ifndef SG_TESTS_CODEGEN_CUDA_GPU_H
#define SG_TESTS_CODEGEN_CUDA_GPU_H

#include "codegen/cuda/driver.h"
#include "codegen/cuda/kernel.h"

#define ASSERT_CUDA(call) ASSERT_OK(sg_cuda_check(call, #call))

/* Opened on first use, with its context current. */
const sg_cuda_driver *gpu(void);
int gpu_arch(void);

/* Compiles and loads them all at once; the caller unloads each. */
void gpu_load(const char *const *sources, size_t count, CUmodule *modules);
/* Launches the module's kernel and waits for it. */
CUresult gpu_run(CUmodule module, const sg_cuda_launch *launch, void **parameters);

/* `bytes` may be NULL, to leave the memory as it comes. */
CUdeviceptr gpu_upload(const void *bytes, size_t length);
void gpu_download(void *bytes, CUdeviceptr memory, size_t length);

#endif
