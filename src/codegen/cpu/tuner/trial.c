#include "codegen/cpu/tuner/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/system/memory.h"

/* More than any core's own cache holds. */
enum { CLUTTER_BYTES = 4 << 20 };

static const sg_view *view_at(const sg_step *step, int index) {
    return index < step->input_count ? &step->inputs[index] : &step->outputs[index - step->input_count];
}

/* The number of elements from the view's lowest to its highest, and how many lie before its first. */
static int64_t span_of(const sg_view *view, int64_t *before) {
    int64_t span = 1;
    *before = 0;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int64_t reach = sg_max(view->shape.dim[axis] - 1, 0) * view->stride[axis];
        span += llabs(reach);
        *before -= sg_min(reach, 0);
    }
    return span;
}

/* Floats lie between -1 and 1. Bytes are codes, and take any value. Other integers are lengths or masks, so
 * they are large enough to keep everything. */
static void fill(char *block, const sg_view *view) {
    enum { PERIOD = 4099 };
    int64_t before, count = span_of(view, &before), size = sg_view_element_size(view);
    unsigned short state[3] = {1, 2, (unsigned short)count};
    for (int64_t i = 0; i < sg_min(count, PERIOD); i++)
        sg_number_store(view->dtype, block, i,
                        sg_dtype_is_float(view->dtype)
                            ? sg_number_from_double(2 * erand48(state) - 1, view->dtype)
                        : sg_dtype_is_byte(view->dtype) ? (sg_number){.integer = nrand48(state)}
                                                        : sg_dtype_highest(view->dtype));
    for (int64_t at = PERIOD; at < count; at += PERIOD)
        memcpy(block + at * size, block, (size_t)(sg_min(PERIOD, count - at) * size));
}

static sg_error *place_view(sg_cpu_trial *t, int index, sg_cpu_task *tasks, int count) {
    const sg_step *step = t->step;
    const sg_view *view = view_at(step, index);
    int64_t before, size = sg_view_element_size(view);
    if (view->buffer == SG_NO_BUFFER) return NULL;
    if (index == step->input_count && step->overwritten_input != SG_NO_INPUT) {
        t->data[index] = t->data[step->overwritten_input];
        return NULL;
    }
    const sg_buffer *buffer = &t->schedule->buffers[view->buffer];
    if (buffer->kind == SG_BUFFER_CONSTANT) {
        const void *data = NULL;
        for (int i = 0; i < count && !data; i++)
            if (!(tasks[i].packed & 1U << index))
                SG_TRY(sg_cpu_hold(t->planner, tasks, buffer->index, NULL, &data));
        t->data[index] = data ? (char *)data + view->offset * size : NULL;
        return NULL;
    }
    t->blocks[index] = sg_allocate_aligned((size_t)(span_of(view, &before) * size) + SG_ALIGNMENT);
    if (!t->blocks[index]) return sg_out_of_memory();
    t->data[index] = t->blocks[index] + before * size;
    fill(t->blocks[index], view);
    return NULL;
}

/* With `result`, the step's first output is copied there. */
static sg_error *run_once(sg_cpu_trial *t, const sg_cpu_task *task, float *result) {
    const sg_step *step = t->step;
    sg_cpu_map copy = {0};
    if (result) {
        sg_view dense = {.shape = step->outputs->shape};
        sg_cpu_restage_dense(&dense, SG_FLOAT32, NULL);
        SG_TRY(sg_cpu_copy_create(&t->planner->target, &dense, step->outputs, &copy));
        if (step->overwritten_input != SG_NO_INPUT)
            fill(t->blocks[step->overwritten_input], &step->inputs[step->overwritten_input]);
    }
    sg_cpu_run run = sg_begin_run(false, t->planner->deadline);
    run.private_memory = t->scratch + task->scratch_bytes;
    run.private_bytes = task->private_bytes;
    sg_error *error = sg_cpu_task_run(&run, task, t->data, t->scratch);
    sg_cpu_map_run(&run, &copy, (char *[]){(char *)result, t->data[step->input_count]});
    sg_end_run(&run);
    return error ? error : sg_deadline_check(t->planner->deadline);
}

static double bytes_of(const sg_schedule *schedule) {
    double bytes = 0;
    for (int32_t i = 0; i < schedule->step_count && bytes <= CLUTTER_BYTES; i++)
        bytes += sg_step_bytes(&schedule->steps[i]);
    return bytes;
}

sg_error *sg_cpu_trial_begin(sg_cpu_trial *t, sg_cpu_task *tasks, int count) {
    for (int i = 0; i < t->step->input_count + t->step->output_count; i++)
        SG_TRY(place_view(t, i, tasks, count));
    int64_t scratch = SG_ALIGNMENT;
    for (int i = 0; i < count; i++)
        scratch = sg_max(scratch, tasks[i].scratch_bytes + tasks[i].private_bytes * tasks[i].threads);
    size_t result_bytes = (size_t)(sg_shape_count(&t->step->outputs->shape) + 1) * sizeof(float);
    t->scratch = sg_allocate_aligned((size_t)scratch);
    t->reference = malloc(result_bytes);
    t->result = malloc(result_bytes);
    t->is_cold = bytes_of(t->schedule) > CLUTTER_BYTES;
    t->clutter = malloc(CLUTTER_BYTES);
    if (!t->scratch || !t->reference || !t->result || !t->clutter) return sg_out_of_memory();
    memset(t->clutter, 1, CLUTTER_BYTES);
    return run_once(t, tasks, t->reference);
}

void sg_cpu_trial_end(sg_cpu_trial *t) {
    for (int i = 0; i < SG_CPU_MAX_VIEWS; i++) free(t->blocks[i]);
    free(t->scratch);
    free(t->clutter);
    free(t->reference);
    free(t->result);
}

sg_error *sg_cpu_trial_check(sg_cpu_trial *t, const sg_cpu_task *task, double *distance) {
    SG_TRY(run_once(t, task, t->result));
    double differences = 0, squares = 0;
    for (int64_t i = 0, count = sg_shape_count(&t->step->outputs->shape); i < count; i++) {
        double got = t->result[i], wanted = t->reference[i];
        if (isfinite(wanted)) squares += wanted * wanted;
        if (got != wanted && !(isnan(got) && isnan(wanted))) differences += (got - wanted) * (got - wanted);
    }
    *distance = differences == 0 ? 0 : sqrt(differences / squares);
    return NULL;
}

static void read_clutter(const void *clutter, int64_t begin, int64_t end, int thread) {
    (void)begin, (void)end, (void)thread;
    for (int64_t at = 0; at < CLUTTER_BYTES; at += SG_ALIGNMENT) (void)((const volatile char *)clutter)[at];
}

/* In a network, other steps push a step's weights out of the cores' own caches, and kernels differ in how
 * well they fetch them. */
static void empty_caches(const sg_cpu_trial *t, int threads) {
    sg_cpu_run run = sg_begin_run(false, NULL);
    sg_parallel(&run, (sg_workload){threads, threads}, read_clutter, t->clutter);
    sg_end_run(&run);
}

/* The shortest run counts, since other work on the machine can only add to a time. */
sg_error *sg_cpu_trial_time(sg_cpu_trial *t, const sg_cpu_task *task, double to_beat, double *microseconds) {
    enum { LEAST_RUNS = 5, LEAST_MS = 4, MOST_MS = 200 };
    *microseconds = INFINITY;
    double start = sg_now_ms(), latest = start;
    for (int runs = 0; latest - start < (runs < LEAST_RUNS ? MOST_MS : LEAST_MS); runs++) {
        if (t->is_cold) empty_caches(t, task->threads);
        double before = sg_now_ms();
        SG_TRY(run_once(t, task, NULL));
        latest = sg_now_ms();
        *microseconds = fmin(*microseconds, 1e3 * (latest - before));
        if (runs > 0 && *microseconds > 2 * to_beat) break;
    }
    return NULL;
}
