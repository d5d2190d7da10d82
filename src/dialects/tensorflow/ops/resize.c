/* Resizing images [N, H, W, C]. Positions are computed in float32, as TensorFlow does. */
#include "dialects/tensorflow/ops/operands.h"
#include "ops/common/layers.h"
#include "ops/common/views.h"

typedef struct {
    bool align_corners, half_pixel_centers, bilinear;
} resize_attrs;

static const sg_attr resize_schema[] = {
    SG_FLAG(resize_attrs, align_corners, "False"), SG_FLAG(resize_attrs, half_pixel_centers, "False"), {0}};

static void resize_infer(sg_infer *in, const void *attrs) {
    const resize_attrs *a = attrs;
    if (a->align_corners && a->half_pixel_centers)
        sg_reject(in, "`align_corners` and `half_pixel_centers` exclude each other");
    if (a->bilinear)
        sg_has_dtype(in, SG_OUT(0), SG_FLOAT32);
    else
        sg_same_dtype(in, SG_IN(0), SG_OUT(0));
    sg_has_rank(in, SG_IN(0), 4);
    sg_same_dims_except(in, SG_IN(0), SG_OUT(0), SG_AXIS(1) | SG_AXIS(2));
    sg_has_shape(in, SG_IN(1), SG_SHAPE(2));
    sg_values size = sg_tf_partial(in, SG_IN(1));
    for (int i = 0; i < size.count; i++) {
        sg_axis_not_empty(in, 1 + i);
        if (size.at[i] == SG_NONE) continue;
        if (size.at[i] < 1) sg_reject(in, "the size %s is not positive", sg_values_text(&size).chars);
        sg_has_dim(in, SG_OUT(0), 1 + i, size.at[i]);
    }
}

static float scale_of(const resize_attrs *a, int64_t from, int64_t to) {
    bool spans = a->align_corners && to > 1;
    return (float)(from - spans) / (float)(to - spans);
}

static void bilinear_lower(sg_builder *b, const sg_call *call) {
    const resize_attrs *a = call->attrs;
    const int64_t *size = call->y_types[0].shape.dim + 1;
    sg_resample_attrs resample = {0};
    for (int i = 0; i < 2; i++) {
        resample.scale[i] = scale_of(a, sg_dim_of(b, call->x[0], 1 + i), size[i]);
        resample.offset[i] = a->half_pixel_centers ? (resample.scale[i] - 1) / 2 : 0;
    }
    sg_value x = sg_move_axis(b, sg_cast(b, call->x[0], SG_FLOAT32), -1, 1);
    call->y[0] = sg_move_axis(b, sg_resample(b, x, size[0], size[1], &resample), 1, -1);
}

static sg_value nearest_along(sg_builder *b, const resize_attrs *a, sg_value x, int axis, int64_t size) {
    int64_t from = sg_dim_of(b, x, axis), times = size / from;
    /* Only a power of two has an exact reciprocal. */
    if (!a->align_corners && times * from == size && !(times & (times - 1)))
        return sg_lengthen(b, x, axis, times, true);
    sg_value at = sg_with_scalar(b, SG_FN_ADD, sg_iota(b, SG_FLOAT32, size), a->half_pixel_centers ? 0.5 : 0);
    at = sg_with_scalar(b, SG_FN_MUL, at, scale_of(a, from, size));
    return sg_take(b, x, sg_unary(b, a->align_corners ? SG_FN_ROUND : SG_FN_FLOOR, at), axis);
}

static void nearest_lower(sg_builder *b, const sg_call *call) {
    call->y[0] = call->x[0];
    for (int axis = 1; axis < 3 && !sg_builder_failed(b); axis++)
        call->y[0] = nearest_along(b, call->attrs, call->y[0], axis, call->y_types[0].shape.dim[axis]);
}

#define RESIZE \
    SG_ATTRS(resize_attrs, resize_schema), .slots = SG_SLOTS({"images"}, {"size"}), .infer = resize_infer

const sg_op sg_tf_resize_ops[] = {
    {"ResizeBilinear", RESIZE, .preset = &(const resize_attrs){.bilinear = true}, .lower = bilinear_lower},
    {"ResizeNearestNeighbor", RESIZE, .lower = nearest_lower},
    {0},
};
