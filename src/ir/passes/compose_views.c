/* Shortens chains of views, and moves views from a map's operands to its result, where that brings the map
 * next to a producer that it can fuse with or lets it work on fewer elements. */
#include "ir/derive.h"
#include "ir/passes/arrangement.h"
#include "ir/passes/rewrite.h"

static bool reorders(const sg_node *node) {
    return node->prim == SG_PRIM_RESHAPE || node->prim == SG_PRIM_PERMUTE;
}

/* The state says, by value, whether something other than a map reads it, directly or through reordering
 * views. */
static void prepare(sg_rewrite *rw) {
    const sg_ir *ir = rw->ir;
    bool *escapes = rw->state;
    for (int32_t i = 0; i < ir->output_count; i++) escapes[ir->outputs[i]] = true;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        if (!rw->live[n] || node->prim == SG_PRIM_MAP || (reorders(node) && !escapes[node->first_output]))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != SG_NO_VALUE) escapes[node->inputs[i]] = true;
    }
}

static sg_value composed(sg_rewrite *rw, sg_value x) {
    if (sg_builder_failed(rw->b)) return x;
    sg_arrangement a = sg_arrangement_of(rw->fresh, x);
    return sg_arrangement_emit(rw->b, &a);
}

/* Slices move towards the data, where they merge and no longer part the other views. */
static sg_value slice_early(sg_rewrite *rw, sg_value x, sg_slice_attrs slice, sg_shape shape) {
    sg_node view = *sg_ir_producer(rw->fresh, x);
    if (!sg_prim_is_view(view.prim) || view.prim == SG_PRIM_RESHAPE) return sg_slice(rw->b, x, &slice, shape);
    sg_slice_attrs inner = slice;
    sg_shape part = shape;
    for (int i = 0; i < shape.rank; i++) {
        if (view.prim == SG_PRIM_SLICE) {
            inner.begin[i] = view.attrs.slice.begin[i] + slice.begin[i] * view.attrs.slice.step[i];
            inner.step[i] *= view.attrs.slice.step[i];
        } else if (view.prim == SG_PRIM_PERMUTE) {
            int axis = view.attrs.permute.order[i];
            inner.begin[axis] = slice.begin[i];
            inner.step[axis] = slice.step[i];
            part.dim[axis] = shape.dim[i];
        } else if (sg_dim_of(rw->b, view.inputs[0], i) == 1) {
            inner.begin[i] = 0;
            part.dim[i] = 1;
        }
    }
    /* A composed chain has each kind of view once, which bounds this recursion. */
    x = slice_early(rw, view.inputs[0], inner, part);
    return view.prim == SG_PRIM_PERMUTE ? sg_permute(rw->b, x, view.attrs.permute.order)
                                        : sg_broadcast(rw->b, x, shape);
}

static sg_value emit_map(sg_rewrite *rw, const sg_node *map, const sg_arrangement *operands,
                         const sg_shape *shape) {
    sg_value values[SG_MAX_OPERANDS];
    for (int i = 0; i < map->input_count; i++) {
        sg_arrangement operand = operands[i];
        operand.shape = *shape;
        values[i] = sg_arrangement_emit(rw->b, &operand);
    }
    return sg_map(rw->b, &map->expr, values, map->input_count, *shape);
}

static bool can_fuse_with(const sg_rewrite *rw, sg_value old, const sg_arrangement *operand) {
    const bool *escapes = rw->state;
    sg_prim prim = sg_ir_producer(rw->fresh, operand->base)->prim;
    return (prim == SG_PRIM_MAP || sg_prim_takes_epilogue(prim)) &&
           !sg_is_constant(rw->fresh, operand->base) && !sg_arrangement_repeats(operand) &&
           !escapes[sg_arrangement_of(rw->ir, old).base];
}

/* Computes the map in the shape of the latest producer that it could fuse with. */
static bool move_to_producer(sg_rewrite *rw, const sg_node *map, const sg_arrangement *operands) {
    int chosen = -1;
    for (int i = 0; i < map->input_count; i++)
        if (can_fuse_with(rw, map->inputs[i], &operands[i]) &&
            (chosen < 0 || operands[i].base > operands[chosen].base))
            chosen = i;
    if (chosen < 0 || operands[chosen].base == rw->renamed[map->inputs[chosen]]) return false;
    sg_arrangement view = operands[chosen], moved[SG_MAX_OPERANDS];
    sg_shape shape = sg_shape_of(rw->b, view.base);
    for (int i = 0; i < map->input_count; i++) {
        moved[i] = operands[i];
        if (!sg_arrangement_undo(&moved[i], &view, &shape) || !sg_arrangement_is_strided(&moved[i]))
            return false;
    }
    view.base = emit_map(rw, map, moved, &shape);
    return sg_replace(rw, map, sg_arrangement_emit(rw->b, &view));
}

/* An axis that merges repeated and distinct elements, like a mask's [B * H], has no stride until it is split.
 */
static bool split_merged_axes(sg_rewrite *rw, const sg_node *map, const sg_arrangement *operands) {
    const sg_shape *merged = &sg_ir_type(rw->ir, map->first_output)->shape;
    sg_shape shape = *merged;
    for (int i = 0; i < map->input_count; i++)
        if (sg_arrangement_repeats(&operands[i])) sg_arrangement_split(&operands[i], 1, SG_MAX_RANK, &shape);
    if (sg_shape_equal(&shape, merged)) return false;
    return sg_replace(rw, map, sg_reshape(rw->b, emit_map(rw, map, operands, &shape), *merged));
}

static bool replace_map(sg_rewrite *rw, const sg_node *map, const sg_shape *shape) {
    sg_arrangement operands[SG_MAX_OPERANDS];
    sg_value values[SG_MAX_OPERANDS];
    bool all_broadcast = true;
    for (int i = 0; i < map->input_count; i++) {
        values[i] = rw->renamed[map->inputs[i]];
        operands[i] = sg_arrangement_of(rw->fresh, values[i]);
        all_broadcast &= sg_unbroadcast(rw->fresh, values[i]) != values[i];
    }
    if (move_to_producer(rw, map, operands) || split_merged_axes(rw, map, operands)) return true;
    return all_broadcast && sg_replace(rw, map, sg_map(rw->b, &map->expr, values, map->input_count, *shape));
}

/* Whether a view of `x` is already as sg_arrangement_emit would write it. */
static bool is_composed(const sg_ir *ir, const sg_node *view, sg_value x) {
    const sg_node *source = sg_ir_producer(ir, x);
    if (view->prim == SG_PRIM_BROADCAST && source->prim == SG_PRIM_RESHAPE)
        source = sg_ir_producer(ir, source->inputs[0]);
    if (sg_prim_is_view(source->prim)) return false;
    if (view->prim != SG_PRIM_PERMUTE) return true;
    /* Axes of size 1 keep their places there. */
    const sg_shape *shape = &sg_ir_type(ir, x)->shape;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dim[i] == 1 && view->attrs.permute.order[i] != i) return false;
    return true;
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if ((node->prim != SG_PRIM_MAP && !sg_prim_is_view(node->prim)) || node->input_count == 0) return false;
    const sg_shape *shape = &sg_ir_type(rw->ir, node->first_output)->shape;
    if (sg_shape_count(shape) == 0) return false;
    if (node->prim == SG_PRIM_MAP) return replace_map(rw, node, shape);
    sg_value x = rw->renamed[node->inputs[0]];
    if (node->prim == SG_PRIM_SLICE)
        return sg_replace(rw, node, slice_early(rw, x, node->attrs.slice, *shape));
    if (is_composed(rw->fresh, node, x)) return false;
    sg_emit_copy(rw->b, rw->ir, node, rw->renamed);
    return sg_replace(rw, node, composed(rw, rw->renamed[node->first_output]));
}

const sg_rewriter sg_compose_views = {"compose-views", .value_state = sizeof(bool), .prepare = prepare,
                                      .replace = replace};
