/* sort, argsort and topk, of which the first two are topk of everything. */
#include <inttypes.h>

#include "ops/common/dims.h"

enum { VALUES, INDICES, MASK, BOTH };

typedef struct {
    int64_t axis, k;
    int ret_typ;
    bool is_ascend;
    sg_dtype dtype; /* of the indices */
} order_attrs;

#define AXIS_ROW SG_INT(order_attrs, axis, "-1", .optional = true)
#define DTYPE_ROW SG_DTYPE(order_attrs, dtype, "float32")

static const sg_attr sort_schema[] = {AXIS_ROW, SG_FLAG(order_attrs, is_ascend, "True"), {0}};
static const sg_attr argsort_schema[] = {AXIS_ROW, SG_FLAG(order_attrs, is_ascend, "True"), DTYPE_ROW, {0}};
static const sg_attr topk_schema[] = {
    AXIS_ROW,
    DTYPE_ROW,
    SG_INT(order_attrs, k, "1"),
    SG_ENUM(order_attrs, ret_typ, "indices", "value|indices|mask|both"),
    SG_FLAG(order_attrs, is_ascend, "False"),
    {0},
};

static void order_signature(const void *attrs, int given, sg_signature *signature) {
    (void)given;
    const order_attrs *a = attrs;
    if (a->ret_typ == BOTH) signature->output_count = 2;
    if (a->ret_typ == VALUES) signature->output_names = sg_numbered_output;
}

static void order_shape(sg_infer *in, const order_attrs *a) {
    if (a->ret_typ == MASK || (a->axis != SG_NONE && a->k <= 0)) {
        sg_same_shape(in, SG_IN(0), SG_OUT(0));
    } else if (a->axis == SG_NONE) {
        sg_has_shape(in, SG_OUT(0), SG_SHAPE(a->k > 0 ? a->k : SG_UNKNOWN));
        if (a->k <= 0) sg_same_count(in, SG_IN(0), SG_OUT(0));
    } else {
        sg_same_rank(in, SG_IN(0), SG_OUT(0));
        int axis = sg_resolve_axis(in, a->axis, sg_known_rank(in, SG_IN(0)));
        if (axis < 0) return;
        sg_same_dims_except(in, SG_IN(0), SG_OUT(0), SG_AXIS(axis));
        sg_has_dim(in, SG_OUT(0), axis, a->k);
    }
}

static void order_infer(sg_infer *in, const void *attrs) {
    const order_attrs *a = attrs;
    if (a->ret_typ != INDICES) sg_same_dtype(in, SG_IN(0), SG_OUT(0));
    if (a->ret_typ == INDICES || a->ret_typ == BOTH) sg_has_dtype(in, SG_OUT(a->ret_typ == BOTH), a->dtype);
    order_shape(in, a);
    if (a->ret_typ == BOTH) sg_same_shape(in, SG_OUT(0), SG_OUT(1));
    sg_shape shape = sg_known_shape(in, SG_IN(0));
    int64_t size = sg_shape_count(&shape);
    if (a->axis != SG_NONE) {
        int axis = sg_resolve_axis(in, a->axis, shape.rank);
        size = axis < 0 ? SG_UNKNOWN : shape.dim[axis];
    }
    if (size >= 0 && a->k > size)
        sg_reject(in, "k is %" PRId64 ", but there are only %" PRId64 " elements to choose from", a->k, size);
}

static void order_lower(sg_builder *b, const sg_call *call) {
    const order_attrs *a = call->attrs;
    bool flat = a->axis == SG_NONE;
    sg_value x = flat ? sg_reshape(b, call->x[0], SG_SHAPE(sg_count_of(b, call->x[0]))) : call->x[0];
    int axis = flat ? 0 : (int)a->axis;
    sg_sorted best = sg_sort(b, x, axis, !a->is_ascend, a->k > 0 ? a->k : sg_dim_of(b, x, axis));
    if (a->ret_typ == MASK) {
        sg_value zeros = sg_full(b, sg_dtype_of(b, x), sg_shape_of(b, x), 0);
        sg_value ones = sg_full(b, sg_dtype_of(b, x), sg_shape_of(b, best.positions), 1);
        sg_yield(b, call, sg_scatter(b, zeros, best.positions, ones, axis));
    } else {
        sg_yield(b, call, a->ret_typ == INDICES ? best.positions : best.values);
    }
    if (a->ret_typ == BOTH) call->y[1] = sg_cast(b, best.positions, call->y_types[1].dtype);
}

#define ORDER(attr_schema) \
    SG_ATTRS(order_attrs, attr_schema), \
        .slots = sg_data_slot, .signature = order_signature, .infer = order_infer, .lower = order_lower, \
        .differences = "Equal values keep their order and NaN is the largest, where MXNet leaves both open."

const sg_op sg_mxnet_ordering_ops[] = {
    {"sort", "_npi_sort", ORDER(sort_schema)},
    {"argsort", "_npi_argsort", ORDER(argsort_schema), .preset = &(const order_attrs){.ret_typ = INDICES}},
    {"topk", "_npx_topk", ORDER(topk_schema)},
    {0},
};
