/* Kernels that call oneDNN. Each declines what oneDNN lacks or has only reference code for. */
#ifndef SG_CODEGEN_CPU_ONEDNN_ONEDNN_H
#define SG_CODEGEN_CPU_ONEDNN_ONEDNN_H

#include "codegen/cpu/task.h"

sg_cpu_kernel sg_onednn_matmul;
/* Only if the planner asks for bfloat16. */
sg_cpu_kernel sg_onednn_conv_bf16, sg_onednn_matmul_bf16;
/* What sg_onednn_conv_bf16 calls. Tests ask for float32, which every processor has. */
sg_error *sg_onednn_conv(const sg_cpu_planner *planner, sg_cpu_task *task, sg_dtype factors);

/* NULL if oneDNN can use AVX-512 BF16, which comes with AMX too; or else a note that says why not. */
const char *sg_onednn_bf16_lack(void);

#endif
