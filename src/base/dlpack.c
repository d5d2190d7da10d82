#include "base/dlpack.h"

#include <stdlib.h>

#include "base/tensor.h"

static uint8_t kind_of(sg_dtype dtype) {
    if (dtype == SG_BOOL) return SG_DLPACK_BOOL;
    if (dtype == SG_BFLOAT16) return SG_DLPACK_BFLOAT;
    if (sg_dtype_is_float(dtype)) return SG_DLPACK_FLOAT;
    return sg_dtype_is_unsigned(dtype) ? SG_DLPACK_UINT : SG_DLPACK_INT;
}

/* ---- In ---- */

static sg_error *read_dtype(const sg_dlpack_array *array, sg_dtype *dtype) {
    for (*dtype = SG_FLOAT32; array->lanes == 1 && sg_dtype_is_numeric(*dtype); ++*dtype)
        if (kind_of(*dtype) == array->kind && sg_dtype_size(*dtype) * 8 == array->bits) return NULL;
    return sg_fail(SG_ERR_UNSUPPORTED,
                   "there is no dtype for DLPack's type code %d with %d bits and %d lanes", array->kind,
                   array->bits, array->lanes);
}

static sg_error *read_memory(const sg_dlpack_array *array, sg_memory *memory) {
    int32_t kind = array->device_kind;
    *memory = kind == SG_DLPACK_CUDA || kind == SG_DLPACK_CUDA_MANAGED ? SG_MEMORY_CUDA : SG_MEMORY_HOST;
    if (*memory == SG_MEMORY_HOST && kind != SG_DLPACK_CPU && kind != SG_DLPACK_CUDA_PINNED)
        return sg_fail(SG_ERR_UNSUPPORTED, "DLPack's device type %d is neither the host nor a CUDA GPU",
                       kind);
    if (*memory == SG_MEMORY_CUDA && array->device_number < 0)
        return sg_fail(SG_ERR_INVALID, "there is no GPU number %d", array->device_number);
    return NULL;
}

/* A stride that is never taken may be anything. */
static sg_error *check_dense(const sg_dlpack_array *array, const sg_shape *shape) {
    if (!array->strides || sg_shape_count(shape) <= 0) return NULL;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dim[axis] > 1 && array->strides[axis] != sg_shape_product(shape, axis + 1, shape->rank))
            return sg_fail(SG_ERR_UNSUPPORTED, "the tensor is not dense and row-major: make it contiguous");
    return NULL;
}

static sg_error *wrap(const sg_dlpack_array *array, void (*release)(void *), void *owner,
                      sg_tensor **tensor) {
    sg_dtype dtype;
    sg_memory memory;
    sg_shape shape;
    SG_TRY(read_dtype(array, &dtype));
    SG_TRY(read_memory(array, &memory));
    if (array->rank < 0 || (array->rank > 0 && !array->dims))
        return sg_fail(SG_ERR_INVALID, "the DLPack tensor has no shape");
    SG_TRY(sg_shape_from_dims(array->rank, array->dims, &shape));
    SG_TRY(check_dense(array, &shape));
    char *data = array->data ? (char *)array->data + array->byte_offset : NULL;
    SG_TRY(sg_tensor_wrap(dtype, shape.rank, shape.dim, data, memory, tensor));
    if (memory == SG_MEMORY_CUDA) (*tensor)->gpu = array->device_number;
    (*tensor)->release = release;
    (*tensor)->owner = owner;
    return NULL;
}

static void hand_back(void *owner) {
    struct DLManagedTensorVersioned *managed = owner;
    if (managed->deleter) managed->deleter(managed);
}

static void hand_back_legacy(void *owner) {
    struct DLManagedTensor *managed = owner;
    if (managed->deleter) managed->deleter(managed);
}

sg_error *sg_tensor_from_dlpack(struct DLManagedTensorVersioned *managed, sg_tensor **tensor) {
    *tensor = NULL;
    if (managed->major != SG_DLPACK_MAJOR)
        return sg_fail(SG_ERR_UNSUPPORTED, "the tensor is of DLPack %u.%u, and only version %d is known",
                       managed->major, managed->minor, SG_DLPACK_MAJOR);
    SG_TRY(wrap(&managed->array, hand_back, managed, tensor));
    (*tensor)->read_only = managed->flags & SG_DLPACK_READ_ONLY;
    return NULL;
}

sg_error *sg_tensor_from_dlpack_legacy(struct DLManagedTensor *managed, sg_tensor **tensor) {
    *tensor = NULL;
    return wrap(&managed->array, hand_back_legacy, managed, tensor);
}

/* ---- Out ---- */

typedef struct exported {
    struct DLManagedTensorVersioned versioned;
    struct DLManagedTensor legacy;
    sg_tensor *tensor;
    int64_t strides[SG_MAX_RANK];
} exported;

static void free_exported(exported *e) {
    sg_tensor_free(e->tensor);
    free(e);
}

static void delete_versioned(struct DLManagedTensorVersioned *managed) {
    free_exported(managed->context);
}

static void delete_legacy(struct DLManagedTensor *managed) {
    free_exported(managed->context);
}

static sg_error *export(sg_tensor *tensor, exported **made) {
    sg_dtype dtype = tensor->type.dtype;
    sg_shape *shape = &tensor->type.shape;
    bool on_gpu = tensor->memory == SG_MEMORY_CUDA;
    if (!sg_dtype_is_numeric(dtype))
        return sg_fail(SG_ERR_UNSUPPORTED, "DLPack has no dtype %s", sg_dtype_name(dtype));
    if (on_gpu && tensor->gpu == SG_UNKNOWN)
        return sg_fail(SG_ERR_UNSUPPORTED, "DLPack needs the GPU's number, which a wrapped tensor lacks");
    exported *e = *made = calloc(1, sizeof *e);
    if (!e) return sg_out_of_memory();
    e->tensor = tensor;
    for (int axis = 0; axis < shape->rank; axis++)
        e->strides[axis] = sg_max(sg_shape_product(shape, axis + 1, shape->rank), 1);
    sg_dlpack_array array = {.data = tensor->data,
                             .device_kind = on_gpu ? SG_DLPACK_CUDA : SG_DLPACK_CPU,
                             .device_number = on_gpu ? tensor->gpu : 0,
                             .rank = shape->rank,
                             .kind = kind_of(dtype),
                             .bits = (uint8_t)(sg_dtype_size(dtype) * 8),
                             .lanes = 1,
                             .dims = shape->dim,
                             .strides = e->strides};
    e->versioned = (struct DLManagedTensorVersioned){.major = SG_DLPACK_MAJOR,
                                                     .context = e,
                                                     .deleter = delete_versioned,
                                                     .flags = tensor->read_only ? SG_DLPACK_READ_ONLY : 0,
                                                     .array = array};
    e->legacy = (struct DLManagedTensor){array, e, delete_legacy};
    return NULL;
}

sg_error *sg_tensor_to_dlpack(sg_tensor *tensor, struct DLManagedTensorVersioned **managed) {
    exported *e;
    *managed = NULL;
    SG_TRY(export(tensor, &e));
    *managed = &e->versioned;
    return NULL;
}

sg_error *sg_tensor_to_dlpack_legacy(sg_tensor *tensor, struct DLManagedTensor **managed) {
    exported *e;
    *managed = NULL;
    if (tensor->read_only)
        return sg_fail(SG_ERR_UNSUPPORTED, "DLPack before 1.0 cannot say that a tensor is read-only");
    SG_TRY(export(tensor, &e));
    *managed = &e->legacy;
    return NULL;
}
