#include "recording.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/whole_file.h"
#include "base/arena.h"
#include "base/tensor.h"
#include "base/text/text.h"
#include "formats/mxnet_dtype.h"

void must_succeed(sg_error *error) {
    if (!error) return;
    fprintf(stderr, "%s\n", sg_error_message(error));
    exit(2);
}

static void *must_exist(void *memory) {
    if (!memory) must_succeed(sg_out_of_memory());
    return memory;
}

void *must_allocate(size_t count, size_t size) {
    return must_exist(calloc(count + 1, size));
}

static const cJSON *field(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static sg_type read_type(const cJSON *json) {
    const char *dtype = cJSON_GetStringValue(field(json, "dtype"));
    const cJSON *shape = field(json, "shape");
    sg_type type = {dtype ? sg_dtype_from_name(dtype) : SG_DTYPE_UNKNOWN, SG_UNKNOWN_SHAPE};
    if (!shape) return type;
    type.shape.rank = 0;
    for (const cJSON *dim = shape->child; dim && type.shape.rank < SG_MAX_RANK; dim = dim->next)
        type.shape.dim[type.shape.rank++] = (int64_t)dim->valuedouble;
    return type;
}

typedef struct {
    char *bytes;
    size_t length;
} blob;

static const char *take_bytes(blob data, size_t *at, size_t count) {
    if (*at + count > data.length)
        must_succeed(sg_fail(SG_ERR_INVALID, "a recording's .bin file is cut short"));
    *at += count;
    return data.bytes + *at - count;
}

static void read_strings(blob data, size_t at, sg_tensor *tensor) {
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++) {
        uint32_t length;
        memcpy(&length, take_bytes(data, &at, sizeof length), sizeof length);
        must_succeed(sg_tensor_set_string(tensor, i, take_bytes(data, &at, length), length));
    }
}

static recorded_tensor read_tensor(const cJSON *json, blob data) {
    recorded_tensor tensor = {
        .name = json->string ? json->string : cJSON_GetStringValue(field(json, "name")),
        .type = read_type(json),
        .becomes = read_type(field(json, "becomes")),
        .has_becomes = field(json, "becomes"),
        .parameter = field(json, "parameter"),
        .infers_shape = field(json, "inferred"),
        .infers_dtype = cJSON_GetArraySize(field(json, "inferred")) > 1,
        .unusual = field(json, "unusual"),
    };
    if (!field(json, "at")) return tensor;
    const sg_shape *shape = &tensor.type.shape;
    must_succeed(sg_tensor_create(tensor.type.dtype, shape->rank, shape->dim, &tensor.values));
    size_t at = (size_t)cJSON_GetNumberValue(field(json, "at")), bytes = sg_tensor_bytes(tensor.values);
    if (tensor.type.dtype == SG_STRING)
        read_strings(data, at, tensor.values);
    else if (bytes)
        memcpy(sg_tensor_data(tensor.values), take_bytes(data, &at, bytes), bytes);
    return tensor;
}

static recorded_tensor *read_tensors(const cJSON *list, blob data, int *count) {
    recorded_tensor *tensors = must_allocate((size_t)cJSON_GetArraySize(list), sizeof *tensors);
    for (const cJSON *json = list ? list->child : NULL; json; json = json->next)
        tensors[(*count)++] = read_tensor(json, data);
    return tensors;
}

static recorded_case read_case(const char *line, blob data) {
    cJSON *json = cJSON_Parse(line);
    if (!json) must_succeed(sg_fail(SG_ERR_INVALID, "not a recorded case: %.80s", line));
    const char *code = cJSON_GetStringValue(field(field(json, "error"), "code"));
    recorded_case c = {
        .json = json,
        .name = cJSON_GetStringValue(field(json, "name")),
        .graph = must_exist(cJSON_PrintUnformatted(field(json, "graph"))),
        .error_parts = field(field(json, "error"), "parts"),
        .tolerance = field(json, "tolerance") ? field(json, "tolerance")->valuedouble : 0,
        .runs = !field(json, "inference_only"),
        .chosen_outputs = field(json, "chosen_outputs"),
        .strict_indices = field(json, "strict_indices"),
    };
    if (code && strcmp(code, "limit") == 0)
        c.error = SG_ERR_LIMIT;
    else if (code)
        c.error = strcmp(code, "invalid") == 0 ? SG_ERR_INVALID : SG_ERR_UNSUPPORTED;
    c.variables = read_tensors(field(json, "variables"), data, &c.variable_count);
    c.outputs = read_tensors(field(json, "outputs"), data, &c.output_count);
    for (int i = 0; i < c.variable_count; i++) c.runs = c.runs && c.variables[i].values;
    return c;
}

static blob read_blob(const char *stem, size_t stem_length, const char *suffix) {
    sg_text path = {0};
    sg_text_add(&path, "%.*s%s", (int)stem_length, stem, suffix);
    blob file = {0};
    must_succeed(read_whole_file(sg_text_chars(&path), &file.bytes, &file.length));
    sg_text_release(&path);
    return file;
}

recordings read_recordings(const char *folder) {
    sg_text pattern = {0};
    sg_text_add(&pattern, "%s/*.jsonl", folder);
    glob_t found;
    if (glob(sg_text_chars(&pattern), 0, NULL, &found))
        must_succeed(sg_fail(SG_ERR_IO, "there are no recordings in %s", folder));
    sg_text_release(&pattern);
    recordings all = {0};
    size_t capacity = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        size_t stem = strlen(path) - strlen(".jsonl");
        blob lines = read_blob(path, stem, ".jsonl"), data = read_blob(path, stem, ".bin");
        char *rest = NULL;
        for (char *line = strtok_r(lines.bytes, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
            if (!SG_RESERVE(all.cases, capacity, all.count + 1)) must_succeed(sg_out_of_memory());
            all.cases[all.count++] = read_case(line, data);
        }
        free(lines.bytes);
        free(data.bytes);
    }
    globfree(&found);
    return all;
}

static void free_tensors(recorded_tensor *tensors, int count) {
    for (int i = 0; i < count; i++) sg_tensor_free(tensors[i].values);
    free(tensors);
}

void free_recordings(recordings *all) {
    for (size_t i = 0; i < all->count; i++) {
        recorded_case *c = &all->cases[i];
        free_tensors(c->variables, c->variable_count);
        free_tensors(c->outputs, c->output_count);
        cJSON_free(c->graph);
        cJSON_Delete(c->json);
    }
    free(all->cases);
}

#define PUT(text, type, ...) \
    sg_text_append(text, (const char *)(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void put_array(sg_text *file, const sg_tensor *tensor) {
    const uint32_t version_3 = 0xF993FACA, dense = 0, cpu = 1;
    uint32_t code = 0, rank = (uint32_t)sg_tensor_rank(tensor);
    while (sg_dtype_from_mxnet(code) != sg_tensor_dtype(tensor)) code++;
    PUT(file, uint32_t, version_3, dense, rank);
    sg_text_append(file, (const char *)sg_tensor_dims(tensor), rank * sizeof(int64_t));
    PUT(file, uint32_t, cpu, 0, code);
    sg_text_append(file, sg_tensor_data(tensor), sg_tensor_bytes(tensor));
}

char *parameters_file(const recorded_case *c, size_t *length) {
    const uint64_t magic = 0x112;
    uint64_t count = 0;
    for (int i = 0; i < c->variable_count; i++) count += c->variables[i].parameter;
    *length = 0;
    if (!count) return NULL;
    sg_text file = {0};
    PUT(&file, uint64_t, magic, 0, count);
    for (int i = 0; i < c->variable_count; i++)
        if (c->variables[i].parameter) put_array(&file, c->variables[i].values);
    PUT(&file, uint64_t, count);
    for (int i = 0; i < c->variable_count; i++) {
        if (!c->variables[i].parameter) continue;
        PUT(&file, uint64_t, strlen(c->variables[i].name));
        sg_text_add(&file, "%s", c->variables[i].name);
    }
    must_succeed(sg_text_error(&file));
    *length = file.length;
    return file.chars;
}
