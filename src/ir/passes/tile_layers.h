/* Runs neighbouring layers over large tensors one tile at a time, so that the tensors between them stay in
 * the cache. A tile is some images of a batch, or a rectangle of one. It depends on the sizes, so it is not
 * among the passes that a family of shapes shares. Safe on any thread. */
#pragma once

#include "base/system/deadline.h"
#include "ir/ir.h"

/* What a processor's caches hold well. */
typedef struct sg_tiling {
    int64_t large_elements; /* a smaller tensor is left whole */
    int64_t tile_elements;
} sg_tiling;

/* `ir` is optimised. The caller frees `*tiled`, also after an error. It is NULL if no layer is large. */
sg_error *sg_tile_layers(const sg_ir *ir, sg_tiling tiling, const sg_deadline *deadline, sg_ir **tiled);
