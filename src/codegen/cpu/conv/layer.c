#include "codegen/cpu/conv/layer.h"

#include "codegen/cpu/onednn/post_ops.h"
#include "ir/emit.h"

/* A window that spans more, or padding that is wider, would mostly copy what it never reads. */
enum { WIDEST_SPAN = 15, LONGEST_SUBPIXEL_STRIDE = 4, FEW_CHANNELS = 4 };

static bool is_bias(const sg_ir *ir, sg_value value) {
    const sg_shape *shape = &sg_ir_type(ir, sg_unbroadcast(ir, value))->shape;
    return ir->values[value].constant && sg_shape_count(shape) == shape->dim[1];
}

static void read_epilogue(const sg_ir *ir, sg_layer *layer) {
    const sg_node *node = layer->node;
    sg_post_ops chain = layer->kind == SG_LAYER_MAXIMUM ? (sg_post_ops){0} : sg_read_post_ops(node);
    int taken = 0;
    for (; taken < chain.count && chain.at[taken].algorithm == dnnl_binary_add; taken++) {
        int input = chain.at[taken].input;
        if (layer->bias_input == SG_NO_INPUT && is_bias(ir, node->inputs[input]))
            layer->bias_input = input;
        else if (layer->addend_input == SG_NO_INPUT && layer->kind == SG_LAYER_DENSE)
            layer->addend_input = input;
        else
            break;
    }
    if (taken < chain.count && sg_read_clamp(&chain.at[taken], &layer->finish)) taken++;
    layer->post_op_count = taken;
    layer->whole_epilogue = (taken ? chain.at[taken - 1].instruction + 1 : 0) == node->expr.count;
    layer->onednn_fuses_more = taken < chain.count && node->prim == SG_PRIM_CONV;
}

static bool suits(const sg_node *node, const sg_window *window, int axis) {
    int64_t size = window->size[axis], stride = window->stride[axis], dilation = window->dilation[axis];
    int64_t most_pad = sg_max(window->pad_begin[axis], window->pad_end[axis]);
    if (sg_max(sg_max(size, stride), sg_max(dilation, most_pad)) > WIDEST_SPAN) return false;
    if (node->prim == SG_PRIM_POOL) return most_pad < size;
    if (node->prim == SG_PRIM_DECONV)
        return dilation == 1 && stride <= sg_min(size, LONGEST_SUBPIXEL_STRIDE) &&
               sg_min(window->pad_begin[axis], window->pad_end[axis]) >= -WIDEST_SPAN;
    return (size - 1) * dilation < WIDEST_SPAN && (node->attrs.conv.groups == 1 || dilation == 1);
}

static sg_layer_kind kind_of(const sg_ir *ir, const sg_node *node, const sg_layer *layer) {
    if (node->prim == SG_PRIM_POOL)
        return node->attrs.pool.kind == SG_POOL_MAX && sg_ir_type(ir, node->first_output)->dtype == SG_FLOAT32
                   ? SG_LAYER_MAXIMUM
                   : SG_LAYER_OTHER;
    int64_t groups = node->attrs.conv.groups;
    if (!ir->values[node->inputs[1]].constant) return SG_LAYER_OTHER;
    if (groups == 1) return node->prim == SG_PRIM_CONV ? SG_LAYER_DENSE : SG_LAYER_TRANSPOSED;
    return node->prim == SG_PRIM_CONV && groups == layer->inputs && groups == layer->outputs
               ? SG_LAYER_DEPTHWISE
               : SG_LAYER_OTHER;
}

sg_layer sg_layer_of(const sg_ir *ir, const sg_node *node) {
    sg_layer layer = {.bias_input = SG_NO_INPUT, .addend_input = SG_NO_INPUT};
    if (node->prim != SG_PRIM_CONV && node->prim != SG_PRIM_DECONV && node->prim != SG_PRIM_POOL)
        return layer;
    layer.node = node = sg_ir_producer(ir, node->first_output);
    const sg_window *window =
        node->prim == SG_PRIM_POOL ? &node->attrs.pool.window : &node->attrs.conv.window;
    const sg_type *x = sg_ir_type(ir, node->inputs[0]), *y = sg_ir_type(ir, node->first_output);
    if (window->rank != 2 || sg_working_dtype(x->dtype) != SG_FLOAT32 || sg_shape_count(&x->shape) == 0 ||
        sg_shape_count(&y->shape) == 0 || !suits(node, window, 0) || !suits(node, window, 1))
        return layer;
    for (int i = 0; i < 2; i++)
        *(i ? &layer.across : &layer.down) =
            (sg_layer_axis){window->size[i],      window->stride[i],   window->dilation[i],
                            window->pad_begin[i], x->shape.dim[2 + i], y->shape.dim[2 + i]};
    layer.images = x->shape.dim[0];
    layer.inputs = x->shape.dim[1];
    layer.outputs = y->shape.dim[1];
    layer.kind = kind_of(ir, node, &layer);
    read_epilogue(ir, &layer);
    return layer;
}

static bool maps_one_to_one(const sg_layer_axis *axis) {
    return axis->size == 1 && axis->stride == 1 && axis->x_size == axis->y_size;
}

bool sg_layer_is_pointwise(const sg_layer *layer) {
    return layer->kind == SG_LAYER_DENSE && maps_one_to_one(&layer->down) && maps_one_to_one(&layer->across);
}

double sg_layer_cycles(const sg_layer *layer) {
    bool mixes = layer->kind == SG_LAYER_DENSE || layer->kind == SG_LAYER_TRANSPOSED;
    double results = (double)(layer->images * layer->down.y_size * layer->across.y_size * layer->outputs);
    return results * (double)(layer->down.size * layer->across.size) * (mixes ? (double)layer->inputs : 2) /
           SG_PRODUCTS_PER_CYCLE;
}

void sg_cpu_conv_needs(const sg_ir *ir, const sg_node *node, sg_need *input, sg_need *output) {
    sg_layer layer = sg_layer_of(ir, node);
    if (layer.kind == SG_LAYER_OTHER || layer.onednn_fuses_more) return;
    input->layout = output->layout = SG_LAYOUT_UNIT_CHANNELS;
    /* In a chain, the layer that reads the step's input is another. */
    const sg_node *first = layer.node;
    while (first->inputs[0] != node->inputs[0]) first = sg_ir_producer(ir, first->inputs[0]);
    layer = sg_layer_of(ir, first);
    if (layer.kind == SG_LAYER_DENSE && layer.inputs <= FEW_CHANNELS) input->layout = SG_LAYOUT_STRIDED;
}

sg_image_strides sg_layer_image(sg_view *view, bool even) {
    const int64_t *dim = view->shape.dim, *stride = view->stride;
    bool uneven = dim[2] > 1 && dim[3] > 1 && stride[2] != dim[3] * stride[3];
    if (view->dtype != SG_FLOAT32 || (dim[1] > 1 && stride[1] != 1) || (even && uneven))
        sg_cpu_restage_channels_last(view, SG_FLOAT32);
    int64_t pixel = dim[3] > 1 ? stride[3] : dim[2] > 1 ? stride[2] : stride[0];
    return (sg_image_strides){stride[0], dim[2] > 1 ? stride[2] : dim[3] * pixel, pixel};
}

sg_error *sg_layer_end_step(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_layer *layer,
                            sg_image_strides *addend) {
    if (layer->kind == SG_LAYER_MAXIMUM) return NULL;
    task->packed = 1U << 1;
    if (layer->whole_epilogue && layer->bias_input != SG_NO_INPUT && layer->bias_input != layer->addend_input)
        task->packed |= 1U << layer->bias_input;
    if (layer->addend_input != SG_NO_INPUT) {
        *addend = sg_layer_image(&task->in[layer->addend_input], true);
        if (task->overwritten_input == layer->addend_input) task->overwritten_input = -1;
    }
    sg_post_ops chain = sg_read_post_ops(layer->node);
    return sg_remaining_epilogue(planner->target.arena, layer->node, &chain, layer->post_op_count,
                                 &task->epilogue)
               ? NULL
               : sg_out_of_memory();
}

sg_finish sg_layer_finish(const sg_cpu_call *call, const sg_layer *layer, const sg_image_strides *addend,
                          int64_t image, int64_t row) {
    sg_finish finish = layer->finish;
    if (layer->addend_input == SG_NO_INPUT) return finish;
    finish.addend = (const float *)call->in[layer->addend_input] + image * addend->image + row * addend->row;
    finish.addend_row = addend->pixel;
    return finish;
}
