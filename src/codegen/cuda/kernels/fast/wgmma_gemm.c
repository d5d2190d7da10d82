/* Candidates from device/fast_wgmma_gemm.cuh. */
#include <math.h>

#include "codegen/cuda/kernels/costs.h"
#include "codegen/cuda/kernels/fast/families.h"
#include "codegen/cuda/kernels/fast/gemm.h"

enum {
    WGMMA_ROWS = 64,
    BARRIER_BYTES = 512,
    MOST_STAGES = 24,
    MOST_STAGES_AT_ANY_SIZE = 6,
    FEWEST_STAGES_BESIDE_WEIGHTS = 4,
    BOOKKEEPING_REGISTERS = 40,
    TRADED_REGISTERS = 232,
};

static const struct tiling {
    int m, n, groups, teams; /* `groups` warpgroups make a team */
} tilings[] = {
    {64, 32, 1, 1},  {64, 64, 1, 1},   {64, 96, 1, 1},   {64, 128, 1, 1},  {64, 160, 1, 1},  {64, 192, 1, 1},
    {128, 32, 2, 1}, {128, 64, 2, 1},  {128, 96, 2, 1},  {128, 128, 2, 1}, {128, 192, 2, 1}, {128, 256, 2, 1},
    {256, 64, 2, 1}, {256, 128, 2, 1}, {64, 64, 1, 2},   {64, 128, 1, 2},  {64, 192, 1, 2},  {64, 256, 1, 2},
    {128, 64, 1, 2}, {128, 96, 1, 2},  {128, 128, 1, 2},
};

/* What follows from a candidate's choices. */
typedef struct {
    int64_t tiles, blocks; /* of one batch */
    int64_t all_tiles, k_tiles, k_share;
    int threads, sums, spare_registers, stages, shared_bytes;
    bool trades_registers;
} plan;

static int64_t padded_channels(const sg_gemm *gemm) {
    return sg_round_up(gemm->channels, SG_GEMM_DEPTH_BYTES / gemm->element_bytes);
}

static bool is_windowed(const sg_gemm *gemm) {
    return gemm->m * gemm->batches != gemm->x.in || gemm->x.out != gemm->x.in || gemm->taps > 1 ||
           gemm->x.pad_begin != 0 || gemm->x.stride != 1 || gemm->y.in > 1 || gemm->y.pad_begin != 0;
}

static int upper_corner(const sg_gemm_axis *axis) {
    return (int)(axis->pad_end - (axis->taps - 1) * axis->dilation);
}

static bool copy_engine_walks(const sg_gemm_axis *axis) {
    return (axis->in == 1 || axis->step > 0) && axis->stride <= 8 && axis->pad_begin >= 0 &&
           axis->pad_begin <= 127 && (axis->taps - 1) * axis->dilation <= 127 && axis->pad_end >= 0 &&
           axis->pad_end <= 127;
}

/* The copy engine pads with zeros alone, and the kernel does not add up the image's rows. */
static bool takes_zero_points(const sg_gemm *gemm) {
    bool padded = gemm->x.pad_begin || gemm->x.pad_end || gemm->y.pad_begin || gemm->y.pad_end;
    return !gemm->weight_zero && !(gemm->image_zero && padded);
}

static bool applies(const sg_cuda_job *job, const sg_gemm *gemm) {
    return job->target->arch == 90 && takes_zero_points(gemm) && gemm->groups == 1 && !gemm->transposed &&
           gemm->z.in == 1 && gemm->z.out == 1 && gemm->z.taps == 1 && gemm->z.pad_begin == 0 &&
           (gemm->items == 1 || gemm->item_step > 0) && copy_engine_walks(&gemm->x) &&
           copy_engine_walks(&gemm->y) &&
           sg_view_has_runs(&job->step->inputs[0], gemm->column_axis, 16 / gemm->element_bytes);
}

/* False if the choices do not fit the GPU or make no sense for the size. */
static bool make_plan(const sg_cuda_target *target, const sg_gemm *gemm, const sg_cuda_candidate *choice,
                      plan *made) {
    int resident = choice->blocks_per_multiprocessor, consumers = choice->warps * choice->teams;
    int64_t places = (int64_t)target->multiprocessors * resident;
    plan p = {.tiles = sg_ceil_div(gemm->m, choice->tile_m) * sg_ceil_div(gemm->n, choice->tile_n),
              .k_tiles = sg_gemm_k_tiles(gemm, padded_channels(gemm)),
              .sums = choice->tile_m * choice->tile_n / (32 * choice->warps)};
    p.all_tiles = p.tiles * gemm->batches;
    p.blocks = sg_min(p.tiles, sg_max(places / gemm->batches, 1));
    if (choice->paired) p.blocks -= p.blocks % 2;
    if (choice->paired && (gemm->batches > 1 || sg_ceil_div(gemm->m, choice->tile_m) % 2 || p.blocks == 0))
        return false;
    p.k_share = sg_ceil_div(p.k_tiles, choice->split);
    p.trades_registers = consumers == 8 && p.sums >= 96 && resident == 1;
    p.threads = 32 * (consumers + (p.trades_registers ? 4 : 1));
    int registers = p.trades_registers ? TRADED_REGISTERS : sg_thread_registers(p.threads / 32 * resident);
    p.spare_registers = registers - p.sums - BOOKKEEPING_REGISTERS;

    int share_bytes = 32 * 4 * sg_gemm_run_width(gemm),
        stage_bytes = (choice->tile_m + choice->tile_n) * SG_GEMM_DEPTH_BYTES;
    int shares = choice->tile_m * choice->tile_n * 4 / share_bytes;
    int fixed_bytes =
        BARRIER_BYTES + (choice->split > 1 ? (int)sg_round_up(shares, choice->split) * share_bytes : 0);
    int room =
        (target->shared_bytes + SG_RESERVED_SHARED_BYTES) / resident - SG_RESERVED_SHARED_BYTES - fixed_bytes;
    int64_t loads = p.k_share * sg_ceil_div(p.tiles, p.blocks);
    int64_t kept_bytes = p.k_tiles * choice->tile_n * SG_GEMM_DEPTH_BYTES,
            image_bytes = choice->tile_m * SG_GEMM_DEPTH_BYTES;
    if (choice->keeps_weights) {
        if (p.tiles <= p.blocks || p.blocks % sg_ceil_div(gemm->n, choice->tile_n) != 0 ||
            kept_bytes + FEWEST_STAGES_BESIDE_WEIGHTS * image_bytes > room)
            return false;
        room -= (int)kept_bytes;
        fixed_bytes += (int)kept_bytes;
        stage_bytes = (int)image_bytes;
    }
    p.stages = (int)sg_min(sg_min(room / stage_bytes, MOST_STAGES), loads);
    bool exact = target->sizing == SG_SIZING_EXACT;
    if (!exact) p.stages = (int)sg_min(room / stage_bytes, MOST_STAGES_AT_ANY_SIZE);
    p.shared_bytes = p.stages * stage_bytes + fixed_bytes;
    *made = p;

    if (p.spare_registers < 0 || p.stages < (exact ? sg_min(loads, 3) : 3)) return false;
    if (!exact) return true;
    if (choice->teams > 1 && p.tiles < 3 * p.blocks / 2) return false;
    if (choice->split > 1 && (sg_gemm_is_integer(gemm) || p.k_tiles < choice->split || p.sums > 64 ||
                              p.all_tiles > sg_resident_clusters(target, resident, choice->split)))
        return false;
    /* A smaller share of the multiprocessor changes nothing once everything fits in it. */
    if (resident == 1 && p.all_tiles <= target->multiprocessors &&
        p.shared_bytes * 2 < target->shared_bytes && p.sums <= 32)
        return false;
    return resident <= 2 || p.all_tiles > sg_resident_clusters(target, resident - 1, choice->split);
}

/* The copy engine wants a valid stride also for an axis of size 1. */
static uint64_t stride_bytes(const sg_gemm *gemm, int64_t size, int64_t step) {
    return (uint64_t)((size > 1 ? step : padded_channels(gemm)) * gemm->element_bytes);
}

static sg_cuda_tensor_map image_map(const sg_gemm *gemm, int tile_m) {
    const sg_gemm_axis *x = &gemm->x, *y = &gemm->y;
    sg_cuda_tensor_map map = {
        .dtype = gemm->element,
        .rank = 2,
        .dim = {(uint64_t)gemm->channels, (uint64_t)x->in, (uint64_t)y->in, (uint64_t)gemm->items},
        .stride_bytes = {0, stride_bytes(gemm, x->in, x->step), stride_bytes(gemm, y->in, y->step),
                         stride_bytes(gemm, gemm->items, gemm->item_step)},
        .box = {(uint32_t)(SG_GEMM_DEPTH_BYTES / gemm->element_bytes), (uint32_t)tile_m},
        .step = {1, (uint32_t)x->stride, (uint32_t)y->stride, 1},
        .lower_corner = {(int)-x->pad_begin, (int)-y->pad_begin},
        .upper_corner = {upper_corner(x), upper_corner(y)}};
    if (is_windowed(gemm)) {
        map.rank = 4;
        map.pixels = (uint32_t)tile_m;
    }
    return map;
}

static sg_error *generate(const sg_cuda_job *job, const sg_cuda_candidate *choice, sg_cuda_kernel *kernel) {
    sg_gemm gemm;
    plan p;
    if (!sg_gemm_of(job, &gemm) || !make_plan(job->target, &gemm, choice, &p))
        return sg_fail(SG_ERR_INTERNAL, "a candidate does not fit its step");
    SG_TRY(sg_gemm_pack_factor(job->step, &gemm, padded_channels(&gemm), kernel));
    sg_cuda_launch *launch = sg_cuda_add_launch(kernel);
    if (!launch) return sg_out_of_memory();
    launch->grid[0] = (uint32_t)(choice->paired ? p.blocks / 2 : p.blocks);
    if (choice->split > 1 || choice->paired) sg_form_clusters(launch, choice->paired ? 2 : choice->split);
    launch->grid[2] = (uint32_t)gemm.batches;
    launch->block[0] = (uint32_t)p.threads;
    launch->shared_bytes = (uint32_t)p.shared_bytes;
    kernel->tensor_maps[kernel->tensor_map_count++] = image_map(&gemm, choice->tile_m);

    sg_text *source = &launch->source;
    sg_text_add(source, "#include \"fast_wgmma_gemm.cuh\"\n");
    sg_begin_gemm(source, job, &gemm, choice, padded_channels(&gemm), p.sums, p.spare_registers - p.sums / 8);
    SG_EMIT_SIZES(source, {"TEAMS", choice->teams}, {"TEAM_GROUPS", choice->warps / 4},
                  {"SPLIT", choice->split}, {"STAGES", p.stages}, {"WINDOWED", is_windowed(&gemm)},
                  {"TRADES_REGISTERS", p.trades_registers}, {"KEEPS_WEIGHTS", choice->keeps_weights},
                  {"PAIRED", choice->paired});
    SG_EMIT_VARYING(source, {"BLOCKS", launch->grid[0]}, {"ALTERNATES", p.tiles > p.blocks});
    sg_end_gemm(source, job, &gemm);
    sg_cuda_emit_signature(source, job->step, p.threads, choice->blocks_per_multiprocessor, 1);
    sg_text_add(source, "    sg_wgmma_gemm<P, GemmTail>::run(&map0, ");
    sg_emit_gemm_arguments(source, job, &gemm);
    sg_text_add(source, ", step_number);\n}\n");
    return NULL;
}

/* The cycles of one tile's depth: in the tensor cores, in reading shared memory, or in filling it. */
static double cycles_per_step(const sg_cuda_candidate *choice, bool copies_many_windows) {
    double weight_rows = choice->keeps_weights ? 0 : choice->tile_n;
    double filling = copies_many_windows
                         ? choice->tile_m * sg_wgmma_cost.window_row + weight_rows * sg_wgmma_cost.weight_row
                         : (choice->tile_m + weight_rows) * sg_wgmma_cost.row;
    double reading = (double)choice->tile_m / WGMMA_ROWS * (WGMMA_ROWS + choice->tile_n);
    return fmax(choice->tile_m * choice->tile_n / sg_wgmma_cost.area_per_cycle, fmax(reading, filling));
}

static double estimate(const sg_cuda_job *job, const sg_gemm *gemm, const sg_cuda_candidate *choice,
                       const plan *p) {
    double area = choice->tile_m * choice->tile_n;
    double tiles = ceil((double)(p->all_tiles * choice->split) / job->target->multiprocessors);
    double loads_in_flight = p->stages * fmin(tiles, choice->blocks_per_multiprocessor);
    double products = (double)p->k_share * fmax(cycles_per_step(choice, tiles > 1 && is_windowed(gemm)),
                                                sg_wgmma_cost.load_latency / loads_in_flight);
    double epilogue = area / choice->split / sg_wgmma_cost.stores_per_cycle + sg_wgmma_cost.epilogue_latency;
    bool overlaps = choice->teams > 1 || (choice->blocks_per_multiprocessor > 1 && tiles > 1);
    double cycles = overlaps ? tiles * fmax(products, epilogue) + fmin(products, epilogue)
                             : tiles * (products + epilogue);
    if (choice->paired) cycles += sg_wgmma_cost.pairing;
    if (choice->keeps_weights) cycles += sg_wgmma_cost.keeping;
    if (2 * p->shared_bytes + SG_RESERVED_SHARED_BYTES > job->target->shared_bytes &&
        cycles < sg_wgmma_cost.short_kernel)
        cycles += sg_wgmma_cost.late_start;
    if (choice->split > 1)
        cycles += sg_wgmma_cost.cluster_latency + tiles * area / sg_wgmma_cost.cluster_sums_per_cycle;
    return sg_cuda_microseconds(job->target, cycles);
}

static void offer(const sg_cuda_job *job, const sg_gemm *gemm, sg_cuda_candidate choice,
                  sg_cuda_candidates *candidates) {
    plan p;
    if (!make_plan(job->target, gemm, &choice, &p)) return;
    choice.microseconds = estimate(job, gemm, &choice, &p);
    sg_offer(candidates, choice, "%swgmma %dx%d teams %d split %d resident %d%s", sg_narrow_prefix(job->step),
             choice.tile_m, choice.tile_n, choice.teams, choice.split, choice.blocks_per_multiprocessor,
             choice.paired          ? " paired"
             : choice.keeps_weights ? " kept"
                                    : "");
}

/* A few plain ones, each of which is valid at any size. */
static void offer_for_many_shapes(const sg_cuda_job *job, const sg_gemm *gemm,
                                  sg_cuda_candidates *candidates) {
    static const struct {
        int m, n, resident, fewest_columns, most_columns;
    } choices[] = {{64, 32, 2, 1, 32},   {64, 64, 2, 33, INT32_MAX},   {128, 32, 2, 1, 32},
                   {128, 64, 2, 33, 96}, {128, 128, 1, 97, INT32_MAX}, {128, 256, 1, 256, INT32_MAX}};
    for (size_t i = 0; i < SG_COUNT_OF(choices); i++)
        if (gemm->n >= choices[i].fewest_columns && gemm->n <= choices[i].most_columns)
            offer(job, gemm,
                  (sg_cuda_candidate){.generate = generate,
                                      .tile_m = choices[i].m,
                                      .tile_n = choices[i].n,
                                      .warps = 4 * choices[i].m / WGMMA_ROWS,
                                      .teams = 1,
                                      .split = 1,
                                      .blocks_per_multiprocessor = choices[i].resident},
                  candidates);
}

void sg_offer_wgmma_gemm(const sg_cuda_job *job, sg_cuda_candidates *candidates) {
    static const int splits[] = {1, 2, 3, 4, 6, 8};
    sg_gemm gemm;
    if (!sg_gemm_of(job, &gemm) || !applies(job, &gemm)) return;
    if (job->target->sizing != SG_SIZING_EXACT) {
        offer_for_many_shapes(job, &gemm, candidates);
        return;
    }
    for (const struct tiling *tiling = tilings; tiling < tilings + SG_COUNT_OF(tilings); tiling++) {
        if (tiling->n - 32 >= gemm.n || (tiling->m > 64 && tiling->m / 2 >= gemm.m)) continue;
        for (size_t i = 0; i < (tiling->teams > 1 ? 1 : SG_COUNT_OF(splits)); i++)
            for (int resident = 1; resident <= 4; resident++) {
                sg_cuda_candidate choice = {.generate = generate,
                                            .tile_m = tiling->m,
                                            .tile_n = tiling->n,
                                            .warps = 4 * tiling->groups,
                                            .teams = tiling->teams,
                                            .split = splits[i],
                                            .blocks_per_multiprocessor = resident};
                offer(job, &gemm, choice, candidates);
                if (choice.split > 1) continue;
                choice.paired = true;
                offer(job, &gemm, choice, candidates);
                choice.paired = false;
                choice.keeps_weights = true;
                offer(job, &gemm, choice, candidates);
            }
    }
}
