/* A dense layer's block of weights in a product with paired terms. Large weights stay where they lie. For
 * many rows a thread packs one block at a time, right before it multiplies, and for few it packs the rows in
 * their place. */
#include "codegen/cpu/kernels/dense/dense.h"

enum { WIDEST_BLOCK = SG_PAIRED_BLOCK + SG_PAIRED_WIDTH };

void sg_dense_reserve_pairs(sg_cpu_task *task, sg_dense_plan *plan) {
    sg_paired_panels *paired = &plan->weights.paired;
    sg_reserve_paired_rows(task, paired, plan->band_rows);
    plan->activated = sg_cpu_reserve_private(task, plan->band_rows * WIDEST_BLOCK, sizeof(float));
    int64_t columns =
        plan->turns ? sg_round_up(plan->band_rows, SG_PAIRED_WIDTH) + SG_PAIRED_WIDTH : WIDEST_BLOCK;
    plan->panels = sg_cpu_reserve_private(task, plan->weights.outputs_in_place ? paired->rows * columns : 0,
                                          sizeof(float));
}

static const float *pack_block(const sg_cpu_call *call, const sg_dense_plan *plan,
                               const sg_weight_block *block, int thread) {
    const sg_paired_panels *paired = &plan->weights.paired;
    float *panels = (float *)sg_cpu_space_at(call, plan->panels, thread);
    for (int64_t at = 0; at < block->count; at += SG_PAIRED_WIDTH)
        call->task->simd->layers->pairs->pack_panel(
            panels + at * paired->rows, block->rows + at * paired->depth, paired->depth,
            sg_min(block->count - at, SG_PAIRED_WIDTH), block->paired + at * SG_PAIRED_NOTES);
    return panels;
}

void sg_dense_multiply_pairs(const sg_cpu_call *call, const sg_dense_plan *plan, const sg_weight_block *block,
                             const sg_dense_product *part, bool repeats_rows, int thread) {
    sg_packed_product p = {part->m,
                           part->n,
                           part->k,
                           part->x,
                           part->x_row,
                           .b = plan->turns   ? block->rows
                                : block->rows ? pack_block(call, plan, block, thread)
                                              : block->paired,
                           .b_rows = plan->weights.paired.rows,
                           .c = part->y,
                           .c_row = part->y_row,
                           .finish = part->finish,
                           .repeats_rows = repeats_rows,
                           .next_b = block->rows ? block->rows + part->n * part->k : NULL};
    /* An activation comes between the bias and the rest of the finish. */
    if (part->activation) {
        p.c = (float *)sg_cpu_space_at(call, plan->activated, thread);
        p.c_row = p.n;
        p.finish = (sg_finish){part->finish.bias};
    }
    if (plan->turns)
        sg_multiply_turned_pairs(call, &plan->weights.paired, &p, block->paired,
                                 (float *)sg_cpu_space_at(call, plan->panels, thread), thread);
    else
        sg_multiply_pairs(call, &plan->weights.paired, &p, thread);
    if (!part->activation) return;
    part->activation(p.c, p.c, p.c, p.c, p.m * p.n);
    call->task->simd->dense->finish(&(sg_block){(char *)part->y, part->y_row, 1},
                                    &(sg_block){(char *)p.c, p.n, 1}, p.m, p.n, &part->finish);
}
