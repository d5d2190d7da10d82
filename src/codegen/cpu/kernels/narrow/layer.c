#include "codegen/cpu/kernels/narrow/layer.h"

#include <string.h>

typedef struct filler {
    void (*fill)(const void *plan, const void *dense, void *packed);
    const void *plan;
    size_t bytes;
} filler;

static sg_error *clear_and_fill(const void *context, const void *dense, void *packed) {
    const filler *f = context;
    memset(packed, 0, f->bytes);
    f->fill(f->plan, dense, packed);
    return NULL;
}

sg_error *sg_hold_int_weights(const sg_cpu_planner *planner, sg_cpu_task *task, const char *name,
                              int64_t bytes, void (*fill)(const void *plan, const void *dense, void *packed),
                              const void *plan, const void **packed) {
    const sg_node *node = task->node;
    sg_hash key = sg_hash_string(sg_hash_string((sg_hash){0}, name), planner->narrow->name);
    key = sg_hash_int(key, node->prim == SG_PRIM_INT_CONV ? node->attrs.conv.groups : 0);
    filler f = {fill, plan, (size_t)bytes};
    task->packed |= 1U << SG_NARROW_W;
    return sg_cpu_hold(
        planner, task, node->inputs[SG_NARROW_W],
        &(sg_cpu_packing){sg_hash_int(key, bytes), f.bytes, .context = &f, .fill_narrow = clear_and_fill},
        packed);
}

/* For each output the sum of its weights, and then for each the sum of the positive ones. */
static void sum_weights(const void *plan, const void *dense, void *packed) {
    const sg_int_layer *layer = plan;
    int64_t outputs = layer->groups * layer->outputs, terms = layer->inputs * layer->taps;
    bool by_output = layer->output_stride == terms && layer->input_stride == layer->taps;
    for (int64_t line = 0; line < (by_output ? outputs : terms); line++) {
        int32_t *all = (int32_t *)packed + (by_output ? line : 0);
        int64_t count = by_output ? terms : outputs;
        layer->loops->add_weights(all, all + outputs, (const uint8_t *)dense + line * count, count, by_output,
                                  layer->w_flip);
    }
}

static sg_error *read_weights(const sg_cpu_planner *planner, sg_cpu_task *task, sg_int_layer *layer) {
    int64_t outputs = layer->groups * layer->outputs, step = 0;
    const int32_t *held = NULL;
    const uint8_t *zeros = NULL;
    SG_TRY(sg_hold_int_weights(planner, task, "sums of weights", 2 * outputs * (int64_t)sizeof *held,
                               sum_weights, layer, (const void **)&held));
    SG_TRY(sg_hold_by_column(planner, task, SG_NARROW_W_ZERO, task->node->prim == SG_PRIM_INT_MATMUL,
                             (const void **)&zeros, &step));
    if (!zeros) return sg_fail(SG_ERR_INTERNAL, "the weights' zero points are not constant");
    task->packed |= 1U << SG_NARROW_W_ZERO;
    int32_t *w_zeros = SG_NEW(planner->target.arena, int32_t, outputs + SG_NARROW_SLACK),
            *sums = SG_NEW(planner->target.arena, int32_t, outputs + SG_NARROW_SLACK);
    if (!w_zeros || !sums) return sg_out_of_memory();
    for (int64_t j = 0; j < outputs; j++) {
        int64_t all = held[j], positive = held[outputs + j];
        w_zeros[j] = (zeros[j * step] ^ layer->w_flip ^ 0x80) - 0x80;
        sums[j] = (int32_t)(all - w_zeros[j] * layer->inputs * layer->taps);
        layer->largest_sum = sg_max(layer->largest_sum, sg_max(positive, positive - all));
        if (w_zeros[j]) layer->w_zeros = w_zeros;
    }
    layer->weight_sums = sums;
    return NULL;
}

sg_error *sg_int_layer_create(const sg_cpu_planner *planner, sg_cpu_task *task, sg_int_layer *layer) {
    const sg_view *x = task->in, *w = &task->in[SG_NARROW_W];
    bool is_conv = task->node->prim == SG_PRIM_INT_CONV;
    int64_t groups = is_conv ? task->node->attrs.conv.groups : 1,
            taps = sg_shape_product(&w->shape, 2, w->shape.rank);
    *layer = (sg_int_layer){planner->narrow,
                            x->shape.dim[0],
                            groups,
                            x->shape.dim[1] / groups,
                            task->out->shape.dim[1] / groups,
                            .taps = taps,
                            .output_stride = is_conv ? w->shape.dim[1] * taps : 1,
                            .input_stride = is_conv ? taps : w->shape.dim[1],
                            .x_flip = x->dtype == SG_INT8 ? 0x80 : 0,
                            .w_flip = w->dtype == SG_UINT8 ? 0x80 : 0,
                            .has_row_zeros =
                                !is_conv && x->shape.dim[0] > 1 && task->in[SG_NARROW_X_ZERO].stride[0] != 0};
    sg_window_axes(is_conv ? &task->node->attrs.conv.window : &(sg_window){0}, x, task->out, layer->axes);
    SG_TRY(read_weights(planner, task, layer));
    return sg_plan_block_epilogue(planner, task, &layer->epilogue);
}

sg_first_sums sg_int_first_sums(const sg_cpu_call *call, const sg_int_layer *layer, int64_t column) {
    const int32_t *offsets = layer->epilogue.start.offsets;
    int32_t zero = layer->has_row_zeros ? 0 : sg_int_x_zero(call, layer, 0);
    return (sg_first_sums){offsets ? offsets + column : NULL, zero ? layer->weight_sums + column : NULL,
                           zero};
}

void sg_subtract_row_zeros(const sg_cpu_call *call, const sg_int_layer *layer, const sg_sums *sums,
                           int64_t row, int64_t column, int32_t *room) {
    if (!layer->has_row_zeros) return;
    for (int64_t i = 0; i < sums->m; i++) room[i] = sg_int_x_zero(call, layer, row + i);
    layer->loops->subtract_products(sums, room, layer->weight_sums + column);
}

sg_panel_place sg_place_in_panels(const sg_narrow_loops *loops, int64_t width, int64_t steps,
                                  int64_t column) {
    int64_t start = column - column % loops->panel_width;
    return (sg_panel_place){
        start * steps + column - start,
        sg_min(loops->panel_width, sg_ceil_div(width - start, loops->lanes) * loops->lanes)};
}

typedef struct even_job {
    sg_cpu_call call;
    sg_range_body *body;
} even_job;

static void run_share(const void *context, int64_t begin, int64_t end, int thread) {
    const even_job *job = context;
    job->body(&job->call, (sg_item_range){begin, end, thread});
}

/* In a short step, work stealing costs more in cache misses than it can gain. */
void sg_run_items(const sg_cpu_call *call, sg_range_body *body) {
    const double most_unstolen_cycles = 1e6;
    if (call->task->cycles <= most_unstolen_cycles)
        sg_parallel(call->run, sg_cpu_workload(call->task), run_share, &(even_job){*call, body});
    else
        sg_parallel_stealing(call->run, sg_cpu_workload(call->task), 1, body, call);
}
