/* Float32 products that do a third of their work with additions, for processors whose adders run beside their
 * multipliers. They use Winograd's inner-product identity:
 *
 *     x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
 *
 * The last two terms are summed once for each row of x and each column of weights. Of every three terms, two
 * are paired like this and one is plain, which keeps two adders and two multipliers busy.
 *
 * The rounding error follows the sizes of the two operands, where a plain sum's follows its terms. So both
 * are scaled to one size by powers of two, and a row of x is paired only if it is even: it has more large
 * values than a column has small ones, so that some terms are large. Any other row gets plain sums. A
 * result's bits depend on its own row of x and on the weights alone.
 *
 * The loops use one thread and allocate nothing. */
#pragma once

#include "codegen/cpu/simd/layers/layers.h"

enum {
    SG_PAIRED_WIDTH = 16, /* the columns of a panel */
    /* A panel's size is 2 to this power, so weights are only scaled up, which is exact. */
    SG_PAIRED_EXPONENT = 20,
};

/* The rows that follow a panel's weights. */
enum {
    SG_PAIRED_SCALE,      /* of the column */
    SG_PAIRED_FACTOR,     /* undoes that */
    SG_PAIRED_SUM,        /* of its own paired products, negated */
    SG_PAIRED_TURNED_SUM, /* the same sum, for weights whose terms were not negated */
    SG_PAIRED_DEMAND,     /* the large values that an even row needs; 0 in a panel that is not paired */
    SG_PAIRED_NOTES
};

/* The second term of every other pair is negated in both operands. Otherwise the products x0 x1 of positive
 * inputs would pile up, and the sum would lose bits before they are taken away. */
static inline bool sg_is_negated_term(int64_t k) {
    return k % 6 == 4;
}

/* How rows of x are made to match the weights. */
typedef struct sg_row_scaling {
    float demand;     /* the largest among all the layer's columns */
    int32_t exponent; /* of their size */
    bool negates;     /* false for weights that are read in place */
} sg_row_scaling;

/* Scaled copies of some rows of x, the even ones first. */
typedef struct sg_paired_rows {
    const float *first; /* where the first of them came from */
    int64_t count, even;
    struct sg_paired_row {
        int32_t index;
        float factor, sum; /* as for a column; an uneven row's sum is NaN */
    } at[];
} sg_paired_rows;

/* From one copy to the next, in floats. An odd number of cache lines keeps a tile's rows in different sets.
 */
static inline int64_t sg_paired_pitch(int64_t depth) {
    return ((depth + SG_PAIRED_WIDTH - 1) / SG_PAIRED_WIDTH | 1) * SG_PAIRED_WIDTH;
}

typedef struct sg_pair_loops {
    /* Scales a panel of `depth` rows in place, and writes its notes. Denormals must not be flushed. */
    void (*scale_panel)(float *panel, int64_t depth);
    /* Makes the same panel again, given its notes, from a matrix with a row for each of its columns. */
    void (*pack_panel)(float *panel, const float *weights, int64_t depth, int64_t columns,
                       const float *notes);
    void (*scale_rows)(const sg_packed_product *product, sg_row_scaling how, sg_paired_rows *rows,
                       float *copies);
    /* `b` is such panels, and `b_rows` includes their notes. There are no `segment_rows`. */
    void (*multiply)(const sg_packed_product *product, const sg_paired_rows *rows, const float *copies);
    /* Makes panels of the copies. There is room for one more than they fill. */
    void (*turn_rows)(const sg_paired_rows *rows, const float *copies, int64_t depth, float *panels);
    /* `b` has a row for each of at most three panels' columns, and `notes` are those panels'. The finish has
     * no leaky ReLU.
     */
    void (*multiply_turned)(const sg_packed_product *product, const float *notes, int32_t exponent,
                            const sg_paired_rows *rows, const float *panels);
} sg_pair_loops;
