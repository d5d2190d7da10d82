/* Joining, splitting and padding tensors: the rules and lowerings that dialects share. */
#ifndef SG_OPS_MXNET_ASSEMBLE_H
#define SG_OPS_MXNET_ASSEMBLE_H

#include "ops/mxnet/dims.h"

/* All inputs are joined into the output, along an axis that they have. */
void sg_infer_concat(sg_infer *in, int64_t axis);
/* Joins along a new axis. */

/* How a part of less than `rank` gains axes of size 1: after its own, and before a vector's `vector_axis`. */
typedef struct sg_promotion {
    int rank, vector_axis;
} sg_promotion;

/* The axis of a part of this rank that becomes `axis`, or SG_UNKNOWN if promotion adds that one. */
int sg_unpromoted_axis(sg_promotion promotion, int rank, int axis);
/* The size of `whole` is the sum of its parts', which are the inputs if it is the output and vice versa. */
void sg_sum_of_parts(sg_infer *in, sg_port whole, int axis, sg_promotion promotion);
sg_value sg_stack(sg_builder *b, const sg_value *parts, int count, int axis);

typedef struct sg_split_attrs {
    sg_ints indices;  /* where each output starts, unless there are sections */
    int64_t sections; /* when they do not divide the axis, the first ones are longer by one */
    int64_t axis;
    bool squeeze_axis;
} sg_split_attrs;

/* The schema of sg_split_attrs, and hooks over it. */
extern const sg_attr sg_split_schema[];
void sg_split_signature(const void *attrs, int given, sg_signature *signature);
void sg_infer_split(sg_infer *in, const void *attrs);
void sg_lower_split(sg_builder *b, const sg_call *call);

typedef enum sg_border {
    SG_BORDER_EDGE,      /* a a | a b c | c c */
    SG_BORDER_REFLECT,   /* c b | a b c | b a */
    SG_BORDER_SYMMETRIC, /* b a | a b c | c b */
} sg_border;

/* Pads with x's own elements, by any amount. `before` and `after` have an item per axis. */
sg_value sg_extend(sg_builder *b, sg_value x, const int64_t *before, const int64_t *after, sg_border border);

#endif
