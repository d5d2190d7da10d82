/* Gives zeros to the parameters that have no value, during a load. */
#ifndef SG_MODEL_SYNTHETIC_ZERO_WEIGHTS_H
#define SG_MODEL_SYNTHETIC_ZERO_WEIGHTS_H

#include "model/model.h"

sg_error *sg_make_zero_weights(sg_model *model);

#endif
