/* A rough forecast of how large each activation is, from which made-up weights are scaled. A pure function.
 */
#ifndef SG_MODEL_SYNTHETIC_MOMENTS_H
#define SG_MODEL_SYNTHETIC_MOMENTS_H

#include "graph/graph.h"

/* Over all of a tensor's elements. */
typedef struct sg_moments {
    double mean, variance;
} sg_moments;

#define SG_STANDARD_MOMENTS ((sg_moments){0, 1})

static inline double sg_mean_square(sg_moments m) {
    return m.mean * m.mean + m.variance;
}

/* Of the node's outputs, given those of all earlier entries. A layer with weights counts as standard, since
 * they are chosen to make it so. */
sg_moments sg_forecast_moments(const sg_graph_node *node, const sg_moments *by_entry);
/* Whether the node's operator is among `names`, which are separated by spaces. */
bool sg_node_is(const sg_graph_node *node, const char *names);

#endif
