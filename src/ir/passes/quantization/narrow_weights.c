/* Brings the narrow weights of float convolutions and recurrent layers into one form, cast(codes) * scale,
 * with a scale for each output. It comes after the passes that fold a BatchNorm into them. A backend can then
 * keep the codes in memory, and not their floats. */
#include "ir/passes/quantization/forms.h"
#include "ir/passes/quantization/ranges.h"
#include "ir/passes/rewrite.h"

/* The axis of that input's outputs, or -1 if it is no weight. */
static int output_axis(const sg_node *node, int input) {
    if (node->prim == SG_PRIM_RNN)
        return input == SG_RNN_INPUT_WEIGHT || input == SG_RNN_HIDDEN_WEIGHT || input == SG_RNN_PROJECTION
                   ? 0
                   : -1;
    return input == 1 ? node->prim == SG_PRIM_DECONV : -1;
}

static sg_value in_normal_form(sg_builder *b, sg_value weights, int axis) {
    sg_quantized w;
    if (sg_dtype_of(b, weights) != SG_FLOAT32 || !sg_match_narrow(b, weights, &w) ||
        sg_dtype_of(b, w.codes) == SG_UINT8 ||
        !sg_interval_within(sg_interval_of(sg_builder_ir(b), w.zero), (sg_interval){0, 0}))
        return weights;
    sg_value wide = sg_cast(b, w.codes, SG_FLOAT32);
    if (w.scale == SG_NO_VALUE) return wide;
    sg_shape whole = sg_shape_of(b, weights), outputs = whole;
    for (int i = 0; i < outputs.rank; i++)
        if (i != axis) outputs.dim[i] = 1;
    sg_value scale = sg_parameter_by_block(b, w.scale, whole, outputs);
    return scale == SG_NO_VALUE ? weights : sg_mul(b, wide, scale);
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if (node->prim != SG_PRIM_CONV && node->prim != SG_PRIM_DECONV && node->prim != SG_PRIM_RNN) return false;
    sg_value given[SG_RNN_INPUT_COUNT];
    int count = node->prim == SG_PRIM_RNN ? SG_RNN_INPUT_COUNT : 2;
    for (int i = 0; i < count; i++)
        given[i] = node->inputs[i] == SG_NO_VALUE ? SG_NO_VALUE : rw->renamed[node->inputs[i]];
    for (int i = 0; i < count; i++)
        if (given[i] != SG_NO_VALUE && output_axis(node, i) >= 0 && sg_is_constant(rw->ir, node->inputs[i]))
            rw->renamed[node->inputs[i]] = in_normal_form(rw->b, given[i], output_axis(node, i));
    sg_emit_copy(rw->b, rw->ir, node, rw->renamed);
    for (int i = 0; i < count; i++)
        if (given[i] != SG_NO_VALUE) rw->renamed[node->inputs[i]] = given[i];
    return true;
}

const sg_rewriter sg_keep_weights_narrow = {
    "keep-weights-narrow", SG_PRIM_BIT(SG_PRIM_CONV) | SG_PRIM_BIT(SG_PRIM_DECONV) | SG_PRIM_BIT(SG_PRIM_RNN),
    .replace = replace, .applies = sg_has_narrow_values};
