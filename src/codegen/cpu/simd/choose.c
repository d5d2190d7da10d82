#include <stdlib.h>
#include <string.h>

#include "codegen/cpu/simd/simd.h"

sg_error *sg_simd_choose(const sg_simd **simd) {
    const struct {
        const sg_simd *simd;
        bool available;
    } sets[] = {
        {&sg_simd_baseline, true},
#ifdef __x86_64__
        {&sg_simd_avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
        {&sg_simd_avx512, __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                              __builtin_cpu_supports("avx512vl")},
#endif
    };
    const char *limit = getenv("SYMGRAPH_CPU_ISA");
    for (size_t i = 0; i < SG_COUNT_OF(sets); i++) {
        if (sets[i].available) *simd = sets[i].simd;
        if (limit && strcmp(limit, sets[i].simd->name) == 0) return NULL;
    }
    if (!limit || !*limit) return NULL;
    return sg_fail(SG_ERR_INVALID, "SYMGRAPH_CPU_ISA is '%s'; use baseline or, on x86-64, avx2 or avx512",
                   limit);
}
