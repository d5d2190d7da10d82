/* The inside of sg_tensor_file: MXNet's .params, NumPy's .npy and .npz, and safetensors. Sparse arrays become
 * dense, and absent ones are left out. Ownership and threading are as in the public header. */
#ifndef SG_FORMATS_TENSORS_TENSOR_FILE_H
#define SG_FORMATS_TENSORS_TENSOR_FILE_H

#include "base/tensor.h"
#include "formats/opened.h"

typedef struct sg_named_tensor {
    char *name; /* as in the file, with any "arg:" or "aux:"; "" where the file has no names */
    sg_tensor *tensor;
} sg_named_tensor;

/* It owns its names and tensors; to take a tensor, set its pointer to NULL. */
struct sg_tensor_file {
    sg_named_tensor *at;
    size_t count, capacity;
};

/* Copies the name. Takes the tensor, also when it fails. */
sg_error *sg_tensor_file_add(sg_tensor_file *file, const char *name, size_t name_length, sg_tensor *tensor);

/* .params, .npy or safetensors. A .npz file looks like any zip archive. */
bool sg_is_tensor_file(const sg_file_start *start);
/* Each tensor is read once, into its place. Errors do not name the file. */
sg_error *sg_tensor_file_decode(const sg_opened *opened, sg_tensor_file **file);

#endif
