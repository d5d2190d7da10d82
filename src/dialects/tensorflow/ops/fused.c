#include "dialects/tensorflow/ops/fused.h"

#include <math.h>

#include "ops/common/elementwise.h"
#include "ops/common/layers.h"

/* In the order of SG_TF_FUSED_STEPS. */
enum {
    NOTHING,
    RELU,
    RELU6,
    ELU,
    LEAKY_RELU,
    SIGMOID,
    TANH,
    GELU,
    GELU_BY_TANH,
    BIAS_ADD,
    ADD,
    PRELU,
    BATCH_NORM
};

static int operand_count(int64_t step) {
    return step == BATCH_NORM ? 4 : step >= BIAS_ADD;
}

void sg_tf_fused_signature(const void *attrs, int given, sg_signature *signature) {
    const sg_tf_fused *fused = attrs;
    (void)given;
    for (int i = 0; i < fused->fused_ops.count; i++)
        signature->input_count += operand_count(fused->fused_ops.at[i]);
}

void sg_tf_infer_bias(sg_infer *in, sg_port bias, int channel) {
    if (channel == -1) {
        sg_broadcasts(in, (sg_port[]){SG_OUT(0), bias}, 2, SG_OUT(0));
        return;
    }
    sg_has_rank(in, bias, 1);
    sg_same_dim(in, bias, 0, SG_OUT(0), channel);
}

sg_value sg_tf_add_bias(sg_builder *b, sg_value x, sg_value bias, int channel) {
    return sg_add(b, x, channel == -1 ? bias : sg_along_axis(b, bias, x, channel));
}

void sg_tf_infer_fused(sg_infer *in, const sg_tf_fused *fused, int channel) {
    for (int i = 0, input = 2; i < fused->fused_ops.count; i++) {
        int64_t step = fused->fused_ops.at[i];
        for (int k = 0; k < operand_count(step); k++, input++) {
            if (step == BATCH_NORM) sg_has_rank(in, SG_IN(input), 1);
            sg_tf_infer_bias(in, SG_IN(input), step == ADD || step == PRELU ? -1 : channel);
        }
    }
}

static sg_value gelu_by_tanh(sg_builder *b, sg_value x) {
    sg_value cubic = sg_add(b, x, sg_with_scalar(b, SG_FN_MUL, sg_mul(b, sg_square(b, x), x), 0.044715));
    sg_value curve = sg_unary(b, SG_FN_TANH, sg_with_scalar(b, SG_FN_MUL, cubic, sqrt(2 / M_PI)));
    return sg_mul(b, sg_with_scalar(b, SG_FN_MUL, x, 0.5), sg_with_scalar(b, SG_FN_ADD, curve, 1));
}

static sg_value batch_norm(sg_builder *b, sg_value y, const sg_value *operands, double epsilon, int channel) {
    sg_value vectors[4];
    for (int i = 0; i < 4; i++) vectors[i] = sg_widen(b, operands[i]);
    return sg_cast(b, sg_batch_norm(b, y, channel, vectors, epsilon), sg_dtype_of(b, y));
}

static sg_value apply_step(sg_builder *b, const sg_tf_fused *fused, int64_t step, sg_value y,
                           const sg_value *operands, int channel) {
    switch (step) {
    case RELU: return sg_unary(b, SG_FN_RELU, y);
    case RELU6: return sg_clamp(b, y, 0, 6);
    case ELU: return sg_elu(b, y, 1);
    case LEAKY_RELU: return sg_leaky(b, y, sg_scalar_like(b, y, fused->leakyrelu_alpha));
    case SIGMOID: return sg_unary(b, SG_FN_SIGMOID, y);
    case TANH: return sg_unary(b, SG_FN_TANH, y);
    case GELU: return sg_unary(b, SG_FN_GELU, y);
    case GELU_BY_TANH: return gelu_by_tanh(b, y);
    case BIAS_ADD: return sg_tf_add_bias(b, y, operands[0], channel);
    case ADD: return sg_add(b, y, operands[0]);
    case PRELU: return sg_leaky(b, y, operands[0]);
    case BATCH_NORM: return batch_norm(b, y, operands, fused->epsilon, channel);
    default: return y;
    }
}

sg_value sg_tf_apply_fused(sg_builder *b, const sg_call *call, const sg_tf_fused *fused, sg_value y,
                           int channel) {
    const sg_value *operands = call->x + 2;
    for (int i = 0; i < fused->fused_ops.count; i++) {
        y = apply_step(b, fused, fused->fused_ops.at[i], y, operands, channel);
        operands += operand_count(fused->fused_ops.at[i]);
    }
    return y;
}
