/* The inside of sg_tensor; ownership and threading are as in the public header. */
#ifndef SG_BASE_TENSOR_H
#define SG_BASE_TENSOR_H

#include "base/dtype.h"
#include "base/shape.h"

enum { SG_ALIGNMENT = 64 };

struct sg_tensor {
    sg_type type;
    void *data;
    sg_memory memory;
    void (*release)(void *owner); /* called when the tensor is freed; NULL for borrowed bytes */
    void *owner;
};

/* A host tensor whose bytes are aligned to SG_ALIGNMENT and not initialised. */
sg_error *sg_tensor_allocate(const sg_type *type, sg_tensor **tensor);

#endif
