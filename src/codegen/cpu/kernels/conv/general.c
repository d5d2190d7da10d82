/* Convolution and its transpose with weights that are not packed, a row of the result at a time: each tap of
 * the window adds one matrix product of pixels by channels. */
#include <string.h>

#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/kernels/multiply.h"
#include "codegen/cpu/kernels/windows.h"

enum { LONG_ROW_CYCLES = 1 << 20 };

typedef struct conv_plan {
    sg_window_axis axes[SG_MAX_SPATIAL];
    bool transposed;
    int64_t groups, group_inputs, group_outputs;
    int64_t tap_stride, group_stride, input_stride; /* in the weights */
    const sg_formula *depthwise;                    /* y + x * w, where each group is one channel */
} conv_plan;

/* The input position that a tap brings to output position `at`, or -1. */
static int64_t source_of(const conv_plan *plan, const sg_window_axis *axis, int64_t at, int64_t tap) {
    int64_t shift = tap * axis->dilation - axis->pad, from = at * axis->stride + shift;
    if (plan->transposed) from = (at - shift) % axis->stride == 0 ? (at - shift) / axis->stride : -1;
    return from >= 0 && from < axis->x_size ? from : -1;
}

static void add_tap(const sg_cpu_call *call, char *y, char *x, char *weights, int64_t tap) {
    const sg_cpu_task *task = call->task;
    const conv_plan *plan = task->plan;
    const sg_window_axis *axis = &plan->axes[2];
    int64_t size = sg_view_element_size(task->out), shift = tap * axis->dilation - axis->pad;
    /* Position i on the dense side meets position i * stride + shift on the other. */
    int64_t dense_size = plan->transposed ? axis->x_size : axis->y_size;
    int64_t spread_size = plan->transposed ? axis->y_size : axis->x_size;
    int64_t first = sg_ceil_div(sg_max(-shift, 0), axis->stride);
    int64_t count = sg_min(dense_size, sg_ceil_div(sg_max(spread_size - shift, 0), axis->stride)) - first;
    if (count <= 0) return;
    sg_block a = {x, axis->x_stride, 1}, c = {y, axis->y_stride, 1};
    sg_block *dense = plan->transposed ? &a : &c, *spread = plan->transposed ? &c : &a;
    dense->data += first * dense->row * size;
    spread->data += (first * axis->stride + shift) * spread->row * size;
    spread->row *= axis->stride;
    if (plan->depthwise) {
        sg_formula_apply(plan->depthwise, (sg_block[]){c, c, a, {weights, 0, 1}}, count, plan->groups);
        return;
    }
    sg_product product = {
        count, plan->group_outputs, plan->group_inputs, a, {weights, plan->input_stride, 1}, c, true};
    for (int64_t group = 0; group < plan->groups; group++) {
        product.a.data = a.data + group * plan->group_inputs * size;
        product.b.data = weights + group * plan->group_stride * size;
        product.c.data = c.data + group * plan->group_outputs * size;
        sg_cpu_multiply(call, &product);
    }
}

static void convolve_rows(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const conv_plan *plan = task->plan;
    const sg_window_axis *depth = &plan->axes[0], *height = &plan->axes[1], *width = &plan->axes[2];
    int64_t size = sg_view_element_size(task->out),
            row_bytes = width->y_size * task->out->shape.dim[1] * size;
    bool has_long_rows = task->cycles > LONG_ROW_CYCLES * (double)task->item_count;
    for (int64_t row = begin; row < end; row++) {
        char *y = call->out[0] + row * row_bytes;
        memset(y, 0, (size_t)row_bytes);
        int64_t image = row / height->y_size / depth->y_size;
        for (int64_t tap = 0; plan->group_inputs > 0 && tap < depth->size * height->size; tap++) {
            int64_t d = source_of(plan, depth, row / height->y_size % depth->y_size, tap / height->size);
            int64_t h = source_of(plan, height, row % height->y_size, tap % height->size);
            if (d < 0 || h < 0) continue;
            char *x = call->in[0] +
                      (image * task->in->stride[0] + d * depth->x_stride + h * height->x_stride) * size;
            for (int64_t w = 0; w < width->size; w++) {
                if (has_long_rows && sg_run_is_stopped(call->run)) return;
                add_tap(call, y, x, call->in[1] + (tap * width->size + w) * plan->tap_stride * size, w);
            }
        }
    }
}

static const sg_formula *multiply_add(const sg_cpu_target *target, sg_dtype dtype) {
    const sg_instruction steps[] = {
        {SG_FN_OPERAND, dtype, {0}}, {SG_FN_OPERAND, dtype, {1}}, {SG_FN_OPERAND, dtype, {2}},
        {SG_FN_MUL, dtype, {1, 2}},  {SG_FN_ADD, dtype, {0, 3}},
    };
    return sg_formula_create(target->arena, target->simd, &(sg_expr){SG_COUNT_OF(steps), steps},
                             (sg_dtype[]){dtype, dtype, dtype, dtype});
}

static sg_cpu_offer offer_conv(const sg_cpu_planner *planner, const sg_node *node) {
    return (sg_cpu_offer){true, sg_cpu_cycles_at(planner, node, planner->costs->window_rate),
                          SG_LAYOUT_CHANNELS_LAST, SG_LAYOUT_CHANNELS_LAST};
}

static sg_error *build_conv(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(conv_plan, plan);
    const sg_conv_attrs *attrs = &task->node->attrs.conv;
    sg_view *x = &task->in[0], *w = &task->in[1], *y = task->out;
    sg_dtype dtype = sg_cpu_working_dtype(task);
    plan->transposed = task->node->prim == SG_PRIM_DECONV;

    /* The weights lie as [taps, inputs, outputs]. */
    int order[SG_MAX_RANK] = {0}, spatial = attrs->window.rank, input_axis = plan->transposed ? 0 : 1;
    for (int i = 0; i < spatial; i++) order[i] = 2 + i;
    order[spatial] = input_axis;
    order[spatial + 1] = 1 - input_axis;
    sg_cpu_restage_dense(w, dtype, order);
    sg_cpu_restage_channels_last(x, dtype);
    sg_cpu_restage_channels_last(y, dtype);

    sg_window_axes(&attrs->window, x, y, plan->axes);
    plan->groups = attrs->groups;
    plan->group_inputs = x->shape.dim[1] / attrs->groups;
    plan->group_outputs = y->shape.dim[1] / attrs->groups;
    plan->tap_stride = w->shape.dim[0] * w->shape.dim[1];
    plan->input_stride = w->stride[input_axis];
    plan->group_stride = plan->group_outputs * (plan->transposed ? plan->group_inputs : 1);
    if (plan->group_inputs == 1 && plan->group_outputs == 1) {
        plan->depthwise = multiply_add(&planner->target, dtype);
        if (!plan->depthwise) return sg_out_of_memory();
    }
    sg_cpu_share(planner, task, convolve_rows, y->shape.dim[0] * plan->axes[0].y_size * plan->axes[1].y_size);
    task->implementation = plan->depthwise ? "depthwise by taps" : "gemm by taps";
    return NULL;
}

const sg_cpu_kernel sg_cpu_conv = {"gemm by taps", offer_conv, build_conv};
