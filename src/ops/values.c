#include "ops/values.h"

#include "infer/memo/outcomes.h"
#include "ir/interpreter.h"
#include "ops/lowering.h"
#include "ops/partial_values.h"

void sg_shaped_by(sg_infer *in, sg_port sizes) {
    sg_dims dims = sg_get_elements(in, sizes);
    for (int i = 0; i < dims.count; i++)
        if (sg_dim_surely_less(sg_symbols_of(in), dims.at[i], SG_DIM(0)))
            sg_reject(in, "the shape %s has a negative size", sg_dims_tuple(&dims).chars);
    sg_set_dims(in, SG_OUT(0), &dims);
}

void sg_keeps_values(sg_infer *in) {
    sg_values values = sg_known_values(in, SG_IN(0));
    sg_has_values(in, SG_OUT(0), values);
    if (values.count < 0 || !sg_has_symbols(in)) return;
    sg_dims elements = sg_get_elements(in, SG_IN(0));
    sg_set_elements(in, SG_OUT(0), &elements);
}

/* False unless the port has a shape of numbers, and as many values. */
static bool read_port(const sg_infer *in, sg_port port, sg_shape *shape, sg_dims *elements) {
    *shape = sg_known_shape(in, port);
    int64_t count = sg_shape_count(shape);
    if (count < 0 || count > SG_MAX_VALUES || sg_rejected(in)) return false;
    *elements = sg_get_elements(in, port);
    return elements->count == count;
}

void sg_slices_values(sg_infer *in, sg_port source, const sg_slice_attrs *slice, sg_shape part,
                      sg_port result) {
    sg_shape shape;
    sg_dims from;
    if (!read_port(in, source, &shape, &from)) return;
    sg_dims picked = sg_slice_elements(&from, &shape, slice, &part);
    sg_set_elements(in, result, &picked);
}

void sg_broadcasts_values(sg_infer *in, sg_port source) {
    sg_shape shape, result = sg_known_shape(in, SG_OUT(0));
    sg_dims from;
    if (!read_port(in, source, &shape, &from) || shape.rank > result.rank) return;
    sg_dims spread = sg_broadcast_elements(&from, &shape, &result);
    sg_set_elements(in, SG_OUT(0), &spread);
}

void sg_joins_values(sg_infer *in, int count, int64_t axis) {
    sg_shape shape = sg_known_shape(in, SG_OUT(0));
    int64_t total = sg_shape_count(&shape);
    if (total <= 0 || total > SG_MAX_VALUES || sg_rejected(in)) return;
    sg_dims joined = sg_dims_unknown(total);
    for (int i = 0, column = 0; i < count; i++) {
        sg_dims part = sg_get_elements(in, SG_IN(i));
        if (!sg_append_elements(&joined, &shape, sg_wrap_axis(axis, shape.rank), &part, &column)) return;
    }
    sg_set_elements(in, SG_OUT(0), &joined);
}

/* ---- Through the lowering ---- */

static bool all_numbers(const sg_dims *elements) {
    for (int i = 0; i < elements->count; i++)
        if (!sg_dim_is_number(elements->at[i])) return false;
    return elements->count >= 0;
}

static sg_value as_constant(sg_builder *b, const sg_type *type, const sg_dims *elements) {
    sg_number data[SG_MAX_VALUES];
    for (int i = 0; i < elements->count; i++)
        sg_number_store(type->dtype, data, i, (sg_number){.integer = elements->at[i].number});
    return sg_constant(b, type->dtype, type->shape, data);
}

static sg_error *interpret(const sg_ir *ir, sg_dims *result) {
    sg_number data[SG_MAX_VALUES];
    SG_TRY(sg_interpret(ir, NULL, (void *[]){data}));
    sg_values values = sg_values_load(sg_ir_type(ir, ir->outputs[0]), data);
    *result = sg_dims_unknown(values.count);
    for (int i = 0; i < values.count; i++) result->at[i] = SG_DIM(values.at[i]);
    return NULL;
}

/* An input whose values are all numbers is a constant of the IR. Any other is an input, with its values in
 * `open`. */
static sg_error *run_lowering(const sg_infer *in, sg_dims *open, int64_t count, sg_dims *result) {
    sg_builder *b;
    SG_TRY(sg_builder_create(&b));
    sg_value *x = sg_builder_scratch(b, (size_t)sg_input_count(in), sizeof *x);
    for (int i = 0, open_count = 0; x && i < sg_input_count(in); i++) {
        sg_type type = {sg_known_dtype(in, SG_IN(i)), sg_known_shape(in, SG_IN(i))};
        sg_dims elements = sg_get_elements(in, SG_IN(i));
        if (sg_is_omitted(in, SG_IN(i))) {
            x[i] = SG_NO_VALUE;
        } else if (all_numbers(&elements)) {
            x[i] = as_constant(b, &type, &elements);
        } else {
            x[i] = sg_input(b, &type);
            open[open_count++] = elements;
        }
    }
    sg_value y = x ? sg_lower_alone(b, in, x) : SG_NO_VALUE;
    sg_ir *ir;
    SG_TRY(sg_builder_finish(b, &y, 1, &ir));
    sg_error *error = NULL;
    if (sg_shape_count(&sg_ir_type(ir, ir->outputs[0])->shape) == count)
        error =
            ir->input_count ? sg_evaluate_partly(sg_symbols_of(in), ir, open, result) : interpret(ir, result);
    sg_ir_free(ir);
    return error;
}

/* A lowering may rely on the values of an input that decides a shape. */
static bool waits_for_numbers(const sg_infer *in) {
    const sg_graph_node *node = &sg_graph_of(in)->nodes[sg_node_of(in)];
    for (int i = 0; i < node->input_count; i++) {
        sg_values values = sg_solver_values(sg_solver_of(in), node->inputs[i]);
        if (sg_graph_input_decides(node, i) && !sg_values_known(&values)) return true;
    }
    return false;
}

void sg_computes_values(sg_infer *in) {
    sg_shape shape = sg_known_shape(in, SG_OUT(0));
    int64_t count = sg_shape_count(&shape);
    if (count < 0 || count > SG_MAX_VALUES || !sg_dtype_is_numeric(sg_known_dtype(in, SG_OUT(0)))) return;
    sg_values old = sg_known_values(in, SG_OUT(0));
    if (count && sg_values_known(&old)) return;
    size_t open_count = 0;
    bool knows_something = !sg_input_count(in);
    sg_dims elements;
    for (int i = 0; i < sg_input_count(in); i++) {
        if (sg_is_omitted(in, SG_IN(i))) continue;
        if (!sg_dtype_is_numeric(sg_known_dtype(in, SG_IN(i))) || !read_port(in, SG_IN(i), &shape, &elements))
            return;
        open_count += !all_numbers(&elements);
        for (int k = 0; k < elements.count; k++) knows_something |= sg_dim_known(elements.at[k]);
    }
    if (open_count && (!knows_something || waits_for_numbers(in))) return;
    sg_dims result = SG_UNKNOWN_DIMS;
    sg_hash key;
    bool has_key = sg_outcome_key(in, &key);
    if (has_key && sg_recall_outcome(in, key, &result)) {
        sg_set_elements(in, SG_OUT(0), &result);
        return;
    }
    sg_dims *open = open_count ? sg_infer_scratch(in, open_count, sizeof *open) : &elements;
    /* A node that cannot be lowered is reported if a plan needs it. */
    sg_error *error = open ? run_lowering(in, open, count, &result) : NULL;
    if (sg_error_code(error) == SG_ERR_MEMORY)
        sg_infer_adopt_error(in, error);
    else
        sg_error_free(error);
    if (has_key) sg_keep_outcome(in, key, &result);
    sg_set_elements(in, SG_OUT(0), &result);
}
