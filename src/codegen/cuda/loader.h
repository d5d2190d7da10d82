/* Opens NVIDIA's libraries at run time. They are never closed. Safe on any thread. */
#ifndef SG_CODEGEN_CUDA_LOADER_H
#define SG_CODEGEN_CUDA_LOADER_H

#include <stddef.h>

/* Completes "no FILE ..." when sg_cuda_open_library found none. */
#define SG_CUDA_SEARCHED "on the library path, in $CUDA_HOME, /usr/local/cuda or /opt/cuda"

/* `file` is a name such as "libcudnn.so.9". NULL if it is nowhere. */
void *sg_cuda_open_library(const char *file);

typedef struct sg_cuda_symbol {
    const char *name;
    size_t offset; /* of its function pointer in a struct of calls */
} sg_cuda_symbol;

/* Fills in `calls`. Returns the first symbol that the library lacks, or NULL. */
const char *sg_cuda_find_calls(void *library, const sg_cuda_symbol *symbols, size_t count, void *calls);

#endif
