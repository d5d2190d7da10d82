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

/* ---- Parts that a reader of typed attributes also needs ---- */

/* NULL if the schema, which may be NULL, has no such row. */
const sg_attr *sg_schema_row(const sg_attr *schema, const char *key);
/* The operator's attribute struct, holding its preset. */
sg_error *sg_attrs_create(const sg_op *op, sg_arena *arena, char **fields);
/* Fails if the attribute is required. */
sg_error *sg_attr_default(const sg_attr *row, bool numpy_shapes, sg_arena *arena, void *field);
sg_error *sg_attr_check_bounds(const sg_attr *row, int64_t value);
/* Whether the text is one of an enum's choices. */
bool sg_attr_choose(const sg_attr *row, const char *text, int *position);
/* The whole text as a number, in any locale. */
bool sg_scan_real(const char *text, double *value);

#endif
