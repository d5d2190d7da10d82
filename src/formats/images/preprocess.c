#include "formats/images/preprocess.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- The upright image ---- */

static bool is_turned(const sg_image *from) {
    return from->orientation >= 5;
}

static sg_extent upright_extent(const sg_image *from) {
    return is_turned(from) ? (sg_extent){from->width, from->height} : (sg_extent){from->height, from->width};
}

static float sample(const sg_image *from, ptrdiff_t index) {
    const unsigned char *s = from->samples;
    return from->deep ? (float)(s[2 * index] << 8 | s[2 * index + 1]) / 257 : (float)s[index];
}

static void read_upright_row(const sg_image *from, int y, int channels, float *row) {
    int o = from->orientation;
    bool from_right = o == 2 || o == 3 || o == 7 || o == 8,
         from_bottom = o == 3 || o == 4 || o == 6 || o == 7;
    ptrdiff_t across = from_right ? -1 : 1, down = from_bottom ? -from->width : from->width;
    ptrdiff_t pixel = (from_right ? from->width - 1 : 0) + (from_bottom ? (from->height - 1) * -down : 0);
    pixel += y * (is_turned(from) ? across : down);
    for (int x = upright_extent(from).width; x--; pixel += is_turned(from) ? down : across) {
        ptrdiff_t at = pixel * from->channels;
        if (from->channels > channels) /* ITU-R 601's luma, as in Pillow and OpenCV */
            *row++ =
                (299 * sample(from, at) + 587 * sample(from, at + 1) + 114 * sample(from, at + 2)) / 1000;
        else
            for (int c = 0; c < channels; c++) *row++ = sample(from, at + (from->channels == 1 ? 0 : c));
    }
}

/* ---- Bilinear resampling, with pixel centres at halves ---- */

/* For each position of the result: the sources from `first` on, and their weights. */
typedef struct filter {
    int *first, *count, taps;
    float *weights;
} filter;

static bool is_made(const filter *f) {
    return f->first && f->count && f->weights;
}

/* Of the `resized` positions, for the `kept` ones in the middle. */
static filter make_filter(int size, int resized, int kept, bool antialias) {
    double step = (double)size / resized, reach = antialias && step > 1 ? step : 1;
    filter f = {calloc((size_t)kept, sizeof(int)), calloc((size_t)kept, sizeof(int)), (int)(2 * reach) + 2};
    f.weights = calloc((size_t)kept, (size_t)f.taps * sizeof *f.weights);
    for (int i = 0, position = (resized - kept) / 2; is_made(&f) && i < kept; i++, position++) {
        double centre = (position + 0.5) * step - 0.5, total = 0;
        f.first[i] = (int)fmax(floor(centre - reach) + 1, 0);
        f.count[i] = (int)fmin(ceil(centre + reach), size) - f.first[i];
        float *weights = f.weights + (size_t)i * (size_t)f.taps;
        for (int k = 0; k < f.count[i]; k++)
            total += weights[k] = (float)(reach - fabs(f.first[i] + k - centre));
        for (int k = 0; k < f.count[i]; k++) weights[k] = (float)(weights[k] / total);
    }
    return f;
}

static void release_filter(filter *f) {
    free(f->first);
    free(f->count);
    free(f->weights);
}

static sg_extent resized_extent(const sg_image *from, const sg_image_options *steps) {
    sg_extent size = upright_extent(from);
    if (steps->resize[0]) return (sg_extent){steps->resize[0], steps->resize[1]};
    if (!steps->shorter_side) return size;
    double shorter = fmin(size.height, size.width);
    return (sg_extent){(int)fmin((double)steps->shorter_side * size.height / shorter, INT_MAX),
                       (int)fmin((double)steps->shorter_side * size.width / shorter, INT_MAX)};
}

sg_extent sg_preprocessed_extent(const sg_image *from, const sg_image_options *steps) {
    return steps->crop[0] ? (sg_extent){steps->crop[0], steps->crop[1]} : resized_extent(from, steps);
}

/* ---- All steps, a row of the result at a time ---- */

static bool differ(const double values[3]) {
    return values[0] != values[1] || values[0] != values[2];
}

/* Whether the samples are bytes that lie as the upright image has them. */
static bool is_plain(const sg_image *from, int channels) {
    return from->orientation == 1 && !from->deep && from->channels == channels;
}

/* In groups of a constant size, which the compiler vectorises. */
static void add_bytes(float *restrict sums, float weight, const unsigned char *restrict bytes, size_t count) {
    enum { GROUP = 16 };
    for (; count >= GROUP; count -= GROUP, sums += GROUP, bytes += GROUP)
        for (int i = 0; i < GROUP; i++) sums[i] += weight * (float)bytes[i];
    for (size_t i = 0; i < count; i++) sums[i] += weight * (float)bytes[i];
}

/* Mixes source rows into `mixed`; `row` is scratch. */
static void mix_rows(const sg_image *from, const filter *down, int y, int channels, float *row,
                     float *mixed) {
    size_t length = (size_t)upright_extent(from).width * (size_t)channels;
    memset(mixed, 0, length * sizeof *mixed);
    for (int k = 0; k < down->count[y]; k++) {
        float weight = down->weights[(size_t)y * (size_t)down->taps + (size_t)k];
        if (is_plain(from, channels)) {
            add_bytes(mixed, weight, from->samples + (size_t)(down->first[y] + k) * length, length);
            continue;
        }
        read_upright_row(from, down->first[y] + k, channels, row);
        for (size_t i = 0; i < length; i++) mixed[i] += weight * row[i];
    }
}

static float mix_columns(const filter *across, int x, const float *row, int stride) {
    const float *weights = across->weights + (size_t)x * (size_t)across->taps;
    float sum = 0;
    for (int k = 0; k < across->count[x]; k++)
        sum += weights[k] * row[(ptrdiff_t)(across->first[x] + k) * stride];
    return sum;
}

static float normalise(const sg_image_options *steps, int channel, float value) {
    double scale = steps->scale != 0 ? steps->scale : 1,
           std = steps->std[channel] != 0 ? steps->std[channel] : 1;
    return (float)((value * scale - steps->mean[channel]) / std);
}

/* Where no pixels are mixed, each value is one of 256. */
static void look_up(const sg_image *from, const sg_image_options *steps, int channels, bool channels_last,
                    float *values) {
    sg_extent kept = sg_preprocessed_extent(from, steps);
    size_t pixels = (size_t)kept.height * (size_t)kept.width,
           pixel_step = channels_last ? (size_t)channels : 1;
    ptrdiff_t top = (from->height - kept.height) / 2, left = (from->width - kept.width) / 2;
    for (int c = 0; c < channels; c++) {
        float table[UCHAR_MAX + 1], *to = values + (size_t)c * (channels_last ? 1 : pixels);
        for (int i = 0; i <= UCHAR_MAX; i++) table[i] = normalise(steps, c, (float)i);
        const unsigned char *source = from->samples + (steps->bgr ? channels - 1 - c : c);
        for (ptrdiff_t y = top; y < top + kept.height; y++)
            for (ptrdiff_t x = left; x < left + kept.width; x++, to += pixel_step)
                *to = table[source[(y * from->width + x) * channels]];
    }
}

/* `scratch` has room for two rows of three channels. */
static void fill(const sg_image *from, const sg_image_options *steps, const filter *down,
                 const filter *across, int channels, bool channels_last, float *scratch, float *values) {
    sg_extent kept = sg_preprocessed_extent(from, steps);
    float *row = scratch, *mixed = scratch + 3 * (size_t)upright_extent(from).width;
    size_t pixels = (size_t)kept.height * (size_t)kept.width,
           pixel_step = channels_last ? (size_t)channels : 1;
    for (int y = 0; y < kept.height; y++) {
        mix_rows(from, down, y, channels, row, mixed);
        for (int c = 0; c < channels; c++) {
            const float *source = mixed + (steps->bgr ? channels - 1 - c : c);
            float *to = values + (size_t)c * (channels_last ? 1 : pixels) +
                        (size_t)y * (size_t)kept.width * pixel_step;
            for (int x = 0; x < kept.width; x++, to += pixel_step)
                *to = normalise(steps, c, mix_columns(across, x, source, channels));
        }
    }
}

sg_error *sg_preprocess_image(const sg_image *from, const sg_image_options *steps, int channels,
                              bool channels_last, float *values) {
    sg_extent size = upright_extent(from), resized = resized_extent(from, steps);
    sg_extent kept = sg_preprocessed_extent(from, steps);
    if (kept.height > resized.height || kept.width > resized.width)
        return sg_fail(SG_ERR_INVALID, "%dx%d pixels are too few for a crop of %dx%d", resized.height,
                       resized.width, kept.height, kept.width);
    if (channels == 1 && (differ(steps->mean) || differ(steps->std)))
        return sg_fail(SG_ERR_INVALID,
                       "the model takes grey images, so the mean and std take one value each");
    if (resized.height == size.height && resized.width == size.width && is_plain(from, channels)) {
        look_up(from, steps, channels, channels_last, values);
        return NULL;
    }
    filter down = make_filter(size.height, resized.height, kept.height, steps->antialias);
    filter across = make_filter(size.width, resized.width, kept.width, steps->antialias);
    float *scratch = calloc((size_t)size.width, 6 * sizeof *scratch);
    bool has_memory = scratch && is_made(&down) && is_made(&across);
    if (has_memory) fill(from, steps, &down, &across, channels, channels_last, scratch, values);
    free(scratch);
    release_filter(&down);
    release_filter(&across);
    return has_memory ? NULL : sg_out_of_memory();
}
