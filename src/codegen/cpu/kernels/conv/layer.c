#include "codegen/cpu/kernels/conv/layer.h"

#include "codegen/cpu/denormals.h"
#include "ir/emit.h"

enum {
    WIDEST_STENCIL = 15,
    MOST_STENCIL_DILATION = 3,
    FEW_CHANNELS = 4,
    MOST_PHASES = 4096,
    FARTHEST_STEP = 1 << 20, /* so that no stride in floats overflows */
};

static bool is_constant_by_channel(const sg_ir *ir, sg_value value) {
    const sg_shape *shape = &sg_ir_type(ir, sg_unbroadcast(ir, value))->shape;
    return ir->values[value].constant && sg_shape_count(shape) == shape->dim[1];
}

static bool read_activation(const sg_ir *ir, const sg_post_op *op, sg_layer *layer) {
    if (sg_read_clamp(op, &layer->finish) || sg_read_swish(layer->node, op, &layer->finish)) return true;
    if (op->kind == SG_POST_PRELU && is_constant_by_channel(ir, layer->node->inputs[op->input]))
        layer->slope_input = op->input;
    layer->finish.slope = op->alpha;
    return layer->finish.leaks = op->kind == SG_POST_RELU || layer->slope_input != SG_NO_INPUT;
}

static void read_epilogue(const sg_ir *ir, sg_layer *layer) {
    const sg_node *node = layer->node;
    sg_post_ops chain = layer->kind == SG_LAYER_MAXIMUM ? (sg_post_ops){0} : sg_read_post_ops(node);
    bool takes_addend = node->prim == SG_PRIM_CONV && !layer->lanewise;
    int taken = 0;
    for (; taken < chain.count && chain.at[taken].kind == SG_POST_ADD; taken++) {
        int input = chain.at[taken].input;
        if (layer->bias_input == SG_NO_INPUT && is_constant_by_channel(ir, node->inputs[input]))
            layer->bias_input = input;
        else if (layer->addend_input == SG_NO_INPUT && takes_addend)
            layer->addend_input = input;
        else
            break;
    }
    if (taken < chain.count && read_activation(ir, &chain.at[taken], layer)) taken++;
    layer->post_op_count = taken;
    layer->whole_epilogue = (taken ? chain.at[taken - 1].instruction + 1 : 0) == node->expr.count;
}

static bool suits_stencil(const sg_window *window, bool pools) {
    for (int i = 0; i < window->rank; i++) {
        int64_t size = window->size[i], pad = sg_max(window->pad_begin[i], window->pad_end[i]);
        if (sg_max(sg_max(size, window->stride[i]), pad) > WIDEST_STENCIL ||
            window->dilation[i] > MOST_STENCIL_DILATION ||
            (pools ? pad >= size : window->dilation[i] > 1 && window->stride[i] > 1))
            return false;
    }
    return window->rank == 2;
}

/* The padding is ignored because it may depend on the input's shape, and a layer must have one packing. */
static bool has_moderate_steps(const sg_window *window, bool transposed) {
    int64_t phases = 1;
    for (int i = 0; i < window->rank; i++) {
        if (sg_max(window->stride[i], window->dilation[i]) > FARTHEST_STEP) return false;
        phases *= window->stride[i];
    }
    return !transposed || phases <= MOST_PHASES;
}

static sg_layer_kind kind_of(const sg_cpu_planner *planner, const sg_layer *layer, const sg_window *window) {
    const sg_ir *ir = planner->ir;
    const sg_node *node = layer->node;
    if (node->prim == SG_PRIM_POOL) {
        bool is_float32 = sg_ir_type(ir, node->first_output)->dtype == SG_FLOAT32;
        return node->attrs.pool.kind == SG_POOL_MAX && is_float32 && suits_stencil(window, true)
                   ? SG_LAYER_MAXIMUM
                   : SG_LAYER_OTHER;
    }
    bool transposed = node->prim == SG_PRIM_DECONV;
    if (!ir->values[node->inputs[1]].constant || !has_moderate_steps(window, transposed))
        return SG_LAYER_OTHER;
    if (transposed) return SG_LAYER_TRANSPOSED;
    if (layer->groups == 1) return window->rank < 3 ? SG_LAYER_DENSE : SG_LAYER_GENERAL;
    /* Vectors of four lanes have no fast permutation here. */
    int64_t lanes = planner->target.simd->layers->lanes, group = layer->inputs / layer->groups;
    bool fits_vector = group == 1 || (lanes > 4 && lanes % group == 0);
    return fits_vector && layer->inputs == layer->outputs && suits_stencil(window, false) ? SG_LAYER_DEPTHWISE
                                                                                          : SG_LAYER_GENERAL;
}

/* Compares the multiply-adds for one pixel in the two packings, idle lanes included. A depthwise layer is
 * always lanewise, so that it has one packing for the stencil and the direct kernel. */
static bool is_faster_lanewise(const sg_cpu_planner *planner, const sg_layer *layer) {
    int64_t lanes = planner->target.simd->layers->lanes;
    int64_t groups = layer->groups, inputs = layer->inputs / groups, outputs = layer->outputs / groups;
    if (groups == 1 || inputs * outputs == 1 || layer->kind == SG_LAYER_DEPTHWISE) return groups > 1;
    double depth = (double)(sg_layer_taps(layer) * inputs);
    int64_t regrouped = (inputs > 1 ? layer->inputs : 0) + (outputs > 1 ? layer->outputs : 0);
    /* A tile that is one vector wide waits for its loads. */
    int64_t group_lanes = sg_max(sg_round_up(outputs, lanes), lanes * 9 / 8);
    return depth * (double)(outputs * sg_round_up(groups, lanes)) +
               planner->costs->regroup_value * (double)regrouped <
           depth * (double)(groups * group_lanes);
}

/* A panel with idle vectors wastes the cache. Winograd's loops read whole panels, and share the packing. */
static int64_t panel_width_of(const sg_layer_loops *loops, const sg_layer *layer) {
    if (layer->lanewise) return loops->lanes;
    if (sg_layer_is_planar(layer) && layer->down.size == 3 && layer->across.size == 3)
        return loops->panel_width;
    return sg_min(sg_round_up(layer->outputs / layer->groups, loops->lanes), loops->panel_width);
}

/* Winograd's convolutions save more where a window moves by one pixel, and they read the plain panels. */
static bool wants_pairs(const sg_cpu_planner *planner, const sg_layer *layer) {
    const sg_layer_axis *axes[] = {&layer->down, &layer->across};
    for (size_t i = 0; i < SG_COUNT_OF(axes); i++)
        if (axes[i]->dilation > 1 || (axes[i]->size > 1 && axes[i]->stride == 1)) return false;
    /* With a stride of 2 they still win where there are few outputs for each input. */
    enum { MANY_OUTPUTS = 256 };
    if (layer->down.size == 3 && layer->across.size == 3 &&
        layer->outputs < sg_min(2 * layer->inputs, MANY_OUTPUTS))
        return false;
    const sg_node *node = layer->node;
    return layer->kind == SG_LAYER_DENSE &&
           sg_coded_constant_of(planner->ir, node->inputs[1], 0).codes == SG_NO_VALUE &&
           sg_pairs_pay(planner, sg_layer_taps(layer) * layer->inputs, layer->outputs);
}

/* Which of the axes deep, down and across is the first that a layer of this rank has. */
static int first_axis(int rank) {
    return rank < 3;
}

static sg_layer_axis axis_at(const sg_window *window, const sg_shape *x, const sg_shape *y, int i) {
    if (i < 0 || i >= window->rank) return (sg_layer_axis){1, 1, 1, 0, 1, 1};
    return (sg_layer_axis){window->size[i],      window->stride[i], window->dilation[i],
                           window->pad_begin[i], x->dim[2 + i],     y->dim[2 + i]};
}

sg_layer sg_layer_of(const sg_cpu_planner *planner, const sg_node *node) {
    const sg_ir *ir = planner->ir;
    sg_layer layer = {.bias_input = SG_NO_INPUT, .addend_input = SG_NO_INPUT, .slope_input = SG_NO_INPUT};
    if (node->prim != SG_PRIM_CONV && node->prim != SG_PRIM_DECONV && node->prim != SG_PRIM_POOL)
        return layer;
    layer.node = node = sg_ir_producer(ir, node->first_output);
    bool pools = node->prim == SG_PRIM_POOL;
    const sg_window *window = pools ? &node->attrs.pool.window : &node->attrs.conv.window;
    const sg_type *x = sg_ir_type(ir, node->inputs[0]), *y = sg_ir_type(ir, node->first_output);
    if (sg_working_dtype(x->dtype) != SG_FLOAT32 || sg_shape_count(&x->shape) == 0 ||
        sg_shape_count(&y->shape) == 0)
        return layer;
    layer.deep = axis_at(window, &x->shape, &y->shape, -first_axis(window->rank));
    layer.down = axis_at(window, &x->shape, &y->shape, 1 - first_axis(window->rank));
    layer.across = axis_at(window, &x->shape, &y->shape, 2 - first_axis(window->rank));
    layer.plane_taps = layer.down.size * layer.across.size;
    layer.images = x->shape.dim[0];
    layer.inputs = x->shape.dim[1];
    layer.outputs = y->shape.dim[1];
    layer.groups = pools ? layer.inputs : node->attrs.conv.groups;
    layer.kind = kind_of(planner, &layer, window);
    if (!layer.kind) return layer;
    layer.lanewise = is_faster_lanewise(planner, &layer);
    layer.panel_width = panel_width_of(planner->target.simd->layers, &layer);
    layer.pairs = wants_pairs(planner, &layer);
    read_epilogue(ir, &layer);
    return layer;
}

static bool maps_one_to_one(const sg_layer_axis *axis) {
    return axis->size == 1 && axis->stride == 1 && axis->x_size == axis->y_size;
}

bool sg_layer_is_planar(const sg_layer *layer) {
    return layer->kind == SG_LAYER_DENSE || (layer->kind == SG_LAYER_GENERAL && layer->groups == 1 &&
                                             layer->deep.size == 1 && layer->deep.stride == 1);
}

bool sg_layer_is_pointwise(const sg_layer *layer) {
    return (layer->kind == SG_LAYER_DENSE || layer->kind == SG_LAYER_GENERAL) &&
           maps_one_to_one(&layer->deep) && maps_one_to_one(&layer->down) && maps_one_to_one(&layer->across);
}

double sg_layer_cycles(const sg_cpu_costs *costs, const sg_layer *layer) {
    if (!layer->kind) return 0;
    int64_t pixels = layer->kind == SG_LAYER_TRANSPOSED
                         ? layer->deep.x_size * layer->down.x_size * layer->across.x_size
                         : layer->deep.y_size * layer->down.y_size * layer->across.y_size;
    int64_t inputs = sg_max(layer->inputs / layer->groups, layer->lanewise ? 2 : 1);
    return (double)(layer->images * pixels) * (double)layer->outputs *
           (double)(sg_layer_taps(layer) * inputs) / costs->packed_rate;
}

bool sg_layer_divides_rows(const sg_layer *layer, int threads) {
    /* Fetching a value from another core takes as long as reading so many weights. */
    enum { WEIGHTS_PER_VALUE = 6 };
    enum { LEAST_THREAD_PIXELS = 12, AMPLE_THREAD_PIXELS = 96 };
    int64_t pixels = layer->down.y_size * layer->across.y_size, inputs = layer->inputs / layer->groups;
    double weights = (double)(sg_layer_taps(layer) * inputs) * (double)layer->outputs;
    double values =
        (double)pixels * (double)(layer->inputs * layer->down.stride * layer->across.stride + layer->outputs);
    return pixels >= AMPLE_THREAD_PIXELS * threads ||
           (pixels >= LEAST_THREAD_PIXELS * threads && values * WEIGHTS_PER_VALUE >= weights);
}

/* An input with few channels, such as an image, is rearranged band by band, so it may have any strides. */
sg_cpu_offer sg_layer_offer(const sg_layer *first, double cycles) {
    bool any_strides =
        first->node->prim == SG_PRIM_CONV && first->groups == 1 && first->inputs <= FEW_CHANNELS;
    return (sg_cpu_offer){true, cycles, any_strides ? SG_LAYOUT_STRIDED : SG_LAYOUT_UNIT_CHANNELS,
                          SG_LAYOUT_UNIT_CHANNELS, .adds_in_place = true};
}

/* ---- Weights ---- */

/* In a stencil the outputs of all the groups are the columns of one matrix. */
static sg_panel_source with_groups_as_columns(const sg_layer *layer, sg_panel_source s) {
    if (sg_layer_has_narrow_groups(layer)) {
        s.columns *= s.matrices;
        s.matrices = 1;
        return s;
    }
    sg_panel_source swapped = s;
    swapped.matrices = s.columns;
    swapped.matrix_stride = s.column_stride;
    swapped.columns = s.matrices;
    swapped.column_stride = s.matrix_stride;
    return swapped;
}

sg_panel_source sg_layer_weights(const sg_layer *layer) {
    bool transposed = layer->kind == SG_LAYER_TRANSPOSED;
    int64_t taps = sg_layer_taps(layer), width = layer->across.size;
    int64_t inputs = layer->inputs / layer->groups, outputs = layer->outputs / layer->groups;
    sg_panel_source source = {
        .width = layer->panel_width,
        .matrices = layer->groups,
        .matrix_stride = outputs * inputs * taps,
        .columns = outputs,
        .column_stride = transposed ? taps : inputs * taps,
        .count = {layer->deep.size, layer->down.size, width, inputs},
        .stride = {layer->down.size * width, width, 1, transposed ? outputs * taps : taps}};
    return layer->lanewise ? with_groups_as_columns(layer, source) : source;
}

sg_error *sg_layer_hold_weights(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *layer) {
    sg_panel_source source = sg_layer_weights(layer);
    if (layer->pairs)
        return sg_hold_paired_panels(planner, task, layer->node->inputs[1], source, &layer->paired,
                                     &layer->weights);
    return sg_hold_layer_panels(planner, task, layer->node, 1, &source, 1,
                                layer->lanewise ? NULL : &layer->narrow, &layer->weights);
}

static sg_error *hold_vector(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *layer,
                             int input, const float **vector) {
    if (input == SG_NO_INPUT) return NULL;
    sg_value value = sg_unbroadcast(planner->ir, layer->node->inputs[input]);
    int64_t step = sg_ir_type(planner->ir, value)->shape.dim[1] > 1, outputs = layer->outputs / layer->groups;
    sg_panel_source source = {0, 0, layer->groups, outputs * step, outputs, step, {1, 1, 1, 1}};
    if (layer->lanewise) source = with_groups_as_columns(layer, source);
    source.width = source.columns;
    return sg_hold_panels(planner, task, value, &source, 1, vector);
}

sg_error *sg_layer_hold_finish(const sg_cpu_planner *planner, sg_cpu_task *task, sg_layer *layer) {
    SG_TRY(hold_vector(planner, task, layer, layer->bias_input, &layer->finish.bias));
    SG_TRY(hold_vector(planner, task, layer, layer->slope_input, &layer->finish.slopes));
    const sg_finish *finish = &layer->finish;
    sg_cpu_keep_denormals_of(task, finish->bias, layer->outputs);
    sg_cpu_keep_denormals_of(task, finish->slopes, layer->outputs);
    sg_cpu_keep_denormals_of(task, (float[]){finish->low, finish->high, finish->slope}, 3);
    return NULL;
}

void sg_layer_reserve_rows(sg_cpu_task *task, sg_layer *layer, int64_t rows) {
    if (layer->pairs) sg_reserve_paired_rows(task, &layer->paired, rows);
}

void sg_layer_multiply(const sg_cpu_call *call, const sg_layer *layer, const sg_packed_product *product,
                       int64_t output, int thread) {
    if (layer->pairs)
        sg_multiply_pairs(call, &layer->paired, product, thread);
    else
        sg_multiply_panels(call, &layer->narrow, product, output, thread);
}

/* ---- Views ---- */

/* An axis of size 1 gets the stride that would keep the pixels evenly spaced. */
sg_image_strides sg_layer_strides(const sg_view *view) {
    int64_t dim[] = {1, 1, 1}, stride[3] = {0}, next = view->stride[0];
    for (int axis = 2, at = first_axis(view->shape.rank - 2); axis < view->shape.rank; axis++, at++) {
        dim[at] = view->shape.dim[axis];
        stride[at] = view->stride[axis];
        if (dim[at] > 1) next = stride[at];
    }
    for (int at = 2; at >= 0; at--) {
        if (dim[at] == 1) stride[at] = next;
        next = dim[at] * stride[at];
    }
    return (sg_image_strides){view->stride[0], stride[1], stride[2], stride[0]};
}

sg_image_strides sg_layer_image(sg_view *view, bool even) {
    sg_image_strides strides = sg_layer_strides(view);
    int rank = view->shape.rank;
    bool uneven = rank > 3 && strides.row != view->shape.dim[rank - 1] * strides.pixel;
    if (view->dtype != SG_FLOAT32 || (view->shape.dim[1] > 1 && view->stride[1] != 1) || (even && uneven))
        sg_cpu_restage_channels_last(view, SG_FLOAT32);
    return sg_layer_strides(view);
}

sg_error *sg_layer_end_step(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *layer,
                            sg_image_strides *addend) {
    if (layer->kind == SG_LAYER_MAXIMUM) return NULL;
    task->packed = 1U << 1;
    for (int i = task->node->operand_start; layer->whole_epilogue && i < task->input_count; i++)
        if (i != layer->addend_input) task->packed |= 1U << i;
    if (layer->addend_input != SG_NO_INPUT) {
        *addend = sg_layer_image(&task->in[layer->addend_input], true);
        if (task->overwritten_input == layer->addend_input) task->overwritten_input = -1;
    }
    sg_post_ops chain = sg_read_post_ops(layer->node);
    return sg_leave_epilogue(planner, task, &chain, layer->post_op_count);
}

sg_finish sg_layer_finish(const sg_cpu_call *call, const sg_layer *layer, const sg_image_strides *addend,
                          sg_row_place at) {
    sg_finish finish = layer->finish;
    if (layer->addend_input == SG_NO_INPUT) return finish;
    finish.addend = (const float *)call->in[layer->addend_input] + sg_row_offset(addend, at);
    finish.addend_row = addend->pixel;
    return finish;
}
