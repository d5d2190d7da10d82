#include "codegen/schedule/views.h"

#include <stdlib.h>

static bool moves_along(const sg_view *view, int axis) {
    return view->shape.dim[axis] > 1 && view->stride[axis] != 0;
}

static int alignment_of(const sg_need *need) {
    bool may_have_gaps = need->layout == SG_LAYOUT_UNIT_CHANNELS || need->layout == SG_LAYOUT_UNIT_LAST;
    return may_have_gaps && need->alignment > 1 ? need->alignment : 1;
}

sg_axis_order sg_with_innermost(int rank, int innermost, int alignment) {
    sg_axis_order arrangement = {.alignment = alignment};
    for (int i = 0; i < rank; i++)
        arrangement.order[i] = (uint8_t)(i == rank - 1 ? innermost : i + (i >= innermost));
    return arrangement;
}

sg_axis_order sg_row_major(int rank) {
    return sg_with_innermost(rank, rank - 1, 1);
}

sg_axis_order sg_axis_order_for(int rank, const sg_need *need) {
    bool channels = need->layout == SG_LAYOUT_CHANNELS_LAST || need->layout == SG_LAYOUT_UNIT_CHANNELS;
    return sg_with_innermost(rank, channels && rank > 1 ? 1 : rank - 1, alignment_of(need));
}

sg_axis_order sg_axis_order_of(const sg_view *view) {
    sg_axis_order arrangement = sg_row_major(view->shape.rank);
    uint8_t *order = arrangement.order;
    for (int i = 0; i < view->shape.rank; i++) {
        for (int j = i + 1; j < view->shape.rank && moves_along(view, i); j++) {
            if (!moves_along(view, j) || llabs(view->stride[order[j]]) <= llabs(view->stride[order[i]]))
                continue;
            uint8_t outer = order[j];
            order[j] = order[i];
            order[i] = outer;
        }
    }
    return arrangement;
}

sg_view sg_view_arranged(const sg_shape *shape, sg_dtype dtype, const sg_axis_order *arrangement) {
    sg_view view = {.buffer = SG_NO_BUFFER, .value = SG_NO_VALUE, .dtype = dtype, .shape = *shape};
    bool empty = sg_shape_count(shape) == 0;
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        int axis = arrangement->order[i];
        view.stride[axis] = stride;
        stride = sg_round_up(stride * (empty ? 1 : shape->dim[axis]), arrangement->alignment);
    }
    return view;
}

sg_view sg_view_row_major(const sg_type *type) {
    sg_axis_order arrangement = sg_row_major(type->shape.rank);
    return sg_view_arranged(&type->shape, type->dtype, &arrangement);
}

sg_view sg_view_slice(const sg_view *whole, const sg_slice_attrs *slice, const sg_shape *shape) {
    sg_view part = *whole;
    part.value = SG_NO_VALUE;
    part.shape = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        part.offset += slice->begin[axis] * whole->stride[axis];
        if (shape->dim[axis] > 1) part.stride[axis] *= slice->step[axis];
    }
    return part;
}

/* Maps the old axes onto the new ones, innermost first. Two old axes merge only if they are contiguous.
 */
static bool reshape(const sg_view *from, sg_view *to) {
    int old_axis = from->shape.rank;
    int64_t undealt = 1, stride = 1;
    for (int axis = to->shape.rank - 1; axis >= 0; axis--) {
        int64_t dim = to->shape.dim[axis];
        while (undealt % dim != 0) {
            old_axis--;
            if (from->shape.dim[old_axis] == 1) continue;
            if (undealt == 1) stride = from->stride[old_axis];
            if (from->stride[old_axis] != stride * undealt) return false;
            undealt *= from->shape.dim[old_axis];
        }
        to->stride[axis] = stride;
        stride *= dim;
        undealt /= dim;
    }
    return true;
}

bool sg_view_forward(const sg_ir *ir, const sg_node *node, const sg_view *input, sg_view *result) {
    sg_view view = *input;
    view.shape = sg_ir_type(ir, node->first_output)->shape;
    switch (node->prim) {
    case SG_PRIM_PERMUTE:
        for (int axis = 0; axis < view.shape.rank; axis++)
            view.stride[axis] = input->stride[node->attrs.permute.order[axis]];
        break;
    case SG_PRIM_BROADCAST:
        for (int axis = 0; axis < view.shape.rank; axis++)
            if (view.shape.dim[axis] != input->shape.dim[axis]) view.stride[axis] = 0;
        break;
    case SG_PRIM_SLICE: view = sg_view_slice(input, &node->attrs.slice, &view.shape); break;
    default:
        if (!reshape(input, &view)) return false;
    }
    *result = view;
    return true;
}

bool sg_view_backward(const sg_ir *ir, const sg_node *node, const sg_view *result, sg_view *input) {
    sg_view view = *result;
    view.shape = sg_ir_type(ir, node->inputs[0])->shape;
    if (node->prim == SG_PRIM_PERMUTE) {
        for (int axis = 0; axis < view.shape.rank; axis++)
            view.stride[node->attrs.permute.order[axis]] = result->stride[axis];
    } else if (node->prim != SG_PRIM_RESHAPE || !reshape(result, &view)) {
        return false;
    }
    *input = view;
    return true;
}

static bool lies_as(const sg_view *view, const sg_axis_order *arrangement) {
    sg_view dense = sg_view_arranged(&view->shape, view->dtype, arrangement);
    dense.offset = view->offset;
    return sg_views_congruent(view, &dense);
}

static bool has_unit_axis(const sg_view *view, int unit, int alignment) {
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int64_t stride = view->stride[axis];
        if (view->shape.dim[axis] == 1) continue;
        if (axis == unit ? stride != 1 : stride < 0 || stride % alignment != 0) return false;
    }
    return view->offset % alignment == 0;
}

bool sg_view_meets(const sg_view *view, const sg_need *need) {
    if (need->dtype != SG_DTYPE_UNKNOWN && need->dtype != view->dtype) return false;
    if (need->layout == SG_LAYOUT_STRIDED || sg_shape_count(&view->shape) == 0) return true;
    int rank = view->shape.rank;
    sg_axis_order plain =
        need->layout == SG_LAYOUT_DENSE ? sg_axis_order_of(view) : sg_axis_order_for(rank, need);
    if (need->layout == SG_LAYOUT_DENSE || need->layout == SG_LAYOUT_ROW_MAJOR ||
        need->layout == SG_LAYOUT_CHANNELS_LAST)
        return lies_as(view, &plain);
    return has_unit_axis(view, rank > 0 ? plain.order[rank - 1] : 0, plain.alignment);
}

void sg_view_tidy(sg_view *view, const sg_need *need) {
    if (need->layout == SG_LAYOUT_STRIDED || need->layout == SG_LAYOUT_DENSE) return;
    int rank = view->shape.rank;
    sg_axis_order plain = sg_axis_order_for(rank, need);
    int64_t extent = 1;
    for (int i = rank - 1; i >= 0; i--) {
        int axis = plain.order[i];
        if (view->shape.dim[axis] == 1) view->stride[axis] = extent;
        extent = sg_round_up(sg_max(extent, view->stride[axis] * view->shape.dim[axis]), plain.alignment);
    }
}

bool sg_views_congruent(const sg_view *a, const sg_view *b) {
    if (a->offset != b->offset || sg_dtype_size(a->dtype) != sg_dtype_size(b->dtype) ||
        !sg_shape_equal(&a->shape, &b->shape))
        return false;
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (a->shape.dim[axis] > 1 && a->stride[axis] != b->stride[axis]) return false;
    return true;
}

int64_t sg_view_distinct_count(const sg_view *view) {
    if (sg_shape_count(&view->shape) == 0) return 0;
    int64_t count = 1;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (moves_along(view, axis)) count *= view->shape.dim[axis];
    return count;
}

/* The axes longer than 1, by falling stride. */
static int long_axes(const sg_view *view, int *axes) {
    int count = 0;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->shape.dim[axis] == 1) continue;
        int at = count++;
        for (; at > 0 && llabs(view->stride[axes[at - 1]]) < llabs(view->stride[axis]); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

void sg_views_simplify(sg_view *views, int count) {
    if (count == 0) return;
    int axes[SG_MAX_RANK];
    int axis_count = long_axes(&views[0], axes);
    bool joins_previous[SG_MAX_RANK] = {false};
    for (int i = 1; i < axis_count; i++) {
        joins_previous[i] = true;
        for (const sg_view *view = views; view < views + count; view++)
            joins_previous[i] &=
                view->stride[axes[i - 1]] == view->stride[axes[i]] * view->shape.dim[axes[i]];
    }
    for (sg_view *view = views; view < views + count; view++) {
        const sg_view old = *view;
        view->shape = SG_SHAPE(1);
        view->stride[0] = 1;
        for (int i = 0; i < axis_count; i++) {
            if (i > 0 && !joins_previous[i]) view->shape.dim[view->shape.rank++] = 1;
            view->shape.dim[view->shape.rank - 1] *= old.shape.dim[axes[i]];
            view->stride[view->shape.rank - 1] = old.stride[axes[i]];
        }
    }
}
