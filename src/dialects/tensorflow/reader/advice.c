#include "dialects/tensorflow/reader/advice.h"

#include <string.h>

#include "base/text/text.h"
#include "dialects/tensorflow/reader/proto.h"

#define WRITE_JSON "write google.protobuf.json_format.MessageToJson(graph_def) to a .json file"

static sg_error *refuse_graph_def(const char *form, const char *parse) {
    return sg_fail(SG_ERR_UNSUPPORTED,
                   "this looks like a %s, and symgraph reads a GraphDef as JSON. In Python, make graph_def = "
                   "tf.compat.v1.GraphDef(), call %s, and " WRITE_JSON,
                   form, parse);
}

static sg_error *refuse_binary(void) {
    return refuse_graph_def("binary GraphDef (.pb)", "graph_def.ParseFromString(bytes)");
}

static sg_error *refuse_text(void) {
    return refuse_graph_def("text GraphDef (.pbtxt)", "google.protobuf.text_format.Parse(text, graph_def)");
}

static sg_error *refuse_saved_model(void) {
    return sg_fail(
        SG_ERR_UNSUPPORTED,
        "this looks like a TensorFlow SavedModel or checkpoint, and symgraph reads frozen graphs. Convert "
        "it with tensorflowjs_converter --input_format=tf_saved_model, or freeze its signature with "
        "convert_variables_to_constants_v2 and " WRITE_JSON);
}

static sg_error *refuse_keras(void) {
    return sg_fail(
        SG_ERR_UNSUPPORTED,
        "this looks like a Keras layers model, which holds no graph. Convert it with tensorflowjs_converter "
        "--output_format=tfjs_graph_model, or load it in Keras, freeze a tf.function of it with "
        "convert_variables_to_constants_v2 and " WRITE_JSON);
}

static bool begins_with(const char *at, const char *end, const char *prefix) {
    return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

static const char *skip_blanks_and_comments(const char *at, const char *end) {
    for (bool in_comment = false; at < end; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n');
        if (!in_comment && (!*at || !strchr(" \t\r\n", *at))) break;
    }
    return at;
}

static bool is_text_field(const char *at, const char *end, const char *name) {
    if (!begins_with(at, end, name)) return false;
    at = skip_blanks_and_comments(at + strlen(name), end);
    return at < end && (*at == '{' || *at == ':' || *at == '<');
}

/* Moves past the tag of field 1 and its length. False if that is not there, or is longer than the rest. */
static bool enter_first_field(sg_bytes *rest) {
    uint64_t tag, length;
    return sg_take_varint(rest, &tag) && tag == '\n' && sg_take_varint(rest, &length) &&
           length <= rest->length;
}

typedef sg_error *refusal(void);

/* NULL if the bytes are none of these forms. */
static refusal *refusal_of(const char *bytes, size_t length) {
    const char *end = bytes + length, *text = skip_blanks_and_comments(bytes, end);
    if (begins_with(bytes, end, "\x89HDF")) return refuse_keras;
    if (begins_with(bytes, end, "\x08\x01\x12") || is_text_field(text, end, "saved_model_schema_version") ||
        is_text_field(text, end, "meta_info_def"))
        return refuse_saved_model;
    if (is_text_field(text, end, "node") || is_text_field(text, end, "versions")) return refuse_text;
    /* A GraphDef starts with a node, and that with its name. */
    sg_bytes rest = {bytes, length};
    bool has_node = enter_first_field(&rest);
    return has_node && enter_first_field(&rest) ? refuse_binary : NULL;
}

bool sg_tf_is_other_form(const char *bytes, size_t length) {
    return refusal_of(bytes, length) != NULL;
}

sg_error *sg_tf_advise_on_bytes(const char *bytes, size_t length) {
    return refusal_of(bytes, length)();
}

sg_error *sg_tf_advise_on_model(sg_cursor model) {
    sg_cursor topology = sg_cursor_field(model, TFJS("model_topology"));
    if (sg_proto_has(model, TFJS("class_name")) || sg_proto_has(topology, TFJS("class_name")) ||
        sg_proto_has(topology, TFJS("model_config")))
        return refuse_keras();
    bool is_saved = sg_proto_has(model, TFJS("meta_graphs")) || sg_proto_has(model, TFJS("graph_def"));
    return is_saved ? refuse_saved_model() : NULL;
}

sg_error *sg_tf_advise_on_name(const char *name) {
    if (sg_ends_with(name, "saved_model.pb") || sg_ends_with(name, "saved_model.pbtxt") ||
        sg_ends_with(name, "fingerprint.pb") || sg_ends_with(name, "keras_metadata.pb") ||
        sg_ends_with(name, ".meta"))
        return refuse_saved_model();
    if (sg_ends_with(name, ".h5") || sg_ends_with(name, ".keras")) return refuse_keras();
    if (sg_ends_with(name, ".pbtxt")) return refuse_text();
    return sg_ends_with(name, ".pb") ? refuse_binary() : NULL;
}
