/* Kernels that call oneDNN. Their offers do not load it. So they decline while building if it is missing, or
 * has only reference code for the step. Safe on any thread. */
#pragma once

#include "codegen/cpu/task.h"

extern const sg_cpu_kernel sg_onednn_conv /* and DECONV */, sg_onednn_matrices, sg_onednn_rnn,
    sg_onednn_attention;
extern const sg_cpu_kernel sg_onednn_pool, sg_onednn_resample;
extern const sg_cpu_kernel sg_onednn_softmax, sg_onednn_normalize, sg_onednn_reduce;
/* INT_CONV and INT_MATMUL. It declines wherever a sum could saturate or be rounded. */
extern const sg_cpu_kernel sg_onednn_integers;
/* These offer only if the planner asks for bfloat16. */
extern const sg_cpu_kernel sg_onednn_conv_bf16, sg_onednn_matrices_bf16;

/* As sg_cpu_task_create, for one of these kernels. It loads oneDNN, and leaves the task zeroed if the kernel
 * declines. */
sg_error *sg_onednn_create_task(const sg_cpu_planner *planner, const sg_step *step,
                                const sg_cpu_kernel *kernel, double cycles, sg_cpu_task *task);

/* Fails unless oneDNN can be loaded. */
sg_error *sg_onednn_require(void);
/* NULL if oneDNN can use AVX-512 BF16, which comes with AMX too; or else a note that says why not. */
const char *sg_onednn_bf16_lack(void);
