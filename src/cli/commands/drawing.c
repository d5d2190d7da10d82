/* --dot. Nodes go by number, so text from the model stands only inside labels. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/layers.h"
#include "cli/outputs/output_file.h"

enum { LONGEST_LABEL = 120 };

static void put_label_text(FILE *stream, const char *text) {
    size_t length = strnlen(text, LONGEST_LABEL);
    char *shown = escape_bytes(text, length);
    for (const char *c = shown; *c; c++) {
        if (*c == '"' || *c == '\\') putc('\\', stream);
        putc(*c, stream);
        if (*c == '&') fputs("amp;", stream); /* Graphviz reads HTML's entities in any label */
    }
    if (text[length]) fputs("...", stream);
    free(shown);
}

/* Variables, layers that hold parameters, other nodes, and nodes that only have an effect. */
static const char *style_of(const layer *l) {
    if (!l->op)
        return l->is_parameter ? "shape=note, fillcolor=\"#f0f0f0\"" : "shape=ellipse, fillcolor=\"#c7e9c0\"";
    if (!l->output_count) return "fillcolor=\"#fdd0a2\"";
    return l->parameters != 0 ? "fillcolor=\"#c6dbef\"" : "fillcolor=white";
}

static void put_node(FILE *stream, size_t number, const layer *l) {
    fprintf(stream, "  n%zu [%s, label=\"", number, style_of(l));
    put_label_text(stream, l->name);
    if (l->op) fputs("\\n", stream);
    if (l->op) put_label_text(stream, l->op);
    if (l->parameters > 0) fprintf(stream, "\\n%s parameters", describe_count(l->parameters).chars);
    fputs("\"];\n", stream);
}

static void put_shape(FILE *stream, sg_fact fact) {
    fprintf(stream, " [label=\" %s\"];\n",
            fact.rank == SG_UNKNOWN ? "" : describe_shape(fact.rank, fact.dims).chars);
}

/* Whatever has a control edge is drawn, parameters too. */
static bool *choose_nodes(const layer_list *layers) {
    const sg_model *model = layers->job->model;
    bool *drawn = allocate(layers->count, sizeof *drawn);
    for (size_t n = 0; n < layers->count; n++) {
        drawn[n] = is_shown(layers, &layers->at[n]);
        for (size_t i = 0; i < sg_model_node_control_count(model, n); i++)
            drawn[n] = drawn[sg_model_node_control(model, n, i)] = true;
    }
    return drawn;
}

static void put_edges(FILE *stream, const layer_list *layers, size_t to, const bool *drawn) {
    const job *j = layers->job;
    for (size_t i = 0; i < sg_model_node_input_count(j->model, to); i++) {
        size_t entry = sg_model_node_input(j->model, to, i), from = layers->node_of[entry];
        if (!drawn[from]) continue;
        fprintf(stream, "  n%zu -> n%zu", from, to);
        put_shape(stream, sg_inference_get(j->inference, SG_LIST_ENTRIES, entry));
    }
    for (size_t i = 0; i < sg_model_node_control_count(j->model, to); i++)
        fprintf(stream, "  n%zu -> n%zu [style=dashed, minlen=2, color=\"#d94801\"];\n",
                sg_model_node_control(j->model, to, i), to);
}

static void put_outputs(FILE *stream, const layer_list *layers, const bool *drawn) {
    const job *j = layers->job;
    for (size_t o = 0; o < sg_model_count(j->model, SG_LIST_OUTPUTS); o++) {
        sg_fact output = sg_inference_get(j->inference, SG_LIST_OUTPUTS, o);
        size_t from = layers->node_of[sg_model_entry(j->model, SG_LIST_OUTPUTS, o)];
        fprintf(stream, "  out%zu [shape=ellipse, fillcolor=\"#fff2b3\", label=\"", o);
        put_label_text(stream, output.name);
        fputs("\"];\n", stream);
        if (!drawn[from]) continue;
        fprintf(stream, "  n%zu -> out%zu", from, o);
        put_shape(stream, output);
    }
}

bool save_drawing(const layer_list *layers, const char *path) {
    output_file file;
    if (!open_output(&file, path)) return false;
    bool *drawn = choose_nodes(layers);
    fputs("digraph model {\n"
          "  ranksep=0.3;\n"
          "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
          "  edge [fontname=Helvetica, fontsize=9];\n",
          file.stream);
    for (size_t n = 0; n < layers->count; n++) {
        if (!drawn[n]) continue;
        put_node(file.stream, n, &layers->at[n]);
        put_edges(file.stream, layers, n, drawn);
    }
    put_outputs(file.stream, layers, drawn);
    fputs("}\n", file.stream);
    free(drawn);
    return close_output(&file, true);
}
