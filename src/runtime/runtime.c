#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

#include "base/system/fork.h"
#include "ir/passes/family/families.h"
#include "model/flops.h"
#include "model/memory/originals.h"
#include "model/rows/proof.h"
#include "model/support.h"

/* A plan's size does not include its packed weights, some of which depend on shapes. So the number of plans
 * is bounded too. */
enum { DEFAULT_PLAN_CACHE_BYTES = 256 << 20, MOST_PLANS = 256 };
/* A rare shape has a plan for every stage, and a few such shapes should fit. */
enum { RARE_PLANS = 8, RARE_SHAPES = 4 };

static size_t stored_bytes(const sg_model *model, int32_t node) {
    const sg_coded_weight *coded =
        model->edit ? sg_recipe_weight(&model->compiled->recipe, model->graph->nodes[node].name) : NULL;
    return coded ? sg_coded_weight_layout(coded).size : sg_tensor_bytes(model->parameters[node].tensor);
}

static sg_error *prepare(sg_runtime *runtime, size_t plan_cache_bytes) {
    sg_model *model = &runtime->model;
    for (int32_t n = 0; n < model->graph->node_count; n++)
        if (model->parameters[n].tensor) runtime->parameter_bytes += stored_bytes(model, n);
    SG_TRY(sg_targets_create(model->compiled, model->folder, &runtime->targets));
    SG_TRY(sg_tables_make(model, runtime->targets, &runtime->tables));
    SG_TRY(sg_stages_make(model, runtime->tables.uses, &model->arena, &runtime->stages));
    /* The tables' vocabularies were the last files to be read. */
    sg_folder_trim(model->folder);
    SG_TRY(sg_mark_originals(model));
    SG_TRY(sg_families_create(&runtime->families));
    return sg_plan_cache_create(
        plan_cache_bytes ? plan_cache_bytes : DEFAULT_PLAN_CACHE_BYTES, MOST_PLANS,
        (size_t)sg_max(RARE_PLANS, RARE_SHAPES * (int64_t)runtime->stages.top.end_stage), &runtime->plans);
}

sg_error *sg_runtime_load(const sg_model_origin *origin, const sg_load_options *options, sg_model **model) {
    *model = NULL;
    sg_load_options all;
    SG_TRY(sg_options_read(options, &all, sizeof all));
    sg_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime) return sg_out_of_memory();
    sg_error *error = sg_model_read(origin, &all, &runtime->model);
    if (!error) error = SG_WITHOUT_FORKS(prepare(runtime, all.plan_cache_bytes));
    if (error)
        sg_model_free(&runtime->model);
    else
        *model = &runtime->model;
    return error;
}

sg_error *sg_model_load(const char *path, const sg_load_options *options, sg_model **model) {
    return sg_runtime_load(&(sg_model_origin){.path = path}, options, model);
}

sg_error *sg_model_load_memory(const void *graph, size_t graph_bytes, const void *params, size_t params_bytes,
                               const sg_load_options *options, sg_model **model) {
    sg_model_origin origin = {.graph = {.bytes = graph, .size = graph_bytes},
                              .weights = {.bytes = params, .size = params_bytes}};
    return sg_runtime_load(&origin, options, model);
}

void sg_model_free(sg_model *model) {
    if (!model || !sg_hold_forks()) return;
    sg_runtime *runtime = (sg_runtime *)model;
    sg_abandon_originals(model);
    sg_plan_cache_free(runtime->plans);
    sg_families_free(runtime->families);
    sg_targets_free(runtime->targets);
    sg_tables_release(&runtime->tables);
    sg_model_release(model);
    free(runtime);
    sg_allow_forks(NULL);
}

sg_error *sg_runtime_check(const sg_runtime *runtime) {
    /* An unsupported operator may be what keeps a table from being initialised, so it is reported first. */
    const sg_error *fault = runtime->tables.fault;
    if (fault && runtime->model.unsupported.count == 0)
        return sg_fail(sg_error_code(fault), "%s", sg_error_message(fault));
    return sg_check_runnable(&runtime->model);
}

bool sg_model_has_effects(const sg_model *model) {
    return sg_runtime_of(model)->tables.written_by_runs || model->state_count > 0;
}

sg_error *sg_inference_flops(const sg_inference *inference, double *flops) {
    return sg_count_flops(inference, sg_runtime_of(inference->model)->tables.uses, flops);
}

sg_error *sg_model_prove_rows(const sg_model *model, const sg_fact *inputs, const int *axes,
                              size_t input_count, sg_row_proof **proof) {
    const sg_runtime *runtime = sg_runtime_of(model);
    size_t needed = sg_model_count(model, SG_LIST_INPUTS);
    *proof = NULL;
    if (input_count != needed)
        return sg_fail(SG_ERR_INVALID, "the model has %zu inputs, not %zu", needed, input_count);
    SG_TRY(sg_runtime_check(runtime));
    const char *obstacle = sg_model_has_effects(model) ? "a run changes a lookup table or a state" : NULL;
    return sg_prove_rows(model, runtime->tables.uses, obstacle, inputs, axes, proof);
}

const char *sg_version(void) {
    return SG_VERSION;
}
