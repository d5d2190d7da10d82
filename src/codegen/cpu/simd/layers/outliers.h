/* Finds the tiles that Winograd's transforms would spoil.
 *
 * The transforms mix all the pixels of a tile, so each result gets a rounding error in proportion to the
 * tile's largest pixel, even where its own window lacks that pixel. A tile is even if no pixel is much larger
 * than any of its windows, and nothing in it is NaN or near overflow. The measure is energy: the sum of
 * squares over the channels, each multiplied by its gain, which is the size of its weights. */
#pragma once

#include <float.h>

#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/layers/tiles.h"
#include "codegen/cpu/simd/layers/transforms.h"

/* Ratios of energy. Either lets a pixel be about 100 times as large as the others, which then have a relative
 * error of 1e-5. On even noise, the points that the quick test reads have 370 times a pixel's energy. */
enum { MOST_PIXEL_TO_WINDOW = 1024, MOST_POINTS_TO_PIXEL = 4096 };

/* The pixels of a tile that lie inside the image. */
typedef struct input_patch {
    const float *corner; /* may lie outside */
    int64_t x_row, x_pixel;
    int64_t first_row, end_row, first_column, end_column;
} input_patch;

INLINE float sum_of_lanes(vector x) {
    float totals[4];
    store_four_totals(totals, (vector[]){x, x, x, x});
    return totals[0];
}

/* The gains are scaled so that an energy overflows before any transform or product does, and underflows only
 * for inputs below 1e-28. */
static void winograd_gains(const float *weights, int64_t matrices, int64_t inputs, int64_t width,
                           float *gains) {
    float largest = FLT_MIN;
    for (int64_t first = 0; first < inputs; first += SG_WINOGRAD_DEPTH) {
        vector sums[SG_WINOGRAD_DEPTH] = {0};
        int64_t depth = sg_min(SG_WINOGRAD_DEPTH, inputs - first);
        for (int64_t matrix = 0; matrix < matrices; matrix++)
            for (int64_t k = 0; k < depth; k++) {
                const float *row = weights + (matrix * inputs + first + k) * width;
                for (int64_t at = 0; at < width; at += LANES)
                    sums[k] += (vector)((lane_mask)load(row + at) & INT32_MAX);
            }
        for (int64_t k = 0; k < depth; k++) {
            float gain = gains[first + k] = sum_of_lanes(sums[k]);
            if (gain > largest) largest = gain;
        }
    }
    for (int64_t k = 0; k < inputs; k++)
        gains[k] = gains[k] <= 0x1p60F ? gains[k] / largest * 0x1p30F + 0x1p-50F : __builtin_inff();
}

INLINE vector add_energy(vector energy, vector gain, vector x) {
    x *= gain;
    return energy + x * x;
}

static void energies(float *to, const float *x, int64_t count, int64_t pixel, const float *gains,
                     int64_t channels) {
    for (int64_t first = 0; first < count; first += 4) {
        vector sums[4] = {0};
        for (int64_t k = 0; k < channels; k += LANES) {
            vector gain = load_up_to(gains + k, channels - k);
            UNROLLED for (int i = 0; i < 4; i++) sums[i] = add_energy(
                sums[i], gain, load_up_to(x + sg_min(first + i, count - 1) * pixel + k, channels - k));
        }
        float totals[4];
        store_four_totals(first + 4 <= count ? to + first : totals, sums);
        for (int64_t i = first; first + 4 > count && i < count; i++) to[i] = totals[i - first];
    }
}

/* Adjacent tiles of one row, as the quick test reads them. */
typedef struct tile_row {
    const float *pixels[2]; /* the two rows of the image that it reads */
    int64_t left;           /* the first tile's first column, which may lie outside */
    const float *points;
    int64_t point_stride, spectrum;
} tile_row;

INLINE int64_t within(int64_t position, int64_t size) {
    return sg_min(sg_max(position, 0), size - 1);
}

/* Each margin must be finite and not negative. Adding one to the exponent of an infinity or a NaN carries
 * into the sign bit. */
INLINE bool totals_are_margins(const vector x[4]) {
    union {
        float values[4];
        uint64_t pairs[2];
    } margins;
    store_four_totals(margins.values, x);
    const uint64_t signs = 0x8000000080000000U, exponent_units = 0x0080000000800000U;
    uint64_t first = margins.pairs[0], second = margins.pairs[1];
    return ((first | second | (first + exponent_units) | (second + exponent_units)) & signs) == 0;
}

/* The quick test, for tiles with no window wholly in the padding. Every window holds one of four pixels, so
 * those bound the windows from below. Every pixel that reaches other windows than its own has a share in the
 * row or the column of point 1, so those bound the pixels from above. Marks the tiles that remain in doubt.
 */
INLINE bool are_plainly_even(sg_winograd_form form, bool whole, const sg_winograd *w, const tile_row *row,
                             int64_t count, bool *restrict doubts) {
    int side = sg_winograd_side(form), step = sg_winograd_tile(form) * sg_winograd_stride(form);
    int64_t left = row->left, point_stride = row->point_stride;
    bool all_even = true;
    for (int64_t tile = 0; tile < count; tile++, left += step) {
        int64_t columns[2] = {within(left + 2, w->x_width) * w->x.pixel,
                              within(left + side - 3, w->x_width) * w->x.pixel};
        const float *point = row->points + tile * SG_WINOGRAD_DEPTH;
        vector low[4] = {0}, high = {0};
        for (int64_t k = 0; k < w->inputs; k += LANES, point += LANES) {
            if (k > 0 && k % SG_WINOGRAD_DEPTH == 0) point += row->spectrum - SG_WINOGRAD_DEPTH;
            vector gain = load(w->gains + k), energy = {0};
            UNROLLED for (int i = 0; i < 4; i++) low[i] = add_energy(
                low[i], gain,
                load_up_to(row->pixels[i / 2] + columns[i % 2] + k, whole ? LANES : w->inputs - k));
            UNROLLED for (int i = 0; i < side; i++) {
                if (i > 1 && i <= sg_winograd_tile(form)) continue;
                energy = add_energy(energy, gain, load(point + (side + i) * point_stride));
                if (i != 1) energy = add_energy(energy, gain, load(point + (i * side + 1) * point_stride));
            }
            high += energy;
        }
        UNROLLED for (int i = 0; i < 4; i++) low[i] = low[i] * (float)MOST_POINTS_TO_PIXEL - high;
        doubts[tile] = !totals_are_margins(low);
        all_even &= !doubts[tile];
    }
    return all_even;
}

/* The test by the definition, for a tile of `rows` by `columns` results. */
OUTLINE bool is_even(const sg_winograd *w, input_patch patch, int64_t rows, int64_t columns) {
    float energies[MOST_POINTS][MOST_POINTS] = {0}, largest = 0;
    for (int64_t r = patch.first_row; r < patch.end_row; r++)
        for (int64_t c = patch.first_column; c < patch.end_column; c++) {
            const float *x = patch.corner + r * patch.x_row + c * patch.x_pixel;
            vector energy = {0};
            for (int64_t k = 0; k < w->inputs; k += LANES)
                energy = add_energy(energy, load(w->gains + k), load_up_to(x + k, w->inputs - k));
            energies[r][c] = sum_of_lanes(energy);
            if (!(energies[r][c] <= FLT_MAX)) return false;
            if (energies[r][c] > largest) largest = energies[r][c];
        }
    int stride = sg_winograd_stride(w->form);
    for (int64_t r = 0; r < rows * stride; r += stride)
        for (int64_t c = 0; c < columns * stride; c += stride) {
            float window = 0;
            UNROLLED for (int i = 0; i < 9; i++) window += energies[r + i / 3][c + i % 3];
            if (largest > window * (float)MOST_PIXEL_TO_WINDOW) return false;
        }
    return true;
}
