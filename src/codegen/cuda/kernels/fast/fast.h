/* The kernels that beat the general ones on steps of certain forms: what they need of a schedule, and the
 * candidates that they offer for a step. Pure functions. */
#ifndef SG_CODEGEN_CUDA_KERNELS_FAST_FAST_H
#define SG_CODEGEN_CUDA_KERNELS_FAST_FAST_H

#include "codegen/cuda/kernels/kernel.h"

/* Fails if the GPU has no tensor cores for the target's precision. */
sg_error *sg_cuda_check_precision(const sg_cuda_target *target);
/* How the tensor cores take values of this dtype, float32 meaning TF32. */
sg_dtype sg_cuda_operand_dtype(const sg_cuda_target *target, sg_dtype dtype);
/* False where they would round what the precision says to keep. */
bool sg_cuda_uses_tensor_cores(const sg_cuda_target *target, sg_dtype dtype);
/* Without scratch buffers. Its context is the target, which it borrows. */
sg_policy sg_cuda_policy(sg_cuda_target *target);
/* Lets that policy join layers into chains, unless a tensor of the IR is too large for their kernel. */
void sg_cuda_allow_chains(sg_policy *policy, const sg_ir *ir);

/* A step in its setting. Borrowed. */
typedef struct sg_cuda_job {
    const sg_cuda_target *target;
    const sg_ir *ir;
    const sg_step *step;
} sg_cuda_job;

typedef struct sg_cuda_candidate {
    char name[56];       /* tells it from the step's other candidates */
    double microseconds; /* a model's estimate, which only orders candidates */
    sg_error *(*generate)(const sg_cuda_job *job, const struct sg_cuda_candidate *candidate,
                          sg_cuda_kernel *kernel);
    /* The generator's own choices. */
    int tile_m, tile_n, warps, teams, split, blocks_per_multiprocessor, width;
    bool paired, keeps_weights;
} sg_cuda_candidate;

enum { SG_CUDA_MOST_CANDIDATES = 96 };

/* The most promising first. */
typedef struct sg_cuda_candidates {
    int count;
    sg_cuda_candidate at[SG_CUDA_MOST_CANDIDATES];
} sg_cuda_candidates;

/* There may be none. */
void sg_cuda_list_candidates(const sg_cuda_job *job, sg_cuda_candidates *candidates);
/* Whether the step is several layers. Only our fast kernels can run those. */
bool sg_cuda_is_chain(const sg_cuda_job *job);
/* What the step's other kernels are checked against: the general one, or a chain's first candidate. */
sg_error *sg_cuda_baseline_kernel(const sg_cuda_job *job, const sg_cuda_candidates *candidates,
                                  sg_cuda_kernel *kernel);
sg_error *sg_cuda_generate(const sg_cuda_job *job, const sg_cuda_candidate *candidate,
                           sg_cuda_kernel *kernel);

#endif
