/* oneDNN is loaded when a step first needs it. That takes as long as planning a ResNet, and most models never
 * do. It then stays, with one engine, until the process ends. Safe on any thread. */
#ifndef SG_CODEGEN_CPU_ONEDNN_LIBRARY_H
#define SG_CODEGEN_CPU_ONEDNN_LIBRARY_H

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include "base/error.h"

/* clang-format off */
#define SG_ONEDNN_CALLS(X) \
    X(convolution_forward_primitive_desc_create) X(engine_create) X(get_effective_cpu_isa) \
    X(matmul_primitive_desc_create) X(memory_create) X(memory_desc_clone) \
    X(memory_desc_create_with_strides) X(memory_desc_create_with_tag) X(memory_desc_destroy) \
    X(memory_desc_equal) X(memory_desc_get_size) X(memory_desc_query) X(memory_destroy) \
    X(memory_set_data_handle) X(post_ops_append_binary) \
    X(post_ops_append_eltwise) X(post_ops_append_prelu) X(post_ops_append_sum) X(post_ops_create) \
    X(post_ops_destroy) X(primitive_attr_create) X(primitive_attr_destroy) \
    X(primitive_attr_set_fpmath_mode) X(primitive_attr_set_post_ops) \
    X(primitive_attr_set_scratchpad_mode) X(primitive_create) X(primitive_desc_destroy) \
    X(primitive_desc_query) X(primitive_desc_query_md) X(primitive_destroy) X(primitive_execute) \
    X(reorder_primitive_desc_create) X(set_primitive_cache_capacity) X(status2str) X(stream_create) \
    X(stream_destroy) X(stream_wait)
/* clang-format on */

typedef struct sg_onednn_library {
    dnnl_engine_t engine;
#define SG_MEMBER(name) __typeof__(dnnl_##name) *name; /* NOLINT(*-macro-parentheses) */
    SG_ONEDNN_CALLS(SG_MEMBER)
#undef SG_MEMBER
} sg_onednn_library;

/* Complete and constant once sg_onednn_load has succeeded. */
extern sg_onednn_library sg_dnnl;

sg_error *sg_onednn_load(void);
/* NULL for success. */
sg_error *sg_onednn_error(dnnl_status_t status);

#endif
