/* The recurrent cells as formulas, for any dtype. */
#include "codegen/cpu/kernels/rnn/rnn.h"
#include "ir/expr.h"

/* A cell's operands are the inputs' term of each gate, the state's term of each gate, and then the state. */
enum { MAX_GATES = 4, INPUT_TERMS = 0, STATE_TERMS = MAX_GATES, STATE = 2 * MAX_GATES, CELL_OPERANDS };

static int gate(sg_expr_builder *d, sg_dtype dtype, sg_fn activation, int index) {
    int sum = sg_expr_binary(d, SG_FN_ADD, sg_expr_operand(d, dtype, INPUT_TERMS + index),
                             sg_expr_operand(d, dtype, STATE_TERMS + index));
    return sg_expr_unary(d, activation, sum);
}

static int build_new_c(sg_expr_builder *d, sg_dtype dtype, const sg_rnn_attrs *attrs) {
    int kept =
        sg_expr_binary(d, SG_FN_MUL, gate(d, dtype, SG_FN_SIGMOID, 1), sg_expr_operand(d, dtype, STATE));
    int added = sg_expr_binary(d, SG_FN_MUL, gate(d, dtype, SG_FN_SIGMOID, 0), gate(d, dtype, SG_FN_TANH, 2));
    int c = sg_expr_binary(d, SG_FN_ADD, kept, added);
    if (!attrs->clips) return c;
    int low = sg_expr_literal(d, dtype, sg_number_from_double(attrs->clip_min, dtype));
    int high = sg_expr_literal(d, dtype, sg_number_from_double(attrs->clip_max, dtype));
    int clipped = sg_expr_binary(d, SG_FN_MIN, sg_expr_binary(d, SG_FN_MAX, c, low), high);
    if (!attrs->clips_nan) return clipped;
    return sg_expr_apply(d, SG_FN_SELECT, (int[]){sg_expr_binary(d, SG_FN_EQUAL, c, c), clipped, low});
}

/* An LSTM's state operand is the new c, and a GRU's the old h. */
static int build_new_h(sg_expr_builder *d, sg_dtype dtype, sg_rnn_cell cell) {
    int state = sg_expr_operand(d, dtype, STATE);
    if (cell == SG_RNN_LSTM)
        return sg_expr_binary(d, SG_FN_MUL, gate(d, dtype, SG_FN_SIGMOID, 3),
                              sg_expr_unary(d, SG_FN_TANH, state));
    if (cell != SG_RNN_GRU) return gate(d, dtype, cell == SG_RNN_RELU ? SG_FN_RELU : SG_FN_TANH, 0);
    int reset = sg_expr_binary(d, SG_FN_MUL, gate(d, dtype, SG_FN_SIGMOID, 0),
                               sg_expr_operand(d, dtype, STATE_TERMS + 2));
    int fresh = sg_expr_unary(
        d, SG_FN_TANH, sg_expr_binary(d, SG_FN_ADD, sg_expr_operand(d, dtype, INPUT_TERMS + 2), reset));
    int kept = sg_expr_binary(d, SG_FN_MUL, gate(d, dtype, SG_FN_SIGMOID, 1),
                              sg_expr_binary(d, SG_FN_SUB, state, fresh));
    return sg_expr_binary(d, SG_FN_ADD, fresh, kept);
}

static const sg_formula *compile(const sg_cpu_target *target, sg_expr_builder *builder, int result) {
    sg_expr expr = sg_expr_finish(builder, result);
    sg_dtype stored[1 + CELL_OPERANDS];
    for (int i = 0; i <= CELL_OPERANDS; i++) stored[i] = sg_expr_dtype(&expr);
    return sg_formula_create(target->arena, target->simd, &expr, stored);
}

static void run_cell(const sg_rnn_step *step, int64_t item, int64_t items, int64_t unit, int64_t units) {
    const sg_cpu_call *call = step->call;
    const sg_cpu_task *task = call->task;
    const sg_rnn_plan *plan = task->plan;
    size_t size = sg_rnn_element_size(task);
    int64_t width = plan->gates * plan->units;
    sg_block blocks[1 + CELL_OPERANDS], *operands = blocks + 1;
    for (int64_t g = 0; g < plan->gates; g++) {
        int64_t column = g * plan->units + unit;
        operands[INPUT_TERMS + g] =
            sg_block_at(sg_rnn_matrix(sg_rnn_input_terms(step), width), size, item, column);
        operands[STATE_TERMS + g] = sg_block_at(
            sg_rnn_matrix(sg_cpu_space_at(call, plan->state_terms, 0), width), size, item, column);
    }
    char *state = plan->new_c ? sg_cpu_space_at(call, plan->c, 0) : step->old_h;
    blocks[0] = operands[STATE] = sg_block_at(sg_rnn_matrix(state, plan->units), size, item, unit);
    if (plan->new_c) sg_formula_apply(plan->new_c, blocks, items, units);
    blocks[0] = sg_block_at(sg_rnn_matrix(sg_rnn_cell_results(step), plan->units), size, item, unit);
    sg_formula_apply(plan->new_h, blocks, items, units);
}

sg_error *sg_rnn_plan_cell(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_rnn_plan *plan = task->plan;
    const sg_rnn_attrs *attrs = &task->node->attrs.rnn;
    sg_dtype dtype = task->out->dtype;
    sg_expr_builder c = {0}, h = {0};
    if (attrs->cell == SG_RNN_LSTM)
        plan->new_c = compile(&planner->target, &c, build_new_c(&c, dtype, attrs));
    plan->new_h = compile(&planner->target, &h, build_new_h(&h, dtype, attrs->cell));
    if (!plan->new_h || (attrs->cell == SG_RNN_LSTM && !plan->new_c)) return sg_out_of_memory();
    plan->run_cell = run_cell;
    return NULL;
}
