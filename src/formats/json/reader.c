#include "formats/json/reader.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text/utf8.h"

json_reader json_begin(const char *text, size_t size, json_fault *fault) {
    if (!text) text = "";
    return (json_reader){text, text, text + size, fault, .depth_limit = JSON_MOST_DEPTH};
}

bool json_fail(json_reader *reader, const char *format, ...) {
    if (reader->fault->happened) return false;
    reader->fault->happened = true;
    va_list values;
    va_start(values, format);
    vsnprintf(reader->fault->message, sizeof reader->fault->message, format, values);
    va_end(values);
    return false;
}

bool json_fail_for_memory(json_reader *reader) {
    reader->fault->out_of_memory |= !reader->fault->happened;
    return json_fail(reader, "out of memory");
}

json_position json_locate(const json_reader *reader, const char *at) {
    size_t line = 1;
    const char *line_start = reader->start;
    for (const char *end; (end = memchr(line_start, '\n', (size_t)(at - line_start))); line++)
        line_start = end + 1;
    return (json_position){line, (size_t)(at - line_start) + 1};
}

static bool malformed(json_reader *reader, const char *cause) {
    if (reader->fault->happened) return false;
    json_position position = json_locate(reader, reader->at);
    return json_fail(reader, "not valid JSON at line %zu, column %zu: %s", position.line, position.column,
                     reader->at == reader->end ? "it ends too early" : cause);
}

/* The next byte that is not white space; 0 at the end. */
static char peek(json_reader *reader) {
    for (; reader->at < reader->end; reader->at++) {
        char c = *reader->at;
        if (c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
    }
    return 0;
}

bool json_finish(json_reader *reader) {
    peek(reader);
    return reader->at == reader->end ? !reader->fault->happened : malformed(reader, "more follows the value");
}

/* The value of \uXXXX, or -1. */
static int32_t code_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int letter = at[i] | 0x20;
        bool decimal = at[i] >= '0' && at[i] <= '9';
        if (!decimal && (letter < 'a' || letter > 'f')) return -1;
        unit = 16 * unit + (decimal ? at[i] - '0' : letter - 'a' + 10);
    }
    return unit;
}

/* Decodes the escape at `*at` into up to 4 bytes and passes it. Returns their number, or 0 if it is invalid.
 */
static size_t unescape(const char **at, const char *end, char *out) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = end - *at >= 2 ? memchr(letters, (*at)[1], sizeof letters - 1) : NULL;
    if (letter) {
        *out = meanings[letter - letters];
        *at += 2;
        return 1;
    }
    int32_t code = code_unit(*at, end);
    if (code < 0) return 0;
    if (code >= 0xDC80 && code <= 0xDCFF) {
        *out = (char)(code & 0xFF);
        *at += 6;
        return 1;
    }
    if (code >= 0xD800 && code <= 0xDFFF) {
        int32_t low = code_unit(*at + 6, end);
        if (code >= 0xDC00 || low < 0xDC00 || low > 0xDFFF) return 0;
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        *at += 6;
    }
    *at += 6;
    return sg_utf8_encode((uint32_t)code, out);
}

/* Most bytes of a string need no closer look. */
static const char *skip_plain_ascii(const char *at, const char *end) {
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\') at++;
    return at;
}

static bool read_string(json_reader *reader, json_span *string) {
    const char *first = ++reader->at;
    while ((reader->at = skip_plain_ascii(reader->at, reader->end)) < reader->end && *reader->at != '"') {
        if (*reader->at == '\\') {
            char bytes[4];
            if (!unescape(&reader->at, reader->end, bytes)) return malformed(reader, "an invalid escape");
        } else if (reader->takes_any_bytes) {
            reader->at++;
        } else {
            if ((unsigned char)*reader->at < ' ') return malformed(reader, "a control character in a string");
            size_t length = sg_utf8_length(reader->at, reader->end);
            if (!length) return malformed(reader, "a string is not UTF-8");
            reader->at += length;
        }
    }
    if (reader->at == reader->end) return malformed(reader, "a string does not end");
    *string = (json_span){first, (size_t)(reader->at++ - first)};
    return true;
}

static bool take_word(json_reader *reader, const char *word) {
    size_t length = strlen(word);
    if ((size_t)(reader->end - reader->at) < length || memcmp(reader->at, word, length) != 0) return false;
    reader->at += length;
    return true;
}

static json_kind read_word(json_reader *reader, json_value *value) {
    static const struct {
        const char *text;
        json_kind kind;
        double value;
    } words[] = {{"true", JSON_TRUE},
                 {"false", JSON_FALSE},
                 {"null", JSON_NULL},
                 {"NaN", JSON_NOT_FINITE, NAN},
                 {"Infinity", JSON_NOT_FINITE, INFINITY},
                 {"-Infinity", JSON_NOT_FINITE, -INFINITY}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        value->not_finite = words[i].value;
        if (take_word(reader, words[i].text)) return words[i].kind;
    }
    malformed(reader, "expected a value");
    return JSON_FAULT;
}

static json_kind read_value(json_reader *reader, json_value *value) {
    char first = peek(reader);
    if (first == '"') return read_string(reader, &value->string) ? JSON_STRING : JSON_FAULT;
    if (first == '{' || first == '[') {
        if (reader->depth == reader->depth_limit) {
            json_fail(reader, "the JSON nests deeper than %d levels", reader->depth_limit);
            return JSON_FAULT;
        }
        reader->at++;
        reader->depth++;
        reader->just_entered = true;
        return first == '{' ? JSON_OBJECT : JSON_LIST;
    }
    if (!number_scan(reader->at, reader->end, &value->number)) return read_word(reader, value);
    reader->at = value->number.end;
    return JSON_NUMBER;
}

json_kind json_read(json_reader *reader, json_value *value) {
    value->kind = reader->fault->happened ? JSON_FAULT : read_value(reader, value);
    return value->kind;
}

bool json_expect(json_reader *reader, json_kind kind, const char *what, json_value *value) {
    static const char *const names[JSON_NULL + 1] = {[JSON_OBJECT] = "an object",
                                                     [JSON_LIST] = "a list",
                                                     [JSON_STRING] = "a string",
                                                     [JSON_NUMBER] = "a number"};
    return json_read(reader, value) == kind || json_fail(reader, "%s must be %s", what, names[kind]);
}

static bool next(json_reader *reader, char closing) {
    if (reader->fault->happened) return false;
    bool first = reader->just_entered;
    reader->just_entered = false;
    char c = peek(reader);
    if (c == closing) {
        reader->at++;
        reader->depth--;
        return false;
    }
    if (first) return true;
    if (c != ',') return malformed(reader, "expected a comma or a closing bracket");
    reader->at++;
    return true;
}

bool json_next_item(json_reader *reader) {
    return next(reader, ']');
}

bool json_next_member(json_reader *reader, json_span *key) {
    if (!next(reader, '}')) return false;
    if (peek(reader) != '"') return malformed(reader, "expected a member's name");
    if (!read_string(reader, key)) return false;
    if (peek(reader) != ':') return malformed(reader, "expected a colon");
    reader->at++;
    return true;
}

bool json_skip(json_reader *reader) {
    json_value value;
    json_span key;
    json_read(reader, &value);
    while (value.kind == JSON_LIST ? json_next_item(reader)
                                   : value.kind == JSON_OBJECT && json_next_member(reader, &key))
        json_skip(reader);
    return !reader->fault->happened;
}

bool json_skip_null(json_reader *reader) {
    return peek(reader) == 'n' && take_word(reader, "null");
}

size_t json_decode_into(json_span string, char *out) {
    const char *at = string.chars, *end = at + string.length;
    char *to = out;
    for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at))); at = escape) {
        to = mempcpy(to, at, (size_t)(escape - at));
        to += unescape(&escape, end, to);
    }
    to = mempcpy(to, at, (size_t)(end - at));
    *to = '\0';
    return (size_t)(to - out);
}

void json_decode(json_span string, sg_text *out) {
    char *room = sg_text_reserve(out, string.length);
    if (room) out->length += json_decode_into(string, room);
}

bool json_equals(json_span string, const char *text) {
    for (const char *at = string.chars, *end = at + string.length; at < end;) {
        char bytes[4] = {*at};
        size_t count = 1;
        if (*at == '\\')
            count = unescape(&at, end, bytes);
        else
            at++;
        for (size_t i = 0; i < count; i++, text++)
            if (!*text || *text != bytes[i]) return false;
    }
    return !*text;
}

int json_shown(json_span string) {
    enum { MOST_SHOWN = 100 };
    return string.length < MOST_SHOWN ? (int)string.length : MOST_SHOWN;
}
