#include "codegen/cpu/post_ops.h"

#include <math.h>

enum { LAYER_RESULT = -1 };

typedef struct reader {
    const sg_node *node;
    const sg_instruction *at;
    int current; /* an instruction, or LAYER_RESULT */
} reader;

static bool is_layer_result(const sg_instruction *in) {
    return in->fn == SG_FN_OPERAND && in->arg[0] == 0;
}

static bool is_current(const reader *r, int i) {
    return r->current == LAYER_RESULT ? is_layer_result(&r->at[i]) : i == r->current;
}

static bool is_zero(const reader *r, int i) {
    return r->at[i].fn == SG_FN_LITERAL && r->at[i].literal.real == 0;
}

/* The operand of a binary instruction beside the current value, or -1. */
static int other_operand(const reader *r, const sg_instruction *in) {
    if (is_current(r, in->arg[0])) return in->arg[1];
    return is_current(r, in->arg[1]) ? in->arg[0] : -1;
}

static bool eltwise(sg_post_op *op, sg_post_op_kind kind, double alpha, double beta) {
    *op = (sg_post_op){kind, (float)alpha, (float)beta};
    return !isnan(op->alpha) && !isnan(op->beta);
}

static bool with_input(const reader *r, int operand, sg_post_op_kind kind, sg_post_op *op) {
    const sg_instruction *in = &r->at[operand];
    if (in->fn != SG_FN_OPERAND || is_layer_result(in)) return false;
    *op = (sg_post_op){kind, .input = r->node->operand_start + in->arg[0] - 1};
    return true;
}

static bool match_unary(sg_fn fn, sg_post_op *op) {
    switch (fn) {
    case SG_FN_RELU: return eltwise(op, SG_POST_RELU, 0, 0);
    case SG_FN_TANH: return eltwise(op, SG_POST_TANH, 0, 0);
    case SG_FN_GELU:
    case SG_FN_GELU_TANH: return eltwise(op, SG_POST_GELU, 0, 0);
    default: return false;
    }
}

static bool match_binary(const reader *r, const sg_instruction *in, sg_post_op *op) {
    int operand = other_operand(r, in);
    if (operand < 0) return false;
    const sg_instruction *other = &r->at[operand];
    bool is_bound = other->fn == SG_FN_LITERAL;
    switch (in->fn) {
    case SG_FN_ADD: return with_input(r, operand, SG_POST_ADD, op);
    case SG_FN_MUL: return with_input(r, operand, SG_POST_MUL, op);
    case SG_FN_MAX: return is_bound && eltwise(op, SG_POST_CLIP, other->literal.real, INFINITY);
    case SG_FN_MIN: return is_bound && eltwise(op, SG_POST_CLIP, -INFINITY, other->literal.real);
    default: return false;
    }
}

/* x > 0 ? x : x * slope, with the test either way round. */
static bool match_leaky(const reader *r, const sg_instruction *in, sg_post_op *op) {
    const sg_instruction *test = &r->at[in->arg[0]];
    if (test->fn != SG_FN_LESS && test->fn != SG_FN_AT_MOST) return false;
    int bound = other_operand(r, test);
    if (bound < 0 || !is_zero(r, bound)) return false;
    bool tests_positive = bound == test->arg[0];
    const sg_instruction *scaled = &r->at[in->arg[tests_positive ? 2 : 1]];
    if (!is_current(r, in->arg[tests_positive ? 1 : 2]) || scaled->fn != SG_FN_MUL) return false;
    int slope = other_operand(r, scaled);
    if (slope < 0) return false;
    if (r->at[slope].fn == SG_FN_LITERAL) return eltwise(op, SG_POST_RELU, r->at[slope].literal.real, 0);
    return with_input(r, slope, SG_POST_PRELU, op);
}

static bool match(const reader *r, const sg_instruction *in, sg_post_op *op) {
    if (in->dtype != SG_FLOAT32) return false;
    switch (sg_fn_describe(in->fn)->operand_count) {
    case 1: return is_current(r, in->arg[0]) && match_unary(in->fn, op);
    case 2: return match_binary(r, in, op);
    case 3: return match_leaky(r, in, op);
    default: return false;
    }
}

/* ---- Swish, in its many spellings ---- */

static bool is_literal(const reader *r, int i) {
    return r->at[i].fn == SG_FN_LITERAL;
}

/* Follows sums, products and quotients with literals back from an instruction. Its value is then `*scale`
 * times that of the result, plus `*shift`. */
static int peel_affine(const reader *r, int i, double *scale, double *shift) {
    for (*scale = 1, *shift = 0; !is_current(r, i) && r->at[i].dtype == SG_FLOAT32;) {
        const sg_instruction *in = &r->at[i];
        if (in->fn != SG_FN_ADD && in->fn != SG_FN_MUL && in->fn != SG_FN_DIV) break;
        int side = is_literal(r, in->arg[1]) || in->fn == SG_FN_DIV;
        if (!is_literal(r, in->arg[side])) break;
        double literal = r->at[in->arg[side]].literal.real;
        if (in->fn == SG_FN_ADD)
            *shift += *scale * literal;
        else
            *scale *= in->fn == SG_FN_MUL ? literal : 1 / literal;
        i = in->arg[!side];
    }
    return i;
}

/* Passes a bound with a literal, if that instruction is one. */
static int peel_bound(const reader *r, int i, sg_fn fn, float *bound) {
    const sg_instruction *in = &r->at[i];
    if (is_current(r, i) || (in->fn != fn && !(fn == SG_FN_MAX && in->fn == SG_FN_RELU))) return i;
    if (in->fn == SG_FN_RELU) {
        *bound = 0;
        return in->arg[0];
    }
    int side = is_literal(r, in->arg[1]);
    if (!is_literal(r, in->arg[side])) return i;
    *bound = (float)r->at[in->arg[side]].literal.real;
    return in->arg[!side];
}

/* Factors that are far from 1 could overflow or vanish in another order. */
static bool is_moderate(double factor) {
    return fabs(factor) >= 0x1p-10 && fabs(factor) <= 0x1p10;
}

static bool match_swish(const reader *r, int i, sg_post_op *op) {
    double scale, shift, gate_scale, gate_shift, slope, offset;
    i = peel_affine(r, i, &scale, &shift);
    const sg_instruction *product = &r->at[i];
    int gate = !is_current(r, i) && product->fn == SG_FN_MUL && product->dtype == SG_FLOAT32
                   ? other_operand(r, product)
                   : -1;
    if (gate < 0) return false;
    gate = peel_affine(r, gate, &gate_scale, &gate_shift);
    sg_swish s = {SG_GATE_SIGMOID, .low = NAN, .high = NAN};
    if (!is_current(r, gate) && r->at[gate].fn == SG_FN_SIGMOID) {
        gate = r->at[gate].arg[0];
    } else {
        s.gate = SG_GATE_HARD;
        gate = peel_bound(r, peel_bound(r, gate, SG_FN_MIN, &s.high), SG_FN_MAX, &s.low);
        if (isnan(s.high)) gate = peel_bound(r, gate, SG_FN_MIN, &s.high);
        if (!(s.low <= s.high)) return false;
    }
    if (!is_current(r, peel_affine(r, gate, &slope, &offset)) || gate_shift != 0 || !is_moderate(slope) ||
        !is_moderate(scale * gate_scale) || !(fabs(offset) <= 0x1p10) ||
        !(shift == 0 || isnormal((float)shift)))
        return false;
    s.slope = (float)slope;
    s.offset = (float)offset;
    s.scale = (float)(scale * gate_scale);
    s.shift = shift != 0 ? (float)shift : -0.F; /* which keeps the sign of a zero */
    *op = (sg_post_op){SG_POST_SWISH, .swish = s};
    return true;
}

/* Whether the layer's result reaches the expression's value through this instruction alone. */
static bool is_cut(const sg_expr *expr, int cut) {
    bool needed[SG_MAX_INSTRUCTIONS] = {0};
    needed[expr->count - 1] = true;
    for (int i = expr->count - 1; i >= 0; i--) {
        if (!needed[i] || i == cut) continue;
        if (is_layer_result(&expr->at[i])) return false;
        for (int j = 0; j < sg_fn_describe(expr->at[i].fn)->operand_count; j++)
            needed[expr->at[i].arg[j]] = true;
    }
    return needed[cut];
}

/* Turns a lower bound and then an upper one into one clip. */
static bool merge_clip(sg_post_op *first, const sg_post_op *second) {
    bool is_relu = first->kind == SG_POST_RELU && first->alpha == 0;
    bool bounds_below = is_relu || (first->kind == SG_POST_CLIP && first->beta == INFINITY);
    bool bounds_above = second->kind == SG_POST_CLIP && second->alpha == -INFINITY;
    if (!bounds_below || !bounds_above || first->alpha > second->beta) return false;
    *first = (sg_post_op){SG_POST_CLIP, first->alpha, second->beta, .instruction = second->instruction};
    return true;
}

sg_post_ops sg_read_post_ops(const sg_node *node) {
    sg_post_ops chain = {0};
    reader r = {node, node->expr.at, LAYER_RESULT}, before_swish = r;
    for (int i = 0; i < node->expr.count && chain.count < SG_MAX_POST_OPS; i++) {
        sg_post_op op;
        /* A swish takes in the scaling that follows it. */
        sg_post_op *last = chain.count ? &chain.at[chain.count - 1] : NULL;
        if (last && last->kind == SG_POST_SWISH && match_swish(&before_swish, i, &op) &&
            is_cut(&node->expr, i)) {
            op.instruction = r.current = i;
            *last = op;
            continue;
        }
        if (!(match(&r, &r.at[i], &op) || match_swish(&r, i, &op)) || !is_cut(&node->expr, i)) continue;
        before_swish = r;
        op.instruction = r.current = i;
        if (chain.count == 0 || !merge_clip(&chain.at[chain.count - 1], &op)) chain.at[chain.count++] = op;
    }
    return chain;
}

bool sg_read_swish(const sg_node *node, const sg_post_op *op, sg_finish *finish) {
    bool is_gelu = op->kind == SG_POST_GELU && node->expr.at[op->instruction].fn == SG_FN_GELU;
    finish->swish = is_gelu ? (sg_swish){SG_GATE_NORMAL} : op->swish;
    return finish->swish.gate;
}

bool sg_read_clamp(const sg_post_op *op, sg_finish *finish) {
    bool is_relu = op->kind == SG_POST_RELU && op->alpha == 0;
    if (!is_relu && op->kind != SG_POST_CLIP) return false;
    *finish = (sg_finish){.clamps = true, .low = op->alpha, .high = is_relu ? INFINITY : op->beta};
    return true;
}

int sg_take_operand(const sg_cpu_task *task, sg_post_ops *chain, sg_post_op_kind kind,
                    const int64_t *strides) {
    const sg_post_op *op = sg_next_post_op(chain);
    if (!op || op->kind != kind) return SG_NO_INPUT;
    const sg_view *operand = &task->in[op->input];
    for (int axis = 0; axis < operand->shape.rank; axis++)
        if (operand->shape.dim[axis] > 1 && strides[axis] != SG_UNKNOWN &&
            operand->stride[axis] != strides[axis])
            return SG_NO_INPUT;
    if (operand->dtype != SG_FLOAT32) return SG_NO_INPUT;
    chain->taken++;
    return op->input;
}

static int uses_of_input(const sg_node *node, int input) {
    int uses = 0;
    for (int i = 0; i < node->expr.count; i++) {
        const sg_instruction *in = &node->expr.at[i];
        for (int j = 0; j < sg_fn_describe(in->fn)->operand_count; j++) {
            const sg_instruction *arg = &node->expr.at[in->arg[j]];
            uses += arg->fn == SG_FN_OPERAND && arg->arg[0] == input - node->operand_start + 1;
        }
    }
    return uses;
}

int sg_residual_input(const sg_ir *ir, const sg_node *node) {
    if (node->prim != SG_PRIM_CONV || !ir->values[node->inputs[1]].constant) return SG_NO_INPUT;
    sg_post_ops chain = sg_read_post_ops(node);
    for (int i = 0; i < chain.count && i < 2; i++) {
        const sg_post_op *op = &chain.at[i];
        if (op->kind != SG_POST_ADD) return SG_NO_INPUT;
        if (sg_ir_producer(ir, node->inputs[op->input])->prim != SG_PRIM_BROADCAST)
            return uses_of_input(node, op->input) == 1 ? op->input : SG_NO_INPUT;
    }
    return SG_NO_INPUT;
}

sg_error *sg_leave_epilogue(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_post_ops *chain,
                            int count) {
    if (count == 0) return NULL;
    const sg_expr *whole = &task->node->expr;
    int cut = chain->at[count - 1].instruction;
    task->epilogue = (sg_expr){0};
    if (cut == whole->count - 1) return NULL;
    sg_instruction *copy =
        sg_arena_copy(planner->target.arena, whole->at, (size_t)whole->count, sizeof *copy);
    if (!copy) return sg_out_of_memory();
    copy[cut] = (sg_instruction){.fn = SG_FN_OPERAND, .dtype = SG_FLOAT32};
    task->epilogue = (sg_expr){whole->count, copy};
    return NULL;
}
