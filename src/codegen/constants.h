/* The contents of an IR's constant values. Safe on any thread. */
#ifndef SG_CODEGEN_CONSTANTS_H
#define SG_CODEGEN_CONSTANTS_H

#include "codegen/backend.h"

/* A dense, row-major host tensor that may outlive the IR. A parameter's bytes are not copied, so the
 * tensor is read-only. `evaluator` computes expressions, and is never asked about a constant. */
sg_error *sg_evaluate_constant(const sg_backend *evaluator, sg_weights *weights, const sg_ir *ir,
                               sg_value value, sg_tensor **tensor);

#endif
