/* Parses attribute strings, in every spelling that MXNet's language bindings write. Safe on any thread, with
 * an arena that no other is using. */
#ifndef SG_GRAPH_ATTR_PARSE_H
#define SG_GRAPH_ATTR_PARSE_H

#include "graph/graph.h"

/* Parses `text` into `field`, whose type follows from the row's kind. A string is borrowed from `text`. */
sg_error *sg_attr_parse(const sg_attr *row, const char *text, bool numpy_shapes, sg_arena *arena,
                        void *field);

/* Makes the operator's attribute struct from the node's raw attributes. A key outside the schema is an error,
 * unless `is_hint` accepts it or there is no schema. */
sg_error *sg_attrs_parse(const sg_graph_node *node, bool (*is_hint)(const char *key), bool numpy_shapes,
                         sg_arena *arena, const void **attrs);

#endif
