/* A run starts from the file's and the caller's facts, with every node queued. When the worklist is empty,
 * one default is applied and the rules go on, until no default is left. A fact is only ever refined, and each
 * entry has a bounded number of parts, so this ends. A nested graph has a solver of its own, which its node's
 * rule drives; its defaults wait in the root's queues. */
#include <stdlib.h>

#include "base/tensor.h"
#include "infer/solver.h"
#include "infer/state.h"

static const sg_type unknown_type = {.shape = {.rank = SG_UNKNOWN}};

/* ---- Setting up ---- */

static bool index_consumers(sg_solver *solver) {
    const sg_graph *graph = solver->graph;
    int32_t *first = SG_NEW(&solver->root->arena, int32_t, graph->entry_count + 1);
    if (!first) return false;
    for (int32_t n = 0; n < graph->node_count; n++)
        for (int32_t i = 0; i < graph->nodes[n].input_count; i++) first[graph->nodes[n].inputs[i]]++;
    for (int32_t entry = 0; entry < graph->entry_count; entry++) first[entry + 1] += first[entry];
    int32_t *consumers = SG_NEW(&solver->root->arena, int32_t, first[graph->entry_count]);
    if (!consumers) return false;
    for (int32_t n = 0; n < graph->node_count; n++)
        for (int32_t i = 0; i < graph->nodes[n].input_count; i++)
            consumers[--first[graph->nodes[n].inputs[i]]] = n;
    solver->first_consumer = first;
    solver->consumers = consumers;
    return true;
}

static sg_error *allocate_state(sg_solver *solver) {
    const sg_graph *graph = solver->graph;
    sg_arena *arena = &solver->root->arena;
    solver->entries = SG_NEW(arena, sg_entry_state, graph->entry_count);
    solver->nodes = SG_NEW(arena, sg_node_state, graph->node_count);
    solver->follows_another = SG_NEW(arena, bool, graph->entry_count);
    if (!solver->entries || !solver->nodes || !solver->follows_another || !index_consumers(solver) ||
        !sg_worklist_init(&solver->worklist, graph->node_count, arena)) {
        solver->entries = NULL;
        return sg_out_of_memory();
    }
    for (int32_t entry = 0; entry < graph->entry_count; entry++)
        solver->entries[entry].fact.type.shape.rank = SG_UNKNOWN;
    for (int32_t n = 0; n < graph->node_count; n++)
        if (graph->nodes[n].op) sg_worklist_add(&solver->worklist, n);
    return NULL;
}

static sg_error *assume_given(sg_solver *solver, bool replacing) {
    for (size_t i = 0; i < solver->given_count; i++) {
        const sg_given *given = &solver->given[i];
        if (given->replaces_declared != replacing) continue;
        SG_TRY(sg_entry_assume(solver, given->entry, &given->type, (sg_origin){SG_FROM_CALLER, i}));
        if (!given->values || given->values->count < 0) continue;
        solver->entries[given->entry].values =
            sg_arena_copy(&solver->arena, given->values, 1, sizeof(sg_values));
        if (!solver->entries[given->entry].values) return sg_out_of_memory();
    }
    return NULL;
}

/* What is known at this point was given by the caller, and replaces what the file declares. */
static sg_error *assume_declared(sg_solver *solver) {
    for (int32_t n = 0; n < solver->graph->node_count; n++) {
        const sg_graph_node *node = &solver->graph->nodes[n];
        solver->has_declarations |= node->declarations != NULL;
        if (!node->declared) continue;
        const sg_type *known = &solver->entries[node->first_entry].fact.type;
        sg_type type = *node->declared;
        if (known->dtype) type.dtype = SG_DTYPE_UNKNOWN;
        if (known->shape.rank >= 0) type.shape = SG_UNKNOWN_SHAPE;
        SG_TRY(
            sg_entry_assume(solver, node->first_entry, &type, (sg_origin){SG_FROM_FILE, node->first_entry}));
    }
    return NULL;
}

/* ---- Rules ---- */

/* Whether running its rule after each of its inputs' defaults would be quadratic. */
static bool is_wide(const sg_graph_node *node) {
    enum { MOST_PARTS = 256 };
    int64_t parts = node->input_count;
    for (int i = 0; i < node->subgraph_count; i++) parts += node->subgraphs[i]->node_count;
    return parts > MOST_PARTS;
}

static sg_error *postpone(sg_solver *solver, int32_t node) {
    sg_solver *root = solver->root;
    if (solver->nodes[node].is_postponed) return NULL;
    if (!SG_RESERVE(root->postponed, root->postponed_capacity, root->postponed_count + 1))
        return sg_out_of_memory();
    root->postponed[root->postponed_count++] = (sg_postponed_rule){solver, node};
    solver->nodes[node].is_postponed = root->has_postponed = true;
    return NULL;
}

sg_error *sg_solver_propagate(sg_solver *solver) {
    for (int32_t n; !solver->failure.code && (n = sg_worklist_take(&solver->worklist)) >= 0;) {
        const sg_graph_node *node = &solver->graph->nodes[n];
        if (!node->op || !node->op->infer) continue;
        SG_TRY(sg_deadline_check(solver->root->deadline));
        if (solver->root->postpones && is_wide(node)) {
            SG_TRY(postpone(solver, n));
            continue;
        }
        sg_infer in = {.solver = solver, .node = node, .node_number = n};
        node->op->infer(&in, node->attrs);
        if (in.scratch.newest) sg_arena_release(&in.scratch);
        sg_error *overflow = sg_symbols_take_error(solver->root->symbols);
        if (overflow) {
            sg_error_free(in.error);
            in.error = overflow;
        }
        if (in.error) return sg_graph_node_context(in.error, node);
    }
    return NULL;
}

/* ---- Defaults ---- */

sg_error *sg_solver_offer(sg_default_kind kind, sg_default value) {
    sg_default_queue *queue = &value.solver->root->defaults[kind];
    if (!SG_RESERVE(queue->at, queue->capacity, queue->count + 1)) return sg_out_of_memory();
    queue->at[queue->count++] = value;
    return NULL;
}

/* Every dtype that is still open may fall back on float32, except that of an operator we do not know. */
static sg_error *offer_float32(sg_solver *solver) {
    const sg_graph *graph = solver->graph;
    for (int32_t entry = 0; entry < graph->entry_count; entry++) {
        const sg_graph_node *node = &graph->nodes[graph->entry_node[entry]];
        if (solver->entries[entry].fact.type.dtype || (node->op_name && !node->op) ||
            sg_graph_node_is(node, SG_OP_CUSTOM))
            continue;
        SG_TRY(sg_solver_offer(node->op ? SG_DEFAULT_FLOAT32_RESULT : SG_DEFAULT_FLOAT32_INPUT,
                               (sg_default){.solver = solver, .entry = entry, .dtype = SG_FLOAT32}));
    }
    return NULL;
}

static bool inputs_are_typed(const sg_solver *solver, int32_t entry) {
    const sg_graph_node *node = &solver->graph->nodes[solver->graph->entry_node[entry]];
    for (int32_t i = 0; i < node->input_count; i++)
        if (!solver->entries[node->inputs[i]].fact.type.dtype) return false;
    return true;
}

/* Each enclosing node's rule then picks up what its nested graph learned. */
static sg_error *propagate_outwards(sg_solver *solver) {
    sg_error *error = NULL;
    for (; solver; solver = solver->parent) {
        if (!error) error = sg_solver_propagate(solver);
        error = sg_solver_absorb(solver, error);
        if (!solver->parent) break;
        error = sg_graph_node_context(error, &solver->parent->graph->nodes[solver->parent_node]);
        sg_worklist_add(&solver->parent->worklist, solver->parent_node);
    }
    return error;
}

static sg_error *apply_default(sg_default_kind kind, sg_default value) {
    sg_solver *solver = value.solver;
    const sg_entry_state *state = &solver->entries[value.entry];
    if (value.dtype && state->fact.type.dtype) return NULL;
    if (kind == SG_DEFAULT_FLOAT32_INPUT && solver->follows_another[value.entry])
        return sg_solver_offer(SG_DEFAULT_FLOAT32_FOLLOWER, value);
    if (kind == SG_DEFAULT_FLOAT32_RESULT && !inputs_are_typed(solver, value.entry)) return NULL;
    const sg_dim_expr *exprs[SG_MAX_RANK] = {0};
    sg_type type = {value.dtype, {value.shape ? value.shape->count : SG_UNKNOWN}};
    int rank = state->fact.type.shape.rank;
    if (value.shape && rank >= 0 && rank != type.shape.rank) return NULL;
    for (int i = 0; i < type.shape.rank; i++) {
        sg_dim size = value.shape->at[i], known = rank < 0 ? SG_UNKNOWN_DIM : sg_traced_dim(&state->fact, i);
        if (sg_dim_known(known) && !sg_dim_same(known, size)) return NULL;
        type.shape.dim[i] = sg_dim_to_size(size);
        exprs[i] = size.expr;
    }
    sg_traced_type fact = sg_traced_from(&type, (sg_origin){SG_FROM_DEFAULT, value.entry});
    fact.exprs = exprs;
    SG_TRY(sg_entry_refine(solver, value.entry, &fact));
    return propagate_outwards(solver);
}

static sg_error *run_postponed_rules(sg_solver *root) {
    root->postpones = false;
    for (; root->postponed_count > 0; root->postponed_count--) {
        sg_postponed_rule rule = root->postponed[root->postponed_count - 1];
        rule.solver->nodes[rule.node].is_postponed = false;
        sg_worklist_add(&rule.solver->worklist, rule.node);
        SG_TRY(propagate_outwards(rule.solver));
    }
    root->postpones = true;
    return NULL;
}

static sg_error *apply_defaults(sg_solver *solver) {
    sg_default_kind latest = 0;
    for (sg_default_kind kind = 0; kind < SG_DEFAULT_KIND_COUNT;) {
        sg_default_queue *queue = &solver->defaults[kind];
        if (queue->next < queue->count) {
            /* A result's default is dropped if its node's inputs have no dtypes yet, so no rule may lag. */
            if (kind == SG_DEFAULT_FLOAT32_RESULT) solver->postpones = false;
            SG_TRY(apply_default(kind, queue->at[queue->next++]));
            latest = kind > latest ? kind : latest;
            kind = 0;
        } else if (kind >= latest && solver->postponed_count > 0) {
            SG_TRY(run_postponed_rules(solver));
            kind = latest = 0;
        } else {
            kind++;
        }
    }
    return NULL;
}

/* ---- Nested graphs ---- */

/* A nested graph's own weights are bound to no input. */
static sg_error *assume_constants(sg_solver *solver) {
    for (const sg_graph_node *node = solver->graph->nodes;
         node < solver->graph->nodes + solver->graph->node_count; node++)
        if (!node->op_name && node->value)
            SG_TRY(sg_entry_assume(solver, node->first_entry, &node->value->type,
                                   (sg_origin){SG_FROM_FILE, node->first_entry}));
    return NULL;
}

sg_error *sg_solver_open_nested(sg_solver *parent, int32_t node, int subgraph, sg_solver **nested) {
    const sg_graph_node *owner = &parent->graph->nodes[node];
    sg_node_state *state = &parent->nodes[node];
    if (!state->nested) state->nested = SG_NEW(&parent->root->arena, sg_solver *, owner->subgraph_count + 1);
    if (!state->nested) return sg_out_of_memory();
    if (!state->nested[subgraph]) {
        sg_solver *made = SG_NEW(&parent->root->arena, sg_solver, 1);
        if (!made) return sg_out_of_memory();
        *made = (sg_solver){owner->subgraphs[subgraph % owner->subgraph_count], parent->root, parent, node};
        SG_TRY(allocate_state(made));
        SG_TRY(assume_declared(made));
        SG_TRY(assume_constants(made));
        SG_TRY(sg_assume_symbols(made));
        SG_TRY(offer_float32(made));
        state->nested[subgraph] = made;
    }
    *nested = state->nested[subgraph];
    return NULL;
}

const sg_solver *sg_solver_nested(const sg_solver *solver, int32_t node, int subgraph) {
    if (!solver->entries || subgraph < 0 || subgraph >= solver->graph->nodes[node].subgraph_count)
        return NULL;
    const sg_solver *nested = solver->nodes[node].nested ? solver->nodes[node].nested[subgraph] : NULL;
    return nested && !nested->failure.code ? nested : NULL;
}

/* ---- The solver ---- */

sg_error *sg_solver_create(const sg_graph *graph, sg_solver **solver) {
    *solver = calloc(1, sizeof **solver);
    if (!*solver) return sg_out_of_memory();
    **solver = (sg_solver){.graph = graph, .root = *solver};
    return NULL;
}

void sg_solver_free(sg_solver *solver) {
    if (!solver) return;
    for (int kind = 0; kind < SG_DEFAULT_KIND_COUNT; kind++) free(solver->defaults[kind].at);
    sg_arena_release(&solver->arena);
    sg_arena_release(&solver->symbol_arena);
    sg_arena_release(&solver->learned_values);
    free(solver->bindings);
    free(solver->postponed);
    free(solver->given);
    free(solver);
}

void sg_solver_set_deadline(sg_solver *solver, const sg_deadline *deadline) {
    solver->deadline = deadline;
}

void sg_solver_assume_regular(sg_solver *solver) {
    solver->is_regular = true;
}

sg_error *sg_solver_give(sg_solver *solver, int32_t entry, const sg_type *type, const char *origin,
                         bool replaces_declared) {
    if (entry < 0 || entry >= solver->graph->entry_count)
        return sg_fail(SG_ERR_INVALID, "the graph has no entry %d", entry);
    sg_given given = {entry, {type->dtype}, origin, replaces_declared};
    SG_TRY(sg_shape_from_dims(type->shape.rank, type->shape.dim, &given.type.shape));
    if (!SG_RESERVE(solver->given, solver->given_capacity, solver->given_count + 1))
        return sg_out_of_memory();
    solver->given[solver->given_count++] = given;
    return NULL;
}

sg_error *sg_solver_give_values(sg_solver *solver, int32_t entry, const sg_values *values) {
    SG_TRY(sg_solver_give(solver, entry, &unknown_type, NULL, true));
    solver->given[solver->given_count - 1].values = values;
    return NULL;
}

sg_error *sg_solver_give_name(sg_solver *solver, int32_t entry, int axis, const sg_symbol *symbol,
                              const char *origin) {
    SG_TRY(sg_solver_give(solver, entry, &unknown_type, origin, true));
    solver->given[solver->given_count - 1].symbol = symbol;
    solver->given[solver->given_count - 1].axis = axis;
    return NULL;
}

/* It starts afresh, since a default of the last run must not stand against a fact given since. */
static sg_error *solve(sg_solver *solver, bool postpones) {
    solver->postpones = solver->has_postponed = solver->has_new_bindings = solver->has_expressions = false;
    solver->postponed_count = 0;
    sg_arena_release(&solver->arena);
    solver->outcomes = NULL;
    for (int kind = 0; kind < SG_DEFAULT_KIND_COUNT; kind++)
        solver->defaults[kind].next = solver->defaults[kind].count = 0;
    SG_TRY(allocate_state(solver));
    SG_TRY(assume_given(solver, true));
    SG_TRY(assume_declared(solver));
    SG_TRY(assume_given(solver, false));
    SG_TRY(sg_assume_symbols(solver));
    SG_TRY(sg_solver_propagate(solver));
    SG_TRY(offer_float32(solver));
    solver->postpones = postpones;
    return apply_defaults(solver);
}

/* Wide nodes' rules wait for all the defaults of one kind. A conflict may mean that one of those rules would
 * have forestalled a default, so then it all runs again, strictly in turn. */
static sg_error *solve_with_defaults(sg_solver *solver) {
    sg_error *error = solve(solver, true);
    if (!solver->has_postponed || sg_error_code(error) != SG_ERR_INVALID) return error;
    sg_error_free(error);
    return solve(solver, false);
}

/* Each start but the last has bound a symbol. Their number is limited, so that time stays linear in the
 * graph. */
sg_error *sg_solver_run(sg_solver *solver) {
    enum { MOST_STARTS = 16 };
    sg_arena_release(&solver->symbol_arena);
    solver->binding_count = 0;
    solver->symbols = sg_symbols_create(&solver->symbol_arena);
    if (!solver->symbols) return sg_out_of_memory();
    for (size_t i = 0; i < solver->given_symbol_count; i++) {
        sg_binding *binding = sg_binding_of(solver, &solver->given_symbols[i].symbol);
        if (!binding) return sg_out_of_memory();
        binding->value = SG_DIM(solver->given_symbols[i].value);
    }
    for (int start = 1;; start++) {
        solver->binds_symbols = start < MOST_STARTS;
        sg_error *error = solve_with_defaults(solver);
        if (!solver->has_new_bindings || (error && sg_error_code(error) != SG_ERR_INVALID)) return error;
        sg_error_free(error);
    }
}

bool sg_solver_has_expressions(const sg_solver *solver) {
    return solver->root->has_expressions;
}

sg_error *sg_solver_learn(sg_solver *solver, int32_t entry, const sg_values *values) {
    sg_solver *root = solver->root;
    if (solver == root) {
        const sg_values *kept = sg_arena_copy(&root->learned_values, values, 1, sizeof *values);
        SG_TRY(kept ? sg_solver_give_values(root, entry, kept) : sg_out_of_memory());
    }
    bool fits;
    root->postpones = root->has_new_bindings = false;
    SG_TRY(sg_entry_refine_values(solver, entry, values, (sg_origin){SG_FROM_FILE, entry}, &fits));
    if (!fits)
        return sg_graph_node_context(
            sg_fail(SG_ERR_INVALID, "it cannot hold the values %s", sg_values_text(values).chars),
            &solver->graph->nodes[solver->graph->entry_node[entry]]);
    SG_TRY(propagate_outwards(solver));
    SG_TRY(apply_defaults(root));
    return solver == root && root->has_new_bindings ? sg_solver_run(root) : NULL;
}

sg_dim sg_solver_dim(const sg_solver *solver, int32_t entry, int axis) {
    if (axis < 0 || axis >= sg_solver_type(solver, entry)->shape.rank) return SG_UNKNOWN_DIM;
    return sg_traced_dim(&solver->entries[entry].fact, axis);
}

const sg_type *sg_solver_type(const sg_solver *solver, int32_t entry) {
    return solver->entries ? &solver->entries[entry].fact.type : &unknown_type;
}

sg_values sg_solver_values(const sg_solver *solver, int32_t entry) {
    const sg_values *values = solver->entries ? solver->entries[entry].values : NULL;
    return values ? *values : SG_NO_VALUES;
}
