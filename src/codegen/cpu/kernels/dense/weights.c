#include "codegen/cpu/kernels/dense/dense.h"

/* One panel as wide as a row is the whole matrix, in float32 and with one output to a row. */
static sg_error *hold_converted(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                bool by_output, const float **rows) {
    int64_t outputs = sg_cpu_shape(planner, value)->dim[!by_output],
            inputs = sg_cpu_shape(planner, value)->dim[by_output];
    sg_panel_source source = {0,
                              inputs,
                              1,
                              0,
                              inputs,
                              by_output ? 1 : outputs,
                              {1, 1, 1, outputs},
                              {0, 0, 0, by_output ? inputs : 1}};
    return sg_hold_panels(planner, task, value, &source, 1, rows);
}

/* Where a slice starts if it is one stretch of its input, as an RNN's matrices are; or -1. */
static int64_t start_of_stretch(const sg_ir *ir, const sg_node *slice) {
    const sg_shape *whole = &sg_ir_type(ir, slice->inputs[0])->shape,
                   *part = &sg_ir_type(ir, slice->first_output)->shape;
    int64_t row = sg_shape_product(whole, 1, whole->rank);
    for (int axis = 0; axis < whole->rank; axis++)
        if (slice->attrs.slice.step[axis] != 1 || (axis > 0 && part->dim[axis] != whole->dim[axis]))
            return -1;
    return slice->attrs.slice.begin[0] * row;
}

sg_error *sg_hold_rows(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value, const float **rows) {
    const sg_ir *ir = planner->ir;
    if (sg_ir_type(ir, value)->dtype != SG_FLOAT32) return hold_converted(planner, task, value, true, rows);
    const sg_node *node = sg_ir_producer(ir, value);
    int64_t offset = 0;
    while (node->prim == SG_PRIM_RESHAPE ||
           (node->prim == SG_PRIM_SLICE && start_of_stretch(ir, node) >= 0)) {
        if (node->prim == SG_PRIM_SLICE) offset += start_of_stretch(ir, node);
        node = sg_ir_producer(ir, node->inputs[0]);
    }
    bool is_stored = node->prim == SG_PRIM_CONSTANT;
    SG_TRY(sg_cpu_hold(planner, task, is_stored ? node->first_output : value, NULL, (const void **)rows));
    if (is_stored) *rows += offset;
    return NULL;
}

/* A matrix of weights, as it lies under a transposing view. */
typedef struct matrix {
    sg_value value;
    bool by_output;
    int64_t inputs, outputs;
} matrix;

/* Merged layers keep their own matrices. */
static int32_t matrix_count(const sg_ir *ir, sg_value value, bool by_output) {
    const sg_node *node = sg_ir_producer(ir, value);
    return node->prim == SG_PRIM_CONCAT && node->attrs.along.axis == !by_output ? node->input_count : 1;
}

static matrix matrix_at(const sg_ir *ir, sg_value value, bool by_output, int32_t index) {
    if (matrix_count(ir, value, by_output) > 1) value = sg_ir_producer(ir, value)->inputs[index];
    const int64_t *dim = sg_ir_type(ir, value)->shape.dim;
    const sg_node *node = sg_ir_producer(ir, value);
    bool turns = !by_output && node->prim == SG_PRIM_PERMUTE && node->attrs.permute.order[0] == 1;
    return (matrix){turns ? node->inputs[0] : value, by_output || turns, dim[by_output], dim[!by_output]};
}

bool sg_lies_by_output(const sg_ir *ir, sg_value value, bool by_output) {
    return sg_ir_type(ir, value)->dtype == SG_FLOAT32 && matrix_at(ir, value, by_output, 0).by_output;
}

static sg_panel_source source_of(const matrix *m) {
    return (sg_panel_source){.matrices = 1,
                             .columns = m->outputs,
                             .column_stride = m->by_output ? m->inputs : 1,
                             .count = {1, 1, 1, m->inputs},
                             .stride = {0, 0, 0, m->by_output ? 1 : m->outputs}};
}

sg_panel_source sg_dense_source(const sg_ir *ir, sg_value *value) {
    const int64_t *dim = sg_ir_type(ir, *value)->shape.dim;
    matrix m = matrix_count(ir, *value, false) > 1 ? (matrix){*value, false, dim[0], dim[1]}
                                                   : matrix_at(ir, *value, false, 0);
    *value = m.value;
    return source_of(&m);
}

static sg_error *start_blocks(const sg_cpu_planner *planner, sg_value value, bool by_output, int64_t width,
                              sg_dense_weights *weights) {
    const int64_t *dim = sg_cpu_shape(planner, value)->dim;
    *weights = (sg_dense_weights){.inputs = dim[by_output]};
    weights->blocks = SG_NEW(planner->target.arena, sg_weight_block,
                             dim[!by_output] / width + matrix_count(planner->ir, value, by_output));
    return weights->blocks ? NULL : sg_out_of_memory();
}

sg_error *sg_hold_blocks(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value, bool by_output,
                         int64_t width, sg_dense_weights *weights) {
    SG_TRY(start_blocks(planner, value, by_output, width, weights));
    for (int32_t i = 0; i < matrix_count(planner->ir, value, by_output); i++) {
        matrix m = matrix_at(planner->ir, value, by_output, i);
        const float *rows = NULL;
        if (m.outputs == 0) continue;
        SG_TRY(m.by_output ? sg_hold_rows(planner, task, m.value, &rows)
                           : hold_converted(planner, task, m.value, false, &rows));
        for (int64_t at = 0; at < m.outputs; at += width)
            weights->blocks[weights->block_count++] =
                (sg_weight_block){rows + at * m.inputs, weights->outputs + at, sg_min(width, m.outputs - at)};
        weights->outputs += m.outputs;
    }
    return NULL;
}

sg_error *sg_hold_paired_blocks(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                bool by_output, bool packs, sg_dense_weights *weights) {
    SG_TRY(start_blocks(planner, value, by_output, SG_PAIRED_BLOCK, weights));
    for (int32_t i = 0; i < matrix_count(planner->ir, value, by_output); i++) {
        matrix m = matrix_at(planner->ir, value, by_output, i);
        const float *rows = NULL, *paired = NULL;
        if (m.outputs == 0) continue;
        if (packs || !sg_lies_by_output(planner->ir, m.value, m.by_output)) {
            SG_TRY(sg_hold_paired_panels(planner, task, m.value, source_of(&m), &weights->paired, &paired));
        } else {
            weights->outputs_in_place += m.outputs;
            SG_TRY(sg_hold_rows(planner, task, m.value, &rows));
            SG_TRY(sg_hold_paired_notes(planner, task, m.value, rows, m.inputs, m.outputs, &weights->paired,
                                        &paired));
        }
        for (int64_t at = 0, count; at < m.outputs; at += count) {
            count = m.outputs - at <= SG_PAIRED_BLOCK + SG_PAIRED_WIDTH ? m.outputs - at : SG_PAIRED_BLOCK;
            weights->blocks[weights->block_count++] =
                (sg_weight_block){rows ? rows + at * m.inputs : NULL, weights->outputs + at, count,
                                  paired + at * (rows ? SG_PAIRED_NOTES : weights->paired.rows)};
        }
        weights->outputs += m.outputs;
    }
    return NULL;
}
