/* An LSTM or a GRU over many sequences, whose weights fit a core's cache. Sequences do not depend on each
 * other, so a thread takes a band of them through all the time steps. The gates then never leave the cache,
 * threads never wait for each other, and a sequence that has ended costs nothing. */
#include "codegen/cpu/kernels/dense/dense.h"
#include "codegen/cpu/kernels/narrow/widening.h"

enum { LEAST_SEQUENCES = 12, MOST_WEIGHTS = 512 << 10, TILE_ROWS = 6, MOST_BAND_ROWS = 48 };

/* Every time step reads all the weights, so narrow ones are widened once in a run, into the scratch buffer.
 */
typedef struct matrix {
    const float *panels;
    sg_narrow_panels narrow;
    sg_cpu_space widened;
} matrix;

typedef struct bands_plan {
    int64_t steps, batch, inputs, units, width, band_rows;
    bool is_lstm;
    matrix input_weights, hidden_weights;
    sg_cpu_space input_terms, state_terms, h, c; /* for each thread */
} bands_plan;

typedef struct band {
    const sg_cpu_call *call;
    int64_t first, rows;
    float *input_terms, *state_terms, *h, *c;
} band;

static bool is_running(const band *b, int64_t time, int64_t row) {
    const sg_cpu_task *task = b->call->task;
    if (task->node->inputs[SG_RNN_LENGTHS] == SG_NO_VALUE) return true;
    const int64_t *lengths = (const int64_t *)b->call->in[SG_RNN_LENGTHS];
    return time < lengths[(b->first + row) * task->in[SG_RNN_LENGTHS].stride[0]];
}

/* The band's rows of one of the step's views. */
static sg_block rows_of(const band *b, const sg_view *view, int64_t time) {
    return sg_block_at(sg_view_matrix(view, b->call->in[view - b->call->task->in], time), sizeof(float),
                       b->first, 0);
}

static void move(const band *b, sg_block to, sg_block from, int64_t rows) {
    const bands_plan *plan = b->call->task->plan;
    b->call->task->simd->move(sizeof(float), &to, &from, rows, plan->units);
}

static sg_block state_block(const band *b, float *state) {
    return (sg_block){(char *)state, ((const bands_plan *)b->call->task->plan)->units, 1};
}

static const float *panels_of(const sg_cpu_call *call, const matrix *w) {
    return w->narrow.loops ? (const float *)sg_cpu_space_at(call, w->widened, 0) : w->panels;
}

/* For the running sequences, which are listed by where their inputs and their states start. An LSTM needs
 * only the sum of the two products. */
static void multiply(const band *b, const float *x, const int64_t *x_at, const int64_t *h_at, int64_t count) {
    const bands_plan *plan = b->call->task->plan;
    sg_packed_product product = {count,
                                 plan->width,
                                 plan->inputs,
                                 x,
                                 .row_offsets = x_at,
                                 .b = panels_of(b->call, &plan->input_weights),
                                 .b_rows = plan->inputs,
                                 .c = b->input_terms,
                                 .c_row = plan->width,
                                 .finish.bias = sg_cpu_floats(b->call, SG_RNN_INPUT_BIAS)};
    sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
    b->call->task->simd->layers->multiply(&product);
    product.depth = product.b_rows = plan->units;
    product.a = b->h;
    product.row_offsets = h_at;
    product.b = panels_of(b->call, &plan->hidden_weights);
    product.c = b->state_terms;
    product.finish = (sg_finish){sg_cpu_floats(b->call, SG_RNN_HIDDEN_BIAS),
                                 plan->is_lstm ? b->input_terms : NULL, plan->width};
    b->call->task->simd->layers->multiply(&product);
    sg_set_float_mode(before);
}

static void run_step(const band *b, int64_t time) {
    const sg_cpu_task *task = b->call->task;
    const bands_plan *plan = task->plan;
    sg_block x = rows_of(b, &task->in[SG_RNN_X], time), y = rows_of(b, task->out, time);
    int64_t x_at[MOST_BAND_ROWS], h_at[MOST_BAND_ROWS], count = 0;
    for (int64_t row = 0; row < b->rows; row++) {
        x_at[count] = row * x.row;
        h_at[count] = row * plan->units;
        count += is_running(b, time, row);
    }
    if (count) multiply(b, (const float *)x.data, x_at, h_at, count);
    for (int64_t i = 0; i < count; i++) {
        const float *terms = b->state_terms + i * plan->width;
        if (plan->is_lstm)
            task->simd->dense->lstm_cell(b->h + h_at[i], b->c + h_at[i], terms, plan->units, plan->units);
        else
            task->simd->dense->gru_cell(b->h + h_at[i], b->input_terms + i * plan->width, terms, plan->units);
    }
    if (count) move(b, y, state_block(b, b->h), b->rows);
    float zero = 0;
    for (int64_t row = 0; count < b->rows && row < b->rows; row++)
        if (!is_running(b, time, row))
            move(b, sg_block_at(y, sizeof(float), row, 0), (sg_block){(char *)&zero, 0, 0}, 1);
}

static void run_band(const band *b) {
    const sg_cpu_task *task = b->call->task;
    const bands_plan *plan = task->plan;
    move(b, state_block(b, b->h), rows_of(b, &task->in[SG_RNN_FIRST_H], 0), b->rows);
    if (plan->is_lstm) move(b, state_block(b, b->c), rows_of(b, &task->in[SG_RNN_FIRST_C], 0), b->rows);
    for (int64_t i = 0; i < plan->steps && !sg_run_is_stopped(b->call->run); i++)
        run_step(b, task->node->attrs.rnn.reverse ? plan->steps - 1 - i : i);
    move(b, rows_of(b, &task->out[1], 0), state_block(b, b->h), b->rows);
    if (plan->is_lstm) move(b, rows_of(b, &task->out[2], 0), state_block(b, b->c), b->rows);
}

static void run_bands(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const bands_plan *plan = call->task->plan;
    band b = {call, .input_terms = (float *)sg_cpu_space_at(call, plan->input_terms, range.thread),
              .state_terms = (float *)sg_cpu_space_at(call, plan->state_terms, range.thread),
              .h = (float *)sg_cpu_space_at(call, plan->h, range.thread),
              .c = (float *)sg_cpu_space_at(call, plan->c, range.thread)};
    for (int64_t item = range.begin; item < range.end; item++) {
        b.first = item * plan->band_rows;
        b.rows = sg_min(plan->band_rows, plan->batch - b.first);
        run_band(&b);
    }
}

static void widen(const sg_cpu_call *call, const matrix *w, int64_t depth, int64_t width) {
    if (w->narrow.loops) sg_widen_matrix(&w->narrow, (float *)panels_of(call, w), depth, width);
}

static sg_error *run_layer(const sg_cpu_call *call) {
    const bands_plan *plan = call->task->plan;
    widen(call, &plan->input_weights, plan->inputs, plan->width);
    widen(call, &plan->hidden_weights, plan->units, plan->width);
    sg_parallel_stealing(call->run, sg_cpu_workload(call->task), SG_ONE_BY_ONE, run_bands, call);
    return NULL;
}

static sg_cpu_offer offer_bands(const sg_cpu_planner *planner, const sg_node *node) {
    const sg_rnn_attrs *attrs = &node->attrs.rnn;
    const int64_t *y = sg_cpu_shape(planner, node->first_output)->dim;
    if (!sg_cpu_works_in_float32(planner, node) || y[0] == 0 || y[1] < LEAST_SEQUENCES || attrs->clips ||
        (attrs->cell != SG_RNN_LSTM && attrs->cell != SG_RNN_GRU) ||
        node->inputs[SG_RNN_PROJECTION] != SG_NO_VALUE)
        return (sg_cpu_offer){0};
    double weights = 0;
    for (int i = 0; i < 2; i++) {
        sg_value value = node->inputs[i ? SG_RNN_HIDDEN_WEIGHT : SG_RNN_INPUT_WEIGHT];
        if (value == SG_NO_VALUE || !planner->ir->values[value].constant ||
            sg_cpu_elements(planner, value) == 0)
            return (sg_cpu_offer){0};
        weights += sg_cpu_elements(planner, value);
    }
    /* The other kernels' estimates leave out the gates' way to memory and back, which this one saves. */
    const double share = 0.75;
    return (sg_cpu_offer){weights <= MOST_WEIGHTS,
                          share * sg_cpu_cycles_at(planner, node, planner->costs->packed_rate)};
}

static sg_error *hold(const sg_cpu_planner *planner, sg_cpu_task *task, sg_rnn_input input, matrix *w) {
    const int64_t *dim = task->in[input].shape.dim;
    sg_panel_source source = {.width = task->simd->layers->panel_width,
                              .matrices = 1,
                              .columns = dim[0],
                              .column_stride = dim[1],
                              .count = {1, 1, 1, dim[1]},
                              .stride = {0, 0, 0, 1}};
    task->packed |= 1U << input;
    SG_TRY(sg_hold_layer_panels(planner, task, task->node, input, &source, 1, &w->narrow, &w->panels));
    if (w->narrow.loops) w->widened = sg_cpu_reserve(task, 1, sg_panel_floats(&source), sizeof(float));
    return NULL;
}

static void restage(sg_cpu_task *task, bool is_lstm) {
    sg_view *x = &task->in[SG_RNN_X];
    if (x->dtype != SG_FLOAT32 || x->stride[2] != 1) sg_cpu_restage_dense(x, SG_FLOAT32, NULL);
    sg_cpu_restage_dense(&task->in[SG_RNN_INPUT_BIAS], SG_FLOAT32, NULL);
    sg_cpu_restage_dense(&task->in[SG_RNN_HIDDEN_BIAS], SG_FLOAT32, NULL);
    sg_cpu_restage_dtype(&task->in[SG_RNN_FIRST_H], SG_FLOAT32);
    if (is_lstm) sg_cpu_restage_dtype(&task->in[SG_RNN_FIRST_C], SG_FLOAT32);
    for (int i = 0; i < task->output_count; i++) sg_cpu_restage_dtype(&task->out[i], SG_FLOAT32);
}

static sg_error *build_bands(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(bands_plan, plan);
    const int64_t *x = task->in[SG_RNN_X].shape.dim, *hidden = task->in[SG_RNN_HIDDEN_WEIGHT].shape.dim;
    *plan = (bands_plan){x[0],      x[1],      x[2],
                         hidden[1], hidden[0], .is_lstm = task->node->attrs.rnn.cell == SG_RNN_LSTM};
    restage(task, plan->is_lstm);
    int threads = sg_threads_for(planner->target.threads, task->cycles);
    int64_t bands = sg_round_up(sg_ceil_div(plan->batch, MOST_BAND_ROWS), threads);
    plan->band_rows = sg_max(sg_ceil_div(plan->batch, bands), TILE_ROWS);
    task->item_count = sg_ceil_div(plan->batch, plan->band_rows);
    task->threads = (int)sg_min(threads, task->item_count);
    int64_t row = plan->band_rows * (int64_t)sizeof(float);
    plan->input_terms = sg_cpu_reserve(task, task->threads, plan->width, row);
    plan->state_terms =
        plan->is_lstm ? plan->input_terms : sg_cpu_reserve(task, task->threads, plan->width, row);
    plan->h = sg_cpu_reserve(task, task->threads, plan->units, row);
    plan->c = sg_cpu_reserve(task, task->threads, plan->units, row);
    task->run = run_layer;
    SG_TRY(hold(planner, task, SG_RNN_INPUT_WEIGHT, &plan->input_weights));
    return hold(planner, task, SG_RNN_HIDDEN_WEIGHT, &plan->hidden_weights);
}

const sg_cpu_kernel sg_cpu_banded_rnn = {"rnn bands", offer_bands, build_bands};
