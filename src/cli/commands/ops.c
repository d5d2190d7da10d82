#include <string.h>

#include "cli/commands/commands.h"
#include "formats/json/writer.h"

typedef struct ops_options {
    command_line line;
    bool all, json;
} ops_options;

#define AT(field) offsetof(ops_options, field)

/* clang-format off */
static const option_spec option_table[] = {
    {"all", NULL, NULL, AT(all), "with attributes, and differences from the source"},
    {"json", NULL, NULL, AT(json), "print one JSON object"},
    {NULL},
};
/* clang-format on */

/* Walks the dialects in alphabetical order, starting from "". NULL after the last. */
static const char *next_dialect(const sg_operators *operators, const char *after) {
    const char *next = NULL;
    const sg_operator_info *op;
    for (size_t i = 0; (op = sg_operators_get(operators, i)); i++)
        if (strcmp(op->dialect, after) > 0 && (!next || strcmp(op->dialect, next) < 0)) next = op->dialect;
    return next;
}

static void write_names(json_writer *json, const sg_operators *operators, const char *dialect) {
    const sg_operator_info *op;
    json_open(json, dialect, '[');
    for (size_t i = 0; (op = sg_operators_get(operators, i)); i++) {
        if (strcmp(op->dialect, dialect) != 0) continue;
        json_string(json, NULL, op->name);
        for (size_t a = 0; a < op->alias_count; a++) json_string(json, NULL, op->aliases[a]);
    }
    json_close(json, ']');
}

static void write_details(json_writer *json, const sg_operator_info *op) {
    json_open(json, NULL, '{');
    json_string(json, "dialect", op->dialect);
    json_string(json, "name", op->name);
    json_open(json, "aliases", '[');
    for (size_t a = 0; a < op->alias_count; a++) json_string(json, NULL, op->aliases[a]);
    json_close(json, ']');
    json_open(json, "attributes", '[');
    for (size_t a = 0; a < op->attribute_count; a++) {
        json_open(json, NULL, '{');
        json_string(json, "name", op->attributes[a]->name);
        json_string(json, "type", op->attributes[a]->type);
        json_string(json, "default", op->attributes[a]->fallback);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_string(json, "differences", op->differences);
    json_close(json, '}');
}

static void write_json(const sg_operators *operators, bool all) {
    json_writer json = {stdout};
    json_open(&json, NULL, '{');
    for (const char *dialect = ""; (dialect = next_dialect(operators, dialect));)
        write_names(&json, operators, dialect);
    if (all) {
        json_open(&json, "operators", '[');
        for (size_t i = 0; i < sg_operators_count(operators); i++)
            write_details(&json, sg_operators_get(operators, i));
        json_close(&json, ']');
    }
    json_close(&json, '}');
}

static void print_operator(const sg_operator_info *op, bool all) {
    fputs(op->name, stdout);
    for (size_t a = 0; a < op->alias_count; a++) printf("%s%s", a ? ", " : " (also ", op->aliases[a]);
    puts(op->alias_count ? ")" : "");
    for (size_t a = 0; all && a < op->attribute_count; a++) {
        const sg_attribute_info *attribute = op->attributes[a];
        const char *fallback = attribute->fallback;
        printf("    %s: %s%s%s\n", attribute->name, attribute->type, fallback && *fallback ? " = " : "",
               fallback ? fallback : ", required");
    }
    if (all && op->differences) printf("    Differences: %s\n", op->differences);
}

static void print_operators(const sg_operators *operators, bool all) {
    const sg_operator_info *op;
    for (const char *last = "", *dialect; (dialect = next_dialect(operators, last)); last = dialect) {
        printf("%s%s:\n", *last ? "\n" : "", dialect);
        for (size_t i = 0; (op = sg_operators_get(operators, i)); i++)
            if (strcmp(op->dialect, dialect) == 0) print_operator(op, all);
    }
}

static bool ops_main(const void *parsed) {
    const ops_options *options = parsed;
    sg_operators *operators;
    if (!check(sg_operators_list(&operators))) return false;
    (options->json ? write_json : print_operators)(operators, options->all);
    sg_operators_free(operators);
    return true;
}

const command ops_command = {
    .name = "ops",
    .operands = "",
    .summary = "list the operators that symgraph runs",
    .details = "",
    .examples = "  symgraph ops\n  symgraph ops --all --json\n",
    .tables = {option_table},
    .size = sizeof(ops_options),
    .run = ops_main,
};
