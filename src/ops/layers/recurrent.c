#include "ops/layers/recurrent.h"

#include <string.h>

#include "ir/emit.h"
#include "ops/common/indexing.h"
#include "ops/common/layers.h"
#include "ops/layers/quantize.h"

sg_value sg_reorder_gates(sg_builder *b, sg_value x, const int *order, int count) {
    sg_value *gates = sg_builder_scratch(b, (size_t)count, sizeof *gates);
    if (!gates) return SG_NO_VALUE;
    int64_t size = sg_dim_of(b, x, 0) / count;
    for (int i = 0; i < count; i++) gates[i] = sg_slice_axis(b, x, 0, order[i] * size, size);
    return sg_concat(b, gates, count, 0);
}

/* As an input of the body a weight could not be folded or packed, so the body gets its own expression for it.
 */
static sg_value copy_constant(sg_builder *body, const sg_ir *ir, sg_value value) {
    sg_ir *part = NULL;
    sg_builder_adopt_error(body, sg_ir_extract(ir, NULL, 0, &value, 1, &part));
    sg_value *renamed = part ? sg_builder_scratch(body, (size_t)part->value_count, sizeof *renamed) : NULL;
    for (int32_t n = 0; renamed && n < part->node_count; n++)
        sg_emit_copy(body, part, &part->nodes[n], renamed);
    sg_value copy = renamed ? renamed[part->outputs[0]] : SG_NO_VALUE;
    sg_builder_set_source(body, NULL);
    sg_ir_free(part);
    return copy;
}

void sg_loop_over_rows(sg_builder *b, const sg_steps *steps, const sg_value *inputs, sg_value *results) {
    int count = steps->states + steps->scanned + steps->fixed, result_count = steps->states + steps->stacked;
    for (int i = 0; i < result_count; i++) results[i] = SG_NO_VALUE;
    sg_builder *body = NULL;
    if (!sg_builder_failed(b)) sg_builder_adopt_error(b, sg_builder_create(&body));
    if (!body) return;
    sg_value x[SG_MOST_STEP_VALUES], y[SG_MOST_STEP_VALUES], operands[SG_MOST_STEP_VALUES];
    int operand_count = 0;
    for (int i = 0; i < count; i++) {
        if (i >= steps->states + steps->scanned && sg_builder_ir(b)->values[inputs[i]].constant) {
            x[i] = copy_constant(body, sg_builder_ir(b), inputs[i]);
            continue;
        }
        operands[operand_count++] = inputs[i];
        sg_type type = {sg_dtype_of(b, inputs[i]), sg_shape_of(b, inputs[i])};
        if (i >= steps->states && i < steps->states + steps->scanned)
            memmove(type.shape.dim, type.shape.dim + 1, (size_t)--type.shape.rank * sizeof(int64_t));
        x[i] = sg_input(body, &type);
    }
    steps->step(body, steps->context, x, y);
    sg_ir *ir = NULL;
    sg_builder_adopt_error(b, sg_builder_finish(body, y, result_count, &ir));
    if (!ir) return;
    sg_loop_attrs loop = {.body = ir,
                          .trips = sg_dim_of(b, inputs[steps->states], 0),
                          .carried = steps->states,
                          .scanned = steps->scanned};
    sg_loop(b, &loop, operands, operand_count, results);
    sg_ir_free(ir);
}

/* What a variant's step is given. Only an LSTM uses C and the peepholes. */
enum { H, C, TERMS, IS_LIVE, WEIGHT, BIAS, PEEPHOLES, STEP_INPUTS = PEEPHOLES + 3 };

static sg_value activate(sg_builder *b, const sg_activation *activation, sg_fn usual, sg_value x,
                         double clip) {
    if (clip > 0) x = sg_clamp(b, x, -clip, clip);
    return activation->apply ? activation->apply(b, x, activation) : sg_unary(b, usual, x);
}

static sg_value gate_of(sg_builder *b, const sg_value *x, sg_value terms, int gate) {
    int64_t units = sg_dim_of(b, x[H], 1);
    return sg_slice_axis(b, terms, -1, gate * units, units);
}

static sg_value recurrent_term(sg_builder *b, const sg_value *x, sg_value h, int gate) {
    return sg_add(b, sg_matmul(b, h, gate_of(b, x, x[WEIGHT], gate)), gate_of(b, x, x[BIAS], gate));
}

static sg_value gate_input(sg_builder *b, const sg_value *x, int gate) {
    return sg_add(b, gate_of(b, x, x[TERMS], gate), recurrent_term(b, x, x[H], gate));
}

static sg_value lstm_gate(sg_builder *b, const sg_recurrence *how, const sg_value *x, sg_value sum,
                          int peephole, sg_value c) {
    if (how->peepholes) sum = sg_add(b, sum, sg_mul(b, x[PEEPHOLES + peephole], c));
    return activate(b, &how->gates, SG_FN_SIGMOID, sum, how->clip);
}

static sg_value as_operand(sg_builder *b, const sg_recurrence *how, sg_value x) {
    if (!how->quantizes) return x;
    sg_coded_tensor coded = sg_quantize_dynamically(b, x, SG_ALL_AXES(sg_rank_of(b, x)));
    return sg_dequantize(b, coded.codes, coded.scale, coded.zero);
}

static void lstm_step(sg_builder *b, const sg_recurrence *how, const sg_value *x, sg_value *y) {
    sg_value sums =
        sg_add(b, x[TERMS], sg_add(b, sg_matmul(b, as_operand(b, how, x[H]), x[WEIGHT]), x[BIAS]));
    sg_value input = lstm_gate(b, how, x, gate_of(b, x, sums, 0), 0, x[C]);
    sg_value forget = how->couples_gates ? sg_sub(b, sg_scalar_like(b, input, 1), input)
                                         : lstm_gate(b, how, x, gate_of(b, x, sums, 1), 1, x[C]);
    sg_value candidate = activate(b, &how->candidate, SG_FN_TANH, gate_of(b, x, sums, 2), how->clip);
    y[C] = sg_add(b, sg_mul(b, forget, x[C]), sg_mul(b, input, candidate));
    y[H] = sg_mul(b, lstm_gate(b, how, x, gate_of(b, x, sums, 3), 2, y[C]),
                  activate(b, &how->output, SG_FN_TANH, y[C], 0));
}

static sg_value gru_step(sg_builder *b, const sg_recurrence *how, const sg_value *x) {
    sg_value reset = activate(b, &how->gates, SG_FN_SIGMOID, gate_input(b, x, 0), how->clip);
    sg_value keep = activate(b, &how->gates, SG_FN_SIGMOID, gate_input(b, x, 1), how->clip);
    sg_value past = how->resets_first ? recurrent_term(b, x, sg_mul(b, reset, x[H]), 2)
                                      : sg_mul(b, reset, recurrent_term(b, x, x[H], 2));
    sg_value candidate =
        activate(b, &how->candidate, SG_FN_TANH, sg_add(b, gate_of(b, x, x[TERMS], 2), past), how->clip);
    return sg_add(b, sg_mul(b, sg_sub(b, sg_scalar_like(b, keep, 1), keep), candidate),
                  sg_mul(b, keep, x[H]));
}

static void step(sg_builder *b, const void *context, const sg_value *x, sg_value *y) {
    const sg_recurrence *how = context;
    sg_fn usual = how->cell.cell == SG_RNN_RELU ? SG_FN_RELU : SG_FN_TANH;
    y[C] = x[C];
    if (how->cell.cell == SG_RNN_LSTM)
        lstm_step(b, how, x, y);
    else if (how->cell.cell == SG_RNN_GRU)
        y[H] = gru_step(b, how, x);
    else
        y[H] = activate(b, &how->candidate, usual, gate_input(b, x, 0), how->clip);
    y[2] = sg_select(b, x[IS_LIVE], y[H], sg_scalar_like(b, y[H], 0));
    for (int i = H; i <= C; i++) y[i] = sg_select(b, x[IS_LIVE], y[i], x[i]);
}

static void run_variant(sg_builder *b, const sg_value *in, const sg_recurrence *how, sg_value results[3]) {
    bool is_lstm = how->cell.cell == SG_RNN_LSTM;
    int64_t steps = sg_dim_of(b, in[SG_RNN_X], 0);
    sg_axes reversed = how->cell.reverse ? SG_AXIS(0) : 0;
    sg_value terms = as_operand(b, how, in[SG_RNN_X]), y[3];
    if (in[SG_RNN_INPUT_WEIGHT] != SG_NO_VALUE)
        terms = sg_add(b, sg_matmul(b, terms, sg_swap_axes(b, in[SG_RNN_INPUT_WEIGHT], 0, 1)),
                       in[SG_RNN_INPUT_BIAS]);
    sg_value lengths = in[SG_RNN_LENGTHS] == SG_NO_VALUE ? sg_int64(b, steps)
                                                         : sg_along_axis(b, in[SG_RNN_LENGTHS], terms, 1);
    sg_value x[STEP_INPUTS] = {[H] = in[SG_RNN_FIRST_H],
                               [C] = in[is_lstm ? SG_RNN_FIRST_C : SG_RNN_FIRST_H],
                               [TERMS] = sg_reverse(b, terms, reversed),
                               [IS_LIVE] =
                                   sg_reverse(b, sg_less(b, sg_iota_like(b, terms, 0), lengths), reversed),
                               [WEIGHT] = sg_swap_axes(b, in[SG_RNN_HIDDEN_WEIGHT], 0, 1),
                               [BIAS] = in[SG_RNN_HIDDEN_BIAS]};
    for (int i = 0; how->peepholes && i < 3; i++) x[PEEPHOLES + i] = how->peepholes[i];
    sg_loop_over_rows(
        b, &(sg_steps){step, how, .states = 2, .scanned = 2, .fixed = how->peepholes ? 5 : 2, .stacked = 1},
        x, y);
    results[0] = sg_reverse(b, y[2], reversed);
    results[1] = y[H];
    results[2] = is_lstm ? y[C] : SG_NO_VALUE;
}

static void default_to_zeros(sg_builder *b, sg_value *inputs, sg_rnn_input which, sg_shape shape) {
    if (inputs[which] == SG_NO_VALUE) inputs[which] = sg_full(b, sg_dtype_of(b, inputs[SG_RNN_X]), shape, 0);
}

void sg_recurrent(sg_builder *b, const sg_value inputs[SG_RNN_INPUT_COUNT], const sg_recurrence *how,
                  sg_value results[3]) {
    sg_value in[SG_RNN_INPUT_COUNT];
    memcpy(in, inputs, sizeof in);
    int64_t batch = sg_dim_of(b, in[SG_RNN_X], 1), terms = sg_dim_of(b, in[SG_RNN_HIDDEN_WEIGHT], 0);
    if (in[SG_RNN_INPUT_WEIGHT] != SG_NO_VALUE) default_to_zeros(b, in, SG_RNN_INPUT_BIAS, SG_SHAPE(terms));
    default_to_zeros(b, in, SG_RNN_HIDDEN_BIAS, SG_SHAPE(terms));
    default_to_zeros(b, in, SG_RNN_FIRST_H, SG_SHAPE(batch, sg_dim_of(b, in[SG_RNN_HIDDEN_WEIGHT], 1)));
    if (how->cell.cell == SG_RNN_LSTM) default_to_zeros(b, in, SG_RNN_FIRST_C, SG_SHAPE(batch, terms / 4));
    if (in[SG_RNN_LENGTHS] != SG_NO_VALUE) {
        in[SG_RNN_LENGTHS] = sg_cast(b, in[SG_RNN_LENGTHS], SG_INT64);
        sg_check_between(b, in[SG_RNN_LENGTHS], 0, sg_dim_of(b, in[SG_RNN_X], 0), "a sequence length");
    }
    if (how->gates.apply || how->candidate.apply || how->output.apply || how->clip > 0 || how->resets_first ||
        how->couples_gates || how->quantizes || how->peepholes)
        run_variant(b, in, how, results);
    else
        sg_rnn(b, in, &how->cell, results);
}
