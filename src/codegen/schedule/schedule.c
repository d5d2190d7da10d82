#include "codegen/schedule.h"

#include <inttypes.h>
#include <stdlib.h>

#include "codegen/schedule/scheduler.h"

static sg_error *run_phases(sg_scheduler *scheduler) {
    static sg_error *(*const phases[])(sg_scheduler *) = {
        sg_join_chains, sg_scheduler_begin, sg_choose_storage, sg_choose_layouts,
        sg_place_roots, sg_make_steps,      sg_plan_memory};
    for (size_t i = 0; i < SG_COUNT_OF(phases); i++) {
        SG_TRY(sg_deadline_check(scheduler->policy->deadline));
        SG_TRY(phases[i](scheduler));
    }
    return NULL;
}

sg_error *sg_schedule_create(const sg_ir *ir, const sg_policy *policy, sg_schedule **schedule) {
    *schedule = NULL;
    sg_scheduler scheduler = {.ir = ir, .policy = policy, .schedule = calloc(1, sizeof(sg_schedule))};
    if (!scheduler.schedule) return sg_out_of_memory();
    scheduler.schedule->ir = ir;
    sg_error *error = run_phases(&scheduler);
    if (error)
        sg_schedule_free(scheduler.schedule);
    else
        *schedule = scheduler.schedule;
    sg_scheduler_release(&scheduler);
    return error;
}

void sg_schedule_free(sg_schedule *schedule) {
    if (!schedule) return;
    free(schedule->steps);
    free(schedule->buffers);
    sg_arena_release(&schedule->arena);
    free(schedule);
}

size_t sg_schedule_bytes(const sg_schedule *schedule) {
    return sg_arena_bytes(&schedule->arena) + (size_t)schedule->step_count * sizeof(sg_step) +
           (size_t)schedule->buffer_count * sizeof(sg_buffer);
}

static double distinct_bytes(const sg_view *views, int32_t count) {
    double bytes = 0;
    for (const sg_view *view = views; view < views + count; view++) {
        bool counted = view->buffer == SG_NO_BUFFER;
        for (const sg_view *other = views; other < view; other++)
            counted |= other->buffer == view->buffer && sg_views_congruent(other, view);
        if (!counted) bytes += (double)sg_view_distinct_count(view) * (double)sg_dtype_size(view->dtype);
    }
    return bytes;
}

double sg_step_bytes(const sg_step *step) {
    double read = distinct_bytes(step->inputs, step->input_count),
           written = distinct_bytes(step->outputs, step->output_count);
    /* A gather reads no more of its table than it writes. */
    double unread = step->node->prim == SG_PRIM_GATHER ? distinct_bytes(step->inputs, 1) - written : 0;
    return read + written - (unread > 0 ? unread : 0);
}

static void print_buffer(const sg_schedule *schedule, int32_t index, sg_text *text) {
    static const char *const kinds[] = {
        [SG_BUFFER_INPUT] = "input", [SG_BUFFER_OUTPUT] = "output", [SG_BUFFER_CONSTANT] = "constant"};
    const sg_buffer *buffer = &schedule->buffers[index];
    if (buffer->kind == SG_BUFFER_ARENA)
        sg_text_add(text, "arena[%zu, %zu)", buffer->offset, buffer->offset + buffer->bytes);
    else
        sg_text_add(text, "%s %d", kinds[buffer->kind], buffer->index);
}

static void print_views(const sg_schedule *schedule, const char *role, const sg_view *views, int32_t count,
                        sg_text *text) {
    for (const sg_view *view = views; view < views + count; view++) {
        if (view->buffer == SG_NO_BUFFER) continue;
        sg_text_add(text, "    %s %s%s at ", role, sg_dtype_name(view->dtype),
                    sg_shape_text(&view->shape).chars);
        print_buffer(schedule, view->buffer, text);
        sg_text_add(text, " + %" PRId64 ", strides", view->offset);
        for (int axis = 0; axis < view->shape.rank; axis++)
            sg_text_add(text, " %" PRId64, view->stride[axis]);
        sg_text_add(text, "\n");
    }
}

void sg_schedule_print(const sg_schedule *schedule, sg_text *text) {
    sg_text_add(text, "%d steps, an arena of %zu bytes\n", schedule->step_count, schedule->arena_bytes);
    for (int32_t s = 0; s < schedule->step_count; s++) {
        const sg_step *step = &schedule->steps[s];
        sg_text_add(text, "%d: %s", s, sg_prim_name(step->node->prim));
        if (step->node->source) sg_text_add(text, " of %s", step->node->source);
        for (int32_t i = 0; i < step->after_count; i++)
            sg_text_add(text, i ? ", %d" : ", after %d", step->after[i]);
        sg_text_add(text, "\n");
        print_views(schedule, "reads", step->inputs, step->input_count, text);
        print_views(schedule, "writes", step->outputs, step->output_count, text);
        if (step->scratch == SG_NO_BUFFER) continue;
        sg_text_add(text, "    scratch at ");
        print_buffer(schedule, step->scratch, text);
        sg_text_add(text, "\n");
    }
}
