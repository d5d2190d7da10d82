/* A float32 product whose weights stay in 4, 8 or 16 bits. With few rows, as in decoding, its time is that of
 * reading them. */
#include <math.h>

#include "codegen/cpu/kernels/narrow/layer.h"
#include "codegen/cpu/kernels/narrow/narrow.h"
#include "codegen/cpu/kernels/narrow/widening.h"

enum { BLOCK_ROWS = 22 * SG_TILE_ROWS };
static const double cycles_per_weight = 0.12;

typedef struct weight_only_plan {
    const sg_narrow_loops *loops;
    sg_weight_only_product product; /* without its addresses */
    sg_block_epilogue epilogue;
    int64_t n, width, panels, panel_bytes, blocks, block_rows;
    const char *weights;
    const float *zeros, *scales;
    sg_cpu_space results, expanded;
} weight_only_plan;

static void pack_weights(const void *context, const void *dense, void *packed) {
    const weight_only_plan plan = *(const weight_only_plan *)context;
    for (int64_t column = 0; column < plan.n; column += plan.width) {
        uint8_t *panel = (uint8_t *)packed + column / plan.width * plan.panel_bytes;
        int64_t count = sg_min(plan.width, plan.n - column);
        for (int64_t k = 0; k < plan.product.k; k++) {
            int64_t first = k * plan.n + column;
            const uint8_t *codes = (const uint8_t *)dense + first;
            if (plan.product.format <= SG_WEIGHTS_UINT8)
                for (int64_t j = 0; j < count; j++) panel[k * plan.width + j] = codes[j];
            else if (plan.product.format == SG_WEIGHTS_NIBBLES)
                for (int64_t j = 0; j < count; j++)
                    panel[k / 2 * plan.width + j] |= (uint8_t)(codes[j] << k % 2 * 4);
            else
                for (int64_t j = 0; j < count; j++)
                    ((uint16_t *)panel)[k * plan.width + j] = ((const uint16_t *)dense)[first + j];
        }
    }
}

/* Each panel's blocks lie together. */
static sg_error *pack_parameters(const void *context, const float *dense, void *packed) {
    const weight_only_plan *plan = context;
    float *to = packed;
    for (int64_t first = 0; first < plan->n; first += plan->width)
        for (int64_t block = 0; block < plan->blocks; block++)
            for (int64_t j = first; j < first + plan->width; j++)
                *to++ = j < plan->n ? dense[block * plan->n + j] : 0;
    return NULL;
}

static sg_error *hold_parameters(const sg_cpu_planner *planner, sg_cpu_task *task, int input,
                                 const float **packed) {
    const weight_only_plan *plan = task->plan;
    sg_hash key = sg_hash_int(sg_hash_string((sg_hash){0}, "parameters by panel"), plan->width);
    sg_cpu_packing packing = {key, (size_t)(plan->panels * plan->blocks * plan->width) * sizeof(float),
                              pack_parameters, plan};
    task->packed |= 1U << input;
    return sg_cpu_hold(planner, task, task->node->inputs[input], &packing, (const void **)packed);
}

static void multiply_panels(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const weight_only_plan *plan = call->task->plan;
    sg_weight_only_product product = plan->product;
    product.y = (float *)sg_cpu_space_at(call, plan->results, range.thread);
    product.expanded = (float *)sg_cpu_space_at(call, plan->expanded, range.thread);
    for (int64_t item = range.begin; item < range.end; item++) {
        int64_t row = item / plan->panels * plan->block_rows, panel = item % plan->panels,
                column = panel * plan->width;
        product.m = sg_min(plan->block_rows, plan->product.m - row);
        product.x = sg_cpu_floats(call, SG_NARROW_X) + row * product.x_row;
        product.panel = plan->weights + panel * plan->panel_bytes;
        product.zeros = plan->zeros + column * plan->blocks;
        product.scales = plan->scales + column * plan->blocks;
        plan->loops->multiply_weight_only(&product);
        sg_finish_block(
            call, &plan->epilogue,
            &(sg_sums){(int32_t *)product.y, plan->width, product.m, sg_min(plan->width, plan->n - column)},
            row, column);
    }
}

static sg_error *run_weight_only(const sg_cpu_call *call) {
    sg_run_items(call, multiply_panels);
    return NULL;
}

static sg_cpu_offer offer_weight_only(const sg_cpu_planner *planner, const sg_node *node) {
    double cycles = fmax(sg_cpu_cycles_at(planner, node, 2 * (double)planner->narrow->lanes),
                         cycles_per_weight * sg_cpu_elements(planner, node->inputs[SG_NARROW_W]));
    return (sg_cpu_offer){true, cycles, SG_LAYOUT_UNIT_LAST, SG_LAYOUT_UNIT_LAST};
}

static sg_error *build_weight_only(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(weight_only_plan, plan);
    sg_view *x = task->in;
    if (x->dtype != SG_FLOAT32 || x->stride[1] != 1) sg_cpu_restage_dense(x, SG_FLOAT32, NULL);
    sg_dtype dtype = task->in[SG_NARROW_W].dtype;
    sg_weight_format format = dtype == SG_FLOAT16                 ? SG_WEIGHTS_FLOAT16
                              : dtype == SG_BFLOAT16              ? SG_WEIGHTS_BFLOAT16
                              : task->node->attrs.dequant.nibbles ? SG_WEIGHTS_NIBBLES
                              : dtype == SG_INT8                  ? SG_WEIGHTS_INT8
                                                                  : SG_WEIGHTS_UINT8;
    int64_t m = x->shape.dim[0], k = x->shape.dim[1], n = task->out->shape.dim[1],
            width = SG_BLOCK_VECTORS * planner->narrow->lanes;
    int64_t blocks = task->in[SG_NARROW_W_SCALE].shape.dim[0];
    if (k / blocks % 2) return sg_fail(SG_ERR_INTERNAL, "a block of weights has an odd number of rows");
    *plan = (weight_only_plan){
        planner->narrow,
        {m, k, k / blocks, .x_row = x->stride[0], .format = format},
        .n = n,
        .width = width,
        .panels = sg_ceil_div(n, width),
        .panel_bytes = k * width * (int64_t)sg_dtype_size(dtype) / (format == SG_WEIGHTS_NIBBLES ? 2 : 1),
        .blocks = blocks,
        .block_rows = sg_ceil_div(sg_ceil_div(m, sg_ceil_div(m, BLOCK_ROWS)), SG_TILE_ROWS) * SG_TILE_ROWS};
    SG_TRY(sg_plan_block_epilogue(planner, task, &plan->epilogue));
    task->threads = sg_threads_for(planner->target.threads, task->cycles);
    task->item_count = sg_ceil_div(m, plan->block_rows) * plan->panels;
    plan->results = sg_cpu_reserve_private(task, plan->block_rows * width, sizeof(float));
    plan->expanded = sg_cpu_reserve_private(task, SG_EXPANDED_ROWS * width, sizeof(float));
    task->implementation = sg_arena_format(planner->target.arena, "dense, %s", sg_weight_format_name(format));
    if (!task->implementation) return sg_out_of_memory();
    task->run = run_weight_only;
    SG_TRY(hold_parameters(planner, task, SG_NARROW_W_ZERO, &plan->zeros));
    SG_TRY(hold_parameters(planner, task, SG_NARROW_W_SCALE, &plan->scales));
    return sg_hold_int_weights(planner, task, task->implementation, plan->panels * plan->panel_bytes,
                               pack_weights, plan, (const void **)&plan->weights);
}

const sg_cpu_kernel sg_cpu_weight_only = {"dense, narrow weights", offer_weight_only, build_weight_only};
