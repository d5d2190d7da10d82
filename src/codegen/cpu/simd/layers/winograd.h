/* Winograd's convolution. A spectrum holds, for each point of the transform, a matrix of tiles by channels.
 *
 * The filters are stored as they are and transformed inside the L1 cache, just before they are multiplied.
 * Transformed filters are four times the size, and reading them from memory takes longer than making them. */
#pragma once

#include <string.h>

#include "codegen/cpu/simd/layers/outliers.h"
#include "codegen/cpu/simd/layers/packed_gemm.h"

enum {
    DEPTH = SG_WINOGRAD_DEPTH,
    WINOGRAD_VECTORS = 2,
    WINOGRAD_WIDTH = WINOGRAD_VECTORS * LANES,
    POINT_FLOATS = DEPTH * WINOGRAD_WIDTH + SG_WINOGRAD_GAP, /* of the transformed filters at one point */
    FILTER_ROW_FLOATS = MOST_FILTER_POINTS * POINT_FLOATS,
};

/* Calls an inline function with the form as a constant. */
#define WITH_FORM(form, function, ...) \
    do { \
        if ((form) == SG_WINOGRAD_2X2) \
            function(SG_WINOGRAD_2X2, __VA_ARGS__); \
        else if ((form) == SG_WINOGRAD_4X4) \
            function(SG_WINOGRAD_4X4, __VA_ARGS__); \
        else \
            function(SG_WINOGRAD_4X4_STRIDE_2, __VA_ARGS__); \
    } while (0)

typedef struct tile_place {
    int64_t image, down, across;
} tile_place;

INLINE tile_place place_of(const sg_winograd *w, int64_t tile) {
    int64_t row = tile / w->tiles_across;
    return (tile_place){row / w->tiles_down, row % w->tiles_down, tile % w->tiles_across};
}

INLINE void step_to_next_tile(const sg_winograd *w, tile_place *place) {
    if (++place->across < w->tiles_across) return;
    place->across = 0;
    if (++place->down < w->tiles_down) return;
    place->down = 0;
    place->image++;
}

INLINE int64_t offset_of(const sg_image_strides *strides, int64_t image, int64_t row, int64_t column) {
    return image * strides->image + row * strides->row + column * strides->pixel;
}

/* ---- Inputs ---- */

INLINE void spread_vector(sg_winograd_form form, bool whole, const input_patch *patch, int64_t k,
                          int64_t count, float *to, int64_t point_stride) {
    int side = sg_winograd_side(form);
    vector half[MOST_POINTS][MOST_POINTS], line[MOST_POINTS], points[MOST_POINTS];
    for (int r = 0; r < side; r++) {
        const float *x = patch->corner + r * patch->x_row + k;
        if (whole) {
            UNROLLED for (int c = 0; c < side; c++, x = opaque(x + patch->x_pixel)) line[c] = load(x);
        } else if (r < patch->first_row || r >= patch->end_row) {
            UNROLLED for (int c = 0; c < side; c++) line[c] = splat(0);
        } else if (count >= LANES) {
            UNROLLED for (int c = 0; c < side; c++, x = opaque(x + patch->x_pixel)) line[c] =
                c >= patch->first_column && c < patch->end_column ? load(x) : splat(0);
        } else {
            vector parts[MOST_POINTS] = {0};
            for (int64_t c = patch->first_column; c < patch->end_column; c++)
                parts[c] = load_part(x + c * patch->x_pixel, count);
            UNROLLED for (int c = 0; c < side; c++) line[c] = parts[c];
        }
        transform_inputs(form, line, half[r]);
    }
    for (int c = 0; c < side; c++) {
        UNROLLED for (int r = 0; r < side; r++) line[r] = half[r][c];
        transform_inputs(form, line, points);
        float *point = to + c * point_stride;
        UNROLLED for (int r = 0; r < side; r++, point = opaque(point + side * point_stride))
            store(point, points[r]);
    }
}

INLINE void prefetch_pixels(int rows, int columns, const float *corner, int64_t row, int64_t pixel) {
    for (int r = 0; r < rows; r++) {
        const float *at = corner + r * row;
        UNROLLED for (int c = 0; c < columns; c++, at = opaque(at + pixel)) prefetch_far((uintptr_t)at);
    }
}

INLINE int input_step(sg_winograd_form form) {
    return sg_winograd_tile(form) * sg_winograd_stride(form);
}

INLINE input_patch patch_at(sg_winograd_form form, const sg_winograd *w, const float *x, tile_place place) {
    int side = sg_winograd_side(form), step = input_step(form);
    int64_t top = place.down * step - w->pad_top, left = place.across * step - w->pad_left;
    return (input_patch){x + offset_of(&w->x, place.image, top, left),
                         w->x.row,
                         w->x.pixel,
                         sg_max(-top, 0),
                         sg_min(w->x_height - top, side),
                         sg_max(-left, 0),
                         sg_min(w->x_width - left, side)};
}

INLINE void spread_tile(sg_winograd_form form, const sg_winograd *w, const float *x, tile_place place,
                        float *to, int64_t tiles) {
    int side = sg_winograd_side(form), step = input_step(form);
    input_patch patch = patch_at(form, w, x, place);
    bool inside = patch.first_row + patch.first_column == 0 && patch.end_row + patch.end_column == 2 * side;
    int64_t point_stride = tiles * DEPTH + SG_WINOGRAD_GAP, spectrum = sg_spectrum_floats(w, tiles, DEPTH);
    for (int64_t k = 0, inputs = w->inputs; k < inputs; k += LANES) {
        /* The pixels that the next tile is the first to read. */
        if (k % LINE_FLOATS == 0)
            prefetch_pixels(step, step, patch.corner + (side - step) * patch.x_row + side * patch.x_pixel + k,
                            patch.x_row, patch.x_pixel);
        float *points = to + k / DEPTH * spectrum + k % DEPTH;
        if (inside && inputs - k >= LANES)
            spread_vector(form, true, &patch, k, LANES, points, point_stride);
        else
            spread_vector(form, false, &patch, k, inputs - k, points, point_stride);
    }
}

/* The test by the definition. */
OUTLINE bool is_even_tile(const sg_winograd *w, const float *x, tile_place place) {
    int tile = sg_winograd_tile(w->form);
    return is_even(w, patch_at(w->form, w, x, place), sg_min(tile, w->y_height - place.down * tile),
                   sg_min(tile, w->y_width - place.across * tile));
}

/* Whether along one axis, each window of the tiles from `first` to `last` holds a pixel of the image. */
INLINE bool windows_hold_pixels(sg_winograd_form form, int64_t first, int64_t last, int64_t pad,
                                int64_t x_size, int64_t y_size) {
    int64_t last_result = sg_min((last + 1) * sg_winograd_tile(form), y_size) - 1;
    return pad - first * input_step(form) < 3 && last_result * sg_winograd_stride(form) - pad < x_size;
}

/* Tests `count` tiles of one row, from `place` on. A loop of its own has few addresses to work out, and lets
 * the tiles' sums overlap. */
INLINE void mark_tiles(sg_winograd_form form, const sg_winograd *w, const float *x, tile_place place,
                       const sg_tile_block *block, int64_t first, int64_t count) {
    int side = sg_winograd_side(form), step = input_step(form);
    bool all_even = windows_hold_pixels(form, place.down, place.down, w->pad_top, w->x_height, w->y_height) &&
                    windows_hold_pixels(form, place.across, place.across + count - 1, w->pad_left, w->x_width,
                                        w->y_width);
    bool *uneven = block->uneven + first;
    if (all_even) {
        int64_t top = place.down * step - w->pad_top;
        tile_row row = {.left = place.across * step - w->pad_left,
                        .points = block->spectra + first * DEPTH,
                        .point_stride = block->count * DEPTH + SG_WINOGRAD_GAP,
                        .spectrum = sg_spectrum_floats(w, block->count, DEPTH)};
        for (int i = 0; i < 2; i++)
            row.pixels[i] =
                x + offset_of(&w->x, place.image, within(top + (i ? side - 3 : 2), w->x_height), 0);
        all_even = w->inputs % LANES ? are_plainly_even(form, false, w, &row, count, uneven)
                                     : are_plainly_even(form, true, w, &row, count, uneven);
    } else {
        memset(uneven, true, (size_t)count);
    }
    for (int64_t i = 0; !all_even && i < count; i++, place.across++)
        uneven[i] = uneven[i] && !is_even_tile(w, x, place);
}

OUTLINE void mark_uneven_tiles(const sg_winograd *w, const float *x, tile_place place,
                               const sg_tile_block *block, int64_t first, int64_t count) {
    WITH_FORM(w->form, mark_tiles, w, x, place, block, first, count);
}

/* Tiles are tested a few at a time, while their points are still in the cache. */
static void winograd_inputs(const sg_winograd *w, const float *x, const sg_tile_block *block, int64_t begin,
                            int64_t end) {
    enum { TESTED_CHANNELS = 384 };
    int64_t most = sg_ceil_div(TESTED_CHANNELS, w->inputs);
    for (tile_place place = place_of(w, block->first + begin); begin < end;) {
        tile_place start = place;
        int64_t count = sg_min(sg_min(end - begin, most), w->tiles_across - place.across);
        for (int64_t i = begin; i < begin + count; i++, step_to_next_tile(w, &place))
            WITH_FORM(w->form, spread_tile, w, x, place, block->spectra + i * DEPTH, block->count);
        mark_uneven_tiles(w, x, start, block, begin, count);
        begin += count;
    }
}

/* ---- Products ---- */

/* `depth` input channels of a panel. */
typedef struct filter_chunk {
    const float *first;
    int64_t tap_stride, depth;
    int width; /* the last outputs may need only one vector */
} filter_chunk;

INLINE void store_filter_points(sg_winograd_form form, const vector taps[3], float *to) {
    vector points[MOST_FILTER_POINTS];
    transform_filter(form, taps, points);
    UNROLLED for (int c = 0; c < sg_winograd_tile(form) + 2; c++) store(to + c * POINT_FLOATS, points[c]);
}

/* At the row of points that is one row of taps. */
INLINE void transform_tap_row(sg_winograd_form form, const float *row, filter_chunk chunk, float *to) {
    int64_t tap = chunk.tap_stride;
    for (float *end = to + chunk.depth * WINOGRAD_WIDTH; to < end;
         to += WINOGRAD_WIDTH, row = opaque(row + PANEL_WIDTH)) {
        UNROLLED for (int at = 0; at < WINOGRAD_WIDTH; at += LANES) if (at < chunk.width) store_filter_points(
            form, (vector[]){load(row + at), load(row + tap + at), load(row + 2 * tap + at)}, to + at);
    }
}

/* At the rows of points +p and -p. */
INLINE void transform_pair_of_rows(sg_winograd_form form, float p, filter_chunk chunk, float *to) {
    bool strided = form == SG_WINOGRAD_4X4_STRIDE_2;
    int64_t tap = chunk.tap_stride;
    const float *top = chunk.first, *middle = top + 3 * tap, *bottom = top + 6 * tap;
    for (float *end = to + chunk.depth * WINOGRAD_WIDTH; to < end; to += WINOGRAD_WIDTH) {
        UNROLLED for (int at = 0; at < WINOGRAD_WIDTH; at += LANES) {
            if (at >= chunk.width) break;
            vector plus[3], minus[3];
            UNROLLED for (int c = 0; c < 3; c++) {
                vector even = load(top + c * tap + at),
                       odd = load((strided ? bottom : middle) + c * tap + at);
                if (!strided) even += p * p * load(bottom + c * tap + at);
                plus[c] = even + p * odd;
                minus[c] = even - p * odd;
            }
            store_filter_points(form, plus, to + at);
            store_filter_points(form, minus, to + FILTER_ROW_FLOATS + at);
        }
        top = opaque(top + PANEL_WIDTH);
        middle = opaque(middle + PANEL_WIDTH);
        bottom = opaque(bottom + PANEL_WIDTH);
    }
}

INLINE void transform_filters_of(sg_winograd_form form, int row, filter_chunk chunk, float *to) {
    int tile = sg_winograd_tile(form), tap_row = row == 0 ? 0 : form == SG_WINOGRAD_4X4_STRIDE_2 ? 1 : 2;
    if (row > 0 && row <= tile)
        transform_pair_of_rows(form, point_of(tile, row / 2), chunk, to);
    else
        transform_tap_row(form, chunk.first + 3 * tap_row * chunk.tap_stride, chunk, to);
}

OUTLINE void transform_filters(sg_winograd_form form, int row, const filter_chunk *chunk, float *to) {
    WITH_FORM(form, transform_filters_of, row, *chunk, to);
}

/* One row of points: for each, sums (+)= inputs filters. */
typedef struct point_row {
    const float *inputs, *filters;
    float *sums;
    int64_t points, depth;
    row_split split;
    bool adds;
    /* The chunk of filters that comes next, and how many of its rows are fetched: so far, and at each point.
     */
    const float *ahead;
    int64_t tap_stride;
    unsigned fetched, fetch_count;
} point_row;

INLINE void multiply_point_tile(int rows, int vectors, const point_row *job, const float *inputs,
                                const float *filters, float *to) {
    const float *a[TILE_ROWS];
    tile_sums sums;
    UNROLLED for (int r = 0; r < rows; r++) {
        a[r] = inputs + r * DEPTH;
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    }
    uintptr_t ahead = (uintptr_t)(inputs + 2 * TILE_ROWS * DEPTH);
    int64_t k = 0, depth = job->depth;
    for (; k + 4 <= depth; k += 4, ahead += 4 * rows * sizeof(float)) {
        prefetch_near(ahead);
        if (rows > 4) prefetch_near(ahead + LINE_BYTES);
        UNROLLED for (int i = 0; i < 4; i++)
            add_outer_product(rows, vectors, sums, a, k + i, filters + (k + i) * WINOGRAD_WIDTH);
    }
    for (; k < depth; k++) add_outer_product(rows, vectors, sums, a, k, filters + k * WINOGRAD_WIDTH);
    if (job->adds) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] +=
                load(to + r * WINOGRAD_WIDTH + v * LANES);
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) store(to + r * WINOGRAD_WIDTH + v * LANES, sums[r][v]);
    }
}

INLINE void fetch_filters(point_row *job) {
    enum { AT_ONCE = 4 };
    unsigned at = job->fetched, end = (unsigned)sg_min(at + job->fetch_count, 9 * DEPTH);
    for (; at < end; at += AT_ONCE) {
        const float *first = job->ahead + at / DEPTH * job->tap_stride + at % DEPTH * PANEL_WIDTH;
        UNROLLED for (int i = 0; i < AT_ONCE; i++) {
            UNROLLED for (int j = 0; j < WINOGRAD_WIDTH; j += LINE_FLOATS)
                prefetch_far((uintptr_t)(first + i * PANEL_WIDTH + j));
        }
    }
    job->fetched = at;
}

INLINE void multiply_points(int rows, int vectors, point_row *job) {
    const float *inputs = job->inputs;
    float *sums = job->sums;
    for (int64_t point = 0; point < job->points;
         point++, inputs += SG_WINOGRAD_GAP, sums += SG_WINOGRAD_GAP) {
        const float *filters = job->filters + sg_min(point, MOST_FILTER_POINTS - 1) * POINT_FLOATS;
        fetch_filters(job);
        int64_t i = 0;
        for (; rows < TILE_ROWS && i < job->split.longer;
             i++, inputs += (rows + 1) * DEPTH, sums += (rows + 1) * WINOGRAD_WIDTH)
            multiply_point_tile(rows + 1, vectors, job, inputs, filters, sums);
        for (; i < job->split.tiles; i++, inputs += rows * DEPTH, sums += rows * WINOGRAD_WIDTH)
            multiply_point_tile(rows, vectors, job, inputs, filters, sums);
    }
    job->inputs = inputs;
    job->sums = sums;
}

INLINE void multiply_points_of(int vectors, point_row *job) {
    switch (job->split.rows) {
    case 1: multiply_points(1, vectors, job); break;
    case 2: multiply_points(2, vectors, job); break;
    case 3: multiply_points(3, vectors, job); break;
    case 4: multiply_points(4, vectors, job); break;
    case 5: multiply_points(5, vectors, job); break;
    default: multiply_points(6, vectors, job); break;
    }
}

OUTLINE void multiply_point_row(point_row *job, int width) {
    if (width == LANES)
        multiply_points_of(1, job);
    else
        multiply_points_of(WINOGRAD_VECTORS, job);
}

/* From the filters of these columns to those of the next. */
static int64_t to_next_filters(const sg_winograd *w, int64_t column) {
    return WINOGRAD_WIDTH + ((column + WINOGRAD_WIDTH) % PANEL_WIDTH ? 0 : (9 * w->inputs - 1) * PANEL_WIDTH);
}

static void multiply_spectra(const sg_winograd *w, const sg_tile_block *block, const float *weights,
                             int64_t column, float *sums) {
    _Alignas(LINE_BYTES) float transformed[2 * FILTER_ROW_FLOATS];
    int side = sg_winograd_side(w->form);
    filter_chunk chunk = {weights, w->inputs * PANEL_WIDTH,
                          .width = w->outputs - column > LANES ? WINOGRAD_WIDTH : LANES};
    point_row job = {.inputs = block->spectra,
                     .filters = transformed,
                     .points = side,
                     .split = split_rows(block->count),
                     .tap_stride = chunk.tap_stride,
                     .fetch_count = (unsigned)sg_ceil_div(9 * DEPTH, side * side)};
    for (int64_t k = 0; k < w->inputs; k += DEPTH, chunk.first = job.ahead) {
        job.depth = chunk.depth = sg_min(DEPTH, w->inputs - k);
        job.adds = k > 0;
        job.sums = sums;
        job.ahead =
            k + DEPTH < w->inputs ? chunk.first + DEPTH * PANEL_WIDTH : weights + to_next_filters(w, column);
        job.fetched = 0;
        for (int row = 0; row < side; row++) {
            bool second_of_pair = row % 2 == 0 && row > 0 && row <= sg_winograd_tile(w->form);
            job.filters = transformed + second_of_pair * FILTER_ROW_FLOATS;
            if (row < MOST_FILTER_POINTS && !second_of_pair)
                transform_filters(w->form, row, &chunk, transformed);
            multiply_point_row(&job, chunk.width);
        }
    }
}

/* ---- Results ---- */

/* The part of one tile's results that lies inside the image, for one vector of channels. */
typedef struct result_patch {
    float *y;
    const float *addend;
    int64_t rows, columns, channels;
    vector bias;
    activation end;
} result_patch;

INLINE void gather_vector(sg_winograd_form form, bool whole, const sg_winograd *w, const float *sums,
                          int64_t point_stride, const result_patch *patch) {
    int side = sg_winograd_side(form), tile = sg_winograd_tile(form);
    vector half[MOST_POINTS][MOST_POINTS], points[MOST_POINTS], line[MOST_POINTS];
    for (int c = 0; c < side; c++) {
        const float *point = sums + c * point_stride;
        UNROLLED for (int r = 0; r < side; r++, point = opaque(point + side * point_stride)) points[r] =
            load(point);
        transform_results(form, points, line);
        UNROLLED for (int r = 0; r < tile; r++) half[r][c] = line[r];
    }
    int64_t y_pixel = w->y.pixel, addend_pixel = w->addend.pixel, channels = whole ? LANES : patch->channels;
    for (int64_t r = 0; r < patch->rows; r++) {
        float *y = patch->y + r * w->y.row;
        const float *addend = patch->addend ? patch->addend + r * w->addend.row : NULL;
        transform_results(form, half[r], line);
        UNROLLED for (int c = 0; c < tile; c++) {
            if (c >= patch->columns) break;
            vector result = line[c] + patch->bias;
            if (addend) result += load_up_to(addend + c * addend_pixel, channels);
            store_up_to(y + c * y_pixel, activate(&patch->end, result), channels);
        }
    }
}

INLINE void prefetch_results(int tile, const float *image, const sg_image_strides *strides,
                             tile_place place) {
    const float *corner = image + offset_of(strides, place.image, place.down * tile, place.across * tile);
    UNROLLED for (int at = 0; at < WINOGRAD_WIDTH; at += LINE_FLOATS)
        prefetch_pixels(tile, tile, corner + at, strides->row, strides->pixel);
}

INLINE void gather_tiles(sg_winograd_form form, const sg_winograd *w, const sg_tile_block *block,
                         const float *sums, int64_t column, const sg_finish *finish, float *y) {
    int tile = sg_winograd_tile(form);
    int64_t point_stride = block->count * WINOGRAD_WIDTH + SG_WINOGRAD_GAP;
    int64_t end = sg_min(column + WINOGRAD_WIDTH, w->outputs);
    result_patch patch = {.end = activation_at(finish, column, end - column)};
    tile_place place = place_of(w, block->first), ahead = place_of(w, block->first + 2);
    for (int64_t i = 0; i < block->count; i++, sums += WINOGRAD_WIDTH) {
        int64_t image = place.image, top = place.down * tile, left = place.across * tile;
        prefetch_results(tile, y + column, &w->y, ahead);
        if (finish->addend && finish->addend != y)
            prefetch_results(tile, finish->addend + column, &w->addend, ahead);
        step_to_next_tile(w, &place);
        step_to_next_tile(w, &ahead);
        if (block->uneven[i]) continue;
        patch.rows = sg_min(tile, w->y_height - top);
        patch.columns = sg_min(tile, w->y_width - left);
        for (int64_t at = column; at < end; at += LANES) {
            patch.channels = end - at;
            patch.bias = bias_at(finish, at, patch.channels);
            patch.end.slope = slope_at(finish, at, patch.channels);
            patch.y = y + offset_of(&w->y, image, top, left) + at;
            if (finish->addend) patch.addend = finish->addend + offset_of(&w->addend, image, top, left) + at;
            if (patch.channels >= LANES)
                gather_vector(form, true, w, sums + (at - column), point_stride, &patch);
            else
                gather_vector(form, false, w, sums + (at - column), point_stride, &patch);
        }
        for (int64_t r = 0; finish->swish.gate && r < patch.rows; r++)
            apply_swish(&finish->swish, y + offset_of(&w->y, image, top + r, left) + column, patch.columns,
                        w->y.pixel, end - column);
    }
}

static void winograd_outputs(const sg_winograd *w, const sg_tile_block *block, const float *weights,
                             int64_t column, const sg_finish *finish, float *sums, float *y) {
    multiply_spectra(w, block, weights, column, sums);
    WITH_FORM(w->form, gather_tiles, w, block, sums, column, finish, y);
}
