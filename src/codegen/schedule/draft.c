#include "codegen/schedule/draft.h"

#include <stdlib.h>

/* Leaves room for gaps and sums in 64 bits. */
static const int64_t most_elements = (int64_t)1 << 50;

bool sg_node_is_live(const sg_ir *ir, const sg_node *node) {
    if (node->prim == SG_PRIM_INPUT) return false;
    if (node->prim == SG_PRIM_CHECK) return !sg_is_empty(ir, node->inputs[0]);
    for (sg_value value = node->first_output; value < node->first_output + node->output_count; value++)
        if (!ir->values[value].constant && !sg_is_empty(ir, value)) return true;
    return false;
}

static sg_error *gather_uses(sg_schedule_draft *draft) {
    const sg_ir *ir = draft->ir;
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count; node++)
        for (int32_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] != SG_NO_VALUE) draft->values[node->inputs[i]].use_count++;
    for (sg_value_plan *value = draft->values; value < draft->values + ir->value_count; value++) {
        value->uses = SG_NEW(&draft->arena, sg_use, value->use_count);
        if (!value->uses) return sg_out_of_memory();
        value->use_count = 0;
    }
    for (int32_t n = 0; n < ir->node_count; n++) {
        const sg_node *node = &ir->nodes[n];
        if (!sg_node_is_live(ir, node)) continue;
        for (int32_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == SG_NO_VALUE) continue;
            sg_value_plan *value = &draft->values[node->inputs[i]];
            value->uses[value->use_count++] = (sg_use){n, i};
        }
    }
    return NULL;
}

static sg_error *gather_needs(sg_schedule_draft *draft) {
    const sg_ir *ir = draft->ir;
    for (int32_t n = 0; n < ir->node_count; n++) {
        const sg_node *node = &ir->nodes[n];
        if (!sg_node_is_live(ir, node) || sg_prim_is_view(node->prim) || sg_is_assembly(node)) continue;
        if (sg_prim_cuts(node->prim))
            return sg_fail(SG_ERR_UNSUPPORTED, "a backend cannot run the primitive %s",
                           sg_prim_name(node->prim));
        sg_need *needs = SG_NEW(&draft->arena, sg_need, node->input_count + node->output_count);
        if (!needs) return sg_out_of_memory();
        if (draft->policy->needs)
            draft->policy->needs(draft->policy->context, draft->schedule->ir, node, needs,
                                 needs + node->input_count);
        draft->needs[n] = needs;
    }
    return NULL;
}

static sg_error *add_callers_buffers(sg_schedule_draft *draft, sg_buffer_kind kind, const sg_value *values,
                                     int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        sg_buffer buffer = {.kind = kind, .index = i};
        int32_t index = 0;
        SG_TRY(sg_type_bytes(sg_ir_type(draft->ir, values[i]), &buffer.bytes));
        SG_TRY(sg_add_buffer(draft, buffer, &index));
        if (kind == SG_BUFFER_INPUT) draft->values[values[i]].home.view.buffer = index;
    }
    return NULL;
}

sg_error *sg_schedule_draft_begin(sg_schedule_draft *draft) {
    const sg_ir *ir = draft->ir;
    draft->values = SG_NEW(&draft->arena, sg_value_plan, ir->value_count);
    draft->needs = SG_NEW(&draft->arena, sg_need *, ir->node_count);
    draft->walk = SG_NEW(&draft->arena, sg_value, ir->value_count);
    draft->trial_views = SG_NEW(&draft->arena, sg_view, ir->value_count);
    if (!draft->values || !draft->needs || !draft->walk || !draft->trial_views) return sg_out_of_memory();
    for (sg_value value = 0; value < ir->value_count; value++) {
        const sg_type *type = sg_ir_type(ir, value);
        int64_t count = sg_shape_count(&type->shape);
        if (count < 0 || count > most_elements)
            return sg_fail(SG_ERR_MEMORY, "no memory can hold a tensor of shape %s",
                           sg_shape_text(&type->shape).chars);
        draft->values[value].storage = type->dtype;
        draft->values[value].home = (sg_holding){.view = sg_view_row_major(type), .written = SG_NO_EVENT};
    }
    SG_TRY(add_callers_buffers(draft, SG_BUFFER_INPUT, ir->inputs, ir->input_count));
    SG_TRY(add_callers_buffers(draft, SG_BUFFER_OUTPUT, ir->outputs, ir->output_count));
    SG_TRY(gather_uses(draft));
    return gather_needs(draft);
}

void sg_schedule_draft_release(sg_schedule_draft *draft) {
    sg_order_release(&draft->order);
    sg_arena_release(&draft->arena);
}

sg_need sg_home_need(const sg_schedule_draft *draft, sg_value root) {
    const sg_need *needs = draft->needs[draft->ir->values[root].node];
    if (!needs) return (sg_need){0};
    const sg_node *node = sg_ir_producer(draft->ir, root);
    sg_need need = needs[node->input_count + root - node->first_output];
    /* A result that is computed in another dtype reaches its home through a copy, which rounds it. */
    bool converted = need.dtype != SG_DTYPE_UNKNOWN && need.dtype != draft->values[root].storage;
    return converted ? (sg_need){0} : need;
}

sg_view sg_output_view(const sg_schedule_draft *draft, int32_t output) {
    sg_view view = sg_view_row_major(sg_ir_type(draft->ir, draft->ir->outputs[output]));
    view.buffer = draft->ir->input_count + output;
    return view;
}

sg_error *sg_add_buffer(sg_schedule_draft *draft, sg_buffer buffer, int32_t *index) {
    sg_schedule *schedule = draft->schedule;
    if (!SG_RESERVE(schedule->buffers, draft->buffer_capacity, schedule->buffer_count + 1))
        return sg_out_of_memory();
    *index = schedule->buffer_count++;
    schedule->buffers[*index] = buffer;
    return NULL;
}

sg_error *sg_give_buffer(sg_schedule_draft *draft, sg_view *view) {
    int64_t room = 1;
    for (int axis = 0; axis < view->shape.rank; axis++)
        room = sg_max(room, view->shape.dim[axis] * view->stride[axis]);
    size_t bytes = sg_shape_count(&view->shape) == 0 ? 0 : (size_t)room * sg_dtype_size(view->dtype);
    return sg_add_buffer(draft, (sg_buffer){.kind = SG_BUFFER_ARENA, .bytes = bytes}, &view->buffer);
}

sg_error *sg_add_step(sg_schedule_draft *draft, const sg_node *node, sg_step **step) {
    sg_schedule *schedule = draft->schedule;
    sg_view *views = SG_NEW(&schedule->arena, sg_view, node->input_count + node->output_count);
    if (!views || !SG_RESERVE(schedule->steps, draft->step_capacity, schedule->step_count + 1))
        return sg_out_of_memory();
    *step = &schedule->steps[schedule->step_count++];
    **step = (sg_step){.node = node,
                       .input_count = node->input_count,
                       .output_count = node->output_count,
                       .inputs = views,
                       .outputs = views + node->input_count,
                       .scratch = SG_NO_BUFFER,
                       .overwritten_input = -1};
    return NULL;
}
