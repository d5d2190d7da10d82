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

/* The dtype in which the step's sums and products are computed. */
static inline sg_dtype sg_cpu_working_dtype(const sg_cpu_task *task) {
    return sg_working_dtype(task->in[0].dtype);
}

/* Gives the task a zeroed plan in `name`, or returns an error from the kernel. */
#define SG_CPU_PLAN(type, name) \
    type *name = task->plan = SG_NEW(planner->target.arena, type, 1); /* NOLINT(*-macro-parentheses) */ \
    if (!(name)) return sg_out_of_memory()

#endif
