/* Our own kernels. Each takes every step of its primitive, whatever the dtype, unless stated. */
#ifndef SG_CODEGEN_CPU_KERNELS_KERNELS_H
#define SG_CODEGEN_CPU_KERNELS_KERNELS_H

#include "codegen/cpu/task.h"

sg_cpu_kernel sg_cpu_elementwise, sg_cpu_iota, sg_cpu_check;
sg_cpu_kernel sg_cpu_gather, sg_cpu_scatter;
sg_cpu_kernel sg_cpu_reduce, sg_cpu_arg_reduce, sg_cpu_scan, sg_cpu_sort;
sg_cpu_kernel sg_cpu_rows; /* SOFTMAX and NORMALIZE */
sg_cpu_kernel sg_cpu_matmul, sg_cpu_conv /* and DECONV */, sg_cpu_pool;
sg_cpu_kernel sg_cpu_resample, sg_cpu_roi_pool, sg_cpu_nms;
sg_cpu_kernel sg_cpu_rnn, sg_cpu_attention;

#endif
