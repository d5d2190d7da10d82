/* The inside of sg_tensor; ownership and threading are as in the public header. */
#pragma once

#include "base/dtype.h"
#include "base/shape.h"
#include "base/string_pool.h"
#include "base/system/memory.h"

struct sg_tensor {
    sg_type type;
    void *data;
    sg_memory memory;
    int gpu;                      /* the number of the GPU whose memory that is, or SG_UNKNOWN */
    bool read_only;               /* as DLPack may say */
    void (*release)(void *owner); /* called when the tensor is freed; NULL for borrowed bytes */
    void *owner;
    sg_string_pool strings; /* the bytes of a string tensor, whose `data` holds an sg_string per element */
    struct sg_original
        *original; /* owned; NULL unless it is a weight whose pages may go: see layouts/original.h */
};

/* A host tensor whose bytes are aligned to SG_ALIGNMENT and not initialised; strings start empty. */
sg_error *sg_tensor_allocate(const sg_type *type, sg_tensor **tensor);
/* Copies the bytes into one element of a string tensor from sg_tensor_allocate. */
sg_error *sg_tensor_set_string(sg_tensor *tensor, int64_t index, const char *bytes, size_t length);
/* Replaces all its strings by copies of others, which must not be its own. */
sg_error *sg_tensor_assign_strings(sg_tensor *tensor, const sg_string *strings);
