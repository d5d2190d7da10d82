/* Recognises quantising and dequantising as ops/layers/quantize.h spells them, in the IR that a builder has
 * so far. The functions may add nodes, which stay dead unless the caller uses them. One thread for each
 * builder. */
#pragma once

#include "ir/emit.h"

/* (codes - zero) * scale. The zero point and the scale are float32. Each is a scalar or has the codes' shape.
 */
typedef struct sg_quantized {
    sg_value codes; /* int8 or uint8 */
    sg_value zero;
    sg_value scale; /* SG_NO_VALUE if there is none */
} sg_quantized;

/* Whether `value` is such a tensor, or a view of one, in float32 or cast to int32 or float64. */
bool sg_match_dequantize(sg_builder *b, sg_value value, sg_quantized *found);
/* Likewise for a weight. The codes may also be float16 or bfloat16, and `value` may be such a tensor itself.
 * It may have further factors, or be joined from a few such tensors, as a recurrent layer's gates are. */
bool sg_match_narrow(sg_builder *b, sg_value value, sg_quantized *found);
/* Whether `value` quantises a float32 tensor, which `real` gets, and so fills the range of its dtype. */
bool sg_match_quantize(sg_builder *b, sg_value value, sg_quantized *found, sg_value *real);
sg_value sg_emit_dequantize(sg_builder *b, const sg_quantized *q);

/* A parameter of a tensor of shape `whole`, with one element for each block. `blocks` says how many there are
 * along each axis. SG_NO_VALUE unless the parameter's views show it to be uniform within each block. */
sg_value sg_parameter_by_block(sg_builder *b, sg_value parameter, sg_shape whole, sg_shape blocks);
/* The most positions along an axis for which that holds. */
int64_t sg_parameter_block_size(const sg_builder *b, sg_value parameter, sg_shape whole, int axis);

/* Most models have nothing narrow, and are spared the copy that a pass makes. */
bool sg_has_narrow_values(const sg_ir *ir);
