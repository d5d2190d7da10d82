/* Running sums. */
#include <string.h>

#include "codegen/cpu/kernels/axes/lines.h"

/* Lines that are adjacent in memory are added side by side, in vectors. */
enum { SEPARATE_LINES = 32, MOST_LINES = 512, LEAST_VECTOR_LINES = 16 };

typedef struct scan_plan {
    sg_lines lines;
    const sg_formula *load, *store;
} scan_plan;

static void add_down(const sg_simd *simd, bool real, sg_number *tile, int64_t rows, int64_t columns,
                     sg_number *carry) {
    if (columns >= LEAST_VECTOR_LINES) {
        sg_simd_map *add = simd->function[real ? SG_LANE_DOUBLE : SG_LANE_UNSIGNED][SG_FN_ADD];
        const sg_number *above = carry;
        for (; rows > 0; rows--, above = tile, tile += columns) add(tile, above, tile, tile, columns);
        memcpy(carry, above, (size_t)columns * sizeof *carry);
        return;
    }
    for (int64_t c = 0; c < columns; c++) {
        sg_number sum = carry[c], *at = tile + c;
        if (real)
            for (int64_t r = 0; r < rows; r++) at[r * columns].real = sum.real += at[r * columns].real;
        else
            for (int64_t r = 0; r < rows; r++)
                at[r * columns].integer = sum.integer =
                    (int64_t)((uint64_t)sum.integer + (uint64_t)at[r * columns].integer);
        carry[c] = sum;
    }
}

static void scan_bundles(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const scan_plan *plan = call->task->plan;
    const sg_view *x = call->task->in, *y = call->task->out;
    int axis = call->task->node->attrs.along.axis;
    int64_t length = x->shape.dim[axis], tile_length = SG_TILE_ELEMENTS / plan->lines.width;
    sg_number tile[SG_TILE_ELEMENTS];
    for (int64_t i = begin; i < end; i++) {
        sg_bundle bundle = sg_lines_bundle(&plan->lines, i, (char *[]){call->in[0], call->out[0]}, 2);
        sg_block from = {bundle.first[0], x->stride[axis], bundle.spacing[0]};
        sg_block to = {bundle.first[1], y->stride[axis], bundle.spacing[1]},
                 held = {(char *)tile, bundle.width, 1};
        sg_number carry[MOST_LINES];
        memset(carry, 0, (size_t)bundle.width * sizeof *carry);
        for (int64_t first = 0, round = 0; first < length; first += tile_length) {
            if (sg_cpu_stops_at(call, round++, SG_POLLED_TILES)) return;
            int64_t rows = sg_min(tile_length, length - first);
            sg_formula_apply(plan->load,
                             (sg_block[]){held, sg_block_at(from, sg_dtype_size(x->dtype), first, 0)}, rows,
                             bundle.width);
            add_down(call->task->simd, sg_dtype_is_float(x->dtype), tile, rows, bundle.width, carry);
            sg_formula_apply(plan->store,
                             (sg_block[]){sg_block_at(to, sg_dtype_size(y->dtype), first, 0), held}, rows,
                             bundle.width);
        }
    }
}

static sg_error *build_scan(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(scan_plan, plan);
    const sg_view *x = task->in, *y = task->out;
    sg_lines_create((const sg_view *[]){x, y}, 2, SG_AXIS(task->node->attrs.along.axis), &plan->lines);
    sg_lines_set_width(&plan->lines, sg_lines_spacing(&plan->lines) == 1 ? MOST_LINES : SEPARATE_LINES);
    plan->load = sg_formula_conversion(planner->target.arena, task->simd, sg_total_dtype(x->dtype), x->dtype);
    plan->store =
        sg_formula_conversion(planner->target.arena, task->simd, y->dtype, sg_total_dtype(x->dtype));
    if (!plan->load || !plan->store) return sg_out_of_memory();
    sg_cpu_share(planner, task, scan_bundles, plan->lines.bundle_count);
    return NULL;
}

const sg_cpu_kernel sg_cpu_scan = {"scan", sg_cpu_offer_by_size, build_scan};
