/* The operators of R-CNN detectors: proposing regions, and pooling features over them. */
#include <math.h>

#include "dialects/mxnet/ops/boxes.h"
#include "ops/common/indexing.h"
#include "ops/common/layers.h"

typedef struct {
    int64_t rpn_pre_nms_top_n, rpn_post_nms_top_n, rpn_min_size, feature_stride;
    double threshold;
    sg_reals scales, ratios;
    bool output_score, iou_loss;
} proposal_attrs;

static const sg_attr proposal_schema[] = {
    SG_INT(proposal_attrs, rpn_pre_nms_top_n, "6000"),
    SG_INT(proposal_attrs, rpn_post_nms_top_n, "300", SG_AT_LEAST(1)),
    SG_REAL(proposal_attrs, threshold, "0.7"),
    SG_INT(proposal_attrs, rpn_min_size, "16"),
    SG_REALS(proposal_attrs, scales, "(4, 8, 16, 32)"),
    SG_REALS(proposal_attrs, ratios, "(0.5, 1, 2)"),
    SG_INT(proposal_attrs, feature_stride, "16", SG_AT_LEAST(1)),
    SG_FLAG(proposal_attrs, output_score, "False"),
    SG_FLAG(proposal_attrs, iou_loss, "False"),
    {0},
};

enum { SCORES, OFFSETS, IMAGE_INFO };

static void proposal_signature(const void *attrs, int given, sg_signature *signature) {
    static const char *const names[] = {"output", "score", NULL};
    (void)given;
    if (!((const proposal_attrs *)attrs)->output_score) return;
    signature->output_count = 2;
    signature->output_names = names;
}

static int64_t anchors_per_cell(const proposal_attrs *a) {
    return (int64_t)a->scales.count * a->ratios.count;
}

static void proposal_infer(sg_infer *in, const void *attrs) {
    const proposal_attrs *a = attrs;
    if (a->scales.count < 1 || a->ratios.count < 1) sg_reject(in, "`scales` and `ratios` may not be empty");
    sg_one_float_dtype(in);
    sg_has_shape(in, SG_IN(SCORES), SG_SHAPE(SG_UNKNOWN, 2 * anchors_per_cell(a), SG_UNKNOWN, SG_UNKNOWN));
    sg_same_dims_except(in, SG_IN(SCORES), SG_IN(OFFSETS), SG_AXIS(1));
    sg_has_dim(in, SG_IN(OFFSETS), 1, 4 * anchors_per_cell(a));
    sg_has_shape(in, SG_IN(IMAGE_INFO), SG_SHAPE(SG_UNKNOWN, 3));
    sg_same_dim(in, SG_IN(SCORES), 0, SG_IN(IMAGE_INFO), 0);
    for (int i = 0; i < sg_output_count(in); i++) {
        sg_has_shape(in, SG_OUT(i), SG_SHAPE(SG_UNKNOWN, i ? 1 : 5));
        sg_dim_times(in, SG_OUT(i), 0, SG_IN(SCORES), 0, a->rpn_post_nms_top_n);
    }
}

/* Anchors for features laid out as [B, H, W, A, ..]. Sizes count pixels, so they exceed high - low by 1. */
static sg_extents make_anchors(sg_builder *b, const proposal_attrs *a, sg_value features) {
    int64_t count = anchors_per_cell(a);
    sg_extents anchors = {{SG_NO_VALUE, SG_NO_VALUE}, {SG_NO_VALUE, SG_NO_VALUE}};
    float *sides = sg_builder_scratch(b, 2 * (size_t)count, sizeof *sides), stride = (float)a->feature_stride;
    if (!sides) return anchors;
    for (int64_t i = 0; i < count; i++) {
        float ratio = (float)a->ratios.at[i / a->scales.count],
              scale = (float)a->scales.at[i % a->scales.count];
        sides[i] = floorf(sqrtf(floorf(stride * stride / ratio)) + 0.5F) * scale;
        sides[count + i] = floorf(sides[i] / scale * ratio + 0.5F) * scale;
    }
    sg_dtype dtype = sg_dtype_of(b, features);
    for (int i = 0; i < 2; i++) {
        sg_value at =
            sg_with_scalar(b, SG_FN_MUL, sg_cast(b, sg_iota_like(b, features, 2 - i), dtype), stride);
        anchors.center[i] = sg_with_scalar(b, SG_FN_ADD, at, (stride - 1) / 2);
        anchors.size[i] =
            sg_cast(b, sg_constant(b, SG_FLOAT32, SG_SHAPE(count, 1), sides + i * count), dtype);
    }
    return anchors;
}

static sg_corners pixel_corners(sg_builder *b, sg_extents boxes) {
    for (int i = 0; i < 2; i++) boxes.size[i] = sg_with_scalar(b, SG_FN_SUB, boxes.size[i], 1);
    return sg_corners_of(b, boxes);
}

static sg_corners predicted_boxes(sg_builder *b, const proposal_attrs *a, sg_value offsets) {
    sg_extents anchors = make_anchors(b, a, offsets);
    if (!a->iou_loss)
        return pixel_corners(b, sg_decode_boxes(b, anchors, offsets, (double[]){1, 1, 1, 1}, 0));
    sg_corners boxes = pixel_corners(b, anchors), moves = sg_read_corners(b, offsets);
    for (int i = 0; i < 2; i++) {
        boxes.low[i] = sg_add(b, boxes.low[i], moves.low[i]);
        boxes.high[i] = sg_add(b, boxes.high[i], moves.high[i]);
    }
    return boxes;
}

/* [B, A * W, H, W'] as [B, H, W', A, W] */
static sg_value by_anchor(sg_builder *b, sg_value x, int64_t width) {
    sg_shape s = sg_shape_of(b, x);
    x = sg_reshape(b, x, SG_SHAPE(s.dim[0], s.dim[1] / width, width, s.dim[2], s.dim[3]));
    return sg_permute(b, x, (int[]){0, 3, 4, 1, 2});
}

/* Rows of (x1, y1, x2, y2, score), inside the image. One that is too small, or comes from the padding around
 * the image, scores -1; the former also grows. */
static sg_value scored_boxes(sg_builder *b, const sg_call *call) {
    const proposal_attrs *a = call->attrs;
    int64_t images = sg_dim_of(b, call->x[SCORES], 0), count = anchors_per_cell(a);
    sg_value scores = by_anchor(b, sg_slice_axis(b, call->x[SCORES], 1, count, count), 1);
    sg_value info = sg_reshape(b, call->x[IMAGE_INFO], SG_SHAPE(images, 1, 1, 1, 3));
    sg_value least = sg_with_scalar(b, SG_FN_MUL, sg_column(b, info, 2), (double)a->rpn_min_size);
    sg_corners boxes = predicted_boxes(b, a, by_anchor(b, call->x[OFFSETS], 4));
    sg_value small[2], inside[2];
    for (int i = 0; i < 2; i++) {
        sg_value side = sg_column(b, info, 1 - i), last = sg_with_scalar(b, SG_FN_SUB, side, 1);
        sg_value cells = sg_cast(b, sg_with_scalar(b, SG_FN_DIV, side, (double)a->feature_stride), SG_INT64);
        inside[i] = sg_less(b, sg_iota_like(b, scores, 2 - i), cells);
        boxes.low[i] = sg_unary(b, SG_FN_RELU, sg_binary(b, SG_FN_MIN, boxes.low[i], last));
        boxes.high[i] = sg_unary(b, SG_FN_RELU, sg_binary(b, SG_FN_MIN, boxes.high[i], last));
        small[i] = sg_less(b, sg_with_scalar(b, SG_FN_ADD, sg_sub(b, boxes.high[i], boxes.low[i]), 1), least);
    }
    sg_value too_small = sg_binary(b, SG_FN_OR, small[0], small[1]);
    sg_value growth =
        sg_select(b, too_small, sg_with_scalar(b, SG_FN_MUL, least, 0.5), sg_scalar_like(b, least, 0));
    sg_value counts = sg_and(b, sg_and(b, inside[0], inside[1]), sg_not(b, too_small));
    const sg_value columns[] = {sg_sub(b, boxes.low[0], growth), sg_sub(b, boxes.low[1], growth),
                                sg_add(b, boxes.high[0], growth), sg_add(b, boxes.high[1], growth),
                                sg_select(b, counts, scores, sg_scalar_like(b, scores, -1))};
    int64_t length = count * sg_dim_of(b, scores, 1) * sg_dim_of(b, scores, 2);
    return sg_reshape(b, sg_join_columns(b, columns, 5), SG_SHAPE(images, length, 5));
}

static void proposal_lower(sg_builder *b, const sg_call *call) {
    const proposal_attrs *a = call->attrs;
    sg_value rows = scored_boxes(b, call), always = sg_scalar(b, SG_BOOL, 1);
    int64_t length = sg_dim_of(b, rows, 1), wanted = a->rpn_post_nms_top_n;
    int64_t count = a->rpn_pre_nms_top_n > 0 ? sg_min(a->rpn_pre_nms_top_n, length) : length;
    rows = sg_rank_rows(b, rows, sg_column(b, rows, 4), always, count).rows;
    sg_nms_attrs nms = {.threshold = (float)a->threshold, .size_offset = 1, .keep_at_most = wanted};
    sg_compaction kept =
        sg_compact(b, sg_nms(b, sg_slice_axis(b, rows, 2, 0, 4), always, sg_scalar(b, SG_INT32, 0), &nms));
    /* When too few survive, they repeat. */
    sg_value turn = sg_binary(b, SG_FN_MOD, sg_iota(b, SG_INT64, wanted), kept.count);
    rows = sg_gather(b, rows, sg_insert_axis(b, sg_gather(b, sg_true_positions(b, kept, wanted), turn, 1), 2),
                     1);

    sg_value scores = sg_column(b, rows, 4),
             image = sg_cast(b, sg_iota_like(b, rows, 0), sg_dtype_of(b, rows));
    const sg_value parts[] = {sg_broadcast(b, image, sg_shape_of(b, scores)),
                              sg_slice_axis(b, rows, 2, 0, 4)};
    sg_yield(b, call, sg_concat(b, parts, 2, 2));
    if (a->output_score) call->y[1] = sg_reshape(b, scores, call->y_types[1].shape);
}

typedef struct {
    sg_roi_kind kind;
    sg_ints pooled_size;
    double spatial_scale;
    int64_t sample_ratio, output_dim, group_size;
    bool position_sensitive, aligned;
} pool_attrs;

#define POOL_ROWS \
    SG_INTS(pool_attrs, pooled_size, SG_REQUIRED, SG_BETWEEN(1, INT32_MAX)), \
        SG_REAL(pool_attrs, spatial_scale, SG_REQUIRED)

static const sg_attr max_pool_schema[] = {POOL_ROWS, {0}};

static const sg_attr align_schema[] = {
    POOL_ROWS,
    SG_INT(pool_attrs, sample_ratio, "-1", SG_BETWEEN(INT32_MIN, INT32_MAX)),
    SG_FLAG(pool_attrs, position_sensitive, "False"),
    SG_FLAG(pool_attrs, aligned, "False"),
    {0},
};

static const sg_attr sensitive_schema[] = {
    POOL_ROWS,
    SG_INT(pool_attrs, output_dim, SG_REQUIRED, SG_AT_LEAST(1)),
    SG_INT(pool_attrs, group_size, "0", SG_BETWEEN(0, INT32_MAX)),
    {0},
};

/* One number in `pooled_size` stands for both axes. */
static int64_t bins(const pool_attrs *a, int axis) {
    return a->pooled_size.at[axis % a->pooled_size.count];
}

static int64_t groups(const pool_attrs *a, int axis) {
    return !a->position_sensitive ? 0 : a->group_size ? a->group_size : bins(a, axis);
}

static void pool_infer(sg_infer *in, const void *attrs) {
    const pool_attrs *a = attrs;
    if (a->pooled_size.count < 1 || a->pooled_size.count > 2) {
        sg_reject(in, "`pooled_size` needs a height and a width");
        return;
    }
    sg_one_float_dtype(in);
    sg_has_rank(in, SG_IN(0), 4);
    sg_has_shape(in, SG_IN(1), SG_SHAPE(SG_UNKNOWN, 5));
    sg_has_shape(in, SG_OUT(0),
                 SG_SHAPE(SG_UNKNOWN, a->output_dim ? a->output_dim : SG_UNKNOWN, bins(a, 0), bins(a, 1)));
    sg_same_dim(in, SG_IN(1), 0, SG_OUT(0), 0);
    sg_dim_times(in, SG_IN(0), 1, SG_OUT(0), 1, sg_max(groups(a, 0) * groups(a, 1), 1));
}

static void pool_lower(sg_builder *b, const sg_call *call) {
    const pool_attrs *a = call->attrs;
    sg_roi_attrs roi = {a->kind, (float)a->spatial_scale, .shift = a->aligned ? 0.5 : 0,
                        .samples = sg_max(a->sample_ratio, 0), .groups = {groups(a, 0), groups(a, 1)}};
    /* MXNet gives zeros for any absent image in ROIPooling, and for a negative one in ROIAlign. Otherwise it
     * reads out of bounds. */
    if (a->kind != SG_ROI_MAX) {
        sg_value image = sg_cast(b, sg_column(b, call->x[1], 0), SG_INT64);
        int64_t last = sg_dim_of(b, call->x[0], 0) - 1;
        if (a->kind == SG_ROI_ALIGN) image = sg_binary(b, SG_FN_MAX, image, sg_int64(b, 0));
        sg_check_between(b, image, 0, last, "a region's image");
    }
    call->y[0] = sg_roi_pool(b, call->x[0], call->x[1], bins(a, 0), bins(a, 1), &roi);
}

#define PROPOSAL \
    SG_ATTRS(proposal_attrs, proposal_schema), \
        .slots = SG_SLOTS({"cls_prob"}, {"bbox_pred"}, {"im_info"}), .signature = proposal_signature, \
        .infer = proposal_infer, .lower = proposal_lower, \
        .differences = \
            "Any batch size and floating dtype is accepted, and an image larger than its features."
#define POOL(attr_schema, ...) \
    SG_ATTRS(pool_attrs, attr_schema), .preset = &(const pool_attrs){__VA_ARGS__}, \
                                       .slots = SG_SLOTS({"data"}, {"rois"}), .infer = pool_infer, \
                                       .lower = pool_lower

const sg_op sg_mxnet_regions_ops[] = {
    {"_contrib_Proposal", "Proposal", PROPOSAL},
    {"_contrib_MultiProposal", PROPOSAL},
    {"ROIPooling", "_npx_roi_pooling", POOL(max_pool_schema, SG_ROI_MAX)},
    {"_contrib_ROIAlign", POOL(align_schema, SG_ROI_ALIGN),
     .differences = "An image index past the batch is an error; MXNet does not check."},
    {"_contrib_PSROIPooling", POOL(sensitive_schema, SG_ROI_MEAN, .position_sensitive = true),
     .differences = "An image index out of range is an error; MXNet does not check."},
    {0},
};
