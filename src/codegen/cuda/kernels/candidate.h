/* What a fast kernel offers for a step. Plain values and pure functions. */
#pragma once

#include "codegen/cuda/kernels/kernel.h"

/* The most elements that an operand may span: 31 bits, less room for the tiles that overhang it. */
enum { SG_LARGEST_SPAN = INT32_MAX - (1 << 24) };

/* A step, with the card and the IR that it is compiled for. All are borrowed. */
typedef struct sg_cuda_job {
    const sg_cuda_target *target;
    const sg_ir *ir;
    const sg_step *step;
} sg_cuda_job;

typedef struct sg_cuda_candidate {
    char name[72];       /* tells it from the step's other candidates */
    double microseconds; /* a model's estimate, which only orders candidates */
    sg_error *(*generate)(const sg_cuda_job *job, const struct sg_cuda_candidate *candidate,
                          sg_cuda_kernel *kernel);
    /* The generator's own choices. */
    int tile_m, tile_n, warps, teams, split, blocks_per_multiprocessor, width;
    bool paired, keeps_weights, merges;
} sg_cuda_candidate;

enum { SG_CUDA_MOST_CANDIDATES = 96 };

/* Sorted by estimate, the fastest first. */
typedef struct sg_cuda_candidates {
    int count;
    sg_cuda_candidate at[SG_CUDA_MOST_CANDIDATES];
} sg_cuda_candidates;

/* Names the candidate and keeps it if it is among the fastest. */
void sg_offer(sg_cuda_candidates *candidates, sg_cuda_candidate candidate, const char *name_format, ...)
    SG_PRINTF(3, 4);

/* Whether the view can be read along `axis` in aligned vectors of so many elements. */
bool sg_view_has_runs(const sg_view *view, int axis, int64_t elements);
