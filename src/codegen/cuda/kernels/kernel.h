/* A step's CUDA implementation, as source text and launch sizes. Generators are pure functions of the target
 * and the step: they touch no device, so they work without one and on any thread.
 *
 * Shapes and strides are compiled in, unless lift.h makes arguments of them. Pointers are parameters, so
 * steps that differ only in their buffers share a cubin. Every launch of a step takes the same ones, in this
 * order: each input, each output (all at the view's first element), the scratch buffer, the status word, the
 * step's number, and then its tensor maps.
 *
 * A kernel may start while the one before it still runs. Every thread therefore calls sg_await_inputs()
 * before it touches any memory but constants, and before it returns. */
#pragma once

#include "codegen/cuda/architecture.h"
#include "codegen/schedule.h"

/* A constant input that is rearranged on the host before it is uploaded. `pack` fills `bytes` zeroed bytes
 * from the value's dense, row-major tensor. It must depend on nothing but that tensor and `plan`, which
 * identify the result together with `name`. */
typedef struct sg_cuda_packing {
    const char *name; /* static; NULL if the input is read as its view says */
    bool from_buffer; /* the tensor is the whole buffer that the view looks into, not the view's value */
    int64_t plan[12];
    size_t bytes;
    void (*pack)(const int64_t *plan, const sg_tensor *dense, void *packed);
} sg_cuda_packing;

/* A TMA descriptor over an input or output, with 128-byte swizzle. Axes are innermost first. */
typedef struct sg_cuda_tensor_map {
    int operand; /* counts the inputs, then the outputs */
    sg_dtype dtype;
    int rank;
    uint64_t dim[5], stride_bytes[5];
    uint32_t box[5], step[5];
    /* With `pixels` above 0 it is an im2col map: box[0] channels of that many window positions. */
    uint32_t pixels;
    int lower_corner[3], upper_corner[3];
} sg_cuda_tensor_map;

enum { SG_CUDA_MAX_TENSOR_MAPS = 1, SG_CUDA_MOST_PACKED = 12 };

typedef struct sg_cuda_launch {
    sg_text source; /* defines the kernel `sg_kernel`; the compiler supplies the .cuh headers */
    uint32_t grid[3], block[3];
    uint32_t cluster[3];   /* zeros for none */
    uint32_t shared_bytes; /* dynamic */
    void *arguments;       /* owned: the kernel's first parameter, if it serves many shapes; else NULL */
    size_t argument_bytes;
    bool is_interpreted; /* `arguments` is an sg_interpreted_step, and the kernel takes nothing else */
} sg_cuda_launch;

/* Starts zeroed, and is released by its owner also after an error. */
typedef struct sg_cuda_kernel {
    char implementation[88];
    sg_cuda_launch *launches; /* run one after the other */
    size_t launch_count, launch_capacity;
    size_t scratch_bytes;                         /* not initialised */
    sg_cuda_packing packing[SG_CUDA_MOST_PACKED]; /* of the first inputs */
    int tensor_map_count;
    sg_cuda_tensor_map tensor_maps[SG_CUDA_MAX_TENSOR_MAPS];
} sg_cuda_kernel;

/* A zeroed launch with a 1 x 1 x 1 grid and block, valid until the next one is added; NULL if memory ran out.
 */
sg_cuda_launch *sg_cuda_add_launch(sg_cuda_kernel *kernel);
void sg_cuda_kernel_release(sg_cuda_kernel *kernel);

/* Any step, with operands of any strides and storage; products are computed in the operands' own precision.
 */
sg_error *sg_cuda_general_kernel(const sg_cuda_target *target, const sg_step *step, sg_cuda_kernel *kernel);
