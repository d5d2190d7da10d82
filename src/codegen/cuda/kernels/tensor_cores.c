#include "codegen/cuda/kernels/tensor_cores.h"

#include <string.h>

/* The first architecture on which our kernels give the tensor cores such operands, float32 meaning TF32. */
static int oldest_architecture(sg_dtype operands) {
    return operands == SG_FLOAT16 || operands == SG_INT8 ? 75 : 80;
}

sg_error *sg_cuda_check_precision(const sg_cuda_target *target) {
    sg_dtype operands = sg_cuda_operand_dtype(target, SG_FLOAT32);
    if (target->precision == SG_PRECISION_F32 || target->arch >= oldest_architecture(operands)) return NULL;
    return sg_fail(SG_ERR_UNSUPPORTED,
                   "that precision needs a GPU of sm_%d or later, and this one is sm_%d: use %s",
                   oldest_architecture(operands), target->arch,
                   target->arch >= oldest_architecture(SG_FLOAT16) ? "f16 or f32" : "f32");
}

sg_dtype sg_cuda_operand_dtype(const sg_cuda_target *target, sg_dtype dtype) {
    if (dtype != SG_FLOAT32) return dtype;
    if (target->precision == SG_PRECISION_F16) return SG_FLOAT16;
    return target->precision == SG_PRECISION_BF16 ? SG_BFLOAT16 : SG_FLOAT32;
}

bool sg_cuda_uses_tensor_cores(const sg_cuda_target *target, sg_dtype dtype) {
    if (target->arch < oldest_architecture(sg_cuda_operand_dtype(target, dtype))) return false;
    return dtype == SG_FLOAT16 || dtype == SG_BFLOAT16 ||
           (dtype == SG_FLOAT32 && target->precision != SG_PRECISION_F32);
}

bool sg_cuda_has_integer_cores(const sg_cuda_target *target) {
    return target->arch >= oldest_architecture(SG_INT8);
}

bool sg_repays_packing(const sg_shape *left, const sg_shape *right) {
    int last = left->rank - 1;
    return left->dim[last - 1] >= 32 && left->dim[last] >= 32 && right->dim[last] >= 32;
}

void sg_store_operand(sg_dtype element, float value, char *to) {
    if (element == SG_FLOAT32) {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        if (value == value) bits = (bits + 0x1000U) & 0xFFFFE000U;
        memcpy(to, &bits, sizeof bits);
    } else {
        uint16_t bits = element == SG_FLOAT16 ? sg_float_to_float16(value) : sg_float_to_bfloat16(value);
        memcpy(to, &bits, sizeof bits);
    }
}
