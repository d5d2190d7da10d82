/* A convolution as oneDNN's tiles, for the kernels of floats and of integers. It lives in the arena. */
#pragma once

#include "codegen/cpu/onednn/tiles.h"

typedef struct sg_onednn_convolution {
    sg_onednn_product product;
    sg_window_bands bands;
    int64_t groups;
} sg_onednn_convolution;

/* Describes the task's layer with this window on a dense source of shape `x`, and builds the task unless
 * oneDNN declines. `tiling` has only its optional members. The window must outlive the task. */
sg_error *sg_onednn_take_conv(const sg_cpu_planner *planner, sg_cpu_task *task, sg_onednn_convolution *c,
                              sg_dtype factors, const sg_window *window, sg_shape x, sg_onednn_tiling tiling);
