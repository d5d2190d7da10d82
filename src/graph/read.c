/* Finds the dialect that a file belongs to, and has it read the graph. */
#include <stdlib.h>

#include "base/text/thread_locale.h"
#include "formats/json/tree.h"
#include "graph/dialect.h"

static sg_error *read_recognised(const sg_graph_file *file, const sg_read_options *options, sg_graph *graph) {
    if (options->file_name) {
        graph->file_name = sg_arena_string(&graph->arena, options->file_name);
        if (!graph->file_name) return sg_out_of_memory();
    }
    /* Some readers print numbers, which must not depend on the caller's locale. */
    locale_t before = sg_enter_locale("C");
    sg_error *error = graph->dialect->read(file, options, graph);
    sg_leave_locale(before);
    return error;
}

/* Several dialects are JSON, so the bytes are parsed once for all of them. A parse error counts only if no
 * dialect recognises the bytes as they are. */
static sg_error *read_file(const char *bytes, size_t size, const sg_read_options *options, sg_graph *graph) {
    cJSON *json;
    sg_error *error = sg_json_parse(bytes, size, &json);
    if (sg_error_code(error) == SG_ERR_MEMORY) return error;
    sg_graph_file file = {bytes, size, json};
    for (const sg_dialect *const *dialect = options->dialects; *dialect && !graph->dialect; dialect++)
        if ((*dialect)->recognises(&file)) graph->dialect = *dialect;
    if (graph->dialect) {
        sg_error_free(error);
        error = read_recognised(&file, options, graph);
    }
    cJSON_Delete(json);
    return error || graph->dialect
               ? error
               : sg_fail(SG_ERR_INVALID, "this JSON is not a graph of any kind that symgraph reads");
}

sg_error *sg_graph_read(const char *bytes, size_t size, const sg_read_options *options, sg_graph **graph) {
    sg_graph *made = calloc(1, sizeof *made);
    sg_error *error = made ? read_file(bytes, size, options, made) : sg_out_of_memory();
    if (error) sg_graph_free(made);
    *graph = error ? NULL : made;
    return options->file_name ? sg_error_context(error, "%s", options->file_name) : error;
}
