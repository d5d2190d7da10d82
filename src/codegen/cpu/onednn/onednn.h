/* Kernels that call oneDNN. Each declines what oneDNN lacks or has only reference code for. */
#ifndef SG_CODEGEN_CPU_ONEDNN_ONEDNN_H
#define SG_CODEGEN_CPU_ONEDNN_ONEDNN_H

#include "codegen/cpu/task.h"

/* oneDNN's engine. Shared by threads; it outlives the tasks. */
typedef struct sg_onednn sg_onednn;

sg_error *sg_onednn_open(sg_onednn **onednn);
void sg_onednn_close(sg_onednn *onednn);
/* Appends the version and the instruction set in use. */
void sg_onednn_describe(sg_text *text);

sg_cpu_kernel sg_onednn_conv /* and DECONV */, sg_onednn_matmul, sg_onednn_pool;
/* Only if the planner asks for bfloat16. */
sg_cpu_kernel sg_onednn_conv_bf16, sg_onednn_matmul_bf16;

/* Whether the processor has AVX-512 BF16, as all with AMX do, and oneDNN may use it. */
bool sg_onednn_has_bf16(void);

/* The input that a layer's epilogue can add where it lies, if the result takes its place; or -1. */
int sg_onednn_residual(const sg_ir *ir, const sg_node *node);

#endif
