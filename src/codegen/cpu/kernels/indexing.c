/* Gather and scatter. Where an index repeats along a row, the whole row moves at once. */
#include <string.h>

#include "codegen/cpu/kernels/axes/lines.h"

enum { SCATTER_WIDTH = 4096, POLLED_ROWS = 256 };

/* A row of the data, of the indices, and of the elements that are fetched or stored. */
typedef struct indexed_row {
    char *data, *index, *elements;
    int64_t data_step, index_step, element_step, count;
} indexed_row;

#define INLINE static inline __attribute__((always_inline))

/* The row is a copy, since a store through a char pointer could change the original. */
INLINE void move_all(bool gathers, bool wide, const sg_cpu_task *task, indexed_row copy, int64_t size,
                     int64_t run) {
    const indexed_row *row = &copy;
    const sg_view *data = gathers ? task->in : task->out;
    int axis = task->node->attrs.along.axis;
    int64_t length = data->shape.dim[axis], stride = data->stride[axis];
    for (int64_t i = 0; i < row->count; i += run) {
        int64_t place = i * row->index_step;
        int64_t at = wide ? ((const int64_t *)row->index)[place] : ((const int32_t *)row->index)[place];
        if (!gathers && (at < 0 || at >= length)) continue;
        if (__builtin_expect((uint64_t)at >= (uint64_t)length, 0)) at = at < 0 ? 0 : sg_max(length - 1, 0);
        sg_block chosen = {row->data + (at * stride + i * row->data_step) * size, 0, row->data_step};
        sg_block element = {row->elements + i * row->element_step * size, 0, row->element_step};
        sg_block to = gathers ? element : chosen, from = gathers ? chosen : element;
        if (run == 1)
            memcpy(to.data, from.data, (size_t)size);
        else
            task->simd->move((size_t)size, &to, &from, 1, run);
    }
}

INLINE void move_each(const sg_cpu_task *task, const indexed_row *row, int64_t size, int64_t run) {
    bool wide = task->in[1].dtype == SG_INT64;
    if (task->node->prim == SG_PRIM_GATHER && wide)
        move_all(true, true, task, *row, size, run);
    else if (task->node->prim == SG_PRIM_GATHER)
        move_all(true, false, task, *row, size, run);
    else
        move_all(false, wide, task, *row, size, run);
}

static void move_row(const sg_cpu_task *task, const indexed_row *row) {
    int64_t size = sg_view_element_size(task->out);
    if (row->index_step == 0 && row->count >= 8) {
        move_each(task, row, size, row->count);
        return;
    }
    switch (size) {
    case 1: move_each(task, row, 1, 1); break;
    case 2: move_each(task, row, 2, 1); break;
    case 4: move_each(task, row, 4, 1); break;
    default: move_each(task, row, 8, 1); break;
    }
}

static void gather_pieces(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    size_t size = sg_dtype_size(task->out->dtype), index_size = sg_dtype_size(task->in[1].dtype);
    for (int64_t i = begin; i < end; i++) {
        sg_piece piece;
        sg_grid_piece(task->plan, i, (char *[]){call->out[0], call->in[0], call->in[1]}, &piece);
        for (int64_t r = 0; r < piece.rows; r++) {
            sg_block y = sg_block_at(piece.blocks[0], size, r, 0),
                     x = sg_block_at(piece.blocks[1], size, r, 0);
            sg_block index = sg_block_at(piece.blocks[2], index_size, r, 0);
            move_row(task, &(indexed_row){x.data, index.data, y.data, x.column, index.column, y.column,
                                          piece.columns});
        }
    }
}

static sg_error *build_gather(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(sg_grid, grid);
    sg_view views[] = {task->out[0], task->in[0], task->in[1]};
    views[1].shape = views[0].shape;
    views[1].stride[task->node->attrs.along.axis] = 0;
    if (!sg_grid_create(planner->target.arena, views, 3, grid)) return sg_out_of_memory();
    sg_grid_divide(grid, sg_threads_for(planner->target.threads, task->cycles));
    sg_cpu_share(planner, task, gather_pieces, grid->piece_count);
    return NULL;
}

const sg_cpu_kernel sg_cpu_gather = {"gather", sg_cpu_offer_by_size, build_gather};

typedef struct scatter_plan {
    sg_cpu_map copy;
    sg_lines lines;
} scatter_plan;

/* Threads share out lines, never positions, so the last update of an element wins. */
static void scatter_bundles(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const scatter_plan *plan = task->plan;
    const sg_view *index = &task->in[1], *update = &task->in[2];
    int axis = task->node->attrs.along.axis;
    for (int64_t i = begin; i < end; i++) {
        sg_bundle b = sg_lines_bundle(&plan->lines, i, (char *[]){call->out[0], call->in[1], call->in[2]}, 3);
        for (int64_t j = 0; j < index->shape.dim[axis] && !sg_cpu_stops_at(call, j, POLLED_ROWS); j++)
            move_row(task, &(indexed_row){
                               b.first[0], b.first[1] + j * index->stride[axis] * sg_view_element_size(index),
                               b.first[2] + j * update->stride[axis] * sg_view_element_size(update),
                               b.spacing[0], b.spacing[1], b.spacing[2], b.width});
    }
}

static sg_error *run_scatter(const sg_cpu_call *call) {
    const scatter_plan *plan = call->task->plan;
    sg_cpu_map_run(call->run, &plan->copy, (char *[]){call->out[0], call->in[0]});
    sg_parallel(call->run, sg_cpu_workload(call->task), scatter_bundles, call);
    return NULL;
}

static sg_error *build_scatter(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(scatter_plan, plan);
    SG_TRY(sg_cpu_copy_create(&planner->target, task->out, task->in, &plan->copy));
    sg_lines_create((const sg_view *[]){task->out, &task->in[1], &task->in[2]}, 3,
                    SG_AXIS(task->node->attrs.along.axis), &plan->lines);
    sg_lines_set_width(&plan->lines, sg_lines_spacing(&plan->lines) == 1 ? SCATTER_WIDTH : 16);
    sg_cpu_share(planner, task, scatter_bundles, plan->lines.bundle_count);
    task->threads = (int)sg_max(task->threads, plan->copy.work.threads);
    task->run = run_scatter;
    return NULL;
}

const sg_cpu_kernel sg_cpu_scatter = {"scatter", sg_cpu_offer_by_size, build_scatter};
