/* An RNN's input terms depend on no state, so one product computes them for all steps. */
#include "ir/passes/rewrite.h"

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if (node->prim != SG_PRIM_RNN || node->inputs[SG_RNN_INPUT_WEIGHT] == SG_NO_VALUE) return false;
    sg_builder *b = rw->b;
    sg_value x[SG_RNN_INPUT_COUNT], results[3];
    for (int i = 0; i < SG_RNN_INPUT_COUNT; i++)
        x[i] = node->inputs[i] == SG_NO_VALUE ? SG_NO_VALUE : rw->renamed[node->inputs[i]];
    sg_value product = sg_matmul(b, x[SG_RNN_X], sg_swap_axes(b, x[SG_RNN_INPUT_WEIGHT], 0, 1));
    x[SG_RNN_X] = sg_add(b, product, x[SG_RNN_INPUT_BIAS]);
    x[SG_RNN_INPUT_WEIGHT] = x[SG_RNN_INPUT_BIAS] = SG_NO_VALUE;
    sg_rnn(b, x, &node->attrs.rnn, results);
    for (int i = 0; i < node->output_count; i++) rw->renamed[node->first_output + i] = results[i];
    return true;
}

const sg_rewriter sg_hoist_rnn_input = {"hoist-rnn-input", SG_PRIM_BIT(SG_PRIM_RNN), .replace = replace};
