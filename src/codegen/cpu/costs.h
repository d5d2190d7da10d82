/* The constants of the CPU kernels' cost models, in one table for each kind of processor. Estimates rank a
 * step's kernels, and decide whether a step is worth several threads. They are rough. Constant data. */
#pragma once

#include "codegen/cpu/simd/simd.h"

typedef struct sg_cpu_costs {
    const sg_simd *simd; /* the instruction set that the row is for; NULL for any */
    bool is_calibrated;  /* our kernels were timed against oneDNN's on such a processor */
    bool has_amx;        /* which our integer products do not use, so they count as not calibrated */

    /* Multiply-adds in one cycle of one core. */
    double packed_rate;  /* our float32 loops, with constant weights in the layout that they want */
    double general_rate; /* the small products of any operands within a recurrent layer or attention */
    double matmul_rate;  /* a matrix product of any operands, ours or oneDNN's */
    double window_rate;  /* a convolution as a small product for each tap */

    double paired_rate; /* with paired terms, where there are such loops; 0 if they do not pay */

    /* With few rows, a product takes as long as reading its weights. */
    double weights_per_cycle; /* for a general product */
    int64_t least_rows;       /* a packed product with fewer rows is no faster */

    /* In the time of one multiply-add. */
    double regroup_value; /* moving a value between channel order and group order */
    double winograd_filter, winograd_input, winograd_output; /* each transform, for one point */
    double winograd_call, winograd_energy; /* along one axis: starting a transform, and testing a pixel */
    int64_t winograd_least_tiles;          /* fewer tiles cannot fill the pipeline, so they are no faster */

    /* Cycles for one element. A map pays for its memory traffic and for each function. */
    double element[SG_PRIM_COUNT]; /* in the general kernels that use sg_cpu_offer_by_size */
    double map, cheap_function, costly_function, layer_norm, pool_tap, nms_pair;

    /* oneDNN with packed weights, in the same units. */
    double onednn_rate, onednn_depthwise_rate, onednn_dilated_rate, onednn_weights_per_cycle;
    double onednn_integer_time; /* of its integer products with VNNI, relative to ours */
    double onednn_call;         /* cycles */
    double
        onednn_step; /* cycles that a step must gain, since oneDNN takes time to load and to make its code */
    int64_t onednn_least_bf16_weights; /* of one constant matrix */

    /* Without calibration, oneDNN gets each product with so many operations, in all and for one result. */
    double large_flops, large_result_flops;
} sg_cpu_costs;

const sg_cpu_costs *sg_cpu_costs_of(const sg_simd *simd);
