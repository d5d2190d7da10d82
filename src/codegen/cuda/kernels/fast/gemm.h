/* A convolution with constant weights or a matmul, seen as one product of M windows by N columns per group or
 * batch. A matmul is a convolution with one tap. The same goes for the narrow products. Plain values and pure
 * functions. */
#pragma once

#include "codegen/cuda/kernels/fast/tail.h"
#include "codegen/cuda/kernels/narrow_weights.h"
#include "codegen/cuda/kernels/occupancy.h"
#include "codegen/cuda/kernels/tensor_cores.h"

enum { SG_GEMM_DEPTH_BYTES = 128 }; /* of a tile */
enum { SG_GEMM_COLUMN_BLOCK = 32 }; /* packed columns come in multiples of it */

typedef struct sg_gemm_axis {
    int64_t in, out, step; /* sizes, and the image's stride */
    int64_t taps, stride, dilation, pad_begin, pad_end;
} sg_gemm_axis;

typedef struct sg_gemm {
    sg_dtype element;
    int element_bytes, column_axis;
    bool transposed, packs_in_each_run;
    bool image_zero, weight_zero; /* it is an integer product, and that zero point may be other than 0 */
    int64_t items, item_step;
    sg_gemm_axis x, y, z;
    int64_t groups, channels, taps, m, n;
    int used_axes;   /* of x, y and z; or 0 if the rows lie along x alone, and there is one item */
    int64_t batches; /* each has m of the windows and a second factor of its own */
} sg_gemm;

static inline bool sg_gemm_is_integer(const sg_gemm *gemm) {
    return sg_dtype_is_byte(gemm->element);
}

/* The neighbouring results that a thread stores together. */
static inline int sg_gemm_run_width(const sg_gemm *gemm) {
    return gemm->element_bytes == 4 ? 4 : 8;
}

/* The windows and the zero points, of any convolution. */
sg_gemm sg_gemm_windows(const sg_cuda_job *job);
/* The windows alone, of a convolution or a pool. */
sg_gemm sg_gemm_windows_over(const sg_node *node, const sg_view *image, const sg_shape *result);
bool sg_gemm_is_pointwise(const sg_gemm *gemm);
bool sg_is_depthwise(const sg_ir *ir, const sg_node *node);
/* With their zero points, which kernels read before their inputs are ready. */
bool sg_has_constant_weights(const sg_step *step);
/* False if the tensor cores cannot take the step. */
bool sg_gemm_of(const sg_cuda_job *job, sg_gemm *gemm);
/* The depth in tiles when each tap's channels are padded to `padded_channels`. */
int64_t sg_gemm_k_tiles(const sg_gemm *gemm, int64_t padded_channels);

/* The rows of the packed second factor, each of one tile's depth. */
int64_t sg_gemm_packed_rows(const sg_gemm *gemm, int64_t padded_channels);
/* With those that a last tile may read. The int32 sums of an integer product's columns follow them. */
int64_t sg_gemm_stored_rows(const sg_gemm *gemm, int64_t padded_channels);
/* Asks for the second factor to be packed: by the host, or by a launch that it adds. */
sg_error *sg_gemm_pack_factor(const sg_step *step, const sg_gemm *gemm, int64_t padded_channels,
                              sg_cuda_kernel *kernel);

/* Packs a depthwise convolution's weights as [tap][channel], in float32, or in int32 if they are bytes. */
sg_cuda_packing sg_depthwise_packing(int64_t channels, int64_t taps);

/* Members of P that describe the image and its windows. */
void sg_emit_windows(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm);
/* The same with all sizes as constants, for a kernel that serves one shape only. */
void sg_emit_constant_windows(sg_text *source, const sg_gemm *gemm);
/* Members of P that device/fast_zero_points.cuh needs, and the value of an sg_zero_points. */
void sg_emit_zero_points(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm);
const char *sg_zero_points_value(const sg_gemm *gemm);
/* Opens `struct P` with all that both GEMM templates need.
 * `spare_registers` is what a thread has beside its `sums` and its bookkeeping. */
void sg_begin_gemm(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm,
                   const sg_cuda_candidate *candidate, int64_t padded_channels, int sums,
                   int spare_registers);
/* Closes `struct P`, and defines `GemmTail`. */
void sg_end_gemm(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm);
/* The arguments that both templates take: the packed second factor and that tail. */
void sg_emit_gemm_arguments(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm);
