#include "runtime/session/footprint.h"

#include <stdlib.h>

static sg_span span_of(const sg_tensor *tensor, int32_t head) {
    return (sg_span){(uintptr_t)tensor->data, (uintptr_t)tensor->data + sg_tensor_bytes(tensor), head};
}

void sg_footprint_add(sg_footprint *footprint, const sg_tensor *tensor, int32_t head) {
    if (tensor && sg_tensor_count(tensor) > 0) footprint->spans[footprint->count++] = span_of(tensor, head);
}

static int by_start(const void *left, const void *right) {
    const sg_span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

const sg_span *sg_footprint_sort(sg_footprint *footprint) {
    qsort(footprint->spans, footprint->count, sizeof *footprint->spans, by_start);
    for (size_t i = 1; i < footprint->count; i++)
        if (footprint->spans[i].start < footprint->spans[i - 1].end) return &footprint->spans[i - 1];
    return NULL;
}

static int by_overlap(const void *left, const void *right) {
    const sg_span *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

const sg_span *sg_footprint_find(const sg_footprint *footprint, const sg_tensor *tensor) {
    sg_span sought = span_of(tensor, 0);
    if (sought.start == sought.end) return NULL;
    return bsearch(&sought, footprint->spans, footprint->count, sizeof sought, by_overlap);
}
