/* Made-up values for parameters that have none. */
#ifndef SG_MODEL_SYNTHETIC_WEIGHTS_H
#define SG_MODEL_SYNTHETIC_WEIGHTS_H

#include "model/model.h"

/* Both are called at load, once the facts are stated. */
sg_error *sg_make_random_weights(sg_model *model, uint64_t seed);
sg_error *sg_make_zero_weights(sg_model *model);

#endif
