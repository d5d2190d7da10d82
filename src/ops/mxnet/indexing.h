/* Formulas over indices and masks that several families share. */
#ifndef SG_OPS_MXNET_INDEXING_H
#define SG_OPS_MXNET_INDEXING_H

#include "ops/mxnet/dims.h"

/* bool: low <= x < high */
sg_value sg_within(sg_builder *b, sg_value x, int64_t low, int64_t high);

/* Where the true items of a mask go when they move to the front of its last axis, in order. */
typedef struct sg_compaction {
    sg_value slots; /* int64, of the mask's shape; -1 for a false item, which sg_scatter skips */
    sg_value count; /* int64, with size 1 on the last axis */
} sg_compaction;
sg_compaction sg_compact(sg_builder *b, sg_value mask);
/* The int64 positions of the first `capacity` true items along the last axis, followed by zeros. */
sg_value sg_true_positions(sg_builder *b, sg_compaction compaction, int64_t capacity);

#endif
