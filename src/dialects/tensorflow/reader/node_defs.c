/* Inlined nodes join the end of the list, so the calls among them are met in turn. */
#include "dialects/tensorflow/reader/node_defs.h"

#include <stdlib.h>
#include <string.h>

#include "graph/parsed.h"

/* Functions that call each other can multiply a graph without end. */
enum { MOST_INLINED_BYTES = 256 << 20 };

typedef struct inliner {
    sg_tf_node_defs *nodes;
    sg_arena *arena;
    sg_names functions; /* to their cursors */
    size_t spent;
} inliner;

typedef struct call {
    inliner *inliner;
    sg_tf_node_def node;
    sg_names arguments; /* to the names of the caller's tensors */
    sg_names operators; /* from the body's nodes to their operators */
    const char *entry;  /* the control input that holds the body back; NULL if the call has none */
} call;

/* ---- NodeDefs ---- */

static sg_error *append(sg_tf_node_defs *nodes, sg_tf_node_def node) {
    if (!SG_RESERVE(nodes->at, nodes->capacity, nodes->count + 1)) return sg_out_of_memory();
    nodes->at[nodes->count++] = node;
    return NULL;
}

/* Consumes the error. Invalid input becomes the node's fault; any other error is passed on. */
static sg_error *keep_as_fault(sg_error *error, sg_arena *arena, sg_tf_node_def *node) {
    if (sg_error_code(error) != SG_ERR_INVALID) return error;
    node->fault = sg_arena_string(arena, sg_error_message(error));
    sg_error_free(error);
    return node->fault ? NULL : sg_out_of_memory();
}

/* Leaves room for one more input. */
static sg_error *read_inputs_and_attrs(sg_cursor message, sg_arena *arena, sg_tf_node_def *node) {
    sg_cursor first;
    SG_TRY(sg_cursor_items(message, NODE_INPUT, &first));
    node->inputs = SG_NEW(arena, const char *, sg_cursor_count(first) + 1);
    if (!node->inputs) return sg_out_of_memory();
    SG_FOR_ITEMS (input, first) {
        if (!sg_cursor_text(input)) return sg_fail(SG_ERR_INVALID, "a tensor's name is not a string");
        node->inputs[node->input_count++] = sg_cursor_text(input);
    }
    return sg_cursor_items(message, NODE_ATTR, &node->attrs);
}

static sg_error *read_nodes(sg_cursor graph_def, sg_arena *arena, sg_tf_node_defs *nodes) {
    sg_cursor first;
    SG_TRY(sg_cursor_items(graph_def, GRAPH_NODE, &first));
    SG_TRY(sg_graph_check_size((int64_t)sg_cursor_count(first)));
    SG_FOR_ITEMS (message, first) {
        sg_tf_node_def node = {sg_proto_text(message, NODE_NAME), sg_proto_text(message, NODE_OP)};
        if (!node.name || !*node.name)
            return sg_fail(SG_ERR_INVALID, "node %zu has no 'name' string", nodes->count);
        if (!node.op) return sg_fail(SG_ERR_INVALID, "node '%s' has no 'op' string", node.name);
        SG_TRY(keep_as_fault(read_inputs_and_attrs(message, arena, &node), arena, &node));
        SG_TRY(append(nodes, node));
    }
    return NULL;
}

/* ---- Calls ---- */

static sg_error *spend(inliner *x, size_t bytes) {
    x->spent += bytes;
    if (x->spent <= MOST_INLINED_BYTES) return NULL;
    return sg_fail(SG_ERR_LIMIT, "the graph's functions are recursive, or expand to more than %d MiB",
                   MOST_INLINED_BYTES >> 20);
}

/* Counts a new name against the limit. NULL stands for one that could not be allocated. */
static sg_error *store_name(const call *c, const char *name, const char **place) {
    *place = name;
    return name ? spend(c->inliner, strlen(name)) : sg_out_of_memory();
}

/* In a function an output is named "node:argument:index". Of the supported operators, only these have more
 * than one output argument. */
static long long first_output_of(const char *op, const char *argument) {
    static const char *const first_arguments[][2] = {
        {"TopK", "values:"}, {"LookupTableExport", "keys:"}, {"FusedBatchNorm", "y:"}};
    for (size_t i = 0; i < SG_COUNT_OF(first_arguments); i++) {
        const char *prefix = first_arguments[i][0], *first = first_arguments[i][1];
        if (strncmp(op, prefix, strlen(prefix)) == 0) return strncmp(argument, first, strlen(first)) != 0;
    }
    return 0;
}

/* Adds a tensor that the function names to the node's inputs, under its name in the graph. */
static sg_error *add_input(const call *c, sg_tf_node_def *node, const char *text, bool is_control) {
    if (!text) return sg_fail(SG_ERR_INVALID, "a tensor's name is not a string");
    is_control |= *text == '^';
    text += *text == '^';
    const char *mark = is_control ? "^" : "", *colon = strchr(text, ':');
    size_t length = strcspn(text, ":");
    const char *given = sg_names_find(&c->arguments, text, length),
               *op = sg_names_find(&c->operators, text, length);
    if (!given && !op) return sg_fail(SG_ERR_INVALID, "'%s' names no node or argument of the function", text);
    long long output = 0;
    if (!given && colon)
        output = sg_min(strtoll(strrchr(text, ':') + 1, NULL, 10), SG_MAX_OUTPUTS) +
                 first_output_of(op, colon + 1);
    sg_arena *arena = c->inliner->arena;
    const char *name =
        given ? sg_arena_format(arena, "%s%s", mark, given)
              : sg_arena_format(arena, "%s%s/%.*s:%lld", mark, c->node.name, (int)length, text, output);
    return store_name(c, name, &node->inputs[node->input_count++]);
}

static sg_error *append_inlined(const call *c, sg_tf_node_def node) {
    node.is_inlined = true;
    SG_TRY(store_name(c, sg_arena_format(c->inliner->arena, "%s/%s", c->node.name, node.name), &node.name));
    return append(c->inliner->nodes, node);
}

/* The call's control inputs go to a new node, which the whole body waits for. */
static sg_error *bind_arguments(call *c, sg_cursor signature) {
    sg_arena *arena = c->inliner->arena;
    sg_tf_node_def entry = {"(entry)", "NoOp", SG_NEW(arena, const char *, c->node.input_count)};
    if (!entry.inputs) return sg_out_of_memory();
    sg_cursor argument;
    SG_TRY(sg_cursor_items(signature, OP_INPUT_ARG, &argument));
    size_t i = 0;
    for (; i < c->node.input_count; i++) {
        const char *given = c->node.inputs[i], *name = sg_proto_text(argument, ARG_NAME);
        if (*given == '^') {
            entry.inputs[entry.input_count++] = given;
            continue;
        }
        if (!name) break;
        SG_TRY(sg_names_add(&c->arguments, name, strlen(name), given));
        argument = sg_cursor_next(argument);
    }
    if (i < c->node.input_count || sg_cursor_present(argument))
        return sg_fail(SG_ERR_INVALID, "its inputs do not match the function's arguments");
    if (!entry.input_count) return NULL;
    SG_TRY(store_name(c, sg_arena_format(arena, "^%s/%s", c->node.name, entry.name), &c->entry));
    return append_inlined(c, entry);
}

static sg_error *copy_node(const call *c, sg_cursor message) {
    sg_tf_node_def node = {sg_proto_text(message, NODE_NAME), sg_proto_text(message, NODE_OP)};
    SG_TRY(read_inputs_and_attrs(message, c->inliner->arena, &node));
    size_t count = node.input_count;
    for (node.input_count = 0; node.input_count < count;)
        SG_TRY(add_input(c, &node, node.inputs[node.input_count], false));
    if (c->entry) node.inputs[node.input_count++] = c->entry;
    return append_inlined(c, node);
}

static sg_error *copy_body(call *c, sg_cursor function) {
    sg_cursor first;
    SG_TRY(sg_cursor_items(function, FUNCTION_NODE, &first));
    SG_FOR_ITEMS (node, first) {
        const char *name = sg_proto_text(node, NODE_NAME), *op = sg_proto_text(node, NODE_OP);
        if (!name || !op)
            return sg_fail(SG_ERR_INVALID, "a node of its function lacks a name or an operator");
        SG_TRY(sg_names_add(&c->operators, name, strlen(name), op));
    }
    SG_FOR_ITEMS (node, first) SG_TRY(copy_node(c, node));
    return NULL;
}

/* Makes the node that takes the call's place. */
static sg_error *pass_results(const call *c, sg_cursor function, sg_tf_node_def *node) {
    sg_cursor results, returns, effects;
    SG_TRY(sg_cursor_items(sg_cursor_field(function, FUNCTION_SIGNATURE), OP_OUTPUT_ARG, &results));
    SG_TRY(sg_cursor_items(function, FUNCTION_RET, &returns));
    SG_TRY(sg_cursor_items(function, FUNCTION_CONTROL_RET, &effects));
    size_t count = sg_cursor_count(results);
    SG_TRY(spend(c->inliner, count * sg_cursor_count(returns))); /* each result is searched for */
    *node = (sg_tf_node_def){c->node.name, count ? "IdentityN" : "NoOp", .is_inlined = c->node.is_inlined};
    node->inputs = SG_NEW(c->inliner->arena, const char *, count + sg_cursor_count(effects) + 1);
    if (!node->inputs) return sg_out_of_memory();
    SG_FOR_ITEMS (result, results) {
        const char *name = sg_proto_text(result, ARG_NAME);
        SG_TRY(add_input(c, node, name ? sg_cursor_text(sg_cursor_find(returns, name)) : NULL, false));
    }
    SG_FOR_ITEMS (effect, effects) SG_TRY(add_input(c, node, sg_cursor_text(effect), true));
    if (c->entry) node->inputs[node->input_count++] = c->entry;
    return NULL;
}

static sg_error *inline_call(inliner *x, size_t position, sg_cursor function) {
    call c = {x, x->nodes->at[position]};
    size_t count_before = x->nodes->count;
    sg_tf_node_def results = {0};
    sg_error *error = spend(x, sg_cursor_size(function));
    if (!error) error = bind_arguments(&c, sg_cursor_field(function, FUNCTION_SIGNATURE));
    if (!error) error = copy_body(&c, function);
    if (!error) error = pass_results(&c, function, &results);
    sg_names_release(&c.arguments);
    sg_names_release(&c.operators);
    if (error)
        x->nodes->count = count_before;
    else
        x->nodes->at[position] = results;
    return keep_as_fault(sg_error_context(error, "the call '%.200s'", c.node.name), x->arena,
                         &x->nodes->at[position]);
}

static const sg_cursor *callee_of(const inliner *x, const sg_tf_node_def *node) {
    bool is_call =
        strcmp(node->op, "PartitionedCall") == 0 || strcmp(node->op, "StatefulPartitionedCall") == 0;
    const char *name = is_call ? sg_proto_text(sg_tf_attr(node, "f", ATTR_FUNC), FUNC_NAME) : node->op;
    return name && !node->fault ? sg_names_find(&x->functions, name, strlen(name)) : NULL;
}

static sg_error *inline_all(inliner *x, sg_cursor library) {
    sg_cursor first;
    SG_TRY(sg_cursor_items(library, LIBRARY_FUNCTION, &first));
    SG_FOR_ITEMS (function, first) {
        const char *name = sg_proto_text(sg_cursor_field(function, FUNCTION_SIGNATURE), OP_NAME);
        const sg_cursor *kept = sg_arena_copy(x->arena, &function, 1, sizeof function);
        if (!kept) return sg_out_of_memory();
        if (name) SG_TRY(sg_names_add(&x->functions, name, strlen(name), kept));
    }
    for (size_t n = 0; n < x->nodes->count && x->functions.count; n++) {
        const sg_cursor *function = callee_of(x, &x->nodes->at[n]);
        if (function) SG_TRY(inline_call(x, n, *function));
    }
    return NULL;
}

sg_error *sg_tf_list_nodes(sg_cursor graph_def, sg_arena *arena, sg_tf_node_defs *nodes) {
    SG_TRY(read_nodes(graph_def, arena, nodes));
    inliner x = {nodes, arena};
    sg_error *error = inline_all(&x, sg_cursor_field(graph_def, GRAPH_LIBRARY));
    sg_names_release(&x.functions);
    return error;
}
