#include "infer/memo/outcomes.h"

#include "infer/state.h"

enum { SLOTS = 256, MOST_PORTS = 4, WORDS_OF_A_PORT = 3 + SG_MAX_RANK + SG_MAX_VALUES };

typedef struct sg_outcome {
    sg_hash key;
    sg_dims elements;
} outcome;

static int64_t *describe(int64_t *word, const sg_type *type, const sg_values *values) {
    *word++ = type->dtype;
    *word++ = type->shape.rank;
    for (int i = 0; i < type->shape.rank; i++) *word++ = type->shape.dim[i];
    *word++ = values ? values->count : SG_UNKNOWN;
    for (int i = 0; values && i < values->count; i++) *word++ = values->at[i];
    return word;
}

bool sg_outcome_key(const sg_infer *in, sg_hash *key) {
    const sg_graph_node *node = in->node;
    if (node->input_count >= MOST_PORTS) return false;
    /* Attributes that point to memory differ from node to node, and so do those of no stated size. */
    int64_t words[3 + MOST_PORTS * WORDS_OF_A_PORT], *end = words;
    *end++ = (intptr_t)node->op;
    *end++ = node->omitted;
    *end++ = node->op->attrs_size ? 0 : (intptr_t)node->attrs;
    for (int i = 0; i < node->input_count; i++) {
        const sg_entry_state *input = &in->solver->entries[node->inputs[i]];
        if (input->fact.exprs) return false;
        end = describe(end, &input->fact.type, input->values);
    }
    end = describe(end, &in->solver->entries[node->first_entry].fact.type, NULL);
    *key = sg_hash_bytes((sg_hash){0}, words, (size_t)(end - words) * sizeof *words);
    if (node->op->attrs_size) *key = sg_hash_bytes(*key, node->attrs, node->op->attrs_size);
    return true;
}

bool sg_recall_outcome(const sg_infer *in, sg_hash key, sg_dims *elements) {
    outcome *const *slots = in->solver->root->outcomes;
    const outcome *found = slots ? slots[key.low % SLOTS] : NULL;
    if (!found || !sg_hash_equal(found->key, key)) return false;
    *elements = found->elements;
    return true;
}

void sg_keep_outcome(sg_infer *in, sg_hash key, const sg_dims *elements) {
    sg_solver *root = in->solver->root;
    if (in->error) return;
    if (!root->outcomes) root->outcomes = SG_NEW(&root->arena, outcome *, SLOTS);
    outcome **slot = root->outcomes ? &root->outcomes[key.low % SLOTS] : NULL;
    if (slot && !*slot) *slot = SG_NEW(&root->arena, outcome, 1);
    if (slot && *slot)
        **slot = (outcome){key, *elements};
    else
        in->error = sg_out_of_memory();
}
