#include "codegen/cpu/onednn/epilogue.h"

/* In the views and in the formula's blocks. The sums come first in the views, as simplifying follows the
 * first view's order in memory. */
enum { SUMS_VIEW, RESULT_VIEW, RESULT_BLOCK = 0, SUMS_BLOCK, FIRST_OPERAND };

sg_error *sg_tile_epilogue_create(const sg_cpu_planner *planner, sg_cpu_task *task, int column_axis,
                                  sg_tile_epilogue *epilogue) {
    int start = task->node->operand_start;
    int count = FIRST_OPERAND + (task->epilogue.count ? task->input_count - start : 0);
    sg_view *views = SG_NEW(planner->target.arena, sg_view, count);
    if (!views) return sg_out_of_memory();
    *epilogue = (sg_tile_epilogue){.view_count = count, .positions = views};
    sg_dtype stored[1 + SG_MAX_OPERANDS] = {[RESULT_BLOCK] = task->out->dtype, [SUMS_BLOCK] = SG_FLOAT32};
    for (int i = 0; i < count; i++) {
        views[i] = i < FIRST_OPERAND ? *task->out : task->in[start + i - FIRST_OPERAND];
        views[i].offset = 0;
        views[i].shape.dim[column_axis] = 1;
        epilogue->column_stride[i] = views[i].stride[column_axis];
        if (i >= FIRST_OPERAND) stored[i] = views[i].dtype;
    }
    sg_cpu_restage_dense(&views[SUMS_VIEW], SG_FLOAT32, NULL);
    sg_views_simplify(views, count);
    epilogue->formula = sg_formula_create(planner->target.arena, task->simd, &task->epilogue, stored);
    task->epilogue = (sg_expr){0};
    task->overwritten_input = -1;
    return epilogue->formula ? NULL : sg_out_of_memory();
}

static sg_block block_of(const sg_tile_epilogue *epilogue, int index, char *data, sg_tile_place tile) {
    const sg_view *view = &epilogue->positions[index];
    int64_t column_stride = epilogue->column_stride[index];
    int64_t place =
        view->offset + sg_view_place(view, view->shape.rank, tile.position) + tile.column * column_stride;
    return (sg_block){data + place * sg_view_element_size(view), view->stride[view->shape.rank - 1],
                      column_stride};
}

void sg_tile_epilogue_apply(const sg_cpu_call *call, const sg_tile_epilogue *epilogue, sg_tile_place tile,
                            float *sums) {
    const sg_shape *shape = &epilogue->positions->shape;
    int64_t evenly_spaced = shape->dim[shape->rank - 1];
    char *const *operands = call->in + call->task->node->operand_start;
    while (tile.positions > 0) {
        int64_t rows = sg_min(tile.positions, evenly_spaced - tile.position % evenly_spaced);
        sg_block blocks[1 + SG_MAX_OPERANDS];
        blocks[RESULT_BLOCK] = block_of(epilogue, RESULT_VIEW, call->out[0], tile);
        blocks[SUMS_BLOCK] = (sg_block){(char *)sums, tile.columns, 1};
        for (int i = FIRST_OPERAND; i < epilogue->view_count; i++)
            blocks[i] = block_of(epilogue, i, operands[i - FIRST_OPERAND], tile);
        sg_formula_apply(epilogue->formula, blocks, rows, tile.columns);
        sums += rows * tile.columns;
        tile.position += rows;
        tile.positions -= rows;
    }
}
