#include "codegen/schedule/scheduler.h"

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

static sg_error *gather_uses(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count; node++)
        for (int32_t i = 0; i < node->input_count; i++)
            if (node->inputs[i] != SG_NO_VALUE) scheduler->values[node->inputs[i]].use_count++;
    for (sg_value_plan *value = scheduler->values; value < scheduler->values + ir->value_count; value++) {
        value->uses = SG_NEW(&scheduler->arena, sg_use, value->use_count);
        if (!value->uses) return sg_out_of_memory();
        value->use_count = 0;
    }
    for (int32_t n = 0; n < ir->node_count; n++) {
        const sg_node *node = &ir->nodes[n];
        if (!sg_node_is_live(ir, node)) continue;
        for (int32_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == SG_NO_VALUE) continue;
            sg_value_plan *value = &scheduler->values[node->inputs[i]];
            value->uses[value->use_count++] = (sg_use){n, i};
        }
    }
    return NULL;
}

static sg_error *gather_needs(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    for (int32_t n = 0; n < ir->node_count; n++) {
        const sg_node *node = &ir->nodes[n];
        if (!sg_node_is_live(ir, node) || sg_prim_is_view(node->prim) || sg_is_assembly(node)) continue;
        if (sg_prim_is_control(node->prim))
            return sg_fail(SG_ERR_UNSUPPORTED, "a backend cannot run the primitive %s",
                           sg_prim_name(node->prim));
        sg_need *needs = SG_NEW(&scheduler->arena, sg_need, node->input_count + node->output_count);
        if (!needs) return sg_out_of_memory();
        if (scheduler->policy->needs)
            scheduler->policy->needs(scheduler->policy->context, scheduler->schedule->ir, node, needs,
                                     needs + node->input_count);
        scheduler->needs[n] = needs;
    }
    return NULL;
}

static sg_error *add_callers_buffers(sg_scheduler *scheduler, sg_buffer_kind kind, const sg_value *values,
                                     int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        sg_buffer buffer = {.kind = kind, .index = i};
        int32_t index = 0;
        SG_TRY(sg_type_bytes(sg_ir_type(scheduler->ir, values[i]), &buffer.bytes));
        SG_TRY(sg_add_buffer(scheduler, buffer, &index));
        if (kind == SG_BUFFER_INPUT) scheduler->values[values[i]].home.view.buffer = index;
    }
    return NULL;
}

sg_error *sg_scheduler_begin(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    scheduler->values = SG_NEW(&scheduler->arena, sg_value_plan, ir->value_count);
    scheduler->needs = SG_NEW(&scheduler->arena, sg_need *, ir->node_count);
    scheduler->walk = SG_NEW(&scheduler->arena, sg_value, ir->value_count);
    scheduler->trial_views = SG_NEW(&scheduler->arena, sg_view, ir->value_count);
    if (!scheduler->values || !scheduler->needs || !scheduler->walk || !scheduler->trial_views)
        return sg_out_of_memory();
    for (sg_value value = 0; value < ir->value_count; value++) {
        const sg_type *type = sg_ir_type(ir, value);
        int64_t count = sg_shape_count(&type->shape);
        if (count < 0 || count > most_elements)
            return sg_fail(SG_ERR_MEMORY, "no memory can hold a tensor of shape %s",
                           sg_shape_text(&type->shape).chars);
        scheduler->values[value].storage = type->dtype;
        scheduler->values[value].home = (sg_holding){.view = sg_view_row_major(type), .written = SG_NO_EVENT};
    }
    SG_TRY(add_callers_buffers(scheduler, SG_BUFFER_INPUT, ir->inputs, ir->input_count));
    SG_TRY(add_callers_buffers(scheduler, SG_BUFFER_OUTPUT, ir->outputs, ir->output_count));
    SG_TRY(gather_uses(scheduler));
    return gather_needs(scheduler);
}

void sg_scheduler_release(sg_scheduler *scheduler) {
    sg_order_release(&scheduler->order);
    sg_arena_release(&scheduler->arena);
}

sg_need sg_home_need(const sg_scheduler *scheduler, sg_value root) {
    const sg_need *needs = scheduler->needs[scheduler->ir->values[root].node];
    if (!needs) return (sg_need){0};
    const sg_node *node = sg_ir_producer(scheduler->ir, root);
    sg_need need = needs[node->input_count + root - node->first_output];
    /* A result that is computed in another dtype reaches its home through a copy, which rounds it. */
    bool converted = need.dtype != SG_DTYPE_UNKNOWN && need.dtype != scheduler->values[root].storage;
    return converted ? (sg_need){0} : need;
}

sg_view sg_output_view(const sg_scheduler *scheduler, int32_t output) {
    sg_view view = sg_view_row_major(sg_ir_type(scheduler->ir, scheduler->ir->outputs[output]));
    view.buffer = scheduler->ir->input_count + output;
    return view;
}

sg_error *sg_add_buffer(sg_scheduler *scheduler, sg_buffer buffer, int32_t *index) {
    sg_schedule *schedule = scheduler->schedule;
    if (!SG_RESERVE(schedule->buffers, scheduler->buffer_capacity, schedule->buffer_count + 1))
        return sg_out_of_memory();
    *index = schedule->buffer_count++;
    schedule->buffers[*index] = buffer;
    return NULL;
}

sg_error *sg_give_buffer(sg_scheduler *scheduler, sg_view *view) {
    int64_t room = 1;
    for (int axis = 0; axis < view->shape.rank; axis++)
        room = sg_max(room, view->shape.dim[axis] * view->stride[axis]);
    size_t bytes = sg_shape_count(&view->shape) == 0 ? 0 : (size_t)room * sg_dtype_size(view->dtype);
    return sg_add_buffer(scheduler, (sg_buffer){.kind = SG_BUFFER_ARENA, .bytes = bytes}, &view->buffer);
}

sg_error *sg_add_step(sg_scheduler *scheduler, const sg_node *node, sg_step **step) {
    sg_schedule *schedule = scheduler->schedule;
    sg_view *views = SG_NEW(&schedule->arena, sg_view, node->input_count + node->output_count);
    if (!views || !SG_RESERVE(schedule->steps, scheduler->step_capacity, schedule->step_count + 1))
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
