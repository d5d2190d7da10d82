#include "ir/passes/rewrite.h"

#include <stdlib.h>

#include "ir/describe.h"
#include "ir/passes/arrangement.h"

enum { UNREAD = -1, SHARED = -2 };

static bool must_run(const sg_node *node) {
    if (!sg_prim_is_control(node->prim)) return node->prim == SG_PRIM_CHECK;
    for (int which = 0; which < 2; which++) {
        const sg_ir *nested = sg_node_nested(node, which);
        for (int32_t i = 0; nested && i < nested->node_count; i++)
            if (must_run(&nested->nodes[i])) return true;
    }
    return sg_node_is_effect(node);
}

/* The caller frees `reader`. */
static sg_error *find_readers(const sg_ir *ir, sg_readers *found) {
    int32_t *readers = malloc((size_t)ir->value_count * sizeof *readers + (size_t)ir->node_count + 1);
    if (!readers) return sg_out_of_memory();
    *found = (sg_readers){readers, (bool *)(readers + ir->value_count)};
    for (sg_value v = 0; v < ir->value_count; v++) readers[v] = UNREAD;
    for (int32_t i = 0; i < ir->output_count; i++) readers[ir->outputs[i]] = SHARED;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        bool live = node->prim == SG_PRIM_INPUT || must_run(node);
        for (int i = 0; i < node->output_count; i++) live |= readers[node->first_output + i] != UNREAD;
        found->live[n] = live;
        if (live) found->prims |= SG_PRIM_BIT(node->prim);
        for (int i = 0; live && i < node->input_count; i++) {
            if (node->inputs[i] == SG_NO_VALUE) continue;
            int32_t *reader = &readers[node->inputs[i]];
            *reader = *reader == UNREAD || *reader == n ? n : SHARED;
        }
    }
    return NULL;
}

static void walk(sg_rewrite *rw, const sg_rewriter *rewriter, bool early, const sg_deadline *deadline) {
    for (int32_t n = 0; n < rw->ir->node_count; n++) {
        const sg_node *node = &rw->ir->nodes[n];
        if (!rw->live[n]) sg_builder_pass_over(rw->b, node);
        if (!rw->live[n] || early != (rewriter->constants_first && node->output_count &&
                                      sg_is_constant(rw->ir, node->first_output)))
            continue;
        sg_builder_set_source(rw->b, node->source);
        if (deadline) sg_builder_adopt_error(rw->b, sg_deadline_check(deadline));
        if (sg_builder_failed(rw->b)) return;
        if (!rewriter->replace || !rewriter->replace(rw, node))
            sg_emit_copy(rw->b, rw->ir, node, rw->renamed);
    }
}

/* A node's work goes to the one that computes its result now or, if that result is dead or missing, to where
 * that of its last reader went. */
static void follow_work(const sg_rewrite *rw, const bool *is_live_now, sg_lineage *lineage) {
    const sg_ir *old = rw->ir, *fresh = rw->fresh;
    int32_t *heirs = sg_builder_scratch(rw->b, (size_t)old->node_count, sizeof *heirs);
    if (!heirs) return;
    for (int32_t n = 0; n < old->node_count; n++) heirs[n] = -1;
    for (int32_t n = old->node_count - 1; n >= 0; n--) {
        const sg_node *node = &old->nodes[n];
        if (!rw->live[n]) continue;
        sg_value result = node->output_count ? rw->renamed[node->first_output] : SG_NO_VALUE;
        /* Constants do no work, and neither do their inputs. */
        if (node->output_count && sg_is_constant(old, node->first_output)) continue;
        if (result != SG_NO_VALUE && is_live_now[fresh->values[result].node])
            heirs[n] = fresh->values[sg_view_root(fresh, result)].node;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != SG_NO_VALUE && heirs[old->values[node->inputs[i]].node] < 0)
                heirs[old->values[node->inputs[i]].node] = heirs[n];
    }
    sg_lineage_follow(lineage, heirs);
}

static bool changed_nothing(const sg_rewrite *rw) {
    if (!sg_builder_repeats_base(rw->b)) return false;
    for (int32_t i = 0; i < rw->ir->output_count; i++)
        if (rw->renamed[rw->ir->outputs[i]] != rw->ir->outputs[i]) return false;
    return true;
}

/* Consumes the builder. */
static sg_error *adopt_result(sg_pipeline *pipeline, const sg_rewrite *rw) {
    sg_ir so_far = *rw->fresh, *fresh;
    sg_readers readers = {0};
    so_far.outputs = sg_builder_scratch(rw->b, (size_t)rw->ir->output_count, sizeof *so_far.outputs);
    so_far.output_count = sg_builder_failed(rw->b) ? 0 : rw->ir->output_count;
    for (int32_t i = 0; i < so_far.output_count; i++) so_far.outputs[i] = rw->renamed[rw->ir->outputs[i]];
    if (sg_builder_accepts(rw->b, so_far.outputs, so_far.output_count))
        sg_builder_adopt_error(rw->b, find_readers(&so_far, &readers));
    if (readers.live) follow_work(rw, readers.live, &pipeline->lineage);
    sg_error *error = sg_builder_finish(rw->b, so_far.outputs, so_far.output_count, &fresh);
    free(pipeline->readers.reader);
    pipeline->readers = readers;
    SG_TRY(error);
    sg_ir_free(*pipeline->ir);
    *pipeline->ir = fresh;
#ifdef SG_VERIFY_PASSES
    SG_TRY(sg_ir_verify(fresh));
#endif
    return NULL;
}

sg_error *sg_pipeline_begin(sg_ir **ir, const sg_pass_options *options, sg_pipeline *pipeline) {
    *pipeline = (sg_pipeline){ir, options};
    SG_TRY(sg_lineage_begin(*ir, &pipeline->lineage));
    return find_readers(*ir, &pipeline->readers);
}

sg_error *sg_pipeline_run(sg_pipeline *pipeline, const sg_rewriter *rewriter, bool is_last) {
    sg_ir *old = *pipeline->ir;
    const sg_pass_options *options = pipeline->options;
    if ((rewriter->needs && !(rewriter->needs & pipeline->readers.prims)) ||
        (rewriter->applies && !rewriter->applies(old)))
        return NULL;
    sg_rewrite rw = {old,
                     .live = pipeline->readers.live,
                     .reader = pipeline->readers.reader,
                     .memo = options->memo,
                     .passes = options->passes,
                     .context = options->context};
    SG_TRY(sg_builder_create(&rw.b));
    if (is_last)
        sg_builder_expect(rw.b, (int32_t)sg_max(old->node_count, old->value_count));
    else
        sg_builder_revise(rw.b, old);
    rw.fresh = sg_builder_ir(rw.b);
    rw.renamed = sg_builder_scratch(rw.b, (size_t)old->value_count, sizeof *rw.renamed);
    rw.state = sg_builder_scratch(rw.b, (size_t)old->value_count, rewriter->value_state);
    if (!sg_builder_failed(rw.b)) {
        for (sg_value v = 0; v < old->value_count; v++) rw.renamed[v] = SG_NO_VALUE;
        if (rewriter->prepare) rewriter->prepare(&rw);
        if (rewriter->constants_first) walk(&rw, rewriter, true, options->deadline);
        walk(&rw, rewriter, false, options->deadline);
    }
    if (!changed_nothing(&rw))
        return sg_error_context(adopt_result(pipeline, &rw), "pass %s", rewriter->name);
    sg_builder_free(rw.b);
    return NULL;
}

sg_error *sg_pipeline_end(sg_pipeline *pipeline, sg_error *error) {
    if (!error) error = sg_lineage_end(&pipeline->lineage, *pipeline->ir);
    sg_arena_release(&pipeline->lineage.arena);
    free(pipeline->readers.reader);
    return error;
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
