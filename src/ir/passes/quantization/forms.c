#include "ir/passes/quantization/forms.h"

#include "ir/passes/arrangement.h"
#include "ir/passes/quantization/ranges.h"
#include "ir/passes/rewrite.h"

/* The arguments of a map that is one call of `fn`. A literal becomes a value. */
static bool match_call(sg_builder *b, sg_value value, sg_fn fn, sg_value args[2]) {
    if (sg_builder_failed(b)) return false;
    sg_node map = *sg_ir_producer(sg_builder_ir(b), value);
    if (map.prim != SG_PRIM_MAP || map.expr.at[map.expr.count - 1].fn != fn) return false;
    const sg_instruction *call = &map.expr.at[map.expr.count - 1];
    for (int i = 0; i < sg_fn_describe(fn)->operand_count; i++) {
        const sg_instruction *arg = &map.expr.at[call->arg[i]];
        if (arg->fn > SG_FN_LITERAL) return false;
        args[i] =
            arg->fn == SG_FN_OPERAND ? map.inputs[arg->arg[0]] : sg_literal(b, arg->dtype, arg->literal);
    }
    return !sg_builder_failed(b);
}

/* A parameter as a scalar, or as views that show where it repeats. A cast would hide those. */
static sg_value plain_parameter(sg_builder *b, sg_value parameter) {
    sg_value root = sg_view_root(sg_builder_ir(b), parameter), args[2] = {0};
    if (sg_count_of(b, root) == 1) return sg_reshape(b, root, SG_SCALAR_SHAPE);
    if (!match_call(b, sg_unbroadcast(sg_builder_ir(b), parameter), SG_FN_CAST, args)) return parameter;
    sg_arrangement a = sg_arrangement_of(sg_builder_ir(b), args[0]);
    a.base = sg_cast(b, a.base, SG_FLOAT32);
    return sg_builder_failed(b) ? SG_NO_VALUE
                                : sg_broadcast(b, sg_arrangement_emit(b, &a), sg_shape_of(b, parameter));
}

static bool is_half(sg_dtype dtype) {
    return dtype == SG_FLOAT16 || dtype == SG_BFLOAT16;
}

static bool match_codes(sg_builder *b, sg_value value, bool takes_halves, sg_quantized *found) {
    sg_value args[2] = {0}, zero = SG_NO_VALUE;
    if (match_call(b, value, SG_FN_SUB, args)) {
        value = args[0];
        zero = args[1];
    }
    if (!match_call(b, value, SG_FN_CAST, args)) return false;
    sg_dtype dtype = sg_dtype_of(b, args[0]);
    if (!sg_dtype_is_byte(dtype) && !(takes_halves && is_half(dtype))) return false;
    *found = (sg_quantized){
        args[0], zero == SG_NO_VALUE ? sg_scalar(b, SG_FLOAT32, 0) : plain_parameter(b, zero), SG_NO_VALUE};
    return true;
}

static sg_value view_like(sg_builder *b, sg_node view, sg_shape shape, sg_value x) {
    view.inputs = &x;
    return sg_emit(b, &view, &(sg_type){sg_dtype_of(b, x), shape});
}

/* The shape of a parameter without the axes along which its views show it to be uniform. */
static sg_shape varying_shape(const sg_builder *b, sg_value parameter, sg_shape whole) {
    sg_shape shape = whole;
    for (int axis = 0; axis < whole.rank; axis++)
        if (sg_parameter_block_size(b, parameter, whole, axis) == whole.dim[axis]) shape.dim[axis] = 1;
    return shape;
}

static sg_value without_repeats(sg_builder *b, sg_value parameter, sg_shape whole) {
    if (sg_builder_failed(b)) return SG_NO_VALUE;
    sg_value once = sg_parameter_by_block(b, parameter, whole, varying_shape(b, parameter, whole));
    return once == SG_NO_VALUE ? parameter : once;
}

/* A slice goes in front of the parameter's broadcast, which then still shows where it is uniform. */
static sg_value parameter_view(sg_builder *b, sg_node view, sg_shape shape, sg_value parameter) {
    if (sg_rank_of(b, parameter) == 0) return parameter;
    if (view.prim != SG_PRIM_SLICE) return view_like(b, view, shape, parameter);
    parameter = without_repeats(b, parameter, sg_shape_of(b, parameter));
    sg_shape part = shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (sg_dim_of(b, parameter, axis) > 1) continue;
        part.dim[axis] = 1;
        view.attrs.slice.begin[axis] = 0;
    }
    return sg_broadcast(b, view_like(b, view, part, parameter), shape);
}

/* `fn` is MUL or DIV. */
static void rescale(sg_builder *b, sg_quantized *q, sg_fn fn, sg_value factor) {
    sg_shape whole = sg_shape_of(b, q->codes);
    sg_value scale =
        without_repeats(b, q->scale == SG_NO_VALUE ? sg_scalar(b, SG_FLOAT32, 1) : q->scale, whole);
    q->scale = sg_broadcast(b, sg_binary(b, fn, scale, without_repeats(b, plain_parameter(b, factor), whole)),
                            whole);
}

typedef struct matcher {
    sg_builder *b;
    bool takes_weights; /* see sg_match_narrow */
    int nodes_left;     /* which keeps a pass's time linear */
} matcher;

enum { MOST_NODES = 64, MOST_PARTS = 4 };

static bool match(matcher *m, sg_value value, sg_quantized *found);

/* The parts' parameters are joined without their repeats. */
static sg_value join_parameters(sg_builder *b, const sg_value *codes, sg_value *parameters, int count,
                                int axis, sg_shape whole) {
    for (int i = 0; i < count; i++) {
        sg_value once = without_repeats(b, parameters[i], sg_shape_of(b, codes[i]));
        if (sg_builder_failed(b)) return SG_NO_VALUE;
        sg_shape shape = sg_shape_of(b, once);
        shape.dim[axis] = sg_dim_of(b, codes[i], axis);
        if (sg_shape_count(&shape) != shape.dim[axis]) return SG_NO_VALUE;
        parameters[i] = sg_broadcast(b, once, shape);
    }
    return sg_broadcast(b, sg_concat(b, parameters, count, axis), whole);
}

static bool match_parts(matcher *m, sg_node concat, sg_quantized *found) {
    sg_builder *b = m->b;
    sg_value codes[MOST_PARTS], zeros[MOST_PARTS], scales[MOST_PARTS];
    int count = concat.input_count, axis = concat.attrs.along.axis;
    if (count > MOST_PARTS) return false;
    for (int i = 0; i < count; i++) {
        if (!match(m, concat.inputs[i], found)) return false;
        codes[i] = found->codes;
        zeros[i] = found->zero;
        scales[i] = found->scale == SG_NO_VALUE ? sg_scalar(b, SG_FLOAT32, 1) : found->scale;
        if (sg_dtype_of(b, codes[i]) != sg_dtype_of(b, codes[0])) return false;
    }
    sg_shape whole = sg_shape_of(b, concat.first_output);
    *found =
        (sg_quantized){sg_concat(b, codes, count, axis), join_parameters(b, codes, zeros, count, axis, whole),
                       join_parameters(b, codes, scales, count, axis, whole)};
    return found->zero != SG_NO_VALUE && found->scale != SG_NO_VALUE;
}

/* A weight with further factors, as a folded BatchNorm or weight normalisation leaves it. */
static bool match_rescaled(matcher *m, sg_value value, sg_quantized *found) {
    sg_value args[2] = {0};
    bool multiplies = match_call(m->b, value, SG_FN_MUL, args);
    if (!multiplies && !match_call(m->b, value, SG_FN_DIV, args)) return false;
    for (int i = 0; i <= multiplies; i++) {
        if (sg_count_of(m->b, sg_view_root(sg_builder_ir(m->b), args[i])) < sg_count_of(m->b, value) ||
            !match(m, args[i], found))
            continue;
        rescale(m->b, found, multiplies ? SG_FN_MUL : SG_FN_DIV, args[!i]);
        return true;
    }
    return false;
}

static bool match(matcher *m, sg_value value, sg_quantized *found) {
    sg_builder *b = m->b;
    if (sg_builder_failed(b) || --m->nodes_left < 0 || sg_count_of(b, value) == 0) return false;
    sg_node node = *sg_ir_producer(sg_builder_ir(b), value);
    sg_value args[2] = {0};
    if (sg_prim_is_view(node.prim)) {
        if (!match(m, node.inputs[0], found) || sg_builder_failed(b)) return false;
        sg_shape shape = sg_shape_of(b, value);
        found->codes = view_like(b, node, shape, found->codes);
        found->zero = parameter_view(b, node, shape, found->zero);
        if (found->scale != SG_NO_VALUE) found->scale = parameter_view(b, node, shape, found->scale);
        return true;
    }
    sg_dtype dtype = sg_dtype_of(b, value);
    if (dtype == SG_INT32 || dtype == SG_FLOAT64)
        return match_call(b, value, SG_FN_CAST, args) && sg_dtype_of(b, args[0]) == SG_FLOAT32 &&
               match(m, args[0], found) && found->scale == SG_NO_VALUE &&
               sg_dtype_is_byte(sg_dtype_of(b, found->codes));
    if (dtype != SG_FLOAT32) return false;
    if (node.prim == SG_PRIM_CONCAT) return m->takes_weights && match_parts(m, node, found);
    if (match_codes(b, value, m->takes_weights, found)) return true;
    if (!match_call(b, value, SG_FN_MUL, args) || !match_codes(b, args[0], m->takes_weights, found))
        return m->takes_weights && match_rescaled(m, value, found);
    found->scale = plain_parameter(b, args[1]);
    return true;
}

bool sg_match_dequantize(sg_builder *b, sg_value value, sg_quantized *found) {
    return match(&(matcher){b, false, SG_LONGEST_VIEW_CHAIN + 1}, value, found) && !sg_builder_failed(b);
}

bool sg_match_narrow(sg_builder *b, sg_value value, sg_quantized *found) {
    if (!is_half(sg_dtype_of(b, value)))
        return match(&(matcher){b, true, MOST_NODES}, value, found) && !sg_builder_failed(b);
    *found = (sg_quantized){value, sg_scalar(b, SG_FLOAT32, 0), SG_NO_VALUE};
    return !sg_builder_failed(b);
}

static bool is_number(const sg_builder *b, sg_value value, double number) {
    return sg_interval_within(sg_interval_of(sg_builder_ir(b), value), (sg_interval){number, number});
}

bool sg_match_quantize(sg_builder *b, sg_value value, sg_quantized *found, sg_value *real) {
    sg_value args[2] = {0};
    if (!sg_dtype_is_byte(sg_dtype_of(b, value)) || !match_call(b, value, SG_FN_CAST, args) ||
        sg_dtype_of(b, args[0]) != SG_FLOAT32)
        return false;
    sg_interval codes = sg_dtype_interval(sg_dtype_of(b, value));
    if (!match_call(b, args[0], SG_FN_MIN, args) || !is_number(b, args[1], codes.high) ||
        !match_call(b, args[0], SG_FN_MAX, args) || !is_number(b, args[1], codes.low))
        return false;
    sg_value zero =
        match_call(b, args[0], SG_FN_ADD, args) ? plain_parameter(b, args[1]) : sg_scalar(b, SG_FLOAT32, 0);
    if (!match_call(b, args[0], SG_FN_RINT, args) || !match_call(b, args[0], SG_FN_DIV, args)) return false;
    *found = (sg_quantized){value, zero, plain_parameter(b, args[1])};
    *real = args[0];
    return !sg_builder_failed(b);
}

sg_value sg_emit_dequantize(sg_builder *b, const sg_quantized *q) {
    sg_value centred = sg_sub(b, sg_cast(b, q->codes, SG_FLOAT32), q->zero);
    return q->scale == SG_NO_VALUE ? centred : sg_mul(b, centred, q->scale);
}

/* The factor that broadcasts over the row-major positions that are multiples of `inner`, or -1. `repeats`
 * gets how many of those in a row it covers. */
static int repeating_factor(const sg_arrangement *a, int64_t inner, int64_t *repeats) {
    int64_t below = 1;
    for (int i = a->count - 1; i >= 0; below *= a->at[i--].size) {
        int64_t above = below * a->at[i].size;
        if (above <= inner) continue;
        *repeats = above / inner;
        return a->at[i].stride == 0 && inner % below == 0 && above % inner == 0 ? i : -1;
    }
    return -1;
}

int64_t sg_parameter_block_size(const sg_builder *b, sg_value parameter, sg_shape whole, int axis) {
    if (sg_rank_of(b, parameter) == 0) return whole.dim[axis];
    sg_arrangement a = sg_arrangement_of(sg_builder_ir(b), parameter);
    int64_t repeats = 1;
    if (repeating_factor(&a, sg_shape_product(&whole, axis + 1, whole.rank), &repeats) < 0) return 1;
    return repeats % whole.dim[axis] == 0 ? whole.dim[axis] : whole.dim[axis] % repeats == 0 ? repeats : 1;
}

sg_value sg_parameter_by_block(sg_builder *b, sg_value parameter, sg_shape whole, sg_shape blocks) {
    if (sg_builder_failed(b)) return SG_NO_VALUE;
    if (sg_rank_of(b, parameter) == 0) return sg_broadcast(b, parameter, blocks);
    sg_arrangement a = sg_arrangement_of(sg_builder_ir(b), parameter);
    for (int axis = 0; axis < whole.rank; axis++) {
        int64_t block = whole.dim[axis] / blocks.dim[axis], repeats = 1;
        if (block == 1) continue;
        int factor = repeating_factor(&a, sg_shape_product(&whole, axis + 1, whole.rank), &repeats);
        if (factor < 0 || repeats % block != 0) return SG_NO_VALUE;
        a.at[factor].size /= block;
    }
    int count = 0;
    for (int i = 0; i < a.count; i++)
        if (a.at[i].size > 1) a.at[count++] = a.at[i];
    a.count = count;
    a.shape = blocks;
    return sg_arrangement_emit(b, &a);
}

bool sg_has_narrow_values(const sg_ir *ir) {
    for (sg_value v = 0; v < ir->value_count; v++)
        if (ir->values[v].type.dtype != SG_BOOL && sg_dtype_size(ir->values[v].type.dtype) <= 2) return true;
    return false;
}
