#include <stdlib.h>

#include "codegen/cuda/launch.h"
#include "codegen/cuda/program.h"

static sg_error *watch_checks(sg_cuda_instance *instance) {
    const sg_schedule *schedule = instance->program->schedule;
    for (int32_t i = 0; i < schedule->step_count && !instance->watch.status; i++) {
        if (schedule->steps[i].node->prim != SG_PRIM_CHECK) continue;
        void *word;
        SG_TRY(sg_cuda_check(
            instance->stream->device->cu->allocate_pinned(&word, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP),
            "pin memory"));
        instance->watch = (sg_cuda_watch){.status = word, .steps = schedule->steps};
        *instance->watch.status = 0;
    }
    return NULL;
}

static sg_error *prepare(sg_cuda_instance *instance) {
    const sg_schedule *schedule = instance->program->schedule;
    SG_TRY(watch_checks(instance));
    instance->calls = SG_NEW(&instance->arena, sg_cuda_call, schedule->step_count);
    instance->bases =
        SG_NEW(&instance->arena, CUdeviceptr, schedule->ir->input_count + schedule->ir->output_count + 1);
    if (!instance->calls || !instance->bases) return sg_out_of_memory();
    for (int32_t i = 0; i < schedule->step_count; i++) {
        const sg_step *step = &schedule->steps[i];
        CUdeviceptr *pointers = SG_NEW(&instance->arena, CUdeviceptr, sg_cuda_pointer_count(step));
        if (!pointers) return sg_out_of_memory();
        instance->calls[i] = (sg_cuda_call){&instance->program->actions[i],
                                            pointers,
                                            sg_cuda_address((const void *)instance->watch.status),
                                            i,
                                            step->after_count,
                                            step->after};
    }
    return sg_cuda_stream_reserve(instance->stream, schedule->arena_bytes);
}

sg_error *sg_cuda_instance_create(sg_cuda_stream *stream, const sg_cuda_program *program,
                                  sg_cuda_instance **instance) {
    *instance = calloc(1, sizeof **instance);
    if (!*instance) return sg_out_of_memory();
    (*instance)->stream = stream;
    (*instance)->program = program;
    sg_error *error = prepare(*instance);
    if (error) {
        sg_cuda_instance_free(*instance);
        *instance = NULL;
    }
    return error;
}

void sg_cuda_instance_free(sg_cuda_instance *instance) {
    const sg_cuda_driver *cu = instance->stream->device->cu;
    sg_cuda_stream_await(instance->stream);
    sg_cuda_graph_free(instance->graph);
    sg_cuda_stream_forget(instance->stream, &instance->watch);
    if (instance->watch.status) cu->free_pinned((void *)instance->watch.status);
    sg_arena_release(&instance->arena);
    free(instance);
}

/* Returns whether the slot changed. */
static bool replace(CUdeviceptr *slot, CUdeviceptr address) {
    bool changed = *slot != address;
    *slot = address;
    return changed;
}

static CUdeviceptr buffer_base(const sg_cuda_instance *instance, int32_t index) {
    if (index == SG_NO_BUFFER) return 0;
    const sg_schedule *schedule = instance->program->schedule;
    const sg_buffer *buffer = &schedule->buffers[index];
    switch (buffer->kind) {
    case SG_BUFFER_ARENA: return instance->stream->arena + buffer->offset;
    case SG_BUFFER_INPUT: return instance->bases[buffer->index];
    case SG_BUFFER_OUTPUT: return instance->bases[schedule->ir->input_count + buffer->index];
    default: return 0;
    }
}

static bool point_call(const sg_cuda_instance *instance, sg_cuda_call *call) {
    const sg_step *step = call->action->step;
    int operands = step->input_count + step->output_count;
    bool changed = replace(&call->pointers[operands], buffer_base(instance, step->scratch));
    for (int i = 0; i < operands; i++) {
        CUdeviceptr base = buffer_base(instance, sg_cuda_operand(step, i)->buffer);
        changed |= replace(&call->pointers[i], sg_cuda_operand_address(call->action, i, base));
    }
    return changed;
}

static sg_error *bind_buffers(sg_cuda_instance *instance, const void *const *inputs, void *const *outputs) {
    const sg_schedule *schedule = instance->program->schedule;
    CUdeviceptr *base = instance->bases;
    bool moved = false;
    for (int32_t i = 0; i < schedule->ir->input_count; i++)
        moved |= replace(base++, sg_cuda_address(inputs[i]));
    for (int32_t i = 0; i < schedule->ir->output_count; i++)
        moved |= replace(base++, sg_cuda_address(outputs[i]));
    moved |= replace(base, instance->stream->arena);
    if (instance->bound && !moved) return NULL;

    instance->bound = false;
    for (int32_t i = 0; i < schedule->step_count; i++) {
        if (!point_call(instance, &instance->calls[i]) || !instance->graph) continue;
        sg_error *refused = sg_cuda_graph_patch(instance->graph, i);
        if (!refused) continue;
        /* A library may pick other kernels for other addresses, which a patch cannot follow. */
        sg_error_free(refused);
        sg_cuda_graph_free(instance->graph);
        instance->graph = NULL;
    }
    if (!instance->graph)
        SG_TRY(sg_cuda_graph_create(instance->stream->device, instance->calls, schedule->step_count,
                                    &instance->graph));
    instance->bound = true;
    return NULL;
}

static sg_error *time_steps(const sg_cuda_instance *instance, CUevent *marks, double *step_ms) {
    const sg_cuda_driver *cu = instance->stream->device->cu;
    CUstream stream = instance->stream->handle;
    int32_t count = instance->program->schedule->step_count;
    for (int32_t i = 0; i <= count; i++)
        SG_TRY(sg_cuda_check(cu->create_event(&marks[i], CU_EVENT_DEFAULT), "create an event"));
    for (int32_t i = 0; i <= count; i++) {
        SG_TRY(sg_cuda_check(cu->record_event(marks[i], stream), "record an event"));
        if (i < count) SG_TRY(sg_cuda_enqueue(instance->stream->device, &instance->calls[i], stream));
    }
    SG_TRY(sg_cuda_check(cu->await_stream(stream), "finish the run"));
    for (int32_t i = 0; i < count; i++) {
        float elapsed;
        SG_TRY(sg_cuda_check(cu->elapsed_ms(&elapsed, marks[i], marks[i + 1]), "read the clock"));
        step_ms[i] = elapsed;
    }
    return NULL;
}

static sg_error *profile(const sg_cuda_instance *instance, double *step_ms) {
    size_t count = (size_t)instance->program->schedule->step_count + 1;
    CUevent *marks = calloc(count, sizeof *marks);
    if (!marks) return sg_out_of_memory();
    sg_error *error = time_steps(instance, marks, step_ms);
    for (size_t i = 0; i < count && marks[i]; i++) instance->stream->device->cu->destroy_event(marks[i]);
    free(marks);
    return error;
}

sg_error *sg_cuda_instance_run(sg_cuda_instance *instance, const void *const *inputs, void *const *outputs,
                               double *step_ms) {
    const sg_schedule *schedule = instance->program->schedule;
    if (schedule->step_count == 0) return NULL;
    SG_TRY(sg_cuda_stream_reserve(instance->stream, schedule->arena_bytes));
    SG_TRY(bind_buffers(instance, inputs, outputs));
    if (instance->watch.status) sg_cuda_stream_watch(instance->stream, &instance->watch);
    SG_TRY(sg_cuda_stream_begin(instance->stream));
    return step_ms ? profile(instance, step_ms)
                   : sg_cuda_graph_launch(instance->graph, instance->stream->handle);
}
