#include "codegen/cpu/onednn/primitive.h"

#include <string.h>

dnnl_memory_desc_t sg_onednn_layout(const sg_view *view, bool any) {
    dnnl_data_type_t type = view->dtype == SG_BFLOAT16 ? dnnl_bf16 : dnnl_f32;
    int rank = view->shape.rank;
    dnnl_dims_t dims = {0}, strides = {0};
    memcpy(dims, view->shape.dim, (size_t)rank * sizeof *dims);
    memcpy(strides, view->stride, (size_t)rank * sizeof *strides);
    dnnl_memory_desc_t layout = NULL;
    dnnl_status_t status =
        any ? sg_dnnl.memory_desc_create_with_tag(&layout, rank, dims, type, dnnl_format_tag_any)
            : sg_dnnl.memory_desc_create_with_strides(&layout, rank, dims, type, strides);
    return status == dnnl_success ? layout : NULL;
}

const_dnnl_memory_desc_t sg_onednn_argument_layout(const_dnnl_primitive_t primitive, int argument) {
    const_dnnl_primitive_desc_t descriptor = NULL;
    sg_dnnl.primitive_get_primitive_desc(primitive, &descriptor);
    return sg_dnnl.primitive_desc_query_md(descriptor, dnnl_query_exec_arg_md, argument);
}

int64_t sg_onednn_argument_bytes(const_dnnl_primitive_t primitive, int argument) {
    return (int64_t)sg_dnnl.memory_desc_get_size(sg_onednn_argument_layout(primitive, argument));
}

dnnl_status_t sg_onednn_attributes(dnnl_primitive_attr_t *attributes) {
    dnnl_status_t status = sg_dnnl.primitive_attr_create(attributes);
    if (status == dnnl_success)
        status = sg_dnnl.primitive_attr_set_scratchpad_mode(*attributes, dnnl_scratchpad_mode_user);
    /* The environment can make a lower precision oneDNN's default. */
    if (status == dnnl_success)
        status = sg_dnnl.primitive_attr_set_fpmath_mode(*attributes, dnnl_fpmath_mode_strict);
    return status;
}

const char *sg_onednn_name(const_dnnl_primitive_desc_t descriptor) {
    const char *name = "";
    sg_dnnl.primitive_desc_query(descriptor, dnnl_query_impl_info_str, 0, (void *)&name);
    return name;
}

dnnl_status_t sg_onednn_reorder(const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to,
                                const_dnnl_primitive_attr_t attributes, dnnl_primitive_t *reorder) {
    dnnl_primitive_desc_t descriptor = NULL;
    dnnl_status_t status = sg_dnnl.reorder_primitive_desc_create(&descriptor, from, sg_dnnl.engine, to,
                                                                 sg_dnnl.engine, attributes);
    if (status == dnnl_success) status = sg_dnnl.primitive_create(reorder, descriptor);
    sg_dnnl.primitive_desc_destroy(descriptor);
    return status;
}

/* oneDNN writes to its handles on memory and to its streams, so each call makes its own. */
dnnl_status_t sg_onednn_execute(const_dnnl_primitive_t primitive, sg_onednn_arguments arguments) {
    static const int names[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
    void *data[] = {(void *)arguments.source, (void *)arguments.weights, arguments.result, arguments.scratch};
    dnnl_exec_arg_t passed[SG_COUNT_OF(names)];
    int count = 0;
    dnnl_stream_t stream = NULL;
    dnnl_status_t status = sg_dnnl.stream_create(&stream, sg_dnnl.engine, dnnl_stream_default_flags);
    for (size_t i = 0; status == dnnl_success && i < SG_COUNT_OF(names); i++) {
        if (!data[i] || sg_onednn_argument_bytes(primitive, names[i]) == 0) continue;
        passed[count] = (dnnl_exec_arg_t){names[i]};
        status = sg_dnnl.memory_create(
            &passed[count++].memory, sg_onednn_argument_layout(primitive, names[i]), sg_dnnl.engine, data[i]);
    }
    if (status == dnnl_success) status = sg_dnnl.primitive_execute(primitive, stream, count, passed);
    if (status == dnnl_success) status = sg_dnnl.stream_wait(stream);
    while (count > 0) sg_dnnl.memory_destroy(passed[--count].memory);
    sg_dnnl.stream_destroy(stream);
    return status;
}
