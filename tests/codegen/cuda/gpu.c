#include "gpu.h"

#include <stdlib.h>
#include <unistd.h>

#include "codegen/cuda/compiler.h"
#include "support/testing.h"

static CUdevice device;

const sg_cuda_driver *gpu(void) {
    static const sg_cuda_driver *driver;
    if (!driver) {
        CUcontext context;
        ASSERT_OK(sg_cuda_open_driver(&driver));
        ASSERT_CUDA(driver->device(&device, 0));
        ASSERT_CUDA(driver->retain_context(&context, device));
        ASSERT_CUDA(driver->push_context(context));
    }
    return driver;
}

int gpu_arch(void) {
    int major = 0, minor = 0;
    ASSERT_CUDA(gpu()->device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    ASSERT_CUDA(gpu()->device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    return 10 * major + minor;
}

void gpu_load(const char *const *sources, size_t count, CUmodule *modules) {
    sg_cubin *cubins = calloc(count + 1, sizeof *cubins);
    ASSERT_OK(sg_cuda_compile(gpu_arch(), sources, count, (int)sysconf(_SC_NPROCESSORS_ONLN), cubins));
    for (size_t i = 0; i < count; i++) {
        ASSERT_CUDA(gpu()->load_module(&modules[i], cubins[i].bytes));
        free(cubins[i].bytes);
    }
    free(cubins);
}

CUresult gpu_run(CUmodule module, const sg_cuda_launch *launch, void **parameters) {
    CUfunction function;
    ASSERT_CUDA(gpu()->module_function(&function, module, "sg_kernel"));
    CUlaunchConfig config = {launch->grid[0],  launch->grid[1],  launch->grid[2],     launch->block[0],
                             launch->block[1], launch->block[2], launch->shared_bytes};
    CUresult result = gpu()->launch(&config, function, parameters, NULL);
    return result ? result : gpu()->await_stream(NULL);
}

CUdeviceptr gpu_upload(const void *bytes, size_t length) {
    CUdeviceptr memory;
    ASSERT_CUDA(gpu()->allocate(&memory, length ? length : 1));
    if (bytes) ASSERT_CUDA(gpu()->copy_to_device(memory, bytes, length, NULL));
    ASSERT_CUDA(gpu()->await_stream(NULL));
    return memory;
}

void gpu_download(void *bytes, CUdeviceptr memory, size_t length) {
    ASSERT_CUDA(gpu()->copy_to_host(bytes, memory, length, NULL));
    ASSERT_CUDA(gpu()->await_stream(NULL));
}
