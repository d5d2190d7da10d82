/* A product with one constant matrix, and the start of its epilogue. */
#include "codegen/cpu/denormals.h"
#include "codegen/cpu/kernels/dense/dense.h"
#include "codegen/cpu/kernels/dense/one_row.h"
#include "codegen/cpu/post_ops.h"

/* A sigmoid is left to a map, since it makes denormals of ordinary sums. */
static sg_simd_map *take_activation(const sg_cpu_task *task, sg_post_ops *chain) {
    const sg_post_op *op = sg_next_post_op(chain);
    sg_fn fn = op ? task->node->expr.at[op->instruction].fn : SG_FN_OPERAND;
    if (fn != SG_FN_GELU && fn != SG_FN_GELU_TANH && fn != SG_FN_TANH) return NULL;
    chain->taken++;
    return task->simd->function[SG_LANE_FLOAT][fn];
}

typedef struct layer_plan {
    sg_dense_plan dense;
    const float *panels;      /* in place of `dense`, for packed weights */
    sg_one_row_plan one_row;  /* likewise for one row of x */
    sg_dense_product product; /* without its addresses */
    int bias, addend;
} layer_plan;

static sg_dense_product product_of(const sg_cpu_call *call) {
    const layer_plan *plan = call->task->plan;
    sg_dense_product product = plan->product;
    product.x = sg_cpu_floats(call, 0);
    product.y = (float *)call->out[0];
    product.finish.bias = sg_cpu_floats(call, plan->bias);
    product.finish.addend = sg_cpu_floats(call, plan->addend);
    return product;
}

static sg_error *run_layer(const sg_cpu_call *call) {
    const layer_plan *plan = call->task->plan;
    sg_dense_product product = product_of(call);
    sg_dense_run(call, &plan->dense, &product);
    return NULL;
}

static void multiply_packed_rows(const void *context, int64_t begin, int64_t end, int thread) {
    enum { ACTIVATED_ROWS = 48 };
    (void)thread;
    const sg_cpu_call *call = context;
    const layer_plan *plan = call->task->plan;
    const int64_t *dim = call->task->in[1].shape.dim;
    const sg_simd *simd = call->task->simd;
    sg_dense_product p = product_of(call);
    /* An activation comes between the bias and the rest of the finish, while the rows are in the cache. */
    int64_t most = p.activation ? ACTIVATED_ROWS : end - begin;
    for (int64_t row = begin; row < end; row += most) {
        int64_t rows = sg_min(most, end - row);
        float *y = p.y + row * p.y_row;
        sg_finish finish = p.finish;
        if (finish.addend) finish.addend += row * finish.addend_row;
        simd->layers->multiply(&(sg_packed_product){
            rows, dim[1], dim[0], p.x + row * p.x_row, p.x_row, .b = plan->panels, .b_rows = dim[0], .c = y,
            .c_row = p.y_row, .finish = p.activation ? (sg_finish){finish.bias} : finish});
        if (!p.activation) continue;
        int64_t together = p.y_row == dim[1] ? rows : 1;
        for (int64_t at = 0; at < rows; at += together) {
            float *line = y + at * p.y_row;
            p.activation(line, line, line, line, together * dim[1]);
        }
        sg_block block = {(char *)y, p.y_row, 1};
        if (finish.addend || finish.clamps) simd->dense->finish(&block, &block, rows, dim[1], &finish);
    }
}

/* These go through the convolutions' loops. */
static sg_error *plan_packed(const sg_cpu_planner *planner, sg_cpu_task *task) {
    layer_plan *plan = task->plan;
    sg_value weights = task->node->inputs[1];
    sg_panel_source source = sg_dense_source(planner->ir, &weights);
    source.width = task->simd->layers->panel_width;
    sg_cpu_share(planner, task, multiply_packed_rows, task->out->shape.dim[0]);
    task->implementation = "dense packed";
    return sg_hold_panels(planner, task, weights, &source, 1, &plan->panels);
}

static sg_error *run_one_row(const sg_cpu_call *call) {
    const layer_plan *plan = call->task->plan;
    sg_dense_product product = product_of(call);
    sg_one_row_run(call, &plan->one_row, &product);
    return NULL;
}

static int64_t row_stride_of(sg_view *matrix) {
    if (matrix->dtype != SG_FLOAT32 || (matrix->shape.dim[1] > 1 && matrix->stride[1] != 1))
        sg_cpu_restage_dense(matrix, SG_FLOAT32, NULL);
    return matrix->stride[0];
}

static sg_cpu_offer offer_dense(const sg_cpu_planner *planner, const sg_node *node) {
    const sg_shape *x = sg_cpu_shape(planner, node->inputs[0]);
    if (!planner->ir->values[node->inputs[1]].constant || x->rank != 2 ||
        !sg_cpu_works_in_float32(planner, node) || x->dim[1] == 0)
        return (sg_cpu_offer){0};
    double cycles =
        x->dim[1] < SG_DENSE_LEAST_DEPTH
            ? sg_cpu_cycles_at(planner, node, planner->costs->packed_rate)
            : sg_dense_cycles(planner->costs, x->dim[0], sg_cpu_elements(planner, node->inputs[1]));
    return (sg_cpu_offer){true, cycles, SG_LAYOUT_ROW_MAJOR, SG_LAYOUT_ROW_MAJOR};
}

/* Transposing the rows costs more than a few weights can repay. The dense loops also read whole vectors of a
 * row of weights. */
static bool wants_packing(const sg_cpu_planner *planner, const sg_cpu_task *task) {
    const int64_t *x = task->in->shape.dim;
    return x[1] < SG_DENSE_LEAST_DEPTH ||
           (sg_dense_repays_packing(x[0], sg_shape_count(&task->in[1].shape)) &&
            !sg_dense_wants_pairs(planner, task->node->inputs[1], false, x[0]));
}

static sg_error *build_dense(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_value weights = task->node->inputs[1];
    bool packs = wants_packing(planner, task);
    SG_CPU_PLAN(layer_plan, plan);
    sg_dense_product *product = &plan->product;
    product->x_row = row_stride_of(task->in);
    product->y_row = row_stride_of(task->out);

    sg_post_ops chain = sg_read_post_ops(task->node);
    plan->bias = sg_take_operand(task, &chain, SG_POST_ADD, (int64_t[]){0, 1});
    const sg_post_op *next = sg_next_post_op(&chain);
    if (next && (next->kind == SG_POST_SWISH || chain.taken + 1 == chain.count) &&
        sg_read_swish(task->node, next, &product->finish)) {
        plan->addend = SG_NO_INPUT;
        chain.taken++;
    } else {
        product->activation = take_activation(task, &chain);
        plan->addend = sg_take_operand(task, &chain, SG_POST_ADD, (int64_t[]){SG_UNKNOWN, 1});
        if (sg_next_post_op(&chain) && sg_read_clamp(sg_next_post_op(&chain), &product->finish))
            chain.taken++;
    }
    sg_cpu_keep_denormals_of(task, (float[]){product->finish.low, product->finish.high}, 2);
    if (plan->addend != SG_NO_INPUT) product->finish.addend_row = task->in[plan->addend].stride[0];
    SG_TRY(sg_leave_epilogue(planner, task, &chain, chain.taken));
    task->packed = 1U << 1;
    if (packs) return plan_packed(planner, task);
    if (task->out->shape.dim[0] == 1 && sg_one_row_applies(planner, weights)) {
        task->implementation = "dense row sums";
        task->run = run_one_row;
        return sg_one_row_plan_create(planner, task, weights, &plan->one_row);
    }

    SG_TRY(sg_dense_plan_create(planner, task, weights, false, task->out->shape.dim[0], &plan->dense));
    task->implementation = sg_dense_is_paired(&plan->dense) ? "dense pairs"
                           : plan->dense.has_panels         ? "dense panels"
                                                            : "dense dots";
    task->run = run_layer;
    return NULL;
}

const sg_cpu_kernel sg_cpu_dense = {"dense", offer_dense, build_dense};
