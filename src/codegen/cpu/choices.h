/* For each primitive, how its operands should lie and which kernels are asked, in order. Constant data. */
#ifndef SG_CODEGEN_CPU_CHOICES_H
#define SG_CODEGEN_CPU_CHOICES_H

#include "codegen/cpu/task.h"

/* As sg_policy's `needs`. */
void sg_cpu_needs(const sg_cpu_planner *planner, const sg_node *node, sg_need *inputs, sg_need *outputs);
/* Ends with NULL. */
sg_cpu_kernel *const *sg_cpu_candidates(sg_prim prim);

#endif
