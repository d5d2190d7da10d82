#include "codegen/cpu/kernels/conv/parts.h"

enum { DEEP, DOWN, ACROSS, AXES };
/* With less dilation or more taps, the rectangles would be too thin to repay reading the weights. */
enum { LEAST_SPLIT_DILATION = 4, MOST_SPLIT_TAPS = 7, FEW_TAPS = 3 };

/* A part along one axis. */
typedef struct piece {
    sg_layer_axis axis;
    int64_t y_first, y_step, least_tap;
} piece;

typedef struct pieces {
    piece *at;
    int64_t count;
} pieces;

static sg_layer_axis *axis_of(const sg_layer *layer, int axis) {
    return (sg_layer_axis *)(axis == DEEP ? &layer->deep : axis == DOWN ? &layer->down : &layer->across);
}

/* ---- Transposed layers ---- */

/* Taps so far apart reach the same positions within a stride. */
static int64_t tap_period(const sg_layer_axis *axis) {
    int64_t period = 1;
    while (period * axis->dilation % axis->stride) period++;
    return period;
}

static int64_t tap_classes(const sg_layer_axis *axis) {
    return sg_min(tap_period(axis), axis->size);
}

static int64_t taps_in_class(const sg_layer_axis *axis, int64_t least_tap) {
    return sg_ceil_div(axis->size - least_tap, tap_period(axis));
}

/* A piece's first tap is the last of its class. */
static void find_phases(const sg_layer_axis *axis, pieces *list) {
    int64_t stride = axis->stride, period = tap_period(axis), classes = tap_classes(axis);
    list->count = sg_min(stride, axis->y_size);
    for (int64_t offset = 0; offset < list->count; offset++)
        list->at[offset] = (piece){{0, 1, period * axis->dilation / stride, 0, axis->x_size,
                                    sg_ceil_div(axis->y_size - offset, stride)},
                                   offset,
                                   stride};
    for (int64_t tap = 0; tap < classes; tap++) {
        int64_t offset = ((tap * axis->dilation - axis->pad) % stride + stride) % stride;
        if (offset >= list->count) continue;
        piece *p = &list->at[offset];
        p->least_tap = tap;
        p->axis.size = taps_in_class(axis, tap);
        p->axis.pad = ((tap + (p->axis.size - 1) * period) * axis->dilation - offset - axis->pad) / stride;
    }
}

/* One packing has the taps class by class, whatever the padding and however many parts there are results for.
 */
typedef struct class_weights {
    const float *panels;
    int64_t *offsets;
} class_weights;

static sg_error *hold_classes(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *whole,
                              class_weights *weights) {
    int64_t count = tap_classes(&whole->deep) * tap_classes(&whole->down) * tap_classes(&whole->across);
    sg_panel_source *sources = SG_NEW(planner->target.arena, sg_panel_source, count);
    weights->offsets = SG_NEW(planner->target.arena, int64_t, count + 1);
    if (!sources || !weights->offsets) return sg_out_of_memory();
    for (int64_t i = 0; i < count; i++) {
        sg_panel_source *s = &sources[i];
        *s = sg_layer_weights(whole);
        for (int64_t at = ACROSS, rest = i; at >= DEEP; at--) {
            const sg_layer_axis *axis = axis_of(whole, (int)at);
            int64_t least_tap = rest % tap_classes(axis);
            rest /= tap_classes(axis);
            s->count[at] = taps_in_class(axis, least_tap);
            s->first += (least_tap + (s->count[at] - 1) * tap_period(axis)) * s->stride[at];
            s->stride[at] *= -tap_period(axis);
        }
        weights->offsets[i + 1] = weights->offsets[i] + s->matrices * sg_panel_floats(s);
    }
    return sg_hold_layer_panels(planner, task, whole->node, 1, sources, count,
                                whole->lanewise ? NULL : &whole->narrow, &weights->panels);
}

static const float *weights_of_class(const sg_layer *whole, const class_weights *weights,
                                     const piece *const *chosen) {
    int64_t index = 0;
    for (int at = DEEP; at < AXES; at++)
        index = index * tap_classes(axis_of(whole, at)) + chosen[at]->least_tap;
    return weights->panels + weights->offsets[index];
}

/* ---- Dilated layers ---- */

/* The first position after this one whose window has other taps inside. Both ends of the range only fall. */
static int64_t end_of_stretch(const sg_layer_axis *axis, int64_t position) {
    sg_tap_range taps = sg_taps_inside(axis, position);
    int64_t end = axis->y_size;
    while (position + 1 < end) {
        int64_t middle = position + (end - position) / 2;
        sg_tap_range other = sg_taps_inside(axis, middle);
        *(other.first == taps.first && other.count == taps.count ? &position : &end) = middle;
    }
    return end;
}

/* False unless that saves an eighth of the products, or a copy that would take as long as they do. */
static bool find_stretches(const sg_layer *layer, const sg_layer_axis *axis, pieces *list) {
    bool saves_copy = layer->inputs == layer->groups && layer->outputs == layer->groups && layer->lanewise &&
                      axis->size <= FEW_TAPS;
    if (!saves_copy && (axis->dilation < LEAST_SPLIT_DILATION || axis->size > MOST_SPLIT_TAPS)) return false;
    int64_t products = 0;
    for (int64_t first = 0, end; first < axis->y_size; first = end) {
        end = end_of_stretch(axis, first);
        sg_tap_range taps = sg_taps_inside(axis, first);
        piece *p = &list->at[list->count++];
        *p = (piece){*axis, first, 1, taps.first};
        p->axis.size = taps.count;
        p->axis.pad -= first * axis->stride + taps.first * axis->dilation;
        p->axis.y_size = end - first;
        products += taps.count * (end - first);
    }
    return saves_copy || 8 * products <= 7 * axis->size * axis->y_size;
}

static sg_error *select_taps(sg_arena *arena, const sg_layer *whole, const piece *const *chosen,
                             sg_subconv *part) {
    int64_t height = part->layer.down.size, columns = part->layer.across.size,
            taps = sg_layer_taps(&part->layer);
    int64_t inputs = whole->inputs / whole->groups, *rows = SG_NEW(arena, int64_t, taps);
    if (!rows) return sg_out_of_memory();
    for (int64_t i = 0; i < taps; i++) {
        int64_t row =
            i / columns / height * whole->down.size + chosen[DOWN]->least_tap + i / columns % height;
        rows[i] = inputs * (row * whole->across.size + chosen[ACROSS]->least_tap + i % columns);
    }
    part->segment_rows = rows;
    return NULL;
}

/* ---- The whole ---- */

static sg_error *find_pieces(sg_arena *arena, const sg_layer *whole, int at, pieces *list) {
    const sg_layer_axis *axis = axis_of(whole, at);
    bool transposed = whole->kind == SG_LAYER_TRANSPOSED;
    *list = (pieces){SG_NEW(arena, piece, transposed ? axis->stride : 2 * MOST_SPLIT_TAPS + 1)};
    if (!list->at) return sg_out_of_memory();
    bool may_split = at != DEEP && whole->addend_input == SG_NO_INPUT;
    if (transposed) {
        find_phases(axis, list);
    } else if (!may_split || !find_stretches(whole, axis, list)) {
        *list->at = (piece){*axis, 0, 1};
        list->count = 1;
    }
    return NULL;
}

static sg_subconv join_pieces(const sg_layer *whole, sg_image_strides y, const piece *const *chosen) {
    sg_subconv part = {*whole};
    for (int at = DEEP; at < AXES; at++) *axis_of(&part.layer, at) = chosen[at]->axis;
    part.y_offset =
        chosen[DEEP]->y_first * y.plane + chosen[DOWN]->y_first * y.row + chosen[ACROSS]->y_first * y.pixel;
    part.y = (sg_image_strides){y.image, chosen[DOWN]->y_step * y.row, chosen[ACROSS]->y_step * y.pixel,
                                chosen[DEEP]->y_step * y.plane};
    if (whole->kind == SG_LAYER_TRANSPOSED)
        part.layer.plane_taps = part.layer.down.size * part.layer.across.size;
    return part;
}

sg_error *sg_split_layer(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *whole,
                         sg_image_strides y, sg_subconv **parts, int64_t *count) {
    sg_arena *arena = planner->target.arena;
    bool transposed = whole->kind == SG_LAYER_TRANSPOSED;
    sg_layer held = *whole;
    class_weights classes = {0};
    SG_TRY(transposed ? hold_classes(planner, task, &held, &classes)
                      : sg_layer_hold_weights(planner, task, &held));
    pieces lists[AXES];
    for (int at = DEEP; at < AXES; at++) SG_TRY(find_pieces(arena, whole, at, &lists[at]));
    *count = lists[DEEP].count * lists[DOWN].count * lists[ACROSS].count;
    *parts = SG_NEW(arena, sg_subconv, *count);
    if (!*parts) return sg_out_of_memory();
    for (int64_t i = 0; i < *count; i++) {
        const piece *chosen[AXES];
        for (int64_t at = ACROSS, rest = i; at >= DEEP; rest /= lists[at--].count)
            chosen[at] = &lists[at].at[rest % lists[at].count];
        sg_subconv *part = &(*parts)[i];
        *part = join_pieces(&held, y, chosen);
        if (transposed)
            part->layer.weights = weights_of_class(whole, &classes, chosen);
        else if (sg_layer_taps(&part->layer) < sg_layer_taps(whole))
            SG_TRY(select_taps(arena, whole, chosen, part));
    }
    return NULL;
}
