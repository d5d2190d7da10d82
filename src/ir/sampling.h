/* Which pixels RESAMPLE and ROI_POOL read, and how NMS measures overlap. These decide indices, so they are
 * fixed to float32 and every backend calls them. Valid as C and as CUDA: include scalar_math.h first. Pure
 * functions, each about one axis; they give positions inside the image for any coordinates, NaN included. */
#ifndef SG_IR_SAMPLING_H
#define SG_IR_SAMPLING_H

/* A product that is never fused into a following sum. */
SG_SHARED_FUNCTION float sg_rounded_product(float a, float b) {
#ifdef __CUDA_ARCH__
    return __fmul_rn(a, b);
#else
    return a * b;
#endif
}

SG_SHARED_FUNCTION long long sg_clamp_position(float position, long long highest) {
    return position >= (float)highest ? highest : position > 0 ? (long long)position : 0;
}

/* The value is (1 - weight) * x[low] + weight * x[high]; with a weight of 0 it is x[low], whatever x[high].
 */
typedef struct sg_tap {
    long long low, high;
    float weight;
} sg_tap;

SG_SHARED_FUNCTION sg_tap sg_tap_at(float position, long long size) {
    sg_tap tap;
    tap.low = sg_clamp_position(position, size - 1);
    tap.high = tap.low + (tap.low < size - 1);
    tap.weight = position > 0 && tap.high > tap.low ? position - (float)tap.low : 0;
    return tap;
}

SG_SHARED_FUNCTION sg_tap sg_resample_tap(long long at, float scale, float offset, long long size) {
    return sg_tap_at(sg_rounded_product((float)at, scale) + offset, size);
}

/* The image that a region names, or -1. */
SG_SHARED_FUNCTION long long sg_roi_image(float image, long long images) {
    return images > 0 && image > -1 && image < (float)images ? (long long)image : -1;
}

/* Positions [begin, end). A bin that is empty along either axis gives 0. */
typedef struct sg_bin {
    long long begin, end;
} sg_bin;

/* Bin `at` of `bins`, for a region from coordinate `low` to `high`. */
SG_SHARED_FUNCTION sg_bin sg_roi_max_bin(float low, float high, float scale, long long at, long long bins,
                                         long long size) {
    float first = roundf(low * scale), last = roundf(high * scale);
    float step = fmaxf(last - first + 1, 1) / (float)bins;
    sg_bin bin = {sg_clamp_position(first + floorf((float)at * step), size),
                  sg_clamp_position(first + ceilf((float)(at + 1) * step), size)};
    return bin;
}

SG_SHARED_FUNCTION sg_bin sg_roi_mean_bin(float low, float high, float scale, long long at, long long bins,
                                          long long size) {
    float start = sg_rounded_product(roundf(low), scale), stop = sg_rounded_product(roundf(high) + 1, scale);
    float step = fmaxf(stop - start, 0.1F) / (float)bins;
    sg_bin bin = {sg_clamp_position(floorf(sg_rounded_product((float)at, step) + start), size),
                  sg_clamp_position(ceilf(sg_rounded_product((float)(at + 1), step) + start), size)};
    return bin;
}

/* Bounds the work that an absurdly large region can cause. */
enum { SG_ROI_MOST_SAMPLES = 4096 };

/* The result is the sum of the samples that count, divided by both axes' `samples`, which are at least 1. */
typedef struct sg_roi_grid {
    float start, step;
    long long samples; /* per bin */
} sg_roi_grid;

SG_SHARED_FUNCTION sg_roi_grid sg_roi_align_grid(float low, float high, float scale, float shift,
                                                 long long samples, long long bins) {
    float start = sg_rounded_product(low, scale) - shift,
          length = sg_rounded_product(high, scale) - shift - start;
    sg_roi_grid grid = {start, (shift == 0 ? fmaxf(length, 1) : length) / (float)bins, samples};
    if (samples == 0) grid.samples = 1 + sg_clamp_position(ceilf(grid.step) - 1, SG_ROI_MOST_SAMPLES - 1);
    return grid;
}

/* Whether the sample counts: it does within one pixel of the image. */
SG_SHARED_FUNCTION int sg_roi_align_tap(sg_roi_grid grid, long long bin, long long sample, long long size,
                                        sg_tap *tap) {
    float position = grid.start + sg_rounded_product((float)bin, grid.step) +
                     ((float)sample + 0.5F) * grid.step / (float)grid.samples;
    *tap = sg_tap_at(position, size);
    return position >= -1 && position <= (float)size;
}

SG_SHARED_FUNCTION float sg_box_area(float width, float height, float size_offset) {
    return sg_rounded_product(fmaxf(width + size_offset, 0), fmaxf(height + size_offset, 0));
}

/* The intersection over union of two boxes (x1, y1, x2, y2). */
SG_SHARED_FUNCTION float sg_box_overlap(const float *a, const float *b, float size_offset) {
    float shared = sg_box_area(fminf(a[2], b[2]) - fmaxf(a[0], b[0]), fminf(a[3], b[3]) - fmaxf(a[1], b[1]),
                               size_offset);
    float either = sg_box_area(a[2] - a[0], a[3] - a[1], size_offset) +
                   sg_box_area(b[2] - b[0], b[3] - b[1], size_offset) - shared;
    return either > 0 ? shared / either : 0;
}

#endif
