/* A loop's body always reads and writes the same buffers, and rows and states are copied in and out around
 * it. So a GPU replays one graph per trip, and a row needs no particular alignment.
 *
 * On a GPU a host step has buffers of its own: it fetches the inputs that the device made, and sends its
 * result only if the device reads it. */
#include "runtime/session/executor.h"

#include <stdlib.h>

#include "base/layouts/original.h"
#include "runtime/data/datum.h"

typedef struct bound_segment {
    sg_instance *instance;
    sg_executor *nested[SG_NESTED_COUNT];
    const void **inputs; /* of the program or the nested routines */
    void **outputs;
    int64_t *positions; /* on the host, for an append that scatters */
    void **fetched;     /* by input of a host step: where a device's value is copied to, or NULL */
} bound_segment;

struct sg_executor {
    sg_arena arena;
    sg_queue *queue;
    const sg_routine *routine;
    bound_segment *segments;
    void **addresses;      /* by value, for those that cross a cut; NULL if nothing is cut */
    void **host_addresses; /* likewise, for the results of host steps; the same array on a CPU */
    double *segment_ms;
    sg_tensor **buffers;
    size_t buffer_count, buffer_capacity, bytes;
};

static bool is_host_step(const sg_segment *segment) {
    return segment->control && segment->control->prim == SG_PRIM_HOST;
}

static bool on_gpu(const sg_executor *e) {
    return e->routine->backend->memory != SG_MEMORY_HOST;
}

static sg_error *hold(sg_executor *e, const sg_type *type, bool on_host, void **address) {
    sg_tensor *tensor;
    size_t bytes;
    if (!SG_RESERVE(e->buffers, e->buffer_capacity, e->buffer_count + 1)) return sg_out_of_memory();
    SG_TRY(sg_type_bytes(type, &bytes));
    SG_TRY(sg_budget_spend(&e->queue->workspaces, bytes));
    SG_TRY(on_host ? sg_tensor_allocate(type, &tensor) : sg_target_allocate(e->queue->target, type, &tensor));
    e->buffers[e->buffer_count++] = tensor;
    e->bytes += bytes;
    *address = tensor->data;
    return NULL;
}

static sg_error *add_buffer(sg_executor *e, const sg_ir *ir, sg_value value, void **address) {
    return hold(e, sg_ir_type(ir, value), false, address);
}

static sg_error *send(sg_executor *e, sg_value value) {
    return sg_queue_copy(e->queue, e->addresses[value], e->routine->backend->memory, e->host_addresses[value],
                         SG_MEMORY_HOST, sg_value_bytes(e->routine->ir, value));
}

static sg_error *bind_string_constant(sg_executor *e, const sg_segment *segment) {
    sg_value value = segment->outputs[0];
    e->host_addresses[value] = (void *)segment->control->attrs.host.handles;
    if (!on_gpu(e) || !segment->read_on_device) return NULL;
    SG_TRY(add_buffer(e, e->routine->ir, value, &e->addresses[value]));
    SG_TRY(send(e, value));
    return sg_queue_wait(e->queue);
}

static sg_error *bind_host_step(sg_executor *e, const sg_segment *segment, bound_segment *bound) {
    const sg_ir *ir = e->routine->ir;
    if (sg_is_string_constant(segment->control)) return bind_string_constant(e, segment);
    bound->fetched = SG_NEW(&e->arena, void *, segment->input_count);
    if (!bound->fetched) return sg_out_of_memory();
    for (int i = 0; on_gpu(e) && i < segment->input_count; i++)
        if (!sg_starts_on_host(ir, segment->inputs[i]))
            SG_TRY(hold(e, sg_ir_type(ir, segment->inputs[i]), true, &bound->fetched[i]));
    bool needs_workspace = !segment->output_index && (!on_gpu(e) || segment->read_on_device);
    for (int i = 0; i < segment->output_count; i++) {
        sg_value result = segment->outputs[i];
        if (on_gpu(e)) SG_TRY(hold(e, sg_ir_type(ir, result), true, &e->host_addresses[result]));
        if (needs_workspace) SG_TRY(add_buffer(e, ir, result, &e->addresses[result]));
    }
    return NULL;
}

static sg_error *bind_loop(sg_executor *e, const sg_segment *segment, bound_segment *bound) {
    const sg_loop_attrs *loop = &segment->control->attrs.loop;
    for (int i = 0; i < segment->output_count; i++)
        SG_TRY(add_buffer(e, loop->body, loop->body->outputs[i], &bound->outputs[i]));
    for (int i = loop->carried; i < loop->carried + loop->scanned; i++)
        SG_TRY(add_buffer(e, loop->body, loop->body->inputs[i], (void **)&bound->inputs[i]));
    return NULL;
}

static sg_error *bind_segment(sg_executor *e, const sg_segment *segment, bound_segment *bound) {
    const sg_routine *routine = e->routine;
    bound->inputs = SG_NEW(&e->arena, const void *, segment->input_count);
    bound->outputs = SG_NEW(&e->arena, void *, segment->output_count);
    if (!bound->inputs || !bound->outputs) return sg_out_of_memory();
    if (is_host_step(segment)) return bind_host_step(e, segment, bound);
    if (segment->control && segment->control->prim == SG_PRIM_APPEND) {
        const sg_append_attrs *append = &segment->control->attrs.append;
        bound->positions = SG_NEW(&e->arena, int64_t, append->scatters ? append->count.full : 0);
        return bound->positions ? NULL : sg_out_of_memory();
    }
    if (routine->is_cut && !segment->output_index)
        for (int i = 0; i < segment->output_count; i++)
            SG_TRY(add_buffer(e, routine->ir, segment->outputs[i], &e->addresses[segment->outputs[i]]));
    if (!segment->control)
        return routine->backend->instantiate(e->queue->stream, segment->program, &bound->instance);
    for (int i = 0; i < SG_NESTED_COUNT && segment->nested[i]; i++) {
        SG_TRY(sg_executor_create(e->queue, segment->nested[i], &bound->nested[i]));
        e->bytes += bound->nested[i]->bytes;
    }
    return segment->control->prim == SG_PRIM_LOOP ? bind_loop(e, segment, bound) : NULL;
}

static sg_error *bind_segments(sg_executor *e) {
    const sg_routine *routine = e->routine;
    e->segments = SG_NEW(&e->arena, bound_segment, routine->segment_count);
    e->segment_ms = SG_NEW(&e->arena, double, routine->report.step_count);
    if (!e->segments || !e->segment_ms) return sg_out_of_memory();
    if (routine->is_cut) {
        e->addresses = SG_NEW(&e->arena, void *, routine->ir->value_count);
        e->host_addresses = on_gpu(e) ? SG_NEW(&e->arena, void *, routine->ir->value_count) : e->addresses;
        if (!e->addresses || !e->host_addresses) return sg_out_of_memory();
    }
    for (int32_t p = 0; p < routine->segment_count; p++)
        SG_TRY(bind_segment(e, &routine->segments[p], &e->segments[p]));
    return NULL;
}

sg_error *sg_executor_create(sg_queue *queue, const sg_routine *routine, sg_executor **executor) {
    *executor = calloc(1, sizeof **executor);
    if (!*executor) return sg_out_of_memory();
    (*executor)->queue = queue;
    (*executor)->routine = routine;
    sg_error *error = bind_segments(*executor);
    if (error) {
        sg_executor_free(*executor);
        *executor = NULL;
    }
    return error;
}

void sg_executor_free(sg_executor *executor) {
    if (!executor) return;
    for (int32_t p = 0; executor->segments && p < executor->routine->segment_count; p++) {
        bound_segment *bound = &executor->segments[p];
        for (int i = 0; i < SG_NESTED_COUNT; i++) sg_executor_free(bound->nested[i]);
        if (bound->instance) executor->routine->backend->free_instance(bound->instance);
    }
    for (size_t i = 0; i < executor->buffer_count; i++) sg_tensor_free(executor->buffers[i]);
    free(executor->buffers);
    sg_arena_release(&executor->arena);
    free(executor);
}

size_t sg_executor_bytes(const sg_executor *executor) {
    return executor->bytes;
}

static sg_error *copy_within(sg_executor *e, void *to, const void *from, size_t bytes) {
    sg_memory memory = e->routine->backend->memory;
    return sg_queue_copy(e->queue, to, memory, from, memory, bytes);
}

static sg_error *read_bool(sg_executor *e, const void *address, bool *value) {
    uint8_t byte = 0;
    SG_TRY(sg_queue_copy(e->queue, &byte, SG_MEMORY_HOST, address, e->routine->backend->memory, 1));
    SG_TRY(sg_queue_wait(e->queue));
    *value = byte != 0;
    return NULL;
}

static sg_error *run_nested(const sg_segment *segment, bound_segment *bound, int which,
                            const void *const *inputs, void *const *outputs, double *step_ms) {
    if (step_ms) step_ms += segment->first_step + (which ? segment->nested[0]->report.step_count : 0);
    return sg_executor_run(bound->nested[which], inputs, outputs, step_ms);
}

static sg_error *run_if(sg_executor *e, const sg_segment *segment, bound_segment *bound, double *step_ms) {
    bool holds;
    for (int i = 0; i < segment->input_count; i++) bound->inputs[i] = e->addresses[segment->inputs[i]];
    for (int i = 0; i < segment->output_count; i++) bound->outputs[i] = e->addresses[segment->outputs[i]];
    SG_TRY(read_bool(e, bound->inputs[0], &holds));
    return run_nested(segment, bound, holds ? SG_IF_THEN : SG_IF_ELSE, bound->inputs + 1, bound->outputs,
                      step_ms);
}

static sg_error *run_trip(sg_executor *e, const sg_segment *segment, bound_segment *bound, size_t trip,
                          double *step_ms) {
    const sg_loop_attrs *loop = &segment->control->attrs.loop;
    const sg_ir *body = loop->body;
    for (int i = loop->carried; i < loop->carried + loop->scanned; i++) {
        size_t bytes = sg_value_bytes(body, body->inputs[i]);
        const char *rows = e->addresses[segment->inputs[i]];
        if (bytes) SG_TRY(copy_within(e, (void *)bound->inputs[i], rows + trip * bytes, bytes));
    }
    SG_TRY(run_nested(segment, bound, SG_LOOP_BODY, bound->inputs, bound->outputs, step_ms));
    for (int i = 0; i < segment->output_count; i++) {
        size_t bytes = sg_value_bytes(body, body->outputs[i]);
        char *result = e->addresses[segment->outputs[i]];
        SG_TRY(copy_within(e, result + (i < loop->carried ? 0 : trip * bytes), bound->outputs[i], bytes));
    }
    return NULL;
}

static sg_error *run_loop(sg_executor *e, const sg_segment *segment, bound_segment *bound, double *step_ms) {
    const sg_loop_attrs *loop = &segment->control->attrs.loop;
    for (int i = 0; i < loop->carried; i++) {
        void *state = e->addresses[segment->outputs[i]];
        SG_TRY(copy_within(e, state, e->addresses[segment->inputs[i]],
                           sg_value_bytes(e->routine->ir, segment->inputs[i])));
        bound->inputs[i] = state;
    }
    for (int i = loop->carried + loop->scanned; i < segment->input_count; i++)
        bound->inputs[i] = e->addresses[segment->inputs[i]];

    for (size_t trip = 0; trip < (size_t)loop->trips; trip++)
        SG_TRY(run_trip(e, segment, bound, trip, step_ms));
    return NULL;
}

/* Rows that go to consecutive places are copied together. */
static sg_error *scatter_rows(sg_executor *e, const sg_datum *whole, const sg_datum *rows, int axis,
                              const int64_t *places) {
    int64_t count = rows->type.shape.dim[axis], size = whole->type.shape.dim[axis];
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        if (places[first] < 0 || places[first] >= size) continue;
        while (end < count && places[end] == places[end - 1] + 1 && places[end] < size) end++;
        sg_datum to = sg_datum_part(whole, axis, places[first], end - first),
                 from = sg_datum_part(rows, axis, first, end - first);
        if (e->queue->before_overwrite) SG_TRY(e->queue->before_overwrite(e->queue->context, &to));
        SG_TRY(sg_datum_copy(e->queue, &to, &from));
    }
    return NULL;
}

static sg_error *run_append(sg_executor *e, const sg_segment *segment, bound_segment *bound,
                            double *step_ms) {
    const sg_node *node = segment->control;
    const sg_append_attrs *append = &node->attrs.append;
    const sg_ir *ir = e->routine->ir;
    double start = step_ms ? sg_now_ms() : 0;
    e->addresses[segment->outputs[0]] = e->addresses[segment->inputs[0]];
    sg_datum whole = sg_datum_borrow(sg_ir_type(ir, node->inputs[0]), e->addresses[segment->inputs[0]]);
    sg_datum rows = sg_datum_borrow(sg_ir_type(ir, node->inputs[1]), e->addresses[segment->inputs[1]]);
    if (append->scatters) {
        SG_TRY(sg_queue_copy(e->queue, bound->positions, SG_MEMORY_HOST, e->addresses[segment->inputs[2]],
                             e->routine->backend->memory, sg_value_bytes(ir, node->inputs[2])));
        SG_TRY(sg_queue_wait(e->queue));
        SG_TRY(scatter_rows(e, &whole, &rows, append->axis, bound->positions));
    } else {
        int64_t count = sg_padded_size_at(&append->count, e->queue->slack);
        whole =
            sg_datum_part(&whole, append->axis, sg_padded_size_at(&append->position, e->queue->slack), count);
        rows = sg_datum_part(&rows, append->axis, 0, count);
        SG_TRY(sg_datum_copy(e->queue, &whole, &rows));
    }
    if (step_ms) step_ms[segment->first_step] += sg_now_ms() - start;
    return NULL;
}

static sg_error *fetch_inputs(sg_executor *e, const sg_segment *segment, bound_segment *bound) {
    const sg_ir *ir = e->routine->ir;
    for (int i = 0; i < segment->input_count; i++) {
        sg_value x = segment->inputs[i];
        const sg_node *producer = sg_ir_producer(ir, x);
        if (bound->fetched[i])
            SG_TRY(sg_queue_copy(e->queue, bound->fetched[i], SG_MEMORY_HOST, e->addresses[x],
                                 e->routine->backend->memory, sg_value_bytes(ir, x)));
        if (producer->prim == SG_PRIM_CONSTANT) SG_TRY(sg_original_keep(producer->attrs.constant.original));
        bound->inputs[i] = bound->fetched[i]                    ? bound->fetched[i]
                           : producer->prim == SG_PRIM_CONSTANT ? producer->attrs.constant.data
                                                                : e->host_addresses[x];
    }
    return NULL;
}

/* It always waits for the device, so that no effect happens after a check that has failed there. */
static sg_error *run_host_step(sg_executor *e, const sg_segment *segment, bound_segment *bound,
                               double *step_ms) {
    if (sg_is_string_constant(segment->control)) return NULL;
    SG_TRY(sg_deadline_check(&e->queue->deadline));
    double start = step_ms ? sg_now_ms() : 0;
    SG_TRY(fetch_inputs(e, segment, bound));
    SG_TRY(sg_queue_wait(e->queue));
    for (int i = 0; i < segment->output_count; i++)
        bound->outputs[i] = e->host_addresses[segment->outputs[i]];
    SG_TRY(sg_host_step_run(&e->queue->store, e->routine->ir, segment->control, bound->inputs, bound->outputs,
                            &e->queue->deadline));
    for (int i = 0; on_gpu(e) && segment->read_on_device && i < segment->output_count; i++)
        SG_TRY(send(e, segment->outputs[i]));
    if (step_ms) step_ms[segment->first_step] += sg_now_ms() - start;
    return NULL;
}

static sg_error *run_program(sg_executor *e, int32_t p, const void *const *inputs, void *const *outputs,
                             double *step_ms) {
    const sg_backend *backend = e->routine->backend;
    const sg_segment *segment = &e->routine->segments[p];
    SG_TRY(sg_deadline_check(&e->queue->deadline));
    SG_TRY(backend->run(e->segments[p].instance, inputs, outputs, step_ms ? e->segment_ms : NULL));
    for (int32_t s = 0; step_ms && s < backend->report(segment->program)->step_count; s++)
        step_ms[segment->first_step + s] += e->segment_ms[s];
    return NULL;
}

sg_error *sg_executor_run(sg_executor *executor, const void *const *inputs, void *const *outputs,
                          double *step_ms) {
    const sg_routine *routine = executor->routine;
    void **addresses = executor->addresses;
    if (!addresses) return run_program(executor, 0, inputs, outputs, step_ms);

    for (int i = 0; i < routine->ir->input_count; i++) addresses[routine->ir->inputs[i]] = (void *)inputs[i];
    for (int32_t p = 0; p < routine->segment_count; p++) {
        const sg_segment *segment = &routine->segments[p];
        bound_segment *bound = &executor->segments[p];
        if (is_host_step(segment)) {
            if (segment->output_index) addresses[segment->outputs[0]] = outputs[segment->output_index[0]];
            SG_TRY(run_host_step(executor, segment, bound, step_ms));
            continue;
        }
        if (segment->control && segment->control->prim == SG_PRIM_APPEND) {
            SG_TRY(run_append(executor, segment, bound, step_ms));
            continue;
        }
        if (segment->control) {
            SG_TRY((segment->control->prim == SG_PRIM_LOOP ? run_loop : run_if)(executor, segment, bound,
                                                                                step_ms));
            continue;
        }
        for (int i = 0; i < segment->input_count; i++) bound->inputs[i] = addresses[segment->inputs[i]];
        for (int i = 0; i < segment->output_count; i++)
            bound->outputs[i] =
                segment->output_index ? outputs[segment->output_index[i]] : addresses[segment->outputs[i]];
        SG_TRY(run_program(executor, p, bound->inputs, bound->outputs, step_ms));
    }
    return NULL;
}
