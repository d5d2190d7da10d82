/* From files or bytes to a model. */
#include <stdlib.h>

#include "formats/file.h"
#include "ops/mxnet/registry.h"
#include "runtime/inference.h"
#include "runtime/locate.h"
#include "runtime/options.h"
#include "runtime/random_weights.h"
#include "runtime/roles.h"
#include "runtime/support.h"

/* A plan's share of the weights is not in its bytes, and some weights depend on shapes, so the number of
 * plans has a bound too. */
enum { DEFAULT_PLAN_CACHE_BYTES = 256 << 20, MOST_PLANS = 256 };

static sg_error *read_graph(sg_model *model, const void *json, size_t length,
                            const sg_load_options *options) {
    sg_read_options reading = {.mxnet_ops = sg_mxnet_ops, .pooling_rounds_up = options->pooling_rounds_up};
    return sg_graph_read(json, length, &reading, &model->source);
}

static sg_error *list_entries(sg_model *model) {
    const sg_graph *graph = model->graph;
    sg_listed *entries = SG_NEW(&model->arena, sg_listed, graph->entry_count);
    sg_listed *outputs = SG_NEW(&model->arena, sg_listed, graph->head_count);
    if (!entries || !outputs) return sg_out_of_memory();
    for (int32_t e = 0; e < graph->entry_count; e++) {
        entries[e] = (sg_listed){sg_graph_entry_name(graph, e, &model->arena), e};
        if (!entries[e].name) return sg_out_of_memory();
    }
    for (int32_t h = 0; h < graph->head_count; h++) outputs[h] = entries[graph->heads[h]];
    model->lists[SG_LIST_ENTRIES] = (sg_listing){entries, (size_t)graph->entry_count};
    model->lists[SG_LIST_OUTPUTS] = (sg_listing){outputs, (size_t)graph->head_count};
    return NULL;
}

/* `weights_name` is NULL if there is no weights file. */
static sg_error *settle(sg_model *model, const sg_load_options *options, const char *weights_name) {
    if (!model->weights) model->weights = calloc(1, sizeof *model->weights);
    if (!model->weights) return sg_out_of_memory();
    SG_TRY(sg_settle_roles(model, options, weights_name));
    SG_TRY(list_entries(model));
    SG_TRY(sg_list_unsupported(model));
    SG_TRY(sg_state_load_facts(model, options->facts, options->fact_count));
    /* Unsupported operators hide shapes, and are the better thing to report. */
    if (options->random_weights && model->unsupported.count == 0)
        SG_TRY(sg_make_random_weights(model, options->weights_seed, weights_name));
    for (size_t i = 0; i < model->weights->count; i++)
        if (model->weights->at[i].tensor)
            model->parameter_bytes += sg_tensor_bytes(model->weights->at[i].tensor);
    SG_TRY(sg_stages_make(model->graph, model->input_of, (int32_t)model->lists[SG_LIST_INPUTS].count,
                          &model->arena, &model->stages));
    SG_TRY(sg_targets_create(&model->targets));
    return sg_plan_cache_create(options->plan_cache_bytes ? options->plan_cache_bytes
                                                          : DEFAULT_PLAN_CACHE_BYTES,
                                MOST_PLANS, &model->plans);
}

static sg_error *load_files(sg_model *model, const char *path, const sg_load_options *options,
                            sg_model_files *files) {
    SG_TRY(sg_locate_graph(path, files));
    char *json;
    size_t length;
    SG_TRY(sg_file_read(files->graph.chars, &json, &length));
    sg_error *error = read_graph(model, json, length, options);
    free(json);
    SG_TRY(sg_error_context(error, "%s", files->graph.chars));

    const char *params = options->params_path;
    if (!params && !options->ignore_weights) {
        SG_TRY(sg_locate_params(files));
        if (files->params.length) params = files->params.chars;
        if (files->epoch_count > 1)
            SG_TRY(SG_ADD_NOTE(model, "took %s, the last of %d epochs", files->params.chars,
                               files->epoch_count));
    }
    if (params) SG_TRY(sg_tensor_file_read(params, &model->weights));
    return settle(model, options, params);
}

static sg_error *load_bytes(sg_model *model, const void *graph, size_t graph_bytes, const void *params,
                            size_t params_bytes, const sg_load_options *options) {
    static const char given[] = "the weights buffer";
    if (params && options->params_path)
        return sg_fail(SG_ERR_INVALID, "the weights are given both as bytes and by a path");
    SG_TRY(read_graph(model, graph, graph_bytes, options));
    if (params) SG_TRY(sg_error_context(sg_tensor_file_parse(params, params_bytes, &model->weights), given));
    if (options->params_path) SG_TRY(sg_tensor_file_read(options->params_path, &model->weights));
    return settle(model, options, params ? given : options->params_path);
}

static sg_error *begin(const sg_load_options *given, sg_load_options *options, sg_model **model) {
    *model = NULL;
    SG_TRY(sg_options_read(given, options, sizeof *options));
    *model = calloc(1, sizeof **model);
    return *model ? NULL : sg_out_of_memory();
}

static sg_error *end(sg_error *error, sg_model **model) {
    if (!error) return NULL;
    sg_model_free(*model);
    *model = NULL;
    return error;
}

sg_error *sg_model_load(const char *path, const sg_load_options *options, sg_model **model) {
    sg_load_options all;
    SG_TRY(begin(options, &all, model));
    sg_model_files files = {0};
    sg_error *error = load_files(*model, path, &all, &files);
    sg_text_release(&files.graph);
    sg_text_release(&files.params);
    return end(error, model);
}

sg_error *sg_model_load_memory(const void *graph, size_t graph_bytes, const void *params, size_t params_bytes,
                               const sg_load_options *options, sg_model **model) {
    sg_load_options all;
    SG_TRY(begin(options, &all, model));
    return end(load_bytes(*model, graph, graph_bytes, params, params_bytes, &all), model);
}
