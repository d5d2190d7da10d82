/* The factors of narrow products, as device/narrow.cuh takes them. */
#include "codegen/cuda/kernels/general/generator.h"
#include "codegen/cuda/kernels/narrow_weights.h"

/* The parameter's axis `from` follows the tensor's axis `to`, and it repeats along all others. */
static void spread(sg_view *parameter, int from, const sg_view *tensor, int to) {
    int64_t stride = parameter->shape.rank ? parameter->stride[from] : 0;
    parameter->shape = tensor->shape;
    for (int axis = 0; axis < tensor->shape.rank; axis++) parameter->stride[axis] = axis == to ? stride : 0;
}

void sg_spread_zero_points(sg_generator *g) {
    if (!sg_is_integer_product(g->node->prim)) return;
    int column_axis = g->node->prim == SG_PRIM_INT_MATMUL;
    spread(&g->views[SG_NARROW_X_ZERO], 0, &g->views[SG_NARROW_X], 0);
    spread(&g->views[SG_NARROW_W_ZERO], column_axis, &g->views[SG_NARROW_W], column_axis);
}

/* A matrix of `blocks` x `block` rows gets an axis for each. */
static void split_rows(sg_view *view, int64_t blocks, int64_t block, int64_t block_step, int64_t row_step) {
    view->shape = SG_SHAPE(blocks, block, view->shape.dim[1]);
    view->stride[2] = view->stride[1];
    view->stride[1] = row_step;
    view->stride[0] = block_step;
}

sg_matrix sg_narrow_weights_of(sg_generator *g) {
    sg_view *weights = &g->views[SG_NARROW_W];
    bool nibbles = sg_packs_nibbles(g->step);
    int64_t blocks = g->views[SG_NARROW_W_SCALE].shape.dim[0], block = sg_weight_block(g->step),
            stored_block = nibbles ? block / 2 : block;
    if (weights->constant) {
        g->kernel->packing[SG_NARROW_W] = sg_narrow_weight_packing(g->step);
        weights->offset = 0;
        weights->stride[0] = 1;
        weights->stride[1] = blocks * stored_block;
    }
    split_rows(weights, blocks, stored_block, stored_block * weights->stride[0], weights->stride[0]);
    for (sg_view *parameter = &g->views[SG_NARROW_W_ZERO]; parameter <= &g->views[SG_NARROW_W_SCALE];
         parameter++)
        split_rows(parameter, blocks, block, parameter->stride[0], 0);
    sg_matrix matrix = sg_matrix_of(g, SG_NARROW_W, SG_GROUP(1, 0), SG_GROUP(2), (sg_group){0});
    if (nibbles && matrix.vector < 4) matrix.vector *= 2;
    return matrix;
}

void sg_pass_factor(sg_generator *g, const char *name, const sg_matrix *factor) {
    bool is_weight = factor->access.operand == SG_NARROW_W,
         is_scaled = is_weight && g->node->prim == SG_PRIM_DEQUANT_MATMUL;
    if (!is_scaled && !sg_is_integer_product(g->node->prim)) {
        sg_pass_matrix(g, name, factor);
        return;
    }
    sg_pass_parameter(g, !is_scaled                  ? "sg_centred("
                         : sg_packs_nibbles(g->step) ? "sg_dequantised_nibbles("
                                                     : "sg_dequantised(");
    sg_pass_matrix(g, name, factor);
    sg_pass_tensor(g, is_weight ? SG_NARROW_W_ZERO : SG_NARROW_X_ZERO, &factor->coordinates, factor->vector);
    if (is_scaled) sg_pass_tensor(g, SG_NARROW_W_SCALE, &factor->coordinates, factor->vector);
    sg_text_add(&g->arguments, ")");
}
