#include "ir/passes/quantization/ranges.h"

#include <math.h>

#include "ir/passes/passes.h"

/* These keep a pass's time linear, and the weights unread. */
enum { MOST_NODES = 32, MOST_ELEMENTS = 1 << 16 };

static const sg_interval unbounded = {-INFINITY, INFINITY};

sg_interval sg_dtype_interval(sg_dtype dtype) {
    if (sg_dtype_is_float(dtype)) return unbounded;
    return (sg_interval){sg_number_to_double(sg_dtype_lowest(dtype), dtype),
                         sg_number_to_double(sg_dtype_highest(dtype), dtype), true};
}

static sg_interval point(sg_number number, sg_dtype dtype) {
    double value = sg_number_to_double(number, dtype);
    return isfinite(value) ? (sg_interval){value, value, value == trunc(value)} : unbounded;
}

static sg_interval joined(sg_interval a, sg_interval b) {
    return (sg_interval){fmin(a.low, b.low), fmax(a.high, b.high), a.is_integral && b.is_integral};
}

static sg_interval range_of_elements(const sg_type *type, const void *data) {
    int64_t count = sg_shape_count(&type->shape);
    if (count == 0 || count > MOST_ELEMENTS || sg_is_large_weight(type))
        return sg_dtype_interval(type->dtype);
    sg_interval range = point(sg_number_load(type->dtype, data, 0), type->dtype);
    for (int64_t i = 1; i < count; i++)
        range = joined(range, point(sg_number_load(type->dtype, data, i), type->dtype));
    return range;
}

/* As if the result's dtype held any number. A NaN is within any range. */
static sg_interval range_of_call(const sg_instruction *call, sg_interval a, sg_interval b) {
    bool is_integer = !sg_dtype_is_float(call->dtype), is_integral = a.is_integral && b.is_integral;
    switch (call->fn) {
    case SG_FN_RINT: return (sg_interval){floor(a.low), ceil(a.high), true};
    case SG_FN_MAX: return (sg_interval){fmax(a.low, b.low), fmax(a.high, b.high), is_integral};
    case SG_FN_MIN: return (sg_interval){fmin(a.low, b.low), fmin(a.high, b.high), is_integral};
    case SG_FN_ADD: return is_integer ? (sg_interval){a.low + b.low, a.high + b.high, true} : unbounded;
    case SG_FN_SUB: return is_integer ? (sg_interval){a.low - b.high, a.high - b.low, true} : unbounded;
    case SG_FN_AND:
    case SG_FN_MOD:
        return is_integer && b.low >= 0
                   ? (sg_interval){0, b.high - (call->fn == SG_FN_MOD && b.low > 0), true}
                   : unbounded;
    case SG_FN_DIV:
        return is_integer && a.low >= 0 && b.low > 0 ? (sg_interval){0, floor(a.high / b.low), true}
                                                     : unbounded;
    default: return unbounded;
    }
}

static sg_interval range_of_cast(sg_interval a, sg_dtype from, sg_dtype to) {
    /* A NaN becomes 0. */
    if (!sg_dtype_is_float(to) && sg_dtype_is_float(from) && a.low != a.high)
        a = joined(a, (sg_interval){0, 0, true});
    if (!sg_dtype_is_float(to))
        return to == SG_BOOL ? unbounded : (sg_interval){trunc(a.low), trunc(a.high), true};
    return (sg_interval){sg_number_from_double(a.low, to).real, sg_number_from_double(a.high, to).real,
                         a.is_integral};
}

static sg_interval follow(const sg_ir *ir, sg_value value, int *nodes_left);

static sg_interval range_of_map(const sg_ir *ir, const sg_node *map, int *nodes_left) {
    sg_interval ranges[SG_MAX_INSTRUCTIONS], range = unbounded;
    for (int i = 0; i < map->expr.count; i++) {
        const sg_instruction *at = &map->expr.at[i];
        if (at->fn == SG_FN_OPERAND)
            range = follow(ir, map->inputs[at->arg[0]], nodes_left);
        else if (at->fn == SG_FN_LITERAL)
            range = point(at->literal, at->dtype);
        else if (at->fn == SG_FN_CAST)
            range = range_of_cast(ranges[at->arg[0]], map->expr.at[at->arg[0]].dtype, at->dtype);
        else
            range = range_of_call(at, ranges[at->arg[0]],
                                  ranges[at->arg[sg_fn_describe(at->fn)->operand_count > 1]]);
        if (!sg_interval_within(range, sg_dtype_interval(at->dtype))) range = sg_dtype_interval(at->dtype);
        ranges[i] = range;
    }
    return range;
}

static sg_interval follow(const sg_ir *ir, sg_value value, int *nodes_left) {
    const sg_node *node = sg_ir_producer(ir, value);
    const sg_type *type = sg_ir_type(ir, value);
    if (--*nodes_left < 0) return sg_dtype_interval(type->dtype);
    if (sg_prim_is_view(node->prim)) return follow(ir, node->inputs[0], nodes_left);
    if (node->prim == SG_PRIM_CONSTANT) return range_of_elements(type, node->attrs.constant.data);
    if (node->prim == SG_PRIM_MAP) return range_of_map(ir, node, nodes_left);
    if (node->prim != SG_PRIM_CONCAT) return sg_dtype_interval(type->dtype);
    sg_interval range = follow(ir, node->inputs[0], nodes_left);
    for (int i = 1; i < node->input_count; i++)
        range = joined(range, follow(ir, node->inputs[i], nodes_left));
    return range;
}

sg_interval sg_interval_of(const sg_ir *ir, sg_value value) {
    return follow(ir, value, &(int){MOST_NODES});
}
