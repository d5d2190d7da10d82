#include "codegen/cpu/onednn/packing.h"

#include <string.h>

static sg_hash hash_list(sg_hash hash, const_dnnl_memory_desc_t layout, dnnl_query_t length,
                         dnnl_query_t items) {
    int32_t count = 0;
    const dnnl_dims_t *list = NULL;
    sg_dnnl.memory_desc_query(layout, length, &count);
    sg_dnnl.memory_desc_query(layout, items, (void *)&list);
    hash = sg_hash_int(hash, count);
    return list ? sg_hash_bytes(hash, *list, (size_t)count * sizeof **list) : hash;
}

static sg_hash hash_layout(sg_hash hash, const_dnnl_memory_desc_t layout) {
    dnnl_data_type_t type = dnnl_f32;
    sg_dnnl.memory_desc_query(layout, dnnl_query_data_type, &type);
    hash = sg_hash_int(sg_hash_string(hash, "oneDNN"), type);
    hash = hash_list(hash, layout, dnnl_query_ndims_s32, dnnl_query_padded_dims);
    hash = hash_list(hash, layout, dnnl_query_ndims_s32, dnnl_query_strides);
    hash = hash_list(hash, layout, dnnl_query_inner_nblks_s32, dnnl_query_inner_blks);
    return hash_list(hash, layout, dnnl_query_inner_nblks_s32, dnnl_query_inner_idxs);
}

typedef struct packer {
    const_dnnl_memory_desc_t from, to;
} packer;

static dnnl_status_t create_reorder(const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to,
                                    dnnl_primitive_t *primitive) {
    dnnl_primitive_desc_t descriptor = NULL;
    dnnl_status_t status =
        sg_dnnl.reorder_primitive_desc_create(&descriptor, from, sg_dnnl.engine, to, sg_dnnl.engine, NULL);
    if (status == dnnl_success) status = sg_dnnl.primitive_create(primitive, descriptor);
    sg_dnnl.primitive_desc_destroy(descriptor);
    return status;
}

static sg_error *pack(const void *context, const float *from, void *to) {
    const packer *p = context;
    dnnl_engine_t engine = sg_dnnl.engine;
    dnnl_primitive_t primitive = NULL;
    dnnl_stream_t stream = NULL;
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_SRC, NULL}, {DNNL_ARG_DST, NULL}};
    dnnl_status_t status = create_reorder(p->from, p->to, &primitive);
    if (status == dnnl_success) status = sg_dnnl.stream_create(&stream, engine, dnnl_stream_default_flags);
    if (status == dnnl_success)
        status = sg_dnnl.memory_create(&arguments[0].memory, p->from, engine, (void *)from);
    if (status == dnnl_success) status = sg_dnnl.memory_create(&arguments[1].memory, p->to, engine, to);
    if (status == dnnl_success) status = sg_dnnl.primitive_execute(primitive, stream, 2, arguments);
    if (status == dnnl_success) status = sg_dnnl.stream_wait(stream);
    sg_dnnl.memory_destroy(arguments[0].memory);
    sg_dnnl.memory_destroy(arguments[1].memory);
    sg_dnnl.stream_destroy(stream);
    sg_dnnl.primitive_destroy(primitive);
    return sg_onednn_error(status);
}

static bool has_fast_reorder(const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to) {
    dnnl_primitive_desc_t descriptor = NULL;
    bool fast = sg_dnnl.reorder_primitive_desc_create(&descriptor, from, sg_dnnl.engine, to, sg_dnnl.engine,
                                                      NULL) == dnnl_success &&
                strstr(sg_onednn_name(descriptor), "jit");
    sg_dnnl.primitive_desc_destroy(descriptor);
    return fast;
}

/* Its first axis runs fastest, as the outputs do within blocks. */
static const_dnnl_memory_desc_t unblocked(sg_onednn_call *call, const_dnnl_memory_desc_t layout) {
    int32_t rank = 0;
    const dnnl_dims_t *dims = NULL;
    sg_dnnl.memory_desc_query(layout, dnnl_query_ndims_s32, &rank);
    sg_dnnl.memory_desc_query(layout, dnnl_query_dims, (void *)&dims);
    dnnl_dims_t strides = {1};
    for (int axis = 1; axis < rank; axis++) strides[axis] = strides[axis - 1] * (*dims)[axis - 1];
    return sg_onednn_layout(call, call->factors, rank, *dims, strides);
}

/* Has each run rearrange the latest argument into a new one. */
static sg_error *add_reorder(sg_onednn_call *call, const_dnnl_memory_desc_t to) {
    SG_TRY(sg_onednn_error(call->status));
    int from = call->argument_count - 1;
    sg_onednn_pass_space(call, DNNL_ARG_WEIGHTS, to);
    return sg_onednn_error(create_reorder(call->arguments[from].layout, to, &call->arguments[from].reorder));
}

sg_error *sg_onednn_pass_packed(sg_onednn_call *call, const sg_onednn_weights *weights,
                                const_dnnl_memory_desc_t wanted) {
    const_dnnl_memory_desc_t stored = weights->stored;
    sg_cpu_packing packing = {hash_layout(hash_layout((sg_hash){0}, weights->dense), stored),
                              sg_dnnl.memory_desc_get_size(stored), pack, &(packer){weights->dense, stored}};
    const void *data;
    SG_TRY(sg_cpu_hold(call->planner, call->task, weights->value, &packing, &data));
    call->arguments[call->argument_count++] =
        (sg_onednn_argument){DNNL_ARG_WEIGHTS, stored, -1, .weight = data};
    if (sg_dnnl.memory_desc_equal(stored, wanted)) return NULL;
    /* Between blocks that do not divide each other, oneDNN has only reference code. */
    if (!has_fast_reorder(stored, wanted)) SG_TRY(add_reorder(call, unblocked(call, stored)));
    return add_reorder(call, wanted);
}
