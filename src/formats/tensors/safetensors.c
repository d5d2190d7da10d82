/* safetensors: the length of a JSON header, the header, and then the tensors at the offsets that it gives. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json/tree.h"
#include "formats/tensors/codec.h"

enum { MOST_HEADER_BYTES = 100000000 }; /* the format's own limit */

static const char *const type_names[] = {
    [SG_FLOAT32] = "F32", [SG_FLOAT64] = "F64", [SG_FLOAT16] = "F16", [SG_BFLOAT16] = "BF16",
    [SG_INT8] = "I8",     [SG_INT16] = "I16",   [SG_INT32] = "I32",   [SG_INT64] = "I64",
    [SG_UINT8] = "U8",    [SG_UINT16] = "U16",  [SG_UINT32] = "U32",  [SG_UINT64] = "U64",
    [SG_BOOL] = "BOOL",
};

typedef struct data_area {
    const sg_opened *opened;
    uint64_t start, size;
    uint64_t unclaimed; /* keeps tensors that overlap from taking more memory than the file has bytes */
} data_area;

bool sg_is_safetensors(const sg_file_start *start) {
    enum { HIGH_HALF = sizeof(uint32_t) };
    return memcmp(start->bytes + HIGH_HALF, "\0\0\0\0{", HIGH_HALF + 1) == 0;
}

static sg_error *read_dtype(const cJSON *json, sg_dtype *dtype) {
    const char *name = cJSON_GetStringValue(json);
    if (!name) return sg_fail(SG_ERR_INVALID, "it has no dtype");
    for (size_t i = 0; i < SG_COUNT_OF(type_names); i++) {
        if (!type_names[i] || strcmp(type_names[i], name) != 0) continue;
        *dtype = (sg_dtype)i;
        return NULL;
    }
    return sg_fail(SG_ERR_UNSUPPORTED, "the dtype '%.40s' is not supported", name);
}

static sg_error *read_tensor(const cJSON *entry, data_area *area, sg_tensor_file *file) {
    sg_type type = {0};
    size_t bytes = 0;
    SG_TRY(read_dtype(sg_json_member(entry, "dtype"), &type.dtype));
    SG_TRY(sg_json_shape(sg_json_member(entry, "shape"), &type.shape));
    SG_TRY(sg_type_bytes(&type, &bytes));
    const cJSON *offsets = sg_json_member(entry, "data_offsets");
    int64_t begin, end;
    if (!sg_json_integer(cJSON_GetArrayItem(offsets, 0), &begin) ||
        !sg_json_integer(cJSON_GetArrayItem(offsets, 1), &end) || begin < 0 || end - begin != (int64_t)bytes)
        return sg_fail(SG_ERR_INVALID, "its offsets do not span the %zu bytes of %s %s", bytes,
                       sg_dtype_name(type.dtype), sg_shape_text(&type.shape).chars);
    if ((uint64_t)end > area->size)
        return sg_fail(SG_ERR_INVALID, "the file is cut short: it lacks %" PRIu64 " bytes of this tensor",
                       (uint64_t)end - area->size);
    if (bytes > area->unclaimed) return sg_fail(SG_ERR_INVALID, "tensors overlap");
    area->unclaimed -= bytes;
    sg_file_cursor cursor = {area->opened, area->start + (uint64_t)begin};
    sg_tensor *tensor = NULL;
    SG_TRY(sg_source_read_tensor(&(sg_source){sg_read_at_cursor, &cursor, bytes}, &type, &tensor));
    return sg_tensor_file_add(file, entry->string, strlen(entry->string), tensor);
}

static sg_error *read_header(sg_source *source, cJSON **header) {
    uint64_t length = 0;
    SG_TRY(sg_source_read(source, &length, sizeof length));
    SG_TRY(sg_source_expect(source, length, 1));
    if (length > MOST_HEADER_BYTES)
        return sg_fail(SG_ERR_LIMIT, "it passes the limit of %d bytes", MOST_HEADER_BYTES);
    char *text = malloc(length + 1);
    sg_error *error = text ? sg_source_read(source, text, length) : sg_out_of_memory();
    if (!error) error = sg_json_parse(text, length, header);
    free(text);
    return error;
}

sg_error *sg_safetensors_read(const sg_opened *opened, sg_tensor_file *file) {
    sg_file_cursor cursor = {opened};
    sg_source source = {sg_read_at_cursor, &cursor, opened->size};
    cJSON *header = NULL;
    sg_error *error = sg_error_context(read_header(&source, &header), "the safetensors header");
    data_area area = {opened, cursor.at, source.remaining, source.remaining};
    for (const cJSON *entry = header ? header->child : NULL; entry && !error; entry = entry->next)
        if (strcmp(entry->string, "__metadata__") != 0)
            error = sg_error_context(read_tensor(entry, &area, file), "'%s'", entry->string);
    cJSON_Delete(header);
    return error;
}
