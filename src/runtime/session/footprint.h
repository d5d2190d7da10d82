/* The memory that a run's results may be written to, sorted so that a tensor that overlaps it is found
 * quickly. The host's addresses and a GPU's never coincide. One thread at a time. */
#ifndef SG_RUNTIME_SESSION_FOOTPRINT_H
#define SG_RUNTIME_SESSION_FOOTPRINT_H

#include "base/tensor.h"

typedef struct sg_span {
    uintptr_t start, end;
    int32_t head;
} sg_span;

/* Its owner provides the room. */
typedef struct sg_footprint {
    sg_span *spans;
    size_t count;
} sg_footprint;

/* Ignores NULL, and a tensor without elements. */
void sg_footprint_add(sg_footprint *footprint, const sg_tensor *tensor, int32_t head);
/* After the last was added. Returns the first of two neighbours that overlap, or NULL. */
const sg_span *sg_footprint_sort(sg_footprint *footprint);
/* In one without overlaps: a span that the tensor overlaps, or NULL. */
const sg_span *sg_footprint_find(const sg_footprint *footprint, const sg_tensor *tensor);

#endif
