#include "codegen/cpu/task.h"

#include <stdlib.h>
#include <string.h>

#include "base/system/memory.h"
#include "codegen/cpu/denormals.h"

/* Marks a view that lies in the scratch buffer. */
enum { RESTAGED = SG_NO_BUFFER - 1 };

/* What happens to an input before the kernel, or to an output after it. */
typedef struct sg_cpu_stage {
    bool restaged;
    int64_t offset;
    sg_cpu_map map;
} stage;

void sg_cpu_share(const sg_cpu_planner *planner, sg_cpu_task *task, sg_parallel_body *body, int64_t count) {
    task->body = body;
    task->item_count = count;
    task->threads = count > 1 ? sg_threads_for(planner->target.threads, task->cycles) : 1;
}

typedef struct sg_cpu_held {
    sg_weight *weight;
    struct sg_cpu_held *earlier;
} held;

typedef struct packer {
    const sg_simd *simd;
    const sg_cpu_packing *packing;
} packer;

static sg_error *pack(void *context, const sg_tensor *dense, void **packed, size_t *bytes) {
    const packer *p = context;
    sg_tensor *widened = NULL;
    sg_simd_map *widen = p->simd->widen[dense->type.dtype];
    if (widen) {
        SG_TRY(sg_tensor_allocate(&(sg_type){SG_FLOAT32, dense->type.shape}, &widened));
        widen(widened->data, dense->data, dense->data, dense->data, sg_tensor_count(dense));
    }
    void *block = sg_allocate_aligned(p->packing->bytes);
    sg_error *error = block ? p->packing->fill(p->packing->context, (widened ? widened : dense)->data, block)
                            : sg_out_of_memory();
    sg_tensor_free(widened);
    if (error) free(block);
    *packed = error ? NULL : block;
    *bytes = p->packing->bytes;
    return error;
}

sg_error *sg_cpu_hold(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                      const sg_cpu_packing *packing, const void **data) {
    packer p = {task->simd, packing};
    sg_packing form = {sg_hash_string((sg_hash){0}, "host")};
    if (packing) form = (sg_packing){packing->key, pack, &p, .flat_bytes = packing->bytes};
    form.deadline = planner->deadline;
    form.budget = planner->budget;
    held *latest = SG_NEW(planner->target.arena, held, 1);
    if (!latest) return sg_out_of_memory();
    SG_TRY(sg_weights_acquire(planner->weights, planner->ir, value, &form, &latest->weight));
    latest->earlier = task->held;
    task->held = latest;
    *data = sg_weight_data(latest->weight);
    return NULL;
}

sg_error *sg_cpu_scratch_too_large(void) {
    return sg_fail(SG_ERR_MEMORY, "the step's working memory is too large");
}

sg_cpu_space sg_cpu_reserve(sg_cpu_task *task, int copies, int64_t count, int64_t element_size) {
    int64_t padded = sg_size_add(sg_size_mul(count, element_size), SG_ALIGNMENT - 1);
    sg_cpu_space space = {task->scratch_bytes,
                          padded < 0 ? SG_UNKNOWN : padded / SG_ALIGNMENT * SG_ALIGNMENT};
    task->scratch_bytes = sg_size_add(task->scratch_bytes, sg_size_mul(space.share, copies));
    return space;
}

void sg_cpu_axis_order(const sg_view *view, sg_axes innermost, int *order) {
    for (int axis = 0; axis < view->shape.rank; axis++) {
        bool inner = innermost & SG_AXIS(axis);
        int at = axis;
        for (; at > 0; at--) {
            int other = order[at - 1];
            bool other_inner = innermost & SG_AXIS(other);
            bool before =
                inner == other_inner ? llabs(view->stride[axis]) > llabs(view->stride[other]) : !inner;
            if (!before) break;
            order[at] = other;
        }
        order[at] = axis;
    }
}

static void restage(sg_view *view, sg_dtype dtype, const int *order, bool keeps_repeats) {
    bool fits = view->dtype == dtype;
    int64_t step = 1;
    for (int i = view->shape.rank - 1; i >= 0; i--) {
        int axis = order ? order[i] : i;
        if (keeps_repeats && view->stride[axis] == 0) continue;
        fits &= view->shape.dim[axis] == 1 || view->stride[axis] == step;
        view->stride[axis] = step;
        step *= view->shape.dim[axis];
    }
    view->dtype = dtype;
    if (!fits) view->buffer = RESTAGED;
}

void sg_cpu_restage_dtype(sg_view *view, sg_dtype dtype) {
    if (view->dtype == dtype) return;
    int order[SG_MAX_RANK] = {0};
    sg_cpu_axis_order(view, 0, order);
    restage(view, dtype, order, true);
}

void sg_cpu_restage_dense(sg_view *view, sg_dtype dtype, const int *order) {
    restage(view, dtype, order, false);
}

void sg_cpu_restage_channels_last(sg_view *view, sg_dtype dtype) {
    int order[SG_MAX_RANK] = {0};
    for (int i = 1; i < view->shape.rank; i++) order[i] = i + 1 < view->shape.rank ? i + 1 : 1;
    restage(view, dtype, order, false);
}

static sg_axes row_axes(const sg_node *node) {
    return node->prim == SG_PRIM_SOFTMAX ? SG_AXIS(node->attrs.softmax.axis) : node->attrs.normalize.axes;
}

int64_t sg_cpu_row_length(const sg_cpu_planner *planner, const sg_node *node) {
    const sg_shape *shape = sg_cpu_shape(planner, node->first_output);
    int64_t length = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (row_axes(node) & SG_AXIS(axis)) length *= shape->dim[axis];
    return length;
}

void sg_cpu_restage_rows(sg_cpu_task *task) {
    sg_dtype dtype = sg_cpu_working_dtype(task);
    int order[SG_MAX_RANK] = {0};
    sg_cpu_axis_order(task->out, row_axes(task->node), order);
    restage(task->in, dtype, order, false);
    restage(task->out, dtype, order, false);
}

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
    if (to.buffer != RESTAGED) return NULL;
    place(task, &task->stages[i], &to, &from);
    return sg_cpu_copy_create(&planner->target, &to, &from, &task->stages[i].map);
}

static sg_error *stage_output(const sg_cpu_planner *planner, const sg_step *step, sg_cpu_task *task, int i) {
    stage *s = &task->stages[task->input_count + i];
    sg_view views[1 + SG_MAX_OPERANDS] = {step->outputs[i], task->out[i]};
    if (views[1].buffer == RESTAGED) place(task, s, &views[1], &views[0]);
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
                          .threads = 1,
                          .flushes = sg_is_product(step->node->prim),
                          .epilogue = step->node->expr,
                          .overwritten_input = step->overwritten_input,
                          .stages = stages};
    SG_TRY(kernel->build(planner, task));
    if (!task->implementation) return NULL;
    SG_TRY(sg_cpu_plan_denormals(planner, task));
    if (task->overwritten_input >= 0) task->out->buffer = RESTAGED;
    for (int i = 0; i < inputs; i++) SG_TRY(stage_input(planner, step, task, i));
    for (int i = 0; i < outputs; i++) SG_TRY(stage_output(planner, step, task, i));
    if (task->epilogue.count) {
        task->implementation = sg_arena_format(planner->target.arena, "%s + map", task->implementation);
        if (!task->implementation) return sg_out_of_memory();
    }
    task->any_parallel = task->threads > 1;
    for (int i = 0; i < inputs + outputs; i++) task->any_parallel |= stages[i].map.work.threads > 1;
    return task->scratch_bytes < 0 ? sg_cpu_scratch_too_large() : NULL;
}

void sg_cpu_task_release(sg_cpu_task *task) {
    if (task->release) task->release(task->plan);
    for (held *h = task->held; h; h = h->earlier) sg_weight_release(h->weight);
}

static sg_error *run_kernel(const sg_cpu_call *call) {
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
    char *seen[SG_CPU_MAX_VIEWS];
    static char no_room;
    if (!scratch) scratch = &no_room; /* even empty parts of it get addresses */
    for (int i = 0; i < count; i++) {
        const stage *s = &task->stages[i];
        seen[i] = s->restaged ? scratch + s->offset : data[i];
        if (!s->restaged || i >= inputs) continue;
        sg_cpu_map_run(run, &s->map, (char *[]){seen[i], data[i]});
        if (sg_run_is_stopped(run)) return NULL;
    }
    SG_TRY(run_kernel(&(sg_cpu_call){task, seen, seen + inputs, scratch, run}));
    for (int i = inputs; i < count; i++) {
        if (!task->stages[i].map.formula) continue;
        char *operands[SG_CPU_MAX_VIEWS] = {data[i], seen[i]};
        int first = task->node->operand_start;
        if (task->epilogue.count) memcpy(operands + 2, data + first, (size_t)(inputs - first) * sizeof *data);
        sg_cpu_map_run(run, &task->stages[i].map, operands);
    }
    return NULL;
}
