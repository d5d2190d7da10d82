/* From text to a JSON tree, which a dialect's reader then turns into a graph. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/file.h"
#include "graph/mxnet_json.h"
#include "graph/tf/advice.h"
#include "graph/tf/graph_def.h"

static sg_error *syntax_error(const char *json, size_t length, const char *at, const char *what) {
    size_t line = 1, column = 1;
    for (const char *c = json; c < at && c < json + length; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + 1;
    }
    return sg_fail(SG_ERR_INVALID, "%s at line %zu, column %zu", what, line, column);
}

/* cJSON would cut a string there, and so change a name or a value without a word. */
static const char *find_escaped_zero(const char *at, const char *end) {
    static const char zero[] = "\\u0000";
    for (; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += at + 1 < end ? 2 : 1)
        if ((size_t)(end - at) >= strlen(zero) && memcmp(at, zero, strlen(zero)) == 0) return at;
    return NULL;
}

static bool is_padding(char c) {
    return c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\0';
}

static sg_error *parse_json(const char *json, size_t length, cJSON **tree) {
    static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER; /* cJSON writes a global as it parses */
    while (length && is_padding(json[length - 1])) length--;
    if (!length) return sg_fail(SG_ERR_INVALID, "the graph's file is empty");
    SG_TRY(sg_file_check_download(json, length));
    if (length > 1 && (memcmp(json, "\xFF\xFE", 2) == 0 || memcmp(json, "\xFE\xFF", 2) == 0))
        return sg_fail(SG_ERR_INVALID, "the file is in UTF-16: save it as UTF-8");
    const char *end = json + length, *zero = memchr(json, '\0', length), *stop = json;
    if (!zero) zero = find_escaped_zero(json, end);
    if (zero) return syntax_error(json, length, zero, "not a graph's JSON: a zero character");
    pthread_mutex_lock(&parser_lock);
    errno = 0;
    *tree = cJSON_ParseWithLengthOpts(json, length, &stop, false);
    bool out_of_memory = !*tree && errno == ENOMEM;
    pthread_mutex_unlock(&parser_lock);
    if (out_of_memory) return sg_out_of_memory();
    if (*tree) return stop == end ? NULL : syntax_error(json, length, stop, "more text follows the JSON");
    bool cut = *json == '{' && (end[-1] != '}' || stop >= end - 1);
    return syntax_error(json, length, stop, cut ? "the JSON is cut short or invalid" : "invalid JSON");
}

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
        error = parse_json(quoted.chars, quoted.length, tree);
    }
    sg_text_release(&quoted);
    return error;
}

static sg_error *read_dialect(const char *json, size_t length, const sg_read_options *options, cJSON **tree,
                              sg_graph *graph) {
    sg_error *error = parse_json(json, length, tree);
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
    sg_error *error = made ? read_dialect(json, length, options, &tree, made) : sg_out_of_memory();
    cJSON_Delete(tree);
    if (error) sg_graph_free(made);
    *graph = error ? NULL : made;
    return error;
}
