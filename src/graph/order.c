/* A depth-first walk with a stack of its own, since a graph may be deeper than the thread's stack allows. */
#include <stdlib.h>

#include "base/text/text.h"
#include "graph/parsed.h"

enum { UNSEEN = 0, ORDERED = -1 };
enum { CYCLE_NAMES_SHOWN = 8 };

typedef struct step {
    int32_t node, next_edge;
} step;

typedef struct walk {
    const sg_parsed_graph *parsed;
    sg_arena *arena;
    int32_t *state; /* by node: UNSEEN, ORDERED, or 1 + its position on the path */
    step *path;
    int32_t depth;
    int32_t *order, count;
} walk;

static sg_error *check_target(const sg_parsed_graph *parsed, const char *what, int32_t position,
                              int32_t target) {
    if (target >= 0 && target < parsed->node_count) return NULL;
    return sg_fail(SG_ERR_INVALID, "%s %d refers to node %d, which does not exist: the graph has %d nodes",
                   what, position, target, parsed->node_count);
}

static sg_error *cycle_through(const walk *w, int32_t node) {
    int32_t first = w->state[node] - 1;
    sg_text names = {0};
    for (int32_t i = first; i < w->depth && i < first + CYCLE_NAMES_SHOWN; i++)
        sg_text_add(&names, "'%.200s' needs ", w->parsed->nodes[w->path[i].node].node.name);
    if (w->depth - first > CYCLE_NAMES_SHOWN) sg_text_add(&names, "... needs ");
    sg_error *error = sg_fail(SG_ERR_INVALID, "the graph has a cycle: %s'%.200s'", sg_text_chars(&names),
                              w->parsed->nodes[node].node.name);
    sg_text_release(&names);
    return error;
}

static void enter(walk *w, int32_t node) {
    if (w->state[node] != UNSEEN) return;
    w->path[w->depth++] = (step){node, 0};
    w->state[node] = w->depth;
}

/* Edges are counted through the inputs and then the controls. */
static sg_error *follow_edge(walk *w, const sg_parsed_node *node, int32_t edge) {
    bool is_input = edge < node->edge_count;
    int32_t position = is_input ? edge : edge - node->edge_count;
    int32_t next = is_input ? node->edges[position].node : node->node.controls[position];
    if (is_input && next == SG_OMITTED) return NULL;
    SG_TRY(check_target(w->parsed, is_input ? "input" : "control edge", position, next));
    if (w->state[next] > 0) return cycle_through(w, next);
    enter(w, next);
    return NULL;
}

static sg_error *walk_from(walk *w, int32_t head) {
    enter(w, head);
    while (w->depth) {
        step *top = &w->path[w->depth - 1];
        sg_parsed_node *node = &w->parsed->nodes[top->node];
        if (top->next_edge >= node->edge_count + node->node.control_count) {
            w->state[top->node] = ORDERED;
            w->order[w->count++] = top->node;
            w->depth--;
            continue;
        }
        sg_error *error = follow_edge(w, node, top->next_edge++);
        if (error) node->edge_count = node->node.control_count = 0;
        SG_TRY(sg_graph_defer_error(error, &node->node, w->arena));
    }
    return NULL;
}

sg_error *sg_graph_sort(const sg_parsed_graph *parsed, sg_arena *arena, int32_t *order, int32_t *count) {
    for (int32_t i = 0; i < parsed->head_count; i++)
        SG_TRY(check_target(parsed, "head", i, parsed->heads[i].node));
    size_t room = (size_t)parsed->node_count + 1;
    walk w = {parsed, arena, calloc(room, sizeof(int32_t)), calloc(room, sizeof(step)), .order = order};
    sg_error *error = w.state && w.path ? NULL : sg_out_of_memory();
    for (int32_t n = 0; !error && parsed->keep_all && n < parsed->node_count; n++) error = walk_from(&w, n);
    for (int32_t i = 0; !error && i < parsed->head_count; i++) error = walk_from(&w, parsed->heads[i].node);
    *count = w.count;
    free(w.state);
    free(w.path);
    return error;
}
