/* Convolution in bfloat16, on channels-last images. A band is some rows of one image, or some whole images.
 */
#include <stdlib.h>

#include "codegen/cpu/onednn/tiles.h"

typedef struct convolution {
    sg_onednn_layer layer;
    const sg_conv_attrs *attrs;
    sg_shape x, y, weights;
    int axis; /* of the window, along which rows are counted; those before it have size 1 */
    int64_t band_rows, band_images;
} convolution;

static int64_t reach_of(const sg_window *window, int axis) {
    return (window->size[axis] - 1) * window->dilation[axis];
}

/* A band that lies wholly in the padding has no source rows, and oneDNN declines it. */
static sg_onednn_band band_at(const sg_onednn_layer *layer, int64_t index) {
    const convolution *c = (const convolution *)layer;
    const sg_window *window = &c->attrs->window;
    int axis = c->axis;
    int64_t height = c->y.dim[2 + axis], source_height = c->x.dim[2 + axis];
    int64_t bands = sg_ceil_div(height, c->band_rows), image = index / bands * c->band_images;
    int64_t row = index % bands * c->band_rows, first = 0;
    sg_band_shape shape = {sg_min(c->band_rows, height - row), sg_min(c->band_images, c->y.dim[0] - image),
                           source_height, window->pad_begin[axis], window->pad_end[axis]};
    if (bands > 1) {
        int64_t top = row * window->stride[axis] - window->pad_begin[axis];
        int64_t bottom = top + (shape.rows - 1) * window->stride[axis] + reach_of(window, axis) + 1;
        first = sg_max(top, 0);
        shape.source_rows = sg_min(bottom, source_height) - first;
        shape.pad_begin = first - top;
        shape.pad_end = sg_max(bottom - source_height, 0);
    }
    int64_t row_positions = sg_shape_product(&c->y, 3 + axis, c->y.rank);
    return (sg_onednn_band){
        shape, (image * height + row) * row_positions, shape.images * shape.rows * row_positions,
        (image * source_height + first) * sg_shape_product(&c->x, 3 + axis, c->x.rank) * c->x.dim[1]};
}

/* oneDNN wants an axis for the groups, unless there is one group. Only then can there be several blocks. */
static sg_view block(const sg_onednn_layer *layer, int64_t columns) {
    const convolution *c = (const convolution *)layer;
    int64_t groups = c->attrs->groups;
    int grouped = groups > 1;
    sg_view view = {.shape = {c->weights.rank + grouped, {groups}}};
    for (int axis = 0; axis < c->weights.rank; axis++)
        view.shape.dim[grouped + axis] = axis == 0 ? columns / groups : c->weights.dim[axis];
    sg_cpu_restage_dense(&view, SG_FLOAT32, NULL);
    return view;
}

static dnnl_memory_desc_t image_layout(sg_dtype dtype, sg_shape shape) {
    sg_view view = {.shape = shape};
    sg_cpu_restage_channels_last(&view, dtype);
    return sg_onednn_layout(&view, false);
}

/* One image with some hundred results, padded so that the windows are centred. */
static void make_usual(sg_window *window, sg_shape *x, sg_shape *y) {
    static const int64_t sides[SG_MAX_SPATIAL] = {784, 28, 12};
    x->dim[0] = y->dim[0] = 1;
    for (int i = 0; i < window->rank; i++) {
        int64_t reach = reach_of(window, i);
        window->pad_begin[i] = window->pad_end[i] = reach / 2;
        y->dim[2 + i] = sg_max(sides[window->rank - 1], reach);
        x->dim[2 + i] = y->dim[2 + i] * window->stride[i] + reach % 2;
    }
}

static dnnl_status_t describe(const sg_onednn_layer *layer, const sg_band_shape *shape, int64_t columns,
                              const_dnnl_memory_desc_t weights, const_dnnl_primitive_attr_t attributes,
                              dnnl_primitive_desc_t *descriptor) {
    const convolution *c = (const convolution *)layer;
    if (shape && shape->source_rows <= 0) return dnnl_unimplemented;
    sg_window window = c->attrs->window;
    sg_shape x = c->x, y = c->y;
    y.dim[1] = columns;
    if (shape) {
        x.dim[0] = y.dim[0] = shape->images;
        x.dim[2 + c->axis] = shape->source_rows;
        y.dim[2 + c->axis] = shape->rows;
        window.pad_begin[c->axis] = shape->pad_begin;
        window.pad_end[c->axis] = shape->pad_end;
    } else {
        make_usual(&window, &x, &y);
    }
    dnnl_dims_t stride = {0}, gap = {0}, pad_begin = {0}, pad_end = {0};
    for (int i = 0; i < window.rank; i++) {
        stride[i] = window.stride[i];
        gap[i] = window.dilation[i] - 1;
        pad_begin[i] = window.pad_begin[i];
        pad_end[i] = window.pad_end[i];
    }
    dnnl_memory_desc_t source = image_layout(layer->factors, x), sums = image_layout(SG_FLOAT32, y);
    dnnl_status_t status = sg_dnnl.convolution_forward_primitive_desc_create(
        descriptor, sg_dnnl.engine, dnnl_forward_inference, dnnl_convolution_direct, source, weights, NULL,
        sums, stride, gap, pad_begin, pad_end, attributes);
    sg_dnnl.memory_desc_destroy(source);
    sg_dnnl.memory_desc_destroy(sums);
    return status;
}

static void cut_into_bands(convolution *c, int64_t band_positions) {
    int64_t images = c->y.dim[0], height = c->y.dim[2 + c->axis],
            positions = sg_shape_product(&c->y, 2, c->y.rank);
    c->band_rows = sg_ceil_div(height, sg_ceil_div(positions, band_positions));
    c->band_images = sg_ceil_div(images, sg_ceil_div(images, sg_max(band_positions / positions, 1)));
    c->layer.bands = sg_ceil_div(images, c->band_images) * sg_ceil_div(height, c->band_rows);
}

static sg_error *build_conv(const sg_cpu_planner *planner, sg_cpu_task *task) {
    sg_dtype factors = planner->bf16 ? SG_BFLOAT16 : SG_FLOAT32;
    convolution *c = SG_NEW(planner->target.arena, convolution, 1);
    if (!c) return sg_out_of_memory();
    *c =
        (convolution){{factors, 1, .matrices = 1, task->node->inputs[1], .band_at = band_at, block, describe},
                      &task->node->attrs.conv,
                      task->in->shape,
                      task->out->shape,
                      task->in[1].shape};
    int64_t columns = c->y.dim[1], depth = sg_shape_product(&c->weights, 1, c->weights.rank);
    c->layer.block_columns = c->attrs->groups > 1 ? columns : sg_onednn_block_columns(columns, depth);
    c->layer.weights.block_step = c->layer.block_columns * depth * (int64_t)sizeof(float);
    while (c->axis < c->attrs->window.rank - 1 && c->x.dim[2 + c->axis] == 1 && c->y.dim[2 + c->axis] == 1)
        c->axis++;
    task->threads = sg_threads_for(planner->target.threads, task->cycles);
    sg_cpu_restage_channels_last(task->in, factors);
    int64_t positions = sg_shape_count(&c->y) / columns;
    cut_into_bands(c, sg_onednn_band_positions(task, positions, columns, c->layer.block_columns, depth));
    SG_TRY(sg_onednn_take(planner, task, &c->layer));
    if (task->implementation || c->band_rows == c->y.dim[2 + c->axis]) return NULL;
    /* With wide padding, oneDNN may decline a band and yet take the whole image. */
    cut_into_bands(c, positions / c->y.dim[0]);
    return sg_onednn_take(planner, task, &c->layer);
}

/* oneDNN unrolls a window into code, and computes its positions in 32 bits. */
static bool is_moderate(const sg_window *window) {
    enum { LONGEST = 4096, FARTHEST = 1 << 16 };
    for (int i = 0; i < window->rank; i++) {
        int64_t padding = sg_max(llabs(window->pad_begin[i]), llabs(window->pad_end[i]));
        if (window->size[i] > LONGEST ||
            sg_max(padding, sg_max(window->stride[i], window->dilation[i])) > FARTHEST)
            return false;
    }
    return true;
}

/* With fewer channels to add up, as in a first or a depthwise layer, nothing would be gained. */
enum { LEAST_BF16_CHANNELS = 8 };

static sg_cpu_offer offer_conv(const sg_cpu_planner *planner, const sg_node *node) {
    if (!planner->bf16 || sg_cpu_shape(planner, node->inputs[1])->dim[1] < LEAST_BF16_CHANNELS ||
        !planner->ir->values[node->inputs[1]].constant || !is_moderate(&node->attrs.conv.window) ||
        !sg_onednn_suits(planner, node))
        return (sg_cpu_offer){0};
    return (sg_cpu_offer){true,
                          sg_cpu_cycles_at(planner, node, planner->costs->window_rate),
                          SG_LAYOUT_UNIT_CHANNELS,
                          SG_LAYOUT_UNIT_CHANNELS,
                          .adds_in_place = true,
                          .preferred = true};
}

const sg_cpu_kernel sg_onednn_conv = {"oneDNN", offer_conv, build_conv, .is_library = true};
