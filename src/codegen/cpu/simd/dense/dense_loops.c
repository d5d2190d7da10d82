/* The build compiles this file once per instruction set, which it names in SG_ISA. */
#include "codegen/cpu/simd/dense/dense_gemm.h"
#include "codegen/cpu/simd/dense/functions.h"
#include "codegen/cpu/simd/dense/pooling.h"
#include "codegen/cpu/simd/dense/row_folds.h"
#include "codegen/cpu/simd/dense/row_sums.h"
#include "codegen/cpu/simd/dense/rows.h"

#define TABLE_NOW(set) sg_dense_loops_##set
#define TABLE(set) TABLE_NOW(set)

const sg_dense_loops TABLE(SG_ISA) = {PANEL_WIDTH,  pack,         pack_columns,    multiply,
                                      combine_rows, exponentiate, magnitude,       visible_columns,
                                      scale_rows,   normalize,    lstm_cell,       gru_cell,
                                      finish_block, pool,         fold_float_rows, FUNCTIONS};
