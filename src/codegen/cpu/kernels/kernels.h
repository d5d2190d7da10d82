/* Our general kernels. Each applies to every node of its primitive, whatever the dtype. Constant data. */
#pragma once

#include "codegen/cpu/task.h"

extern const sg_cpu_kernel sg_cpu_elementwise, sg_cpu_iota, sg_cpu_check;
extern const sg_cpu_kernel sg_cpu_gather, sg_cpu_scatter;
extern const sg_cpu_kernel sg_cpu_reduce, sg_cpu_arg_reduce, sg_cpu_scan, sg_cpu_sort;
extern const sg_cpu_kernel sg_cpu_rows; /* SOFTMAX and NORMALIZE */
/* SOFTMAX and NORMALIZE again, but only in float32 and for some strides. */
extern const sg_cpu_kernel sg_cpu_columns, sg_cpu_moments;
extern const sg_cpu_kernel sg_cpu_matmul, sg_cpu_conv /* and DECONV */, sg_cpu_pool;
extern const sg_cpu_kernel sg_cpu_resample, sg_cpu_roi_pool, sg_cpu_nms;
extern const sg_cpu_kernel sg_cpu_rnn, sg_cpu_attention;

/* The offer of sg_cpu_matmul, which oneDNN's products start from. */
sg_cpu_offer sg_cpu_offer_matmul(const sg_cpu_planner *planner, const sg_node *node);
