/* One recurrent layer. The inputs' terms of all steps are one matrix product; each step then adds the state's
 * product and runs the cell, for a slice of the units on each thread, whose weights so stay in that thread's
 * cache. */
#include <string.h>

#include "codegen/cpu/kernels/dense/dense.h"
#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/kernels/multiply.h"
#include "ir/expr.h"

enum { MAX_GATES = 4, UNIT_MULTIPLE = 16 };

/* A cell's operands are the inputs' term of each gate, the state's term of each gate, and then the state. */
enum { INPUT_TERMS = 0, STATE_TERMS = MAX_GATES, STATE = 2 * MAX_GATES, CELL_OPERANDS };

typedef struct rnn_plan {
    int64_t steps, batch, gates, units, outputs;
    int step_threads;
    double step_cycles;
    const sg_formula *new_c, *new_h;
    sg_cpu_space input_terms, state_terms, c, unprojected, h[2];
    /* Constant float32 weights go through the dense loops. */
    sg_dense_plan input_product;           /* without rows if they do not */
    const float *held[SG_RNN_INPUT_COUNT]; /* the state's and the projection's, or NULL */
    bool streams;
    bool fuses_cell;     /* an LSTM's, whose product then adds the inputs' terms too */
    sg_cpu_space panels; /* for each thread; empty with a small batch */
} rnn_plan;

typedef struct job {
    const sg_cpu_call *call;
    int64_t time;
    char *old_h, *new_h;
    bool backwards; /* through the gates: the weights that the step before read last may still be at hand */
} job;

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

static bool has(const sg_cpu_task *task, sg_rnn_input input) {
    return task->node->inputs[input] != SG_NO_VALUE;
}

static size_t element_size(const sg_cpu_task *task) {
    return sg_dtype_size(task->out->dtype);
}

static sg_block dense(char *data, int64_t columns) {
    return (sg_block){data, columns, 1};
}

/* Dense rows that are to be multiplied by one of the weights. */
typedef struct factor {
    sg_rnn_input weight;
    char *data;
    int64_t rows;
    float *panels;       /* optional */
    const float *addend; /* optional, for the dense loops; it lies like the result */
} factor;

static factor step_factor(const sg_cpu_call *call, sg_rnn_input weight, char *data, int thread) {
    const rnn_plan *plan = call->task->plan;
    factor x = {weight, data, plan->batch};
    if (!plan->held[weight] || plan->panels.share == 0) return x;
    int64_t columns = call->task->in[weight].shape.dim[1];
    x.panels = (float *)sg_cpu_space_at(call, plan->panels, thread);
    call->task->simd->dense->pack(x.panels, (const float *)data, columns, x.rows, columns);
    return x;
}

/* to[:, first:first + count] = x weight^T + bias, in those columns. The bias may be SG_RNN_INPUT_COUNT. */
static void apply_weights(const sg_cpu_call *call, sg_block to, const factor *x, sg_rnn_input bias,
                          int64_t first, int64_t count) {
    const sg_cpu_task *task = call->task;
    const rnn_plan *plan = task->plan;
    const sg_view *w = &task->in[x->weight];
    int64_t rows = x->rows, depth = w->shape.dim[1];
    if (plan->held[x->weight]) {
        sg_finish finish = {bias == SG_RNN_INPUT_COUNT ? NULL : (const float *)call->in[bias] + first,
                            x->addend ? x->addend + first : NULL, to.row};
        sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
        task->simd->dense->multiply(&(sg_dense_product){
            rows, count, depth, (const float *)x->data, depth, x->panels,
            plan->held[x->weight] + first * depth, plan->streams, (float *)to.data + first, to.row, finish});
        sg_set_float_mode(before);
        return;
    }
    size_t size = element_size(task);
    sg_product product = {
        rows,
        count,
        depth,
        dense(x->data, depth),
        sg_block_at((sg_block){call->in[x->weight], w->stride[1], w->stride[0]}, size, 0, first),
        sg_block_at(to, size, 0, first),
        bias != SG_RNN_INPUT_COUNT};
    if (product.adds) {
        sg_block from = sg_block_at((sg_block){call->in[bias], 0, task->in[bias].stride[0]}, size, 0, first);
        task->simd->move(size, &product.c, &from, rows, count);
    }
    sg_cpu_multiply(call, &product);
}

static void compute_input_terms(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const rnn_plan *plan = call->task->plan;
    int64_t width = plan->gates * plan->units, first = begin * UNIT_MULTIPLE;
    apply_weights(call, dense(sg_cpu_space_at(call, plan->input_terms, 0), width),
                  &(factor){SG_RNN_INPUT_WEIGHT, call->in[SG_RNN_X], plan->steps * plan->batch},
                  SG_RNN_INPUT_BIAS, first, sg_min(end * UNIT_MULTIPLE, width) - first);
}

static void multiply_inputs(const sg_cpu_call *call) {
    const rnn_plan *plan = call->task->plan;
    int64_t width = plan->gates * plan->units;
    if (plan->input_product.rows == 0) {
        /* Without cycles the ranges stay whole. Their product looks at the deadline itself. */
        sg_parallel(call->run, (sg_workload){call->task->threads, sg_ceil_div(width, UNIT_MULTIPLE)},
                    compute_input_terms, call);
        return;
    }
    sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
    sg_dense_run(call, &plan->input_product,
                 &(sg_dense_product){.x = (const float *)call->in[SG_RNN_X],
                                     .x_row = plan->input_product.weights.inputs,
                                     .y = (float *)sg_cpu_space_at(call, plan->input_terms, 0),
                                     .y_row = width,
                                     .finish.bias = (const float *)call->in[SG_RNN_INPUT_BIAS]});
    sg_set_float_mode(before);
}

static bool has_ended(const sg_cpu_call *call, int64_t time, int64_t item) {
    if (!has(call->task, SG_RNN_LENGTHS)) return false;
    return time >=
           ((const int64_t *)call->in[SG_RNN_LENGTHS])[item * call->task->in[SG_RNN_LENGTHS].stride[0]];
}

static char *input_terms(const job *j) {
    const sg_cpu_call *call = j->call;
    const rnn_plan *plan = call->task->plan;
    char *all = has(call->task, SG_RNN_INPUT_WEIGHT) ? sg_cpu_space_at(call, plan->input_terms, 0)
                                                     : call->in[SG_RNN_X];
    return sg_block_at(dense(all, plan->gates * plan->units), element_size(call->task), j->time * plan->batch,
                       0)
        .data;
}

static char *cell_results(const job *j) {
    const rnn_plan *plan = j->call->task->plan;
    return has(j->call->task, SG_RNN_PROJECTION) ? sg_cpu_space_at(j->call, plan->unprojected, 0) : j->new_h;
}

static void run_fused_cell(const job *j, int64_t item, int64_t items, int64_t unit, int64_t units) {
    const rnn_plan *plan = j->call->task->plan;
    float *h = (float *)cell_results(j) + unit, *c = (float *)sg_cpu_space_at(j->call, plan->c, 0) + unit;
    const float *gates = (const float *)sg_cpu_space_at(j->call, plan->state_terms, 0) + unit;
    for (int64_t at = item * plan->units; at < (item + items) * plan->units; at += plan->units)
        j->call->task->simd->dense->lstm_cell(h + at, c + at, gates + at * plan->gates, plan->units, units);
}

static void run_cell(const job *j, int64_t item, int64_t items, int64_t unit, int64_t units) {
    const sg_cpu_call *call = j->call;
    const sg_cpu_task *task = call->task;
    const rnn_plan *plan = task->plan;
    size_t size = element_size(task);
    int64_t width = plan->gates * plan->units;
    sg_block blocks[1 + CELL_OPERANDS], *operands = blocks + 1;
    for (int64_t g = 0; g < plan->gates; g++) {
        int64_t column = g * plan->units + unit;
        operands[INPUT_TERMS + g] = sg_block_at(dense(input_terms(j), width), size, item, column);
        operands[STATE_TERMS + g] =
            sg_block_at(dense(sg_cpu_space_at(call, plan->state_terms, 0), width), size, item, column);
    }
    char *state = plan->new_c ? sg_cpu_space_at(call, plan->c, 0) : j->old_h;
    blocks[0] = operands[STATE] = sg_block_at(dense(state, plan->units), size, item, unit);
    if (plan->new_c) sg_formula_apply(plan->new_c, blocks, items, units);
    blocks[0] = sg_block_at(dense(cell_results(j), plan->units), size, item, unit);
    sg_formula_apply(plan->new_h, blocks, items, units);
}

static void emit_columns(const job *j, int64_t first, int64_t count) {
    const sg_cpu_task *task = j->call->task;
    const rnn_plan *plan = task->plan;
    size_t size = element_size(task);
    sg_block y = sg_block_at(sg_view_matrix(task->out, j->call->out[0], j->time), size, 0, first);
    sg_block h = sg_block_at(dense(j->new_h, plan->outputs), size, 0, first);
    uint64_t zero = 0;
    task->simd->move(size, &y, &h, plan->batch, count);
    for (int64_t item = 0; item < plan->batch; item++) {
        if (!has_ended(j->call, j->time, item)) continue;
        sg_block row = sg_block_at(y, size, item, 0);
        task->simd->move(size, &row, &(sg_block){(char *)&zero, 0, 0}, 1, count);
        memcpy(sg_block_at(h, size, item, 0).data,
               sg_block_at(dense(j->old_h, plan->outputs), size, item, first).data, (size_t)count * size);
    }
}

static void step_slices(const void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const rnn_plan *plan = j->call->task->plan;
    int64_t unit = begin * UNIT_MULTIPLE, units = sg_min(end * UNIT_MULTIPLE, plan->units) - unit;
    sg_block terms = dense(sg_cpu_space_at(j->call, plan->state_terms, 0), plan->gates * plan->units);
    factor h = step_factor(j->call, SG_RNN_HIDDEN_WEIGHT, j->old_h, thread);
    if (plan->fuses_cell) h.addend = (const float *)input_terms(j);
    for (int64_t i = 0; i < plan->gates; i++) {
        int64_t gate = j->backwards ? plan->gates - 1 - i : i;
        apply_weights(j->call, terms, &h, SG_RNN_HIDDEN_BIAS, gate * plan->units + unit, units);
    }
    /* Each stretch of sequences that are still running. */
    for (int64_t item = 0, stop = 0; item < plan->batch; item = ++stop) {
        while (stop < plan->batch && !has_ended(j->call, j->time, stop)) stop++;
        if (stop > item) (plan->fuses_cell ? run_fused_cell : run_cell)(j, item, stop - item, unit, units);
    }
    if (!has(j->call->task, SG_RNN_PROJECTION)) emit_columns(j, unit, units);
}

static void project(const void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const rnn_plan *plan = j->call->task->plan;
    int64_t first = begin * UNIT_MULTIPLE, count = sg_min(end * UNIT_MULTIPLE, plan->outputs) - first;
    factor h =
        step_factor(j->call, SG_RNN_PROJECTION, sg_cpu_space_at(j->call, plan->unprojected, 0), thread);
    apply_weights(j->call, dense(j->new_h, plan->outputs), &h, SG_RNN_INPUT_COUNT, first, count);
    emit_columns(j, first, count);
}

/* Between a state in the scratch buffer and one of the step's views. */
static void copy_state(const sg_cpu_call *call, char *state, const sg_view *view, bool loads) {
    sg_block outer = sg_view_matrix(view, call->in[view - call->task->in], 0),
             inner = dense(state, view->shape.dim[1]);
    if (sg_shape_count(&view->shape) > 0)
        call->task->simd->move(element_size(call->task), loads ? &inner : &outer, loads ? &outer : &inner,
                               view->shape.dim[0], view->shape.dim[1]);
}

static sg_error *run_rnn(const sg_cpu_call *call) {
    const sg_cpu_task *task = call->task;
    const rnn_plan *plan = task->plan;
    char *h = sg_cpu_space_at(call, plan->h[0], 0), *other_h = sg_cpu_space_at(call, plan->h[1], 0);
    copy_state(call, h, &task->in[SG_RNN_FIRST_H], true);
    if (plan->new_c) copy_state(call, sg_cpu_space_at(call, plan->c, 0), &task->in[SG_RNN_FIRST_C], true);
    if (has(task, SG_RNN_INPUT_WEIGHT) && plan->steps > 0) multiply_inputs(call);
    sg_workload units = {plan->step_threads, sg_ceil_div(plan->units, UNIT_MULTIPLE), plan->step_cycles};
    sg_workload outputs = {plan->step_threads, sg_ceil_div(plan->outputs, UNIT_MULTIPLE), plan->step_cycles};
    for (int64_t i = 0; i < plan->steps && !sg_run_is_stopped(call->run); i++) {
        job j = {call, task->node->attrs.rnn.reverse ? plan->steps - 1 - i : i, h, other_h, i % 2};
        sg_parallel(call->run, units, step_slices, &j);
        if (has(task, SG_RNN_PROJECTION)) sg_parallel(call->run, outputs, project, &j);
        h = j.new_h;
        other_h = j.old_h;
    }
    copy_state(call, h, &task->out[1], false);
    if (plan->new_c) copy_state(call, sg_cpu_space_at(call, plan->c, 0), &task->out[2], false);
    return NULL;
}

static bool suits_dense_loops(const sg_cpu_planner *planner, const sg_cpu_task *task, sg_rnn_input weight) {
    const rnn_plan *plan = task->plan;
    return has(task, weight) && planner->ir->values[task->node->inputs[weight]].constant &&
           task->out->dtype == SG_FLOAT32 && task->in[weight].shape.dim[1] >= SG_DENSE_LEAST_DEPTH &&
           task->in[weight].shape.dim[0] > 0 && plan->steps > 0 && plan->batch > 0;
}

static sg_error *take_weights(const sg_cpu_planner *planner, sg_cpu_task *task, sg_rnn_input weight) {
    rnn_plan *plan = task->plan;
    if (!suits_dense_loops(planner, task, weight)) {
        if (has(task, weight)) sg_cpu_restage_dtype(&task->in[weight], task->out->dtype);
        return NULL;
    }
    sg_value value = task->node->inputs[weight];
    task->packed |= 1U << weight;
    if (weight != SG_RNN_INPUT_WEIGHT) return sg_hold_rows(planner, task, value, &plan->held[weight]);
    return sg_dense_plan_create(planner, task, value, true, plan->steps * plan->batch, &plan->input_product);
}

sg_error *sg_cpu_rnn(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(rnn_plan, plan);
    const sg_rnn_attrs *attrs = &task->node->attrs.rnn;
    sg_dtype dtype = sg_cpu_working_dtype(task);
    sg_cpu_restage_dense(&task->in[SG_RNN_X], dtype, NULL);
    if (has(task, SG_RNN_INPUT_BIAS)) sg_cpu_restage_dense(&task->in[SG_RNN_INPUT_BIAS], dtype, NULL);
    sg_cpu_restage_dense(&task->in[SG_RNN_HIDDEN_BIAS], dtype, NULL);
    for (int i = SG_RNN_FIRST_H; i <= SG_RNN_FIRST_C; i++)
        if (has(task, i)) sg_cpu_restage_dtype(&task->in[i], dtype);
    for (int i = 0; i < task->output_count; i++) sg_cpu_restage_dtype(&task->out[i], dtype);

    const int64_t *y = task->out->shape.dim, width = task->in[SG_RNN_HIDDEN_WEIGHT].shape.dim[0];
    *plan = (rnn_plan){.steps = y[0], .batch = y[1], .outputs = y[2]};
    plan->gates = sg_rnn_gate_count(attrs->cell);
    plan->units = width / plan->gates;
    sg_expr_builder c = {0}, h = {0};
    if (attrs->cell == SG_RNN_LSTM)
        plan->new_c = compile(&planner->target, &c, build_new_c(&c, dtype, attrs));
    plan->new_h = compile(&planner->target, &h, build_new_h(&h, dtype, attrs->cell));
    if (!plan->new_h || (attrs->cell == SG_RNN_LSTM && !plan->new_c)) return sg_out_of_memory();

    int64_t row = sg_size_mul(plan->batch, (int64_t)element_size(task));
    if (has(task, SG_RNN_INPUT_WEIGHT))
        plan->input_terms = sg_cpu_reserve(task, 1, sg_size_mul(plan->steps, width), row);
    plan->state_terms = sg_cpu_reserve(task, 1, width, row);
    plan->c = sg_cpu_reserve(task, 1, plan->units, row);
    plan->unprojected = sg_cpu_reserve(task, 1, plan->units, row);
    for (int i = 0; i < 2; i++) plan->h[i] = sg_cpu_reserve(task, 1, plan->outputs, row);

    plan->step_cycles = (double)plan->batch * (double)width * (double)plan->outputs / 8;
    plan->step_threads = sg_threads_for(planner->target.threads, plan->step_cycles);
    task->threads =
        (int)sg_max(plan->step_threads,
                    sg_threads_for(planner->target.threads, sg_node_flops(planner->ir, task->node) / 16));
    SG_TRY(take_weights(planner, task, SG_RNN_INPUT_WEIGHT));
    SG_TRY(take_weights(planner, task, SG_RNN_HIDDEN_WEIGHT));
    SG_TRY(take_weights(planner, task, SG_RNN_PROJECTION));
    plan->fuses_cell = plan->held[SG_RNN_HIDDEN_WEIGHT] && attrs->cell == SG_RNN_LSTM && !attrs->clips;
    plan->streams = sg_dense_streams(width * plan->outputs / plan->step_threads);
    if (task->packed && sg_dense_wants_panels(task->simd, plan->batch, plan->outputs))
        plan->panels = sg_cpu_reserve(
            task, plan->step_threads, sg_max(plan->units, plan->outputs),
            sg_size_mul(sg_round_up(plan->batch, task->simd->dense->panel_rows), sizeof(float)));
    task->run = run_rnn;
    task->implementation = task->packed ? "dense rnn" : "rnn";
    return NULL;
}
