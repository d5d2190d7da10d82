/* The CUDA backend of a build without CUDA. */
#include "codegen/backend.h"

static sg_error *open_device(int index, sg_device **device) {
    (void)index;
    *device = NULL;
    return sg_fail(SG_ERR_DEVICE,
                   "this symgraph was built without CUDA: install the CUDA Toolkit (cuda.h and "
                   "nvrtc.h) and configure with -Dcuda=enabled");
}

const sg_backend sg_cuda_backend = {.name = "cuda", .memory = SG_MEMORY_CUDA, .open = open_device};
