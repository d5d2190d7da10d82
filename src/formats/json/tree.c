#include "formats/json/tree.h"

#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/system/fork.h"
#include "base/text/thread_locale.h"
#include "formats/file.h"
#include "formats/foreign.h"

static sg_error *syntax_error(const char *json, size_t length, const char *at, const char *what) {
    enum { MOST_SHOWN = 24 };
    size_t line = 1, column = 1;
    for (const char *c = json; c < at && c < json + length; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + 1;
    }
    int shown = 0;
    while (shown < MOST_SHOWN && at + shown < json + length && at[shown] >= ' ' && at[shown] <= '~') shown++;
    return sg_fail(SG_ERR_INVALID, "%s at line %zu, column %zu%s%.*s", what, line, column, shown ? ": " : "",
                   shown, at);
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

/* Returns the closing quote, or `end`. */
static const char *skip_string(const char *opening, const char *end) {
    for (const char *at = opening + 1; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *before = at - 1;
        while (*before == '\\') before--;
        if ((at - before) % 2) return at;
    }
    return end;
}

/* cJSON recurses, and its tree takes some 40 times the room of a short value's text. */
static sg_error *check_limits(const char *json, const char *end) {
    int64_t values = 0, depth = 0;
    for (const char *at = json; at < end; at++) {
        if (*at == '"' && (at = skip_string(at, end)) == end) break;
        bool opens = *at == '[' || *at == '{';
        values += opens || *at == ',';
        depth += opens - (*at == ']' || *at == '}');
        if (depth > SG_MAX_JSON_DEPTH)
            return sg_fail(SG_ERR_LIMIT, "the JSON nests deeper than the limit of %d", SG_MAX_JSON_DEPTH);
    }
    if (values <= SG_MAX_JSON_VALUES) return NULL;
    return sg_fail(SG_ERR_LIMIT, "the JSON has more than the limit of %d values", SG_MAX_JSON_VALUES);
}

/* cJSON passes over a byte order mark itself. */
static sg_error *parse_utf8(const char *json, size_t length, cJSON **tree) {
    static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER; /* cJSON writes a global as it parses */
    while (length && is_padding(json[length - 1])) length--;
    if (!length) return sg_fail(SG_ERR_INVALID, "the file is empty");
    const char *end = json + length, *zero = memchr(json, '\0', length), *stop = json;
    if (!zero) zero = find_escaped_zero(json, end);
    if (zero) return syntax_error(json, length, zero, "not JSON that can be read: a zero character");
    SG_TRY(check_limits(json, end));
    if (!sg_hold_forks()) return sg_fork_refusal();
    locale_t before = sg_enter_locale("C");
    pthread_mutex_lock(&parser_lock);
    errno = 0;
    *tree = cJSON_ParseWithLengthOpts(json, length, &stop, false);
    bool out_of_memory = !*tree && errno == ENOMEM;
    pthread_mutex_unlock(&parser_lock);
    sg_leave_locale(before);
    sg_allow_forks(NULL);
    if (out_of_memory) return sg_out_of_memory();
    if (*tree) return stop == end ? NULL : syntax_error(json, length, stop, "more text follows the JSON");
    bool cut = *json == '{' && (end[-1] != '}' || stop >= end - 1);
    return syntax_error(json, length, stop, cut ? "the JSON is cut short or invalid" : "invalid JSON");
}

/* By the byte order mark, or by the first character, which is ASCII. */
static const char *utf16_of(const char *bytes, size_t size) {
    if (size < 2) return NULL;
    if (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "{\0", 2) == 0) return "UTF-16LE";
    return memcmp(bytes, "\xFE\xFF", 2) == 0 || memcmp(bytes, "\0{", 2) == 0 ? "UTF-16BE" : NULL;
}

sg_error *sg_json_decode(const char **text, size_t *size, char **decoded) {
    *decoded = NULL;
    const char *encoding = utf16_of(*text, *size);
    if (!encoding) return NULL;
    iconv_t decoder = iconv_open("UTF-8", encoding);
    if ((intptr_t)decoder == -1) return sg_file_error("decode UTF-16");
    size_t room = *size / 2 * 3;
    char *in = (char *)*text, *out = *decoded = malloc(room);
    sg_error *error = out ? NULL : sg_out_of_memory();
    if (out && iconv(decoder, &in, size, &out, &room) == (size_t)-1)
        error = sg_fail(SG_ERR_INVALID, "the UTF-16 text is cut short or invalid at byte %td", in - *text);
    iconv_close(decoder);
    *text = *decoded;
    *size = (size_t)(out - *decoded);
    return error;
}

sg_error *sg_json_parse(const char *text, size_t size, cJSON **tree) {
    *tree = NULL;
    char *decoded;
    sg_error *error = sg_json_decode(&text, &size, &decoded);
    if (!error) error = parse_utf8(text, size, tree);
    sg_error *foreign = sg_error_code(error) == SG_ERR_INVALID ? sg_file_check_foreign(text, size) : NULL;
    if (foreign) {
        sg_error_free(error);
        error = foreign;
    }
    free(decoded);
    if (!error) return NULL;
    cJSON_Delete(*tree);
    *tree = NULL;
    return error;
}

const cJSON *sg_json_member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

bool sg_json_integer(const cJSON *json, int64_t *value) {
    if (!json || !cJSON_IsNumber(json) || json->valuedouble != trunc(json->valuedouble) ||
        fabs(json->valuedouble) > 0x1p53)
        return false;
    *value = (int64_t)json->valuedouble;
    return true;
}

sg_error *sg_json_shape(const cJSON *list, sg_shape *shape) {
    if (!list || !cJSON_IsArray(list)) return sg_fail(SG_ERR_INVALID, "its shape is not a list");
    int64_t dims[SG_MAX_RANK];
    int rank = 0;
    for (const cJSON *item = list->child; item; item = item->next, rank++) {
        int64_t size = SG_UNKNOWN;
        if (!cJSON_IsNull(item) && (!sg_json_integer(item, &size) || size < SG_UNKNOWN))
            return sg_fail(SG_ERR_INVALID, "item %d of its shape is not a size", rank);
        if (rank < SG_MAX_RANK) dims[rank] = size;
    }
    return sg_shape_from_dims(rank, dims, shape);
}
