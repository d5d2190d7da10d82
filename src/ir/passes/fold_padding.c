/* Zeros padded around a convolution's input become the window's padding. */
#include "ir/passes/rewrite.h"

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if (node->prim != SG_PRIM_CONV || node->expr.count) return false;
    const sg_node *pad = sg_ir_producer(rw->ir, node->inputs[0]);
    if (pad->prim != SG_PRIM_PAD || pad->attrs.pad.value.real != 0) return false;
    const sg_shape *inner = &sg_ir_type(rw->ir, pad->inputs[0])->shape,
                   *outer = &sg_ir_type(rw->ir, pad->first_output)->shape;
    if (inner->dim[0] != outer->dim[0] || inner->dim[1] != outer->dim[1] || sg_shape_count(inner) == 0)
        return false;
    sg_node conv = *node;
    sg_window *window = &conv.attrs.conv.window;
    for (int i = 0; i < window->rank; i++) {
        int64_t before = pad->attrs.pad.before[i + 2];
        window->pad_begin[i] += before;
        window->pad_end[i] += outer->dim[i + 2] - inner->dim[i + 2] - before;
    }
    return sg_replace(
        rw, node, sg_emit_with_inputs(rw, &conv, rw->renamed[pad->inputs[0]], rw->renamed[node->inputs[1]]));
}

const sg_rewriter sg_fold_padding = {"fold-scales", SG_PRIM_BIT(SG_PRIM_PAD), .replace = replace};
