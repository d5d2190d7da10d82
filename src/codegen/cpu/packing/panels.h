/* Constant matrices, packed for the loops in simd/layers. A packing depends on the layer and the vector
 * width, never on the input or the threads. */
#pragma once

#include "codegen/cpu/task.h"

enum { SG_ROW_INDICES = 4 };

/* Where the elements of some matrices lie in a dense constant. A row is numbered by several indices, of which
 * the last runs fastest. Each matrix becomes float32 panels of `width` columns, each row-major; zeros fill
 * the last. The sources of one weight name no element twice, unless they repeat a single one. */
typedef struct sg_panel_source {
    int64_t first, width;
    int64_t matrices, matrix_stride, columns, column_stride;
    int64_t count[SG_ROW_INDICES], stride[SG_ROW_INDICES];
} sg_panel_source;

/* Of one matrix, once it is packed. */
int64_t sg_panel_rows(const sg_panel_source *source);
int64_t sg_panel_floats(const sg_panel_source *source);
/* From a column's first element in the constant to the one in this row. */
int64_t sg_panel_row_offset(const sg_panel_source *source, int64_t row);
/* Packs the `columns` that start at `first`, with elements of `size` bytes. */
void sg_fill_panel(const sg_simd *simd, const sg_panel_source *source, int64_t size, const void *first,
                   int64_t columns, void *panel);

/* Packs the sources one after the other, as one weight that the task holds. */
sg_error *sg_hold_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                         const sg_panel_source *sources, int64_t count, const float **panels);
/* Likewise, but the panels keep the constant's dtype. */
sg_error *sg_hold_unwidened_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                   const sg_panel_source *sources, int64_t count, const void **panels);
