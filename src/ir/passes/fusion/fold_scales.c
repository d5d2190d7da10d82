/* Moves the constant scales and shifts that follow a layer into its weights and one bias, and a scale in
 * front of a convolution into its weights. That reorders floating-point arithmetic, so it is done only in
 * float32 and float64, with constants that are seen to be harmless, and never for a value that is about to be
 * rounded to an integer. Without a layer nothing is reordered: the maps fuse as they are. */
#include <math.h>

#include "ir/passes/arrangement.h"
#include "ir/passes/passes.h"
#include "ir/passes/rewrite.h"

/* Beyond these factors and their reciprocals, the scaled weights or the unscaled inputs may leave the range
 * in which products are exact. */
static const double largest_gain = 0x1p40, largest_input_gain = 0x1p20;
/* (y - mean) * scale is exact where y * scale - mean * scale cancels. This bounds the error of a folded
 * shift, in units of roundoff: 8e-6 in float32. */
static const double largest_shift_error = 0x1p7;

/* One channel of a chain. `error` adds up the sizes of the shifts that were rounded on the way. */
typedef struct channel {
    double scale, shift, error;
} channel;

/* An old value as layer * scale + shift. */
typedef struct chain {
    const sg_node *layer;  /* NULL if the value ends no chain */
    int length;            /* in maps */
    sg_value scale, shift; /* new values, or SG_NO_VALUE */
    channel *channels;     /* one, while they are all alike */
    int64_t channel_count;
    bool gets_rounded;
} chain;

/* A map's constant, by channel. */
typedef struct terms {
    const void *data;
    sg_dtype dtype;
    int64_t count, stride;
} terms;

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

/* False unless the constant varies along the layer's channels alone, and its values can be seen. */
static bool read_terms(const sg_ir *ir, const sg_node *layer, const sg_simple_map *map, terms *t) {
    *t = (terms){&map->literal, SG_FLOAT64, 1, 0};
    if (map->constant == SG_NO_VALUE) return true;
    sg_value value = sg_unbroadcast(ir, map->constant);
    int axis = layer->prim == SG_PRIM_MATMUL ? sg_ir_type(ir, value)->shape.rank - 1 : 1;
    int64_t count = sg_shape_count(&sg_ir_type(ir, value)->shape), first = 0;
    if (count != sg_ir_type(ir, value)->shape.dim[axis]) return false;
    /* The layer may be one part of a concatenation. */
    const sg_node *slice = sg_ir_producer(ir, value);
    if (slice->prim == SG_PRIM_SLICE && slice->attrs.slice.step[axis] == 1) {
        first = slice->attrs.slice.begin[axis];
        value = slice->inputs[0];
    }
    sg_arrangement a = sg_arrangement_of(ir, value);
    const sg_node *source = sg_ir_producer(ir, a.base);
    const sg_type *type = sg_ir_type(ir, a.base);
    if (sg_shape_count(&a.shape) != a.shape.dim[axis] || a.count > 1 || source->prim != SG_PRIM_CONSTANT ||
        sg_is_large_weight(type))
        return false;
    int64_t stride = a.count ? a.at[0].stride : 0;
    *t = (terms){(const char *)source->attrs.constant.data +
                     first * stride * (int64_t)sg_dtype_size(type->dtype),
                 type->dtype, stride ? count : 1, stride};
    return true;
}

static double term_at(const terms *t, int64_t index) {
    return sg_number_load(t->dtype, t->data, index * t->stride).real;
}

/* Of the largest factor. Dead channels beside it may be tiny, and then count as zero like tiny weights. */
static bool is_moderate(double largest, double bound) {
    return largest == 0 || (largest >= 1 / bound && largest <= bound);
}

static double larger_size(double largest, double x) {
    return isnan(x) ? INFINITY : fmax(largest, fabs(x));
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

/* fn(x, y), where an absent x stands for `neutral`. */
static sg_value combine(sg_builder *b, sg_fn fn, sg_value x, sg_value y, double neutral) {
    if (x == SG_NO_VALUE && (fn == SG_FN_ADD || fn == SG_FN_MUL)) return y;
    return sg_binary(b, fn, x == SG_NO_VALUE ? sg_scalar_like(b, y, neutral) : x, y);
}

static void apply_factor(sg_builder *b, chain *c, sg_fn fn, sg_value factor) {
    c->scale = combine(b, fn, c->scale, factor, 1);
    if (c->shift != SG_NO_VALUE) c->shift = sg_binary(b, fn, c->shift, factor);
}

static void extend_channel(channel *c, const sg_simple_map *map, double term) {
    if (map->fn == SG_FN_MUL || map->fn == SG_FN_DIV) {
        double factor = map->fn == SG_FN_MUL ? term : 1 / term;
        *c = (channel){c->scale * factor, c->shift * factor, (c->error + fabs(c->shift)) * fabs(factor)};
        return;
    }
    if (map->fn == SG_FN_SUB && map->swapped) *c = (channel){-c->scale, -c->shift, c->error};
    bool rounded = c->shift != 0 && term != 0;
    c->shift += map->fn == SG_FN_SUB && !map->swapped ? -term : term;
    if (rounded) c->error += fabs(c->shift);
}

/* Gives the largest scale and error among the channels. */
static channel extend_channels(sg_builder *b, chain *c, const sg_simple_map *map, const terms *t) {
    if (t->count > c->channel_count) {
        channel alike = c->channel_count ? c->channels[0] : (channel){.scale = 1};
        c->channels = sg_builder_scratch(b, (size_t)t->count, sizeof *c->channels);
        c->channel_count = c->channels ? t->count : 0;
        for (int64_t i = 0; i < c->channel_count; i++) c->channels[i] = alike;
    }
    channel largest = {0};
    for (int64_t i = 0; i < c->channel_count; i++) {
        extend_channel(&c->channels[i], map, term_at(t, i));
        largest.scale = larger_size(largest.scale, c->channels[i].scale);
        largest.error = larger_size(largest.error, c->channels[i].error);
    }
    return largest;
}

static void extend_values(sg_rewrite *rw, chain *c, const sg_simple_map *map) {
    sg_value constant = sg_simple_map_constant(rw, map);
    c->length++;
    if (map->fn == SG_FN_MUL || map->fn == SG_FN_DIV) {
        apply_factor(rw->b, c, map->fn, constant);
        return;
    }
    bool negates = map->fn == SG_FN_SUB && map->swapped;
    if (negates) apply_factor(rw->b, c, SG_FN_MUL, sg_scalar_like(rw->b, constant, -1));
    c->shift = combine(rw->b, negates ? SG_FN_ADD : map->fn, c->shift, constant, 0);
}

static bool emit_chain(sg_rewrite *rw, const sg_node *node, const chain *c) {
    if (sg_builder_failed(rw->b)) return true;
    const sg_node *layer = c->layer;
    sg_value y = rw->renamed[layer->first_output];
    if (c->scale != SG_NO_VALUE)
        y = sg_emit_with_inputs(rw, layer, rw->renamed[layer->inputs[0]], scale_weights(rw, layer, c->scale));
    return sg_replace(rw, node, c->shift == SG_NO_VALUE ? y : sg_add(rw->b, y, c->shift));
}

static bool has_constant_weights(const sg_ir *ir, const sg_node *node) {
    bool weighted =
        node->prim == SG_PRIM_CONV || node->prim == SG_PRIM_DECONV || node->prim == SG_PRIM_MATMUL;
    return weighted && !node->expr.count && sg_is_constant(ir, node->inputs[1]);
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    chain *chains = rw->state;
    sg_simple_map map;
    if (!sg_match_simple_map(rw->ir, node, &map) || map.fn > SG_FN_DIV ||
        (map.fn == SG_FN_DIV && map.swapped) || !sg_sole_reader(rw, map.variable))
        return false;
    const sg_type *type = sg_ir_type(rw->ir, node->first_output);
    if ((type->dtype != SG_FLOAT32 && type->dtype != SG_FLOAT64) || sg_shape_count(&type->shape) == 0 ||
        chains[node->first_output].gets_rounded)
        return false;
    const sg_node *producer = sg_ir_producer(rw->ir, map.variable);
    chain c = has_constant_weights(rw->ir, producer) ? (chain){producer, 0, SG_NO_VALUE, SG_NO_VALUE}
                                                     : chains[map.variable];
    terms t;
    if (!c.layer || !read_terms(rw->ir, c.layer, &map, &t)) return false;
    channel largest = extend_channels(rw->b, &c, &map, &t);
    if (!is_moderate(largest.scale, largest_gain)) return false;
    extend_values(rw, &c, &map);
    /* A chain goes on where it is not safe yet, since a later scale may shrink its error. */
    chains[node->first_output] = c;
    bool saves_work = c.scale != SG_NO_VALUE || c.length > 1;
    return saves_work && largest.error <= largest_shift_error && emit_chain(rw, node, &c);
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
    terms t;
    if ((dtype != SG_FLOAT32 && dtype != SG_FLOAT64) || !read_terms(rw->ir, node, &map, &t) ||
        (map.constant != SG_NO_VALUE && node->attrs.conv.groups > 1))
        return false;
    /* Each channel counts here, since a tiny factor may be what tames a huge input. */
    for (int64_t i = 0; i < t.count; i++) {
        double factor = map.fn == SG_FN_MUL ? term_at(&t, i) : 1 / term_at(&t, i);
        if (!is_moderate(fabs(factor), largest_input_gain)) return false;
    }
    sg_value scale = sg_simple_map_constant(rw, &map), weights = rw->renamed[node->inputs[1]];
    if (sg_builder_failed(rw->b)) return true;
    scale = sg_along_axis(rw->b, sg_unbroadcast(rw->fresh, scale), weights, 1);
    return sg_replace(
        rw, node,
        sg_emit_with_inputs(rw, node, rw->renamed[map.variable], sg_binary(rw->b, map.fn, weights, scale)));
}

const sg_rewriter sg_fold_input_scales = {"fold-input-scales", SG_PRIM_BIT(SG_PRIM_CONV),
                                          .replace = fold_input_scale};
