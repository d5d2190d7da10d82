#include "ir/passes/arrangement.h"

#include <string.h>

typedef struct sg_factor factor;

/* False if there is no room. */
static bool append(sg_arrangement *a, factor inner) {
    if (inner.size == 1) return true;
    factor *last = a->count ? &a->at[a->count - 1] : NULL;
    if (last && last->stride == inner.stride * inner.size) {
        *last = (factor){last->size * inner.size, inner.stride};
        return true;
    }
    if (a->count == SG_MAX_RANK) return false;
    a->at[a->count++] = inner;
    return true;
}

static void split_factor(sg_arrangement *a, int at, int64_t inner) {
    memmove(&a->at[at + 1], &a->at[at], (size_t)(a->count++ - at) * sizeof a->at[0]);
    a->at[at] = (factor){a->at[at].size / inner, a->at[at].stride * inner};
    a->at[at + 1].size = inner;
}

/* The index from which the factors span `inner` elements, after splitting one if need be; else -1. */
static int cut(sg_arrangement *a, int64_t inner) {
    int at = a->count;
    for (; inner > 1; inner /= a->at[at].size) {
        int64_t size = a->at[--at].size;
        if (inner % size == 0) continue;
        if (size % inner != 0 || a->count == SG_MAX_RANK) return -1;
        split_factor(a, at, inner);
        return at + 1;
    }
    return at;
}

/* Cuts the factors into a group for each of the axes, starting at starts[i]. Where that fails, it cuts what
 * it can. */
static bool group(sg_arrangement *a, const sg_shape *axes, int *starts) {
    bool grouped = true;
    for (int i = 0; i <= axes->rank; i++) {
        starts[i] = cut(a, sg_shape_product(axes, i, axes->rank));
        grouped &= starts[i] >= 0;
    }
    return grouped;
}

/* Views the elements as `axes`, and puts axis order[i] at place i, stretched to sizes[i] if it had size 1. */
static bool rearrange(sg_arrangement *a, const sg_shape *axes, const int *order, const int64_t *sizes) {
    sg_arrangement old = *a;
    int starts[SG_MAX_RANK + 1];
    if (!group(&old, axes, starts)) return false;
    a->count = 0;
    bool fits = true;
    for (int i = 0; i < axes->rank; i++) {
        int axis = order ? order[i] : i;
        if (sizes && axes->dim[axis] == 1) fits &= append(a, (factor){sizes[i], 0});
        for (int k = starts[axis]; k < starts[axis + 1]; k++) fits &= append(a, old.at[k]);
    }
    return fits;
}

static sg_arrangement whole(const sg_ir *ir, sg_value x) {
    sg_arrangement a = {sg_ir_type(ir, x)->shape, x};
    append(&a, (factor){sg_shape_count(&a.shape), 1});
    return a;
}

sg_arrangement sg_arrangement_of(const sg_ir *ir, sg_value x) {
    const sg_node *chain[SG_LONGEST_VIEW_CHAIN];
    int length = 0;
    for (; length < SG_LONGEST_VIEW_CHAIN && sg_shape_count(&sg_ir_type(ir, x)->shape) > 0; length++) {
        chain[length] = sg_ir_producer(ir, x);
        if (!sg_prim_is_view(chain[length]->prim) || chain[length]->prim == SG_PRIM_SLICE) break;
        x = chain[length]->inputs[0];
    }
    sg_arrangement a = whole(ir, x);
    while (length-- > 0) {
        const sg_node *view = chain[length];
        const sg_shape *from = &sg_ir_type(ir, view->inputs[0])->shape,
                       *to = &sg_ir_type(ir, view->first_output)->shape;
        const int *order = view->prim == SG_PRIM_PERMUTE ? view->attrs.permute.order : NULL;
        if (view->prim != SG_PRIM_RESHAPE && !rearrange(&a, from, order, to->dim)) {
            a = whole(ir, view->inputs[0]);
            rearrange(&a, from, order, to->dim);
        }
        a.shape = *to;
    }
    return a;
}

/* One factor for each axis, unit axes included. */
static bool align_with_axes(sg_arrangement *a) {
    int starts[SG_MAX_RANK + 1];
    if (!group(a, &a->shape, starts)) return false;
    factor aligned[SG_MAX_RANK];
    for (int i = 0; i < a->shape.rank; i++) {
        if (starts[i + 1] - starts[i] > 1) return false;
        aligned[i] = starts[i + 1] > starts[i] ? a->at[starts[i]] : (factor){1, 0};
    }
    a->count = a->shape.rank;
    memcpy(a->at, aligned, (size_t)a->count * sizeof aligned[0]);
    return true;
}

bool sg_arrangement_is_strided(const sg_arrangement *a) {
    sg_arrangement copy = *a;
    return sg_shape_count(&a->shape) == 0 || align_with_axes(&copy);
}

bool sg_arrangement_repeats(const sg_arrangement *a) {
    for (int i = 0; i < a->count; i++)
        if (a->at[i].stride == 0) return true;
    return false;
}

/* A base need not lie in row-major order, so merging its axes may take a copy. Where the chain merges axes at
 * its end anyway, this leaves all merging to that one place. */
static void split_at_base_axes(sg_arrangement *a, const sg_shape *base) {
    for (int axis = 1; axis < base->rank; axis++) {
        int64_t edge = sg_shape_product(base, axis, base->rank);
        for (int i = 0; i < a->count && a->count < SG_MAX_RANK; i++) {
            int64_t stride = a->at[i].stride, span = stride * a->at[i].size;
            if (stride < edge && edge < span && edge % stride == 0 && span % edge == 0)
                split_factor(a, i, edge / stride);
        }
    }
}

/* places[i] is where factor i comes in the base. Those that repeat keep their places. */
static void find_places(const sg_arrangement *a, int *places) {
    int free_places[SG_MAX_RANK] = {0}, count = 0;
    for (int i = 0; i < a->count; i++)
        if (a->at[i].stride) free_places[count++] = i;
    for (int i = 0; i < a->count; i++) {
        int outer = 0;
        for (int k = 0; k < a->count; k++) outer += a->at[k].stride > a->at[i].stride;
        places[i] = a->at[i].stride ? free_places[outer] : i;
    }
}

sg_value sg_arrangement_emit(sg_builder *b, const sg_arrangement *a) {
    if (sg_shape_count(&a->shape) == 0) return sg_reshape(b, a->base, a->shape);
    sg_arrangement loops = *a;
    sg_shape base = sg_shape_of(b, a->base);
    if (!align_with_axes(&loops)) split_at_base_axes(&loops, &base);
    int places[SG_MAX_RANK] = {0};
    find_places(&loops, places);
    sg_shape stored = {loops.count}, shown = {loops.count};
    for (int i = 0; i < loops.count; i++) {
        shown.dim[i] = loops.at[i].size;
        stored.dim[places[i]] = loops.at[i].stride ? loops.at[i].size : 1;
    }
    return sg_reshape(b, sg_broadcast(b, sg_permute(b, sg_reshape(b, a->base, stored), places), shown),
                      a->shape);
}

bool sg_arrangement_undo(sg_arrangement *a, const sg_arrangement *view, const sg_shape *base_shape) {
    int places[SG_MAX_RANK], order[SG_MAX_RANK] = {0};
    find_places(view, places);
    sg_shape loops = {view->count};
    for (int i = 0; i < view->count; i++) {
        loops.dim[i] = view->at[i].size;
        order[places[i]] = i;
    }
    a->shape = *base_shape;
    return rearrange(a, &loops, order, NULL);
}

static void split_axis(sg_shape *shape, int64_t inner) {
    int axis = shape->rank - 1;
    while (axis >= 0 && inner % shape->dim[axis] == 0) inner /= shape->dim[axis--];
    if (axis < 0 || inner == 1 || shape->dim[axis] % inner != 0) return;
    memmove(&shape->dim[axis + 1], &shape->dim[axis], (size_t)(shape->rank++ - axis) * sizeof shape->dim[0]);
    shape->dim[axis] /= inner;
    shape->dim[axis + 1] = inner;
}

void sg_arrangement_split(const sg_arrangement *a, int64_t inner, int most_axes, sg_shape *outer) {
    int64_t span = 1;
    for (int i = a->count - 1; i > 0 && outer->rank < most_axes; i--) {
        span *= a->at[i].size;
        if (span % inner == 0) split_axis(outer, span / inner);
    }
}
