/* A scaled element times its row's ratio is within a few units in the last place of the original, and that
 * difference is kept. A row for which this fails, such as a dead channel, is kept whole. So is one with a
 * denormal or a number that is not finite, since those depend on the thread's floating-point settings. */
#include "base/layouts/scaled_rows.h"

#include <fenv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"

enum { LANES = 4, BITS = 4, BIAS = 1 << (BITS - 1), VECTORS = 32 / BITS, GROUP = LANES * VECTORS };

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));
typedef int32_t integers __attribute__((vector_size(4 * LANES)));

typedef struct row {
    float ratio;
    float *whole; /* NULL unless the row is kept whole */
} row;

struct sg_scaled_rows {
    int64_t count, length, groups, whole_count;
    int rounding;
    words *differences; /* by row and group */
    row rows[];
};

/* Zero is usual. The two least exponents are not, so that no product near a usual number is a denormal. */
static integers is_unusual(words bits) {
    integers size = (integers)(bits & INT32_MAX);
    return ((size > 0) & (size < 2 << 23)) | (size >= 255 << 23);
}

/* Returns lanes that are not zero if the group cannot be coded. */
static words code_group(const float *original, const float *scaled, float ratio, words *differences) {
    words coded = {0}, faults = {0};
#pragma GCC unroll 8
    for (int64_t i = 0; i < VECTORS; i++) {
        words wanted;
        floats given;
        memcpy(&wanted, original + i * LANES, sizeof wanted);
        memcpy(&given, scaled + i * LANES, sizeof given);
        words difference = wanted - (words)(given * ratio) + BIAS;
        /* A product that has underflowed is near zero too. */
        integers lost = (wanted << 1 == 0) != ((words)given << 1 == 0);
        faults |= difference >> BITS | (words)(is_unusual(wanted) | is_unusual((words)given) | lost);
        coded |= difference << (BITS * i);
    }
    *differences = coded;
    return faults;
}

static float ratio_of(const float *original, const float *scaled, int64_t length) {
    for (int64_t i = 0; i < length; i++)
        if (isnormal(scaled[i])) return original[i] / scaled[i];
    return 1;
}

static bool code_row(const float *original, const float *scaled, int64_t length, float ratio,
                     words *differences) {
    words faults = {0};
    int64_t at = 0;
    for (; at + GROUP <= length; at += GROUP)
        faults |= code_group(original + at, scaled + at, ratio, differences++);
    if (at < length) {
        float rest[2][GROUP];
        for (int64_t i = 0; i < GROUP; i++) {
            rest[0][i] = original[sg_min(at + i, length - 1)];
            rest[1][i] = scaled[sg_min(at + i, length - 1)];
        }
        faults |= code_group(rest[0], rest[1], ratio, differences);
    }
    return isnormal(ratio) && !(faults[0] | faults[1] | faults[2] | faults[3]);
}

static sg_error *code_rows(sg_scaled_rows *s, const float *original, const float *scaled) {
    s->differences = malloc((size_t)(s->count * s->groups) * sizeof(words));
    if (!s->differences) return sg_out_of_memory();
    for (int64_t r = 0; r < s->count && s->whole_count <= s->count / 4; r++) {
        const float *wanted = original + r * s->length, *given = scaled + r * s->length;
        row *own = &s->rows[r];
        own->ratio = ratio_of(wanted, given, s->length);
        if (code_row(wanted, given, s->length, own->ratio, s->differences + r * s->groups)) continue;
        own->whole = malloc((size_t)s->length * sizeof(float));
        if (!own->whole) return sg_out_of_memory();
        memcpy(own->whole, wanted, (size_t)s->length * sizeof(float));
        s->whole_count++;
    }
    return NULL;
}

sg_error *sg_scaled_rows_create(const float *original, const float *scaled, int64_t rows, int64_t length,
                                sg_scaled_rows **result) {
    *result = NULL;
    if (length < GROUP) return NULL;
    sg_scaled_rows *s = calloc(1, sizeof *s + (size_t)rows * sizeof(row));
    if (!s) return sg_out_of_memory();
    *s = (sg_scaled_rows){rows, length, sg_ceil_div(length, GROUP), .rounding = fegetround()};
    sg_error *error = code_rows(s, original, scaled);
    if (error || s->whole_count > rows / 4)
        sg_scaled_rows_free(s);
    else
        *result = s;
    return error;
}

void sg_scaled_rows_free(sg_scaled_rows *s) {
    if (!s) return;
    for (int64_t r = 0; r < s->count; r++) free(s->rows[r].whole);
    free(s->differences);
    free(s);
}

static void undo_row(float *x, int64_t length, float ratio, const words *differences) {
    for (int64_t i = 0; i < length; i++) {
        float near = x[i] * ratio;
        uint32_t bits, coded = differences[i / GROUP][i % LANES] >> (i % GROUP / LANES * BITS);
        memcpy(&bits, &near, sizeof bits);
        bits += coded % (1 << BITS) - BIAS;
        memcpy(&x[i], &bits, sizeof bits);
    }
}

void sg_scaled_rows_undo(const sg_scaled_rows *s, float *matrix) {
    int rounding = fegetround();
    fesetround(s->rounding);
    for (int64_t r = 0; r < s->count; r++) {
        float *x = matrix + r * s->length;
        if (s->rows[r].whole)
            memcpy(x, s->rows[r].whole, (size_t)s->length * sizeof *x);
        else
            undo_row(x, s->length, s->rows[r].ratio, s->differences + r * s->groups);
    }
    fesetround(rounding);
}
