/* Lowers the loops and branches that need no help from the runtime: a settled branch becomes its chosen
 * graph, a scan becomes a LOOP, and a choice between equal shapes becomes an IF. */
#include "ops/control/dependence.h"
#include "ops/control/flow.h"
#include "ops/driver.h"

enum { GOES_ON = -3, RANDOM_KEY = -2, TRIP_NUMBER = -1 };

/* What a LOOP or an IF hands to its nested IRs: the states, the key, the scanned inputs, and the rest. */
typedef struct operands {
    const sg_call *call;
    const sg_graph_node *node;
    int *inputs; /* the call's, or one of the constants above */
    sg_value *values;
    bool *taken; /* by input of the call */
    int count, carried, scanned;
} operands;

static bool begin_operands(sg_builder *b, const sg_call *call, operands *o) {
    size_t most = (size_t)call->input_count + 3;
    *o = (operands){call, sg_lowering_node(call->lowering), sg_builder_scratch(b, most, sizeof *o->inputs),
                    NULL, sg_builder_scratch(b, most, sizeof *o->taken)};
    sg_value *values = sg_builder_scratch(b, most + 1, sizeof *values);
    if (!o->inputs || !o->taken || !values) return false;
    o->values = values + 1; /* room in front for an IF's condition */
    return true;
}

static void add_operand(operands *o, int input, sg_value value) {
    if (input >= 0) o->taken[input] = true;
    o->inputs[o->count] = input;
    o->values[o->count++] = value;
}

static sg_value key_for_nested(sg_builder *b, const sg_call *call) {
    return call->lowering->shared->nests_random ? sg_call_random_key(b, call) : SG_NO_VALUE;
}

static void add_key(sg_builder *b, operands *o) {
    sg_value key = key_for_nested(b, o->call);
    if (key != SG_NO_VALUE) add_operand(o, RANDOM_KEY, key);
}

/* Parameters stay out: a nested IR holds them as constants, which lets it fold and pack them. */
static void add_captured(operands *o, const sg_graph *graph) {
    for (const sg_graph_node *inner = graph->nodes; inner < graph->nodes + graph->node_count; inner++) {
        int input = inner->argument - 1;
        if (inner->op_name || input < 0 || o->taken[input]) continue;
        sg_bound_parameter bound = sg_lowering_bound_input(o->call->lowering, input);
        if (!bound.tensor && !bound.table) add_operand(o, input, o->call->x[input]);
    }
}

static bool reads_trip_number(const sg_graph *graph) {
    for (const sg_graph_node *inner = graph->nodes; inner < graph->nodes + graph->node_count; inner++)
        if (!inner->op_name && inner->argument == SG_TRIP_NUMBER) return true;
    return false;
}

/* Returns the operand GOES_ON, if there is one. */
static sg_value declare_operands(sg_builder *nested, const sg_builder *b, const operands *o, sg_value *x,
                                 sg_nested_call *call) {
    sg_value goes_on = SG_NO_VALUE;
    for (int i = 0; i < o->call->input_count; i++) x[i] = SG_NO_VALUE;
    for (int i = 0; i < o->count; i++) {
        sg_type type = {sg_dtype_of(b, o->values[i]), sg_shape_of(b, o->values[i])};
        bool scanned = i >= o->carried && i < o->carried + o->scanned;
        for (int axis = 1; scanned && axis < type.shape.rank; axis++)
            type.shape.dim[axis - 1] = type.shape.dim[axis];
        type.shape.rank -= scanned;
        sg_value value = sg_input(nested, &type);
        if (o->inputs[i] == GOES_ON)
            goes_on = value;
        else if (o->inputs[i] < 0)
            *(o->inputs[i] == RANDOM_KEY ? &call->key : &call->trip) = value;
        else if (scanned && type.shape.rank == 0 && o->node->flow->vector_rows)
            x[o->inputs[i]] = sg_reshape(nested, value, SG_SHAPE(1));
        else
            x[o->inputs[i]] = value;
    }
    return goes_on;
}

static sg_value as_flag(sg_builder *b, sg_value x) {
    return sg_reshape(b, sg_cast(b, x, SG_BOOL), SG_SCALAR_SHAPE);
}

/* For an analysis, a LOOP stands in for one that may end early. It carries a flag that reads all that may end
 * it. */
static sg_value test_ending(sg_builder *nested, const operands *o, sg_nested_call call, sg_value goes_on) {
    const sg_flow *flow = o->node->flow;
    sg_value reasons[] = {SG_NO_VALUE, flow->proceeds ? call.x[flow->proceeds - 1] : SG_NO_VALUE,
                          flow->limit ? call.x[flow->limit - 1] : SG_NO_VALUE};
    call.subgraph = o->node->subgraph_count - 1;
    if (flow->has_condition) sg_lower_nested(nested, o->call->lowering, &call, &reasons[0]);
    for (size_t i = 0; i < SG_COUNT_OF(reasons); i++)
        if (reasons[i] != SG_NO_VALUE) goes_on = sg_and(nested, goes_on, as_flag(nested, reasons[i]));
    return goes_on;
}

/* A LOOP's body yields its states, the next key and flag, and its rows. Returns their number. */
static int order_trip_results(sg_builder *nested, const sg_flow *flow, const sg_value *heads, sg_value key,
                              sg_value goes_on, sg_value *results) {
    int count = 0;
    for (int32_t i = 0; i < flow->state_count; i++) results[count++] = heads[flow->states[i].head];
    if (key != SG_NO_VALUE)
        results[count++] = sg_unary(nested, SG_FN_SCRAMBLE, sg_add(nested, key, sg_int64(nested, 1)));
    if (goes_on != SG_NO_VALUE) results[count++] = goes_on;
    for (int32_t i = 0; i < flow->stack_count; i++) results[count++] = heads[flow->stacks[i].head];
    return count;
}

/* The caller frees the result, which is NULL after an error. */
static sg_ir *lower_nested_ir(sg_builder *b, const operands *o, int subgraph) {
    const sg_flow *flow = o->node->flow;
    int count = o->node->subgraphs[subgraph]->head_count;
    sg_value *x = sg_builder_scratch(b, (size_t)o->call->input_count, sizeof *x);
    sg_value *heads = sg_builder_scratch(b, (size_t)count, sizeof *heads);
    sg_value *trip =
        sg_builder_scratch(b, (size_t)flow->state_count + (size_t)flow->stack_count + 2, sizeof *trip);
    sg_builder *nested = NULL;
    if (!sg_builder_failed(b)) sg_builder_adopt_error(b, sg_builder_create(&nested));
    if (!nested) return NULL;

    sg_nested_call call = {subgraph, x, SG_NO_VALUE, SG_NO_VALUE};
    sg_value goes_on = declare_operands(nested, b, o, x, &call);
    if (goes_on != SG_NO_VALUE) goes_on = test_ending(nested, o, call, goes_on);
    sg_lower_nested(nested, o->call->lowering, &call, heads);
    if (flow->kind == SG_FLOW_LOOP) count = order_trip_results(nested, flow, heads, call.key, goes_on, trip);
    sg_ir *ir = NULL;
    sg_builder_adopt_error(b,
                           sg_builder_finish(nested, flow->kind == SG_FLOW_LOOP ? trip : heads, count, &ir));
    return ir;
}

/* A loop that is no scan stands in with as many trips as its stacks have rows. */
static int64_t count_trips(const sg_builder *b, const operands *o) {
    const sg_flow *flow = o->node->flow;
    if (flow->scan_count) return sg_dim_of(b, o->values[o->carried], 0);
    if (!flow->stack_count) return sg_max(flow->padded_rows, 1);
    const sg_shape *shape = &o->call->y_types[flow->stacks->output].shape;
    return shape->dim[flow->stacks->axis + (flow->stacks->axis < 0 ? shape->rank : 0)];
}

static void lower_loop(sg_builder *b, const sg_call *call, operands *o) {
    const sg_flow *flow = o->node->flow;
    for (int32_t i = 0; i < flow->state_count; i++)
        add_operand(o, flow->states[i].input, call->x[flow->states[i].input]);
    add_key(b, o);
    if (!sg_is_scan(flow)) add_operand(o, GOES_ON, sg_scalar(b, SG_BOOL, 1));
    o->carried = o->count;
    for (int32_t i = 0; i < flow->scan_count; i++) {
        const sg_loop_scan *scan = &flow->scans[i];
        sg_value rows = sg_move_axis(b, call->x[scan->input], scan->axis, 0);
        add_operand(o, scan->input, scan->reverse ? sg_reverse(b, rows, SG_AXIS(0)) : rows);
    }
    int64_t trips = count_trips(b, o);
    if (reads_trip_number(o->node->subgraphs[0]) ||
        reads_trip_number(o->node->subgraphs[o->node->subgraph_count - 1]))
        add_operand(o, TRIP_NUMBER, sg_iota(b, SG_INT64, trips));
    o->scanned = o->count - o->carried;
    if (flow->limit && !o->taken[flow->limit - 1]) add_operand(o, flow->limit - 1, call->x[flow->limit - 1]);
    for (int i = 0; i < o->node->subgraph_count; i++) add_captured(o, o->node->subgraphs[i]);

    sg_value *results =
        sg_builder_scratch(b, (size_t)o->carried + (size_t)flow->stack_count, sizeof *results);
    sg_ir *body = lower_nested_ir(b, o, 0);
    if (!sg_builder_failed(b))
        sg_loop(b,
                &(sg_loop_attrs){.body = body, .trips = trips, .carried = o->carried, .scanned = o->scanned},
                o->values, o->count, results);
    sg_ir_free(body);
    if (sg_builder_failed(b)) return;
    for (int i = 0; !sg_is_scan(flow) && i < o->carried + flow->stack_count; i++)
        if (i != o->carried - 1)
            results[i] = sg_select(b, results[o->carried - 1], results[i], sg_scalar_like(b, results[i], 0));
    for (int32_t i = 0; i < flow->state_count; i++)
        if (flow->states[i].output != SG_NO_OUTPUT) call->y[flow->states[i].output] = results[i];
    for (int32_t i = 0; i < flow->stack_count; i++) {
        sg_value rows = results[o->carried + i];
        if (flow->stacks[i].reverse) rows = sg_reverse(b, rows, SG_AXIS(0));
        call->y[flow->stacks[i].output] = sg_move_axis(b, rows, 0, flow->stacks[i].axis);
    }
}

static void lower_if(sg_builder *b, const sg_call *call, operands *o, sg_value selector) {
    sg_value *inputs = o->values - 1;
    inputs[0] = as_flag(b, selector);
    add_key(b, o);
    for (int i = 0; i < 2; i++) add_captured(o, o->node->subgraphs[i]);
    sg_ir *then_branch = lower_nested_ir(b, o, 0), *else_branch = lower_nested_ir(b, o, 1);
    if (!sg_builder_failed(b))
        sg_if(b, &(sg_if_attrs){then_branch, else_branch}, inputs, o->count + 1, call->y);
    sg_ir_free(then_branch);
    sg_ir_free(else_branch);
}

static void lower_inline(sg_builder *b, const sg_call *call, int subgraph, sg_value *heads) {
    sg_nested_call nested = {subgraph, call->x, key_for_nested(b, call), SG_NO_VALUE};
    sg_lower_nested(b, call->lowering, &nested, heads);
}

static void lower_branch(sg_builder *b, const sg_call *call, operands *o) {
    sg_lowering *l = call->lowering;
    const sg_graph_node *node = o->node;
    sg_value selector = SG_NO_VALUE;
    sg_values values;
    if (node->flow->has_condition) {
        int last = node->subgraph_count - 1;
        lower_inline(b, call, last, &selector);
        values =
            sg_solver_values(sg_solver_nested(l->solver, l->node, last), node->subgraphs[last]->heads[0]);
    } else {
        selector = call->x[0];
        values = sg_solver_values(l->solver, node->inputs[0]);
    }
    int chosen = sg_chosen_branch(node, sg_dtype_of(b, selector), &values);
    if (chosen != SG_UNKNOWN) {
        sg_lowering_witness(l, selector);
        lower_inline(b, call, chosen, call->y);
    } else if (node->flow->kind == SG_FLOW_IF) {
        lower_if(b, call, o, selector);
    } else {
        sg_builder_fail(b, SG_ERR_UNSUPPORTED, "the branch's number could not be worked out");
    }
}

void sg_lower_flow(sg_builder *b, const sg_call *call) {
    operands o;
    if (!begin_operands(b, call, &o)) return;
    if (o.node->flow->kind != SG_FLOW_LOOP)
        lower_branch(b, call, &o);
    else if (sg_is_scan(o.node->flow) || call->lowering->shared->request->for_analysis)
        lower_loop(b, call, &o);
    else
        sg_builder_fail(b, SG_ERR_UNSUPPORTED, "only a run can tell the loop's trips");
}
