#include "codegen/cuda/kernels/occupancy.h"

/* Each quarter of a multiprocessor has 512 registers per lane for its share of the warps. */
int sg_thread_registers(int warps) {
    return (int)sg_min(248, 512 / sg_ceil_div(warps, 4) / 8 * 8);
}

/* A cluster must lie within one group of multiprocessors, and groups differ in size, so large clusters leave
 * some idle. */
int64_t sg_resident_clusters(const sg_cuda_target *target, int resident, int size) {
    const sg_cuda_architecture *architecture = sg_cuda_architecture_of(target->arch);
    int group = architecture->cluster_group;
    if (size <= 2 || target->multiprocessors < 2 * group)
        return (int64_t)target->multiprocessors * resident / size;
    return (int64_t)(group * resident / size) * target->multiprocessors *
           architecture->clustered_multiprocessors / (architecture->usual_card.multiprocessors * group);
}

void sg_form_clusters(sg_cuda_launch *launch, int size) {
    launch->grid[1] = launch->cluster[1] = (uint32_t)size;
    launch->cluster[0] = launch->cluster[2] = 1;
}
