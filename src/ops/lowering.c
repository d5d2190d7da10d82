/* A backward sweep marks the nodes that the outputs need, and a forward sweep calls their hooks. The builder
 * derives every type again from the primitives, so comparing with the inferred type tests both. */
#include "ops/lowering.h"

#include "ir/describe.h"
#include "ir/emit.h"
#include "ops/common/tables.h"
#include "ops/control/dependence.h"
#include "ops/driver.h"

static sg_value *absent_values(sg_builder *b, int32_t count) {
    sg_value *values = sg_builder_scratch(b, (size_t)count, sizeof *values);
    for (int32_t i = 0; values && i < count; i++) values[i] = SG_NO_VALUE;
    return values;
}

bool sg_lowering_begin(sg_builder *b, sg_lowering *l) {
    l->builder = b;
    l->values = absent_values(b, l->graph->entry_count);
    l->lengths = sg_builder_scratch(b, (size_t)l->graph->entry_count, sizeof *l->lengths);
    return l->values && l->lengths;
}

void sg_lowering_witness(sg_lowering *l, sg_value value) {
    sg_lowering_job *job = l->shared;
    if (!job->request->lists_witnesses || l->builder != job->outermost) return;
    if (job->witness_count == job->witness_capacity) {
        sg_value *more = sg_builder_scratch(l->builder, 2 * (size_t)job->witness_count + 1, sizeof *more);
        if (!more) return;
        for (int32_t i = 0; i < job->witness_count; i++) more[i] = job->witnesses[i];
        job->witnesses = more;
        job->witness_capacity = 2 * job->witness_count + 1;
    }
    job->witnesses[job->witness_count++] = value;
}

sg_value sg_known_constant_of(sg_builder *b, const sg_type *type, const sg_values *values) {
    sg_number data[SG_MAX_VALUES];
    for (int i = 0; i < values->count; i++)
        sg_number_store(type->dtype, data, i, (sg_number){.integer = values->at[i]});
    return sg_constant(b, type->dtype, type->shape, data);
}

/* Inference may have fixed a size that depends on data, but the result has the largest that there can be. */
static void check_result(sg_builder *b, const sg_graph_node *node, int output, const sg_type *inferred,
                         sg_value value) {
    sg_shape shape = sg_shape_of(b, value);
    bool fits = node->op->flags & SG_OP_DATA_SHAPED
                    ? inferred->shape.rank < 0 || inferred->shape.rank == shape.rank
                    : sg_shape_equal(&shape, &inferred->shape);
    if (value != SG_NO_VALUE && sg_dtype_of(b, value) == inferred->dtype && fits) return;
    sg_builder_fail(b, SG_ERR_INTERNAL, "output %d of %s was inferred as %s %s, but lowered to %s %s", output,
                    node->op_name, sg_dtype_name(inferred->dtype), sg_shape_text(&inferred->shape).chars,
                    sg_dtype_name(sg_dtype_of(b, value)), sg_shape_text(&shape).chars);
}

/* A hook may loop over a size before the builder sees it, so the limit on sizes is checked here. */
static void check_settled(sg_builder *b, const sg_graph_node *node, int output, const sg_type *inferred) {
    sg_type type = *inferred;
    size_t bytes;
    if (node->op->flags & SG_OP_DATA_SHAPED) type.shape = SG_SCALAR_SHAPE;
    if (type.dtype != SG_DTYPE_UNKNOWN && sg_shape_known(&type.shape))
        sg_builder_adopt_error(b, sg_type_bytes(&type, &bytes));
    else
        sg_builder_fail(b, SG_ERR_INVALID, "output %d of %s could only be inferred as %s %s", output,
                        node->op_name, sg_dtype_name(type.dtype), sg_shape_text(&inferred->shape).chars);
}

static void check_deciders(sg_builder *b, sg_lowering *l, const sg_graph_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        if (!sg_graph_input_decides(node, i)) continue;
        int32_t entry = node->inputs[i];
        sg_values values = sg_solver_values(l->solver, entry);
        if (sg_values_known(&values))
            sg_lowering_witness(l, l->values[entry]);
        else if (!sg_graph_origin(l->graph, entry)->value)
            sg_builder_fail(
                b, SG_ERR_UNSUPPORTED,
                "input %d decides shapes, so it must be at most %d numbers that are not drawn at random", i,
                SG_MAX_VALUES);
    }
}

/* The tables are numbered by the outermost graph's nodes. A nested graph has them as arguments. */
static const sg_table_use *table_uses_of(const sg_lowering *l) {
    return l->nested ? NULL : l->shared->request->table_uses;
}

static sg_dtype dtype_at(const sg_lowering *l, int32_t entry) {
    return sg_solver_type(l->solver, entry)->dtype;
}

static sg_type stored_type(const sg_lowering *l, int32_t entry) {
    return (sg_type){sg_stored_dtype(dtype_at(l, entry)), sg_solver_type(l->solver, entry)->shape};
}

/* Strings and tables are handles in the IR, and arithmetic on one would produce an invalid address. */
static bool may_see_dtype(const sg_graph_node *node, sg_dtype dtype, bool is_table_slot) {
    if (dtype == SG_RESOURCE) return is_table_slot || node->flow || sg_graph_node_is(node, SG_OP_IDENTITY);
    return dtype != SG_STRING || sg_graph_node_is(node, SG_OP_MOVES_STRINGS);
}

static void check_dtypes(sg_builder *b, const sg_lowering *l, const sg_graph_node *node, bool has_table) {
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        sg_dtype dtype =
            dtype_at(l, i < node->input_count ? node->inputs[i] : node->first_entry + i - node->input_count);
        if (!may_see_dtype(node, dtype, has_table && i == 0))
            sg_builder_fail(b, SG_ERR_UNSUPPORTED, "%s is not supported for dtype %s", node->op_name,
                            sg_dtype_name(dtype));
    }
}

/* `call` arrives with the values, and `y_types` has room for the outputs. */
static void call_hook(sg_builder *b, sg_lowering *l, sg_call call, sg_type *y_types) {
    const sg_graph_node *node = &l->graph->nodes[l->node];
    for (int i = 0; i < node->output_count; i++) {
        y_types[i] = stored_type(l, node->first_entry + i);
        check_settled(b, node, i, &y_types[i]);
    }
    if (sg_builder_failed(b)) return;
    call.attrs = node->attrs;
    call.input_count = sg_graph_slot_count(node);
    call.output_count = node->output_count;
    call.y_types = y_types;
    call.numpy_shapes = l->graph->numpy_shapes;
    call.strict_indices = l->shared->request->strict_indices;
    call.lowering = l;
    l->keys_drawn = 0;
    node->op->lower(b, &call);
    for (int i = 0; i < node->output_count && !sg_builder_failed(b); i++)
        if (y_types[i].dtype != SG_RESOURCE) check_result(b, node, i, &y_types[i], call.y[i]);
}

void sg_lowering_add_node(sg_lowering *l, int32_t number) {
    sg_builder *b = l->builder;
    const sg_graph_node *node = &l->graph->nodes[number];
    l->node = number;
    if (!node->op || !node->op->lower) {
        sg_builder_fail(b, SG_ERR_UNSUPPORTED, "the operator %s is not supported", node->op_name);
        return;
    }
    if (sg_graph_node_is(node, SG_OP_RESOURCE)) return;
    sg_table_use use = table_uses_of(l) ? table_uses_of(l)[node->read_number] : (sg_table_use){0};
    if (!use.table && sg_uses_table(node)) use.table = sg_lowering_bound_input(l, 0).table;
    check_dtypes(b, l, node, use.table);
    check_deciders(b, l, node);
    if (use.done) l->values[node->first_entry] = sg_done(b);
    if (sg_builder_failed(b) || use.done) return;

    enum { FEW_INPUTS = 16, FEW_OUTPUTS = 4 };
    sg_value few_x[FEW_INPUTS];
    sg_type few_types[FEW_OUTPUTS];
    int count = sg_graph_slot_count(node);
    sg_value *x = count <= FEW_INPUTS ? few_x : sg_builder_scratch(b, (size_t)count, sizeof *x);
    sg_type *y_types = node->output_count <= FEW_OUTPUTS
                           ? few_types
                           : sg_builder_scratch(b, (size_t)node->output_count, sizeof *y_types);
    if (!x || !y_types) return;
    for (int i = 0; i < count; i++)
        x[i] = sg_graph_omits(node, i) ? SG_NO_VALUE : l->values[sg_graph_slot_entry(node, i)];
    call_hook(b, l, (sg_call){.x = x, .y = &l->values[node->first_entry], .table = use.table}, y_types);
}

/* Much of an exported graph computes shapes. Inference has done that work, so a node whose result only
 * decides shapes is PASSED_OVER. The tensors whose shapes it reads are still lowered, for their checks. */
typedef enum need { UNNEEDED, PASSED_OVER, NEEDED } need;

static bool is_inferred_whole(const sg_lowering *l, int32_t entry) {
    const sg_type *type = sg_solver_type(l->solver, entry);
    if (sg_builder_keeps_arithmetic(l->builder) ||
        !(sg_dtype_is_integer(type->dtype) || type->dtype == SG_BOOL))
        return false;
    sg_values values = sg_solver_values(l->solver, entry);
    return sg_values_known(&values) && values.count == sg_shape_count(&type->shape);
}

static void need_entry(const sg_lowering *l, int32_t entry, need level, need *needs) {
    need *own = &needs[l->graph->entry_node[entry]];
    if (l->values[entry] == SG_NO_VALUE && *own < level) *own = is_inferred_whole(l, entry) ? level : NEEDED;
}

/* A constant of the file is as cheap as its inferred values, and a hook may expect its form. */
static void need_inputs(const sg_lowering *l, const sg_graph_node *node, need level, need *needs) {
    for (int i = 0; i < node->input_count; i++) {
        int32_t entry = node->inputs[i];
        bool is_computed = l->graph->nodes[l->graph->entry_node[entry]].input_count > 0;
        need_entry(l, entry, is_computed && sg_graph_input_decides(node, i) ? PASSED_OVER : level, needs);
    }
}

static void supply_deciders(sg_lowering *l, const sg_graph_node *node, const need *needs) {
    for (const int32_t *entry = node->inputs; entry < node->inputs + node->input_count; entry++) {
        if (l->values[*entry] != SG_NO_VALUE || needs[l->graph->entry_node[*entry]] != PASSED_OVER) continue;
        sg_values values = sg_solver_values(l->solver, *entry);
        l->values[*entry] = sg_known_constant_of(l->builder, sg_solver_type(l->solver, *entry), &values);
    }
}

/* Each group of host steps cuts the plan, so nodes are grouped into waves: even ones for the device and odd
 * ones for the host. A node joins the first wave of its kind that is not earlier than any predecessor's. */
static int32_t *order_in_waves(sg_builder *b, const sg_graph *graph) {
    size_t count = (size_t)graph->node_count;
    int32_t *wave = sg_builder_scratch(b, count, sizeof *wave),
            *order = sg_builder_scratch(b, count, sizeof *order);
    int32_t *start = sg_builder_scratch(b, count + 2, sizeof *start);
    if (!wave || !order || !start) return NULL;
    for (int32_t n = 0; n < graph->node_count; n++) {
        const sg_graph_node *node = &graph->nodes[n];
        for (int i = 0; i < node->input_count; i++)
            wave[n] = sg_max(wave[n], wave[graph->entry_node[node->inputs[i]]]);
        for (int i = 0; i < node->control_count; i++) wave[n] = sg_max(wave[n], wave[node->controls[i]]);
        wave[n] += wave[n] % 2 != sg_graph_node_is(node, SG_OP_ON_HOST);
        start[wave[n] + 1]++;
    }
    for (size_t w = 0; w <= count; w++) start[w + 1] += start[w];
    for (int32_t n = 0; n < graph->node_count; n++) order[start[wave[n]]++] = n;
    return order;
}

/* Lowers the kept nodes, and what they and these entries need and do not have yet. */
static void lower_entries(sg_builder *b, sg_lowering *l, const int32_t *entries, int32_t count,
                          const int32_t *kept, int32_t kept_count) {
    enum { USUAL_PRIMITIVES = 2, MOST_EXPECTED = 1 << 16 };
    const sg_graph *graph = l->graph;
    need *needs = sg_builder_scratch(b, (size_t)graph->node_count, sizeof *needs);
    const int32_t *order = order_in_waves(b, graph);
    if (!needs || !order) return;
    for (int32_t i = 0; i < count; i++) need_entry(l, entries[i], NEEDED, needs);
    for (int32_t i = 0; i < kept_count; i++) needs[kept[i]] = NEEDED;
    int64_t expected = sg_builder_ir(b)->value_count;
    for (int32_t n = graph->node_count - 1; n >= 0; n--) {
        if (needs[n]) need_inputs(l, &graph->nodes[n], needs[n], needs);
        expected += needs[n] == NEEDED ? USUAL_PRIMITIVES : 0;
    }
    sg_builder_expect(b, (int32_t)sg_min(expected, MOST_EXPECTED));

    for (int32_t i = 0; i < graph->node_count && !sg_builder_failed(b); i++) {
        const sg_graph_node *node = &graph->nodes[order[i]];
        const sg_bound_parameter *parameter = &l->parameters[order[i]];
        if (needs[order[i]] != NEEDED || parameter->table) continue;
        sg_builder_set_source(b, node->name);
        sg_builder_adopt_error(b, sg_deadline_check(l->shared->request->deadline));
        supply_deciders(l, node, needs);
        if (node->op_name)
            sg_lowering_add_node(l, order[i]);
        else if (parameter->tensor)
            l->values[node->first_entry] = sg_parameter(b, parameter->tensor, parameter->name);
        else
            sg_builder_fail(b, SG_ERR_INVALID, "the variable has no value");
    }
}

/* An input whose values are known becomes a constant, so that what follows from it can be folded. */
static void declare_inputs(sg_builder *b, sg_lowering *l) {
    const sg_lowering_request *request = l->shared->request;
    for (int32_t i = 0; i < request->input_count; i++) {
        int32_t entry = request->inputs[i];
        sg_builder_set_source(b, l->graph->nodes[l->graph->entry_node[entry]].name);
        sg_type type = stored_type(l, entry);
        sg_dtype given = request->input_dtypes ? sg_stored_dtype(request->input_dtypes[i]) : type.dtype;
        sg_value input = sg_input(b, &(sg_type){given, type.shape});
        sg_values values = sg_solver_values(l->solver, entry);
        if (sg_values_known(&values) && values.count == sg_shape_count(&type.shape) && values.count > 0)
            l->values[entry] = sg_known_constant_of(b, &type, &values);
        else
            l->values[entry] = given == type.dtype ? input : sg_cast(b, input, type.dtype);
    }
}

/* Joins the outputs' lengths into one vector; SG_NO_VALUE if there are none. */
static sg_value join_lengths(sg_builder *b, const sg_lowering *l) {
    const sg_lowering_request *request = l->shared->request;
    int count = 0;
    for (int32_t i = 0; i < request->output_count; i++) {
        const sg_data_lengths *lengths = l->lengths[request->outputs[i]];
        request->data_axes[i] = lengths ? lengths->axes : 0;
        count += __builtin_popcount(request->data_axes[i]);
    }
    sg_value *parts = count ? sg_builder_scratch(b, (size_t)count, sizeof *parts) : NULL, *part = parts;
    if (!parts) return SG_NO_VALUE;
    for (int32_t i = 0; i < request->output_count; i++)
        for (int axis = 0; axis < SG_MAX_RANK; axis++)
            if (request->data_axes[i] & SG_AXIS(axis)) *part++ = l->lengths[request->outputs[i]]->along[axis];
    return sg_concat(b, parts, count, 0);
}

static sg_error *lower_once(sg_lowering_job *job, sg_ir **ir) {
    const sg_lowering_request *request = job->request;
    const sg_graph *graph = request->graph;
    sg_lowering l = {job, graph, request->solver, request->parameters, .key = SG_NO_VALUE};
    sg_builder *b;
    SG_TRY(sg_builder_create(&b));
    job->outermost = b;
    if (request->lists_witnesses) sg_builder_keep_arithmetic(b);
    job->witness_count = job->witness_capacity = 0;
    if (!sg_lowering_begin(b, &l)) return sg_builder_finish(b, NULL, 0, ir);
    declare_inputs(b, &l);
    lower_entries(b, &l, request->outputs, request->output_count, request->kept, request->kept_count);

    sg_value *results = absent_values(b, request->output_count + 1 + job->witness_count);
    int count = 0;
    if (sg_builder_failed(b)) return sg_builder_finish(b, NULL, 0, ir);
    for (int32_t i = 0; i < request->output_count; i++) {
        int32_t entry = request->outputs[i];
        sg_builder_set_source(b, graph->nodes[graph->entry_node[entry]].name);
        if (dtype_at(&l, entry) == SG_RESOURCE)
            sg_builder_fail(b, SG_ERR_UNSUPPORTED, "it is a table's handle, which cannot be an output");
        results[count++] = l.values[entry];
    }
    sg_value lengths = request->data_axes ? join_lengths(b, &l) : SG_NO_VALUE;
    if (lengths != SG_NO_VALUE) results[count++] = lengths;
    for (int32_t i = 0; i < job->witness_count; i++) results[count++] = job->witnesses[i];
    return sg_builder_finish(b, results, count, ir);
}

/* Replaces `*ir`, which the caller owns also after an error. */
static sg_error *edit_ir(const sg_lowering_request *request, sg_ir **ir) {
    sg_ir *old = *ir, *edited;
    for (int32_t i = 0; i < 2 * old->node_count; i++) {
        sg_ir *nested = (sg_ir *)sg_node_nested(&old->nodes[i / 2], i % 2);
        if (!nested) continue;
        sg_error *error = edit_ir(request, &nested);
        sg_node_set_nested(&old->nodes[i / 2], i % 2, nested);
        SG_TRY(error);
    }
    sg_builder *b;
    SG_TRY(sg_builder_create(&b));
    if (request->lists_witnesses) sg_builder_keep_arithmetic(b);
    sg_value *renamed = absent_values(b, old->value_count), *outputs = absent_values(b, old->output_count);
    if (renamed && outputs) request->edit->apply(request->edit, b, old, renamed);
    for (int32_t i = 0; renamed && outputs && i < old->output_count; i++)
        outputs[i] = renamed[old->outputs[i]];
    SG_TRY(sg_builder_finish(b, outputs, outputs ? old->output_count : 0, &edited));
    sg_ir_free(old);
    *ir = edited;
    return NULL;
}

sg_error *sg_lower(const sg_lowering_request *request, sg_ir **ir) {
    sg_lowering_job job = {request};
    *ir = NULL;
    SG_TRY(lower_once(&job, ir));
    /* Passing a key costs a loop a step per trip, so it is done only once a body is known to draw from it. */
    if (job.nested_wanted_key) {
        sg_ir_free(*ir);
        *ir = NULL;
        job.nests_random = true;
        SG_TRY(lower_once(&job, ir));
    }
    sg_error *error = request->edit ? edit_ir(request, ir) : NULL;
    if (!error) return NULL;
    sg_ir_free(*ir);
    *ir = NULL;
    return error;
}

sg_value sg_lower_alone(sg_builder *b, const sg_infer *in, const sg_value *x) {
    sg_lowering_job job = {&(sg_lowering_request){0}};
    sg_lowering l = {&job, sg_graph_of(in), sg_solver_of(in), .builder = b, .node = sg_node_of(in)};
    sg_value y = SG_NO_VALUE;
    call_hook(b, &l, (sg_call){.x = x, .y = &y}, &(sg_type){0});
    return y;
}

sg_bound_parameter sg_bound_entry(const sg_graph *graph, const sg_bound_parameter *parameters,
                                  const sg_table_use *table_uses, int32_t entry) {
    const sg_graph_node *origin = sg_graph_origin(graph, entry);
    if (table_uses && sg_graph_node_is(origin, SG_OP_RESOURCE))
        return (sg_bound_parameter){.table = table_uses[origin->read_number].table};
    return parameters[origin - graph->nodes];
}

sg_bound_parameter sg_nested_parameter(const sg_graph *graph, const sg_bound_parameter *parameters,
                                       const sg_table_use *table_uses, const sg_graph_node *owner,
                                       const sg_graph_node *inner) {
    if (inner->op_name) return (sg_bound_parameter){0};
    if (inner->value) return (sg_bound_parameter){inner->value, inner->name};
    int input = inner->argument - 1;
    if (input < 0 || sg_varies_by_trip(owner->flow, input)) return (sg_bound_parameter){0};
    return sg_bound_entry(graph, parameters, table_uses, owner->inputs[input]);
}

sg_bound_parameter sg_lowering_bound_input(const sg_lowering *l, int input) {
    return sg_bound_entry(l->graph, l->parameters, table_uses_of(l), sg_lowering_node(l)->inputs[input]);
}

void sg_lower_nested(sg_builder *b, const sg_lowering *outer, const sg_nested_call *nested, sg_value *heads) {
    const sg_graph_node *owner = sg_lowering_node(outer);
    const sg_graph *graph = owner->subgraphs[nested->subgraph];
    sg_bound_parameter *parameters = sg_builder_scratch(b, (size_t)graph->node_count, sizeof *parameters);
    int32_t *effects = sg_builder_scratch(b, (size_t)graph->node_count, sizeof *effects), effect_count = 0;
    sg_lowering l = {.shared = outer->shared,
                     .graph = graph,
                     .solver = sg_solver_nested(outer->solver, outer->node, nested->subgraph),
                     .parameters = parameters,
                     .nested = true,
                     .key = nested->key};
    if (!l.solver)
        sg_builder_fail(b, SG_ERR_INVALID, "subgraph %d does not fit these shapes", nested->subgraph);
    if (sg_builder_failed(b) || !sg_lowering_begin(b, &l)) return;

    for (int32_t n = 0; n < graph->node_count; n++) {
        const sg_graph_node *inner = &graph->nodes[n];
        parameters[n] =
            sg_nested_parameter(outer->graph, outer->parameters, table_uses_of(outer), owner, inner);
        if (sg_holds_effect(inner)) effects[effect_count++] = n;
        if (!inner->op_name && !inner->value)
            l.values[inner->first_entry] =
                inner->argument == SG_TRIP_NUMBER ? nested->trip : nested->x[inner->argument - 1];
    }
    lower_entries(b, &l, graph->heads, graph->head_count, effects, effect_count);
    for (int32_t i = 0; i < graph->head_count; i++) heads[i] = l.values[graph->heads[i]];
    sg_builder_set_source(b, owner->name);
}
