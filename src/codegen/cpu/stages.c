/* Builds and runs a task: its kernel, with the copies before it and the copies and the epilogue after it. */
#include <string.h>

#include "codegen/cpu/denormals.h"
#include "codegen/cpu/task.h"

/* What happens to an input before the kernel, or to an output after it. */
typedef struct sg_cpu_stage {
    bool restaged;
    int64_t offset;
    sg_cpu_map map;
} stage;

/* Reserves the view's place, and returns it and its original without the axes that only repeat. */
static void place(sg_cpu_task *task, stage *s, sg_view *restaged, sg_view *original) {
    for (int axis = 0; axis < restaged->shape.rank; axis++)
        if (restaged->stride[axis] == 0 && restaged->shape.dim[axis] > 1)
            restaged->shape.dim[axis] = original->shape.dim[axis] = 1;
    s->restaged = true;
    s->offset =
        sg_cpu_reserve(task, 1, sg_shape_count(&restaged->shape), sg_view_element_size(restaged)).offset;
}

static sg_error *stage_input(const sg_cpu_planner *planner, const sg_step *step, sg_cpu_task *task, int i) {
    sg_view to = task->in[i], from = step->inputs[i];
    if (to.buffer != SG_RESTAGED) return NULL;
    place(task, &task->stages[i], &to, &from);
    return sg_cpu_copy_create(&planner->target, &to, &from, &task->stages[i].map);
}

static sg_error *stage_output(const sg_cpu_planner *planner, const sg_step *step, sg_cpu_task *task, int i) {
    stage *s = &task->stages[task->input_count + i];
    sg_view views[1 + SG_MAX_OPERANDS] = {step->outputs[i], task->out[i]};
    if (views[1].buffer == SG_RESTAGED) place(task, s, &views[1], &views[0]);
    if (i > 0 || task->epilogue.count == 0)
        return s->restaged ? sg_cpu_copy_create(&planner->target, &views[0], &views[1], &s->map) : NULL;
    int count = 2;
    for (int j = task->node->operand_start; j < step->input_count; j++) views[count++] = step->inputs[j];
    return sg_cpu_map_create(&planner->target, &task->epilogue, views, count, &s->map);
}

sg_error *sg_cpu_task_create(const sg_cpu_planner *planner, const sg_step *step, const sg_cpu_kernel *kernel,
                             double cycles, sg_cpu_task *task) {
    int inputs = step->input_count, outputs = step->output_count;
    *task = (sg_cpu_task){0};
    sg_view *views = SG_NEW(planner->target.arena, sg_view, inputs + outputs);
    stage *stages = SG_NEW(planner->target.arena, stage, inputs + outputs);
    if (!views || !stages) return sg_out_of_memory();

    for (int i = 0; i < inputs + outputs; i++)
        views[i] = i < inputs ? step->inputs[i] : step->outputs[i - inputs];
    *task = (sg_cpu_task){.node = step->node,
                          .simd = planner->target.simd,
                          .input_count = inputs,
                          .output_count = outputs,
                          .in = views,
                          .out = views + inputs,
                          .cycles = cycles,
                          .implementation = kernel->is_library ? NULL : kernel->name,
                          .threads = 1,
                          .flushes = sg_is_product(step->node->prim),
                          .epilogue = step->node->expr,
                          .overwritten_input = step->overwritten_input,
                          .stages = stages};
    SG_TRY(kernel->build(planner, task));
    if (!task->implementation) return NULL;
    SG_TRY(sg_cpu_plan_denormals(planner, task));
    if (task->overwritten_input >= 0) task->out->buffer = SG_RESTAGED;
    for (int i = 0; i < inputs; i++) SG_TRY(stage_input(planner, step, task, i));
    for (int i = 0; i < outputs; i++) SG_TRY(stage_output(planner, step, task, i));
    if (task->epilogue.count) {
        task->implementation = sg_arena_format(planner->target.arena, "%s + map", task->implementation);
        if (!task->implementation) return sg_out_of_memory();
    }
    task->any_parallel = task->threads > 1;
    for (int i = 0; i < inputs + outputs; i++) task->any_parallel |= stages[i].map.work.threads > 1;
    return task->scratch_bytes < 0 ||
                   sg_size_mul(task->private_bytes, 2 * (int64_t)planner->target.threads) < 0
               ? sg_cpu_scratch_too_large()
               : NULL;
}

sg_error *sg_cpu_call_kernel(const sg_cpu_call *call) {
    const sg_cpu_task *task = call->task;
    sg_error *error = NULL;
    sg_float_mode before = sg_set_float_mode(sg_cpu_kernel_mode(call));
    if (task->run)
        error = task->run(call);
    else
        sg_parallel(call->run, sg_cpu_workload(task), task->body, call);
    sg_set_float_mode(before);
    return error;
}

sg_error *sg_cpu_task_run(sg_cpu_run *run, const sg_cpu_task *task, char *const *data, char *scratch) {
    int inputs = task->input_count, count = inputs + task->output_count;
    /* Workers fetch the call and the addresses together. */
    struct {
        _Alignas(64) sg_cpu_call call;
        char *seen[SG_CPU_MAX_VIEWS];
    } fresh;
    char **seen = fresh.seen;
    static char no_room;
    if (!scratch) scratch = &no_room; /* even empty parts of it get addresses */
    for (int i = 0; i < count; i++) {
        const stage *s = &task->stages[i];
        seen[i] = s->restaged ? scratch + s->offset : data[i];
        if (!s->restaged || i >= inputs) continue;
        sg_cpu_map_run(run, &s->map, (char *[]){seen[i], data[i]});
        if (sg_run_is_stopped(run)) return NULL;
    }
    _Atomic(sg_error *) failure = NULL;
    fresh.call = (sg_cpu_call){task, seen, seen + inputs, scratch, run, &failure};
    sg_error *error = sg_cpu_call_kernel(&fresh.call);
    if (error) sg_cpu_fail(&fresh.call, error);
    if (failure) return failure;
    for (int i = inputs; i < count; i++) {
        if (!task->stages[i].map.formula) continue;
        char *operands[SG_CPU_MAX_VIEWS] = {data[i], seen[i]};
        int first = task->node->operand_start;
        if (task->epilogue.count) memcpy(operands + 2, data + first, (size_t)(inputs - first) * sizeof *data);
        sg_cpu_map_run(run, &task->stages[i].map, operands);
    }
    return NULL;
}
