/* Tensors that follow from attributes and shapes alone. */
#include "dialects/mxnet/ops/creation.h"

#include <math.h>

#include "ops/common/layers.h"

typedef struct {
    sg_shape shape;
    sg_dtype dtype;
    double value;
} fill_attrs;

#define FILL_ROWS SG_DIMS(fill_attrs, shape, "None"), SG_IGNORED(ctx)

static const sg_attr fill_schema[] = {FILL_ROWS, SG_DTYPE(fill_attrs, dtype, "float32"), {0}};
static const sg_attr untyped_schema[] = {FILL_ROWS, SG_DTYPE(fill_attrs, dtype, "None"), {0}};
static const sg_attr full_schema[] = {
    FILL_ROWS,
    SG_DTYPE(fill_attrs, dtype, "float32"),
    SG_REAL(fill_attrs, value, SG_REQUIRED),
    {0},
};

static void fill_infer(sg_infer *in, const void *attrs) {
    const fill_attrs *a = attrs;
    sg_has_shape(in, SG_OUT(0), a->shape);
    sg_has_dtype(in, SG_OUT(0), a->dtype);
}

static void fill_lower(sg_builder *b, const sg_call *call) {
    const fill_attrs *a = call->attrs;
    call->y[0] = sg_full(b, call->y_types[0].dtype, call->y_types[0].shape, a->value);
}

/* The number of steps from `start` up to `stop`; rejects the node if there is no such number. */
static int64_t range_count(sg_infer *in, double start, double stop, double step) {
    double count = ceil((stop - start) / step);
    if (step != 0 && count < 0x1p62) return count > 0 ? (int64_t)count : 0;
    sg_reject(in, "%s", step == 0 ? "`step` is 0" : "the range has no end");
    return SG_UNKNOWN;
}

static sg_value progression(sg_builder *b, sg_value steps, sg_dtype dtype, double start, double step) {
    sg_value y = sg_cast(b, steps, sg_statistics_dtype(dtype));
    return sg_cast(b, sg_with_scalar(b, SG_FN_ADD, sg_with_scalar(b, SG_FN_MUL, y, step), start), dtype);
}

sg_value sg_range(sg_builder *b, sg_dtype dtype, double start, double step, int64_t count) {
    return progression(b, sg_iota(b, SG_INT64, count), dtype, start, step);
}

typedef struct {
    double start, stop, step;
    int64_t repeat, num, axis;
    bool infer_range, endpoint;
    sg_dtype dtype;
} range_attrs;

#define RANGE_ROWS \
    SG_REAL(range_attrs, start, SG_REQUIRED), SG_DTYPE(range_attrs, dtype, "float32"), SG_IGNORED(ctx)

static const sg_attr arange_schema[] = {
    RANGE_ROWS,
    SG_REAL(range_attrs, stop, "None"),
    SG_REAL(range_attrs, step, "1"),
    SG_INT(range_attrs, repeat, "1", SG_AT_LEAST(1)),
    SG_FLAG(range_attrs, infer_range, "False"),
    {0},
};

/* Without `stop`, `start` is the end, unless the consumer decides the length. */
static bool starts_at_zero(const range_attrs *a) {
    return isnan(a->stop) && !a->infer_range;
}

static void arange_infer(sg_infer *in, const void *attrs) {
    const range_attrs *a = attrs;
    sg_has_dtype(in, SG_OUT(0), a->dtype);
    sg_has_rank(in, SG_OUT(0), 1);
    if (isnan(a->stop) && a->infer_range) return;
    int64_t count = starts_at_zero(a) ? range_count(in, 0, a->start, a->step)
                                      : range_count(in, a->start, a->stop, a->step);
    count = sg_size_mul(count, a->repeat);
    if (count < 0) sg_reject(in, "the range is too long");
    sg_has_dim(in, SG_OUT(0), 0, count);
}

static void yield_steps(sg_builder *b, const sg_call *call, double start) {
    const range_attrs *a = call->attrs;
    const sg_type *result = &call->y_types[0];
    sg_value steps = sg_div(b, sg_iota(b, SG_INT64, sg_shape_count(&result->shape)), sg_int64(b, a->repeat));
    sg_yield(b, call, progression(b, steps, result->dtype, start, a->step));
}

static void arange_lower(sg_builder *b, const sg_call *call) {
    const range_attrs *a = call->attrs;
    yield_steps(b, call, starts_at_zero(a) ? 0 : a->start);
}

static const sg_attr arange_like_schema[] = {
    SG_REAL(range_attrs, start, "0"),
    SG_REAL(range_attrs, step, "1"),
    SG_INT(range_attrs, repeat, "1", SG_POSITIVE),
    SG_INT(range_attrs, axis, "None"),
    SG_IGNORED(ctx),
    {0},
};

static void arange_like_infer(sg_infer *in, const void *attrs) {
    const range_attrs *a = attrs;
    sg_one_dtype(in);
    if (a->axis == SG_NONE) {
        sg_same_shape(in, SG_IN(0), SG_OUT(0));
        return;
    }
    int axis = sg_resolve_axis(in, a->axis, sg_known_rank(in, SG_IN(0)));
    sg_has_rank(in, SG_OUT(0), 1);
    if (axis != SG_UNKNOWN) sg_same_dim(in, SG_IN(0), axis, SG_OUT(0), 0);
}

static void arange_like_lower(sg_builder *b, const sg_call *call) {
    yield_steps(b, call, ((const range_attrs *)call->attrs)->start);
}

static const sg_attr linspace_schema[] = {
    RANGE_ROWS,
    SG_REAL(range_attrs, stop, SG_REQUIRED),
    SG_INT(range_attrs, num, SG_REQUIRED, SG_AT_LEAST(0)),
    SG_FLAG(range_attrs, endpoint, "True"),
    {0},
};

static void linspace_infer(sg_infer *in, const void *attrs) {
    const range_attrs *a = attrs;
    sg_has_dtype(in, SG_OUT(0), a->dtype);
    sg_has_shape(in, SG_OUT(0), SG_SHAPE(a->num));
}

static void linspace_lower(sg_builder *b, const sg_call *call) {
    const range_attrs *a = call->attrs;
    double step = (a->stop - a->start) / (double)sg_max(a->num - a->endpoint, 1);
    sg_yield(b, call, sg_range(b, SG_FLOAT64, a->start, step, a->num));
}

static sg_value eye(sg_builder *b, sg_dtype dtype, int64_t rows, int64_t columns, int64_t offset) {
    sg_value row = sg_insert_axis(b, sg_iota(b, SG_INT64, rows), 1), column = sg_iota(b, SG_INT64, columns);
    return sg_cast(b, sg_equal(b, sg_sub(b, column, row), sg_int64(b, offset)), dtype);
}

typedef struct {
    int64_t N, M, k;
    int64_t square; /* the M that stands for N */
    sg_dtype dtype;
} eye_attrs;

#define EYE_ROWS(square) \
    SG_INT(eye_attrs, N, SG_REQUIRED, SG_AT_LEAST(0)), SG_INT(eye_attrs, M, square, SG_AT_LEAST(0)), \
        SG_INT(eye_attrs, k, "0"), SG_DTYPE(eye_attrs, dtype, "float32"), SG_IGNORED(ctx)

static const sg_attr eye_schema[] = {EYE_ROWS("0"), {0}}, numpy_eye_schema[] = {EYE_ROWS("None"), {0}};

static void eye_infer(sg_infer *in, const void *attrs) {
    const eye_attrs *a = attrs;
    sg_has_dtype(in, SG_OUT(0), a->dtype);
    sg_has_shape(in, SG_OUT(0), SG_SHAPE(a->N, a->M == a->square ? a->N : a->M));
}

static void eye_lower(sg_builder *b, const sg_call *call) {
    const eye_attrs *a = call->attrs;
    call->y[0] = eye(b, call->y_types[0].dtype, a->N, call->y_types[0].shape.dim[1], a->k);
}

static const fill_attrs ones = {.value = 1};

#define FILL(attr_schema) SG_ATTRS(fill_attrs, attr_schema), .infer = fill_infer, .lower = fill_lower
#define FILL_LIKE \
    SG_ATTRS(fill_attrs, NULL), .slots = sg_data_slot, .infer = sg_infer_like_input, .lower = fill_lower

const sg_op sg_mxnet_creation_ops[] = {
    {"_zeros", "_npi_zeros", FILL(fill_schema)},
    {"_zeros_without_dtype", FILL(untyped_schema)},
    {"_ones", "_npi_ones", FILL(fill_schema), .preset = &ones},
    {"_full", "_npi_full", FILL(full_schema)},
    {"zeros_like", "_sparse_zeros_like _np_zeros_like", FILL_LIKE},
    {"ones_like", "_np_ones_like", FILL_LIKE, .preset = &ones},
    {"_arange", "_npi_arange", SG_ATTRS(range_attrs, arange_schema), .infer = arange_infer,
     .lower = arange_lower,
     .differences = "In float16, `start` and `step` keep their fractions, which MXNet drops."},
    {"_contrib_arange_like", "_npx_arange_like", SG_ATTRS(range_attrs, arange_like_schema),
     .slots = sg_data_slot, .infer = arange_like_infer, .lower = arange_like_lower},
    {"_linspace", "_npi_linspace", SG_ATTRS(range_attrs, linspace_schema), .infer = linspace_infer,
     .lower = linspace_lower},
    {"_npi_eye", SG_ATTRS(eye_attrs, numpy_eye_schema), .preset = &(const eye_attrs){.square = SG_NONE},
     .infer = eye_infer, .lower = eye_lower},
    {"_eye", SG_ATTRS(eye_attrs, eye_schema), .infer = eye_infer, .lower = eye_lower},
    {0},
};
