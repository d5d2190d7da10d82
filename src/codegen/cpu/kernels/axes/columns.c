/* Softmax along an axis that is not innermost in memory, without transposing. */
#include "codegen/cpu/kernels/axes/columns.h"

bool sg_lies_in_columns(const sg_view *x, sg_axes axes, sg_column_form *form) {
    enum { RUNS = 4 };
    int64_t runs[RUNS] = {1, 1, 1, 1};
    int run = 0;
    for (int64_t stride = 1, count = sg_shape_count(&x->shape); stride < count;) {
        int axis = 0;
        while (axis < x->shape.rank && (x->shape.dim[axis] == 1 || x->stride[axis] != stride)) axis++;
        if (axis == x->shape.rank) return false;
        run += (run % 2 == 0) != !!(axes & SG_AXIS(axis));
        if (run == RUNS) return false;
        runs[run] *= x->shape.dim[axis];
        stride *= x->shape.dim[axis];
    }
    *form = (sg_column_form){runs[3], runs[2], runs[0] * runs[1], runs[0]};
    return x->dtype == SG_FLOAT32;
}

/* A convolution's result is channels-last, and so is what is computed from it element by element. */
static bool follows_convolution(const sg_ir *ir, const sg_node *node) {
    enum { FARTHEST = 6 };
    for (int i = 0; i < FARTHEST && node->input_count > 0; i++) {
        node = sg_ir_producer(ir, node->inputs[0]);
        if (node->prim != SG_PRIM_MAP && node->prim != SG_PRIM_RESHAPE) break;
    }
    return node->prim == SG_PRIM_CONV || node->prim == SG_PRIM_DECONV;
}

bool sg_may_lie_in_columns(const sg_cpu_planner *planner, const sg_node *node, sg_axes axes) {
    int rank = sg_cpu_shape(planner, node->first_output)->rank;
    bool are_last = (axes | (axes - 1)) == SG_ALL_AXES(rank) && ((axes + (axes & -axes)) & axes) == 0;
    return !are_last || follows_convolution(planner->ir, node);
}

typedef struct columns_plan {
    sg_column_form form;
    int64_t slice, slices;
} columns_plan;

static void run_columns(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const columns_plan *plan = call->task->plan;
    const sg_column_form *form = &plan->form;
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item % plan->slices * plan->slice,
                at = item / plan->slices * form->rows * form->width + first;
        sg_columns columns = {(float *)call->out[0] + at, sg_cpu_floats(call, 0) + at, form->rows,
                              form->width, sg_min(plan->slice, form->width - first)};
        call->task->simd->softmax_columns(&columns, call->task->node->attrs.softmax.log, call->run->deadline);
    }
}

static sg_cpu_offer offer_columns(const sg_cpu_planner *planner, const sg_node *node) {
    return (sg_cpu_offer){sg_cpu_works_in_float32(planner, node) &&
                              sg_may_lie_in_columns(planner, node, SG_AXIS(node->attrs.softmax.axis)),
                          planner->costs->layer_norm * sg_cpu_elements(planner, node->first_output)};
}

static bool suits_columns(const sg_cpu_task *task, sg_column_form *form) {
    enum { LEAST_WIDTH = 8 };
    const sg_view *x = task->in, *y = task->out;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dim[axis] > 1 && x->stride[axis] != y->stride[axis]) return false;
    return sg_lies_in_columns(x, SG_AXIS(task->node->attrs.softmax.axis), form) && y->dtype == SG_FLOAT32 &&
           form->rows > 1 && form->width >= LEAST_WIDTH;
}

/* Slices are as wide as the threads allow, since memory is read fastest in long runs. */
static sg_error *build_columns(const sg_cpu_planner *planner, sg_cpu_task *task) {
    enum { LINE_FLOATS = 16 };
    SG_CPU_PLAN(columns_plan, plan);
    const sg_column_form *form = &plan->form;
    if (!suits_columns(task, &plan->form)) {
        task->implementation = NULL;
        return NULL;
    }
    int64_t wanted = sg_ceil_div(sg_threads_for(planner->target.threads, task->cycles), form->matrices);
    plan->slice = sg_min(sg_round_up(sg_ceil_div(form->width, wanted), LINE_FLOATS), SG_MOST_COLUMNS);
    plan->slices = sg_ceil_div(form->width, plan->slice);
    sg_cpu_share(planner, task, run_columns, form->matrices * plan->slices);
    return NULL;
}

const sg_cpu_kernel sg_cpu_columns = {"columns", offer_columns, build_columns};
