/* Writes expressions. A draft is a plain value that starts zeroed; one thread at a time.
 *
 * Each call returns the number of an instruction, reusing an equal one. When the draft is full, `overflowed`
 * sticks and the numbers mean nothing, so check once at the end. */
#ifndef SG_IR_EXPR_H
#define SG_IR_EXPR_H

#include "base/error.h"
#include "ir/scalar.h"

typedef struct sg_draft {
    int count;
    bool overflowed;
    sg_instruction at[SG_MAX_INSTRUCTIONS];
} sg_draft;

int sg_draft_operand(sg_draft *draft, sg_dtype dtype, int operand);
int sg_draft_literal(sg_draft *draft, sg_dtype dtype, sg_number value);
/* `x` itself if it has that dtype. */
int sg_draft_cast(sg_draft *draft, int x, sg_dtype dtype);
/* `args` has as many instructions as the function takes. */
int sg_draft_apply(sg_draft *draft, sg_fn fn, const int *args);
int sg_draft_unary(sg_draft *draft, sg_fn fn, int x);
int sg_draft_binary(sg_draft *draft, sg_fn fn, int x, int y);
/* Copies `expr` with instruction operands[i] in place of its operand i. An absent `expr` yields operands[0].
 */
int sg_draft_splice(sg_draft *draft, const sg_expr *expr, const int *operands);
/* Drops what `result` does not need, which renumbers the rest. The expression points into the draft. */
sg_expr sg_draft_finish(sg_draft *draft, int result);

static inline sg_dtype sg_expr_dtype(const sg_expr *expr) {
    return expr->at[expr->count - 1].dtype;
}

/* Bit i is set if the expression reads operand i. */
uint32_t sg_expr_operands_read(const sg_expr *expr);
/* Checks the instructions against the scalar table and the operands' dtypes. */
sg_error *sg_expr_verify(const sg_expr *expr, const sg_dtype *operands, int operand_count);

#endif
