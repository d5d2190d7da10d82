/* Winograd's convolution. A spectrum holds, for each point of the transform, a matrix of tiles by channels.
 *
 * The filters are stored as they are and transformed inside the L1 cache, just before they are multiplied.
 * Transformed filters are four times the size, and reading them from memory takes longer than making them. */
#ifndef SG_CODEGEN_CPU_SIMD_LAYERS_WINOGRAD_H
#define SG_CODEGEN_CPU_SIMD_LAYERS_WINOGRAD_H

#include "codegen/cpu/simd/layers/product.h"
#include "codegen/cpu/simd/layers/transforms.h"

enum {
    DEPTH = SG_WINOGRAD_DEPTH,
    WINOGRAD_VECTORS = 2,
    WINOGRAD_WIDTH = WINOGRAD_VECTORS * LANES,
    FILTER_FLOATS = 9 * WINOGRAD_WIDTH,                      /* of one input channel in a panel */
    POINT_FLOATS = DEPTH * WINOGRAD_WIDTH + SG_WINOGRAD_GAP, /* of the transformed filters at one point */
};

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

/* `corner` is the first of a whole square of pixels. */
INLINE void spread_vector(int tile, const float *corner, int64_t x_row, int64_t x_pixel, float *to,
                          int64_t point_stride) {
    vector half[MOST_POINTS][MOST_POINTS], line[MOST_POINTS], points[MOST_POINTS];
    for (int r = 0; r < tile + 2; r++) {
        UNROLLED for (int c = 0; c < tile + 2; c++) line[c] = load(corner + r * x_row + c * x_pixel);
        transform_inputs(tile, line, half[r]);
    }
    for (int c = 0; c < tile + 2; c++) {
        UNROLLED for (int r = 0; r < tile + 2; r++) line[r] = half[r][c];
        transform_inputs(tile, line, points);
        UNROLLED for (int r = 0; r < tile + 2; r++)
            store(to + (r * (tile + 2) + c) * point_stride, points[r]);
    }
}

INLINE void spread_tile(int tile, const sg_winograd *w, const float *x, tile_place place, float *to,
                        int64_t tiles) {
    int64_t top = place.down * tile - w->pad_top, left = place.across * tile - w->pad_left;
    int64_t first_row = sg_max(-top, 0), end_row = sg_min(w->x_height - top, tile + 2);
    int64_t first_column = sg_max(-left, 0), end_column = sg_min(w->x_width - left, tile + 2);
    bool inside = first_row + first_column == 0 && end_row + end_column == 2 * (tile + 2);
    int64_t corner = offset_of(&w->x, place.image, top, left), x_row = w->x.row, x_pixel = w->x.pixel;
    int64_t point_stride = tiles * DEPTH + SG_WINOGRAD_GAP, spectrum = sg_spectrum_floats(w, tiles, DEPTH);
    /* A tile at the border, or a vector that is not full, is first copied in among zeros. */
    vector padded[MOST_POINTS][MOST_POINTS];
    if (!inside || w->inputs % LANES)
        for (int r = 0; r < tile + 2; r++) {
            UNROLLED for (int c = 0; c < tile + 2; c++) padded[r][c] = splat(0);
        }
    for (int64_t k = 0; k < w->inputs; k += LANES) {
        int64_t count = w->inputs - k;
        bool copies = !inside || count < LANES;
        for (int64_t r = first_row; copies && r < end_row; r++)
            for (int64_t c = first_column; c < end_column; c++)
                padded[r][c] = load_up_to(x + (corner + r * x_row + c * x_pixel + k), count);
        spread_vector(tile, copies ? (const float *)padded : x + corner + k,
                      copies ? MOST_POINTS * LANES : x_row, copies ? LANES : x_pixel,
                      to + k / DEPTH * spectrum + k % DEPTH, point_stride);
    }
}

static void winograd_inputs(const sg_winograd *w, const float *x, const sg_tile_block *block, int64_t begin,
                            int64_t end) {
    tile_place place = place_of(w, block->first + begin);
    for (int64_t i = begin; i < end; i++, step_to_next_tile(w, &place)) {
        float *to = block->spectra + i * DEPTH;
        if (w->tile == 2)
            spread_tile(2, w, x, place, to, block->count);
        else
            spread_tile(4, w, x, place, to, block->count);
    }
}

/* ---- Products ---- */

/* The filters of `depth` input channels at one row of points. */
INLINE void transform_filter_row(int tile, int row, const float *filters, int64_t depth, float *to) {
    bool copies = row == 0 || row == tile + 1;
    float p = point_of(tile, (row - 1) / 2) * (row % 2 ? 1.F : -1.F);
    if (row == tile + 1) filters += 6 * WINOGRAD_WIDTH;
    for (int64_t k = 0; k < depth; k++) {
        UNROLLED for (int at = 0; at < WINOGRAD_WIDTH; at += LANES) {
            const float *from = filters + k * FILTER_FLOATS + at;
            vector taps[3], points[MOST_POINTS];
            UNROLLED for (int c = 0; c < 3; c++) taps[c] = load(from + c * WINOGRAD_WIDTH);
            if (!copies) {
                UNROLLED for (int c = 0; c < 3; c++) taps[c] +=
                    p * (load(from + (3 + c) * WINOGRAD_WIDTH) + p * load(from + (6 + c) * WINOGRAD_WIDTH));
            }
            transform_filter(tile, taps, points);
            UNROLLED for (int c = 0; c < tile + 2; c++)
                store(to + c * POINT_FLOATS + k * WINOGRAD_WIDTH + at, points[c]);
        }
    }
}

OUTLINE void transform_filters(int tile, int row, const float *filters, int64_t depth, float *to) {
    if (tile == 2)
        transform_filter_row(2, row, filters, depth, to);
    else
        transform_filter_row(4, row, filters, depth, to);
}

/* One row of points: for each, sums (+)= inputs filters. */
typedef struct point_row {
    const float *inputs, *filters;
    float *sums;
    int64_t points, tiles, depth;
    row_split split;
    bool adds;
    uintptr_t ahead; /* in the filters that come next */
    int ahead_lines; /* to fetch at each point */
} point_row;

INLINE void multiply_point_tile(int rows, const point_row *job, const float *inputs, const float *filters,
                                float *to) {
    const float *a[TILE_ROWS];
    tile_sums sums;
    UNROLLED for (int r = 0; r < rows; r++) {
        a[r] = inputs + r * DEPTH;
        UNROLLED for (int v = 0; v < WINOGRAD_VECTORS; v++) sums[r][v] = splat(0);
    }
    uintptr_t ahead = (uintptr_t)(inputs + 2 * TILE_ROWS * DEPTH);
    int64_t k = 0, depth = job->depth;
    for (; k + 4 <= depth; k += 4, ahead += 4 * rows * sizeof(float)) {
        prefetch_near(ahead);
        if (rows > 4) prefetch_near(ahead + LINE_BYTES);
        UNROLLED for (int i = 0; i < 4; i++)
            add_outer_product(rows, WINOGRAD_VECTORS, sums, a, k + i, filters + (k + i) * WINOGRAD_WIDTH);
    }
    for (; k < depth; k++)
        add_outer_product(rows, WINOGRAD_VECTORS, sums, a, k, filters + k * WINOGRAD_WIDTH);
    if (job->adds) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < WINOGRAD_VECTORS; v++) sums[r][v] +=
                load(to + r * WINOGRAD_WIDTH + v * LANES);
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < WINOGRAD_VECTORS; v++)
            store(to + r * WINOGRAD_WIDTH + v * LANES, sums[r][v]);
    }
}

INLINE void multiply_points(int rows, point_row *job) {
    const float *inputs = job->inputs;
    float *sums = job->sums;
    for (int64_t point = 0; point < job->points;
         point++, inputs += SG_WINOGRAD_GAP, sums += SG_WINOGRAD_GAP) {
        const float *filters = job->filters + point * POINT_FLOATS;
        for (int i = 0; i < job->ahead_lines; i++, job->ahead += LINE_BYTES) prefetch_far(job->ahead);
        int64_t i = 0;
        for (; rows < TILE_ROWS && i < job->split.longer;
             i++, inputs += (rows + 1) * DEPTH, sums += (rows + 1) * WINOGRAD_WIDTH)
            multiply_point_tile(rows + 1, job, inputs, filters, sums);
        for (; i < job->split.tiles; i++, inputs += rows * DEPTH, sums += rows * WINOGRAD_WIDTH)
            multiply_point_tile(rows, job, inputs, filters, sums);
    }
    job->inputs = inputs;
    job->sums = sums;
}

OUTLINE void multiply_point_row(point_row *job) {
    switch (job->split.rows) {
    case 1: multiply_points(1, job); break;
    case 2: multiply_points(2, job); break;
    case 3: multiply_points(3, job); break;
    case 4: multiply_points(4, job); break;
    case 5: multiply_points(5, job); break;
    default: multiply_points(6, job); break;
    }
}

static void multiply_spectra(const sg_winograd *w, const sg_tile_block *block, const float *filters,
                             float *sums) {
    _Alignas(LINE_BYTES) float transformed[MOST_POINTS * POINT_FLOATS];
    point_row job = {.inputs = block->spectra,
                     .filters = transformed,
                     .points = w->tile + 2,
                     .split = split_rows(block->count),
                     .ahead_lines =
                         (int)sg_ceil_div(DEPTH * FILTER_FLOATS / LINE_FLOATS, sg_winograd_points(w))};
    for (int64_t k = 0; k < w->inputs; k += DEPTH) {
        job.depth = sg_min(DEPTH, w->inputs - k);
        job.adds = k > 0;
        job.sums = sums;
        job.ahead = (uintptr_t)(filters + (k + job.depth) * FILTER_FLOATS);
        for (int row = 0; row < job.points; row++) {
            transform_filters(w->tile, row, filters + k * FILTER_FLOATS, job.depth, transformed);
            multiply_point_row(&job);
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
    bounds range;
} result_patch;

INLINE void gather_vector(int tile, const sg_winograd *w, const float *sums, int64_t point_stride,
                          const result_patch *patch) {
    vector half[MOST_POINTS][MOST_POINTS], points[MOST_POINTS], line[MOST_POINTS];
    for (int c = 0; c < tile + 2; c++) {
        UNROLLED for (int r = 0; r < tile + 2; r++) points[r] =
            load(sums + (r * (tile + 2) + c) * point_stride);
        transform_results(tile, points, line);
        UNROLLED for (int r = 0; r < tile; r++) half[r][c] = line[r];
    }
    int64_t y_pixel = w->y.pixel, addend_pixel = w->addend.pixel;
    for (int64_t r = 0; r < patch->rows; r++) {
        float *y = patch->y + r * w->y.row;
        const float *addend = patch->addend ? patch->addend + r * w->addend.row : NULL;
        transform_results(tile, half[r], line);
        UNROLLED for (int c = 0; c < tile; c++) {
            if (c >= patch->columns) break;
            vector result = line[c] + patch->bias;
            if (addend) result += load_up_to(addend + c * addend_pixel, patch->channels);
            store_up_to(y + c * y_pixel, clamp(patch->range, result), patch->channels);
        }
    }
}

INLINE void prefetch_patch(int tile, const float *image, const sg_image_strides *strides, tile_place place) {
    uintptr_t corner =
        (uintptr_t)image +
        sizeof(float) * (uintptr_t)offset_of(strides, place.image, place.down * tile, place.across * tile);
    for (int r = 0; r < tile; r++) {
        UNROLLED for (int c = 0; c < tile; c++) {
            UNROLLED for (int at = 0; at < WINOGRAD_WIDTH; at += LINE_FLOATS) prefetch_far(
                corner + sizeof(float) * (uintptr_t)(r * strides->row + c * strides->pixel + at));
        }
    }
}

INLINE void gather_tiles(int tile, const sg_winograd *w, const sg_tile_block *block, const float *sums,
                         int64_t column, const sg_finish *finish, float *y) {
    int64_t point_stride = block->count * WINOGRAD_WIDTH + SG_WINOGRAD_GAP;
    int64_t end = sg_min(column + WINOGRAD_WIDTH, w->outputs);
    result_patch patch = {.range = bounds_of(finish)};
    tile_place next = place_of(w, block->first);
    for (int64_t i = 0; i < block->count; i++, sums += WINOGRAD_WIDTH) {
        int64_t image = next.image, top = next.down * tile, left = next.across * tile;
        step_to_next_tile(w, &next);
        prefetch_patch(tile, y + column, &w->y, next);
        if (finish->addend && finish->addend != y)
            prefetch_patch(tile, finish->addend + column, &w->addend, next);
        patch.rows = sg_min(tile, w->y_height - top);
        patch.columns = sg_min(tile, w->y_width - left);
        for (int64_t at = column; at < end; at += LANES) {
            patch.channels = end - at;
            patch.bias = bias_at(finish, at, patch.channels);
            patch.y = y + offset_of(&w->y, image, top, left) + at;
            if (finish->addend) patch.addend = finish->addend + offset_of(&w->addend, image, top, left) + at;
            gather_vector(tile, w, sums + (at - column), point_stride, &patch);
        }
    }
}

static void winograd_outputs(const sg_winograd *w, const sg_tile_block *block, const float *weights,
                             int64_t panel, const sg_finish *finish, float *sums, float *y) {
    multiply_spectra(w, block, weights + panel * w->inputs * FILTER_FLOATS, sums);
    if (w->tile == 2)
        gather_tiles(2, w, block, sums, panel * WINOGRAD_WIDTH, finish, y);
    else
        gather_tiles(4, w, block, sums, panel * WINOGRAD_WIDTH, finish, y);
}

#endif
