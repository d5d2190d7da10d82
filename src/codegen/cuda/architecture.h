/* What code generation knows of a GPU: the card's own attributes, and a table of what its architecture
 * decides. Plain values and pure functions. */
#pragma once

#include <symgraph/symgraph.h>

/* How many shapes a generated kernel is to serve. */
typedef enum sg_cuda_sizing {
    SG_SIZING_EXACT,  /* one */
    SG_SIZING_FITTED, /* those of about its size: it avoids choices that only a few sizes would share */
    SG_SIZING_PLAIN,  /* all: its choices ignore the sizes that usually change. General kernels only */
} sg_cuda_sizing;

typedef struct sg_cuda_target {
    int arch; /* 80 for sm_80 */
    int multiprocessors;
    int shared_bytes; /* the most that a block can opt in to */
    int megahertz;
    bool chains_layers; /* by default, where the cost model that finds them worthwhile is calibrated */
    sg_precision precision;
    sg_cuda_sizing sizing;
} sg_cuda_target;

typedef struct sg_cuda_architecture { // NOLINT(clang-analyzer-optin.performance.Padding): a short table
    sg_cuda_target usual_card;
    /* The float16 multiply-adds of `mma`, with float32 sums, in one cycle of one multiprocessor. */
    int mma_rate;
    /* A cluster lies within one group of this many multiprocessors. 0 where we form no clusters. */
    int cluster_group;
    /* Groups differ in size, so large clusters can count on only this many of the usual card's. */
    int clustered_multiprocessors;
    /* From the end of one kernel to the start of the next in a graph. */
    double launch_microseconds;
    /* Our cost models were fitted on such a card. Elsewhere NVIDIA's libraries go first. */
    bool calibrated;
    /* Specialised kernels have run on such a card, and those for any size have not. */
    bool specialises;
} sg_cuda_architecture;

/* The row of the newest architecture that is no newer than `arch`, or the oldest row; static. */
const sg_cuda_architecture *sg_cuda_architecture_of(int arch);
/* A common card of the architecture, in float32. For one that the table lacks, it is modest enough that its
 * kernels fit any such card. */
sg_cuda_target sg_cuda_usual_card(int arch);
/* The time of a step whose kernel takes so many cycles. */
double sg_cuda_microseconds(const sg_cuda_target *target, double cycles);
