/* Operators that matter only to training: loss heads and identities, which pass their data on, and the
 * consumers of labels, which are known so that a training graph can be inferred and cut. */
#include "ops/common/layers.h"

static void logistic_lower(sg_builder *b, const sg_call *call) {
    call->y[0] = sg_unary(b, SG_FN_SIGMOID, call->x[0]);
}

static void like_rhs_infer(sg_infer *in, const void *attrs) {
    sg_same_shape_and_dtype(in, SG_IN(0), SG_IN(1));
    sg_infer_like_input(in, attrs);
}

static void sparse_regulariser_infer(sg_infer *in, const void *attrs) {
    sg_infer_like_input(in, attrs);
    sg_min_rank(in, SG_IN(0), 2);
    sg_has_rank(in, SG_IN(1), 1);
    sg_same_dim(in, SG_IN(0), 1, SG_IN(1), 0);
}

static const sg_attr svm_schema[] = {
    SG_IGNORED(margin), SG_IGNORED(regularization_coefficient), SG_IGNORED(use_linear), {0}};
static const sg_attr make_loss_schema[] = {
    SG_IGNORED(grad_scale), SG_IGNORED(valid_thresh), SG_IGNORED(normalization), {0}};
static const sg_attr sparse_regulariser_schema[] = {
    SG_IGNORED(sparseness_target), SG_IGNORED(penalty), SG_IGNORED(momentum), {0}};
static const sg_attr multiplier_schema[] = {SG_IGNORED(scalar), SG_IGNORED(is_int), {0}};
static const sg_attr storage_schema[] = {SG_IGNORED(stype), {0}};

static const sg_attr box_target_schema[] = {
    SG_IGNORED(overlap_threshold),
    SG_IGNORED(ignore_label),
    SG_IGNORED(negative_mining_ratio),
    SG_IGNORED(negative_mining_thresh),
    SG_IGNORED(minimum_negative_samples),
    SG_IGNORED(variances),
    {0},
};

static void box_target_infer(sg_infer *in, const void *attrs) {
    const sg_port anchors = SG_IN(0), labels = SG_IN(1), scores = SG_IN(2), classes = SG_OUT(2);
    (void)attrs;
    sg_one_float_dtype(in);
    sg_has_shape(in, anchors, SG_SHAPE(1, SG_UNKNOWN, 4));
    sg_has_rank(in, labels, 3);
    sg_has_rank(in, scores, 3);
    sg_has_rank(in, classes, 2);
    sg_has_rank(in, SG_OUT(0), 2);
    sg_same_dim(in, labels, 0, classes, 0);
    sg_same_dim(in, scores, 0, classes, 0);
    sg_same_dim(in, anchors, 1, classes, 1);
    sg_same_dim(in, scores, 2, classes, 1);
    sg_same_dim(in, classes, 0, SG_OUT(0), 0);
    sg_dim_times(in, SG_OUT(0), 1, classes, 1, 4);
    sg_same_shape(in, SG_OUT(0), SG_OUT(1));
}

typedef struct {
    bool use_data_lengths, use_label_lengths;
} ctc_attrs;

static const sg_attr ctc_schema[] = {
    SG_FLAG(ctc_attrs, use_data_lengths, "False"),
    SG_FLAG(ctc_attrs, use_label_lengths, "False"),
    SG_IGNORED(blank_label),
    {0},
};

static void ctc_signature(const void *attrs, int given, sg_signature *signature) {
    static const sg_slot without_data_lengths[] = {
        {"data"}, {"label", SG_SLOT_LABEL}, {"label_lengths", SG_SLOT_LABEL}, {0}};
    const ctc_attrs *a = attrs;
    (void)given;
    signature->input_count = 2 + a->use_data_lengths + a->use_label_lengths;
    if (!a->use_data_lengths) signature->slots = without_data_lengths;
}

static void ctc_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_same_dtype(in, SG_IN(0), SG_OUT(0));
    sg_has_rank(in, SG_IN(0), 3);
    sg_has_rank(in, SG_OUT(0), 1);
    sg_same_dim(in, SG_IN(0), 1, SG_OUT(0), 0);
    for (int i = 1; i < sg_input_count(in); i++) {
        sg_has_rank(in, SG_IN(i), i == 1 ? 2 : 1);
        sg_same_dim(in, SG_IN(i), 0, SG_OUT(0), 0);
    }
}

static const sg_slot head_slots[] = {{"data"}, {"label", SG_SLOT_LOSS_LABEL}, {0}};

#define IDENTITY .slots = sg_data_slot, .infer = sg_infer_like_input, .lower = sg_lower_reshape
#define HEAD(attr_schema, hook) \
    .schema = (attr_schema), .slots = head_slots, .infer = sg_infer_float_map, .lower = (hook), \
    .differences = "Needs no label."

const sg_op sg_mxnet_heads_ops[] = {
    {"LinearRegressionOutput", "_sparse_LinearRegressionOutput", HEAD(NULL, sg_lower_reshape)},
    {"LogisticRegressionOutput", "_sparse_LogisticRegressionOutput", HEAD(NULL, logistic_lower)},
    {"MAERegressionOutput", "_sparse_MAERegressionOutput", HEAD(NULL, sg_lower_reshape)},
    {"SVMOutput", HEAD(svm_schema, sg_lower_reshape)},
    {"MakeLoss", .schema = make_loss_schema, IDENTITY},
    {"make_loss", "_sparse_make_loss", .output_names = SG_NAMES("loss"), IDENTITY},
    {"BlockGrad", "stop_gradient _sparse_stop_gradient", IDENTITY},
    {"_copy", "identity", IDENTITY},
    {"_contrib_gradientmultiplier", .schema = multiplier_schema, IDENTITY},
    {"cast_storage", "_sparse_cast_storage", .schema = storage_schema, IDENTITY,
     .differences = "Every tensor is dense."},
    {"_identity_with_attr_like_rhs", .slots = sg_operand_slots, .infer = like_rhs_infer,
     .lower = sg_lower_reshape},
    {"IdentityAttachKLSparseReg", .schema = sparse_regulariser_schema,
     .slots = SG_SLOTS({"data"}, {"moving_avg", SG_SLOT_AUXILIARY}), .infer = sparse_regulariser_infer,
     .lower = sg_lower_reshape},
    {"_contrib_MultiBoxTarget", "MultiBoxTarget _npx_multibox_target", .schema = box_target_schema,
     .slots = SG_SLOTS({"anchor"}, {"label", SG_SLOT_LABEL}, {"cls_pred"}), .output_count = 3,
     .output_names = SG_NAMES("loc_target", "loc_mask", "cls_target"), .infer = box_target_infer},
    {"CTCLoss", "ctc_loss _contrib_CTCLoss _contrib_ctc_loss", SG_ATTRS(ctc_attrs, ctc_schema),
     .slots = SG_SLOTS({"data"}, {"label", SG_SLOT_LABEL}, {"data_lengths", SG_SLOT_LENGTH},
                       {"label_lengths", SG_SLOT_LABEL}),
     .signature = ctc_signature, .infer = ctc_infer},
    {0},
};
