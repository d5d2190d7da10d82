/* Joins maps into groups that each become one map. Walking backwards, a map joins a group if all its readers
 * are in that group, so nothing is computed twice. A constant map never joins one that runs every time. */
#include "ir/passes/fusion/gelu.h"
#include "ir/passes/rewrite.h"

/* By value. A group goes by the result of its last map, the head. */
typedef struct member {
    enum { UNREAD, READ_BY_GROUP, READ_ELSEWHERE } readers;
    sg_value head;
    sg_value next;   /* the members in order, as a ring from the head */
    int instruction; /* while the group is written */
    /* Of a head: what the group reads, and a bound on its other instructions. */
    int operand_count, work;
    sg_value operands[SG_MAX_OPERANDS];
} member;

static bool contains(const sg_value *values, int count, sg_value value) {
    for (int i = 0; i < count; i++)
        if (values[i] == value) return true;
    return false;
}

/* Adds the map to the group's accounts, unless it does not fit. */
static bool admit(member *group, const sg_node *map) {
    member grown = *group;
    grown.operand_count = 0;
    for (int i = 0; i < group->operand_count; i++)
        if (group->operands[i] != map->first_output)
            grown.operands[grown.operand_count++] = group->operands[i];
    for (int i = 0; i < map->input_count; i++) {
        if (contains(grown.operands, grown.operand_count, map->inputs[i])) continue;
        if (grown.operand_count == SG_MAX_OPERANDS) return false;
        grown.operands[grown.operand_count++] = map->inputs[i];
    }
    for (int i = 0; i < map->expr.count; i++) grown.work += map->expr.at[i].fn != SG_FN_OPERAND;
    if (group->work && grown.work + grown.operand_count > SG_MAX_INSTRUCTIONS) return false;
    *group = grown;
    return true;
}

static sg_value join_or_start_group(const sg_ir *ir, member *members, const sg_node *map) {
    sg_value value = map->first_output;
    member *m = &members[value];
    if (m->readers == READ_BY_GROUP && sg_is_constant(ir, value) == sg_is_constant(ir, m->head) &&
        admit(&members[m->head], map)) {
        m->next = members[m->head].next;
        members[m->head].next = value;
    } else {
        m->head = m->next = value;
        admit(m, map);
    }
    return m->head;
}

static void prepare(sg_rewrite *rw) {
    const sg_ir *ir = rw->ir;
    member *members = rw->state;
    for (int32_t i = 0; i < ir->output_count; i++) members[ir->outputs[i]].readers = READ_ELSEWHERE;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        if (!rw->live[n]) continue;
        sg_value head = node->prim == SG_PRIM_MAP ? join_or_start_group(ir, members, node) : SG_NO_VALUE;
        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == SG_NO_VALUE) continue;
            member *m = &members[node->inputs[i]];
            bool agrees = m->readers == UNREAD || (m->readers == READ_BY_GROUP && m->head == head);
            m->readers = head != SG_NO_VALUE && agrees ? READ_BY_GROUP : READ_ELSEWHERE;
            m->head = head;
        }
    }
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    if (node->prim != SG_PRIM_MAP) return false;
    member *members = rw->state;
    sg_value head = node->first_output, value = head;
    if (members[head].head != head) return true;
    if (members[head].next == head) return false;
    sg_fusion fusion = {0};
    do {
        value = members[value].next;
        const sg_node *map = sg_ir_producer(rw->ir, value);
        int operands[SG_MAX_OPERANDS] = {0};
        for (int i = 0; i < map->input_count; i++) {
            sg_value x = map->inputs[i];
            bool outside = contains(members[head].operands, members[head].operand_count, x);
            operands[i] = outside ? sg_fusion_read(rw, &fusion, rw->renamed[x]) : members[x].instruction;
        }
        members[value].instruction = sg_expr_splice(&fusion.builder, &map->expr, operands);
    } while (value != head);
    sg_expr_find_gelu(&fusion.builder);
    sg_expr expr = sg_expr_finish(&fusion.builder, members[head].instruction);
    return sg_replace(rw, node,
                      sg_map(rw->b, &expr, fusion.operands, fusion.count, sg_ir_type(rw->ir, head)->shape));
}

const sg_rewriter sg_fuse_maps = {"fuse-maps", SG_PRIM_BIT(SG_PRIM_MAP), .value_state = sizeof(member),
                                  .prepare = prepare, .replace = replace};
