/* A concatenation costs a step for each part that its producer cannot write in place. Exporters unroll loops
 * over classes or time steps into many parts that are slices of one tensor; those become one view. And a map
 * of a concatenation moves into the parts, where it becomes their epilogue. One that starts with all the
 * parts of an earlier one, as in DenseNet, takes that as its first part, so that both lie in one buffer. */
#include <string.h>

#include "ir/derive.h"
#include "ir/passes/rewrite.h"

/* Part i of a concatenation; with a column of 0 or more, that part of part i, which is a concatenation too.
 */
static sg_value part_of(const sg_ir *ir, const sg_node *concat, int i, int column) {
    return column < 0 ? concat->inputs[i] : sg_ir_producer(ir, concat->inputs[i])->inputs[column];
}

static bool have_one_shape(const sg_ir *ir, sg_value a, sg_value b) {
    return sg_shape_equal(&sg_ir_type(ir, a)->shape, &sg_ir_type(ir, b)->shape);
}

/* Whether `later` is the slice that follows `earlier` along the axis. */
static bool follows(const sg_ir *ir, sg_value earlier, sg_value later, int axis) {
    const sg_node *a = sg_ir_producer(ir, earlier), *b = sg_ir_producer(ir, later);
    if (a->prim != SG_PRIM_SLICE || b->prim != SG_PRIM_SLICE || a->inputs[0] != b->inputs[0] ||
        !have_one_shape(ir, earlier, later))
        return false;
    const sg_shape *shape = &sg_ir_type(ir, earlier)->shape;
    const sg_slice_attrs *first = &a->attrs.slice, *second = &b->attrs.slice;
    for (int i = 0; i < shape->rank; i++)
        if (second->step[i] != first->step[i] ||
            second->begin[i] - first->begin[i] != (i == axis ? shape->dim[i] * first->step[i] : 0))
            return false;
    return true;
}

enum { REPEATED = -1, IRREGULAR = -2 };

/* The axis along which the parts follow each other. */
static int progression_of(const sg_ir *ir, const sg_node *concat, int column) {
    for (int axis = REPEATED; axis < sg_ir_type(ir, concat->first_output)->shape.rank; axis++) {
        bool regular = true;
        for (int i = 1; regular && i < concat->input_count; i++) {
            sg_value earlier = part_of(ir, concat, i - 1, column), later = part_of(ir, concat, i, column);
            regular = axis == REPEATED ? earlier == later : follows(ir, earlier, later, axis);
        }
        if (regular) return axis;
    }
    return IRREGULAR;
}

/* The parts as one view, with a new axis that counts them in front of the concatenation's axis. */
static sg_value stack(sg_rewrite *rw, const sg_node *concat, int column) {
    sg_builder *b = rw->b;
    sg_value first = part_of(rw->ir, concat, 0, column);
    int axis = progression_of(rw->ir, concat, column), counter = axis == REPEATED ? 0 : axis;
    sg_shape part = sg_ir_type(rw->ir, first)->shape, stacked = {0};
    for (int i = 0; i < part.rank; i++) {
        if (i == counter) stacked.dim[stacked.rank++] = concat->input_count;
        stacked.dim[stacked.rank++] = part.dim[i];
    }
    sg_value all;
    if (axis == REPEATED) {
        all = sg_broadcast(b, rw->renamed[first], stacked);
    } else {
        const sg_node *slice = sg_ir_producer(rw->ir, first);
        part.dim[axis] *= concat->input_count;
        all = sg_reshape(b, sg_slice(b, rw->renamed[slice->inputs[0]], &slice->attrs.slice, part), stacked);
    }
    return sg_move_axis(b, all, counter, concat->attrs.along.axis);
}

static bool is_table(const sg_rewrite *rw, const sg_node *concat) {
    const sg_node *first = sg_ir_producer(rw->ir, concat->inputs[0]);
    for (int i = 0; i < concat->input_count; i++) {
        const sg_node *row = sg_ir_producer(rw->ir, concat->inputs[i]);
        if (row->prim != SG_PRIM_CONCAT || !sg_sole_reader(rw, concat->inputs[i]) ||
            row->input_count != first->input_count || row->attrs.along.axis != first->attrs.along.axis)
            return false;
    }
    for (int column = 0; column < first->input_count; column++)
        if (progression_of(rw->ir, concat, column) == IRREGULAR) return false;
    return true;
}

static sg_value stack_columns(sg_rewrite *rw, const sg_node *concat) {
    const sg_node *row = sg_ir_producer(rw->ir, concat->inputs[0]);
    sg_value *columns = sg_builder_scratch(rw->b, (size_t)row->input_count, sizeof *columns);
    if (!columns) return SG_NO_VALUE;
    for (int i = 0; i < row->input_count; i++) columns[i] = stack(rw, concat, i);
    int axis = row->attrs.along.axis;
    return sg_concat(rw->b, columns, row->input_count, axis + (axis >= concat->attrs.along.axis));
}

static bool replace_concat(sg_rewrite *rw, const sg_node *concat) {
    const sg_shape *shape = &sg_ir_type(rw->ir, concat->first_output)->shape;
    if (shape->rank == SG_MAX_RANK || sg_shape_count(shape) == 0) return false;
    bool regular = progression_of(rw->ir, concat, -1) != IRREGULAR;
    if (!regular && !is_table(rw, concat)) return false;
    return sg_replace(rw, concat,
                      sg_reshape(rw->b, regular ? stack(rw, concat, -1) : stack_columns(rw, concat), *shape));
}

typedef struct value_state {
    const sg_node *latest; /* concatenation that starts with the value */
    bool is_split;         /* the value is a map that has moved into the parts */
} value_state;

static bool extend_earlier(sg_rewrite *rw, const sg_node *concat) {
    const sg_node **latest = &((value_state *)rw->state)[concat->inputs[0]].latest, *earlier = *latest;
    *latest = concat;
    if (!earlier || earlier->attrs.along.axis != concat->attrs.along.axis ||
        earlier->input_count >= concat->input_count ||
        memcmp(earlier->inputs, concat->inputs, (size_t)earlier->input_count * sizeof *concat->inputs) != 0)
        return false;
    int count = concat->input_count - earlier->input_count + 1;
    sg_value *parts = sg_builder_scratch(rw->b, (size_t)count, sizeof *parts);
    if (!parts) return false;
    parts[0] = rw->renamed[earlier->first_output];
    for (int i = 1; i < count; i++) parts[i] = rw->renamed[concat->inputs[earlier->input_count + i - 1]];
    return sg_replace(rw, concat, sg_concat(rw->b, parts, count, concat->attrs.along.axis));
}

static bool has_layers_as_parts(const sg_rewrite *rw, sg_value value) {
    const sg_node *concat = sg_ir_producer(rw->ir, value);
    for (int i = 0; concat->prim == SG_PRIM_CONCAT && i < concat->input_count; i++) {
        sg_prim prim = sg_ir_producer(rw->ir, concat->inputs[i])->prim;
        if (!sg_sole_reader(rw, concat->inputs[i]) || (prim != SG_PRIM_MAP && !sg_prim_takes_epilogue(prim)))
            return false;
    }
    return concat->prim == SG_PRIM_CONCAT || ((const value_state *)rw->state)[value].is_split;
}

/* The only operand that is no constant, or -1. */
static int variable_of(const sg_ir *ir, const sg_node *map) {
    int found = -1;
    for (int i = 0; i < map->input_count; i++) {
        if (map->input_count > 1 && sg_is_constant(ir, map->inputs[i])) continue;
        if (found >= 0) return -1;
        found = i;
    }
    return found;
}

/* The slice is taken before the broadcast, where other passes look for a constant by channel. */
static sg_value part_of_constant(sg_rewrite *rw, sg_value constant, int axis, int64_t first, sg_shape shape) {
    sg_value distinct = sg_unbroadcast(rw->fresh, constant);
    if (sg_dim_of(rw->b, distinct, axis) > 1)
        distinct = sg_slice_axis(rw->b, distinct, axis, first, shape.dim[axis]);
    return sg_broadcast(rw->b, distinct, shape);
}

static bool replace_map(sg_rewrite *rw, const sg_node *map) {
    int variable = variable_of(rw->ir, map);
    if (variable < 0) return false;
    sg_value x = map->inputs[variable], operands[SG_MAX_OPERANDS];
    sg_node concat = *sg_ir_producer(rw->fresh, rw->renamed[x]);
    if (concat.prim != SG_PRIM_CONCAT || !sg_sole_reader(rw, x) || !has_layers_as_parts(rw, x) ||
        sg_ir_type(rw->ir, x)->dtype != sg_expr_dtype(&map->expr))
        return false;
    sg_value *parts = sg_builder_scratch(rw->b, (size_t)concat.input_count, sizeof *parts);
    if (!parts) return false;
    int axis = concat.attrs.along.axis;
    for (int64_t i = 0, first = 0; i < concat.input_count && !sg_builder_failed(rw->b); i++) {
        sg_shape shape = sg_shape_of(rw->b, concat.inputs[i]);
        for (int k = 0; k < map->input_count; k++)
            operands[k] = k == variable
                              ? concat.inputs[i]
                              : part_of_constant(rw, rw->renamed[map->inputs[k]], axis, first, shape);
        parts[i] = sg_map(rw->b, &map->expr, operands, map->input_count, shape);
        first += shape.dim[axis];
    }
    ((value_state *)rw->state)[map->first_output].is_split = true;
    return sg_replace(rw, map, sg_concat(rw->b, parts, concat.input_count, axis));
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    return node->prim == SG_PRIM_CONCAT ? replace_concat(rw, node) || extend_earlier(rw, node)
                                        : node->prim == SG_PRIM_MAP && replace_map(rw, node);
}

const sg_rewriter sg_simplify_concats = {"compose-views", SG_PRIM_BIT(SG_PRIM_CONCAT),
                                         .value_state = sizeof(value_state), .replace = replace};
