/* From AttrValues to the fields of an operator's attribute struct. */
#include <string.h>

#include "dialects/tensorflow/reader/reader.h"
#include "graph/attr_parse.h"

static const cJSON *attrs_of(const cJSON *node) {
    return sg_proto_field(node, "attr");
}

const cJSON *sg_tf_attr(const cJSON *node, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(attrs_of(node), key);
}

static sg_error *read_integer(const sg_attr *row, const cJSON *json, int64_t *value) {
    SG_TRY(sg_proto_integer(json, SG_INT64, value));
    return sg_attr_check_bounds(row, *value);
}

/* An attribute is a float32, printed with as few digits as tell it from the next. */
static sg_error *read_real(const cJSON *json, double *value) {
    SG_TRY(sg_proto_real(json, value));
    *value = (float)*value;
    return NULL;
}

static sg_error *read_text(const cJSON *json, sg_arena *arena, const char **text) {
    sg_bytes bytes;
    SG_TRY(sg_proto_bytes(json, arena, &bytes));
    *text = bytes.at;
    return strlen(bytes.at) == bytes.length ? NULL : sg_fail(SG_ERR_INVALID, "it holds a zero byte");
}

static sg_error *read_choice(const sg_attr *row, const cJSON *json, sg_arena *arena, void *field) {
    const char *text;
    SG_TRY(read_text(json, arena, &text));
    if (sg_attr_choose(row, text, field)) return NULL;
    return sg_fail(SG_ERR_UNSUPPORTED, "%s %.40s", row->name, text);
}

static sg_error *read_list(const sg_attr *row, const cJSON *list, sg_arena *arena, void *field) {
    const char *member = row->kind == SG_ATTR_INTS ? "i" : row->kind == SG_ATTR_REALS ? "f" : "s";
    if (!cJSON_IsObject(list)) return sg_fail(SG_ERR_INVALID, "'list' is not an object");
    for (const cJSON *other = list->child; other; other = other->next)
        if (other->child && strcmp(other->string, member) != 0)
            return sg_fail(SG_ERR_INVALID, "it is a list of '%s', not of '%s'", other->string, member);
    const cJSON *item;
    SG_TRY(sg_proto_items(list, member, &item));
    int count = (int)sg_proto_count(item);
    void *items = sg_arena_alloc(arena, (size_t)count, sizeof(int64_t));
    if (!items) return sg_out_of_memory();
    for (int i = 0; item; item = item->next, i++) {
        if (row->kind == SG_ATTR_INTS) SG_TRY(read_integer(row, item, (int64_t *)items + i));
        if (row->kind == SG_ATTR_REALS) SG_TRY(read_real(item, (double *)items + i));
        if (row->kind != SG_ATTR_ENUMS) continue;
        int position = 0;
        SG_TRY(read_choice(row, item, arena, &position));
        ((int64_t *)items)[i] = position;
    }
    if (row->kind == SG_ATTR_REALS)
        *(sg_reals *)field = (sg_reals){count, items};
    else
        *(sg_ints *)field = (sg_ints){count, items};
    return NULL;
}

static sg_error *read_value(const sg_attr *row, const cJSON *attr, sg_arena *arena, void *field) {
    static const char *const members[] = {
        [SG_ATTR_BOOL] = "b",     [SG_ATTR_INT] = "i",       [SG_ATTR_REAL] = "f",
        [SG_ATTR_ENUM] = "s",     [SG_ATTR_DTYPE] = "type",  [SG_ATTR_INTS] = "list",
        [SG_ATTR_REALS] = "list", [SG_ATTR_SHAPE] = "shape", [SG_ATTR_STRING] = "s",
        [SG_ATTR_ENUMS] = "list"};
    const cJSON *json = sg_proto_field(attr, members[row->kind]);
    if (!json) return sg_fail(SG_ERR_INVALID, "it is not of the form {\"%s\": ...}", members[row->kind]);
    switch (row->kind) {
    case SG_ATTR_BOOL: return sg_proto_bool(json, field);
    case SG_ATTR_INT: return read_integer(row, json, field);
    case SG_ATTR_REAL: return read_real(json, field);
    case SG_ATTR_ENUM: return read_choice(row, json, arena, field);
    case SG_ATTR_DTYPE: return sg_proto_dtype(json, field);
    case SG_ATTR_SHAPE: return sg_proto_shape(json, field);
    case SG_ATTR_STRING: return read_text(json, arena, field);
    default: return read_list(row, json, arena, field);
    }
}

/* Most dtype attributes repeat what inference finds, and names with an underscore are the runtime's notes. */
static bool needs_no_row(const cJSON *attr) {
    const cJSON *list = sg_proto_field(attr, "list");
    return attr->string[0] == '_' || sg_proto_field(attr, "type") || sg_proto_field(list, "type") ||
           (list && !list->child);
}

static sg_error *read_row(const cJSON *node, const sg_attr *row, sg_arena *arena, void *field) {
    const cJSON *attr = sg_tf_attr(node, row->name);
    if (row->kind == SG_ATTR_IGNORED) return NULL;
    if (!attr || (cJSON_IsObject(attr) && !attr->child)) return sg_attr_default(row, true, arena, field);
    sg_error *error = read_value(row, attr, arena, field);
    if (sg_error_code(error) == SG_ERR_UNSUPPORTED) return error;
    return sg_error_context(error, "attribute '%s'", row->name);
}

sg_error *sg_tf_attrs_parse(const cJSON *node, const sg_op *op, sg_arena *arena, const void **attrs) {
    const cJSON *all = attrs_of(node);
    for (const cJSON *attr = all && op->schema ? all->child : NULL; attr; attr = attr->next)
        if (!sg_schema_row(op->schema, attr->string) && !needs_no_row(attr))
            return sg_fail(SG_ERR_UNSUPPORTED, "attribute %.40s", attr->string);
    *attrs = op->preset;
    if (!op->attrs_size) return NULL;
    char *fields;
    SG_TRY(sg_attrs_create(op, arena, &fields));
    *attrs = fields;
    for (const sg_attr *row = op->schema; row && row->name; row++)
        SG_TRY(read_row(node, row, arena, fields + row->offset));
    return NULL;
}
