/* MXNet's operators. Static and immutable. */
#ifndef SG_DIALECTS_MXNET_OPS_REGISTRY_H
#define SG_DIALECTS_MXNET_OPS_REGISTRY_H

#include "graph/op.h"

/* The families, each an array of descriptors that ends with {0}; the list ends with NULL. */
extern const sg_op *const sg_mxnet_ops[];

#endif
