/* When a step may flush denormals. Products do, since subnormal weights cost them much time. But a kernel
 * applies its epilogue in the same mode, and an epilogue is a map, which must keep them. So a step flushes
 * only while its epilogue has no subnormal operand. Safe on any thread. */
#ifndef SG_CODEGEN_CPU_DENORMALS_H
#define SG_CODEGEN_CPU_DENORMALS_H

#include "codegen/cpu/task.h"

/* For a kernel that holds the constants of its epilogue in its own form. */
void sg_cpu_keep_denormals_of(sg_cpu_task *task, const float *values, int64_t count);

/* Once a kernel has taken the step: finds the other operands, which each run looks through. */
sg_error *sg_cpu_plan_denormals(const sg_cpu_planner *planner, sg_cpu_task *task);
/* Scans a constant operand now, so that no run has to. `data` is the address that the kernel will get. */
void sg_cpu_scan_constant(sg_cpu_task *task, int input, const char *data);
/* The mode for this call of the kernel. */
sg_float_mode sg_cpu_kernel_mode(const sg_cpu_call *call);

#endif
