/* A backward pass finds the parts that one row of the outputs needs, down to the inputs, and a forward pass
 * hashes them. */
#include "base/layouts/original.h"
#include "ir/rows/analysis.h"

/* A constant whose part is no larger is compared by value. */
enum { MOST_COMPARED = 4096, MOST_PARTS = 8 };

static sg_error *not_alike(const sg_node *node) {
    return sg_fail(SG_ERR_UNSUPPORTED, "the node '%s' may treat a row by its place in the batch",
                   node->source ? node->source : "");
}

/* ---- Backwards ---- */

static sg_error *need(sg_row_analysis *a, sg_value value, const sg_row_part *like, bool *is_new) {
    if (sg_find_part(a, value, like)) return NULL;
    int count = 0;
    for (const sg_row_part *part = a->values[value].parts; part; part = part->next) count++;
    if (count == MOST_PARTS ||
        (like->inner && sg_shape_count(sg_rows_shape(a, value)) % (like->inner * a->rows)))
        return not_alike(sg_ir_producer(a->ir, value));
    sg_row_part part = {like->inner, like->is_index, like->step, like->size, .next = a->values[value].parts};
    sg_row_part *kept = sg_arena_copy(a->arena, &part, 1, sizeof part);
    if (!kept) return sg_out_of_memory();
    a->values[value].parts = kept;
    if (is_new) *is_new = true;
    return NULL;
}

static bool is_compared_by_value(const sg_row_analysis *a, sg_value value, const sg_row_part *part) {
    if (!a->values[value].is_evaluable) return false;
    return part->is_index ? !sg_only_repeats(sg_ir_producer(a->ir, value))
                          : sg_part_count(a, value, part) <= MOST_COMPARED;
}

static sg_error *need_operands(sg_row_analysis *a, const sg_node *node, int result, const sg_row_part *part) {
    sg_value value = node->first_output + result;
    if (!sg_part_count(a, value, part) || is_compared_by_value(a, value, part)) return NULL;
    if (node->prim == SG_PRIM_INPUT) {
        sg_row_flow flow = a->values[value].flow;
        bool is_own =
            flow.kind == SG_TRACE_FILLED || (flow.kind <= SG_TRACE_ROWS && part->inner == flow.inner);
        return is_own || a->is_nested ? NULL : not_alike(node);
    }
    if (part->inner && !node->input_count && node->prim != SG_PRIM_MAP && node->prim != SG_PRIM_CONSTANT)
        return not_alike(node);
    for (int i = 0; i < node->input_count; i++) {
        sg_row_part operand;
        if (node->inputs[i] == SG_NO_VALUE) continue;
        if (!sg_operand_part(a, node, result, part, i, &operand)) return not_alike(node);
        SG_TRY(need(a, node->inputs[i], &operand, NULL));
    }
    return NULL;
}

static sg_error *need_all(sg_row_analysis *a);

/* Every part of one value is needed of another too. */
static sg_error *pass_on(const sg_row_analysis *from, sg_value value, sg_row_analysis *to, sg_value other,
                         bool *is_new) {
    for (const sg_row_part *part = from->values[value].parts; part; part = part->next)
        SG_TRY(need(to, other, part, is_new));
    return NULL;
}

static sg_error *need_in_branch(sg_row_analysis *a, const sg_node *node) {
    for (int which = 0; which < 2; which++) {
        sg_row_analysis *branch = sg_rows_nested(a, node, which);
        for (int i = 0; i < node->output_count; i++)
            SG_TRY(pass_on(a, node->first_output + i, branch, branch->ir->outputs[i], NULL));
        SG_TRY(need_all(branch));
        for (int i = 1; i < node->input_count; i++)
            SG_TRY(pass_on(branch, branch->ir->inputs[i - 1], a, node->inputs[i], NULL));
    }
    return need(a, node->inputs[0], &(sg_row_part){0}, NULL);
}

/* The body's inputs collect the parts of the states, of which each is needed of the first value and of the
 * next. */
static sg_error *need_in_loop(sg_row_analysis *a, const sg_node *node) {
    sg_row_analysis *body = sg_rows_nested(a, node, 0);
    int carried = node->attrs.loop.carried;
    for (int i = 0; i < node->output_count; i++)
        SG_TRY(pass_on(a, node->first_output + i, body,
                       i < carried ? body->ir->inputs[i] : body->ir->outputs[i], NULL));
    for (bool is_new = true; is_new;) {
        is_new = false;
        SG_TRY(need_all(body));
        for (int i = 0; i < carried; i++)
            SG_TRY(pass_on(body, body->ir->inputs[i], body, body->ir->outputs[i], &is_new));
    }
    for (int i = 0; i < node->input_count; i++)
        SG_TRY(pass_on(body, body->ir->inputs[i], a, node->inputs[i], NULL));
    return NULL;
}

static bool is_needed(const sg_row_analysis *a, const sg_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (a->values[node->first_output + i].parts) return true;
    return false;
}

static sg_error *need_all(sg_row_analysis *a) {
    SG_TRY(sg_rows_spend(a));
    for (int32_t n = a->ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &a->ir->nodes[n];
        if (sg_nests(node) && is_needed(a, node))
            SG_TRY(node->prim == SG_PRIM_IF ? need_in_branch(a, node) : need_in_loop(a, node));
        for (int i = 0; !sg_nests(node) && i < node->output_count; i++)
            for (const sg_row_part *part = a->values[node->first_output + i].parts; part; part = part->next)
                SG_TRY(need_operands(a, node, i, part));
    }
    return NULL;
}

/* ---- Forwards ---- */

static sg_error *evaluate_compared(sg_row_analysis *a) {
    sg_value *values = SG_NEW(a->arena, sg_value, a->ir->value_count);
    if (!values) return sg_out_of_memory();
    int count = 0;
    for (sg_value v = 0; v < a->ir->value_count; v++) {
        const sg_row_part *part = a->values[v].parts;
        while (part && !is_compared_by_value(a, v, part)) part = part->next;
        if (part && !a->values[v].data) values[count++] = v;
    }
    return count ? sg_evaluate_values(a, values, count) : NULL;
}

static bool hash_part(const sg_row_analysis *a, const sg_node *node, int result, sg_row_part *part) {
    sg_value value = node->first_output + result;
    int64_t count = sg_part_count(a, value, part);
    if (!count || is_compared_by_value(a, value, part))
        return sg_hash_elements(a, value, a->values[value].data, part);
    if (node->prim == SG_PRIM_CONSTANT && part->inner) {
        sg_error *refusal = sg_original_keep(node->attrs.constant.original);
        bool is_there = !refusal;
        sg_error_free(refusal);
        return is_there && sg_hash_elements(a, value, node->attrs.constant.data, part);
    }
    if (node->prim != SG_PRIM_INPUT) return sg_hash_part(a, node, result, part);
    const int64_t words[] = {SG_PRIM_INPUT, node->attrs.input.index, count};
    part->hash = sg_hash_bytes((sg_hash){0}, words, sizeof words);
    return true;
}

static sg_hash hash_of(const sg_row_analysis *a, sg_value value, const sg_row_part *like) {
    return sg_find_part(a, value, like)->hash;
}

/* Where the inputs of a nested IR come from. A value's parts are in no order, so their hashes are added up.
 */
static sg_hash hash_arguments(const sg_row_analysis *a, const sg_node *node, const sg_row_analysis *nested) {
    int first = node->prim == SG_PRIM_IF, carried = node->prim == SG_PRIM_LOOP ? node->attrs.loop.carried : 0;
    sg_hash sum = {0};
    for (int i = 0; i < nested->ir->input_count; i++) {
        for (const sg_row_part *part = nested->values[nested->ir->inputs[i]].parts; part; part = part->next) {
            sg_hash one = sg_hash_chain(part->hash, hash_of(a, node->inputs[first + i], part));
            if (i < carried) one = sg_hash_chain(one, hash_of(nested, nested->ir->outputs[i], part));
            sum = (sg_hash){sum.low + one.low, sum.high + one.high};
        }
    }
    return sum;
}

static sg_error *hash_all(sg_row_analysis *a);

static sg_error *hash_nested(const sg_row_analysis *a, const sg_node *node) {
    const sg_row_part whole = {0};
    sg_row_analysis *first = sg_rows_nested(a, node, 0), *second = sg_rows_nested(a, node, 1);
    SG_TRY(hash_all(first));
    if (second) SG_TRY(hash_all(second));
    sg_hash common = sg_hash_int(hash_arguments(a, node, first), node->prim);
    bool loops = !second;
    if (loops) {
        const sg_loop_attrs *loop = &node->attrs.loop;
        common = sg_hash_bytes(common, (int64_t[]){loop->trips, loop->carried, loop->scanned},
                               3 * sizeof(int64_t));
    } else {
        common = sg_hash_chain(sg_hash_chain(common, hash_arguments(a, node, second)),
                               hash_of(a, node->inputs[0], &whole));
    }
    for (int i = 0; i < node->output_count; i++) {
        for (sg_row_part *part = a->values[node->first_output + i].parts; part; part = part->next) {
            part->hash = sg_hash_chain(sg_hash_int(common, i), hash_of(first, first->ir->outputs[i], part));
            if (!loops) part->hash = sg_hash_chain(part->hash, hash_of(second, second->ir->outputs[i], part));
        }
    }
    return NULL;
}

static sg_error *hash_all(sg_row_analysis *a) {
    SG_TRY(evaluate_compared(a));
    for (const sg_node *node = a->ir->nodes; node < a->ir->nodes + a->ir->node_count; node++) {
        if (sg_nests(node) && is_needed(a, node)) SG_TRY(hash_nested(a, node));
        for (int i = 0; !sg_nests(node) && i < node->output_count; i++)
            for (sg_row_part *part = a->values[node->first_output + i].parts; part; part = part->next)
                if (!hash_part(a, node, i, part)) return not_alike(node);
    }
    return NULL;
}

sg_error *sg_rows_fingerprint(sg_row_analysis *analysis, const int64_t *inner, sg_hash *fingerprints) {
    const sg_ir *ir = analysis->ir;
    for (int i = 0; i < ir->output_count; i++)
        SG_TRY(need(analysis, ir->outputs[i], &(sg_row_part){inner[i]}, NULL));
    SG_TRY(need_all(analysis));
    SG_TRY(hash_all(analysis));
    for (int i = 0; i < ir->output_count; i++)
        fingerprints[i] = hash_of(analysis, ir->outputs[i], &(sg_row_part){inner[i]});
    return NULL;
}
