/* Packed weights. A packing depends on the layer and the vector width, never on the input or the threads. */

#include <string.h>

#include "base/memory.h"
#include "codegen/cpu/conv/layer.h"
#include "ir/emit.h"

typedef struct packer {
    const sg_simd *simd;
    const sg_panel_source *source;
    int64_t width, panel_floats;
    size_t bytes;
} packer;

static void fill_panels(const packer *p, const float *dense, float *panel) {
    const sg_panel_source *s = p->source;
    for (int64_t column = 0; column < s->columns; column += p->width, panel += p->panel_floats) {
        int64_t columns = sg_min(p->width, s->columns - column);
        if (columns < p->width) memset(panel, 0, (size_t)p->panel_floats * sizeof(float));
        for (int64_t i = 0; i < s->count[0] * s->count[1]; i++) {
            int64_t from = s->first + column * s->column_stride + i / s->count[1] * s->stride[0] +
                           i % s->count[1] * s->stride[1];
            p->simd->move(
                sizeof(float), &(sg_block){(char *)(panel + i * s->count[2] * p->width), p->width, 1},
                &(sg_block){(char *)(dense + from), s->stride[2], s->column_stride}, s->count[2], columns);
        }
    }
}

static sg_error *pack(void *context, const sg_tensor *dense, void **packed, size_t *bytes) {
    const packer *p = context;
    sg_tensor *widened = NULL;
    sg_simd_map *widen = p->simd->widen[dense->type.dtype];
    if (widen) {
        SG_TRY(sg_tensor_allocate(&(sg_type){SG_FLOAT32, dense->type.shape}, &widened));
        widen(widened->data, dense->data, dense->data, dense->data, sg_tensor_count(dense));
    }
    *bytes = p->bytes;
    *packed = sg_allocate_aligned(p->bytes);
    if (*packed) fill_panels(p, widened ? widened->data : dense->data, *packed);
    sg_tensor_free(widened);
    return *packed ? NULL : sg_out_of_memory();
}

sg_error *sg_hold_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                         const sg_panel_source *source, int64_t width, const float **panels) {
    packer p = {task->simd, source, width, source->count[0] * source->count[1] * source->count[2] * width};
    p.bytes = (size_t)(sg_ceil_div(source->columns, width) * p.panel_floats) * sizeof(float);
    sg_hash key = sg_hash_int(sg_hash_string((sg_hash){0}, "float32 panels"), width);
    sg_packing packing = {sg_hash_bytes(key, source, sizeof *source), pack, &p, sg_cpu_free_packed,
                          .flat_bytes = p.bytes};
    const void *data;
    SG_TRY(sg_cpu_hold(planner, task, value, &packing, &data));
    *panels = data;
    return NULL;
}

sg_error *sg_layer_hold_weights(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *layer) {
    bool dense = layer->kind == SG_LAYER_DENSE;
    int64_t taps = layer->down.size * layer->across.size, inputs = dense ? layer->inputs : 1;
    sg_panel_source source = {0, layer->outputs, inputs * taps, {1, taps, inputs}, {0, 1, taps}};
    if (inputs == 1) source = (sg_panel_source){0, layer->outputs, taps, {1, 1, taps}, {0, 0, 1}};
    const sg_layer_loops *loops = task->simd->layers;
    return sg_hold_panels(planner, task, layer->node->inputs[1], &source,
                          dense ? loops->panel_width : loops->lanes, &layer->weights);
}

sg_error *sg_layer_hold_bias(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *layer) {
    if (layer->bias_input == SG_NO_INPUT) return NULL;
    sg_value bias = sg_unbroadcast(planner->ir, layer->node->inputs[layer->bias_input]);
    sg_panel_source source = {0, layer->outputs, sg_ir_type(planner->ir, bias)->shape.dim[1] > 1, {1, 1, 1}};
    return sg_hold_panels(planner, task, bias, &source, layer->outputs, &layer->finish.bias);
}
