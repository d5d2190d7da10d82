/* What a graph says of its lookup tables, for their operators and for the runtime that makes them. Pure
 * functions; results borrow from the graph. */
#ifndef SG_DIALECTS_TENSORFLOW_OPS_TABLES_H
#define SG_DIALECTS_TENSORFLOW_OPS_TABLES_H

#include "base/tensor.h"
#include "graph/graph.h"

typedef enum sg_table_kind { SG_TABLE_STATIC, SG_TABLE_MUTABLE, SG_TABLE_DENSE } sg_table_kind;

enum { SG_RESERVED_KEY_COUNT = 2 };

typedef struct sg_table_facts {
    sg_table_kind kind;
    sg_type key, value;
    const sg_tensor *reserved[SG_RESERVED_KEY_COUNT]; /* a dense table's empty and deleted keys, or NULL */
    /* Nodes with equal names here stand for one table. An empty shared name is the node's alone. */
    const char *container, *shared_name;
} sg_table_facts;

/* `node` is one with SG_OP_RESOURCE. Fails if it describes no table that can be made. */
sg_error *sg_table_facts_of(const sg_graph *graph, const sg_graph_node *node, sg_table_facts *facts);
/* The type of `count` keys or values, as they are exported. `row` is the facts' key or value. */
sg_type sg_table_rows(const sg_table_facts *facts, const sg_type *row, int64_t count);
/* Whether the node's first input is a table's handle that it uses. */
bool sg_uses_table(const sg_graph_node *node);

#endif
