#include "ops/common/assemble.h"

int sg_unpromoted_axis(sg_promotion promotion, int rank, int axis) {
    if (rank == 1) axis -= promotion.vector_axis;
    return axis >= 0 && axis < rank ? axis : SG_UNKNOWN;
}

void sg_sum_of_parts(sg_infer *in, sg_port whole, int count, int axis, sg_promotion promotion) {
    sg_symbols *s = sg_symbols_of(in);
    bool joins = whole == SG_OUT(0);
    int unknown_count = 0;
    sg_port unknown = whole;
    sg_dim sum = SG_DIM(0), total = sg_get_dim(in, whole, axis);
    for (int i = 0; i < count; i++) {
        sg_port part = joins ? SG_IN(i) : SG_OUT(i);
        int rank = sg_known_rank(in, part), own_axis = sg_unpromoted_axis(promotion, rank, axis);
        sg_dim size = rank >= 0 && own_axis < 0 ? SG_DIM(1) : sg_get_dim(in, part, own_axis);
        if (sg_dim_known(size)) {
            sum = sg_dim_add(s, sum, size);
        } else {
            unknown = part;
            unknown_count++;
        }
    }
    if (unknown_count == 0)
        sg_set_dim(in, whole, axis, sum);
    else if (sg_dim_surely_less(s, total, sum))
        sg_reject(in, "the parts add up to at least %s on axis %d, but the whole has size %s",
                  sg_dim_text(sum).chars, axis, sg_dim_text(total).chars);
    sg_dim rest = unknown_count == 1 ? sg_dim_sub(s, total, sum) : SG_UNKNOWN_DIM;
    if (!sg_dim_known(rest)) return;
    if (sg_dim_surely_differs(s, rest, SG_DIM(1))) sg_same_rank(in, whole, unknown);
    sg_set_dim(in, unknown, sg_unpromoted_axis(promotion, sg_known_rank(in, unknown), axis), rest);
}

void sg_infer_concat(sg_infer *in, int count, int64_t axis) {
    for (int i = 0; i < 2 * count; i++) sg_same_dtype(in, SG_IN(i % count), SG_OUT(0));
    for (int i = 0; i < count; i++) sg_same_rank(in, SG_IN(i), SG_OUT(0));
    int along = sg_resolve_axis(in, axis, sg_known_rank(in, SG_OUT(0)));
    if (along < 0) return;
    /* The first round gathers every input's facts in the output, and the second hands them back. */
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < count; i++) sg_same_dims_except(in, SG_IN(i), SG_OUT(0), SG_AXIS(along));
    sg_sum_of_parts(in, SG_OUT(0), count, along, (sg_promotion){0});
}

void sg_infer_stack(sg_infer *in, int64_t axis) {
    int count = sg_input_count(in), rank = SG_UNKNOWN;
    sg_one_dtype(in);
    for (int i = 0; i < count; i++) rank = sg_rank_exceeds(in, SG_OUT(0), SG_IN(i), 1);
    int along = sg_resolve_axis(in, axis, rank);
    if (along < 0) return;
    sg_has_dim(in, SG_OUT(0), along, count);
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < count; i++) sg_lacks_axes(in, SG_OUT(0), SG_IN(i), SG_AXIS(along));
}

sg_value sg_stack(sg_builder *b, const sg_value *parts, int count, int axis) {
    sg_value *layers = sg_builder_scratch(b, (size_t)count, sizeof *layers);
    if (!layers) return SG_NO_VALUE;
    axis = sg_wrap_axis(axis, sg_rank_of(b, parts[0]) + 1);
    for (int i = 0; i < count; i++) layers[i] = sg_insert_axis(b, parts[i], axis);
    return sg_concat(b, layers, count, axis);
}

/* The `count` positions that go before x or after it, for a count below its size. */
static sg_value border_of(sg_builder *b, sg_value x, int axis, int64_t count, bool goes_after,
                          sg_border border) {
    sg_shape shape = sg_shape_of(b, x), edge = shape;
    int64_t size = shape.dim[axis], skipped = border == SG_BORDER_REFLECT;
    sg_slice_attrs slice = sg_whole_slice();
    shape.dim[axis] = count;
    edge.dim[axis] = 1;
    if (border == SG_BORDER_EDGE) {
        slice.begin[axis] = goes_after ? size - 1 : 0;
        return sg_broadcast(b, sg_slice(b, x, &slice, edge), shape);
    }
    if (border == SG_BORDER_WRAP) {
        slice.begin[axis] = goes_after ? 0 : size - count;
    } else {
        slice.begin[axis] = goes_after ? size - 1 - skipped : count - 1 + skipped;
        slice.step[axis] = -1;
    }
    return sg_slice(b, x, &slice, shape);
}

sg_value sg_extend(sg_builder *b, sg_value x, const int64_t *before, const int64_t *after, sg_border border) {
    sg_shape shape = sg_shape_of(b, x);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!before[axis] && !after[axis]) continue;
        int64_t size = shape.dim[axis];
        if (size == 0)
            sg_builder_fail(b, SG_ERR_INVALID, "axis %d is empty, so it has no edge to pad with", axis);
        /* x's producer can write straight into a concatenation. */
        if (sg_max(before[axis], after[axis]) < size && sg_min(before[axis], after[axis]) >= 0) {
            sg_value parts[] = {before[axis] ? border_of(b, x, axis, before[axis], false, border) : x, x,
                                after[axis] ? border_of(b, x, axis, after[axis], true, border) : x};
            x = sg_concat(b, parts + !before[axis], 1 + !!before[axis] + !!after[axis], axis);
            continue;
        }
        sg_value at =
            sg_sub(b, sg_iota(b, SG_INT64, before[axis] + size + after[axis]), sg_int64(b, before[axis]));
        if (border == SG_BORDER_WRAP) {
            at = sg_binary(b, SG_FN_MOD, at, sg_int64(b, size));
        } else if (border != SG_BORDER_EDGE && size > 1) {
            bool repeats_edge = border == SG_BORDER_SYMMETRIC;
            int64_t period = 2 * (size - !repeats_edge);
            at = sg_binary(b, SG_FN_MOD, at, sg_int64(b, period));
            at = sg_binary(b, SG_FN_MIN, at, sg_sub(b, sg_int64(b, period - repeats_edge), at));
        }
        x = sg_take(b, x, at, axis);
    }
    return x;
}
