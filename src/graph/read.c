/* From text to a JSON tree, which a dialect's reader then turns into a graph. */
#include <stdlib.h>
#include <string.h>

#include "base/text/text.h"
#include "base/text/thread_locale.h"
#include "dialects/mxnet/symbol_json.h"
#include "dialects/tensorflow/reader/advice.h"
#include "dialects/tensorflow/reader/graph_def.h"
#include "formats/json/tree.h"

/* cJSON holds numbers as doubles. Protobuf's mapping takes any number as a string too, so the integers that a
 * double may not hold are put in quotes. `quoted` stays empty if there are none. The JSON is valid. */
static void quote_long_integers(const char *at, const char *end, sg_text *quoted) {
    enum { MOST_EXACT_DIGITS = 15 };
    const char *copied = at;
    while (at < end) {
        const char *begin = at++;
        if (*begin == '"') {
            while (at < end && *at != '"') at += *at == '\\' ? 2 : 1;
            at++;
        } else if (*begin == '-' || (*begin >= '0' && *begin <= '9')) {
            for (; at < end && *at && strchr("0123456789+-.eE", *at); at++) {
            }
            size_t length = (size_t)(at - begin);
            if (length <= MOST_EXACT_DIGITS || memchr(begin, '.', length)) continue;
            sg_text_append(quoted, copied, (size_t)(begin - copied));
            sg_text_append(quoted, "\"", 1);
            sg_text_append(quoted, begin, length);
            sg_text_append(quoted, "\"", 1);
            copied = at;
        }
    }
    if (quoted->length) sg_text_append(quoted, copied, (size_t)(end - copied));
}

static sg_error *keep_integers_exact(const char *json, size_t length, cJSON **tree) {
    sg_text quoted = {0};
    quote_long_integers(json, json + length, &quoted);
    sg_error *error = sg_text_error(&quoted);
    if (!error && quoted.length) {
        cJSON_Delete(*tree);
        *tree = NULL;
        error = sg_json_parse(quoted.chars, quoted.length, tree);
    }
    sg_text_release(&quoted);
    return error;
}

static sg_error *read_dialect(const char *json, size_t length, const sg_read_options *options, cJSON **tree,
                              sg_graph *graph) {
    sg_error *error = sg_json_parse(json, length, tree);
    sg_error *advice = error ? sg_tf_advise_on_bytes(json, length) : NULL;
    if (advice) sg_error_free(error);
    if (error) return advice ? advice : error;
    if (!sg_is_tensorflow_json(*tree)) return sg_mxnet_json_read(*tree, options, graph);
    SG_TRY(keep_integers_exact(json, length, tree));
    return sg_tensorflow_json_read(*tree, options, graph);
}

sg_error *sg_graph_read(const char *json, size_t length, const sg_read_options *options, sg_graph **graph) {
    cJSON *tree = NULL;
    sg_graph *made = calloc(1, sizeof *made);
    char *decoded = NULL;
    sg_error *error = made ? sg_json_decode(&json, &length, &decoded) : sg_out_of_memory();
    locale_t before = sg_enter_locale("C"); /* cJSON prints the numbers that stand in place of strings */
    if (!error) error = read_dialect(json, length, options, &tree, made);
    sg_leave_locale(before);
    free(decoded);
    cJSON_Delete(tree);
    if (error) sg_graph_free(made);
    *graph = error ? NULL : made;
    return error;
}
