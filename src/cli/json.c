#include "json.h"

#include <inttypes.h>
#include <math.h>

static void quote(FILE *stream, const char *text) {
    fputc('"', stream);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '"' || *c == '\\') fputc('\\', stream);
        if (*c < ' ')
            fprintf(stream, "\\u%04x", *c);
        else
            fputc(*c, stream);
    }
    fputc('"', stream);
}

static FILE *begin_value(json_writer *json, const char *key) {
    if (json->needs_comma) fputs(", ", json->stream);
    json->needs_comma = true;
    if (key) {
        quote(json->stream, key);
        fputs(": ", json->stream);
    }
    return json->stream;
}

void json_open(json_writer *json, const char *key, char bracket) {
    fputc(bracket, begin_value(json, key));
    json->needs_comma = false;
    json->depth++;
}

void json_close(json_writer *json, char bracket) {
    fputc(bracket, json->stream);
    json->needs_comma = true;
    if (--json->depth == 0) fputc('\n', json->stream);
}

void json_string(json_writer *json, const char *key, const char *text) {
    FILE *stream = begin_value(json, key);
    if (text)
        quote(stream, text);
    else
        fputs("null", stream);
}

void json_bool(json_writer *json, const char *key, bool value) {
    fputs(value ? "true" : "false", begin_value(json, key));
}

void json_integer(json_writer *json, const char *key, int64_t value) {
    fprintf(begin_value(json, key), "%" PRId64, value);
}

static void write_real(json_writer *json, const char *key, double value, int digits) {
    if (isfinite(value))
        fprintf(begin_value(json, key), "%.*g", digits, value);
    else
        json_string(json, key, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

void json_real(json_writer *json, const char *key, double value) {
    write_real(json, key, value, 9);
}

void json_fact(json_writer *json, const sg_fact *fact) {
    json_string(json, "name", fact->name);
    if (fact->rank == SG_UNKNOWN) {
        json_string(json, "shape", NULL);
    } else {
        json_open(json, "shape", '[');
        for (int i = 0; i < fact->rank; i++) json_integer(json, NULL, fact->dims[i]);
        json_close(json, ']');
    }
    json_string(json, "dtype", fact->dtype == SG_DTYPE_UNKNOWN ? NULL : sg_dtype_name(fact->dtype));
}

void json_elements(json_writer *json, const char *key, const sg_tensor *tensor) {
    const void *data = sg_tensor_data(tensor);
    json_open(json, key, '[');
    for (int64_t i = 0, count = sg_tensor_count(tensor); i < count; i++) {
        switch (sg_tensor_dtype(tensor)) {
        case SG_BOOL: json_bool(json, NULL, sg_tensor_get(tensor, i) != 0); break;
        case SG_INT64: json_integer(json, NULL, ((const int64_t *)data)[i]); break;
        case SG_UINT64: fprintf(begin_value(json, NULL), "%" PRIu64, ((const uint64_t *)data)[i]); break;
        case SG_FLOAT32: write_real(json, NULL, sg_tensor_get(tensor, i), 9); break;
        default: write_real(json, NULL, sg_tensor_get(tensor, i), 17);
        }
    }
    json_close(json, ']');
}
