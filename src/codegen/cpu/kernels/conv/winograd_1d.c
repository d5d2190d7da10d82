#include "codegen/cpu/kernels/conv/winograd_1d.h"

#include <float.h>
#include <string.h>

enum { TILE = SG_LINE_TILE, LINE_FLOATS = 16 };
enum {
    BAND_TILES = 144,
    LEAST_SPLIT_TILES = 48,
    MOST_SCRATCH_FLOATS = 4 << 20,
    MOST_BAND_PRODUCTS = 1 << 30
};
/* A ratio of energy, as in simd/layers/outliers.h. */
enum { MOST_PIXEL_TO_WINDOW = 1024 };

/* Tile t of a band has the results at rows t % dilation + dilation * (TILE * (t / dilation) + i). A spectrum
 * has an image for each point and each plane, whose rows are the tiles. */
struct sg_winograd_1d {
    int64_t pieces, points;
    sg_image_strides x;
    int64_t width, row, plane, point; /* of a spectrum: its padded width, and its strides */
    int64_t depth, plane_segments;
    const int64_t *segment_offsets, *row_offsets;
    const float *gains;
    int64_t energies_at, filter_at, sums_at,
        point_sums; /* in the scratch memory, which starts with the spectrum */
};

static int64_t tiles_of(const sg_layer_axis *down, int64_t rows) {
    int64_t block = TILE * down->dilation;
    return rows / block * down->dilation + sg_min(rows % block, down->dilation);
}

static int64_t first_row_of(const sg_layer_axis *down, int64_t tile) {
    return tile / down->dilation * TILE * down->dilation + tile % down->dilation;
}

/* With those that only the later pieces read. */
static int64_t transformed_tiles(const sg_winograd_1d *w, const sg_layer_axis *down, int64_t rows) {
    return tiles_of(down, rows) + (w->pieces - 1) * down->dilation;
}

/* The input rows that a band's tiles read. */
static int64_t rows_read(const sg_winograd_1d *w, const sg_layer_axis *down, int64_t rows) {
    return first_row_of(down, transformed_tiles(w, down, rows) - 1) + (w->points - 1) * down->dilation + 1;
}

/* ---- Outliers ---- */

/* The energies of one column of a tile's inputs are `step` apart. */
static bool is_even_tile(const sg_winograd_1d *w, int64_t taps, int64_t results, const float *energies,
                         int64_t step) {
    float largest = 0;
    for (int64_t i = 0; i < (w->pieces - 1) * TILE + w->points; i++)
        if (energies[i * step] > largest) largest = energies[i * step];
    for (int64_t i = 0; i < results; i++) {
        float window = 0;
        for (int64_t tap = 0; tap < taps && largest > window * MOST_PIXEL_TO_WINDOW; tap++)
            window += energies[(i + tap) * step];
        if (largest > window * MOST_PIXEL_TO_WINDOW) return false;
    }
    return true;
}

/* Each column of the image is tested by itself, which is stricter than testing whole windows. */
static bool is_even(const sg_cpu_call *call, const sg_subconv *part, const sg_band *band, const float *plane,
                    int64_t channel) {
    const sg_winograd_1d *w = part->winograd;
    const sg_layer_axis *down = &part->layer.down;
    int64_t width = part->layer.across.x_size, rows = rows_read(w, down, band->rows),
            top = band->first.row - down->pad;
    int64_t first = sg_min(sg_max(-top, 0), rows), end = sg_max(sg_min(down->x_size - top, rows), first);
    int64_t together = width == 1 ? end - first : 1;
    float *energies = band->scratch + w->energies_at, least = FLT_MAX, largest = 0;
    memset(energies, 0, (size_t)(first * width) * sizeof *energies);
    memset(energies + end * width, 0, (size_t)((rows - end) * width) * sizeof *energies);
    for (int64_t row = first; row < end; row += together)
        call->task->simd->layers->energies(energies + row * width, plane + (top + row) * w->x.row + channel,
                                           together * width, width == 1 ? w->x.row : w->x.pixel,
                                           w->gains + channel, part->layer.inputs / part->layer.groups);
    for (int64_t i = first * width; i < end * width; i++) {
        if (!(energies[i] <= FLT_MAX)) return false;
        least = energies[i] < least ? energies[i] : least;
        largest = energies[i] > largest ? energies[i] : largest;
    }
    for (int64_t tile = 0; tile < tiles_of(down, band->rows); tile++) {
        int64_t row = first_row_of(down, tile),
                results = sg_min(sg_ceil_div(band->rows - row, down->dilation), TILE);
        bool is_inside = row >= first && row + (results - 1) * down->dilation < end;
        for (int64_t i = 0; !(is_inside && largest <= least * MOST_PIXEL_TO_WINDOW) && i < width; i++)
            if (!is_even_tile(w, down->size, results, energies + row * width + i, down->dilation * width))
                return false;
    }
    return true;
}

/* ---- Running ---- */

static void transform_plane(const sg_cpu_call *call, const sg_subconv *part, const sg_band *band,
                            const float *plane, float *to) {
    const sg_winograd_1d *w = part->winograd;
    const sg_layer *layer = &part->layer;
    const sg_layer_axis *down = &layer->down;
    sg_tap_range columns = sg_positions_inside(-layer->across.pad, 1, w->width, layer->across.x_size);
    int64_t channels = layer->inputs, end = columns.first + columns.count;
    sg_line_tile s = {w->points,
                      .pixels = columns.count,
                      .channels = channels,
                      .x_line = down->dilation * w->x.row,
                      .x_pixel = w->x.pixel,
                      .y_line = w->point,
                      .y_pixel = channels};
    for (int64_t tile = 0; tile < transformed_tiles(w, down, band->rows); tile++, to += w->row) {
        int64_t top = band->first.row - down->pad + first_row_of(down, tile);
        sg_tap_range rows = {0, w->points};
        if (top < 0 || top + (w->points - 1) * down->dilation >= down->x_size)
            rows = sg_positions_inside(top, down->dilation, w->points, down->x_size);
        s.first = rows.first;
        s.end = rows.first + rows.count;
        s.x = plane;
        if (rows.count > 0 && columns.count > 0)
            s.x += (top + rows.first * down->dilation) * w->x.row +
                   (columns.first - layer->across.pad) * w->x.pixel;
        s.y = to + columns.first * channels;
        call->task->simd->layers->line_inputs(&s);
        for (int64_t p = 0; columns.count < w->width && p < w->points; p++) {
            memset(to + p * w->point, 0, (size_t)(columns.first * channels) * sizeof *to);
            memset(to + p * w->point + end * channels, 0, (size_t)((w->width - end) * channels) * sizeof *to);
        }
    }
}

bool sg_winograd_1d_stage(const sg_cpu_call *call, const sg_subconv *part, const sg_band *band) {
    const sg_layer *layer = &part->layer;
    const sg_layer_axis *deep = &layer->deep;
    sg_tap_range planes = sg_taps_inside(deep, band->first.plane);
    for (int64_t i = 0; i < planes.count; i++) {
        int64_t index = band->first.plane * deep->stride - deep->pad + (planes.first + i) * deep->dilation;
        const float *plane =
            band->x + sg_row_offset(&part->winograd->x, (sg_row_place){band->first.image, index});
        for (int64_t channel = 0; channel < layer->inputs; channel += layer->inputs / layer->groups)
            if (!is_even(call, part, band, plane, channel)) return false;
        transform_plane(call, part, band, plane, band->scratch + i * part->winograd->plane);
    }
    return planes.count > 0;
}

/* As in two dimensions, making the transformed filters is faster than reading them from memory. */
static const float *transform_filter(const sg_layer_loops *loops, const sg_subconv *part, const float *panel,
                                     int64_t planes, int64_t point, float *to) {
    const sg_winograd_1d *w = part->winograd;
    const sg_layer *layer = &part->layer;
    int64_t tap = layer->across.size * (layer->inputs / layer->groups) * layer->panel_width;
    const float *filter = to;
    for (int64_t plane = 0; plane < planes; plane++)
        for (int64_t piece = 0; piece < w->pieces; piece++, to += tap) {
            int64_t taps = piece + 1 < w->pieces ? TILE : layer->down.size - piece * TILE;
            const float *made = loops->line_filter(
                w->points, point, panel + (plane * layer->down.size + piece * TILE) * tap, taps, tap, to);
            if (planes * w->pieces == 1) return made;
            if (made != to) memcpy(to, made, (size_t)tap * sizeof *to);
        }
    return filter;
}

void sg_winograd_1d_multiply(const sg_cpu_call *call, const sg_subconv *part, const sg_band *band,
                             int64_t group, int64_t column, sg_finish finish, int64_t addend_line, float *y) {
    const sg_winograd_1d *w = part->winograd;
    const sg_layer_loops *loops = call->task->simd->layers;
    const sg_layer *layer = &part->layer;
    const sg_layer_axis *down = &layer->down;
    sg_tap_range planes = sg_taps_inside(&layer->deep, band->first.plane);
    int64_t inputs = layer->inputs / layer->groups, outputs = layer->outputs / layer->groups;
    int64_t tiles = tiles_of(down, band->rows), width = layer->across.y_size,
            panel_width = layer->panel_width;
    const float *panel =
        layer->weights +
        (group * sg_round_up(outputs, panel_width) + column) * sg_layer_taps(layer) * inputs +
        planes.first * layer->plane_taps * inputs * panel_width;
    float *filter = band->scratch + w->filter_at, *sums = band->scratch + w->sums_at;
    sg_packed_product p = {.m = tiles * width,
                           .n = sg_min(outputs - column, panel_width),
                           .depth = w->depth,
                           .row_offsets = w->row_offsets,
                           .segments = planes.count * w->plane_segments,
                           .segment_offsets = w->segment_offsets,
                           .b_width = panel_width,
                           .c_row = panel_width};
    for (int64_t point = 0; point < w->points; point++) {
        p.b = transform_filter(loops, part, panel, planes.count, point, filter);
        p.a = band->scratch + point * w->point + group * inputs;
        p.c = sums + point * w->point_sums;
        loops->multiply(&p);
    }
    finish = sg_finish_from(finish, group * outputs + column);
    const float *addend = finish.addend;
    sg_line_tile s = {w->points,     .pixels = width,
                      p.n,           .x_line = w->point_sums,
                      panel_width,   down->dilation * part->y.row,
                      part->y.pixel, down->dilation * addend_line};
    for (int64_t tile = 0, row = 0, phase = 0; tile < tiles; tile++, row++) {
        s.end = row + (TILE - 1) * down->dilation < band->rows
                    ? TILE
                    : sg_ceil_div(band->rows - row, down->dilation);
        s.x = sums + tile * width * panel_width;
        s.y = y + row * part->y.row + group * outputs + column;
        if (addend) finish.addend = addend + row * addend_line;
        loops->line_outputs(&s, &finish);
        if (++phase < down->dilation) continue;
        phase = 0;
        row += (TILE - 1) * down->dilation;
    }
}

/* ---- Planning ---- */

static void cut_filter(sg_winograd_1d *w, int64_t taps) {
    w->pieces = sg_ceil_div(taps - 1, TILE);
    w->points = TILE - 1 + (w->pieces == 1 ? taps : sg_max(taps - (w->pieces - 1) * TILE, TILE));
}

/* Each band transforms the filters again. An even number of them suits most numbers of threads. */
static int64_t band_rows_of(const sg_layer *layer) {
    int64_t block = TILE * layer->down.dilation, blocks = sg_ceil_div(layer->down.y_size, block);
    int64_t tiles = tiles_of(&layer->down, layer->down.y_size) * layer->across.y_size;
    int64_t bands = sg_ceil_div(tiles, BAND_TILES);
    if (layer->deep.y_size == 1 && tiles >= LEAST_SPLIT_TILES) bands = sg_round_up(bands, 2);
    return sg_min(sg_ceil_div(blocks, bands) * block, layer->down.y_size);
}

/* Compares the multiply-adds for one band. A small gain would not repay the bands that hold outliers. */
static bool pays(const sg_cpu_planner *planner, const sg_layer *layer, const sg_winograd_1d *w,
                 int64_t rows) {
    const sg_cpu_costs *costs = planner->costs;
    int64_t lanes = planner->target.simd->layers->lanes,
            planes = sg_min(layer->deep.size, layer->deep.x_size);
    int64_t group_inputs = layer->inputs / layer->groups;
    double inputs = (double)group_inputs, width = (double)layer->across.y_size;
    /* Very few outputs are computed as dot products, at about a third of the rate. */
    int64_t group_outputs = layer->outputs / layer->groups;
    double outputs = (double)(sg_min(sg_round_up(group_outputs, lanes), 3 * group_outputs) * layer->groups);
    double tap = (double)(planes * layer->across.size) * inputs * outputs, points = (double)w->points;
    double tiles = (double)tiles_of(&layer->down, rows),
           calls = costs->winograd_call * (1 + outputs / (double)layer->panel_width);
    double products =
        points * tap *
        (tiles * width * (double)w->pieces + costs->winograd_filter * (double)(layer->down.size + w->pieces));
    double transformed = (double)(transformed_tiles(w, &layer->down, rows) * w->width * planes *
                                  layer->groups * sg_round_up(group_inputs, lanes));
    double transforms =
        points * (costs->winograd_input * transformed + costs->winograd_output * tiles * width * outputs);
    transforms += costs->winograd_energy *
                  (double)(rows_read(w, &layer->down, rows) * layer->across.x_size * planes * layer->groups);
    return products <= MOST_BAND_PRODUCTS &&
           products + transforms + tiles * calls < 0.9 * tap * width * (double)(rows * layer->down.size);
}

static sg_error *list_offsets(sg_arena *arena, const sg_layer *layer, int64_t rows, sg_winograd_1d *w) {
    const sg_layer_axis *across = &layer->across;
    int64_t columns = layer->groups == 1 && across->dilation == 1 ? 1 : across->size;
    int64_t patches = tiles_of(&layer->down, rows) * across->y_size;
    w->depth = layer->inputs / layer->groups * (across->size / columns);
    w->plane_segments = w->pieces * columns;
    int64_t *segments = SG_NEW(arena, int64_t, layer->deep.size * w->plane_segments),
            *starts = SG_NEW(arena, int64_t, patches);
    if (!segments || !starts) return sg_out_of_memory();
    for (int64_t i = 0; i < layer->deep.size * w->plane_segments; i++)
        segments[i] = i / w->plane_segments * w->plane +
                      i % w->plane_segments / columns * layer->down.dilation * w->row +
                      i % columns * across->dilation * layer->inputs;
    for (int64_t i = 0; i < patches; i++)
        starts[i] = i / across->y_size * w->row + i % across->y_size * across->stride * layer->inputs;
    w->segment_offsets = segments;
    w->row_offsets = starts;
    return NULL;
}

static sg_error *find_gains(const sg_cpu_planner *planner, const sg_layer *layer, sg_winograd_1d *w) {
    float *gains = SG_NEW(planner->target.arena, float, layer->inputs);
    if (!gains) return sg_out_of_memory();
    int64_t inputs = layer->inputs / layer->groups, width = layer->panel_width;
    int64_t matrices = sg_layer_taps(layer) * sg_ceil_div(layer->outputs / layer->groups, width);
    for (int64_t group = 0; group < layer->groups; group++)
        planner->target.simd->layers->winograd_gains(layer->weights + group * matrices * inputs * width,
                                                     matrices, inputs, width, gains + group * inputs);
    w->gains = gains;
    return NULL;
}

/* Returns the size of the scratch memory. The gaps keep the points out of each other's cache sets. */
static int64_t lay_out(const sg_layer *layer, int64_t rows, sg_winograd_1d *w) {
    w->row = w->width * layer->inputs;
    w->plane = transformed_tiles(w, &layer->down, rows) * w->row;
    w->point = sg_round_up(layer->deep.size * w->plane, LINE_FLOATS) + LINE_FLOATS;
    w->point_sums = tiles_of(&layer->down, rows) * layer->across.y_size * layer->panel_width + LINE_FLOATS;
    w->filter_at = w->points * w->point;
    w->sums_at = w->filter_at + layer->deep.size * w->pieces * layer->across.size *
                                    (layer->inputs / layer->groups) * layer->panel_width;
    w->energies_at = w->sums_at + w->points * w->point_sums;
    return w->energies_at + rows_read(w, &layer->down, rows) * layer->across.x_size;
}

sg_error *sg_plan_winograd_1d(const sg_cpu_planner *planner, sg_subconv *part, sg_image_strides x,
                              int64_t *floats) {
    const sg_layer *layer = &part->layer;
    const sg_layer_axis *down = &layer->down, *across = &layer->across;
    if (planner->switched_off & SG_SWITCH_WINOGRAD || layer->lanewise || layer->narrow.loops ||
        part->segment_rows || sg_layer_taps(layer) == 0 || down->size < 2 || down->stride > 1 ||
        down->dilation > down->y_size)
        return NULL;
    sg_winograd_1d plan = {
        .x = x, .width = (across->y_size - 1) * across->stride + (across->size - 1) * across->dilation + 1};
    cut_filter(&plan, down->size);
    int64_t rows = band_rows_of(layer);
    double pixels = (double)sg_max(plan.width, across->x_size) * (double)rows_read(&plan, down, rows) *
                    (double)layer->deep.size;
    if (pixels * (double)layer->inputs > MOST_SCRATCH_FLOATS || !pays(planner, layer, &plan, rows))
        return NULL;
    *floats = sg_max(*floats, lay_out(layer, rows, &plan));
    SG_TRY(list_offsets(planner->target.arena, layer, rows, &plan));
    SG_TRY(find_gains(planner, layer, &plan));
    part->band_rows = rows;
    part->winograd = sg_arena_copy(planner->target.arena, &plan, 1, sizeof plan);
    return part->winograd ? NULL : sg_out_of_memory();
}
