#include <stdlib.h>
#include <string.h>

#include "checks.h"

sg_error *load_case(const recorded_case *c, bool with_weights, sg_model **model) {
    const char **inputs = must_allocate((size_t)c->variable_count, sizeof *inputs);
    sg_load_options options = {.size = sizeof options, .inputs = inputs};
    for (int i = 0; i < c->variable_count; i++)
        if (!c->variables[i].parameter) inputs[options.input_count++] = c->variables[i].name;
    const char **outputs = must_allocate((size_t)cJSON_GetArraySize(c->chosen_outputs), sizeof *outputs);
    options.outputs = outputs;
    for (const cJSON *name = c->chosen_outputs ? c->chosen_outputs->child : NULL; name; name = name->next)
        outputs[options.output_count++] = name->valuestring;
    size_t length = 0;
    char *weights = with_weights ? parameters_file(c, &length) : NULL;
    sg_error *error = sg_model_load_memory(c->graph, strlen(c->graph), weights, length, &options, model);
    free(weights);
    free(outputs);
    free(inputs);
    return error;
}

typedef enum {
    EQUAL,      /* as much is known as was recorded, no more and no less */
    CONSISTENT, /* what is known of the shape is as recorded */
} agreement;

static sg_error *compare(sg_fact found, const sg_type *expected, agreement how, bool with_dtype) {
    sg_shape shape = SG_UNKNOWN_SHAPE;
    if (found.rank != SG_UNKNOWN) SG_TRY(sg_shape_from_dims(found.rank, found.dims, &shape));
    bool lenient = how == CONSISTENT;
    bool agrees = shape.rank == expected->shape.rank || (lenient && shape.rank == SG_UNKNOWN);
    for (int i = 0; agrees && i < shape.rank; i++)
        agrees = shape.dim[i] == expected->shape.dim[i] || (lenient && shape.dim[i] == SG_UNKNOWN);
    if (!agrees)
        return sg_fail(SG_ERR_INTERNAL, "%s is inferred as %s, not %s", found.name,
                       sg_shape_text(&shape).chars, sg_shape_text(&expected->shape).chars);
    if (with_dtype && expected->dtype != SG_DTYPE_UNKNOWN && found.dtype != expected->dtype)
        return sg_fail(SG_ERR_INTERNAL, "%s is inferred as %s, not %s", found.name,
                       sg_dtype_name(found.dtype), sg_dtype_name(expected->dtype));
    return NULL;
}

typedef struct {
    const recorded_case *c;
    const sg_model *model;
    sg_type *given; /* of each variable */
} trial;

/* A variable that only a dropped head needs is not in the model. */
static bool find_variable(const trial *t, int variable, size_t *entry) {
    sg_error *missing = sg_model_find(t->model, SG_LIST_ENTRIES, t->c->variables[variable].name, entry);
    bool found = !missing;
    sg_error_free(missing);
    return found;
}

static void give_everything(const trial *t) {
    for (int i = 0; i < t->c->variable_count; i++) t->given[i] = t->c->variables[i].type;
}

static sg_error *infer(const trial *t, sg_inference **inference) {
    sg_fact *facts = must_allocate((size_t)t->c->variable_count, sizeof *facts);
    size_t count = 0, entry;
    for (int i = 0; i < t->c->variable_count; i++) {
        const sg_type *type = &t->given[i];
        if (find_variable(t, i, &entry))
            facts[count++] =
                (sg_fact){t->c->variables[i].name, type->dtype, type->shape.rank, type->shape.dim};
    }
    sg_error *error = sg_model_infer(t->model, facts, count, inference);
    free(facts);
    return error;
}

static sg_error *compare_outputs(const trial *t, const sg_inference *inference, agreement how,
                                 bool with_dtype) {
    size_t count = sg_model_count(t->model, SG_LIST_OUTPUTS);
    if (count != (size_t)t->c->output_count)
        return sg_fail(SG_ERR_INTERNAL, "there are %zu outputs, not %d", count, t->c->output_count);
    for (size_t i = 0; i < count; i++) {
        const recorded_tensor *expected = &t->c->outputs[i];
        sg_fact found = sg_inference_get(inference, SG_LIST_OUTPUTS, i);
        if (expected->name && strcmp(found.name, expected->name) != 0)
            return sg_fail(SG_ERR_INTERNAL, "an output is named %s, not %s", found.name, expected->name);
        SG_TRY(compare(found, &expected->type, how, with_dtype));
    }
    return NULL;
}

static sg_error *judge_partial(const trial *t, const sg_inference *inference) {
    size_t entry;
    for (int i = 0; i < t->c->variable_count; i++)
        if (t->c->variables[i].has_becomes && find_variable(t, i, &entry))
            SG_TRY(compare(sg_inference_get(inference, SG_LIST_ENTRIES, entry), &t->c->variables[i].becomes,
                           EQUAL, true));
    return compare_outputs(t, inference, EQUAL, true);
}

static sg_error *compare_all(const trial *t, const sg_inference *inference, agreement how) {
    size_t entry;
    for (int i = 0; i < t->c->variable_count; i++)
        if (find_variable(t, i, &entry))
            SG_TRY(compare(sg_inference_get(inference, SG_LIST_ENTRIES, entry), &t->c->variables[i].type, how,
                           how == EQUAL));
    /* Even a complete result leaves open the sizes that depend on data. */
    return compare_outputs(t, inference, CONSISTENT, how == EQUAL);
}

static sg_error *judge_complete(const trial *t, const sg_inference *inference) {
    SG_TRY(sg_inference_check_complete(inference));
    return compare_all(t, inference, EQUAL);
}

static sg_error *judge_consistent(const trial *t, const sg_inference *inference) {
    return compare_all(t, inference, CONSISTENT);
}

/* `judge` may be NULL. */
static sg_error *try_facts(const trial *t, sg_error *(*judge)(const trial *, const sg_inference *)) {
    sg_inference *inference;
    SG_TRY(infer(t, &inference));
    sg_error *error = judge ? judge(t, inference) : NULL;
    sg_inference_free(inference);
    give_everything(t);
    return error;
}

static sg_error *hide_each(const trial *t) {
    for (int i = 0; i < t->c->variable_count; i++) {
        const recorded_tensor *variable = &t->c->variables[i];
        for (int axis = -1; axis < variable->type.shape.rank && !variable->unusual; axis++) {
            if (axis < 0)
                t->given[i].shape = SG_UNKNOWN_SHAPE;
            else
                t->given[i].shape.dim[axis] = SG_UNKNOWN;
            sg_dims_string shown = sg_shape_text(&t->given[i].shape);
            SG_TRY(sg_error_context(try_facts(t, judge_consistent), "with %s as %s", variable->name,
                                    shown.chars));
        }
    }
    return NULL;
}

static sg_error *run_trials(const trial *t) {
    give_everything(t);
    if (t->c->error) return try_facts(t, NULL);
    if (!t->c->runs) return try_facts(t, judge_partial);
    SG_TRY(try_facts(t, judge_complete));
    for (int i = 0; i < t->c->variable_count; i++) {
        if (t->c->variables[i].infers_shape) t->given[i].shape = SG_UNKNOWN_SHAPE;
        if (t->c->variables[i].infers_dtype) t->given[i].dtype = SG_DTYPE_UNKNOWN;
    }
    SG_TRY(sg_error_context(try_facts(t, judge_complete), "without what must be inferred"));
    return hide_each(t);
}

sg_error *check_inference(const recorded_case *c) {
    sg_model *model;
    SG_TRY(load_case(c, false, &model));
    trial t = {c, model, must_allocate((size_t)c->variable_count, sizeof(sg_type))};
    sg_error *error = run_trials(&t);
    free(t.given);
    sg_model_free(model);
    return error;
}
