/* The weights of float32 layers that stay in 8 or 16 bits. A thread widens one panel at a time into its own
 * memory, right before the float32 loops read it. All of this lives in the program's arena, and is immutable
 * once built. */
#pragma once

#include "codegen/cpu/packing/panels.h"
#include "codegen/cpu/simd/narrow/narrow.h"

/* A constant that is cast(codes) * scale, as the pass keep-weights-narrow leaves it. */
typedef struct sg_coded_constant {
    sg_value codes; /* float16, bfloat16 or int8; SG_NO_VALUE for any other constant */
    sg_weight_format format;
    sg_value scales; /* one, or one for each output; or SG_NO_VALUE, and then `factor` is the scale */
    float factor;
} sg_coded_constant;

/* `axis` has the outputs. Pure. */
sg_coded_constant sg_coded_constant_of(const sg_ir *ir, sg_value value, int axis);
/* A scale for each output, followed by SG_NARROW_SLACK zeros. */
sg_error *sg_hold_output_scales(const sg_cpu_planner *planner, sg_cpu_task *task,
                                const sg_coded_constant *constant, int64_t outputs, const float **scales);
/* As in a profile: "float16 weights". */
const char *sg_weight_format_name(sg_weight_format format);

typedef struct sg_narrow_panels {
    const sg_narrow_loops *loops; /* NULL if the panels are float32 */
    sg_weight_format format;
    const char *codes;
    const float *scales;
    int64_t width;
    sg_cpu_space widened;
} sg_narrow_panels;

/* Like sg_hold_panels, for that input of a convolution or a recurrent layer. `narrow` may be NULL. If they
 * stay narrow,
 * `*panels` must not be read. Addresses count from it as for floats, and the functions below take those. */
sg_error *sg_hold_layer_panels(const sg_cpu_planner *planner, sg_cpu_task *task, const sg_node *layer,
                               int input, const sg_panel_source *sources, int64_t count,
                               sg_narrow_panels *narrow, const float **panels);
/* Widens `columns` of so many rows from `first` on, which belong to the outputs from `output` on. Rows stay
 * as far apart. */
void sg_widen_panel(const sg_narrow_panels *narrow, float *to, const float *first, int64_t rows,
                    int64_t output, int64_t columns);
/* All the panels of a layer with one matrix. */
void sg_widen_matrix(const sg_narrow_panels *narrow, float *to, int64_t rows, int64_t outputs);
/* The loops' `multiply`, for panels of either kind. The product's first column is `output`. */
void sg_multiply_panels(const sg_cpu_call *call, const sg_narrow_panels *narrow,
                        const sg_packed_product *product, int64_t output, int thread);
