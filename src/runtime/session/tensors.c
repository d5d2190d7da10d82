/* The tensors that pass between a session and its caller outside a run. */
#include "base/system/fork.h"
#include "runtime/session/session.h"

/* A smaller result is as fast in ordinary memory, and a larger one would lock too much of it. */
enum { LEAST_PINNED_BYTES = 256 << 10, MOST_PINNED_BYTES = 256 << 20 };

sg_error *sg_session_check_source(const sg_session *session, const sg_tensor *tensor) {
    const sg_target *target = session->settings.target;
    if (tensor->memory == SG_MEMORY_HOST) return NULL;
    if (tensor->memory != sg_session_memory(session))
        return sg_fail(SG_ERR_INVALID, "the tensor lies on a GPU, but the session runs on %s",
                       target->backend->name);
    if (tensor->gpu == SG_UNKNOWN || tensor->gpu == target->index) return NULL;
    return sg_fail(SG_ERR_INVALID, "the tensor lies on GPU %d, but the session runs on GPU %d", tensor->gpu,
                   target->index);
}

sg_error *sg_session_check_destination(const sg_session *session, const sg_tensor *to, const sg_type *type) {
    if (to->read_only) return sg_fail(SG_ERR_INVALID, "the tensor is read-only");
    if (sg_type_equal(&to->type, type)) return sg_session_check_source(session, to);
    return sg_fail(SG_ERR_INVALID, "a tensor of %s %s cannot take %s %s", sg_dtype_name(to->type.dtype),
                   sg_shape_text(&to->type.shape).chars, sg_dtype_name(type->dtype),
                   sg_shape_text(&type->shape).chars);
}

sg_error *sg_session_drain(sg_session *session, sg_error *error) {
    sg_error *late = sg_queue_wait(&session->queue);
    if (!error) return late;
    sg_error_free(late);
    return error;
}

/* Pinned memory is missing in a forked child, and only so much can be had. So it never becomes the caller's:
 * results that are taken go through the staging memory instead. */
sg_error *sg_session_reserve_host_buffer(const sg_session *session, sg_port_state *port,
                                         const sg_type *type) {
    size_t bytes;
    SG_TRY(sg_type_bytes(type, &bytes));
    if (port->host_buffer && sg_tensor_bytes(port->host_buffer) >= bytes) return NULL;
    sg_tensor_free(port->host_buffer);
    port->host_buffer = NULL;
    port->is_pinned = false;
    bool is_large = bytes >= LEAST_PINNED_BYTES && type->dtype != SG_STRING;
    if (is_large && !port->is_taken && bytes <= MOST_PINNED_BYTES) {
        sg_error *error = sg_target_allocate_pinned(session->settings.target, type, &port->host_buffer);
        port->is_pinned = !error;
        if (sg_error_code(error) != SG_ERR_MEMORY) return error;
        sg_error_free(error);
    }
    if (!is_large || session->settings.memory_cap != SIZE_MAX)
        return sg_tensor_allocate(type, &port->host_buffer);
    if (!port->recycler) SG_TRY(sg_recycler_create(&port->recycler));
    return sg_recycler_allocate(port->recycler, type, &port->host_buffer);
}

static bool holds(const sg_tensor *buffer, const sg_tensor *result) {
    return buffer && buffer->data == result->data;
}

static bool lies_pinned(const sg_session *session, size_t head) {
    const sg_port_state *port = sg_session_head_port(session, head);
    return port->is_pinned && holds(port->host_buffer, &session->results[head].tensor);
}

const sg_tensor *sg_session_output(const sg_session *session, size_t index) {
    if (!session->has_results || index >= (size_t)session->model->graph->head_count) return NULL;
    bool is_gone = session->results[index].taken ||
                   (lies_pinned(session, index) && sg_target_is_lost(session->settings.target));
    return is_gone ? NULL : &session->results[index].tensor;
}

/* Copies a result that cannot be handed over, since it is in the caller's own tensor or in pinned memory. */
static sg_error *duplicate(sg_session *session, const sg_tensor *result, sg_tensor **copy) {
    const sg_shape *shape = &result->type.shape;
    SG_TRY(result->memory == SG_MEMORY_HOST
               ? sg_tensor_allocate(&result->type, copy)
               : sg_session_create_tensor(session, result->type.dtype, shape->rank, shape->dim, copy));
    sg_error *error = sg_session_copy(session, *copy, result);
    if (!error) return NULL;
    sg_tensor_free(*copy);
    *copy = NULL;
    return error;
}

sg_error *sg_session_take_output(sg_session *session, size_t index, sg_tensor **tensor) {
    const sg_tensor *output = sg_session_output(session, index);
    *tensor = NULL;
    if (!output)
        return sg_fail(SG_ERR_INVALID, "the session holds no result number %zu from its latest run", index);
    sg_result *result = &session->results[index];
    sg_port_state *port = sg_session_head_port(session, index);
    sg_tensor **buffer = output->type.dtype == SG_STRING    ? &result->strings
                         : holds(port->host_buffer, output) ? &port->host_buffer
                                                            : &port->buffer;
    if (lies_pinned(session, index)) {
        SG_TRY(duplicate(session, output, tensor));
        sg_tensor_free(*buffer);
        *buffer = NULL;
        port->is_taken = true;
    } else if (holds(*buffer, output)) {
        *tensor = *buffer;
        (*tensor)->type = output->type;
        *buffer = NULL;
    } else {
        SG_TRY(duplicate(session, output, tensor));
    }
    result->taken = true;
    return NULL;
}

static sg_error *create_tensor(const sg_target *target, sg_dtype dtype, int rank, const int64_t *dims,
                               bool pinned, sg_tensor **tensor) {
    sg_type type = {dtype};
    *tensor = NULL;
    SG_TRY(sg_shape_from_dims(rank, dims, &type.shape));
    SG_TRY(sg_target_check(target));
    if (dtype == SG_STRING) return sg_tensor_allocate(&type, tensor);
    return SG_WITHOUT_FORKS((pinned ? sg_target_allocate_pinned : sg_target_allocate)(target, &type, tensor));
}

sg_error *sg_session_create_tensor(sg_session *session, sg_dtype dtype, int rank, const int64_t *dims,
                                   sg_tensor **tensor) {
    return create_tensor(session->settings.target, dtype, rank, dims, false, tensor);
}

sg_error *sg_session_create_pinned_tensor(sg_session *session, sg_dtype dtype, int rank, const int64_t *dims,
                                          sg_tensor **tensor) {
    return create_tensor(session->settings.target, dtype, rank, dims, true, tensor);
}

sg_error *sg_session_copy(sg_session *session, sg_tensor *to, const sg_tensor *from) {
    SG_TRY(sg_target_check(session->settings.target));
    SG_TRY(sg_session_check_source(session, from));
    SG_TRY(sg_session_check_destination(session, to, &from->type));
    SG_TRY(sg_session_wait(session));
    if (to->type.dtype == SG_STRING) {
        if (to->data == from->data) return NULL;
        return sg_tensor_assign_strings(to, from->data);
    }
    double run_ms = session->queue.device_ms;
    sg_error *error = SG_WITHOUT_FORKS(
        sg_session_drain(session, sg_queue_copy(&session->queue, to->data, to->memory, from->data,
                                                from->memory, sg_tensor_bytes(from))));
    session->queue.device_ms = run_ms;
    return error;
}
