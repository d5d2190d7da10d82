/* Region pooling, with the channels of a pixel in one vector loop. */
#include <math.h>
#include <string.h>

#include "codegen/cpu/kernels/kernels.h"
#include "ir/scalar_math.h"

#include "ir/sampling.h"

enum { POLLED_SAMPLES = 8 };

/* The channels of one image that a pixel of the result reads. */
typedef struct source {
    const sg_cpu_call *call;
    const char *first;
    int64_t channel_stride;
} source;

static const char *pixel_at(const source *s, int64_t row, int64_t column) {
    const sg_view *x = s->call->task->in;
    return s->first + (row * x->stride[2] + column * x->stride[3]) * sg_view_element_size(x);
}

static void interpolate(const source *s, char *y, sg_tap down, sg_tap across, double scale) {
    const char *corners[] = {pixel_at(s, down.low, across.low), pixel_at(s, down.low, across.high),
                             pixel_at(s, down.high, across.low), pixel_at(s, down.high, across.high)};
    double top = scale * (1.0 - down.weight), bottom = scale * down.weight, left = 1.0 - across.weight;
    double weights[] = {top * left, top * across.weight, bottom * left, bottom * across.weight};
    const sg_view *result = s->call->task->out;
    s->call->task->simd->real[sg_lane_of(result->dtype)]->blend(y, corners, weights, s->channel_stride,
                                                                result->shape.dim[1]);
}

/* `box` is (x1, y1, x2, y2), and `bin` is (row, column). */
static void pool_pixels(const source *s, char *y, const float *box, const int64_t *bin) {
    const sg_cpu_task *task = s->call->task;
    const sg_roi_attrs *roi = &task->node->attrs.roi;
    sg_patch patch = {.size = {1}, .channels = task->out->shape.dim[1], .channel_stride = s->channel_stride};
    sg_bin edges[2];
    for (int k = 0; k < 2; k++) {
        edges[k] = (roi->kind == SG_ROI_MAX ? sg_roi_max_bin : sg_roi_mean_bin)(
            box[1 - k], box[3 - k], (float)roi->scale, bin[k], task->out->shape.dim[2 + k],
            task->in->shape.dim[2 + k]);
        if (edges[k].end <= edges[k].begin) return;
        patch.size[1 + k] = edges[k].end - edges[k].begin;
        patch.stride[1 + k] = task->in->stride[2 + k];
    }
    patch.first = pixel_at(s, edges[0].begin, edges[1].begin);
    bool maximum = roi->kind == SG_ROI_MAX;
    task->simd->numeric[sg_lane_of(task->out->dtype)]->pool(
        y, &patch, maximum, maximum ? 1 : patch.size[1] * patch.size[2], s->call->run->deadline);
}

static void pool_samples(const source *s, char *y, const float *box, const int64_t *bin) {
    const sg_roi_attrs *roi = &s->call->task->node->attrs.roi;
    const int64_t *image = s->call->task->in->shape.dim + 2, *bins = s->call->task->out->shape.dim + 2;
    sg_roi_grid grids[2];
    for (int k = 0; k < 2; k++)
        grids[k] = sg_roi_align_grid(box[1 - k], box[3 - k], (float)roi->scale, (float)roi->shift,
                                     roi->samples, bins[k]);
    double share = 1 / (double)grids[0].samples / (double)grids[1].samples;
    sg_tap down, across;
    for (int64_t i = 0; i < grids[0].samples && !sg_cpu_stops_at(s->call, i, POLLED_SAMPLES); i++) {
        if (!sg_roi_align_tap(grids[0], bin[0], i, image[0], &down)) continue;
        for (int64_t j = 0; j < grids[1].samples; j++)
            if (sg_roi_align_tap(grids[1], bin[1], j, image[1], &across))
                interpolate(s, y, down, across, share);
    }
}

static void pool_regions(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const sg_roi_attrs *roi = &task->node->attrs.roi;
    const int64_t *dim = task->out->shape.dim, size = sg_view_element_size(task->in);
    for (int64_t row = begin; row < end; row++) {
        /* A row's time depends on the size of its region, which no estimate knows. */
        if (sg_run_is_stopped(call->run)) return;
        const float *region = (const float *)call->in[1] + row / dim[2] * 5;
        char *y = call->out[0] + row * dim[3] * dim[1] * size;
        memset(y, 0, (size_t)(dim[3] * dim[1] * size));
        int64_t image = sg_roi_image(region[0], task->in->shape.dim[0]);
        for (int64_t column = 0; image >= 0 && column < dim[3]; column++) {
            int64_t bin[] = {row % dim[2], column}, channel = 0, channel_stride = 1;
            for (int k = 0; k < 2 && roi->groups[0] > 0; k++) {
                channel = channel * roi->groups[k] + bin[k] * roi->groups[k] / dim[2 + k];
                channel_stride *= roi->groups[k];
            }
            source s = {call, call->in[0] + (image * task->in->stride[0] + channel) * size, channel_stride};
            (roi->kind == SG_ROI_ALIGN ? pool_samples : pool_pixels)(&s, y + column * dim[1] * size,
                                                                     region + 1, bin);
        }
    }
}

static sg_error *build_roi_pool(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_cpu_restage_dense(&task->in[1], SG_FLOAT32, NULL);
    sg_cpu_restage_channels_last(task->in, sg_cpu_working_dtype(task));
    sg_cpu_restage_channels_last(task->out, task->in->dtype);
    sg_cpu_share(planner, task, pool_regions, task->out->shape.dim[0] * task->out->shape.dim[2]);
    task->implementation = "regions";
    return NULL;
}

const sg_cpu_kernel sg_cpu_roi_pool = {"roi pool", sg_cpu_offer_by_size, build_roi_pool};
