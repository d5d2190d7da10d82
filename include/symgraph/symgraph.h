/* symgraph: load an exported graph, infer its shapes, and run it on the CPU or a GPU.
 *
 * A call that can fail returns an sg_error *, which is NULL on success and which the caller frees.
 * The library never prints, exits or aborts.
 *
 * An option struct starts with `size`, set to its sizeof by the caller, so that it can grow; a zero
 * field means the default, and so does a NULL struct. */
#ifndef SYMGRAPH_SYMGRAPH_H
#define SYMGRAPH_SYMGRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SG_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors: immutable, so any thread may read one. ---- */

typedef struct sg_error sg_error;

typedef enum sg_code {
    SG_OK = 0,
    SG_ERR_INVALID = 1,     /* the model, an input or an argument is wrong */
    SG_ERR_UNSUPPORTED = 2, /* valid, but symgraph cannot do it */
    SG_ERR_IO = 3,
    SG_ERR_MEMORY = 4, /* host or device memory ran out; the objects involved stay usable */
    SG_ERR_DEVICE = 5, /* a device or one of its libraries is missing or failed */
    SG_ERR_INTERNAL = 6,
} sg_code;

/* SG_OK for NULL. */
SG_API sg_code sg_error_code(const sg_error *error);
/* Owned by the error. */
SG_API const char *sg_error_message(const sg_error *error);
SG_API void sg_error_free(sg_error *error);

/* ---- Element types ---- */

typedef enum sg_dtype {
    SG_DTYPE_UNKNOWN = 0,
    SG_FLOAT32 = 1,
    SG_FLOAT64 = 2,
    SG_FLOAT16 = 3,
    SG_BFLOAT16 = 4,
    SG_INT8 = 5,
    SG_INT16 = 6,
    SG_INT32 = 7,
    SG_INT64 = 8,
    SG_UINT8 = 9,
    SG_UINT16 = 10,
    SG_UINT32 = 11,
    SG_UINT64 = 12,
    SG_BOOL = 13,
    SG_STRING = 14,
    SG_RESOURCE = 15,
} sg_dtype;

/* NumPy's name for the type; static. */
SG_API const char *sg_dtype_name(sg_dtype dtype);
/* SG_DTYPE_UNKNOWN if there is no such type. */
SG_API sg_dtype sg_dtype_from_name(const char *name);
/* Bytes per element; 0 for strings, resources and the unknown type. */
SG_API size_t sg_dtype_size(sg_dtype dtype);

/* ---- Tensors: dense, row-major. Any thread may read one that nobody is writing. ---- */

typedef struct sg_tensor sg_tensor;

#define SG_UNKNOWN (-1) /* a rank or a dimension that is not known */

/* Where a tensor's bytes lie. */
typedef enum sg_memory { SG_MEMORY_HOST = 0, SG_MEMORY_CUDA = 1 } sg_memory;

/* A zero-filled host tensor that owns its bytes. */
SG_API sg_error *sg_tensor_create(sg_dtype dtype, int rank, const int64_t *dims, sg_tensor **tensor);
/* A tensor over the caller's bytes, which are not copied and must outlive it. */
SG_API sg_error *sg_tensor_wrap(sg_dtype dtype, int rank, const int64_t *dims, void *data, sg_memory memory,
                                sg_tensor **tensor);
SG_API void sg_tensor_free(sg_tensor *tensor);

/* Pointers are owned by the tensor. */
SG_API sg_dtype sg_tensor_dtype(const sg_tensor *tensor);
SG_API int sg_tensor_rank(const sg_tensor *tensor);
SG_API const int64_t *sg_tensor_dims(const sg_tensor *tensor);
SG_API int64_t sg_tensor_count(const sg_tensor *tensor);
SG_API size_t sg_tensor_bytes(const sg_tensor *tensor);
SG_API sg_memory sg_tensor_memory(const sg_tensor *tensor);
SG_API void *sg_tensor_data(const sg_tensor *tensor);
/* One element of a numeric host tensor, by flat index. Storing rounds or truncates to the dtype. */
SG_API double sg_tensor_get(const sg_tensor *tensor, int64_t index);
SG_API void sg_tensor_set(sg_tensor *tensor, int64_t index, double value);

/* ---- Precision ---- */

/* How float32 products are computed. Inputs and outputs keep the model's dtypes. */
typedef enum sg_precision {
    SG_PRECISION_F32 = 0,
    SG_PRECISION_TF32 = 1,
    SG_PRECISION_F16 = 2,
    SG_PRECISION_BF16 = 3,
} sg_precision;

#ifdef __cplusplus
}
#endif

#endif
