#include "ir/passes/lineage.h"

#include <string.h>

typedef struct sg_descent {
    const char *source;
    int32_t node; /* -1 once its work is no longer done, or if it would repeat a name */
} descent;

sg_error *sg_lineage_begin(const sg_ir *ir, sg_lineage *lineage) {
    *lineage = (sg_lineage){0};
    lineage->descents = SG_NEW(&lineage->arena, descent, ir->node_count);
    if (!lineage->descents) return sg_out_of_memory();
    for (int32_t n = 0; n < ir->node_count; n++) {
        const sg_node *node = &ir->nodes[n];
        bool constant = node->output_count > 0 && ir->values[node->first_output].constant;
        if (!constant && node->prim != SG_PRIM_INPUT && !sg_prim_is_view(node->prim) && *node->source)
            lineage->descents[lineage->count++] = (descent){node->source, n};
    }
    return NULL;
}

void sg_lineage_follow(sg_lineage *lineage, const int32_t *heirs) {
    for (descent *d = lineage->descents; d < lineage->descents + lineage->count; d++)
        if (d->node >= 0) d->node = heirs[d->node];
}

typedef struct listing {
    const char *latest;
    size_t count, length;
    char *end;
} listing;

/* A graph node's primitives are adjacent, so its name would come several times in a row. */
static void count_names(sg_lineage *lineage, listing *lists) {
    for (descent *d = lineage->descents; d < lineage->descents + lineage->count; d++) {
        if (d->node < 0) continue;
        listing *list = &lists[d->node];
        if (list->latest == d->source) {
            d->node = -1;
            continue;
        }
        list->latest = d->source;
        list->count++;
        list->length += strlen(d->source) + strlen(SG_SOURCE_SEPARATOR);
    }
}

sg_error *sg_lineage_end(sg_lineage *lineage, sg_ir *ir) {
    listing *lists = SG_NEW(&lineage->arena, listing, ir->node_count);
    if (!lists) return sg_out_of_memory();
    count_names(lineage, lists);
    for (const descent *d = lineage->descents; d < lineage->descents + lineage->count; d++) {
        if (d->node < 0 || lists[d->node].count < 2) continue;
        listing *list = &lists[d->node];
        if (list->end)
            list->end = stpcpy(list->end, SG_SOURCE_SEPARATOR);
        else if (!(ir->nodes[d->node].sources = list->end = SG_NEW(&ir->arena, char, list->length)))
            return sg_out_of_memory();
        list->end = stpcpy(list->end, d->source);
    }
    return NULL;
}
