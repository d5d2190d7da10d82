#include "codegen/budget.h"

/* Room for padding, and for transforms such as Winograd's. */
enum { MOST_GROWTH = 16 };

static _Thread_local sg_budget *current;

void sg_budget_use(sg_budget *budget) {
    current = budget;
}

sg_budget *sg_budget_in_use(void) {
    return current;
}

sg_error *sg_over_cap(size_t needed, size_t cap) {
    return sg_fail(SG_ERR_LIMIT,
                   "these inputs need at least %zu bytes of memory, over the session's cap of %zu", needed,
                   cap);
}

sg_error *sg_budget_spend(sg_budget *budget, size_t bytes) {
    size_t spent = budget->spent, needed;
    do {
        needed = sg_bytes_add(spent, bytes);
        if (needed > budget->cap) return sg_over_cap(needed, budget->cap);
    } while (!atomic_compare_exchange_weak(&budget->spent, &spent, needed));
    return NULL;
}

sg_error *sg_budget_hold(const sg_ir *ir, sg_value constant) {
    const sg_value_info *value = &ir->values[constant];
    if (!current || sg_shape_count(&value->type.shape) / MOST_GROWTH <= value->stored_count) return NULL;
    size_t bytes;
    SG_TRY(sg_type_bytes(&value->type, &bytes));
    return sg_budget_spend(current, bytes);
}

sg_error *sg_budget_borrow(size_t bytes, int64_t stored_count) {
    if (!current || bytes / sizeof(double) / MOST_GROWTH <= (size_t)stored_count) return NULL;
    sg_budget trial = {current->cap, current->spent};
    return sg_budget_spend(&trial, bytes);
}
