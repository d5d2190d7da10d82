/* The indexed graph. Nodes are numbered in topological order and every output has a dense entry number, so
 * an analysis is a plain array. A graph owns all that it points to except descriptors, and is immutable once
 * made, so threads may share it. */
#ifndef SG_GRAPH_GRAPH_H
#define SG_GRAPH_GRAPH_H

#include "base/arena.h"
#include "base/names.h"
#include "graph/op.h"

typedef struct sg_graph sg_graph;

typedef enum sg_dialect { SG_MXNET, SG_TENSORFLOW } sg_dialect;

typedef struct sg_raw_attr {
    const char *key, *value;
} sg_raw_attr;

typedef struct sg_graph_node {
    const char *name;
    const char *op_name; /* as in the file; NULL for a variable */
    const sg_op *op;     /* NULL for a variable or an unsupported operator */
    const void *attrs;   /* the descriptor's struct */
    sg_signature signature;
    const sg_type *declared; /* a variable's shape and dtype in the file; NULL if it has neither */
    /* Of a Const, which is a variable unless it is a scalar or a few integers. */
    const sg_tensor *value;
    bool value_is_absent; /* a Const whose shard is absent, and which is therefore a variable */
    int32_t first_entry;
    int32_t input_count, output_count, control_count, subgraph_count, raw_count;
    const int32_t *inputs;   /* entries; a cut loss label is not among them */
    const int32_t *controls; /* nodes that must run first */
    sg_graph *const *subgraphs;
    const sg_raw_attr *raw;
    int32_t read_number; /* this node's number in the graph that was read, which a selection keeps */
    bool in_label_slot;  /* a variable that some node has in a label slot, cut or not */
    /* Set on a stand-in for another node's training-only output: why it cannot be selected. */
    const char *refusal;
} sg_graph_node;

/* A further name of an entry, from a model's signature. */
typedef struct sg_alias {
    const char *name;
    int32_t entry;
} sg_alias;

struct sg_graph {
    sg_arena arena;
    sg_dialect dialect;
    int32_t node_count, entry_count, head_count;
    sg_graph_node *nodes;
    int32_t *entry_node; /* the node that yields each entry */
    int32_t *heads;      /* entries */
    int version;         /* of the framework that wrote the file */
    bool numpy_shapes;   /* scalars and empty tensors exist */

    /* A selection has none of these. */
    int32_t *initialisers; /* the nodes that fill a table, whether or not an edge leads to them */
    sg_alias *aliases;
    int32_t initialiser_count, alias_count;
    sg_tensor **tensors; /* the nodes' values */
    size_t tensor_count, tensor_capacity;
};

typedef struct sg_read_options {
    sg_op_families mxnet_ops;
    bool pooling_rounds_up; /* for files from before `pooling_convention` */
    sg_op_families tensorflow_ops;
    struct sg_folder *folder; /* for weight shards, whose bytes the graph may borrow; may be NULL */
    bool may_lack_shards;
    /* Patterns of names. A PlaceholderWithDefault that matches one is a variable. */
    const char *const *inputs;
    size_t input_count;
} sg_read_options;

/* Reads a graph in any dialect. Unsupported operators are no error here. The nodes are those that the heads
 * reach before loss labels are cut, so the variables stand in the order of MXNet's list_inputs(); select the
 * heads to get the graph that must run. Variables of one name become one node, except in a nested graph.
 * A TensorFlow graph keeps all its nodes. */
sg_error *sg_graph_read(const char *json, size_t length, const sg_read_options *options, sg_graph **graph);
void sg_graph_free(sg_graph *graph);

/* "mxnet" or "tensorflow". */
const char *sg_dialect_name(sg_dialect dialect);
/* Adds each descriptor under its name and its aliases. */
sg_error *sg_index_operators(sg_op_families families, sg_names *operators);

/* A new graph of the nodes that these entries need, by data or control, with them as its heads and in
 * the same order as in `graph`. Unlike a graph that was read, it borrows names and attributes from `graph`,
 * which must outlive it. Fails if an output that only training has is needed. */
sg_error *sg_graph_select(const sg_graph *graph, const int32_t *heads, int32_t head_count,
                          sg_graph **selected);

/* The entry's name as the source framework gives it; NULL if memory ran out. */
const char *sg_graph_entry_name(const sg_graph *graph, int32_t entry, sg_arena *arena);
/* By entry name, node name or "node:index". Of several that share a name, "name@2" is the second. */
sg_error *sg_graph_find_entry(const sg_graph *graph, const char *name, int32_t *entry);
/* The node that yields the entry, seen through a bounded number of identities. */
const sg_graph_node *sg_graph_origin(const sg_graph *graph, int32_t entry);
sg_slot_role sg_graph_slot_role(const sg_graph_node *node, int input);
/* NULL for an input past the end of the operator's slots. */
const char *sg_graph_slot_name(const sg_graph_node *node, int input);
/* NULL if the file gave no such attribute. */
const char *sg_graph_raw_attr(const sg_graph_node *node, const char *key);
/* The field that the attribute was parsed into; NULL if the operator has none of that name and kind. */
const void *sg_graph_parsed_attr(const sg_graph_node *node, const char *name, sg_attr_kind kind);
/* Consumes `error`, which may be NULL, and puts the node's name and operator in front. */
sg_error *sg_graph_node_context(sg_error *error, const sg_graph_node *node);

/* Whether its operator has one of these sg_op_flags. */
static inline bool sg_graph_node_is(const sg_graph_node *node, unsigned flags) {
    return node->op && node->op->flags & flags;
}

#endif
