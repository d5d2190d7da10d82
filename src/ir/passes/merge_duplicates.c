/* Nodes that do the same to the same inputs become one. */
#include "ir/describe.h"
#include "ir/passes/rewrite.h"

typedef struct entry {
    sg_hash key;
    const sg_node *node; /* the first old node with that key; NULL in a free entry */
} entry;

static size_t capacity_for(const sg_ir *ir) {
    return 2 * (size_t)ir->node_count + 1;
}

static void prepare(sg_rewrite *rw) {
    rw->state = sg_builder_scratch(rw->b, capacity_for(rw->ir), sizeof(entry));
}

static sg_hash key_of(const sg_rewrite *rw, const sg_node *node) {
    if (node->output_count && sg_is_constant(rw->ir, node->first_output))
        return rw->ir->values[node->first_output].identity;
    sg_hash key = sg_node_hash(rw->ir, node);
    for (int i = 0; i < node->input_count; i++)
        key = sg_hash_int(key, node->inputs[i] == SG_NO_VALUE ? SG_NO_VALUE : rw->renamed[node->inputs[i]]);
    return key;
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if (sg_prim_is_control(node->prim)) return false;
    entry *table = rw->state;
    sg_hash key = key_of(rw, node);
    size_t capacity = capacity_for(rw->ir), at = key.low % capacity;
    while (table[at].node && !sg_hash_equal(table[at].key, key)) at = (at + 1) % capacity;
    if (!table[at].node) {
        table[at] = (entry){key, node};
        return false;
    }
    for (int i = 0; i < node->output_count; i++)
        rw->renamed[node->first_output + i] = rw->renamed[table[at].node->first_output + i];
    return true;
}

const sg_rewriter sg_merge_duplicates = {"merge-duplicates", .prepare = prepare, .replace = replace};
