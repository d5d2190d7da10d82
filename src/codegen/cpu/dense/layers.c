/* Dense layers and layer normalisation, each with the start of its epilogue. */
#include "codegen/cpu/dense/dense.h"
#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/onednn/post_ops.h"

enum { NO_INPUT = -1 };

/* The post-ops of an epilogue, as far as a kernel has taken them. */
typedef struct epilogue_reader {
    const sg_cpu_task *task;
    sg_post_ops chain;
    int taken;
} epilogue_reader;

static const sg_post_op *next_post_op(const epilogue_reader *r) {
    return r->taken < r->chain.count ? &r->chain.at[r->taken] : NULL;
}

/* Takes the next post-op if it has this algorithm and an operand that is float32 with these strides.
 * SG_UNKNOWN stands for any. */
static int take_operand(epilogue_reader *r, dnnl_alg_kind_t algorithm, const int64_t *strides) {
    const sg_post_op *op = next_post_op(r);
    if (!op || op->algorithm != algorithm) return NO_INPUT;
    const sg_view *operand = &r->task->in[op->input];
    for (int axis = 0; axis < operand->shape.rank; axis++)
        if (operand->shape.dim[axis] > 1 && strides[axis] != SG_UNKNOWN &&
            operand->stride[axis] != strides[axis])
            return NO_INPUT;
    if (operand->dtype != SG_FLOAT32) return NO_INPUT;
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

static sg_error *leave_the_rest(const sg_cpu_planner *planner, sg_cpu_task *task, const epilogue_reader *r) {
    return sg_remaining_epilogue(planner->target.arena, task->node, &r->chain, r->taken, &task->epilogue)
               ? NULL
               : sg_out_of_memory();
}

static const float *floats_of(const sg_cpu_call *call, int input) {
    return input == NO_INPUT ? NULL : (const float *)call->in[input];
}

/* ---- Dense layers ---- */

typedef struct layer_plan {
    sg_dense_plan dense;
    sg_dense_product product; /* without its addresses */
    int bias, addend;
} layer_plan;

static sg_error *run_layer(const sg_cpu_call *call) {
    const layer_plan *plan = call->task->plan;
    sg_dense_product product = plan->product;
    product.x = floats_of(call, 0);
    product.y = (float *)call->out[0];
    product.finish.bias = floats_of(call, plan->bias);
    product.finish.addend = floats_of(call, plan->addend);
    sg_dense_run(call, &plan->dense, &product);
    return NULL;
}

static int64_t row_stride_of(sg_view *matrix) {
    if (matrix->dtype != SG_FLOAT32 || (matrix->shape.dim[1] > 1 && matrix->stride[1] != 1))
        sg_cpu_restage_dense(matrix, SG_FLOAT32, NULL);
    return matrix->stride[0];
}

sg_error *sg_cpu_dense(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_value weights = task->node->inputs[1];
    if (!planner->ir->values[weights].constant || task->out->shape.rank != 2 ||
        sg_cpu_working_dtype(task) != SG_FLOAT32 || task->in->shape.dim[1] < SG_DENSE_LEAST_DEPTH)
        return NULL;
    SG_CPU_PLAN(layer_plan, plan);
    sg_dense_product *product = &plan->product;
    product->x_row = row_stride_of(task->in);
    product->y_row = row_stride_of(task->out);

    epilogue_reader r = {task, sg_read_post_ops(task->node)};
    plan->bias = take_operand(&r, dnnl_binary_add, (int64_t[]){0, 1});
    product->activation = take_activation(&r);
    plan->addend = take_operand(&r, dnnl_binary_add, (int64_t[]){SG_UNKNOWN, 1});
    if (next_post_op(&r) && sg_read_clamp(next_post_op(&r), &product->finish)) r.taken++;
    if (plan->addend != NO_INPUT) product->finish.addend_row = task->in[plan->addend].stride[0];
    SG_TRY(leave_the_rest(planner, task, &r));

    SG_TRY(sg_dense_plan_create(planner, task, weights, false, task->out->shape.dim[0], &plan->dense));
    static const char *const names[2][2] = {{"dense dots", "dense dots + map"},
                                            {"dense panels", "dense panels + map"}};
    task->implementation = names[plan->dense.has_panels][task->epilogue.count > 0];
    task->packed = 1U << 1;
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
    plan->scale = take_operand(&r, dnnl_binary_mul, strides);
    plan->shift = take_operand(&r, dnnl_binary_add, strides);
    SG_TRY(leave_the_rest(planner, task, &r));
    sg_cpu_share(planner, task, normalize_rows, count / columns, (double)count);
    task->implementation = task->epilogue.count ? "layer norm + map" : "layer norm";
    return NULL;
}
