/* The kernels of integer layers, and of products with narrow weights. Constant data. */
#pragma once

#include "codegen/cpu/task.h"

extern const sg_cpu_kernel sg_cpu_int_product, sg_cpu_int_depthwise, sg_cpu_int_chain, sg_cpu_byte_pool,
    sg_cpu_quantize, sg_cpu_weight_only, sg_cpu_narrow_rnn;

/* How many of these nodes, from the first, sg_cpu_int_chain runs as one step. Pure. */
int sg_int_chain_length(const sg_cpu_planner *planner, const sg_node *const *nodes, int count);
