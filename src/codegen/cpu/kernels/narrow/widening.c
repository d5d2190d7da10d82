#include "codegen/cpu/kernels/narrow/widening.h"

#include "ir/emit.h"

/* Smaller layers save little, and would spend much of their time on widening. */
enum { FEWEST_WEIGHTS = 1 << 14 };

const char *sg_weight_format_name(sg_weight_format format) {
    static const char *const names[] = {[SG_WEIGHTS_INT8] = "int8 weights",
                                        [SG_WEIGHTS_UINT8] = "int8 weights",
                                        [SG_WEIGHTS_NIBBLES] = "int4 weights",
                                        [SG_WEIGHTS_FLOAT16] = "float16 weights",
                                        [SG_WEIGHTS_BFLOAT16] = "bfloat16 weights"};
    return names[format];
}

static sg_coded_constant coded_as(const sg_ir *ir, sg_value codes, sg_value scales, float factor) {
    switch (sg_ir_type(ir, codes)->dtype) {
    case SG_INT8: return (sg_coded_constant){codes, SG_WEIGHTS_INT8, scales, factor};
    case SG_FLOAT16: return (sg_coded_constant){codes, SG_WEIGHTS_FLOAT16, scales, factor};
    case SG_BFLOAT16: return (sg_coded_constant){codes, SG_WEIGHTS_BFLOAT16, scales, factor};
    default: return (sg_coded_constant){SG_NO_VALUE};
    }
}

sg_coded_constant sg_coded_constant_of(const sg_ir *ir, sg_value value, int axis) {
    const sg_coded_constant none = {SG_NO_VALUE};
    if (value == SG_NO_VALUE || !ir->values[value].constant) return none;
    if (sg_ir_type(ir, value)->dtype != SG_FLOAT32) return coded_as(ir, value, SG_NO_VALUE, 1);
    const sg_node *map = sg_ir_producer(ir, value);
    if (map->prim != SG_PRIM_MAP) return none;
    const sg_instruction *at = map->expr.at, *cast = &at[map->expr.count - 1], *scale = NULL;
    if (cast->fn == SG_FN_MUL) {
        scale = &at[cast->arg[1]];
        cast = &at[cast->arg[0]];
    }
    if (cast->fn != SG_FN_CAST || at[cast->arg[0]].fn != SG_FN_OPERAND ||
        (scale && scale->fn > SG_FN_LITERAL))
        return none;
    sg_value codes = map->inputs[at[cast->arg[0]].arg[0]];
    if (!scale || scale->fn == SG_FN_LITERAL)
        return coded_as(ir, codes, SG_NO_VALUE, scale ? (float)scale->literal.real : 1);
    sg_value scales = sg_unbroadcast(ir, map->inputs[scale->arg[0]]);
    const sg_shape *shape = &sg_ir_type(ir, scales)->shape;
    return sg_shape_count(shape) == shape->dim[axis] ? coded_as(ir, codes, scales, 1) : none;
}

sg_error *sg_hold_output_scales(const sg_cpu_planner *planner, sg_cpu_task *task,
                                const sg_coded_constant *constant, int64_t outputs, const float **scales) {
    const float *given = &constant->factor;
    int64_t count = 1;
    if (constant->scales != SG_NO_VALUE) {
        SG_TRY(sg_cpu_hold(planner, task, constant->scales, NULL, (const void **)&given));
        count = sg_shape_count(sg_cpu_shape(planner, constant->scales));
    }
    float *each = SG_NEW(planner->target.arena, float, outputs + SG_NARROW_SLACK);
    if (!each) return sg_out_of_memory();
    /* The groups of a transposed layer share theirs. */
    for (int64_t j = 0; j < outputs; j++) each[j] = given[j % count];
    *scales = each;
    return NULL;
}

sg_error *sg_hold_layer_panels(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_node *layer,
                               int input, const sg_panel_source *sources, int64_t count,
                               sg_narrow_panels *narrow, const float **panels) {
    sg_value weights = layer->inputs[input];
    sg_coded_constant constant = sg_coded_constant_of(planner->ir, weights, layer->prim == SG_PRIM_DECONV);
    if (!narrow || constant.codes == SG_NO_VALUE || sg_cpu_elements(planner, weights) < FEWEST_WEIGHTS)
        return sg_hold_panels(planner, task, weights, sources, count, panels);
    int64_t rows = 0;
    for (int64_t i = 0; i < count; i++) rows = sg_max(rows, sg_panel_rows(&sources[i]));
    *narrow =
        (sg_narrow_panels){planner->narrow, constant.format, .width = sources->width,
                           .widened = sg_cpu_reserve_private(task, rows * sources->width, sizeof(float))};
    int64_t outputs = layer->prim == SG_PRIM_DECONV ? sg_cpu_shape(planner, layer->first_output)->dim[1]
                                                    : sg_cpu_shape(planner, weights)->dim[0];
    SG_TRY(sg_hold_output_scales(planner, task, &constant, outputs, &narrow->scales));
    SG_TRY(sg_hold_unwidened_panels(planner, task, constant.codes, sources, count,
                                    (const void **)&narrow->codes));
    *panels = (const float *)narrow->codes;
    return NULL;
}

static const char *codes_at(const sg_narrow_panels *narrow, const float *place) {
    uintptr_t index = ((uintptr_t)place - (uintptr_t)narrow->codes) / sizeof *place;
    return narrow->codes + index * (narrow->format == SG_WEIGHTS_INT8 ? 1 : 2);
}

void sg_widen_panel(const sg_narrow_panels *narrow, float *to, const float *first, int64_t rows,
                    int64_t output, int64_t columns) {
    narrow->loops->widen(&(sg_widening){narrow->format, to, codes_at(narrow, first), narrow->scales + output,
                                        rows, columns, narrow->width});
}

void sg_widen_matrix(const sg_narrow_panels *narrow, float *to, int64_t rows, int64_t outputs) {
    for (int64_t at = 0; at < outputs; at += narrow->width)
        sg_widen_panel(narrow, to + at * rows, (const float *)narrow->codes + at * rows, rows, at,
                       narrow->width);
}

static int64_t rows_read(const sg_packed_product *p) {
    int64_t segments = p->segment_offsets ? p->segments : 1;
    return p->segment_rows && segments ? p->segment_rows[segments - 1] + p->depth : segments * p->depth;
}

void sg_multiply_panels(const sg_cpu_call *call, const sg_narrow_panels *narrow,
                        const sg_packed_product *product, int64_t output, int thread) {
    const sg_layer_loops *loops = call->task->simd->layers;
    if (!narrow->loops) {
        loops->multiply(product);
        return;
    }
    float *widened = (float *)sg_cpu_space_at(call, narrow->widened, thread);
    for (int64_t column = 0; column < product->n; column += narrow->width) {
        sg_packed_product part = *product;
        part.n = sg_min(narrow->width, product->n - column);
        part.b = widened;
        part.b_rows = 0;
        part.c += column;
        part.finish = sg_finish_from(product->finish, column);
        sg_widen_panel(narrow, widened, product->b + column * product->b_rows, rows_read(product),
                       output + column, narrow->width);
        loops->multiply(&part);
    }
}
