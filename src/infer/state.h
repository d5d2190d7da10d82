/* The solver's internals, shared by the files of this folder. One thread at a time. */
#pragma once

#include "base/system/deadline.h"
#include "graph/graph.h"
#include "infer/port.h"
#include "infer/symbolic/dim.h"
#include "infer/worklist.h"

typedef struct sg_solver sg_solver;
typedef struct sg_infer sg_infer;

/* Where a value first appeared; copying a value keeps its origin. */
typedef struct sg_origin {
    enum sg_origin_kind {
        SG_FROM_RULE,   /* index: the node */
        SG_FROM_CALLER, /* index: into `given` */
        SG_FROM_FILE,   /* index: the entry, here and below */
        SG_FROM_DEFAULT,
        SG_FROM_ENCLOSING,
    } kind : 4;
    unsigned index : 28;
} sg_origin;

/* A type, with an origin for each part of it that is known. */
typedef struct sg_traced_type {
    sg_type type;
    sg_origin dtype_origin, rank_origin, dim_origin[SG_MAX_RANK];
    /* NULL, or for each axis an expression or NULL. Where there is one, the type's dimension is SG_UNKNOWN.
     */
    const sg_dim_expr **exprs;
} sg_traced_type;

/* The parts of a fact; 0 and up are its dimensions. */
enum { SG_PART_DTYPE = -3, SG_PART_RANK = -2, SG_PART_NONE = -1 };

/* Time grows with the size of this on large graphs. */
typedef struct sg_entry_state {
    sg_traced_type fact;
    sg_values *values;
} sg_entry_state;

typedef struct sg_node_state {
    const char *hint;
    sg_solver **nested;
    bool is_postponed;
} sg_node_state;

typedef struct sg_given {
    int32_t entry;
    sg_type type;
    const char *origin;
    bool replaces_declared;
    const sg_values *values; /* may be NULL */
    const sg_symbol *symbol; /* if not NULL, it names `axis` */
    int axis;
} sg_given;

typedef struct sg_binding {
    const sg_dim_expr *symbol;
    sg_dim value; /* unknown while the symbol is free; it holds only older symbols */
    int64_t least, most;
    sg_origin origin; /* of the value, in the root's graph */
} sg_binding;

/* Defaults, in the order in which they apply. */
typedef enum sg_default_kind {
    SG_DEFAULT_DTYPE_LIKE,
    SG_DEFAULT_DTYPE,
    SG_DEFAULT_SHAPE,
    SG_DEFAULT_FLOAT32_INPUT,
    SG_DEFAULT_FLOAT32_FOLLOWER,
    SG_DEFAULT_FLOAT32_RESULT,
    SG_DEFAULT_KIND_COUNT,
} sg_default_kind;

typedef struct sg_default {
    sg_solver *solver;
    const sg_dims *shape; /* or NULL, for a dtype */
    int32_t entry;
    sg_dtype dtype;
} sg_default;

typedef struct sg_default_queue {
    sg_default *at;
    size_t next, count, capacity;
} sg_default_queue;

typedef struct sg_postponed_rule {
    sg_solver *solver;
    int32_t node;
} sg_postponed_rule;

struct sg_solver {
    const sg_graph *graph;
    sg_solver *root, *parent;
    int32_t parent_node;
    sg_entry_state *entries;
    sg_node_state *nodes;
    bool *follows_another; /* by entry: its dtype defaults to another entry's, so that one is settled first */
    /* Entry e is consumed by consumers[first_consumer[e]] up to, but not including, first_consumer[e + 1]. */
    int32_t *first_consumer, *consumers;
    sg_worklist worklist;
    bool learned; /* set by every refinement */
    bool has_declarations;
    bool is_tentative;     /* see nested.h */
    sg_node_fault failure; /* of a tentative solver; its code is SG_OK while there is none */

    /* Only the root solver uses the fields below. Its arena also holds the arrays above, for nested solvers
     * too. */
    sg_arena arena;
    const sg_deadline *deadline;
    sg_given *given;
    sg_arena learned_values; /* those among `given` that the solver owns */
    size_t given_count, given_capacity;
    sg_default_queue defaults[SG_DEFAULT_KIND_COUNT];
    bool postpones, has_postponed; /* whether rules of nodes with many inputs wait while defaults apply */
    struct sg_outcome **outcomes;  /* see memo/outcomes.h; NULL until one is kept */
    sg_postponed_rule *postponed;
    size_t postponed_count, postponed_capacity;
    /* Unlike the facts, these outlast a fresh start within one run. */
    sg_arena symbol_arena;
    sg_symbols *symbols;
    sg_binding *bindings; /* by a symbol's number */
    size_t binding_count, binding_capacity;
    const sg_symbol_value *given_symbols;
    size_t given_symbol_count;
    bool is_regular;
    bool binds_symbols, has_new_bindings;
    bool has_expressions; /* whether any entry holds one */
};

struct sg_infer {
    sg_solver *solver;
    const sg_graph_node *node;
    int32_t node_number;
    sg_error *error;
    sg_arena scratch;
};

/* ---- facts.c ---- */

sg_traced_type sg_traced_from(const sg_type *type, sg_origin origin);
sg_dims sg_traced_dims(const sg_traced_type *fact);
/* A copy of `fact` with one dimension replaced. It keeps its expressions in `exprs`, which starts zeroed. */
sg_traced_type sg_traced_with_dim(const sg_traced_type *fact, int axis, sg_dim size, sg_origin origin,
                                  const sg_dim_expr *exprs[SG_MAX_RANK]);
/* The first part on which the fact surely differs from what is known of the entry, or SG_PART_NONE. It may
 * bind symbols. */
int sg_entry_match(sg_solver *solver, int32_t entry, const sg_traced_type *fact);
/* Adds a fact that does not clash, and queues the entry's neighbours if anything was new. */
sg_error *sg_entry_refine(sg_solver *solver, int32_t entry, const sg_traced_type *fact);
/* Likewise for the elements of a small tensor; `fits` says whether they agree with the known ones. */
sg_error *sg_entry_refine_values(sg_solver *solver, int32_t entry, const sg_values *values, sg_origin origin,
                                 bool *fits);
sg_error *sg_entry_refine_elements(sg_solver *solver, int32_t entry, const sg_dims *elements,
                                   sg_origin origin, bool *fits);
void sg_entry_wake(sg_solver *solver, int32_t entry);
/* Adds a fact that no rule of this graph stated; a clash is an error. */
sg_error *sg_entry_assume(sg_solver *solver, int32_t entry, const sg_type *type, sg_origin origin);

/* ---- bindings.c ---- */

/* For a symbol of any table. Valid until the next symbol is met; NULL if memory ran out. */
sg_binding *sg_binding_of(sg_solver *root, const sg_symbol *symbol);
/* `x`, of any table, in the solver's own and with bound symbols replaced. If there is such a symbol,
 * `*origin` becomes that of its value; `origin` may be NULL. */
sg_dim sg_resolve_dim(sg_solver *solver, sg_dim x, sg_origin *origin);
sg_dim sg_resolve_symbol(sg_solver *solver, const sg_symbol *symbol, sg_origin *origin);
/* States that the two, of any tables, are equal. False if they cannot be. */
bool sg_equate(sg_solver *solver, sg_dim a, sg_dim b, sg_origin origin);
sg_error *sg_check_limits(sg_solver *root);

/* ---- assumptions.c ---- */

sg_error *sg_assume_symbols(sg_solver *solver);

/* ---- rules.c ---- */

/* The state of a port's entry, for a statement about it; NULL if the node has failed or omits it. */
sg_entry_state *sg_open_port(sg_infer *in, sg_port port);
/* `from` is as in sg_rule_conflict. */
void sg_state_fact(sg_infer *in, sg_port port, sg_port from, const sg_traced_type *fact);

/* ---- solver.c ---- */

/* Runs rules until nothing more follows; applies no defaults. */
sg_error *sg_solver_propagate(sg_solver *solver);
sg_error *sg_solver_open_nested(sg_solver *parent, int32_t node, int subgraph, sg_solver **nested);
sg_error *sg_solver_offer(sg_default_kind kind, sg_default value);

/* ---- nested.c ---- */

/* Returns `error`, unless the solver is tentative and keeps it as its failure. */
sg_error *sg_solver_absorb(sg_solver *solver, sg_error *error);

/* ---- messages.c ---- */

/* `from` is the port that `wanted` was copied from, or `port` itself if the rule worked it out. */
sg_error *sg_rule_conflict(const sg_infer *in, sg_port port, sg_port from, const sg_traced_type *wanted,
                           int part);
/* A fault in the shape at a port, as the format goes on to describe. */
sg_error *sg_port_fault(const sg_infer *in, sg_port port, const char *format, ...) SG_PRINTF(3, 4);
/* The shapes at two ports do not go together. */
sg_error *sg_pair_fault(const sg_infer *in, sg_port a, sg_port b, const char *fault);
sg_error *sg_assumption_conflict(const sg_solver *solver, int32_t entry, const sg_traced_type *wanted,
                                 int part);
/* `end` is "least" or "most". */
sg_error *sg_limit_fault(const sg_solver *root, const char *name, sg_dim value, sg_origin origin,
                         const char *end, int64_t limit);
/* Consumes the error, and appends the nearest conflict hint at or before the node. */
sg_error *sg_add_hint(sg_error *error, const sg_solver *solver, int32_t node);

/* NULL, or for each value that is SG_NONE an expression or NULL. They follow those of the axes. */
static inline const sg_dim_expr **sg_value_exprs(const sg_entry_state *state) {
    return state->fact.exprs ? state->fact.exprs + SG_MAX_RANK : NULL;
}

static inline sg_dim sg_traced_dim(const sg_traced_type *fact, int axis) {
    int64_t size = fact->type.shape.dim[axis];
    return size >= 0 ? SG_DIM(size) : (sg_dim){SG_NONE, fact->exprs ? fact->exprs[axis] : NULL};
}

/* -1 if the node has no such port, or omits that input. */
static inline int32_t sg_port_entry(const sg_infer *in, sg_port port) {
    if (port >= 0 && !in->node->omitted) return port < in->node->input_count ? in->node->inputs[port] : -1;
    if (port >= 0) return sg_graph_slot_entry(in->node, port);
    return SG_OUT(port) < in->node->output_count ? in->node->first_entry + SG_OUT(port) : -1;
}
