/* The values that operators gave for small inputs, within one run of a solver. The layers of a network repeat
 * the same arithmetic on shapes, and lowering and interpreting it is most of a rule's time. For rules. */
#pragma once

#include "base/hash.h"
#include "infer/rules.h"

/* Covers the node's operator, attributes and types, and what is known of its inputs' values. Returns false if
 * an input holds an expression, or there are many inputs. */
bool sg_outcome_key(const sg_infer *in, sg_hash *key);
bool sg_recall_outcome(const sg_infer *in, sg_hash key, sg_dims *elements);
/* It may displace another. */
void sg_keep_outcome(sg_infer *in, sg_hash key, const sg_dims *elements);
