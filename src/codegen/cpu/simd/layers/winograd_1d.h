/* The transforms of Winograd's method along one axis, for tiles of four results and five to eight points.
 *
 * An odd number of points is the next even number without the point 0. That form has one more input and one
 * more result, both at the start, which only that point would need. */
#pragma once

#include <string.h>

#include "codegen/cpu/simd/layers/swish.h"
#include "codegen/cpu/simd/layers/transforms.h"

#define WITH_POINTS(points, function, ...) \
    switch (points) { \
    case 5: function(5, __VA_ARGS__); break; \
    case 6: function(6, __VA_ARGS__); break; \
    case 7: function(7, __VA_ARGS__); break; \
    default: function(8, __VA_ARGS__); break; \
    }

INLINE void spread_line_vector(int count, int64_t lanes, const sg_line_tile *t, const float *from,
                               float *to) {
    int skipped = count % 2, tile = count + skipped - 2;
    vector x[SG_MOST_LINE_POINTS] = {0}, points[SG_MOST_LINE_POINTS];
    UNROLLED for (int i = 0; i < count; i++) if (i >= t->first && i < t->end) x[skipped + i] =
        load_up_to(from + (i - t->first) * t->x_line, lanes);
    evaluate_inputs(tile, x, points);
    points[tile + 1] = weigh(tile, NO_PAIR, x + 1);
    UNROLLED for (int i = 0; i < count; i++) store_up_to(to + i * t->y_line, points[skipped + i], lanes);
}

INLINE void spread_lines(int count, sg_line_tile t) {
    for (int64_t pixel = 0; pixel < t.pixels; pixel++, t.x += t.x_pixel, t.y += t.y_pixel) {
        int64_t k = 0;
        for (; k + LANES <= t.channels; k += LANES) spread_line_vector(count, LANES, &t, t.x + k, t.y + k);
        if (k < t.channels) spread_line_vector(count, t.channels - k, &t, t.x + k, t.y + k);
    }
}

static void line_inputs(const sg_line_tile *t){WITH_POINTS(t->points, spread_lines, *t)}

INLINE void gather_line_vector(int count, int64_t lanes, const sg_line_tile *t, const sg_finish *finish,
                               int64_t pixel, int64_t k) {
    int skipped = count % 2, tile = count + skipped - 2;
    vector points[SG_MOST_LINE_POINTS] = {0}, y[SG_LINE_TILE + 1], bias = bias_at(finish, k, lanes);
    UNROLLED for (int i = 0; i < count; i++) points[skipped + i] =
        load_up_to(t->x + pixel * t->x_pixel + i * t->x_line + k, lanes);
    interpolate_results(tile, skipped + SG_LINE_TILE, points, y);
    y[skipped + SG_LINE_TILE - 1] += points[tile + 1];
    activation end = activation_at(finish, k, lanes);
    UNROLLED for (int i = 0; i < SG_LINE_TILE; i++) {
        if (i >= t->end) break;
        vector result = y[skipped + i] + bias;
        if (finish->addend)
            result += load_up_to(finish->addend + i * t->addend_line + pixel * finish->addend_row + k, lanes);
        store_up_to(t->y + pixel * t->y_pixel + i * t->y_line + k, activate(&end, result), lanes);
    }
}

INLINE void gather_lines(int count, sg_line_tile t, sg_finish finish) {
    for (int64_t pixel = 0; pixel < t.pixels; pixel++) {
        int64_t k = 0;
        for (; k + LANES <= t.channels; k += LANES) gather_line_vector(count, LANES, &t, &finish, pixel, k);
        if (k < t.channels) gather_line_vector(count, t.channels - k, &t, &finish, pixel, k);
    }
}

static void line_outputs(const sg_line_tile *t, const sg_finish *finish) {
    WITH_POINTS(t->points, gather_lines, *t, *finish)
    for (int64_t i = 0; i < t->end; i++)
        finish_swish(finish, t->y + i * t->y_line, t->pixels, t->y_pixel, t->channels);
}

INLINE void evaluate_filter(int taps, float p, const float *x, int64_t tap, float *y) {
    for (int64_t k = 0; k < tap; k += LANES) {
        vector sum = load(x + (taps - 1) * tap + k);
        UNROLLED for (int i = taps - 2; i >= 0; i--) sum = sum * p + load(x + i * tap + k);
        store(y + k, sum);
    }
}

static const float *line_filter(int64_t points, int64_t point, const float *x, int64_t taps, int64_t tap,
                                float *y) {
    int tile = (int)(points + points % 2 - 2), at = (int)(point + points % 2);
    if (at == 0) return x;
    if (at > tile)
        return taps > points - SG_LINE_TILE ? x + (taps - 1) * tap : memset(y, 0, (size_t)tap * sizeof *y);
    float p = point_of(tile, (at - 1) / 2) * (at % 2 ? 1.F : -1.F);
    switch (taps) {
    case 2: evaluate_filter(2, p, x, tap, y); break;
    case 3: evaluate_filter(3, p, x, tap, y); break;
    case 4: evaluate_filter(4, p, x, tap, y); break;
    default: evaluate_filter(5, p, x, tap, y); break;
    }
    return y;
}
