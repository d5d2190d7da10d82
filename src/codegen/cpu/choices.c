#include "codegen/cpu/choices.h"

#include "codegen/cpu/kernels/conv/conv.h"
#include "codegen/cpu/kernels/dense/dense.h"
#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/onednn/onednn.h"
#include "codegen/cpu/post_ops.h"

/* The layouts are those of the first input and output. They only save copies: a kernel restages what does
 * not suit it, but a layout asked for here can be passed on to the step that makes the value. */
static const struct {
    sg_layout input, output;
    sg_cpu_kernel *candidates[8];
} choices[SG_PRIM_COUNT] = {
    [SG_PRIM_IOTA] = {.candidates = {sg_cpu_iota}},
    [SG_PRIM_MAP] = {.candidates = {sg_cpu_elementwise}},
    [SG_PRIM_GATHER] = {.candidates = {sg_cpu_gather}},
    [SG_PRIM_SCATTER] = {.candidates = {sg_cpu_scatter}},
    [SG_PRIM_REDUCE] = {.candidates = {sg_cpu_reduce}},
    [SG_PRIM_ARG_REDUCE] = {.candidates = {sg_cpu_arg_reduce}},
    [SG_PRIM_SCAN] = {.candidates = {sg_cpu_scan}},
    [SG_PRIM_SORT] = {.candidates = {sg_cpu_sort}},
    [SG_PRIM_SOFTMAX] = {SG_LAYOUT_STRIDED, SG_LAYOUT_DENSE, {sg_cpu_rows}},
    [SG_PRIM_NORMALIZE] = {SG_LAYOUT_STRIDED, SG_LAYOUT_DENSE, {sg_cpu_layer_norm, sg_cpu_rows}},
    [SG_PRIM_MATMUL] = {SG_LAYOUT_STRIDED,
                        SG_LAYOUT_UNIT_LAST,
                        {sg_onednn_matmul_bf16, sg_cpu_dense, sg_onednn_matmul, sg_cpu_matmul}},
    [SG_PRIM_CONV] = {SG_LAYOUT_CHANNELS_LAST,
                      SG_LAYOUT_CHANNELS_LAST,
                      {sg_onednn_conv_bf16, sg_cpu_stencil_chain, sg_cpu_winograd, sg_cpu_direct_conv,
                       sg_cpu_conv}},
    [SG_PRIM_DECONV] = {SG_LAYOUT_CHANNELS_LAST, SG_LAYOUT_CHANNELS_LAST, {sg_cpu_direct_conv, sg_cpu_conv}},
    [SG_PRIM_POOL] = {SG_LAYOUT_CHANNELS_LAST, SG_LAYOUT_CHANNELS_LAST, {sg_cpu_stencil_chain, sg_cpu_pool}},
    [SG_PRIM_ATTENTION] = {SG_LAYOUT_STRIDED, SG_LAYOUT_UNIT_LAST, {sg_cpu_attention}},
    [SG_PRIM_RESAMPLE] = {SG_LAYOUT_CHANNELS_LAST, SG_LAYOUT_CHANNELS_LAST, {sg_cpu_resample}},
    [SG_PRIM_ROI_POOL] = {SG_LAYOUT_CHANNELS_LAST, SG_LAYOUT_CHANNELS_LAST, {sg_cpu_roi_pool}},
    [SG_PRIM_RNN] = {.candidates = {sg_cpu_rnn}},
    [SG_PRIM_NMS] = {.candidates = {sg_cpu_nms}},
    [SG_PRIM_CHECK] = {.candidates = {sg_cpu_check}},
};

sg_cpu_kernel *const *sg_cpu_candidates(sg_prim prim) {
    return choices[prim].candidates;
}

void sg_cpu_needs(const sg_cpu_planner *planner, const sg_node *node, sg_need *inputs, sg_need *outputs) {
    const sg_ir *ir = planner->ir;
    if (node->input_count == 0 || node->output_count == 0) return;
    inputs[0].layout = choices[node->prim].input;
    outputs[0].layout = choices[node->prim].output;
    if (node->prim == SG_PRIM_MATMUL && ir->values[node->inputs[1]].constant)
        inputs[0].layout = outputs[0].layout = SG_LAYOUT_ROW_MAJOR;
    sg_cpu_conv_needs(planner, node, inputs, outputs);
    int residual = sg_residual_input(ir, node);
    if (residual >= 0) inputs[residual].overwritable = true;
}
