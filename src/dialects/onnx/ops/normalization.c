/* Normalisations, alone and fused with the sums and embeddings before them. */
#include "dialects/onnx/ops/ops.h"
#include "ir/emit.h"
#include "ops/common/elementwise.h"
#include "ops/common/indexing.h"
#include "ops/indexing/scatter.h"
#include "ops/layers/norms.h"
#include "ops/layers/quantize.h"

typedef struct {
    sg_onnx_outputs outputs;
    bool is_centred, scales_groups, training_mode, spatial;
    double epsilon, momentum, alpha, beta, bias;
    int64_t axis, num_groups, p, size;
    sg_ints axes;
} norm_attrs;

static sg_value deviation_of(sg_builder *b, sg_value centred, sg_axes axes, double epsilon) {
    return sg_deviation(b, sg_mean(b, sg_square(b, centred), axes), epsilon);
}

sg_value sg_onnx_normalize(sg_builder *b, sg_value x, sg_axes axes, double epsilon, bool is_centred) {
    x = sg_widen(b, x);
    return is_centred ? sg_normalize(b, x, axes, epsilon) : sg_div(b, x, deviation_of(b, x, axes, epsilon));
}

static sg_value scaled(sg_builder *b, sg_value x, sg_value scale, sg_value shift) {
    return sg_onnx_plus(b, sg_mul(b, x, sg_cast(b, scale, sg_dtype_of(b, x))), shift);
}

/* ---- Over channels ---- */

#define EPSILON(fallback) SG_REAL(norm_attrs, epsilon, fallback)

static const sg_attr batch_schema[] = {EPSILON("1e-5"),
                                       SG_REAL(norm_attrs, momentum, "0.9"),
                                       SG_FLAG(norm_attrs, training_mode, "0"),
                                       SG_FLAG(norm_attrs, spatial, "1"),
                                       {0}};

static void per_channel(sg_infer *in, int input) {
    sg_min_rank(in, SG_IN(0), 2);
    sg_has_rank(in, SG_IN(input), 1);
    sg_same_dim(in, SG_IN(0), 1, SG_IN(input), 0);
}

static void batch_infer(sg_infer *in, const void *attrs) {
    const norm_attrs *a = attrs;
    sg_infer_float_map(in, attrs);
    if (a->outputs.count > 1 && !a->training_mode)
        sg_refuse(in, "the statistics are given only with training_mode");
    for (int i = 1; i < 5; i++) {
        if (!a->spatial)
            sg_one_axis_fewer(in, SG_IN(0), 0, SG_IN(i));
        else if (sg_known_rank(in, SG_IN(0)) > 1)
            per_channel(in, i);
    }
    for (int i = 1; i < a->outputs.count; i++) sg_same_shape_and_dtype(in, SG_IN(2 + i), SG_OUT(i));
}

static void batch_lower(sg_builder *b, const sg_call *call) {
    const norm_attrs *a = call->attrs;
    sg_value x = sg_widen(b, call->x[0]), vectors[4];
    if (!a->spatial || sg_rank_of(b, x) < 2)
        x = sg_reshape(b, x, SG_SHAPE(sg_dim_of(b, x, 0), sg_count_of(b, call->x[1])));
    for (int i = 0; i < 4; i++)
        vectors[i] =
            sg_cast(b, sg_reshape(b, call->x[1 + i], SG_SHAPE(sg_dim_of(b, x, 1))), sg_dtype_of(b, x));
    sg_axes others = SG_ALL_AXES(sg_rank_of(b, x)) & ~SG_AXIS(1);
    for (int i = 1; a->training_mode && i < 3; i++) {
        sg_value current = sg_mean(b, i == 1 ? x : sg_square(b, sg_sub(b, x, sg_mean(b, x, others))), others);
        current = sg_reshape(b, current, sg_shape_of(b, vectors[1 + i]));
        sg_value running = sg_add(b, sg_with_scalar(b, SG_FN_MUL, vectors[1 + i], a->momentum),
                                  sg_with_scalar(b, SG_FN_MUL, current, 1 - a->momentum));
        if (i < call->output_count) call->y[i] = sg_cast(b, running, call->y_types[i].dtype);
        vectors[1 + i] = current;
    }
    sg_yield(b, call, sg_batch_norm(b, x, 1, vectors, a->epsilon));
}

static const sg_attr instance_schema[] = {EPSILON("1e-5"), {0}};
static const sg_attr group_schema[] = {
    EPSILON("1e-5"), SG_INT(norm_attrs, num_groups, SG_REQUIRED, SG_POSITIVE), SG_IGNORED(stash_type), {0}};

/* Without a number of groups, each channel is one. */
static void group_infer(sg_infer *in, const void *attrs) {
    const norm_attrs *a = attrs;
    sg_infer_float_map(in, attrs);
    sg_min_rank(in, SG_IN(0), 2);
    for (int i = 1; i < 3; i++) {
        if (a->scales_groups)
            sg_has_shape(in, SG_IN(i), SG_SHAPE(a->num_groups));
        else
            per_channel(in, i);
    }
    int64_t channels = sg_known_dim(in, SG_IN(0), 1);
    if (a->num_groups && channels > 0 && channels % a->num_groups)
        sg_reject(in, "the groups do not divide the channels");
}

/* Exporters write a group normalisation as an instance normalisation of x reshaped to [batch, groups, rest].
 * That would take a copy of an x whose channels come last. This gives x's channels for each group, or else 1.
 */
static int64_t merged_channels(sg_builder *b, sg_value x) {
    if (sg_builder_failed(b) || sg_rank_of(b, x) != 3 || sg_count_of(b, x) == 0) return 1;
    const sg_node *node = sg_ir_producer(sg_builder_ir(b), x);
    sg_value source = node->prim == SG_PRIM_RESHAPE ? node->inputs[0] : x;
    bool splits = sg_rank_of(b, source) >= 3 && sg_dim_of(b, source, 0) == sg_dim_of(b, x, 0) &&
                  sg_dim_of(b, source, 1) % sg_dim_of(b, x, 1) == 0;
    return splits ? sg_dim_of(b, source, 1) / sg_dim_of(b, x, 1) : 1;
}

static void group_lower(sg_builder *b, const sg_call *call) {
    const norm_attrs *a = call->attrs;
    sg_value x = call->x[0];
    sg_shape shape = sg_shape_of(b, x);
    int64_t merged = a->num_groups ? 1 : merged_channels(b, x);
    if (a->num_groups)
        x = sg_reshape(b, x,
                       SG_SHAPE(shape.dim[0], a->num_groups, shape.dim[1] / a->num_groups,
                                sg_shape_product(&shape, 2, shape.rank)));
    if (merged > 1) x = sg_reshape(b, x, SG_SHAPE(shape.dim[0], shape.dim[1], merged, shape.dim[2] / merged));
    x = sg_onnx_normalize(b, x, sg_axis_range(2, sg_rank_of(b, x)), a->epsilon, true);
    if (a->num_groups && !a->scales_groups) x = sg_reshape(b, x, shape);
    sg_yield(b, call, scaled(b, x, sg_along_axis(b, call->x[1], x, 1), sg_along_axis(b, call->x[2], x, 1)));
}

static const sg_attr response_schema[] = {SG_REAL(norm_attrs, alpha, "0.0001"),
                                          SG_REAL(norm_attrs, beta, "0.75"),
                                          SG_REAL(norm_attrs, bias, "1"),
                                          SG_INT(norm_attrs, size, SG_REQUIRED, SG_POSITIVE),
                                          {0}};

static void response_infer(sg_infer *in, const void *attrs) {
    sg_infer_float_map(in, attrs);
    sg_min_rank(in, SG_IN(0), 2);
}

static void response_lower(sg_builder *b, const sg_call *call) {
    const norm_attrs *a = call->attrs;
    sg_response response = {a->size / 2, a->alpha / (double)a->size, a->bias, a->beta,
                            .lacks_first = a->size % 2 == 0};
    sg_yield(b, call, sg_local_response(b, call->x[0], 1, response));
}

/* ---- Over the last axes ---- */

static const sg_attr layer_schema[] = {
    EPSILON("1e-5"), SG_INT(norm_attrs, axis, "-1"), SG_IGNORED(stash_type), {0}};

static void layer_infer(sg_infer *in, const void *attrs) {
    const norm_attrs *a = attrs;
    int rank = sg_known_rank(in, SG_IN(0)), axis = sg_resolve_axis(in, a->axis, rank);
    sg_float_only(in, SG_IN(0));
    sg_same_shape(in, SG_IN(0), SG_OUT(0));
    sg_same_dtype(in, SG_IN(a->is_centred ? 0 : 1), SG_OUT(0));
    for (int i = 1; i < a->outputs.count && axis >= 0; i++) {
        sg_has_dtype(in, SG_OUT(i), SG_FLOAT32);
        sg_same_dims_except(in, SG_IN(0), SG_OUT(i), sg_axis_range(axis, rank));
        for (int k = axis; k < rank; k++) sg_has_dim(in, SG_OUT(i), k, 1);
    }
}

static void layer_lower(sg_builder *b, const sg_call *call) {
    const norm_attrs *a = call->attrs;
    sg_value x = sg_widen(b, call->x[0]);
    sg_axes axes = sg_axis_range(sg_wrap_axis(a->axis, sg_rank_of(b, x)), sg_rank_of(b, x));
    sg_yield(b, call,
             scaled(b, sg_onnx_normalize(b, x, axes, a->epsilon, a->is_centred), call->x[1],
                    a->is_centred ? call->x[2] : SG_NO_VALUE));
    if (call->output_count == 1) return;
    if (a->is_centred) {
        sg_value mean = sg_mean(b, x, axes);
        call->y[1] = sg_cast(b, mean, SG_FLOAT32);
        x = sg_sub(b, x, mean);
    }
    if (call->output_count > 1 + a->is_centred)
        call->y[1 + a->is_centred] =
            sg_cast(b, sg_reciprocal(b, deviation_of(b, x, axes, a->epsilon)), SG_FLOAT32);
}

static const sg_attr length_schema[] = {
    SG_INT(norm_attrs, axis, "-1"), SG_INT(norm_attrs, p, "2", SG_BETWEEN(1, 2)), {0}};

static void length_infer(sg_infer *in, const void *attrs) {
    sg_infer_float_map(in, attrs);
    sg_resolve_axis(in, ((const norm_attrs *)attrs)->axis, sg_known_rank(in, SG_IN(0)));
}

static void length_lower(sg_builder *b, const sg_call *call) {
    const norm_attrs *a = call->attrs;
    sg_value norm =
        sg_p_norm(b, call->x[0], SG_AXIS(sg_wrap_axis(a->axis, sg_rank_of(b, call->x[0]))), (double)a->p);
    norm = sg_select(b, sg_not(b, norm), sg_scalar_like(b, norm, 1), norm);
    sg_yield(b, call, sg_div(b, sg_cast(b, call->x[0], SG_FLOAT64), norm));
}

static const sg_attr standard_schema[] = {SG_INTS(norm_attrs, axes, "(0, 2, 3)"), EPSILON("1e-9"), {0}};

static void standard_infer(sg_infer *in, const void *attrs) {
    sg_infer_float_map(in, attrs);
    sg_resolve_axes(in, ((const norm_attrs *)attrs)->axes, sg_known_rank(in, SG_IN(0)));
}

static void standard_lower(sg_builder *b, const sg_call *call) {
    const norm_attrs *a = call->attrs;
    sg_value x = sg_widen(b, call->x[0]);
    sg_axes axes = a->axes.count ? sg_axes_of(a->axes, sg_rank_of(b, x)) : SG_ALL_AXES(sg_rank_of(b, x));
    x = sg_sub(b, x, sg_mean(b, x, axes));
    sg_yield(b, call, sg_div(b, x, sg_with_scalar(b, SG_FN_ADD, deviation_of(b, x, axes, 0), a->epsilon)));
}

/* ---- ONNX Runtime's fused forms ---- */

enum { SKIP = 1, GAMMA, SKIPPED_SUM = 3 };

static const sg_attr skip_schema[] = {EPSILON("1e-12"), {0}};

static void skip_infer(sg_infer *in, const void *attrs) {
    const norm_attrs *a = attrs;
    sg_infer_float_map(in, attrs);
    sg_min_rank(in, SG_IN(0), 2);
    sg_same_dtype(in, SG_IN(0), SG_IN(SKIP));
    for (int i = SKIP; i < sg_input_count(in); i++) sg_same_dim(in, SG_IN(0), -1, SG_IN(i), -1);
    int rank = sg_known_rank(in, SG_IN(0));
    for (int i = 1; i < a->outputs.count && rank > 0; i++) {
        sg_same_dims_except(in, SG_IN(0), SG_OUT(i), i == SKIPPED_SUM ? 0 : SG_AXIS(rank - 1));
        if (i != SKIPPED_SUM) sg_has_dim(in, SG_OUT(i), -1, 1);
        sg_has_dtype(in, SG_OUT(i), i == SKIPPED_SUM ? sg_known_dtype(in, SG_IN(0)) : SG_FLOAT32);
    }
}

static void skip_lower(sg_builder *b, const sg_call *call) {
    const norm_attrs *a = call->attrs;
    sg_value sum = sg_onnx_plus(b, sg_onnx_plus(b, sg_widen(b, call->x[0]), call->x[call->input_count - 1]),
                                call->x[SKIP]);
    sg_axes last = SG_AXIS(sg_rank_of(b, call->x[0]) - 1);
    sg_yield(b, call,
             scaled(b, sg_onnx_normalize(b, sum, last, a->epsilon, a->is_centred), call->x[GAMMA],
                    a->is_centred ? call->x[GAMMA + 1] : SG_NO_VALUE));
    if (call->output_count == 1) return;
    sg_value mean = sg_mean(b, sum, last);
    const sg_value results[] = {
        0, mean,
        sg_reciprocal(b, deviation_of(b, a->is_centred ? sg_sub(b, sum, mean) : sum, last, a->epsilon)), sum};
    for (int i = 1; i < call->output_count && i <= SKIPPED_SUM; i++)
        call->y[i] = sg_cast(b, results[i], call->y_types[i].dtype);
}

enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, EMBED_GAMMA, EMBED_BETA, MASK, POSITION_IDS };

/* The quantised form has no position_ids, but a scale and a zero point for each of its five weights. */
enum { EMBED_SCALES = POSITION_IDS, EMBED_ZEROS = EMBED_SCALES + MASK - WORDS };

static const sg_attr embed_schema[] = {EPSILON("1e-12"), SG_IGNORED(mask_index_type), {0}};

static void embed_infer(sg_infer *in, const void *attrs) {
    const norm_attrs *a = attrs;
    if (sg_onnx_given(in, SEGMENT_IDS) != sg_onnx_given(in, SEGMENTS))
        sg_reject(in, "segment_ids and segment_embedding come together");
    sg_has_rank(in, SG_IN(WORD_IDS), 2);
    sg_same_shape(in, SG_IN(WORD_IDS), SG_IN(SEGMENT_IDS));
    sg_same_shape(in, SG_IN(WORD_IDS), SG_IN(MASK));
    int reals = sg_input_count(in) > EMBED_ZEROS ? EMBED_SCALES : WORDS;
    if (sg_onnx_given(in, SEGMENTS) && !sg_onnx_given(in, reals + SEGMENTS - WORDS))
        sg_reject(in, "segment_embedding needs its scale");
    sg_float_only(in, SG_IN(reals));
    sg_onnx_dtype_of_inputs(in, reals, reals + MASK - WORDS);
    sg_has_rank(in, SG_OUT(0), 3);
    sg_same_dims(in, SG_IN(WORD_IDS), 0, SG_OUT(0), 0, 2);
    for (int i = WORDS; i < MASK; i++) {
        sg_has_rank(in, SG_IN(i), i < EMBED_GAMMA ? 2 : 1);
        sg_same_dim(in, SG_IN(i), -1, SG_OUT(0), 2);
    }
    if (a->outputs.count > 2) sg_same_shape_and_dtype(in, SG_OUT(0), SG_OUT(2));
    if (a->outputs.count < 2) return;
    sg_has_dtype(in, SG_OUT(1), SG_INT32);
    sg_has_rank(in, SG_OUT(1), 1);
    sg_same_dim(in, SG_OUT(0), 0, SG_OUT(1), 0);
}

static sg_value embedded(sg_builder *b, sg_value table, sg_value ids) {
    if (table == SG_NO_VALUE) return table;
    sg_check_index(b, ids, sg_dim_of(b, table, 0));
    return sg_widen(b, sg_take(b, table, ids, 0));
}

static void embed_lower(sg_builder *b, const sg_call *call) {
    sg_value x[POSITION_IDS + 1];
    bool is_quantized = call->input_count > EMBED_ZEROS;
    for (int i = 0; i <= POSITION_IDS; i++)
        x[i] = is_quantized && i == POSITION_IDS ? SG_NO_VALUE : call->x[i];
    for (int i = WORDS; is_quantized && i < MASK; i++)
        if (x[i] != SG_NO_VALUE)
            x[i] =
                sg_dequantize(b, x[i], call->x[EMBED_SCALES + i - WORDS], call->x[EMBED_ZEROS + i - WORDS]);
    sg_value positions = x[POSITION_IDS] == SG_NO_VALUE ? sg_iota_like(b, x[WORD_IDS], 1) : x[POSITION_IDS];
    sg_value sum = sg_add(b, embedded(b, x[WORDS], x[WORD_IDS]), embedded(b, x[POSITIONS], positions));
    sum = sg_onnx_plus(b, sum, embedded(b, x[SEGMENTS], x[SEGMENT_IDS]));
    sg_yield(b, call,
             scaled(b, sg_normalize(b, sum, SG_AXIS(2), ((const norm_attrs *)call->attrs)->epsilon),
                    x[EMBED_GAMMA], x[EMBED_BETA]));
    if (call->output_count > 2) call->y[2] = sg_cast(b, sum, call->y_types[2].dtype);
    if (call->output_count < 2) return;
    sg_value is_word = x[MASK] == SG_NO_VALUE ? sg_full(b, SG_BOOL, sg_shape_of(b, x[WORD_IDS]), 0)
                                              : sg_with_scalar(b, SG_FN_EQUAL, x[MASK], 1);
    call->y[1] = sg_drop_axis(b, sg_reduce(b, SG_REDUCE_SUM, sg_cast(b, is_word, SG_INT32), SG_AXIS(1)), 1);
}

#define CENTRED \
    .preset = &(const norm_attrs) { \
        .is_centred = true \
    }
#define OUTPUTS(most) .output_count = (most), .signature = sg_onnx_listed_outputs
#define GROUPS .slots = SG_SLOTS({"X"}, {"scale"}, {"bias"}), .infer = group_infer, .lower = group_lower
#define ONE .slots = SG_SLOTS({"X"})

const sg_op sg_onnx_normalization_ops[] = {
    {"BatchNormalization", SG_ATTRS(norm_attrs, batch_schema),
     .slots = SG_SLOTS({"X"}, {"scale"}, {"B"}, {"input_mean"}, {"input_var"}), OUTPUTS(3),
     .infer = batch_infer, .lower = batch_lower},
    {"InstanceNormalization", SG_ATTRS(norm_attrs, instance_schema), GROUPS},
    {"GroupNormalization", SG_ATTRS(norm_attrs, group_schema), GROUPS, .first_version = 21},
    {"GroupNormalization", SG_ATTRS(norm_attrs, group_schema),
     .preset = &(const norm_attrs){.scales_groups = true}, GROUPS, .last_version = 20},
    {"LRN", SG_ATTRS(norm_attrs, response_schema), ONE, .infer = response_infer, .lower = response_lower},
    {"LayerNormalization", SG_ATTRS(norm_attrs, layer_schema), CENTRED,
     .slots = SG_SLOTS({"X"}, {"Scale"}, OPTIONAL("B")), OUTPUTS(3), .infer = layer_infer,
     .lower = layer_lower},
    {"RMSNormalization", "SimplifiedLayerNormalization", SG_ATTRS(norm_attrs, layer_schema),
     .slots = SG_SLOTS({"X"}, {"scale"}), OUTPUTS(2), .infer = layer_infer, .lower = layer_lower},
    {"LpNormalization", SG_ATTRS(norm_attrs, length_schema), ONE, .infer = length_infer,
     .lower = length_lower},
    {"MeanVarianceNormalization", SG_ATTRS(norm_attrs, standard_schema), ONE, .infer = standard_infer,
     .lower = standard_lower},
    {"com.microsoft.SkipLayerNormalization", SG_ATTRS(norm_attrs, skip_schema), CENTRED,
     .slots = SG_SLOTS({"input"}, {"skip"}, {"gamma"}, OPTIONAL("beta"), OPTIONAL("bias")), OUTPUTS(4),
     .infer = skip_infer, .lower = skip_lower},
    {"com.microsoft.SkipSimplifiedLayerNormalization", SG_ATTRS(norm_attrs, skip_schema),
     .slots = SG_SLOTS({"input"}, {"skip"}, {"gamma"}, OPTIONAL("bias")), OUTPUTS(4), .infer = skip_infer,
     .lower = skip_lower},
    {"com.microsoft.EmbedLayerNormalization", SG_ATTRS(norm_attrs, embed_schema),
     .slots = SG_SLOTS({"input_ids"}, OPTIONAL("segment_ids"), {"word_embedding"}, {"position_embedding"},
                       OPTIONAL("segment_embedding"), {"gamma"}, {"beta"}, OPTIONAL("mask"),
                       OPTIONAL("position_ids")),
     OUTPUTS(3), .infer = embed_infer, .lower = embed_lower},
    {"com.microsoft.QEmbedLayerNormalization", SG_ATTRS(norm_attrs, embed_schema),
     .slots = SG_SLOTS({"input_ids"}, OPTIONAL("segment_ids"), {"word_embedding"}, {"position_embedding"},
                       OPTIONAL("segment_embedding"), {"gamma"}, {"beta"}, OPTIONAL("mask"), {"word_scale"},
                       {"position_scale"}, OPTIONAL("segment_scale"), {"gamma_scale"}, {"beta_scale"},
                       {"word_zero_point"}, {"position_zero_point"}, OPTIONAL("segment_zero_point"),
                       {"gamma_zero_point"}, {"beta_zero_point"}),
     OUTPUTS(2), .infer = embed_infer, .lower = embed_lower},
    {0},
};
