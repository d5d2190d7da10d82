/* A 1x1 convolution mixes channels, and resizing or averaging mixes pixels, so the two may change places. The
 * convolution moves to the side that has fewer pixels. */
#include "ir/passes/arrangement.h"
#include "ir/passes/rewrite.h"

enum {
    CHANNELS = 1,
    LEAST_POOLED_OUTPUTS = 16, /* to repay pooling the inputs, which may be more */
    LEAST_MOVED_INPUTS = 96,   /* to repay enlarging a result and adding it */
};

static const sg_shape *shape_of(const sg_ir *ir, sg_value value) {
    return &sg_ir_type(ir, value)->shape;
}

static bool has_padding(const sg_window *window) {
    for (int i = 0; i < window->rank; i++)
        if (window->pad_begin[i] || window->pad_end[i]) return true;
    return false;
}

static bool is_pointwise(const sg_ir *ir, const sg_node *node) {
    if (node->prim != SG_PRIM_CONV || node->expr.count) return false;
    const sg_window *window = &node->attrs.conv.window;
    for (int i = 0; i < window->rank; i++)
        if (window->size[i] != 1 || window->stride[i] != 1) return false;
    return node->attrs.conv.groups == 1 && !has_padding(window) && sg_is_constant(ir, node->inputs[1]) &&
           sg_ir_type(ir, node->first_output)->dtype == SG_FLOAT32 &&
           sg_shape_count(shape_of(ir, node->inputs[0])) > 0;
}

/* ---- In front of an average ---- */

static bool is_bias(const sg_ir *ir, const sg_node *node, sg_simple_map *map) {
    if (!sg_match_simple_map(ir, node, map) || map->fn != SG_FN_ADD) return false;
    if (map->constant == SG_NO_VALUE) return true;
    const sg_shape *shape = shape_of(ir, sg_unbroadcast(ir, map->constant));
    return sg_shape_product(shape, CHANNELS + 1, shape->rank) == 1;
}

static bool pool_first(sg_rewrite *rw, const sg_node *pool) {
    const sg_ir *ir = rw->ir;
    const sg_pool_attrs *attrs = &pool->attrs.pool;
    const sg_shape *pooled = shape_of(ir, pool->first_output);
    sg_value x = pool->inputs[0];
    if ((attrs->kind != SG_POOL_MEAN && attrs->kind != SG_POOL_MEAN_PADDED) || pool->expr.count ||
        has_padding(&attrs->window) || pooled->dim[CHANNELS] < LEAST_POOLED_OUTPUTS ||
        sg_shape_count(pooled) > sg_shape_count(shape_of(ir, x)) / 2 || !sg_sole_reader(rw, x))
        return false;
    sg_simple_map bias;
    bool has_bias = is_bias(ir, sg_ir_producer(ir, x), &bias);
    if (has_bias) x = bias.variable;
    const sg_node *conv = sg_ir_producer(ir, x);
    if (!is_pointwise(ir, conv) || !sg_sole_reader(rw, x)) return false;
    sg_value y = sg_pool(rw->b, rw->renamed[conv->inputs[0]], attrs);
    y = sg_emit_with_inputs(rw, conv, y, rw->renamed[conv->inputs[1]]);
    if (!has_bias || sg_builder_failed(rw->b)) return sg_replace(rw, pool, y);
    sg_value term = sg_simple_map_constant(rw, &bias);
    return sg_replace(rw, pool,
                      sg_builder_failed(rw->b) ? term : sg_add(rw->b, y, sg_unbroadcast(rw->fresh, term)));
}

/* ---- Behind an enlargement ---- */

/* The images that a convolution's input joins, or that input alone. */
typedef struct parts {
    const sg_value *values;
    int count;
    const int *order; /* optional: the permutation that puts their channels first */
} parts;

static parts parts_of(const sg_ir *ir, const sg_node *conv) {
    const sg_node *node = sg_ir_producer(ir, conv->inputs[0]);
    const int *order = node->prim == SG_PRIM_PERMUTE ? node->attrs.permute.order : NULL;
    if (order) node = sg_ir_producer(ir, node->inputs[0]);
    if (node->prim == SG_PRIM_CONCAT && node->attrs.along.axis == (order ? order[CHANNELS] : CHANNELS))
        return (parts){node->inputs, node->input_count, order};
    return (parts){conv->inputs, 1};
}

/* The bilinear resizing that an image is the result of, if it has at least twice the pixels; or NULL. */
static const sg_node *resizing_of(const sg_ir *ir, sg_value image) {
    sg_arrangement a = sg_arrangement_of(ir, image);
    const sg_node *node = sg_ir_producer(ir, a.base);
    bool is_unchanged = a.count == 1 && sg_shape_equal(&a.shape, shape_of(ir, a.base));
    return node->prim == SG_PRIM_RESAMPLE && is_unchanged &&
                   sg_shape_count(shape_of(ir, node->inputs[0])) <= sg_shape_count(&a.shape) / 2
               ? node
               : NULL;
}

/* Nearest neighbours are a broadcast, once the spatial axes are split where it repeats. */
static sg_value with_repeats_apart(sg_rewrite *rw, sg_value image) {
    sg_arrangement a = sg_arrangement_of(rw->fresh, image);
    sg_shape whole = a.shape;
    sg_arrangement_split(&a, 1, SG_MAX_RANK, &a.shape);
    if (a.shape.dim[0] != whole.dim[0] || a.shape.dim[CHANNELS] != whole.dim[CHANNELS]) return image;
    return sg_arrangement_emit(rw->b, &a);
}

/* The convolution of one part, computed before that is enlarged; or SG_NO_VALUE. */
static sg_value convolve_first(sg_rewrite *rw, const sg_node *conv, sg_value image, sg_value weights) {
    sg_builder *b = rw->b;
    const sg_shape *result = shape_of(rw->ir, conv->first_output);
    const sg_node *resizing = resizing_of(rw->fresh, image);
    if (resizing) {
        sg_resample_attrs attrs = resizing->attrs.resample;
        sg_value y = sg_emit_with_inputs(rw, conv, resizing->inputs[0], weights);
        return sg_resample(b, y, result->dim[2], result->dim[3], &attrs);
    }
    sg_value repeated = with_repeats_apart(rw, image);
    if (sg_builder_failed(b)) return SG_NO_VALUE;
    sg_value distinct = sg_unbroadcast(rw->fresh, repeated);
    sg_shape wide = sg_shape_of(b, repeated), narrow = sg_shape_of(b, distinct), small = *result;
    if (distinct == repeated || narrow.dim[0] != wide.dim[0] || narrow.dim[CHANNELS] != wide.dim[CHANNELS])
        return SG_NO_VALUE;
    small.dim[CHANNELS] = wide.dim[CHANNELS];
    for (int axis = CHANNELS + 1, own = axis; axis < small.rank; axis++) {
        small.dim[axis] = 1;
        for (int64_t left = result->dim[axis]; left > 1 && own < wide.rank; left /= wide.dim[own++])
            small.dim[axis] *= narrow.dim[own];
    }
    sg_value y = sg_emit_with_inputs(rw, conv, sg_reshape(b, distinct, small), weights);
    wide.dim[CHANNELS] = narrow.dim[CHANNELS] = result->dim[CHANNELS];
    return sg_reshape(b, sg_broadcast(b, sg_reshape(b, y, narrow), wide), *result);
}

static bool may_be_enlarged(const sg_ir *ir, sg_value x) {
    sg_arrangement a = sg_arrangement_of(ir, x);
    return sg_arrangement_repeats(&a) || sg_ir_producer(ir, a.base)->prim == SG_PRIM_RESAMPLE;
}

static sg_value sum_of(sg_builder *b, sg_value sum, sg_value term) {
    return sum == SG_NO_VALUE ? term : sg_add(b, sum, term);
}

/* The parts that stay are still one convolution. */
static bool enlarge_last(sg_rewrite *rw, const sg_node *conv) {
    sg_builder *b = rw->b;
    parts all = parts_of(rw->ir, conv);
    bool any = false;
    for (int i = 0; i < all.count; i++) any |= may_be_enlarged(rw->ir, all.values[i]);
    sg_value *images = any ? sg_builder_scratch(b, 2 * (size_t)all.count, sizeof *images) : NULL;
    if (!images) return false;
    sg_value *weights = images + all.count, sum = SG_NO_VALUE;
    int64_t outputs = shape_of(rw->ir, conv->first_output)->dim[CHANNELS], first = 0;
    int staying = 0;
    for (int i = 0; i < all.count; i++) {
        sg_value image = rw->renamed[all.values[i]];
        images[staying] = image = all.order ? sg_permute(b, image, all.order) : image;
        int64_t inputs = sg_dim_of(b, image, CHANNELS);
        weights[staying] = sg_slice_axis(b, rw->renamed[conv->inputs[1]], CHANNELS, first, inputs);
        first += inputs;
        if (sg_builder_failed(b)) return true;
        bool pays = all.count == 1 ? outputs <= inputs : inputs >= LEAST_MOVED_INPUTS;
        sg_value term = pays ? convolve_first(rw, conv, image, weights[staying]) : SG_NO_VALUE;
        if (term == SG_NO_VALUE)
            staying++;
        else
            sum = sum_of(b, sum, term);
    }
    if (staying == all.count) return false;
    if (staying > 0)
        sum = sg_add(b,
                     sg_emit_with_inputs(rw, conv, sg_concat(b, images, staying, CHANNELS),
                                         sg_concat(b, weights, staying, CHANNELS)),
                     sum);
    return sg_replace(rw, conv, sum);
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    return node->prim == SG_PRIM_POOL ? pool_first(rw, node)
                                      : is_pointwise(rw->ir, node) && enlarge_last(rw, node);
}

const sg_rewriter sg_shrink_convs = {"shrink-convs", SG_PRIM_BIT(SG_PRIM_CONV), .replace = replace};
