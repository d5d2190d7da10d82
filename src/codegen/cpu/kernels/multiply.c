#include "codegen/cpu/kernels/multiply.h"

/* A block takes some milliseconds. Where a sum is cut follows from its length alone, so that results do not
 * depend on how the threads divide the rows and columns. */
enum {
    BLOCK_PRODUCTS = 1 << 24,
    BLOCK_ROWS = 192,
    COLUMN_MULTIPLE = 32,
    LONGEST_SUM = 4096,
    PARTIAL_SUM = 1024
};

static void multiply_by_blocks(const sg_cpu_call *call, const sg_simd_numeric *loops, const sg_product *p) {
    size_t size = sg_dtype_size(call->task->out->dtype);
    int64_t rows = sg_min(p->m, BLOCK_ROWS), depth = p->k > LONGEST_SUM ? PARTIAL_SUM : p->k;
    int64_t columns = sg_round_up(BLOCK_PRODUCTS / (rows * depth), COLUMN_MULTIPLE);
    for (int64_t k = 0; k < p->k; k += depth)
        for (int64_t row = 0; row < p->m; row += rows)
            for (int64_t column = 0; column < p->n; column += columns) {
                if (sg_run_is_stopped(call->run)) return;
                loops->multiply(&(sg_product){sg_min(rows, p->m - row), sg_min(columns, p->n - column),
                                              sg_min(depth, p->k - k), sg_block_at(p->a, size, row, k),
                                              sg_block_at(p->b, size, k, column),
                                              sg_block_at(p->c, size, row, column), p->adds || k > 0});
            }
}

void sg_cpu_multiply(const sg_cpu_call *call, const sg_product *product) {
    const sg_simd_numeric *loops = call->task->simd->numeric[sg_lane_of(call->task->out->dtype)];
    double products = (double)product->m * (double)product->n * (double)product->k;
    sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
    if (products > BLOCK_PRODUCTS || (products > 0 && product->k > LONGEST_SUM))
        multiply_by_blocks(call, loops, product);
    else
        loops->multiply(product);
    sg_set_float_mode(before);
}
