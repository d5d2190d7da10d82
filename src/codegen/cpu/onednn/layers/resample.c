/* Bilinear resampling. A band is one image. */
#include <math.h>

#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/onednn/guard.h"
#include "codegen/cpu/onednn/onednn.h"
#include "ir/scalar_math.h"

#include "ir/sampling.h"

/* A call cannot be stopped. */
enum { MOST_IMAGE_ELEMENTS = 1 << 25 };

typedef struct resampling {
    sg_onednn_guarded step;
    sg_shape x, y; /* of one image */
} resampling;

static sg_onednn_band band_at(const sg_onednn_guarded *step, int64_t index) {
    const resampling *r = (const resampling *)step;
    return (sg_onednn_band){.position = index * sg_shape_count(&r->y),
                            .source = index * sg_shape_count(&r->x)};
}

static dnnl_status_t describe(const sg_onednn_guarded *step, const sg_band_shape *shape,
                              const_dnnl_primitive_attr_t attributes, dnnl_primitive_desc_t *descriptor) {
    (void)shape;
    const resampling *r = (const resampling *)step;
    dnnl_memory_desc_t source = sg_onednn_image_layout(SG_FLOAT32, r->x),
                       result = sg_onednn_image_layout(SG_FLOAT32, r->y);
    dnnl_status_t status = sg_dnnl.resampling_forward_primitive_desc_create(
        descriptor, sg_dnnl.engine, dnnl_forward_inference, dnnl_resampling_linear, NULL, source, result,
        attributes);
    sg_dnnl.memory_desc_destroy(source);
    sg_dnnl.memory_desc_destroy(result);
    return status;
}

/* oneDNN has one rule, which aligns the pixels' centres. */
static sg_cpu_offer offer_resample(const sg_cpu_planner *planner, const sg_node *node) {
    if (!sg_onednn_suits(planner, node)) return (sg_cpu_offer){0};
    const sg_shape *x = sg_cpu_shape(planner, node->inputs[0]),
                   *y = sg_cpu_shape(planner, node->first_output);
    const sg_resample_attrs *attrs = &node->attrs.resample;
    for (int i = 0; i < 2; i++) {
        double scale = (double)x->dim[2 + i] / (double)y->dim[2 + i];
        if (fabs(attrs->scale[i] - scale) > 1e-6 * scale ||
            fabs(attrs->offset[i] - (scale - 1) / 2) > 1e-6 * (scale + 1))
            return (sg_cpu_offer){0};
    }
    if (sg_max(sg_shape_count(x), sg_shape_count(y)) / y->dim[0] > MOST_IMAGE_ELEMENTS)
        return (sg_cpu_offer){0};
    sg_cpu_offer own = sg_cpu_resample.offer(planner, node);
    own.input = own.output = SG_LAYOUT_CHANNELS_LAST;
    return sg_onednn_offer_beside(planner, own);
}

/* oneDNN rounds positions in another order than the IR. It must still read the same pixels, with weights that
 * differ only as their own rounding would. */
static bool has_same_taps(int64_t from, int64_t to, double scale, double offset) {
    for (int64_t at = 0; at < to; at++) {
        sg_tap ours = sg_resample_tap(at, (float)scale, (float)offset, from);
        sg_tap theirs = sg_tap_at(((float)at + 0.5F) * (float)from / (float)to - 0.5F, from);
        if (ours.low != theirs.low ||
            fabsf(ours.weight - theirs.weight) > 4e-6F * fminf(ours.weight, 1 - ours.weight))
            return false;
    }
    return true;
}

static sg_error *build_resample(const sg_cpu_planner *planner, sg_cpu_task *task) {
    const sg_resample_attrs *attrs = &task->node->attrs.resample;
    for (int i = 0; i < 2; i++)
        if (!has_same_taps(task->in->shape.dim[2 + i], task->out->shape.dim[2 + i], attrs->scale[i],
                           attrs->offset[i]))
            return NULL;
    resampling *r = SG_NEW(planner->target.arena, resampling, 1);
    if (!r) return sg_out_of_memory();
    sg_cpu_restage_channels_last(task->in, SG_FLOAT32);
    sg_cpu_restage_channels_last(task->out, SG_FLOAT32);
    SG_TRY(sg_cpu_resample.build(planner, task));
    *r = (resampling){{band_at, describe, task->in->shape.dim[0], .largest_source = 0x1p126F},
                      task->in->shape,
                      task->out->shape};
    r->x.dim[0] = r->y.dim[0] = 1;
    return sg_onednn_guard(planner, task, &r->step);
}

const sg_cpu_kernel sg_onednn_resample = {"onednn", offer_resample, build_resample, .is_library = true};
