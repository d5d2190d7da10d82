#include "codegen/cpu/choices.h"

#include "codegen/chooser.h"
#include "codegen/cpu/kernels/conv/conv.h"
#include "codegen/cpu/kernels/dense/dense.h"
#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/onednn/onednn.h"
#include "codegen/cpu/post_ops.h"

enum { MOST_KERNELS = 6 };

/* The order only breaks ties between equal costs. Each row has a kernel that applies to every node. */
static const sg_cpu_kernel *const kernels_of[SG_PRIM_COUNT][MOST_KERNELS] = {
    [SG_PRIM_IOTA] = {&sg_cpu_iota},
    [SG_PRIM_MAP] = {&sg_cpu_elementwise},
    [SG_PRIM_GATHER] = {&sg_cpu_gather},
    [SG_PRIM_SCATTER] = {&sg_cpu_scatter},
    [SG_PRIM_REDUCE] = {&sg_cpu_reduce},
    [SG_PRIM_ARG_REDUCE] = {&sg_cpu_arg_reduce},
    [SG_PRIM_SCAN] = {&sg_cpu_scan},
    [SG_PRIM_SORT] = {&sg_cpu_sort},
    [SG_PRIM_SOFTMAX] = {&sg_cpu_rows},
    [SG_PRIM_NORMALIZE] = {&sg_cpu_layer_norm, &sg_cpu_rows},
    [SG_PRIM_MATMUL] = {&sg_onednn_matmul_bf16, &sg_cpu_dense, &sg_onednn_matmul, &sg_cpu_matmul},
    [SG_PRIM_CONV] = {&sg_onednn_conv, &sg_cpu_stencil, &sg_cpu_direct_conv, &sg_cpu_winograd, &sg_cpu_conv},
    [SG_PRIM_DECONV] = {&sg_cpu_direct_conv, &sg_cpu_conv},
    [SG_PRIM_POOL] = {&sg_cpu_stencil, &sg_cpu_pool},
    [SG_PRIM_ATTENTION] = {&sg_cpu_attention},
    [SG_PRIM_RESAMPLE] = {&sg_cpu_resample},
    [SG_PRIM_ROI_POOL] = {&sg_cpu_roi_pool},
    [SG_PRIM_RNN] = {&sg_cpu_dense_rnn, &sg_cpu_rnn},
    [SG_PRIM_NMS] = {&sg_cpu_nms},
    [SG_PRIM_CHECK] = {&sg_cpu_check},
};

/* The offers of the kernels that apply to one node. */
typedef struct offers {
    const sg_cpu_kernel *kernels[MOST_KERNELS];
    sg_cpu_offer terms[MOST_KERNELS];
    sg_kernel_offer summaries[MOST_KERNELS];
    sg_choice choice;
} offers;

/* Returns the winner's index. */
static int collect_offers(const sg_cpu_planner *planner, const sg_node *node, offers *all) {
    const sg_node *nodes[SG_LONGEST_CHAIN];
    bool is_chain = sg_chained_nodes(planner->ir, node, nodes) > 1;
    int count = 0;
    for (int i = 0; i < MOST_KERNELS; i++) {
        const sg_cpu_kernel *kernel = kernels_of[node->prim][i];
        if (!kernel || (is_chain && kernel != &sg_cpu_stencil)) continue;
        sg_cpu_offer offer = kernel->offer(planner, node);
        if (!offer.applies) continue;
        all->kernels[count] = kernel;
        all->terms[count] = offer;
        all->summaries[count++] =
            (sg_kernel_offer){kernel->name, offer.cycles, kernel->is_library, offer.preferred};
    }
    all->choice = (sg_choice){all->summaries, count};
    return sg_best_offer(&all->choice);
}

void sg_cpu_needs(const sg_cpu_planner *planner, const sg_node *node, sg_need *inputs, sg_need *outputs) {
    if (node->input_count == 0 || node->output_count == 0) return;
    offers all;
    int best = collect_offers(planner, node, &all);
    if (best == SG_NO_OFFER) return;
    inputs[0].layout = all.terms[best].input;
    outputs[0].layout = all.terms[best].output;
    int residual = all.terms[best].adds_in_place ? sg_residual_input(planner->ir, node) : SG_NO_INPUT;
    if (residual != SG_NO_INPUT) inputs[residual].overwritable = true;
}

/* A chain runs the loops of these two kernels, so a layer that another kernel wins stays out of it. */
static bool may_join_chain(const sg_cpu_planner *planner, const sg_node *node) {
    offers all;
    int best = collect_offers(planner, node, &all);
    return best != SG_NO_OFFER &&
           (all.kernels[best] == &sg_cpu_stencil || all.kernels[best] == &sg_cpu_direct_conv);
}

int sg_cpu_chain_length(const sg_cpu_planner *planner, const sg_node *const *nodes, int count) {
    if (planner->switched_off & SG_SWITCH_CHAIN_LAYERS || planner->bf16) return 1;
    int eligible = 0;
    while (eligible < count && may_join_chain(planner, nodes[eligible])) eligible++;
    return eligible > 1 ? sg_stencil_chain_length(planner, nodes, eligible) : 1;
}

sg_error *sg_cpu_build_step(const sg_cpu_planner *planner, const sg_step *step, sg_cpu_task *task) {
    *task = (sg_cpu_task){0};
    offers all;
    for (int i = collect_offers(planner, step->node, &all); i != SG_NO_OFFER;
         i = sg_next_offer(&all.choice, i)) {
        SG_TRY(sg_cpu_task_create(planner, step, all.kernels[i], all.terms[i].cycles, task));
        if (task->implementation) return NULL;
    }
    return sg_fail(SG_ERR_INTERNAL, "the CPU has no kernel for %s", sg_prim_name(step->node->prim));
}
