/* Whether a model can run, and if not, why. */
#ifndef SG_MODEL_SUPPORT_H
#define SG_MODEL_SUPPORT_H

#include "model/model.h"

/* At load: adds what the graph needs to `unsupported`. */
sg_error *sg_add_unsupported(sg_model *model, const sg_graph *graph);
/* Fails, naming all of them, if the model needs unsupported operators or lacks weights. Any thread. */
sg_error *sg_check_runnable(const sg_model *model);

#endif
