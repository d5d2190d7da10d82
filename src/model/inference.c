#include "model/inference.h"

#include <stdlib.h>

#include "model/compiled/compiled.h"
#include "model/misfits.h"

static sg_error *overlay(sg_arena *arena, const sg_statement **stated, const sg_type *type,
                         const char *origin) {
    sg_statement *merged = SG_NEW(arena, sg_statement, 1);
    if (!merged) return sg_out_of_memory();
    *merged = (sg_statement){*type, origin};
    if (*stated && type->dtype == SG_DTYPE_UNKNOWN) merged->type.dtype = (*stated)->type.dtype;
    if (*stated && type->shape.rank == SG_UNKNOWN) {
        merged->type.shape = (*stated)->type.shape;
        merged->shape_yields = (*stated)->shape_yields;
    }
    *stated = merged;
    return NULL;
}

static sg_error *find_only_input(const sg_model *model, int32_t *entry) {
    const sg_listing *inputs = &model->lists[SG_LIST_INPUTS];
    if (inputs->count == 1) {
        *entry = inputs->at[0].entry;
        return NULL;
    }
    sg_text names = {0};
    sg_listing_describe(inputs, &names);
    sg_error *error = sg_fail(SG_ERR_INVALID, "an input must be named, since the model has %zu: %s",
                              inputs->count, sg_text_chars(&names));
    sg_text_release(&names);
    return error;
}

/* Gives SG_NOT_NEEDED for a variable that the outputs do without, such as a label. */
static sg_error *find_subject(const sg_model *model, const char *name, int32_t *entry) {
    if (!name) return find_only_input(model, entry);
    const sg_graph_node *variable = sg_model_variable(model, name);
    if (!variable) return sg_graph_find_entry(model->graph, name, entry);
    int32_t node = model->selected[variable->read_number];
    *entry = node == SG_NOT_NEEDED ? SG_NOT_NEEDED : model->graph->nodes[node].first_entry;
    return NULL;
}

static sg_error *state_facts(const sg_model *model, sg_arena *arena, const sg_statement **stated,
                             const sg_fact *facts, size_t count, const char *origin) {
    for (size_t i = 0; i < count; i++) {
        const sg_fact *fact = &facts[i];
        const char *name = fact->name ? fact->name : "the input";
        sg_type type = {fact->dtype};
        int32_t entry = SG_NOT_NEEDED;
        if ((unsigned)fact->dtype > SG_RESOURCE)
            return sg_fail(SG_ERR_INVALID, "%s: there is no dtype %d", name, (int)fact->dtype);
        SG_TRY(sg_error_context(sg_shape_from_dims(fact->rank, fact->dims, &type.shape), "%s", name));
        SG_TRY(find_subject(model, fact->name, &entry));
        if (entry != SG_NOT_NEEDED) SG_TRY(overlay(arena, &stated[entry], &type, origin));
    }
    return NULL;
}

static sg_error *state_compiled_facts(sg_model *model) {
    const sg_compiled *file = model->compiled;
    SG_TRY(
        state_facts(model, &model->arena, model->stated, file->facts, file->fact_count, "the compiled file"));
    const sg_listing *inputs = &model->lists[SG_LIST_INPUTS];
    for (const sg_listed *input = inputs->at; input < inputs->at + inputs->count; input++)
        if (model->stated[input->entry]) ((sg_statement *)model->stated[input->entry])->shape_yields = true;
    return NULL;
}

sg_error *sg_state_load_facts(sg_model *model, const sg_fact *facts, size_t count) {
    model->stated = SG_NEW(&model->arena, const sg_statement *, model->graph->entry_count);
    if (!model->stated) return sg_out_of_memory();
    if (model->compiled) SG_TRY(state_compiled_facts(model));
    return state_facts(model, &model->arena, model->stated, facts, count, "the caller");
}

sg_error *sg_inference_create(const sg_model *model, sg_inference **inference) {
    sg_inference *made = calloc(1, sizeof *made);
    *inference = NULL;
    if (!made) return sg_out_of_memory();
    made->model = model;
    made->stated =
        sg_arena_copy(&made->arena, model->stated, (size_t)model->graph->entry_count, sizeof *made->stated);
    sg_error *error = made->stated ? sg_solver_create(model->graph, &made->solver) : sg_out_of_memory();
    if (error)
        sg_inference_free(made);
    else
        *inference = made;
    return error;
}

void sg_inference_free(sg_inference *inference) {
    if (!inference) return;
    sg_solver_free(inference->solver);
    sg_arena_release(&inference->arena);
    free(inference);
}

sg_error *sg_inference_state(sg_inference *inference, int32_t entry, const sg_type *type,
                             const char *origin) {
    return overlay(&inference->arena, &inference->stated[entry], type, origin);
}

/* A stored shape must fit the declared one. A dtype need not: a network that was cast after it was built
 * keeps the old one in its graph. */
static sg_error *give_weight(sg_solver *solver, int32_t entry, const sg_type *type, bool restated) {
    static const char origin[] = "the weights";
    SG_TRY(sg_solver_give(solver, entry, &(sg_type){type->dtype, SG_UNKNOWN_SHAPE}, origin, true));
    return sg_solver_give(solver, entry, &(sg_type){SG_DTYPE_UNKNOWN, type->shape}, origin, restated);
}

static sg_error *solve(sg_inference *inference) {
    const sg_model *model = inference->model;
    const sg_graph *graph = model->graph;
    for (int32_t entry = 0; entry < graph->entry_count; entry++) {
        const sg_statement *stated = inference->stated[entry];
        const sg_tensor *weight = sg_model_bound(model, entry)->tensor;
        if (weight) SG_TRY(give_weight(inference->solver, entry, &weight->type, stated != NULL));
        if (stated) SG_TRY(sg_solver_give(inference->solver, entry, &stated->type, stated->origin, true));
    }
    return sg_solver_run(inference->solver);
}

sg_error *sg_inference_solve(sg_inference *inference) {
    return sg_explain_conflict(inference->model, inference->stated, solve(inference));
}

static sg_error *drop_yielding_shapes(sg_inference *inference) {
    for (int32_t entry = 0; entry < inference->model->graph->entry_count; entry++) {
        const sg_statement *stated = inference->stated[entry];
        if (!stated || !stated->shape_yields) continue;
        inference->stated[entry] = NULL;
        SG_TRY(sg_inference_state(inference, entry, &(sg_type){stated->type.dtype, SG_UNKNOWN_SHAPE},
                                  stated->origin));
    }
    return NULL;
}

/* Done ahead, since sg_inference_complete could not report a lack of memory. */
static sg_error *note_completeness(sg_inference *inference) {
    sg_error *incomplete = sg_inference_check_complete(inference);
    if (sg_error_code(incomplete) == SG_ERR_MEMORY) return incomplete;
    inference->complete = !incomplete;
    sg_error_free(incomplete);
    return NULL;
}

static sg_error *infer(const sg_model *model, const sg_fact *facts, size_t fact_count, bool with_defaults,
                       sg_inference **inference) {
    SG_TRY(sg_inference_create(model, inference));
    sg_error *error =
        state_facts(model, &(*inference)->arena, (*inference)->stated, facts, fact_count, "the caller");
    if (!error && !with_defaults) error = drop_yielding_shapes(*inference);
    if (!error) error = sg_inference_solve(*inference);
    if (!error) error = note_completeness(*inference);
    if (error) {
        sg_inference_free(*inference);
        *inference = NULL;
    }
    return error;
}

sg_error *sg_model_infer(const sg_model *model, const sg_fact *facts, size_t fact_count,
                         sg_inference **inference) {
    sg_error *error = infer(model, facts, fact_count, true, inference);
    if (!(model->compiled || model->has_shapes_file) || sg_error_code(error) != SG_ERR_INVALID) return error;
    /* A new batch size for one input must carry over to the others. */
    sg_error_free(error);
    return infer(model, facts, fact_count, false, inference);
}

sg_error *sg_inference_check_complete(const sg_inference *inference) {
    return inference->complete ? NULL : sg_solver_check_complete(inference->solver);
}

bool sg_inference_complete(const sg_inference *inference) {
    return inference->complete;
}

sg_fact sg_inference_get(const sg_inference *inference, sg_list list, size_t index) {
    sg_fact fact = {sg_model_name(inference->model, list, index), SG_DTYPE_UNKNOWN, SG_UNKNOWN};
    size_t entry = sg_model_entry(inference->model, list, index);
    if (entry == SIZE_MAX) return fact;
    const sg_type *type = sg_solver_type(inference->solver, (int32_t)entry);
    return (sg_fact){fact.name, type->dtype, type->shape.rank, type->shape.dim};
}
