#include "runtime/quantize/histogram.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A bin spans under 1% of its values. The negative ones follow the positive ones. */
enum { DROPPED_BITS = 16, BINS = 1 << (32 - DROPPED_BITS), NEGATIVE = BINS / 2, FIRST_INFINITE = 0x7F80 };

sg_error *sg_histogram_add(sg_histogram *histogram, const float *values, int64_t count) {
    if (!histogram->counts) histogram->counts = calloc(BINS, sizeof *histogram->counts);
    uint64_t *counts = histogram->counts;
    if (!counts) return sg_out_of_memory();
    float least = histogram->least, greatest = histogram->greatest;
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        counts[bits >> DROPPED_BITS]++;
        least = values[i] < least ? values[i] : least;
        greatest = values[i] > greatest ? values[i] : greatest;
    }
    histogram->least = least;
    histogram->greatest = greatest;
    return NULL;
}

static double middle_of(uint32_t bin) {
    uint32_t bits = bin << DROPPED_BITS | 1U << (DROPPED_BITS - 1);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The bins of one sign, without the empty ones at either end. */
typedef struct side {
    const uint64_t *counts;
    uint32_t first, end;
} side;

static side side_at(const uint64_t *counts) {
    side s = {counts, 1, FIRST_INFINITE};
    while (s.first < s.end && !counts[s.first]) s.first++;
    while (s.first < s.end && !counts[s.end - 1]) s.end--;
    return s;
}

static double side_error(side s, double bound, double step) {
    double sum = 0, rounding = step * step / 12;
    for (uint32_t bin = s.first; bin < s.end; bin++) {
        if (!s.counts[bin]) continue;
        double x = middle_of(bin), clipped = fmax(x - bound, 0);
        sum += (double)s.counts[bin] * (fmin(x * x, rounding) + clipped * clipped);
    }
    return sum;
}

static double squared_error(const side sides[2], const double bounds[2]) {
    double step = (bounds[0] + bounds[1]) / UINT8_MAX;
    return side_error(sides[0], bounds[0], step) + side_error(sides[1], bounds[1], step);
}

sg_input_scale sg_histogram_scale(const sg_histogram *histogram) {
    enum { STEPS = 40 };
    static const double shrink = 0.95;
    if (!histogram->counts) return (sg_input_scale){0};
    for (int bin = FIRST_INFINITE; bin < NEGATIVE; bin++)
        if (histogram->counts[bin] || histogram->counts[NEGATIVE + bin]) return (sg_input_scale){0};
    const side sides[] = {side_at(histogram->counts), side_at(histogram->counts + NEGATIVE)};
    double best[2] = {histogram->greatest, -histogram->least}, least_error = squared_error(sides, best);
    for (int sign = 0; sign < 2; sign++) {
        double bounds[2] = {best[0], best[1]};
        for (int i = 0; i < STEPS && bounds[sign] > 0; i++) {
            bounds[sign] *= shrink;
            double error = squared_error(sides, bounds);
            if (error >= least_error) continue;
            least_error = error;
            best[sign] = bounds[sign];
        }
    }
    float scale = (float)((best[0] + best[1]) / UINT8_MAX);
    return isnormal(scale) ? (sg_input_scale){scale, (int32_t)lrint(best[1] / scale)} : (sg_input_scale){0};
}

void sg_histogram_release(sg_histogram *histogram) {
    free(histogram->counts);
    *histogram = (sg_histogram){0};
}
