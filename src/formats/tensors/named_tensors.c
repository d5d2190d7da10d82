#include "formats/tensors/named_tensors.h"

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

sg_error *sg_tensor_file_add(sg_tensor_file *file, const char *name, size_t name_length, sg_tensor *tensor) {
    char *copy = SG_RESERVE(file->at, file->capacity, file->count + 1) ? strndup(name, name_length) : NULL;
    if (!copy) {
        sg_tensor_free(tensor);
        return sg_out_of_memory();
    }
    file->at[file->count++] = (sg_named_tensor){copy, tensor};
    return NULL;
}

void sg_tensor_file_free(sg_tensor_file *file) {
    if (!file) return;
    for (size_t i = 0; i < file->count; i++) {
        free(file->at[i].name);
        sg_tensor_free(file->at[i].tensor);
    }
    free(file->at);
    free(file);
}

size_t sg_tensor_file_count(const sg_tensor_file *file) {
    return file->count;
}

const char *sg_tensor_file_name(const sg_tensor_file *file, size_t index) {
    return index < file->count ? file->at[index].name : NULL;
}

const sg_tensor *sg_tensor_file_tensor(const sg_tensor_file *file, size_t index) {
    return index < file->count ? file->at[index].tensor : NULL;
}
