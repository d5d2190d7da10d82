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
    const sg_onednn_weights *weights;
    sg_onednn_blocks stored;
} packer;

static sg_error *pack(const void *context, const float *from, void *to) {
    const packer *p = context;
    const sg_onednn_weights *w = p->weights;
    dnnl_primitive_t reorders[2] = {0};
    dnnl_status_t status = dnnl_success;
    for (int i = 0; status == dnnl_success && i < 2; i++)
        status = sg_onednn_reorder(w->dense[i], w->stored[i], NULL, &reorders[i]);
    /* The gaps between blocks are written to compiled files too. */
    memset(to, 0, (size_t)(w->matrices * p->stored.matrix_step));
    for (int64_t i = 0; status == dnnl_success && i < w->matrices * w->blocks; i++) {
        int64_t matrix = i / w->blocks, block = i % w->blocks;
        status = sg_onednn_execute(
            reorders[block == w->blocks - 1],
            (sg_onednn_arguments){(const char *)from + sg_onednn_block_at(w->dense_blocks, matrix, block),
                                  .result = (char *)to + sg_onednn_block_at(p->stored, matrix, block)});
    }
    for (int i = 0; i < 2; i++) sg_dnnl.primitive_destroy(reorders[i]);
    return sg_onednn_error(status);
}

static int64_t aligned_bytes(const_dnnl_memory_desc_t layout) {
    return sg_round_up((int64_t)sg_dnnl.memory_desc_get_size(layout), SG_ALIGNMENT);
}

sg_error *sg_onednn_hold(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_onednn_weights *weights,
                         const void **data, sg_onednn_blocks *stored_blocks) {
    int64_t whole = aligned_bytes(weights->stored[0]);
    *stored_blocks =
        (sg_onednn_blocks){whole, (weights->blocks - 1) * whole + aligned_bytes(weights->stored[1])};
    sg_hash key = sg_hash_int((sg_hash){0}, weights->blocks);
    for (int i = 0; i < 2; i++) key = hash_layout(hash_layout(key, weights->dense[i]), weights->stored[i]);
    sg_cpu_packing packing = {key, (size_t)(weights->matrices * stored_blocks->matrix_step), pack,
                              &(packer){weights, *stored_blocks}};
    return sg_cpu_hold(planner, task, weights->value, &packing, data);
}

static bool has_fast_reorder(const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to) {
    dnnl_primitive_desc_t descriptor = NULL;
    bool fast = sg_dnnl.reorder_primitive_desc_create(&descriptor, from, sg_dnnl.engine, to, sg_dnnl.engine,
                                                      NULL) == dnnl_success &&
                strstr(sg_onednn_name(descriptor), "jit");
    sg_dnnl.primitive_desc_destroy(descriptor);
    return fast;
}

dnnl_status_t sg_onednn_repacking(const_dnnl_memory_desc_t stored, const_dnnl_memory_desc_t wanted,
                                  sg_view block, const_dnnl_primitive_attr_t attributes,
                                  dnnl_primitive_t reorders[SG_ONEDNN_MAX_REORDERS]) {
    if (sg_dnnl.memory_desc_equal(stored, wanted)) return dnnl_success;
    if (has_fast_reorder(stored, wanted)) return sg_onednn_reorder(stored, wanted, attributes, reorders);
    /* Between blocked layouts that do not divide each other, oneDNN has only reference code. So the way leads
     * through a plain one, whose first axis runs fastest as the outputs do in the others. */
    for (int axis = 0; axis < block.shape.rank; axis++)
        block.stride[axis] = sg_shape_product(&block.shape, 0, axis);
    dnnl_memory_desc_t plain = sg_onednn_layout(&block, false);
    dnnl_status_t status = sg_onednn_reorder(stored, plain, attributes, &reorders[0]);
    if (status == dnnl_success) status = sg_onednn_reorder(plain, wanted, attributes, &reorders[1]);
    sg_dnnl.memory_desc_destroy(plain);
    return status;
}
