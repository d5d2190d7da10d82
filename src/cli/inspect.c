#include <string.h>

#include "job.h"
#include "json/writer.h"

static void write_facts(json_writer *json, const char *key, const job *j, sg_list list, size_t first,
                        size_t count) {
    json_open(json, key, '[');
    for (size_t i = first; i < first + count; i++) {
        sg_fact fact = sg_inference_get(j->inference, list, i);
        json_open(json, NULL, '{');
        json_fact(json, &fact);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_nodes(json_writer *json, const job *j) {
    json_open(json, "nodes", '[');
    for (size_t n = 0; n < sg_model_node_count(j->model); n++) {
        const char *op = sg_model_node_operator(j->model, n);
        size_t first, count = sg_model_node_outputs(j->model, n, &first);
        json_open(json, NULL, '{');
        json_string(json, "name", sg_model_node_name(j->model, n));
        json_string(json, "op", op ? op : "null");
        write_facts(json, "outputs", j, SG_LIST_ENTRIES, first, count);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_json(const job *j) {
    json_writer json = {stdout};
    json_open(&json, NULL, '{');
    json_bool(&json, "complete", sg_inference_complete(j->inference));
    write_facts(&json, "inputs", j, SG_LIST_INPUTS, 0, sg_model_count(j->model, SG_LIST_INPUTS));
    write_facts(&json, "parameters", j, SG_LIST_PARAMETERS, 0, sg_model_count(j->model, SG_LIST_PARAMETERS));
    write_facts(&json, "outputs", j, SG_LIST_OUTPUTS, 0, sg_model_count(j->model, SG_LIST_OUTPUTS));
    json_open(&json, "unsupported", '[');
    for (size_t i = 0; i < sg_model_unsupported_count(j->model); i++)
        json_string(&json, NULL, sg_model_unsupported(j->model, i));
    json_close(&json, ']');
    if (j->args->all) write_nodes(&json, j);
    json_close(&json, '}');
}

static int name_width(const job *j, sg_list list) {
    size_t width = 0;
    for (size_t i = 0; i < sg_model_count(j->model, list); i++) {
        size_t length = strlen(sg_model_name(j->model, list, i));
        if (width < length && length <= 80) width = length;
    }
    return (int)width;
}

static void print_row(const sg_fact *fact, int width, const char *op) {
    fputs("  ", stdout);
    print_text(stdout, fact->name, width);
    fputs("  ", stdout);
    if (op) print_text(stdout, op, 28);
    printf("%-9s%s\n", fact->dtype == SG_DTYPE_UNKNOWN ? "?" : sg_dtype_name(fact->dtype),
           describe_shape(fact->rank, fact->dims).chars);
}

static void print_list(const job *j, const char *title, sg_list list) {
    int width = name_width(j, list);
    printf("%s:\n", title);
    for (size_t i = 0; i < sg_model_count(j->model, list); i++) {
        sg_fact fact = sg_inference_get(j->inference, list, i);
        print_row(&fact, width, NULL);
    }
}

static void print_nodes(const job *j) {
    int width = name_width(j, SG_LIST_ENTRIES);
    puts("Nodes:");
    for (size_t n = 0; n < sg_model_node_count(j->model); n++) {
        const char *op = sg_model_node_operator(j->model, n);
        size_t first, count = sg_model_node_outputs(j->model, n, &first);
        for (size_t i = first; i < first + count; i++) {
            sg_fact fact = sg_inference_get(j->inference, SG_LIST_ENTRIES, i);
            print_row(&fact, width, op ? op : "");
        }
    }
}

static void print_parameter_summary(const job *j) {
    size_t count = sg_model_count(j->model, SG_LIST_PARAMETERS);
    double values = 0;
    bool known = true;
    for (size_t i = 0; i < count; i++) {
        sg_fact fact = sg_inference_get(j->inference, SG_LIST_PARAMETERS, i);
        double size = 1;
        for (int axis = 0; axis < fact.rank; axis++) {
            known &= fact.dims[axis] != SG_UNKNOWN;
            size *= (double)fact.dims[axis];
        }
        known &= fact.rank != SG_UNKNOWN;
        values += size;
    }
    printf("Parameters: %zu", count);
    if (count && known) printf(", with %.0f values", values);
    puts(count && !sg_model_parameter(j->model, 0) ? " (no weights were found)" : "");
}

static void print_report(const job *j) {
    size_t unsupported = sg_model_unsupported_count(j->model);
    if (j->args->all) print_nodes(j);
    print_list(j, "Inputs", SG_LIST_INPUTS);
    print_list(j, "Outputs", SG_LIST_OUTPUTS);
    print_parameter_summary(j);
    for (size_t i = 0; i < unsupported; i++) {
        fputs(i ? ", " : "Unsupported operators: ", stdout);
        print_text(stdout, sg_model_unsupported(j->model, i), 0);
    }
    if (unsupported) putchar('\n');
    sg_error *incomplete = unsupported ? NULL : sg_inference_check_complete(j->inference);
    fflush(stdout);
    if (incomplete) note("%s", sg_error_message(incomplete));
    sg_error_free(incomplete);
}

bool command_inspect(const arguments *args) {
    job j;
    bool ok = open_job(&j, args, false);
    if (ok) (args->json ? write_json : print_report)(&j);
    close_job(&j);
    return ok;
}
