/* Walks an IR's nodes. Views only change strides, and memory is freed after its last reader. */
#include "ir/interpreter.h"

#include <stdlib.h>

#include "base/layouts/original.h"
#include "ir/reference/array.h"

static sg_evaluator *const evaluators[SG_PRIM_COUNT] = {
    [SG_PRIM_IOTA] = sg_evaluate_iota,
    [SG_PRIM_MAP] = sg_evaluate_map,
    [SG_PRIM_PAD] = sg_evaluate_pad,
    [SG_PRIM_CONCAT] = sg_evaluate_concat,
    [SG_PRIM_UPDATE] = sg_evaluate_update,
    [SG_PRIM_GATHER] = sg_evaluate_gather,
    [SG_PRIM_SCATTER] = sg_evaluate_scatter,
    [SG_PRIM_REDUCE] = sg_evaluate_along_axes,
    [SG_PRIM_ARG_REDUCE] = sg_evaluate_along_axes,
    [SG_PRIM_SCAN] = sg_evaluate_along_axes,
    [SG_PRIM_SORT] = sg_evaluate_along_axes,
    [SG_PRIM_SOFTMAX] = sg_evaluate_along_axes,
    [SG_PRIM_NORMALIZE] = sg_evaluate_along_axes,
    [SG_PRIM_MATMUL] = sg_evaluate_matmul,
    [SG_PRIM_CONV] = sg_evaluate_conv,
    [SG_PRIM_DECONV] = sg_evaluate_conv,
    [SG_PRIM_POOL] = sg_evaluate_pool,
    [SG_PRIM_RESAMPLE] = sg_evaluate_resample,
    [SG_PRIM_ROI_POOL] = sg_evaluate_roi_pool,
    [SG_PRIM_RNN] = sg_evaluate_rnn,
    [SG_PRIM_ATTENTION] = sg_evaluate_attention,
    [SG_PRIM_NMS] = sg_evaluate_nms,
    [SG_PRIM_INT_MATMUL] = sg_evaluate_narrow_product,
    [SG_PRIM_INT_CONV] = sg_evaluate_narrow_product,
    [SG_PRIM_DEQUANT_MATMUL] = sg_evaluate_narrow_product,
    [SG_PRIM_CHECK] = sg_evaluate_check,
    [SG_PRIM_LOOP] = sg_evaluate_loop,
    [SG_PRIM_IF] = sg_evaluate_if,
};

typedef struct slot {
    void *memory;     /* owned; NULL in inputs, constants and most views */
    int32_t last_use; /* the last node that reads the value or a view of it */
    sg_value viewed;  /* the value that it is a view of, or SG_NO_VALUE */
} slot;

typedef struct machine {
    const sg_ir *ir;
    sg_array *arrays; /* by value */
    slot *slots;
    const sg_deadline *deadline;
} machine;

static void find_last_uses(const machine *m) {
    const sg_ir *ir = m->ir;
    for (int32_t i = 0; i < ir->output_count; i++) m->slots[ir->outputs[i]].last_use = ir->node_count;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        bool view = sg_prim_is_view(node->prim);
        for (int i = 0; i < node->output_count; i++)
            m->slots[node->first_output + i].viewed = view ? node->inputs[0] : SG_NO_VALUE;
        int32_t use = view ? (int32_t)sg_max(n, m->slots[node->first_output].last_use) : n;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != SG_NO_VALUE && m->slots[node->inputs[i]].last_use < use)
                m->slots[node->inputs[i]].last_use = use;
    }
}

static void release(const machine *m, sg_value value, int32_t node) {
    while (value != SG_NO_VALUE && m->slots[value].last_use <= node) {
        slot *s = &m->slots[value];
        value = s->viewed;
        free(s->memory);
        *s = (slot){.viewed = SG_NO_VALUE};
    }
}

static sg_error *allocate(const machine *m, sg_value value) {
    const sg_type *type = sg_ir_type(m->ir, value);
    void *memory = calloc((size_t)sg_shape_count(&type->shape) + 1, sg_dtype_size(type->dtype));
    m->slots[value].memory = memory;
    m->arrays[value] = sg_array_dense(type, memory);
    return memory ? NULL : sg_out_of_memory();
}

static bool is_row_major(const sg_array *array) {
    for (int i = 0; i < array->shape.rank; i++)
        if (array->shape.dim[i] > 1 &&
            array->stride[i] != sg_shape_product(&array->shape, i + 1, array->shape.rank))
            return false;
    return true;
}

static sg_error *run_view(const machine *m, const sg_node *node) {
    const sg_type *type = sg_ir_type(m->ir, node->first_output);
    const sg_array *x = &m->arrays[node->inputs[0]];
    sg_array *y = &m->arrays[node->first_output];
    *y = sg_array_dense(type, x->data);
    y->offset = x->offset;
    for (int i = 0; i < type->shape.rank; i++) {
        if (node->prim == SG_PRIM_PERMUTE) y->stride[i] = x->stride[node->attrs.permute.order[i]];
        if (node->prim == SG_PRIM_BROADCAST) y->stride[i] = x->shape.dim[i] == 1 ? 0 : x->stride[i];
    }
    if (node->prim == SG_PRIM_SLICE) *y = sg_array_slice(x, &node->attrs.slice, &type->shape);
    if (node->prim != SG_PRIM_RESHAPE || is_row_major(x)) return NULL;
    SG_TRY(allocate(m, node->first_output));
    sg_array copy = sg_array_dense(&(sg_type){x->dtype, x->shape}, y->data);
    sg_array_copy(&copy, x);
    return NULL;
}

static sg_error *run_primitive(const machine *m, const sg_node *node, sg_arena *scratch) {
    if (node->prim == SG_PRIM_HOST)
        return sg_fail(SG_ERR_UNSUPPORTED, "only the runtime can run a host step");
    bool has_work = node->prim >= SG_PRIM_CHECK;
    for (sg_value y = node->first_output; y < node->first_output + node->output_count; y++) {
        SG_TRY(allocate(m, y));
        has_work |= sg_shape_count(&m->arrays[y].shape) > 0;
    }
    if (!has_work) return NULL;
    sg_array *x = SG_NEW(scratch, sg_array, node->input_count);
    if (!x) return sg_out_of_memory();
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != SG_NO_VALUE) x[i] = m->arrays[node->inputs[i]];
    const sg_array *y = &m->arrays[node->first_output];
    sg_evaluation e = {node, x, y, scratch, m->deadline};
    sg_array sums;
    if (sg_is_integer_product(node->prim) && node->expr.count) {
        sums = sg_array_dense(&(sg_type){SG_INT32, y->shape},
                              SG_NEW(scratch, int32_t, sg_shape_count(&y->shape)));
        if (!sums.data) return sg_out_of_memory();
        e.y = &sums;
    }
    SG_TRY(evaluators[node->prim](&e));
    if (node->prim == SG_PRIM_MAP || !node->expr.count) return NULL;
    SG_EACH_RESULT (i, &e, &e.y->shape) {
        sg_number element = sg_array_get(e.y, &i);
        sg_array_set(y, &i, sg_evaluate_at(&e, &node->expr, &element, &i));
    }
    return NULL;
}

static sg_error *run_node(const machine *m, const sg_node *node, const sg_array *inputs) {
    if (sg_prim_is_view(node->prim)) return run_view(m, node);
    sg_error *error = NULL;
    if (node->prim == SG_PRIM_INPUT) {
        m->arrays[node->first_output] = inputs[node->attrs.input.index];
    } else if (node->prim == SG_PRIM_CONSTANT) {
        error = sg_original_keep(node->attrs.constant.original);
        m->arrays[node->first_output] =
            sg_array_dense(sg_ir_type(m->ir, node->first_output), (void *)node->attrs.constant.data);
    } else {
        sg_arena scratch = {0};
        error = run_primitive(m, node, &scratch);
        sg_arena_release(&scratch);
    }
    return error;
}

static sg_error *run(const machine *m, const sg_array *inputs, const sg_array *outputs) {
    const sg_ir *ir = m->ir;
    find_last_uses(m);
    for (int32_t n = 0; n < ir->node_count; n++) {
        const sg_node *node = &ir->nodes[n];
        SG_TRY(run_node(m, node, inputs));
        SG_TRY(sg_deadline_check(m->deadline));
        for (int i = 0; i < node->input_count; i++) release(m, node->inputs[i], n);
        for (int i = 0; i < node->output_count; i++) release(m, node->first_output + i, n);
    }
    for (int32_t i = 0; i < ir->output_count; i++) sg_array_copy(&outputs[i], &m->arrays[ir->outputs[i]]);
    return NULL;
}

sg_error *sg_interpret_arrays(const sg_deadline *deadline, const sg_ir *ir, const sg_array *inputs,
                              const sg_array *outputs) {
    sg_arena arena = {0};
    machine m = {ir, SG_NEW(&arena, sg_array, ir->value_count), SG_NEW(&arena, slot, ir->value_count),
                 deadline};
    sg_error *error = m.arrays && m.slots ? run(&m, inputs, outputs) : sg_out_of_memory();
    for (sg_value v = 0; m.slots && v < ir->value_count; v++) free(m.slots[v].memory);
    sg_arena_release(&arena);
    return error;
}

sg_error *sg_interpret_until(const sg_deadline *deadline, const sg_ir *ir, const void *const *inputs,
                             void *const *outputs) {
    sg_array *x = calloc((size_t)ir->input_count + (size_t)ir->output_count + 1, sizeof *x);
    if (!x) return sg_out_of_memory();
    sg_array *y = x + ir->input_count;
    for (int32_t i = 0; i < ir->input_count; i++)
        x[i] = sg_array_dense(sg_ir_type(ir, ir->inputs[i]), (void *)inputs[i]);
    for (int32_t i = 0; i < ir->output_count; i++)
        y[i] = sg_array_dense(sg_ir_type(ir, ir->outputs[i]), outputs[i]);
    sg_error *error = sg_interpret_arrays(deadline, ir, x, y);
    free(x);
    return error;
}
