/* Finds (x - mean) / sqrt(variance + epsilon) spelled out with sums, as exports from before LayerNorm have
 * it. Each matcher gives SG_NO_VALUE where it does not match, and passes that on. */
#include <math.h>

#include "ir/passes/rewrite.h"

/* Argument `arg` of a map that is one call of `fn` on operands. */
static sg_value argument_of(const sg_ir *ir, sg_value value, sg_fn fn, int arg) {
    if (value == SG_NO_VALUE) return SG_NO_VALUE;
    const sg_node *map = sg_ir_producer(ir, value);
    if (map->prim != SG_PRIM_MAP || map->expr.count != map->input_count + 1) return SG_NO_VALUE;
    const sg_instruction *at = map->expr.at, *call = &at[map->input_count];
    if (call->fn != fn || at[call->arg[arg]].fn != SG_FN_OPERAND) return SG_NO_VALUE;
    return map->inputs[at[call->arg[arg]].arg[0]];
}

/* The x of fn(x, literal), or if `swapped` of fn(literal, x). */
static sg_value beside_literal(const sg_ir *ir, sg_value value, sg_fn fn, bool swapped, double *literal) {
    sg_simple_map map;
    if (value == SG_NO_VALUE || !sg_match_simple_map(ir, sg_ir_producer(ir, value), &map) || map.fn != fn ||
        map.constant != SG_NO_VALUE || (map.swapped != swapped && fn != SG_FN_ADD))
        return SG_NO_VALUE;
    *literal = map.literal.real;
    return map.variable;
}

static sg_value beside(const sg_ir *ir, sg_value value, sg_fn fn, bool swapped, double wanted) {
    double literal = NAN;
    sg_value x = beside_literal(ir, value, fn, swapped, &literal);
    return literal == wanted ? x : SG_NO_VALUE;
}

static sg_value either(sg_value first, sg_value second) {
    return first != SG_NO_VALUE ? first : second;
}

static sg_value unbroadcast(const sg_ir *ir, sg_value value) {
    return value == SG_NO_VALUE ? value : sg_unbroadcast(ir, value);
}

/* What `value` is the mean of. */
static sg_value averaged(const sg_ir *ir, sg_value value, sg_axes *axes) {
    double count = NAN;
    sg_value sum = beside_literal(ir, value, SG_FN_DIV, false, &count);
    const sg_node *reduce = sum == SG_NO_VALUE ? NULL : sg_ir_producer(ir, sum);
    if (!reduce || reduce->prim != SG_PRIM_REDUCE || reduce->attrs.reduce.kind != SG_REDUCE_SUM ||
        reduce->expr.count)
        return SG_NO_VALUE;
    *axes = reduce->attrs.reduce.axes;
    double terms = (double)sg_shape_count(&sg_ir_type(ir, reduce->inputs[0])->shape);
    return count * (double)sg_shape_count(&sg_ir_type(ir, sum)->shape) == terms ? reduce->inputs[0]
                                                                                : SG_NO_VALUE;
}

static sg_value squared(const sg_ir *ir, sg_value value) {
    sg_value x = argument_of(ir, value, SG_FN_MUL, 0);
    return x != SG_NO_VALUE && x == argument_of(ir, value, SG_FN_MUL, 1)
               ? x
               : beside(ir, value, SG_FN_POW, false, 2);
}

static sg_value under_root(const sg_ir *ir, sg_value value) {
    return either(argument_of(ir, value, SG_FN_SQRT, 0), beside(ir, value, SG_FN_POW, false, 0.5));
}

/* `spread` should be the variance of `centered` plus epsilon. */
static bool replace_quotient(sg_rewrite *rw, const sg_node *node, sg_value centered, sg_value spread) {
    const sg_ir *ir = rw->ir;
    double epsilon = 0;
    sg_axes axes = 0, mean_axes = 0;
    sg_value variance = beside_literal(ir, spread, SG_FN_ADD, false, &epsilon);
    sg_value x = argument_of(ir, centered, SG_FN_SUB, 0),
             mean = unbroadcast(ir, argument_of(ir, centered, SG_FN_SUB, 1));
    if (x == SG_NO_VALUE || squared(ir, averaged(ir, variance, &axes)) != centered ||
        averaged(ir, mean, &mean_axes) != x || axes != mean_axes)
        return false;
    return sg_replace(rw, node, sg_normalize(rw->b, rw->renamed[x], axes, epsilon));
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    const sg_ir *ir = rw->ir;
    sg_value y = node->first_output;
    if (node->prim != SG_PRIM_MAP || !sg_dtype_is_float(sg_ir_type(ir, y)->dtype)) return false;
    for (int i = 0; i < 2; i++) {
        sg_value factor = unbroadcast(ir, argument_of(ir, y, SG_FN_MUL, i));
        sg_value spread = either(under_root(ir, beside(ir, factor, SG_FN_DIV, true, 1)),
                                 beside(ir, factor, SG_FN_POW, false, -0.5));
        if (replace_quotient(rw, node, argument_of(ir, y, SG_FN_MUL, 1 - i), spread)) return true;
    }
    sg_value divisor = unbroadcast(ir, argument_of(ir, y, SG_FN_DIV, 1));
    return replace_quotient(rw, node, argument_of(ir, y, SG_FN_DIV, 0), under_root(ir, divisor));
}

const sg_rewriter sg_find_normalize = {"fuse-maps", SG_PRIM_BIT(SG_PRIM_REDUCE), .replace = replace};
