/* From what a user calls a model to its files. Safe on any thread. */
#ifndef SG_RUNTIME_LOCATE_H
#define SG_RUNTIME_LOCATE_H

#include "base/text.h"

/* Zeroed before use; the caller releases both texts. */
typedef struct sg_model_files {
    sg_text graph, params; /* `params` stays empty if there are no weights */
    int epoch_count;       /* how many the weights were chosen from */
} sg_model_files;

/* `path` is a graph's JSON file, an MXNet prefix, or a folder with one graph. */
sg_error *sg_locate_graph(const char *path, sg_model_files *files);
/* Looks beside the graph that was located, and takes the last epoch. */
sg_error *sg_locate_params(sg_model_files *files);

#endif
