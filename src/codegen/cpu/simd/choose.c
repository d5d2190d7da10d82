#include <stdlib.h>
#include <string.h>

#include "codegen/cpu/simd/simd.h"

sg_error *sg_simd_choose(const sg_simd **simd) {
    const struct {
        const char *name;
        const sg_simd *simd; /* NULL if the processor or this build lacks it */
    } sets[] = {
        {"baseline", &sg_simd_baseline},
#ifdef __x86_64__
        {"avx2", __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &sg_simd_avx2 : NULL},
#endif
#if SG_HAVE_AVX512
        {"avx512", __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                           __builtin_cpu_supports("avx512vl")
                       ? &sg_simd_avx512
                       : NULL},
#else
        {"avx512"},
#endif
    };
    const char *limit = getenv("SYMGRAPH_CPU_ISA");
    for (size_t i = 0; i < SG_COUNT_OF(sets); i++) {
        if (sets[i].simd) *simd = sets[i].simd;
        if (limit && strcmp(limit, sets[i].name) == 0) return NULL;
    }
    if (!limit || !*limit) return NULL;
    return sg_fail(SG_ERR_INVALID, "SYMGRAPH_CPU_ISA is '%s'; use baseline or, on x86-64, avx2 or avx512",
                   limit);
}
