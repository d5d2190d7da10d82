#include "codegen/cpu/denormals.h"

#include <string.h>

typedef struct sg_cpu_watched {
    int input;
    sg_grid grid;
    struct sg_cpu_watched *next;
} watched;

/* By their bits, since a comparison of floats depends on the mode. */
static bool has_denormal(const float *values, int64_t count, int64_t stride) {
    enum { MAGNITUDE = 0x7FFFFFFF, FRACTION = 0x7FFFFF, GROUP = 16 };
    uint32_t found = 0, bits[GROUP];
    int64_t at = 0;
    for (; stride == 1 && at + GROUP <= count; at += GROUP) {
        memcpy(bits, values + at, sizeof bits);
        for (int i = 0; i < GROUP; i++) found |= (bits[i] & MAGNITUDE) - 1 < FRACTION;
    }
    for (; at < count; at++) {
        memcpy(bits, values + at * stride, sizeof *bits);
        found |= (*bits & MAGNITUDE) - 1 < FRACTION;
    }
    return found;
}

void sg_cpu_keep_denormals_of(sg_cpu_task *task, const float *values, int64_t count) {
    if (values && has_denormal(values, count, 1)) task->flushes = false;
}

/* A result of a product, with no more than a bias, a residual and a clamp, is itself subject to flushing.
 * That spares the residuals of most networks. */
static bool comes_from_product(const sg_ir *ir, sg_value value) {
    const sg_node *node = sg_ir_producer(ir, value);
    for (int i = 0; i < node->expr.count; i++) {
        sg_fn fn = node->expr.at[i].fn;
        if (fn != SG_FN_OPERAND && fn != SG_FN_LITERAL && fn != SG_FN_ADD && fn != SG_FN_RELU &&
            fn != SG_FN_MIN && fn != SG_FN_MAX)
            return false;
    }
    return sg_is_product(node->prim);
}

static sg_error *watch(const sg_cpu_planner *planner, sg_cpu_task *task, int input) {
    sg_view view = task->in[input];
    for (int axis = 0; axis < view.shape.rank; axis++)
        if (view.stride[axis] == 0) view.shape.dim[axis] = 1;
    watched *w = SG_NEW(planner->target.arena, watched, 1);
    if (!w || !sg_grid_create(planner->target.arena, &view, 1, &w->grid)) return sg_out_of_memory();
    w->input = input;
    w->next = task->watched;
    task->watched = w;
    return NULL;
}

sg_error *sg_cpu_plan_denormals(const sg_cpu_planner *planner, sg_cpu_task *task) {
    const sg_node *node = task->node;
    if (task->epilogue.at == node->expr.at && task->epilogue.count == node->expr.count) return NULL;
    for (int i = node->operand_start; task->flushes && i < task->input_count; i++) {
        const sg_view *view = &task->in[i];
        if (view->dtype == SG_FLOAT32 && !(task->packed & 1U << i) && sg_shape_count(&view->shape) > 0 &&
            !comes_from_product(planner->ir, node->inputs[i]))
            SG_TRY(watch(planner, task, i));
    }
    return NULL;
}

typedef struct search {
    const sg_grid *grid;
    char *data;
    atomic_bool *found;
} search;

static void search_pieces(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const search *s = context;
    for (int64_t i = begin; i < end; i++) {
        sg_piece piece;
        sg_grid_piece(s->grid, i, &s->data, &piece);
        const sg_block *block = piece.blocks;
        for (int64_t row = 0; row < piece.rows; row++)
            if (has_denormal((const float *)block->data + row * block->row, piece.columns, block->column))
                atomic_store_explicit(s->found, true, memory_order_relaxed);
    }
}

void sg_cpu_scan_constant(sg_cpu_task *task, int input, const char *data) {
    watched **link = &task->watched;
    while (*link && (*link)->input != input) link = &(*link)->next;
    if (!*link) return;
    atomic_bool found = false;
    search_pieces(&(search){&(*link)->grid, (char *)data, &found}, 0, (*link)->grid.piece_count, 0);
    if (found) task->flushes = false;
    *link = (*link)->next;
}

sg_float_mode sg_cpu_kernel_mode(const sg_cpu_call *call) {
    if (!call->task->flushes) return SG_MODE_IEEE;
    atomic_bool found = false;
    for (const watched *w = call->task->watched; w; w = w->next) {
        double cycles = (double)sg_shape_count(&w->grid.views->shape) *
                        sg_cpu_costs_of(call->task->simd)->element[SG_PRIM_REDUCE];
        sg_parallel(call->run,
                    (sg_workload){sg_threads_for(call->task->threads, cycles), w->grid.piece_count, cycles},
                    search_pieces, &(search){&w->grid, call->in[w->input], &found});
    }
    return atomic_load_explicit(&found, memory_order_relaxed) ? SG_MODE_IEEE : SG_MODE_FLUSHING;
}
