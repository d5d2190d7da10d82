/* The TensorFlow reader over protobuf's binary encoding, which shows that it depends on nothing of JSON's.
 * The encoding here trusts its input. The graph's bytes follow the encoding's specification and TensorFlow's
 * .proto files. */
#include "dialects/evaluate.h"
#include "dialects/tensorflow/reader/graph_def.h"
#include "ops/common/dims.h"

/* ---- The encoding. A cursor's `at` is a value, or the entry that holds a map's value. ---- */

enum { WIRE_VARINT = 0, WIRE_64 = 1, WIRE_DELIMITED = 2, WIRE_32 = 5 };

static sg_arena strings;

static sg_bytes bytes_between(const void *at, const void *end) {
    return (sg_bytes){at, (size_t)((const char *)end - (const char *)at)};
}

static uint64_t varint(sg_bytes *rest) {
    uint64_t value;
    ck_assert(sg_take_varint(rest, &value));
    return value;
}

/* Moves past one value, and returns the payload of a delimited one. */
static sg_bytes take(sg_bytes *rest, uint64_t wire) {
    uint64_t length = wire == WIRE_32 ? 4 : wire == WIRE_64 ? 8 : varint(rest);
    sg_bytes payload = {rest->at, wire == WIRE_VARINT ? 0 : length};
    *rest = (sg_bytes){rest->at + payload.length, rest->length - payload.length};
    return payload;
}

static uint64_t wire_of(sg_field field) {
    static const uint64_t wires[] = {WIRE_DELIMITED, WIRE_VARINT, WIRE_32, WIRE_64, WIRE_DELIMITED};
    return wires[field.kind];
}

static sg_cursor search(const sg_encoding *encoding, sg_bytes rest, sg_field field) {
    const char *end = rest.at + rest.length;
    while (rest.length) {
        uint64_t tag = varint(&rest);
        const char *value = rest.at;
        sg_bytes payload = take(&rest, tag & 7);
        if (tag >> 3 != (uint64_t)field.number) continue;
        bool is_packed = (tag & 7) != wire_of(field);
        if (!is_packed || payload.length)
            return (sg_cursor){encoding, is_packed ? payload.at : value, end, rest.at, field};
    }
    return (sg_cursor){0};
}

static sg_bytes outer_payload(sg_cursor value) {
    sg_bytes rest = bytes_between(value.at, value.run_end);
    return take(&rest, WIRE_DELIMITED);
}

static sg_bytes part_of_entry(sg_cursor entry, int number) {
    return outer_payload(search(entry.encoding, outer_payload(entry), SG_FIELD("", number)));
}

/* The outermost message has no field, and no length in front. */
static sg_bytes payload_of(sg_cursor value) {
    if (!value.field.name) return bytes_between(value.at, value.end);
    return value.field.kind == SG_FIELD_MAP ? part_of_entry(value, 2) : outer_payload(value);
}

static bool is_message(sg_cursor value) {
    return wire_of(value.field) == WIRE_DELIMITED;
}

static sg_cursor find_field(sg_cursor message, sg_field field) {
    return search(message.encoding, payload_of(message), field);
}

static sg_error *find_items(sg_cursor message, sg_field field, sg_cursor *first) {
    *first = find_field(message, field);
    return NULL;
}

static sg_cursor next_item(sg_cursor item) {
    sg_bytes rest = bytes_between(item.at, item.end);
    take(&rest, wire_of(item.field));
    item.at = rest.at;
    return item.at == item.run_end ? search(item.encoding, rest, item.field) : item;
}

static const char *terminated(sg_bytes text) {
    return sg_arena_format(&strings, "%.*s", (int)text.length, text.at);
}

static const char *name_of(sg_cursor value) {
    return value.field.kind == SG_FIELD_MAP ? terminated(part_of_entry(value, 1)) : value.field.name;
}

static const char *text_of(sg_cursor value) {
    return is_message(value) ? terminated(payload_of(value)) : NULL;
}

static size_t size_of(sg_cursor value) {
    return is_message(value) ? payload_of(value).length : bytes_between(value.at, value.run_end).length;
}

static bool read_integer(sg_cursor value, bool is_unsigned, int64_t *result) {
    (void)is_unsigned;
    sg_bytes rest = bytes_between(value.at, value.run_end);
    *result = (int64_t)varint(&rest);
    return value.field.kind == SG_FIELD_VARINT;
}

static bool read_bool(sg_cursor value, bool *result) {
    *result = *(const char *)value.at;
    return value.field.kind == SG_FIELD_VARINT;
}

static bool read_float(sg_cursor value, double *result) {
    float real;
    memcpy(&real, value.at, sizeof real);
    *result = real;
    return value.field.kind == SG_FIELD_FLOAT;
}

static sg_error *read_bytes(sg_cursor value, sg_arena *arena, sg_bytes *result) {
    (void)arena;
    *result = payload_of(value);
    return NULL;
}

static sg_error *mismatch(sg_cursor value, const char *expected) {
    return sg_fail(SG_ERR_INVALID, "%s is not %s", value.field.name, expected);
}

static sg_error *read_file(const sg_graph_file *file, const sg_read_options *options, sg_graph *graph) {
    static const sg_encoding binary = {find_field,   find_items, next_item,  name_of,
                                       text_of,      is_message, size_of,    read_bool,
                                       read_integer, read_float, read_bytes, mismatch};
    return sg_tf_read_model((sg_cursor){&binary, file->bytes, file->bytes + file->size}, options, graph);
}

/* ---- Writing messages ---- */

#define RAW(literal) ((sg_bytes){literal, sizeof(literal) - 1})
#define FIELD(number, ...) delimited(number, JOIN(__VA_ARGS__))
#define JOIN(...) join((sg_bytes[]){__VA_ARGS__, {0}})
#define TEXT(number, literal) delimited(number, RAW(literal))

static sg_bytes join(const sg_bytes *parts) {
    char *at = SG_NEW(&strings, char, 1024);
    size_t length = 0;
    for (; parts->at; length += parts++->length) memcpy(at + length, parts->at, parts->length);
    return (sg_bytes){at, length};
}

static sg_bytes delimited(int number, sg_bytes payload) {
    bool is_long = payload.length > 127;
    char head[] = {(char)(number << 3 | WIRE_DELIMITED), (char)(payload.length | is_long << 7),
                   (char)(payload.length >> 7)};
    return JOIN({head, 2U + is_long}, payload);
}

#define NODE(number, name, op, ...) FIELD(number, TEXT(1, name), TEXT(2, op), __VA_ARGS__)
#define INPUT(name) TEXT(3, name)
#define ATTR(key, value) FIELD(5, TEXT(1, key), FIELD(2, value))
#define SHAPE_1_BY_2(number) FIELD(number, TEXT(2, "\x08\x01"), TEXT(2, "\x08\x02"))
#define PLACEHOLDER \
    NODE(1, "x", "Placeholder", ATTR("dtype", RAW("\x30\x01")), ATTR("shape", SHAPE_1_BY_2(7)))
/* The floats 2 and -10, packed. */
#define TENSOR FIELD(8, RAW("\x08\x01"), SHAPE_1_BY_2(2), TEXT(5, "\0\0\0\x40\0\0\x20\xC1"))

extern const sg_dialect sg_tensorflow_dialect;

/* The input is (3, 5). */
static void assert_result(sg_bytes graph_def, sg_op_families operators, float first, float second) {
    sg_dialect dialect = sg_tensorflow_dialect;
    dialect.read = read_file;
    dialect.operators = operators;
    sg_graph *graph;
    float y[2];
    ASSERT_OK(sg_graph_read(graph_def.at, graph_def.length,
                            &(sg_read_options){(const sg_dialect *[]){&dialect, NULL}}, &graph));
    ASSERT_OK(evaluate(graph, (const void *[]){(float[]){3, 5}}, y));
    ck_assert_float_eq(y[0], first);
    ck_assert_float_eq(y[1], second);
    sg_graph_free(graph);
    sg_arena_release(&strings);
}

/* y = squeeze(f(x * w)), where f is a leaky ReLU of slope 0.5. */
START_TEST(a_graph_def_with_a_function_is_read_from_the_binary_encoding) {
    sg_bytes function = FIELD(1, FIELD(1, TEXT(1, "f"), FIELD(2, TEXT(1, "in")), FIELD(3, TEXT(1, "out"))),
                              NODE(3, "leak", "LeakyRelu", INPUT("in"), ATTR("alpha", RAW("\x25\0\0\0\x3F"))),
                              FIELD(4, TEXT(1, "out"), TEXT(2, "leak:activations:0")));
    sg_bytes graph_def =
        JOIN(PLACEHOLDER, NODE(1, "w", "Const", ATTR("value", TENSOR)),
             NODE(1, "product", "Mul", INPUT("x"), INPUT("w")),
             NODE(1, "call", "PartitionedCall", INPUT("product"), ATTR("f", FIELD(10, TEXT(1, "f")))),
             NODE(1, "y", "Squeeze", INPUT("call"), ATTR("squeeze_dims", FIELD(1, TEXT(3, "\0")))),
             FIELD(2, function));
    assert_result(graph_def, sg_tensorflow_dialect.operators, 6, -25);
}

typedef struct offset_attrs {
    const sg_tensor *by;
} offset_attrs;

static void offset_lower(sg_builder *b, const sg_call *call) {
    const sg_tensor *by = ((const offset_attrs *)call->attrs)->by;
    call->y[0] =
        by ? sg_add(b, call->x[0], sg_constant(b, by->type.dtype, by->type.shape, by->data)) : call->x[0];
}

START_TEST(a_tensor_attribute_is_read_into_its_field) {
    static const sg_attr schema[] = {SG_TENSOR(offset_attrs, by, "None"), {0}};
    static const sg_op ops[] = {{"Placeholder"},
                                {"Offset", NULL, SG_ATTRS(offset_attrs, schema), .slots = sg_data_slot,
                                 .infer = sg_infer_like_input, .lower = offset_lower},
                                {0}};
    static const sg_op *const families[] = {ops, NULL};
    assert_result(JOIN(PLACEHOLDER, NODE(1, "y", "Offset", INPUT("x"), ATTR("by", TENSOR))), families, 5, -5);
    assert_result(JOIN(PLACEHOLDER, NODE(1, "y", "Offset", INPUT("x"))), families, 3, 5);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_graph_def_with_a_function_is_read_from_the_binary_encoding);
    tcase_add_test(tests, a_tensor_attribute_is_read_into_its_field);
}
