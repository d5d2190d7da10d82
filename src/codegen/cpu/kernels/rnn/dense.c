/* A float32 recurrent layer whose constant weights go through the dense loops, with a fused LSTM cell. A
 * product that does not suit those loops stays general. */
#include "codegen/cpu/kernels/rnn/rnn.h"

typedef struct dense_rnn {
    sg_dense_plan input_product;
    const float *weights[SG_RNN_INPUT_COUNT]; /* the state's and the projection's */
    bool streams;
    sg_cpu_space panels; /* for each thread; empty with a small batch */
} dense_rnn;

static const sg_rnn_input weight_inputs[] = {SG_RNN_INPUT_WEIGHT, SG_RNN_HIDDEN_WEIGHT, SG_RNN_PROJECTION};

static void multiply_inputs(const sg_cpu_call *call) {
    const sg_rnn_plan *plan = call->task->plan;
    const dense_rnn *own = plan->products;
    sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
    sg_dense_run(call, &own->input_product,
                 &(sg_dense_product){.x = sg_cpu_floats(call, SG_RNN_X),
                                     .x_row = own->input_product.weights.inputs,
                                     .y = (float *)sg_cpu_space_at(call, plan->input_terms, 0),
                                     .y_row = plan->gates * plan->units,
                                     .finish.bias = sg_cpu_floats(call, SG_RNN_INPUT_BIAS)});
    sg_set_float_mode(before);
}

/* `addend` is optional, and lies like the result. */
static void multiply(const sg_cpu_call *call, const sg_rnn_product *p, const float *addend) {
    const sg_dense_loops *loops = call->task->simd->dense;
    const sg_rnn_plan *plan = call->task->plan;
    const dense_rnn *own = plan->products;
    const float *x = (const float *)p->x;
    int64_t depth = call->task->in[p->weight].shape.dim[1];
    float *panels = own->panels.share ? (float *)sg_cpu_space_at(call, own->panels, p->thread) : NULL;
    if (panels && !p->repeats_x) loops->pack(panels, x, depth, plan->batch, depth, true);
    const float *bias = p->weight == SG_RNN_HIDDEN_WEIGHT ? sg_cpu_floats(call, SG_RNN_HIDDEN_BIAS) : NULL;
    sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
    loops->multiply(&(sg_dense_product){plan->batch, p->count, depth, x, depth, panels,
                                        own->weights[p->weight] + p->first * depth, own->streams,
                                        (float *)p->y.data + p->first, p->y.row,
                                        sg_finish_from((sg_finish){bias, addend, p->y.row}, p->first)});
    sg_set_float_mode(before);
}

static void multiply_state(const sg_rnn_step *step, const sg_rnn_product *p) {
    multiply(step->call, p, NULL);
}

/* The fused cell wants each gate's whole sum. */
static void multiply_and_add_inputs(const sg_rnn_step *step, const sg_rnn_product *p) {
    multiply(step->call, p, (const float *)sg_rnn_input_terms(step));
}

static void run_fused_cell(const sg_rnn_step *step, int64_t item, int64_t items, int64_t unit,
                           int64_t units) {
    const sg_rnn_plan *plan = step->call->task->plan;
    float *h = (float *)sg_rnn_cell_results(step) + unit,
          *c = (float *)sg_cpu_space_at(step->call, plan->c, 0) + unit;
    const float *gates = (const float *)sg_cpu_space_at(step->call, plan->state_terms, 0) + unit;
    for (int64_t at = item * plan->units; at < (item + items) * plan->units; at += plan->units)
        step->call->task->simd->dense->lstm_cell(h + at, c + at, gates + at * plan->gates, plan->units,
                                                 units);
}

bool sg_rnn_fuse_cell(sg_cpu_task *task) {
    const sg_rnn_attrs *attrs = &task->node->attrs.rnn;
    if (attrs->cell != SG_RNN_LSTM || attrs->clips) return false;
    ((sg_rnn_plan *)task->plan)->run_cell = run_fused_cell;
    return true;
}

/* Bit i is set if the dense loops can multiply by input i. */
static uint32_t suitable_weights(const sg_cpu_planner *planner, const sg_node *node) {
    const int64_t *y = sg_cpu_shape(planner, node->first_output)->dim;
    if (!sg_cpu_works_in_float32(planner, node) || y[0] == 0 || y[1] == 0) return 0;
    uint32_t suitable = 0;
    for (size_t i = 0; i < SG_COUNT_OF(weight_inputs); i++) {
        sg_value value = node->inputs[weight_inputs[i]];
        if (value == SG_NO_VALUE || !planner->ir->values[value].constant) continue;
        const int64_t *dim = sg_cpu_shape(planner, value)->dim;
        if (dim[0] > 0 && dim[1] >= SG_DENSE_LEAST_DEPTH) suitable |= 1U << weight_inputs[i];
    }
    return suitable;
}

static sg_cpu_offer offer_dense(const sg_cpu_planner *planner, const sg_node *node) {
    return (sg_cpu_offer){suitable_weights(planner, node) != 0,
                          sg_cpu_cycles_at(planner, node, planner->costs->packed_rate)};
}

static sg_error *build_dense(const sg_cpu_planner *planner, sg_cpu_task *task) {
    const sg_node *node = task->node;
    dense_rnn *own = SG_NEW(planner->target.arena, dense_rnn, 1);
    if (!own) return sg_out_of_memory();
    task->packed = suitable_weights(planner, node);
    SG_TRY(sg_rnn_build_general(planner, task));
    sg_rnn_plan *plan = task->plan;
    plan->products = own;
    for (size_t i = 0; i < SG_COUNT_OF(weight_inputs); i++) {
        sg_rnn_input weight = weight_inputs[i];
        if (!(task->packed & 1U << weight)) continue;
        if (weight == SG_RNN_INPUT_WEIGHT) {
            plan->multiply_inputs = multiply_inputs;
            SG_TRY(sg_dense_plan_create(planner, task, node->inputs[weight], true, plan->steps * plan->batch,
                                        &own->input_product));
        } else {
            plan->multiply[weight] = multiply_state;
            SG_TRY(sg_hold_rows(planner, task, node->inputs[weight], &own->weights[weight]));
        }
    }
    if (own->weights[SG_RNN_HIDDEN_WEIGHT] && sg_rnn_fuse_cell(task))
        plan->multiply[SG_RNN_HIDDEN_WEIGHT] = multiply_and_add_inputs;
    own->streams = sg_dense_streams(plan->gates * plan->units * plan->outputs / plan->step_threads);
    if (sg_dense_wants_panels(task->simd, plan->batch, plan->outputs))
        own->panels = sg_cpu_reserve(
            task, plan->step_threads, sg_max(plan->units, plan->outputs),
            sg_size_mul(sg_round_up(plan->batch, task->simd->dense->panel_rows), sizeof(float)));
    return NULL;
}

const sg_cpu_kernel sg_cpu_dense_rnn = {"dense rnn", offer_dense, build_dense};
