/* What readers use while they build a parsed graph. */
#include "graph/parsed.h"

#include <string.h>

sg_error *sg_graph_check_size(int64_t node_count) {
    if (node_count <= SG_MAX_NODES) return NULL;
    return sg_fail(SG_ERR_LIMIT, "%lld nodes pass the limit of %d", (long long)node_count, SG_MAX_NODES);
}

sg_error *sg_graph_adopt_tensor(sg_graph *graph, sg_tensor *tensor) {
    if (!SG_RESERVE(graph->tensors, graph->tensor_capacity, graph->tensor_count + 1)) {
        sg_tensor_free(tensor);
        return sg_out_of_memory();
    }
    graph->tensors[graph->tensor_count++] = tensor;
    return NULL;
}

sg_error *sg_graph_defer_error(sg_error *error, sg_graph_node *node, sg_arena *arena) {
    error = sg_graph_node_context(error, node);
    if (!error || sg_error_code(error) == SG_ERR_MEMORY) return error;
    if (!node->fault) {
        sg_node_fault fault = {sg_error_code(error), sg_arena_string(arena, sg_error_message(error))};
        if (fault.message) node->fault = sg_arena_copy(arena, &fault, 1, sizeof fault);
    }
    sg_error_free(error);
    return node->fault ? NULL : sg_out_of_memory();
}

sg_error *sg_index_operators(sg_op_families families, int version, sg_names *operators) {
    for (; families && *families; families++) {
        for (const sg_op *op = *families; op->name; op++) {
            if ((op->first_version && version < op->first_version) ||
                (op->last_version && version > op->last_version))
                continue;
            SG_TRY(sg_names_add(operators, op->name, strlen(op->name), op));
            for (const char *alias = op->aliases; alias && *alias; alias += strspn(alias, " ")) {
                size_t length = strcspn(alias, " ");
                SG_TRY(sg_names_add(operators, alias, length, op));
                alias += length;
            }
        }
    }
    return NULL;
}
