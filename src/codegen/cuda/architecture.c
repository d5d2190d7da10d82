#include "codegen/cuda/architecture.h"

#include "base/error.h"

/* Every GPU lets a block have this much. */
enum { LEAST_SHARED_BYTES = 48 << 10 };

/* Only the calibrated row was measured. The other rates follow from NVIDIA's data sheets. */
/* clang-format off */
static const sg_cuda_architecture architectures[] = {
    /* arch  SMs  shared     MHz    mma   clusters launch */
    {{70,    80,  96 << 10,  1530}, 512,  0,  0,   2.5},             /* V100 */
    {{75,    40,  64 << 10,  1590}, 512,  0,  0,   2.5},             /* T4 */
    {{80,    108, 163 << 10, 1410}, 1024, 0,  0,   2.5},             /* A100 */
    {{86,    72,  99 << 10,  1695}, 512,  0,  0,   2.5},             /* A10 */
    {{87,    16,  163 << 10, 1300}, 1024, 0,  0,   2.5},             /* Jetson AGX Orin */
    {{89,    58,  99 << 10,  2040}, 512,  0,  0,   2.5},             /* L4 */
    {{90,    132, 227 << 10, 1980}, 1152, 16, 120, 1.5, true, true}, /* H100 */
    {{100,   148, 227 << 10, 1965}, 1024, 0,  0,   1.5},             /* B200 */
    {{103,   148, 227 << 10, 1965}, 1024, 0,  0,   1.5},             /* B300 */
    {{120,   170, 99 << 10,  2407}, 512,  0,  0,   1.5},             /* RTX 5090 */
    {{121,   48,  99 << 10,  2400}, 512,  0,  0,   1.5},             /* GB10 */
};
/* clang-format on */

const sg_cuda_architecture *sg_cuda_architecture_of(int arch) {
    const sg_cuda_architecture *row = &architectures[SG_COUNT_OF(architectures) - 1];
    while (row > architectures && row->usual_card.arch > arch) row--;
    return row;
}

sg_cuda_target sg_cuda_usual_card(int arch) {
    sg_cuda_target card = sg_cuda_architecture_of(arch)->usual_card;
    if (card.arch != arch) card.shared_bytes = LEAST_SHARED_BYTES;
    card.arch = arch;
    card.chains_layers = sg_cuda_architecture_of(arch)->calibrated;
    return card;
}

double sg_cuda_microseconds(const sg_cuda_target *target, double cycles) {
    return sg_cuda_architecture_of(target->arch)->launch_microseconds + cycles / target->megahertz;
}
