/* The builder's views, assembly and indexing. */
#include "ir/emit.h"

static sg_value emit_view(sg_builder *b, sg_prim prim, sg_value x, sg_shape shape,
                          const sg_prim_attrs *attrs) {
    sg_node node = {prim, .input_count = 1, .inputs = &x};
    if (attrs) node.attrs = *attrs;
    return sg_emit(b, &node, &(sg_type){.shape = shape});
}

static bool has_shape(const sg_builder *b, sg_value x, const sg_shape *shape) {
    sg_shape own = sg_shape_of(b, x);
    return sg_shape_equal(&own, shape);
}

static bool accepts_rank(sg_builder *b, int rank) {
    if (rank < 0 || rank > SG_MAX_RANK)
        sg_builder_fail(b, SG_ERR_LIMIT, "rank %d is unknown or above the limit of %d", rank, SG_MAX_RANK);
    return !sg_builder_failed(b);
}

sg_value sg_reshape(sg_builder *b, sg_value x, sg_shape shape) {
    if (!sg_builder_accepts(b, &x, 1) || !accepts_rank(b, shape.rank)) return SG_NO_VALUE;
    for (int i = 0; i < shape.rank; i++) {
        if (shape.dim[i] != SG_UNKNOWN) continue;
        int64_t rest =
            sg_size_mul(sg_shape_product(&shape, 0, i), sg_shape_product(&shape, i + 1, shape.rank));
        if (rest > 0) shape.dim[i] = sg_count_of(b, x) / rest;
        if (rest == 0) shape.dim[i] = 0;
    }
    const sg_node *producer = sg_ir_producer(sg_builder_ir(b), x);
    if (has_shape(b, x, &shape)) return x;
    if (producer->prim == SG_PRIM_RESHAPE) x = producer->inputs[0];
    return has_shape(b, x, &shape) ? x : emit_view(b, SG_PRIM_RESHAPE, x, shape, NULL);
}

/* `shape` with its axes [at, at + removed) replaced by those of `inserted`. */
static sg_shape replace_axes(sg_builder *b, sg_shape shape, int at, int removed, sg_shape inserted) {
    if (!accepts_rank(b, shape.rank - removed + inserted.rank)) return SG_SCALAR_SHAPE;
    sg_shape result = shape;
    result.rank = at;
    for (int i = 0; i < inserted.rank; i++) result.dim[result.rank++] = inserted.dim[i];
    for (int i = at + removed; i < shape.rank; i++) result.dim[result.rank++] = shape.dim[i];
    return result;
}

sg_value sg_insert_axis(sg_builder *b, sg_value x, int axis) {
    axis = sg_builder_axis(b, axis, sg_rank_of(b, x) + 1);
    return sg_reshape(b, x, replace_axes(b, sg_shape_of(b, x), axis, 0, SG_SHAPE(1)));
}

sg_value sg_drop_axis(sg_builder *b, sg_value x, int axis) {
    axis = sg_builder_axis(b, axis, sg_rank_of(b, x));
    return sg_reshape(b, x, replace_axes(b, sg_shape_of(b, x), axis, 1, SG_SCALAR_SHAPE));
}

sg_value sg_permute(sg_builder *b, sg_value x, const int *order) {
    sg_prim_attrs attrs = {.permute = {{0}}};
    bool identity = true;
    for (int i = 0, rank = sg_rank_of(b, x); i < rank; i++) {
        attrs.permute.order[i] = sg_builder_axis(b, order[i], rank);
        identity &= attrs.permute.order[i] == i;
    }
    return identity && !sg_builder_failed(b) ? x : emit_view(b, SG_PRIM_PERMUTE, x, SG_SCALAR_SHAPE, &attrs);
}

sg_value sg_swap_axes(sg_builder *b, sg_value x, int first, int second) {
    int order[SG_MAX_RANK];
    first = sg_builder_axis(b, first, sg_rank_of(b, x));
    second = sg_builder_axis(b, second, sg_rank_of(b, x));
    for (int i = 0; i < SG_MAX_RANK; i++) order[i] = i == first ? second : i == second ? first : i;
    return sg_permute(b, x, order);
}

sg_value sg_move_axis(sg_builder *b, sg_value x, int from, int to) {
    int order[SG_MAX_RANK];
    from = sg_builder_axis(b, from, sg_rank_of(b, x));
    to = sg_builder_axis(b, to, sg_rank_of(b, x));
    for (int i = 0; i < SG_MAX_RANK; i++) {
        int among_others = i - (i > to);
        order[i] = i == to ? from : among_others + (among_others >= from);
    }
    return sg_permute(b, x, order);
}

static sg_shape with_rank(sg_shape shape, int rank) {
    sg_shape longer = {rank};
    int added = rank - shape.rank;
    for (int i = 0; i < rank; i++) longer.dim[i] = i < added ? 1 : shape.dim[i - added];
    return added > 0 ? longer : shape;
}

sg_value sg_broadcast(sg_builder *b, sg_value x, sg_shape shape) {
    if (!sg_builder_accepts(b, &x, 1) || !accepts_rank(b, shape.rank)) return SG_NO_VALUE;
    if (has_shape(b, x, &shape)) return x;
    sg_shape common = sg_common_shape(b, sg_shape_of(b, x), shape);
    if (!sg_shape_equal(&common, &shape))
        return emit_view(b, SG_PRIM_BROADCAST, x, shape, NULL); /* refused */
    x = sg_unbroadcast(sg_builder_ir(b), x);
    x = sg_reshape(b, x, with_rank(sg_shape_of(b, x), shape.rank));
    return has_shape(b, x, &shape) ? x : emit_view(b, SG_PRIM_BROADCAST, x, shape, NULL);
}

sg_value sg_along_axis(sg_builder *b, sg_value x, sg_value like, int axis) {
    sg_shape shape = with_rank(SG_SCALAR_SHAPE, sg_rank_of(b, like));
    shape.dim[sg_builder_axis(b, axis, shape.rank)] = sg_count_of(b, x);
    return sg_reshape(b, x, shape);
}

/* Fixes what does not matter, so that equal slices look equal and their offsets stay small. */
static sg_prim_attrs tidy_slice(const sg_slice_attrs *slice, const sg_shape *part) {
    sg_prim_attrs attrs = {.slice = {{0}}};
    for (int i = 0; i < part->rank; i++) {
        attrs.slice.begin[i] = part->dim[i] > 0 ? slice->begin[i] : 0;
        attrs.slice.step[i] = part->dim[i] > 1 ? slice->step[i] : 1;
    }
    return attrs;
}

static bool is_whole(const sg_builder *b, sg_value x, const sg_slice_attrs *slice, const sg_shape *part) {
    for (int i = 0; i < part->rank; i++)
        if (slice->begin[i] != 0 || slice->step[i] != 1) return false;
    return has_shape(b, x, part);
}

sg_value sg_slice(sg_builder *b, sg_value x, const sg_slice_attrs *slice, sg_shape result) {
    if (!accepts_rank(b, result.rank)) return SG_NO_VALUE;
    sg_prim_attrs attrs = tidy_slice(slice, &result);
    return is_whole(b, x, &attrs.slice, &result) ? x : emit_view(b, SG_PRIM_SLICE, x, result, &attrs);
}

sg_value sg_slice_axis(sg_builder *b, sg_value x, int axis, int64_t begin, int64_t count) {
    sg_shape shape = sg_shape_of(b, x);
    sg_slice_attrs slice = sg_whole_slice();
    axis = sg_builder_axis(b, axis, shape.rank);
    slice.begin[axis] = begin;
    shape.dim[axis] = count;
    return sg_slice(b, x, &slice, shape);
}

sg_value sg_reverse(sg_builder *b, sg_value x, sg_axes axes) {
    sg_shape shape = sg_shape_of(b, x);
    sg_slice_attrs slice = sg_whole_slice();
    for (int i = 0; i < shape.rank; i++) {
        if (!(axes & SG_AXIS(i))) continue;
        slice.begin[i] = shape.dim[i] - 1;
        slice.step[i] = -1;
    }
    return sg_slice(b, x, &slice, shape);
}

/* ---- Assembly ---- */

sg_value sg_pad(sg_builder *b, sg_value x, const int64_t *before, const int64_t *after, double value) {
    sg_shape shape = sg_shape_of(b, x);
    sg_prim_attrs attrs = {.pad.value = sg_number_from_double(value, sg_dtype_of(b, x))};
    for (int i = 0; i < shape.rank; i++) {
        attrs.pad.before[i] = before[i];
        shape.dim[i] = sg_size_add(shape.dim[i], sg_size_add(before[i], after[i]));
    }
    return has_shape(b, x, &shape) ? x : emit_view(b, SG_PRIM_PAD, x, shape, &attrs);
}

sg_value sg_concat(sg_builder *b, const sg_value *parts, int count, int axis) {
    if (count > 0) axis = sg_builder_axis(b, axis, sg_rank_of(b, parts[0]));
    if (count == 1 && !sg_builder_failed(b)) return parts[0];
    return sg_emit(
        b, &(sg_node){SG_PRIM_CONCAT, .input_count = count, .inputs = parts, .attrs.along = {axis}}, NULL);
}

sg_value sg_update(sg_builder *b, sg_value x, const sg_slice_attrs *slice, sg_value part) {
    sg_shape shape = sg_shape_of(b, part);
    sg_node node = {SG_PRIM_UPDATE, .input_count = 2, .inputs = (sg_value[]){x, part},
                    .attrs = tidy_slice(slice, &shape)};
    bool whole = is_whole(b, x, &node.attrs.slice, &shape) && sg_dtype_of(b, x) == sg_dtype_of(b, part);
    return whole ? part : sg_emit(b, &node, NULL);
}

/* ---- Indexing ---- */

static sg_value as_index(sg_builder *b, sg_value index) {
    sg_dtype dtype = sg_dtype_of(b, index);
    if (dtype == SG_UINT64)
        index = sg_binary(b, SG_FN_MIN, index, sg_literal(b, dtype, sg_dtype_highest(SG_INT64)));
    return dtype == SG_INT32 ? index : sg_cast(b, index, SG_INT64);
}

static sg_shape with_dim(sg_shape shape, int axis, int64_t dim) {
    shape.dim[axis] = dim;
    return shape;
}

sg_value sg_gather(sg_builder *b, sg_value x, sg_value index, int axis) {
    sg_shape data = sg_shape_of(b, x);
    axis = sg_builder_axis(b, axis, data.rank);
    sg_shape result = sg_common_shape(b, with_dim(data, axis, 1), sg_shape_of(b, index));
    if (result.rank != data.rank)
        sg_builder_fail(b, SG_ERR_INVALID, "the indices have more axes than the data");
    sg_value inputs[2];
    inputs[0] = sg_broadcast(b, x, with_dim(result, axis, data.dim[axis]));
    inputs[1] = sg_broadcast(b, as_index(b, index), result);
    return sg_emit(b, &(sg_node){SG_PRIM_GATHER, .input_count = 2, .inputs = inputs, .attrs.along = {axis}},
                   NULL);
}

sg_value sg_take(sg_builder *b, sg_value x, sg_value index, int axis) {
    axis = sg_builder_axis(b, axis, sg_rank_of(b, x));
    sg_shape result = replace_axes(b, sg_shape_of(b, x), axis, 1, sg_shape_of(b, index));
    return sg_reshape(b, sg_gather(b, x, sg_along_axis(b, as_index(b, index), x, axis), axis), result);
}

sg_value sg_scatter(sg_builder *b, sg_value x, sg_value index, sg_value update, int axis) {
    axis = sg_builder_axis(b, axis, sg_rank_of(b, x));
    sg_shape shape = sg_common_shape(b, sg_shape_of(b, index), sg_shape_of(b, update));
    shape = sg_common_shape(b, shape, with_dim(sg_shape_of(b, x), axis, 1));
    sg_value inputs[3] = {x};
    inputs[1] = sg_broadcast(b, as_index(b, index), shape);
    inputs[2] = sg_broadcast(b, update, shape);
    return sg_emit(b, &(sg_node){SG_PRIM_SCATTER, .input_count = 3, .inputs = inputs, .attrs.along = {axis}},
                   NULL);
}
