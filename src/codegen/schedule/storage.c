/* Which float32 values are stored in 16 bits. One walk forwards finds the activations, and one backwards
 * finds where each value is going. */
#include <math.h>

#include "codegen/schedule/scheduler.h"

enum {
    ACTIVATION = 1 << 0,      /* comes from a product or an embedding table */
    FEEDS_PRODUCT = 1 << 1,   /* however indirectly */
    WANTED_NARROW = 1 << 2,   /* by the very next step */
    WANTED_WIDE = 1 << 3,     /* likewise, or by the caller */
    EXACT = 1 << 4,           /* decides an index or an order, with no product in between */
    READ_BY_ELEMENT = 1 << 5, /* by something else than a reduction */
};

static const double largest_float16 = 65504;

static bool is_product(const sg_node *node) {
    return node->prim == SG_PRIM_MATMUL || node->prim == SG_PRIM_CONV || node->prim == SG_PRIM_DECONV ||
           node->prim == SG_PRIM_ATTENTION;
}

static bool is_factor(const sg_node *node, int32_t input) {
    return is_product(node) && input < (node->prim == SG_PRIM_ATTENTION ? 3 : 2);
}

static bool is_reduction(const sg_node *node) {
    return node->prim == SG_PRIM_REDUCE || node->prim == SG_PRIM_SCAN;
}

static bool yields_activations(const sg_ir *ir, const sg_node *node, const uint8_t *traits) {
    if (is_product(node)) return true;
    /* Sums, and the statistics made of them, can leave the range of 16 bits. */
    if (is_reduction(node)) return false;
    if (node->prim == SG_PRIM_GATHER)
        return ir->values[node->inputs[0]].constant || (traits[node->inputs[0]] & ACTIVATION);
    for (int32_t i = 0; i < node->input_count; i++) {
        sg_value input = node->inputs[i];
        if (input != SG_NO_VALUE && sg_dtype_is_float(sg_ir_type(ir, input)->dtype) &&
            (traits[input] & ACTIVATION))
            return true;
    }
    return false;
}

/* Bit i is set if operand i goes into an integer. */
static uint32_t operands_made_integers(const sg_expr *expr) {
    uint32_t depends_on[SG_MAX_INSTRUCTIONS], operands = 0;
    for (int i = 0; i < expr->count; i++) {
        const sg_instruction *instruction = &expr->at[i];
        depends_on[i] = instruction->fn == SG_FN_OPERAND ? 1U << instruction->arg[0] : 0;
        if (instruction->fn == SG_FN_OPERAND || instruction->fn == SG_FN_LITERAL) continue;
        int arg_count = instruction->fn == SG_FN_CAST ? 1 : sg_fn_describe(instruction->fn)->operand_count;
        for (int a = 0; a < arg_count; a++) depends_on[i] |= depends_on[instruction->arg[a]];
        if (sg_dtype_is_integer(instruction->dtype)) operands |= depends_on[i];
    }
    return operands;
}

static bool decides_by(const sg_node *node, int32_t input) {
    switch (node->prim) {
    case SG_PRIM_SORT:
    case SG_PRIM_ARG_REDUCE:
    case SG_PRIM_NMS:
    case SG_PRIM_CHECK: return true;
    case SG_PRIM_GATHER:
    case SG_PRIM_SCATTER:
    case SG_PRIM_ROI_POOL:
        if (input == 1) return true;
        break;
    default: break;
    }
    if (node->expr.count == 0 || input < node->operand_start) return false;
    int32_t operand = input - node->operand_start + (node->prim != SG_PRIM_MAP);
    return operands_made_integers(&node->expr) >> operand & 1;
}

/* What a node's use of an input means for that value, given the traits of the node's results. */
static unsigned traits_from_use(const sg_scheduler *scheduler, sg_use use, unsigned results) {
    const sg_node *node = &scheduler->ir->nodes[use.node];
    if (sg_prim_is_view(node->prim) || sg_is_assembly(node)) return results & ~(unsigned)ACTIVATION;
    unsigned traits = is_factor(node, use.input) ? FEEDS_PRODUCT : results & FEEDS_PRODUCT;
    if (decides_by(node, use.input) || (!is_product(node) && (results & EXACT))) traits |= EXACT;
    if (!is_reduction(node)) traits |= READ_BY_ELEMENT;
    sg_dtype needed = scheduler->needs[use.node][use.input].dtype;
    if (needed == scheduler->policy->narrow_storage) traits |= WANTED_NARROW;
    /* Scores are often masked with numbers that are infinite in float16. */
    if (needed == SG_FLOAT32 || (node->prim == SG_PRIM_SOFTMAX && use.input == 0)) traits |= WANTED_WIDE;
    return traits;
}

static bool has_huge_literal(const sg_expr *expr) {
    for (const sg_instruction *instruction = expr->at; expr->count && instruction < expr->at + expr->count;
         instruction++)
        if (instruction->fn == SG_FN_LITERAL && sg_dtype_is_float(instruction->dtype) &&
            isfinite(instruction->literal.real) && fabs(instruction->literal.real) > largest_float16)
            return true;
    return false;
}

static bool may_be_narrow(const sg_node *producer, unsigned traits) {
    if (traits & (EXACT | WANTED_WIDE)) return false;
    if (traits & WANTED_NARROW) return true;
    /* A map that only feeds sums is likely to yield squares or exponentials. */
    if (producer->prim == SG_PRIM_MAP && !(traits & READ_BY_ELEMENT)) return false;
    return (traits & ACTIVATION) && (traits & FEEDS_PRODUCT) && !has_huge_literal(&producer->expr);
}

static sg_error *narrow_activations(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    uint8_t *traits = SG_NEW(&scheduler->arena, uint8_t, ir->value_count);
    if (!traits) return sg_out_of_memory();
    for (sg_value value = 0; value < ir->value_count; value++)
        if (!ir->values[value].constant && yields_activations(ir, sg_ir_producer(ir, value), traits))
            traits[value] = ACTIVATION;
    for (int32_t i = 0; i < ir->output_count; i++) traits[ir->outputs[i]] |= WANTED_WIDE;

    for (sg_value value = ir->value_count - 1; value >= 0; value--) {
        sg_value_plan *entry = &scheduler->values[value];
        for (const sg_use *use = entry->uses; use < entry->uses + entry->use_count; use++) {
            const sg_node *user = &ir->nodes[use->node];
            unsigned results = 0;
            for (int32_t i = 0; i < user->output_count; i++) results |= traits[user->first_output + i];
            traits[value] |= traits_from_use(scheduler, *use, results);
        }
        const sg_node *producer = sg_ir_producer(ir, value);
        if (entry->storage == SG_FLOAT32 && sg_node_is_live(ir, producer) &&
            may_be_narrow(producer, traits[value]))
            entry->storage = scheduler->policy->narrow_storage;
    }
    return NULL;
}

sg_error *sg_choose_storage(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    if (scheduler->policy->narrow_storage != SG_DTYPE_UNKNOWN) SG_TRY(narrow_activations(scheduler));
    for (sg_value value = 0; value < ir->value_count; value++) {
        const sg_need *needs = scheduler->needs[ir->values[value].node];
        if (!needs || sg_ir_type(ir, value)->dtype != SG_FLOAT32) continue;
        const sg_node *producer = sg_ir_producer(ir, value);
        sg_dtype needed = needs[producer->input_count + value - producer->first_output].dtype;
        if (needed == SG_FLOAT32 || needed == SG_FLOAT16 || needed == SG_BFLOAT16)
            scheduler->values[value].storage = needed;
    }
    return NULL;
}
