#include "runtime/session/output_ranges.h"

#include <stdlib.h>

static sg_output_range range_of(const sg_tensor *tensor, int32_t head) {
    return (sg_output_range){(uintptr_t)tensor->data, (uintptr_t)tensor->data + sg_tensor_bytes(tensor),
                             head};
}

void sg_output_ranges_add(sg_output_ranges *ranges, const sg_tensor *tensor, int32_t head) {
    if (!tensor) return;
    sg_output_range range = range_of(tensor, head);
    if (range.start != range.end) ranges->at[ranges->count++] = range;
}

static int by_start(const void *left, const void *right) {
    const sg_output_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

const sg_output_range *sg_output_ranges_sort(sg_output_ranges *ranges) {
    if (ranges->count > 1) qsort(ranges->at, ranges->count, sizeof *ranges->at, by_start);
    for (size_t i = 1; i < ranges->count; i++)
        if (ranges->at[i].start < ranges->at[i - 1].end) return &ranges->at[i - 1];
    return NULL;
}

static int by_overlap(const void *left, const void *right) {
    const sg_output_range *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

const sg_output_range *sg_output_ranges_find(const sg_output_ranges *ranges, const sg_tensor *tensor) {
    sg_output_range sought = range_of(tensor, 0);
    if (sought.start == sought.end) return NULL;
    return bsearch(&sought, ranges->at, ranges->count, sizeof sought, by_overlap);
}
