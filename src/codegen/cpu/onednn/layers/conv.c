/* Convolutions and transposed ones, on channels-last images. */
#include "codegen/cpu/onednn/layers/conv.h"

#include <string.h>

#include "codegen/cpu/onednn/onednn.h"

typedef sg_onednn_convolution convolution;

static sg_onednn_band band_at(const sg_onednn_product *product, int64_t index) {
    return sg_window_band_at(&((const convolution *)product)->bands, index);
}

static int64_t taps_of(const sg_window *window) {
    int64_t taps = 1;
    for (int i = 0; i < window->rank; i++) taps *= window->size[i];
    return taps;
}

/* oneDNN wants the outputs before the inputs even if the layer is transposed, and an axis for the groups
 * unless there is one group. Only then can there be several blocks. */
static sg_view block(const sg_onednn_product *product, int64_t columns) {
    const convolution *c = (const convolution *)product;
    const sg_window *window = c->bands.window;
    int64_t inputs = c->bands.x.dim[1] / c->groups, outputs = product->columns / c->groups,
            taps = taps_of(window);
    int first = c->groups > 1;
    sg_view view = {.dtype = sg_onednn_stored_dtype(product),
                    .shape = {first + 2 + window->rank, {c->groups}},
                    .stride = {inputs * outputs * taps}};
    view.shape.dim[first] = columns / c->groups;
    view.shape.dim[first + 1] = inputs;
    view.stride[first] = c->bands.transposed ? taps : inputs * taps;
    view.stride[first + 1] = c->bands.transposed ? outputs * taps : taps;
    for (int i = 0; i < window->rank; i++) {
        view.shape.dim[first + 2 + i] = window->size[i];
        view.stride[first + 2 + i] = taps /= window->size[i];
    }
    return view;
}

static dnnl_status_t describe(const sg_onednn_product *product, const sg_tile_request *r,
                              dnnl_primitive_desc_t *descriptor) {
    const convolution *c = (const convolution *)product;
    sg_onednn_window w;
    if (!sg_describe_window_band(&c->bands, r->shape, &w)) return dnnl_unimplemented;
    w.y.dim[1] = r->columns;
    return sg_onednn_describe_conv(product, r, &w, c->bands.transposed, descriptor);
}

static int64_t cut(sg_onednn_product *product, int64_t positions) {
    sg_window_bands *bands = &((convolution *)product)->bands;
    sg_cut_window_bands(bands, positions);
    return bands->count;
}

/* A pointwise layer sees one line of pixels, which can be cut anywhere. */
static void flatten(sg_window_bands *b) {
    static const sg_window point = {1, {1}, {1}, {1}};
    for (int i = 0; i < b->window->rank; i++)
        if (b->window->size[i] > 1 || b->window->stride[i] > 1 || b->window->pad_begin[i] ||
            b->window->pad_end[i])
            return;
    int64_t pixels = sg_shape_count(&b->y) / b->y.dim[1];
    *b = (sg_window_bands){&point, b->transposed, SG_SHAPE(1, b->x.dim[1], pixels),
                           SG_SHAPE(1, b->y.dim[1], pixels)};
}

/* With one block, oneDNN writes straight into the result. A pointwise layer of moderate size gains by that,
 * unless its pixels are too few for the threads. */
static int64_t block_columns_of(const sg_cpu_task *task, int64_t depth) {
    enum { MOST_WEIGHTS = 448 << 10, LEAST_THREAD_PIXELS = 24 };
    const sg_conv_attrs *attrs = &task->node->attrs.conv;
    int64_t columns = task->out->shape.dim[1], pixels = sg_shape_count(&task->out->shape) / columns;
    bool stays_whole = taps_of(&attrs->window) == 1 && columns * depth <= MOST_WEIGHTS &&
                       (task->threads == 1 || pixels >= LEAST_THREAD_PIXELS * task->threads);
    return attrs->groups > 1 || stays_whole ? columns : sg_onednn_block_columns(columns, depth);
}

sg_error *sg_onednn_take_conv(const sg_cpu_planner *planner, sg_cpu_task *task, convolution *c,
                              sg_dtype factors, const sg_window *window, sg_shape x,
                              sg_onednn_tiling tiling) {
    const sg_node *node = task->node;
    bool is_constant = planner->ir->values[node->inputs[1]].constant;
    int64_t columns = task->out->shape.dim[1], groups = node->attrs.conv.groups;
    int64_t depth = task->in->shape.dim[1] / groups * taps_of(window);
    *c = (convolution){{block,
                        describe,
                        factors,
                        columns,
                        block_columns_of(task, depth),
                        {is_constant ? node->inputs[1] : SG_NO_VALUE, .matrices = 1},
                        .packs_input = !is_constant},
                       {window, node->prim == SG_PRIM_DECONV, x, task->out->shape},
                       groups};
    flatten(&c->bands);
    sg_view filters = block(&c->product, columns);
    c->product.weights.blocks.block_step =
        c->product.block_columns * filters.stride[0] * sg_view_element_size(&filters);
    tiling = (sg_onednn_tiling){&c->product, .column_axis = 1, .depth = depth, .cut = cut,
                                band_at,     tiling.source,    tiling.finish};
    SG_TRY(sg_onednn_take(planner, task, tiling));
    /* With wide padding, oneDNN may decline a band and yet take the whole image. */
    if (task->implementation || c->bands.count <= c->bands.y.dim[0]) return NULL;
    tiling.least_positions = sg_shape_product(&c->bands.y, 2, c->bands.y.rank);
    return sg_onednn_take(planner, task, tiling);
}

static sg_error *build(const sg_cpu_planner *planner, sg_cpu_task *task, sg_dtype factors) {
    convolution *c = SG_NEW(planner->target.arena, convolution, 1);
    if (!c) return sg_out_of_memory();
    task->threads = sg_threads_for(planner->target.threads, task->cycles);
    sg_cpu_restage_channels_last(task->in, factors);
    if (!planner->ir->values[task->node->inputs[1]].constant)
        sg_cpu_restage_dense(&task->in[1], SG_FLOAT32, NULL);
    return sg_onednn_take_conv(planner, task, c, factors, &task->node->attrs.conv.window, task->in->shape,
                               (sg_onednn_tiling){0});
}

/* Dilation slows our kernels and not oneDNN's, whose code takes two axes and little padding. */
static double depthwise_rate(const sg_cpu_costs *costs, const sg_window *window) {
    enum { WIDEST_PADDING = 4 };
    bool is_faster = window->rank == 2 && window->dilation[1] > 1 && window->stride[1] > 1 &&
                     sg_max(window->pad_begin[1], window->pad_end[1]) <= WIDEST_PADDING;
    return is_faster ? costs->onednn_dilated_rate : costs->onednn_depthwise_rate;
}

/* oneDNN's vectors hold the outputs of one group, or in a depthwise layer the groups. */
static double cycles_of(const sg_cpu_planner *planner, const sg_node *node) {
    const sg_cpu_costs *costs = planner->costs;
    int64_t groups = node->attrs.conv.groups,
            inputs = sg_cpu_shape(planner, node->inputs[0])->dim[1] / groups,
            outputs = sg_cpu_shape(planner, node->first_output)->dim[1] / groups;
    double used = (double)outputs / (double)sg_round_up(outputs, planner->target.simd->layers->lanes);
    double rate = groups > 1 && inputs * outputs == 1 ? depthwise_rate(costs, &node->attrs.conv.window)
                                                      : costs->onednn_rate * used;
    return sg_cpu_cycles_at(planner, node, rate) + costs->onednn_call;
}

static sg_cpu_offer offer_float32(const sg_cpu_planner *planner, const sg_node *node) {
    if (!sg_onednn_takes_window(&node->attrs.conv.window) || !sg_onednn_suits(planner, node))
        return (sg_cpu_offer){0};
    return (sg_cpu_offer){true,
                          cycles_of(planner, node),
                          SG_LAYOUT_CHANNELS_LAST,
                          SG_LAYOUT_UNIT_CHANNELS,
                          .adds_in_place = true,
                          .handicap = planner->costs->onednn_step};
}

/* With fewer channels to add up, as in a first or a depthwise layer, nothing would be gained. */
enum { LEAST_BF16_CHANNELS = 8 };

static sg_cpu_offer offer_bf16(const sg_cpu_planner *planner, const sg_node *node) {
    if (!planner->bf16 || sg_cpu_shape(planner, node->inputs[1])->dim[1] < LEAST_BF16_CHANNELS ||
        !planner->ir->values[node->inputs[1]].constant)
        return (sg_cpu_offer){0};
    sg_cpu_offer offer = offer_float32(planner, node);
    offer.preferred = true;
    return offer;
}

static sg_error *build_float32(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_TRY(build(planner, task, SG_FLOAT32));
    /* Its last resort, a matrix product for each group, can take forty times as long as our kernels. */
    if (planner->kernels != SG_KERNELS_ONEDNN && task->node->attrs.conv.groups > 1 && task->implementation &&
        strstr(task->implementation, "gemm:"))
        task->implementation = NULL;
    return NULL;
}

static sg_error *build_bf16(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return build(planner, task, SG_BFLOAT16);
}

const sg_cpu_kernel sg_onednn_conv = {"onednn", offer_float32, build_float32, .is_library = true};
const sg_cpu_kernel sg_onednn_conv_bf16 = {"onednn bf16", offer_bf16, build_bf16, .is_library = true};
