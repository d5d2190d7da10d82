/* The maps that the schedule adds. Slices of one tensor that go to evenly spaced places, as when a detector
 * lays out its classes one by one, are copied by one map with an extra axis. */
#include "codegen/schedule/scheduler.h"

static sg_error *add_map(sg_scheduler *scheduler, const sg_instruction *code, int length, int32_t input_count,
                         const char *source, const sg_view *target) {
    sg_arena *arena = &scheduler->schedule->arena;
    sg_node *node = SG_NEW(arena, sg_node, 1);
    sg_expr expr = {length, sg_arena_copy(arena, code, (size_t)length, sizeof *code)};
    if (!node || !expr.at) return sg_out_of_memory();
    *node = (sg_node){.prim = SG_PRIM_MAP,
                      .source = source,
                      .input_count = input_count,
                      .first_output = SG_NO_VALUE,
                      .output_count = 1,
                      .expr = expr};
    sg_step *step = NULL;
    SG_TRY(sg_add_step(scheduler, node, &step));
    step->outputs[0] = *target;
    step->outputs[0].value = SG_NO_VALUE;
    return NULL;
}

static int32_t latest_step(const sg_scheduler *scheduler) {
    return scheduler->schedule->step_count - 1;
}

sg_error *sg_add_fill(sg_scheduler *scheduler, const sg_view *target, sg_number value, const char *source,
                      sg_event *written) {
    const sg_instruction literal = {.fn = SG_FN_LITERAL, .dtype = target->dtype, .literal = value};
    SG_TRY(add_map(scheduler, &literal, 1, 0, source, target));
    *written = latest_step(scheduler);
    return NULL;
}

sg_error *sg_add_copy(sg_scheduler *scheduler, const sg_holding *from, const sg_view *target,
                      const char *source, sg_event *written) {
    const sg_instruction code[] = {{.fn = SG_FN_OPERAND, .dtype = from->view.dtype},
                                   {.fn = SG_FN_CAST, .dtype = target->dtype}};
    SG_TRY(add_map(scheduler, code, from->view.dtype == target->dtype ? 1 : 2, 1, source, target));
    *written = latest_step(scheduler);
    sg_view *input = scheduler->schedule->steps[*written].inputs;
    *input = from->view;
    input->value = SG_NO_VALUE;
    return sg_order_wait(&scheduler->order, *written, from->written);
}

static bool differs_only_in_offset(sg_view view, const sg_view *first) {
    view.offset = first->offset;
    return view.buffer == first->buffer && view.dtype == first->dtype && sg_views_congruent(&view, first);
}

/* `first` repeated along a new outermost axis, so that its last piece is `latest`. */
static sg_view pieces(const sg_view *first, const sg_view *latest, int32_t count) {
    sg_view all = *first;
    all.value = SG_NO_VALUE;
    all.shape.rank++;
    all.shape.dim[0] = count;
    all.stride[0] = (latest->offset - first->offset) / (count - 1);
    for (int axis = 0; axis < first->shape.rank; axis++) {
        all.shape.dim[axis + 1] = first->shape.dim[axis];
        all.stride[axis + 1] = first->stride[axis];
    }
    return all;
}

static bool join(sg_copy_series *series, sg_step *step, const sg_holding *from, const sg_view *target) {
    const sg_view *first = &series->from.view;
    if (from->written != series->from.written || target->shape.rank == SG_MAX_RANK ||
        target->offset <= series->to.offset || !differs_only_in_offset(from->view, first) ||
        !differs_only_in_offset(*target, &series->to))
        return false;
    if (series->count > 1 &&
        (from->view.offset != first->offset + series->count * step->inputs[0].stride[0] ||
         target->offset != series->to.offset + series->count * step->outputs[0].stride[0]))
        return false;
    series->count++;
    step->inputs[0] = pieces(first, &from->view, series->count);
    step->outputs[0] = pieces(&series->to, target, series->count);
    return true;
}

sg_error *sg_add_copy_to_series(sg_scheduler *scheduler, const sg_holding *from, const sg_view *target,
                                const char *source, sg_event *written) {
    for (size_t i = 0; i < SG_OPEN_SERIES && i < scheduler->series_count; i++) {
        *written = scheduler->series[i].step;
        if (join(&scheduler->series[i], &scheduler->schedule->steps[*written], from, target)) return NULL;
    }
    SG_TRY(sg_add_copy(scheduler, from, target, source, written));
    scheduler->series[scheduler->series_count++ % SG_OPEN_SERIES] =
        (sg_copy_series){*from, *target, *written, 1};
    return NULL;
}
