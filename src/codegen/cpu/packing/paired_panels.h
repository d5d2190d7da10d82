/* A constant matrix that is packed for products with paired terms (simd/pairs/pairs.h). Only those loops can
 * read it. It lies in the program's arena, and is immutable once built. */
#pragma once

#include "codegen/cpu/packing/panels.h"
#include "codegen/cpu/simd/pairs/pairs.h"

/* A product with more rows may copy them in blocks, and then does so in each call. */
enum { SG_LEAST_COPIED_ROWS = 200 };

typedef struct sg_paired_panels {
    int64_t depth, rows; /* of the matrix, and of a panel with its notes */
    float demand;
    /* The sum and the number of the exponents of some columns' sizes, whose mean is the layer's. */
    int64_t exponents, sampled;
    int64_t most_rows; /* of x, that are copied at a time */
    sg_cpu_space copies, notes;
} sg_paired_panels;

/* Whether the processor gains from paired terms for such a matrix. Pure. */
bool sg_pairs_pay(const sg_cpu_planner *planner, int64_t depth, int64_t columns);
/* Like sg_hold_panels, for one matrix. The source's width is ignored. `paired` starts zeroed, and may serve
 * several matrices of one depth. */
sg_error *sg_hold_paired_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                sg_panel_source source, sg_paired_panels *paired, const float **panels);
/* For a matrix that stays where it lies, with a row of `depth` floats for each column: the notes of each
 * panel in turn. `value` is the constant that `rows` holds. */
sg_error *sg_hold_paired_notes(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                               const float *rows, int64_t depth, int64_t columns, sg_paired_panels *paired,
                               const float **notes);
/* For products that usually have at most so many rows. */
void sg_reserve_paired_rows(sg_cpu_task *task, sg_paired_panels *paired, int64_t rows);
/* As the layer loops' `multiply`. */
void sg_multiply_pairs(const sg_cpu_call *call, const sg_paired_panels *paired,
                       const sg_packed_product *product, int thread);
/* For weights in place, as the pair loops' `multiply_turned`. The rows are at most those reserved, and
 * `panels` is the thread's room for them. */
void sg_multiply_turned_pairs(const sg_cpu_call *call, const sg_paired_panels *paired,
                              const sg_packed_product *product, const float *notes, float *panels,
                              int thread);
