/* Works on the JSON, so the reader sees a graph without calls. New nodes join the end of the list, where the
 * calls among them are met in turn. */
#include "dialects/tensorflow/reader/functions.h"

#include <stdlib.h>
#include <string.h>

#include "dialects/tensorflow/reader/reader.h"

/* Functions that call each other can multiply a file without end. An item of JSON counts as ITEM_BYTES. */
enum { MOST_INLINED_BYTES = 256 << 20, ITEM_BYTES = 128 };

static const char inlined_mark[] = "inlined";

typedef struct inliner {
    cJSON *nodes;
    sg_names functions;
    size_t spent;
} inliner;

typedef struct call {
    inliner *inliner;
    const char *name;
    sg_arena scratch;
    sg_names arguments; /* to the names of the caller's tensors */
    sg_names operators; /* from the body's nodes to their operators */
    const char *entry;  /* the control input that holds the body back; NULL if the call has none */
} call;

bool sg_tf_is_inlined(const cJSON *node) {
    return sg_proto_field(node, inlined_mark) != NULL;
}

/* The parser bounds the depth. */
static size_t bytes_of(const cJSON *json) {
    size_t bytes = ITEM_BYTES + (json->valuestring ? strlen(json->valuestring) : 0);
    for (const cJSON *child = json->child; child; child = child->next) bytes += bytes_of(child);
    return bytes;
}

static sg_error *spend(inliner *x, size_t bytes) {
    x->spent += bytes;
    if (x->spent <= MOST_INLINED_BYTES) return NULL;
    return sg_fail(SG_ERR_LIMIT, "the graph's functions are recursive, or expand to more than %d MiB",
                   MOST_INLINED_BYTES >> 20);
}

/* To an object, or without a key to a list. NULL stands for text that could not be allocated. */
static sg_error *add_text(call *c, cJSON *parent, const char *key, const char *text) {
    if (!text) return sg_out_of_memory();
    SG_TRY(spend(c->inliner, strlen(text)));
    bool added = key ? cJSON_AddStringToObject(parent, key, text) != NULL
                     : cJSON_AddItemToArray(parent, cJSON_CreateString(text));
    return added ? NULL : sg_out_of_memory();
}

/* In a function an output is "node:argument:index". Of the supported operators, these have several arguments.
 */
static long long first_output_of(const char *op, const char *argument) {
    static const char *const first_arguments[][2] = {
        {"TopK", "values:"}, {"LookupTableExport", "keys:"}, {"FusedBatchNorm", "y:"}};
    for (size_t i = 0; i < SG_COUNT_OF(first_arguments); i++) {
        const char *prefix = first_arguments[i][0], *first = first_arguments[i][1];
        if (strncmp(op, prefix, strlen(prefix)) == 0) return strncmp(argument, first, strlen(first)) != 0;
    }
    return 0;
}

static sg_error *add_input(call *c, cJSON *inputs, const char *text, bool is_control) {
    if (!text) return sg_fail(SG_ERR_INVALID, "a tensor's name is not a string");
    is_control |= *text == '^';
    text += *text == '^';
    const char *mark = is_control ? "^" : "", *colon = strchr(text, ':');
    size_t length = strcspn(text, ":");
    const char *given = sg_names_find(&c->arguments, text, length),
               *op = sg_names_find(&c->operators, text, length);
    if (given) return add_text(c, inputs, NULL, sg_arena_format(&c->scratch, "%s%s", mark, given));
    if (!op) return sg_fail(SG_ERR_INVALID, "'%s' names no node or argument of the function", text);
    long long output = 0;
    if (colon)
        output = sg_min(strtoll(strrchr(text, ':') + 1, NULL, 10), SG_MAX_OUTPUTS) +
                 first_output_of(op, colon + 1);
    return add_text(c, inputs, NULL,
                    sg_arena_format(&c->scratch, "%s%s/%.*s:%lld", mark, c->name, (int)length, text, output));
}

/* Gives a node its operator and an empty list of inputs. */
static sg_error *define(call *c, cJSON *node, const char *op, cJSON **inputs) {
    *inputs = cJSON_AddArrayToObject(node, "input");
    return *inputs ? add_text(c, node, "op", op) : sg_out_of_memory();
}

static sg_error *append_node(call *c, const char *name, cJSON **node) {
    *node = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(c->inliner->nodes, *node) || !cJSON_AddTrueToObject(*node, inlined_mark))
        return sg_out_of_memory();
    return add_text(c, *node, "name", sg_arena_format(&c->scratch, "%s/%s", c->name, name));
}

static sg_error *wait_for(call *c, const char *control, cJSON **controls) {
    static const char name[] = "(entry)";
    if (!c->entry) {
        cJSON *node;
        SG_TRY(append_node(c, name, &node));
        SG_TRY(define(c, node, "NoOp", controls));
        c->entry = sg_arena_format(&c->scratch, "^%s/%s", c->name, name);
        if (!c->entry) return sg_out_of_memory();
    }
    return add_text(c, *controls, NULL, control);
}

static sg_error *bind_arguments(call *c, const cJSON *node, const cJSON *signature) {
    const cJSON *input, *argument;
    cJSON *controls = NULL;
    SG_TRY(sg_proto_items(node, "input", &input));
    SG_TRY(sg_proto_items(signature, "input_arg", &argument));
    for (; input; input = input->next) {
        const char *given = cJSON_GetStringValue(input), *name = sg_proto_text(argument, "name");
        if (given && *given == '^') {
            SG_TRY(wait_for(c, given, &controls));
            continue;
        }
        if (!given || !argument || !name) break;
        const char *copy = sg_arena_string(&c->scratch, given);
        SG_TRY(copy ? sg_names_add(&c->arguments, name, strlen(name), copy) : sg_out_of_memory());
        argument = argument->next;
    }
    return input || argument ? sg_fail(SG_ERR_INVALID, "its inputs do not match the function's arguments")
                             : NULL;
}

static sg_error *copy_node(call *c, const cJSON *original) {
    cJSON *node, *inputs;
    const cJSON *input, *attrs = sg_proto_field(original, "attr");
    SG_TRY(append_node(c, sg_proto_text(original, "name"), &node));
    SG_TRY(define(c, node, sg_proto_text(original, "op"), &inputs));
    if (attrs && cJSON_IsObject(attrs)) {
        cJSON *borrowed = cJSON_CreateObjectReference(attrs->child);
        if (!cJSON_AddItemToObjectCS(node, "attr", borrowed)) return sg_out_of_memory();
    }
    SG_TRY(sg_proto_items(original, "input", &input));
    for (; input; input = input->next) SG_TRY(add_input(c, inputs, cJSON_GetStringValue(input), false));
    return c->entry ? add_text(c, inputs, NULL, c->entry) : NULL;
}

static sg_error *copy_body(call *c, const cJSON *function) {
    const cJSON *first;
    SG_TRY(sg_proto_items(function, "node_def", &first));
    for (const cJSON *node = first; node; node = node->next) {
        const char *name = sg_proto_text(node, "name"), *op = sg_proto_text(node, "op");
        if (!name || !op)
            return sg_fail(SG_ERR_INVALID, "a node of its function lacks a name or an operator");
        SG_TRY(sg_names_add(&c->operators, name, strlen(name), op));
    }
    for (const cJSON *node = first; node; node = node->next) SG_TRY(copy_node(c, node));
    return NULL;
}

static sg_error *pass_results(call *c, cJSON *node, const cJSON *function) {
    const cJSON *result, *returns = sg_proto_field(function, "ret"),
                         *effects = sg_proto_field(function, "control_ret");
    SG_TRY(sg_proto_items(sg_proto_field(function, "signature"), "output_arg", &result));
    SG_TRY(spend(c->inliner, sg_proto_count(result) * sg_proto_count(result))); /* each is searched for */
    static const char *const replaced[] = {"op", "input", "attr"};
    for (size_t i = 0; i < SG_COUNT_OF(replaced); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(node, replaced[i]);
    cJSON *inputs;
    SG_TRY(define(c, node, result ? "IdentityN" : "NoOp", &inputs));
    for (; result; result = result->next) {
        const cJSON *tensor = cJSON_GetObjectItemCaseSensitive(returns, sg_proto_text(result, "name"));
        SG_TRY(add_input(c, inputs, cJSON_GetStringValue(tensor), false));
    }
    for (const cJSON *effect = effects ? effects->child : NULL; effect; effect = effect->next)
        SG_TRY(add_input(c, inputs, cJSON_GetStringValue(effect), true));
    return c->entry ? add_text(c, inputs, NULL, c->entry) : NULL;
}

static sg_error *inline_call(inliner *x, cJSON *node, const cJSON *function) {
    call c = {x, sg_proto_text(node, "name")};
    sg_error *error = spend(x, bytes_of(function));
    if (!error) error = bind_arguments(&c, node, sg_proto_field(function, "signature"));
    if (!error) error = copy_body(&c, function);
    if (!error) error = pass_results(&c, node, function);
    sg_names_release(&c.arguments);
    sg_names_release(&c.operators);
    sg_arena_release(&c.scratch);
    return sg_error_context(error, "the call '%.200s'", c.name);
}

static const cJSON *callee_of(const inliner *x, const cJSON *node) {
    const char *op = sg_proto_text(node, "op");
    if (!op || !sg_proto_text(node, "name")) return NULL;
    bool is_call = strcmp(op, "PartitionedCall") == 0 || strcmp(op, "StatefulPartitionedCall") == 0;
    const char *name = is_call ? sg_proto_text(sg_proto_field(sg_tf_attr(node, "f"), "func"), "name") : op;
    return name ? sg_names_find(&x->functions, name, strlen(name)) : NULL;
}

static sg_error *inline_all(inliner *x, const cJSON *library) {
    const cJSON *function;
    SG_TRY(sg_proto_items(library, "function", &function));
    for (; function; function = function->next) {
        const char *name = sg_proto_text(sg_proto_field(function, "signature"), "name");
        if (name) SG_TRY(sg_names_add(&x->functions, name, strlen(name), function));
    }
    for (cJSON *node = x->nodes->child; node && x->functions.count; node = node->next)
        if ((function = callee_of(x, node))) SG_TRY(inline_call(x, node, function));
    return NULL;
}

sg_error *sg_tf_inline_calls(cJSON *graph_def) {
    inliner x = {(cJSON *)sg_proto_field(graph_def, "node")};
    if (!x.nodes || !cJSON_IsArray(x.nodes)) return NULL;
    sg_error *error = inline_all(&x, sg_proto_field(graph_def, "library"));
    sg_names_release(&x.functions);
    return error;
}
