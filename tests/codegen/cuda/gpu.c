#include "gpu.h"

#include "support/testing.h"

const sg_cuda_device *gpu(void) {
    static sg_cuda_device *device;
    if (!device) {
        ASSERT_OK(sg_cuda_device_open(0, &device));
        sg_cuda_enter(device);
    }
    return device;
}

sg_error *gpu_run(const sg_cuda_call *call) {
    SG_TRY(sg_cuda_enqueue(gpu(), call, gpu()->uploads));
    return sg_cuda_check(gpu()->cu->await_stream(gpu()->uploads), "finish a kernel");
}

CUdeviceptr gpu_upload(const void *bytes, size_t length) {
    CUdeviceptr memory;
    ASSERT_OK(bytes ? sg_cuda_upload(gpu(), bytes, length, &memory)
                    : sg_cuda_allocate(gpu(), length, &memory));
    return memory;
}

void gpu_download(void *bytes, CUdeviceptr memory, size_t length) {
    ASSERT_CUDA(gpu()->cu->copy_to_host(bytes, memory, length, gpu()->uploads));
    ASSERT_CUDA(gpu()->cu->await_stream(gpu()->uploads));
}
