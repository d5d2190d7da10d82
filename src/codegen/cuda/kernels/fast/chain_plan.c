/* How a chain's work is laid out in a block, and what that costs. */
#include <math.h>

#include "codegen/cuda/kernels/costs.h"
#include "codegen/cuda/kernels/fast/chain.h"

enum {
    GROUP = 16,
    BAND = 16,
    FRAGMENT_BYTES = 512,
    MOST_PROJECTED = 12, /* bands by groups in a warp, of 8 registers each */
    MOST_FILTERED = 8,   /* pixels in a thread, of 4 registers each */
    WORKING_REGISTERS = 44,
};

/* Of one slab: the instructions of the busiest warp and of all together, and the cycles of shared memory and
 * of the tensor cores. */
typedef struct work {
    double longest, instructions, shared, products;
    int registers;
} work;

static int span_of(const sg_gemm_axis *axis, int64_t outputs) {
    return (int)((outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1);
}

static double epilogue_instructions(const sg_node *node) {
    int count = 0;
    for (int i = 0; i < node->expr.count; i++)
        count += node->expr.at[i].fn != SG_FN_OPERAND && node->expr.at[i].fn != SG_FN_LITERAL;
    return count;
}

/* `parts` parts, each of which takes a warp that much. */
static work in_parts(double parts, int warps, work part) {
    return (work){ceil(parts / warps) * part.instructions, parts * part.instructions, parts * part.shared,
                  parts * part.products, part.registers};
}

static bool is_less(work a, work b) {
    return !b.registers ||
           a.longest + (a.instructions / 4 + a.shared) / 2 < b.longest + (b.instructions / 4 + b.shared) / 2;
}

static work product_part(int bands, int groups, double steps) {
    return (work){.instructions = steps * (bands + groups + 4 * bands * groups),
                  .shared = steps * 4 * (bands + groups),
                  .products = steps * 4 * bands * groups,
                  .registers = 8 * bands * groups + 4 * (bands + groups)};
}

static work plan_expansion(const sg_chain *chain, const sg_cuda_candidate *choice, sg_chain_plan *p) {
    work best = {0};
    int all_groups = choice->width / GROUP;
    for (int groups = 1; groups <= 4; groups++)
        for (int bands = 1; bands * groups <= 6 && all_groups % groups == 0; bands++) {
            work part = product_part(bands, groups, (double)chain->k_steps);
            part.instructions += sg_chain_cost.part_instructions + sg_chain_cost.band_instructions * bands +
                                 2 * bands * groups * (1 + 4 * epilogue_instructions(chain->expansion));
            part.shared += 8 * bands * groups;
            int64_t parts = sg_ceil_div(p->halo_y * p->halo_x, BAND * bands) * (all_groups / groups);
            work all = in_parts((double)parts, choice->warps, part);
            if (!is_less(all, best)) continue;
            best = all;
            p->expanded_bands = bands;
            p->expanded_groups = groups;
        }
    return best;
}

static work plan_filter(const sg_chain *chain, const sg_cuda_candidate *choice, sg_chain_plan *p) {
    const sg_gemm *windows = &chain->filtering;
    double taps = (double)windows->taps, weights = chain->filter->prim == SG_PRIM_POOL ? 0 : taps;
    bool widens = !chain->expansion && chain->element_bytes == 2;
    work best = {0};
    for (int y = 1; y <= MOST_FILTERED; y++)
        for (int x = 1; x * y <= MOST_FILTERED && choice->tile_m % y == 0; x++) {
            if (choice->tile_n % x != 0) continue;
            double loads = fmin(span_of(&windows->y, y) * span_of(&windows->x, x), x * y * taps);
            work part = {.instructions = sg_chain_cost.part_instructions + weights +
                                         loads * (widens ? 5 : 1) +
                                         x * y * (4 * (taps + epilogue_instructions(chain->filter)) + 4),
                         .shared = 4 * (loads / (1 + widens) + weights / 2 + x * y),
                         .registers = 4 * (x * y + (int)fmin(weights, 15) + span_of(&windows->x, x))};
            int64_t threads = (int64_t)choice->width / 4 * (choice->tile_m / y) * (choice->tile_n / x);
            work all = in_parts((double)sg_ceil_div(threads, 32), choice->warps, part);
            if (!is_less(all, best)) continue;
            best = all;
            p->filtered_y = y;
            p->filtered_x = x;
        }
    return best;
}

/* Zeroed if the sums do not fit the registers. */
static work plan_projection(const sg_chain *chain, const sg_cuda_candidate *choice, sg_chain_plan *p) {
    int64_t all_bands = sg_ceil_div(choice->tile_m * choice->tile_n, BAND),
            all_groups = sg_ceil_div(chain->outputs, GROUP);
    work best = {0};
    for (int across = 1; across <= choice->warps; across++) {
        int64_t groups = sg_ceil_div(all_groups, across),
                bands = sg_ceil_div(all_bands, choice->warps / across);
        if (bands * groups > MOST_PROJECTED) continue;
        work part = product_part((int)bands, (int)groups, choice->width * chain->element_bytes / 32.0);
        work all = in_parts((double)(sg_ceil_div(all_bands, bands) * sg_ceil_div(all_groups, groups)),
                            choice->warps, part);
        if (!is_less(all, best)) continue;
        best = all;
        p->projected_bands = (int)bands;
        p->projected_groups = (int)groups;
    }
    return best;
}

static int reserve(sg_chain_plan *p, int64_t bytes) {
    int start = p->shared_bytes;
    p->shared_bytes += (int)sg_round_up(bytes, 128);
    return start;
}

static int operand_bytes(const sg_node *node) {
    return node && node->expr.count ? 16 * (node->input_count - node->operand_start) : 0;
}

static void lay_out_shared_memory(const sg_chain *chain, const sg_cuda_candidate *choice, sg_chain_plan *p) {
    int64_t slab = choice->width, size = chain->element_bytes,
            tile = (int64_t)choice->tile_m * choice->tile_n;
    int64_t halo = (int64_t)p->halo_y * p->halo_x, copies = p->slabs > 1 ? 2 : 1;
    int64_t out_groups = chain->projection ? sg_ceil_div(chain->outputs, GROUP) : 0;
    p->marks = (int)sg_round_up(sg_round_up(halo, BAND * p->expanded_bands), 32);
    p->operand_bytes = 32 + operand_bytes(chain->expansion) + operand_bytes(chain->filter);
    reserve(p, (int64_t)p->patch_y * p->patch_x * chain->pixel_bytes);
    p->hidden_at = reserve(p, (halo | 1) * slab * (chain->expansion ? 4 : size));
    p->filtered_at = reserve(p, chain->projection ? tile * (slab * size + 16) : 0);
    p->first_weights_at = reserve(p, slab / GROUP * chain->k_steps * FRAGMENT_BYTES);
    p->last_weights_at = reserve(p, slab * out_groups * GROUP * size);
    p->taps_at =
        reserve(p, chain->filter->prim == SG_PRIM_POOL ? 0 : copies * chain->filtering.taps * slab * 4);
    p->operands_at = reserve(p, copies * slab / 4 * p->operand_bytes);
    p->marks_at = reserve(p, p->marks / 8);
    int64_t shares = choice->split > 1 ? sg_ceil_div(tile, 8) * out_groups : 0;
    p->inbox_at = reserve(p, sg_round_up(shares, choice->split) * FRAGMENT_BYTES);
    p->barrier_at = reserve(p, 8);
}

static double estimate(const sg_cuda_target *target, const sg_chain *chain, const sg_cuda_candidate *choice,
                       const sg_chain_plan *p, const work *phases) {
    double slabs = (double)p->slabs, alone = sg_chain_cost.load_latency,
           instructions = sg_chain_cost.warp_instructions * choice->warps;
    double shared = 0, products = 0;
    for (const work *phase = phases; phase < phases + 3; phase++) {
        if (!phase->registers) continue;
        alone += slabs * (sg_chain_cost.phase_latency +
                          fmax(fmax(phase->longest * sg_core_cost.cycles_per_instruction,
                                    phase->instructions / sg_core_cost.instructions_per_cycle),
                               fmax(phase->shared, phase->products)));
        instructions += slabs * phase->instructions;
        shared += slabs * phase->shared;
        products += slabs * phase->products;
    }
    double image_bytes = chain->expansion ? p->hidden_at : slabs * (p->filtered_at - p->hidden_at);
    double weight_bytes = slabs * (p->operands_at - p->first_weights_at);
    double result_bytes = choice->tile_m * choice->tile_n *
                          (chain->projection ? 4.0 * (double)chain->outputs : 2.0 * slabs * choice->width);
    double moving = (image_bytes + weight_bytes + result_bytes) / sg_core_cost.l2_bytes_per_cycle;
    alone += (image_bytes + result_bytes + weight_bytes / 4) / sg_core_cost.l2_bytes_per_cycle;
    int64_t blocks = p->tiles * choice->split, places = (int64_t)target->multiprocessors * p->resident;
    if (chain->projection && choice->split > 1) {
        alone += sg_chain_cost.cluster_latency;
        places = sg_max(sg_resident_clusters(target, p->resident, choice->split), 1) * choice->split;
    }
    double busy =
        fmax(fmax(instructions / sg_core_cost.instructions_per_cycle, moving), fmax(shared, products));
    double each = ceil((double)blocks / target->multiprocessors), waves = (double)sg_ceil_div(blocks, places);
    double cycles = hypot(waves * alone, (each - waves > 0 ? each : 0) * busy);
    return sg_cuda_microseconds(target, p->resident == 1 ? cycles * sg_chain_cost.alone_factor : cycles);
}

bool sg_plan_chain(const sg_cuda_target *target, const sg_chain *chain, const sg_cuda_candidate *choice,
                   sg_chain_plan *plan) {
    const sg_gemm *filtering = &chain->filtering, *expanding = &chain->expanding;
    sg_chain_plan p = {.tiles = filtering->items * sg_ceil_div(filtering->y.out, choice->tile_m) *
                                sg_ceil_div(filtering->x.out, choice->tile_n),
                       .slabs = sg_ceil_div(sg_ceil_div(chain->hidden, choice->width), choice->split),
                       .halo_y = span_of(&filtering->y, choice->tile_m),
                       .halo_x = span_of(&filtering->x, choice->tile_n),
                       .expanded_bands = 1,
                       .expanded_groups = 1,
                       .projected_bands = 1,
                       .projected_groups = 1};
    work phases[3] = {{0}, plan_filter(chain, choice, &p)};
    if (chain->expansion) {
        p.patch_y = span_of(&expanding->y, p.halo_y);
        p.patch_x = (int)sg_round_up(span_of(&expanding->x, p.halo_x), chain->pixel_bytes == 8 ? 2 : 1);
        phases[0] = plan_expansion(chain, choice, &p);
    }
    if (chain->projection && !(phases[2] = plan_projection(chain, choice, &p)).registers) return false;
    lay_out_shared_memory(chain, choice, &p);

    int registers =
        WORKING_REGISTERS + phases[2].registers + (int)sg_max(phases[0].registers, phases[1].registers);
    int64_t wanted = sg_max(sg_ceil_div(p.tiles * choice->split, target->multiprocessors), 2);
    p.resident = (int)sg_min((target->shared_bytes + SG_RESERVED_SHARED_BYTES) /
                                 (p.shared_bytes + SG_RESERVED_SHARED_BYTES),
                             wanted);
    while (p.resident > 0 && sg_thread_registers(p.resident * choice->warps) < registers) p.resident--;
    if (p.resident == 0) return false;
    p.microseconds = estimate(target, chain, choice, &p, phases);
    *plan = p;
    return true;
}

static void list_slabs(const sg_cuda_target *target, const sg_chain *chain, sg_cuda_candidate choice,
                       sg_cuda_candidates *candidates) {
    static const int most_groups[] = {1, 2, 3, 4, 6, 9};
    int64_t groups = sg_ceil_div(chain->hidden, GROUP), share = sg_ceil_div(groups, choice.split);
    for (size_t i = 0; i < SG_COUNT_OF(most_groups); i++) {
        int64_t slabs = sg_ceil_div(share, most_groups[i]), slab_groups = sg_ceil_div(share, slabs);
        bool leaves_a_block_idle = (choice.split - 1) * slabs * slab_groups >= groups;
        if (slab_groups * GROUP == choice.width || leaves_a_block_idle) continue;
        choice.width = (int)slab_groups * GROUP;
        for (choice.warps = 4; choice.warps <= 16; choice.warps *= 2) {
            sg_chain_plan plan;
            if (!sg_plan_chain(target, chain, &choice, &plan)) continue;
            choice.microseconds = plan.microseconds;
            sg_offer(candidates, choice, "mma chain %dx%d slab %d split %d warps %d", choice.tile_m,
                     choice.tile_n, choice.width, choice.split, choice.warps);
        }
    }
}

/* No tile is worth a try if one of half its size covers the axis, or if a third of the tiles' room is waste.
 */
static bool suits(int tile, int64_t size) {
    return tile <= 2 || (tile / 2 < size && 2 * sg_round_up(size, tile) <= 3 * size);
}

void sg_list_chain_choices(const sg_cuda_target *target, const sg_chain *chain, sg_cuda_candidate blank,
                           sg_cuda_candidates *candidates) {
    static const int tiles[][2] = {{1, 7}, {1, 32}, {2, 2},  {2, 4},  {2, 7},   {2, 8},
                                   {4, 4}, {4, 7},  {4, 8},  {4, 14}, {7, 7},   {7, 8},
                                   {8, 8}, {7, 14}, {8, 14}, {8, 16}, {14, 14}, {16, 16}};
    static const int splits[] = {1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 36};
    int most_split = chain->projection ? SG_LARGEST_CLUSTER : INT32_MAX;
    for (size_t i = 0; i < SG_COUNT_OF(tiles); i++) {
        if (!suits(tiles[i][0], chain->filtering.y.out) || !suits(tiles[i][1], chain->filtering.x.out))
            continue;
        blank.tile_m = tiles[i][0];
        blank.tile_n = tiles[i][1];
        for (size_t j = 0; j < SG_COUNT_OF(splits) && splits[j] <= most_split; j++) {
            blank.split = splits[j];
            list_slabs(target, chain, blank, candidates);
        }
    }
}
