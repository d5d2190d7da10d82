#include "codegen/cpu/grid.h"

enum { PIECE_ELEMENTS = 16384, TRANSPOSED_COLUMNS = 128, SMALL_PIECE = 128 };

/* The axis along which an operand is adjacent when it is not along the columns, or -1. */
static int transposed_axis(const sg_view *views, int count) {
    int last = views[0].shape.rank - 1;
    for (int i = 1; i < count; i++)
        for (int axis = 0; views[i].stride[last] > 1 && axis < last; axis++)
            if (views[i].stride[axis] == 1) return axis;
    return -1;
}

/* A piece of few elements is mostly overhead, so its rows then follow the longest other axis. */
static int longer_rows_axis(const sg_shape *shape) {
    int rows = shape->rank - 2, longest = rows;
    if (rows < 1 || shape->dim[rows] * shape->dim[rows + 1] >= SMALL_PIECE) return rows;
    for (int axis = rows - 1; axis >= 0; axis--)
        if (shape->dim[axis] > shape->dim[longest]) longest = axis;
    return longest;
}

static void swap(int64_t *items, int first, int second) {
    int64_t kept = items[first];
    items[first] = items[second];
    items[second] = kept;
}

void sg_view_swap_axes(sg_view *view, int first, int second) {
    swap(view->shape.dim, first, second);
    swap(view->stride, first, second);
}

static int64_t matrix_count(const sg_grid *grid) {
    return sg_shape_product(&grid->views->shape, 0, grid->views->shape.rank - 2);
}

static void count_pieces(sg_grid *grid) {
    const int64_t *dim = grid->views->shape.dim + grid->views->shape.rank - 2;
    grid->piece_count =
        matrix_count(grid) * sg_ceil_div(dim[0], grid->piece_rows) * sg_ceil_div(dim[1], grid->piece_columns);
}

bool sg_grid_create(sg_arena *arena, const sg_view *given, int count, sg_grid *grid) {
    sg_view *views = sg_arena_copy(arena, given, (size_t)count, sizeof *views);
    if (!views) return false;
    for (int i = 0; i < count; i++) views[i].offset = 0;
    sg_views_simplify(views, count);
    int across = transposed_axis(views, count), rank = views[0].shape.rank;
    int row_axis = across >= 0 ? across : longer_rows_axis(&views[0].shape);
    for (int i = 0; i < count; i++) {
        if (rank > 1) {
            sg_view_swap_axes(&views[i], row_axis, rank - 2);
            continue;
        }
        views[i].shape = SG_SHAPE(views[i].shape.dim[0], 1);
        views[i].stride[1] = 0;
        sg_view_swap_axes(&views[i], 0, 1);
    }
    const sg_shape *shape = &views[0].shape;
    int64_t rows = shape->dim[shape->rank - 2], columns = shape->dim[shape->rank - 1];
    int64_t widest = across >= 0 ? sg_max(TRANSPOSED_COLUMNS, PIECE_ELEMENTS / rows) : PIECE_ELEMENTS;
    *grid = (sg_grid){.view_count = count, .views = views, .piece_columns = sg_min(columns, widest)};
    grid->piece_rows = PIECE_ELEMENTS / grid->piece_columns;
    count_pieces(grid);
    return true;
}

void sg_grid_divide(sg_grid *grid, int threads) {
    enum { LINE_ELEMENTS = 64 };
    const int64_t *dim = grid->views->shape.dim + grid->views->shape.rank - 2;
    if (threads == 1 || matrix_count(grid) >= threads) return;
    if (dim[0] >= threads) {
        grid->piece_rows = sg_ceil_div(dim[0], sg_round_up(sg_ceil_div(dim[0], grid->piece_rows), threads));
    } else {
        int64_t across = sg_round_up(sg_ceil_div(dim[1], grid->piece_columns), threads);
        grid->piece_columns = sg_round_up(sg_ceil_div(dim[1], across), LINE_ELEMENTS);
    }
    count_pieces(grid);
}

void sg_grid_piece(const sg_grid *grid, int64_t index, char *const *data, sg_piece *piece) {
    const sg_shape *shape = &grid->views[0].shape;
    int64_t rows = shape->dim[shape->rank - 2], columns = shape->dim[shape->rank - 1], row = 0, column = 0;
    if (index > 0) {
        int64_t across = sg_ceil_div(columns, grid->piece_columns),
                down = sg_ceil_div(rows, grid->piece_rows);
        column = index % across * grid->piece_columns;
        row = index / across % down * grid->piece_rows;
        index /= across * down;
    }
    piece->rows = sg_min(grid->piece_rows, rows - row);
    piece->columns = sg_min(grid->piece_columns, columns - column);
    bool is_whole = shape->rank > 2 && piece->rows == rows && piece->columns == columns;
    piece->followers = is_whole ? shape->dim[shape->rank - 3] - 1 - index % shape->dim[shape->rank - 3] : 0;
    for (int i = 0; i < grid->view_count; i++) {
        const sg_view *view = &grid->views[i];
        sg_block block = sg_view_matrix(view, data[i], index);
        block.data += (view->offset + row * block.row + column * block.column) * sg_view_element_size(view);
        piece->blocks[i] = block;
    }
}

void sg_grid_next_piece(const sg_grid *grid, int64_t index, char *const *data, sg_piece *piece) {
    if (piece->followers-- == 0) {
        sg_grid_piece(grid, index, data, piece);
        return;
    }
    for (int i = 0; i < grid->view_count; i++) {
        const sg_view *view = &grid->views[i];
        piece->blocks[i].data += view->stride[view->shape.rank - 3] * sg_view_element_size(view);
    }
}
