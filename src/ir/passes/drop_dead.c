/* Every walk skips dead nodes, so a walk that replaces nothing drops them. */
#include "ir/passes/rewrite.h"

const sg_rewriter sg_drop_dead = {"drop-dead"};
