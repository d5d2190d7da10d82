#include "runtime/compiled/portable.h"

#include <stdlib.h>

#include "base/system/replacement.h"
#include "ir/passes/passes.h"
#include "model/custom/binding.h"
#include "model/memory/originals.h"
#include "runtime/runtime.h"

typedef struct listing {
    const sg_model *model;
    const sg_inference *inference;
    const sg_left_out *left_out;
    sg_sections *sections;
} listing;

static sg_error *add_named_dims(listing *s, const char *tensor, const sg_statement *stated) {
    for (int i = 0; stated && stated->names && i < SG_MAX_RANK; i++) {
        const sg_symbol *symbol = &stated->names[i];
        if (symbol->name)
            SG_TRY(sg_sections_add_named_dim(
                s->sections, &(sg_named_dim){tensor, i, symbol->name, symbol->least, symbol->most}));
    }
    return NULL;
}

static sg_error *add_options(listing *s) {
    const sg_model *model = s->model;
    if (model->pooling_rounds_up) SG_TRY(sg_sections_add(s->sections, SG_SECTION_POOLING, "", 0, NULL, 0));
    if (model->images) SG_TRY(sg_sections_add_images(s->sections, sg_model_image_options(model)));
    if (model->labels.count)
        SG_TRY(sg_sections_add_labels(s->sections, model->labels.at, model->labels.count));
    if (model->signature)
        SG_TRY(sg_sections_add_named(s->sections, SG_SECTION_SIGNATURE, model->signature, NULL, 0));
    for (size_t i = 0; i < model->chosen_outputs.count; i++)
        SG_TRY(sg_sections_add_named(s->sections, SG_SECTION_OUTPUT, model->chosen_outputs.at[i], NULL, 0));
    /* The roles are stored as they were settled, so that no later release guesses them anew. */
    const sg_listing *inputs = &model->lists[SG_LIST_INPUTS];
    for (const sg_listed *input = inputs->at; input < inputs->at + inputs->count; input++) {
        const sg_statement *stated = s->inference->stated[input->entry];
        sg_type fact = {stated ? stated->type.dtype : SG_DTYPE_UNKNOWN,
                        sg_solver_type(s->inference->solver, input->entry)->shape};
        SG_TRY(sg_sections_add_named(s->sections, SG_SECTION_INPUT, input->name, NULL, 0));
        SG_TRY(sg_sections_add_typed(s->sections, SG_SECTION_FACT, input->name, &fact, NULL, 0));
        SG_TRY(add_named_dims(s, input->name, stated));
    }
    const sg_listing *parameters = &model->lists[SG_LIST_PARAMETERS];
    for (const sg_listed *p = parameters->at; p < parameters->at + parameters->count; p++)
        if (model->stated[p->entry])
            SG_TRY(sg_sections_add_typed(s->sections, SG_SECTION_FACT, p->name,
                                         &model->stated[p->entry]->type, NULL, 0));
    return NULL;
}

static sg_error *add_custom_operators(listing *s) {
    sg_strings names = {0};
    sg_error *error = sg_list_custom_operators(s->model->graph, &names);
    for (size_t i = 0; !error && i < names.count; i++)
        error = sg_sections_add_named(s->sections, SG_SECTION_OPERATOR, names.at[i], NULL, 0);
    free(names.at);
    return error;
}

static sg_error *add_files(listing *s) {
    for (size_t i = 0; i < sg_folder_kept_count(s->model->folder); i++) {
        sg_contents file;
        SG_TRY(sg_folder_kept(s->model->folder, i, &s->sections->arena, &file));
        if (s->left_out && s->left_out->find_holes)
            SG_TRY(s->left_out->find_holes(s->left_out->context, &file));
        SG_TRY(sg_sections_add_file(s->sections, i == 0 ? SG_SECTION_GRAPH : SG_SECTION_FILE, &file));
    }
    return NULL;
}

/* The name is stored so that a load with other outputs does not mistake the weight for an input. */
static sg_error *add_unused_weight(listing *s, const char *stored_name) {
    const sg_model *model = s->model;
    const sg_graph_node *variable = sg_model_variable(model, sg_weight_variable(stored_name));
    int32_t node = variable ? model->selected[variable->read_number] : SG_NOT_NEEDED;
    if (!variable || (node != SG_NOT_NEEDED && model->parameters[node].tensor)) return NULL;
    return sg_sections_add_named(s->sections, SG_SECTION_UNUSED_WEIGHT, variable->name, NULL, 0);
}

static sg_error *add_weights(listing *s, bool large) {
    const sg_model *model = s->model;
    for (int32_t n = 0; n < model->graph->node_count; n++) {
        const sg_bound_parameter *p = &model->parameters[n];
        bool comes_with_graph = p->tensor == model->graph->nodes[n].value;
        if (!p->tensor || comes_with_graph || sg_is_large_weight(&p->tensor->type) != large) continue;
        if (p->is_stand_in || (s->left_out && sg_recipe_weight(s->left_out->recipe, p->name))) continue;
        if (!sg_dtype_is_numeric(p->tensor->type.dtype))
            return sg_fail(SG_ERR_UNSUPPORTED, "a compiled file cannot hold '%s', a weight of dtype %s",
                           p->name, sg_dtype_name(p->tensor->type.dtype));
        SG_TRY(sg_sections_add_typed(s->sections, SG_SECTION_WEIGHT, p->name, &p->tensor->type,
                                     p->tensor->data, sg_tensor_bytes(p->tensor)));
    }
    return NULL;
}

static sg_error *copy_recipe(listing *s) {
    const sg_sgm *file = &s->model->compiled->file;
    for (const sg_section *at = file->sections; at < file->sections + file->count; at++)
        if (sg_section_is(at, SG_SECTION_CODED_WEIGHT) || sg_section_is(at, SG_SECTION_INPUT_SCALE))
            SG_TRY(sg_sections_add(s->sections, at->type, at->label, at->label_bytes, at->data, at->bytes));
    return NULL;
}

sg_error *sg_list_portable_part(const sg_inference *inference, const sg_left_out *left_out,
                                sg_sections *sections) {
    listing *s = &(listing){inference->model, inference, left_out, sections};
    /* Damage must not get a new checksum. */
    SG_TRY(sg_compiled_check_parameters(s->model->compiled));
    SG_TRY(sg_keep_originals(s->model));
    SG_TRY(add_options(s));
    SG_TRY(add_custom_operators(s));
    SG_TRY(add_files(s));
    const sg_tensor_file *weights = s->model->weights;
    for (const sg_named_tensor *w = weights->at; w && w < weights->at + weights->count; w++)
        if (!w->tensor) SG_TRY(add_unused_weight(s, w->name));
    /* Small weights come first, so that what every load reads is contiguous. */
    SG_TRY(add_weights(s, false));
    SG_TRY(add_weights(s, true));
    return s->model->edit ? copy_recipe(s) : NULL;
}

sg_error *sg_load_sections(const sg_sections *sections, const sg_model *like, sg_model **model) {
    sg_load_options options = {sizeof options, .custom_operators = like->custom_operators,
                               .custom_operator_count = like->custom_operator_count};
    return sg_runtime_load(&(sg_model_origin){.sections = sections}, &options, model);
}

sg_error *sg_check_is_no_source(const sg_model *model, const char *path) {
    const char *source;
    for (size_t i = 0; (source = sg_model_source(model, i)); i++)
        if (sg_is_same_file(path, source))
            return sg_fail(SG_ERR_INVALID, "writing %s would destroy %s, which the model was loaded from",
                           path, source);
    return NULL;
}
