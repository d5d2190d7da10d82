/* The layouts and storage that let the fast kernels apply. */
#include "codegen/cuda/kernels/fast/chain.h"
#include "codegen/cuda/kernels/fast/fast.h"

/* Rows of `depth` elements, which asynchronous copies fetch in pieces of 16 bytes, or 8 if that is all of
 * one. */
static sg_need aligned_rows(sg_layout layout, sg_dtype stored, int64_t depth) {
    int size = (int)sg_dtype_size(stored);
    return (sg_need){.layout = layout, .dtype = stored, .alignment = (depth * size <= 8 ? 8 : 16) / size};
}

static sg_need tensor_core_operand(const sg_cuda_target *target, sg_layout layout, sg_dtype dtype,
                                   int64_t depth) {
    if (!sg_cuda_uses_tensor_cores(target, dtype)) return (sg_need){.layout = layout};
    return aligned_rows(layout, sg_cuda_operand_dtype(target, dtype), depth);
}

static void chain_needs(const sg_cuda_target *target, const sg_chain *chain, const sg_ir *ir,
                        const sg_node *node, sg_need *inputs, sg_need *outputs) {
    if (!chain->gathers)
        inputs[0] = tensor_core_operand(target, SG_LAYOUT_UNIT_CHANNELS,
                                        sg_ir_type(ir, node->inputs[0])->dtype, chain->channels);
    /* The weights are packed, and an operand serves as it lies. */
    for (int i = 1; i < node->input_count; i++) inputs[i].packed = ir->values[node->inputs[i]].constant;
    outputs[0].layout = SG_LAYOUT_UNIT_CHANNELS;
}

static void operand_needs(void *context, const sg_ir *ir, const sg_node *node, sg_need *inputs,
                          sg_need *outputs) {
    const sg_cuda_target *target = context;
    if (node->input_count == 0) return;
    const sg_node *nodes[SG_LONGEST_CHAIN];
    sg_chain chain;
    int count = sg_chained_nodes(ir, node, nodes);
    if (count > 1 && sg_chain_of(target, ir, nodes, count, &chain)) {
        chain_needs(target, &chain, ir, node, inputs, outputs);
        return;
    }
    const sg_type *data = sg_ir_type(ir, node->inputs[0]);
    switch (node->prim) {
    case SG_PRIM_CONV:
    case SG_PRIM_DECONV:
        inputs[0] = sg_is_depthwise(ir, node) ? (sg_need){.layout = SG_LAYOUT_UNIT_CHANNELS}
                                              : tensor_core_operand(target, SG_LAYOUT_UNIT_CHANNELS,
                                                                    data->dtype, data->shape.dim[1]);
        inputs[1].packed = ir->values[node->inputs[1]].constant;
        outputs[0].layout = SG_LAYOUT_UNIT_CHANNELS;
        break;
    case SG_PRIM_MATMUL:
    case SG_PRIM_DEQUANT_MATMUL:
        inputs[1].packed = ir->values[node->inputs[1]].constant;
        if ((inputs[1].packed && node->prim == SG_PRIM_MATMUL) ||
            (sg_cuda_uses_tensor_cores(target, data->dtype) &&
             sg_repays_packing(&data->shape, &sg_ir_type(ir, node->inputs[1])->shape)))
            inputs[0] = tensor_core_operand(target, SG_LAYOUT_UNIT_LAST, data->dtype,
                                            data->shape.dim[data->shape.rank - 1]);
        outputs[0].layout = SG_LAYOUT_UNIT_LAST;
        break;
    case SG_PRIM_INT_CONV:
    case SG_PRIM_INT_MATMUL:
        inputs[0].layout = outputs[0].layout = SG_LAYOUT_UNIT_CHANNELS;
        if (sg_cuda_has_integer_cores(target) && !sg_is_depthwise(ir, node))
            inputs[0] = aligned_rows(SG_LAYOUT_UNIT_CHANNELS, data->dtype, data->shape.dim[1]);
        inputs[1].packed = ir->values[node->inputs[1]].constant;
        break;
    case SG_PRIM_ATTENTION:
        for (int i = 0; i < 3 && sg_cuda_uses_tensor_cores(target, data->dtype); i++)
            inputs[i] = tensor_core_operand(target, SG_LAYOUT_UNIT_LAST, data->dtype, 16);
        break;
    default: break;
    }
}

sg_policy sg_cuda_policy(sg_cuda_target *target) {
    sg_dtype operands = sg_cuda_operand_dtype(target, SG_FLOAT32);
    return (sg_policy){.context = target,
                       .needs = operand_needs,
                       .narrow_storage = operands == SG_FLOAT32 ? SG_DTYPE_UNKNOWN : operands,
                       .concurrent = true,
                       .buffer_alignment = 256};
}

static int chain_length(void *context, const sg_ir *ir, const sg_node *const *nodes, int count) {
    return sg_worthwhile_chain(context, ir, nodes, count);
}

/* A view spans no more than its buffer, whose gaps make it at most 8 times a value. */
void sg_cuda_allow_chains(sg_policy *policy, const sg_ir *ir) {
    for (sg_value value = 0; value < ir->value_count; value++)
        if (sg_shape_count(&sg_ir_type(ir, value)->shape) > SG_LARGEST_SPAN / 8) return;
    policy->chain_length = chain_length;
    policy->chains_keep_inputs = true;
}
