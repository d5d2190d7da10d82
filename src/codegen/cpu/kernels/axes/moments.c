/* Normalisation of large groups, or of groups that are not innermost in memory. Each thread sums the moments
 * of its own rows. A map then subtracts the means, scales and applies the epilogue in one pass.
 *
 * The sums are of the differences from each group's first element, so they lose no digits that float32 has.
 */
#include <math.h>
#include <string.h>

#include "codegen/cpu/kernels/axes/columns.h"
#include "ir/expr.h"

enum { LEAST_WIDTH = 8, FOLDED_WIDTH = 256, LONG_ROW = 8192, LEAST_PART_ROWS = 8 };
/* What the map reads for each group. The mean is the sum of two numbers, so that float32 holds its digits. */
enum { MEAN, REMAINDER, FACTOR, STATISTICS };
/* The map works in float64 if a factor or a difference may not fit float32. */
enum { SINGLE, DOUBLE, PRECISIONS };

typedef struct moments_plan {
    sg_column_form form;
    int64_t parts, slice, slices;
    sg_cpu_space partial, statistics[PRECISIONS];
    sg_cpu_map maps[PRECISIONS];
    int operand_count; /* that the maps take from the epilogue */
} moments_plan;

typedef struct job {
    const sg_cpu_call *call;
    atomic_bool *is_extreme;
} job;

static int64_t group_count(const sg_column_form *form) {
    return form->matrices * (form->width / form->group);
}

/* A sum and a sum of squares for each group. */
static double *partial_moments(const sg_cpu_call *call, int64_t part) {
    return (double *)sg_cpu_space_at(call, ((const moments_plan *)call->task->plan)->partial, (int)part);
}

static void sum_slice(const sg_cpu_call *call, int64_t matrix, int64_t part, int64_t first) {
    const moments_plan *plan = call->task->plan;
    const sg_column_form *form = &plan->form;
    const float *x = sg_cpu_floats(call, 0) + matrix * form->rows * form->width + first;
    int64_t count = sg_min(plan->slice, form->width - first), top = form->rows * part / plan->parts;
    double centres[SG_MOST_COLUMNS], sums[SG_MOST_COLUMNS], squares[SG_MOST_COLUMNS];
    for (int64_t start = 0; start < count; start += form->group)
        for (int64_t i = start; i < start + form->group; i++) {
            centres[i] = x[start];
            sums[i] = squares[i] = 0;
        }
    SG_EACH_PIECE (at, end, form->rows * (part + 1) / plan->parts - top, SG_POLLED_ELEMENTS / SG_MOST_COLUMNS,
                   call->run->deadline)
        call->task->simd->add_moments(
            &(sg_columns){NULL, x + (top + at) * form->width, end - at, form->width, count}, centres, sums,
            squares);
    double *to = partial_moments(call, part) + 2 * ((matrix * form->width + first) / form->group);
    for (int64_t start = 0; start < count; start += form->group, to += 2) {
        to[0] = to[1] = 0;
        for (int64_t i = start; i < start + form->group; i++) {
            to[0] += sums[i];
            to[1] += squares[i];
        }
    }
}

static void sum_items(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const moments_plan *plan = call->task->plan;
    for (int64_t item = begin; item < end; item++)
        sum_slice(call, item / plan->slices / plan->parts, item / plan->slices % plan->parts,
                  item % plan->slices * plan->slice);
}

static void *statistic(const sg_cpu_call *call, int precision, int which) {
    return sg_cpu_space_at(call, ((const moments_plan *)call->task->plan)->statistics[precision], which);
}

static void find_statistics(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    const sg_cpu_call *call = j->call;
    const moments_plan *plan = call->task->plan;
    const sg_column_form *form = &plan->form;
    double share = 1 / (double)(form->rows * form->group);
    for (int64_t i = begin; i < end; i++) {
        double mean = 0, square = 0;
        for (int64_t part = 0; part < plan->parts; part++) {
            mean += partial_moments(call, part)[2 * i] * share;
            square += partial_moments(call, part)[2 * i + 1] * share;
        }
        double variance = square - mean * mean;
        double factor = 1 / sqrt((variance < 0 ? 0 : variance) + call->task->node->attrs.normalize.epsilon);
        int64_t column = i * form->group;
        mean +=
            sg_cpu_floats(call, 0)[column / form->width * form->rows * form->width + column % form->width];
        if (factor < 0x1p-100 || factor > 0x1p100) *j->is_extreme = true;
        const double values[STATISTICS] = {(float)mean, mean - (float)mean, factor};
        for (int which = 0; which < STATISTICS; which++) {
            ((float *)statistic(call, SINGLE, which))[i] = (float)values[which];
            ((double *)statistic(call, DOUBLE, which))[i] = values[which];
        }
    }
}

static sg_error *run_moments(const sg_cpu_call *call) {
    enum { GROUP_CYCLES = 40 };
    const sg_cpu_task *task = call->task;
    const moments_plan *plan = task->plan;
    sg_parallel(call->run, sg_cpu_workload(task), sum_items, call);
    if (sg_run_is_stopped(call->run)) return NULL;
    atomic_bool is_extreme = false;
    double cycles = (double)group_count(&plan->form) * GROUP_CYCLES;
    sg_parallel(call->run,
                (sg_workload){sg_threads_for(task->threads, cycles), group_count(&plan->form), cycles},
                find_statistics, &(job){call, &is_extreme});
    if (sg_run_is_stopped(call->run)) return NULL;
    int precision = is_extreme ? DOUBLE : SINGLE;
    char *data[1 + SG_MAX_OPERANDS] = {call->out[0], call->in[0]};
    for (int which = 0; which < STATISTICS; which++) data[2 + which] = statistic(call, precision, which);
    for (int i = 0; i < plan->operand_count; i++)
        data[2 + STATISTICS + i] = call->in[task->node->operand_start + i];
    sg_cpu_map_run(call->run, &plan->maps[precision], data);
    return NULL;
}

/* ---- Planning ---- */

/* x's shape, with the groups numbered in the order of x's memory. */
static sg_view statistics_view(const sg_cpu_task *task, const sg_column_form *form, sg_dtype dtype) {
    sg_view view = *task->in;
    view.dtype = dtype;
    for (int axis = 0; axis < view.shape.rank; axis++) {
        int64_t stride = view.stride[axis];
        view.stride[axis] = task->node->attrs.normalize.axes & SG_AXIS(axis)
                                ? 0
                                : stride / form->group / (stride >= form->width ? form->rows : 1);
    }
    return view;
}

static sg_error *plan_map(const sg_cpu_planner *planner, sg_cpu_task *task, int precision) {
    moments_plan *plan = task->plan;
    sg_dtype dtype = precision == DOUBLE ? SG_FLOAT64 : SG_FLOAT32;
    sg_view views[1 + SG_MAX_OPERANDS] = {*task->out, *task->in};
    for (int which = 0; which < STATISTICS; which++)
        views[2 + which] = statistics_view(task, &plan->form, dtype);
    static const sg_fn steps[STATISTICS] = {
        [MEAN] = SG_FN_SUB, [REMAINDER] = SG_FN_SUB, [FACTOR] = SG_FN_MUL};
    sg_expr_builder builder = {0};
    int result = sg_expr_cast(&builder, sg_expr_operand(&builder, SG_FLOAT32, 0), dtype);
    for (int which = 0; which < STATISTICS; which++)
        result = sg_expr_binary(&builder, steps[which], result, sg_expr_operand(&builder, dtype, 1 + which));
    int operands[SG_MAX_OPERANDS] = {sg_expr_cast(&builder, result, SG_FLOAT32)};
    for (int i = 0; i < plan->operand_count; i++) {
        views[2 + STATISTICS + i] = task->in[task->node->operand_start + i];
        sg_dtype own = sg_ir_type(planner->ir, task->node->inputs[task->node->operand_start + i])->dtype;
        operands[1 + i] = sg_expr_operand(&builder, own, 1 + STATISTICS + i);
    }
    result = task->epilogue.count ? operands[0] : sg_expr_splice(&builder, &task->node->expr, operands);
    sg_expr expr = sg_expr_finish(&builder, result);
    plan->statistics[precision] =
        sg_cpu_reserve(task, STATISTICS, group_count(&plan->form), (int64_t)sg_dtype_size(dtype));
    return sg_cpu_map_create(&planner->target, &expr, views, 2 + STATISTICS + plan->operand_count,
                             &plan->maps[precision]);
}

/* A long row that lies innermost is folded into a matrix whose columns are one group. */
static bool find_form(const sg_cpu_task *task, sg_column_form *form) {
    if (!sg_lies_in_columns(task->in, task->node->attrs.normalize.axes, form)) return false;
    if (form->rows == 1 && form->group > LONG_ROW) {
        int64_t width = sg_min(form->group & -form->group, FOLDED_WIDTH);
        *form = (sg_column_form){group_count(form), form->group / width, width, width};
    }
    return form->rows > 1 && form->width >= LEAST_WIDTH && form->group <= SG_MOST_COLUMNS;
}

static sg_cpu_offer offer_moments(const sg_cpu_planner *planner, const sg_node *node) {
    bool suits = sg_may_lie_in_columns(planner, node, node->attrs.normalize.axes) ||
                 sg_cpu_row_length(planner, node) > LONG_ROW;
    return (sg_cpu_offer){sg_ir_type(planner->ir, node->inputs[0])->dtype == SG_FLOAT32 &&
                              !node->attrs.normalize.uncentred && suits,
                          planner->costs->layer_norm * sg_cpu_elements(planner, node->first_output)};
}

static sg_error *build_moments(const sg_cpu_planner *planner, sg_cpu_task *task) {
    enum { OWN_INSTRUCTIONS = 9 };
    SG_CPU_PLAN(moments_plan, plan);
    const sg_column_form *form = &plan->form;
    if (!find_form(task, &plan->form)) {
        task->implementation = NULL;
        return NULL;
    }
    int operand_count = task->input_count - task->node->operand_start;
    if (1 + STATISTICS + operand_count <= SG_MAX_OPERANDS &&
        OWN_INSTRUCTIONS + task->epilogue.count <= SG_MAX_INSTRUCTIONS) {
        plan->operand_count = operand_count;
        task->epilogue.count = 0;
    }
    int64_t wanted = sg_ceil_div(sg_threads_for(planner->target.threads, task->cycles), form->matrices);
    plan->parts = sg_max(sg_min(wanted, form->rows / LEAST_PART_ROWS), 1);
    plan->slice = SG_MOST_COLUMNS / form->group * form->group;
    plan->slices = sg_ceil_div(form->width, plan->slice);
    plan->partial = sg_cpu_reserve(task, (int)plan->parts, 2 * group_count(form), sizeof(double));
    sg_cpu_share(planner, task, NULL, form->matrices * plan->parts * plan->slices);
    task->run = run_moments;
    for (int precision = 0; precision < PRECISIONS; precision++) SG_TRY(plan_map(planner, task, precision));
    task->threads = (int)sg_max(task->threads, plan->maps[DOUBLE].work.threads);
    return NULL;
}

const sg_cpu_kernel sg_cpu_moments = {"moments", offer_moments, build_moments};
