#include "ops/common/reduce.h"

sg_axes sg_reduced_axes(const sg_reduced *reduced, int rank) {
    if (reduced->axis.count < 0) return SG_ALL_AXES(rank);
    sg_axes listed = sg_axes_of(reduced->axis, rank);
    return reduced->exclude ? SG_ALL_AXES(rank) & ~listed : listed;
}

static void reduced_rank(sg_infer *in, const sg_reduced *r, sg_port result) {
    int rank = sg_known_rank(in, result);
    if (r->keepdims)
        sg_same_rank(in, SG_IN(0), result);
    else if (r->axis.count < 0)
        sg_has_shape(in, result, r->never_scalar ? SG_SHAPE(1) : SG_SCALAR_SHAPE);
    else if (r->exclude)
        sg_has_rank(in, result, r->axis.count);
    else if (rank > r->never_scalar || (rank >= 0 && !r->never_scalar) || sg_known_dim(in, result, 0) > 1)
        sg_has_rank(in, SG_IN(0), rank + r->axis.count);
}

void sg_infer_reduced(sg_infer *in, const sg_reduced *reduced, sg_port result) {
    reduced_rank(in, reduced, result);
    int rank = sg_known_rank(in, SG_IN(0));
    if (reduced->axis.count > 0) sg_resolve_axes(in, reduced->axis, rank);
    if (rank < 0 || sg_rejected(in)) return;
    sg_axes axes = sg_reduced_axes(reduced, rank);
    if (reduced->keepdims) {
        sg_same_dims_except(in, SG_IN(0), result, axes);
        for (int i = 0; i < rank; i++)
            if (axes & SG_AXIS(i)) sg_has_dim(in, result, i, 1);
    } else if (reduced->never_scalar && axes == SG_ALL_AXES(rank)) {
        sg_has_shape(in, result, SG_SHAPE(1));
    } else {
        sg_lacks_axes(in, SG_IN(0), result, axes);
    }
}

void sg_reduces_something(sg_infer *in, const sg_reduced *reduced) {
    sg_shape shape = sg_known_shape(in, SG_IN(0));
    for (int i = 0; i < shape.rank && !sg_rejected(in); i++)
        if (shape.dim[i] == 0 && (sg_reduced_axes(reduced, shape.rank) & SG_AXIS(i)))
            sg_reject(in, "axis %d is empty, so it has no extreme", i);
}

sg_value sg_extreme_position(sg_builder *b, sg_reduction kind, sg_value x, int64_t axis) {
    if (axis != SG_NONE) return sg_arg_reduce(b, kind, x, (int)axis);
    return sg_arg_reduce(b, kind, sg_reshape(b, x, SG_SHAPE(sg_count_of(b, x))), 0);
}
