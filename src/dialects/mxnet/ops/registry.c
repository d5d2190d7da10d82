#include "dialects/mxnet/ops/registry.h"

/* One line per family: X(name) stands for its array `sg_mxnet_<name>_ops`. */
/* clang-format off */
#define FAMILIES(X) \
    X(activation) \
    X(assemble) \
    X(attention) \
    X(binary) \
    X(boxes) \
    X(control_flow) \
    X(convolution) \
    X(coordinates) \
    X(creation) \
    X(deformable_regions) \
    X(dense) \
    X(heads) \
    X(image) \
    X(indexing) \
    X(multibox) \
    X(normalization) \
    X(numpy_assemble) \
    X(numpy_creation) \
    X(numpy_elementwise) \
    X(numpy_product) \
    X(numpy_rearrange) \
    X(numpy_reduce) \
    X(ordering) \
    X(patches) \
    X(pooling) \
    X(product) \
    X(random) \
    X(rearrange) \
    X(reduce) \
    X(regions) \
    X(repeat) \
    X(reshape) \
    X(resize) \
    X(rnn) \
    X(sampling) \
    X(sequence) \
    X(slice) \
    X(softmax) \
    X(unary)

/* clang-format on */

#define DECLARE(name) extern const sg_op sg_mxnet_##name##_ops[];
FAMILIES(DECLARE)

#define LIST(name) sg_mxnet_##name##_ops,
const sg_op *const sg_mxnet_ops[] = {FAMILIES(LIST) NULL};
