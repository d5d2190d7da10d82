#include "ops/mxnet/layers.h"

#include <inttypes.h>
#include <stdio.h>

sg_layout_axes sg_axes_of_layout(int layout, int spatial_rank) {
    if (layout >= SG_MAX_SPATIAL) return (sg_layout_axes){.channel = spatial_rank + 1, .spatial = 1};
    return (sg_layout_axes){.channel = 1, .spatial = 2};
}

bool sg_layout_fits(sg_infer *in, int layout, int spatial_rank) {
    if (spatial_rank < 1 || spatial_rank > SG_MAX_SPATIAL)
        sg_reject(in, "there must be 1 to 3 spatial axes, not %d", (int)sg_max(spatial_rank, 0));
    else if (layout >= 0 && layout % SG_MAX_SPATIAL + 1 != spatial_rank)
        sg_reject(in, "the layout has %d spatial axes, not %d", layout % SG_MAX_SPATIAL + 1, spatial_rank);
    return !sg_rejected(in);
}

int64_t sg_item_or(sg_ints list, int index, int64_t fallback) {
    return index < list.count ? list.at[index] : fallback;
}

void sg_one_float_dtype(sg_infer *in) {
    sg_one_dtype(in);
    sg_float_only(in, SG_IN(0));
}

void sg_infer_float_map(sg_infer *in, const void *attrs) {
    sg_infer_like_input(in, attrs);
    sg_float_only(in, SG_IN(0));
}

void sg_one_axis_fewer(sg_infer *in, sg_port larger, int64_t axis, sg_port smaller) {
    int dropped = sg_resolve_axis(in, axis, sg_rank_exceeds(in, larger, smaller, 1));
    if (dropped != SG_UNKNOWN) sg_lacks_axes(in, larger, smaller, SG_AXIS(dropped));
}

void sg_axis_not_empty(sg_infer *in, int axis) {
    if (sg_known_dim(in, SG_IN(0), axis) == 0) sg_reject(in, "axis %d of the data is empty", axis);
}

void sg_same_images(sg_infer *in, sg_port a, sg_port b) {
    sg_has_rank(in, a, 4);
    sg_has_rank(in, b, 4);
    sg_same_dims(in, a, 0, b, 0, 2);
}

sg_dtype sg_statistics_dtype(sg_dtype dtype) {
    return dtype == SG_FLOAT16 || dtype == SG_BFLOAT16 ? SG_FLOAT32 : dtype;
}

sg_value sg_widen(sg_builder *b, sg_value x) {
    return sg_cast(b, x, sg_statistics_dtype(sg_dtype_of(b, x)));
}

void sg_check_between(sg_builder *b, sg_value x, int64_t low, int64_t high, const char *what) {
    char message[128];
    snprintf(message, sizeof message, "%s is out of range: it must be from %" PRId64 " to %" PRId64, what,
             low, high);
    sg_value above = sg_binary(b, SG_FN_AT_MOST, sg_int64(b, low), x);
    sg_check(b, sg_and(b, above, sg_binary(b, SG_FN_AT_MOST, x, sg_int64(b, high))), message);
}
