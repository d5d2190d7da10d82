/* The one place where what is known of an entry changes. */
#include "infer/state.h"

sg_traced_type sg_traced_from(const sg_type *type, sg_origin origin) {
    sg_traced_type fact = {*type, origin, origin};
    for (int i = 0; i < type->shape.rank; i++) fact.dim_origin[i] = origin;
    return fact;
}

int sg_traced_clash(const sg_traced_type *a, const sg_traced_type *b) {
    const sg_shape *x = &a->type.shape, *y = &b->type.shape;
    if (a->type.dtype && b->type.dtype && a->type.dtype != b->type.dtype) return SG_PART_DTYPE;
    if (x->rank < 0 || y->rank < 0) return SG_PART_NONE;
    if (x->rank != y->rank) return SG_PART_RANK;
    for (int i = 0; i < x->rank; i++)
        if (x->dim[i] >= 0 && y->dim[i] >= 0 && x->dim[i] != y->dim[i]) return i;
    return SG_PART_NONE;
}

void sg_entry_wake(sg_solver *solver, int32_t entry) {
    solver->learned = true;
    int32_t producer = solver->graph->entry_node[entry];
    if (solver->graph->nodes[producer].op) sg_worklist_add(&solver->worklist, producer);
    for (int32_t i = solver->first_consumer[entry]; i < solver->first_consumer[entry + 1]; i++)
        sg_worklist_add(&solver->worklist, solver->consumers[i]);
}

/* Rules may then multiply any of a shape's dimensions without a check. */
static sg_error *check_size(const sg_shape *shape) {
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++) count = sg_size_mul(count, sg_max(shape->dim[i], 1));
    if (count >= 0) return NULL;
    return sg_fail(SG_ERR_INVALID, "shape %s has more than 2^63 elements", sg_shape_text(shape).chars);
}

sg_error *sg_entry_refine(sg_solver *solver, int32_t entry, const sg_traced_type *fact) {
    sg_traced_type *known = &solver->entries[entry].fact;
    sg_shape *shape = &known->type.shape;
    bool news = false;
    if (fact->type.dtype && !known->type.dtype) {
        known->type.dtype = fact->type.dtype;
        known->dtype_origin = fact->dtype_origin;
        news = true;
    }
    if (fact->type.shape.rank >= 0 && shape->rank < 0) {
        shape->rank = fact->type.shape.rank;
        for (int i = 0; i < shape->rank; i++) shape->dim[i] = SG_UNKNOWN;
        known->rank_origin = fact->rank_origin;
        news = true;
    }
    for (int i = 0; i < fact->type.shape.rank; i++) {
        if (fact->type.shape.dim[i] < 0 || shape->dim[i] >= 0) continue;
        shape->dim[i] = fact->type.shape.dim[i];
        known->dim_origin[i] = fact->dim_origin[i];
        news = true;
    }
    if (!news) return NULL;
    sg_entry_wake(solver, entry);
    return check_size(shape);
}

sg_error *sg_entry_assume(sg_solver *solver, int32_t entry, const sg_type *type, sg_origin origin) {
    sg_traced_type fact = sg_traced_from(type, origin);
    int part = sg_traced_clash(&solver->entries[entry].fact, &fact);
    sg_error *error = part == SG_PART_NONE ? sg_entry_refine(solver, entry, &fact)
                                           : sg_assumption_conflict(solver, entry, &fact, part);
    return sg_graph_node_context(error, &solver->graph->nodes[solver->graph->entry_node[entry]]);
}
