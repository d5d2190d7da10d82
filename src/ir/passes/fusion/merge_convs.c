/* A sum of convolutions of one input, whose windows lie one inside the other, becomes one convolution. That
 * is how RepVGG and its kin are exported before they are reparameterised. */
#include "ir/passes/rewrite.h"

/* An old value as conv + bias + rest. */
typedef struct branch {
    const sg_node *conv;     /* NULL if the value is no such sum */
    const sg_node *bias;     /* optional: the map that adds it */
    sg_value rest;           /* old, or SG_NO_VALUE */
    bool is_merged;          /* then these new values replace the layer's own */
    sg_value weights, shift; /* the shift may be SG_NO_VALUE */
} branch;

static branch branch_of(const sg_rewrite *rw, sg_value value) {
    branch found = {.rest = SG_NO_VALUE};
    if (!sg_sole_reader(rw, value)) return found;
    if (((const branch *)rw->state)[value].conv) return ((const branch *)rw->state)[value];
    const sg_node *node = sg_ir_producer(rw->ir, value);
    sg_simple_map map;
    if (sg_match_simple_map(rw->ir, node, &map) && map.fn == SG_FN_ADD && sg_sole_reader(rw, map.variable)) {
        found.bias = node;
        node = sg_ir_producer(rw->ir, map.variable);
    }
    if (node->prim == SG_PRIM_CONV && !node->expr.count && sg_is_constant(rw->ir, node->inputs[1]))
        found.conv = node;
    return found;
}

/* Gives the taps of the outer window that come before and after the inner one, by the weights' axes. */
static bool lies_inside(const sg_node *inner, const sg_node *outer, int64_t *before, int64_t *after) {
    const sg_window *a = &inner->attrs.conv.window, *b = &outer->attrs.conv.window;
    if (inner->inputs[0] != outer->inputs[0] || inner->attrs.conv.groups != outer->attrs.conv.groups)
        return false;
    for (int i = 0; i < a->rank; i++) {
        int64_t offset = b->pad_begin[i] - a->pad_begin[i];
        before[2 + i] = offset / b->dilation[i];
        after[2 + i] = b->size[i] - a->size[i] - before[2 + i];
        if (a->stride[i] != b->stride[i] || (a->size[i] > 1 && a->dilation[i] != b->dilation[i]) ||
            offset % b->dilation[i] || offset < 0 || after[2 + i] < 0)
            return false;
    }
    return true;
}

static void read_constants(sg_rewrite *rw, branch *of) {
    if (of->is_merged) return;
    sg_simple_map map;
    of->weights = rw->renamed[of->conv->inputs[1]];
    of->shift = of->bias && sg_match_simple_map(rw->ir, of->bias, &map) ? sg_simple_map_constant(rw, &map)
                                                                        : SG_NO_VALUE;
    of->is_merged = true;
}

static sg_value add_present(sg_builder *b, sg_value x, sg_value y) {
    return x == SG_NO_VALUE ? y : y == SG_NO_VALUE ? x : sg_add(b, x, y);
}

static bool merge(sg_rewrite *rw, const sg_node *sum, branch inner, branch outer) {
    int64_t before[SG_MAX_RANK] = {0}, after[SG_MAX_RANK] = {0};
    if (!lies_inside(inner.conv, outer.conv, before, after) ||
        (inner.rest != SG_NO_VALUE && outer.rest != SG_NO_VALUE))
        return false;
    sg_builder *b = rw->b;
    read_constants(rw, &inner);
    read_constants(rw, &outer);
    outer.weights = sg_add(b, outer.weights, sg_pad(b, inner.weights, before, after, 0));
    outer.shift = add_present(b, outer.shift, inner.shift);
    if (outer.rest == SG_NO_VALUE) outer.rest = inner.rest;
    ((branch *)rw->state)[sum->first_output] = outer;
    sg_value y = sg_emit_with_inputs(rw, outer.conv, rw->renamed[outer.conv->inputs[0]], outer.weights);
    y = add_present(b, y, outer.shift);
    return sg_replace(rw, sum, outer.rest == SG_NO_VALUE ? y : sg_add(b, y, rw->renamed[outer.rest]));
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if (node->prim != SG_PRIM_MAP || node->input_count != 2 || node->expr.count != 3 ||
        node->expr.at[2].fn != SG_FN_ADD || node->expr.at[2].dtype != SG_FLOAT32 ||
        sg_expr_operands_read(&node->expr) != 3 || node->inputs[0] == node->inputs[1] ||
        sg_is_constant(rw->ir, node->inputs[0]) || sg_is_constant(rw->ir, node->inputs[1]))
        return false;
    branch sides[] = {branch_of(rw, node->inputs[0]), branch_of(rw, node->inputs[1])};
    if (sides[0].conv && sides[1].conv)
        return merge(rw, node, sides[0], sides[1]) || merge(rw, node, sides[1], sides[0]);
    int side = sides[1].conv != NULL;
    if (sides[side].rest != SG_NO_VALUE) return false;
    sides[side].rest = node->inputs[!side];
    ((branch *)rw->state)[node->first_output] = sides[side];
    return false;
}

const sg_rewriter sg_merge_convs = {"fold-scales", SG_PRIM_BIT(SG_PRIM_CONV), .value_state = sizeof(branch),
                                    .replace = replace};
