#include <stdlib.h>

#include "conventions.h"

typedef struct entry {
    sg_tensor *converted; /* NULL if the file's tensor is float32 */
    uint32_t *dims;
} entry;

typedef struct nd_list {
    sg_tensor_file *file;
    size_t count;
    entry at[];
} nd_list;

static int fill(nd_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        const sg_tensor *tensor = sg_tensor_file_tensor(list->file, i);
        MX_TRY(mx_narrow_dims(tensor, &list->at[i].dims));
        if (sg_tensor_dtype(tensor) != SG_FLOAT32)
            MX_TRY(mx_status(sg_tensor_convert(tensor, SG_FLOAT32, &list->at[i].converted)));
    }
    return 0;
}

int MXNDListCreate(const char *bytes, int size, NDListHandle *out, uint32_t *count) {
    if (size < 0 || !bytes) return MX_FAIL("the file's bytes are missing");
    sg_tensor_file *file;
    MX_TRY(mx_status(sg_tensor_file_read_memory(bytes, (size_t)size, &file)));
    nd_list *list = calloc(1, sizeof *list + sg_tensor_file_count(file) * sizeof(entry));
    if (!list) {
        sg_tensor_file_free(file);
        return MX_OUT_OF_MEMORY;
    }
    list->file = file;
    list->count = sg_tensor_file_count(file);
    if (fill(list) != 0) {
        MXNDListFree(list);
        return -1;
    }
    *out = list;
    *count = (uint32_t)list->count;
    return 0;
}

int MXNDListGet(NDListHandle handle, uint32_t index, const char **name, const float **data,
                const uint32_t **dims, uint32_t *rank) {
    const nd_list *list = handle;
    if (index >= list->count) return MX_FAIL("there is no array %u: the list has %zu", index, list->count);
    const entry *e = &list->at[index];
    const sg_tensor *tensor = e->converted ? e->converted : sg_tensor_file_tensor(list->file, index);
    *name = sg_tensor_file_name(list->file, index);
    *data = sg_tensor_data(tensor);
    *dims = e->dims;
    *rank = (uint32_t)sg_tensor_rank(tensor);
    return 0;
}

int MXNDListFree(NDListHandle handle) {
    nd_list *list = handle;
    if (!list) return 0;
    for (size_t i = 0; i < list->count; i++) {
        sg_tensor_free(list->at[i].converted);
        free(list->at[i].dims);
    }
    sg_tensor_file_free(list->file);
    free(list);
    return 0;
}
