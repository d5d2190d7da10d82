/* Constant weights in the layouts that oneDNN asks for. Safe on any thread. */
#ifndef SG_CODEGEN_CPU_ONEDNN_PACKING_H
#define SG_CODEGEN_CPU_ONEDNN_PACKING_H

#include "codegen/cpu/onednn/call.h"

dnnl_engine_t sg_onednn_engine(const sg_onednn *onednn);

/* A constant of the IR, and how oneDNN is to read its dense bytes. */
typedef struct sg_onednn_weights {
    sg_value value;
    const_dnnl_memory_desc_t dense;
} sg_onednn_weights;

/* Passes the weights, packed in `layout`, which must live as long as the call. */
sg_error *sg_onednn_pass_packed(sg_onednn_call *call, int name, const sg_onednn_weights *weights,
                                const_dnnl_memory_desc_t layout);

#endif
