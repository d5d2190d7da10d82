/* Winograd's method along one axis, down, for the direct kernel's bands. It takes any window whose stride
 * along that axis is 1, with any dilation, groups and other axes. A tile has four results. A long filter is
 * cut into pieces, which start four taps apart, so that one tile's transformed inputs serve them all.
 *
 * A band that holds an outlier, a NaN or an infinity is left to the direct kernel. Bands do not depend on the
 * threads, so neither do the results. Immutable once planned. */
#pragma once

#include "codegen/cpu/kernels/conv/parts.h"

typedef struct sg_winograd_1d sg_winograd_1d;

/* Gives the part its `winograd` and its `band_rows` if the method is expected to be faster. `x` has adjacent
 * channels. `floats` grows to the working memory that a thread needs. */
sg_error *sg_plan_winograd_1d(const sg_cpu_planner *planner, sg_subconv *part, sg_image_strides x,
                              int64_t *floats);
/* Transforms the band's inputs into its scratch memory. False if the band is left to the caller. */
bool sg_winograd_1d_stage(const sg_cpu_call *call, const sg_subconv *part, const sg_band *band);
/* Then computes one panel of one group. `y` and the finish's addend start at the band's first result. */
void sg_winograd_1d_multiply(const sg_cpu_call *call, const sg_subconv *part, const sg_band *band,
                             int64_t group, int64_t column, sg_finish finish, int64_t addend_line, float *y);
