/* Random operators. All are made from uniform samples, which depend only on a key and the position. */
#include <math.h>

#include "dialects/mxnet/ops/creation.h"

static sg_dtype working_dtype(const sg_call *call) {
    return call->y_types[0].dtype == SG_FLOAT64 ? SG_FLOAT64 : SG_FLOAT32;
}

static sg_value unit_samples(sg_builder *b, const sg_call *call) {
    return sg_random_uniform(b, sg_call_random_key(b, call), working_dtype(call), call->y_types[0].shape);
}

sg_value sg_draw_uniform(sg_builder *b, const sg_call *call, sg_value low, sg_value high) {
    low = sg_cast(b, low, working_dtype(call));
    sg_value width = sg_sub(b, sg_cast(b, high, working_dtype(call)), low);
    return sg_cast(b, sg_add(b, low, sg_mul(b, width, unit_samples(b, call))), call->y_types[0].dtype);
}

/* The Box-Muller transform. */
sg_value sg_draw_normal(sg_builder *b, const sg_call *call, sg_value mean, sg_value deviation) {
    sg_value logarithm = sg_unary(b, SG_FN_LOG1P, sg_unary(b, SG_FN_NEG, unit_samples(b, call)));
    sg_value radius = sg_unary(b, SG_FN_SQRT, sg_with_scalar(b, SG_FN_MUL, logarithm, -2));
    sg_value angle = sg_with_scalar(b, SG_FN_MUL, unit_samples(b, call), 2 * M_PI);
    sg_value y = sg_mul(b, radius, sg_unary(b, SG_FN_COS, angle));
    y = sg_mul(b, y, sg_cast(b, deviation, working_dtype(call)));
    return sg_cast(b, sg_add(b, y, sg_cast(b, mean, working_dtype(call))), call->y_types[0].dtype);
}

typedef struct {
    sg_value (*draw)(sg_builder *b, const sg_call *call, sg_value first, sg_value second);
    union {
        double low, loc;
    };
    union {
        double high, scale;
    };
    sg_shape shape;
    sg_dtype dtype;
} draw_attrs;

#define UNIFORM_ROWS SG_REAL(draw_attrs, low, "0"), SG_REAL(draw_attrs, high, "1")
#define NORMAL_ROWS SG_REAL(draw_attrs, loc, "0"), SG_REAL(draw_attrs, scale, "1")
#define TYPE_ROWS SG_DIMS(draw_attrs, shape, "None"), SG_DTYPE(draw_attrs, dtype, "None"), SG_IGNORED(ctx)

static const sg_attr uniform_schema[] = {UNIFORM_ROWS, TYPE_ROWS, {0}};
static const sg_attr normal_schema[] = {NORMAL_ROWS, TYPE_ROWS, {0}};
static const sg_attr uniform_like_schema[] = {UNIFORM_ROWS, {0}};
static const sg_attr normal_like_schema[] = {NORMAL_ROWS, {0}};
static const sg_attr sample_schema[] = {TYPE_ROWS, {0}};

static void result_dtype(sg_infer *in, const draw_attrs *a) {
    sg_has_dtype(in, SG_OUT(0), a->dtype);
    sg_float_only(in, SG_OUT(0));
}

static void random_infer(sg_infer *in, const void *attrs) {
    const draw_attrs *a = attrs;
    if (sg_input_count(in))
        sg_same_shape_and_dtype(in, SG_IN(0), SG_OUT(0));
    else
        sg_has_shape(in, SG_OUT(0), a->shape);
    result_dtype(in, a);
}

static void random_lower(sg_builder *b, const sg_call *call) {
    const draw_attrs *a = call->attrs;
    call->y[0] = a->draw(b, call, sg_scalar(b, SG_FLOAT64, a->low), sg_scalar(b, SG_FLOAT64, a->high));
}

/* The output has a dimension for each of the input's but `dropped` last ones, and then those of `shape`. */
static void draws_per_item(sg_infer *in, sg_shape shape, int dropped) {
    int extra = (int)sg_max(shape.rank, 0);
    if (extra >= dropped)
        sg_rank_exceeds(in, SG_OUT(0), SG_IN(0), extra - dropped);
    else
        sg_rank_exceeds(in, SG_IN(0), SG_OUT(0), dropped - extra);
    sg_same_dims(in, SG_IN(0), 0, SG_OUT(0), 0, sg_known_rank(in, SG_IN(0)) - dropped);
    for (int i = 0; i < extra; i++) sg_has_dim(in, SG_OUT(0), i - extra, shape.dim[i]);
}

static void sample_infer(sg_infer *in, const void *attrs) {
    const draw_attrs *a = attrs;
    sg_same_shape_and_dtype(in, SG_IN(0), SG_IN(1));
    draws_per_item(in, a->shape, 0);
    result_dtype(in, a);
}

static void sample_lower(sg_builder *b, const sg_call *call) {
    const draw_attrs *a = call->attrs;
    sg_shape shape = call->y_types[0].shape;
    for (int i = sg_rank_of(b, call->x[0]); i < shape.rank; i++) shape.dim[i] = 1;
    call->y[0] = a->draw(b, call, sg_reshape(b, call->x[0], shape), sg_reshape(b, call->x[1], shape));
}

typedef struct {
    sg_shape shape;
    bool get_prob;
    sg_dtype dtype;
} multinomial_attrs;

static const sg_attr multinomial_schema[] = {
    SG_DIMS(multinomial_attrs, shape, "None"),
    SG_FLAG(multinomial_attrs, get_prob, "False"),
    SG_DTYPE(multinomial_attrs, dtype, "int32"),
    {0},
};

static void multinomial_signature(const void *attrs, int given, sg_signature *signature) {
    (void)given;
    signature->output_count = 1 + ((const multinomial_attrs *)attrs)->get_prob;
}

static void multinomial_infer(sg_infer *in, const void *attrs) {
    const multinomial_attrs *a = attrs;
    int rank = sg_known_rank(in, SG_IN(0));
    sg_min_rank(in, SG_IN(0), 1);
    sg_float_only(in, SG_IN(0));
    sg_has_dtype(in, SG_OUT(0), a->dtype);
    if (a->shape.rank > 0 || rank > 1 || sg_known_rank(in, SG_OUT(0)) > 1)
        draws_per_item(in, a->shape, 1);
    else if (rank == 1)
        sg_has_shape(in, SG_OUT(0), SG_SHAPE(1));
    if (sg_known_dim(in, SG_IN(0), -1) == 0) sg_reject(in, "there are no classes to draw from");
    if (!a->get_prob) return;
    sg_same_shape(in, SG_OUT(0), SG_OUT(1));
    sg_same_dtype(in, SG_IN(0), SG_OUT(1));
}

/* A sample's class is the number of running totals that it has reached. */
static void multinomial_lower(sg_builder *b, const sg_call *call) {
    const multinomial_attrs *a = call->attrs;
    int64_t classes = sg_dim_of(b, call->x[0], -1), rows = sg_count_of(b, call->x[0]) / classes;
    int64_t draws = sg_shape_count(&call->y_types[0].shape) / sg_max(rows, 1);
    sg_value chances = sg_reshape(b, call->x[0], SG_SHAPE(rows, 1, classes));
    sg_value totals = sg_scan(b, sg_cast(b, chances, SG_FLOAT64), 2);
    sg_value reach = sg_with_scalar(b, SG_FN_MIN, sg_slice_axis(b, totals, 2, classes - 1, 1), 1);
    sg_value samples =
        sg_random_uniform(b, sg_call_random_key(b, call), SG_FLOAT64, SG_SHAPE(rows, draws, 1));
    sg_value reached =
        sg_binary(b, SG_FN_AT_MOST, sg_slice_axis(b, totals, 2, 0, classes - 1), sg_mul(b, samples, reach));
    sg_value drawn = sg_reduce(b, SG_REDUCE_SUM, sg_cast(b, reached, SG_INT32), SG_AXIS(2));
    sg_yield(b, call, drawn);
    if (a->get_prob)
        call->y[1] =
            sg_reshape(b, sg_unary(b, SG_FN_LOG, sg_gather(b, chances, drawn, 2)), call->y_types[1].shape);
}

static const draw_attrs uniform = {sg_draw_uniform}, normal = {sg_draw_normal};
static const char other_numbers[] = "The samples follow the seed, but are not those that MXNet would draw.";

#define RANDOM(kind, attr_schema) \
    SG_ATTRS(draw_attrs, attr_schema), .preset = &(kind), .infer = random_infer, .lower = random_lower, \
                                       .differences = other_numbers
#define SAMPLE(kind) \
    SG_ATTRS(draw_attrs, sample_schema), .preset = &(kind), .infer = sample_infer, .lower = sample_lower, \
                                         .differences = other_numbers

const sg_op sg_mxnet_random_ops[] = {
    {"_random_uniform", "random_uniform uniform", RANDOM(uniform, uniform_schema)},
    {"_random_normal", "random_normal normal", RANDOM(normal, normal_schema)},
    {"_random_uniform_like", RANDOM(uniform, uniform_like_schema), .slots = sg_data_slot},
    {"_random_normal_like", RANDOM(normal, normal_like_schema), .slots = sg_data_slot},
    {"_sample_uniform", "sample_uniform", SAMPLE(uniform), .slots = SG_SLOTS({"low"}, {"high"})},
    {"_sample_normal", "sample_normal", SAMPLE(normal), .slots = SG_SLOTS({"mu"}, {"sigma"})},
    {"_sample_multinomial", "sample_multinomial", SG_ATTRS(multinomial_attrs, multinomial_schema),
     .slots = sg_data_slot, .signature = multinomial_signature, .infer = multinomial_infer,
     .lower = multinomial_lower, .differences = other_numbers},
    {0},
};
