#include "codegen/cpu/onednn/packing.h"

#include <stdlib.h>
#include <string.h>

#include "base/system/memory.h"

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

static int64_t block_bytes(const sg_onednn_packing *packing) {
    return sg_round_up(sg_onednn_bytes(packing->reorder, SG_DNN_RESULT), SG_ALIGNMENT);
}

static int64_t packed_bytes(const sg_onednn_packing *packing) {
    return packing->weights->matrices * packing->blocks * block_bytes(packing);
}

typedef struct packer {
    const sg_onednn_packing *packing;
    const sg_deadline *deadline;
    char *scratch, *gathered;
    size_t flipped_bytes; /* of a constant of uint8, which oneDNN gets as int8 */
} packer;

static dnnl_status_t pack(const packer *p, const char *from, char *to) {
    const sg_onednn_packing *packing = p->packing;
    const sg_onednn_weights *w = packing->weights;
    dnnl_status_t status = dnnl_success;
    for (int64_t i = 0; status == dnnl_success && i < w->matrices * packing->blocks; i++) {
        if (sg_deadline_passed(p->deadline)) break;
        const char *block = from + sg_onednn_block_at(w->blocks, i / packing->blocks,
                                                      packing->first_block + i % packing->blocks);
        if (p->gathered) {
            int64_t stretch = sg_onednn_bytes(packing->reorder, SG_DNN_SOURCE) / w->gates;
            for (int64_t gate = 0; gate < w->gates; gate++)
                memcpy(p->gathered + gate * stretch, block + gate * w->gate_step, (size_t)stretch);
            block = p->gathered;
        }
        /* The gaps between blocks are written to compiled files too. */
        char *packed = to + i * block_bytes(packing);
        memset(packed + block_bytes(packing) - SG_ALIGNMENT, 0, SG_ALIGNMENT);
        status = sg_onednn_execute(packing->reorder, &(sg_onednn_arguments){{block, packed, p->scratch}});
    }
    return status;
}

static sg_error *pack_constant(const void *context, const void *from, void *to) {
    packer p = *(const packer *)context;
    const sg_onednn_primitive *reorder = p.packing->reorder;
    bool gathers = p.packing->weights->gates > 1;
    int64_t scratch = sg_round_up(sg_onednn_bytes(reorder, SG_DNN_SCRATCH) + 1, SG_ALIGNMENT);
    p.scratch = sg_allocate_aligned(
        (size_t)scratch + (gathers ? (size_t)sg_onednn_bytes(reorder, SG_DNN_SOURCE) : p.flipped_bytes));
    if (!p.scratch) return sg_out_of_memory();
    if (gathers) p.gathered = p.scratch + scratch;
    for (size_t i = 0; i < p.flipped_bytes; i++)
        p.scratch[scratch + i] = (char)(((const uint8_t *)from)[i] ^ 0x80);
    dnnl_status_t status = pack(&p, p.flipped_bytes ? p.scratch + scratch : from, to);
    free(p.scratch);
    return status == dnnl_success ? sg_deadline_check(p.deadline) : sg_onednn_error(status);
}

static sg_error *pack_floats(const void *context, const float *from, void *to) {
    return pack_constant(context, from, to);
}

sg_error *sg_onednn_place_packing(const sg_cpu_planner *planner, sg_cpu_task *task,
                                  sg_onednn_packing *packing) {
    const sg_onednn_weights *w = packing->weights;
    if (w->constant == SG_NO_VALUE) {
        packing->space = sg_cpu_reserve(task, 1, packed_bytes(packing), 1);
        return NULL;
    }
    const int64_t places[] = {packing->first_block, packing->blocks, w->blocks.block_step, w->gates};
    sg_hash key = sg_hash_bytes((sg_hash){0}, places, sizeof places);
    key = hash_layout(key, packing->reorder->layouts[SG_DNN_SOURCE]);
    key = hash_layout(key, packing->reorder->layouts[SG_DNN_RESULT]);
    const sg_type *type = sg_ir_type(planner->ir, w->constant);
    packer p = {packing, planner->deadline,
                .flipped_bytes = type->dtype == SG_UINT8 ? (size_t)sg_shape_count(&type->shape) : 0};
    sg_cpu_packing form = {key, (size_t)packed_bytes(packing),
                           sg_dtype_is_byte(type->dtype) ? NULL : pack_floats, &p, pack_constant};
    return sg_cpu_hold(planner, task, w->constant, &form, &packing->held);
}

dnnl_status_t sg_onednn_pack_input(const sg_cpu_call *call, const sg_onednn_packing *packing, void *scratch) {
    return pack(&(packer){packing, call->run->deadline, scratch}, call->in[1],
                sg_cpu_space_at(call, packing->space, 0));
}

const char *sg_onednn_packed_block(const sg_cpu_call *call, const sg_onednn_packing *packing, int64_t matrix,
                                   int64_t block) {
    const char *first = packing->held ? packing->held : sg_cpu_space_at(call, packing->space, 0);
    return first + (matrix * packing->blocks + block - packing->first_block) * block_bytes(packing);
}
