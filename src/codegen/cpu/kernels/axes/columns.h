/* Finds a view's axes of softmax or normalisation as the rows of dense matrices. Safe on any thread. */
#pragma once

#include "codegen/cpu/kernels/kernels.h"

/* Matrices [rows, width], in which each `group` adjacent columns belong together. */
typedef struct sg_column_form {
    int64_t matrices, rows, width, group;
} sg_column_form;

/* From the innermost, the axes of a dense view must be: some of `axes`, others, some of `axes`, others. That
 * is how channels-last data lies under an instance or group normalisation. */
bool sg_lies_in_columns(const sg_view *x, sg_axes axes, sg_column_form *form);
/* Strides are not known when a kernel offers. This tells where they are likely to give several columns. */
bool sg_may_lie_in_columns(const sg_cpu_planner *planner, const sg_node *node, sg_axes axes);
