/* A convolution or matmul with constant weights, seen as one product of M windows by N columns per group. A
 * matmul is a convolution with one tap. Plain values and pure functions. */
#ifndef SG_CODEGEN_CUDA_FAST_GEMM_H
#define SG_CODEGEN_CUDA_FAST_GEMM_H

#include "codegen/cuda/fast/families.h"

enum { SG_GEMM_DEPTH_BYTES = 128 }; /* of a tile */

typedef struct sg_gemm_axis {
    int64_t in, out, step; /* sizes, and the image's stride */
    int64_t taps, stride, dilation, pad_begin, pad_end;
} sg_gemm_axis;

typedef struct sg_gemm {
    sg_dtype element;
    int element_bytes, column_axis;
    bool transposed;
    int64_t items, item_step;
    sg_gemm_axis x, y, z;
    int64_t groups, channels, taps, m, n;
} sg_gemm;

/* The windows alone, of any convolution. */
sg_gemm sg_gemm_windows(const sg_step *step);
/* False if the tensor cores cannot take the step. */
bool sg_gemm_of(const sg_cuda_job *job, sg_gemm *gemm);
/* The depth in tiles when each tap's channels are padded to `padded_channels`. */
int64_t sg_gemm_k_tiles(const sg_gemm *gemm, int64_t padded_channels);

/* Members of P that describe the image and its windows. */
void sg_emit_windows(sg_text *source, const sg_gemm *gemm);
/* Opens `struct P` with all that both GEMM templates need, and asks for the weights to be packed to match.
 * `spare_registers` is what a thread has beside its `sums` and its bookkeeping. */
void sg_begin_gemm(const sg_cuda_job *job, const sg_gemm *gemm, const sg_cuda_candidate *candidate,
                   int64_t padded_channels, int sums, int spare_registers, sg_cuda_kernel *kernel);
/* Closes `struct P` and defines the tail. */
void sg_end_gemm(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm);

#endif
