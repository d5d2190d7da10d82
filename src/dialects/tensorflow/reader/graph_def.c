/* Copies the nodes into a parsed graph and connects them by name. A TensorFlow.js model has a second GraphDef
 * that fills its tables; both become one graph. A GraphDef names no outputs, so without a signature the heads
 * are the results that nothing uses. */
#include "dialects/tensorflow/reader/graph_def.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "dialects/tensorflow/reader/advice.h"
#include "dialects/tensorflow/reader/reader.h"
#include "ops/common/tables.h"

bool sg_tf_is_model(sg_cursor model) {
    const sg_field fields[] = {GRAPH_NODE, TFJS("model_topology"), TFJS("class_name"), TFJS("meta_graphs"),
                               TFJS("graph_def")};
    for (size_t i = 0; i < SG_COUNT_OF(fields); i++)
        if (sg_proto_has(model, fields[i])) return true;
    return false;
}

static sg_tf_node *find_node(const sg_names *scope, const char *name) {
    return (sg_tf_node *)sg_names_find(scope, name, strlen(name));
}

static sg_tf_node *node_at(const sg_tf_reader *r, int32_t position) {
    return (sg_tf_node *)r->parsed.nodes[position].source;
}

static bool has_op(const sg_tf_node *node, const char *op) {
    return strcmp(node->def->op, op) == 0;
}

/* By the operator's name in the file, so a node with a fault has one too. NULL if it is not supported. */
static const sg_op *descriptor_of(const sg_tf_reader *r, const sg_tf_node *node) {
    return sg_names_find(&r->operators, node->def->op, strlen(node->def->op));
}

/* ---- Nodes ---- */

static sg_error *add_node(sg_tf_reader *r, const sg_tf_node_def *def, sg_names *scope) {
    if (find_node(scope, def->name)) return sg_fail(SG_ERR_INVALID, "two nodes are named '%s'", def->name);
    sg_arena *arena = &r->graph->arena;
    sg_tf_node *node = SG_NEW(&r->scratch, sg_tf_node, 1);
    const char *unique = sg_arena_string(arena, def->name);
    if (unique && find_node(&r->graph_names, unique))
        unique = sg_arena_format(arena, "%s (initialiser)", def->name);
    const char *op_name = sg_arena_string(arena, def->op);
    if (!node || !unique || !op_name) return sg_out_of_memory();
    if (find_node(&r->graph_names, unique))
        return sg_fail(SG_ERR_INVALID, "two nodes are named '%s'", unique);
    *node = (sg_tf_node){def, &r->parsed.nodes[r->parsed.node_count++], scope, .is_used = def->is_inlined};
    *node->parsed = (sg_parsed_node){.node = {.name = unique, .op_name = op_name}, .source = node};
    if (def->fault)
        SG_TRY(sg_graph_defer_error(sg_fail(SG_ERR_INVALID, "%s", def->fault), &node->parsed->node, arena));
    SG_TRY(sg_names_add(scope, def->name, strlen(def->name), node));
    return sg_names_add(&r->graph_names, unique, strlen(unique), node);
}

/* A table that both graphs name is one table. */
static sg_tf_node *shared_table(const sg_tf_reader *r, const sg_tf_node_def *def) {
    sg_tf_node *node = find_node(&r->main_scope, def->name);
    const sg_op *op = node && has_op(node, def->op) ? descriptor_of(r, node) : NULL;
    return op && op->flags & SG_OP_RESOURCE ? node : NULL;
}

static sg_error *add_nodes(sg_tf_reader *r, sg_cursor graph_def, sg_cursor initialiser) {
    SG_TRY(sg_tf_list_nodes(graph_def, &r->scratch, &r->main_defs));
    SG_TRY(sg_tf_list_nodes(initialiser, &r->scratch, &r->initialiser_defs));
    if (!r->main_defs.count) return sg_fail(SG_ERR_INVALID, "the graph has no nodes");
    int64_t count = (int64_t)(r->main_defs.count + r->initialiser_defs.count);
    SG_TRY(sg_graph_check_size(count));
    r->parsed.nodes = SG_NEW(&r->scratch, sg_parsed_node, count);
    if (!r->parsed.nodes) return sg_out_of_memory();
    for (size_t i = 0; i < r->main_defs.count; i++) SG_TRY(add_node(r, &r->main_defs.at[i], &r->main_scope));
    for (size_t i = 0; i < r->initialiser_defs.count; i++) {
        const sg_tf_node_def *def = &r->initialiser_defs.at[i];
        const sg_tf_node *table = shared_table(r, def);
        SG_TRY(table ? sg_names_add(&r->initialiser_scope, def->name, strlen(def->name), table)
                     : add_node(r, def, &r->initialiser_scope));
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
    sg_edge *edges = SG_NEW(&r->scratch, sg_edge, node->def->input_count);
    int32_t *controls = SG_NEW(&r->scratch, int32_t, node->def->input_count);
    if (!edges || !controls) return sg_out_of_memory();
    parsed->edges = edges;
    parsed->node.controls = controls;
    /* Cutting a loop's back edge lets its operators be listed as unsupported. */
    bool is_cut = node->is_fed || has_op(node, "NextIteration") || has_op(node, "RefNextIteration");
    for (size_t i = 0; i < node->def->input_count; i++) {
        const char *text = node->def->inputs[i];
        bool is_control = *text == '^';
        sg_edge edge;
        sg_error *error = find_output(r, node->scope, is_control ? text + 1 : text, &edge);
        if (error) {
            /* The later inputs are still marked as used, or they would become heads. */
            SG_TRY(sg_graph_defer_error(error, &parsed->node, &r->graph->arena));
            is_cut = true;
            continue;
        }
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

/* A signature whose ports are not a map counts as having none. */
static sg_cursor first_port(sg_cursor signature, sg_field side) {
    sg_cursor first;
    sg_error_free(sg_cursor_items(signature, side, &first));
    return first;
}

static sg_error *find_port(const sg_tf_reader *r, const sg_names *scope, sg_cursor port, sg_edge *edge) {
    return sg_error_context(find_output(r, scope, sg_proto_text(port, PORT_NAME), edge),
                            "the signature's '%s'", sg_cursor_name(port));
}

static sg_error *resource_key(sg_tf_reader *r, sg_cursor port, const int64_t **key) {
    sg_cursor id = sg_cursor_field(port, TFJS("resource_id"));
    *key = NULL;
    if (!sg_cursor_present(id)) return NULL;
    int64_t *number = SG_NEW(&r->scratch, int64_t, 1);
    *key = number;
    return number ? sg_cursor_integer(id, SG_INT64, number) : sg_out_of_memory();
}

static sg_error *index_resources(sg_tf_reader *r, sg_cursor signature, sg_names *resources) {
    SG_FOR_ITEMS (port, first_port(signature, SIGNATURE_OUTPUTS)) {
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
static sg_error *read_inputs(sg_tf_reader *r, sg_cursor signature, const sg_names *resources) {
    SG_FOR_ITEMS (port, first_port(signature, SIGNATURE_INPUTS)) {
        const char *name = sg_proto_text(port, PORT_NAME);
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

static sg_error *read_signature(sg_tf_reader *r, sg_cursor signature, sg_cursor initialiser_signature) {
    sg_names resources = {0};
    sg_error *error = index_resources(r, initialiser_signature, &resources);
    if (!error) error = read_inputs(r, signature, &resources);
    sg_names_release(&resources);
    SG_TRY(error);
    sg_cursor port = first_port(signature, SIGNATURE_OUTPUTS);
    sg_edge *heads = SG_NEW(&r->scratch, sg_edge, sg_cursor_count(port));
    if (!heads) return sg_out_of_memory();
    r->parsed.heads = heads;
    for (; sg_cursor_present(port); port = sg_cursor_next(port))
        SG_TRY(find_port(r, &r->main_scope, port, &heads[r->parsed.head_count++]));
    return NULL;
}

static sg_error *add_alias(sg_graph *graph, const char *name, int32_t entry) {
    const char *copy = sg_arena_string(&graph->arena, name);
    graph->aliases[graph->alias_count++] = (sg_alias){copy, entry};
    return copy ? NULL : sg_out_of_memory();
}

static sg_error *list_aliases(sg_tf_reader *r, sg_cursor signature) {
    sg_graph *graph = r->graph;
    sg_cursor input = first_port(signature, SIGNATURE_INPUTS),
              output = first_port(signature, SIGNATURE_OUTPUTS);
    graph->aliases = SG_NEW(&graph->arena, sg_alias, sg_cursor_count(input) + sg_cursor_count(output));
    int32_t *entry_of = SG_NEW(&r->scratch, int32_t, r->parsed.node_count);
    if (!graph->aliases || !entry_of) return sg_out_of_memory();
    for (const sg_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (!node->is_stand_in)
            entry_of[find_node(&r->graph_names, node->name)->parsed - r->parsed.nodes] = node->first_entry;
    for (; sg_cursor_present(input); input = sg_cursor_next(input)) {
        sg_edge edge;
        sg_error *absent = find_output(r, &r->main_scope, sg_proto_text(input, PORT_NAME), &edge);
        if (sg_error_code(absent) == SG_ERR_MEMORY) return absent;
        bool is_variable = !absent && !r->parsed.nodes[edge.node].node.op_name;
        sg_error_free(absent);
        if (is_variable) SG_TRY(add_alias(graph, sg_cursor_name(input), entry_of[edge.node]));
    }
    for (int32_t h = 0; sg_cursor_present(output); output = sg_cursor_next(output))
        SG_TRY(add_alias(graph, sg_cursor_name(output), graph->heads[h++]));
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

/* How likely a node that nothing uses is meant as an output. Only those of the highest rank become heads. */
typedef enum head_rank { NO_HEAD, SOURCE_HEAD, EFFECT_HEAD, RESULT_HEAD } head_rank;

static head_rank rank_as_head(const sg_tf_reader *r, const sg_graph_node *node) {
    const sg_tf_node *source = node->is_stand_in ? NULL : find_node(&r->graph_names, node->name);
    if (!source || source->is_used || source->scope != &r->main_scope) return NO_HEAD;
    const sg_op *op = node->fault ? descriptor_of(r, source) : node->op;
    unsigned flags = op ? op->flags : 0;
    if (flags & SG_OP_RESOURCE) return NO_HEAD;
    if (flags & SG_OP_INITIALISER || !node->op_name || (op && sg_tf_is_source(op))) return SOURCE_HEAD;
    return flags & SG_OP_EFFECT ? EFFECT_HEAD : RESULT_HEAD;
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
    /* Every node of a cycle is used, so a cycle may be why there are no heads. */
    for (const sg_graph_node *node = graph->nodes; node < end && !graph->head_count; node++)
        if (node->fault && !node->is_stand_in) return sg_fail(node->fault->code, "%s", node->fault->message);
    return NULL;
}

static sg_error *refuse_data_from_effects(sg_graph *graph) {
    for (sg_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (int32_t i = 0; i < node->input_count && !node->fault; i++) {
            const sg_graph_node *input = &graph->nodes[graph->entry_node[node->inputs[i]]];
            if (!sg_graph_node_is(input, SG_OP_EFFECT)) continue;
            sg_error *error =
                sg_fail(SG_ERR_INVALID, "its input '%s' (%s) has no output: a control edge is written '^%s'",
                        input->name, input->op_name, input->name);
            SG_TRY(sg_graph_defer_error(error, node, &graph->arena));
        }
    }
    return NULL;
}

/* The name that the nodes of one table have in common. */
static const char *table_name(const sg_graph_node *table) {
    const char *shared_name = ((const sg_table_attrs *)table->attrs)->shared_name;
    return *shared_name ? shared_name : table->name;
}

/* A table needs its initialisers although no edge leads to them, so it takes on a fault in one of them or in
 * what they need. If it is not known which table such an initialiser fills, every table does. */
static sg_error *pass_faults_to_tables(sg_tf_reader *r, sg_names *faults_by_table) {
    sg_graph *graph = r->graph;
    const sg_node_fault **needed = SG_NEW(&r->scratch, const sg_node_fault *, graph->node_count),
                        *of_all = NULL;
    if (!needed) return sg_out_of_memory();
    for (int32_t n = 0; n < graph->node_count; n++) {
        const sg_graph_node *node = &graph->nodes[n];
        if (node->is_stand_in) continue;
        needed[n] = node->fault;
        for (int i = 0; i < node->input_count && !needed[n]; i++)
            needed[n] = needed[graph->entry_node[node->inputs[i]]];
        for (int i = 0; i < node->control_count && !needed[n]; i++) needed[n] = needed[node->controls[i]];
        const sg_op *op = needed[n] ? descriptor_of(r, find_node(&r->graph_names, node->name)) : NULL;
        if (!op || !(op->flags & SG_OP_INITIALISER)) continue;
        const sg_graph_node *table = node->input_count ? sg_graph_origin(graph, node->inputs[0]) : node;
        if (sg_graph_node_is(table, SG_OP_RESOURCE))
            SG_TRY(sg_names_add(faults_by_table, table_name(table), strlen(table_name(table)), needed[n]));
        else if (table == node || !table->fault)
            of_all = needed[n];
    }
    for (sg_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->fault || !sg_graph_node_is(node, SG_OP_RESOURCE)) continue;
        node->fault =
            of_all ? of_all : sg_names_find(faults_by_table, table_name(node), strlen(table_name(node)));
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

static sg_error *connect_all(sg_tf_reader *r) {
    for (int32_t n = 0; n < r->parsed.node_count; n++) {
        sg_tf_node *node = node_at(r, n);
        node->is_fed |=
            has_op(node, "PlaceholderWithDefault") && is_named_as_input(r->options, node->def->name);
        SG_TRY(connect(r, node));
    }
    return NULL;
}

static sg_error *read_manifest(sg_tf_reader *r, sg_cursor model) {
    if (!r->options->folder) return sg_fail(SG_ERR_INVALID, "there is no folder to read the weights from");
    return sg_shards_index(model, r->options->folder, &r->scratch, &r->weights, &r->repeated_weights);
}

static sg_error *read_model(sg_tf_reader *r, sg_cursor model) {
    SG_TRY(sg_tf_advise_on_model(model));
    sg_cursor topology = sg_cursor_field(model, TFJS("model_topology"));
    sg_cursor graph_def = sg_cursor_present(topology) ? topology : model;
    sg_cursor signature = sg_cursor_field(model, TFJS("signature"));
    if (!sg_cursor_present(signature))
        signature = sg_cursor_field(sg_cursor_field(model, TFJS("user_defined_metadata")), TFJS("signature"));
    int64_t version;
    SG_TRY(sg_cursor_integer(sg_cursor_field(sg_cursor_field(graph_def, GRAPH_VERSIONS), VERSIONS_PRODUCER),
                             SG_INT32, &version));
    r->graph->version = (int)version;
    SG_TRY(sg_index_operators(r->graph->dialect->operators, r->graph->version, &r->operators));
    SG_TRY(add_nodes(r, graph_def, sg_cursor_field(model, TFJS("model_initializer"))));
    bool lists_weights = sg_proto_has(model, TFJS("weights_manifest"));
    r->has_manifest = lists_weights || sg_cursor_present(topology);
    if (lists_weights) SG_TRY(read_manifest(r, model));
    SG_TRY(read_signature(r, signature, sg_cursor_field(model, TFJS("initializer_signature"))));
    SG_TRY(connect_all(r));
    SG_TRY(sg_graph_index(&r->parsed, &r->graph->arena, r->graph));
    SG_TRY(refuse_data_from_effects(r->graph));
    SG_TRY(list_aliases(r, signature));
    if (!r->graph->head_count) SG_TRY(choose_heads(r));
    sg_names faults_by_table = {0};
    sg_error *error = pass_faults_to_tables(r, &faults_by_table);
    sg_names_release(&faults_by_table);
    return error ? error : list_initialisers(r->graph);
}

sg_error *sg_tf_read_model(sg_cursor model, const sg_read_options *options, sg_graph *graph) {
    graph->numpy_shapes = true;
    sg_tf_reader r = {.options = options, .graph = graph};
    r.parsed = (sg_parsed_graph){.keep_all = true, .resolve = sg_tf_resolve, .reader = &r};
    sg_error *error = read_model(&r, model);
    free(r.main_defs.at);
    free(r.initialiser_defs.at);
    sg_names_release(&r.operators);
    sg_names_release(&r.weights);
    sg_names_release(&r.repeated_weights);
    sg_names_release(&r.main_scope);
    sg_names_release(&r.initialiser_scope);
    sg_names_release(&r.graph_names);
    sg_arena_release(&r.scratch);
    return error;
}
