/* Operators that read or write where an index tensor or a mask says. */
#include "ops/mxnet/indexing.h"

#include <inttypes.h>

#include "ops/mxnet/layers.h"
#include "ops/mxnet/reduce.h"

sg_value sg_within(sg_builder *b, sg_value x, int64_t low, int64_t high) {
    sg_dtype dtype = sg_dtype_of(b, x);
    return sg_and(b, sg_binary(b, SG_FN_AT_MOST, sg_cast(b, sg_int64(b, low), dtype), x),
                  sg_less(b, x, sg_cast(b, sg_int64(b, high), dtype)));
}

static void check_index(sg_builder *b, sg_value index, int64_t size) {
    sg_check_between(b, sg_cast(b, index, SG_INT64), 0, size - 1, "an index");
}

sg_compaction sg_compact(sg_builder *b, sg_value mask) {
    mask = sg_cast(b, mask, SG_BOOL);
    sg_value ones = sg_cast(b, mask, SG_INT64), running = sg_scan(b, ones, -1);
    int last = (int)sg_max(sg_rank_of(b, mask) - 1, 0);
    return (sg_compaction){.slots = sg_sub(b, sg_mul(b, running, ones), sg_int64(b, 1)),
                           .count = sg_reduce(b, SG_REDUCE_SUM, ones, SG_AXIS(last))};
}

sg_value sg_true_positions(sg_builder *b, sg_compaction compaction, int64_t capacity) {
    sg_shape shape = sg_shape_of(b, compaction.slots);
    if (sg_builder_failed(b)) return SG_NO_VALUE;
    shape.dim[shape.rank - 1] = capacity;
    return sg_scatter(b, sg_full(b, SG_INT64, shape, 0), compaction.slots,
                      sg_iota_like(b, compaction.slots, -1), -1);
}

enum { CLIP, WRAP, RAISE };

typedef struct {
    int64_t axis;
    int mode;
    bool keepdims;
} take_attrs;

/* Gathers clip by themselves. */
static sg_value index_by_mode(sg_builder *b, const sg_call *call, int mode, int64_t size) {
    sg_value index = call->x[1];
    if (mode == RAISE || call->strict_indices)
        check_index(b, index, size);
    else if (mode == WRAP)
        index = sg_binary(b, SG_FN_MOD, sg_cast(b, index, SG_INT64), sg_int64(b, size));
    return index;
}

static const sg_attr take_schema[] = {
    SG_INT(take_attrs, axis, "0"),
    SG_ENUM(take_attrs, mode, "clip", "clip|wrap|raise"),
    {0},
};

static void take_infer(sg_infer *in, const void *attrs) {
    const take_attrs *a = attrs;
    int rank = sg_known_rank(in, SG_IN(0)), index_rank = sg_known_rank(in, SG_IN(1));
    int result_rank = sg_known_rank(in, SG_OUT(0));
    sg_same_dtype(in, SG_IN(0), SG_OUT(0));
    sg_min_rank(in, SG_IN(0), 1);
    if (rank >= 1) sg_rank_exceeds(in, SG_OUT(0), SG_IN(1), rank - 1);
    if (rank < 0 && index_rank >= 0 && result_rank >= 0)
        sg_has_rank(in, SG_IN(0), (int)sg_max(result_rank - index_rank + 1, 1));
    rank = sg_known_rank(in, SG_IN(0));
    index_rank = sg_known_rank(in, SG_IN(1));
    int axis = sg_resolve_axis(in, a->axis, rank);
    if (axis < 0 || index_rank < 0) return;
    sg_same_dims(in, SG_IN(0), 0, SG_OUT(0), 0, axis);
    sg_same_dims(in, SG_IN(1), 0, SG_OUT(0), axis, index_rank);
    sg_same_dims(in, SG_IN(0), axis + 1, SG_OUT(0), axis + index_rank, rank - axis - 1);
}

static void take_lower(sg_builder *b, const sg_call *call) {
    const take_attrs *a = call->attrs;
    int64_t size = sg_dim_of(b, call->x[0], (int)a->axis);
    call->y[0] = sg_take(b, call->x[0], index_by_mode(b, call, a->mode, size), (int)a->axis);
}

static const sg_attr pick_schema[] = {
    SG_INT(take_attrs, axis, "-1"),
    SG_FLAG(take_attrs, keepdims, "False"),
    SG_ENUM(take_attrs, mode, "clip", "clip|wrap"),
    {0},
};

/* The index may have the picked axis, with size 1, or lack it. */
static void pick_infer(sg_infer *in, const void *attrs) {
    const take_attrs *a = attrs;
    sg_reduced result = {{1, &a->axis}, a->keepdims, .never_scalar = true}, index = result;
    sg_same_dtype(in, SG_IN(0), SG_OUT(0));
    sg_infer_reduced(in, &result, SG_OUT(0));
    int rank = sg_known_rank(in, SG_IN(0)), index_rank = sg_known_rank(in, SG_IN(1));
    index.keepdims = index_rank == rank;
    if (rank < 1 || sg_rejected(in)) return;
    if (index_rank >= 0) {
        sg_infer_reduced(in, &index, SG_IN(1));
        return;
    }
    sg_shape usual = rank == 1 ? SG_SHAPE(1) : SG_SCALAR_SHAPE;
    for (int i = 0; i < rank; i++)
        if (i != sg_wrap_axis(a->axis, rank)) usual.dim[usual.rank++] = sg_known_dim(in, SG_IN(0), i);
    sg_shape_defaults(in, SG_IN(1), usual);
}

static sg_value pick(sg_builder *b, const sg_call *call, int axis, int mode) {
    sg_shape shape = sg_shape_of(b, call->x[0]);
    sg_value index = index_by_mode(b, call, mode, shape.dim[axis]);
    shape.dim[axis] = 1;
    return sg_gather(b, call->x[0], sg_reshape(b, index, shape), axis);
}

static void pick_lower(sg_builder *b, const sg_call *call) {
    const take_attrs *a = call->attrs;
    sg_yield(b, call, pick(b, call, sg_wrap_axis(a->axis, sg_rank_of(b, call->x[0])), a->mode));
}

static void batch_take_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_same_dtype(in, SG_IN(0), SG_OUT(0));
    sg_has_dtype(in, SG_IN(1), SG_INT32);
    sg_min_rank(in, SG_IN(0), 2);
    sg_same_shape(in, SG_IN(1), SG_OUT(0));
    sg_same_product(in, SG_IN(0), sg_axis_range(0, sg_known_rank(in, SG_IN(0)) - 1), SG_OUT(0), ~(sg_axes)0);
}

static void batch_take_lower(sg_builder *b, const sg_call *call) {
    sg_yield(b, call, pick(b, call, sg_rank_of(b, call->x[0]) - 1, CLIP));
}

/* `indices` is (M, Y..) and addresses the first M axes of `whole`; `part` is (Y.., whole's other axes). */
static void addresses(sg_infer *in, sg_port indices, sg_port whole, sg_port part) {
    sg_same_dtype(in, whole, part);
    sg_min_rank(in, indices, 2);
    int listed = sg_known_rank(in, indices) - 1, rank = sg_known_rank(in, whole),
        part_rank = sg_known_rank(in, part);
    if (listed < 0) return;
    if (rank >= 0 && part_rank >= 0) sg_has_dim(in, indices, 0, sg_max(listed + rank - part_rank, 0));
    sg_min_rank(in, part, listed);
    sg_same_dims(in, indices, 1, part, 0, listed);
    int64_t depth = sg_known_dim(in, indices, 0);
    if (depth < 0) return;
    if (depth > (rank < 0 ? SG_MAX_RANK : rank)) {
        sg_reject(in, "the indices address %" PRId64 " axes, which is more than the data has", depth);
        return;
    }
    if (part_rank >= listed) sg_has_rank(in, whole, part_rank - listed + (int)depth);
    rank = sg_known_rank(in, whole);
    if (rank < 0) return;
    sg_has_rank(in, part, listed + rank - (int)depth);
    sg_same_dims(in, indices, 1, part, 0, listed);
    sg_same_dims(in, whole, (int)depth, part, listed, rank - (int)depth);
}

/* A tensor seen as rows, and the row that each tuple of indices addresses. */
typedef struct {
    sg_value rows, row;
} addressed;

static addressed address_rows(sg_builder *b, sg_value whole, sg_value indices) {
    sg_shape shape = sg_shape_of(b, whole), listed = sg_shape_of(b, indices);
    int depth = (int)listed.dim[0];
    int64_t count = sg_shape_product(&listed, 1, listed.rank);
    sg_value row = sg_full(b, SG_INT64, SG_SHAPE(count), 0);
    for (int i = 0; i < depth; i++) {
        sg_value size = sg_int64(b, shape.dim[i]);
        sg_value at =
            sg_cast(b, sg_reshape(b, sg_slice_axis(b, indices, 0, i, 1), SG_SHAPE(count)), SG_INT64);
        sg_check_between(b, at, -shape.dim[i], shape.dim[i] - 1, "an index");
        at = sg_select(b, sg_less(b, at, sg_int64(b, 0)), sg_add(b, at, size), at);
        row = i ? sg_add(b, sg_mul(b, row, size), at) : at;
    }
    sg_shape rows = SG_SHAPE(sg_shape_product(&shape, 0, depth), sg_shape_product(&shape, depth, shape.rank));
    return (addressed){sg_reshape(b, whole, rows), row};
}

static void gather_nd_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    addresses(in, SG_IN(1), SG_IN(0), SG_OUT(0));
}

static void gather_nd_lower(sg_builder *b, const sg_call *call) {
    addressed data = address_rows(b, call->x[0], call->x[1]);
    sg_yield(b, call, sg_take(b, data.rows, data.row, 0));
}

typedef struct {
    sg_shape shape;
} scatter_attrs;

static const sg_attr scatter_schema[] = {SG_DIMS(scatter_attrs, shape, SG_REQUIRED), {0}};

/* The last two inputs are the values and the indices. One before them is what the others are written into. */
static void scatter_nd_infer(sg_infer *in, const void *attrs) {
    const scatter_attrs *a = attrs;
    int count = sg_input_count(in);
    sg_has_shape(in, SG_OUT(0), a->shape);
    if (count == 3) sg_same_shape_and_dtype(in, SG_IN(0), SG_OUT(0));
    addresses(in, SG_IN(count - 1), SG_OUT(0), SG_IN(count - 2));
}

static void scatter_nd_lower(sg_builder *b, const sg_call *call) {
    int count = call->input_count;
    sg_value base = count == 3 ? call->x[0] : sg_full(b, call->y_types[0].dtype, call->y_types[0].shape, 0);
    addressed target = address_rows(b, base, call->x[count - 1]);
    sg_value values =
        sg_reshape(b, call->x[count - 2], SG_SHAPE(sg_count_of(b, target.row), sg_dim_of(b, target.rows, 1)));
    sg_yield(b, call, sg_scatter(b, target.rows, sg_insert_axis(b, target.row, 1), values, 0));
}

static void index_copy_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_same_dtype(in, SG_IN(2), SG_OUT(0));
    sg_same_shape_and_dtype(in, SG_IN(0), SG_OUT(0));
    sg_min_rank(in, SG_IN(0), 1);
    sg_same_dims_except(in, SG_IN(0), SG_IN(2), SG_AXIS(0));
    sg_has_rank(in, SG_IN(1), 1);
    sg_same_dim(in, SG_IN(1), 0, SG_IN(2), 0);
}

static void index_copy_lower(sg_builder *b, const sg_call *call) {
    check_index(b, call->x[1], sg_dim_of(b, call->x[0], 0));
    call->y[0] = sg_scatter(b, call->x[0], sg_along_axis(b, call->x[1], call->x[0], 0), call->x[2], 0);
}

/* The condition has the data's shape, or an item per row. */
static void where_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    for (int i = 0; i < 3; i++) sg_same_shape_and_dtype(in, SG_IN(1 + i % 2), SG_OUT(0));
    int rank = sg_known_rank(in, SG_IN(0));
    if (rank == 1)
        sg_same_dim(in, SG_IN(0), 0, SG_OUT(0), 0);
    else if (rank >= 0 || sg_known_rank(in, SG_OUT(0)) == 1)
        sg_same_shape(in, SG_IN(0), SG_OUT(0));
    else
        sg_shape_defaults(in, SG_IN(0), sg_known_shape(in, SG_OUT(0)));
}

static void where_lower(sg_builder *b, const sg_call *call) {
    sg_value condition = sg_cast(b, call->x[0], SG_BOOL);
    if (sg_rank_of(b, condition) == 1) condition = sg_along_axis(b, condition, call->x[1], 0);
    call->y[0] = sg_select(b, condition, call->x[1], call->x[2]);
}

static const sg_attr mask_schema[] = {SG_INT(take_attrs, axis, "0", SG_BETWEEN(0, 0)), {0}};

static void mask_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_same_dtype(in, SG_IN(0), SG_OUT(0));
    sg_min_rank(in, SG_IN(0), 1);
    sg_same_dims_except(in, SG_IN(0), SG_OUT(0), SG_AXIS(0));
    sg_has_rank(in, SG_IN(1), 1);
    sg_same_dim(in, SG_IN(0), 0, SG_IN(1), 0);
}

static void mask_lower(sg_builder *b, const sg_call *call) {
    sg_compaction kept = sg_compact(b, call->x[1]);
    *call->row_count = sg_reshape(b, kept.count, SG_SCALAR_SHAPE);
    call->y[0] = sg_take(b, call->x[0], sg_true_positions(b, kept, sg_count_of(b, call->x[1])), 0);
}

static const char checks_indices[] =
    "An index out of range is an error, and a negative one counts from the end.";

const sg_op sg_mxnet_indexing_ops[] = {
    {"take", "_npi_take", SG_ATTRS(take_attrs, take_schema),
     .slots = SG_SLOTS({"a"}, {"indices", SG_SLOT_INDEX}), .infer = take_infer, .lower = take_lower},
    {"pick", "_npx_pick choose_element_0index", SG_ATTRS(take_attrs, pick_schema),
     .slots = SG_SLOTS({"data"}, {"index"}), .infer = pick_infer, .lower = pick_lower},
    {"batch_take", .slots = SG_SLOTS({"a"}, {"indices"}), .infer = batch_take_infer,
     .lower = batch_take_lower,
     .differences = "Above rank 2 it picks along the last axis, where MXNet reads out of bounds."},
    {"gather_nd", "_npi_gather_nd _npx_gather_nd", .slots = SG_SLOTS({"data"}, {"indices"}),
     .infer = gather_nd_infer, .lower = gather_nd_lower},
    {"scatter_nd", SG_ATTRS(scatter_attrs, scatter_schema), .slots = SG_SLOTS({"data"}, {"indices"}),
     .infer = scatter_nd_infer, .lower = scatter_nd_lower, .differences = checks_indices},
    {"_scatter_set_nd", "_npi_scatter_set_nd", SG_ATTRS(scatter_attrs, scatter_schema),
     .slots = SG_SLOTS({"lhs"}, {"rhs"}, {"indices"}), .infer = scatter_nd_infer, .lower = scatter_nd_lower,
     .differences = checks_indices},
    {"_contrib_index_copy", .slots = SG_SLOTS({"old_tensor"}, {"index_vector"}, {"new_tensor"}),
     .infer = index_copy_infer, .lower = index_copy_lower,
     .differences = "An index out of range is an error."},
    {"where", "_sparse_where", .slots = SG_SLOTS({"condition"}, {"x"}, {"y"}), .infer = where_infer,
     .lower = where_lower},
    {"_contrib_boolean_mask", "_npi_boolean_mask", SG_ATTRS(take_attrs, mask_schema),
     .slots = SG_SLOTS({"data"}, {"index"}), .infer = mask_infer, .lower = mask_lower,
     .flags = SG_OP_DATA_SHAPED},
    {0},
};
