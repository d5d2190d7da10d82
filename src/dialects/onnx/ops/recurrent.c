/* RNN, GRU and LSTM, and linear attention, which is a recurrence too. */
#include "ops/layers/recurrent.h"

#include <math.h>

#include "dialects/onnx/ops/ops.h"
#include "ops/common/assemble.h"
#include "ops/common/views.h"
#include "ops/layers/attention.h"
#include "ops/layers/quantize.h"

enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { X, W, R, B, LENGTHS, FIRST_H, FIRST_C, PEEPHOLES, FIRST_SCALE };

typedef struct {
    sg_rnn_cell cell;
    bool is_quantized; /* W and R are transposed bytes, whose scales and zero points come last */
    int direction;
    int64_t hidden_size;
    bool layout, input_forget, linear_before_reset;
    double clip;
    sg_ints activations;
    sg_reals activation_alpha, activation_beta;
} rnn_attrs;

#define RNN_ROWS \
    SG_INT(rnn_attrs, hidden_size, "None", SG_POSITIVE), \
        SG_ENUM(rnn_attrs, direction, "forward", "forward|reverse|bidirectional"), \
        SG_FLAG(rnn_attrs, layout, "0"), SG_REAL(rnn_attrs, clip, "0"), \
        SG_ENUMS(rnn_attrs, activations, SG_ONNX_ACTIVATION_NAMES), \
        SG_REALS(rnn_attrs, activation_alpha, "()"), SG_REALS(rnn_attrs, activation_beta, "()")

static const sg_attr rnn_schema[] = {RNN_ROWS, {0}};
static const sg_attr gru_schema[] = {RNN_ROWS, SG_FLAG(rnn_attrs, linear_before_reset, "0"), {0}};
static const sg_attr lstm_schema[] = {RNN_ROWS, SG_FLAG(rnn_attrs, input_forget, "0"), {0}};

static int directions_of(const rnn_attrs *a) {
    return a->direction == BIDIRECTIONAL ? 2 : 1;
}

static int activations_per_direction(const rnn_attrs *a) {
    return a->cell == SG_RNN_LSTM ? 3 : a->cell == SG_RNN_GRU ? 2 : 1;
}

static void rnn_infer(sg_infer *in, const void *attrs) {
    const rnn_attrs *a = attrs;
    int directions = directions_of(a);
    if (a->activations.count && a->activations.count < directions * activations_per_direction(a))
        sg_reject(in, "there are too few activations");
    sg_float_only(in, SG_IN(X));
    sg_same_dtype(in, SG_IN(X), SG_OUT(0));
    sg_onnx_dtype_of_inputs(in, a->is_quantized ? B : W, LENGTHS);
    sg_onnx_dtype_of_inputs(in, FIRST_H, (int)sg_min(sg_input_count(in), FIRST_SCALE));
    for (int i = X; i <= R; i++) sg_has_rank(in, SG_IN(i), 3);
    int summed = a->is_quantized ? 1 : 2;
    int64_t units = a->hidden_size == SG_NONE ? sg_known_dim(in, SG_IN(R), summed) : a->hidden_size;
    int64_t terms = sg_checked_mul(in, units, sg_rnn_gate_count(a->cell));
    for (int i = W; i <= R; i++) {
        sg_has_dim(in, SG_IN(i), 0, directions);
        sg_has_dim(in, SG_IN(i), 3 - summed, terms);
    }
    sg_has_dim(in, SG_IN(R), summed, units);
    sg_has_shape(in, SG_IN(B), SG_SHAPE(directions, sg_checked_mul(in, terms, 2)));
    sg_same_dim(in, SG_IN(X), 2, SG_IN(W), summed);
    if (sg_onnx_given(in, PEEPHOLES))
        sg_has_shape(in, SG_IN(PEEPHOLES), SG_SHAPE(directions, sg_checked_mul(in, units, 3)));
    sg_dim steps = sg_get_dim(in, SG_IN(X), a->layout), batch = sg_get_dim(in, SG_IN(X), !a->layout),
           width = sg_dim_from_size(units);
    sg_set_dims(in, SG_IN(LENGTHS), &SG_DIM_LIST(batch));
    sg_set_dims(in, SG_OUT(0),
                a->layout ? &SG_DIM_LIST(batch, steps, SG_DIM(directions), width)
                          : &SG_DIM_LIST(steps, SG_DIM(directions), batch, width));
    for (int i = 1; i < sg_output_count(in); i++) {
        sg_same_dtype(in, SG_OUT(0), SG_OUT(i));
        sg_set_dims(in, SG_OUT(i),
                    a->layout ? &SG_DIM_LIST(batch, SG_DIM(directions), width)
                              : &SG_DIM_LIST(SG_DIM(directions), batch, width));
        sg_same_shape(in, SG_IN(FIRST_H + i - 1), SG_OUT(i));
    }
}

static sg_value apply(sg_builder *b, sg_value x, const sg_activation *self) {
    return sg_onnx_activate(b, (sg_onnx_activation)self->kind, x, self->alpha, self->beta);
}

/* The lists of parameters have an item only for an activation that takes one. */
static sg_activation activation_at(const rnn_attrs *a, int position, sg_onnx_activation usual) {
    static const struct {
        int count;
        double defaults[2];
    } parameters[SG_ONNX_HARD_SWISH + 1] = {
        [SG_ONNX_AFFINE] = {2, {1, 0}},           [SG_ONNX_LEAKY_RELU] = {1, {0.01}},
        [SG_ONNX_THRESHOLDED_RELU] = {1, {1}},    [SG_ONNX_SCALED_TANH] = {2, {1, 1}},
        [SG_ONNX_HARD_SIGMOID] = {2, {0.2, 0.5}}, [SG_ONNX_ELU] = {1, {1}}};
    if (!a->activations.count || a->activations.at[position] == usual) return (sg_activation){0};
    int kind = (int)a->activations.at[position], alphas = 0, betas = 0;
    for (int i = 0; i < position; i++) {
        alphas += parameters[a->activations.at[i]].count > 0;
        betas += parameters[a->activations.at[i]].count > 1;
    }
    return (sg_activation){
        apply, kind,
        alphas < a->activation_alpha.count ? a->activation_alpha.at[alphas] : parameters[kind].defaults[0],
        betas < a->activation_beta.count ? a->activation_beta.at[betas] : parameters[kind].defaults[1]};
}

static sg_recurrence recurrence_of(const rnn_attrs *a, int direction) {
    int first = direction * activations_per_direction(a);
    sg_recurrence how = {{a->cell, a->direction == REVERSE || direction},
                         .clip = a->clip,
                         .resets_first = a->cell == SG_RNN_GRU && !a->linear_before_reset,
                         .couples_gates = a->input_forget,
                         .quantizes = a->is_quantized};
    if (a->cell != SG_RNN_TANH)
        how.gates = activation_at(a, first++, SG_ONNX_SIGMOID);
    else if (sg_item_or(a->activations, first, SG_ONNX_TANH) == SG_ONNX_RELU)
        how.cell.cell = SG_RNN_RELU;
    how.candidate = activation_at(a, first++, how.cell.cell == SG_RNN_RELU ? SG_ONNX_RELU : SG_ONNX_TANH);
    if (a->cell == SG_RNN_LSTM) how.output = activation_at(a, first, SG_ONNX_TANH);
    return how;
}

static sg_value of_direction(sg_builder *b, const sg_call *call, int input, int axis, int direction) {
    if (input >= call->input_count || call->x[input] == SG_NO_VALUE) return SG_NO_VALUE;
    return sg_widen(b, sg_drop_axis(b, sg_slice_axis(b, call->x[input], axis, direction, 1), axis));
}

/* ONNX orders an LSTM's gates i, o, f, c, and a GRU's z, r, h. */
static sg_value reordered(sg_builder *b, sg_value x, sg_rnn_cell cell) {
    if (cell == SG_RNN_TANH) return x;
    return sg_reorder_gates(b, x, cell == SG_RNN_LSTM ? (int[]){0, 2, 3, 1} : (int[]){1, 0, 2},
                            sg_rnn_gate_count(cell));
}

static sg_value weight_of(sg_builder *b, const sg_call *call, int input, int direction) {
    const rnn_attrs *a = call->attrs;
    sg_value weight = of_direction(b, call, input, 0, direction);
    if (!a->is_quantized) return reordered(b, weight, a->cell);
    /* The codes are reordered before they are dequantised, so that the product can stay in integers. */
    sg_value parameters[2];
    for (int i = 0; i < 2; i++) {
        parameters[i] = of_direction(b, call, FIRST_SCALE + 2 * (input - W) + i, 0, direction);
        if (sg_count_of(b, parameters[i]) > 1)
            parameters[i] = sg_insert_axis(b, reordered(b, parameters[i], a->cell), 1);
    }
    return sg_dequantize(b, reordered(b, sg_swap_axes(b, weight, 0, 1), a->cell), parameters[0],
                         parameters[1]);
}

static void lower_direction(sg_builder *b, const sg_call *call, int direction, sg_value results[3]) {
    const rnn_attrs *a = call->attrs;
    sg_value in[SG_RNN_INPUT_COUNT], peepholes[3];
    in[SG_RNN_X] = sg_swap_axes(b, sg_widen(b, call->x[X]), 0, a->layout);
    in[SG_RNN_INPUT_WEIGHT] = weight_of(b, call, W, direction);
    in[SG_RNN_HIDDEN_WEIGHT] = weight_of(b, call, R, direction);
    int64_t terms = sg_dim_of(b, in[SG_RNN_HIDDEN_WEIGHT], 0),
            units = sg_dim_of(b, in[SG_RNN_HIDDEN_WEIGHT], 1);
    sg_value biases = of_direction(b, call, B, 0, direction),
             all_peepholes = of_direction(b, call, PEEPHOLES, 0, direction);
    for (int i = 0; i < 2; i++) {
        in[i ? SG_RNN_HIDDEN_BIAS : SG_RNN_INPUT_BIAS] =
            biases == SG_NO_VALUE ? biases
                                  : reordered(b, sg_slice_axis(b, biases, 0, i * terms, terms), a->cell);
        in[SG_RNN_FIRST_H + i] = of_direction(b, call, FIRST_H + i, a->layout, direction);
    }
    in[SG_RNN_PROJECTION] = SG_NO_VALUE;
    in[SG_RNN_LENGTHS] = call->x[LENGTHS];
    sg_recurrence how = recurrence_of(a, direction);
    for (int i = 0; all_peepholes != SG_NO_VALUE && i < 3; i++) {
        peepholes[i] = sg_slice_axis(b, all_peepholes, 0, (3 - i) % 3 * units, units);
        how.peepholes = peepholes;
    }
    sg_recurrent(b, in, &how, results);
    /* ONNX Runtime gives an empty sequence a last state of zeros, and not its first one. */
    for (int i = 1; call->x[LENGTHS] != SG_NO_VALUE && i < call->output_count; i++)
        results[i] = sg_select(b, sg_insert_axis(b, sg_not(b, call->x[LENGTHS]), 1),
                               sg_scalar_like(b, results[i], 0), results[i]);
}

static void rnn_lower(sg_builder *b, const sg_call *call) {
    const rnn_attrs *a = call->attrs;
    sg_value results[2][3] = {{0}};
    for (int direction = 0; direction < directions_of(a); direction++)
        lower_direction(b, call, direction, results[direction]);
    for (int i = 0; i < call->output_count && i < 3; i++) {
        sg_value y = sg_stack(b, (sg_value[]){results[0][i], results[1][i]}, directions_of(a), i ? 0 : 1);
        call->y[i] = sg_cast(b, a->layout ? sg_move_axis(b, y, -2, 0) : y, call->y_types[i].dtype);
    }
}

/* ---- Linear attention ---- */

enum { QUERY, KEY, VALUE, PAST, DECAY, RATE };
enum { GATED = 1, DELTA = 2 };

typedef struct {
    sg_onnx_outputs outputs;
    int update_rule;
    int64_t q_num_heads, kv_num_heads, v_num_heads;
    double scale;
} linear_attrs;

static const sg_attr linear_schema[] = {
    SG_INT(linear_attrs, q_num_heads, SG_REQUIRED, SG_POSITIVE),
    SG_INT(linear_attrs, kv_num_heads, SG_REQUIRED, SG_POSITIVE),
    SG_INT(linear_attrs, v_num_heads, "0", SG_NOT_NEGATIVE),
    SG_REAL(linear_attrs, scale, "0"),
    SG_ENUM(linear_attrs, update_rule, "gated_delta", "linear|gated|delta|gated_delta"),
    SG_IGNORED(chunk_size),
    {0}};

static int64_t state_heads(const linear_attrs *a) {
    return a->v_num_heads ? a->v_num_heads : a->kv_num_heads;
}

static void linear_infer(sg_infer *in, const void *attrs) {
    const linear_attrs *a = attrs;
    sg_symbols *s = sg_symbols_of(in);
    if (a->q_num_heads % a->kv_num_heads ||
        (a->v_num_heads && (a->v_num_heads % a->kv_num_heads || a->q_num_heads != a->kv_num_heads)))
        sg_reject(in, "the numbers of heads do not fit each other");
    if (sg_onnx_given(in, DECAY) != !!(a->update_rule & GATED) ||
        sg_onnx_given(in, RATE) != !!(a->update_rule & DELTA))
        sg_reject(in, "decay and beta must be given exactly if the update rule uses them");
    sg_float_only(in, SG_IN(QUERY));
    sg_onnx_dtype_of_inputs(in, QUERY, PAST);
    sg_has_rank(in, SG_OUT(0), 3);
    for (int i = QUERY; i <= RATE; i++)
        if (i != PAST) sg_same_dims_except(in, SG_IN(i), SG_OUT(0), SG_AXIS(2));
    sg_dim key_size = sg_dim_div(s, sg_get_dim(in, SG_IN(KEY), 2), SG_DIM(a->kv_num_heads)),
           value_size = sg_dim_div(s, sg_get_dim(in, SG_IN(VALUE), 2), SG_DIM(state_heads(a)));
    sg_dim batch = sg_get_dim(in, SG_OUT(0), 0), heads = SG_DIM(state_heads(a));
    sg_set_dim(in, SG_OUT(0), 2, sg_dim_mul(s, value_size, SG_DIM(sg_max(a->q_num_heads, a->v_num_heads))));
    sg_set_dims(in, SG_IN(PAST), &SG_DIM_LIST(batch, heads, key_size, value_size));
    for (int i = 1; i < a->outputs.count; i++) {
        sg_same_dtype(in, SG_IN(sg_onnx_given(in, PAST) ? PAST : QUERY), SG_OUT(i));
        sg_set_dims(in, SG_OUT(i),
                    i == 1 ? &SG_DIM_LIST(batch, heads, key_size, value_size)
                           : &SG_DIM_LIST(batch, sg_get_dim(in, SG_OUT(0), 1), heads, key_size, value_size));
    }
}

/* The state is [B, H, K, V]. The rows that follow it are [B, H, queries of a head or 1, size]. */
static void linear_step(sg_builder *b, const void *context, const sg_value *x, sg_value *y) {
    const linear_attrs *a = context;
    const sg_value *row = x + 1;
    sg_value state = x[0], update = row[VALUE];
    int next = VALUE + 1;
    if (a->update_rule & GATED)
        state = sg_mul(b, state, sg_swap_axes(b, sg_unary(b, SG_FN_EXP, row[next++]), 2, 3));
    if (a->update_rule & DELTA)
        update = sg_mul(b, row[next], sg_sub(b, update, sg_matmul(b, row[KEY], state)));
    y[0] = y[2] = sg_add(b, state, sg_mul(b, sg_swap_axes(b, row[KEY], 2, 3), update));
    y[1] = sg_matmul(b, row[QUERY], y[0]);
}

/* [B, T, heads * D] as float32 [T, B, groups, heads / groups, D], or with each head repeated if it has fewer.
 */
static sg_value rows_of(sg_builder *b, sg_value x, int64_t heads, int64_t groups) {
    x = sg_move_axis(b, sg_split_heads(b, sg_cast(b, x, SG_FLOAT32), heads), 2, 0);
    if (heads < groups && !sg_builder_failed(b)) x = sg_lengthen(b, x, 2, groups / heads, true);
    return sg_reshape(b, x,
                      SG_SHAPE(sg_dim_of(b, x, 0), sg_dim_of(b, x, 1), groups, sg_dim_of(b, x, 2) / groups,
                               sg_dim_of(b, x, 3)));
}

static void linear_lower(sg_builder *b, const sg_call *call) {
    const linear_attrs *a = call->attrs;
    int64_t heads = state_heads(a), key_size = sg_dim_of(b, call->x[KEY], 2) / a->kv_num_heads;
    sg_shape state =
        SG_SHAPE(sg_dim_of(b, call->x[KEY], 0), heads, key_size, sg_dim_of(b, call->x[VALUE], 2) / heads);
    sg_value x[RATE + 1] = {call->x[PAST] == SG_NO_VALUE ? sg_full(b, SG_FLOAT32, state, 0)
                                                         : sg_cast(b, call->x[PAST], SG_FLOAT32)},
                      y[3];
    const int64_t own_heads[] = {
        a->q_num_heads, a->kv_num_heads,
        heads,          0,
        heads,          call->x[RATE] != SG_NO_VALUE && sg_dim_of(b, call->x[RATE], 2) == 1 ? 1 : heads};
    int scanned = 0;
    for (int i = QUERY; i <= RATE; i++)
        if (i != PAST && call->x[i] != SG_NO_VALUE)
            x[++scanned] = rows_of(b, call->x[i], own_heads[i], heads);
    sg_loop_over_rows(
        b,
        &(sg_steps){linear_step, a, .states = 1, .scanned = scanned, .stacked = 1 + (call->output_count > 2)},
        x, y);
    sg_yield(b, call,
             sg_with_scalar(b, SG_FN_MUL, sg_swap_axes(b, y[1], 0, 1),
                            a->scale != 0 ? a->scale : 1 / sqrt((double)key_size)));
    for (int i = 1; i < call->output_count; i++)
        call->y[i] = sg_cast(b, i == 1 ? y[0] : sg_swap_axes(b, y[2], 0, 1), call->y_types[i].dtype);
}

#define SLOTS \
    {"X"}, {"W"}, {"R"}, OPTIONAL("B"), {"sequence_lens", SG_SLOT_LENGTH, true}, OPTIONAL("initial_h")
#define CELL(rows, outputs, ...) \
    .preset = &(const rnn_attrs){__VA_ARGS__}, SG_ATTRS(rnn_attrs, rows), .output_count = (outputs), \
    .infer = rnn_infer, .lower = rnn_lower

const sg_op sg_onnx_recurrent_ops[] = {
    {"RNN", CELL(rnn_schema, 2, SG_RNN_TANH), .slots = SG_SLOTS(SLOTS)},
    {"GRU", CELL(gru_schema, 2, SG_RNN_GRU), .slots = SG_SLOTS(SLOTS)},
    {"LSTM", CELL(lstm_schema, 3, SG_RNN_LSTM),
     .slots = SG_SLOTS(SLOTS, OPTIONAL("initial_c"), OPTIONAL("P"))},
    {"com.microsoft.DynamicQuantizeLSTM", CELL(lstm_schema, 3, SG_RNN_LSTM, true),
     .slots = SG_SLOTS(SLOTS, OPTIONAL("initial_c"), OPTIONAL("P"), {"W_scale"}, {"W_zero_point"},
                       {"R_scale"}, {"R_zero_point"}),
     .differences =
         "With `sequence_lens`, finished sequences may give the state another range to be quantised in."},
    {"LinearAttention", SG_ATTRS(linear_attrs, linear_schema),
     .slots =
         SG_SLOTS({"query"}, {"key"}, {"value"}, OPTIONAL("past_state"), OPTIONAL("decay"), OPTIONAL("beta")),
     .output_count = 3, .signature = sg_onnx_listed_outputs, .infer = linear_infer, .lower = linear_lower},
    {0},
};
