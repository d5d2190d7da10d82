/* CUDA source to cubins, through NVRTC and a cache on disk. Needs no GPU. Safe on any thread. */
#ifndef SG_CODEGEN_CUDA_COMPILER_H
#define SG_CODEGEN_CUDA_COMPILER_H

#include "base/error.h"

typedef struct sg_cubin {
    void *bytes; /* the caller frees it */
    size_t length;
} sg_cubin;

/* Compiles what the cache lacks on up to `threads` threads. After an error no cubin is left to free.
 * Architecture 90 is compiled as sm_90a. */
sg_error *sg_cuda_compile(int arch, const char *const *sources, size_t count, int threads, sg_cubin *cubins);
/* The error says what is missing if NVRTC cannot be used. */
sg_error *sg_cuda_compiler_version(int *version);

#endif
