#include "codegen/cpu/onednn/packing.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/memory.h"

struct sg_onednn {
    dnnl_engine_t engine;
};

sg_error *sg_onednn_open(sg_onednn **onednn) {
    sg_onednn *o = *onednn = malloc(sizeof *o);
    if (!o) return sg_out_of_memory();
    dnnl_status_t status = dnnl_engine_create(&o->engine, dnnl_cpu, 0);
    if (status == dnnl_success) return NULL;
    free(o);
    *onednn = NULL;
    return sg_onednn_error(status);
}

void sg_onednn_close(sg_onednn *onednn) {
    if (!onednn) return;
    dnnl_engine_destroy(onednn->engine);
    free(onednn);
}

void sg_onednn_describe(sg_text *text) {
    const dnnl_version_t *version = dnnl_version();
    struct utsname system = {0};
    uname(&system);
    sg_text_add(text, "%s, oneDNN %d.%d.%d (%s) with instruction set %d", system.machine, version->major,
                version->minor, version->patch, version->hash, (int)dnnl_get_effective_cpu_isa());
}

bool sg_onednn_has_bf16(void) {
    /* Each instruction set's number has the bits of those that it includes. */
    return (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) == dnnl_cpu_isa_avx512_core_bf16;
}

dnnl_engine_t sg_onednn_engine(const sg_onednn *onednn) {
    return onednn->engine;
}

static sg_hash hash_list(sg_hash hash, const_dnnl_memory_desc_t layout, dnnl_query_t length,
                         dnnl_query_t items) {
    int32_t count = 0;
    const dnnl_dims_t *list = NULL;
    dnnl_memory_desc_query(layout, length, &count);
    dnnl_memory_desc_query(layout, items, (void *)&list);
    hash = sg_hash_int(hash, count);
    return list ? sg_hash_bytes(hash, *list, (size_t)count * sizeof **list) : hash;
}

static sg_hash hash_layout(sg_hash hash, const_dnnl_memory_desc_t layout) {
    dnnl_data_type_t type = dnnl_f32;
    dnnl_memory_desc_query(layout, dnnl_query_data_type, &type);
    hash = sg_hash_int(sg_hash_string(hash, "oneDNN"), type);
    hash = hash_list(hash, layout, dnnl_query_ndims_s32, dnnl_query_padded_dims);
    hash = hash_list(hash, layout, dnnl_query_ndims_s32, dnnl_query_strides);
    hash = hash_list(hash, layout, dnnl_query_inner_nblks_s32, dnnl_query_inner_blks);
    return hash_list(hash, layout, dnnl_query_inner_nblks_s32, dnnl_query_inner_idxs);
}

typedef struct packer {
    const sg_onednn_call *call;
    const_dnnl_memory_desc_t from, to;
} packer;

static dnnl_status_t reorder(const packer *p, void *to, void *from) {
    dnnl_engine_t engine = p->call->engine;
    dnnl_primitive_desc_t descriptor = NULL;
    dnnl_primitive_t primitive = NULL;
    dnnl_stream_t stream = NULL;
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_SRC, NULL}, {DNNL_ARG_DST, NULL}};
    dnnl_status_t status =
        dnnl_reorder_primitive_desc_create(&descriptor, p->from, engine, p->to, engine, NULL);
    if (status == dnnl_success) status = dnnl_primitive_create(&primitive, descriptor);
    if (status == dnnl_success) status = dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
    if (status == dnnl_success) status = dnnl_memory_create(&arguments[0].memory, p->from, engine, from);
    if (status == dnnl_success) status = dnnl_memory_create(&arguments[1].memory, p->to, engine, to);
    if (status == dnnl_success) status = dnnl_primitive_execute(primitive, stream, 2, arguments);
    if (status == dnnl_success) status = dnnl_stream_wait(stream);
    dnnl_memory_destroy(arguments[0].memory);
    dnnl_memory_destroy(arguments[1].memory);
    dnnl_stream_destroy(stream);
    dnnl_primitive_destroy(primitive);
    dnnl_primitive_desc_destroy(descriptor);
    return status;
}

static sg_error *widened(const packer *p, const sg_tensor *dense, sg_tensor **copy) {
    SG_TRY(sg_tensor_allocate(&(sg_type){SG_FLOAT32, dense->type.shape}, copy));
    sg_simd_map *widen = p->call->task->simd->widen[dense->type.dtype];
    widen((*copy)->data, dense->data, dense->data, dense->data, sg_tensor_count(dense));
    return NULL;
}

static sg_error *pack(void *context, const sg_tensor *dense, void **packed, size_t *bytes) {
    const packer *p = context;
    sg_tensor *copy = NULL;
    if (dense->type.dtype != SG_FLOAT32) SG_TRY(widened(p, dense, &copy));
    *bytes = dnnl_memory_desc_get_size(p->to);
    *packed = sg_allocate_aligned(*bytes);
    dnnl_status_t status = *packed ? reorder(p, *packed, (copy ? copy : dense)->data) : dnnl_out_of_memory;
    sg_tensor_free(copy);
    if (status == dnnl_success) return NULL;
    free(*packed);
    *packed = NULL;
    return sg_onednn_error(status);
}

sg_error *sg_onednn_pass_packed(sg_onednn_call *call, int name, const sg_onednn_weights *weights,
                                const_dnnl_memory_desc_t layout) {
    const sg_cpu_planner *planner = call->planner;
    sg_hash dense = hash_layout((sg_hash){0}, weights->dense);
    sg_packing packing = {hash_layout(dense, layout), pack, &(packer){call, weights->dense, layout},
                          sg_cpu_free_packed, .flat_bytes = dnnl_memory_desc_get_size(layout)};
    sg_weight *weight;
    SG_TRY(sg_weights_acquire(planner->weights, planner->ir, weights->value, &packing, &weight));
    call->arguments[call->argument_count++] = (sg_onednn_argument){name, layout, -1, .weight = weight};
    return NULL;
}
