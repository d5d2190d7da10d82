/* Candidates from device/fast_mma_gemm.cuh. */
#include <math.h>

#include "codegen/cuda/kernels/costs.h"
#include "codegen/cuda/kernels/fast/families.h"
#include "codegen/cuda/kernels/fast/gemm.h"

enum { HALVES_PER_DEPTH = SG_GEMM_DEPTH_BYTES / 2 };

static const struct tiling {
    int m, n, warps_m, warps_n;
} tilings[] = {{16, 32, 1, 1},  {32, 32, 2, 1},  {32, 64, 2, 2},  {64, 32, 4, 1},
               {64, 64, 2, 2},  {64, 96, 4, 1},  {128, 32, 4, 1}, {128, 64, 4, 1},
               {128, 96, 4, 1}, {64, 128, 2, 2}, {128, 128, 4, 2}};

static bool has_chunks(const sg_step *step, const sg_gemm *gemm, int bytes) {
    return sg_view_has_runs(&step->inputs[0], gemm->column_axis, bytes / gemm->element_bytes) &&
           (gemm->groups == 1 || gemm->channels * gemm->element_bytes % bytes == 0);
}

/* The size of the aligned pieces in which the image is fetched. */
static int chunk_bytes(const sg_step *step, const sg_gemm *gemm) {
    return gemm->channels * gemm->element_bytes > 8 && has_chunks(step, gemm, 16) ? 16 : 8;
}

static int64_t padded_channels(const sg_step *step, const sg_gemm *gemm) {
    return sg_round_up(gemm->channels * gemm->element_bytes, chunk_bytes(step, gemm)) / gemm->element_bytes;
}

static int64_t tile_count(const sg_gemm *gemm, int tile_m, int tile_n) {
    return sg_ceil_div(gemm->m, tile_m) * sg_ceil_div(gemm->n, tile_n);
}

/* A full GPU hides latency with more blocks, and an empty one with a deeper ring. Without asynchronous
 * copies, only one tile can be on its way. */
static int stage_count(const sg_cuda_job *job, const sg_gemm *gemm, int tile_m, int tile_n) {
    int64_t k_tiles = sg_gemm_k_tiles(gemm, padded_channels(job->step, gemm));
    if (job->target->arch < 80) return (int)sg_min(k_tiles, 2);
    bool full =
        tile_count(gemm, tile_m, tile_n) * gemm->groups * gemm->batches > 2 * job->target->multiprocessors;
    if (job->target->sizing != SG_SIZING_EXACT) full = tile_m > 64;
    int64_t fitting = job->target->shared_bytes / 2 / ((tile_m + tile_n) * SG_GEMM_DEPTH_BYTES);
    return (int)sg_min(k_tiles, sg_max(2, sg_min(fitting, full ? (k_tiles <= 4 ? 2 : 3) : 8)));
}

static sg_error *generate(const sg_cuda_job *job, const sg_cuda_candidate *candidate,
                          sg_cuda_kernel *kernel) {
    sg_gemm gemm;
    if (!sg_gemm_of(job, &gemm)) return sg_fail(SG_ERR_INTERNAL, "a candidate does not fit its step");
    SG_TRY(sg_gemm_pack_factor(job->step, &gemm, padded_channels(job->step, &gemm), kernel));
    sg_cuda_launch *launch = sg_cuda_add_launch(kernel);
    if (!launch) return sg_out_of_memory();
    const struct tiling *tiling = tilings;
    while (tiling->m != candidate->tile_m || tiling->n != candidate->tile_n) tiling++;
    int threads = 32 * tiling->warps_m * tiling->warps_n,
        stages = stage_count(job, &gemm, tiling->m, tiling->n);
    launch->grid[0] = (uint32_t)tile_count(&gemm, tiling->m, tiling->n);
    launch->grid[2] = (uint32_t)(gemm.groups * gemm.batches);
    launch->block[0] = (uint32_t)threads;
    launch->shared_bytes = (uint32_t)(stages * (tiling->m + tiling->n) * SG_GEMM_DEPTH_BYTES);

    sg_text *source = &launch->source;
    sg_text_add(source, "#include \"fast_mma_gemm.cuh\"\n");
    sg_begin_gemm(source, job, &gemm, candidate, padded_channels(job->step, &gemm),
                  tiling->m * tiling->n / threads, 32);
    SG_EMIT_SIZES(source, {"WARPS_M", tiling->warps_m}, {"WARPS_N", tiling->warps_n}, {"STAGES", stages},
                  {"CHUNK_BYTES", chunk_bytes(job->step, &gemm)});
    sg_end_gemm(source, job, &gemm);
    sg_cuda_emit_signature(source, job->step, threads, 0, 0);
    sg_text_add(source, "    sg_mma_gemm<P>(in0, ");
    sg_emit_gemm_arguments(source, job, &gemm);
    sg_text_add(source, ");\n}\n");
    return NULL;
}

/* Cycles of a multiprocessor for its share of the tiles, or of one warp for its own, whichever is longer. */
static double estimate(const sg_cuda_job *job, const sg_gemm *gemm, const struct tiling *tiling) {
    double k_tiles = (double)sg_gemm_k_tiles(gemm, padded_channels(job->step, gemm));
    double area = tiling->m * tiling->n, warps = tiling->warps_m * tiling->warps_n;
    double rate = sg_cuda_architecture_of(job->target->arch)->mma_rate;
    double copies = tiling->m * 16.0 / chunk_bytes(job->step, gemm) + tiling->n;
    double tiles = ceil((double)(tile_count(gemm, tiling->m, tiling->n) * gemm->groups * gemm->batches) /
                        job->target->multiprocessors);
    double shared = tiles * (k_tiles * fmax(area * HALVES_PER_DEPTH / rate, copies * sg_mma_cost.row) +
                             area / sg_mma_cost.stores_per_cycle + sg_mma_cost.tile_start);
    double results = area / warps / sg_mma_cost.warp_results_per_cycle;
    double alone =
        k_tiles * (sg_mma_cost.step_latency + results + copies * sg_mma_cost.warp_row / warps) + results;
    return sg_cuda_microseconds(job->target, sg_mma_cost.start + fmax(shared, alone));
}

/* A small tile, a middling one, and a tall one that is about as wide as the result. */
static bool serves_many_shapes(const struct tiling *tiling, const sg_gemm *gemm) {
    if (tiling->m < 128) return tiling->m == tiling->n;
    return tiling->n == (gemm->n <= 32 ? 32 : gemm->n <= 96 ? 64 : 128);
}

void sg_offer_mma_gemm(const sg_cuda_job *job, sg_cuda_candidates *candidates) {
    sg_gemm gemm;
    if (!sg_gemm_of(job, &gemm) || !has_chunks(job->step, &gemm, 8)) return;
    for (const struct tiling *tiling = tilings; tiling < tilings + SG_COUNT_OF(tilings); tiling++) {
        bool suits = job->target->sizing == SG_SIZING_EXACT ? tiling->m == 16 || tiling->m / 2 < gemm.m
                                                            : serves_many_shapes(tiling, &gemm);
        if (!suits || tiling->n - 32 >= gemm.n) continue;
        sg_cuda_candidate candidate = {.microseconds = estimate(job, &gemm, tiling),
                                       .generate = generate,
                                       .tile_m = tiling->m,
                                       .tile_n = tiling->n};
        sg_offer(candidates, candidate, "%smma %dx%d", sg_narrow_prefix(job->step), tiling->m, tiling->n);
    }
}
