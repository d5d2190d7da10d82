/* Reductions, pooling over whole images, and the positions of extremes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/cpu/kernels/axes/lines.h"

enum { MAX_WIDTH = 256, SHORT_LINE = 32, SMALL_TILE = 128, LEAST_PART_TILES = 4 };

typedef struct reduce_plan {
    sg_reduction kind;
    double divisor; /* of a mean; otherwise 0 */
    sg_lines lines;
    sg_view along;     /* the input's reduced axes, simplified */
    bool across_lines; /* the vector loops run across the bundle rather than along each line */
    int64_t tile_length, tile_count;
    int parts; /* each line may be cut into parts, one for each thread */
    sg_cpu_space partial;
    sg_tile_reader reader;
    const sg_formula *store;
    const sg_simd_numeric *loops, *total_loops;
    sg_number start;
} reduce_plan;

static sg_number start_of(sg_reduction kind, sg_dtype dtype, bool empty) {
    if (kind == SG_REDUCE_SUM || kind == SG_REDUCE_PRODUCT)
        return sg_number_from_double(kind == SG_REDUCE_PRODUCT, dtype);
    if (sg_dtype_is_float(dtype) && !empty) return (sg_number){kind == SG_REDUCE_MAX ? -INFINITY : INFINITY};
    return kind == SG_REDUCE_MAX ? sg_dtype_lowest(dtype) : sg_dtype_highest(dtype);
}

static void fold_tiles(const sg_cpu_call *call, const sg_bundle *bundle, int64_t begin, int64_t end,
                       sg_number *totals) {
    const reduce_plan *plan = call->task->plan;
    sg_reduction kind = plan->kind;
    const sg_view *along = &plan->along;
    int last = along->shape.rank - 1;
    int64_t length = along->shape.dim[last], step = along->stride[last], spacing = bundle->spacing[0];
    int64_t per_run = sg_ceil_div(length, plan->tile_length);
    sg_number buffer[SG_TILE_ELEMENTS];
    for (int64_t i = 0; i < bundle->width; i++) totals[i] = plan->start;
    for (int64_t tile = begin; tile < end && !sg_cpu_stops_at(call, tile, SG_POLLED_TILES); tile++) {
        int64_t first = tile % per_run * plan->tile_length, count = sg_min(plan->tile_length, length - first);
        int64_t place = along->offset + sg_view_place(along, last, tile / per_run) + first * step;
        char *x = bundle->first[0] + place * sg_view_element_size(along);
        if (plan->across_lines) {
            sg_rows rows =
                sg_tile_read(&plan->reader, (sg_block){x, step, spacing}, count, bundle->width, buffer);
            plan->loops->fold_columns(kind, totals, rows.data, count, rows.stride, bundle->width);
        } else {
            sg_rows rows =
                sg_tile_read(&plan->reader, (sg_block){x, spacing, step}, bundle->width, count, buffer);
            plan->loops->fold_rows(kind, totals, rows.data, bundle->width, rows.stride, count);
        }
    }
}

static sg_bundle bundle_of(const sg_cpu_call *call, int64_t index) {
    const reduce_plan *plan = call->task->plan;
    return sg_lines_bundle(&plan->lines, index, (char *[]){call->in[0], call->out[0]}, 2);
}

static void store_totals(const reduce_plan *plan, const sg_bundle *bundle, void *totals) {
    sg_block blocks[] = {{bundle->first[1], 0, bundle->spacing[1]}, {totals, 0, 1}};
    sg_formula_apply(plan->store, blocks, 1, bundle->width);
}

static void finish_totals(const reduce_plan *plan, const sg_bundle *bundle, sg_number *totals) {
    for (int64_t i = 0; plan->divisor > 0 && i < bundle->width; i++) totals[i].real /= plan->divisor;
    store_totals(plan, bundle, totals);
}

static void reduce_bundles(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const reduce_plan *plan = call->task->plan;
    sg_number totals[MAX_WIDTH];
    for (int64_t i = begin; i < end; i++) {
        sg_bundle bundle = bundle_of(call, i);
        fold_tiles(call, &bundle, 0, plan->tile_count, totals);
        finish_totals(plan, &bundle, totals);
    }
}

static sg_number *partial_totals(const sg_cpu_call *call, int64_t bundle, int64_t part) {
    const reduce_plan *plan = call->task->plan;
    return (sg_number *)sg_cpu_space_at(call, plan->partial, 0) +
           (bundle * plan->parts + part) * plan->lines.width;
}

static void reduce_parts(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const reduce_plan *plan = call->task->plan;
    sg_number totals[MAX_WIDTH];
    for (int64_t i = begin; i < end; i++) {
        int64_t index = i % plan->lines.bundle_count, part = i / plan->lines.bundle_count;
        sg_bundle bundle = bundle_of(call, index);
        fold_tiles(call, &bundle, plan->tile_count * part / plan->parts,
                   plan->tile_count * (part + 1) / plan->parts, totals);
        memcpy(partial_totals(call, index, part), totals, (size_t)bundle.width * sizeof *totals);
    }
}

static sg_error *run_in_parts(const sg_cpu_call *call) {
    const reduce_plan *plan = call->task->plan;
    sg_workload parts = {call->task->threads, plan->lines.bundle_count * plan->parts, call->task->cycles};
    sg_parallel(call->run, parts, reduce_parts, call);
    for (int64_t i = 0; i < plan->lines.bundle_count; i++) {
        sg_bundle bundle = bundle_of(call, i);
        sg_number *totals = partial_totals(call, i, 0);
        plan->total_loops->fold_columns(plan->kind, totals, partial_totals(call, i, 1), plan->parts - 1,
                                        plan->lines.width, bundle.width);
        finish_totals(plan, &bundle, totals);
    }
    return NULL;
}

/* Cuts the input into bundles and tiles, and finds the loops for its dtype. */
static sg_error *plan_tiles(const sg_cpu_planner *planner, sg_cpu_task *task, sg_axes axes, sg_dtype totals) {
    SG_CPU_PLAN(reduce_plan, plan);
    const sg_view *x = task->in;
    sg_lines_create((const sg_view *[]){x, task->out}, 2, axes, &plan->lines);
    plan->along = *x;
    plan->along.offset = 0;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!(axes & SG_AXIS(axis))) plan->along.shape.dim[axis] = 1;
    sg_views_simplify(&plan->along, 1);

    int last = plan->along.shape.rank - 1;
    const int64_t *sizes = plan->along.shape.dim;
    sg_lines_set_width(&plan->lines, MAX_WIDTH);
    /* As with groups of a few channels that lie last: tiles would be tiny, so they follow the pixels. */
    bool swaps = last > 0 && sizes[last] < SHORT_LINE && sizes[last - 1] >= SHORT_LINE &&
                 sizes[last] * plan->lines.width < SMALL_TILE;
    if (swaps) sg_view_swap_axes(&plan->along, last - 1, last);
    int64_t length = sizes[last], spacing = sg_lines_spacing(&plan->lines);
    plan->across_lines =
        !swaps && spacing > 0 && (length < SHORT_LINE || spacing < llabs(plan->along.stride[last]));
    /* A tile that is read in place need not fit the buffer. */
    bool in_place =
        !plan->across_lines && plan->along.stride[last] == 1 && x->dtype == sg_working_dtype(x->dtype);
    int64_t tile = in_place && length <= SG_TILE_ELEMENTS ? 8 * SG_TILE_ELEMENTS : SG_TILE_ELEMENTS;
    sg_lines_set_width(&plan->lines, plan->across_lines ? MAX_WIDTH : tile / sg_max(length, SHORT_LINE));
    plan->tile_length = tile / plan->lines.width;
    plan->tile_count = sg_shape_product(&plan->along.shape, 0, last) * sg_ceil_div(length, plan->tile_length);

    plan->loops = task->simd->numeric[sg_lane_of(sg_working_dtype(x->dtype))];
    plan->total_loops = task->simd->numeric[sg_lane_of(totals)];
    plan->store = sg_formula_conversion(planner->target.arena, task->simd, task->out->dtype, totals);
    bool made = plan->store && sg_tile_reader_create(&planner->target, x->dtype, &plan->reader);
    return made ? NULL : sg_out_of_memory();
}

static sg_error *build_reduce(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_dtype dtype = task->in->dtype;
    const sg_prim_attrs *attrs = &task->node->attrs;
    bool pools = task->node->prim == SG_PRIM_POOL;
    const sg_shape *shape = &task->in->shape;
    sg_axes axes = pools ? SG_ALL_AXES(shape->rank) & ~SG_ALL_AXES(2) : attrs->reduce.axes;
    SG_TRY(plan_tiles(planner, task, axes, sg_total_dtype(dtype)));
    reduce_plan *plan = task->plan;
    plan->kind = !pools                            ? attrs->reduce.kind
                 : attrs->pool.kind == SG_POOL_MAX ? SG_REDUCE_MAX
                                                   : SG_REDUCE_SUM;
    if (pools && attrs->pool.kind >= SG_POOL_MEAN)
        plan->divisor = (double)sg_shape_product(shape, 2, shape->rank);
    plan->start = start_of(plan->kind, dtype, plan->tile_count == 0);
    sg_cpu_share(planner, task, reduce_bundles, plan->lines.bundle_count);
    plan->parts = sg_threads_for(planner->target.threads, task->cycles);
    /* Where lines run down an image, a thread takes the rows that it has just written. */
    const sg_shape *others = &plan->lines.across->shape;
    bool by_rows = plan->across_lines && plan->tile_count >= LEAST_PART_TILES * plan->parts &&
                   sg_shape_product(others, 0, others->rank - 1) < plan->parts;
    if (by_rows || plan->lines.bundle_count < plan->parts) {
        task->threads = plan->parts;
        task->run = run_in_parts;
        plan->partial = sg_cpu_reserve(task, 1, plan->lines.bundle_count * plan->parts * plan->lines.width,
                                       sizeof(sg_number));
    }
    return NULL;
}

static sg_cpu_offer offer_reduce(const sg_cpu_planner *planner, const sg_node *node) {
    if (node->prim == SG_PRIM_REDUCE) return sg_cpu_offer_by_size(planner, node);
    const sg_window *window = &node->attrs.pool.window;
    const sg_type *x = sg_ir_type(planner->ir, node->inputs[0]);
    bool is_whole = x->dtype == SG_FLOAT32 && sg_shape_count(&x->shape) > 0;
    for (int i = 0; i < window->rank; i++)
        is_whole &= window->size[i] == x->shape.dim[2 + i] && !window->pad_begin[i] && !window->pad_end[i];
    return (sg_cpu_offer){is_whole, planner->costs->pool_tap * sg_cpu_elements(planner, node->inputs[0])};
}

const sg_cpu_kernel sg_cpu_reduce = {"reduce", offer_reduce, build_reduce};

/* Of one long line: each tile's best, and then the best of those. */
static int64_t find_along(const sg_cpu_call *call, sg_block line) {
    const sg_cpu_task *task = call->task;
    const reduce_plan *plan = task->plan;
    sg_reduction kind = task->node->attrs.reduce.kind;
    int64_t length = plan->along.shape.dim[0], position = 0;
    int64_t size = (int64_t)sg_dtype_size(sg_cpu_working_dtype(task));
    sg_number buffer[SG_TILE_ELEMENTS], pair[2]; /* the best so far, directly followed by its challenger */
    for (int64_t first = 0; first < length; first += SG_TILE_ELEMENTS) {
        if (sg_cpu_stops_at(call, first / SG_TILE_ELEMENTS, SG_POLLED_TILES)) break;
        int64_t count = sg_min(SG_TILE_ELEMENTS, length - first);
        sg_block tile = sg_block_at(line, sg_dtype_size(plan->along.dtype), 0, first);
        const char *values = sg_tile_read(&plan->reader, tile, 1, count, buffer).data;
        int64_t at = plan->loops->find_extreme(kind, values, count);
        memcpy((char *)pair + size, values + at * size, (size_t)size);
        if (first > 0 && plan->loops->find_extreme(kind, pair, 2) == 0) continue;
        memcpy(pair, (char *)pair + size, (size_t)size);
        position = first + at;
    }
    return position;
}

static void find_across(const sg_cpu_call *call, const sg_bundle *bundle, int64_t *positions) {
    const sg_cpu_task *task = call->task;
    const reduce_plan *plan = task->plan;
    sg_block x = {bundle->first[0], plan->along.stride[0], bundle->spacing[0]};
    int64_t length = plan->along.shape.dim[0];
    sg_number buffer[SG_TILE_ELEMENTS], extremes[MAX_WIDTH];
    for (int64_t first = 0, round = 0; first < length; first += plan->tile_length) {
        if (sg_cpu_stops_at(call, round++, SG_POLLED_TILES)) return;
        int64_t count = sg_min(plan->tile_length, length - first);
        sg_block tile = sg_block_at(x, sg_dtype_size(plan->along.dtype), first, 0);
        sg_rows rows = sg_tile_read(&plan->reader, tile, count, bundle->width, buffer);
        plan->loops->track_extremes(task->node->attrs.reduce.kind, extremes, positions, rows.data, first,
                                    count, rows.stride, bundle->width);
    }
}

static void find_extremes(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sg_cpu_call *call = context;
    const reduce_plan *plan = call->task->plan;
    int64_t positions[MAX_WIDTH];
    for (int64_t i = begin; i < end; i++) {
        sg_bundle bundle = bundle_of(call, i);
        sg_block x = {bundle.first[0], bundle.spacing[0], plan->along.stride[0]};
        if (plan->across_lines)
            find_across(call, &bundle, positions);
        else
            for (int64_t line = 0; line < bundle.width; line++)
                positions[line] = find_along(call, sg_block_at(x, sg_dtype_size(plan->along.dtype), line, 0));
        store_totals(plan, &bundle, positions);
    }
}

static sg_error *build_arg_reduce(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_TRY(plan_tiles(planner, task, task->node->attrs.reduce.axes, SG_INT64));
    const reduce_plan *plan = task->plan;
    sg_cpu_share(planner, task, find_extremes, plan->lines.bundle_count);
    task->implementation = "arg-reduce";
    return NULL;
}

const sg_cpu_kernel sg_cpu_arg_reduce = {"arg reduce", sg_cpu_offer_by_size, build_arg_reduce};
