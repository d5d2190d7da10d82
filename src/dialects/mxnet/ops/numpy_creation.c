/* NumPy mode's tensors made from attributes or from random numbers, where they differ from the classic ones.
 */
#include <math.h>

#include "dialects/mxnet/ops/creation.h"

typedef struct {
    double fill_value;
    sg_dtype dtype;
} like_attrs;

static const sg_attr like_schema[] = {
    SG_REAL(like_attrs, fill_value, SG_REQUIRED),
    SG_DTYPE(like_attrs, dtype, "None"),
    SG_IGNORED(ctx),
    {0},
};

static void like_infer(sg_infer *in, const void *attrs) {
    const like_attrs *a = attrs;
    sg_same_shape(in, SG_IN(0), SG_OUT(0));
    sg_has_dtype(in, SG_OUT(0), a->dtype);
    if (!a->dtype) sg_one_dtype(in);
}

static void like_lower(sg_builder *b, const sg_call *call) {
    const like_attrs *a = call->attrs;
    call->y[0] = sg_full(b, call->y_types[0].dtype, call->y_types[0].shape, a->fill_value);
}

typedef struct {
    double first, second; /* the distribution's parameters; an input stands in for one that is None */
    sg_shape size;
    sg_dtype dtype;
    sg_value (*draw)(sg_builder *b, const sg_call *call, sg_value first, sg_value second);
} random_attrs;

#define PARAMETER_ROW(attr_name, field) \
    { attr_name, .kind = SG_ATTR_REAL, .offset = offsetof(random_attrs, field), .fallback = "None" }
#define SAMPLE_ROWS \
    SG_DIMS(random_attrs, size, "None"), SG_DTYPE(random_attrs, dtype, "float32"), SG_IGNORED(ctx)

static const sg_attr uniform_schema[] = {
    PARAMETER_ROW("low", first), PARAMETER_ROW("high", second), SAMPLE_ROWS, {0}};
static const sg_attr normal_schema[] = {
    PARAMETER_ROW("loc", first), PARAMETER_ROW("scale", second), SAMPLE_ROWS, {0}};

static void random_signature(const void *attrs, int given, sg_signature *signature) {
    (void)given;
    const random_attrs *a = attrs;
    if (a->draw == sg_draw_normal) signature->output_names = sg_numbered_output;
    signature->input_count = !!isnan(a->first) + !!isnan(a->second);
}

static void random_infer(sg_infer *in, const void *attrs) {
    const random_attrs *a = attrs;
    int count = sg_input_count(in);
    if (a->draw == sg_draw_normal && a->second < 0) sg_reject(in, "`scale` is negative");
    sg_has_dtype(in, SG_OUT(0), a->dtype ? a->dtype : SG_FLOAT32);
    sg_float_only(in, SG_OUT(0));
    sg_has_shape(in, SG_OUT(0), a->size);
    /* With a size, the parameters only have to broadcast to it. */
    sg_port operands[] = {SG_IN(0), SG_IN(1), SG_OUT(0)};
    operands[count] = SG_OUT(0);
    sg_broadcasts(in, operands, count + (a->size.rank >= 0), SG_OUT(0));
}

static void random_lower(sg_builder *b, const sg_call *call) {
    const random_attrs *a = call->attrs;
    sg_value first = isnan(a->first) ? call->x[0] : sg_scalar(b, SG_FLOAT32, a->first);
    sg_value second = isnan(a->second) ? call->x[call->input_count - 1] : sg_scalar(b, SG_FLOAT32, a->second);
    call->y[0] = a->draw(b, call, first, second);
}

/* clang-format off */
#define RANDOM(op_name, attr_schema, distribution) \
    {op_name, SG_ATTRS(random_attrs, attr_schema), .preset = &(const random_attrs){.draw = (distribution)}, \
     .signature = random_signature, .infer = random_infer, .lower = random_lower, \
     .differences = "The numbers come from another generator than MXNet's."}
/* clang-format on */

const sg_op sg_mxnet_numpy_creation_ops[] = {
    {"_npi_full_like", SG_ATTRS(like_attrs, like_schema), .slots = sg_data_slot, .infer = like_infer,
     .lower = like_lower},
    RANDOM("_npi_uniform", uniform_schema, sg_draw_uniform),
    RANDOM("_npi_normal", normal_schema, sg_draw_normal),
    {0},
};
