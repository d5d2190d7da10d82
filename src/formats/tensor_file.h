/* Tensor files: MXNet's .params, and NumPy's .npy and .npz. The format is told from the content. Errors about
 * a path name it. Any thread may call these, on a list that no other is changing. */
#ifndef SG_FORMATS_TENSOR_FILE_H
#define SG_FORMATS_TENSOR_FILE_H

#include "base/tensor.h"

typedef struct sg_named_tensor {
    char *name; /* as in the file, with any "arg:" or "aux:"; "" where the file has no names */
    sg_tensor *tensor;
} sg_named_tensor;

/* In the file's order. A zeroed list is empty. It owns its names and host tensors; to take a tensor, set its
 * pointer to NULL. */
typedef struct sg_tensor_list {
    sg_named_tensor *at;
    size_t count, capacity;
} sg_tensor_list;

/* Copies the name. Takes the tensor, also when it fails. */
sg_error *sg_tensor_list_add(sg_tensor_list *list, const char *name, sg_tensor *tensor);
void sg_tensor_list_release(sg_tensor_list *list);

/* Each fills `list`, which is empty after a failure. Sparse arrays become dense, and absent ones are left
 * out. The bytes are copied. */
sg_error *sg_tensor_file_read(const char *path, sg_tensor_list *list);
sg_error *sg_tensor_file_parse(const void *bytes, size_t length, sg_tensor_list *list);

/* Host tensors. The file appears whole or not at all. bfloat16, which NumPy lacks, is written as float32. */
sg_error *sg_npy_write(const char *path, const sg_tensor *tensor);
/* The names must differ. */
sg_error *sg_npz_write(const char *path, const char *const *names, const sg_tensor *const *tensors,
                       size_t count);

#endif
