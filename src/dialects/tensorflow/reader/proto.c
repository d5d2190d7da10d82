#include "dialects/tensorflow/reader/proto.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/attr_parse.h"

static bool is_camel_case_of(const char *key, const char *name) {
    for (; *name; name++, key++)
        if (*key != (*name == '_' ? *++name - 'a' + 'A' : *name)) return false;
    return !*key;
}

const cJSON *sg_proto_field(const cJSON *message, const char *name) {
    for (const cJSON *field = message && cJSON_IsObject(message) ? message->child : NULL; field;
         field = field->next)
        if (strcmp(field->string, name) == 0 || is_camel_case_of(field->string, name))
            return cJSON_IsNull(field) ? NULL : field;
    return NULL;
}

const char *sg_proto_text(const cJSON *message, const char *name) {
    return cJSON_GetStringValue(sg_proto_field(message, name));
}

sg_error *sg_proto_items(const cJSON *message, const char *name, const cJSON **first) {
    const cJSON *list = sg_proto_field(message, name);
    *first = NULL;
    if (list && !cJSON_IsArray(list)) return sg_fail(SG_ERR_INVALID, "'%s' is not a list", list->string);
    if (list) *first = list->child;
    return NULL;
}

size_t sg_proto_count(const cJSON *first) {
    size_t count = 0;
    for (; first; first = first->next) count++;
    return count;
}

static sg_error *expected(const char *what, const cJSON *json) {
    if (cJSON_IsNumber(json) && json->valuestring)
        return sg_fail(SG_ERR_INVALID, "%.80s is not %s", json->valuestring, what);
    char *text = cJSON_PrintUnformatted(json);
    sg_error *error = text ? sg_fail(SG_ERR_INVALID, "%.80s is not %s", text, what) : sg_out_of_memory();
    cJSON_free(text);
    return error;
}

sg_error *sg_proto_bool(const cJSON *json, bool *value) {
    *value = cJSON_IsTrue(json);
    return !json || cJSON_IsBool(json) ? NULL : expected("true or false", json);
}

static bool scan_real(const cJSON *json, double *value) {
    *value = json->valuedouble;
    return cJSON_IsNumber(json) || (cJSON_IsString(json) && sg_scan_real(json->valuestring, value));
}

static bool scan_integer(const cJSON *json, bool is_unsigned, int64_t *value) {
    const char *text = json->valuestring; /* of a string, or of a long integer */
    if (text && *text && !(is_unsigned && strchr(text, '-'))) {
        char *end;
        errno = 0;
        *value = is_unsigned ? (int64_t)strtoull(text, &end, 10) : strtoll(text, &end, 10);
        if (!*end) return !errno;
    }
    double real; /* 1e3 and 2.0 are integers too */
    if (!scan_real(json, &real) || real != floor(real) || fabs(real) >= 0x1p53) return false;
    *value = (int64_t)real;
    return !is_unsigned || *value >= 0;
}

sg_error *sg_proto_integer(const cJSON *json, sg_dtype dtype, int64_t *value) {
    *value = 0;
    if (!json) return NULL;
    if (!scan_integer(json, dtype == SG_UINT64, value)) return expected("a 64-bit integer", json);
    if (dtype == SG_UINT64 ||
        (*value >= sg_dtype_lowest(dtype).integer && *value <= sg_dtype_highest(dtype).integer))
        return NULL;
    return sg_fail(SG_ERR_INVALID, "%" PRId64 " does not fit %s", *value, sg_dtype_name(dtype));
}

sg_error *sg_proto_real(const cJSON *json, double *value) {
    *value = 0;
    return !json || scan_real(json, value) ? NULL : expected("a number", json);
}

/* Of the standard or the URL-safe alphabet; -1 for another character. */
static int base64_digit(char c) {
    if (c >= 'A' && c <= 'Z') return c - 'A';
    if (c >= 'a' && c <= 'z') return c - 'a' + 26;
    if (c >= '0' && c <= '9') return c - '0' + 52;
    if (c == '+' || c == '-') return 62;
    return c == '/' || c == '_' ? 63 : -1;
}

sg_error *sg_proto_bytes(const cJSON *json, sg_arena *arena, sg_bytes *bytes) {
    const char *text = json ? cJSON_GetStringValue(json) : "";
    if (!text) return expected("base64", json);
    size_t length = strlen(text);
    for (int padding = 0; padding < 2 && length && text[length - 1] == '='; padding++) length--;
    if (length % 4 == 1) return expected("base64", json);
    char *at = SG_NEW(arena, char, length / 4 * 3 + 3);
    if (!at) return sg_out_of_memory();
    *bytes = (sg_bytes){at, 0};
    for (unsigned held = 0, bits = 0; length--; text++) {
        int digit = base64_digit(*text);
        if (digit < 0) return expected("base64", json);
        held = (held << 6 | (unsigned)digit) & 0xFFF;
        bits += 6;
        if (bits < 8) continue;
        bits -= 8;
        at[bytes->length++] = (char)(held >> bits);
    }
    return NULL;
}

bool sg_proto_take_varint(sg_bytes *rest, size_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 35 && rest->length; shift += 7) {
        unsigned char byte = (unsigned char)*rest->at++;
        rest->length--;
        *value |= (size_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

/* By DataType's number. */
static const struct {
    const char *name;
    sg_dtype dtype;
} data_types[] = {{"DT_INVALID"},
                  {"DT_FLOAT", SG_FLOAT32},
                  {"DT_DOUBLE", SG_FLOAT64},
                  {"DT_INT32", SG_INT32},
                  {"DT_UINT8", SG_UINT8},
                  {"DT_INT16", SG_INT16},
                  {"DT_INT8", SG_INT8},
                  {"DT_STRING", SG_STRING},
                  {"DT_COMPLEX64"},
                  {"DT_INT64", SG_INT64},
                  {"DT_BOOL", SG_BOOL},
                  {"DT_QINT8"},
                  {"DT_QUINT8"},
                  {"DT_QINT32"},
                  {"DT_BFLOAT16", SG_BFLOAT16},
                  {"DT_QINT16"},
                  {"DT_QUINT16"},
                  {"DT_UINT16", SG_UINT16},
                  {"DT_COMPLEX128"},
                  {"DT_HALF", SG_FLOAT16},
                  {"DT_RESOURCE", SG_RESOURCE},
                  {"DT_VARIANT"},
                  {"DT_UINT32", SG_UINT32},
                  {"DT_UINT64", SG_UINT64}};

sg_error *sg_proto_dtype(const cJSON *json, sg_dtype *dtype) {
    enum { REFERENCE_OFFSET = 100 }; /* DT_FLOAT_REF is DT_FLOAT + 100 */
    const char *name = cJSON_GetStringValue(json);
    if (!name) {
        int64_t number;
        SG_TRY(sg_proto_integer(json, SG_UINT8, &number));
        if (number % REFERENCE_OFFSET >= (int64_t)SG_COUNT_OF(data_types))
            return sg_fail(SG_ERR_UNSUPPORTED, "dtype %" PRId64, number);
        name = data_types[number % REFERENCE_OFFSET].name;
    }
    if (strncmp(name, "DT_", 3) != 0) return expected("a dtype", json);
    if (strcmp(name, data_types[0].name) == 0) return sg_fail(SG_ERR_INVALID, "the dtype is missing");
    for (size_t i = 0; i < SG_COUNT_OF(data_types); i++) {
        size_t length = strlen(data_types[i].name);
        *dtype = data_types[i].dtype;
        if (*dtype && strncmp(name, data_types[i].name, length) == 0 &&
            (!name[length] || strcmp(name + length, "_REF") == 0))
            return NULL;
    }
    return sg_fail(SG_ERR_UNSUPPORTED, "%.40s", name);
}

sg_error *sg_proto_shape(const cJSON *json, sg_shape *shape) {
    if (json && !cJSON_IsObject(json)) return expected("a shape", json);
    bool unknown_rank;
    const cJSON *dim;
    SG_TRY(sg_proto_bool(sg_proto_field(json, "unknown_rank"), &unknown_rank));
    SG_TRY(sg_proto_items(json, "dim", &dim));
    int64_t dims[SG_MAX_RANK];
    int rank = 0;
    for (; dim; dim = dim->next, rank++) {
        if (!cJSON_IsObject(dim)) return expected("a dimension such as {\"size\": \"3\"}", dim);
        if (rank < SG_MAX_RANK) SG_TRY(sg_proto_integer(sg_proto_field(dim, "size"), SG_INT64, &dims[rank]));
    }
    return sg_shape_from_dims(unknown_rank ? SG_UNKNOWN : rank, dims, shape);
}
