#include "codegen/cuda/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/cuda/driver/stream.h"
#include "codegen/cuda/launch.h"

/* The pattern's length is a prime, so that no two rows of a tensor get the same data. */
enum { PATTERN = 65521, MOST_COMPARED = 1 << 16, REPEATS = 12, ROUNDS = 6 };

struct sg_cuda_trial {
    const sg_cuda_device *device;
    const sg_step *step;
    sg_cuda_stream *stream; /* its arena is the scratch buffer */
    sg_arena arena;
    CUdeviceptr *buffers, *pointers;
    size_t result_bytes;
    void *result;
    double *expected;
    int64_t compared;
};

static sg_error *fill(sg_cuda_trial *trial, int operand, sg_dtype dtype, size_t bytes) {
    size_t size = sg_dtype_size(dtype), filled = bytes < PATTERN * size ? bytes : PATTERN * size;
    void *pattern = sg_arena_alloc(&trial->arena, PATTERN, size);
    if (!pattern) return sg_out_of_memory();
    /* Integers are 0 or 1, unless they are the lengths of sequences or the codes of a product. */
    sg_prim prim = trial->step->node->prim;
    double end = prim == SG_PRIM_RNN           ? (double)trial->step->outputs[0].shape.dim[0] + 1
                 : sg_is_integer_product(prim) ? 256
                                               : 2;
    uint64_t state = (uint64_t)operand + 1;
    for (int64_t i = 0; i < PATTERN; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        double uniform = (double)(state >> 40) / (1 << 24);
        sg_number_store(
            dtype, pattern, i,
            sg_number_from_double(sg_dtype_is_float(dtype) ? 2 * uniform - 1 : end * uniform, dtype));
    }
    char *buffer = sg_cuda_pointer(trial->buffers[operand]);
    SG_TRY(sg_cuda_stream_copy(trial->stream, buffer, pattern, filled, SG_COPY_TO_DEVICE));
    for (; filled < bytes; filled *= 2)
        SG_TRY(sg_cuda_stream_copy(trial->stream, buffer + filled, buffer,
                                   filled < bytes - filled ? filled : bytes - filled, SG_COPY_WITHIN_DEVICE));
    return NULL;
}

static sg_error *bind_action(sg_cuda_trial *trial, const sg_cuda_action *action, sg_cuda_call *call) {
    int operands = sg_cuda_pointer_count(trial->step) - 1;
    SG_TRY(sg_cuda_stream_reserve(trial->stream, action->kernel.scratch_bytes));
    for (int i = 0; i < operands; i++)
        trial->pointers[i] = sg_cuda_operand_address(action, i, trial->buffers[i]);
    trial->pointers[operands] = trial->stream->arena;
    *call = (sg_cuda_call){.action = action, .pointers = trial->pointers};
    return NULL;
}

/* Bytes of 0xFF are a NaN in every floating type. */
static sg_error *run_once(sg_cuda_trial *trial, const sg_cuda_action *action) {
    sg_cuda_call call;
    CUdeviceptr result = trial->buffers[trial->step->input_count];
    SG_TRY(bind_action(trial, action, &call));
    SG_TRY(sg_cuda_check(trial->device->cu->fill(result, 0xFF, trial->result_bytes, trial->stream->handle),
                         "clear a buffer"));
    SG_TRY(sg_cuda_enqueue(trial->device, &call, trial->stream->handle));
    SG_TRY(sg_cuda_stream_copy(trial->stream, trial->result, sg_cuda_pointer(result), trial->result_bytes,
                               SG_COPY_TO_HOST));
    return sg_cuda_stream_finish(trial->stream);
}

/* The samples are spread over the whole result, the last element included, by a step that shares no small
 * factor with its sizes. */
static double sample(const sg_cuda_trial *trial, int64_t number) {
    const sg_view *view = &trial->step->outputs[0];
    int64_t count = sg_shape_count(&view->shape), offset = view->offset;
    int64_t index = count - 1 - (count == trial->compared ? number : number * 2654435761 % count);
    for (int axis = view->shape.rank - 1; axis >= 0; index /= view->shape.dim[axis--])
        offset += index % view->shape.dim[axis] * view->stride[axis];
    return sg_number_to_double(sg_number_load(view->dtype, trial->result, offset), view->dtype);
}

static sg_error *prepare(sg_cuda_trial *trial, const sg_schedule *schedule, const sg_cuda_action *reference) {
    const sg_step *step = trial->step;
    int count = sg_cuda_pointer_count(step);
    trial->result_bytes = schedule->buffers[step->outputs[0].buffer].bytes;
    trial->compared = sg_min(sg_shape_count(&step->outputs[0].shape), MOST_COMPARED);
    trial->buffers = SG_NEW(&trial->arena, CUdeviceptr, count);
    trial->pointers = SG_NEW(&trial->arena, CUdeviceptr, count);
    trial->expected = SG_NEW(&trial->arena, double, trial->compared);
    trial->result = sg_arena_alloc(&trial->arena, trial->result_bytes, 1);
    if (!trial->buffers || !trial->pointers || !trial->expected || !trial->result) return sg_out_of_memory();
    SG_TRY(sg_cuda_stream_create(trial->device, &trial->stream));
    trial->stream->timed = true;
    for (int i = 0; i < count - 1; i++) {
        const sg_view *view = sg_cuda_operand(step, i);
        if (view->buffer == SG_NO_BUFFER) continue;
        const sg_buffer *buffer = &schedule->buffers[view->buffer];
        if (buffer->kind == SG_BUFFER_CONSTANT) continue;
        SG_TRY(sg_cuda_allocate(trial->device, buffer->bytes, &trial->buffers[i]));
        if (i < step->input_count) SG_TRY(fill(trial, i, view->dtype, buffer->bytes));
    }
    SG_TRY(run_once(trial, reference));
    for (int64_t i = 0; i < trial->compared; i++) trial->expected[i] = sample(trial, i);
    return NULL;
}

sg_error *sg_cuda_trial_create(const sg_cuda_device *device, const sg_schedule *schedule,
                               const sg_cuda_action *reference, sg_cuda_trial **trial) {
    *trial = calloc(1, sizeof **trial);
    if (!*trial) return sg_out_of_memory();
    (*trial)->device = device;
    (*trial)->step = reference->step;
    sg_error *error = prepare(*trial, schedule, reference);
    if (error) {
        sg_cuda_trial_free(*trial);
        *trial = NULL;
    }
    return error;
}

sg_error *sg_cuda_trial_check(sg_cuda_trial *trial, const sg_cuda_action *action, double *distance) {
    SG_TRY(run_once(trial, action));
    double difference = 0, size = 0;
    for (int64_t i = 0; i < trial->compared; i++) {
        double expected = trial->expected[i], got = sample(trial, i);
        if (!isfinite(expected)) continue; /* the epilogue has no value for this data */
        difference += (got - expected) * (got - expected);
        size += expected * expected;
    }
    *distance = difference == 0 ? 0 : sqrt(difference / size);
    return NULL;
}

static sg_error *time_graph(sg_cuda_trial *trial, const sg_cuda_graph *graph, double to_beat,
                            double *microseconds) {
    *microseconds = INFINITY;
    for (int round = 0; round < ROUNDS && (round < 2 || *microseconds < 2 * to_beat + 10); round++) {
        /* A first launch keeps the GPU busy while the timed one is queued, which hides the host's share. */
        SG_TRY(sg_cuda_graph_launch(graph, trial->stream->handle));
        SG_TRY(sg_cuda_stream_begin(trial->stream));
        SG_TRY(sg_cuda_graph_launch(graph, trial->stream->handle));
        SG_TRY(sg_cuda_stream_finish(trial->stream));
        *microseconds = fmin(*microseconds, trial->stream->elapsed_ms * 1000.0 / REPEATS);
    }
    return NULL;
}

sg_error *sg_cuda_trial_time(sg_cuda_trial *trial, const sg_cuda_action *action, double to_beat,
                             double *microseconds) {
    sg_cuda_call calls[REPEATS];
    int32_t previous[REPEATS];
    for (int32_t i = 0; i < REPEATS; i++) {
        SG_TRY(bind_action(trial, action, &calls[i]));
        previous[i] = i - 1;
        calls[i].after = &previous[i];
        calls[i].after_count = i > 0;
    }
    sg_cuda_graph *graph;
    SG_TRY(sg_cuda_graph_create(trial->device, calls, REPEATS, &graph));
    sg_error *error = time_graph(trial, graph, to_beat, microseconds);
    sg_cuda_graph_free(graph);
    return error;
}

void sg_cuda_trial_free(sg_cuda_trial *trial) {
    if (!trial) return;
    if (trial->stream) sg_cuda_stream_free(trial->stream);
    for (int i = 0; trial->buffers && i < sg_cuda_pointer_count(trial->step); i++)
        sg_cuda_free(trial->device, trial->buffers[i]);
    sg_arena_release(&trial->arena);
    free(trial);
}
