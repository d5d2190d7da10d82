/* A node's stage is the number of data-shaped nodes on the longest path to it, and no less than the stage of
 * a node that it follows by control. A node that depends on no input and no table has no stage: each stage
 * that needs it lowers it again, so that weights stay constants. */
#include "runtime/plan/stages.h"

/* Each stage lowers the constants that it reads, so that they stay constants there. In a model with many
 * stages that would take quadratic time, so there a constant of many nodes is computed once and passed on. */
enum { FEW_STAGES = 8, LONG_CONSTANT = 64 };

/* An entry that a stage reads but does not compute. */
typedef struct crossing {
    int32_t entry, next;
} crossing;

typedef struct splitter {
    const sg_graph *graph;
    const int32_t *input_of;
    sg_arena *arena, scratch;
    sg_stages *stages;
    bool *kept; /* by node */
    /* By entry. */
    int32_t *output_index; /* 1 + its position among the outputs of its stage, if a later stage reads it */
    int32_t *read_by;      /* 1 + the latest stage that has it as an input */
    crossing *crossings;   /* lists that start at `first_crossing`, by stage, and end at 0 */
    int32_t *first_crossing, crossing_count;
} splitter;

static bool is_data_shaped(const sg_graph_node *node) {
    return sg_graph_node_is(node, SG_OP_DATA_SHAPED);
}

static int32_t stage_of_entry(const splitter *s, int32_t entry) {
    return s->stages->stage_of[s->graph->entry_node[entry]];
}

static int32_t stage_of_head(const splitter *s, int32_t head) {
    return s->stages->earliest[s->graph->entry_node[s->graph->heads[head]]];
}

/* With `sizes`, a constant whose expression is long belongs to a stage too. */
static void number_stages(splitter *s, int32_t *sizes) {
    const sg_graph *graph = s->graph;
    s->stages->count = 1;
    for (int32_t n = 0; n < graph->node_count; n++) {
        const sg_graph_node *node = &graph->nodes[n];
        bool is_input = s->input_of[n] != SG_NOT_AN_INPUT;
        bool staged = is_input || sg_graph_node_is(node, SG_OP_DATA_SHAPED | SG_OP_EFFECT | SG_OP_ON_HOST);
        int32_t stage = 0;
        for (int i = 0; i < node->input_count; i++) {
            int32_t producer = graph->entry_node[node->inputs[i]];
            staged |= s->stages->stage_of[producer] != SG_NO_STAGE;
            stage = sg_max(stage, s->stages->earliest[producer] + is_data_shaped(&graph->nodes[producer]));
        }
        for (int i = 0; i < node->control_count; i++) {
            int32_t earlier = node->controls[i];
            stage = sg_max(stage, s->stages->earliest[earlier]);
            s->kept[earlier] =
                s->stages->stage_of[earlier] != SG_NO_STAGE && s->input_of[earlier] == SG_NOT_AN_INPUT;
        }
        if (sizes) {
            sizes[n] = 1;
            for (int i = 0; i < node->input_count; i++)
                sizes[n] = sg_min(sizes[n] + sizes[graph->entry_node[node->inputs[i]]], LONG_CONSTANT);
            staged |= sizes[n] == LONG_CONSTANT;
        }
        s->stages->earliest[n] = stage;
        s->stages->stage_of[n] = staged ? stage : SG_NO_STAGE;
        s->stages->count = sg_max(s->stages->count, stage + 1);
    }
}

static void note_read(splitter *s, int32_t stage, int32_t entry) {
    int32_t producer = s->graph->entry_node[entry], from = s->stages->stage_of[producer];
    bool is_input = s->input_of[producer] != SG_NOT_AN_INPUT;
    if (from == SG_NO_STAGE || (from == stage && !is_input)) return;
    if (!is_input && !s->output_index[entry]) s->output_index[entry] = ++s->stages->at[from].output_count;
    s->crossings[++s->crossing_count] = (crossing){entry, s->first_crossing[stage]};
    s->first_crossing[stage] = s->crossing_count;
    s->stages->at[stage].input_count++;
}

/* Leaves in each stage its numbers of outputs and of nodes of each kind, and a bound on its inputs. */
static void find_crossings(splitter *s) {
    const sg_graph *graph = s->graph;
    for (int32_t n = graph->node_count - 1; n >= 0; n--) {
        const sg_graph_node *node = &graph->nodes[n];
        int32_t index = s->stages->stage_of[n];
        if (index == SG_NO_STAGE) continue;
        for (int i = 0; i < node->input_count; i++) note_read(s, index, node->inputs[i]);
        s->stages->at[index].node_count++;
        s->stages->at[index].counted_count += is_data_shaped(node);
        s->stages->at[index].kept_count += s->kept[n];
    }
    for (int32_t h = 0; h < graph->head_count; h++) note_read(s, stage_of_head(s, h), graph->heads[h]);
    for (int32_t h = 0; h < graph->head_count; h++)
        s->stages->head_ports[h] = s->stages->at[stage_of_head(s, h)].output_count++;
}

static int32_t port_of(const splitter *s, int32_t entry) {
    int32_t input = s->input_of[s->graph->entry_node[entry]];
    if (input != SG_NOT_AN_INPUT) return input;
    return s->stages->at[stage_of_entry(s, entry)].first_port + s->output_index[entry] - 1;
}

static sg_error *list_inputs(splitter *s, int32_t index) {
    sg_stage *stage = &s->stages->at[index];
    stage->nodes = SG_NEW(s->arena, int32_t, stage->node_count);
    stage->inputs = SG_NEW(s->arena, int32_t, stage->input_count);
    stage->input_ports = SG_NEW(s->arena, int32_t, stage->input_count);
    stage->outputs = SG_NEW(s->arena, int32_t, stage->output_count);
    stage->counted = SG_NEW(s->arena, int32_t, stage->counted_count);
    stage->kept = SG_NEW(s->arena, int32_t, stage->kept_count);
    if (!stage->nodes || !stage->inputs || !stage->input_ports || !stage->outputs || !stage->counted ||
        !stage->kept)
        return sg_out_of_memory();
    stage->first_port = s->stages->port_count;
    s->stages->port_count += stage->output_count + stage->counted_count;
    stage->node_count = stage->input_count = stage->counted_count = stage->kept_count = 0;
    for (int32_t c = s->first_crossing[index]; c; c = s->crossings[c].next) {
        int32_t entry = s->crossings[c].entry;
        if (s->read_by[entry] == index + 1) continue;
        s->read_by[entry] = index + 1;
        stage->inputs[stage->input_count] = entry;
        stage->input_ports[stage->input_count++] = port_of(s, entry);
    }
    return NULL;
}

static sg_error *list_outputs(splitter *s) {
    const sg_graph *graph = s->graph;
    sg_stages *stages = s->stages;
    int32_t *count_port_of = SG_NEW(&s->scratch, int32_t, graph->node_count);
    stages->count_ports = SG_NEW(s->arena, int32_t, stages->port_count);
    if (!count_port_of || !stages->count_ports) return sg_out_of_memory();
    for (int32_t e = 0; e < graph->entry_count; e++)
        if (s->output_index[e]) stages->at[stage_of_entry(s, e)].outputs[s->output_index[e] - 1] = e;
    for (int32_t h = 0; h < graph->head_count; h++) {
        sg_stage *stage = &stages->at[stage_of_head(s, h)];
        stage->outputs[stages->head_ports[h]] = graph->heads[h];
        stages->head_ports[h] += stage->first_port;
    }
    for (int32_t n = 0; n < graph->node_count; n++) {
        count_port_of[n] = SG_NO_PORT;
        sg_stage *stage = &stages->at[s->stages->earliest[n]];
        if (stages->stage_of[n] != SG_NO_STAGE) stage->nodes[stage->node_count++] = n;
        if (s->kept[n]) stage->kept[stage->kept_count++] = n;
        if (!is_data_shaped(&graph->nodes[n])) continue;
        count_port_of[n] = stage->first_port + stage->output_count + stage->counted_count;
        stage->counted[stage->counted_count++] = n;
    }
    for (int32_t port = 0; port < stages->port_count; port++) stages->count_ports[port] = SG_NO_PORT;
    for (const sg_stage *stage = stages->at; stage < stages->at + stages->count; stage++)
        for (int32_t i = 0; i < stage->output_count; i++)
            stages->count_ports[stage->first_port + i] = count_port_of[graph->entry_node[stage->outputs[i]]];
    return NULL;
}

static sg_error *split(splitter *s) {
    const sg_graph *graph = s->graph;
    s->stages->stage_of = SG_NEW(s->arena, int32_t, graph->node_count);
    s->stages->earliest = SG_NEW(s->arena, int32_t, graph->node_count);
    s->kept = SG_NEW(&s->scratch, bool, graph->node_count);
    if (!s->stages->stage_of || !s->stages->earliest || !s->kept) return sg_out_of_memory();
    number_stages(s, NULL);
    if (s->stages->count > FEW_STAGES) {
        int32_t *sizes = SG_NEW(&s->scratch, int32_t, graph->node_count);
        if (!sizes) return sg_out_of_memory();
        number_stages(s, sizes);
    }

    size_t reads = (size_t)graph->head_count;
    for (int32_t n = 0; n < graph->node_count; n++) reads += (size_t)graph->nodes[n].input_count;
    s->crossings = SG_NEW(&s->scratch, crossing, reads + 1);
    s->first_crossing = SG_NEW(&s->scratch, int32_t, s->stages->count);
    s->output_index = SG_NEW(&s->scratch, int32_t, graph->entry_count);
    s->read_by = SG_NEW(&s->scratch, int32_t, graph->entry_count);
    s->stages->at = SG_NEW(s->arena, sg_stage, s->stages->count);
    s->stages->head_ports = SG_NEW(s->arena, int32_t, graph->head_count);
    if (!s->crossings || !s->first_crossing || !s->output_index || !s->read_by || !s->stages->at ||
        !s->stages->head_ports)
        return sg_out_of_memory();
    find_crossings(s);
    for (int32_t i = 0; i < s->stages->count; i++) SG_TRY(list_inputs(s, i));
    return list_outputs(s);
}

sg_error *sg_stages_make(const sg_model *model, sg_arena *arena, sg_stages *stages) {
    *stages = (sg_stages){.port_count = (int32_t)model->lists[SG_LIST_INPUTS].count};
    splitter s = {.graph = model->graph, .input_of = model->input_of, .arena = arena, .stages = stages};
    sg_error *error = split(&s);
    sg_arena_release(&s.scratch);
    return error;
}
