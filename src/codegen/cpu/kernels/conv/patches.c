#include "codegen/cpu/kernels/conv/patches.h"

#include <string.h>

/* A group reads a little of each pixel, and those parts should not share cache sets. */
enum { SET_FLOATS = 128, LINE_FLOATS = 16 };

/* The input positions under `count` adjacent windows. */
static int64_t span(const sg_layer_axis *axis, int64_t count) {
    return (count - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

static bool stays_inside(const sg_layer_axis *axis) {
    return axis->pad <= 0 && span(axis, axis->y_size) - axis->pad <= axis->x_size;
}

sg_tap_range sg_positions_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    int64_t first = sg_min(sg_ceil_div(sg_max(-start, 0), step), count);
    int64_t end = sg_min(sg_ceil_div(sg_max(size - start, 0), step), count);
    return (sg_tap_range){first, sg_max(end - first, 0)};
}

sg_tap_range sg_taps_inside(const sg_layer_axis *axis, int64_t position) {
    return sg_positions_inside(position * axis->stride - axis->pad, axis->dilation, axis->size, axis->x_size);
}

sg_image_strides sg_patches_input(const sg_layer *layer, sg_view *view, int64_t *channel_stride) {
    *channel_stride = 1;
    if (layer->groups > 1 || layer->inputs == 1 || view->dtype != SG_FLOAT32 || view->stride[1] == 1)
        return sg_layer_image(view, false);
    *channel_stride = view->stride[1];
    return sg_layer_strides(view);
}

/* ---- Planning ---- */

static sg_strips strips_of(const sg_layer_axis *axis, int64_t windows) {
    int64_t whole = span(axis, windows);
    return whole / axis->size > windows ? (sg_strips){axis->size, windows, true} : (sg_strips){1, whole};
}

/* Lanewise, the copy has an image for each input of a group, whose channels are the groups. */
static void lay_out_copy(const sg_layer *layer, int64_t rows, sg_patches *p) {
    p->down = strips_of(&layer->down, rows);
    p->across = strips_of(&layer->across, layer->across.y_size);
    p->pixel = layer->lanewise ? layer->groups : layer->inputs;
    if (!layer->lanewise && layer->groups > 1 && p->pixel % SET_FLOATS == 0) p->pixel += LINE_FLOATS;
    p->row = sg_size_mul(p->across.count * p->across.length, p->pixel);
    p->plane = sg_size_mul(p->down.count * p->down.length, p->row);
    if (!layer->lanewise || layer->inputs == layer->groups) return;
    p->input = sg_size_add(p->plane, LINE_FLOATS);
    p->plane = sg_size_mul(p->input, layer->inputs / layer->groups);
}

/* In what the product reads: from one window to the next, and from one tap to the next. */
typedef struct steps {
    int64_t window, tap;
} steps;

static steps steps_of(const sg_layer_axis *axis, const sg_strips *strips, int64_t unit) {
    if (strips->by_tap) return (steps){unit, strips->length * unit};
    return (steps){axis->y_size > 1 ? axis->stride * unit : 0, axis->size > 1 ? axis->dilation * unit : 0};
}

/* Whether the taps along the axis follow each other like the `run` floats within one. The band plays no part,
 * so the threads have none in the order of a sum. */
static bool extends_run(const sg_layer_axis *axis, int64_t unit, int64_t run) {
    return axis->size == 1 || (axis->dilation == 1 && axis->stride <= axis->size && unit == run);
}

static sg_error *list_segments(sg_arena *arena, const sg_layer *layer, bool joins_taps, sg_patches *p) {
    const sg_layer_axis *down = &layer->down, *across = &layer->across;
    int64_t rows = down->size, columns = across->size;
    p->depth = layer->inputs / layer->groups;
    if (joins_taps && !layer->lanewise && extends_run(across, p->pixel, p->depth)) {
        p->depth *= columns;
        columns = 1;
        if (across->y_size == 1 && extends_run(down, p->row, p->depth)) {
            p->depth *= rows;
            rows = 1;
        }
    }
    p->plane_segments = rows * columns;
    int64_t *offsets = SG_NEW(arena, int64_t, p->planes * p->plane_segments);
    if (!offsets) return sg_out_of_memory();
    p->segment_offsets = offsets;
    int64_t tap_down = steps_of(down, &p->down, p->row).tap,
            tap_across = steps_of(across, &p->across, p->pixel).tap;
    for (int64_t plane = 0; plane < p->planes; plane++)
        for (int64_t i = 0; i < p->plane_segments; i++)
            *offsets++ = plane * (p->copies ? 1 : layer->deep.dilation) * p->plane + i / columns * tap_down +
                         i % columns * tap_across;
    return NULL;
}

static sg_error *list_patches(sg_arena *arena, const sg_layer *layer, int64_t rows, sg_patches *p) {
    int64_t down = steps_of(&layer->down, &p->down, p->row).window, width = layer->across.y_size;
    p->patch_step = width == 1 ? down : steps_of(&layer->across, &p->across, p->pixel).window;
    if (rows == 1 || down == width * p->patch_step) return NULL;
    int64_t *offsets = SG_NEW(arena, int64_t, rows * width);
    if (!offsets) return sg_out_of_memory();
    for (int64_t i = 0; i < rows * width; i++) offsets[i] = i / width * down + i % width * p->patch_step;
    p->row_offsets = offsets;
    return NULL;
}

sg_error *sg_patches_plan(const sg_cpu_planner *planner, const sg_layer *layer, sg_image_strides x,
                          int64_t x_channel, int64_t rows, bool joins_taps, sg_patches *patches) {
    bool regroups = x_channel != 1 || (layer->lanewise && layer->inputs > layer->groups);
    *patches = (sg_patches){
        .x = x,
        .x_channel = x_channel,
        .copies = regroups || !stays_inside(&layer->down) || !stays_inside(&layer->across),
        .plane = x.plane,
        .row = x.row,
        .pixel = x.pixel,
        .planes = sg_min(layer->deep.size, sg_ceil_div(layer->deep.x_size, layer->deep.dilation))};
    if (patches->copies) lay_out_copy(layer, rows, patches);
    if (sg_patches_floats(patches) < 0) return sg_cpu_scratch_too_large();
    SG_TRY(list_segments(planner->target.arena, layer, joins_taps, patches));
    return list_patches(planner->target.arena, layer, rows, patches);
}

int64_t sg_patches_floats(const sg_patches *patches) {
    return patches->copies ? sg_size_mul(patches->planes, patches->plane) : 0;
}

/* ---- Copying ---- */

typedef struct copier {
    const sg_simd *simd;
    const sg_layer *layer;
    const sg_patches *patches;
} copier;

static void clear_pixels(const copier *c, float *to, int64_t count) {
    int64_t images = c->layer->lanewise ? c->layer->inputs / c->layer->groups : 1;
    for (int64_t i = 0; count > 0 && i < images; i++)
        memset(to + i * c->patches->input, 0, (size_t)(count * c->patches->pixel) * sizeof *to);
}

static void copy_pixels(const copier *c, float *to, const float *from, int64_t step, int64_t count) {
    const sg_patches *p = c->patches;
    int64_t inputs = c->layer->inputs, groups = c->layer->groups;
    if (p->input == 0) {
        c->simd->move(sizeof(float), &(sg_block){(char *)to, p->pixel, 1},
                      &(sg_block){(char *)from, step, p->x_channel}, count, inputs);
        return;
    }
    for (int64_t at = 0, together = step == inputs ? count : 1; at < count; at += together)
        c->simd->move(sizeof(float), &(sg_block){(char *)(to + at * groups), p->input, 1},
                      &(sg_block){(char *)(from + at * step), 1, inputs / groups}, inputs / groups,
                      together * groups);
}

/* `length` positions of `line`, which has `size` of them, `unit` floats apart. */
static void copy_strip(const copier *c, float *to, const float *line, int64_t unit, int64_t size,
                       int64_t start, int64_t step, int64_t length) {
    sg_tap_range kept = sg_positions_inside(start, step, length, size);
    int64_t pixel = c->patches->pixel, end = kept.first + kept.count;
    clear_pixels(c, to, kept.first);
    if (kept.count > 0)
        copy_pixels(c, to + kept.first * pixel, line + (start + kept.first * step) * unit,
                    kept.count > 1 ? step * unit : unit, kept.count);
    clear_pixels(c, to + end * pixel, length - end);
}

static void copy_row(const copier *c, float *to, const float *row) {
    const sg_patches *p = c->patches;
    const sg_layer_axis *across = &c->layer->across;
    for (int64_t strip = 0; strip < p->across.count; strip++, to += p->across.length * p->pixel)
        copy_strip(c, to, row, p->x.pixel, across->x_size, strip * across->dilation - across->pad,
                   p->across.by_tap ? across->stride : 1, p->across.length);
}

static void copy_plane(const copier *c, float *to, const float *plane, const sg_band *band) {
    const sg_patches *p = c->patches;
    const sg_layer_axis *down = &c->layer->down;
    int64_t step = p->down.by_tap ? down->stride : 1,
            length = p->down.by_tap ? band->rows : span(down, band->rows);
    for (int64_t strip = 0; strip < p->down.count; strip++, to += p->down.length * p->row) {
        int64_t top = band->first.row * down->stride - down->pad + strip * down->dilation;
        if (p->row == p->pixel && c->layer->across.pad == 0) {
            copy_strip(c, to, plane, p->x.row, down->x_size, top, step, length);
            continue;
        }
        for (int64_t i = 0, row = top; i < length; i++, row += step)
            if (row < 0 || row >= down->x_size)
                clear_pixels(c, to + i * p->row, p->row / p->pixel);
            else
                copy_row(c, to + i * p->row, plane + row * p->x.row);
    }
}

static const float *plane_at(const sg_layer *layer, const sg_patches *p, const sg_band *band, int64_t tap) {
    const sg_layer_axis *deep = &layer->deep;
    int64_t plane = band->first.plane * deep->stride - deep->pad + tap * deep->dilation;
    return band->x + sg_row_offset(&p->x, (sg_row_place){band->first.image, plane});
}

void sg_patches_stage(const sg_simd *simd, const sg_layer *layer, const sg_patches *patches,
                      const sg_band *band) {
    sg_tap_range planes = sg_taps_inside(&layer->deep, band->first.plane);
    for (int64_t i = 0; patches->copies && i < planes.count; i++)
        copy_plane(&(copier){simd, layer, patches}, band->scratch + i * patches->plane,
                   plane_at(layer, patches, band, planes.first + i), band);
}

/* ---- Products ---- */

sg_packed_product sg_product_columns(sg_packed_product whole, int64_t column, int64_t most) {
    whole.n = sg_min(whole.n - column, most);
    whole.b += column * whole.b_rows;
    whole.finish = sg_finish_from(whole.finish, column);
    return whole;
}

sg_packed_product sg_patches_product(const sg_layer *layer, const sg_patches *patches, const sg_band *band) {
    sg_tap_range planes = sg_taps_inside(&layer->deep, band->first.plane);
    int64_t plane_rows = layer->plane_taps * (layer->inputs / layer->groups);
    const float *a = band->scratch;
    if (!patches->copies && planes.count > 0)
        a = plane_at(layer, patches, band, planes.first) - layer->across.pad * patches->pixel +
            (band->first.row * layer->down.stride - layer->down.pad) * patches->row;
    return (sg_packed_product){
        .m = band->rows * layer->across.y_size,
        .n = layer->lanewise ? layer->groups : layer->outputs / layer->groups,
        .depth = patches->depth,
        .a = a,
        .a_row = patches->patch_step,
        .row_offsets = patches->row_offsets,
        .segments = planes.count * patches->plane_segments,
        .segment_offsets = patches->segment_offsets,
        .b = layer->weights + planes.first * plane_rows * layer->panel_width,
        .b_rows = layer->pairs ? layer->paired.rows : layer->deep.size * plane_rows,
        .b_width = layer->panel_width,
        .finish = layer->finish,
    };
}
