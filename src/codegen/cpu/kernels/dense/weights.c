#include "codegen/cpu/kernels/dense/dense.h"

typedef struct conversion {
    const sg_simd *simd;
    int64_t outputs, inputs;
    bool by_output;
} conversion;

static sg_error *convert(const void *context, const float *dense, void *packed) {
    const conversion *c = context;
    sg_block from = {(char *)dense, c->by_output ? c->inputs : 1, c->by_output ? 1 : c->outputs};
    c->simd->move(sizeof(float), &(sg_block){packed, c->inputs, 1}, &from, c->outputs, c->inputs);
    return NULL;
}

static sg_error *hold_converted(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                bool by_output, const float **rows) {
    const sg_shape *shape = &sg_ir_type(planner->ir, value)->shape;
    conversion c = {task->simd, shape->dim[!by_output], shape->dim[by_output], by_output};
    sg_cpu_packing packing = {sg_hash_string((sg_hash){0}, by_output ? "float32 rows" : "float32 columns"),
                              (size_t)sg_shape_count(shape) * sizeof(float), convert, &c};
    return sg_cpu_hold(planner, task, value, &packing, (const void **)rows);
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

sg_error *sg_hold_blocks(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value, bool by_output,
                         int64_t width, sg_dense_weights *weights) {
    const sg_ir *ir = planner->ir;
    const sg_node *node = sg_ir_producer(ir, value);
    const int64_t *dim = sg_ir_type(ir, value)->shape.dim;
    int output_axis = !by_output;
    bool merged = node->prim == SG_PRIM_CONCAT && node->attrs.along.axis == output_axis;
    int32_t part_count = merged ? node->input_count : 1;
    *weights = (sg_dense_weights){.inputs = dim[by_output]};
    weights->blocks = SG_NEW(planner->target.arena, sg_weight_block, dim[output_axis] / width + part_count);
    if (!weights->blocks) return sg_out_of_memory();
    for (int32_t i = 0; i < part_count; i++) {
        sg_value part = merged ? node->inputs[i] : value;
        int64_t outputs = sg_ir_type(ir, part)->shape.dim[output_axis];
        const float *rows = NULL;
        if (outputs > 0) SG_TRY(hold_part(planner, task, part, by_output, &rows));
        for (int64_t at = 0; at < outputs; at += width)
            weights->blocks[weights->block_count++] = (sg_weight_block){
                rows + at * weights->inputs, weights->outputs + at, sg_min(width, outputs - at)};
        weights->outputs += outputs;
    }
    return NULL;
}
