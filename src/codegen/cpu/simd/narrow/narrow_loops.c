/* The build compiles this file once per instruction set, which it names in SG_ISA. */
#include "codegen/cpu/simd/narrow/integer_gemm.h"
#include "codegen/cpu/simd/narrow/integer_stencil.h"
#include "codegen/cpu/simd/narrow/integer_winograd.h"
#include "codegen/cpu/simd/narrow/requantize.h"
#include "codegen/cpu/simd/narrow/weight_only.h"

#if defined(__AVX2__) && !defined(VNNI)
#include "codegen/cpu/simd/narrow/clipped_gemm.h"
#define CLIPPED_LOOPS (&clipped_loops)
#else
#define CLIPPED_LOOPS NULL
#endif

#define TABLE_NOW(set) sg_narrow_loops_##set
#define TABLE(set) TABLE_NOW(set)
#define QUOTE_NOW(set) #set
#define QUOTE(set) QUOTE_NOW(set)

const sg_narrow_loops TABLE(SG_ISA) = {
    .name = QUOTE(SG_ISA),
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .depth = DEPTH,
    .rate = 2 * LANES * DEPTH,
    .stage = stage,
    .fill = fill,
    .sum = sum,
    .add_weights = add_weights,
    .interleave = interleave,
    .multiply = multiply,
    .depthwise = depthwise,
    .add_first_sums = add_first_sums,
    .subtract_products = subtract_products,
    .requantize = requantize,
    .quantize = quantize,
    .transform_input = transform_input,
    .transform_output = transform_output,
    .max_pool = max_pool,
    .multiply_weight_only = multiply_weight_only,
    .widen = widen,
    .clipped = CLIPPED_LOOPS,
};
