/* A float32 recurrent layer whose weights stay in 8 or 16 bits. Each gate has panels of its own, so a slice
 * of the units is one panel of each. A product with other weights stays general. */
#include "codegen/cpu/kernels/rnn/rnn.h"

#include "codegen/cpu/kernels/narrow/narrow.h"
#include "codegen/cpu/kernels/narrow/widening.h"

enum { BLOCK_ROWS = 22 * SG_TILE_ROWS, FEWEST_WEIGHTS = 1 << 14 };

typedef struct narrow_matrix {
    sg_weight_format format;
    const char *panels;
    const float *scales;
    int64_t gate_columns, gate_panels, panel_bytes;
} narrow_matrix;

typedef struct narrow_rnn {
    const sg_narrow_loops *loops;
    narrow_matrix matrices[SG_RNN_INPUT_COUNT]; /* by weight */
    int64_t band_rows;                          /* of the inputs' product */
    bool has_fused_cell;
    sg_cpu_space sums, expanded;
} narrow_rnn;

static const sg_rnn_input weight_inputs[] = {SG_RNN_INPUT_WEIGHT, SG_RNN_HIDDEN_WEIGHT, SG_RNN_PROJECTION};

/* For columns of one gate, from the start of a panel on. The bias and the addend are optional, and the addend
 * lies like the result. */
static void multiply(const sg_cpu_call *call, const sg_rnn_product *p, int64_t rows, const float *bias,
                     const float *addend) {
    static const float zeros[SG_NARROW_SLACK];
    const sg_rnn_plan *plan = call->task->plan;
    const narrow_rnn *own = plan->products;
    const narrow_matrix *w = &own->matrices[p->weight];
    sg_simd_map *add = call->task->simd->function[SG_LANE_FLOAT][SG_FN_ADD];
    int64_t depth = call->task->in[p->weight].shape.dim[1];
    sg_weight_only_product product = {.k = depth,
                                      .block = depth,
                                      .x_row = depth,
                                      .format = w->format,
                                      .zeros = zeros,
                                      .y = (float *)sg_cpu_space_at(call, own->sums, p->thread),
                                      .expanded = (float *)sg_cpu_space_at(call, own->expanded, p->thread)};
    sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
    for (int64_t row = 0; row < rows && (row == 0 || !sg_run_is_stopped(call->run)); row += BLOCK_ROWS)
        for (int64_t column = p->first; column < p->first + p->count; column += plan->slice) {
            int64_t panel =
                        column / w->gate_columns * w->gate_panels + column % w->gate_columns / plan->slice,
                    count = sg_min(plan->slice, p->first + p->count - column);
            product.m = sg_min(BLOCK_ROWS, rows - row);
            product.x = (const float *)p->x + row * depth;
            product.panel = w->panels + panel * w->panel_bytes;
            product.scales = w->scales + column;
            own->loops->multiply_weight_only(&product);
            for (int64_t i = 0; i < product.m; i++) {
                int64_t at = (row + i) * p->y.row + column;
                float *y = (float *)p->y.data + at;
                add(y, product.y + i * plan->slice, bias ? bias + column : zeros, y, count);
                if (addend) add(y, y, addend + at, y, count);
            }
        }
    sg_set_float_mode(before);
}

static void multiply_state(const sg_rnn_step *step, const sg_rnn_product *p) {
    const sg_rnn_plan *plan = step->call->task->plan;
    bool is_hidden = p->weight == SG_RNN_HIDDEN_WEIGHT,
         adds_inputs = is_hidden && ((const narrow_rnn *)plan->products)->has_fused_cell;
    multiply(step->call, p, plan->batch, is_hidden ? sg_cpu_floats(step->call, SG_RNN_HIDDEN_BIAS) : NULL,
             adds_inputs ? (const float *)sg_rnn_input_terms(step) : NULL);
}

/* An item is one panel for one band of rows. */
static void multiply_input_panels(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const sg_rnn_plan *plan = call->task->plan;
    const narrow_rnn *own = plan->products;
    int64_t width = plan->gates * plan->units, panels = sg_ceil_div(width, plan->slice),
            depth = call->task->in[SG_RNN_X].shape.dim[2];
    for (int64_t item = range.begin; item < range.end; item++) {
        int64_t row = item / panels * own->band_rows, first = item % panels * plan->slice;
        float *terms = (float *)sg_cpu_space_at(call, plan->input_terms, 0) + row * width;
        sg_rnn_product p = {SG_RNN_INPUT_WEIGHT,
                            (char *)(sg_cpu_floats(call, SG_RNN_X) + row * depth),
                            sg_rnn_matrix((char *)terms, width),
                            first,
                            sg_min(plan->slice, width - first),
                            range.thread};
        multiply(call, &p, sg_min(own->band_rows, plan->steps * plan->batch - row),
                 sg_cpu_floats(call, SG_RNN_INPUT_BIAS), NULL);
    }
}

static void multiply_inputs(const sg_cpu_call *call) {
    const sg_rnn_plan *plan = call->task->plan;
    int64_t bands = sg_ceil_div(plan->steps * plan->batch, ((const narrow_rnn *)plan->products)->band_rows);
    sg_workload items = {call->task->threads, bands * sg_ceil_div(plan->gates * plan->units, plan->slice),
                         call->task->cycles};
    sg_parallel_stealing(call->run, items, 1, multiply_input_panels, call);
}

/* ---- Planning ---- */

/* The loops read two rows of a panel at a time. */
static sg_coded_constant coded_weight(const sg_cpu_planner *planner, const sg_node *node,
                                      sg_rnn_input input) {
    sg_value value = node->inputs[input];
    bool suits = value != SG_NO_VALUE && sg_cpu_elements(planner, value) > 0 &&
                 sg_cpu_shape(planner, value)->dim[1] % 2 == 0;
    return sg_coded_constant_of(planner->ir, suits ? value : SG_NO_VALUE, 0);
}

static sg_cpu_offer offer_narrow(const sg_cpu_planner *planner, const sg_node *node) {
    if (!sg_cpu_works_in_float32(planner, node) || sg_cpu_elements(planner, node->first_output) == 0)
        return (sg_cpu_offer){0};
    double narrow = 0, others = 0;
    for (size_t i = 0; i < SG_COUNT_OF(weight_inputs); i++) {
        sg_value value = node->inputs[weight_inputs[i]];
        if (value == SG_NO_VALUE) continue;
        *(coded_weight(planner, node, weight_inputs[i]).codes == SG_NO_VALUE ? &others : &narrow) +=
            sg_cpu_elements(planner, value);
    }
    /* It goes before the kernels that copy the weights into floats, and after the banded one, which does not.
     */
    double cycles = sg_cpu_cycles_at(planner, node, planner->costs->packed_rate);
    return (sg_cpu_offer){narrow >= FEWEST_WEIGHTS && narrow >= 2 * others, cycles, .handicap = -cycles / 5};
}

static sg_error *hold_matrix(const sg_cpu_planner *planner, sg_cpu_task *task, sg_rnn_input input,
                             narrow_matrix *w) {
    const sg_rnn_plan *plan = task->plan;
    const int64_t *dim = task->in[input].shape.dim, gates = input == SG_RNN_HIDDEN_WEIGHT ? plan->gates : 1;
    sg_coded_constant constant = coded_weight(planner, task->node, input);
    sg_panel_source source = {.width = plan->slice,
                              .matrices = gates,
                              .matrix_stride = dim[0] / gates * dim[1],
                              .columns = dim[0] / gates,
                              .column_stride = dim[1],
                              .count = {1, 1, 1, dim[1]},
                              .stride = {0, 0, 0, 1}};
    *w = (narrow_matrix){constant.format, .gate_columns = source.columns,
                         .gate_panels = sg_ceil_div(source.columns, source.width),
                         .panel_bytes =
                             dim[1] * source.width *
                             (int64_t)sg_dtype_size(sg_ir_type(planner->ir, constant.codes)->dtype)};
    SG_TRY(sg_hold_output_scales(planner, task, &constant, dim[0], &w->scales));
    task->implementation =
        sg_arena_format(planner->target.arena, "rnn, %s", sg_weight_format_name(w->format));
    if (!task->implementation) return sg_out_of_memory();
    return sg_hold_unwidened_panels(planner, task, constant.codes, &source, 1, (const void **)&w->panels);
}

static sg_error *build_narrow(const sg_cpu_planner *planner, sg_cpu_task *task) {
    narrow_rnn *own = SG_NEW(planner->target.arena, narrow_rnn, 1);
    if (!own) return sg_out_of_memory();
    for (size_t i = 0; i < SG_COUNT_OF(weight_inputs); i++)
        if (coded_weight(planner, task->node, weight_inputs[i]).codes != SG_NO_VALUE)
            task->packed |= 1U << weight_inputs[i];
    SG_TRY(sg_rnn_build_general(planner, task));
    sg_rnn_plan *plan = task->plan;
    plan->products = own;
    plan->slice = SG_BLOCK_VECTORS * planner->narrow->lanes;
    int64_t rows = plan->steps * plan->batch;
    *own =
        (narrow_rnn){planner->narrow, .band_rows = sg_ceil_div(rows, sg_ceil_div(rows, BLOCK_ROWS)),
                     .has_fused_cell = task->packed & 1U << SG_RNN_HIDDEN_WEIGHT && sg_rnn_fuse_cell(task)};
    own->sums = sg_cpu_reserve_private(task, sg_min(rows, BLOCK_ROWS) * plan->slice, sizeof(float));
    own->expanded = sg_cpu_reserve_private(task, SG_EXPANDED_ROWS * plan->slice, sizeof(float));
    for (size_t i = 0; i < SG_COUNT_OF(weight_inputs); i++) {
        sg_rnn_input input = weight_inputs[i];
        if (!(task->packed & 1U << input)) continue;
        SG_TRY(hold_matrix(planner, task, input, &own->matrices[input]));
        if (input == SG_RNN_INPUT_WEIGHT)
            plan->multiply_inputs = multiply_inputs;
        else
            plan->multiply[input] = multiply_state;
    }
    return NULL;
}

const sg_cpu_kernel sg_cpu_narrow_rnn = {"rnn, narrow weights", offer_narrow, build_narrow};
