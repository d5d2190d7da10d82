/* Candidates from device/fast_depthwise.cuh. A tile is a thread's patch of outputs. */
#include <math.h>

#include "codegen/cuda/kernels/costs.h"
#include "codegen/cuda/kernels/fast/families.h"
#include "codegen/cuda/kernels/fast/gemm.h"

enum { MOST_REGISTERS = 190, LARGEST_SPAN = 256 /* in pixels */ };

static int64_t thread_count(const sg_gemm *gemm, const sg_cuda_candidate *choice) {
    return gemm->items * sg_ceil_div(gemm->y.out, choice->tile_m) * sg_ceil_div(gemm->x.out, choice->tile_n) *
           gemm->groups / choice->width;
}

static sg_error *generate(const sg_cuda_job *job, const sg_cuda_candidate *choice, sg_cuda_kernel *kernel) {
    sg_cuda_launch *launch = sg_cuda_add_launch(kernel);
    if (!launch) return sg_out_of_memory();
    sg_gemm gemm = sg_gemm_windows(job);
    int threads = 32 * choice->warps;
    launch->grid[0] = (uint32_t)sg_ceil_div(thread_count(&gemm, choice), threads);
    launch->block[0] = (uint32_t)threads;
    kernel->packing[1] = sg_depthwise_packing(gemm.groups, gemm.taps);
    sg_text *source = &launch->source;
    sg_text_add(source, "#include \"fast_depthwise.cuh\"\nstruct P {\n");
    sg_emit_windows(source, job, &gemm);
    sg_emit_zero_points(source, job, &gemm);
    bool exact = job->target->sizing == SG_SIZING_EXACT;
    int64_t runs = gemm.groups / choice->width, across = sg_ceil_div(gemm.x.out, choice->tile_n),
            down = sg_ceil_div(gemm.y.out, choice->tile_m);
    SG_EMIT_VARYING(source, {"THREAD_COUNT", thread_count(&gemm, choice)});
    SG_EMIT_DIVISORS(source, {"PATCHES_X", across}, {"PATCHES_Y", down}, {"BY_ROW", runs * across},
                     {"BY_ITEM", runs * across * down});
    SG_EMIT_SIZES(source, {"WHOLE_X", (exact ? gemm.x.out : 1) % choice->tile_n == 0},
                  {"WHOLE_Y", (exact ? gemm.y.out : 1) % choice->tile_m == 0});
    SG_EMIT_SIZES(source, {"CHANNELS", gemm.groups}, {"PATCH_Y", choice->tile_m}, {"PATCH_X", choice->tile_n},
                  {"THREADS", threads});
    sg_text_add(source, "};\n");
    sg_emit_tail(source, job, 1, choice->width);
    sg_cuda_emit_signature(source, job->step, threads, 0, 0);
    sg_text_add(source, "    sg_depthwise<P>(in0, in1, %s, ", sg_zero_points_value(&gemm));
    sg_emit_tail_value(source, job);
    sg_text_add(source, ");\n}\n");
    return NULL;
}

static int64_t span(const sg_gemm_axis *axis, int outputs) {
    return (outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

/* Dilation leaves most of a span unread. */
static int64_t loaded(const sg_gemm_axis *axis, int outputs) {
    return sg_min(span(axis, outputs), outputs * axis->taps);
}

/* Squares, of runs of four channels if there are such. */
static bool serves_many_shapes(const sg_gemm *gemm, const sg_cuda_candidate *choice) {
    int height = gemm->used_axes > 1 ? choice->tile_n : 1;
    return choice->tile_m == height && choice->width == (gemm->groups % 4 == 0 ? 4 : 2);
}

static void offer_patch(const sg_cuda_job *job, const sg_gemm *gemm, sg_cuda_candidate choice,
                        sg_cuda_candidates *candidates) {
    double pixels = (double)(loaded(&gemm->y, choice.tile_m) * loaded(&gemm->x, choice.tile_n));
    double outputs = choice.tile_m * choice.tile_n, taps = (double)gemm->taps;
    if (choice.width * (taps + pixels * gemm->element_bytes / 4) > MOST_REGISTERS ||
        (job->target->sizing == SG_SIZING_EXACT ? choice.tile_m > gemm->y.out || choice.tile_n > gemm->x.out
                                                : !serves_many_shapes(gemm, &choice)) ||
        span(&gemm->y, choice.tile_m) * span(&gemm->x, choice.tile_n) > LARGEST_SPAN)
        return;
    double instructions =
        sg_depthwise_cost.thread_instructions + sg_depthwise_cost.load_instructions * pixels +
        choice.width * (outputs * (taps + sg_depthwise_cost.store_instructions) + pixels + taps / 2);
    double bytes = choice.width * (pixels * gemm->element_bytes + taps * 4);
    double warps = ceil((double)thread_count(gemm, &choice) / 32 / job->target->multiprocessors);
    double busy = warps * fmax(instructions / sg_core_cost.instructions_per_cycle,
                               bytes / sg_depthwise_cost.thread_bytes_per_cycle);
    choice.microseconds =
        sg_cuda_microseconds(job->target, busy + sg_depthwise_cost.cycles_per_instruction * instructions);
    sg_offer(candidates, choice, "%sdepthwise %dx%d by %d", sg_narrow_prefix(job->step), choice.tile_m,
             choice.tile_n, choice.width);
}

void sg_offer_depthwise(const sg_cuda_job *job, sg_cuda_candidates *candidates) {
    static const int patches[][2] = {{1, 1}, {1, 2}, {2, 2}, {2, 4}, {4, 2}, {4, 4}, {7, 1}, {7, 2}};
    const sg_step *step = job->step;
    if (!sg_is_depthwise(job->ir, step->node) || step->node->attrs.conv.window.rank > 2 ||
        !sg_has_constant_weights(step))
        return;
    sg_gemm gemm = sg_gemm_windows(job);
    for (int width = 2; width <= sg_gemm_run_width(&gemm); width *= 2) {
        if (gemm.groups % width != 0 || !sg_view_has_runs(&step->inputs[0], 1, width)) return;
        for (size_t i = 0; i < SG_COUNT_OF(patches); i++)
            offer_patch(job, &gemm,
                        (sg_cuda_candidate){.generate = generate,
                                            .tile_m = patches[i][0],
                                            .tile_n = patches[i][1],
                                            .warps = 4,
                                            .width = width},
                        candidates);
    }
}
