/* Runs the loops and branches whose shapes or trips only a run can tell. A nested graph is a region, whose
 * stages keep their plans from trip to trip. States pass between trips without a copy. */
#include <inttypes.h>

#include "ops/control/flow.h"
#include "runtime/data/list.h"
#include "runtime/plan/stage_ir.h"
#include "runtime/session/stages/regions.h"

typedef struct flow_run {
    sg_session *session;
    sg_memory_pool *pool;
    const sg_stage *stage;
    sg_stage_state *state;
    const sg_flow *flow;
    sg_operand *inputs; /* a state's holds its current value */
    int64_t trip, rows;
} flow_run;

static sg_operand *head_of(const flow_run *r, const sg_region *region, int32_t head) {
    return &r->session->ports[region->head_ports[head]].operand;
}

static sg_operand *output_of(const flow_run *r, int32_t output) {
    return &r->session->ports[r->stage->first_port + output].operand;
}

static int scan_axis(const flow_run *r, const sg_loop_scan *scan) {
    return scan->axis < 0 ? scan->axis + r->inputs[scan->input].datum.type.shape.rank : scan->axis;
}

/* The current row, as a view; false if the input is not scanned. */
static bool find_row(const flow_run *r, int32_t input, sg_datum *row) {
    for (int32_t i = 0; i < r->flow->scan_count; i++) {
        const sg_loop_scan *scan = &r->flow->scans[i];
        if (scan->input != input) continue;
        const sg_datum *whole = &r->inputs[input].datum;
        int64_t index = scan->reverse && r->rows ? r->rows - 1 - r->trip : r->trip;
        *row = r->flow->vector_rows && whole->type.shape.rank == 1
                   ? sg_datum_part(whole, 0, index, 1)
                   : sg_datum_row(whole, scan_axis(r, scan), index);
        return true;
    }
    return false;
}

static int32_t argument_of(const sg_region *region, int32_t index) {
    return sg_entry_node(region->graph, region->arguments[index])->argument;
}

static sg_error *pass_arguments(const flow_run *r, const sg_region *region) {
    for (int32_t i = 0; i < region->argument_count; i++) {
        sg_operand *port = &r->session->ports[region->first_port + i].operand;
        int32_t argument = argument_of(region, i);
        sg_datum row;
        if (argument == SG_TRIP_NUMBER)
            SG_TRY(sg_operand_set_integer(r->session, port, SG_INT64, r->trip));
        else if (find_row(r, argument - 1, &row))
            sg_operand_set(r->session, port, sg_datum_share(&row));
        else
            *port = sg_operand_share(&r->inputs[argument - 1]);
    }
    return NULL;
}

static sg_error *read_verdict(const flow_run *r, sg_operand *operand, sg_dtype *dtype, sg_values *verdict) {
    sg_number value;
    SG_TRY(sg_operand_read_scalar(r->session, operand, "the condition", &value));
    *dtype = operand->datum.type.dtype;
    *verdict = operand->values;
    return NULL;
}

static sg_error *run_condition(const flow_run *r, sg_dtype *dtype, sg_values *verdict) {
    const sg_region *region = &r->stage->nested[r->stage->apart->subgraph_count - 1];
    sg_error *error = pass_arguments(r, region);
    if (!error) error = sg_region_run(r->session, region);
    if (!error) error = read_verdict(r, head_of(r, region, 0), dtype, verdict);
    sg_region_release(r->session, region);
    return error;
}

static sg_error *run_branch(const flow_run *r) {
    sg_dtype dtype = SG_DTYPE_UNKNOWN;
    sg_values selector = SG_NO_VALUES;
    SG_TRY(r->flow->has_condition ? run_condition(r, &dtype, &selector)
                                  : read_verdict(r, r->inputs, &dtype, &selector));
    int chosen = sg_chosen_branch(r->stage->apart, dtype, &selector);
    const sg_region *region = &r->stage->nested[chosen];
    sg_error *error = pass_arguments(r, region);
    /* A list that the branch alone holds is changed in place. */
    for (int32_t i = 0; i < r->stage->input_count; i++) sg_datum_release(r->pool, &r->inputs[i].datum);
    if (!error) error = sg_region_run(r->session, region);
    for (int32_t i = 0; !error && i < r->flow->output_count; i++) {
        *output_of(r, i) = sg_operand_share(head_of(r, region, i));
        output_of(r, i)->is_inferred = false;
    }
    sg_region_release(r->session, region);
    return sg_error_context(error, "subgraph %d", chosen);
}

/* ---- Stacked results. Each grows along the first axis of its output's port, and is rearranged at the end.
 * ---- */

static sg_error *begin_stack(const flow_run *r, const sg_type *row, int64_t room, sg_datum *stack) {
    if (row->shape.rank >= SG_MAX_RANK)
        return sg_fail(SG_ERR_LIMIT, "rank %d is above the limit of %d", row->shape.rank + 1, SG_MAX_RANK);
    sg_type type = {row->dtype, {row->shape.rank + 1, {room}}};
    for (int i = 0; i < row->shape.rank; i++) type.shape.dim[i + 1] = sg_max(row->shape.dim[i], 0);
    if (row->shape.rank == SG_UNKNOWN) type.shape.rank = 1;
    return sg_datum_allocate(r->pool, &type, stack);
}

/* The stack's first size is its capacity until the loop ends. */
static sg_error *push_row(const flow_run *r, sg_datum *stack, sg_datum *row) {
    SG_TRY(sg_datum_as_tensor(r->pool, row));
    if (r->trip == 0) SG_TRY(begin_stack(r, &row->type, sg_max(r->flow->padded_rows, 1), stack));
    sg_type first = sg_datum_row(stack, 0, 0).type;
    if (!sg_type_equal(&first, &row->type))
        return sg_fail(SG_ERR_INVALID, "a stacked result has shape %s, but had %s in the first trip",
                       sg_shape_text(&row->type.shape).chars, sg_shape_text(&first.shape).chars);
    if (r->trip == stack->type.shape.dim[0]) {
        sg_shape room = stack->type.shape;
        room.dim[0] = r->flow->scan_count ? sg_min(2 * r->trip, r->rows) : 2 * r->trip;
        SG_TRY(sg_datum_fit(r->pool, stack, &room));
        sg_datum dense = sg_datum_borrow(&(sg_type){stack->type.dtype, room}, stack->data);
        dense.storage = stack->storage;
        *stack = dense;
    }
    sg_datum place = sg_datum_row(stack, 0, r->trip);
    return sg_datum_copy(r->pool->queue, &place, row);
}

static sg_error *end_stack(const flow_run *r, const sg_loop_stack *which) {
    sg_datum *stack = &output_of(r, which->output)->datum;
    if (r->flow->padded_rows) {
        sg_datum rest = sg_datum_part(stack, 0, r->trip, r->flow->padded_rows - r->trip);
        SG_TRY(sg_datum_clear(r->pool->queue, &rest));
    } else {
        stack->type.shape.dim[0] = r->trip;
    }
    if (which->axis == 0 && !which->reverse) return NULL;
    SG_TRY(sg_list_own(r->pool, stack));
    sg_datum *items = stack->list->items;
    for (size_t i = 0, count = stack->list->count; which->reverse && i < count / 2; i++) {
        sg_datum later = items[count - 1 - i];
        items[count - 1 - i] = items[i];
        items[i] = later;
    }
    return sg_list_concat(r->pool, stack, which->axis, true);
}

/* Without a trip, only inference can tell what the rows would have been. Its result is kept for the next
 * time. */
static sg_error *begin_empty_stacks(const flow_run *r) {
    const sg_region *body = r->stage->nested;
    sg_stage_state *state = r->state;
    if (!state->types)
        state->types = SG_NEW(&r->session->arena, sg_type, body->argument_count + body->head_count);
    if (!state->types) return sg_out_of_memory();
    sg_type *arguments = state->types, *heads = arguments + body->argument_count;
    bool changed = !state->has_head_types;
    for (int32_t i = 0; i < body->argument_count; i++) {
        int32_t argument = argument_of(body, i);
        sg_datum given = {{SG_INT64}};
        if (argument != SG_TRIP_NUMBER && !find_row(r, argument - 1, &given))
            given = r->inputs[argument - 1].datum;
        changed |= !sg_type_equal(&arguments[i], &given.type);
        arguments[i] = given.type;
    }
    state->has_head_types = false;
    if (changed) SG_TRY(sg_region_infer_heads(body, arguments, &r->session->queue.deadline, heads));
    state->has_head_types = true;
    for (const sg_loop_stack *stack = r->flow->stacks; stack < r->flow->stacks + r->flow->stack_count;
         stack++)
        SG_TRY(
            begin_stack(r, &heads[stack->head], r->flow->padded_rows, &output_of(r, stack->output)->datum));
    return NULL;
}

/* ---- Loops ---- */

static sg_error *count_rows(flow_run *r) {
    for (int32_t i = 0; i < r->flow->scan_count; i++) {
        const sg_loop_scan *scan = &r->flow->scans[i];
        SG_TRY(sg_datum_as_tensor(r->pool, &r->inputs[scan->input].datum));
        const sg_shape *shape = &r->inputs[scan->input].datum.type.shape;
        int axis = scan_axis(r, scan);
        if (axis < 0 || axis >= shape->rank)
            return sg_fail(SG_ERR_INVALID, "input %d has shape %s, and so no axis %d", scan->input,
                           sg_shape_text(shape).chars, scan->axis);
        if (i > 0 && shape->dim[axis] != r->rows)
            return sg_fail(SG_ERR_INVALID, "its scanned inputs have %" PRId64 " and %" PRId64 " rows",
                           r->rows, shape->dim[axis]);
        r->rows = shape->dim[axis];
    }
    return NULL;
}

static sg_error *find_most_trips(flow_run *r, int64_t *most) {
    const sg_flow *flow = r->flow;
    SG_TRY(count_rows(r));
    *most = sg_min(flow->scan_count ? r->rows : INT64_MAX, flow->padded_rows ? flow->padded_rows : INT64_MAX);
    if (!flow->limit) return NULL;
    sg_operand *limit = &r->inputs[flow->limit - 1];
    sg_number value;
    SG_TRY(sg_operand_read_scalar(r->session, limit, "the number of trips", &value));
    *most = sg_min(*most, sg_number_cast(value, limit->datum.type.dtype, SG_INT64).integer);
    return NULL;
}

static bool is_true(sg_dtype dtype, const sg_values *verdict) {
    return sg_number_to_double((sg_number){.integer = verdict->at[0]}, dtype) != 0;
}

static sg_error *goes_on(const flow_run *r, bool *verdict) {
    sg_dtype dtype = SG_BOOL;
    sg_values values = {1, {1}};
    SG_TRY(sg_deadline_check(&r->session->queue.deadline));
    if (r->flow->proceeds) SG_TRY(read_verdict(r, &r->inputs[r->flow->proceeds - 1], &dtype, &values));
    if (r->flow->has_condition && is_true(dtype, &values)) SG_TRY(run_condition(r, &dtype, &values));
    *verdict = is_true(dtype, &values);
    return NULL;
}

static sg_error *run_body(const flow_run *r, const sg_region *body) {
    const sg_flow *flow = r->flow;
    SG_TRY(pass_arguments(r, body));
    for (int32_t i = 0; i < flow->state_count; i++)
        sg_datum_release(r->pool, &r->inputs[flow->states[i].input].datum);
    SG_TRY(sg_region_run(r->session, body));
    for (int32_t i = 0; i < flow->state_count; i++)
        r->inputs[flow->states[i].input] = sg_operand_share(head_of(r, body, flow->states[i].head));
    for (const sg_loop_stack *stack = flow->stacks; stack < flow->stacks + flow->stack_count; stack++)
        SG_TRY(push_row(r, &output_of(r, stack->output)->datum, &head_of(r, body, stack->head)->datum));
    return NULL;
}

static sg_error *run_loop(flow_run *r) {
    const sg_flow *flow = r->flow;
    int64_t most = 0;
    SG_TRY(find_most_trips(r, &most));
    for (int32_t i = 0; i < flow->output_count; i++)
        sg_operand_set(r->session, output_of(r, i), (sg_datum){0});
    for (bool verdict = true; r->trip < most; r->trip++) {
        sg_error *error = goes_on(r, &verdict);
        if (!error && !verdict) break;
        if (!error) error = run_body(r, r->stage->nested);
        sg_region_release(r->session, r->stage->nested);
        if (error) return sg_error_context(error, "trip %" PRId64, r->trip);
    }
    if (r->trip == 0 && flow->stack_count) SG_TRY(begin_empty_stacks(r));
    for (int32_t i = 0; i < flow->stack_count; i++) SG_TRY(end_stack(r, &flow->stacks[i]));
    for (const sg_loop_state *state = flow->states; state < flow->states + flow->state_count; state++)
        if (state->output != SG_NO_OUTPUT)
            sg_operand_set(r->session, output_of(r, state->output),
                           sg_datum_share(&r->inputs[state->input].datum));
    return NULL;
}

sg_error *sg_flow_run(sg_session *session, int32_t index, sg_operand *inputs) {
    const sg_stage *stage = &session->runtime->stages.at[index];
    flow_run r = {session, &session->pool, stage, &session->stages[index], stage->apart->flow, inputs};
    return r.flow->kind == SG_FLOW_LOOP ? run_loop(&r) : run_branch(&r);
}
