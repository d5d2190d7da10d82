/* Constant weights in oneDNN's layouts. oneDNN picks a layout by the shape and the threads, so a layer is
 * stored in the one that it picks for a usual shape. Where it insists on another, the step rearranges the
 * weights in its scratch memory at each run. Safe on any thread. */
#ifndef SG_CODEGEN_CPU_ONEDNN_PACKING_H
#define SG_CODEGEN_CPU_ONEDNN_PACKING_H

#include "codegen/cpu/onednn/call.h"

typedef struct sg_onednn_weights {
    sg_value value;                 /* a constant of the IR */
    const_dnnl_memory_desc_t dense; /* how oneDNN is to read its bytes */
    const_dnnl_memory_desc_t stored;
} sg_onednn_weights;

/* Passes the weights in the layout `wanted`, which must live as long as the call. */
sg_error *sg_onednn_pass_packed(sg_onednn_call *call, const sg_onednn_weights *weights,
                                const_dnnl_memory_desc_t wanted);

#endif
