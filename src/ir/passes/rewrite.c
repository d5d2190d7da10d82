#include "ir/passes/rewrite.h"

#include "ir/describe.h"
#include "ir/passes/arrangement.h"

enum { UNREAD = -1, SHARED = -2 };

static bool has_work(const sg_ir *ir, uint64_t needs) {
    for (int32_t i = 0; i < ir->node_count; i++)
        if (needs & SG_PRIM_BIT(ir->nodes[i].prim)) return true;
    return needs == 0;
}

static bool must_run(const sg_node *node) {
    for (int which = 0; which < 2; which++) {
        const sg_ir *nested = sg_node_nested(node, which);
        for (int32_t i = 0; nested && i < nested->node_count; i++)
            if (must_run(&nested->nodes[i])) return true;
    }
    return node->prim == SG_PRIM_CHECK || sg_node_is_effect(node);
}

static void find_readers(sg_rewrite *rw) {
    const sg_ir *ir = rw->ir;
    for (sg_value v = 0; v < ir->value_count; v++) rw->reader[v] = UNREAD;
    for (int32_t i = 0; i < ir->output_count; i++) rw->reader[ir->outputs[i]] = SHARED;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        bool live = node->prim == SG_PRIM_INPUT || must_run(node);
        for (int i = 0; i < node->output_count; i++) live |= rw->reader[node->first_output + i] != UNREAD;
        rw->live[n] = live;
        for (int i = 0; live && i < node->input_count; i++) {
            if (node->inputs[i] == SG_NO_VALUE) continue;
            int32_t *reader = &rw->reader[node->inputs[i]];
            *reader = *reader == UNREAD || *reader == n ? n : SHARED;
        }
    }
}

static void walk(sg_rewrite *rw, const sg_rewriter *rewriter, bool early, const sg_deadline *deadline) {
    for (int32_t n = 0; n < rw->ir->node_count && !sg_builder_failed(rw->b); n++) {
        const sg_node *node = &rw->ir->nodes[n];
        if (!rw->live[n]) continue;
        if (early !=
            (rewriter->constants_first && node->output_count && sg_is_constant(rw->ir, node->first_output)))
            continue;
        sg_builder_set_source(rw->b, node->source);
        sg_builder_adopt_error(rw->b, sg_deadline_check(deadline));
        if (!rewriter->replace || !rewriter->replace(rw, node))
            sg_emit_copy(rw->b, rw->ir, node, rw->renamed);
    }
}

/* A node's work goes to the one that computes its result now or, if that result is dead or missing, to where
 * that of its last reader went. */
static void follow_work(const sg_rewrite *rw, const sg_value *outputs, sg_lineage *lineage) {
    const sg_ir *old = rw->ir;
    sg_ir so_far = *rw->fresh;
    so_far.outputs = (sg_value *)outputs;
    so_far.output_count = old->output_count;
    sg_rewrite fresh = {&so_far, .live = sg_builder_scratch(rw->b, (size_t)so_far.node_count, sizeof(bool)),
                        .reader = sg_builder_scratch(rw->b, (size_t)so_far.value_count, sizeof(int32_t))};
    int32_t *heirs = sg_builder_scratch(rw->b, (size_t)old->node_count, sizeof *heirs);
    if (sg_builder_failed(rw->b)) return;
    find_readers(&fresh);
    for (int32_t n = 0; n < old->node_count; n++) heirs[n] = -1;
    for (int32_t n = old->node_count - 1; n >= 0; n--) {
        const sg_node *node = &old->nodes[n];
        if (!rw->live[n]) continue;
        sg_value result = node->output_count ? rw->renamed[node->first_output] : SG_NO_VALUE;
        if (result != SG_NO_VALUE && fresh.live[so_far.values[result].node])
            heirs[n] = so_far.values[sg_view_root(&so_far, result)].node;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != SG_NO_VALUE && heirs[old->values[node->inputs[i]].node] < 0)
                heirs[old->values[node->inputs[i]].node] = heirs[n];
    }
    sg_lineage_follow(lineage, heirs);
}

sg_error *sg_rewrite_ir(sg_ir **ir, const sg_rewriter *rewriter, sg_lineage *lineage,
                        const sg_pass_options *options) {
    const sg_ir *old = *ir;
    if (!has_work(old, rewriter->needs) || (rewriter->applies && !rewriter->applies(old))) return NULL;
    sg_rewrite rw = {old, .memo = options->memo, .passes = options->passes};
    SG_TRY(sg_builder_create(&rw.b));
    sg_builder_expect(rw.b, old->value_count + old->value_count / 4);
    rw.fresh = sg_builder_ir(rw.b);
    rw.renamed = sg_builder_scratch(rw.b, (size_t)old->value_count, sizeof *rw.renamed);
    rw.live = sg_builder_scratch(rw.b, (size_t)old->node_count, sizeof *rw.live);
    rw.reader = sg_builder_scratch(rw.b, (size_t)old->value_count, sizeof *rw.reader);
    rw.state = sg_builder_scratch(rw.b, (size_t)old->value_count, rewriter->value_state);
    sg_value *outputs = sg_builder_scratch(rw.b, (size_t)old->output_count, sizeof *outputs);
    if (!sg_builder_failed(rw.b)) {
        for (sg_value v = 0; v < old->value_count; v++) rw.renamed[v] = SG_NO_VALUE;
        find_readers(&rw);
        if (rewriter->prepare) rewriter->prepare(&rw);
        if (rewriter->constants_first) walk(&rw, rewriter, true, options->deadline);
        walk(&rw, rewriter, false, options->deadline);
        for (int32_t i = 0; i < old->output_count; i++) outputs[i] = rw.renamed[old->outputs[i]];
        follow_work(&rw, outputs, lineage);
    }
    sg_ir *fresh;
    sg_error *error = sg_builder_finish(rw.b, outputs, outputs ? old->output_count : 0, &fresh);
    if (!error) {
        sg_ir_free(*ir);
        *ir = fresh;
#ifdef SG_VERIFY_PASSES
        error = sg_ir_verify(fresh);
#endif
    }
    return sg_error_context(error, "pass %s", rewriter->name);
}

bool sg_replace(sg_rewrite *rw, const sg_node *node, sg_value value) {
    rw->renamed[node->first_output] = value;
    return true;
}

sg_value sg_emit_with_inputs(sg_rewrite *rw, const sg_node *node, sg_value first, sg_value second) {
    sg_node copy = *node;
    copy.inputs = (sg_value[]){first, second};
    sg_builder_set_source(rw->b, node->source);
    return sg_emit(rw->b, &copy, NULL);
}

const sg_node *sg_sole_reader(const sg_rewrite *rw, sg_value value) {
    return rw->reader[value] < 0 ? NULL : &rw->ir->nodes[rw->reader[value]];
}

sg_value sg_view_root(const sg_ir *ir, sg_value x) {
    for (int i = 0; i < SG_LONGEST_VIEW_CHAIN && sg_prim_is_view(sg_ir_producer(ir, x)->prim); i++)
        x = sg_ir_producer(ir, x)->inputs[0];
    return x;
}

bool sg_match_simple_map(const sg_ir *ir, const sg_node *node, sg_simple_map *map) {
    if (node->prim != SG_PRIM_MAP || node->expr.count != 3) return false;
    const sg_instruction *at = node->expr.at;
    if (sg_fn_describe(at[2].fn)->operand_count != 2 || at[0].fn > SG_FN_LITERAL || at[1].fn > SG_FN_LITERAL)
        return false;
    *map = (sg_simple_map){at[2].fn, SG_NO_VALUE, SG_NO_VALUE};
    int variables = 0;
    for (int i = 0; i < 2; i++) {
        const sg_instruction *arg = &at[at[2].arg[i]];
        if (arg->fn == SG_FN_LITERAL) {
            map->literal = arg->literal;
        } else if (sg_is_constant(ir, node->inputs[arg->arg[0]])) {
            map->constant = node->inputs[arg->arg[0]];
        } else {
            map->variable = node->inputs[arg->arg[0]];
            map->swapped = i == 1;
            variables++;
        }
    }
    return variables == 1;
}

sg_value sg_simple_map_constant(sg_rewrite *rw, const sg_simple_map *map) {
    if (map->constant != SG_NO_VALUE) return rw->renamed[map->constant];
    return sg_literal(rw->b, sg_ir_type(rw->ir, map->variable)->dtype, map->literal);
}

int sg_fusion_read(sg_rewrite *rw, sg_fusion *fusion, sg_value value) {
    int at = 0;
    while (at < fusion->count && fusion->operands[at] != value) at++;
    if (at == SG_MAX_OPERANDS) {
        fusion->builder.overflowed = true;
        return 0;
    }
    if (at == fusion->count) fusion->operands[fusion->count++] = value;
    return sg_expr_operand(&fusion->builder, sg_dtype_of(rw->b, value), at);
}

int sg_fusion_extend(sg_rewrite *rw, sg_fusion *fusion, const sg_node *map, sg_value value, int instruction) {
    int operands[SG_MAX_OPERANDS] = {0};
    for (int i = 0; i < map->input_count; i++)
        operands[i] =
            map->inputs[i] == value ? instruction : sg_fusion_read(rw, fusion, rw->renamed[map->inputs[i]]);
    return sg_expr_splice(&fusion->builder, &map->expr, operands);
}
