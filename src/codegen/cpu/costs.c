#include "codegen/cpu/costs.h"

/* The last row serves every processor that has none of its own. Its figures were chosen on AVX2. */
static const sg_cpu_costs tables[] = {
    {
        .packed_rate = 16,
        .general_rate = 8,
        .window_rate = 4,
        .weights_per_cycle = 8,
        .least_rows = 3,
        .regroup_value = 6,
        .winograd_filter = 3,
        .winograd_input = 7,
        .winograd_output = 6,
        .winograd_least_tiles = 4,
        .map = 0.25,
        .cheap_function = 0.125,
        .costly_function = 3,
        .element = {[SG_PRIM_IOTA] = 1,
                    [SG_PRIM_GATHER] = 0.5,
                    [SG_PRIM_SCATTER] = 1,
                    [SG_PRIM_REDUCE] = 0.5,
                    [SG_PRIM_ARG_REDUCE] = 1,
                    [SG_PRIM_SCAN] = 3,
                    [SG_PRIM_SORT] = 8,
                    [SG_PRIM_SOFTMAX] = 2,
                    [SG_PRIM_NORMALIZE] = 2,
                    [SG_PRIM_RESAMPLE] = 1,
                    [SG_PRIM_ROI_POOL] = 4},
        .layer_norm = 1,
        .pool_tap = 0.25,
        .nms_pair = 1,
        .onednn_least_flops = 1 << 26,
        .onednn_least_weights = 1 << 16,
        .onednn_least_bf16_weights = 1024,
    },
};

const sg_cpu_costs *sg_cpu_costs_of(const sg_simd *simd) {
    const sg_cpu_costs *row = tables;
    while (row->simd && row->simd != simd) row++;
    return row;
}
