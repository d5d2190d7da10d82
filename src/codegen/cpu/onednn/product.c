#include "codegen/cpu/onednn/product.h"

#include <fenv.h>
#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "codegen/cpu/simd/dense/dense.h"

static const sg_onednn_tile *find_tile(const sg_onednn_product *p, const sg_band_shape *shape,
                                       int64_t columns) {
    for (const sg_onednn_tile *t = p->tiles; t < p->tiles + p->tile_count; t++)
        if (t->columns == columns && memcmp(&t->shape, shape, sizeof *shape) == 0) return t;
    return NULL;
}

/* Tiles share packings, so each is visited at the first tile that has it. */
static bool is_first_with_packing(const sg_onednn_product *p, const sg_onednn_tile *tile) {
    const sg_onednn_tile *first = p->tiles;
    while (first->packing != tile->packing) first++;
    return tile->packing && first == tile;
}

/* ---- Planning ---- */

static sg_dtype dtype_of_sums(const sg_onednn_product *p) {
    return p->factors == SG_UINT8 ? SG_INT32 : SG_FLOAT32;
}

/* Without VNNI or AMX, oneDNN adds pairs of products in 16 bits, which saturate. It may pick such code on a
 * processor that has them, so the code's name decides. The later instruction sets all include VNNI. */
static bool may_saturate(const sg_onednn_product *p, const char *name) {
    static const char *const exact_sets[] = {"vnni", "amx", "avx10", "avx512_core_bf16", "avx512_core_fp16"};
    for (size_t i = 0; i < SG_COUNT_OF(exact_sets); i++)
        if (strstr(name, exact_sets[i])) return false;
    return p->factors == SG_UINT8;
}

/* Emulators such as Valgrind keep no flags. */
bool sg_onednn_may_clamp(void) {
#ifdef __x86_64__
    volatile float value = NAN;
    fenv_t before;
    feholdexcept(&before);
    value = _mm_cvtss_f32(_mm_max_ss(_mm_set_ss(value), _mm_setzero_ps()));
    bool is_raised = fetestexcept(FE_INVALID);
    fesetenv(&before);
    return is_raised;
#else
    return false;
#endif
}

static dnnl_status_t make_attributes(const sg_onednn_product *p, bool clamps,
                                     dnnl_primitive_attr_t *attributes) {
    dnnl_post_ops_t chain = NULL;
    dnnl_status_t status = sg_onednn_attributes(attributes);
    if (status == dnnl_success) status = sg_dnnl.post_ops_create(&chain);
    if (status == dnnl_success && p->adds_result)
        status = sg_dnnl.post_ops_append_sum(chain, 1, 0, dnnl_data_type_undef);
    const sg_finish *a = &p->activation;
    bool is_relu = a->leaks || (a->low == 0 && a->high == INFINITY);
    if (status == dnnl_success && (a->leaks || clamps))
        status = is_relu ? sg_dnnl.post_ops_append_eltwise(chain, dnnl_eltwise_relu, a->slope, 0)
                         : sg_dnnl.post_ops_append_eltwise(chain, dnnl_eltwise_clip, a->low, a->high);
    if (status == dnnl_success) status = sg_dnnl.primitive_attr_set_post_ops(*attributes, chain);
    sg_dnnl.post_ops_destroy(chain);
    return status;
}

static dnnl_status_t describe(const sg_onednn_product *p, const sg_onednn_tile *tile, bool clamps,
                              const_dnnl_memory_desc_t weights, dnnl_primitive_desc_t *descriptor) {
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_status_t status = make_attributes(p, clamps, &attributes);
    sg_tile_request request = {&tile->shape, tile->columns,
                               p->result_stride ? p->result_stride : tile->columns, weights, attributes};
    if (status == dnnl_success) status = p->describe(p, &request, descriptor);
    sg_dnnl.primitive_attr_destroy(attributes);
    if (status == dnnl_success && may_saturate(p, sg_onednn_name(*descriptor))) {
        sg_dnnl.primitive_desc_destroy(*descriptor);
        status = dnnl_unimplemented;
    }
    return sg_onednn_keep_optimised(status, descriptor);
}

static const_dnnl_memory_desc_t weights_of(const_dnnl_primitive_desc_t descriptor) {
    return sg_dnnl.primitive_desc_query_md(descriptor, dnnl_query_weights_md, 0);
}

/* Gives the tile an earlier tile's packing, if that is the one that oneDNN picked or the same code takes it.
 */
static void share_packing(const sg_onednn_product *p, sg_onednn_tile *tile, dnnl_primitive_desc_t *choice) {
    for (const sg_onednn_tile *t = p->tiles; t < tile && !tile->packing; t++) {
        if (t->columns != tile->columns || !is_first_with_packing(p, t)) continue;
        const_dnnl_memory_desc_t packed = t->primitive->layouts[SG_DNN_WEIGHTS];
        if (!sg_dnnl.memory_desc_equal(packed, weights_of(*choice))) {
            dnnl_primitive_desc_t other = NULL;
            if (describe(p, tile, p->activation.clamps, packed, &other) != dnnl_success) continue;
            bool same_code = strcmp(sg_onednn_name(other), sg_onednn_name(*choice)) == 0;
            sg_dnnl.primitive_desc_destroy(same_code ? *choice : other);
            if (!same_code) continue;
            *choice = other;
        }
        tile->packing = t->packing;
    }
}

static dnnl_status_t add_packing(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_onednn_product *p,
                                 sg_onednn_tile *tile, const_dnnl_memory_desc_t dense) {
    tile->packing = SG_NEW(planner->target.arena, sg_onednn_packing, 1);
    if (!tile->packing) return dnnl_out_of_memory;
    int64_t whole_blocks = p->columns / p->block_columns;
    bool is_whole = tile->columns == p->block_columns;
    *tile->packing =
        (sg_onednn_packing){&p->weights, is_whole ? 0 : whole_blocks, is_whole ? whole_blocks : 1};
    return sg_onednn_create_reorder(planner, task, dense, tile->primitive->layouts[SG_DNN_WEIGHTS],
                                    &tile->packing->reorder);
}

static dnnl_status_t add_tile(const sg_cpu_planner *planner, sg_cpu_task *task, sg_onednn_product *p,
                              const sg_band_shape *shape, int64_t columns) {
    if (find_tile(p, shape, columns)) return dnnl_success;
    if (p->tile_count == SG_MOST_TILE_SHAPES) return dnnl_unimplemented;
    sg_onednn_tile *tile = &p->tiles[p->tile_count++];
    *tile = (sg_onednn_tile){*shape, columns};
    bool packs = p->weights.constant != SG_NO_VALUE || p->packs_input;
    sg_view block = p->block(p, columns);
    dnnl_memory_desc_t dense = sg_onednn_layout(&block, false);
    if (p->factors == SG_BFLOAT16) block.dtype = SG_BFLOAT16;
    dnnl_memory_desc_t any = packs ? sg_onednn_layout(&block, true) : NULL;
    dnnl_primitive_desc_t choice = NULL;
    dnnl_status_t status = describe(p, tile, p->activation.clamps, packs ? any : dense, &choice);
    if (status == dnnl_success && packs) share_packing(p, tile, &choice);
    if (status == dnnl_success) status = sg_onednn_create(planner, task, choice, &tile->primitive);
    if (status == dnnl_success && packs && !tile->packing)
        status = add_packing(planner, task, p, tile, dense);
    if (status == dnnl_success && p->activation.clamps) {
        status = describe(p, tile, false, tile->primitive->layouts[SG_DNN_WEIGHTS], &choice);
        if (status == dnnl_success) status = sg_onednn_create(planner, task, choice, &tile->unclamped);
    }
    sg_dnnl.memory_desc_destroy(dense);
    sg_dnnl.memory_desc_destroy(any);
    return status;
}

dnnl_status_t sg_onednn_add_shape(const sg_cpu_planner *planner, sg_cpu_task *task, sg_onednn_product *p,
                                  const sg_band_shape *shape) {
    dnnl_status_t status = add_tile(planner, task, p, shape, sg_onednn_columns_of(p, 0));
    if (status != dnnl_success) return status;
    return add_tile(planner, task, p, shape, sg_onednn_columns_of(p, sg_onednn_block_count(p) - 1));
}

sg_error *sg_onednn_place_weights(const sg_cpu_planner *planner, sg_cpu_task *task, sg_onednn_product *p) {
    for (const sg_onednn_tile *t = p->tiles; t < p->tiles + p->tile_count; t++)
        if (is_first_with_packing(p, t)) SG_TRY(sg_onednn_place_packing(planner, task, t->packing));
    return NULL;
}

/* ---- Running ---- */

dnnl_status_t sg_onednn_prepare_weights(const sg_cpu_call *call, const sg_onednn_product *p, void *scratch) {
    dnnl_status_t status = dnnl_success;
    for (int i = 0; p->packs_input && status == dnnl_success && i < p->tile_count; i++)
        if (is_first_with_packing(p, &p->tiles[i]))
            status = sg_onednn_pack_input(call, p->tiles[i].packing, scratch);
    return status;
}

dnnl_status_t sg_onednn_multiply(const sg_cpu_call *call, const sg_onednn_product *p,
                                 const sg_onednn_band *band, int64_t block, sg_onednn_arguments arguments) {
    const sg_onednn_tile *tile = find_tile(p, &band->shape, sg_onednn_columns_of(p, block));
    if (tile->packing)
        arguments.at[SG_DNN_WEIGHTS] = sg_onednn_packed_block(call, tile->packing, band->matrix, block);
    else if (!arguments.at[SG_DNN_WEIGHTS])
        arguments.at[SG_DNN_WEIGHTS] =
            call->in[1] + sg_onednn_block_at(p->weights.blocks, band->matrix, block);
    if (p->adds_bias)
        arguments.at[SG_DNN_BIAS] = (const float *)arguments.at[SG_DNN_BIAS] + block * p->block_columns;
    if (!tile->unclamped) return sg_onednn_execute(tile->primitive, &arguments);
    if (fetestexcept(FE_INVALID)) feclearexcept(FE_INVALID);
    dnnl_status_t status = sg_onednn_execute(tile->primitive, &arguments);
    if (status != dnnl_success || !fetestexcept(FE_INVALID)) return status;
    status = sg_onednn_execute(tile->unclamped, &arguments);
    sg_block sums = {(char *)arguments.at[SG_DNN_RESULT], p->result_stride ? p->result_stride : tile->columns,
                     1};
    call->task->simd->dense->finish(&sums, &sums, band->positions, tile->columns, &p->activation);
    return status;
}

/* ---- Convolutions ---- */

dnnl_status_t sg_onednn_describe_conv(const sg_onednn_product *product, const sg_tile_request *r,
                                      const sg_onednn_window *w, bool transposed,
                                      dnnl_primitive_desc_t *descriptor) {
    sg_view vector = {.dtype = SG_FLOAT32, .shape = SG_SHAPE(r->columns), .stride = {1}};
    dnnl_memory_desc_t source = sg_onednn_image_layout(product->factors, w->x),
                       result = sg_onednn_image_layout(dtype_of_sums(product), w->y),
                       bias = sg_onednn_layout(&vector, false);
    dnnl_status_t status = dnnl_out_of_memory;
    if (bias)
        status = (transposed ? sg_dnnl.deconvolution_forward_primitive_desc_create
                             : sg_dnnl.convolution_forward_primitive_desc_create)(
            descriptor, sg_dnnl.engine, dnnl_forward_inference,
            transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct, source, r->weights,
            product->adds_bias ? bias : NULL, result, w->stride, w->gap, w->pad_begin, w->pad_end,
            r->attributes);
    sg_dnnl.memory_desc_destroy(source);
    sg_dnnl.memory_desc_destroy(result);
    sg_dnnl.memory_desc_destroy(bias);
    return status;
}

/* ---- Matrices ---- */

static sg_view matrix_block(const sg_onednn_product *product, int64_t columns) {
    const sg_onednn_matmul *m = (const sg_onednn_matmul *)product;
    return (sg_view){.dtype = sg_onednn_stored_dtype(product),
                     .shape = SG_SHAPE(m->depth, columns),
                     .stride = {m->depth_stride, m->column_stride}};
}

static dnnl_status_t describe_matmul(const sg_onednn_product *product, const sg_tile_request *r,
                                     dnnl_primitive_desc_t *descriptor) {
    const sg_onednn_matmul *m = (const sg_onednn_matmul *)product;
    dnnl_memory_desc_t source = sg_onednn_matrix_layout(product->factors, r->shape->rows, m->depth,
                                                        m->source_stride),
                       result = sg_onednn_matrix_layout(dtype_of_sums(product), r->shape->rows, r->columns,
                                                        r->result_stride),
                       bias = sg_onednn_matrix_layout(SG_FLOAT32, 1, r->columns, r->columns);
    dnnl_status_t status =
        bias ? sg_dnnl.matmul_primitive_desc_create(descriptor, sg_dnnl.engine, source, r->weights,
                                                    product->adds_bias ? bias : NULL, result, r->attributes)
             : dnnl_out_of_memory;
    sg_dnnl.memory_desc_destroy(source);
    sg_dnnl.memory_desc_destroy(result);
    sg_dnnl.memory_desc_destroy(bias);
    return status;
}

sg_onednn_matmul sg_onednn_plain_matmul(int64_t depth, int64_t columns) {
    return (sg_onednn_matmul){
        {matrix_block, describe_matmul, SG_FLOAT32, columns, columns, {SG_NO_VALUE, .matrices = 1}},
        .depth = depth,
        .source_stride = depth,
        .depth_stride = columns,
        .column_stride = 1};
}

static sg_view filter_block(const sg_onednn_product *product, int64_t columns) {
    const sg_onednn_matmul *m = (const sg_onednn_matmul *)product;
    return (sg_view){.dtype = SG_FLOAT32,
                     .shape = SG_SHAPE(columns, m->depth, 1),
                     .stride = {m->column_stride, m->depth_stride, 1}};
}

static dnnl_status_t describe_pointwise(const sg_onednn_product *product, const sg_tile_request *r,
                                        dnnl_primitive_desc_t *descriptor) {
    int64_t depth = ((const sg_onednn_matmul *)product)->depth, rows = r->shape->rows;
    sg_onednn_window window = {SG_SHAPE(1, depth, rows), SG_SHAPE(1, r->columns, rows), .stride = {1}};
    return sg_onednn_describe_conv(product, r, &window, false, descriptor);
}

void sg_onednn_as_pointwise(sg_onednn_matmul *matmul) {
    matmul->product.block = filter_block;
    matmul->product.describe = describe_pointwise;
}

int64_t sg_onednn_block_columns(int64_t columns, int64_t depth) {
    /* Each call costs two microseconds, which a block should repay even with one row. */
    enum { BLOCK_WEIGHTS = 1 << 17, MULTIPLE = 64 };
    return sg_even_part(columns, sg_round_up(sg_ceil_div(BLOCK_WEIGHTS, depth), MULTIPLE), MULTIPLE);
}
