#include "codegen/cuda/libraries/operands.h"

#include "codegen/backend.h"
#include "codegen/schedule/views.h"

/* If `*at` is fn(x, literal), in either order, moves it to x. */
static bool peel_bound(const sg_expr *expr, int *at, sg_fn fn, double *bound) {
    const sg_instruction *outer = &expr->at[*at];
    for (int side = 0; outer->fn == fn && side < 2; side++) {
        const sg_instruction *literal = &expr->at[outer->arg[side]];
        if (literal->fn != SG_FN_LITERAL) continue;
        *bound = sg_number_to_double(literal->literal, literal->dtype);
        *at = outer->arg[1 - side];
        return true;
    }
    return false;
}

/* Returns the instruction that the activation is applied to. */
static int peel_activation(const sg_expr *expr, sg_fused_epilogue *epilogue) {
    int last = expr->count - 1, at = last;
    sg_fn fn = expr->at[last].fn;
    if (fn == SG_FN_RELU || fn == SG_FN_GELU || fn == SG_FN_SIGMOID || fn == SG_FN_TANH) {
        epilogue->activation = fn;
        return expr->at[last].arg[0];
    }
    bool clamps = fn == SG_FN_MIN ? peel_bound(expr, &at, SG_FN_MIN, &epilogue->high) &&
                                        peel_bound(expr, &at, SG_FN_MAX, &epilogue->low)
                                  : peel_bound(expr, &at, SG_FN_MAX, &epilogue->low) &&
                                        peel_bound(expr, &at, SG_FN_MIN, &epilogue->high);
    if (!clamps || !(epilogue->low < epilogue->high)) return last;
    epilogue->activation = SG_FN_MIN;
    return at;
}

static bool varies_only_along(const sg_view *view, int axis) {
    for (int other = 0; other < view->shape.rank; other++)
        if (view->shape.dim[other] > 1 && (view->stride[other] != 0) != (other == axis)) return false;
    return true;
}

bool sg_match_epilogue(const sg_step *step, int bias_axis, sg_fused_epilogue *epilogue) {
    const sg_expr *expr = &step->node->expr;
    *epilogue = (sg_fused_epilogue){.activation = SG_FN_OPERAND};
    if (expr->count == 0) return true;
    enum { MOST_TERMS = 3 };
    int terms[MOST_TERMS] = {peel_activation(expr, epilogue)}, count = 1, products = 0;
    for (int i = 0; i < count; i++) {
        while (expr->at[terms[i]].fn == SG_FN_ADD && count < MOST_TERMS) {
            terms[count++] = expr->at[terms[i]].arg[1];
            terms[i] = expr->at[terms[i]].arg[0];
        }
        const sg_instruction *term = &expr->at[terms[i]];
        if (term->fn != SG_FN_OPERAND) return false;
        int input = step->node->operand_start + term->arg[0] - 1;
        if (term->arg[0] == 0) {
            products++;
            continue;
        }
        const sg_view *view = &step->inputs[input];
        if (!epilogue->bias && varies_only_along(view, bias_axis))
            epilogue->bias = input;
        else if (!epilogue->residual && sg_view_distinct_count(view) == sg_shape_count(&view->shape))
            epilogue->residual = input;
        else
            return false;
    }
    return products == 1 && (epilogue->bias == 0 || epilogue->bias != epilogue->residual);
}

enum { PLAN_DTYPE, PLAN_AXIS, PLAN_ALIGNMENT, PLAN_COUNT, PLAN_OFFSET, PLAN_STRIDE };

static void convert(const sg_tensor *dense, int64_t from, sg_dtype dtype, void *packed, int64_t to) {
    sg_number number = sg_number_load(dense->type.dtype, dense->data, from);
    sg_number_store(dtype, packed, to, sg_number_cast(number, dense->type.dtype, dtype));
}

static void pack_bias(const int64_t *plan, const sg_tensor *buffer, void *packed) {
    for (int64_t i = 0; i < plan[PLAN_COUNT]; i++)
        convert(buffer, plan[PLAN_OFFSET] + i * plan[PLAN_STRIDE], (sg_dtype)plan[PLAN_DTYPE], packed, i);
}

/* Moves one axis innermost. */
static void pack_weight(const int64_t *plan, const sg_tensor *dense, void *packed) {
    const sg_shape *shape = &dense->type.shape;
    int axis = (int)plan[PLAN_AXIS];
    int64_t outer = sg_shape_product(shape, 0, axis), inner = sg_shape_product(shape, axis + 1, shape->rank);
    int64_t length = shape->dim[axis], pitch = sg_round_up(length, plan[PLAN_ALIGNMENT]);
    for (int64_t row = 0; row < outer * inner; row++)
        for (int64_t i = 0; i < length; i++)
            convert(dense, (row / inner * length + i) * inner + row % inner, (sg_dtype)plan[PLAN_DTYPE],
                    packed, row * pitch + i);
}

static bool can_pack(const sg_cuda_kernel *kernel, int input, const sg_view *view) {
    return view->constant && (size_t)input < SG_COUNT_OF(kernel->packing);
}

void sg_pack_bias(sg_cuda_kernel *kernel, int input, int axis, sg_dtype dtype, sg_view *view) {
    if (!can_pack(kernel, input, view)) return;
    kernel->packing[input] = (sg_cuda_packing){.name = "library bias",
                                               .plan = {[PLAN_DTYPE] = dtype,
                                                        [PLAN_COUNT] = view->shape.dim[axis],
                                                        [PLAN_OFFSET] = view->offset,
                                                        [PLAN_STRIDE] = view->stride[axis]},
                                               .bytes = (size_t)view->shape.dim[axis] * sg_dtype_size(dtype),
                                               .from_buffer = true,
                                               .pack = pack_bias};
    view->dtype = dtype;
    view->offset = 0;
    view->stride[axis] = 1;
}

void sg_pack_weight(sg_cuda_kernel *kernel, int input, int unit_axis, int alignment, sg_dtype dtype,
                    sg_view *view) {
    int64_t count = sg_shape_count(&view->shape), length = view->shape.dim[unit_axis];
    if (!can_pack(kernel, input, view) || sg_view_distinct_count(view) != count) return;
    kernel->packing[input] = (sg_cuda_packing){
        .name = "library weight",
        .plan = {[PLAN_DTYPE] = dtype, [PLAN_AXIS] = unit_axis, [PLAN_ALIGNMENT] = alignment},
        .bytes = (size_t)(count / length * sg_round_up(length, alignment)) * sg_dtype_size(dtype),
        .pack = pack_weight};
    sg_axis_order arrangement = sg_with_innermost(view->shape.rank, unit_axis, alignment);
    *view = sg_view_arranged(&view->shape, dtype, &arrangement);
}

int sg_view_alignment(const sg_view *view) {
    int64_t bytes = view->offset * (int64_t)sg_dtype_size(view->dtype) | SG_DEVICE_ALIGNMENT;
    return (int)(bytes & -bytes);
}

bool sg_is_product_dtype(sg_dtype dtype) {
    return dtype == SG_FLOAT32 || dtype == SG_FLOAT16 || dtype == SG_BFLOAT16;
}
