/* A graph as its file lists it: what a dialect's reader hands over to be ordered and numbered. One thread at
 * a time. */
#ifndef SG_GRAPH_PARSED_H
#define SG_GRAPH_PARSED_H

#include "base/limits.h"
#include "graph/graph.h"

/* Nodes go by their position in the parsed graph. */
typedef struct sg_edge {
    int32_t node, output;
} sg_edge;

typedef struct sg_parsed_node {
    /* The reader fills in all but the entries and the counts of inputs and outputs. What it points to lies in
     * the graph's arena. */
    sg_graph_node node;
    const sg_edge *edges;
    int32_t edge_count;
    int32_t listed_outputs; /* as the file counts them, training-only ones included; 0 if it does not */
    void *source;           /* the reader's own */
} sg_parsed_node;

typedef struct sg_parsed_graph {
    sg_parsed_node *nodes;
    const sg_edge *heads;
    int32_t node_count, head_count;
    bool merge_variables; /* those that share a name */
    bool keep_all;        /* also the nodes that no head reaches; the order then follows the file */
    /* Called in topological order, for the nodes that the heads reach, to fill in the operator's part. Errors
     * get the node's name. */
    sg_error *(*resolve)(void *reader, sg_parsed_node *node);
    void *reader;
} sg_parsed_graph;

/* For a reader to call before it allocates for that many nodes. */
sg_error *sg_graph_check_size(int64_t node_count);
/* Checks the edges and fills in the graph's nodes, entries and heads, allocating from `arena`. */
sg_error *sg_graph_index(const sg_parsed_graph *parsed, sg_arena *arena, sg_graph *graph);

/* Fills `order`, which has room for all nodes, with those that the heads reach: depth first, each after its
 * inputs and then its controls. Fails on a cycle or an edge to nowhere. */
sg_error *sg_graph_sort(const sg_parsed_graph *parsed, int32_t *order, int32_t *count);

/* Makes `entry_node` from the nodes. */
sg_error *sg_graph_index_entries(sg_graph *graph, sg_arena *arena);

#endif
