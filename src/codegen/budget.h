/* Keeps a compilation from computing huge constants. A model's weights are not working memory, however they
 * are folded or packed. A constant far larger than the stored data behind it, such as a mask or a table of
 * positions, is: its size follows the inputs' shapes.
 *
 * A budget belongs to the compiling thread, so that it reaches every kernel that asks for a weight. */
#ifndef SG_CODEGEN_BUDGET_H
#define SG_CODEGEN_BUDGET_H

#include <stdatomic.h>

#include "ir/ir.h"

typedef struct sg_budget {
    size_t cap; /* SIZE_MAX for none */
    atomic_size_t spent;
} sg_budget;

/* Fails, and spends nothing, if that would pass the cap. Any thread. */
sg_error *sg_budget_spend(sg_budget *budget, size_t bytes);

/* Until the next call on this thread. With NULL, nothing is counted or refused. */
void sg_budget_use(sg_budget *budget);
/* For the threads that help this one to use too. */
sg_budget *sg_budget_in_use(void);
/* Before a plan comes to hold the constant. */
sg_error *sg_budget_hold(const sg_ir *ir, sg_value constant);
/* Before `bytes` are needed for a moment, to compute a constant from so many stored elements. */
sg_error *sg_budget_borrow(size_t bytes, int64_t stored_count);

SG_NEVER_NULL sg_error *sg_over_cap(size_t needed, size_t cap);

/* Stops at SIZE_MAX. */
static inline size_t sg_bytes_add(size_t a, size_t b) {
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

#endif
