#include "dialects/tensorflow/ops/registry.h"

/* One line per family: X(name) stands for its array `sg_tf_<name>_ops`. */
/* clang-format off */
#define FAMILIES(X) \
    X(assemble) \
    X(control) \
    X(elementwise) \
    X(identity) \
    X(indexing) \
    X(layers) \
    X(rearrange) \
    X(reduce) \
    X(resize) \
    X(shapes) \
    X(slices) \
    X(strings) \
    X(tables) \
    X(windows)

/* clang-format on */

#define DECLARE(name) extern const sg_op sg_tf_##name##_ops[];
FAMILIES(DECLARE)

#define LIST(name) sg_tf_##name##_ops,
const sg_op *const sg_tf_ops[] = {FAMILIES(LIST) NULL};
