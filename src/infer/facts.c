/* The one place where what is known of an entry changes. */
#include "infer/state.h"

sg_traced_type sg_traced_from(const sg_type *type, sg_origin origin) {
    sg_traced_type fact = {*type, origin, origin};
    for (int i = 0; i < type->shape.rank; i++) fact.dim_origin[i] = origin;
    return fact;
}

sg_dims sg_traced_dims(const sg_traced_type *fact) {
    sg_dims dims;
    dims.count = fact->type.shape.rank;
    for (int i = 0; i < dims.count; i++) dims.at[i] = sg_traced_dim(fact, i);
    return dims;
}

sg_traced_type sg_traced_with_dim(const sg_traced_type *fact, int axis, sg_dim size, sg_origin origin,
                                  const sg_dim_expr *exprs[SG_MAX_RANK]) {
    sg_traced_type changed = *fact;
    changed.type.shape.dim[axis] = sg_dim_to_size(size);
    changed.dim_origin[axis] = origin;
    if (!fact->exprs && !size.expr) return changed;
    for (int i = 0; i < fact->type.shape.rank; i++)
        exprs[i] = i == axis ? size.expr : sg_traced_dim(fact, i).expr;
    changed.exprs = exprs;
    return changed;
}

int sg_entry_match(sg_solver *solver, int32_t entry, const sg_traced_type *fact) {
    const sg_traced_type *known = &solver->entries[entry].fact;
    const sg_shape *x = &known->type.shape, *y = &fact->type.shape;
    if (known->type.dtype && fact->type.dtype && known->type.dtype != fact->type.dtype) return SG_PART_DTYPE;
    if (x->rank < 0 || y->rank < 0) return SG_PART_NONE;
    if (x->rank != y->rank) return SG_PART_RANK;
    for (int i = 0; i < x->rank; i++)
        if (x->dim[i] >= 0 && y->dim[i] >= 0 && x->dim[i] != y->dim[i]) return i;
    for (int i = 0; (known->exprs || fact->exprs) && i < x->rank; i++)
        if (!sg_equate(solver, sg_traced_dim(known, i), sg_traced_dim(fact, i),
                       (x->dim[i] >= 0 ? known : fact)->dim_origin[i]))
            return i;
    return SG_PART_NONE;
}

void sg_entry_wake(sg_solver *solver, int32_t entry) {
    solver->learned = true;
    int32_t producer = solver->graph->entry_node[entry];
    /* A constant's rule says all that it knows the first time. */
    if (solver->graph->nodes[producer].op && !solver->graph->nodes[producer].value)
        sg_worklist_add(&solver->worklist, producer);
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

static bool make_room_for_exprs(sg_solver *solver, sg_traced_type *known) {
    if (!known->exprs)
        known->exprs = SG_NEW(&solver->root->arena, const sg_dim_expr *, SG_MAX_RANK + SG_MAX_VALUES);
    solver->root->has_expressions = true;
    return known->exprs;
}

/* A dimension goes from unknown to an expression, and from either to a number. Of two expressions the first
 * stays. */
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
        if (known->exprs) known->exprs[i] = NULL;
        known->dim_origin[i] = fact->dim_origin[i];
        news = true;
    }
    for (int i = 0; fact->exprs && i < fact->type.shape.rank; i++) {
        if (!fact->exprs[i] || sg_dim_known(sg_traced_dim(known, i))) continue;
        if (!make_room_for_exprs(solver, known)) return sg_out_of_memory();
        known->exprs[i] = fact->exprs[i];
        known->dim_origin[i] = fact->dim_origin[i];
        news = true;
    }
    if (!news) return NULL;
    sg_entry_wake(solver, entry);
    return check_size(shape);
}

sg_error *sg_entry_refine_values(sg_solver *solver, int32_t entry, const sg_values *values, sg_origin origin,
                                 bool *fits) {
    sg_entry_state *state = &solver->entries[entry];
    bool news = !state->values;
    if (news) state->values = sg_arena_copy(&solver->root->arena, values, 1, sizeof *values);
    if (!state->values) return sg_out_of_memory();
    sg_values *known = state->values;
    *fits = known->count == values->count;
    for (int i = 0; *fits && i < values->count; i++) {
        sg_dim old = {known->at[i], sg_value_exprs(state) ? sg_value_exprs(state)[i] : NULL};
        *fits = values->at[i] == SG_NONE || values->at[i] == old.number ||
                (old.number == SG_NONE && sg_equate(solver, old, SG_DIM(values->at[i]), origin));
    }
    if (!*fits) return NULL;
    for (int i = 0; i < values->count; i++) {
        if (values->at[i] == SG_NONE || known->at[i] != SG_NONE) continue;
        known->at[i] = values->at[i];
        if (sg_value_exprs(state)) sg_value_exprs(state)[i] = NULL;
        news = true;
    }
    if (values->has_floor && !known->has_floor) {
        known->has_floor = news = true;
        known->floor = values->floor;
    }
    if (news) sg_entry_wake(solver, entry);
    return NULL;
}

sg_error *sg_entry_refine_elements(sg_solver *solver, int32_t entry, const sg_dims *elements,
                                   sg_origin origin, bool *fits) {
    sg_values numbers = {.count = elements->count};
    for (int i = 0; i < numbers.count; i++) numbers.at[i] = elements->at[i].number;
    SG_TRY(sg_entry_refine_values(solver, entry, &numbers, origin, fits));
    sg_entry_state *state = &solver->entries[entry];
    for (int i = 0; *fits && i < numbers.count; i++) {
        if (!elements->at[i].expr) continue;
        sg_dim old = {state->values->at[i], sg_value_exprs(state) ? sg_value_exprs(state)[i] : NULL};
        *fits = sg_equate(solver, old, elements->at[i], origin);
        if (sg_dim_known(old)) continue;
        if (!make_room_for_exprs(solver, &state->fact)) return sg_out_of_memory();
        sg_value_exprs(state)[i] = elements->at[i].expr;
        sg_entry_wake(solver, entry);
    }
    return NULL;
}

sg_error *sg_entry_assume(sg_solver *solver, int32_t entry, const sg_type *type, sg_origin origin) {
    sg_traced_type fact = sg_traced_from(type, origin);
    int part = sg_entry_match(solver, entry, &fact);
    sg_error *error = part == SG_PART_NONE ? sg_entry_refine(solver, entry, &fact)
                                           : sg_assumption_conflict(solver, entry, &fact, part);
    return sg_graph_node_context(error, &solver->graph->nodes[solver->graph->entry_node[entry]]);
}
