/* Says at once all that is wrong between a weights file and a graph. Safe on any thread. */
#ifndef SG_MODEL_MISFITS_H
#define SG_MODEL_MISFITS_H

#include "model/inference.h"

/* At load, once the facts are stated. Fails if a parameter lacks a value and may not, and notes arrays that
 * are surplus. */
sg_error *sg_check_weights(sg_model *model, bool may_lack);
/* Consumes the error of a failed inference, and adds the parameters that do not fit, if that is its cause. */
sg_error *sg_explain_conflict(const sg_inference *inference, sg_error *conflict);

#endif
