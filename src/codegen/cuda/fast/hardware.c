/* What the GPU's make-up means for the fast kernels. */
#include <string.h>

#include "codegen/cuda/fast/families.h"

/* Each quarter of a multiprocessor has 512 registers per lane for its share of the warps. */
int sg_thread_registers(int warps) {
    return (int)sg_min(248, 512 / sg_ceil_div(warps, 4) / 8 * 8);
}

/* Each must lie within one group of about 16 multiprocessors, so large ones leave some idle: 132 hold 15
 * clusters of 8 blocks. */
int64_t sg_resident_clusters(const sg_cuda_target *target, int resident, int size) {
    int64_t places = (int64_t)target->multiprocessors * resident;
    if (size <= 2 || target->multiprocessors < 32) return places / size;
    return (int64_t)(16 * resident / size) * target->multiprocessors * 15 / 264;
}

void sg_form_clusters(sg_cuda_launch *launch, int size) {
    launch->grid[1] = launch->cluster[1] = (uint32_t)size;
    launch->cluster[0] = launch->cluster[2] = 1;
}

void sg_store_operand(sg_dtype element, float value, char *to) {
    if (element == SG_FLOAT32) {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        if (value == value) bits = (bits + 0x1000U) & 0xFFFFE000U;
        memcpy(to, &bits, sizeof bits);
    } else {
        uint16_t bits = element == SG_FLOAT16 ? sg_float_to_float16(value) : sg_float_to_bfloat16(value);
        memcpy(to, &bits, sizeof bits);
    }
}
