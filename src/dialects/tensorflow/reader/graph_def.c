/* Copies the nodes into a parsed graph and connects them by name. A TensorFlow.js model has a second GraphDef
 * that fills its tables; both become one graph. A GraphDef names no outputs, so without a signature the heads
 * are the results that nothing uses. */
#include "dialects/tensorflow/reader/graph_def.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "dialects/tensorflow/reader/advice.h"
#include "dialects/tensorflow/reader/functions.h"
#include "dialects/tensorflow/reader/reader.h"

bool sg_is_tensorflow_json(const cJSON *json) {
    static const char *const fields[] = {"node", "model_topology", "class_name", "meta_graphs", "graph_def"};
    for (size_t i = 0; i < SG_COUNT_OF(fields); i++)
        if (sg_proto_field(json, fields[i])) return !sg_proto_field(json, "nodes");
    return false;
}

static sg_tf_node *find_node(const sg_names *scope, const char *name) {
    return (sg_tf_node *)sg_names_find(scope, name, strlen(name));
}

static sg_tf_node *node_at(const sg_tf_reader *r, int32_t position) {
    return r->parsed.nodes[position].source;
}

static bool has_op(const sg_tf_node *node, const char *op) {
    return strcmp(node->parsed->node.op_name, op) == 0;
}

/* ---- Nodes ---- */

static sg_error *add_node(sg_tf_reader *r, const cJSON *json, sg_names *scope) {
    const char *name = sg_proto_text(json, "name"), *op = sg_proto_text(json, "op");
    const cJSON *attrs = sg_proto_field(json, "attr");
    if (!name || !*name) return sg_fail(SG_ERR_INVALID, "node %zu has no 'name' string", scope->count);
    if (!op) return sg_fail(SG_ERR_INVALID, "node '%s' has no 'op' string", name);
    if (attrs && !cJSON_IsObject(attrs))
        return sg_fail(SG_ERR_INVALID, "node '%s': 'attr' is not an object", name);
    if (find_node(scope, name)) return sg_fail(SG_ERR_INVALID, "two nodes are named '%s'", name);

    sg_arena *arena = &r->graph->arena;
    sg_tf_node *node = SG_NEW(&r->scratch, sg_tf_node, 1);
    const char *unique = sg_arena_string(arena, name);
    if (unique && find_node(&r->graph_names, unique))
        unique = sg_arena_format(arena, "%s (initialiser)", name);
    const char *op_name = sg_arena_string(arena, op);
    if (!node || !unique || !op_name) return sg_out_of_memory();
    if (find_node(&r->graph_names, unique))
        return sg_fail(SG_ERR_INVALID, "two nodes are named '%s'", unique);
    *node = (sg_tf_node){json, name, &r->parsed.nodes[r->parsed.node_count++], scope,
                         .is_used = sg_tf_is_inlined(json)};
    *node->parsed = (sg_parsed_node){.node = {.name = unique, .op_name = op_name}, .source = node};
    SG_TRY(sg_names_add(scope, name, strlen(name), node));
    return sg_names_add(&r->graph_names, unique, strlen(unique), node);
}

/* A table that both graphs name is one table. */
static sg_tf_node *shared_table(const sg_tf_reader *r, const cJSON *json) {
    const char *name = sg_proto_text(json, "name"), *op_name = sg_proto_text(json, "op");
    sg_tf_node *node = name && op_name ? find_node(&r->main_scope, name) : NULL;
    const sg_op *op =
        node && has_op(node, op_name) ? sg_names_find(&r->operators, op_name, strlen(op_name)) : NULL;
    return op && op->flags & SG_OP_RESOURCE ? node : NULL;
}

static sg_error *add_nodes(sg_tf_reader *r, const cJSON *graph_def, const cJSON *initialiser) {
    const cJSON *first, *first_initialising;
    SG_TRY(sg_proto_items(graph_def, "node", &first));
    SG_TRY(sg_proto_items(initialiser, "node", &first_initialising));
    if (!first) return sg_fail(SG_ERR_INVALID, "the graph has no nodes");
    int64_t count = (int64_t)sg_proto_count(first) + (int64_t)sg_proto_count(first_initialising);
    SG_TRY(sg_graph_check_size(count));
    r->parsed.nodes = SG_NEW(&r->scratch, sg_parsed_node, count);
    if (!r->parsed.nodes) return sg_out_of_memory();
    for (const cJSON *json = first; json; json = json->next) SG_TRY(add_node(r, json, &r->main_scope));
    for (const cJSON *json = first_initialising; json; json = json->next) {
        const sg_tf_node *table = shared_table(r, json);
        SG_TRY(table ? sg_names_add(&r->initialiser_scope, table->name, strlen(table->name), table)
                     : add_node(r, json, &r->initialiser_scope));
    }
    return NULL;
}

/* ---- Edges ---- */

/* "name" or "name:1" */
static sg_error *find_output(const sg_tf_reader *r, const sg_names *scope, const char *text, sg_edge *edge) {
    if (!text) return sg_fail(SG_ERR_INVALID, "a tensor's name is not a string");
    const char *colon = strrchr(text, ':');
    bool indexed = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
    const sg_tf_node *node = sg_names_find(scope, text, indexed ? (size_t)(colon - text) : strlen(text));
    if (!node) return sg_fail(SG_ERR_INVALID, "'%s' names no node of the graph", text);
    long long output = indexed ? strtoll(colon + 1, NULL, 10) : 0;
    if (output >= SG_MAX_OUTPUTS) return sg_fail(SG_ERR_INVALID, "there is no output '%s'", text);
    *edge =
        node->joined ? *node->joined : (sg_edge){(int32_t)(node->parsed - r->parsed.nodes), (int32_t)output};
    return NULL;
}

static sg_error *connect(sg_tf_reader *r, const sg_tf_node *node) {
    sg_parsed_node *parsed = node->parsed;
    const cJSON *input;
    SG_TRY(sg_proto_items(node->json, "input", &input));
    sg_edge *edges = SG_NEW(&r->scratch, sg_edge, sg_proto_count(input));
    int32_t *controls = SG_NEW(&r->scratch, int32_t, sg_proto_count(input));
    if (!edges || !controls) return sg_out_of_memory();
    parsed->edges = edges;
    parsed->node.controls = controls;
    /* Cutting a loop's back edge lets its operators be listed as unsupported. */
    bool is_cut = node->is_fed || has_op(node, "NextIteration") || has_op(node, "RefNextIteration");
    for (; input; input = input->next) {
        const char *text = cJSON_GetStringValue(input);
        bool is_control = text && *text == '^';
        sg_edge edge;
        SG_TRY(find_output(r, node->scope, is_control ? text + 1 : text, &edge));
        node_at(r, edge.node)->is_used = true;
        if (is_cut) continue;
        if (is_control)
            controls[parsed->node.control_count++] = edge.node;
        else
            edges[parsed->edge_count++] = edge;
    }
    return NULL;
}

/* ---- Signatures ---- */

static const cJSON *first_port(const cJSON *signature, const char *side) {
    const cJSON *ports = sg_proto_field(signature, side);
    return ports && cJSON_IsObject(ports) ? ports->child : NULL;
}

static sg_error *find_port(const sg_tf_reader *r, const sg_names *scope, const cJSON *port, sg_edge *edge) {
    return sg_error_context(find_output(r, scope, sg_proto_text(port, "name"), edge), "the signature's '%s'",
                            port->string);
}

static sg_error *resource_key(sg_tf_reader *r, const cJSON *port, const int64_t **key) {
    const cJSON *id = sg_proto_field(port, "resource_id");
    int64_t *number = id ? SG_NEW(&r->scratch, int64_t, 1) : NULL;
    *key = number;
    if (id && !number) return sg_out_of_memory();
    return id ? sg_proto_integer(id, SG_INT64, number) : NULL;
}

static sg_error *index_resources(sg_tf_reader *r, const cJSON *signature, sg_names *resources) {
    for (const cJSON *port = first_port(signature, "outputs"); port; port = port->next) {
        const int64_t *key;
        SG_TRY(resource_key(r, port, &key));
        if (!key) continue;
        sg_edge *edge = SG_NEW(&r->scratch, sg_edge, 1);
        if (!edge) return sg_out_of_memory();
        SG_TRY(find_port(r, &r->initialiser_scope, port, edge));
        SG_TRY(sg_names_add(resources, (const char *)key, sizeof *key, edge));
    }
    return NULL;
}

/* An input with a resource id is the initialiser's output that has the same. */
static sg_error *read_inputs(sg_tf_reader *r, const cJSON *signature, const sg_names *resources) {
    for (const cJSON *port = first_port(signature, "inputs"); port; port = port->next) {
        const char *name = sg_proto_text(port, "name");
        const int64_t *key;
        sg_edge edge;
        SG_TRY(resource_key(r, port, &key));
        sg_error *absent = find_output(r, &r->main_scope, name, &edge);
        if (sg_error_code(absent) == SG_ERR_MEMORY) return absent;
        bool is_pruned = absent != NULL; /* the converter drops inputs that no output needs */
        sg_error_free(absent);
        if (is_pruned) continue;
        sg_tf_node *node = node_at(r, edge.node);
        node->is_fed = has_op(node, "PlaceholderWithDefault");
        if (!key || node->scope != &r->main_scope) continue;
        node->joined = sg_names_find(resources, (const char *)key, sizeof *key);
        node->is_used = true;
        if (!node->joined)
            return sg_fail(SG_ERR_INVALID, "the model's initialiser does not yield the resource of '%s'",
                           name);
    }
    return NULL;
}

static sg_error *read_signature(sg_tf_reader *r, const cJSON *signature, const cJSON *initialiser_signature) {
    sg_names resources = {0};
    sg_error *error = index_resources(r, initialiser_signature, &resources);
    if (!error) error = read_inputs(r, signature, &resources);
    sg_names_release(&resources);
    SG_TRY(error);
    const cJSON *port = first_port(signature, "outputs");
    sg_edge *heads = SG_NEW(&r->scratch, sg_edge, sg_proto_count(port));
    if (!heads) return sg_out_of_memory();
    r->parsed.heads = heads;
    for (; port; port = port->next)
        SG_TRY(find_port(r, &r->main_scope, port, &heads[r->parsed.head_count++]));
    return NULL;
}

static sg_error *add_alias(sg_graph *graph, const char *name, int32_t entry) {
    const char *copy = sg_arena_string(&graph->arena, name);
    graph->aliases[graph->alias_count++] = (sg_alias){copy, entry};
    return copy ? NULL : sg_out_of_memory();
}

static sg_error *list_aliases(sg_tf_reader *r, const cJSON *signature) {
    sg_graph *graph = r->graph;
    const cJSON *input = first_port(signature, "inputs"), *output = first_port(signature, "outputs");
    graph->aliases = SG_NEW(&graph->arena, sg_alias, sg_proto_count(input) + sg_proto_count(output));
    int32_t *entry_of = SG_NEW(&r->scratch, int32_t, r->parsed.node_count);
    if (!graph->aliases || !entry_of) return sg_out_of_memory();
    for (const sg_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (!node->refusal)
            entry_of[find_node(&r->graph_names, node->name)->parsed - r->parsed.nodes] = node->first_entry;
    for (; input; input = input->next) {
        sg_edge edge;
        sg_error *absent = find_output(r, &r->main_scope, sg_proto_text(input, "name"), &edge);
        if (sg_error_code(absent) == SG_ERR_MEMORY) return absent;
        bool is_variable = !absent && !r->parsed.nodes[edge.node].node.op_name;
        sg_error_free(absent);
        if (is_variable) SG_TRY(add_alias(graph, input->string, entry_of[edge.node]));
    }
    for (int32_t h = 0; output; output = output->next)
        SG_TRY(add_alias(graph, output->string, graph->heads[h++]));
    return NULL;
}

/* ---- The graph ---- */

static bool is_named_as_input(const sg_read_options *options, const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < options->input_count; i++) {
        const char *given = options->inputs[i];
        if (fnmatch(given, name, 0) == 0 ||
            (strncmp(given, name, length) == 0 && strcmp(given + length, ":0") == 0))
            return true;
    }
    return false;
}

/* What a node that nothing uses is worth as an output. Only the best that the graph has become heads. */
typedef enum head_rank { NO_HEAD, SOURCE_HEAD, EFFECT_HEAD, RESULT_HEAD } head_rank;

static head_rank rank_as_head(const sg_tf_reader *r, const sg_graph_node *node) {
    const sg_tf_node *source = node->refusal ? NULL : find_node(&r->graph_names, node->name);
    if (!source || source->is_used || source->scope != &r->main_scope ||
        sg_graph_node_is(node, SG_OP_RESOURCE))
        return NO_HEAD;
    if (sg_graph_node_is(node, SG_OP_INITIALISER) || !node->op_name || node->value) return SOURCE_HEAD;
    return sg_graph_node_is(node, SG_OP_EFFECT) ? EFFECT_HEAD : RESULT_HEAD;
}

static sg_error *choose_heads(sg_tf_reader *r) {
    sg_graph *graph = r->graph;
    const sg_graph_node *end = graph->nodes + graph->node_count;
    head_rank best = SOURCE_HEAD;
    for (const sg_graph_node *node = graph->nodes; node < end; node++)
        best = sg_max(best, rank_as_head(r, node));
    graph->heads = SG_NEW(&graph->arena, int32_t, graph->entry_count);
    if (!graph->heads) return sg_out_of_memory();
    for (const sg_graph_node *node = graph->nodes; node < end; node++) {
        if (rank_as_head(r, node) != best) continue;
        for (int32_t i = 0; i < node->output_count; i++)
            graph->heads[graph->head_count++] = node->first_entry + i;
    }
    return NULL;
}

static sg_error *refuse_data_from_effects(const sg_graph *graph) {
    for (const sg_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (int32_t i = 0; i < node->input_count; i++) {
            const sg_graph_node *input = &graph->nodes[graph->entry_node[node->inputs[i]]];
            if (sg_graph_node_is(input, SG_OP_EFFECT))
                return sg_graph_node_context(
                    sg_fail(SG_ERR_INVALID,
                            "its input '%s' (%s) has no output: a control edge is written '^%s'", input->name,
                            input->op_name, input->name),
                    node);
        }
    }
    return NULL;
}

static sg_error *list_initialisers(sg_graph *graph) {
    graph->initialisers = SG_NEW(&graph->arena, int32_t, graph->node_count);
    if (!graph->initialisers) return sg_out_of_memory();
    for (int32_t n = 0; n < graph->node_count; n++)
        if (sg_graph_node_is(&graph->nodes[n], SG_OP_INITIALISER))
            graph->initialisers[graph->initialiser_count++] = n;
    return NULL;
}

static sg_error *read_manifest(sg_tf_reader *r, const cJSON *manifest) {
    if (!r->options->folder) return sg_fail(SG_ERR_INVALID, "there is no folder to read the weights from");
    return sg_shards_index(manifest, r->options->folder, r->options->may_lack_shards, &r->scratch,
                           &r->weights, &r->repeated_weights);
}

static sg_error *read_model(sg_tf_reader *r, const cJSON *json) {
    SG_TRY(sg_tf_advise_on_json(json));
    const cJSON *topology = sg_proto_field(json, "model_topology"), *graph_def = topology ? topology : json;
    const cJSON *signature = sg_proto_field(json, "signature");
    if (!signature) signature = sg_proto_field(sg_proto_field(json, "user_defined_metadata"), "signature");
    int64_t version;
    SG_TRY(sg_proto_integer(sg_proto_field(sg_proto_field(graph_def, "versions"), "producer"), SG_INT32,
                            &version));
    r->graph->version = (int)version;
    SG_TRY(sg_index_operators(r->options->tensorflow_ops, &r->operators));
    const cJSON *initialiser = sg_proto_field(json, "model_initializer");
    SG_TRY(sg_tf_inline_calls((cJSON *)graph_def));
    SG_TRY(sg_tf_inline_calls((cJSON *)initialiser));
    SG_TRY(add_nodes(r, graph_def, initialiser));
    const cJSON *manifest = sg_proto_field(json, "weights_manifest");
    r->has_manifest = topology || manifest;
    if (manifest) SG_TRY(read_manifest(r, manifest));
    SG_TRY(read_signature(r, signature, sg_proto_field(json, "initializer_signature")));
    for (int32_t n = 0; n < r->parsed.node_count; n++) {
        sg_tf_node *node = node_at(r, n);
        node->is_fed |= has_op(node, "PlaceholderWithDefault") && is_named_as_input(r->options, node->name);
        SG_TRY(sg_graph_node_context(connect(r, node), &node->parsed->node));
    }
    SG_TRY(sg_graph_index(&r->parsed, &r->graph->arena, r->graph));
    SG_TRY(refuse_data_from_effects(r->graph));
    SG_TRY(list_aliases(r, signature));
    if (!r->graph->head_count) SG_TRY(choose_heads(r));
    return list_initialisers(r->graph);
}

sg_error *sg_tensorflow_json_read(cJSON *json, const sg_read_options *options, sg_graph *graph) {
    graph->dialect = SG_TENSORFLOW;
    graph->numpy_shapes = true;
    sg_tf_reader r = {.options = options, .graph = graph};
    r.parsed = (sg_parsed_graph){.keep_all = true, .resolve = sg_tf_resolve, .reader = &r};
    sg_error *error = read_model(&r, json);
    sg_names_release(&r.operators);
    sg_names_release(&r.weights);
    sg_names_release(&r.repeated_weights);
    sg_names_release(&r.main_scope);
    sg_names_release(&r.initialiser_scope);
    sg_names_release(&r.graph_names);
    sg_arena_release(&r.scratch);
    return error;
}
