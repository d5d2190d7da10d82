/* The build compiles this file once per instruction set, which it names in SG_ISA. */
#include "codegen/cpu/simd/layers/lanewise.h"
#include "codegen/cpu/simd/layers/packed_gemm.h"
#include "codegen/cpu/simd/layers/stencil.h"
#include "codegen/cpu/simd/layers/winograd.h"
#include "codegen/cpu/simd/layers/winograd_1d.h"
#if SG_LANES == 16
#include "codegen/cpu/simd/pairs/turned_pairs.h"
#endif

#define TABLE_NOW(set) sg_layer_loops_##set
#define TABLE(set) TABLE_NOW(set)

const sg_layer_loops TABLE(SG_ISA) = {
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .winograd_width = WINOGRAD_WIDTH,
    .multiply = multiply,
    .multiply_lanewise = multiply_lanewise,
    .winograd_gains = winograd_gains,
    .energies = energies,
    .line_inputs = line_inputs,
    .line_outputs = line_outputs,
    .line_filter = line_filter,
    .winograd_inputs = winograd_inputs,
    .winograd_outputs = winograd_outputs,
    .slide = slide,
#if SG_LANES == 16
    .pairs = &(const sg_pair_loops){scale_panel, pack_panel, scale_rows, multiply_pairs, turn_rows,
                                    multiply_turned},
#endif
};
