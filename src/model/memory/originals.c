#include "model/memory/originals.h"

#include <stdlib.h>

#include "base/layouts/original.h"
#include "base/layouts/transposed.h"
#include "ir/passes/passes.h"

static size_t tensor_count(const sg_model *model) {
    return (model->source ? model->source->tensor_count : 0) + (model->weights ? model->weights->count : 0);
}

/* NULL for a stored weight that no variable took. A transposed weight is stood for by the tensor that has its
 * bytes. */
static sg_tensor *tensor_at(const sg_model *model, size_t index) {
    size_t in_graph = model->source ? model->source->tensor_count : 0;
    sg_tensor *tensor =
        index < in_graph ? model->source->tensors[index] : model->weights->at[index - in_graph].tensor;
    return tensor && sg_tensor_by_columns(tensor) ? (sg_tensor *)sg_tensor_by_columns(tensor) : tensor;
}

static int by_address(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)(*(sg_tensor *const *)left)->data,
              b = (uintptr_t)(*(sg_tensor *const *)right)->data;
    return (a > b) - (a < b);
}

/* No pass reads a large weight, so it has few readers. Pages of a mapped file are not ours to discard. */
static bool may_go(const sg_model *model, const sg_tensor *tensor) {
    return sg_is_large_weight(&tensor->type) && tensor->data &&
           ((tensor->release == free && tensor->owner == tensor->data) ||
            sg_folder_owns(model->folder, tensor->data));
}

/* Views of one storage and ranges of external data may overlap. */
static sg_error *mark_unshared(const sg_model *model, sg_tensor *const *sorted, size_t count) {
    uintptr_t furthest = 0;
    for (size_t i = 0; i < count; i++) {
        sg_tensor *tensor = sorted[i];
        uintptr_t start = (uintptr_t)tensor->data, end = start + sg_tensor_bytes(tensor);
        bool is_shared = start < furthest || (i + 1 < count && (uintptr_t)sorted[i + 1]->data < end);
        if (end > furthest) furthest = end;
        if (!is_shared && may_go(model, tensor))
            SG_TRY(sg_original_create(tensor->data, end - start, &tensor->original));
    }
    return NULL;
}

/* A compiled file verifies its weights late, and may borrow them from another model. */
sg_error *sg_mark_originals(sg_model *model) {
    if (model->compiled || !model->folder) return NULL;
    sg_tensor **sorted = (sg_tensor **)calloc(tensor_count(model) + 1, sizeof(sg_tensor *));
    if (!sorted) return sg_out_of_memory();
    size_t count = 0;
    for (size_t i = 0; i < tensor_count(model); i++)
        if (tensor_at(model, i) && tensor_at(model, i)->data) sorted[count++] = tensor_at(model, i);
    qsort((void *)sorted, count, sizeof(sg_tensor *), by_address);
    sg_error *error = mark_unshared(model, sorted, count);
    free((void *)sorted);
    return error;
}

sg_error *sg_keep_originals(const sg_model *model) {
    for (size_t i = 0; i < tensor_count(model); i++)
        if (tensor_at(model, i)) SG_TRY(sg_original_keep(tensor_at(model, i)->original));
    return NULL;
}

void sg_abandon_originals(const sg_model *model) {
    for (size_t i = 0; i < tensor_count(model); i++)
        if (tensor_at(model, i)) sg_original_abandon(tensor_at(model, i)->original);
}
