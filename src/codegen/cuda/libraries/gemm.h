/* A matmul step as a batch of column-major BLAS products, D = activation(op(A) op(B) + C + bias). A row-major
 * matrix is its own transpose in those terms, so A is the step's second input and B its first. Pure. */
#ifndef SG_CODEGEN_CUDA_LIBRARIES_GEMM_H
#define SG_CODEGEN_CUDA_LIBRARIES_GEMM_H

#include "codegen/cuda/libraries/operands.h"

typedef struct sg_gemm_matrix {
    int pointer; /* its place among the step's */
    sg_dtype dtype;
    bool transposed;
    int64_t rows, columns, leading, batch_stride; /* as stored */
    int alignment;                                /* in bytes */
} sg_gemm_matrix;

enum { SG_GEMM_A, SG_GEMM_B, SG_GEMM_C, SG_GEMM_D, SG_GEMM_MATRICES };

typedef struct sg_gemm {
    sg_gemm_matrix matrix[SG_GEMM_MATRICES]; /* without a residual, C is D */
    int64_t batch;
    sg_fused_epilogue epilogue; /* a bias is dense, aligned and of D's dtype */
} sg_gemm;

/* False if the step has no such form. Sets the kernel's packing. */
bool sg_match_gemm(const sg_step *step, sg_cuda_kernel *kernel, sg_gemm *gemm);

#endif
