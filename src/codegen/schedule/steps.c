/* Makes the steps, with a copy wherever an operand does not lie as its consumer needs. The results of views
 * get their homes only when someone asks, so a reshape that must move its elements moves them once. */
#include "codegen/schedule/scheduler.h"

static sg_error *hold_constant(sg_scheduler *scheduler, sg_value value, sg_holding *holding) {
    sg_buffer buffer = {.kind = SG_BUFFER_CONSTANT, .index = value};
    SG_TRY(sg_type_bytes(sg_ir_type(scheduler->ir, value), &buffer.bytes));
    *holding =
        (sg_holding){.view = sg_view_row_major(sg_ir_type(scheduler->ir, value)), .written = SG_NO_EVENT};
    holding->view.constant = true;
    return sg_add_buffer(scheduler, buffer, &holding->view.buffer);
}

static sg_error *move_for_reshape(sg_scheduler *scheduler, sg_value value) {
    const sg_node *reshape = sg_ir_producer(scheduler->ir, value);
    sg_holding *home = &scheduler->values[value].home;
    home->view = sg_layout_for_reshape(scheduler, value);
    SG_TRY(sg_give_buffer(scheduler, &home->view));
    sg_view target = home->view;
    (void)sg_view_backward(scheduler->ir, reshape, &home->view, &target);
    return sg_add_copy(scheduler, &scheduler->values[reshape->inputs[0]].home, &target, reshape->source,
                       &home->written);
}

/* Follows the views from the nearest value that has a home down to `last`. At a reshape that strides cannot
 * express, it copies if it `may_copy`, and else stops. */
static sg_error *follow_views(sg_scheduler *scheduler, sg_value last, bool may_copy) {
    const sg_ir *ir = scheduler->ir;
    sg_value value = last;
    while (!sg_has_home(scheduler, value) && sg_prim_is_view(sg_ir_producer(ir, value)->prim)) {
        sg_value input = sg_ir_producer(ir, value)->inputs[0];
        scheduler->values[input].next_view = value;
        value = input;
    }
    if (!sg_has_home(scheduler, value))
        SG_TRY(hold_constant(scheduler, value, &scheduler->values[value].home));
    while (value != last) {
        const sg_holding *input = &scheduler->values[value].home;
        value = scheduler->values[value].next_view;
        sg_holding *result = &scheduler->values[value].home;
        if (sg_view_forward(ir, sg_ir_producer(ir, value), &input->view, &result->view))
            result->written = input->written;
        else if (ir->values[value].constant)
            SG_TRY(hold_constant(scheduler, value, result));
        else if (may_copy)
            SG_TRY(move_for_reshape(scheduler, value));
        else
            break;
    }
    return NULL;
}

static sg_error *find_home(sg_scheduler *scheduler, sg_value value) {
    return follow_views(scheduler, value, true);
}

sg_error *sg_deliver(sg_scheduler *scheduler, sg_value value, sg_view target, const char *source,
                     sg_event not_before, sg_event *written) {
    *written = SG_NO_EVENT;
    if (sg_is_empty(scheduler->ir, value)) return NULL;
    /* A reshape that the source's strides cannot express may be undone on the target's. */
    SG_TRY(follow_views(scheduler, value, false));
    while (!sg_has_home(scheduler, value) &&
           sg_view_backward(scheduler->ir, sg_ir_producer(scheduler->ir, value), &target, &target))
        value = sg_ir_producer(scheduler->ir, value)->inputs[0];
    SG_TRY(find_home(scheduler, value));
    const sg_holding *home = &scheduler->values[value].home;
    if (home->view.buffer == target.buffer && sg_views_congruent(&home->view, &target)) {
        *written = home->written;
        return NULL;
    }
    if (not_before == SG_NO_EVENT) return sg_add_copy_to_series(scheduler, home, &target, source, written);
    SG_TRY(sg_add_copy(scheduler, home, &target, source, written));
    return sg_order_wait(&scheduler->order, *written, not_before);
}

static sg_view arranged_for(const sg_shape *shape, sg_dtype dtype, const sg_need *need) {
    sg_axis_order arrangement = sg_axis_order_for(shape->rank, need);
    return sg_view_arranged(shape, need->dtype == SG_DTYPE_UNKNOWN ? dtype : need->dtype, &arrangement);
}

/* Whether the need is met, and a vector of `alignment` elements never reaches past the buffer's end. */
static bool serves(const sg_scheduler *scheduler, const sg_view *view, const sg_need *need) {
    if (!sg_view_meets(view, need)) return false;
    const sg_buffer *buffer = &scheduler->schedule->buffers[view->buffer];
    size_t vector = (size_t)sg_axis_order_for(view->shape.rank, need).alignment * sg_dtype_size(view->dtype);
    return buffer->kind == SG_BUFFER_ARENA || buffer->bytes % vector == 0;
}

static sg_holding *copy_that_serves(const sg_scheduler *scheduler, const sg_holding *home,
                                    const sg_need *need) {
    sg_holding *copy = home->next_copy;
    while (copy && !serves(scheduler, &copy->view, need)) copy = copy->next_copy;
    return copy;
}

static sg_view repeated_to(sg_view view, const sg_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (view.shape.dim[axis] != shape->dim[axis]) view.stride[axis] = 0;
    view.shape = *shape;
    return view;
}

/* What a broadcast repeats is copied once, if the need allows that. */
static sg_error *copy_for(sg_scheduler *scheduler, const sg_holding *home, const sg_need *need,
                          const char *source, sg_holding *copy) {
    sg_holding from = *home;
    for (int axis = 0; axis < from.view.shape.rank; axis++)
        if (from.view.stride[axis] == 0) from.view.shape.dim[axis] = 1;
    sg_view target = arranged_for(&from.view.shape, from.view.dtype, need);
    copy->view = repeated_to(target, &home->view.shape);
    if (!sg_view_meets(&copy->view, need)) {
        from = *home;
        target = arranged_for(&from.view.shape, from.view.dtype, need);
    }
    if (need->layout == SG_LAYOUT_STRIDED || need->layout == SG_LAYOUT_DENSE) {
        sg_axis_order unchanged = sg_axis_order_of(&from.view);
        target = sg_view_arranged(&target.shape, target.dtype, &unchanged);
    }
    SG_TRY(sg_give_buffer(scheduler, &target));
    copy->view = repeated_to(target, &home->view.shape);
    return sg_add_copy(scheduler, &from, &target, source, &copy->written);
}

static sg_error *find_operand(sg_scheduler *scheduler, sg_value value, const sg_need *need,
                              const char *source, sg_holding *operand) {
    const sg_value_info *info = &scheduler->ir->values[value];
    if (sg_is_empty(scheduler->ir, value)) {
        *operand = (sg_holding){.view = arranged_for(&info->type.shape, info->type.dtype, need),
                                .written = SG_NO_EVENT};
        if (info->constant && need->packed) return hold_constant(scheduler, value, operand);
        return sg_give_buffer(scheduler, &operand->view);
    }
    SG_TRY(find_home(scheduler, value));
    sg_holding *home = &scheduler->values[value].home, *found = home;
    if (info->constant && need->packed) {
        *operand = *home;
        return NULL;
    }
    if (!serves(scheduler, &home->view, need)) found = copy_that_serves(scheduler, home, need);
    if (!found) {
        found = SG_NEW(&scheduler->arena, sg_holding, 1);
        if (!found) return sg_out_of_memory();
        /* The weight store provides any constant in row-major order, so that needs no step. */
        if (info->constant) SG_TRY(hold_constant(scheduler, value, found));
        if (!info->constant || !serves(scheduler, &found->view, need))
            SG_TRY(copy_for(scheduler, home, need, source, found));
        found->next_copy = home->next_copy;
        home->next_copy = found;
    }
    *operand = *found;
    return NULL;
}

static void set_view(sg_view *view, const sg_view *from, sg_value value, const sg_need *need) {
    *view = *from;
    view->value = value;
    if (!need->packed && sg_shape_count(&view->shape) > 0) sg_view_tidy(view, need);
}

static sg_error *add_node_step(sg_scheduler *scheduler, const sg_node *node, const sg_need *needs) {
    sg_holding operands[SG_RNN_INPUT_COUNT + SG_MAX_OPERANDS];
    if (node->input_count > (int32_t)SG_COUNT_OF(operands))
        return sg_fail(SG_ERR_UNSUPPORTED, "a %s cannot have %d inputs", sg_prim_name(node->prim),
                       node->input_count);
    for (int32_t i = 0; i < node->input_count; i++) {
        operands[i] =
            (sg_holding){.view = {.buffer = SG_NO_BUFFER, .value = SG_NO_VALUE}, .written = SG_NO_EVENT};
        if (node->inputs[i] != SG_NO_VALUE)
            SG_TRY(find_operand(scheduler, node->inputs[i], &needs[i], node->source, &operands[i]));
    }
    sg_step *step = NULL;
    SG_TRY(sg_add_step(scheduler, node, &step));
    int32_t number = scheduler->schedule->step_count - 1;
    for (int32_t i = 0; i < node->input_count; i++) {
        set_view(&step->inputs[i], &operands[i].view, node->inputs[i], &needs[i]);
        SG_TRY(sg_order_wait(&scheduler->order, number, operands[i].written));
    }
    sg_view *outputs = step->outputs;
    for (int32_t i = 0; i < node->output_count; i++) {
        const sg_need *need = &needs[node->input_count + i];
        sg_holding *home = &scheduler->values[node->first_output + i].home;
        home->written = number;
        sg_holding result = *home;
        if (!sg_view_meets(&result.view, need)) {
            result.view = arranged_for(&home->view.shape, home->view.dtype, need);
            SG_TRY(sg_give_buffer(scheduler, &result.view));
            if (sg_shape_count(&home->view.shape) > 0)
                SG_TRY(sg_add_copy(scheduler, &result, &home->view, node->source, &home->written));
        }
        set_view(&outputs[i], &result.view, node->first_output + i, need);
    }
    return NULL;
}

sg_error *sg_make_steps(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    for (int32_t n = 0; n < ir->node_count; n++) {
        const sg_node *node = &ir->nodes[n];
        SG_TRY(sg_deadline_check(scheduler->policy->deadline));
        if (scheduler->needs[n])
            SG_TRY(add_node_step(scheduler, node, scheduler->needs[n]));
        else if (sg_is_assembly(node) && sg_node_is_live(ir, node))
            SG_TRY(sg_assemble(scheduler, node));
    }
    for (int32_t i = 0; i < ir->output_count; i++) {
        const char *source = sg_ir_producer(ir, ir->outputs[i])->source;
        sg_event written = SG_NO_EVENT;
        SG_TRY(sg_deliver(scheduler, ir->outputs[i], sg_output_view(scheduler, i), source, SG_NO_EVENT,
                          &written));
    }
    return NULL;
}
