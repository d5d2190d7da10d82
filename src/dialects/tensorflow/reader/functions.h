/* Calls of a GraphDef's library functions. Freezing leaves those that are marked for XLA, such as Keras's
 * grouped convolutions. Safe on any thread, with a tree that no other is using. */
#ifndef SG_DIALECTS_TENSORFLOW_READER_FUNCTIONS_H
#define SG_DIALECTS_TENSORFLOW_READER_FUNCTIONS_H

#include <cJSON.h>

#include "base/error.h"

/* Appends each called body to the nodes, named "call/node", and makes the call pass on its results. A call of
 * a function that the library lacks stays. `graph_def` may be NULL. */
sg_error *sg_tf_inline_calls(cJSON *graph_def);
/* Whether a node came from a function. */
bool sg_tf_is_inlined(const cJSON *node);

#endif
