#include "codegen/cuda/libraries/library.h"

const sg_cuda_library *const sg_cuda_libraries[] = {
#ifdef SG_HAVE_CUDNN
    &sg_cudnn_library,
#endif
#ifdef SG_HAVE_CUBLASLT
    &sg_cublaslt_library,
#endif
    NULL,
};

_Static_assert(SG_COUNT_OF(sg_cuda_libraries) <= SG_CUDA_MOST_LIBRARIES + 1, "too many libraries");
