/* What a loaded model answers. */
#include "model/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/layouts/original.h"
#include "base/layouts/transposed.h"
#include "base/text/nearest.h"
#include "graph/dialect.h"
#include "model/compiled/compiled.h"

void sg_model_release(sg_model *model) {
    sg_tensor_file_free(model->weights);
    sg_names_release(&model->variables);
    sg_graph_free(model->graph);
    sg_graph_free(model->source);
    sg_folder_free(model->folder);
    sg_compiled_free(model->compiled);
    free(model->chosen_outputs.at);
    free(model->labels.at);
    free(model->surplus.at);
    free(model->notes.at);
    free(model->unsupported.at);
    sg_arena_release(&model->arena);
}

sg_error *sg_strings_add(sg_strings *strings, const char *string) {
    if (!string || !SG_RESERVE(strings->at, strings->capacity, strings->count + 1)) return sg_out_of_memory();
    strings->at[strings->count++] = string;
    return NULL;
}

const sg_graph_node *sg_model_variable(const sg_model *model, const char *name) {
    size_t length = strlen(name);
    const char *suffix = model->source->dialect->first_output_suffix;
    if (suffix && sg_ends_with(name, suffix)) {
        const sg_graph_node *node = sg_names_find(&model->variables, name, length - strlen(suffix));
        if (node) return node;
    }
    return sg_names_find(&model->variables, name, length);
}

const char *sg_model_dialect(const sg_model *model) {
    return model->source->dialect->name;
}

const char *sg_model_image_layout(const sg_model *model) {
    return model->source->dialect->image_layout;
}

bool sg_model_has_fixed_dtypes(const sg_model *model) {
    return model->source->dialect->has_fixed_dtypes;
}

const char *sg_weight_variable(const char *stored_name) {
    bool prefixed = strncmp(stored_name, "arg:", 4) == 0 || strncmp(stored_name, "aux:", 4) == 0;
    return prefixed ? stored_name + 4 : stored_name;
}

sg_error *sg_model_adopt_value(sg_model *model, int32_t entry, sg_tensor *tensor) {
    SG_TRY(sg_tensor_file_add(model->weights, "", 0, tensor));
    sg_model_bound(model, entry)->tensor = tensor;
    return NULL;
}

void sg_listing_describe(const sg_listing *listing, sg_text *text) {
    enum { MOST_SHOWN = 8 };
    for (size_t i = 0; i < listing->count && i < MOST_SHOWN; i++)
        sg_text_add(text, "%s'%s'", i ? ", " : "", listing->at[i].name);
    if (listing->count > MOST_SHOWN) sg_text_add(text, " and %zu more", listing->count - MOST_SHOWN);
    if (listing->count == 0) sg_text_add(text, "none");
}

size_t sg_model_count(const sg_model *model, sg_list list) {
    return (unsigned)list < SG_LIST_COUNT ? model->lists[list].count : 0;
}

const char *sg_model_name(const sg_model *model, sg_list list, size_t index) {
    return index < sg_model_count(model, list) ? model->lists[list].at[index].name : NULL;
}

size_t sg_model_entry(const sg_model *model, sg_list list, size_t index) {
    int32_t entry = index < sg_model_count(model, list) ? model->lists[list].at[index].entry : SG_NOT_NEEDED;
    return entry == SG_NOT_NEEDED ? SIZE_MAX : (size_t)entry;
}

static bool find_source_entry(const sg_model *model, const sg_listing *listing, int32_t entry,
                              size_t *index) {
    const sg_graph_node *node = sg_entry_node(model->source, entry);
    if (model->selected[node->read_number] == SG_NOT_NEEDED) return false;
    entry = model->graph->nodes[model->selected[node->read_number]].first_entry + entry - node->first_entry;
    for (*index = 0; *index < listing->count; ++*index)
        if (listing->at[*index].entry == entry) return true;
    return false;
}

sg_error *sg_model_find(const sg_model *model, sg_list list, const char *name, size_t *index) {
    static const char *const nouns[SG_LIST_COUNT] = {"input",    "parameter",       "output",
                                                     "argument", "auxiliary state", "entry"};
    if ((unsigned)list >= SG_LIST_COUNT) return sg_fail(SG_ERR_INVALID, "there is no list %d", (int)list);
    const sg_listing *listing = &model->lists[list];
    for (*index = 0; *index < listing->count; ++*index)
        if (strcmp(listing->at[*index].name, name) == 0) return NULL;
    if (model->source->dialect->first_output_suffix) {
        int32_t entry;
        sg_error *absent = sg_graph_find_entry(model->source, name, &entry);
        if (sg_error_code(absent) == SG_ERR_MEMORY) return absent;
        if (!absent && find_source_entry(model, listing, entry, index)) return NULL;
        sg_error_free(absent);
    }
    sg_nearest nearest = {name};
    for (size_t i = 0; i < listing->count; i++) sg_nearest_offer(&nearest, listing->at[i].name);
    sg_text known = {0};
    sg_listing_describe(listing, &known);
    sg_error *error = sg_fail(SG_ERR_INVALID, "the model has no %s named '%s'; it has %s%s", nouns[list],
                              name, sg_text_chars(&known), sg_nearest_hint(&nearest).chars);
    sg_text_release(&known);
    return error;
}

const sg_tensor *sg_model_parameter(const sg_model *model, size_t index) {
    const sg_listing *parameters = &model->lists[SG_LIST_PARAMETERS];
    if (index >= parameters->count) return NULL;
    const sg_bound_parameter *bound = sg_model_bound(model, parameters->at[index].entry);
    const sg_tensor *tensor = bound->is_stand_in ? NULL : bound->tensor;
    sg_error *damage = tensor ? sg_compiled_check_parameter(model->compiled, tensor->data) : NULL;
    if (tensor && !damage) damage = sg_original_keep(tensor->original);
    if (damage) tensor = NULL;
    sg_error_free(damage);
    return tensor ? sg_tensor_by_rows(tensor) : NULL;
}

const sg_port_info *sg_model_port(const sg_model *model, size_t index) {
    return index < model->source->port_count ? &model->source->ports[index] : NULL;
}

const sg_property *sg_model_property(const sg_model *model, size_t index) {
    return index < model->source->property_count ? &model->source->properties[index] : NULL;
}

size_t sg_model_note_count(const sg_model *model) {
    size_t count = model->notes.count;
    while (sg_model_note(model, count)) count++;
    return count;
}

const char *sg_model_note(const sg_model *model, size_t index) {
    return index < model->notes.count ? model->notes.at[index]
                                      : sg_compiled_note(model->compiled, index - model->notes.count);
}

size_t sg_model_unsupported_count(const sg_model *model) {
    return model->unsupported.count;
}

const char *sg_model_unsupported(const sg_model *model, size_t index) {
    return index < model->unsupported.count ? model->unsupported.at[index] : NULL;
}

size_t sg_model_node_count(const sg_model *model) {
    return (size_t)model->graph->node_count;
}

static const sg_graph_node *node_at(const sg_model *model, size_t node) {
    static const sg_graph_node past_the_end;
    return node < sg_model_node_count(model) ? &model->graph->nodes[node] : &past_the_end;
}

const char *sg_model_node_name(const sg_model *model, size_t node) {
    return node_at(model, node)->name;
}

const char *sg_model_node_operator(const sg_model *model, size_t node) {
    return node_at(model, node)->op_name;
}

bool sg_model_node_is_constant(const sg_model *model, size_t node) {
    return node_at(model, node)->value != NULL;
}

size_t sg_model_node_outputs(const sg_model *model, size_t node, size_t *first_entry) {
    *first_entry = (size_t)node_at(model, node)->first_entry;
    return sg_graph_node_is(node_at(model, node), SG_OP_EFFECT) ? 0
                                                                : (size_t)node_at(model, node)->output_count;
}

size_t sg_model_node_input_count(const sg_model *model, size_t node) {
    return (size_t)node_at(model, node)->input_count;
}

size_t sg_model_node_input(const sg_model *model, size_t node, size_t index) {
    if (index >= sg_model_node_input_count(model, node)) return SIZE_MAX;
    return (size_t)node_at(model, node)->inputs[index];
}

size_t sg_model_node_control_count(const sg_model *model, size_t node) {
    return (size_t)node_at(model, node)->control_count;
}

size_t sg_model_node_control(const sg_model *model, size_t node, size_t index) {
    if (index >= sg_model_node_control_count(model, node)) return SIZE_MAX;
    return (size_t)node_at(model, node)->controls[index];
}

sg_error *sg_options_read(const void *given, void *options, size_t size) {
    memset(options, 0, size);
    if (!given) return NULL;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size)
        return sg_fail(SG_ERR_INVALID, "an option struct's `size` must be set to its sizeof");
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return sg_fail(SG_ERR_UNSUPPORTED, "an option is set that symgraph %s does not have", SG_VERSION);
    memcpy(options, given, given_size < size ? given_size : size);
    return NULL;
}
