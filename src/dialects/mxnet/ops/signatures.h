/* The `signature` hooks that MXNet's families share. */
#ifndef SG_DIALECTS_MXNET_OPS_SIGNATURES_H
#define SG_DIALECTS_MXNET_OPS_SIGNATURES_H

#include "graph/op.h"

/* The signature of an operator with any number of inputs. Its attributes start with `int64_t num_args`. */
void sg_variadic_signature(const void *attrs, int given, sg_signature *signature);
#define SG_NUM_ARGS(type) SG_INT(type, num_args, "None", SG_BETWEEN(1, INT32_MAX))

/* A `signature` hook for one output that MXNet numbers, as it does where it has hidden ones. */
void sg_numbered_output(const void *attrs, int given, sg_signature *signature);
/* For the few of NumPy mode whose output is named "out". */
void sg_output_is_out(const void *attrs, int given, sg_signature *signature);

#endif
