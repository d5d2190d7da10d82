/* The optimiser. Safe on any thread. */
#pragma once

#include "base/system/deadline.h"
#include "ir/ir.h"

typedef enum sg_pass {
    SG_PASS_FOLD_CONSTANTS = 1 << 0,
    SG_PASS_MERGE_DUPLICATES = 1 << 1,
    SG_PASS_DROP_DEAD = 1 << 2,
    SG_PASS_COMPOSE_VIEWS = 1 << 3,
    SG_PASS_FOLD_SCALES = 1 << 4,
    SG_PASS_FUSE_MAPS = 1 << 5,
    SG_PASS_FUSE_EPILOGUES = 1 << 6,
    SG_PASS_ATTENTION = 1 << 7,
    SG_PASS_MERGE_MATMULS = 1 << 8,   /* sibling products of one input, such as Q, K and V */
    SG_PASS_HOIST_RNN_INPUT = 1 << 9, /* an RNN's input product becomes one matmul over all steps */
    /* Not for backends that store weights in float16, where the scaled weights could become subnormal. */
    SG_PASS_FOLD_INPUT_SCALES = 1 << 10,
    SG_PASS_FOLD_QUANTIZATION = 1 << 11, /* only for backends that have the products of narrow operands */
    SG_PASS_HOIST_SLICES = 1 << 12,
    SG_PASS_SHRINK_CONVS = 1 << 13, /* not for backends where a further step costs more than arithmetic */
    /* fold-quantization also takes float16 and bfloat16 weights. Not for backends that multiply those as they
       are. */
    SG_PASS_FOLD_HALF_WEIGHTS = 1 << 14,
    SG_PASS_ALL = (1 << 15) - 1,
} sg_pass;

/* No pass reads any element of such a constant. Only the weight store does, so a compiled file can put off
 * reading it and verifying its checksum. */
static inline bool sg_is_large_weight(const sg_type *type) {
    return sg_dtype_is_float(type->dtype) && sg_shape_count(&type->shape) > 1 << 14;
}

/* Runs the given passes, on nested IRs too. Replaces `*ir`, which the caller owns also after an error.
 * It stops at the deadline, and calls `watch` after each pass. Either may be NULL. */
sg_error *sg_optimize(sg_ir **ir, unsigned passes, const sg_deadline *deadline,
                      sg_error *(*watch)(void *context, const char *pass, const sg_ir *ir), void *context);
typedef struct sg_pass_options {
    unsigned passes;
    /* The rest is optional. */
    const sg_deadline *deadline;
    sg_error *(*watch)(void *context, const char *pass, const sg_ir *ir);
    void *context;
    struct sg_memo *memo; /* for IRs of one model */
} sg_pass_options;

sg_error *sg_optimize_with(sg_ir **ir, const sg_pass_options *options);
/* Runs only what looks for a pattern that the masks of a padded IR would hide. */
sg_error *sg_optimize_before_padding(sg_ir **ir, const sg_pass_options *options);

/* By the name used on the command line, such as "fuse-maps", or "all"; 0 if there is none. */
unsigned sg_pass_from_name(const char *name);
/* Those names, some more than once; NULL past the end. */
const char *sg_pass_name(size_t index);
