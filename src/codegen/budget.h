/* A cap on the constants that one compilation computes. A model's weights do not count, however they are
 * folded or packed. A constant that is far larger than the stored data behind it does, such as a mask or a
 * table of positions, because its size follows the inputs' shapes.
 *
 * The caller owns the budget. Threads may share one. */
#pragma once

#include <stdatomic.h>

#include "ir/ir.h"

typedef struct sg_budget {
    size_t cap; /* SIZE_MAX for none */
    atomic_size_t spent;
    /* The bytes of weights that no earlier plan had packed, without those that were stretched to the inputs'
     * sizes. These are not capped. */
    atomic_size_t packed;
} sg_budget;

/* Fails, and spends nothing, if that would pass the cap. */
sg_error *sg_budget_spend(sg_budget *budget, size_t bytes);

/* Charges for a constant that a plan is about to hold. A NULL budget allows anything, here and below. */
sg_error *sg_budget_hold(sg_budget *budget, const sg_ir *ir, sg_value constant);
/* Checks that `bytes` are free for a moment, to compute a constant from `stored_count` stored elements. */
sg_error *sg_budget_borrow(const sg_budget *budget, size_t bytes, int64_t stored_count);

SG_NEVER_NULL sg_error *sg_over_cap(size_t needed, size_t cap);

/* Saturates at SIZE_MAX. */
static inline size_t sg_bytes_add(size_t a, size_t b) {
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}
