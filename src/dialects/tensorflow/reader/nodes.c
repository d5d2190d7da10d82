/* Decides what each NodeDef becomes: a variable, an operator, or an operator that is not supported. */
#include <string.h>

#include "dialects/tensorflow/reader/reader.h"

/* Up to this version of GraphDef, a placeholder without dimensions could have any shape. */
enum { LAST_VERSION_WITHOUT_SCALARS = 21 };

static sg_error *make_placeholder(sg_tf_reader *r, const sg_tf_node *source, sg_graph_node *node) {
    sg_type *type = SG_NEW(&r->graph->arena, sg_type, 1);
    if (!type) return sg_out_of_memory();
    const cJSON *dtype = sg_proto_field(sg_tf_attr(source->json, "dtype"), "type");
    const cJSON *shape = sg_proto_field(sg_tf_attr(source->json, "shape"), "shape");
    SG_TRY(sg_proto_dtype(dtype, &type->dtype));
    SG_TRY(sg_proto_shape(shape, &type->shape));
    bool is_old = r->graph->version > 0 && r->graph->version <= LAST_VERSION_WITHOUT_SCALARS;
    if (!shape || (is_old && type->shape.rank == 0)) type->shape = SG_UNKNOWN_SHAPE;
    node->declared = type;
    node->op_name = NULL;
    return NULL;
}

/* A name that the manifest has twice is first the main graph's, and then the initialiser's. */
static const sg_sharded_weight *find_weight(const sg_tf_reader *r, const sg_tf_node *source) {
    size_t length = strlen(source->name);
    const sg_sharded_weight *weight =
        source->scope == &r->main_scope ? NULL : sg_names_find(&r->repeated_weights, source->name, length);
    return weight ? weight : sg_names_find(&r->weights, source->name, length);
}

static sg_error *read_tensor(sg_tf_reader *r, const sg_tf_node *source, sg_tensor **tensor) {
    const cJSON *json = sg_proto_field(sg_tf_attr(source->json, "value"), "tensor");
    const sg_sharded_weight *weight = find_weight(r, source);
    sg_type type;
    SG_TRY(sg_proto_tensor_type(json, &type));
    if (weight) return sg_shards_read(weight, type.dtype, tensor);
    if (r->has_manifest && sg_shape_count(&type.shape) && !sg_proto_tensor_has_values(json))
        return sg_fail(SG_ERR_INVALID, "the weights manifest does not list it");
    return sg_proto_tensor(json, &r->filled_bytes, tensor);
}

static sg_error *read_constant(sg_tf_reader *r, const sg_tf_node *source, const sg_tensor **value) {
    sg_graph *graph = r->graph;
    if (!SG_RESERVE(graph->tensors, graph->tensor_capacity, graph->tensor_count + 1))
        return sg_out_of_memory();
    sg_tensor **tensor = &graph->tensors[graph->tensor_count];
    SG_TRY(read_tensor(r, source, tensor));
    *value = *tensor;
    graph->tensor_count++;
    return NULL;
}

/* Axes, shapes and coefficients stay in the graph, where rules and passes see their values. */
static bool is_weight(const sg_tensor *value) {
    sg_dtype dtype = value->type.dtype;
    return dtype == SG_STRING || sg_tensor_count(value) > (sg_dtype_is_integer(dtype) ? SG_MAX_VALUES : 1);
}

static sg_error *make_absent_constant(sg_tf_reader *r, const sg_tf_node *source, sg_graph_node *node) {
    sg_type *type = SG_NEW(&r->graph->arena, sg_type, 1);
    if (!type) return sg_out_of_memory();
    SG_TRY(sg_proto_tensor_type(sg_proto_field(sg_tf_attr(source->json, "value"), "tensor"), type));
    node->declared = type;
    node->op_name = NULL;
    node->value_is_absent = true;
    return NULL;
}

static sg_error *make_constant(sg_tf_reader *r, const sg_tf_node *source, const sg_op *op,
                               sg_graph_node *node) {
    const sg_sharded_weight *weight = find_weight(r, source);
    if (weight && sg_shards_is_absent(weight)) return make_absent_constant(r, source, node);
    SG_TRY(read_constant(r, source, &node->value));
    node->declared = &node->value->type;
    if (is_weight(node->value)) {
        node->op_name = NULL;
    } else {
        node->op = op;
        node->attrs = node->value;
    }
    return NULL;
}

static sg_error *make_node(sg_tf_reader *r, const sg_tf_node *source, sg_graph_node *node) {
    const sg_op *op = sg_names_find(&r->operators, node->op_name, strlen(node->op_name));
    if (!op || source->joined) return NULL;
    if (source->is_fed || strcmp(op->name, "Placeholder") == 0) return make_placeholder(r, source, node);
    if (strcmp(op->name, "Const") == 0) return make_constant(r, source, op, node);
    SG_TRY(sg_tf_attrs_parse(source->json, op, &r->graph->arena, &node->attrs));
    node->op = op;
    return NULL;
}

sg_error *sg_tf_resolve(void *reader, sg_parsed_node *parsed) {
    sg_tf_reader *r = reader;
    sg_graph_node *node = &parsed->node;
    sg_error *error = make_node(r, parsed->source, node);
    parsed->listed_outputs = node->op && node->op->flags & SG_OP_TRAINING_OUTPUTS ? 0 : 1;
    if (sg_error_code(error) != SG_ERR_UNSUPPORTED) return error;
    /* The outputs may do without this node, so it is only listed, with what it asked for. */
    const char *listed = sg_arena_format(&r->graph->arena, "%s (%s)", node->op_name, sg_error_message(error));
    sg_error_free(error);
    if (!listed) return sg_out_of_memory();
    node->op_name = listed;
    return NULL;
}
