/* What kernels call while they are built. stages.c calls the kernels. */
#include "codegen/cpu/task.h"

#include <stdlib.h>

#include "base/system/memory.h"
#include "base/system/pages.h"

sg_cpu_offer sg_cpu_offer_by_size(const sg_cpu_planner *planner, const sg_node *node) {
    sg_prim prim = node->prim;
    bool reads_more = prim == SG_PRIM_REDUCE || prim == SG_PRIM_ARG_REDUCE || prim == SG_PRIM_SORT;
    sg_value data = prim == SG_PRIM_SCATTER ? node->inputs[2]
                    : reads_more            ? node->inputs[0]
                                            : node->first_output;
    sg_cpu_offer offer = {true, planner->costs->element[prim] * sg_cpu_elements(planner, data)};
    if (prim == SG_PRIM_SOFTMAX || prim == SG_PRIM_NORMALIZE) offer.output = SG_LAYOUT_DENSE;
    if (prim == SG_PRIM_ROI_POOL) offer.input = offer.output = SG_LAYOUT_CHANNELS_LAST;
    return offer;
}

void sg_cpu_share(const sg_cpu_planner *planner, sg_cpu_task *task, sg_parallel_body *body, int64_t count) {
    task->body = body;
    task->item_count = count;
    task->threads = count > 1 ? sg_threads_for(planner->target.threads, task->cycles) : 1;
}

void sg_cpu_fail(const sg_cpu_call *call, sg_error *error) {
    if (!atomic_compare_exchange_strong(call->failure, &(sg_error *){NULL}, error)) sg_error_free(error);
}

typedef struct sg_cpu_held {
    sg_weight *weight;
    struct sg_cpu_held *earlier;
} held;

typedef struct packer {
    const sg_simd *simd;
    const sg_cpu_packing *packing;
    const sg_deadline *deadline;
    sg_page_times *page_times;
} packer;

static sg_error *pack(void *context, const sg_tensor *dense, void **packed, size_t *bytes) {
    static const sg_tensor nothing = {.type.dtype = SG_FLOAT32};
    const packer *p = context;
    if (!dense) dense = &nothing;
    sg_tensor *widened = NULL;
    sg_simd_map *widen = p->simd->widen[dense->type.dtype];
    if (widen && p->packing->fill) {
        SG_TRY(sg_tensor_allocate(&(sg_type){SG_FLOAT32, dense->type.shape}, &widened));
        int64_t count = sg_tensor_count(dense), size = (int64_t)sg_dtype_size(dense->type.dtype);
        SG_EACH_PIECE (at, end, count, SG_POLLED_ELEMENTS, p->deadline) {
            const char *from = (const char *)dense->data + at * size;
            widen((float *)widened->data + at, from, from, from, end - at);
        }
    }
    void *block = sg_allocate_aligned(p->packing->bytes);
    for (size_t i = 0; block && p->page_times && i < p->packing->bytes / SG_HUGE_PAGE; i++)
        sg_fetch_huge_page(p->page_times, (char *)block + i * SG_HUGE_PAGE);
    sg_error *error = block ? sg_deadline_check(p->deadline) : sg_out_of_memory();
    if (!error && !p->packing->fill) error = p->packing->fill_narrow(p->packing->context, dense->data, block);
    if (!error && p->packing->fill)
        error = p->packing->fill(p->packing->context, (widened ? widened : dense)->data, block);
    sg_tensor_free(widened);
    if (error) free(block);
    *packed = error ? NULL : block;
    *bytes = p->packing->bytes;
    return error;
}

sg_error *sg_cpu_hold(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                      const sg_cpu_packing *packing, const void **data) {
    packer p = {task->simd, packing, planner->deadline, planner->page_times};
    sg_packing form = {sg_hash_string((sg_hash){0}, "host")};
    if (packing)
        form = (sg_packing){packing->key,
                            pack,
                            &p,
                            .flat_bytes = packing->bytes,
                            .has_source = packing->has_source,
                            .inverse = packing->inverse};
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

sg_cpu_space sg_cpu_reserve_private(sg_cpu_task *task, int64_t count, int64_t element_size) {
    sg_cpu_task own = {.scratch_bytes = task->private_bytes};
    sg_cpu_space space = sg_cpu_reserve(&own, 1, count, element_size);
    task->private_bytes = own.scratch_bytes;
    space.is_private = true;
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
    if (!fits) view->buffer = SG_RESTAGED;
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

void sg_cpu_task_release(sg_cpu_task *task) {
    if (task->release) task->release(task->library);
    for (held *h = task->held; h; h = h->earlier) sg_weight_release(h->weight);
}
