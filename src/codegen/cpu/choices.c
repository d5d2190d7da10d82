#include "codegen/cpu/choices.h"

#include <string.h>

#include "codegen/chooser.h"
#include "codegen/cpu/kernels/conv/conv.h"
#include "codegen/cpu/kernels/dense/dense.h"
#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/kernels/narrow/narrow.h"
#include "codegen/cpu/onednn/onednn.h"
#include "codegen/cpu/post_ops.h"
#include "codegen/cpu/tuner/winners.h"

/* The order only breaks ties between equal costs. Each row has a kernel that applies to every node. */
static const sg_cpu_kernel *const kernels_of[SG_PRIM_COUNT][SG_CPU_MOST_KERNELS] = {
    [SG_PRIM_IOTA] = {&sg_cpu_iota},
    [SG_PRIM_MAP] = {&sg_cpu_quantize, &sg_cpu_elementwise},
    [SG_PRIM_GATHER] = {&sg_cpu_gather},
    [SG_PRIM_SCATTER] = {&sg_cpu_scatter},
    [SG_PRIM_REDUCE] = {&sg_cpu_reduce, &sg_onednn_reduce},
    [SG_PRIM_ARG_REDUCE] = {&sg_cpu_arg_reduce},
    [SG_PRIM_SCAN] = {&sg_cpu_scan},
    [SG_PRIM_SORT] = {&sg_cpu_sort},
    [SG_PRIM_SOFTMAX] = {&sg_cpu_columns, &sg_cpu_rows, &sg_onednn_softmax},
    [SG_PRIM_NORMALIZE] = {&sg_cpu_moments, &sg_cpu_layer_norm, &sg_cpu_rows, &sg_onednn_normalize},
    [SG_PRIM_MATMUL] = {&sg_onednn_matrices_bf16, &sg_cpu_dense, &sg_onednn_matrices, &sg_cpu_matmul},
    [SG_PRIM_CONV] = {&sg_onednn_conv_bf16, &sg_cpu_stencil, &sg_cpu_direct_conv, &sg_cpu_winograd,
                      &sg_onednn_conv, &sg_cpu_conv},
    [SG_PRIM_DECONV] = {&sg_cpu_direct_conv, &sg_onednn_conv, &sg_cpu_conv},
    [SG_PRIM_POOL] = {&sg_cpu_byte_pool, &sg_cpu_stencil, &sg_cpu_reduce, &sg_cpu_pool, &sg_onednn_pool},
    [SG_PRIM_ATTENTION] = {&sg_cpu_attention, &sg_onednn_attention},
    [SG_PRIM_RESAMPLE] = {&sg_cpu_resample, &sg_onednn_resample},
    [SG_PRIM_ROI_POOL] = {&sg_cpu_roi_pool},
    [SG_PRIM_RNN] = {&sg_cpu_narrow_rnn, &sg_cpu_banded_rnn, &sg_cpu_dense_rnn, &sg_onednn_rnn, &sg_cpu_rnn},
    [SG_PRIM_NMS] = {&sg_cpu_nms},
    [SG_PRIM_INT_MATMUL] = {&sg_cpu_int_product, &sg_onednn_integers},
    [SG_PRIM_INT_CONV] = {&sg_cpu_int_chain, &sg_cpu_int_depthwise, &sg_cpu_int_product, &sg_onednn_integers},
    [SG_PRIM_DEQUANT_MATMUL] = {&sg_cpu_weight_only},
    [SG_PRIM_CHECK] = {&sg_cpu_check},
};

/* The offers of the kernels that apply to one node. */
typedef struct offers {
    const sg_cpu_kernel *kernels[SG_CPU_MOST_KERNELS];
    sg_cpu_offer terms[SG_CPU_MOST_KERNELS];
    sg_kernel_offer summaries[SG_CPU_MOST_KERNELS];
    sg_cpu_winner remembered;
    sg_choice choice;
} offers;

/* A product with short sums, such as a depthwise layer, spends its time on memory and not on arithmetic. */
static bool is_large_product(const sg_cpu_planner *planner, const sg_node *node) {
    if (!sg_is_product(node->prim) && !sg_is_integer_product(node->prim) && node->prim != SG_PRIM_RNN &&
        node->prim != SG_PRIM_ATTENTION)
        return false;
    double flops = sg_node_flops(planner->ir, node);
    return flops >= planner->costs->large_flops &&
           flops >= planner->costs->large_result_flops * sg_cpu_elements(planner, node->first_output);
}

static bool prefers_onednn(const sg_cpu_planner *planner, const sg_node *node) {
    bool is_calibrated =
        planner->costs->is_calibrated && !(planner->costs->has_amx && sg_is_integer_product(node->prim));
    return planner->kernels == SG_KERNELS_ONEDNN || (!is_calibrated && is_large_product(planner, node));
}

/* Returns the winner's index. */
static int collect_offers(const sg_cpu_planner *planner, const sg_node *node, offers *all) {
    const sg_node *nodes[SG_LONGEST_CHAIN];
    bool is_chain = sg_chained_nodes(planner->ir, node, nodes) > 1;
    int count = 0;
    for (int i = 0; i < SG_CPU_MOST_KERNELS; i++) {
        const sg_cpu_kernel *kernel = kernels_of[node->prim][i];
        if (!kernel || (is_chain && kernel != &sg_cpu_stencil && kernel != &sg_cpu_int_chain) ||
            (kernel->is_library && planner->kernels == SG_KERNELS_OWN))
            continue;
        sg_cpu_offer offer = kernel->offer(planner, node);
        if (!offer.applies) continue;
        all->kernels[count] = kernel;
        all->terms[count] = offer;
        all->summaries[count++] =
            (sg_kernel_offer){kernel->name, offer.cycles + offer.handicap, kernel->is_library,
                              offer.preferred || (kernel->is_library && prefers_onednn(planner, node))};
    }
    bool is_tuned =
        count > 1 && planner->winners && sg_cpu_recall(planner->winners, &node, 1, &all->remembered);
    all->choice = (sg_choice){all->summaries, count, is_tuned ? all->remembered.name : NULL};
    return sg_best_offer(&all->choice);
}

/* In precision bf16, a tensor is stored in 16 bits unless a kernel that works in float32 reads or writes it.
 * Maps and epilogues convert as they go. */
static void find_storage(const sg_ir *ir, const sg_node *node, bool multiplies_bf16, sg_need *inputs,
                         sg_need *outputs) {
    if (node->prim == SG_PRIM_MAP) return;
    for (int i = 0; i < (multiplies_bf16 ? 1 : node->input_count); i++)
        if (node->inputs[i] != SG_NO_VALUE && sg_ir_type(ir, node->inputs[i])->dtype == SG_FLOAT32)
            inputs[i].dtype = multiplies_bf16 ? SG_BFLOAT16 : SG_FLOAT32;
    for (int i = 0; !multiplies_bf16 && i < node->output_count; i++)
        if (sg_ir_type(ir, node->first_output + i)->dtype == SG_FLOAT32) outputs[i].dtype = SG_FLOAT32;
}

static void find_needs(void *planner, const sg_ir *ir, const sg_node *node, sg_need *inputs,
                       sg_need *outputs) {
    if (node->input_count == 0 || node->output_count == 0) return;
    offers all;
    int best = collect_offers(planner, node, &all);
    if (best == SG_NO_OFFER) return;
    inputs[0].layout = all.terms[best].input;
    outputs[0].layout = all.terms[best].output;
    if (((const sg_cpu_planner *)planner)->bf16)
        find_storage(ir, node, all.terms[best].preferred, inputs, outputs);
    int residual = all.terms[best].adds_in_place
                       ? sg_residual_input(((const sg_cpu_planner *)planner)->ir, node)
                       : SG_NO_INPUT;
    if (residual != SG_NO_INPUT) inputs[residual].overwritable = true;
}

/* A chain runs the loops of these two kernels, so a layer that another kernel wins stays out of it. */
static bool may_join_chain(const sg_cpu_planner *planner, const sg_node *node) {
    offers all;
    int best = collect_offers(planner, node, &all);
    return best != SG_NO_OFFER &&
           (all.kernels[best] == &sg_cpu_stencil || all.kernels[best] == &sg_cpu_direct_conv);
}

static int length_by_winners(const sg_cpu_planner *planner, const sg_node *const *nodes, int count) {
    if (nodes[0]->prim == SG_PRIM_INT_CONV) {
        bool is_forced =
            planner->kernels == SG_KERNELS_ONEDNN && sg_onednn_integers.offer(planner, nodes[0]).applies;
        return is_forced ? 1 : sg_int_chain_length(planner, nodes, count);
    }
    int eligible = 0;
    while (eligible < count && may_join_chain(planner, nodes[eligible])) eligible++;
    return eligible > 1 ? sg_stencil_chain_length(planner, nodes, eligible) : 1;
}

sg_cpu_planner sg_cpu_untuned_own(const sg_cpu_planner *planner) {
    sg_cpu_planner own = *planner;
    own.kernels = SG_KERNELS_OWN;
    own.winners = NULL;
    return own;
}

static int chain_length(void *context, const sg_ir *ir, const sg_node *const *nodes, int count) {
    const sg_cpu_planner *planner = context;
    bool starts_chain = nodes[0]->prim == SG_PRIM_CONV || nodes[0]->prim == SG_PRIM_POOL ||
                        nodes[0]->prim == SG_PRIM_INT_CONV;
    if (!starts_chain || planner->switched_off & SG_SWITCH_CHAIN_LAYERS) return 1;
    /* A chain's inner tensors stay in the cache, which gains more than narrowing them. */
    if (planner->bf16) {
        sg_cpu_planner wide = *planner;
        wide.bf16 = false;
        return chain_length(&wide, ir, nodes, count);
    }
    if (planner->winners && sg_cpu_has_winners(planner->winners)) {
        sg_cpu_planner own = sg_cpu_untuned_own(planner);
        int length = length_by_winners(&own, nodes, count);
        sg_cpu_winner winner;
        if (length > 1 && sg_cpu_recall(planner->winners, nodes, length, &winner))
            return strcmp(winner.name, SG_CHAINED) == 0 ? length : 1;
    }
    return length_by_winners(planner, nodes, count);
}

sg_policy sg_cpu_policy(sg_cpu_planner *planner) {
    return (sg_policy){planner,
                       find_needs,
                       .narrow_storage = planner->bf16 ? SG_BFLOAT16 : SG_DTYPE_UNKNOWN,
                       .chain_length = chain_length,
                       .concurrent = planner->target.threads > 1,
                       .divides_buffers = planner->target.threads > 1,
                       .buffer_alignment = SG_ALIGNMENT,
                       .deadline = planner->deadline};
}

sg_error *sg_cpu_build_with(const sg_cpu_planner *planner, const sg_step *step, sg_cpu_candidate candidate,
                            sg_cpu_task *task) {
    return (candidate.kernel->is_library ? sg_onednn_create_task : sg_cpu_task_create)(
        planner, step, candidate.kernel, candidate.cycles, task);
}

sg_error *sg_cpu_build_step(const sg_cpu_planner *planner, const sg_step *step, sg_cpu_task *task) {
    *task = (sg_cpu_task){0};
    offers all;
    for (int i = collect_offers(planner, step->node, &all); i != SG_NO_OFFER;
         i = sg_next_offer(&all.choice, i)) {
        SG_TRY(
            sg_cpu_build_with(planner, step, (sg_cpu_candidate){all.kernels[i], all.terms[i].cycles}, task));
        if (task->implementation) return NULL;
    }
    return sg_fail(SG_ERR_INTERNAL, "the CPU has no kernel for %s", sg_prim_name(step->node->prim));
}

int sg_cpu_candidates(const sg_cpu_planner *planner, const sg_node *node,
                      sg_cpu_candidate candidates[SG_CPU_MOST_KERNELS]) {
    offers all;
    collect_offers(planner, node, &all);
    all.choice.remembered = NULL;
    bool is_forced = false;
    for (int i = 0; i < all.choice.count; i++) {
        is_forced |= planner->kernels == SG_KERNELS_ONEDNN && all.kernels[i]->is_library;
        all.summaries[i].preferred = !all.kernels[i]->is_library;
    }
    int count = 0;
    for (int i = sg_best_offer(&all.choice); i != SG_NO_OFFER; i = sg_next_offer(&all.choice, i))
        if (all.kernels[i]->is_library || !is_forced)
            candidates[count++] = (sg_cpu_candidate){all.kernels[i], all.terms[i].cycles};
    return count;
}
