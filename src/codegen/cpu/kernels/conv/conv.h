/* Convolutions with constant weights, and two-dimensional maximum pooling, in float32. Each kernel
 * leaves the steps that it does not suit to the next candidate. */
#ifndef SG_CODEGEN_CPU_KERNELS_CONV_CONV_H
#define SG_CODEGEN_CPU_KERNELS_CONV_CONV_H

#include "codegen/cpu/task.h"

/* A depthwise convolution or a pooling, and the layers that the schedule has chained to it. No other
 * kernel runs a chain. */
sg_cpu_kernel sg_cpu_stencil_chain;
sg_cpu_kernel sg_cpu_winograd;
sg_cpu_kernel sg_cpu_direct_conv; /* and DECONV */

/* For the schedule's policy. */
int sg_cpu_chain_length(const sg_cpu_planner *planner, const sg_node *const *nodes, int count);
/* Widens the layouts of the first input and output to what these kernels take without a copy. */
void sg_cpu_conv_needs(const sg_cpu_planner *planner, const sg_node *node, sg_need *input, sg_need *output);

#endif
