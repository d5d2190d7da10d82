/* A depth-first walk with a stack of its own, since a graph may be deeper than the thread's. */
#include <stdlib.h>

#include "base/text/text.h"
#include "graph/parsed.h"

enum { UNSEEN, ON_PATH, ORDERED };
enum { CYCLE_NAMES_SHOWN = 8 };

typedef struct step {
    int32_t node, next_edge;
} step;

typedef struct walk {
    const sg_parsed_graph *parsed;
    unsigned char *state;
    step *path;
    int32_t depth;
    int32_t *order, count;
} walk;

static int32_t dependency_count(const sg_parsed_node *node) {
    return node->edge_count + node->node.control_count;
}

static int32_t dependency(const sg_parsed_node *node, int32_t i) {
    return i < node->edge_count ? node->edges[i].node : node->node.controls[i - node->edge_count];
}

static sg_error *check_target(const sg_parsed_graph *parsed, const char *what, int32_t position,
                              int32_t target) {
    if (target >= 0 && target < parsed->node_count) return NULL;
    return sg_fail(SG_ERR_INVALID, "%s %d refers to node %d, which does not exist: the graph has %d nodes",
                   what, position, target, parsed->node_count);
}

static sg_error *check_edges(const sg_parsed_graph *parsed) {
    for (int32_t n = 0; n < parsed->node_count; n++) {
        const sg_parsed_node *node = &parsed->nodes[n];
        for (int32_t i = 0; i < dependency_count(node); i++) {
            bool is_input = i < node->edge_count;
            sg_error *error = check_target(parsed, is_input ? "input" : "control edge",
                                           is_input ? i : i - node->edge_count, dependency(node, i));
            if (error) return sg_graph_node_context(error, &node->node);
        }
    }
    for (int32_t i = 0; i < parsed->head_count; i++)
        SG_TRY(check_target(parsed, "head", i, parsed->heads[i].node));
    return NULL;
}

static sg_error *cycle_through(const walk *w, int32_t node) {
    int32_t first = w->depth - 1;
    while (first > 0 && w->path[first].node != node) first--;
    sg_text names = {0};
    for (int32_t i = first; i < w->depth && i < first + CYCLE_NAMES_SHOWN; i++)
        sg_text_add(&names, "'%s' needs ", w->parsed->nodes[w->path[i].node].node.name);
    if (w->depth - first > CYCLE_NAMES_SHOWN) sg_text_add(&names, "... needs ");
    sg_error *error = sg_fail(SG_ERR_INVALID, "the graph has a cycle: %s'%s'", sg_text_chars(&names),
                              w->parsed->nodes[node].node.name);
    sg_text_release(&names);
    return error;
}

static void enter(walk *w, int32_t node) {
    if (w->state[node] != UNSEEN) return;
    w->state[node] = ON_PATH;
    w->path[w->depth++] = (step){node, 0};
}

static sg_error *walk_from(walk *w, int32_t head) {
    enter(w, head);
    while (w->depth) {
        step *top = &w->path[w->depth - 1];
        const sg_parsed_node *node = &w->parsed->nodes[top->node];
        if (top->next_edge == dependency_count(node)) {
            w->state[top->node] = ORDERED;
            w->order[w->count++] = top->node;
            w->depth--;
            continue;
        }
        int32_t next = dependency(node, top->next_edge++);
        if (w->state[next] == ON_PATH) return cycle_through(w, next);
        enter(w, next);
    }
    return NULL;
}

sg_error *sg_graph_sort(const sg_parsed_graph *parsed, int32_t *order, int32_t *count) {
    SG_TRY(check_edges(parsed));
    size_t room = (size_t)parsed->node_count + 1;
    walk w = {.parsed = parsed, .state = calloc(room, 1), .path = calloc(room, sizeof(step)), .order = order};
    sg_error *error = w.state && w.path ? NULL : sg_out_of_memory();
    for (int32_t n = 0; !error && parsed->keep_all && n < parsed->node_count; n++) error = walk_from(&w, n);
    for (int32_t i = 0; !error && i < parsed->head_count; i++) error = walk_from(&w, parsed->heads[i].node);
    *count = w.count;
    free(w.state);
    free(w.path);
    return error;
}
