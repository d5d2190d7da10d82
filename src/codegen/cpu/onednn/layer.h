/* What convolutions and matrix products have in common: weights that are packed if they are constant, a bias,
 * and post-ops. */
#ifndef SG_CODEGEN_CPU_ONEDNN_LAYER_H
#define SG_CODEGEN_CPU_ONEDNN_LAYER_H

#include "codegen/cpu/onednn/packing.h"

typedef struct sg_onednn_operands {
    const_dnnl_memory_desc_t source, result, weights, bias; /* the bias is optional */
    const sg_window *window;                                /* of a convolution */
} sg_onednn_operands;

typedef struct sg_onednn_layer {
    sg_onednn_call *call;
    sg_onednn_operands actual; /* without the bias, and without weights that are constant */
    sg_onednn_weights weights; /* without their stored layout; SG_NO_VALUE unless they are constant */
    /* For constant weights: a shape that follows from the layer alone, and weights in any layout. */
    sg_onednn_operands usual;
    int rank, channel_axis, bias_rank;
    /* The post-ops are in the call's attributes. */
    dnnl_status_t (*describe)(const sg_onednn_operands *operands, const sg_onednn_call *call,
                              dnnl_primitive_desc_t *descriptor);
} sg_onednn_layer;

/* Chooses the primitive, with as much of the epilogue as it can take without getting slower. */
sg_error *sg_onednn_choose_layer(const sg_onednn_layer *layer);

#endif
