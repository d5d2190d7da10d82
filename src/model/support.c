#include "model/support.h"

#include <string.h>

static sg_error *collect(sg_model *model, const sg_graph *graph, sg_names *seen) {
    for (const sg_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const char *name = node->op_name;
        if (!name) continue;
        if (node->op && node->op->lower) {
            for (int i = 0; i < node->subgraph_count; i++) SG_TRY(collect(model, node->subgraphs[i], seen));
        } else if (!sg_names_find(seen, name, strlen(name))) {
            SG_TRY(sg_names_add(seen, name, strlen(name), node));
            SG_TRY(sg_strings_add(&model->unsupported, name));
        }
    }
    return NULL;
}

sg_error *sg_add_unsupported(sg_model *model, const sg_graph *graph) {
    sg_names seen = {0};
    sg_error *error = NULL;
    for (size_t i = 0; !error && i < model->unsupported.count; i++)
        error = sg_names_add(&seen, model->unsupported.at[i], strlen(model->unsupported.at[i]), graph);
    if (!error) error = collect(model, graph, &seen);
    sg_names_release(&seen);
    return error;
}

static bool is_one_of(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

static bool is_quantised(const char *name) {
    return strstr(name, "quantize") || strstr(name, "_sg_mkldnn_") || strstr(name, "_sg_onednn_");
}

static bool is_factorisation(const char *name) {
    static const char *const methods[] = {"potrf", "potri",   "gelqf",     "syevd",       "inverse",
                                          "det",   "slogdet", "svd",       "qr",          "eig",
                                          "eigh",  "eigvals", "inv",       "eigvalsh",    "solve",
                                          "pinv",  "lstsq",   "tensorinv", "tensorsolve", "cholesky"};
    const char *method = strrchr(name, '_');
    if (!strstr(name, "linalg_") && !strstr(name, "_npi_")) return false;
    return is_one_of(method + 1, methods, SG_COUNT_OF(methods));
}

static bool is_custom(const char *name) {
    return strcmp(name, "Custom") == 0;
}

static bool is_unfrozen(const char *name) {
    static const char *const names[] = {"Variable", "VariableV2", "VarHandleOp", "ReadVariableOp",
                                        "ResourceGather"};
    return is_one_of(name, names, SG_COUNT_OF(names));
}

static bool any(const sg_strings *names, bool (*holds)(const char *name)) {
    for (size_t i = 0; i < names->count; i++)
        if (holds(names->at[i])) return true;
    return false;
}

static sg_error *refuse_operators(const sg_strings *names) {
    sg_text text = {0};
    sg_text_add(&text, "unsupported operator%s: ", names->count > 1 ? "s" : "");
    for (size_t i = 0; i < names->count; i++) sg_text_add(&text, "%s%s", i ? ", " : "", names->at[i]);
    if (any(names, is_factorisation)) sg_text_add(&text, ". symgraph does not compute matrix factorisations");
    if (any(names, is_custom))
        sg_text_add(&text, ". Custom stands for code that is not in the model's files");
    if (any(names, is_unfrozen))
        sg_text_add(
            &text,
            ". The graph is not frozen: pass its function through TensorFlow's "
            "convert_variables_to_constants_v2, or convert the SavedModel with tensorflowjs_converter");
    else if (any(names, is_quantised))
        sg_text_add(&text, ". The graph is quantised or fused for one backend, which symgraph does not run: "
                           "export the floating-point model that it was made from");
    else
        sg_text_add(&text, ". Choosing an earlier output (--output) cuts the graph before %s",
                    names->count > 1 ? "them" : "it");
    sg_error *error = text.failed ? sg_out_of_memory() : sg_fail(SG_ERR_UNSUPPORTED, "%s", text.chars);
    sg_text_release(&text);
    return error;
}

sg_error *sg_check_runnable(const sg_model *model) {
    if (model->unsupported.count) return refuse_operators(&model->unsupported);
    const sg_listing *parameters = &model->lists[SG_LIST_PARAMETERS];
    for (size_t i = 0; i < parameters->count; i++)
        if (!sg_model_bound(model, parameters->at[i].entry)->tensor)
            return sg_fail(SG_ERR_INVALID,
                           "no weights were found for '%s' and the graph's other parameters: name their file "
                           "(--params) or make them up (--random-weights)",
                           sg_model_name(model, SG_LIST_PARAMETERS, i));
    return NULL;
}
