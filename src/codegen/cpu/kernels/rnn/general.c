/* A recurrent layer's products for any dtype, with weights that are read where they lie. */
#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/kernels/multiply.h"
#include "codegen/cpu/kernels/rnn/rnn.h"

/* `bias` may be SG_NO_INPUT. */
static void multiply_rows(const sg_cpu_call *call, const sg_rnn_product *p, int64_t rows, int bias) {
    const sg_cpu_task *task = call->task;
    const sg_view *w = &task->in[p->weight];
    size_t size = sg_rnn_element_size(task);
    sg_block weights = {call->in[p->weight], w->stride[1], w->stride[0]};
    sg_product product = {rows,
                          p->count,
                          w->shape.dim[1],
                          sg_rnn_matrix(p->x, w->shape.dim[1]),
                          sg_block_at(weights, size, 0, p->first),
                          sg_block_at(p->y, size, 0, p->first),
                          bias != SG_NO_INPUT};
    if (product.adds) {
        sg_block from =
            sg_block_at((sg_block){call->in[bias], 0, task->in[bias].stride[0]}, size, 0, p->first);
        task->simd->move(size, &product.c, &from, rows, p->count);
    }
    sg_cpu_multiply(call, &product);
}

static void multiply_state(const sg_rnn_step *step, const sg_rnn_product *p) {
    const sg_rnn_plan *plan = step->call->task->plan;
    multiply_rows(step->call, p, plan->batch,
                  p->weight == SG_RNN_HIDDEN_WEIGHT ? SG_RNN_HIDDEN_BIAS : SG_NO_INPUT);
}

static void multiply_input_slices(const void *context, int64_t begin, int64_t end, int thread) {
    const sg_cpu_call *call = context;
    const sg_rnn_plan *plan = call->task->plan;
    int64_t width = plan->gates * plan->units, first = begin * SG_RNN_SLICE;
    sg_rnn_product p = {SG_RNN_INPUT_WEIGHT,
                        call->in[SG_RNN_X],
                        sg_rnn_matrix(sg_cpu_space_at(call, plan->input_terms, 0), width),
                        first,
                        sg_min(end * SG_RNN_SLICE, width) - first,
                        thread};
    multiply_rows(call, &p, plan->steps * plan->batch, SG_RNN_INPUT_BIAS);
}

/* Without an estimate the loop does not cut its ranges. The product checks the deadline itself. */
static void multiply_inputs(const sg_cpu_call *call) {
    const sg_rnn_plan *plan = call->task->plan;
    sg_workload slices = {call->task->threads, sg_ceil_div(plan->gates * plan->units, SG_RNN_SLICE)};
    sg_parallel(call->run, slices, multiply_input_slices, call);
}

static sg_cpu_offer offer_general(const sg_cpu_planner *planner, const sg_node *node) {
    return (sg_cpu_offer){true, sg_cpu_cycles_at(planner, node, planner->costs->general_rate)};
}

sg_error *sg_rnn_build_general(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_TRY(sg_rnn_plan_layer(planner, task));
    sg_rnn_plan *plan = task->plan;
    plan->multiply_inputs = multiply_inputs;
    plan->multiply[SG_RNN_HIDDEN_WEIGHT] = plan->multiply[SG_RNN_PROJECTION] = multiply_state;
    return sg_rnn_plan_cell(planner, task);
}

const sg_cpu_kernel sg_cpu_rnn = {"rnn", offer_general, sg_rnn_build_general};
