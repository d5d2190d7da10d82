#include "dialects/tensorflow/ops/operands.h"

#include <inttypes.h>

#include "ir/interpreter.h"
#include "ops/lowering.h"

void sg_tf_integer_only(sg_infer *in, sg_port port) {
    sg_dtype dtype = sg_known_dtype(in, port);
    if (dtype && !sg_dtype_is_integer(dtype))
        sg_reject(in, "input %d must hold integers, not %s", port, sg_dtype_name(dtype));
}

/* For an input of any dtype. */
static sg_values carried(const sg_infer *in, sg_port port) {
    sg_values values = sg_known_values(in, port);
    if (values.count >= 0 || !sg_dtype_is_integer(sg_known_dtype(in, port))) return values;
    sg_shape shape = sg_known_shape(in, port);
    return sg_values_unknown(sg_shape_count(&shape));
}

sg_values sg_tf_partial(sg_infer *in, sg_port port) {
    sg_tf_integer_only(in, port);
    return carried(in, port);
}

bool sg_tf_known(sg_infer *in, sg_port port, sg_values *values) {
    *values = sg_tf_partial(in, port);
    return sg_values_known(values) && !sg_rejected(in);
}

int64_t sg_tf_scalar(sg_infer *in, sg_port port) {
    sg_values values = sg_tf_partial(in, port);
    if (values.count >= 0 && values.count != 1)
        sg_reject(in, "input %d must be one number, not %d", port, values.count);
    return values.count == 1 ? values.at[0] : SG_NONE;
}

int64_t sg_tf_size(sg_infer *in, sg_port port) {
    int64_t size = sg_tf_scalar(in, port);
    if (size != SG_NONE && size < 0) sg_reject(in, "input %d is a size, but is %" PRId64, port, size);
    return sg_max(size, SG_UNKNOWN);
}

void sg_tf_shaped_by(sg_infer *in, sg_port sizes) {
    sg_values values = sg_tf_partial(in, sizes);
    for (int i = 0; i < values.count; i++)
        if (values.at[i] != SG_NONE && values.at[i] < 0)
            sg_reject(in, "the shape %s has a negative size", sg_values_text(&values).chars);
    sg_has_rank(in, SG_OUT(0), values.count);
    sg_has_shape(in, SG_OUT(0), sg_values_as_shape(values));
}

void sg_tf_keeps_values(sg_infer *in) {
    sg_has_values(in, SG_OUT(0), sg_known_values(in, SG_IN(0)));
}

/* Element i of a part of this shape lies at first + the sum of its coordinates times the strides. */
static sg_values strided(const sg_values *from, int64_t first, const int64_t *strides, const sg_shape *part) {
    sg_values values = sg_values_unknown(sg_shape_count(part));
    for (int i = 0; i < values.count; i++) {
        int64_t at = first, rest = i;
        for (int axis = part->rank - 1; axis >= 0; rest /= part->dim[axis--])
            at += rest % part->dim[axis] * strides[axis];
        if (at >= 0 && at < from->count) values.at[i] = from->at[at];
    }
    return values;
}

void sg_tf_slices_values(sg_infer *in, sg_port source, const sg_slice_attrs *slice, sg_shape part,
                         sg_port result) {
    sg_values from = sg_known_values(in, source);
    sg_shape shape = sg_known_shape(in, source);
    if (from.count < 0 || sg_shape_count(&shape) != from.count || sg_rejected(in)) return;
    int64_t first = 0, strides[SG_MAX_RANK] = {0};
    for (int i = 0; i < shape.rank; i++) {
        int64_t stride = sg_shape_product(&shape, i + 1, shape.rank);
        first += slice->begin[i] * stride;
        strides[i] = slice->step[i] * stride;
    }
    sg_has_values(in, result, strided(&from, first, strides, &part));
}

void sg_tf_permutes_values(sg_infer *in, const sg_values *order) {
    sg_values from = sg_known_values(in, SG_IN(0));
    sg_shape shape = sg_known_shape(in, SG_IN(0)), result = sg_known_shape(in, SG_OUT(0));
    if (from.count < 0 || sg_shape_count(&shape) != from.count || sg_rejected(in)) return;
    int64_t strides[SG_MAX_RANK] = {0};
    for (int i = 0; i < shape.rank; i++)
        strides[i] = sg_shape_product(&shape, sg_wrap_axis(order->at[i], shape.rank) + 1, shape.rank);
    sg_has_values(in, SG_OUT(0), strided(&from, 0, strides, &result));
}

void sg_tf_joins_values(sg_infer *in, int count, int64_t axis) {
    sg_shape shape = sg_known_shape(in, SG_OUT(0));
    sg_values joined = sg_values_unknown(sg_shape_count(&shape));
    if (joined.count <= 0 || sg_rejected(in)) return;
    int rows = (int)sg_shape_product(&shape, 0, sg_wrap_axis(axis, shape.rank)), width = joined.count / rows;
    for (int i = 0, column = 0; i < count; i++) {
        sg_values part = carried(in, SG_IN(i));
        int part_width = part.count / rows;
        if (part.count < 0 || column + part_width > width) return;
        for (int k = 0; k < rows * part_width; k++)
            joined.at[k / part_width * width + column + k % part_width] = part.at[k];
        column += part_width;
    }
    sg_has_values(in, SG_OUT(0), joined);
}

sg_values sg_tf_broadcast_values(sg_infer *in, sg_port port) {
    sg_values from = carried(in, port);
    sg_shape shape = sg_known_shape(in, port), result = sg_known_shape(in, SG_OUT(0));
    if (from.count < 0 || !sg_shape_known(&shape) || shape.rank > result.rank || sg_rejected(in))
        return SG_NO_VALUES;
    int64_t strides[SG_MAX_RANK] = {0};
    for (int i = 0; i < shape.rank; i++)
        if (shape.dim[i] != 1)
            strides[i + result.rank - shape.rank] = sg_shape_product(&shape, i + 1, shape.rank);
    sg_values values = strided(&from, 0, strides, &result);
    values.has_floor = from.has_floor;
    values.floor = from.floor;
    return values;
}

/* What is not known stands as 1, which may also be a divisor. */
static sg_value input_as_constant(sg_builder *b, const sg_infer *in, int input) {
    sg_values values = carried(in, SG_IN(input));
    sg_type type = {sg_known_dtype(in, SG_IN(input)), sg_known_shape(in, SG_IN(input))};
    void *data = sg_builder_scratch(b, (size_t)values.count, sizeof(sg_number));
    for (int i = 0; data && i < values.count; i++)
        sg_number_store(type.dtype, data, i,
                        values.at[i] == SG_NONE ? sg_number_from_double(1, type.dtype)
                                                : (sg_number){.integer = values.at[i]});
    return sg_constant(b, type.dtype, type.shape, data);
}

static sg_error *run_lowering(const sg_infer *in, const sg_type *type, sg_values *values) {
    sg_builder *b;
    SG_TRY(sg_builder_create(&b));
    sg_value *x = sg_builder_scratch(b, (size_t)sg_input_count(in), sizeof *x);
    for (int i = 0; x && i < sg_input_count(in); i++) x[i] = input_as_constant(b, in, i);
    sg_value y = sg_lower_alone(b, in, x);
    sg_ir *ir;
    SG_TRY(sg_builder_finish(b, &y, 1, &ir));
    void *data = sg_arena_alloc(&ir->arena, SG_MAX_VALUES, sizeof(sg_number));
    sg_error *error = data ? sg_interpret(ir, NULL, &data) : sg_out_of_memory();
    if (!error) *values = sg_values_load(type, data);
    sg_ir_free(ir);
    return error;
}

static bool carries_numbers(const sg_infer *in, sg_port port) {
    sg_shape shape = sg_known_shape(in, port);
    int count = carried(in, port).count;
    return sg_dtype_is_numeric(sg_known_dtype(in, port)) && count >= 0 && count == sg_shape_count(&shape);
}

/* Bit i of `ready` says that the inputs of the output's element i are known. */
static void compute_elements(sg_infer *in, uint32_t ready) {
    _Static_assert(SG_MAX_VALUES < 32, "a bit for each value");
    sg_type type = {sg_known_dtype(in, SG_OUT(0)), sg_known_shape(in, SG_OUT(0))};
    sg_values values = sg_values_unknown(sg_shape_count(&type.shape)), old = sg_known_values(in, SG_OUT(0));
    if (values.count < 0 || !type.dtype || sg_rejected(in)) return;
    ready &= (1U << values.count) - 1;
    for (int i = 0; i < old.count; i++)
        if (old.at[i] != SG_NONE) ready &= ~(1U << i);
    for (int i = 0; ready && i < sg_input_count(in); i++)
        if (!carries_numbers(in, SG_IN(i))) return;
    /* A node that cannot be lowered is reported if a plan needs it. */
    sg_error *error = ready ? run_lowering(in, &type, &values) : NULL;
    if (sg_error_code(error) == SG_ERR_MEMORY)
        sg_infer_adopt_error(in, error);
    else
        sg_error_free(error);
    for (int i = 0; i < values.count; i++)
        if (!(ready & 1U << i)) values.at[i] = SG_NONE;
    sg_has_values(in, SG_OUT(0), values);
}

void sg_tf_computes_values(sg_infer *in) {
    for (int i = 0; i < sg_input_count(in); i++) {
        sg_values values = carried(in, SG_IN(i));
        if (!sg_values_known(&values)) return;
    }
    compute_elements(in, UINT32_MAX);
}

void sg_tf_maps_values(sg_infer *in) {
    uint32_t ready = UINT32_MAX;
    for (int i = 0; i < sg_input_count(in); i++) {
        sg_values values = sg_tf_broadcast_values(in, SG_IN(i));
        if (values.count < 0) return;
        for (int k = 0; k < values.count; k++)
            if (values.at[k] == SG_NONE) ready &= ~(1U << k);
    }
    compute_elements(in, ready);
}

bool sg_tf_operand(sg_builder *b, const sg_call *call, int input, sg_values *values) {
    *values = sg_count_of(b, call->x[input]) ? sg_call_values(call, input) : sg_values_unknown(0);
    if (!sg_values_known(values))
        sg_builder_fail(b, SG_ERR_UNSUPPORTED, "input %d must be a constant, or follow from shapes", input);
    return !sg_builder_failed(b);
}

void sg_tf_any_inputs(const void *attrs, int given, sg_signature *signature) {
    (void)attrs;
    signature->input_count = (int)sg_max(given, signature->input_count + 1);
    signature->slots = NULL;
}
