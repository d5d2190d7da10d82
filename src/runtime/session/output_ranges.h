/* The memory that a run's results may be written to, sorted so that a tensor that overlaps it is found
 * quickly. The host's addresses and a GPU's never coincide. One thread at a time. */
#ifndef SG_RUNTIME_SESSION_OUTPUT_RANGES_H
#define SG_RUNTIME_SESSION_OUTPUT_RANGES_H

#include "base/tensor.h"

typedef struct sg_output_range {
    uintptr_t start, end;
    int32_t head;
} sg_output_range;

/* Its owner provides the room. */
typedef struct sg_output_ranges {
    sg_output_range *at;
    size_t count;
} sg_output_ranges;

/* Ignores NULL, and a tensor without elements. */
void sg_output_ranges_add(sg_output_ranges *ranges, const sg_tensor *tensor, int32_t head);
/* After the last was added. Returns the first of two neighbours that overlap, or NULL. */
const sg_output_range *sg_output_ranges_sort(sg_output_ranges *ranges);
/* In one without overlaps: a range that the tensor overlaps, or NULL. */
const sg_output_range *sg_output_ranges_find(const sg_output_ranges *ranges, const sg_tensor *tensor);

#endif
