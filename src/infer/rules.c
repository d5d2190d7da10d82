/* The helpers that read and state single facts. relations.c builds on them. */
#include <inttypes.h>

#include "infer/rules.h"
#include "infer/solver.h"
#include "infer/state.h"

static const sg_traced_type nothing_known = {.type.shape.rank = SG_UNKNOWN};

static const sg_traced_type *fact_at(const sg_infer *in, sg_port port) {
    int32_t entry = sg_port_entry(in, port);
    return entry < 0 ? &nothing_known : &in->solver->entries[entry].fact;
}

sg_entry_state *sg_open_port(sg_infer *in, sg_port port) {
    int32_t entry = sg_port_entry(in, port);
    if (sg_is_omitted(in, port)) return NULL;
    if (entry < 0 && !in->error)
        in->error = sg_fail(SG_ERR_INVALID, "it lacks %s %d", port < 0 ? "output" : "input",
                            port < 0 ? SG_OUT(port) : port);
    return in->error ? NULL : &in->solver->entries[entry];
}

void sg_state_fact(sg_infer *in, sg_port port, sg_port from, const sg_traced_type *fact) {
    if (!sg_open_port(in, port)) return;
    int part = sg_entry_match(in->solver, sg_port_entry(in, port), fact);
    in->error = part == SG_PART_NONE ? sg_entry_refine(in->solver, sg_port_entry(in, port), fact)
                                     : sg_rule_conflict(in, port, from, fact, part);
}

static void state_type(sg_infer *in, sg_port port, const sg_type *type) {
    sg_traced_type fact = sg_traced_from(type, (sg_origin){SG_FROM_RULE, in->node_number});
    sg_state_fact(in, port, port, &fact);
}

static int wrap_axis(int axis, int rank) {
    return axis < -rank || axis >= rank ? SG_UNKNOWN : axis + (axis < 0 ? rank : 0);
}

/* SG_UNKNOWN while the port's rank is; a known rank without the axis is an error. */
static int port_axis(sg_infer *in, sg_port port, int axis) {
    int rank = sg_known_rank(in, port), wrapped = wrap_axis(axis, rank);
    if (sg_open_port(in, port) && rank >= 0 && wrapped < 0)
        in->error = sg_port_fault(in, port, "has no axis %d", axis);
    return in->error ? SG_UNKNOWN : wrapped;
}

/* ---- Queries ---- */

int sg_input_count(const sg_infer *in) {
    return in->node->omitted ? sg_graph_slot_count(in->node) : in->node->input_count;
}

bool sg_is_omitted(const sg_infer *in, sg_port port) {
    return sg_graph_omits(in->node, port);
}

int sg_output_count(const sg_infer *in) {
    return in->node->output_count;
}

bool sg_numpy_shapes(const sg_infer *in) {
    return in->solver->graph->numpy_shapes;
}

bool sg_assumes_regular(const sg_infer *in) {
    return in->solver->root->is_regular;
}

bool sg_rejected(const sg_infer *in) {
    return in->error != NULL;
}

sg_shape sg_known_shape(const sg_infer *in, sg_port port) {
    return fact_at(in, port)->type.shape;
}

bool sg_is_variable(const sg_infer *in, sg_port port) {
    const sg_graph *graph = in->solver->graph;
    int32_t entry = sg_port_entry(in, port);
    return entry >= 0 && !graph->nodes[graph->entry_node[entry]].op_name;
}

const sg_graph *sg_graph_of(const sg_infer *in) {
    return in->solver->graph;
}

const sg_solver *sg_solver_of(const sg_infer *in) {
    return in->solver;
}

int32_t sg_node_of(const sg_infer *in) {
    return in->node_number;
}

const sg_graph_node *sg_origin_of(const sg_infer *in, sg_port port) {
    return sg_graph_origin(in->solver->graph, sg_port_entry(in, port));
}

int sg_known_rank(const sg_infer *in, sg_port port) {
    return fact_at(in, port)->type.shape.rank;
}

int64_t sg_known_dim(const sg_infer *in, sg_port port, int axis) {
    const sg_shape *shape = &fact_at(in, port)->type.shape;
    axis = wrap_axis(axis, shape->rank);
    return axis < 0 ? SG_UNKNOWN : shape->dim[axis];
}

sg_symbols *sg_symbols_of(const sg_infer *in) {
    return in->solver->root->symbols;
}

bool sg_has_symbols(const sg_infer *in) {
    return in->solver->root->has_expressions;
}

sg_dim sg_get_dim(const sg_infer *in, sg_port port, int axis) {
    const sg_traced_type *fact = fact_at(in, port);
    axis = wrap_axis(axis, fact->type.shape.rank);
    return axis < 0 ? SG_UNKNOWN_DIM : sg_traced_dim(fact, axis);
}

sg_dims sg_get_dims(const sg_infer *in, sg_port port) {
    return sg_traced_dims(fact_at(in, port));
}

sg_dim sg_get_count(const sg_infer *in, sg_port port) {
    sg_dims dims = sg_get_dims(in, port);
    return sg_dims_product(sg_symbols_of(in), &dims, 0, dims.count);
}

sg_dtype sg_known_dtype(const sg_infer *in, sg_port port) {
    return fact_at(in, port)->type.dtype;
}

int sg_resolve_axis(sg_infer *in, int64_t axis, int rank) {
    if (rank < 0) return SG_UNKNOWN;
    if (axis >= -rank && axis < rank) return wrap_axis((int)axis, rank);
    sg_reject(in, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    return SG_UNKNOWN;
}

sg_axes sg_resolve_axes(sg_infer *in, sg_ints axes, int rank) {
    sg_axes set = 0;
    for (int i = 0; i < axes.count; i++) {
        int axis = sg_resolve_axis(in, axes.at[i], rank);
        if (axis < 0) return 0;
        if (set & SG_AXIS(axis)) sg_reject(in, "axis %d is named twice", axis);
        set |= SG_AXIS(axis);
    }
    return set;
}

sg_axes sg_resolve_axis_set(sg_infer *in, sg_ints axes, int rank) {
    sg_axes set = 0;
    for (int i = 0; i < axes.count; i++) set |= sg_resolve_axes(in, (sg_ints){1, &axes.at[i]}, rank);
    return set;
}

/* ---- Statements about one port ---- */

void sg_has_rank(sg_infer *in, sg_port port, int rank) {
    if (rank == sg_known_rank(in, port)) return;
    sg_shape shape = {.rank = rank};
    for (int i = 0; i < SG_MAX_RANK; i++) shape.dim[i] = SG_UNKNOWN;
    sg_has_shape(in, port, shape);
}

void sg_min_rank(sg_infer *in, sg_port port, int rank) {
    int known = sg_known_rank(in, port);
    if (sg_open_port(in, port) && known >= 0 && known < rank)
        in->error = sg_port_fault(in, port, "must have at least %d dimension%s", rank, rank == 1 ? "" : "s");
}

void sg_has_dim(sg_infer *in, sg_port port, int axis, int64_t size) {
    axis = port_axis(in, port, axis);
    if (axis < 0 || size == SG_UNKNOWN || size == sg_known_dim(in, port, axis)) return;
    sg_shape shape = sg_known_shape(in, port);
    shape.dim[axis] = size;
    sg_has_shape(in, port, shape);
}

void sg_has_shape(sg_infer *in, sg_port port, sg_shape shape) {
    if (in->error || shape.rank < 0) return;
    sg_type type = {0};
    sg_error *error = sg_shape_from_dims(shape.rank, shape.dim, &type.shape);
    if (error)
        in->error =
            sg_error_context(error, "%s %d", port < 0 ? "output" : "input", port < 0 ? SG_OUT(port) : port);
    else
        state_type(in, port, &type);
}

void sg_set_dim(sg_infer *in, sg_port port, int axis, sg_dim size) {
    axis = port_axis(in, port, axis);
    if (axis < 0 || !sg_dim_known(size) || sg_dim_same(size, sg_traced_dim(fact_at(in, port), axis))) return;
    if (sg_dim_surely_less(sg_symbols_of(in), size, SG_DIM(0))) {
        sg_reject(in, "%s %d: dimension %d is negative: %s", port < 0 ? "output" : "input",
                  port < 0 ? SG_OUT(port) : port, axis, sg_dim_text(size).chars);
        return;
    }
    const sg_dim_expr *exprs[SG_MAX_RANK] = {0};
    sg_traced_type fact =
        sg_traced_with_dim(fact_at(in, port), axis, size, (sg_origin){SG_FROM_RULE, in->node_number}, exprs);
    sg_state_fact(in, port, port, &fact);
}

/* The numbers go first and together, so that a conflict shows the whole shape that was wanted. */
void sg_set_dims(sg_infer *in, sg_port port, const sg_dims *dims) {
    sg_shape shape = {.rank = dims->count};
    for (int i = 0; i < dims->count && i < SG_MAX_RANK; i++) shape.dim[i] = sg_dim_to_size(dims->at[i]);
    sg_has_shape(in, port, shape);
    for (int i = 0; i < dims->count && !in->error; i++)
        if (shape.dim[i] < 0) sg_set_dim(in, port, i, dims->at[i]);
}

void sg_dims_agree(sg_infer *in, sg_dim a, sg_dim b, const char *format, ...) {
    if (in->error || sg_equate(in->solver, a, b, (sg_origin){SG_FROM_RULE, in->node_number})) return;
    va_list arguments;
    va_start(arguments, format);
    in->error = sg_add_hint(sg_fail_v(SG_ERR_INVALID, format, arguments), in->solver, in->node_number);
    va_end(arguments);
}

void sg_has_dtype(sg_infer *in, sg_port port, sg_dtype dtype) {
    if (dtype && dtype != sg_known_dtype(in, port)) state_type(in, port, &(sg_type){dtype, SG_UNKNOWN_SHAPE});
}

/* ---- Equalities, which carry origins along ---- */

enum { SHARE_DTYPE = 1, SHARE_RANK = 2, SHARE_DIMS = 4 };

static void copy_parts(sg_infer *in, sg_port from, sg_port to, unsigned parts) {
    sg_traced_type fact = *fact_at(in, from);
    if (!(parts & SHARE_DTYPE)) fact.type.dtype = SG_DTYPE_UNKNOWN;
    if (!(parts & SHARE_RANK)) fact.type.shape.rank = SG_UNKNOWN;
    if (!(parts & SHARE_DIMS)) fact.exprs = NULL;
    for (int i = 0; !(parts & SHARE_DIMS) && i < fact.type.shape.rank; i++)
        fact.type.shape.dim[i] = SG_UNKNOWN;
    sg_state_fact(in, to, from, &fact);
}

static void share(sg_infer *in, sg_port a, sg_port b, unsigned parts) {
    const sg_traced_type *first = fact_at(in, a), *second = fact_at(in, b);
    const sg_type *x = &first->type, *y = &second->type;
    if ((!(parts & SHARE_DTYPE) || x->dtype == y->dtype) &&
        (!(parts & SHARE_RANK) || x->shape.rank == y->shape.rank) &&
        (!(parts & SHARE_DIMS) || (sg_shape_equal(&x->shape, &y->shape) && !first->exprs && !second->exprs)))
        return;
    copy_parts(in, a, b, parts);
    copy_parts(in, b, a, parts);
}

void sg_same_rank(sg_infer *in, sg_port a, sg_port b) {
    share(in, a, b, SHARE_RANK);
}

void sg_same_shape(sg_infer *in, sg_port a, sg_port b) {
    share(in, a, b, SHARE_RANK | SHARE_DIMS);
}

void sg_same_dtype(sg_infer *in, sg_port a, sg_port b) {
    share(in, a, b, SHARE_DTYPE);
}

void sg_same_shape_and_dtype(sg_infer *in, sg_port a, sg_port b) {
    share(in, a, b, SHARE_DTYPE | SHARE_RANK | SHARE_DIMS);
}

static void copy_dim(sg_infer *in, sg_port from, int from_axis, sg_port to, int to_axis) {
    const sg_traced_type *source = fact_at(in, from);
    const sg_dim_expr *exprs[SG_MAX_RANK] = {0};
    sg_traced_type fact = sg_traced_with_dim(fact_at(in, to), to_axis, sg_traced_dim(source, from_axis),
                                             source->dim_origin[from_axis], exprs);
    sg_state_fact(in, to, from, &fact);
}

void sg_same_dim(sg_infer *in, sg_port a, int axis_a, sg_port b, int axis_b) {
    axis_a = port_axis(in, a, axis_a);
    axis_b = port_axis(in, b, axis_b);
    if (axis_a < 0 || axis_b < 0) return;
    sg_dim size_a = sg_traced_dim(fact_at(in, a), axis_a), size_b = sg_traced_dim(fact_at(in, b), axis_b);
    if (size_a.number == size_b.number && size_a.expr == size_b.expr) return;
    if (sg_dim_is_number(size_a) || (size_a.expr && !sg_dim_is_number(size_b)))
        copy_dim(in, a, axis_a, b, axis_b);
    else
        copy_dim(in, b, axis_b, a, axis_a);
}

/* ---- Defaults ---- */

static void offer(sg_infer *in, sg_default_kind kind, sg_port port, sg_dtype dtype, const sg_dims *shape) {
    in->error = sg_solver_offer(kind, (sg_default){in->solver, shape, sg_port_entry(in, port), dtype});
}

void sg_dtype_defaults_to(sg_infer *in, sg_port port, sg_port like) {
    sg_entry_state *state = sg_open_port(in, port);
    if (!state || state->fact.type.dtype) return;
    in->solver->follows_another[sg_port_entry(in, port)] = true;
    if (sg_known_dtype(in, like)) offer(in, SG_DEFAULT_DTYPE_LIKE, port, sg_known_dtype(in, like), NULL);
}

void sg_dtype_defaults(sg_infer *in, sg_port port, sg_dtype dtype) {
    if (sg_open_port(in, port) && dtype && !sg_known_dtype(in, port))
        offer(in, SG_DEFAULT_DTYPE, port, dtype, NULL);
}

void sg_shape_defaults(sg_infer *in, sg_port port, sg_shape shape) {
    if (shape.rank > SG_MAX_RANK) return;
    sg_dims dims = sg_dims_from_shape(&shape);
    sg_dims_default(in, port, &dims);
}

void sg_dims_default(sg_infer *in, sg_port port, const sg_dims *shape) {
    if (!sg_open_port(in, port) || shape->count > SG_MAX_RANK || !sg_dims_known(shape)) return;
    sg_dims known = sg_get_dims(in, port);
    if (sg_dims_known(&known)) return;
    sg_dims *kept = SG_NEW(&in->solver->root->arena, sg_dims, 1);
    if (!kept) {
        in->error = sg_out_of_memory();
        return;
    }
    *kept = *shape;
    offer(in, SG_DEFAULT_SHAPE, port, SG_DTYPE_UNKNOWN, kept);
}

/* ---- Refusals ---- */

void sg_reject(sg_infer *in, const char *format, ...) {
    if (in->error) return;
    va_list arguments;
    va_start(arguments, format);
    in->error = sg_add_hint(sg_fail_v(SG_ERR_INVALID, format, arguments), in->solver, in->node_number);
    va_end(arguments);
}

void sg_refuse(sg_infer *in, const char *format, ...) {
    if (in->error) return;
    va_list arguments;
    va_start(arguments, format);
    in->error = sg_fail_v(SG_ERR_UNSUPPORTED, format, arguments);
    va_end(arguments);
}

void sg_infer_adopt_error(sg_infer *in, sg_error *error) {
    if (in->error)
        sg_error_free(error);
    else
        in->error = error;
}

void sg_conflict_hint(sg_infer *in, const char *hint) {
    in->solver->nodes[in->node_number].hint = hint;
}

void *sg_infer_scratch(sg_infer *in, size_t count, size_t size) {
    void *items = sg_arena_alloc(&in->scratch, count, size);
    if (!items && !in->error) in->error = sg_out_of_memory();
    return items;
}
