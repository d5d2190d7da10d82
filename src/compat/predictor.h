/* What a PredictorHandle points to: a session, with tensors for one set of shapes. One thread at a time. */
#ifndef SG_COMPAT_PREDICTOR_H
#define SG_COMPAT_PREDICTOR_H

#include "network.h"

typedef struct mx_monitor {
    PredMonitorCallback callback;
    void *context;
    bool with_variables;
    /* With every node as an output; made by the first forward pass that needs them. */
    mx_network *network;
    sg_session *session;
} mx_monitor;

typedef struct mx_predictor {
    mx_network *network;
    sg_session *session;
    sg_tensor **inputs, **outputs; /* on the host */
    uint32_t *reported_dims;
    mx_monitor monitor;
} mx_predictor;

/* A predictor on the network of `source`, of which only that need be set. Facts about its inputs settle their
 * shapes and dtypes, a parameter with a fact of known rank becomes an input, and other facts are ignored. An
 * input starts with the values that it has in `source`, as far as they go. */
int mx_predictor_derive(const mx_predictor *source, const sg_fact *facts, size_t fact_count,
                        mx_predictor **predictor);
/* Of an input or a parameter; NULL if it has none. */
const sg_tensor *mx_predictor_value(const mx_predictor *predictor, const char *name);

/* Computes every node from the predictor's inputs, and hands the results to its callback. */
int mx_monitor_report(mx_predictor *predictor);
/* Frees what the monitor has made, and keeps its settings. */
void mx_monitor_reset(mx_monitor *monitor);

#endif
