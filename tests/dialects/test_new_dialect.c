/* A dialect that the library has never heard of, in a binary format, with what ONNX needs of the graph. */
#include "dialects/evaluate.h"
#include "graph/attr_parse.h"
#include "graph/dialect.h"
#include "graph/parsed.h"
#include "ops/common/dims.h"

typedef struct toy_attrs {
    const sg_tensor *value;
} toy_attrs;

static const sg_attr constant_schema[] = {SG_TENSOR(toy_attrs, value, SG_REQUIRED), {0}};

static void constant_infer(sg_infer *in, const void *attrs) {
    const sg_type *type = &((const toy_attrs *)attrs)->value->type;
    sg_has_dtype(in, SG_OUT(0), type->dtype);
    sg_has_shape(in, SG_OUT(0), type->shape);
}

static void constant_lower(sg_builder *b, const sg_call *call) {
    const sg_tensor *value = ((const toy_attrs *)call->attrs)->value;
    call->y[0] = sg_constant(b, value->type.dtype, value->type.shape, value->data);
}

enum { X, SCALE, SHIFT };

static void affine_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    ck_assert_int_eq(sg_input_count(in), 3);
    sg_one_dtype(in);
    sg_same_shape(in, SG_IN(X), SG_OUT(0));
    sg_same_shape(in, SG_IN(X), SG_IN(SCALE));
    sg_has_shape(in, SG_IN(SHIFT), sg_known_shape(in, SG_IN(X)));
}

static void affine_lower(sg_builder *b, const sg_call *call) {
    sg_value y = call->x[SCALE] == SG_NO_VALUE ? call->x[X] : sg_mul(b, call->x[X], call->x[SCALE]);
    call->y[0] = call->x[SHIFT] == SG_NO_VALUE ? y : sg_add(b, y, call->x[SHIFT]);
}

static void double_lower(sg_builder *b, const sg_call *call) {
    call->y[0] = sg_add(b, call->x[0], call->x[0]);
}

static void square_lower(sg_builder *b, const sg_call *call) {
    call->y[0] = sg_mul(b, call->x[0], call->x[0]);
}

static const sg_op ops[] = {
    {"c", SG_ATTRS(toy_attrs, constant_schema), .infer = constant_infer, .lower = constant_lower},
    {"a", .slots = SG_SLOTS({"x"}, {"scale", SG_SLOT_WEIGHT, true}, {"shift", .optional = true}),
     .infer = affine_infer, .lower = affine_lower},
    {"g", .first_version = 2, .last_version = 3, .slots = sg_data_slot, .infer = sg_infer_like_input,
     .lower = double_lower},
    {"g", .first_version = 4, .slots = sg_data_slot, .infer = sg_infer_like_input, .lower = square_lower},
    {0},
};

/* A file is a zero byte, the version, and five bytes for each node: its operator, and a count of up to three
 * operands. Those of a constant are its elements. The others are nodes, where 255 omits an input. The
 * operator 'v' is a variable of two elements, and the last node is the head. */
enum { HEADER_BYTES = 2, NODE_BYTES = 5, NONE = 255 };

typedef struct reader {
    sg_graph *graph;
    sg_names operators;
} reader;

static sg_error *resolve(void *context, sg_parsed_node *parsed) {
    static const sg_type pair = {SG_FLOAT32, {1, {2}}};
    reader *r = context;
    sg_graph_node *node = &parsed->node;
    const unsigned char *record = parsed->source;
    if (!node->op_name) node->declared = &pair;
    if (node->op_name) node->op = sg_names_find(&r->operators, node->op_name, 1);
    if (*record != 'c') return NULL;
    char *fields;
    sg_tensor *value;
    SG_TRY(sg_attrs_create(node->op, &r->graph->arena, &fields));
    SG_TRY(sg_tensor_allocate(&(sg_type){SG_FLOAT32, SG_SHAPE(record[1])}, &value));
    for (int i = 0; i < record[1]; i++) sg_tensor_set(value, i, record[2 + i]);
    ((toy_attrs *)fields)->value = value;
    node->attrs = fields;
    return sg_graph_adopt_tensor(r->graph, value);
}

static bool recognises(const sg_graph_file *file) {
    return !file->json && file->size > HEADER_BYTES && !*file->bytes;
}

static sg_error *read_file(const sg_graph_file *file, const sg_read_options *options, sg_graph *graph) {
    (void)options;
    const unsigned char *record = (const unsigned char *)file->bytes + HEADER_BYTES;
    int32_t count = (int32_t)(file->size / NODE_BYTES);
    sg_parsed_node nodes[MOST_NODES];
    sg_edge edges[MOST_NODES][3], head = {count - 1};
    for (int32_t n = 0; n < count; n++, record += NODE_BYTES) {
        const char *op = *record == 'v' ? NULL : sg_arena_format(&graph->arena, "%c", *record);
        nodes[n] = (sg_parsed_node){{sg_arena_format(&graph->arena, "n%d", n), op},
                                    edges[n],
                                    *record == 'c' ? 0 : record[1],
                                    .source = record};
        for (int i = 0; i < 3; i++)
            edges[n][i] = (sg_edge){record[2 + i] == NONE ? SG_OMITTED : record[2 + i]};
    }
    graph->version = (unsigned char)file->bytes[1];
    graph->numpy_shapes = true;
    reader r = {graph};
    sg_error *error = sg_index_operators(graph->dialect->operators, graph->version, &r.operators);
    sg_parsed_graph parsed = {nodes, &head, count, 1, .resolve = resolve, .reader = &r};
    if (!error) error = sg_graph_index(&parsed, &graph->arena, graph);
    sg_names_release(&r.operators);
    return error;
}

static const char *output_name(const sg_graph_node *node, int output, sg_arena *arena) {
    return sg_arena_format(arena, "%s#%d", node->name, output);
}

static const sg_dialect toy = {"toy", (const sg_op *const[]){ops, NULL}, .recognises = recognises,
                               .read = read_file, .output_name = output_name};

static sg_graph *graph;
static float result[2];

/* The input is (3, 5). The toy dialect is tried after the real ones. */
static sg_error *run(const unsigned char *bytes, size_t size) {
    sg_graph_free(graph);
    sg_read_options options = {(const sg_dialect *[]){sg_dialects[0], sg_dialects[1], &toy, NULL}};
    SG_TRY(sg_graph_read((const char *)bytes, size, &options, &graph));
    return evaluate(graph, (const void *[]){(float[]){3, 5}}, result);
}

#define RUN(version, ...) \
    run((unsigned char[]){0, version, __VA_ARGS__}, sizeof((unsigned char[]){0, version, __VA_ARGS__}))
#define VARIABLE 'v', 0, 0, 0, 0
#define CONSTANT(a, b) 'c', 2, a, b, 0
#define ASSERT_RESULT(a, b) \
    ck_assert_msg(result[0] == (a) && result[1] == (b), "got (%g, %g)", result[0], result[1])

START_TEST(the_dialect_names_the_entries) {
    ASSERT_OK(RUN(2, VARIABLE, 'g', 1, 0, 0, 0));
    ck_assert_ptr_eq(graph->dialect, &toy);
    int32_t entry;
    ASSERT_OK(sg_graph_find_entry(graph, "n1#0", &entry));
    ck_assert_int_eq(entry, graph->heads[0]);
}

START_TEST(the_version_chooses_the_descriptor) {
    ASSERT_FAILS(RUN(1, VARIABLE, 'g', 1, 0, 0, 0), SG_ERR_UNSUPPORTED, "the operator g");
    for (unsigned char version = 2; version < 6; version++) {
        ASSERT_OK(RUN(version, VARIABLE, 'g', 1, 0, 0, 0));
        ASSERT_RESULT(version < 4 ? 6 : 9, version < 4 ? 10 : 25);
    }
}

START_TEST(an_attribute_may_be_a_tensor) {
    ASSERT_OK(RUN(1, CONSTANT(7, 8)));
    ASSERT_RESULT(7, 8);
}

START_TEST(an_optional_input_may_be_omitted_anywhere) {
    ASSERT_OK(RUN(1, VARIABLE, CONSTANT(2, 4), CONSTANT(10, 20), 'a', 3, 0, 1, 2));
    ASSERT_RESULT(16, 40);
    ASSERT_OK(RUN(1, VARIABLE, CONSTANT(2, 4), 'a', 2, 0, 1, 0));
    ASSERT_RESULT(6, 20);
    ASSERT_OK(RUN(1, VARIABLE, 'a', 3, 0, NONE, NONE));
    ASSERT_RESULT(3, 5);
    ASSERT_OK(RUN(1, VARIABLE, CONSTANT(10, 20), 'a', 3, 0, NONE, 1));
    ASSERT_RESULT(13, 25);
    const sg_graph_node *node = &graph->nodes[2];
    ck_assert_int_eq(node->input_count, 2);
    ck_assert_str_eq(sg_graph_slot_name(node, 1), "shift");
    ck_assert_int_eq(sg_graph_slot_role(node, 1), SG_SLOT_DATA);
}

START_TEST(messages_count_omitted_inputs) {
    ASSERT_FAILS(RUN(1, VARIABLE, 'c', 3, 1, 2, 3, 'a', 3, 0, NONE, 1), SG_ERR_INVALID,
                 "input 2 (shift, 'n1#0')");
    ASSERT_FAILS(RUN(1, VARIABLE, 'a', 3, NONE, 0, 0), SG_ERR_INVALID, "node 'n1' (a): it omits input 0");
}

static void free_graph(void) {
    sg_graph_free(graph);
    graph = NULL;
}

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, free_graph);
    tcase_add_test(tests, the_dialect_names_the_entries);
    tcase_add_test(tests, the_version_chooses_the_descriptor);
    tcase_add_test(tests, an_attribute_may_be_a_tensor);
    tcase_add_test(tests, an_optional_input_may_be_omitted_anywhere);
    tcase_add_test(tests, messages_count_omitted_inputs);
}
