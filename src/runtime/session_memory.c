/* What a session holds: the stream's arena, the ports' buffers, host copies of results, and with each binding
 * a workspace and its plan's shape-dependent constants. All of it is kept from run to run, and given back
 * when the cap or the caller asks. */
#include <malloc.h>

#include "base/fork.h"
#include "codegen/budget.h"
#include "runtime/session.h"

static size_t bytes_of(const sg_tensor *buffer) {
    return buffer ? sg_tensor_bytes(buffer) : 0;
}

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static size_t binding_bytes(const sg_binding *binding) {
    if (!binding->plan) return 0;
    return sg_bytes_add(binding->plan->constant_bytes,
                        binding->executor ? sg_executor_bytes(binding->executor) : 0);
}

static bool is_current(const sg_session *session, const sg_binding *binding) {
    for (int32_t i = 0; i < session->current_count; i++)
        if (session->current[i] == binding) return true;
    return false;
}

static size_t needed_arena(const sg_session *session) {
    size_t bytes = 0;
    for (int32_t i = 0; i < session->current_count; i++)
        bytes = larger(bytes, session->current[i]->plan->routine->report.arena_bytes);
    return bytes;
}

/* A result in a device's memory is counted again, for its copy on the host. */
static size_t needed_copy(const sg_session *session, int32_t head) {
    if (session->settings.target->backend->memory == SG_MEMORY_HOST) return 0;
    return session->ports[session->model->stages.head_ports[head]].needed_bytes;
}

/* For the current stages; `kept` adds what earlier runs have left. */
static size_t total_bytes(const sg_session *session, bool kept) {
    size_t bytes = larger(needed_arena(session), kept ? session->arena_bytes : 0);
    for (const sg_binding *b = session->bindings; b < session->bindings + session->binding_count; b++)
        if (kept || is_current(session, b)) bytes = sg_bytes_add(bytes, binding_bytes(b));
    for (int32_t p = 0; p < session->model->stages.port_count; p++) {
        const sg_port_state *port = &session->ports[p];
        bytes = sg_bytes_add(bytes, larger(port->needed_bytes, kept ? bytes_of(port->buffer) : 0));
    }
    for (int32_t h = 0; h < session->model->graph->head_count; h++)
        bytes = sg_bytes_add(
            bytes, larger(needed_copy(session, h), kept ? bytes_of(session->results[h].host_buffer) : 0));
    return bytes;
}

static void drop_if_over(sg_tensor **buffer, size_t needed) {
    if (bytes_of(*buffer) <= needed) return;
    sg_tensor_free(*buffer);
    *buffer = NULL;
}

static void drop_large_buffers(sg_session *session, int32_t first_port, int32_t end_port) {
    for (sg_port_state *port = &session->ports[first_port]; port < &session->ports[end_port]; port++)
        if (!port->fed_back) drop_if_over(&port->buffer, port->needed_bytes);
}

/* Ports before `first_port` are in use. */
static void shed(sg_session *session, int32_t first_port) {
    const sg_stages *stages = &session->model->stages;
    const sg_backend *backend = session->settings.target->backend;
    for (sg_binding *b = session->bindings; b < session->bindings + session->binding_count; b++)
        if (!is_current(session, b)) sg_session_unbind(session, b);
    if (session->arena_bytes > needed_arena(session)) {
        backend->release_arena(session->queue.stream);
        session->arena_bytes = 0;
    }
    drop_large_buffers(session, first_port, stages->port_count);
    for (int32_t h = 0; h < session->model->graph->head_count; h++)
        if (!session->ports[stages->head_ports[h]].fed_back)
            drop_if_over(&session->results[h].host_buffer, needed_copy(session, h));
}

static sg_error *create_executor(sg_session *session, sg_binding *binding, size_t taken) {
    if (binding->executor) return NULL;
    session->arena_bytes = larger(session->arena_bytes, needed_arena(session));
    session->queue.workspaces = (sg_budget){session->settings.memory_cap, taken};
    return sg_executor_create(&session->queue, binding->plan->routine, &binding->executor);
}

static sg_error *fit_under_cap(sg_session *session, int32_t index, sg_binding *binding) {
    const sg_stages *stages = &session->model->stages;
    const sg_ir *ir = binding->plan->ir;
    size_t cap = session->settings.memory_cap;
    int32_t first_result = stages->at[index].first_port, first_port = index == 0 ? 0 : first_result;
    for (int32_t p = first_result; p < stages->port_count; p++) session->ports[p].needed_bytes = 0;
    for (int32_t i = 0; i < ir->output_count; i++)
        SG_TRY(sg_type_bytes(sg_ir_type(ir, ir->outputs[i]), &session->ports[first_result + i].needed_bytes));
    size_t needed = total_bytes(session, false), least = larger(needed, binding->plan->least_bytes);
    if (least > cap) return sg_over_cap(least, cap);

    /* A later stage could not take back what is too much in these. */
    if (index + 1 < stages->count) drop_large_buffers(session, first_port, first_result + ir->output_count);
    size_t kept = total_bytes(session, true);
    if (kept <= cap) {
        sg_error *error = create_executor(session, binding, kept);
        if (sg_error_code(error) != SG_ERR_LIMIT) return error;
        sg_error_free(error);
    }
    shed(session, first_port);
    return create_executor(session, binding, needed);
}

sg_error *sg_session_fit(sg_session *session) {
    int32_t index = session->current_count - 1;
    sg_binding *binding = session->current[index];
    SG_TRY(session->settings.memory_cap == SIZE_MAX ? create_executor(session, binding, 0)
                                                    : fit_under_cap(session, index, binding));
    session->arena_bytes = larger(session->arena_bytes, needed_arena(session));
    return NULL;
}

void sg_session_release(sg_session *session) {
    session->has_results = false;
    session->current_count = 0;
    for (int32_t i = 0; i < session->binding_count; i++) sg_session_unbind(session, &session->bindings[i]);
    for (int32_t i = 0; session->ports && i <= session->model->stages.port_count; i++) {
        sg_tensor_free(session->ports[i].buffer);
        session->ports[i] = (sg_port_state){0};
    }
    for (int32_t i = 0; session->results && i < session->model->graph->head_count; i++) {
        sg_tensor_free(session->results[i].host_buffer);
        sg_tensor_free(session->results[i].strings);
        session->results[i] = (sg_result){0};
    }
    sg_host_store_release(&session->queue.store);
}

/* Otherwise glibc keeps freed blocks for the process, up to 32 MiB each. */
static void return_freed_pages(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void sg_session_trim(sg_session *session) {
    const sg_target *target = session->settings.target;
    if (!sg_hold_forks()) return;
    sg_session_release(session);
    if (!sg_target_is_lost(target)) target->backend->release_arena(session->queue.stream);
    session->arena_bytes = 0;
    return_freed_pages();
    sg_allow_forks(NULL);
}

void sg_model_trim(const sg_model *model) {
    if (!sg_hold_forks()) return;
    sg_plan_cache_trim(model->plans);
    return_freed_pages();
    sg_allow_forks(NULL);
}
