/* Float32 products with constant weights, for dense and recurrent layers. The weights are wanted with one
 * output to a row, which is how MXNet stores them, so as a rule they are the model's own parameters and take
 * no further memory. Everything here lies in the program's arena, and is immutable once the task is made. */
#pragma once

#include "codegen/cpu/packing/paired_panels.h"
#include "codegen/cpu/simd/dense/dense.h"

extern const sg_cpu_kernel sg_cpu_dense /* MATMUL */, sg_cpu_dense_rnn, sg_cpu_banded_rnn, sg_cpu_layer_norm;

/* The plan of sg_cpu_layer_norm. The scale and the shift are inputs, or SG_NO_INPUT. */
typedef struct sg_norm_plan {
    int64_t columns;
    int scale, shift;
} sg_norm_plan;

/* ---- weights.c ---- */

/* With paired terms a block has so many outputs, and the last may have a panel more. */
enum { SG_PAIRED_BLOCK = 2 * SG_PAIRED_WIDTH };

/* Up to SG_DENSE_COLUMNS outputs. */
typedef struct sg_weight_block {
    const float *rows;
    int64_t first, count;
    const float *paired; /* for paired terms: its panels, or beside `rows` only their notes */
} sg_weight_block;

/* Merged layers keep their own matrices, so the blocks need not be adjacent. */
typedef struct sg_dense_weights {
    int64_t inputs, outputs, block_count;
    sg_weight_block *blocks;
    sg_paired_panels paired;  /* zeroed for plain sums */
    int64_t outputs_in_place; /* whose blocks have `rows` beside their notes */
} sg_dense_weights;

/* `value` is a constant [outputs, inputs], whose dense rows the task then holds. */
sg_error *sg_hold_rows(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value, const float **rows);
/* `value` is a constant [inputs, outputs], or with `by_output` the transpose. Blocks have `width` outputs. */
sg_error *sg_hold_blocks(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value, bool by_output,
                         int64_t width, sg_dense_weights *weights);
/* Likewise for paired terms. Weights that lie with one output to a row stay there, unless it `packs` them. */
sg_error *sg_hold_paired_blocks(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                bool by_output, bool packs, sg_dense_weights *weights);
/* For packing a constant [inputs, outputs], but without a width. `value` becomes the parameter under a
 * transposing view, so that the panels can stand in for its memory. */
sg_panel_source sg_dense_source(const sg_ir *ir, sg_value *value);
/* Whether the kernels here read the constant where it lies. */
bool sg_lies_by_output(const sg_ir *ir, sg_value value, bool by_output);

/* ---- product.c ---- */

/* The estimate for so many rows of x and so many weights. */
double sg_dense_cycles(const sg_cpu_costs *costs, int64_t rows, double weights);
/* Whether so many rows of x are multiplied faster as panels. */
bool sg_dense_wants_panels(const sg_simd *simd, int64_t rows, int64_t inputs);
/* Whether so many weights, which one thread reads again and again, exceed its own cache. */
bool sg_dense_streams(int64_t weights);

/* A whole product, shared among threads. */
typedef struct sg_dense_plan {
    sg_dense_weights weights;
    int64_t rows, band_rows, bands;
    int64_t shares;   /* the rows are cut into so many equal parts, and those into bands */
    bool keeps_bands; /* an item of work is a whole band */
    int threads;
    double cycles;
    bool has_panels;
    bool turns; /* with paired terms: the panels are of x, and the weights are read in place */
    /* For each thread. */
    sg_cpu_space panels;      /* of a band of x, or of a block of weights that is packed in each run */
    sg_cpu_space latest_band; /* the number of the band that it has packed or copied */
    sg_cpu_space activated;   /* with paired terms: a block's results */
} sg_dense_plan;

static inline bool sg_dense_is_paired(const sg_dense_plan *plan) {
    return plan->weights.paired.rows > 0;
}

/* Whether such a product has paired terms. Pure. */
bool sg_dense_wants_pairs(const sg_cpu_planner *planner, sg_value weights, bool by_output, int64_t rows);
/* A second copy of so few weights is small, and so many rows repay making it. */
static inline bool sg_dense_repays_packing(int64_t rows, int64_t weights) {
    return rows >= 8 && weights <= 160 << 10;
}

sg_error *sg_dense_plan_create(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value weights,
                               bool by_output, int64_t rows, sg_dense_plan *plan);
/* Reads only x, y, their strides, the finish and the activation from `whole`. */
void sg_dense_run(const sg_cpu_call *call, const sg_dense_plan *plan, const sg_dense_product *whole);

/* ---- pairs.c ---- */

void sg_dense_reserve_pairs(sg_cpu_task *task, sg_dense_plan *plan);
/* `part` is one band by this block. */
void sg_dense_multiply_pairs(const sg_cpu_call *call, const sg_dense_plan *plan, const sg_weight_block *block,
                             const sg_dense_product *part, bool repeats_rows, int thread);
