#include "codegen/cuda/libraries/library.h"

const sg_cuda_library *const sg_cuda_libraries[] = {NULL};
