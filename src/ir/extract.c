/* Copies of an IR and of parts of one. */
#include <stdlib.h>

#include "ir/emit.h"

static sg_error *finish(sg_builder *b, const sg_value *renamed, const sg_value *outputs, int count,
                        sg_ir **ir) {
    sg_value *results = sg_builder_scratch(b, (size_t)count, sizeof *results);
    for (int i = 0; renamed && results && i < count; i++) results[i] = renamed[outputs[i]];
    return sg_builder_finish(b, results, results ? count : 0, ir);
}

sg_error *sg_ir_copy(const sg_ir *ir, sg_ir **copy) {
    sg_builder *b;
    *copy = NULL;
    SG_TRY(sg_builder_create(&b));
    sg_value *renamed = sg_builder_scratch(b, (size_t)ir->value_count, sizeof *renamed);
    for (int32_t i = 0; renamed && i < ir->node_count; i++) sg_emit_copy(b, ir, &ir->nodes[i], renamed);
    return finish(b, renamed, ir->outputs, ir->output_count, copy);
}

typedef struct extraction {
    const sg_ir *ir;
    bool *given; /* by value */
    bool *kept;  /* by node */
    int32_t *nodes, count;
} extraction;

static void keep_node(extraction *e, int32_t node) {
    if (!e->kept[node]) e->nodes[e->count++] = node;
    e->kept[node] = true;
}

static void keep_value(extraction *e, sg_value value) {
    if (value != SG_NO_VALUE && !e->given[value]) keep_node(e, e->ir->values[value].node);
}

static int compare_numbers(const void *a, const void *b) {
    return *(const int32_t *)a - *(const int32_t *)b;
}

static void copy_kept(sg_builder *b, const extraction *e, const sg_value *inputs, int input_count,
                      sg_value *renamed) {
    for (int i = 0; i < input_count; i++) {
        sg_builder_set_source(b, sg_ir_producer(e->ir, inputs[i])->source);
        renamed[inputs[i]] = sg_input(b, sg_ir_type(e->ir, inputs[i]));
    }
    qsort(e->nodes, (size_t)e->count, sizeof *e->nodes, compare_numbers);
    for (int32_t i = 0; i < e->count; i++) {
        const sg_node *node = &e->ir->nodes[e->nodes[i]];
        if (node->prim == SG_PRIM_INPUT)
            sg_builder_fail(b, SG_ERR_INTERNAL, "a part of the graph lacks input %d",
                            node->attrs.input.index);
        sg_emit_copy(b, e->ir, node, renamed);
    }
}

sg_error *sg_ir_extract(const sg_ir *ir, const sg_value *inputs, int input_count, const sg_value *outputs,
                        int output_count, sg_ir **part) {
    return sg_ir_extract_stretch(ir, 0, 0, inputs, input_count, outputs, output_count, part);
}

sg_error *sg_ir_extract_stretch(const sg_ir *ir, int32_t begin, int32_t end, const sg_value *inputs,
                                int input_count, const sg_value *outputs, int output_count, sg_ir **part) {
    sg_builder *b;
    *part = NULL;
    SG_TRY(sg_builder_create(&b));
    size_t values = (size_t)ir->value_count, nodes = (size_t)ir->node_count;
    extraction e = {ir, sg_builder_scratch(b, values, sizeof *e.given),
                    sg_builder_scratch(b, nodes, sizeof *e.kept),
                    sg_builder_scratch(b, nodes, sizeof *e.nodes)};
    sg_value *renamed = sg_builder_scratch(b, values, sizeof *renamed);
    if (sg_builder_failed(b)) return sg_builder_finish(b, NULL, 0, part);

    for (int i = 0; i < input_count; i++) e.given[inputs[i]] = true;
    for (int i = 0; i < output_count; i++) keep_value(&e, outputs[i]);
    for (int32_t n = begin; n < end; n++)
        if (ir->nodes[n].prim == SG_PRIM_CHECK) keep_node(&e, n);
    for (int32_t i = 0; i < e.count; i++) {
        const sg_node *node = &ir->nodes[e.nodes[i]];
        for (int k = 0; k < node->input_count; k++) keep_value(&e, node->inputs[k]);
    }
    copy_kept(b, &e, inputs, input_count, renamed);
    return finish(b, renamed, outputs, output_count, part);
}
