#include "job.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static given_input *add_given(job *j, const char *name, const sg_tensor *tensor) {
    j->given = reallocate(j->given, j->given_count + 1, sizeof *j->given);
    j->given[j->given_count] = (given_input){name ? format_text("%s", name) : NULL, tensor};
    return &j->given[j->given_count++];
}

static bool take_from_file(job *j, const char *name, const char *path, const sg_tensor_file *file) {
    size_t count = sg_tensor_file_count(file), before = j->given_count;
    const char *first = count ? sg_tensor_file_name(file, 0) : "";
    if (count == 1 && (name || !*first || strcmp(first, "arr_0") == 0)) {
        add_given(j, name, sg_tensor_file_tensor(file, 0));
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        const char *member = sg_tensor_file_name(file, i);
        if (!name || strcmp(name, member) == 0) add_given(j, member, sg_tensor_file_tensor(file, i));
    }
    return j->given_count > before || fail("%s holds no array for the input %s", path, name ? name : "");
}

static bool read_source(job *j, const char *name, const char *path, sg_tensor_file **file) {
    if (strcmp(path, "zeros") == 0) {
        add_given(j, name ? name : "*", NULL);
        return true;
    }
    if (!is_json_tensor(path))
        return check(sg_tensor_file_read(path, file)) && take_from_file(j, name, path, *file);
    json_file *json = open_json_file(path);
    if (json) add_given(j, name, NULL)->json = json;
    return json;
}

static bool read_input(job *j, const char *option, sg_tensor_file **file) {
    const char *equals = access(option, F_OK) == 0 ? NULL : strchr(option, '=');
    char *name = equals ? format_text("%.*s", (int)(equals - option), option) : NULL;
    bool ok = read_source(j, name, equals ? equals + 1 : option, file);
    free(name);
    return ok;
}

static bool is_zeros(const given_input *given) {
    return !given->tensor && !given->json;
}

static sg_fact given_fact(const char *name, const given_input *given) {
    if (given->tensor) return fact_of(name, given->tensor);
    return (sg_fact){name, SG_DTYPE_UNKNOWN, given->json->shape.rank, given->json->shape.dims};
}

/* A lone star fills what is left, and makes no input of a parameter. */
static bool is_catch_all(const given_input *given) {
    return is_zeros(given) && strcmp(given->name, "*") == 0;
}

static sg_error *load(job *j, bool will_run, bool use_file_dtypes) {
    const arguments *args = j->args;
    sg_fact *facts = allocate(args->shapes.count + j->given_count + args->dtypes.count, sizeof *facts);
    const char **names = allocate(args->input_roles.count + j->given_count, sizeof *names);
    sg_load_options options = {.size = sizeof options,
                               .params_path = args->params,
                               .outputs = args->outputs.at,
                               .output_count = args->outputs.count,
                               .inputs = names,
                               .parameters = args->parameter_roles.at,
                               .parameter_count = args->parameter_roles.count,
                               .facts = facts,
                               .weights_seed = args->weights_seed,
                               .random_weights = args->random_weights && will_run,
                               .pooling_rounds_up = args->pooling_rounds_up,
                               .copy_file = args->copy_file};
    /* A later fact replaces an earlier one. */
    for (size_t i = 0; i < args->shapes.count; i++) facts[options.fact_count++] = args->shapes.at[i];
    for (const given_input *given = j->given; given < j->given + j->given_count; given++) {
        if (given->name && !is_catch_all(given)) names[options.input_count++] = given->name;
        if (is_zeros(given)) continue;
        facts[options.fact_count] = given_fact(given->name, given);
        if (!use_file_dtypes) facts[options.fact_count].dtype = SG_DTYPE_UNKNOWN;
        options.fact_count++;
    }
    for (size_t i = 0; i < args->dtypes.count; i++) facts[options.fact_count++] = args->dtypes.at[i];
    for (size_t i = 0; i < args->input_roles.count; i++)
        names[options.input_count++] = args->input_roles.at[i];
    sg_error *error = sg_model_load(args->model, &options, &j->model);
    free(facts);
    free(names);
    return error;
}

/* A name that was left out is that of the only input, or the model would not have loaded. */
static const char *name_or_only(const job *j, const char *name) {
    return name ? name : sg_model_name(j->model, SG_LIST_INPUTS, 0);
}

static bool fits(const sg_fact *stated, const sg_fact *actual) {
    for (int i = 0; i < stated->rank && i < actual->rank; i++)
        if (stated->dims[i] != SG_UNKNOWN && stated->dims[i] != actual->dims[i]) return false;
    return stated->rank == actual->rank;
}

static bool check_stated_shapes(const job *j) {
    const fact_list *shapes = &j->args->shapes;
    for (const given_input *given = j->given; given < j->given + j->given_count; given++) {
        if (is_zeros(given)) continue;
        sg_fact actual = given_fact(name_or_only(j, given->name), given);
        for (const sg_fact *stated = shapes->at; stated < shapes->at + shapes->count; stated++)
            if (strcmp(name_or_only(j, stated->name), actual.name) == 0 && !fits(stated, &actual))
                return fail("input '%s' has the shape %s, but --shape says %s", actual.name,
                            describe_shape(actual.rank, actual.dims).chars,
                            describe_shape(stated->rank, stated->dims).chars);
    }
    return true;
}

static bool succeeds(sg_error *error) {
    bool ok = !error;
    sg_error_free(error);
    return ok;
}

/* NumPy saves float64 unless told otherwise, so this is the commonest conflict. Always returns false. */
static bool offer_conversions(job *j) {
    bool any_typed = false;
    for (size_t i = 0; i < j->given_count; i++) any_typed |= j->given[i].tensor != NULL;
    sg_model_free(j->model);
    j->model = NULL;
    if (!any_typed || !succeeds(load(j, false, false)) ||
        !succeeds(sg_model_infer(j->model, NULL, 0, &j->inference)))
        return false;
    for (size_t i = 0; i < sg_model_count(j->model, SG_LIST_INPUTS); i++) {
        sg_fact wanted = sg_inference_get(j->inference, SG_LIST_INPUTS, i);
        for (const given_input *given = j->given; given < j->given + j->given_count; given++)
            if (given->tensor && sg_tensor_dtype(given->tensor) != wanted.dtype &&
                strcmp(name_or_only(j, given->name), wanted.name) == 0)
                note("--dtype %s=%s would convert that input", wanted.name, sg_dtype_name(wanted.dtype));
    }
    return false;
}

/* A compiled file adds notes while it is in use. */
static void show_new_notes(job *j) {
    while (j->model && j->notes_shown < sg_model_note_count(j->model))
        note("%s", sg_model_note(j->model, j->notes_shown++));
}

bool open_job(job *j, const arguments *args, bool will_run) {
    *j = (job){.args = args, .given = allocate(0, sizeof *j->given)};
    j->files = allocate(args->inputs.count, sizeof *j->files);
    for (size_t i = 0; i < args->inputs.count; i++)
        if (!read_input(j, args->inputs.at[i], &j->files[i])) return false;
    if (!check(load(j, will_run, true))) return offer_conversions(j);
    show_new_notes(j);
    if (!check_stated_shapes(j)) return false;
    return check(sg_model_infer(j->model, NULL, 0, &j->inference)) || offer_conversions(j);
}

sg_session_options session_options_of(const arguments *args) {
    sg_session_options options = {.size = sizeof options,
                                  .device = args->device,
                                  .precision = args->precision,
                                  .threads = args->threads,
                                  .seed = args->seed,
                                  .disabled_passes = args->disabled_passes.at,
                                  .disabled_pass_count = args->disabled_passes.count,
                                  .strict_indices = args->strict_indices,
                                  .tune = args->tune};
    return options;
}

bool open_session(const job *j, sg_session **session) {
    sg_session_options options = session_options_of(j->args);
    if (!check(sg_session_create(j->model, &options, session))) return false;
    static size_t notes_shown; /* a command's sessions all have the same options */
    while (notes_shown < sg_session_note_count(*session))
        note("%s", sg_session_note(*session, notes_shown++));
    return true;
}

/* The last tensor of that name, or else a pattern of zeros that matches it. */
static const given_input *find_given(const job *j, const char *name) {
    const given_input *found = NULL;
    for (given_input *given = j->given; given < j->given + j->given_count; given++) {
        const char *pattern = name_or_only(j, given->name);
        if (strcmp(pattern, name) != 0 && (!is_zeros(given) || fnmatch(pattern, name, 0) != 0)) continue;
        given->used = true;
        if (!is_zeros(given) || !found) found = given;
    }
    return found;
}

static bool check_all_given(const job *j) {
    char *missing = NULL;
    for (size_t i = 0; i < j->input_count; i++) {
        const char *name = sg_model_name(j->model, SG_LIST_INPUTS, i);
        if (find_given(j, name)) continue;
        char *longer = missing ? format_text("%s, '%s'", missing, name) : format_text("'%s'", name);
        free(missing);
        missing = longer;
    }
    if (!missing) return true;
    fail("no value was given for the input %s: use --input NAME=FILE, or --random-inputs", missing);
    free(missing);
    return false;
}

static bool gather_input(job *j, size_t index) {
    sg_fact fact = sg_inference_get(j->inference, SG_LIST_INPUTS, index);
    const given_input *given = find_given(j, fact.name);
    sg_tensor **made = &j->made_inputs[index];
    bool ok = true;
    if (!given)
        ok = check(sg_inference_random_input(j->inference, index, j->args->seed, made));
    else if (given->json)
        ok = read_json_tensor(given->json, fact.name, fact.dtype, made);
    else if (!given->tensor)
        ok = check(sg_tensor_create(fact.dtype, fact.rank, fact.dims, made));
    else if (sg_tensor_dtype(given->tensor) != fact.dtype)
        ok = convert_tensor(fact.name, given->tensor, fact.dtype, made);
    j->inputs[index] = *made || !given ? *made : given->tensor;
    return ok;
}

bool gather_inputs(job *j, bool make_up_missing) {
    j->input_count = sg_model_count(j->model, SG_LIST_INPUTS);
    j->inputs = allocate(j->input_count, sizeof *j->inputs);
    j->made_inputs = allocate(j->input_count, sizeof *j->made_inputs);
    if (!make_up_missing && !check_all_given(j)) return false;
    if (!check(sg_inference_check_complete(j->inference))) return false;
    for (size_t i = 0; i < j->input_count; i++)
        if (!gather_input(j, i)) return false;
    for (const given_input *given = j->given; given < j->given + j->given_count; given++)
        if (!given->used) note("the outputs do not need the input '%s'", name_or_only(j, given->name));
    return true;
}

void close_job(job *j) {
    show_new_notes(j);
    for (size_t i = 0; i < j->input_count; i++) sg_tensor_free(j->made_inputs[i]);
    for (size_t i = 0; i < j->given_count; i++) {
        free(j->given[i].name);
        close_json_file(j->given[i].json);
    }
    for (size_t i = 0; i < j->args->inputs.count; i++) sg_tensor_file_free(j->files[i]);
    sg_inference_free(j->inference);
    sg_model_free(j->model);
    free(j->inputs);
    free(j->made_inputs);
    free(j->given);
    free(j->files);
}
