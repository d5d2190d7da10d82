/* The `signature` hooks that MXNet's families share. The functions keep no state and work on a hook's solver
 * or builder. */
#ifndef SG_DIALECTS_MXNET_OPS_SIGNATURES_H
#define SG_DIALECTS_MXNET_OPS_SIGNATURES_H

#include "graph/op.h"

/* The signature of an operator with any number of inputs. Its attributes start with `int64_t num_args`. */
void sg_variadic_signature(const void *attrs, int given, sg_signature *signature);
#define SG_NUM_ARGS(type) SG_INT(type, num_args, "None", SG_BETWEEN(1, INT32_MAX))

/* A `signature` hook for a single output that is named "output0", because MXNet has further, hidden ones. */
void sg_numbered_output(const void *attrs, int given, sg_signature *signature);
/* For the few operators of NumPy mode whose output is named "out". */
void sg_output_is_out(const void *attrs, int given, sg_signature *signature);

#endif
