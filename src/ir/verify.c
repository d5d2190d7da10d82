#include <stdlib.h>

#include "ir/derive.h"
#include "ir/describe.h"

static sg_error *verify_results(const sg_ir *ir, int32_t index, sg_type *types) {
    const sg_node *node = &ir->nodes[index];
    if (node->output_count) types[0] = *sg_ir_type(ir, node->first_output);
    SG_TRY(sg_node_derive(ir, node, types));
    bool constant = sg_node_is_constant(ir, node);
    for (int i = 0; i < node->output_count; i++) {
        const sg_value_info *value = &ir->values[node->first_output + i];
        if (!sg_type_equal(&value->type, &types[i]))
            return sg_fail(SG_ERR_INVALID, "result %d should be %s %s", i, sg_dtype_name(types[i].dtype),
                           sg_shape_text(&types[i].shape).chars);
        if (value->node != index || value->constant != constant ||
            (constant && !sg_hash_equal(value->identity, sg_node_identity(ir, node, i))))
            return sg_fail(SG_ERR_INVALID, "result %d has the wrong producer, constant flag or identity", i);
    }
    return NULL;
}

/* `defined` values precede the node. */
static sg_error *verify_node(const sg_ir *ir, int32_t index, int32_t defined) {
    const sg_node *node = &ir->nodes[index];
    if ((unsigned)node->prim >= SG_PRIM_COUNT) return sg_fail(SG_ERR_INVALID, "there is no such primitive");
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] < SG_NO_VALUE || node->inputs[i] >= defined)
            return sg_fail(SG_ERR_INVALID, "input %d is not defined before it", i);
    for (int which = 0; which < 2; which++)
        if (sg_node_nested(node, which)) SG_TRY(sg_ir_verify(sg_node_nested(node, which)));
    if (node->first_output != defined || node->output_count != sg_node_result_count(node) ||
        node->output_count > ir->value_count - defined)
        return sg_fail(SG_ERR_INVALID, "its results are misnumbered");
    int32_t input = node->attrs.input.index;
    if (node->prim == SG_PRIM_INPUT &&
        (input < 0 || input >= ir->input_count || ir->inputs[input] != defined))
        return sg_fail(SG_ERR_INVALID, "it is not listed as input %d", input);
    sg_type *types = calloc((size_t)node->output_count + 1, sizeof *types);
    if (!types) return sg_out_of_memory();
    sg_error *error = verify_results(ir, index, types);
    free(types);
    return error;
}

sg_error *sg_ir_verify(const sg_ir *ir) {
    int32_t defined = 0, inputs = 0;
    for (int32_t i = 0; i < ir->node_count; i++) {
        const sg_node *node = &ir->nodes[i];
        SG_TRY(sg_error_context(verify_node(ir, i, defined), "IR node %d (%s)", i, sg_prim_name(node->prim)));
        defined += node->output_count;
        inputs += node->prim == SG_PRIM_INPUT;
    }
    if (defined != ir->value_count || inputs != ir->input_count)
        return sg_fail(SG_ERR_INVALID, "the IR has values or inputs that no node defines");
    for (int32_t i = 0; i < ir->output_count; i++)
        if (ir->outputs[i] < 0 || ir->outputs[i] >= defined)
            return sg_fail(SG_ERR_INVALID, "IR output %d is not defined", i);
    return NULL;
}
