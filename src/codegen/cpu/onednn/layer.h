/* What convolutions and matrix products have in common: weights that are packed if they are constant, a bias,
 * and post-ops. */
#ifndef SG_CODEGEN_CPU_ONEDNN_LAYER_H
#define SG_CODEGEN_CPU_ONEDNN_LAYER_H

#include "codegen/cpu/onednn/packing.h"

/* The `preferred` implementation of a pointwise convolution, which shares out pixels alone among threads. */
static inline const char *sg_onednn_preferred_pointwise(const sg_cpu_task *task) {
    int64_t pixels = sg_shape_count(&task->out->shape) / task->out->shape.dim[1];
    return task->threads == 1 || pixels >= 64 * task->threads ? "jit_1x1:avx2" : NULL;
}

typedef struct sg_onednn_layer sg_onednn_layer;

struct sg_onednn_layer {
    sg_onednn_call *call;
    const_dnnl_memory_desc_t source, result;
    /* With SG_NO_VALUE, input 1 is read at each run, in the layout `dense`. */
    sg_onednn_weights weights;
    const_dnnl_memory_desc_t any_weights;   /* lets oneDNN choose the packing */
    const_dnnl_memory_desc_t usual_weights; /* optional: a packing that all shapes can share */
    int rank,
        channel_axis; /* of the result as oneDNN sees it; the task's has its channels on the same axis */
    int bias_rank;
    bool has_post_ops;
    /* `bias` may be NULL. The post-ops are in the call's attributes. */
    dnnl_status_t (*describe)(const sg_onednn_layer *layer, const_dnnl_memory_desc_t weights,
                              const_dnnl_memory_desc_t bias, dnnl_primitive_desc_t *descriptor);
};

/* Chooses the primitive, with as much of the epilogue as it can take without getting slower. */
sg_error *sg_onednn_choose_layer(const sg_onednn_layer *layer);

#endif
