/* With errors e[k] in the weights of one output, and x[k] the vector of element k over the patches, this
 * minimises
 *
 *     |sum of e[k] x[k]|^2 + sum of d[k] e[k]^2
 *
 * one element after the other, on the assumption that the later ones can still make up for it. That is the
 * rule of GPTQ (Frantar et al., 2022), but solved among the patches, which are fewer than the elements. With
 * u the sum so far, the best next error is -g[k] u, where
 *
 *     g[k] = P x[k] / (x[k] P x[k] + d[k]),   P = (I + sum over j > k of x[j] x[j]^T / d[j])^-1.
 *
 * The damping d keeps it from fitting the chance correlations of so few patches. The elements with the
 * largest inputs go first, since the last ones' errors remain. */
#include "runtime/quantize/compensation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/quantize/rounding.h"

typedef struct element {
    int64_t index;
    float power;
} element;

typedef struct compensator {
    const sg_patches *patches;
    int64_t width;    /* the patches' capacity, a multiple of LANES */
    const float *x;   /* [depth][width], of the current group */
    float *gains;     /* likewise */
    float *inverse;   /* [width][width]: P */
    float *sum;       /* [width] */
    int64_t *offsets; /* [depth]: of an output's factors from its first */
    element *order;   /* [depth] */
} compensator;

enum { LANES = 8 };

/* Separate sums, which the compiler may keep in one vector. */
static float dot(const float *a, const float *b, int64_t count) {
    float sums[LANES] = {0}, total = 0;
    for (int64_t i = 0; i < count; i += LANES)
        for (int k = 0; k < LANES; k++) sums[k] += a[i + k] * b[i + k];
    for (int k = 0; k < LANES; k++) total += sums[k];
    return total;
}

static void add_multiple(float *restrict y, float factor, const float *restrict x, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        for (int k = 0; k < LANES; k++) y[i + k] += factor * x[i + k];
}

static int by_falling_power(const void *first, const void *second) {
    const element *a = first, *b = second;
    return a->power != b->power ? (a->power < b->power ? 1 : -1) : a->index < b->index ? -1 : 1;
}

/* False if the patches are all zero, or too large to square. */
static bool find_gains(const compensator *c) {
    static const float own_damping = 0.5F, shared_damping = 0.1F;
    int64_t depth = c->patches->depth, width = c->width;
    float mean_power = 0;
    for (int64_t k = 0; k < depth; k++) {
        c->order[k] = (element){k, dot(c->x + k * width, c->x + k * width, width)};
        mean_power += c->order[k].power / (float)depth;
    }
    if (!isnormal(mean_power * mean_power)) return false;
    qsort(c->order, (size_t)depth, sizeof *c->order, by_falling_power);
    memset(c->inverse, 0, (size_t)(width * width) * sizeof(float));
    for (int64_t i = 0; i < width; i++) c->inverse[i * width + i] = 1;
    for (int64_t turn = depth - 1; turn >= 0; turn--) {
        int64_t k = c->order[turn].index;
        const float *x = c->x + k * width;
        float *gain = c->gains + k * width, *product = c->sum;
        for (int64_t i = 0; i < width; i++) product[i] = dot(c->inverse + i * width, x, width);
        float damping = own_damping * c->order[turn].power + shared_damping * mean_power;
        float divisor = fmaxf(dot(x, product, width), 0) + damping;
        for (int64_t i = 0; i < width; i++) gain[i] = product[i] / divisor;
        for (int64_t i = 0; i < width; i++) add_multiple(c->inverse + i * width, -product[i], gain, width);
    }
    return true;
}

static void round_output(const compensator *c, const float *values, int64_t output, sg_coded_weight *weight) {
    int64_t first = sg_patches_weight_index(c->patches, output, 0), width = c->width;
    sg_code_layout layout = sg_coded_weight_layout(weight);
    memset(c->sum, 0, (size_t)width * sizeof(float));
    for (int64_t turn = 0; turn < c->patches->depth; turn++) {
        int64_t k = c->order[turn].index, at = first + c->offsets[k];
        float stored =
            sg_store_nearest_code(weight, &layout, at, values[at] - dot(c->gains + k * width, c->sum, width));
        add_multiple(c->sum, stored - values[at], c->x + k * width, width);
    }
}

sg_error *sg_compensate_weight(const sg_tensor *values, const sg_patches *patches, sg_coded_weight *weight) {
    int64_t depth = patches->depth, width = patches->capacity,
            per_group = patches->outputs / patches->conv.groups;
    float *memory = malloc((size_t)((depth + width + 1) * width) * sizeof(float));
    int64_t *offsets = malloc((size_t)depth * sizeof *offsets);
    element *order = malloc((size_t)depth * sizeof *order);
    bool had_memory = memory && offsets && order;
    if (had_memory) {
        compensator c = {
            patches, width, NULL, memory, memory + depth * width, memory + (depth + width) * width,
            offsets, order};
        for (int64_t k = 0; k < depth; k++) offsets[k] = sg_patches_weight_index(patches, 0, k);
        for (int64_t group = 0; group < patches->conv.groups; group++) {
            c.x = patches->values + group * depth * width;
            if (!find_gains(&c)) continue;
            for (int64_t i = 0; i < per_group; i++)
                round_output(&c, values->data, group * per_group + i, weight);
        }
    }
    free(memory);
    free(offsets);
    free(order);
    return had_memory ? NULL : sg_out_of_memory();
}
