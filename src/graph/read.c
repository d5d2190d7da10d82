/* From text to a JSON tree, which a dialect's reader then turns into a graph. */
#include <stdlib.h>
#include <string.h>

#include "base/text/thread_locale.h"
#include "dialects/mxnet/symbol_json.h"
#include "dialects/tensorflow/reader/advice.h"
#include "dialects/tensorflow/reader/graph_def.h"
#include "formats/json/tree.h"

static sg_error *read_dialect(const char *json, size_t length, const sg_read_options *options, cJSON **tree,
                              sg_graph *graph) {
    sg_error *error = sg_json_parse(json, length, tree);
    sg_error *advice = error ? sg_tf_advise_on_bytes(json, length) : NULL;
    if (advice) sg_error_free(error);
    if (error) return advice ? advice : error;
    if (!sg_is_tensorflow_json(*tree)) return sg_mxnet_json_read(*tree, options, graph);
    return sg_tensorflow_json_read(*tree, options, graph);
}

sg_error *sg_graph_read(const char *json, size_t length, const sg_read_options *options, sg_graph **graph) {
    cJSON *tree = NULL;
    sg_graph *made = calloc(1, sizeof *made);
    sg_error *error = made ? NULL : sg_out_of_memory();
    locale_t before = sg_enter_locale("C"); /* cJSON prints the numbers that stand in place of strings */
    if (!error) error = read_dialect(json, length, options, &tree, made);
    sg_leave_locale(before);
    cJSON_Delete(tree);
    if (error) sg_graph_free(made);
    *graph = error ? NULL : made;
    return error;
}
