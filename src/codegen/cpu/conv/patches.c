#include "codegen/cpu/conv/patches.h"

#include <string.h>

/* The input positions under `count` adjacent windows. */
static int64_t span(const sg_layer_axis *axis, int64_t count) {
    return (count - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

static bool stays_inside(const sg_layer_axis *axis) {
    return axis->pad <= 0 && span(axis, axis->y_size) - axis->pad <= axis->x_size;
}

sg_image_strides sg_patches_input(sg_view *view, int64_t *channel_stride) {
    *channel_stride = 1;
    if (view->shape.dim[1] == 1 || view->dtype != SG_FLOAT32 || view->stride[1] == 1)
        return sg_layer_image(view, false);
    *channel_stride = view->stride[1];
    return (sg_image_strides){view->stride[0], view->stride[2], view->stride[3]};
}

sg_error *sg_patches_plan(const sg_cpu_planner *planner, const sg_layer *layer, sg_image_strides x,
                          int64_t x_channel, int64_t rows, sg_patches *patches) {
    const sg_layer_axis *down = &layer->down, *across = &layer->across;
    sg_patches p = {x, x_channel, x_channel != 1 || !stays_inside(down) || !stays_inside(across), x.row,
                    x.pixel};
    if (p.copies) {
        p.pixel = layer->inputs;
        p.row = span(across, across->y_size) * p.pixel;
    }
    /* The taps of a window's row are one run, if nothing lies between them. */
    int64_t runs = across->dilation == 1 && p.pixel == layer->inputs ? 1 : across->size;
    p.depth = across->size / runs * layer->inputs;
    p.segments = down->size * runs;
    int64_t *offsets = SG_NEW(planner->target.arena, int64_t, p.segments);
    if (!offsets) return sg_out_of_memory();
    for (int64_t i = 0; i < p.segments; i++)
        offsets[i] = i / runs * down->dilation * p.row + i % runs * across->dilation * p.pixel;
    p.segment_offsets = offsets;

    int64_t step_down = down->stride * p.row, step_across = across->stride * p.pixel, width = across->y_size;
    if (rows > 1 && step_down != width * step_across) {
        offsets = SG_NEW(planner->target.arena, int64_t, rows * width);
        if (!offsets) return sg_out_of_memory();
        for (int64_t i = 0; i < rows * width; i++)
            offsets[i] = i / width * step_down + i % width * step_across;
        p.row_offsets = offsets;
    }
    *patches = p;
    return NULL;
}

int64_t sg_patches_floats(const sg_layer *layer, const sg_patches *patches, int64_t rows) {
    return patches->copies ? span(&layer->down, rows) * patches->row : 0;
}

static void clear(float *floats, int64_t count) {
    memset(floats, 0, (size_t)count * sizeof *floats);
}

static void copy_band(const sg_simd *simd, const sg_layer *layer, const sg_patches *p, const float *image,
                      int64_t top, int64_t rows, float *to) {
    int64_t width = p->row / p->pixel, pad = layer->across.pad;
    int64_t begin = sg_min(sg_max(pad, 0), width), end = sg_min(layer->across.x_size + pad, width);
    for (int64_t row = top; row < top + rows; row++, to += p->row) {
        if (row < 0 || row >= layer->down.x_size || begin >= end) {
            clear(to, p->row);
            continue;
        }
        clear(to, begin * p->pixel);
        const float *from = image + row * p->x.row + (begin - pad) * p->x.pixel;
        simd->move(sizeof(float), &(sg_block){(char *)(to + begin * p->pixel), p->pixel, 1},
                   &(sg_block){(char *)from, p->x.pixel, p->x_channel}, end - begin, layer->inputs);
        clear(to + end * p->pixel, (width - end) * p->pixel);
    }
}

void sg_patches_stage(const sg_simd *simd, const sg_layer *layer, const sg_patches *patches,
                      const float *image, int64_t first_row, int64_t rows, float *scratch) {
    int64_t top = first_row * layer->down.stride - layer->down.pad;
    if (patches->copies) copy_band(simd, layer, patches, image, top, span(&layer->down, rows), scratch);
}

sg_packed_product sg_product_columns(sg_packed_product whole, int64_t column, int64_t most) {
    whole.n = sg_min(whole.n - column, most);
    whole.b += column * whole.segments * whole.depth;
    if (whole.finish.bias) whole.finish.bias += column;
    if (whole.finish.addend) whole.finish.addend += column;
    return whole;
}

sg_packed_product sg_patches_product(const sg_layer *layer, const sg_patches *patches, const float *image,
                                     int64_t first_row, int64_t rows, const float *scratch) {
    int64_t top = first_row * layer->down.stride - layer->down.pad;
    return (sg_packed_product){
        .m = rows * layer->across.y_size,
        .n = layer->outputs,
        .depth = patches->depth,
        .a = patches->copies ? scratch : image + top * patches->row - layer->across.pad * patches->pixel,
        .a_row = layer->across.stride * patches->pixel,
        .row_offsets = patches->row_offsets,
        .segments = patches->segments,
        .segment_offsets = patches->segment_offsets,
        .b = layer->weights,
        .finish = layer->finish,
    };
}
