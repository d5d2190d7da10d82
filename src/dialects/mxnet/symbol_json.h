/* MXNet's symbol JSON, of every vintage. Safe on any thread. */
#ifndef SG_DIALECTS_MXNET_SYMBOL_JSON_H
#define SG_DIALECTS_MXNET_SYMBOL_JSON_H

#include <cJSON.h>

#include "graph/graph.h"

/* Fills a zeroed graph, which the caller frees also after a failure. It keeps no pointer into `json`. */
sg_error *sg_mxnet_json_read(const cJSON *json, const sg_read_options *options, sg_graph *graph);

#endif
