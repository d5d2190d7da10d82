#include "codegen/cpu/onednn/tiles.h"

#include <string.h>

#include "codegen/cpu/onednn/epilogue.h"

/* oneDNN's generated code keeps byte offsets in 32 bits. */
static const int64_t most_elements = INT32_MAX / sizeof(float);
/* oneDNN does not tell the size of a primitive and its code. This is about a matrix product's. */
static const size_t primitive_bytes = 384 << 10;

/* Each shape of tile has code of its own, which takes a millisecond or more to make. */
enum { MOST_KERNELS = 24 };

typedef struct tile_kernel {
    sg_band_shape shape;
    int64_t columns;
    dnnl_primitive_t product, reorders[SG_ONEDNN_MAX_REORDERS];
} tile_kernel;

typedef struct tiles_plan {
    const sg_onednn_layer *layer;
    int64_t columns, blocks;
    int kernel_count;
    tile_kernel kernels[MOST_KERNELS];
    bool repacks;
    const void *packed; /* NULL unless the weights are constant */
    sg_onednn_blocks weights;
    sg_tile_epilogue epilogue;
    sg_cpu_space sums, scratch, repacked[SG_ONEDNN_MAX_REORDERS];
} tiles_plan;

static int64_t columns_of(const tiles_plan *plan, int64_t block) {
    return sg_min(plan->layer->block_columns, plan->columns - block * plan->layer->block_columns);
}

static const tile_kernel *find_kernel(const tiles_plan *plan, const sg_band_shape *shape, int64_t columns) {
    for (const tile_kernel *k = plan->kernels; k < plan->kernels + plan->kernel_count; k++)
        if (k->columns == columns && memcmp(&k->shape, shape, sizeof *shape) == 0) return k;
    return NULL;
}

/* ---- Running ---- */

typedef struct job {
    const sg_cpu_call *call;
    atomic_int *failure;
} job;

/* What a thread's scratch memory holds in repacked form. */
typedef struct repacked {
    const tile_kernel *kernel;
    const char *weights;
} repacked;

static dnnl_status_t run_tile(const sg_cpu_call *call, int64_t item, int thread, repacked *latest) {
    const tiles_plan *plan = call->task->plan;
    const sg_onednn_layer *layer = plan->layer;
    /* Neighbouring tiles share their source, or else the weights that had to be rearranged. */
    int64_t block = plan->repacks ? item / layer->bands : item % plan->blocks;
    sg_onednn_band band = layer->band_at(layer, plan->repacks ? item % layer->bands : item / plan->blocks);
    const tile_kernel *kernel = find_kernel(plan, &band.shape, columns_of(plan, block));
    const char *weights = (plan->packed ? plan->packed : call->in[1]);
    weights += sg_onednn_block_at(plan->weights, band.matrix, block);
    bool is_repacked = latest->kernel == kernel && latest->weights == weights;
    *latest = (repacked){kernel, weights};

    char *scratch = sg_cpu_space_at(call, plan->scratch, thread);
    float *sums = (float *)sg_cpu_space_at(call, plan->sums, thread);
    dnnl_status_t status = dnnl_success;
    for (int i = 0; i < SG_ONEDNN_MAX_REORDERS && kernel->reorders[i]; i++) {
        char *to = sg_cpu_space_at(call, plan->repacked[i], thread);
        if (!is_repacked && status == dnnl_success)
            status =
                sg_onednn_execute(kernel->reorders[i], (sg_onednn_arguments){weights, NULL, to, scratch});
        weights = to;
    }
    if (status != dnnl_success) return status;
    const char *source = call->in[0] + band.source * sg_view_element_size(call->task->in);
    sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
    status = sg_onednn_execute(kernel->product, (sg_onednn_arguments){source, weights, sums, scratch});
    sg_set_float_mode(before);
    sg_tile_place place = {band.position, band.positions, block * layer->block_columns, kernel->columns};
    if (status == dnnl_success) sg_tile_epilogue_apply(call, &plan->epilogue, place, sums);
    return status;
}

static void run_range(const void *context, sg_item_range range) {
    const job *j = context;
    sg_openmp_limits limits = sg_onednn_enter();
    repacked latest = {0};
    dnnl_status_t status = dnnl_success;
    for (int64_t item = range.begin; status == dnnl_success && item < range.end; item++)
        status = run_tile(j->call, item, range.thread, &latest);
    sg_onednn_leave(limits);
    if (status != dnnl_success) *j->failure = status;
}

static sg_error *run_tiles(const sg_cpu_call *call) {
    atomic_int failure = dnnl_success;
    sg_parallel_stealing(call->run, sg_cpu_workload(call->task), 1, run_range, &(job){call, &failure});
    return sg_onednn_error(failure);
}

/* ---- Planning ---- */

bool sg_onednn_suits(const sg_cpu_planner *planner, const sg_node *node) {
    for (int i = 0; i <= node->input_count; i++) {
        sg_value value = i < node->input_count ? node->inputs[i] : node->first_output;
        int64_t count = value == SG_NO_VALUE ? 1 : sg_shape_count(sg_cpu_shape(planner, value));
        if (count == 0 || count > most_elements) return false;
    }
    return sg_cpu_works_in_float32(planner, node);
}

int64_t sg_onednn_block_columns(int64_t columns, int64_t depth) {
    /* Each call costs two microseconds, which a block should repay even with one row. */
    enum { LEAST_WEIGHTS = 1 << 16, MULTIPLE = 64, MOST_COLUMNS = 256 };
    return sg_min(sg_round_up(sg_ceil_div(LEAST_WEIGHTS, depth), MULTIPLE), sg_min(columns, MOST_COLUMNS));
}

int64_t sg_onednn_band_positions(const sg_cpu_task *task, int64_t positions, int64_t columns,
                                 int64_t block_columns, int64_t depth) {
    enum { CACHED_SUMS = 64 << 10, MOST_PRODUCTS = 1 << 28, LEAST_POSITIONS = 48, TILES_PER_THREAD = 2 };
    int64_t most = sg_min(CACHED_SUMS, MOST_PRODUCTS / depth) / block_columns;
    int64_t tiles = task->threads > 1 ? TILES_PER_THREAD * task->threads : 1;
    int64_t bands = sg_ceil_div(tiles, sg_ceil_div(columns, block_columns));
    return sg_max(sg_min(most, sg_ceil_div(positions, bands)), LEAST_POSITIONS);
}

/* What lasts only while the task is made. The first failure sticks. */
typedef struct planning {
    tiles_plan *plan;
    dnnl_status_t status;
    dnnl_primitive_attr_t attributes;
    sg_onednn_weights weights;
} planning;

/* NULL, with the status set, unless oneDNN has better than reference code. Without a layout for the weights,
 * it picks one. */
static dnnl_primitive_desc_t describe(const planning *p, const sg_band_shape *shape, int64_t columns,
                                      const_dnnl_memory_desc_t weights, dnnl_status_t *status) {
    const sg_onednn_layer *layer = p->plan->layer;
    sg_view block = layer->block(layer, columns);
    block.dtype = layer->factors;
    dnnl_memory_desc_t any = weights ? NULL : sg_onednn_layout(&block, true);
    dnnl_primitive_desc_t descriptor = NULL;
    *status = layer->describe(layer, shape, columns, weights ? weights : any, p->attributes, &descriptor);
    sg_dnnl.memory_desc_destroy(any);
    if (*status != dnnl_success) return NULL;
    if (!strstr(sg_onednn_name(descriptor), "ref") && !strstr(sg_onednn_name(descriptor), "simple"))
        return descriptor;
    sg_dnnl.primitive_desc_destroy(descriptor);
    *status = dnnl_unimplemented;
    return NULL;
}

static const_dnnl_memory_desc_t weights_of(const_dnnl_primitive_desc_t descriptor) {
    return sg_dnnl.primitive_desc_query_md(descriptor, dnnl_query_weights_md, 0);
}

static void find_layouts(planning *p, bool last) {
    const sg_onednn_layer *layer = p->plan->layer;
    int64_t columns = columns_of(p->plan, last ? p->plan->blocks - 1 : 0);
    sg_view block = layer->block(layer, columns);
    p->weights.dense[last] = sg_onednn_layout(&block, false);
    if (!p->weights.dense[last]) p->status = dnnl_unimplemented;
    if (p->status != dnnl_success || layer->constant == SG_NO_VALUE) return;
    dnnl_primitive_desc_t usual = describe(p, NULL, columns, NULL, &p->status);
    if (usual) p->status = sg_dnnl.memory_desc_clone(&p->weights.stored[last], weights_of(usual));
    sg_dnnl.primitive_desc_destroy(usual);
}

/* Some code takes a layout that it would not have picked. */
static dnnl_primitive_desc_t prefer_stored(const planning *p, const tile_kernel *kernel,
                                           dnnl_primitive_desc_t choice, const_dnnl_memory_desc_t stored) {
    if (sg_dnnl.memory_desc_equal(stored, weights_of(choice))) return choice;
    dnnl_status_t ignored;
    dnnl_primitive_desc_t other = describe(p, &kernel->shape, kernel->columns, stored, &ignored);
    bool same_code = other && strcmp(sg_onednn_name(other), sg_onednn_name(choice)) == 0;
    sg_dnnl.primitive_desc_destroy(same_code ? choice : other);
    return same_code ? other : choice;
}

static void add_kernel(planning *p, const sg_band_shape *shape, bool last) {
    tiles_plan *plan = p->plan;
    int64_t columns = columns_of(plan, last ? plan->blocks - 1 : 0);
    if (p->status != dnnl_success || find_kernel(plan, shape, columns)) return;
    if (plan->kernel_count == MOST_KERNELS) {
        p->status = dnnl_unimplemented;
        return;
    }
    tile_kernel *kernel = &plan->kernels[plan->kernel_count++];
    *kernel = (tile_kernel){*shape, columns};
    const_dnnl_memory_desc_t stored = p->weights.stored[last];
    dnnl_primitive_desc_t choice =
        describe(p, shape, columns, stored ? NULL : p->weights.dense[last], &p->status);
    if (!choice) return;
    if (stored) {
        choice = prefer_stored(p, kernel, choice, stored);
        sg_view block = plan->layer->block(plan->layer, columns);
        block.dtype = plan->layer->factors;
        p->status = sg_onednn_repacking(stored, weights_of(choice), block, p->attributes, kernel->reorders);
        plan->repacks |= kernel->reorders[0] != NULL;
    }
    if (p->status == dnnl_success) p->status = sg_dnnl.primitive_create(&kernel->product, choice);
    sg_dnnl.primitive_desc_destroy(choice);
}

static void release(void *context) {
    const tiles_plan *plan = context;
    for (const tile_kernel *k = plan->kernels; k < plan->kernels + plan->kernel_count; k++) {
        sg_dnnl.primitive_destroy(k->product);
        for (int i = 0; i < SG_ONEDNN_MAX_REORDERS; i++) sg_dnnl.primitive_destroy(k->reorders[i]);
    }
}

static void reserve_spaces(sg_cpu_task *task, tiles_plan *plan) {
    int64_t sums = 0, scratch = 0, weights[SG_ONEDNN_MAX_REORDERS] = {0};
    for (const tile_kernel *k = plan->kernels; k < plan->kernels + plan->kernel_count; k++) {
        sums = sg_max(sums, sg_onednn_argument_bytes(k->product, DNNL_ARG_DST));
        scratch = sg_max(scratch, sg_onednn_argument_bytes(k->product, DNNL_ARG_SCRATCHPAD));
        for (int i = 0; i < SG_ONEDNN_MAX_REORDERS && k->reorders[i]; i++) {
            weights[i] = sg_max(weights[i], sg_onednn_argument_bytes(k->reorders[i], DNNL_ARG_DST));
            scratch = sg_max(scratch, sg_onednn_argument_bytes(k->reorders[i], DNNL_ARG_SCRATCHPAD));
        }
    }
    plan->sums = sg_cpu_reserve(task, task->threads, sums, 1);
    plan->scratch = sg_cpu_reserve(task, task->threads, scratch, 1);
    for (int i = 0; i < SG_ONEDNN_MAX_REORDERS; i++)
        plan->repacked[i] = sg_cpu_reserve(task, task->threads, weights[i], 1);
}

static sg_error *complete_task(const sg_cpu_planner *planner, sg_cpu_task *task, const planning *p) {
    tiles_plan *plan = p->plan;
    const sg_onednn_layer *layer = plan->layer;
    const_dnnl_primitive_desc_t first = NULL;
    sg_dnnl.primitive_get_primitive_desc(plan->kernels->product, &first);
    task->implementation =
        sg_arena_format(planner->target.arena, "oneDNN %s%s%s", sg_onednn_name(first),
                        layer->factors == SG_BFLOAT16 ? " in bf16" : "", plan->repacks ? ", repacking" : "");
    task->release = release;
    if (!task->implementation) return sg_out_of_memory();
    task->outside_bytes = primitive_bytes * (size_t)plan->kernel_count;
    task->item_count = layer->bands * plan->blocks;
    task->run = run_tiles;
    task->flushes = false; /* each tile does, for its product alone */
    reserve_spaces(task, plan);
    SG_TRY(sg_tile_epilogue_create(planner, task, layer->column_axis, &plan->epilogue));
    if (layer->constant == SG_NO_VALUE) return NULL;
    task->packed = 1U << 1;
    return sg_onednn_hold(planner, task, &p->weights, &plan->packed, &plan->weights);
}

sg_error *sg_onednn_take(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_onednn_layer *layer) {
    if (!sg_onednn_is_available()) return NULL;
    SG_CPU_PLAN(tiles_plan, plan);
    *plan = (tiles_plan){layer, task->out->shape.dim[layer->column_axis], .weights = layer->weights};
    plan->blocks = sg_ceil_div(plan->columns, layer->block_columns);
    planning p = {plan, .weights = {layer->constant, layer->matrices, plan->blocks, layer->weights}};
    sg_openmp_limits limits = sg_onednn_enter();
    p.status = sg_onednn_attributes(&p.attributes);
    find_layouts(&p, false);
    find_layouts(&p, true);
    for (int64_t i = 0; p.status == dnnl_success && i < layer->bands; i++) {
        sg_onednn_band band = layer->band_at(layer, i);
        add_kernel(&p, &band.shape, false);
        add_kernel(&p, &band.shape, true);
    }
    /* Any other failure means that oneDNN cannot describe the step. */
    sg_error *error = p.status == dnnl_out_of_memory ? sg_out_of_memory() : NULL;
    if (p.status == dnnl_success)
        error = complete_task(planner, task, &p);
    else
        release(plan);
    for (int i = 0; i < 2; i++) {
        sg_dnnl.memory_desc_destroy(p.weights.dense[i]);
        sg_dnnl.memory_desc_destroy(p.weights.stored[i]);
    }
    sg_dnnl.primitive_attr_destroy(p.attributes);
    sg_onednn_leave(limits);
    return error;
}
