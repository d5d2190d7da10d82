/* Made-up values for parameters that have none. */
#ifndef SG_MODEL_SYNTHETIC_RANDOM_WEIGHTS_H
#define SG_MODEL_SYNTHETIC_RANDOM_WEIGHTS_H

#include "model/model.h"

/* At load, once the facts are stated. */
sg_error *sg_make_random_weights(sg_model *model, uint64_t seed);

#endif
