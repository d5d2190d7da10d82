/* Bilinear resizing, one axis after the other. A thread keeps the latest two rows that it has resized across,
 * since an enlarged image needs each several times. An item is one row of one image, or of one plane if the
 * result lies in planes. */
#include <math.h>

#include "codegen/cpu/kernels/kernels.h"
#include "ir/scalar_math.h"

#include "ir/sampling.h"

typedef struct resample_plan {
    int64_t planes, channels; /* one of them is 1 */
    const sg_tap *across;
    sg_cpu_space rows[2];
} resample_plan;

typedef struct kept_row {
    const char *source;
    char *resized;
} kept_row;

static void keep(const sg_cpu_task *task, kept_row *row, const char *source) {
    const resample_plan *plan = task->plan;
    if (row->source == source) return;
    row->source = source;
    task->simd->real[sg_lane_of(task->out->dtype)]->stretch(
        row->resized, &(sg_block){(char *)source, task->in->stride[3], 1}, plan->across,
        task->out->shape.dim[3], plan->channels);
}

static void resample_rows(const void *context, int64_t begin, int64_t end, int thread) {
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const resample_plan *plan = task->plan;
    const sg_resample_attrs *a = &task->node->attrs.resample;
    const sg_view *x = task->in, *y = task->out;
    int64_t height = y->shape.dim[2], size = sg_view_element_size(y);
    kept_row low = {NULL, sg_cpu_space_at(call, plan->rows[0], thread)},
             high = {NULL, sg_cpu_space_at(call, plan->rows[1], thread)};
    for (int64_t item = begin; item < end; item++) {
        int64_t row = item % height, plane = item / height % plan->planes,
                image = item / height / plan->planes;
        const char *first = call->in[0] + (image * x->stride[0] + plane * x->stride[1]) * size;
        sg_tap down = sg_resample_tap(row, (float)a->scale[0], (float)a->offset[0], x->shape.dim[2]);
        if (high.source == first + down.low * x->stride[2] * size) {
            kept_row old = low;
            low = high;
            high = old;
        }
        keep(task, &low, first + down.low * x->stride[2] * size);
        if (down.weight != 0) keep(task, &high, first + down.high * x->stride[2] * size);
        char *to = call->out[0] + (image * y->stride[0] + plane * y->stride[1] + row * y->stride[2]) * size;
        task->simd->real[sg_lane_of(y->dtype)]->mix(&(sg_block){to, y->stride[3], 1}, low.resized,
                                                    high.resized, down.weight, y->shape.dim[3],
                                                    plan->channels);
    }
}

static sg_error *build_resample(const sg_cpu_planner *planner, sg_cpu_task *task) {
    enum { LEAST_CHANNELS = 4 };
    SG_CPU_PLAN(resample_plan, plan);
    sg_view *x = task->in, *y = task->out;
    sg_dtype dtype = sg_cpu_working_dtype(task);
    const int64_t *dim = y->shape.dim;
    /* Planes are resized across one element at a time, which only an enlargement makes up for. */
    bool in_planes = y->stride[3] == 1 && y->dtype == dtype &&
                     (dim[1] < LEAST_CHANNELS || x->stride[1] != 1 || dim[2] > x->shape.dim[2]);
    if (in_planes) sg_cpu_restage_dtype(x, dtype);
    for (sg_view *view = x; !in_planes && view <= y; view += task->input_count)
        if (view->dtype != dtype || (dim[1] > 1 && view->stride[1] != 1))
            sg_cpu_restage_channels_last(view, dtype);
    sg_tap *across = SG_NEW(planner->target.arena, sg_tap, dim[3]);
    if (!across) return sg_out_of_memory();
    const sg_resample_attrs *a = &task->node->attrs.resample;
    for (int64_t i = 0; i < dim[3]; i++)
        across[i] = sg_resample_tap(i, (float)a->scale[1], (float)a->offset[1], x->shape.dim[3]);
    *plan = (resample_plan){in_planes ? dim[1] : 1, in_planes ? 1 : dim[1], across};
    for (int i = 0; i < 2; i++)
        plan->rows[i] = sg_cpu_reserve_private(task, dim[3] * plan->channels, sg_view_element_size(y));
    sg_cpu_share(planner, task, resample_rows, dim[0] * plan->planes * dim[2]);
    task->implementation = "bilinear";
    return NULL;
}

const sg_cpu_kernel sg_cpu_resample = {"resample", sg_cpu_offer_by_size, build_resample};
