/* Where only a slice of a result is read, such as one token, the layers before it compute only that slice.
 *
 * A backward walk finds the range of each value that is read. A node is then narrowed to its range if that
 * narrows a product. Other maps stay whole, so that they remain the epilogues of their layers. */
#include "ir/passes/rewrite.h"

/* Seen as [outer, size, inner], a value has `count` positions from `begin` along the middle axis. A reshape
 * does not change that. */
typedef struct range {
    int64_t size, inner, begin, count;
} range;

enum { NO_AXIS = -1 };
static const range whole = {1, 1, 0, 1};

/* By value. */
typedef struct fact {
    range read; /* its count is 0 if nothing reads the value */
    bool narrowed;
} fact;

static bool is_part(range r) {
    return r.count > 0 && r.count < r.size;
}

static const sg_shape *shape_of(const sg_ir *ir, sg_value value) {
    return &sg_ir_type(ir, value)->shape;
}

static int64_t stride_of(const sg_shape *shape, int axis) {
    return sg_shape_product(shape, axis + 1, shape->rank);
}

/* The one axis that the range cuts. */
static int axis_of(const sg_shape *shape, range r) {
    for (int axis = 0; is_part(r) && axis < shape->rank; axis++) {
        int64_t stride = stride_of(shape, axis);
        if (r.inner % stride == 0 && stride * shape->dim[axis] % (r.inner * r.size) == 0) return axis;
    }
    return NO_AXIS;
}

static sg_shape narrow_shape(sg_shape shape, range r) {
    int axis = axis_of(&shape, r);
    shape.dim[axis] = shape.dim[axis] / r.size * r.count;
    return shape;
}

/* The range of its input that a slice reads, if that is half of one axis or less. */
static range range_of_slice(const sg_ir *ir, const sg_node *slice) {
    const sg_shape *from = shape_of(ir, slice->inputs[0]), *to = shape_of(ir, slice->first_output);
    range r = whole;
    for (int axis = 0; axis < from->rank; axis++) {
        if (slice->attrs.slice.step[axis] != 1 || to->dim[axis] == 0) return whole;
        if (to->dim[axis] == from->dim[axis]) continue;
        if (is_part(r) || to->dim[axis] > from->dim[axis] / 2) return whole;
        r = (range){from->dim[axis], stride_of(from, axis), slice->attrs.slice.begin[axis], to->dim[axis]};
    }
    return r;
}

static bool is_product(sg_prim prim) {
    return prim == SG_PRIM_MATMUL || prim == SG_PRIM_INT_MATMUL || prim == SG_PRIM_DEQUANT_MATMUL ||
           prim == SG_PRIM_ATTENTION;
}

/* Whether the node computes each position along this axis of its result by itself. */
static bool is_separable(const sg_node *node, int axis, int rank) {
    switch (node->prim) {
    case SG_PRIM_MAP:
    case SG_PRIM_RESHAPE:
    case SG_PRIM_PERMUTE: return true;
    case SG_PRIM_REDUCE: return !(node->attrs.reduce.axes & SG_AXIS(axis));
    case SG_PRIM_NORMALIZE: return !(node->attrs.normalize.axes & SG_AXIS(axis));
    case SG_PRIM_SOFTMAX: return node->attrs.softmax.axis != axis;
    default: return is_product(node->prim) && axis == rank - 2;
    }
}

static bool can_narrow(const sg_ir *ir, const sg_node *node, range r) {
    if (!is_part(r) || node->output_count != 1 || sg_is_constant(ir, node->first_output)) return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] == SG_NO_VALUE || sg_shape_count(shape_of(ir, node->inputs[i])) == 0)
            return false;
    const sg_shape *shape = shape_of(ir, node->first_output);
    int axis = axis_of(shape, r);
    return axis != NO_AXIS && is_separable(node, axis, shape->rank);
}

/* What a node that can be narrowed to `r` then reads of an input. */
static range range_of_input(const sg_ir *ir, const sg_node *node, int input, range r) {
    bool has_rows = input == 0 || input >= node->operand_start ||
                    (node->prim == SG_PRIM_INT_MATMUL && input == SG_NARROW_X_ZERO);
    if (is_product(node->prim) && !has_rows) return whole;
    if (node->prim == SG_PRIM_RESHAPE) return r;
    const sg_shape *shape = shape_of(ir, node->first_output);
    int axis = axis_of(shape, r),
        source = node->prim == SG_PRIM_PERMUTE ? node->attrs.permute.order[axis] : axis;
    r.inner = r.inner / stride_of(shape, axis) * stride_of(shape_of(ir, node->inputs[input]), source);
    return r;
}

/* Of different ranges, only the first two positions are joined, as for a class and a distillation token. Any
 * other offset may follow the input's size, and a family (family.h) allows no arithmetic on those. */
static void add_read(range *read, range r) {
    bool alike = read->size == r.size && read->inner == r.inner;
    if (read->count == 0 || (alike && read->begin == r.begin && read->count == r.count))
        *read = r;
    else if (alike && read->count == 1 && r.count == 1 && read->begin + r.begin == 1)
        *read = (range){r.size, r.inner, 0, 2};
    else
        *read = whole;
}

static bool is_dead(const sg_node *node, const fact *facts) {
    return node->output_count == 1 && !sg_prim_is_control(node->prim) &&
           facts[node->first_output].read.count == 0;
}

static void find_reads(const sg_ir *ir, fact *facts) {
    for (int32_t i = 0; i < ir->output_count; i++) facts[ir->outputs[i]].read = whole;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        if (is_dead(node, facts)) continue;
        range r = node->output_count ? facts[node->first_output].read : whole;
        bool narrows = can_narrow(ir, node, r);
        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == SG_NO_VALUE) continue;
            add_read(&facts[node->inputs[i]].read, node->prim == SG_PRIM_SLICE ? range_of_slice(ir, node)
                                                   : narrows ? range_of_input(ir, node, i, r)
                                                             : whole);
        }
    }
}

static void prepare(sg_rewrite *rw) {
    const sg_ir *ir = rw->ir;
    fact *facts = rw->state;
    find_reads(ir, facts);
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count; node++) {
        if (!node->output_count || !can_narrow(ir, node, facts[node->first_output].read)) continue;
        bool gains = is_product(node->prim);
        for (int i = 0; i < node->input_count; i++) gains |= facts[node->inputs[i]].narrowed;
        facts[node->first_output].narrowed = gains;
    }
}

/* The new value for a range of an old one, in the shape that its reader wants. */
static sg_value part_of(sg_rewrite *rw, sg_value old, range r, sg_shape wanted) {
    const fact *own = (const fact *)rw->state + old;
    sg_builder *b = rw->b;
    sg_value x = rw->renamed[old];
    if (sg_builder_failed(b)) return x;
    int64_t size = own->narrowed ? own->read.count : r.size,
            begin = r.begin - (own->narrowed ? own->read.begin : 0);
    if (size == r.count) return sg_reshape(b, x, wanted);
    sg_shape shape = sg_shape_of(b, x);
    int axis = axis_of(&shape, (range){size, r.inner, begin, r.count});
    /* A bias stays a broadcast, and other axes stay apart, since joining them could take a copy. */
    sg_value repeated = sg_unbroadcast(rw->fresh, x);
    if (axis != NO_AXIS && sg_dim_of(b, repeated, axis) == 1) return sg_broadcast(b, repeated, wanted);
    if (axis != NO_AXIS && shape.dim[axis] == size)
        return sg_reshape(b, sg_slice_axis(b, x, axis, begin, r.count), wanted);
    x = sg_reshape(b, x, SG_SHAPE(SG_UNKNOWN, size, r.inner));
    return sg_reshape(b, sg_slice_axis(b, x, 1, begin, r.count), wanted);
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    const sg_ir *ir = rw->ir;
    const fact *facts = rw->state;
    if (node->output_count != 1) return false;
    sg_shape shape = *shape_of(ir, node->first_output);
    if (node->prim == SG_PRIM_SLICE && facts[node->inputs[0]].narrowed)
        return sg_replace(rw, node, part_of(rw, node->inputs[0], range_of_slice(ir, node), shape));
    if (!facts[node->first_output].narrowed) return false;
    range r = facts[node->first_output].read;
    shape = narrow_shape(shape, r);
    if (node->prim == SG_PRIM_RESHAPE) return sg_replace(rw, node, part_of(rw, node->inputs[0], r, shape));
    sg_value inputs[SG_NARROW_INPUT_COUNT + SG_MAX_OPERANDS];
    for (int i = 0; i < node->input_count; i++) {
        sg_value x = node->inputs[i];
        range read = range_of_input(ir, node, i, r);
        inputs[i] =
            is_part(read) ? part_of(rw, x, read, narrow_shape(*shape_of(ir, x), read)) : rw->renamed[x];
    }
    sg_node narrow = *node;
    narrow.inputs = inputs;
    return sg_replace(rw, node,
                      sg_emit(rw->b, &narrow, &(sg_type){sg_ir_type(ir, node->first_output)->dtype, shape}));
}

const sg_rewriter sg_hoist_slices = {"hoist-slices", SG_PRIM_BIT(SG_PRIM_SLICE), .value_state = sizeof(fact),
                                     .prepare = prepare, .replace = replace};
