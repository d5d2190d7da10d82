#include "codegen/cuda/kernels/fast/fast.h"

#include <stdio.h>
#include <stdlib.h>

#include "codegen/cuda/kernels/fast/families.h"

static bool fits_31_bits(const sg_view *view) {
    const int64_t limit = SG_LARGEST_SPAN;
    int64_t span = 0, count = sg_shape_count(&view->shape);
    for (int i = 0; i < view->shape.rank && count <= limit; i++)
        span += llabs(view->stride[i]) * (view->shape.dim[i] - 1);
    return count > 0 && count <= limit && span <= limit;
}

void sg_cuda_list_candidates(const sg_cuda_job *job, sg_cuda_candidates *candidates) {
    const sg_step *step = job->step;
    candidates->count = 0;
    if (step->output_count == 0) return;
    for (int i = 0; i < step->output_count; i++)
        if (!fits_31_bits(&step->outputs[i])) return;
    sg_dtype result = step->outputs[0].dtype;
    if (!sg_is_integer_product(step->node->prim) && (!sg_dtype_is_float(result) || result == SG_FLOAT64))
        return;
    for (int i = 0; i < step->input_count; i++)
        if (step->inputs[i].buffer == SG_NO_BUFFER ? step->node->inputs[i] != SG_NO_VALUE
                                                   : !fits_31_bits(&step->inputs[i]))
            return;
    if (sg_cuda_is_chain(job)) {
        sg_offer_chain(job, candidates);
        return;
    }
    sg_offer_wgmma_gemm(job, candidates);
    /* Every candidate for many shapes is compiled, so they must be few. */
    if (job->target->sizing == SG_SIZING_EXACT || candidates->count == 0) sg_offer_mma_gemm(job, candidates);
    sg_offer_depthwise(job, candidates);
    sg_offer_row_norm(job, candidates);
    sg_offer_attention(job, candidates);
    sg_offer_rnn(job, candidates);
}

bool sg_cuda_is_chain(const sg_cuda_job *job) {
    const sg_node *nodes[SG_LONGEST_CHAIN];
    return sg_chained_nodes(job->ir, job->step->node, nodes) > 1;
}

sg_error *sg_cuda_baseline_kernel(const sg_cuda_job *job, const sg_cuda_candidates *candidates,
                                  sg_cuda_kernel *kernel) {
    if (!sg_cuda_is_chain(job)) return sg_cuda_general_kernel(job->target, job->step, kernel);
    if (candidates->count == 0) return sg_fail(SG_ERR_INTERNAL, "a chain of layers has no kernel");
    return sg_cuda_generate(job, &candidates->at[0], kernel);
}

sg_error *sg_cuda_generate(const sg_cuda_job *job, const sg_cuda_candidate *candidate,
                           sg_cuda_kernel *kernel) {
    snprintf(kernel->implementation, sizeof kernel->implementation, "%s", candidate->name);
    SG_TRY(candidate->generate(job, candidate, kernel));
    for (size_t i = 0; i < kernel->launch_count; i++) SG_TRY(sg_text_error(&kernel->launches[i].source));
    return NULL;
}
