/* Copies the part of a graph that some entries need. */
#include <stdlib.h>

#include "graph/parsed.h"

/* `number` holds 1 + each needed node's new number, and 0 for the others. */
static int32_t new_entry(const sg_graph *graph, const int32_t *number, const sg_graph *selected,
                         int32_t entry) {
    int32_t node = graph->entry_node[entry];
    return selected->nodes[number[node] - 1].first_entry + entry - graph->nodes[node].first_entry;
}

static sg_error *mark_needed(const sg_graph *graph, const int32_t *heads, int32_t head_count, int32_t *needed,
                             int32_t *count) {
    for (int32_t i = 0; i < head_count; i++) {
        if (heads[i] < 0 || heads[i] >= graph->entry_count)
            return sg_fail(SG_ERR_INVALID, "the graph has no entry %d", heads[i]);
        needed[graph->entry_node[heads[i]]] = 1;
    }
    const sg_node_fault *first_fault = NULL;
    for (int32_t n = graph->node_count - 1; n >= 0; n--) {
        const sg_graph_node *node = &graph->nodes[n];
        if (!needed[n]) continue;
        if (node->fault) first_fault = node->fault;
        ++*count;
        for (int32_t i = 0; i < node->input_count; i++) needed[graph->entry_node[node->inputs[i]]] = 1;
        for (int32_t i = 0; i < node->control_count; i++) needed[node->controls[i]] = 1;
    }
    if (!first_fault) return NULL;
    sg_error *error = sg_fail(first_fault->code, "%s", first_fault->message);
    return graph->file_name ? sg_error_context(error, "%s", graph->file_name) : error;
}

static sg_error *copy_needed(const sg_graph *graph, const int32_t *heads, int32_t *number,
                             sg_graph *selected) {
    int32_t count = 0;
    SG_TRY(mark_needed(graph, heads, selected->head_count, number, &count));
    selected->nodes = SG_NEW(&selected->arena, sg_graph_node, count);
    selected->heads = SG_NEW(&selected->arena, int32_t, selected->head_count);
    if (!selected->nodes || !selected->heads) return sg_out_of_memory();
    for (int32_t n = 0; n < graph->node_count; n++) {
        if (!number[n]) continue;
        sg_graph_node node = graph->nodes[n];
        int32_t *inputs = SG_NEW(&selected->arena, int32_t, node.input_count);
        int32_t *controls = SG_NEW(&selected->arena, int32_t, node.control_count);
        if (!inputs || !controls) return sg_out_of_memory();
        for (int32_t i = 0; i < node.input_count; i++)
            inputs[i] = new_entry(graph, number, selected, node.inputs[i]);
        for (int32_t i = 0; i < node.control_count; i++) controls[i] = number[node.controls[i]] - 1;
        node.inputs = inputs;
        node.controls = controls;
        node.first_entry = selected->entry_count;
        selected->entry_count += node.output_count;
        selected->nodes[selected->node_count++] = node;
        number[n] = selected->node_count;
    }
    for (int32_t i = 0; i < selected->head_count; i++)
        selected->heads[i] = new_entry(graph, number, selected, heads[i]);
    return sg_graph_index_entries(selected, &selected->arena);
}

sg_error *sg_graph_select(const sg_graph *graph, const int32_t *heads, int32_t head_count,
                          sg_graph **selected) {
    int32_t *number = calloc((size_t)graph->node_count + 1, sizeof *number);
    sg_graph *made = calloc(1, sizeof *made);
    if (made)
        *made = (sg_graph){.dialect = graph->dialect,
                           .head_count = head_count,
                           .version = graph->version,
                           .numpy_shapes = graph->numpy_shapes};
    sg_error *error = number && made ? copy_needed(graph, heads, number, made) : sg_out_of_memory();
    free(number);
    if (error) sg_graph_free(made);
    *selected = error ? NULL : made;
    return error;
}
