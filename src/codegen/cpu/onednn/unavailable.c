/* Stands in for the rest of this folder in a build without oneDNN. */
#include "codegen/cpu/onednn/onednn.h"

static sg_cpu_offer offer_nothing(const sg_cpu_planner *planner, const sg_node *node) {
    (void)planner;
    (void)node;
    return (sg_cpu_offer){0};
}

#define ABSENT(kernel) const sg_cpu_kernel sg_onednn_##kernel = {"onednn", offer_nothing, .is_library = true}

ABSENT(conv);
ABSENT(conv_bf16);
ABSENT(matrices);
ABSENT(matrices_bf16);
ABSENT(integers);
ABSENT(rnn);
ABSENT(attention);
ABSENT(pool);
ABSENT(resample);
ABSENT(softmax);
ABSENT(normalize);
ABSENT(reduce);

sg_error *sg_onednn_create_task(const sg_cpu_planner *planner, const sg_step *step,
                                const sg_cpu_kernel *kernel, double cycles, sg_cpu_task *task) {
    (void)planner, (void)step, (void)kernel, (void)cycles;
    *task = (sg_cpu_task){0};
    return NULL;
}

sg_error *sg_onednn_require(void) {
    return sg_fail(SG_ERR_DEVICE, "oneDNN's kernels were asked for, but symgraph was built without oneDNN");
}

const char *sg_onednn_bf16_lack(void) {
    return "precision bf16 needs oneDNN and AMX or AVX-512 BF16, and symgraph was built without oneDNN, so "
           "float32 is used";
}
