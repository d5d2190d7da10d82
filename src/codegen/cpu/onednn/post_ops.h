/* Reads the start of an epilogue as a chain of oneDNN post-ops. Pure functions. */
#ifndef SG_CODEGEN_CPU_ONEDNN_POST_OPS_H
#define SG_CODEGEN_CPU_ONEDNN_POST_OPS_H

#include <oneapi/dnnl/dnnl.h>

#include "codegen/cpu/simd/layers/layers.h"
#include "ir/ir.h"

enum { SG_MAX_POST_OPS = 8 };

typedef enum sg_post_op_kind { SG_POST_ELTWISE, SG_POST_BINARY, SG_POST_PRELU } sg_post_op_kind;

typedef struct sg_post_op {
    sg_post_op_kind kind;
    dnnl_alg_kind_t algorithm;
    float alpha, beta;
    int input;       /* of the node: the second operand, or the slopes */
    int instruction; /* whose value the chain has after this post-op */
} sg_post_op;

typedef struct sg_post_ops {
    int count;
    sg_post_op at[SG_MAX_POST_OPS];
} sg_post_ops;

/* The chain may be cut anywhere: later instructions use no earlier value of it. */
sg_post_ops sg_read_post_ops(const sg_node *node);
/* If the post-op is a ReLU or a clip, makes `finish` do just that. */
bool sg_read_clamp(const sg_post_op *op, sg_finish *finish);
/* What remains of the epilogue after the first `count` post-ops. False when memory runs out. */
bool sg_remaining_epilogue(sg_arena *arena, const sg_node *node, const sg_post_ops *chain, int count,
                           sg_expr *remainder);

#endif
