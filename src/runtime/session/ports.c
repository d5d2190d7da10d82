/* The caller's inputs go to their ports, each stage fills its own, and the heads' ports go to the
 * outputs. A tensor that already lies where the device wants it is used in place. */
#include "runtime/session/ports.h"

#include <string.h>

static bool usable_in_place(const sg_session *session, const sg_tensor *tensor) {
    if (tensor->memory != sg_session_memory(session)) return false;
    if (tensor->memory == SG_MEMORY_HOST) return true;
    bool on_own_gpu = tensor->gpu == SG_UNKNOWN || tensor->gpu == session->settings.target->index;
    return on_own_gpu && (uintptr_t)tensor->data % SG_DEVICE_ALIGNMENT == 0;
}

/* Makes `*buffer` large enough for `type`, in host memory if there is no target. */
static sg_error *reserve(sg_session *session, const sg_target *target, const sg_type *type,
                         sg_tensor **buffer) {
    size_t bytes;
    SG_TRY(sg_type_bytes(type, &bytes));
    if (*buffer && sg_tensor_bytes(*buffer) >= bytes) return NULL;
    /* An unfinished run may use the old one, and so may the copy of a result that is fed back. */
    if (*buffer) SG_TRY(sg_queue_wait(&session->queue));
    sg_tensor_free(*buffer);
    return target ? sg_target_allocate(target, type, buffer) : sg_tensor_allocate(type, buffer);
}

static sg_error *use_own_buffer(sg_session *session, int32_t port) {
    sg_port_state *state = &session->ports[port];
    SG_TRY(reserve(session, session->settings.target, &session->port_types[port], &state->buffer));
    state->data = state->buffer->data;
    return NULL;
}

static sg_error *copy_in(sg_session *session, int32_t port, const sg_tensor *tensor) {
    session->port_types[port] = tensor->type;
    SG_TRY(use_own_buffer(session, port));
    return sg_queue_copy(&session->queue, session->ports[port].data, sg_session_memory(session), tensor->data,
                         tensor->memory, sg_tensor_bytes(tensor));
}

/* From the host. At most one run is unfinished, so with two buffers the copy need not wait for it. */
static sg_error *upload_input(sg_session *session, int32_t port, const sg_tensor *tensor) {
    sg_port_state *state = &session->ports[port];
    if (session->queue.unfinished) {
        sg_tensor *in_use = state->buffer;
        state->buffer = state->other_buffer;
        state->other_buffer = in_use;
    }
    session->port_types[port] = tensor->type;
    SG_TRY(use_own_buffer(session, port));
    return session->settings.target->backend->copy(session->queue.stream, state->data, tensor->data,
                                                   sg_tensor_bytes(tensor), SG_COPY_INPUT);
}

/* The port of an output that the run may write over the input with, or NULL. */
static sg_port_state *overwriter_of(const sg_session *session, const sg_tensor *input) {
    size_t head = ((uintptr_t)input - (uintptr_t)session->results) / sizeof *session->results;
    if (head < (size_t)session->model->graph->head_count) return sg_session_head_port(session, head);
    const sg_output_range *range = sg_output_ranges_find(&session->output_ranges, input);
    return range ? sg_session_head_port(session, (size_t)range->head) : NULL;
}

static bool needs_copy(const sg_session *session, const sg_port_state *port, const sg_tensor *input) {
    return port->overwriter || !usable_in_place(session, input);
}

static void forget_feedback(sg_session *session) {
    for (size_t h = 0; h < (size_t)session->model->graph->head_count; h++)
        sg_session_head_port(session, h)->fed_back = false;
}

static sg_error *check_inputs(sg_session *session, const sg_run_tensors *tensors) {
    const sg_listing *expected = &session->model->lists[SG_LIST_INPUTS];
    if (tensors->input_count != expected->count)
        return sg_fail(SG_ERR_INVALID, "the model has %zu inputs, but %zu were given", expected->count,
                       tensors->input_count);
    for (size_t i = 0; i < expected->count; i++) {
        const sg_tensor *input = tensors->inputs[i];
        if (!input) return sg_fail(SG_ERR_INVALID, "the input '%s' was not given", expected->at[i].name);
        SG_TRY(sg_error_context(sg_session_check_source(session, input), "input '%s'", expected->at[i].name));
        /* The output ranges are still those of the run before, which may be filling this input. */
        if (session->queue.unfinished && input->memory == SG_MEMORY_HOST &&
            sg_output_ranges_find(&session->output_ranges, input))
            SG_TRY(sg_queue_wait(&session->queue));
    }
    return NULL;
}

static sg_error *take_destinations(sg_session *session, const sg_run_tensors *tensors) {
    const sg_listing *heads = &session->model->lists[SG_LIST_OUTPUTS];
    sg_output_ranges *ranges = &session->output_ranges;
    ranges->count = 0;
    if (tensors->outputs && tensors->output_count != heads->count)
        return sg_fail(SG_ERR_INVALID, "the model has %zu outputs, but %zu were given", heads->count,
                       tensors->output_count);
    for (size_t h = 0; h < heads->count; h++) {
        sg_port_state *port = sg_session_head_port(session, h);
        port->destination = tensors->outputs ? tensors->outputs[h] : NULL;
        sg_output_ranges_add(ranges, port->destination, (int32_t)h);
        const sg_tensor *own[] = {port->buffer, port->host_buffer};
        for (size_t i = 0; i < SG_COUNT_OF(own); i++)
            if (own[i] && !(port->destination && port->destination->data == own[i]->data))
                sg_output_ranges_add(ranges, own[i], (int32_t)h);
    }
    const sg_output_range *clash = sg_output_ranges_sort(ranges);
    if (!clash) return NULL;
    return sg_fail(SG_ERR_INVALID, "the memory for the output '%s' overlaps that for '%s'",
                   heads->at[clash[0].head].name, heads->at[clash[1].head].name);
}

sg_error *sg_ports_bind(sg_session *session, const sg_run_tensors *tensors) {
    SG_TRY(check_inputs(session, tensors));
    SG_TRY(take_destinations(session, tensors));
    forget_feedback(session);
    for (size_t i = 0; i < tensors->input_count; i++) {
        const sg_tensor *input = tensors->inputs[i];
        sg_port_state *state = &session->ports[i];
        session->port_types[i] = input->type;
        state->overwriter = overwriter_of(session, input);
        state->needed_bytes = needs_copy(session, state, input) ? sg_tensor_bytes(input) : 0;
        if (state->overwriter) state->overwriter->fed_back = true;
    }
    return sg_session_bind(session, 0);
}

/* The strings of a result are overwritten while those of an input may still be needed. */
static sg_error *copy_strings_in(sg_session *session, int32_t port, const sg_tensor *result) {
    sg_string_pool *pool = &session->queue.store.strings;
    size_t count = (size_t)sg_tensor_count(result);
    sg_string_record *handles = sg_string_pool_take(pool, (count + 1) * sizeof(sg_string));
    if (!handles) return sg_out_of_memory();
    SG_TRY(sg_string_pool_copy(pool, (sg_string *)handles->words, result->data, count));
    return copy_in(session, port, &(sg_tensor){result->type, handles->words});
}

static sg_error *place_input(sg_session *session, int32_t port, const sg_tensor *input) {
    const sg_port_state *overwriter = session->ports[port].overwriter;
    if (input->type.dtype == SG_STRING && overwriter) return copy_strings_in(session, port, input);
    if (!needs_copy(session, &session->ports[port], input)) {
        session->ports[port].data = input->data;
        return NULL;
    }
    if (input->memory != SG_MEMORY_HOST) return copy_in(session, port, input);
    SG_TRY(upload_input(session, port, input));
    /* The host buffer of an earlier result may be replaced later in this run. */
    return overwriter && overwriter->host_buffer ? sg_queue_wait(&session->queue) : NULL;
}

static sg_error *place_inputs(sg_session *session, const sg_tensor *const *inputs, size_t count) {
    sg_string_pool_clear(&session->queue.store.strings);
    for (int32_t i = 0; i < (int32_t)count; i++) SG_TRY(place_input(session, i, inputs[i]));
    forget_feedback(session);
    return NULL;
}

static sg_error *place_random_key(sg_session *session, const void **address) {
    int32_t port = session->runtime->stages.port_count;
    sg_port_state *state = &session->ports[port];
    state->number = (int64_t)sg_hash_int((sg_hash){session->seed}, (int64_t)session->run_count).low;
    SG_TRY(upload_input(session, port, &(sg_tensor){{SG_INT64, SG_SCALAR_SHAPE}, &state->number}));
    *address = state->data;
    return NULL;
}

static sg_error *place_result(sg_session *session, int32_t port, const sg_type *type) {
    const sg_tensor *destination = session->ports[port].destination;
    session->port_types[port] = *type;
    if (!destination || destination->read_only || !usable_in_place(session, destination) ||
        !sg_type_equal(&destination->type, type) || type->dtype == SG_STRING)
        return use_own_buffer(session, port);
    session->ports[port].data = destination->data;
    return NULL;
}

static sg_error *place_export(sg_session *session, int32_t port, const sg_tensor *rows) {
    size_t bytes = session->ports[port].needed_bytes = sg_tensor_bytes(rows),
           cap = session->settings.memory_cap;
    return bytes > cap ? sg_over_cap(bytes, cap) : copy_in(session, port, rows);
}

/* Cuts the results of data-shaped nodes down to their real rows. */
static sg_error *trim_rows(sg_session *session, const sg_stage *stage, const sg_plan *plan) {
    const int32_t *count_ports = session->runtime->stages.count_ports;
    int32_t first_count = stage->first_port + stage->output_count;
    for (int32_t port = first_count; port < first_count + stage->counted_count; port++) {
        sg_port_state *state = &session->ports[port];
        SG_TRY(sg_queue_copy(&session->queue, &state->number, SG_MEMORY_HOST, state->data,
                             sg_session_memory(session), sizeof state->number));
    }
    SG_TRY(sg_queue_wait(&session->queue));
    for (int32_t port = stage->first_port; port < first_count; port++) {
        if (count_ports[port] == SG_NO_PORT) continue;
        const sg_tensor *exported =
            sg_host_store_export(&session->queue.store, plan->output_entries[port - stage->first_port]);
        if (exported) SG_TRY(place_export(session, port, exported));
        int64_t rows = session->ports[count_ports[port]].number,
                *room = &session->port_types[port].shape.dim[0];
        if (rows < 0 || rows > *room) return sg_fail(SG_ERR_INTERNAL, "a row count is out of range");
        *room = rows;
    }
    return sg_queue_wait(&session->queue);
}

static sg_error *run_stage(sg_session *session, int32_t index, bool profile) {
    const sg_stage *stage = &session->runtime->stages.at[index];
    sg_binding *binding = &session->bindings[index];
    const sg_ir *ir = binding->plan->ir;
    for (int32_t i = 0; i < stage->input_count; i++)
        binding->inputs[i] = session->ports[stage->input_ports[i]].data;
    if (ir->input_count > stage->input_count)
        SG_TRY(place_random_key(session, &binding->inputs[stage->input_count]));
    for (int32_t i = 0; i < ir->output_count; i++) {
        SG_TRY(place_result(session, stage->first_port + i, &binding->plan->output_types[i]));
        binding->outputs[i] = session->ports[stage->first_port + i].data;
    }
    for (int32_t i = 0; i < stage->output_count; i++)
        session->port_values[stage->first_port + i] = &binding->plan->output_values[i];
    sg_host_store_drop_exports(&session->queue.store);
    if (profile)
        memset(binding->step_ms, 0, (size_t)binding->plan->routine->report.step_count * sizeof(double));
    SG_TRY(sg_executor_run(binding->executor, binding->inputs, binding->outputs,
                           profile ? binding->step_ms : NULL));
    return stage->counted_count ? trim_rows(session, stage, binding->plan) : NULL;
}

/* Handles may point into an input or a table, so a result gets copies of its strings. */
static sg_error *deliver_strings(sg_session *session, sg_result *result, sg_port_state *state) {
    sg_tensor *tensor = &result->tensor, *destination = state->destination;
    const sg_string *handles = tensor->data;
    size_t count = (size_t)sg_tensor_count(tensor), bytes = 0, cap = session->settings.memory_cap;
    if (destination) SG_TRY(sg_session_check_destination(session, destination, &tensor->type));
    if (tensor->memory != SG_MEMORY_HOST) {
        SG_TRY(sg_session_reserve_host_buffer(session, state, &tensor->type));
        handles = state->host_buffer->data;
        SG_TRY(sg_queue_copy(&session->queue, state->host_buffer->data, SG_MEMORY_HOST, tensor->data,
                             tensor->memory, sg_tensor_bytes(tensor)));
    }
    SG_TRY(sg_queue_wait(&session->queue));
    for (size_t i = 0; cap != SIZE_MAX && i < count; i++)
        bytes = sg_bytes_add(bytes, sg_string_record_bytes(handles[i]));
    if (bytes > cap) return sg_over_cap(bytes, cap);
    if (!destination) SG_TRY(reserve(session, NULL, &tensor->type, &result->strings));
    sg_tensor *owner = destination ? destination : result->strings;
    *tensor = (sg_tensor){tensor->type, owner->data};
    sg_string_pool_clear(&owner->strings);
    return sg_string_pool_copy(&owner->strings, owner->data, handles, count);
}

static sg_error *deliver(sg_session *session, int32_t head, bool on_device) {
    int32_t port = session->runtime->stages.head_ports[head];
    sg_port_state *state = &session->ports[port];
    sg_result *result = &session->results[head];
    sg_tensor *tensor = &result->tensor;
    *tensor = (sg_tensor){session->port_types[port], state->data, sg_session_memory(session),
                          session->settings.target->index};
    result->taken = false;
    if (tensor->type.dtype == SG_STRING) return deliver_strings(session, result, state);
    if (state->destination) {
        SG_TRY(sg_session_check_destination(session, state->destination, &tensor->type));
        tensor->data = state->destination->data;
        tensor->memory = state->destination->memory;
    } else if (tensor->memory != SG_MEMORY_HOST && !on_device) {
        SG_TRY(sg_session_reserve_host_buffer(session, state, &tensor->type));
        tensor->data = state->host_buffer->data;
        tensor->memory = SG_MEMORY_HOST;
    }
    if (tensor->data == state->data) return NULL;
    return sg_queue_copy(&session->queue, tensor->data, tensor->memory, state->data,
                         sg_session_memory(session), sg_tensor_bytes(tensor));
}

sg_error *sg_ports_run(sg_session *session, const sg_run_tensors *tensors, const sg_run_options *options) {
    const sg_model *model = session->model;
    SG_TRY(place_inputs(session, tensors->inputs, tensors->input_count));
    for (int32_t stage = 0; stage < session->runtime->stages.count; stage++) {
        if (stage > 0) SG_TRY(sg_session_bind(session, stage));
        SG_TRY(run_stage(session, stage, options->profile));
    }
    for (int32_t head = 0; head < model->graph->head_count; head++)
        SG_TRY(sg_error_context(deliver(session, head, options->outputs_on_device), "output '%s'",
                                model->lists[SG_LIST_OUTPUTS].at[head].name));
    return NULL;
}
