/* An unrolled recurrent layer multiplies each time step of its input by the same weights, and waits for them
 * each time. Such products become one product of the whole input, and slices of it. */
#include "ir/passes/rewrite.h"

enum { MOST_ROWS = 64 }; /* more repay reading the weights, and their results need not all be kept */

/* By constant matrix. */
typedef struct fact {
    const sg_node *first_slice; /* it and the others that count cut one tensor */
    int64_t elements;           /* of those slices */
    bool is_emitted;
    sg_value product;
} fact;

/* The slice of whole rows that a product of few rows reads, or NULL. */
static const sg_node *slice_of(const sg_ir *ir, const sg_node *node) {
    if (node->prim != SG_PRIM_MATMUL || node->expr.count) return NULL;
    const sg_shape *x = &sg_ir_type(ir, node->inputs[0])->shape;
    if (x->rank != 2 || x->dim[0] > MOST_ROWS || sg_shape_count(x) == 0 ||
        sg_is_constant(ir, node->inputs[0]) || !sg_is_constant(ir, node->inputs[1]))
        return NULL;
    const sg_node *slice = sg_ir_producer(ir, node->inputs[0]);
    if (slice->prim == SG_PRIM_RESHAPE) slice = sg_ir_producer(ir, slice->inputs[0]);
    if (slice->prim != SG_PRIM_SLICE) return NULL;
    int last = sg_ir_type(ir, slice->first_output)->shape.rank - 1;
    return last > 0 && sg_ir_dim_from_end(ir, slice->inputs[0], 1) == x->dim[1] &&
                   sg_ir_dim_from_end(ir, slice->first_output, 1) == x->dim[1] &&
                   slice->attrs.slice.step[last] == 1
               ? slice
               : NULL;
}

static void prepare(sg_rewrite *rw) {
    const sg_ir *ir = rw->ir;
    for (int32_t n = 0; n < ir->node_count; n++) {
        const sg_node *slice = rw->live[n] ? slice_of(ir, &ir->nodes[n]) : NULL;
        if (!slice) continue;
        fact *weights = (fact *)rw->state + ir->nodes[n].inputs[1];
        if (!weights->first_slice) weights->first_slice = slice;
        if (weights->first_slice->inputs[0] == slice->inputs[0])
            weights->elements += sg_shape_count(&sg_ir_type(ir, slice->first_output)->shape);
    }
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    const sg_ir *ir = rw->ir;
    const sg_node *slice = slice_of(ir, node);
    if (!slice) return false;
    fact *weights = (fact *)rw->state + node->inputs[1];
    sg_value whole = slice->inputs[0];
    int64_t count = sg_shape_count(&sg_ir_type(ir, whole)->shape);
    sg_shape part = sg_ir_type(ir, slice->first_output)->shape;
    if (weights->first_slice->inputs[0] != whole || weights->elements < count ||
        sg_shape_count(&part) == count)
        return false;
    if (!weights->is_emitted)
        weights->product = sg_matmul(rw->b, rw->renamed[whole], rw->renamed[node->inputs[1]]);
    weights->is_emitted = true;
    const sg_shape *result = &sg_ir_type(ir, node->first_output)->shape;
    part.dim[part.rank - 1] = result->dim[1];
    return sg_replace(
        rw, node, sg_reshape(rw->b, sg_slice(rw->b, weights->product, &slice->attrs.slice, part), *result));
}

const sg_rewriter sg_batch_matmuls = {"merge-matmuls", SG_PRIM_BIT(SG_PRIM_SLICE),
                                      .value_state = sizeof(fact), .prepare = prepare, .replace = replace};
