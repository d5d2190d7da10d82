#include "codegen/cuda/libraries/cudnn_conv.h"

#include <float.h>

#include "codegen/schedule/views.h"

enum { FIRST_VIRTUAL_ID = 100 };

static const sg_need channels_last = {.layout = SG_LAYOUT_UNIT_CHANNELS};

/* cuDNN has no convolution along one axis, so that gets a second of size 1. */
static void add_last_axis(sg_view *view) {
    view->shape.dim[view->shape.rank++] = 1;
}

static bool adopt(sg_cudnn_conv *conv, sg_view *view, int64_t id) {
    conv->ids[conv->tensor_count++] = id;
    if (view->shape.rank == 3) add_last_axis(view);
    if (!sg_is_product_dtype(view->dtype) || !sg_view_meets(view, &channels_last)) return false;
    sg_view_tidy(view, &channels_last);
    int64_t count = sg_shape_count(&view->shape);
    return count > 0 && count <= INT32_MAX && sg_view_distinct_count(view) == count;
}

bool sg_cudnn_match_conv(const sg_step *step, sg_cuda_kernel *kernel, sg_cudnn_conv *conv) {
    if (step->node->prim != SG_PRIM_CONV || sg_shape_count(&step->inputs[1].shape) == 0) return false;
    *conv = (sg_cudnn_conv){.window = step->node->attrs.conv.window,
                            .x = step->inputs[0],
                            .weight = step->inputs[1],
                            .y = step->outputs[0]};
    if (!sg_match_epilogue(step, 1, &conv->epilogue)) return false;
    if (conv->window.rank == 1) {
        conv->window.rank = 2;
        conv->window.stride[1] = conv->window.dilation[1] = 1;
        conv->window.pad_begin[1] = conv->window.pad_end[1] = 0;
    }
    sg_pack_weight(kernel, 1, 1, 1, conv->x.dtype, &conv->weight);
    if (conv->weight.dtype != conv->x.dtype || !adopt(conv, &conv->y, step->input_count) ||
        !adopt(conv, &conv->x, 0) || !adopt(conv, &conv->weight, 1))
        return false;
    if (conv->epilogue.residual) {
        conv->residual = step->inputs[conv->epilogue.residual];
        if (!adopt(conv, &conv->residual, conv->epilogue.residual)) return false;
    }
    if (!conv->epilogue.bias) return true;
    conv->bias = step->inputs[conv->epilogue.bias];
    /* The precompiled engines want it in the result's dtype. */
    sg_pack_bias(kernel, conv->epilogue.bias, 1, conv->y.dtype, &conv->bias);
    for (int axis = 0; axis < conv->bias.shape.rank; axis++)
        if (axis != 1) conv->bias.shape.dim[axis] = 1;
    return adopt(conv, &conv->bias, conv->epilogue.bias);
}

static sg_cudnn_descriptor tensor(sg_cudnn_builder *b, const sg_view *view, int64_t id) {
    cudnnDataType_t dtype = view->dtype == SG_FLOAT32   ? CUDNN_DATA_FLOAT
                            : view->dtype == SG_FLOAT16 ? CUDNN_DATA_HALF
                                                        : CUDNN_DATA_BFLOAT16;
    sg_cudnn_descriptor made = SG_CUDNN_CREATE(b, TENSOR);
    SG_CUDNN_SET(b, made, TENSOR_DATA_TYPE, DATA_TYPE, 1, &dtype);
    SG_CUDNN_SET(b, made, TENSOR_DIMENSIONS, INT64, view->shape.rank, view->shape.dim);
    SG_CUDNN_SET(b, made, TENSOR_STRIDES, INT64, view->shape.rank, view->stride);
    SG_CUDNN_SET(b, made, TENSOR_UNIQUE_ID, INT64, 1, &id);
    SG_CUDNN_SET(b, made, TENSOR_BYTE_ALIGNMENT, INT64, 1, &(int64_t){sg_view_alignment(view)});
    SG_CUDNN_SET(b, made, TENSOR_IS_VIRTUAL, BOOLEAN, 1, &(bool){id >= FIRST_VIRTUAL_ID});
    sg_cudnn_finalize(b, made, "a tensor");
    return made;
}

static sg_cudnn_descriptor convolution(sg_cudnn_builder *b, const sg_cudnn_conv *conv,
                                       sg_cudnn_descriptor y) {
    const sg_window *window = &conv->window;
    sg_cudnn_descriptor settings = SG_CUDNN_CREATE(b, CONVOLUTION);
    SG_CUDNN_SET(b, settings, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    SG_CUDNN_SET(b, settings, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1,
                 &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION});
    SG_CUDNN_SET(b, settings, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &(int64_t){window->rank});
    SG_CUDNN_SET(b, settings, CONVOLUTION_PRE_PADDINGS, INT64, window->rank, window->pad_begin);
    SG_CUDNN_SET(b, settings, CONVOLUTION_POST_PADDINGS, INT64, window->rank, window->pad_end);
    SG_CUDNN_SET(b, settings, CONVOLUTION_DILATIONS, INT64, window->rank, window->dilation);
    SG_CUDNN_SET(b, settings, CONVOLUTION_FILTER_STRIDES, INT64, window->rank, window->stride);
    sg_cudnn_finalize(b, settings, "a convolution");

    /* Groups follow from the channels of these two. */
    sg_cudnn_descriptor x = tensor(b, &conv->x, 0), weight = tensor(b, &conv->weight, 1);
    sg_cudnn_descriptor made = SG_CUDNN_CREATE(b, OPERATION_CONVOLUTION_FORWARD);
    SG_CUDNN_LINK(b, made, OPERATION_CONVOLUTION_FORWARD_X, x);
    SG_CUDNN_LINK(b, made, OPERATION_CONVOLUTION_FORWARD_W, weight);
    SG_CUDNN_LINK(b, made, OPERATION_CONVOLUTION_FORWARD_Y, y);
    SG_CUDNN_LINK(b, made, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, settings);
    SG_CUDNN_SET(b, made, OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, 1, &(float){1});
    SG_CUDNN_SET(b, made, OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, 1, &(float){0});
    sg_cudnn_finalize(b, made, "a convolution operation");
    return made;
}

static cudnnPointwiseMode_t mode_of(sg_fn fn) {
    switch (fn) {
    case SG_FN_ADD: return CUDNN_POINTWISE_ADD;
    case SG_FN_GELU: return CUDNN_POINTWISE_GELU_FWD;
    case SG_FN_SIGMOID: return CUDNN_POINTWISE_SIGMOID_FWD;
    case SG_FN_TANH: return CUDNN_POINTWISE_TANH_FWD;
    default: return CUDNN_POINTWISE_RELU_FWD;
    }
}

/* y = x + addend, or without an addend the activation of x. */
static sg_cudnn_descriptor pointwise(sg_cudnn_builder *b, const sg_fused_epilogue *epilogue,
                                     sg_cudnn_descriptor x, sg_cudnn_descriptor addend,
                                     sg_cudnn_descriptor y) {
    sg_fn fn = addend ? SG_FN_ADD : epilogue->activation;
    sg_cudnn_descriptor settings = SG_CUDNN_CREATE(b, POINTWISE);
    SG_CUDNN_SET(b, settings, POINTWISE_MODE, POINTWISE_MODE, 1, &(cudnnPointwiseMode_t){mode_of(fn)});
    SG_CUDNN_SET(b, settings, POINTWISE_MATH_PREC, DATA_TYPE, 1, &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    if (mode_of(fn) == CUDNN_POINTWISE_RELU_FWD) {
        const double low = fn == SG_FN_MIN ? epilogue->low : 0;
        const double high = fn == SG_FN_MIN && epilogue->high < FLT_MAX ? epilogue->high : FLT_MAX;
        SG_CUDNN_SET(b, settings, POINTWISE_NAN_PROPAGATION, NAN_PROPOGATION, 1,
                     &(cudnnNanPropagation_t){CUDNN_PROPAGATE_NAN});
        SG_CUDNN_SET(b, settings, POINTWISE_RELU_LOWER_CLIP, DOUBLE, 1, &low);
        SG_CUDNN_SET(b, settings, POINTWISE_RELU_UPPER_CLIP, DOUBLE, 1, &high);
    }
    sg_cudnn_finalize(b, settings, "a pointwise function");

    sg_cudnn_descriptor made = SG_CUDNN_CREATE(b, OPERATION_POINTWISE);
    SG_CUDNN_LINK(b, made, OPERATION_POINTWISE_PW_DESCRIPTOR, settings);
    SG_CUDNN_LINK(b, made, OPERATION_POINTWISE_XDESC, x);
    if (addend) SG_CUDNN_LINK(b, made, OPERATION_POINTWISE_BDESC, addend);
    SG_CUDNN_LINK(b, made, OPERATION_POINTWISE_YDESC, y);
    sg_cudnn_finalize(b, made, "a pointwise operation");
    return made;
}

int sg_cudnn_conv_operations(sg_cudnn_builder *b, const sg_cudnn_conv *conv,
                             sg_cudnn_descriptor operations[SG_CUDNN_MOST_OPERATIONS]) {
    const sg_fused_epilogue *epilogue = &conv->epilogue;
    /* The precompiled engines know this order only. */
    sg_cudnn_descriptor addends[SG_CUDNN_MOST_OPERATIONS] = {NULL};
    int count = 1;
    if (epilogue->residual) addends[count++] = tensor(b, &conv->residual, epilogue->residual);
    if (epilogue->bias) addends[count++] = tensor(b, &conv->bias, epilogue->bias);
    count += epilogue->activation != SG_FN_OPERAND;

    sg_axis_order order = sg_axis_order_for(conv->y.shape.rank, &channels_last);
    sg_view unstored = sg_view_arranged(&conv->y.shape, SG_FLOAT32, &order);
    sg_cudnn_descriptor previous = NULL;
    for (int i = 0; i < count; i++) {
        sg_cudnn_descriptor result =
            i == count - 1 ? tensor(b, &conv->y, conv->ids[0]) : tensor(b, &unstored, FIRST_VIRTUAL_ID + i);
        operations[i] =
            i == 0 ? convolution(b, conv, result) : pointwise(b, epilogue, previous, addends[i], result);
        previous = result;
    }
    return count;
}
