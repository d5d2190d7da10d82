/* What tells one node from another, for the printer and for hashes. Pure functions. */
#ifndef SG_IR_DESCRIBE_H
#define SG_IR_DESCRIBE_H

#include "ir/ir.h"

typedef struct sg_field {
    const char *name;
    int count;
    sg_dtype dtype;
    sg_number at[SG_MAX_RANK];
} sg_field;

typedef struct sg_fields {
    int count;
    sg_field at[6];
} sg_fields;

/* The node's numeric attributes. */
void sg_node_fields(const sg_ir *ir, const sg_node *node, sg_fields *fields);
/* Of the primitive, its attributes and expressions, and its first result's type: all but the inputs and
 * nested IRs. */
sg_hash sg_node_hash(const sg_ir *ir, const sg_node *node);
/* What the constant flag and the identity of the node's result must be, given its inputs'. */
bool sg_node_is_constant(const sg_ir *ir, const sg_node *node);
sg_hash sg_node_identity(const sg_ir *ir, const sg_node *node, int result);

/* A loop's body and condition, or both branches; NULL where there is none. */
const sg_ir *sg_node_nested(const sg_node *node, int which);
void sg_node_set_nested(sg_node *node, int which, const sg_ir *nested);

#endif
