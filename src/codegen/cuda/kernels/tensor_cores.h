/* When the tensor cores are used, and with which operands. Pure functions. */
#pragma once

#include "codegen/cuda/kernels/kernel.h"

/* Fails if the GPU has no tensor cores for the target's precision. */
sg_error *sg_cuda_check_precision(const sg_cuda_target *target);
/* The dtype in which the tensor cores get such values. Float32 stands for TF32. */
sg_dtype sg_cuda_operand_dtype(const sg_cuda_target *target, sg_dtype dtype);
/* False if the card has none for the dtype, or if the precision forbids their rounding. */
bool sg_cuda_uses_tensor_cores(const sg_cuda_target *target, sg_dtype dtype);
/* For integer products, which are exact in any precision. */
bool sg_cuda_has_integer_cores(const sg_cuda_target *target);
/* Whether a matmul of these shapes is large enough for the tensor cores if each run must pack its second
 * factor. */
bool sg_repays_packing(const sg_shape *left, const sg_shape *right);
/* Rounds a value to an operand's dtype and stores it. */
void sg_store_operand(sg_dtype element, float value, char *to);
