/* Copies an integer layer's input into the form that the loops read, with its padding. */
#include <string.h>

#include "codegen/cpu/kernels/narrow/layer.h"

enum { DEEP, DOWN, ACROSS };

void sg_skip_staging(const sg_cpu_task *task, sg_int_layer *layer) {
    layer->staged = (sg_staged_image){.planes = 1,
                                      .channels = task->in->shape.dim[1],
                                      .image_stride = task->in->stride[0],
                                      .element_bytes = 1};
    for (int i = 0; i < SG_MAX_SPATIAL; i++) layer->staged.stride[i] = layer->axes[i].x_stride;
}

static void read_strides(const sg_view *x, sg_int_layer *layer) {
    for (int axis = 2; axis < x->shape.rank; axis++)
        layer->axes[SG_MAX_SPATIAL + axis - x->shape.rank].x_stride = x->stride[axis];
}

void sg_int_layer_wants_channels(sg_cpu_task *task, sg_int_layer *layer) {
    sg_view *x = task->in;
    if (x->shape.dim[1] > 1 && x->stride[1] != 1) sg_cpu_restage_channels_last(x, x->dtype);
    read_strides(x, layer);
}

sg_error *sg_plan_staging(sg_cpu_task *task, sg_int_layer *layer, const int64_t *size, bool by_plane) {
    sg_view *x = task->in;
    int64_t channels = x->shape.dim[1];
    if (by_plane && layer->axes[ACROSS].x_stride != 1) sg_cpu_restage_dense(x, x->dtype, NULL);
    if (!by_plane) sg_int_layer_wants_channels(task, layer);
    read_strides(x, layer);
    sg_staged_image *s = &layer->staged;
    *s = (sg_staged_image){true, by_plane ? channels : 1, by_plane ? 1 : channels,
                           .element_bytes = SG_WORD_BYTES / layer->loops->depth};
    int64_t bytes = s->channels * s->element_bytes;
    for (int i = ACROSS; i >= 0; i--) {
        s->size[i] = size[i];
        s->stride[i] = bytes;
        bytes = sg_size_mul(bytes, size[i]);
    }
    s->image_stride = bytes;
    return sg_size_mul(bytes, layer->images) < 0 ? sg_cpu_scratch_too_large() : NULL;
}

void sg_reserve_band(sg_cpu_task *task, sg_int_layer *layer, int64_t bytes) {
    sg_staged_image *s = &layer->staged;
    s->plane_stride = bytes = sg_size_add(bytes, SG_WORD_BYTES);
    s->space = sg_cpu_reserve_private(
        task, sg_size_add(sg_size_mul(bytes, s->planes), SG_NARROW_SLACK * s->element_bytes), 1);
}

/* `count` pixels of a row, from input position `first` on. `from` is NULL for a row in the padding. */
static void stage_row(const sg_int_layer *layer, char *to, const uint8_t *from, int64_t first, int64_t count,
                      uint8_t zero) {
    const sg_staged_image *s = &layer->staged;
    const sg_window_axis *across = &layer->axes[ACROSS];
    int64_t before = from ? sg_min(sg_max(-first, 0), count) : count;
    int64_t inside = sg_max(sg_min(first + count, across->x_size) - (first + before), 0),
            after = count - before - inside;
    if (before) layer->loops->fill(to, zero, before * s->channels);
    int64_t run = across->x_stride == s->channels ? inside : 1;
    for (int64_t i = before; from && i < before + inside; i += run)
        layer->loops->stage(to + i * s->stride[ACROSS], from + (first + i) * across->x_stride,
                            run * s->channels, layer->x_flip);
    if (after) layer->loops->fill(to + (count - after) * s->stride[ACROSS], zero, after * s->channels);
}

void sg_stage_band(const sg_cpu_call *call, const sg_int_layer *layer, sg_staged_band band, int thread) {
    const sg_staged_image *s = &layer->staged;
    const sg_window_axis *axes = layer->axes;
    const int64_t *stride = call->task->in->stride;
    uint8_t zero = sg_int_x_zero(call, layer, 0);
    for (int64_t row = band.begin / s->stride[DOWN], at = band.begin; at < band.end;
         at = ++row * s->stride[DOWN]) {
        int64_t slice = row / s->size[DOWN], h = row % s->size[DOWN] - axes[DOWN].pad,
                d = slice % s->size[DEEP] - axes[DEEP].pad;
        int64_t first = (at - row * s->stride[DOWN]) / s->stride[ACROSS];
        int64_t count = sg_min(s->size[ACROSS] - first, (band.end - at) / s->stride[ACROSS]);
        const uint8_t *from = NULL;
        if (h >= 0 && h < axes[DOWN].x_size && d >= 0 && d < axes[DEEP].x_size)
            from = (const uint8_t *)call->in[0] + slice / s->size[DEEP] * stride[0] +
                   d * axes[DEEP].x_stride + h * axes[DOWN].x_stride;
        for (int64_t plane = 0; plane < s->planes; plane++)
            stage_row(layer,
                      sg_cpu_space_at(call, s->space, thread) + plane * s->plane_stride + at - band.begin,
                      from ? from + plane * stride[1] : NULL, first - axes[ACROSS].pad, count, zero);
    }
    /* A patch's last word may reach past the band, where its weights are 0. */
    for (int64_t plane = 0; plane < s->planes; plane++)
        memset(sg_cpu_space_at(call, s->space, thread) + plane * s->plane_stride + band.end - band.begin, 0,
               SG_WORD_BYTES);
}
