/* The solver stops at its first conflict. Solving again without the weights gives the shapes that the graph
 * wants, and so every parameter that differs. */
#include "model/misfits.h"

enum { MOST_NOTED = 8 };

typedef struct findings {
    sg_text names;
    size_t count;
} findings;

static const sg_tensor *stored_value(const sg_model *model, size_t parameter) {
    return sg_model_bound(model, model->lists[SG_LIST_PARAMETERS].at[parameter].entry)->tensor;
}

static bool agrees(const sg_shape *stored, const sg_shape *wanted) {
    if (wanted->rank == SG_UNKNOWN) return true;
    for (int i = 0; i < stored->rank && i < wanted->rank; i++)
        if (wanted->dim[i] != SG_UNKNOWN && wanted->dim[i] != stored->dim[i]) return false;
    return stored->rank == wanted->rank;
}

static sg_error *solve_without_weights(const sg_model *model, const sg_statement *const *stated,
                                       sg_solver *solver) {
    for (int32_t entry = 0; stated && entry < model->graph->entry_count; entry++) {
        if (!stated[entry]) continue;
        sg_type shape = {SG_DTYPE_UNKNOWN, stated[entry]->type.shape};
        SG_TRY(sg_solver_give(solver, entry, &shape, stated[entry]->origin, true));
    }
    return sg_solver_run(solver);
}

/* Finds nothing if the conflict does not lie with the weights. */
static findings find_misshapen(const sg_model *model, const sg_statement *const *stated) {
    findings found = {0};
    sg_solver *solver = NULL;
    sg_error *error = sg_solver_create(model->graph, &solver);
    if (!error) error = solve_without_weights(model, stated, solver);
    const sg_listing *parameters = &model->lists[SG_LIST_PARAMETERS];
    for (size_t i = 0; !error && i < parameters->count; i++) {
        const sg_tensor *stored = stored_value(model, i);
        const sg_shape *wanted = &sg_solver_type(solver, parameters->at[i].entry)->shape;
        if (stored && !agrees(&stored->type.shape, wanted))
            sg_text_add(&found.names, "%s'%s' is %s and not %s", found.count++ ? ", " : "",
                        parameters->at[i].name, sg_shape_text(&stored->type.shape).chars,
                        sg_shape_text(wanted).chars);
    }
    sg_error_free(error);
    sg_solver_free(solver);
    return found;
}

static void list_surplus(const sg_model *model, size_t most, sg_text *text) {
    for (size_t i = 0; i < model->surplus.count && i < most; i++)
        sg_text_add(text, "%s'%s'", i ? ", " : "", model->surplus.at[i]);
    if (model->surplus.count > most) sg_text_add(text, " and %zu more", model->surplus.count - most);
}

/* Releases both of its arguments. */
static sg_error *report(const sg_model *model, sg_text *text, findings *misshapen) {
    if (misshapen->count)
        sg_text_add(text, "; %zu misshapen in %s: %s", misshapen->count, model->weights_name,
                    sg_text_chars(&misshapen->names));
    if (model->surplus.count) sg_text_add(text, "; %zu surplus: ", model->surplus.count);
    list_surplus(model, SIZE_MAX, text);
    sg_error *error = text->failed || misshapen->names.failed ? sg_out_of_memory()
                                                              : sg_fail(SG_ERR_INVALID, "%s", text->chars);
    sg_text_release(text);
    sg_text_release(&misshapen->names);
    return error;
}

sg_error *sg_explain_conflict(const sg_model *model, const sg_statement *const *stated, sg_error *conflict) {
    if (sg_error_code(conflict) != SG_ERR_INVALID || !model->weights_name) return conflict;
    findings misshapen = find_misshapen(model, stated);
    if (!misshapen.count) return conflict;
    sg_text text = {0};
    sg_text_add(&text, "%s", sg_error_message(conflict));
    sg_error_free(conflict);
    return report(model, &text, &misshapen);
}

static sg_error *note_surplus(sg_model *model) {
    sg_text names = {0};
    list_surplus(model, MOST_NOTED, &names);
    sg_error *error = names.failed
                          ? sg_out_of_memory()
                          : SG_ADD_NOTE(model, "the graph has no use for %zu of the arrays in %s: %s",
                                        model->surplus.count, model->weights_name, names.chars);
    sg_text_release(&names);
    return error;
}

sg_error *sg_check_weights(sg_model *model, bool may_lack) {
    if (!model->weights_name) return NULL;
    const sg_listing *parameters = &model->lists[SG_LIST_PARAMETERS];
    size_t missing = 0;
    for (size_t i = 0; i < parameters->count; i++) missing += !stored_value(model, i);
    if (!missing || may_lack) return model->surplus.count ? note_surplus(model) : NULL;
    sg_text text = {0};
    sg_text_add(&text, "%s lacks %zu of the graph's %zu parameters: ", model->weights_name, missing,
                parameters->count);
    for (size_t i = 0; i < parameters->count; i++)
        if (!stored_value(model, i))
            sg_text_add(&text, "'%s'%s", parameters->at[i].name, --missing ? ", " : "");
    findings misshapen = find_misshapen(model, model->stated);
    return report(model, &text, &misshapen);
}
