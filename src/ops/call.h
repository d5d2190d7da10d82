/* What an operator's `lower` hook is given; valid only during the hook. Inference has accepted the node, and
 * the hook's results must have the inferred types. */
#ifndef SG_OPS_CALL_H
#define SG_OPS_CALL_H

#include "graph/graph.h"
#include "ir/builder.h"

typedef struct sg_call {
    const void *attrs;
    int input_count, output_count;
    const sg_value *x;
    sg_value *y;            /* for the hook to fill */
    const sg_type *y_types; /* as inferred */
    bool numpy_shapes;
    bool strict_indices; /* an index out of range is an error, not clipped or wrapped */
    /* An SG_OP_DATA_SHAPED operator yields as many rows as there can be, the real ones first, and stores
     * their number here as an int64 scalar. The plan is cut there. */
    sg_value *row_count;
    struct sg_lowering *lowering;
} sg_call;

/* A key for sg_random_uniform that differs between calls, nodes and runs. */
sg_value sg_call_random_key(sg_builder *b, const sg_call *call);

#endif
