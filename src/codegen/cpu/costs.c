#include "codegen/cpu/costs.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* Measured with bench/cpu_kernels.py, on AMD's Zen 3 for AVX2 and on its Zen 5 for AVX-512. */
/* clang-format off */
#define AVX2_RATES \
    .packed_rate = 16, \
    .general_rate = 8, \
    .matmul_rate = 14, \
    .window_rate = 8, \
    .regroup_value = 6, \
    .onednn_rate = 14.5, \
    .onednn_depthwise_rate = 5, \
    .onednn_dilated_rate = 11
#define AVX512_RATES \
    .packed_rate = 28, \
    .general_rate = 14, \
    .matmul_rate = 25, \
    .window_rate = 14, \
    .regroup_value = 24, \
    .onednn_rate = 27, \
    .onednn_depthwise_rate = 9, \
    .onednn_dilated_rate = 19
#define SHARED_COSTS \
    .weights_per_cycle = 2.2, \
    .least_rows = 3, \
    .winograd_filter = 3, \
    .winograd_input = 7, \
    .winograd_output = 6, \
    .winograd_call = 800, \
    .winograd_energy = 120, \
    .winograd_least_tiles = 4, \
    .map = 0.25, \
    .cheap_function = 0.125, \
    .costly_function = 3, \
    .element = {[SG_PRIM_IOTA] = 1, \
                [SG_PRIM_GATHER] = 0.5, \
                [SG_PRIM_SCATTER] = 1, \
                [SG_PRIM_REDUCE] = 0.5, \
                [SG_PRIM_ARG_REDUCE] = 1, \
                [SG_PRIM_SCAN] = 3, \
                [SG_PRIM_SORT] = 8, \
                [SG_PRIM_SOFTMAX] = 2, \
                [SG_PRIM_NORMALIZE] = 2, \
                [SG_PRIM_RESAMPLE] = 1, \
                [SG_PRIM_ROI_POOL] = 4}, \
    .layer_norm = 1, \
    .pool_tap = 0.25, \
    .nms_pair = 1, \
    .onednn_weights_per_cycle = 4.6, \
    .onednn_integer_time = 1.2, \
    .onednn_call = 3500, \
    .onednn_step = 20000, \
    .onednn_least_bf16_weights = 1024, \
    .large_flops = 1 << 23, \
    .large_result_flops = 64
/* clang-format on */

/* The last row serves every processor that has none of its own. It ranks our kernels among themselves as on
 * AVX2, and leaves large products to oneDNN, which was tuned there. Only tests give it paired loops. */
static const sg_cpu_costs tables[] = {
#ifdef __x86_64__
    {&sg_simd_avx2, .is_calibrated = true, AVX2_RATES, SHARED_COSTS},
#endif
#if SG_HAVE_AVX512
    {&sg_simd_avx512, .is_calibrated = true, AVX512_RATES, SHARED_COSTS, .paired_rate = 35},
    {&sg_simd_avx512, .is_calibrated = true, .has_amx = true, AVX512_RATES, SHARED_COSTS},
    {&sg_simd_avx512, .is_calibrated = true, AVX512_RATES, SHARED_COSTS},
#endif
    {AVX2_RATES, SHARED_COSTS, .paired_rate = 20},
};

/* AMD's Zen 5 is the first of its processors with VP2INTERSECT. Asking for the family would take a CPUID each
 * time, which a virtual machine makes slow. */
static bool has_separate_adders(void) {
#ifdef __x86_64__
    return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512vp2intersect");
#else
    return false;
#endif
}

/* Clang's __builtin_cpu_supports does not know it. */
static bool has_amx(void) {
#ifdef __x86_64__
    enum { AMX_INT8 = 1U << 25 };
    static _Atomic int known = -1;
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (known < 0) known = __get_cpuid_count(7, 0, &a, &b, &c, &d) && d & AMX_INT8;
    return known;
#else
    return false;
#endif
}

static bool describes(const sg_cpu_costs *row, const sg_simd *simd) {
    return row->simd == simd && (row->paired_rate == 0 || has_separate_adders()) &&
           (!row->has_amx || has_amx());
}

const sg_cpu_costs *sg_cpu_costs_of(const sg_simd *simd) {
    const sg_cpu_costs *row = tables;
    while (row->simd && !describes(row, simd)) row++;
    return row;
}
