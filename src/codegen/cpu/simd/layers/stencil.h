/* Convolution in groups that fit a vector, depthwise above all, and maximum pooling. A run of adjacent
 * results keeps its sums in registers, so that each input is loaded once for all the windows that hold it. */
#pragma once

#include "codegen/cpu/simd/dense/lanes.h"
#include "codegen/cpu/simd/layers/swish.h"
#include "codegen/cpu/simd/layers/tiles.h"

enum { LONG_RUN = 7, SHORT_RUN = 2, WIDEST_WINDOW = 9, CACHED_FLOATS = 64 << 10, NEAR_FLOATS = 6 << 10 };

typedef enum stencil_kind { MAXIMUM, DEPTHWISE, GROUPED } stencil_kind;

/* For each lane, that of the first channel in its group. */
INLINE lane_mask first_lanes_of(const sg_stencil *s) {
    return lane_numbers() & (int32_t)-s->group;
}

/* One row of results for one vector of channels. `x` and `weights` start at the first row inside the image.
 */
typedef struct stencil_row {
    const sg_stencil *stencil;
    const float *x, *weights;
    float *y;
    int64_t rows, channels;
    vector start;
    activation end;
} stencil_row;

/* `count` results whose windows have the same taps inside the image. */
INLINE void slide_any(int count, const stencil_row *row, int64_t at) {
    const sg_stencil *s = row->stencil;
    int64_t left = s->left + at * s->stride[1], end = sg_min(s->size[1], s->x_width - left);
    int64_t step = s->stride[1] * s->x_pixel, channels = row->channels;
    vector sums[LONG_RUN];
    UNROLLED for (int i = 0; i < count; i++) sums[i] = row->start;
    for (int64_t r = 0; r < row->rows; r++)
        for (int64_t c = sg_max(-left, 0); c < end; c++) {
            const float *x = row->x + r * s->x_row + (left + c) * s->x_pixel;
            if (s->group > 1) {
                for (int32_t k = 0; k < s->group; k++) {
                    vector tap = load(row->weights + ((r * s->size[1] + c) * s->group + k) * LANES);
                    UNROLLED for (int i = 0; i < count; i++) sums[i] = multiply_add(
                        sums[i], permute(load_up_to(x + i * step, channels), first_lanes_of(s) + k), tap);
                }
            } else if (row->weights) {
                vector tap = load(row->weights + (r * s->size[1] + c) * LANES);
                UNROLLED for (int i = 0; i < count; i++) sums[i] =
                    multiply_add(sums[i], load_up_to(x + i * step, channels), tap);
            } else {
                UNROLLED for (int i = 0; i < count; i++) sums[i] =
                    larger(sums[i], load_up_to(x + i * step, channels));
            }
        }
    UNROLLED for (int i = 0; i < count; i++)
        store_up_to(row->y + (at + i) * s->y_pixel, activate(&row->end, sums[i]), channels);
}

/* For any window. */
OUTLINE void slide_pixels(const stencil_row *row) {
    enum { AT_ONCE = 4 };
    const sg_stencil *s = row->stencil;
    for (int64_t at = 0; at < s->y_width;) {
        int64_t left = s->left + at * s->stride[1];
        if (left >= 0 && at + AT_ONCE <= s->y_width &&
            left + (AT_ONCE - 1) * s->stride[1] + s->size[1] <= s->x_width) {
            slide_any(AT_ONCE, row, at);
            at += AT_ONCE;
        } else {
            slide_any(1, row, at++);
        }
    }
}

/* At most half a window hangs over either end of the row. */
INLINE void slide_run(int count, int size, int stride, stencil_kind kind, int64_t lanes,
                      const stencil_row *row, int64_t at) {
    const sg_stencil *s = row->stencil;
    int span = (count - 1) * stride + size;
    int64_t left = s->left + at * stride, x_pixel = s->x_pixel, room = s->x_width - left;
    vector sums[LONG_RUN], taps[WIDEST_WINDOW];
    UNROLLED for (int i = 0; i < count; i++) sums[i] = row->start;
    bool weighted = kind != MAXIMUM;
    int64_t group = kind == GROUPED ? s->group : 1;
    for (int64_t r = 0, k = 0; r < row->rows; r += ++k == group, k &= group - 1) {
        const float *place = row->x + r * s->x_row + left * x_pixel;
        lane_mask sources = first_lanes_of(s) + (int32_t)k;
        UNROLLED for (int c = 0; c < size; c++) if (weighted) taps[c] =
            load(row->weights + ((r * size + c) * group + k) * LANES);
        UNROLLED for (int column = 0; column < span; column++, place = opaque(place + x_pixel)) {
            if ((column < size / 2 && left + column < 0) || (column >= span - size / 2 && column >= room))
                continue;
            vector x = load_up_to(place, lanes);
            if (kind == GROUPED) x = permute(x, sources);
            UNROLLED for (int i = 0; i < count; i++) {
                int c = column - i * stride;
                if (c >= 0 && c < size)
                    sums[i] = weighted ? multiply_add(sums[i], x, taps[c]) : larger(sums[i], x);
            }
        }
    }
    int64_t y_pixel = s->y_pixel;
    float *y = row->y + at * y_pixel;
    bounds range = row->end.range;
    if (weighted && row->end.leaks) {
        UNROLLED for (int i = 0; i < count; i++) sums[i] = leak(row->end.slope, sums[i]);
    }
    UNROLLED for (int i = 0; i < count; i++, y = opaque(y + y_pixel))
        store_up_to(y, weighted ? clamp(range, sums[i]) : sums[i], lanes);
}

/* The last run may overlap the one before. */
INLINE void slide_runs(int size, int stride, stencil_kind kind, int64_t lanes, const stencil_row *row) {
    int64_t at = 0, width = row->stencil->y_width;
    for (; width >= LONG_RUN && at + SHORT_RUN < width; at += LONG_RUN)
        slide_run(LONG_RUN, size, stride, kind, lanes, row, sg_min(at, width - LONG_RUN));
    for (; at < width; at += SHORT_RUN)
        slide_run(SHORT_RUN, size, stride, kind, lanes, row, sg_min(at, width - SHORT_RUN));
}

typedef void row_loop(const stencil_row *row);

/* clang-format off */
#define EACH_WINDOW(X) \
    X(3, 1, DEPTHWISE) X(3, 2, DEPTHWISE) X(5, 1, DEPTHWISE) X(5, 2, DEPTHWISE) \
    X(7, 1, DEPTHWISE) X(7, 2, DEPTHWISE) X(9, 1, DEPTHWISE) \
    X(3, 1, GROUPED) X(3, 2, GROUPED) \
    X(2, 2, MAXIMUM) X(3, 1, MAXIMUM) X(3, 2, MAXIMUM)
/* clang-format on */
#define ROW_LOOP(size, stride, kind) \
    OUTLINE void slide_##size##_##stride##_##kind(const stencil_row *row) { \
        if (row->channels >= LANES) \
            slide_runs(size, stride, kind, LANES, row); \
        else \
            slide_runs(size, stride, kind, row->channels, row); \
    }
#define ROW_LOOP_ENTRY(size, stride, kind) {size, stride, kind, slide_##size##_##stride##_##kind},

EACH_WINDOW(ROW_LOOP)

static row_loop *loop_for(const sg_stencil *s) {
    static const struct {
        int size, stride;
        stencil_kind kind;
        row_loop *loop;
    } loops[] = {EACH_WINDOW(ROW_LOOP_ENTRY)};
    int64_t overhang = s->left + (s->y_width - 1) * s->stride[1] + s->size[1] - s->x_width;
    if (sg_max(-s->left, overhang) > s->size[1] / 2 || s->y_width < SHORT_RUN) return slide_pixels;
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++)
        if (loops[i].size == s->size[1] && loops[i].stride == s->stride[1] &&
            loops[i].kind == (!s->weights    ? MAXIMUM
                              : s->group > 1 ? GROUPED
                                             : DEPTHWISE))
            return loops[i].loop;
    return slide_pixels;
}

/* The rows that the next row of results is the first to read; each vector of channels fetches a share. */
INLINE void fetch_ahead(const sg_stencil *s, int64_t top, int64_t channel) {
    int64_t share = LANES * s->x_width;
    for (int64_t r = top + s->size[0]; r < sg_min(top + s->size[0] + s->stride[0], s->x_height); r++) {
        uintptr_t first = (uintptr_t)s->x + (uintptr_t)(r * s->x_row + channel * s->x_width) * sizeof(float);
        for (int64_t at = 0; at < share; at += LINE_FLOATS)
            prefetch_far(first + (uintptr_t)at * sizeof(float));
    }
}

static void slide_channels(const sg_stencil *s, row_loop *loop, bool fetches, int64_t first, int64_t end) {
    stencil_row row = {
        .stencil = s, .end = activation_at(&s->finish, 0, s->channels), .start = splat(-__builtin_inff())};
    sg_finish finish = s->finish;
    for (int64_t r = 0; r < s->y_height; r++) {
        int64_t top = s->top + r * s->stride[0], skipped = sg_min(sg_max(-top, 0), s->size[0]);
        row.rows = sg_min(s->size[0], s->x_height - top) - skipped;
        for (int64_t channel = first; channel < end; channel += LANES) {
            row.channels = end - channel;
            row.x = s->x + (row.rows > 0 ? (top + skipped) * s->x_row : 0) + channel;
            row.y = s->y + r * s->y_row + channel;
            if (s->weights) {
                row.weights = s->weights + (channel * s->size[0] + skipped * LANES) * s->size[1] * s->group;
                row.start = bias_at(&finish, channel, row.channels);
                if (finish.slopes) row.end.slope = slope_at(&finish, channel, row.channels);
            }
            if (fetches) fetch_ahead(s, top, channel);
            loop(&row);
        }
        finish_swish(&finish, s->y + r * s->y_row + first, s->y_width, s->y_pixel, end - first);
    }
}

/* In a small image, the channels come in blocks whose rows and weights stay in the L1 cache. */
static void slide(const sg_stencil *s) {
    enum { LEAST_BLOCK = 64 };
    row_loop *loop = loop_for(s);
    /* A chain's slices, and small images, are in the cache already. */
    bool is_large = s->x_height * s->x_row > CACHED_FLOATS;
    bool fetches = s->x_pixel == s->channels && s->channels > PANEL_WIDTH && is_large;
    int64_t fitting = NEAR_FLOATS / (s->size[0] * (s->x_width + s->size[1] * s->group) + s->y_width);
    int64_t block = is_large ? s->channels : sg_max(fitting / LEAST_BLOCK, 1) * LEAST_BLOCK;
    for (int64_t first = 0; first < s->channels; first += block)
        slide_channels(s, loop, fetches, first, sg_min(first + block, s->channels));
}
