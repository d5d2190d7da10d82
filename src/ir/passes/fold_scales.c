/* Collapses a chain of constant scales and shifts into x * scale + shift, and moves the scale into the
 * weights if a layer produced x. That reorders floating-point arithmetic, so it is done only in float32 and
 * float64, with constants that are seen to be moderate, and never for a value that is about to be rounded to
 * an integer. */
#include <math.h>

#include "ir/passes/passes.h"
#include "ir/passes/rewrite.h"

static const double largest_gain = 0x1p40, largest_shift = 0x1p20;
/* (x - mean) * scale is exact where x * scale - mean * scale cancels, so the scaled shift must stay small. A
 * layer's result carries an error of that size anyway. */
static const double largest_scaled_shift = 0x1p10;

/* An old value as root * scale + shift. */
typedef struct chain {
    int length; /* in maps; 0 if the value ends no chain */
    sg_value root;
    sg_value scale, shift; /* new values, or SG_NO_VALUE */
    double gain;           /* bounds the product of any of the factors */
    double offset;         /* bounds the shift */
    bool gets_rounded;
} chain;

static bool rounds(const sg_expr *expr) {
    for (const sg_instruction *at = expr->at; at < expr->at + expr->count; at++)
        if ((at->fn >= SG_FN_FLOOR && at->fn <= SG_FN_RINT) || at->fn == SG_FN_MOD ||
            (at->fn == SG_FN_CAST && sg_dtype_is_integer(at->dtype)))
            return true;
    return false;
}

static void prepare(sg_rewrite *rw) {
    chain *chains = rw->state;
    for (int32_t n = rw->ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &rw->ir->nodes[n];
        if (!rw->live[n] || (node->prim != SG_PRIM_MAP && !sg_prim_is_view(node->prim))) continue;
        /* A scale in front of a curve, such as an activation, is no index arithmetic. */
        bool curved = node->expr.count && node->expr.at[node->expr.count - 1].fn >= SG_FN_RELU;
        if (!rounds(&node->expr) && (curved || !chains[node->first_output].gets_rounded)) continue;
        for (int i = 0; i < node->input_count; i++) chains[node->inputs[i]].gets_rounded = true;
    }
}

/* The largest size of the map's constant, or of its reciprocal; NaN or infinite if that is, or cannot be
 * seen. */
static double largest_term(const sg_ir *ir, const sg_simple_map *map) {
    const void *data = &map->literal;
    sg_dtype dtype = SG_FLOAT64;
    int64_t count = 1;
    if (map->constant != SG_NO_VALUE) {
        sg_value root = sg_view_root(ir, map->constant);
        count = sg_shape_count(&sg_ir_type(ir, root)->shape);
        if (sg_ir_producer(ir, root)->prim != SG_PRIM_CONSTANT || sg_is_large_weight(sg_ir_type(ir, root)))
            return INFINITY;
        data = sg_ir_producer(ir, root)->attrs.constant.data;
        dtype = sg_ir_type(ir, root)->dtype;
    }
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double size = fabs(sg_number_load(dtype, data, i).real);
        if (!isfinite(size)) return size;
        largest = fmax(largest, map->fn == SG_FN_DIV ? 1 / size : size);
    }
    return largest;
}

/* The layer whose weights can take the chain's scale, or NULL. */
static const sg_node *layer_of(const sg_rewrite *rw, const chain *c) {
    const sg_node *node = sg_ir_producer(rw->ir, c->root);
    bool weighted =
        node->prim == SG_PRIM_CONV || node->prim == SG_PRIM_DECONV || node->prim == SG_PRIM_MATMUL;
    return weighted && !node->expr.count && sg_sole_reader(rw, c->root) &&
                   sg_is_constant(rw->ir, node->inputs[1])
               ? node
               : NULL;
}

static bool is_per_channel(const sg_rewrite *rw, const sg_node *layer, sg_value factor) {
    if (factor == SG_NO_VALUE) return true;
    const sg_shape *shape = &sg_ir_type(rw->ir, sg_unbroadcast(rw->ir, factor))->shape;
    return sg_shape_count(shape) == shape->dim[layer->prim == SG_PRIM_MATMUL ? shape->rank - 1 : 1];
}

static sg_value scale_weights(sg_rewrite *rw, const sg_node *layer, sg_value scale) {
    sg_builder *b = rw->b;
    sg_value weights = rw->renamed[layer->inputs[1]];
    scale = sg_unbroadcast(rw->fresh, scale);
    if (layer->prim != SG_PRIM_DECONV || sg_count_of(b, scale) == 1)
        return sg_mul(b, weights, sg_along_axis(b, scale, weights, layer->prim == SG_PRIM_MATMUL ? -1 : 0));
    sg_shape shape = sg_shape_of(b, weights);
    int64_t groups = layer->attrs.conv.groups;
    weights = sg_reshape(b, weights, SG_SHAPE(groups, shape.dim[0] / groups, shape.dim[1], SG_UNKNOWN));
    return sg_reshape(b, sg_mul(b, weights, sg_reshape(b, scale, SG_SHAPE(groups, 1, shape.dim[1], 1))),
                      shape);
}

static bool can_extend(const sg_rewrite *rw, const chain *c, const sg_simple_map *map, double size) {
    if (map->fn == SG_FN_ADD || map->fn == SG_FN_SUB) return size <= largest_shift;
    const sg_node *layer = layer_of(rw, c);
    return c->gain * size <= largest_gain &&
           (layer ? is_per_channel(rw, layer, map->constant) : c->offset * size <= largest_scaled_shift);
}

/* fn(x, y), where an absent x stands for `neutral`. */
static sg_value combine(sg_builder *b, sg_fn fn, sg_value x, sg_value y, double neutral) {
    if (x == SG_NO_VALUE && (fn == SG_FN_ADD || fn == SG_FN_MUL)) return y;
    return sg_binary(b, fn, x == SG_NO_VALUE ? sg_scalar_like(b, y, neutral) : x, y);
}

static void apply_factor(sg_builder *b, chain *c, sg_fn fn, sg_value factor) {
    c->scale = combine(b, fn, c->scale, factor, 1);
    if (c->shift != SG_NO_VALUE) c->shift = sg_binary(b, fn, c->shift, factor);
}

static void extend(sg_rewrite *rw, chain *c, const sg_simple_map *map, double size) {
    sg_value constant = sg_simple_map_constant(rw, map);
    c->length++;
    if (map->fn == SG_FN_MUL || map->fn == SG_FN_DIV) {
        apply_factor(rw->b, c, map->fn, constant);
        c->gain *= fmax(size, 1);
        c->offset *= size;
        return;
    }
    c->offset += size;
    bool negates = map->fn == SG_FN_SUB && map->swapped;
    if (negates) apply_factor(rw->b, c, SG_FN_MUL, sg_scalar_like(rw->b, constant, -1));
    c->shift = combine(rw->b, negates ? SG_FN_ADD : map->fn, c->shift, constant, 0);
}

static bool emit_chain(sg_rewrite *rw, const sg_node *node, const chain *c) {
    const sg_node *layer = c->scale == SG_NO_VALUE ? NULL : layer_of(rw, c);
    if (!layer && c->length <= (c->scale != SG_NO_VALUE) + (c->shift != SG_NO_VALUE)) return false;
    if (sg_builder_failed(rw->b)) return true;
    sg_value y = rw->renamed[c->root];
    if (layer)
        y = sg_emit_with_inputs(rw, layer, rw->renamed[layer->inputs[0]], scale_weights(rw, layer, c->scale));
    else if (c->scale != SG_NO_VALUE)
        y = sg_mul(rw->b, y, c->scale);
    return sg_replace(rw, node, c->shift == SG_NO_VALUE ? y : sg_add(rw->b, y, c->shift));
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    chain *chains = rw->state;
    sg_simple_map map;
    if (!sg_match_simple_map(rw->ir, node, &map) || map.fn > SG_FN_DIV ||
        (map.fn == SG_FN_DIV && map.swapped))
        return false;
    const sg_type *type = sg_ir_type(rw->ir, node->first_output);
    if ((type->dtype != SG_FLOAT32 && type->dtype != SG_FLOAT64) || sg_shape_count(&type->shape) == 0 ||
        chains[node->first_output].gets_rounded)
        return false;
    double size = largest_term(rw->ir, &map);
    chain c = chains[map.variable];
    if (!c.length || !sg_sole_reader(rw, map.variable) || !can_extend(rw, &c, &map, size))
        c = (chain){0, map.variable, SG_NO_VALUE, SG_NO_VALUE, 1};
    if (!can_extend(rw, &c, &map, size)) return false;
    extend(rw, &c, &map, size);
    chains[node->first_output] = c;
    return emit_chain(rw, node, &c);
}

const sg_rewriter sg_fold_scales = {"fold-scales", SG_PRIM_BIT(SG_PRIM_MAP), .value_state = sizeof(chain),
                                    .prepare = prepare, .replace = replace};

/* conv(x * scale, w) becomes conv(x, w * scale). A shift stays, since the padding must not get it. */
static bool fold_input_scale(sg_rewrite *rw, const sg_node *node) {
    sg_simple_map map;
    if (node->prim != SG_PRIM_CONV || node->expr.count || !sg_is_constant(rw->ir, node->inputs[1]) ||
        !sg_sole_reader(rw, node->inputs[0]) ||
        !sg_match_simple_map(rw->ir, sg_ir_producer(rw->ir, node->inputs[0]), &map) ||
        (map.fn != SG_FN_MUL && (map.fn != SG_FN_DIV || map.swapped)))
        return false;
    sg_dtype dtype = sg_ir_type(rw->ir, map.variable)->dtype;
    bool moderate = largest_term(rw->ir, &map) <= largest_gain;
    if ((dtype != SG_FLOAT32 && dtype != SG_FLOAT64) || !moderate ||
        !is_per_channel(rw, node, map.constant) ||
        (map.constant != SG_NO_VALUE && node->attrs.conv.groups > 1))
        return false;
    sg_value scale = sg_simple_map_constant(rw, &map), weights = rw->renamed[node->inputs[1]];
    if (sg_builder_failed(rw->b)) return true;
    scale = sg_along_axis(rw->b, sg_unbroadcast(rw->fresh, scale), weights, 1);
    return sg_replace(
        rw, node,
        sg_emit_with_inputs(rw, node, rw->renamed[map.variable], sg_binary(rw->b, map.fn, weights, scale)));
}

const sg_rewriter sg_fold_input_scales = {"fold-input-scales", SG_PRIM_BIT(SG_PRIM_CONV),
                                          .replace = fold_input_scale};
