/* Makes the indexed graph of the list of nodes, and a nested graph of each body. What a body reads from the
 * scopes around it becomes a further input of its loop or branch. */
#include <stdlib.h>
#include <string.h>

#include "dialects/tensorflow/reader/reader.h"

/* The inputs of a loop or a branch, which grow while its bodies are built. */
typedef struct owner {
    sg_tf_refs data, controls;
    sg_names captured; /* from an sg_tf_ref to its position in `data` */
} owner;

/* One graph. Its members are found from its heads, and are connected in the order in which they are found. */
typedef struct builder {
    sg_tf_reader *r;
    const sg_tf_body *body; /* NULL for the outermost graph */
    owner *owner;
    sg_parsed_node *nodes;
    int32_t count;
    size_t capacity;
    sg_names members; /* from an sg_tf_ref to its position in `nodes` */
} builder;

static const int32_t *find(const sg_names *table, sg_tf_ref ref) {
    return sg_names_find(table, (const char *)&ref, sizeof ref);
}

static sg_error *remember(sg_tf_reader *r, sg_names *table, sg_tf_ref ref, int32_t position) {
    struct entry {
        sg_tf_ref ref;
        int32_t position;
    } *kept = SG_NEW(&r->defs.arena, struct entry, 1);
    if (!kept) return sg_out_of_memory();
    *kept = (struct entry){ref, position};
    return sg_names_add(table, (const char *)&kept->ref, sizeof ref, &kept->position);
}

/* Weights are told apart by their names, and a key or an inlined function may repeat one. */
static sg_error *name_node(builder *b, const sg_tf_def *def, const char **name) {
    sg_arena *arena = &b->r->graph->arena;
    sg_names *taken = &b->r->graph_names;
    *name = sg_arena_string(arena, def->name);
    for (int copy = 2; !b->body && *name && sg_names_find(taken, *name, strlen(*name)); copy++)
        *name = sg_arena_format(arena, "%s (%td)", def->name, copy == 2 ? 2 : def - b->r->defs.at + copy);
    if (!*name) return sg_out_of_memory();
    return b->body ? NULL : sg_names_add(taken, *name, strlen(*name), def);
}

/* A variable stands for the owner's input of this number. Otherwise it is -1. */
static sg_error *add_member(builder *b, sg_tf_ref key, int32_t input, int32_t *position) {
    const sg_tf_def *def = &b->r->defs.at[key.node];
    SG_TRY(sg_graph_check_size(++b->r->built_nodes));
    if (!SG_RESERVE(b->nodes, b->capacity, b->count + 1)) return sg_out_of_memory();
    sg_parsed_node *parsed = &b->nodes[ *position = b->count++];
    *parsed = (sg_parsed_node){.node.argument = SG_ARGUMENT(input), .source = input < 0 ? def : NULL};
    SG_TRY(name_node(b, def, &parsed->node.name));
    if (input < 0) parsed->node.op_name = sg_arena_string(&b->r->graph->arena, def->op);
    if (input < 0 && !parsed->node.op_name) return sg_out_of_memory();
    return remember(b->r, &b->members, key, *position);
}

static sg_error *capture(builder *b, sg_tf_ref ref, int32_t *position) {
    owner *o = b->owner;
    const int32_t *known = find(&o->captured, ref);
    if (known) return add_member(b, ref, *known, position);
    SG_TRY(remember(b->r, &o->captured, ref, o->data.count));
    SG_TRY(sg_tf_push(&b->r->defs, &o->data, ref));
    return add_member(b, ref, o->data.count - 1, position);
}

static bool is_outside(const builder *b, const sg_tf_def *def) {
    return b->body && def->scope != b->body->scope && sg_tf_encloses(&b->r->defs, def->scope, b->body->scope);
}

/* Each graph has its own copy of a small constant, so that its rules see the values. */
static bool is_copied(const sg_tf_def *def) {
    return sg_tf_is(def, SG_TF_CONST) && !def->is_named && !sg_tf_is_weight(def);
}

/* The edge's node is SG_OMITTED for a control edge that leaves the graph: the owner then waits for it. */
static sg_error *find_edge(builder *b, sg_tf_ref ref, sg_edge *edge) {
    sg_tf_defs *defs = &b->r->defs;
    ref = sg_tf_follow(defs, ref);
    bool leaves = is_outside(b, &defs->at[ref.node]);
    *edge = (sg_edge){SG_OMITTED};
    if (leaves && ref.output == SG_TF_CONTROL) return sg_tf_push(defs, &b->owner->controls, ref);
    if (leaves) {
        sg_tf_ref origin = sg_tf_origin(defs, ref);
        const sg_tf_def *source = &defs->at[origin.node];
        if (sg_tf_is(source, SG_TF_CONST) || sg_tf_has_flags(defs, source, SG_OP_RESOURCE)) ref = origin;
        leaves = !is_copied(&defs->at[ref.node]);
    }
    sg_tf_ref key = leaves ? ref : (sg_tf_ref){ref.node};
    const int32_t *known = find(&b->members, key);
    edge->output = leaves ? 0 : ref.output;
    if (known) edge->node = *known;
    if (known) return NULL;
    return leaves ? capture(b, ref, &edge->node) : add_member(b, key, -1, &edge->node);
}

static sg_error *build(builder *b, const sg_tf_refs *heads, sg_graph *graph);

/* ---- Loops and branches ---- */

static sg_error *add_states(builder *b) {
    int32_t position;
    for (int32_t i = 0; i < b->body->arguments.count; i++)
        SG_TRY(add_member(b, b->body->arguments.at[i], i, &position));
    return NULL;
}

static sg_error *build_body(sg_tf_reader *r, const sg_tf_body *body, owner *o, sg_graph **nested) {
    const sg_graph *root = r->graph;
    *nested = SG_NEW(&r->graph->arena, sg_graph, 1);
    if (!*nested) return sg_out_of_memory();
    **nested = (sg_graph){.dialect = root->dialect, .version = root->version, .numpy_shapes = true};
    builder b = {r, body, o};
    sg_error *error = ++r->depth > SG_MAX_NESTING
                          ? sg_fail(SG_ERR_LIMIT, "loops and branches are nested deeper than the limit of %d",
                                    SG_MAX_NESTING)
                          : add_states(&b);
    if (!error) error = build(&b, &body->results, *nested);
    r->depth--;
    free(b.nodes);
    sg_names_release(&b.members);
    for (int32_t n = 0; !error && n < (*nested)->node_count; n++) {
        const sg_node_fault *fault = (*nested)->nodes[n].fault;
        if (fault) error = sg_fail(fault->code, "%s", fault->message);
    }
    return error;
}

static sg_error *describe_flow(sg_tf_reader *r, const sg_tf_def *def, const sg_flow **described) {
    bool is_loop = sg_tf_is(def, "While StatelessWhile"), is_case = sg_tf_is(def, "Case StatelessCase");
    int32_t count = sg_tf_data_count(&def->bodies[is_loop ? SG_TF_STEP : 0].results);
    static const sg_loop_stack no_stacks[1];
    sg_flow *flow = SG_NEW(&r->graph->arena, sg_flow, 1);
    sg_loop_state *states = SG_NEW(&r->graph->arena, sg_loop_state, is_loop ? count : 0);
    if (!flow || !states) return sg_out_of_memory();
    *flow = (sg_flow){is_loop   ? SG_FLOW_LOOP
                      : is_case ? SG_FLOW_CASE
                                : SG_FLOW_IF,
                      count, is_loop, .states = states, .stacks = no_stacks};
    for (int32_t i = 0; is_loop && i < count; i++) states[flow->state_count++] = (sg_loop_state){i, i, i};
    *described = flow;
    return NULL;
}

/* The shared loop has its condition last, and the shared branch has `then` first. */
static sg_error *build_bodies(builder *b, const sg_tf_def *def, owner *o, int32_t position) {
    sg_tf_reader *r = b->r;
    sg_graph **nested = SG_NEW(&r->graph->arena, sg_graph *, def->body_count);
    const sg_flow *flow = NULL;
    if (!nested) return sg_out_of_memory();
    SG_TRY(describe_flow(r, def, &flow));
    for (int32_t i = 0; i < def->body_count; i++)
        SG_TRY(build_body(r, &def->bodies[flow->kind == SG_FLOW_CASE ? i : 1 - i], o, &nested[i]));
    sg_graph_node *node = &b->nodes[position].node;
    node->flow = flow;
    node->subgraphs = nested;
    node->subgraph_count = def->body_count;
    return NULL;
}

/* ---- Edges ---- */

static sg_error *connect(builder *b, int32_t position, const owner *inputs) {
    sg_arena *arena = &b->r->defs.arena;
    sg_edge *edges = SG_NEW(arena, sg_edge, inputs->data.count), edge;
    int32_t *controls = SG_NEW(arena, int32_t, inputs->controls.count), control_count = 0;
    if (!edges || !controls) return sg_out_of_memory();
    for (int32_t i = 0; i < inputs->data.count; i++) SG_TRY(find_edge(b, inputs->data.at[i], &edges[i]));
    for (int32_t i = 0; i < inputs->controls.count; i++) {
        SG_TRY(find_edge(b, inputs->controls.at[i], &edge));
        if (edge.node != SG_OMITTED) controls[control_count++] = edge.node;
    }
    sg_parsed_node *parsed = &b->nodes[position];
    parsed->edges = edges;
    parsed->edge_count = inputs->data.count;
    parsed->node.controls = controls;
    parsed->node.control_count = control_count;
    return NULL;
}

static int32_t own_scope(const builder *b) {
    return b->body ? b->body->scope : SG_TF_ROOT_SCOPE;
}

static sg_error *check_scope(const builder *b, const sg_tf_def *def) {
    if (def->scope == own_scope(b) && !sg_tf_is(def, SG_TF_ARGUMENT)) return NULL;
    if (def->scope == SG_TF_DEAD_SCOPE)
        return sg_fail(SG_ERR_INVALID, "it lies in a branch that a constant rules out");
    return sg_fail(SG_ERR_UNSUPPORTED, "it lies inside a loop or a branch, and cannot be used outside it");
}

static sg_error *expand(builder *b, int32_t position, owner *inputs) {
    const sg_tf_def *def = b->nodes[position].source;
    bool has_edges = !def->is_fed && !(is_copied(def) && def->scope != own_scope(b));
    if (has_edges && !def->fault) SG_TRY(check_scope(b, def));
    for (int32_t i = 0; has_edges && i < def->inputs.count; i++) {
        sg_tf_ref ref = def->inputs.at[i];
        SG_TRY(sg_tf_push(&b->r->defs, ref.output == SG_TF_CONTROL ? &inputs->controls : &inputs->data, ref));
    }
    if (def->fault) return sg_fail(def->fault_code, "%s", def->fault);
    return def->body_count ? build_bodies(b, def, inputs, position) : NULL;
}

/* A faulty node keeps the edges that it has, so that what it would change can be told. */
static sg_error *expand_all(builder *b) {
    for (int32_t position = 0; position < b->count; position++) {
        const sg_tf_def *def = b->nodes[position].source;
        if (!def) continue;
        owner inputs = {0};
        sg_error *error = expand(b, position, &inputs);
        sg_names_release(&inputs.captured);
        if (sg_error_code(error) == SG_ERR_LIMIT && b->r->built_nodes > SG_MAX_NODES) return error;
        SG_TRY(sg_graph_defer_error(error, &b->nodes[position].node, &b->r->graph->arena));
        SG_TRY(connect(b, position, &inputs));
    }
    return NULL;
}

static sg_error *build(builder *b, const sg_tf_refs *heads, sg_graph *graph) {
    sg_edge *edges = SG_NEW(&b->r->defs.arena, sg_edge, heads->count);
    if (!edges) return sg_out_of_memory();
    sg_parsed_graph parsed = {.heads = edges, .keep_all = true, .resolve = sg_tf_resolve, .reader = b->r};
    for (int32_t i = 0; i < heads->count; i++) {
        SG_TRY(find_edge(b, heads->at[i], &edges[parsed.head_count]));
        parsed.head_count += heads->at[i].output != SG_TF_CONTROL;
    }
    SG_TRY(expand_all(b));
    parsed.nodes = b->nodes;
    parsed.node_count = b->count;
    return sg_graph_index(&parsed, &b->r->graph->arena, graph);
}

/* ---- The outermost graph ---- */

static bool is_listed(const sg_tf_def *def) {
    return def->scope == SG_TF_ROOT_SCOPE || def->stored_name == def->name;
}

/* A node's outputs stay together, and the nodes otherwise keep the file's order. */
static sg_error *list_all(builder *b) {
    sg_tf_defs *defs = &b->r->defs;
    sg_edge edge;
    for (int32_t n = 0; n < defs->count; n++)
        for (int32_t i = 0; is_listed(&defs->at[n]) && i <= defs->at[n].split_count; i++)
            SG_TRY(find_edge(b, (sg_tf_ref){n, i}, &edge));
    return NULL;
}

static sg_error *build_outermost(builder *b) {
    sg_tf_reader *r = b->r;
    sg_tf_defs *defs = &r->defs;
    sg_tf_refs heads = {0};
    sg_edge edge;
    for (sg_tf_def *def = defs->at; def < defs->at + defs->count; def++) {
        SG_TRY(sg_tf_note_if_absent(defs, def));
        if (def->scope == SG_TF_ROOT_SCOPE || !sg_tf_is_weight(def)) continue;
        def->scope = SG_TF_ROOT_SCOPE;
        def->inputs.count = 0;
        def->is_used = true;
    }
    for (size_t i = 0; r->names_by_keys && i < r->inputs.count; i++)
        SG_TRY(find_edge(b, r->inputs.at[i].ref, &edge));
    if (!r->is_pruned) SG_TRY(list_all(b));
    for (size_t i = 0; i < r->outputs.count; i++) SG_TRY(sg_tf_push(defs, &heads, r->outputs.at[i].ref));
    for (size_t i = 0; i < r->inputs.count; i++) SG_TRY(sg_tf_push(defs, &heads, r->inputs.at[i].ref));
    for (int32_t i = 0; i < r->states.count; i++) SG_TRY(sg_tf_push(defs, &heads, r->states.at[i]));
    for (int32_t i = 0; i < r->initialisers.count; i++)
        SG_TRY(sg_tf_push(defs, &heads, r->initialisers.at[i]));
    return build(b, &heads, r->graph);
}

sg_error *sg_tf_build_graph(sg_tf_reader *r) {
    builder b = {r};
    sg_error *error = build_outermost(&b);
    free(b.nodes);
    sg_names_release(&b.members);
    return error;
}
