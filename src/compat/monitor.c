/* A plan fuses nodes and keeps few of their results, so a monitor runs a second one that keeps them all. */
#include <stdlib.h>
#include <string.h>

#include "predictor.h"

int MXPredSetMonitorCallback(PredictorHandle handle, PredMonitorCallback callback, void *context,
                             bool monitor_all) {
    mx_monitor *monitor = &((mx_predictor *)handle)->monitor;
    mx_monitor_reset(monitor);
    *monitor = (mx_monitor){callback, context, monitor_all};
    return 0;
}

void mx_monitor_reset(mx_monitor *monitor) {
    sg_session_free(monitor->session);
    mx_network_release(monitor->network);
    monitor->session = NULL;
    monitor->network = NULL;
}

/* Names may repeat, so each gets its number among the nodes of the same name. */
static int add_entry(const sg_model *model, size_t entry, mx_names *names) {
    const char *name = sg_model_name(model, SG_LIST_ENTRIES, entry);
    size_t number = 1;
    for (size_t i = 0; i < entry; i++) number += strcmp(sg_model_name(model, SG_LIST_ENTRIES, i), name) == 0;
    return mx_names_add(names, "%s@%zu", name, number);
}

static int open_monitor(const mx_network *network, mx_monitor *monitor) {
    const sg_model *model = network->model;
    mx_names names = {0};
    int status = 0;
    for (size_t node = 0, first; node < sg_model_node_count(model); node++) {
        if (!sg_model_node_operator(model, node) && !monitor->with_variables) continue;
        for (size_t i = 0, count = sg_model_node_outputs(model, node, &first); i < count && !status; i++)
            status = add_entry(model, first + i, &names);
    }
    const sg_load_options options = {.outputs = (const char *const *)names.at, .output_count = names.count};
    mx_monitor_reset(monitor);
    if (!status) status = mx_network_reload(network, &options, &monitor->network);
    mx_names_release(&names);
    return status ? status : mx_network_open_session(monitor->network, &monitor->session);
}

int mx_monitor_report(mx_predictor *predictor) {
    mx_monitor *monitor = &predictor->monitor;
    if (!monitor->session) MX_TRY(open_monitor(predictor->network, monitor));
    const sg_model *model = monitor->network->model;
    size_t count = sg_model_count(model, SG_LIST_INPUTS);
    const sg_tensor **inputs = calloc(count + 1, sizeof *inputs);
    if (!inputs) return MX_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++)
        inputs[i] = mx_predictor_value(predictor, sg_model_name(model, SG_LIST_INPUTS, i));
    sg_error *error = sg_session_run(monitor->session, inputs, count, NULL, 0, NULL);
    free((void *)inputs);
    MX_TRY(mx_status(error));
    for (size_t i = 0; i < sg_model_count(model, SG_LIST_OUTPUTS); i++)
        monitor->callback(sg_model_name(model, SG_LIST_OUTPUTS, i),
                          (void *)sg_session_output(monitor->session, i), monitor->context);
    return 0;
}
