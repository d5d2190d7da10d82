/* Small programs whose main step suits a fast kernel, with sizes that leave tiles partly filled. */
#pragma once

#include "ir/builder.h"

typedef struct fast_case {
    const char *name;
    sg_value (*build)(sg_builder *b, const struct fast_case *c);
    const char *family; /* what the name of one of its candidates on sm_80 starts with */
    sg_shape data, weight;
    sg_rnn_attrs rnn;
    sg_precision precision;
    int stride, pad, dilation, groups;
    int multiprocessors; /* to plan for, if the case is too small for a whole GPU */
    /* Of a chain: its filter's size and stride, and its projection's channels or 0. */
    struct {
        int size, stride, outputs;
    } chain;
    /* Of a quantised layer. Its result must be exact, unless only its weights are narrow. */
    struct {
        sg_dtype image, weights, result; /* without a result's dtype, it stays in floats */
        int image_zero, weight_zero;     /* the weights' differ by column, unless they are 0 */
        bool dynamic;                    /* the image's zero points are an input, one for each row */
        int block;                       /* of 4-bit weights */
    } codes;
    bool only_sm90; /* and `family` is for that */
    /* Only for a GPU. Unless it is quantised, the CPU backend is its oracle. */
    bool large;
} fast_case;

extern const fast_case fast_cases[];
extern const int fast_case_count;

/* Seeded values in [-1, 1), or any bytes. */
void fill_seeded(sg_tensor *tensor, uint64_t seed);
/* Optimised. */
sg_error *build_fast_case(const fast_case *c, sg_ir **ir);
