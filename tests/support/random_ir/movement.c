/* Moves that only move elements. */
#include "generator.h"

static term with_axes(generator *g, term x) {
    return sg_rank_of(g->b, x.value) ? x : with_rank(g, x, 1);
}

static term fresh_like(generator *g, term x, sg_shape shape) {
    return fresh_term(g, sg_dtype_of(g->b, x.value), shape);
}

static sg_shape with_dim(const generator *g, term x, int axis, int64_t dim) {
    sg_shape shape = sg_shape_of(g->b, x.value);
    shape.dim[axis] = dim;
    return shape;
}

term move_reshape(generator *g, term x) {
    sg_shape shape = sg_shape_of(g->b, x.value);
    if (shape.rank < 2 || one_in(g, 2))
        return moved(x,
                     sg_reshape(g->b, x.value, draw_factors(g, sg_shape_count(&shape), (int)draw(g, 1, 5))));
    int64_t axis = draw(g, 1, shape.rank - 1);
    sg_shape pair = draw_factors(g, shape.dim[axis - 1] * shape.dim[axis], 2);
    shape.dim[axis - 1] = pair.dim[0];
    shape.dim[axis] = pair.dim[1];
    return moved(x, sg_reshape(g->b, x.value, shape));
}

term move_permute(generator *g, term x) {
    int order[SG_MAX_RANK] = {0};
    for (int i = 0; i < sg_rank_of(g->b, x.value); i++) {
        int64_t place = draw(g, 0, i);
        order[i] = order[place];
        order[place] = i;
    }
    return moved(x, sg_permute(g->b, x.value, order));
}

term move_broadcast(generator *g, term x) {
    if (sg_rank_of(g->b, x.value) > 4) x = with_rank(g, x, 3);
    int axis = (int)draw(g, 0, sg_rank_of(g->b, x.value));
    x.value = sg_insert_axis(g->b, x.value, axis);
    return moved(x, sg_broadcast(g->b, x.value, with_dim(g, x, axis, draw(g, 2, 4))));
}

static sg_slice_attrs draw_slice(generator *g, sg_shape *shape) {
    sg_slice_attrs slice = {{0}};
    for (int i = 0; i < shape->rank; i++) {
        int64_t size = shape->dim[i];
        slice.step[i] = 1;
        if (size == 0 || one_in(g, 2)) continue;
        int64_t skipped = draw(g, 0, (size - 1) / 2), step = one_in(g, 3) ? draw(g, 2, 3) : 1;
        int64_t most = sg_ceil_div(size - skipped, step);
        bool backwards = one_in(g, 4);
        slice.begin[i] = backwards ? size - 1 - skipped : skipped;
        slice.step[i] = backwards ? -step : step;
        shape->dim[i] = one_in(g, 30) ? 0 : draw(g, (most + 1) / 2, most);
    }
    return slice;
}

term move_slice(generator *g, term x) {
    sg_shape shape = sg_shape_of(g->b, x.value);
    sg_slice_attrs slice = draw_slice(g, &shape);
    return moved(x, sg_slice(g->b, x.value, &slice, shape));
}

term move_update(generator *g, term x) {
    sg_shape shape = sg_shape_of(g->b, x.value);
    sg_slice_attrs slice = draw_slice(g, &shape);
    term part = fresh_like(g, x, shape);
    return merged(x, part, sg_update(g->b, x.value, &slice, part.value));
}

term move_pad(generator *g, term x) {
    int64_t sides[2][SG_MAX_RANK] = {{0}};
    for (int i = 0; i < 2 * sg_rank_of(g->b, x.value); i++)
        sides[i % 2][i / 2] = one_in(g, 3) ? draw(g, 1, 2) : 0;
    return merged(x, (term){.bound = 1}, sg_pad(g->b, x.value, sides[0], sides[1], (double)draw(g, 0, 1)));
}

term move_concat(generator *g, term x) {
    x = with_axes(g, x);
    int axis = draw_axis(g, x), count = (int)draw(g, 2, 4), own = (int)draw(g, 0, count - 1);
    sg_value parts[4];
    term all = x;
    for (int i = 0; i < count; i++) {
        term part = x;
        if (i != own && !one_in(g, 4))
            part = one_in(g, 2) ? move_affine(g, x) : fresh_like(g, x, with_dim(g, x, axis, draw(g, 0, 3)));
        parts[i] = part.value;
        all = merged(all, part, SG_NO_VALUE);
    }
    return moved(all, sg_concat(g->b, parts, count, axis));
}

/* A loop over slices, unrolled; each may be joined with the first. */
term move_unrolled(generator *g, term x) {
    x = with_elements(g, with_axes(g, x));
    int axis = draw_axis(g, x), inner = draw_axis(g, x), outer = draw_axis(g, x), count = (int)draw(g, 2, 4);
    int64_t width = sg_dim_of(g->b, x.value, axis) / count;
    bool nested = one_in(g, 2), shuffled = one_in(g, 4);
    sg_value parts[4], first = sg_slice_axis(g->b, x.value, axis, 0, width);
    for (int i = 0; i < count; i++) {
        parts[i] = sg_slice_axis(g->b, x.value, axis, (shuffled ? draw(g, 0, count - 1) : i) * width, width);
        if (nested) parts[i] = sg_concat(g->b, (sg_value[]){parts[i], first}, 2, inner);
    }
    return moved(x, sg_concat(g->b, parts, count, outer));
}

/* Some are out of range. */
static sg_value draw_indices(generator *g, sg_shape shape) {
    return fresh_term(g, one_in(g, 2) ? SG_INT32 : draw_dtype(g), shape).value;
}

term move_gather(generator *g, term x) {
    x = with_elements(g, with_axes(g, x));
    int axis = draw_axis(g, x);
    int64_t count = draw(g, 0, 5);
    if (one_in(g, 2))
        return moved(x, sg_gather(g->b, x.value, draw_indices(g, with_dim(g, x, axis, count)), axis));
    return moved(x, sg_take(g->b, x.value, draw_indices(g, SG_SHAPE(count)), axis));
}

term move_scatter(generator *g, term x) {
    x = with_axes(g, x);
    int axis = draw_axis(g, x);
    sg_shape shape = with_dim(g, x, axis, draw(g, 0, 6));
    term update = fresh_like(g, x, shape);
    return merged(x, update, sg_scatter(g->b, x.value, draw_indices(g, shape), update.value, axis));
}
