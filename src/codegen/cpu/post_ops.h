/* Reads the start of an epilogue as a chain of steps that a layer's kernel may apply before it stores.
 * Safe on any thread. */
#pragma once

#include "codegen/cpu/task.h"

enum { SG_MAX_POST_OPS = 8 };

typedef enum sg_post_op_kind {
    SG_POST_RELU, /* with the slope alpha below zero */
    SG_POST_CLIP, /* from alpha to beta */
    SG_POST_TANH,
    SG_POST_GELU, /* in either form */
    SG_POST_SWISH,
    /* From here on, they have an input. */
    SG_POST_ADD,
    SG_POST_MUL,
    SG_POST_PRELU,
} sg_post_op_kind;

typedef struct sg_post_op {
    sg_post_op_kind kind;
    float alpha, beta;
    int input;       /* of the node: the second operand, or the slopes */
    int instruction; /* whose value the chain has after this post-op */
    sg_swish swish;
} sg_post_op;

typedef struct sg_post_ops {
    int count, taken;
    sg_post_op at[SG_MAX_POST_OPS];
} sg_post_ops;

/* The chain may be cut anywhere: later instructions use no earlier value of it. */
sg_post_ops sg_read_post_ops(const sg_node *node);

/* The first that a kernel has not taken, or NULL. */
static inline const sg_post_op *sg_next_post_op(const sg_post_ops *chain) {
    return chain->taken < chain->count ? &chain->at[chain->taken] : NULL;
}

/* Takes the next post-op if it is of this kind and its input is float32 with these strides, where SG_UNKNOWN
 * stands for any. Returns that input, or SG_NO_INPUT. */
int sg_take_operand(const sg_cpu_task *task, sg_post_ops *chain, sg_post_op_kind kind,
                    const int64_t *strides);
/* If the post-op is a swish or the exact GELU, makes `finish` apply it. */
bool sg_read_swish(const sg_node *node, const sg_post_op *op, sg_finish *finish);
/* If the post-op is a plain ReLU or a clip, makes `finish` do just that. */
bool sg_read_clamp(const sg_post_op *op, sg_finish *finish);
/* The input that a layer's epilogue can add where it lies, if the result takes its place; or SG_NO_INPUT. */
int sg_residual_input(const sg_ir *ir, const sg_node *node);
/* Leaves to the task what remains of its epilogue after the first `count` post-ops. */
sg_error *sg_leave_epilogue(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_post_ops *chain,
                            int count);
