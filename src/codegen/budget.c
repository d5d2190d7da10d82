#include "codegen/budget.h"

/* Room for padding, and for transforms such as Winograd's. */
enum { MOST_GROWTH = 16 };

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

sg_error *sg_budget_hold(sg_budget *budget, const sg_ir *ir, sg_value constant) {
    const sg_value_info *value = &ir->values[constant];
    if (!budget || sg_shape_count(&value->type.shape) / MOST_GROWTH <= value->stored_count) return NULL;
    size_t bytes;
    SG_TRY(sg_type_bytes(&value->type, &bytes));
    return sg_budget_spend(budget, bytes);
}

sg_error *sg_budget_borrow(const sg_budget *budget, size_t bytes, int64_t stored_count) {
    if (!budget || bytes / sizeof(double) / MOST_GROWTH <= (size_t)stored_count) return NULL;
    sg_budget trial = {budget->cap, budget->spent};
    return sg_budget_spend(&trial, bytes);
}
