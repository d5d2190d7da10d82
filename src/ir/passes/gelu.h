/* Finds GELU spelled out with erf. A pure function of the draft. */
#ifndef SG_IR_PASSES_GELU_H
#define SG_IR_PASSES_GELU_H

#include "ir/expr.h"

/* Each instruction that equals x / 2 * (1 + erf(x / sqrt(2))) becomes GELU(x), in place. */
void sg_draft_find_gelu(sg_draft *draft);

#endif
