/* Matrix products. A band is some rows of one matrix of the batch. */
#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/onednn/tiles.h"
#include "ir/emit.h"

/* The weights are packed as oneDNN wants them for this many rows. */
enum { USUAL_ROWS = 256 };
/* With longer sums, even a small tile could outlast a deadline. Our own kernel cuts them. */
enum { LONGEST_SUM = 1 << 18 };

typedef struct product {
    sg_onednn_layer layer;
    int64_t rows, depth, band_rows;
    int64_t depth_stride, column_stride; /* in the weights */
    sg_view matrices;                    /* the number of the weights' matrix, over the batch axes */
} product;

static sg_onednn_band band_at(const sg_onednn_layer *layer, int64_t index) {
    const product *p = (const product *)layer;
    int64_t bands = sg_ceil_div(p->rows, p->band_rows), batch = index / bands,
            row = index % bands * p->band_rows;
    int64_t rows = sg_min(p->band_rows, p->rows - row), position = batch * p->rows + row;
    return (sg_onednn_band){{rows},
                            position,
                            rows,
                            position * p->depth,
                            sg_view_place(&p->matrices, p->matrices.shape.rank, batch)};
}

static sg_view block(const sg_onednn_layer *layer, int64_t columns) {
    const product *p = (const product *)layer;
    return (sg_view){.dtype = SG_FLOAT32,
                     .shape = SG_SHAPE(p->depth, columns),
                     .stride = {p->depth_stride, p->column_stride}};
}

static dnnl_memory_desc_t dense_matrix(sg_dtype dtype, int64_t rows, int64_t columns) {
    return sg_onednn_layout(
        &(sg_view){.dtype = dtype, .shape = SG_SHAPE(rows, columns), .stride = {columns, 1}}, false);
}

static dnnl_status_t describe(const sg_onednn_layer *layer, const sg_band_shape *shape, int64_t columns,
                              const_dnnl_memory_desc_t weights, const_dnnl_primitive_attr_t attributes,
                              dnnl_primitive_desc_t *descriptor) {
    int64_t rows = shape ? shape->rows : USUAL_ROWS;
    dnnl_memory_desc_t source = dense_matrix(layer->factors, rows, ((const product *)layer)->depth),
                       sums = dense_matrix(SG_FLOAT32, rows, columns);
    dnnl_status_t status = sg_dnnl.matmul_primitive_desc_create(descriptor, sg_dnnl.engine, source, weights,
                                                                NULL, sums, attributes);
    sg_dnnl.memory_desc_destroy(source);
    sg_dnnl.memory_desc_destroy(sums);
    return status;
}

/* The weights are dense, and `stored` lacks the batch axes along which they repeat. */
static void find_matrices(product *p, const sg_shape *batched, const sg_shape *stored) {
    int rank = batched->rank - 2;
    p->matrices.shape = *batched;
    p->matrices.shape.rank = rank;
    for (int axis = 0; axis < rank; axis++)
        p->matrices.stride[axis] = stored->dim[axis] > 1 ? sg_shape_product(stored, axis + 1, rank) : 0;
    p->layer.matrices = sg_shape_product(stored, 0, rank);
    p->layer.weights = (sg_onednn_blocks){p->layer.block_columns * p->column_stride * (int64_t)sizeof(float),
                                          p->depth * batched->dim[rank + 1] * (int64_t)sizeof(float)};
}

/* As near to `most` as leaves the parts about equal. */
static int64_t even_part(int64_t size, int64_t most, int64_t multiple) {
    return sg_min(sg_round_up(sg_ceil_div(size, sg_ceil_div(size, most)), multiple), size);
}

/* Matrices that repeat along the batch are packed once. */
static void plan_constant(const sg_ir *ir, const sg_cpu_task *task, product *p) {
    sg_value value = task->node->inputs[1];
    const sg_shape *repeated = &sg_ir_type(ir, value)->shape,
                   *once = &sg_ir_type(ir, sg_unbroadcast(ir, value))->shape;
    int last = repeated->rank - 1;
    int64_t columns = repeated->dim[last];
    if (once->dim[last] == columns && once->dim[last - 1] == p->depth) value = sg_unbroadcast(ir, value);
    p->layer.constant = value;
    p->layer.block_columns = sg_onednn_block_columns(columns, p->depth);
    int64_t positions = sg_shape_product(&task->out->shape, 0, last);
    p->band_rows = even_part(
        p->rows, sg_onednn_band_positions(task, positions, columns, p->layer.block_columns, p->depth), 16);
    p->depth_stride = columns;
    p->column_stride = 1;
    find_matrices(p, repeated, &sg_ir_type(ir, value)->shape);
}

/* oneDNN packs the operands of each tile anew, so tiles are large and about square. */
static void cut_into_squares(const sg_cpu_task *task, product *p) {
    enum {
        MOST_ROWS = 512,
        MOST_SUMS = 128 << 10,
        MOST_PRODUCTS = 1 << 29,
        LEAST_SIDE = 32,
        TILES_PER_THREAD = 2
    };
    const sg_shape *y = &task->out->shape;
    int64_t all_columns = y->dim[y->rank - 1], matrices = sg_shape_product(y, 0, y->rank - 2);
    int64_t rows = sg_min(p->rows, MOST_ROWS), columns = sg_min(all_columns, MOST_SUMS / rows);
    while (sg_max(rows, columns) >= 2 * LEAST_SIDE) {
        int64_t tiles = matrices * sg_ceil_div(p->rows, rows) * sg_ceil_div(all_columns, columns);
        bool enough = task->threads == 1 || tiles >= TILES_PER_THREAD * task->threads;
        if (enough && rows * columns * p->depth <= MOST_PRODUCTS) break;
        int64_t *longer = rows > columns ? &rows : &columns;
        *longer = sg_ceil_div(*longer, 2);
    }
    p->band_rows = even_part(p->rows, rows, 2);
    p->layer.block_columns = even_part(all_columns, columns, 16);
}

/* The second input becomes dense, with its matrices by rows or, if they lie so, by columns. */
static void plan_variable(sg_cpu_task *task, product *p) {
    sg_view *weights = &task->in[1];
    int order[SG_MAX_RANK] = {0}, last = weights->shape.rank - 1;
    bool transposed = weights->stride[last - 1] == 1 && weights->stride[last] > 1;
    for (int axis = 0; axis <= last; axis++)
        order[axis] = transposed && axis >= last - 1 ? 2 * last - 1 - axis : axis;
    sg_cpu_restage_dense(weights, SG_FLOAT32, order);
    p->depth_stride = weights->stride[last - 1];
    p->column_stride = weights->stride[last];
    cut_into_squares(task, p);
    find_matrices(p, &weights->shape, &weights->shape);
}

static bool has_constant(const sg_cpu_planner *planner, const sg_node *node) {
    return planner->ir->values[node->inputs[1]].constant;
}

/* With constant weights the rows are ignored, so that a layer has one kernel and one packing for all shapes.
 */
static sg_cpu_offer offer_if_large(const sg_cpu_planner *planner, const sg_node *node,
                                   int64_t least_weights) {
    const sg_shape *weights = sg_cpu_shape(planner, node->inputs[1]);
    int last = weights->rank - 1;
    double matrices = (double)sg_shape_product(sg_cpu_shape(planner, node->first_output), 0, last - 1);
    bool is_large = has_constant(planner, node)
                        ? sg_shape_product(weights, last - 1, last + 1) >= least_weights
                        : sg_node_flops(planner->ir, node) >= planner->costs->onednn_least_flops * matrices;
    sg_cpu_offer offer = sg_cpu_offer_matmul(planner, node);
    offer.applies = is_large && weights->dim[last - 1] <= LONGEST_SUM && sg_onednn_suits(planner, node);
    return offer;
}

static sg_cpu_offer offer_float32(const sg_cpu_planner *planner, const sg_node *node) {
    return offer_if_large(planner, node, planner->costs->onednn_least_weights);
}

static sg_cpu_offer offer_bf16(const sg_cpu_planner *planner, const sg_node *node) {
    sg_cpu_offer offer = offer_if_large(planner, node, planner->costs->onednn_least_bf16_weights);
    offer.applies &=
        planner->bf16 && has_constant(planner, node) && sg_cpu_shape(planner, node->first_output)->rank == 2;
    offer.preferred = true;
    return offer;
}

static sg_error *build(const sg_cpu_planner *planner, sg_cpu_task *task, sg_dtype factors) {
    const sg_shape *shape = &task->out->shape;
    int last = shape->rank - 1;
    int64_t matrices = sg_shape_product(shape, 0, last - 1), depth = task->in->shape.dim[last];
    product *p = SG_NEW(planner->target.arena, product, 1);
    if (!p) return sg_out_of_memory();
    *p = (product){{factors, last, .constant = SG_NO_VALUE, .band_at = band_at, block, describe},
                   shape->dim[last - 1],
                   depth};
    task->threads = sg_threads_for(planner->target.threads, task->cycles);
    sg_cpu_restage_dense(task->in, factors, NULL);
    if (has_constant(planner, task->node))
        plan_constant(planner->ir, task, p);
    else
        plan_variable(task, p);
    p->layer.bands = matrices * sg_ceil_div(p->rows, p->band_rows);
    return sg_onednn_take(planner, task, &p->layer);
}

static sg_error *build_float32(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return build(planner, task, SG_FLOAT32);
}

static sg_error *build_bf16(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return build(planner, task, SG_BFLOAT16);
}

const sg_cpu_kernel sg_onednn_matmul = {"oneDNN", offer_float32, build_float32, .is_library = true};
const sg_cpu_kernel sg_onednn_matmul_bf16 = {"oneDNN", offer_bf16, build_bf16, .is_library = true};
