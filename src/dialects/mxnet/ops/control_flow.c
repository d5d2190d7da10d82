/* _foreach, _while_loop and _cond. Each holds nested graphs, and says through lists of positions which of its
 * inputs each of their variables stands for. A loop's graph yields the rows of its stacked results first, and
 * then its new states. */
#include <inttypes.h>

#include "base/limits.h"
#include "ops/common/dims.h"

typedef struct flow_attrs {
    int64_t num_outputs, num_out_data, max_iterations;
    /* _foreach: the variable for each input. */
    sg_ints in_data_locs, in_state_locs, remain_locs;
    /* The others: the input for each variable. */
    sg_ints cond_input_locs, func_input_locs, then_input_locs, else_input_locs;
    sg_ints func_var_locs; /* the body's variable for each state */
} flow_attrs;

#define POSITIONS(field) SG_INTS(flow_attrs, field, SG_REQUIRED, SG_BETWEEN(0, INT32_MAX))
#define ARITY \
    SG_IGNORED(num_args), SG_INT(flow_attrs, num_outputs, SG_REQUIRED, SG_BETWEEN(1, SG_MAX_OUTPUTS))
#define ROW_COUNT SG_INT(flow_attrs, num_out_data, SG_REQUIRED, SG_BETWEEN(0, SG_MAX_OUTPUTS))

static const sg_attr foreach_schema[] = {
    ARITY, ROW_COUNT, POSITIONS(in_data_locs), POSITIONS(in_state_locs), POSITIONS(remain_locs), {0},
};

static const sg_attr while_schema[] = {
    ARITY,
    ROW_COUNT,
    SG_INT(flow_attrs, max_iterations, SG_REQUIRED, SG_AT_LEAST(1)),
    POSITIONS(cond_input_locs),
    POSITIONS(func_input_locs),
    POSITIONS(func_var_locs),
    {0},
};

static const sg_attr cond_schema[] = {
    ARITY, POSITIONS(cond_input_locs), POSITIONS(then_input_locs), POSITIONS(else_input_locs), {0},
};

static void flow_signature(const void *attrs, int given, sg_signature *signature) {
    const flow_attrs *a = attrs;
    signature->input_count = given;
    signature->output_count = (int)a->num_outputs;
}

/* Turns _foreach's three lists into the input for each variable; `sources` is zeroed, with a place for each
 * input. False unless every variable comes up once. */
static bool invert_positions(const flow_attrs *a, int input_count, int64_t *sources) {
    const sg_ints lists[] = {a->in_data_locs, a->in_state_locs, a->remain_locs};
    int64_t input = 0;
    for (size_t list = 0; list < SG_COUNT_OF(lists); list++) {
        for (int i = 0; i < lists[list].count; i++) {
            int64_t variable = lists[list].at[i];
            if (variable >= input_count || sources[variable]) return false;
            sources[variable] = ++input;
        }
    }
    for (int i = 0; i < input_count; i++) sources[i]--;
    return input == input_count;
}

/* ---- Inference ---- */

static void share(sg_infer *in, sg_port port, int subgraph, int32_t entry) {
    sg_type known = {sg_known_dtype(in, port), sg_known_shape(in, port)};
    known = sg_nested_exchange(in, subgraph, entry, &known);
    sg_has_dtype(in, port, known.dtype);
    sg_has_shape(in, port, known.shape);
}

/* The entry is one row of the port. As in MXNet, a row that is read from a vector has the shape (1,). */
static void share_rows(sg_infer *in, sg_port port, int subgraph, int32_t entry) {
    sg_min_rank(in, port, 1);
    sg_shape stack = sg_known_shape(in, port);
    bool is_read = port >= SG_IN(0), is_vector = is_read && stack.rank == 1;
    sg_type row = {sg_known_dtype(in, port), is_vector ? SG_SHAPE(1) : SG_UNKNOWN_SHAPE};
    if (stack.rank >= 1 && !is_vector) row.shape.rank = stack.rank - 1;
    for (int axis = 1; axis < stack.rank; axis++) row.shape.dim[axis - 1] = stack.dim[axis];
    row = sg_nested_exchange(in, subgraph, entry, &row);
    sg_has_dtype(in, port, row.dtype);

    bool may_be_vector = is_read && stack.rank < 2 && row.shape.rank == 1 &&
                         (row.shape.dim[0] == 1 || row.shape.dim[0] == SG_UNKNOWN);
    if (row.shape.rank == SG_UNKNOWN || may_be_vector) return;
    sg_has_rank(in, port, row.shape.rank + 1);
    for (int axis = 0; axis < row.shape.rank; axis++) sg_has_dim(in, port, axis + 1, row.shape.dim[axis]);
}

/* Checks a nested graph against the node and shares the facts of its variables; the node's first `scanned`
 * inputs are read row by row. NULL if the node was rejected. */
static const sg_graph *connect(sg_infer *in, int subgraph, sg_ints sources, int scanned, int64_t head_count) {
    const sg_graph *graph = sg_nested_graph(in, subgraph);
    if (!graph) {
        sg_reject(in, "subgraph %d is missing", subgraph);
        return NULL;
    }
    int variables = 0;
    for (int32_t n = 0; n < graph->node_count; n++) variables += !graph->nodes[n].op_name;
    if (variables != sources.count || graph->head_count != head_count)
        sg_reject(in,
                  "subgraph %d has %d variables and %d heads, but the attributes call for %d and %" PRId64,
                  subgraph, variables, graph->head_count, sources.count, head_count);
    const int64_t *source = sources.at;
    for (int32_t n = 0; n < graph->node_count && !sg_rejected(in); n++) {
        if (graph->nodes[n].op_name) continue;
        if (*source >= sg_input_count(in))
            sg_reject(in, "subgraph %d reads input %" PRId64 ", which does not exist", subgraph, *source);
        else
            (*source < scanned ? share_rows : share)(in, SG_IN(*source), subgraph,
                                                     graph->nodes[n].first_entry);
        source++;
    }
    return sg_rejected(in) ? NULL : graph;
}

static void connect_condition(sg_infer *in, sg_ints sources) {
    const sg_graph *graph = connect(in, 0, sources, 0, 1);
    if (!graph) return;
    sg_type verdict = sg_nested_exchange(in, 0, graph->heads[0], &(sg_type){.shape = SG_UNKNOWN_SHAPE});
    if (sg_shape_known(&verdict.shape) && sg_shape_count(&verdict.shape) != 1)
        sg_reject(in, "the condition must have one element, but its shape is %s",
                  sg_shape_text(&verdict.shape).chars);
}

static bool connect_body(sg_infer *in, const flow_attrs *a, int subgraph, sg_ints sources, int scanned,
                         int state_count) {
    if (a->num_out_data + state_count != a->num_outputs)
        sg_reject(in, "%" PRId64 " stacked results and %d states do not make %" PRId64 " outputs",
                  a->num_out_data, state_count, a->num_outputs);
    const sg_graph *body = connect(in, subgraph, sources, scanned, a->num_outputs);
    for (int i = 0; body && i < a->num_outputs; i++)
        (i < a->num_out_data ? share_rows : share)(in, SG_OUT(i), subgraph, body->heads[i]);
    return !sg_rejected(in);
}

static void foreach_infer(sg_infer *in, const void *attrs) {
    const flow_attrs *a = attrs;
    int count = sg_input_count(in), scanned = a->in_data_locs.count;
    int64_t *sources = sg_infer_scratch(in, (size_t)count, sizeof *sources);
    if (!sources) return;
    if (scanned < 1 || !invert_positions(a, count, sources)) {
        sg_reject(in, "the positions of data, states and other inputs do not fit the node's %d inputs",
                  count);
        return;
    }
    if (!connect_body(in, a, 0, (sg_ints){count, sources}, scanned, a->in_state_locs.count)) return;
    for (int i = 1; i < scanned; i++) sg_same_dim(in, SG_IN(i), 0, SG_IN(0), 0);
    for (int i = 0; i < a->num_out_data; i++) sg_same_dim(in, SG_OUT(i), 0, SG_IN(0), 0);
    for (int i = 0; i < a->in_state_locs.count; i++)
        sg_same_shape_and_dtype(in, SG_IN(scanned + i), SG_OUT(a->num_out_data + i));
}

static void while_infer(sg_infer *in, const void *attrs) {
    const flow_attrs *a = attrs;
    connect_condition(in, a->cond_input_locs);
    if (!connect_body(in, a, 1, a->func_input_locs, 0, a->func_var_locs.count)) return;
    for (int i = 0; i < a->num_out_data; i++) sg_has_dim(in, SG_OUT(i), 0, a->max_iterations);
    for (int i = 0; i < a->func_var_locs.count; i++) {
        int64_t variable = a->func_var_locs.at[i];
        if (variable >= a->func_input_locs.count)
            sg_reject(in, "state %d is variable %" PRId64 ", which does not exist", i, variable);
        else
            sg_same_shape_and_dtype(in, SG_IN(a->func_input_locs.at[variable]), SG_OUT(a->num_out_data + i));
    }
}

static void cond_infer(sg_infer *in, const void *attrs) {
    const flow_attrs *a = attrs;
    connect_condition(in, a->cond_input_locs);
    for (int subgraph = 1; subgraph <= 2; subgraph++) {
        sg_ints sources = subgraph == 1 ? a->then_input_locs : a->else_input_locs;
        const sg_graph *branch = connect(in, subgraph, sources, 0, a->num_outputs);
        for (int i = 0; branch && i < a->num_outputs; i++) share(in, SG_OUT(i), subgraph, branch->heads[i]);
    }
}

/* ---- Lowering ---- */

enum { RANDOM_KEY = -1 };

/* What a LOOP or an IF hands to its nested IRs: the states, the key, the scanned inputs, and the rest. */
typedef struct operands {
    const sg_call *call;
    int *inputs; /* the call's, or RANDOM_KEY */
    sg_value *values;
    bool *taken; /* by input of the call */
    int count, carried, scanned;
} operands;

static bool begin_operands(sg_builder *b, const sg_call *call, int state_count, operands *o) {
    size_t most = (size_t)call->input_count + (size_t)state_count + 1;
    *o = (operands){call, sg_builder_scratch(b, most, sizeof *o->inputs), NULL,
                    sg_builder_scratch(b, most, sizeof *o->taken)};
    sg_value *values = sg_builder_scratch(b, most + 1, sizeof *values);
    if (!o->inputs || !o->taken || !values) return false;
    o->values = values + 1; /* room in front for an IF's condition */
    return true;
}

static void add_operand(operands *o, int64_t input) {
    o->taken[input] = true;
    o->inputs[o->count] = (int)input;
    o->values[o->count++] = o->call->x[input];
}

static void add_key(sg_builder *b, operands *o) {
    if (!sg_call_nests_random(o->call)) return;
    o->inputs[o->count] = RANDOM_KEY;
    o->values[o->count++] = sg_call_random_key(b, o->call);
}

/* Parameters stay out: a nested IR holds them as constants, which lets it fold and pack them. */
static void add_fixed_operands(operands *o, sg_ints sources) {
    for (int i = 0; i < sources.count; i++)
        if (!o->taken[sources.at[i]] && !sg_call_is_parameter(o->call, (int)sources.at[i]))
            add_operand(o, sources.at[i]);
}

typedef enum yield { YIELD_HEADS, YIELD_VERDICT, YIELD_TRIP } yield;

static sg_value as_verdict(sg_builder *b, sg_value x) {
    return sg_reshape(b, sg_cast(b, x, SG_BOOL), SG_SCALAR_SHAPE);
}

static void declare_operands(sg_builder *nested, const sg_builder *b, const operands *o, sg_value *x,
                             sg_value *key) {
    for (int i = 0; i < o->call->input_count; i++) x[i] = SG_NO_VALUE;
    for (int i = 0; i < o->count; i++) {
        sg_type type = {sg_dtype_of(b, o->values[i]), sg_shape_of(b, o->values[i])};
        bool scanned = i >= o->carried && i < o->carried + o->scanned;
        for (int axis = 1; scanned && axis < type.shape.rank; axis++)
            type.shape.dim[axis - 1] = type.shape.dim[axis];
        type.shape.rank -= scanned;
        sg_value value = sg_input(nested, &type);
        if (scanned && type.shape.rank == 0) value = sg_reshape(nested, value, SG_SHAPE(1));
        *(o->inputs[i] == RANDOM_KEY ? key : &x[o->inputs[i]]) = value;
    }
}

/* The caller frees the result, which is NULL after an error. */
static sg_ir *lower_nested(sg_builder *b, const operands *o, int subgraph, sg_ints sources, yield kind) {
    const flow_attrs *a = o->call->attrs;
    int count = o->call->output_count;
    sg_value *x = sg_builder_scratch(b, (size_t)o->call->input_count, sizeof *x);
    sg_value *heads = sg_builder_scratch(b, (size_t)count, sizeof *heads);
    sg_value *trip = sg_builder_scratch(b, (size_t)count + 1, sizeof *trip);
    sg_builder *nested = NULL;
    if (!sg_builder_failed(b)) sg_builder_adopt_error(b, sg_builder_create(&nested));
    if (!nested) return NULL;

    sg_nested_call call = {subgraph, sources.at, x, SG_NO_VALUE};
    declare_operands(nested, b, o, x, &call.key);
    sg_call_lower_nested(nested, o->call, &call, heads);
    if (kind == YIELD_VERDICT) {
        heads[0] = as_verdict(nested, heads[0]);
        count = 1;
    } else if (kind == YIELD_TRIP) {
        count = 0;
        for (int64_t i = a->num_out_data; i < a->num_outputs; i++) trip[count++] = heads[i];
        if (call.key != SG_NO_VALUE)
            trip[count++] = sg_unary(nested, SG_FN_SCRAMBLE, sg_add(nested, call.key, sg_int64(nested, 1)));
        for (int64_t i = 0; i < a->num_out_data; i++) trip[count++] = heads[i];
    }
    sg_ir *ir = NULL;
    sg_builder_adopt_error(b, sg_builder_finish(nested, kind == YIELD_TRIP ? trip : heads, count, &ir));
    return ir;
}

/* Frees both IRs. */
static void emit_loop(sg_builder *b, const operands *o, sg_ir *body, sg_ir *condition, int64_t trips) {
    const flow_attrs *a = o->call->attrs;
    sg_value *results = sg_builder_scratch(b, (size_t)a->num_outputs + 1, sizeof *results);
    if (!sg_builder_failed(b)) {
        sg_loop(b, &(sg_loop_attrs){body, condition, trips, o->carried, o->scanned}, o->values, o->count,
                results);
        for (int64_t i = 0; i < a->num_outputs; i++)
            o->call->y[i] = results[i < a->num_out_data ? o->carried + i : i - a->num_out_data];
    }
    sg_ir_free(body);
    sg_ir_free(condition);
}

static void foreach_lower(sg_builder *b, const sg_call *call) {
    const flow_attrs *a = call->attrs;
    operands o;
    int64_t *positions = sg_builder_scratch(b, (size_t)call->input_count, sizeof *positions);
    if (!positions || !begin_operands(b, call, a->in_state_locs.count, &o)) return;
    invert_positions(a, call->input_count, positions);
    sg_ints sources = {call->input_count, positions};
    o.scanned = a->in_data_locs.count;
    for (int i = 0; i < a->in_state_locs.count; i++) add_operand(&o, o.scanned + i);
    add_key(b, &o);
    o.carried = o.count;
    for (int i = 0; i < o.scanned; i++) add_operand(&o, i);
    add_fixed_operands(&o, sources);
    emit_loop(b, &o, lower_nested(b, &o, 0, sources, YIELD_TRIP), NULL, sg_dim_of(b, call->x[0], 0));
}

static void while_lower(sg_builder *b, const sg_call *call) {
    const flow_attrs *a = call->attrs;
    operands o;
    if (!begin_operands(b, call, a->func_var_locs.count, &o)) return;
    for (int i = 0; i < a->func_var_locs.count; i++)
        add_operand(&o, a->func_input_locs.at[a->func_var_locs.at[i]]);
    add_key(b, &o);
    o.carried = o.count;
    add_fixed_operands(&o, a->cond_input_locs);
    add_fixed_operands(&o, a->func_input_locs);
    sg_ir *condition = lower_nested(b, &o, 0, a->cond_input_locs, YIELD_VERDICT);
    emit_loop(b, &o, lower_nested(b, &o, 1, a->func_input_locs, YIELD_TRIP), condition, a->max_iterations);
}

static void cond_lower(sg_builder *b, const sg_call *call) {
    const flow_attrs *a = call->attrs;
    operands o;
    if (!begin_operands(b, call, 0, &o)) return;
    /* The condition is computed once, so it joins the enclosing IR. */
    sg_nested_call test = {0, a->cond_input_locs.at, call->x,
                           sg_call_nests_random(call) ? sg_call_random_key(b, call) : SG_NO_VALUE};
    sg_value verdict = SG_NO_VALUE, *inputs = o.values - 1;
    sg_call_lower_nested(b, call, &test, &verdict);
    inputs[0] = as_verdict(b, verdict);

    add_key(b, &o);
    add_fixed_operands(&o, a->then_input_locs);
    add_fixed_operands(&o, a->else_input_locs);
    sg_ir *then_branch = lower_nested(b, &o, 1, a->then_input_locs, YIELD_HEADS);
    sg_ir *else_branch = lower_nested(b, &o, 2, a->else_input_locs, YIELD_HEADS);
    if (!sg_builder_failed(b))
        sg_if(b, &(sg_if_attrs){then_branch, else_branch}, inputs, o.count + 1, call->y);
    sg_ir_free(then_branch);
    sg_ir_free(else_branch);
}

#define SETTLED_SHAPES "Shapes inside must follow from the inputs' shapes, not from their values."

const sg_op sg_mxnet_control_flow_ops[] = {
    {"_foreach", SG_ATTRS(flow_attrs, foreach_schema), .signature = flow_signature, .infer = foreach_infer,
     .lower = foreach_lower, .differences = SETTLED_SHAPES},
    {"_while_loop", SG_ATTRS(flow_attrs, while_schema), .signature = flow_signature, .infer = while_infer,
     .lower = while_lower,
     .differences = "Rows past the last trip are zero, where MXNet leaves them undefined. A state keeps its "
                    "shape from trip to trip. " SETTLED_SHAPES},
    {"_cond", SG_ATTRS(flow_attrs, cond_schema), .signature = flow_signature, .infer = cond_infer,
     .lower = cond_lower, .differences = "Both branches must give the same shapes. " SETTLED_SHAPES},
    {0},
};
