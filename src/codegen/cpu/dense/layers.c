/* Dense layers and layer normalisation, each with the start of its epilogue. */
#include "codegen/cpu/dense/dense.h"
#include "codegen/cpu/panels.h"
#include "codegen/cpu/post_ops.h"

/* The post-ops of an epilogue, as far as a kernel has taken them. */
typedef struct epilogue_reader {
    const sg_cpu_task *task;
    sg_post_ops chain;
    int taken;
} epilogue_reader;

static const sg_post_op *next_post_op(const epilogue_reader *r) {
    return r->taken < r->chain.count ? &r->chain.at[r->taken] : NULL;
}

/* Takes the next post-op if it is of this kind and has an operand that is float32 with these strides.
 * SG_UNKNOWN stands for any. */
static int take_operand(epilogue_reader *r, sg_post_op_kind kind, const int64_t *strides) {
    const sg_post_op *op = next_post_op(r);
    if (!op || op->kind != kind) return SG_NO_INPUT;
    const sg_view *operand = &r->task->in[op->input];
    for (int axis = 0; axis < operand->shape.rank; axis++)
        if (operand->shape.dim[axis] > 1 && strides[axis] != SG_UNKNOWN &&
            operand->stride[axis] != strides[axis])
            return SG_NO_INPUT;
    if (operand->dtype != SG_FLOAT32) return SG_NO_INPUT;
    r->taken++;
    return op->input;
}

static sg_simd_map *take_activation(epilogue_reader *r) {
    const sg_post_op *op = next_post_op(r);
    sg_fn fn = op ? r->task->node->expr.at[op->instruction].fn : SG_FN_OPERAND;
    if (fn != SG_FN_GELU && fn != SG_FN_SIGMOID && fn != SG_FN_TANH) return NULL;
    r->taken++;
    return r->task->simd->function[SG_LANE_FLOAT][fn];
}

static const float *floats_of(const sg_cpu_call *call, int input) {
    return input == SG_NO_INPUT ? NULL : (const float *)call->in[input];
}

/* ---- Dense layers ---- */

typedef struct layer_plan {
    sg_dense_plan dense;
    const float *panels;      /* in place of `dense`, for short sums */
    sg_dense_product product; /* without its addresses */
    int bias, addend;
} layer_plan;

static sg_dense_product product_of(const sg_cpu_call *call) {
    const layer_plan *plan = call->task->plan;
    sg_dense_product product = plan->product;
    product.x = floats_of(call, 0);
    product.y = (float *)call->out[0];
    product.finish.bias = floats_of(call, plan->bias);
    product.finish.addend = floats_of(call, plan->addend);
    return product;
}

static sg_error *run_layer(const sg_cpu_call *call) {
    const layer_plan *plan = call->task->plan;
    sg_dense_product product = product_of(call);
    sg_dense_run(call, &plan->dense, &product);
    return NULL;
}

static void multiply_short_rows(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const layer_plan *plan = call->task->plan;
    const int64_t *dim = call->task->in[1].shape.dim;
    sg_dense_product p = product_of(call);
    if (p.finish.addend) p.finish.addend += begin * p.finish.addend_row;
    call->task->simd->layers->multiply(&(sg_packed_product){
        end - begin, dim[1], dim[0], p.x + begin * p.x_row, p.x_row, .b = plan->panels, .b_rows = dim[0],
        .c = p.y + begin * p.y_row, .c_row = p.y_row, .finish = p.finish});
}

/* The dense loops read whole vectors of a row of weights, so these go through the convolutions' loops. */
static sg_error *plan_short_sums(const sg_cpu_planner *planner, sg_cpu_task *task) {
    layer_plan *plan = task->plan;
    const int64_t *dim = task->in[1].shape.dim;
    sg_panel_source source = {
        0, task->simd->layers->panel_width, 1, 0, dim[1], 1, {1, 1, 1, dim[0]}, {0, 0, 0, dim[1]}};
    sg_cpu_share(planner, task, multiply_short_rows, task->out->shape.dim[0],
                 sg_node_flops(planner->ir, task->node) / 16);
    task->implementation = "dense short sums";
    return sg_hold_panels(planner, task, task->node->inputs[1], &source, 1, &plan->panels);
}

static int64_t row_stride_of(sg_view *matrix) {
    if (matrix->dtype != SG_FLOAT32 || (matrix->shape.dim[1] > 1 && matrix->stride[1] != 1))
        sg_cpu_restage_dense(matrix, SG_FLOAT32, NULL);
    return matrix->stride[0];
}

sg_error *sg_cpu_dense(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_value weights = task->node->inputs[1];
    if (!planner->ir->values[weights].constant || task->out->shape.rank != 2 ||
        sg_cpu_working_dtype(task) != SG_FLOAT32 || task->in->shape.dim[1] == 0)
        return NULL;
    bool is_short = task->in->shape.dim[1] < SG_DENSE_LEAST_DEPTH;
    SG_CPU_PLAN(layer_plan, plan);
    sg_dense_product *product = &plan->product;
    product->x_row = row_stride_of(task->in);
    product->y_row = row_stride_of(task->out);

    epilogue_reader r = {task, sg_read_post_ops(task->node)};
    plan->bias = take_operand(&r, SG_POST_ADD, (int64_t[]){0, 1});
    if (!is_short) product->activation = take_activation(&r);
    plan->addend = take_operand(&r, SG_POST_ADD, (int64_t[]){SG_UNKNOWN, 1});
    if (next_post_op(&r) && sg_read_clamp(next_post_op(&r), &product->finish)) r.taken++;
    if (plan->addend != SG_NO_INPUT) product->finish.addend_row = task->in[plan->addend].stride[0];
    SG_TRY(sg_leave_epilogue(planner, task, &r.chain, r.taken));
    task->packed = 1U << 1;
    if (is_short) return plan_short_sums(planner, task);

    SG_TRY(sg_dense_plan_create(planner, task, weights, false, task->out->shape.dim[0], &plan->dense));
    task->implementation = plan->dense.has_panels ? "dense panels" : "dense dots";
    task->run = run_layer;
    return NULL;
}

/* ---- Layer normalisation ---- */

/* The general kernel is faster on shorter rows, and more exact on longer ones, which it sums in double. */
enum { SHORTEST_ROW = 16, LONGEST_ROW = 8192 };

typedef struct norm_plan {
    int64_t columns;
    int scale, shift;
} norm_plan;

static void normalize_rows(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const norm_plan *plan = call->task->plan;
    int64_t at = begin * plan->columns;
    call->task->simd->dense->normalize((float *)call->out[0] + at, floats_of(call, 0) + at, end - begin,
                                       plan->columns, (float)call->task->node->attrs.normalize.epsilon,
                                       floats_of(call, plan->scale), floats_of(call, plan->shift));
}

sg_error *sg_cpu_layer_norm(const sg_cpu_planner *planner, sg_cpu_task *task) {
    int64_t columns = sg_cpu_restage_rows(task), count = sg_shape_count(&task->out->shape),
            strides[SG_MAX_RANK] = {0};
    if (task->out->dtype != SG_FLOAT32 || columns < SHORTEST_ROW || columns > LONGEST_ROW) return NULL;
    SG_CPU_PLAN(norm_plan, plan);
    for (int axis = 0; axis < task->out->shape.rank; axis++)
        if (task->node->attrs.normalize.axes & SG_AXIS(axis)) strides[axis] = task->out->stride[axis];
    epilogue_reader r = {task, sg_read_post_ops(task->node)};
    plan->columns = columns;
    plan->scale = take_operand(&r, SG_POST_MUL, strides);
    plan->shift = take_operand(&r, SG_POST_ADD, strides);
    SG_TRY(sg_leave_epilogue(planner, task, &r.chain, r.taken));
    sg_cpu_share(planner, task, normalize_rows, count / columns, (double)count);
    task->implementation = "layer norm";
    return NULL;
}
