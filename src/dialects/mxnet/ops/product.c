/* dot, batch_dot and the general matrix products of linalg. */
#include "dialects/mxnet/ops/product.h"

void sg_infer_tensordot(sg_infer *in, sg_ints x_axes, sg_ints y_axes) {
    const sg_ints listed[2] = {x_axes, y_axes};
    int result_rank = sg_known_rank(in, SG_OUT(0)), lost = 2 * x_axes.count;
    for (int side = 0; side < 2; side++) {
        int other_rank = sg_known_rank(in, SG_IN(1 - side));
        if (result_rank >= 0 && other_rank >= 0 && sg_known_rank(in, SG_IN(side)) < 0)
            sg_has_rank(in, SG_IN(side), (int)sg_max(result_rank + lost - other_rank, x_axes.count));
    }
    int ranks[2] = {sg_known_rank(in, SG_IN(0)), sg_known_rank(in, SG_IN(1))};
    sg_axes summed[2] = {sg_resolve_axes(in, listed[0], ranks[0]), sg_resolve_axes(in, listed[1], ranks[1])};
    if (ranks[0] < 0 || ranks[1] < 0 || sg_rejected(in)) return;
    for (int i = 0; i < x_axes.count; i++)
        sg_same_dim(in, SG_IN(0), (int)x_axes.at[i], SG_IN(1), (int)y_axes.at[i]);
    sg_has_rank(in, SG_OUT(0), ranks[0] + ranks[1] - lost);
    for (int side = 0, kept = 0; side < 2; side++)
        for (int i = 0; i < ranks[side]; i++)
            if (!(summed[side] & SG_AXIS(i))) sg_same_dim(in, SG_IN(side), i, SG_OUT(0), kept++);
}

/* x as a matrix whose columns are the summed axes. Its other dimensions are appended to `result`. */
static sg_value as_matrix(sg_builder *b, sg_value x, sg_ints summed, sg_shape *result) {
    sg_shape shape = sg_shape_of(b, x), matrix = SG_SHAPE(1, 1);
    if (sg_builder_failed(b)) return SG_NO_VALUE;
    sg_axes summed_axes = sg_axes_of(summed, shape.rank);
    int order[SG_MAX_RANK] = {0}, placed = 0;
    for (int i = 0; i < shape.rank; i++) {
        bool is_summed = summed_axes & SG_AXIS(i);
        matrix.dim[is_summed] *= shape.dim[i];
        if (is_summed) continue;
        order[placed++] = i;
        result->dim[result->rank++] = shape.dim[i];
    }
    for (int i = 0; i < summed.count; i++) order[placed++] = sg_wrap_axis(summed.at[i], shape.rank);
    return sg_reshape(b, sg_permute(b, x, order), matrix);
}

sg_value sg_tensordot(sg_builder *b, sg_value x, sg_ints x_axes, sg_value y, sg_ints y_axes) {
    sg_shape result = SG_SCALAR_SHAPE;
    sg_value left = as_matrix(b, x, x_axes, &result), right = as_matrix(b, y, y_axes, &result);
    return sg_reshape(b, sg_matmul(b, left, sg_swap_axes(b, right, 0, 1)), result);
}

typedef struct {
    bool transpose_a, transpose_b;
    double alpha, beta;
    int64_t axis; /* of the rows; the columns are last */
} product_attrs;

#define TRANSPOSE_ROWS \
    SG_FLAG(product_attrs, transpose_a, "False"), SG_FLAG(product_attrs, transpose_b, "False")
#define GEMM_ROWS TRANSPOSE_ROWS, SG_REAL(product_attrs, alpha, "1"), SG_INT(product_attrs, axis, "-2")

static const sg_attr dot_schema[] = {TRANSPOSE_ROWS, SG_IGNORED(forward_stype), {0}};
static const sg_attr gemm2_schema[] = {GEMM_ROWS, {0}};
static const sg_attr gemm_schema[] = {GEMM_ROWS, SG_REAL(product_attrs, beta, "1"), {0}};

static sg_ints first_or_last(bool first) {
    static const int64_t ends[] = {-1, 0};
    return (sg_ints){1, &ends[first]};
}

static void dot_infer(sg_infer *in, const void *attrs) {
    const product_attrs *a = attrs;
    int x_rank = sg_known_rank(in, SG_IN(0)), y_rank = sg_known_rank(in, SG_IN(1));
    sg_one_dtype(in);
    if (x_rank == 1 && y_rank == 1) {
        sg_same_shape(in, SG_IN(0), SG_IN(1));
        sg_has_shape(in, SG_OUT(0), SG_SHAPE(1));
        return;
    }
    /* A result of shape (1,) may stand for a scalar, which hides the other input's rank. */
    bool may_be_scalar = sg_known_rank(in, SG_OUT(0)) == 1 && sg_known_dim(in, SG_OUT(0), 0) <= 1;
    if (x_rank <= 1 && y_rank <= 1 && (x_rank < 0 || y_rank < 0) && may_be_scalar) return;
    sg_infer_tensordot(in, first_or_last(a->transpose_a), first_or_last(!a->transpose_b));
}

static void dot_lower(sg_builder *b, const sg_call *call) {
    const product_attrs *a = call->attrs;
    sg_yield(b, call,
             sg_tensordot(b, call->x[0], first_or_last(a->transpose_a), call->x[1],
                          first_or_last(!a->transpose_b)));
}

static void batched_infer(sg_infer *in, const void *attrs) {
    const product_attrs *a = attrs;
    sg_one_dtype(in);
    if (sg_input_count(in) > 2) sg_same_shape(in, SG_IN(2), SG_OUT(0));
    sg_same_rank(in, SG_IN(1), SG_OUT(0));
    sg_same_rank(in, SG_IN(0), SG_OUT(0));
    sg_min_rank(in, SG_IN(0), 2);
    int rank = sg_known_rank(in, SG_OUT(0)), rows = sg_resolve_axis(in, a->axis, rank), columns = rank - 1;
    if (rows < 0) return;
    if (rows == columns) sg_reject(in, "`axis` names the last axis, which holds the columns");
    for (int i = 0; i < 3; i++)
        sg_same_dims_except(in, SG_IN(i % 2), SG_OUT(0), SG_AXIS(rows) | SG_AXIS(columns));
    sg_same_dim(in, SG_IN(0), a->transpose_a ? rows : columns, SG_IN(1), a->transpose_b ? columns : rows);
    sg_same_dim(in, SG_IN(0), a->transpose_a ? columns : rows, SG_OUT(0), rows);
    sg_same_dim(in, SG_IN(1), a->transpose_b ? rows : columns, SG_OUT(0), columns);
}

static sg_value matrices(sg_builder *b, sg_value x, int row_axis, bool transposed) {
    x = sg_move_axis(b, x, row_axis, -2);
    return transposed ? sg_swap_axes(b, x, -2, -1) : x;
}

static sg_value scaled(sg_builder *b, sg_value x, double factor) {
    return factor == 1 ? x : sg_with_scalar(b, SG_FN_MUL, x, factor);
}

static void batched_lower(sg_builder *b, const sg_call *call) {
    const product_attrs *a = call->attrs;
    int rows = (int)a->axis;
    sg_value y = sg_matmul(b, matrices(b, call->x[0], rows, a->transpose_a),
                           matrices(b, call->x[1], rows, a->transpose_b));
    y = sg_move_axis(b, scaled(b, y, a->alpha), -2, rows);
    call->y[0] = call->input_count > 2 && a->beta != 0 ? sg_add(b, y, scaled(b, call->x[2], a->beta)) : y;
}

#define BATCHED .infer = batched_infer, .lower = batched_lower

const sg_op sg_mxnet_product_ops[] = {
    {"dot", "_sparse_dot", SG_ATTRS(product_attrs, dot_schema), .slots = sg_operand_slots, .infer = dot_infer,
     .lower = dot_lower, .scaling = SG_SCALING_MATMUL},
    {"batch_dot", "_npx_batch_dot", SG_ATTRS(product_attrs, dot_schema),
     .preset = &(const product_attrs){.alpha = 1, .axis = -2}, .slots = sg_operand_slots, BATCHED,
     .scaling = SG_SCALING_UNIT},
    {"_linalg_gemm", "linalg_gemm", SG_ATTRS(product_attrs, gemm_schema),
     .slots = SG_SLOTS({"A"}, {"B"}, {"C"}), BATCHED},
    {"_linalg_gemm2", "linalg_gemm2", SG_ATTRS(product_attrs, gemm2_schema), .slots = SG_SLOTS({"A"}, {"B"}),
     BATCHED, .scaling = SG_SCALING_UNIT},
    {0},
};
