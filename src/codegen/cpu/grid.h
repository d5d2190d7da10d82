/* Views of one shape, cut into matrices that threads share out. A grid lives in the arena that it was made
 * in and is immutable. */
#pragma once

#include "codegen/cpu/simd/simd.h"
#include "codegen/schedule.h"

typedef struct sg_grid {
    int view_count;
    const sg_view *views; /* simplified; the last two axes are the rows and the columns */
    int64_t piece_rows, piece_columns, piece_count;
} sg_grid;

typedef struct sg_piece {
    int64_t rows, columns;
    int64_t followers; /* further pieces of this size, along the next outer axis */
    sg_block blocks[1 + SG_MAX_OPERANDS];
} sg_piece;

/* The columns follow the first view's innermost axis. The views are not empty. False when memory runs out. */
bool sg_grid_create(sg_arena *arena, const sg_view *views, int count, sg_grid *grid);
/* Evens out the pieces, so that each of so many threads gets the same part as in other steps. */
void sg_grid_divide(sg_grid *grid, int threads);
/* `data` has the address of each view's first element. */
void sg_grid_piece(const sg_grid *grid, int64_t index, char *const *data, sg_piece *piece);

/* Turns the piece before `index` into the piece at it. That is faster where pieces are small. */
void sg_grid_next_piece(const sg_grid *grid, int64_t index, char *const *data, sg_piece *piece);

void sg_view_swap_axes(sg_view *view, int first, int second);

/* In elements from the view's first, the place of a row-major position among its first `rank` axes. */
static inline int64_t sg_view_place(const sg_view *view, int rank, int64_t position) {
    int64_t place = 0;
    for (int axis = rank - 1; axis >= 0 && position > 0; axis--) {
        place += position % view->shape.dim[axis] * view->stride[axis];
        position /= view->shape.dim[axis];
    }
    return place;
}

static inline int64_t sg_view_element_size(const sg_view *view) {
    return (int64_t)sg_dtype_size(view->dtype);
}

/* The last two axes, at a position among the others. */
static inline sg_block sg_view_matrix(const sg_view *view, char *data, int64_t position) {
    int outer = view->shape.rank - 2;
    return (sg_block){data + sg_view_place(view, outer, position) * sg_view_element_size(view),
                      view->stride[outer], view->stride[outer + 1]};
}
