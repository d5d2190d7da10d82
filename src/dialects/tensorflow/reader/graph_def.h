/* The reader of a GraphDef in protobuf's JSON mapping, bare or inside a TensorFlow.js graph model. Safe on
 * any thread. */
#ifndef SG_DIALECTS_TENSORFLOW_READER_GRAPH_DEF_H
#define SG_DIALECTS_TENSORFLOW_READER_GRAPH_DEF_H

#include <cJSON.h>

#include "graph/graph.h"

/* Also true of a kind of TensorFlow model that the reader refuses with advice. */
bool sg_is_tensorflow_json(const cJSON *json);
/* Fills in a zeroed graph, which the caller frees, after an error too. Function calls are expanded in `json`.
 */
sg_error *sg_tensorflow_json_read(cJSON *json, const sg_read_options *options, sg_graph *graph);

#endif
