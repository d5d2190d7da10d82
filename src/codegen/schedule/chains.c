/* Nodes that a backend runs as one step. The later phases see a copy of the IR's nodes, in which the last
 * node of a chain reads the first one's input and the others are gone. */
#include <string.h>

#include "codegen/schedule/scheduler.h"

enum { UNREAD = 0, SHARED = -1 };

/* For each value, the node that alone reads it, and as its first input; the very first node reads nothing. */
static void find_readers(const sg_ir *ir, int32_t *readers) {
    for (int32_t n = 0; n < ir->node_count; n++)
        for (int32_t i = 0; i < ir->nodes[n].input_count; i++) {
            sg_value value = ir->nodes[n].inputs[i];
            if (value != SG_NO_VALUE) readers[value] = readers[value] == UNREAD && i == 0 ? n : SHARED;
        }
    for (int32_t i = 0; i < ir->output_count; i++) readers[ir->outputs[i]] = SHARED;
}

static bool is_computed(const sg_ir *ir, const sg_node *node) {
    return node->input_count > 0 && node->output_count == 1 && !sg_prim_is_view(node->prim) &&
           !sg_is_assembly(node) && sg_node_is_live(ir, node);
}

static bool reads_one_variable(const sg_ir *ir, const sg_node *node) {
    for (int32_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] != SG_NO_VALUE && !ir->values[node->inputs[i]].constant) return false;
    return true;
}

static int longest_chain(const sg_ir *ir, const int32_t *readers, const sg_node *node,
                         const sg_node **chain) {
    int count = 0;
    while (count < SG_LONGEST_CHAIN && is_computed(ir, node)) {
        chain[count++] = node;
        if (readers[node->first_output] <= UNREAD || !reads_one_variable(ir, node)) break;
        node = &ir->nodes[readers[node->first_output]];
    }
    return count;
}

static sg_error *copy_nodes(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    sg_ir *copy = sg_arena_copy(&scheduler->arena, ir, 1, sizeof *ir);
    if (!copy) return sg_out_of_memory();
    copy->nodes =
        sg_arena_copy(&scheduler->schedule->arena, ir->nodes, (size_t)ir->node_count, sizeof *ir->nodes);
    if (!copy->nodes) return sg_out_of_memory();
    scheduler->ir = copy;
    return NULL;
}

static sg_error *join(sg_scheduler *scheduler, const sg_node *const *chain, int length) {
    const sg_ir *ir = scheduler->schedule->ir;
    if (scheduler->ir == ir) SG_TRY(copy_nodes(scheduler));
    sg_node *nodes = scheduler->ir->nodes, *last = &nodes[chain[length - 1] - ir->nodes];
    int kept = scheduler->policy->chains_keep_inputs ? length - 1 : 0, count = last->input_count;
    for (int i = 0; i < kept; i++) count += chain[i]->input_count - 1;
    sg_value *inputs = SG_NEW(&scheduler->schedule->arena, sg_value, count);
    if (!inputs) return sg_out_of_memory();
    memcpy(inputs, last->inputs, (size_t)last->input_count * sizeof *inputs);
    for (int i = 0; i < kept; i++)
        for (int j = 1; j < chain[i]->input_count; j++) inputs[last->input_count++] = chain[i]->inputs[j];
    inputs[0] = chain[0]->inputs[0];
    last->inputs = inputs;
    /* An input that nothing reads gets neither a step nor a buffer. */
    for (int i = 0; i < length - 1; i++)
        nodes[chain[i] - ir->nodes] =
            (sg_node){.prim = SG_PRIM_INPUT, .first_output = chain[i]->first_output, .output_count = 1};
    return NULL;
}

sg_error *sg_join_chains(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    const sg_policy *policy = scheduler->policy;
    if (!policy->chain_length) return NULL;
    int32_t *readers = SG_NEW(&scheduler->arena, int32_t, ir->value_count);
    if (!readers) return sg_out_of_memory();
    find_readers(ir, readers);
    for (int32_t n = 0; n < ir->node_count; n++) {
        if (scheduler->ir->nodes[n].inputs != ir->nodes[n].inputs) continue; /* part of a chain already */
        const sg_node *chain[SG_LONGEST_CHAIN];
        int length = longest_chain(ir, readers, &ir->nodes[n], chain);
        if (length > 1) length = policy->chain_length(policy->context, ir, chain, length);
        if (length > 1) SG_TRY(join(scheduler, chain, length));
    }
    return NULL;
}

int sg_chained_nodes(const sg_ir *ir, const sg_node *node, const sg_node *nodes[SG_LONGEST_CHAIN]) {
    if (node->first_output == SG_NO_VALUE || node->output_count == 0) return 0;
    int count = 1;
    nodes[0] = sg_ir_producer(ir, node->first_output);
    while (nodes[0]->input_count > 0 && nodes[0]->inputs[0] != node->inputs[0] && count < SG_LONGEST_CHAIN) {
        for (int i = count++; i > 0; i--) nodes[i] = nodes[i - 1];
        nodes[0] = sg_ir_producer(ir, nodes[1]->inputs[0]);
    }
    return count;
}

double sg_step_flops(const sg_ir *ir, const sg_step *step) {
    const sg_node *nodes[SG_LONGEST_CHAIN];
    double flops = 0;
    for (int i = 0, count = sg_chained_nodes(ir, step->node, nodes); i < count; i++)
        flops += sg_node_flops(ir, nodes[i]);
    return flops;
}

static const char *sources_of(const sg_node *node) {
    return node->sources ? node->sources : node->source ? node->source : "";
}

const char *sg_step_sources(sg_arena *arena, const sg_ir *ir, const sg_step *step) {
    const sg_node *nodes[SG_LONGEST_CHAIN];
    int count = sg_chained_nodes(ir, step->node, nodes);
    if (count < 2) return sources_of(step->node);
    sg_text text = {0};
    for (int i = 0; i < count; i++)
        sg_text_add(&text, "%s%s", i ? SG_SOURCE_SEPARATOR : "", sources_of(nodes[i]));
    const char *sources = text.failed ? NULL : sg_arena_string(arena, sg_text_chars(&text));
    sg_text_release(&text);
    return sources;
}
