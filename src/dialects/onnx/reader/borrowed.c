#include "dialects/onnx/reader/borrowed.h"

#include <stdlib.h>
#include <string.h>

#include "base/layouts/transposed.h"

sg_error *sg_onnx_add_borrowed(sg_onnx_borrowings *all, sg_tensor *tensor, bool is_inline,
                               sg_onnx_borrowed **record) {
    *record = SG_NEW(&all->arena, sg_onnx_borrowed, 1);
    if (!*record || !SG_RESERVE(all->at, all->capacity, all->count + 1)) return sg_out_of_memory();
    **record = (sg_onnx_borrowed){tensor, is_inline};
    all->at[all->count++] = *record;
    return NULL;
}

static sg_error *copy_aligned(sg_tensor *tensor) {
    size_t bytes = sg_tensor_bytes(tensor);
    void *copy = sg_allocate_aligned(bytes);
    if (!copy) return sg_out_of_memory();
    tensor->data = tensor->owner = memcpy(copy, tensor->data, bytes);
    tensor->release = free;
    return NULL;
}

static sg_error *align(sg_folder *folder, sg_tensor *tensor) {
    bool is_lent = folder && sg_folder_lend(folder, &tensor->data, sg_tensor_bytes(tensor),
                                            sg_dtype_size(tensor->type.dtype));
    return is_lent ? NULL : copy_aligned(tensor);
}

static uintptr_t start_of(const sg_onnx_borrowed *record) {
    return (uintptr_t)record->tensor->data;
}

static int by_address(const void *left, const void *right) {
    uintptr_t a = start_of(*(sg_onnx_borrowed *const *)left), b = start_of(*(sg_onnx_borrowed *const *)right);
    return (a > b) - (a < b);
}

/* Ranges of external data may overlap. */
static void note_shared_bytes(sg_onnx_borrowings *all) {
    qsort((void *)all->at, all->count, sizeof(sg_onnx_borrowed *), by_address);
    uintptr_t furthest = 0;
    for (size_t i = 0; i < all->count; i++) {
        uintptr_t start = start_of(all->at[i]), end = start + sg_tensor_bytes(all->at[i]->tensor);
        all->at[i]->keeps_layout |=
            start < furthest || (i + 1 < all->count && start_of(all->at[i + 1]) < end);
        if (end > furthest) furthest = end;
    }
}

/* Weights that fit the caches are multiplied by a few rows a quarter faster if they start on a cache line.
 * Those that keep the file's layout are copied for that here, and the others when they are packed. */
static sg_error *align_few_factors(sg_onnx_borrowings *all) {
    enum { MOST_COPIED_BYTES = 16 << 20 };
    size_t total = 0;
    for (size_t i = 0; i < all->count; i++)
        total += all->at[i]->is_factor ? sg_tensor_bytes(all->at[i]->tensor) : 0;
    for (size_t i = 0; total <= MOST_COPIED_BYTES && i < all->count; i++) {
        sg_onnx_borrowed *record = all->at[i];
        if (!record->is_factor || start_of(record) % SG_ALIGNMENT == 0) continue;
        if (record->keeps_layout && record->tensor->type.dtype == SG_FLOAT32)
            SG_TRY(copy_aligned(record->tensor));
        record->keeps_layout = true;
    }
    return NULL;
}

static bool is_better_transposed(const sg_onnx_borrowed *record) {
    const sg_type *type = &record->tensor->type;
    return record->is_factor && !record->keeps_layout && type->dtype == SG_FLOAT32 && type->shape.rank == 2;
}

static sg_error *transpose_factors(sg_onnx_borrowings *all, sg_folder *folder) {
    size_t largest = 0;
    for (size_t i = 0; i < all->count; i++)
        all->at[i]->is_factor &= sg_folder_owns(folder, all->at[i]->tensor->data);
    note_shared_bytes(all);
    SG_TRY(align_few_factors(all));
    for (size_t i = 0; i < all->count; i++)
        if (is_better_transposed(all->at[i]) && sg_transposing_bytes(all->at[i]->tensor) > largest)
            largest = sg_transposing_bytes(all->at[i]->tensor);
    if (!largest) return NULL;
    void *scratch = sg_allocate_aligned(largest);
    sg_error *error = scratch ? NULL : sg_out_of_memory();
    for (size_t i = 0; !error && i < all->count; i++)
        if (is_better_transposed(all->at[i]))
            error = sg_folder_transpose(folder, all->at[i]->tensor, scratch);
    free(scratch);
    return error;
}

sg_error *sg_onnx_settle_borrowed(sg_onnx_borrowings *all, sg_folder *folder, bool transposes,
                                  sg_error *error) {
    for (size_t i = 0; !error && i < all->count; i++)
        if (all->at[i]->is_inline) error = align(folder, all->at[i]->tensor);
    if (!error && folder && transposes && all->count) error = transpose_factors(all, folder);
    free((void *)all->at);
    sg_arena_release(&all->arena);
    return error;
}
