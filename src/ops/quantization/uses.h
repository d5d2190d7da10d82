/* Finds the layers of a lowered IR: the primitives that read a float parameter as their weight. Pure
 * functions. */
#pragma once

#include "ops/quantization/coded_weight.h"

typedef struct sg_weight_use {
    const sg_node *parameter;
    sg_channels channels; /* of the parameter: those that the layer never sums over */
    /* The layer is a float32 convolution or matrix product of its first input, which is no constant, and this
     * weight. So it can be computed in integers. */
    bool is_product;
} sg_weight_use;

/* False unless that input of the node is a weight, and a parameter apart from views, casts, factors and
 * concats. Of a concat's parts, the first decides. */
bool sg_find_weight_use(const sg_ir *ir, const sg_node *node, int input, sg_weight_use *use);
