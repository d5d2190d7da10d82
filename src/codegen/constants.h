/* The contents of an IR's constant values. Safe on any thread. */
#pragma once

#include "base/layouts/original.h"
#include "codegen/backend.h"

/* A dense, row-major host tensor that may outlive the IR. A parameter's bytes are not copied, so the
 * tensor is read-only, and the caller holds their original while it reads them. `evaluator` computes the
 * expression, with its leaves given as inputs. `deadline` and `budget` may be NULL. */
sg_error *sg_evaluate_constant(const sg_backend *evaluator, sg_weights *weights, const sg_ir *ir,
                               sg_value value, const sg_deadline *deadline, sg_budget *budget,
                               sg_tensor **tensor);
/* The node that yields the value's bytes, seen through reshapes. */
const sg_node *sg_constant_origin(const sg_ir *ir, sg_value value);
/* That node's, or NULL. */
sg_original *sg_constant_original(const sg_ir *ir, sg_value value);
/* The float32 parameter with an original that `value` is, but for reshapes and a few maps; or NULL. */
const sg_node *sg_mapped_parameter(const sg_ir *ir, sg_value value);
/* Calls `visit` with the node of each parameter that the constant is computed from, until one call fails. */
sg_error *sg_visit_parameters(const sg_ir *ir, sg_value value,
                              sg_error *(*visit)(const void *context, const sg_node *parameter),
                              const void *context);
