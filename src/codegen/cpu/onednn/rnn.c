/* Recurrent layers with constant weights, and without lengths, clipping or a projection. */
#include "codegen/cpu/onednn/packing.h"

/* oneDNN has one bias for each gate. Its GRU has the update gate before the reset gate, and keeps the state's
 * bias of the last gate apart. */
static void combine_biases(const sg_cpu_call *run, float *combined) {
    const float *input = (const float *)run->in[SG_RNN_INPUT_BIAS],
                *state = (const float *)run->in[SG_RNN_HIDDEN_BIAS];
    int64_t count = run->task->in[SG_RNN_INPUT_BIAS].shape.dim[0], units = run->task->out->shape.dim[2];
    if (run->task->node->attrs.rnn.cell != SG_RNN_GRU) {
        for (int64_t i = 0; i < count; i++) combined[i] = input[i] + state[i];
        return;
    }
    for (int64_t i = 0; i < units; i++) {
        combined[i] = input[units + i] + state[units + i];
        combined[units + i] = input[i] + state[i];
        combined[2 * units + i] = input[2 * units + i];
        combined[3 * units + i] = state[2 * units + i];
    }
}

/* One layer's and one direction's [rows, columns]. */
static const_dnnl_memory_desc_t layered(sg_onednn_call *call, int64_t rows, int64_t columns) {
    return sg_onednn_layout(call, 4, (int64_t[]){1, 1, rows, columns},
                            (int64_t[]){rows * columns, rows * columns, columns, 1});
}

static const_dnnl_memory_desc_t pass_dense(sg_onednn_call *call, int name, sg_view *view) {
    sg_cpu_restage_dense(view, SG_FLOAT32, NULL);
    const sg_shape *shape = &view->shape;
    return sg_onednn_pass(call, name, view,
                          shape->rank == 2 ? layered(call, shape->dim[0], shape->dim[1]) : NULL);
}

typedef struct matrix {
    sg_onednn_weights weights;
    const_dnnl_memory_desc_t wanted;
} matrix;

static matrix matrix_of(sg_onednn_call *call, sg_rnn_input input) {
    const sg_cpu_task *task = call->task;
    sg_rnn_cell cell = task->node->attrs.rnn.cell;
    int64_t units = task->out->shape.dim[2], columns = task->in[input].shape.dim[1],
            all = sg_shape_count(&task->in[input].shape);
    int64_t dims[] = {1, 1, columns, sg_rnn_gate_count(cell), units},
            strides[] = {all, all, 1, units * columns, columns};
    sg_onednn_weights weights = {task->node->inputs[input], sg_onednn_layout(call, 5, dims, strides),
                                 cell == SG_RNN_GRU ? units * columns : 0};
    const_dnnl_memory_desc_t existing =
        call->status == dnnl_success ? sg_onednn_next_packing(call, &weights, &(size_t){0}) : NULL;
    return (matrix){weights, existing ? existing : sg_onednn_layout(call, 5, dims, NULL)};
}

static sg_error *build(sg_onednn_call *call) {
    sg_cpu_task *task = call->task;
    const sg_rnn_attrs *attrs = &task->node->attrs.rnn;
    bool lstm = attrs->cell == SG_RNN_LSTM;
    const_dnnl_memory_desc_t x = pass_dense(call, DNNL_ARG_SRC_LAYER, &task->in[SG_RNN_X]);
    const_dnnl_memory_desc_t y = pass_dense(call, DNNL_ARG_DST_LAYER, &task->out[0]);
    const_dnnl_memory_desc_t state = pass_dense(call, DNNL_ARG_SRC_ITER, &task->in[SG_RNN_FIRST_H]);
    pass_dense(call, DNNL_ARG_DST_ITER, &task->out[1]);
    if (lstm) pass_dense(call, DNNL_ARG_SRC_ITER_C, &task->in[SG_RNN_FIRST_C]);
    if (lstm) pass_dense(call, DNNL_ARG_DST_ITER_C, &task->out[2]);
    sg_cpu_restage_dense(&task->in[SG_RNN_INPUT_BIAS], SG_FLOAT32, NULL);
    sg_cpu_restage_dense(&task->in[SG_RNN_HIDDEN_BIAS], SG_FLOAT32, NULL);
    const_dnnl_memory_desc_t bias =
        layered(call, sg_rnn_gate_count(attrs->cell) + (attrs->cell == SG_RNN_GRU), task->out->shape.dim[2]);
    matrix w[] = {matrix_of(call, SG_RNN_INPUT_WEIGHT), matrix_of(call, SG_RNN_HIDDEN_WEIGHT)};
    if (call->status != dnnl_success) return NULL;
    sg_onednn_pass_computed(call, DNNL_ARG_BIAS, bias, combine_biases);

    dnnl_rnn_direction_t direction =
        attrs->reverse ? dnnl_unidirectional_right2left : dnnl_unidirectional_left2right;
    dnnl_status_t status;
    if (lstm)
        status = dnnl_lstm_forward_primitive_desc_create(
            &call->choice, call->engine, dnnl_forward_inference, direction, x, state, state, w[0].wanted,
            w[1].wanted, NULL, NULL, bias, y, state, state, 0, call->attributes);
    else if (attrs->cell == SG_RNN_GRU)
        status = dnnl_lbr_gru_forward_primitive_desc_create(
            &call->choice, call->engine, dnnl_forward_inference, direction, x, state, w[0].wanted,
            w[1].wanted, bias, y, state, 0, call->attributes);
    else
        status = dnnl_vanilla_rnn_forward_primitive_desc_create(
            &call->choice, call->engine, dnnl_forward_inference,
            attrs->cell == SG_RNN_RELU ? dnnl_eltwise_relu : dnnl_eltwise_tanh, direction, x, state,
            w[0].wanted, w[1].wanted, bias, y, state, 0, 0, 0, call->attributes);
    if (sg_onednn_review(call, status, &call->choice) == SG_ONEDNN_UNFIT) return NULL;

    task->packed = 1U << SG_RNN_INPUT_WEIGHT | 1U << SG_RNN_HIDDEN_WEIGHT;
    for (int i = 0; i < 2; i++)
        SG_TRY(sg_onednn_pass_packed(call, i ? DNNL_ARG_WEIGHTS_ITER : DNNL_ARG_WEIGHTS_LAYER, &w[i].weights,
                                     dnnl_primitive_desc_query_md(call->choice, dnnl_query_weights_md, i)));
    return NULL;
}

sg_error *sg_onednn_rnn(const sg_cpu_planner *planner, sg_cpu_task *task) {
    const sg_value *x = task->node->inputs;
    if (task->node->attrs.rnn.clips || x[SG_RNN_INPUT_WEIGHT] == SG_NO_VALUE ||
        x[SG_RNN_PROJECTION] != SG_NO_VALUE || x[SG_RNN_LENGTHS] != SG_NO_VALUE)
        return NULL;
    if (!planner->ir->values[x[SG_RNN_INPUT_WEIGHT]].constant ||
        !planner->ir->values[x[SG_RNN_HIDDEN_WEIGHT]].constant)
        return NULL;
    /* Each step opens its own parallel region. */
    double step_flops = sg_node_flops(planner->ir, task->node) / (double)sg_max(task->out->shape.dim[0], 1);
    return sg_onednn_take(planner, task, step_flops / 16, SG_FLOAT32, build);
}
