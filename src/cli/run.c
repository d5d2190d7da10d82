#include <stdlib.h>
#include <string.h>

#include "compare.h"
#include "job.h"
#include "ranking.h"

enum { VALUES_SHOWN = 10, DEFAULT_TOP = 5 };

typedef struct results {
    size_t count;
    const sg_tensor **tensors;
    char **file_names; /* distinct, unlike the outputs' own */
    deviation *deviations;
} results;

static bool is_taken(const char *name, const sg_model *model, const results *r, size_t before,
                     bool by_output) {
    for (size_t i = 0; i < r->count; i++) {
        if (i < before && strcmp(r->file_names[i], name) == 0) return true;
        if (by_output && strcmp(sg_model_name(model, SG_LIST_OUTPUTS, i), name) == 0) return true;
    }
    return false;
}

static results collect_results(const sg_model *model, const sg_session *session) {
    size_t count = sg_model_count(model, SG_LIST_OUTPUTS);
    results r = {count, allocate(count, sizeof *r.tensors), allocate(count, sizeof *r.file_names),
                 allocate(count, sizeof *r.deviations)};
    for (size_t i = 0; i < count; i++) {
        const char *name = sg_model_name(model, SG_LIST_OUTPUTS, i);
        char *distinct = format_text("%s", name);
        for (int suffix = 1; is_taken(distinct, model, &r, i, suffix > 1); suffix++) {
            free(distinct);
            distinct = format_text("%s_%d", name, suffix);
        }
        r.tensors[i] = sg_session_output(session, i);
        r.file_names[i] = distinct;
    }
    return r;
}

static void release_results(results *r) {
    for (size_t i = 0; i < r->count; i++) free(r->file_names[i]);
    free(r->file_names);
    free(r->tensors);
    free(r->deviations);
}

static int top_count(const arguments *args) {
    return args->top || !args->labels ? args->top : DEFAULT_TOP;
}

static void write_json(const job *j, const results *r, const label_list *labels) {
    json_writer json = {stdout};
    json_open(&json, NULL, '{');
    json_open(&json, "outputs", '[');
    for (size_t i = 0; i < r->count; i++) {
        sg_fact fact = fact_of(sg_model_name(j->model, SG_LIST_OUTPUTS, i), r->tensors[i]);
        json_open(&json, NULL, '{');
        json_fact(&json, &fact);
        if (r->deviations[i].compared) {
            json_real(&json, "relative_l2", r->deviations[i].relative_l2);
            json_real(&json, "largest_difference", r->deviations[i].largest);
        }
        if (top_count(j->args)) show_ranking(r->tensors[i], top_count(j->args), labels, &json);
        json_elements(&json, "data", r->tensors[i]);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static void print_results(const job *j, const results *r, const label_list *labels) {
    for (size_t i = 0; i < r->count; i++) {
        const sg_tensor *tensor = r->tensors[i];
        int64_t count = sg_tensor_count(tensor);
        print_text(stdout, sg_model_name(j->model, SG_LIST_OUTPUTS, i), 0);
        printf(": %s %s\n", sg_dtype_name(sg_tensor_dtype(tensor)),
               describe_shape(sg_tensor_rank(tensor), sg_tensor_dims(tensor)).chars);
        if (top_count(j->args)) {
            show_ranking(tensor, top_count(j->args), labels, NULL);
        } else if (count) {
            for (int64_t at = 0; at < count && at < VALUES_SHOWN; at++)
                printf("  %.6g", sg_tensor_get(tensor, at));
            puts(count > VALUES_SHOWN ? "  ..." : "");
        }
    }
}

static bool hand_over(const job *j, const sg_session *session, const sg_tensor_file *expected,
                      const label_list *labels) {
    const arguments *args = j->args;
    results r = collect_results(j->model, session);
    const char *const *names = (const char *const *)r.file_names;
    bool saved = !args->save || check(sg_tensor_file_write(args->save, names, r.tensors, r.count));
    bool matches =
        !expected || compare_outputs(names, r.tensors, r.count, expected, args->tolerance, r.deviations);
    if (saved) (args->json ? write_json : print_results)(j, &r, labels);
    release_results(&r);
    return saved && (matches || fail("the outputs differ from %s", args->expect));
}

bool command_run(const arguments *args) {
    job j;
    sg_session *session = NULL;
    sg_tensor_file *expected = NULL;
    label_list labels = {0};
    bool ok = open_job(&j, args, true) &&
              (!args->expect || check(sg_tensor_file_read(args->expect, &expected))) &&
              (!args->labels || read_labels(args->labels, &labels)) && open_session(&j, &session) &&
              gather_inputs(&j, args->random_inputs) &&
              check(sg_session_run(session, j.inputs, j.input_count, NULL, 0, NULL)) &&
              hand_over(&j, session, expected, &labels);
    release_labels(&labels);
    sg_tensor_file_free(expected);
    sg_session_free(session);
    close_job(&j);
    return ok;
}
