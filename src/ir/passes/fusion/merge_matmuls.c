/* Products of one matrix with several constant ones become one product with one bias, and slices of it. A
 * product that more maps follow stays apart, since it would lose them as its epilogue. */
#include "ir/passes/rewrite.h"

/* By value. */
typedef struct fact {
    bool stays_whole;             /* a map reads it, or it is an output */
    const sg_node *first_sibling; /* among the products of this value */
    /* Of a product: */
    const sg_node *next_sibling;
    const sg_node *bias;
    /* Of a product or its bias: the slice that replaces it. */
    bool merged;
    sg_value slice;
} fact;

static const sg_node *bias_of(const sg_rewrite *rw, const sg_node *product, sg_simple_map *map) {
    const sg_node *reader = sg_sole_reader(rw, product->first_output);
    if (!reader || !sg_match_simple_map(rw->ir, reader, map) || map->fn != SG_FN_ADD) return NULL;
    bool one_row = map->constant == SG_NO_VALUE ||
                   sg_ir_type(rw->ir, sg_unbroadcast(rw->ir, map->constant))->shape.dim[0] == 1;
    return one_row ? reader : NULL;
}

static void prepare(sg_rewrite *rw) {
    const sg_ir *ir = rw->ir;
    fact *facts = rw->state;
    for (int32_t i = 0; i < ir->output_count; i++) facts[ir->outputs[i]].stays_whole = true;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        if (!rw->live[n]) continue;
        for (int i = 0; node->prim == SG_PRIM_MAP && i < node->input_count; i++)
            facts[node->inputs[i]].stays_whole = true;
        if (node->prim != SG_PRIM_MATMUL || node->expr.count || sg_is_constant(ir, node->inputs[0]) ||
            !sg_is_constant(ir, node->inputs[1]) || sg_ir_type(ir, node->first_output)->shape.rank != 2)
            continue;
        fact *product = &facts[node->first_output];
        product->bias = bias_of(rw, node, &(sg_simple_map){0});
        if (facts[(product->bias ? product->bias : node)->first_output].stays_whole) continue;
        product->next_sibling = facts[node->inputs[0]].first_sibling;
        facts[node->inputs[0]].first_sibling = node;
    }
}

static sg_value bias_row(sg_rewrite *rw, const sg_node *product) {
    const sg_type *type = sg_ir_type(rw->ir, product->first_output);
    sg_simple_map map;
    sg_value bias =
        bias_of(rw, product, &map) ? sg_simple_map_constant(rw, &map) : sg_scalar(rw->b, type->dtype, 0);
    if (sg_builder_failed(rw->b)) return bias;
    return sg_broadcast(rw->b, sg_unbroadcast(rw->fresh, bias), SG_SHAPE(1, type->shape.dim[1]));
}

static void merge(sg_rewrite *rw, const sg_node *first) {
    fact *facts = rw->state;
    int count = 0;
    bool biased = false;
    for (const sg_node *node = first; node; node = facts[node->first_output].next_sibling) {
        count++;
        biased |= facts[node->first_output].bias != NULL;
    }
    sg_value *weights = sg_builder_scratch(rw->b, 2 * (size_t)count, sizeof *weights);
    if (!weights) return;
    sg_value *biases = weights + count;
    const sg_node *node = first;
    for (int i = 0; i < count; i++, node = facts[node->first_output].next_sibling) {
        weights[i] = rw->renamed[node->inputs[1]];
        biases[i] = bias_row(rw, node);
    }
    sg_value y = sg_matmul(rw->b, rw->renamed[first->inputs[0]], sg_concat(rw->b, weights, count, 1));
    if (biased) y = sg_add(rw->b, y, sg_concat(rw->b, biases, count, 1));
    int64_t column = 0;
    for (node = first; node; node = facts[node->first_output].next_sibling) {
        fact *product = &facts[node->first_output];
        int64_t width = sg_ir_type(rw->ir, node->first_output)->shape.dim[1];
        product->merged = true;
        product->slice = sg_slice_axis(rw->b, y, 1, column, width);
        column += width;
        if (!product->bias) continue;
        facts[product->bias->first_output].merged = true;
        facts[product->bias->first_output].slice = product->slice;
    }
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if (node->prim != SG_PRIM_MATMUL && node->prim != SG_PRIM_MAP) return false;
    const fact *facts = rw->state, *own = &facts[node->first_output];
    if (own->next_sibling && !own->merged) merge(rw, node);
    return own->merged && sg_replace(rw, node, own->slice);
}

const sg_rewriter sg_merge_matmuls = {"merge-matmuls",         SG_PRIM_BIT(SG_PRIM_MATMUL),
                                      .constants_first = true, .value_state = sizeof(fact),
                                      .prepare = prepare,      .replace = replace};
