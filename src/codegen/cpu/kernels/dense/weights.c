#include <math.h>

#include "codegen/cpu/kernels/dense/dense.h"
#include "codegen/cpu/panels.h"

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

static sg_error *hold_part(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value, bool by_output,
                           const float **rows) {
    const sg_node *node = sg_ir_producer(planner->ir, value);
    if (by_output) return sg_hold_rows(planner, task, value, rows);
    if (node->prim == SG_PRIM_PERMUTE && node->attrs.permute.order[0] == 1)
        return sg_hold_rows(planner, task, node->inputs[0], rows);
    return hold_converted(planner, task, value, false, rows);
}

/* What is known of a matrix for paired products. */
typedef struct matrix_survey {
    float even_rows, log_sizes; /* their number, and the sum of the logarithms of their sizes */
    sg_row_survey rows[];
} matrix_survey;

typedef struct surveyor {
    const sg_cpu_planner *planner;
    const float *rows;
    int64_t outputs, inputs;
} surveyor;

static sg_error *fill_survey(const void *context, const float *dense, void *packed) {
    (void)dense;
    const surveyor *s = context;
    matrix_survey *survey = packed;
    double even_rows = 0, log_sizes = 0;
    for (int64_t row = 0; row < s->outputs; row++) {
        if (row % SG_DENSE_COLUMNS == 0) SG_TRY(sg_deadline_check(s->planner->deadline));
        survey->rows[row] =
            s->planner->target.simd->dense->paired->survey_weights(s->rows + row * s->inputs, s->inputs);
        if (survey->rows[row].size == 0) continue;
        even_rows++;
        log_sizes += log2f(survey->rows[row].size);
    }
    *survey = (matrix_survey){(float)even_rows, (float)log_sizes};
    return NULL;
}

static sg_error *hold_survey(sg_cpu_task *task, sg_value value, bool by_output, const surveyor *of,
                             const matrix_survey **survey) {
    sg_cpu_packing packing = {sg_hash_int(sg_hash_string((sg_hash){0}, "row surveys"), by_output),
                              sizeof **survey + (size_t)of->outputs * sizeof(sg_row_survey), fill_survey, of,
                              .has_source = true};
    return sg_cpu_hold(of->planner, task, value, &packing, (const void **)survey);
}

sg_error *sg_hold_blocks(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value, bool by_output,
                         int64_t width, bool surveys, sg_dense_weights *weights) {
    const sg_ir *ir = planner->ir;
    const sg_node *node = sg_ir_producer(ir, value);
    const int64_t *dim = sg_ir_type(ir, value)->shape.dim;
    int output_axis = !by_output;
    bool merged = node->prim == SG_PRIM_CONCAT && node->attrs.along.axis == output_axis;
    int32_t part_count = merged ? node->input_count : 1;
    *weights = (sg_dense_weights){.inputs = dim[by_output]};
    weights->blocks = SG_NEW(planner->target.arena, sg_weight_block, dim[output_axis] / width + part_count);
    if (!weights->blocks) return sg_out_of_memory();
    float even_rows = 0, log_sizes = 0;
    for (int32_t i = 0; i < part_count; i++) {
        sg_value part = merged ? node->inputs[i] : value;
        int64_t outputs = sg_ir_type(ir, part)->shape.dim[output_axis];
        const float *rows = NULL;
        const matrix_survey *survey = NULL;
        if (outputs == 0) continue;
        SG_TRY(hold_part(planner, task, part, by_output, &rows));
        if (surveys) {
            SG_TRY(hold_survey(task, part, by_output, &(surveyor){planner, rows, outputs, weights->inputs},
                               &survey));
            even_rows += survey->even_rows;
            log_sizes += survey->log_sizes;
        }
        for (int64_t at = 0; at < outputs; at += width)
            weights->blocks[weights->block_count++] =
                (sg_weight_block){rows + at * weights->inputs, weights->outputs + at,
                                  sg_min(width, outputs - at), survey ? survey->rows + at : NULL};
        weights->outputs += outputs;
    }
    if (2 * even_rows > (float)weights->outputs) weights->size = exp2f(log_sizes / even_rows);
    return NULL;
}
