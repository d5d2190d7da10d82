/* Runs a step that is one product and its epilogue, tile by tile.
 *
 * Where it can, oneDNN writes straight into the result, and applies the start of the epilogue as post-ops: a
 * bias, and then a residual that the result replaces, or a ReLU, a leaky one or a clip. Its other functions
 * turn NaN into numbers and flush denormals, so epilogue.h applies the rest while the tile is in the cache.
 */
#pragma once

#include "codegen/cpu/onednn/epilogue.h"
#include "codegen/cpu/onednn/product.h"

typedef struct sg_onednn_tiling {
    sg_onednn_product *product; /* without a result's stride or post-ops */
    int column_axis;
    bool takes_gaps;         /* oneDNN can write a tile whose positions are further apart than it is wide */
    int64_t depth;           /* the terms of one sum */
    int64_t least_positions; /* in a band; 0 for no bound */
    /* Cuts the result into bands of about so many positions, and returns their number. */
    int64_t (*cut)(sg_onednn_product *product, int64_t positions);
    sg_onednn_band (*band_at)(const sg_onednn_product *product, int64_t index);
    /* Optional, and both or neither: for a kernel that prepares a band's source, and applies the whole
     * epilogue to a tile's dense sums. It may read SG_ALIGNMENT bytes past them. */
    const char *(*source)(const sg_cpu_call *call, const sg_onednn_product *product,
                          const sg_onednn_band *band, int thread);
    void (*finish)(const sg_cpu_call *call, const sg_onednn_product *product, const char *source,
                   sg_tile_place tile, void *sums);
} sg_onednn_tiling;

/* Builds the task, unless oneDNN has only reference code for one of its tiles. The task's threads are set
 * already. */
sg_error *sg_onednn_take(const sg_cpu_planner *planner, sg_cpu_task *task, sg_onednn_tiling tiling);
