/* The instructions of sm_90a that the warpgroup GEMM uses: transaction barriers, the copy engine, clusters,
 * wgmma. */
#ifndef SG_FAST_HOPPER_PTX_CUH
#define SG_FAST_HOPPER_PTX_CUH

#include "fast_ptx.cuh"

/* Describes rows of 128 swizzled bytes, in groups of eight that lie 1024 bytes apart. */
SG_DEVICE unsigned long long sg_wgmma_tile(unsigned address) {
    return 1ull << 62 | (1024ull >> 4) << 32 | 1ull << 16 | (address & 0x3FFFF) >> 4;
}

#ifndef SG_HOST_SHIM

SG_DEVICE void sg_barrier_init(unsigned barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/* Shows new barriers to the copy engine and to the cluster. */
SG_DEVICE void sg_publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

SG_DEVICE void sg_barrier_arrive(unsigned barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* At an address from sg_in_block. */
SG_DEVICE void sg_barrier_arrive_in_cluster(unsigned barrier) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives, and makes the phase wait for this many bytes too. */
SG_DEVICE void sg_barrier_expect(unsigned barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/* Until the phase of this parity is over. */
SG_DEVICE void sg_barrier_wait(unsigned barrier, unsigned parity) {
    asm volatile("{.reg .pred over;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
                 "@!over bra again;}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

SG_DEVICE void sg_cluster_sync() {
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

/* The same place in another block of the cluster. */
SG_DEVICE unsigned sg_in_block(unsigned address, int block) {
    unsigned remote;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(block));
    return remote;
}

SG_DEVICE void sg_send4(unsigned to, const float *values, unsigned barrier) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::
            "r"(to),
        "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(barrier)
        : "memory");
}

SG_DEVICE void sg_shared_load4(unsigned from, float (&values)[4]) {
    asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(values[0]), "=f"(values[1]), "=f"(values[2]), "=f"(values[3])
                 : "r"(from)
                 : "memory");
}

SG_DEVICE void sg_bulk_copy(unsigned to, const void *from, int bytes, unsigned barrier) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
        "l"(from), "r"(bytes), "r"(barrier)
        : "memory");
}

/* To that place and barrier in both blocks of a cluster of two. */
SG_DEVICE void sg_bulk_copy_to_pair(unsigned to, const void *from, int bytes, unsigned barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1], %2, [%3], %4;" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier), "h"((unsigned short)3)
                 : "memory");
}

SG_DEVICE void sg_bulk_prefetch(const void *from, int bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes) : "memory");
}

SG_DEVICE void sg_prefetch_map(const sg_tensor_map *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

SG_DEVICE void sg_copy_rows(unsigned to, const sg_tensor_map *map, int column, int row, unsigned barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
                 "l"(map), "r"(column), "r"(row), "r"(barrier)
                 : "memory");
}

/* One tap of consecutive windows, the first of which has its corner at (item, y, x). */
SG_DEVICE void sg_copy_windows(unsigned to, const sg_tensor_map *map, int channel, int x, int y, int item,
                               unsigned short tap_x, unsigned short tap_y, unsigned barrier) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(to),
                 "l"(map), "r"(channel), "r"(x), "r"(y), "r"(item), "r"(barrier), "h"(tap_x), "h"(tap_y)
                 : "memory");
}

template <int REGISTERS> SG_DEVICE void sg_give_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

template <int REGISTERS> SG_DEVICE void sg_take_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS));
}

SG_DEVICE void sg_wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

SG_DEVICE void sg_wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> SG_DEVICE void sg_wgmma_await() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving a use of an asynchronous sum above this point. */
SG_DEVICE void sg_pin(float &sum) {
    asm volatile("" : "+f"(sum)::"memory");
}

SG_DEVICE void sg_pin(int32_t &sum) {
    asm volatile("" : "+r"(sum)::"memory");
}

/* clang-format off */
#define SG_BIND4(as, i) as(sums[i]), as(sums[i + 1]), as(sums[i + 2]), as(sums[i + 3])
#define SG_BIND16(as, i) SG_BIND4(as, i), SG_BIND4(as, i + 4), SG_BIND4(as, i + 8), SG_BIND4(as, i + 12)
#define SG_SUMS_32 "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define SG_SUMS_64 SG_SUMS_32 ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define SG_SUMS_96 SG_SUMS_64 ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"
#define SG_SUMS_128 SG_SUMS_96 ", %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define SG_SUMS_160 SG_SUMS_128 ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82"
#define SG_SUMS_192 SG_SUMS_160 ", %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define SG_SUMS_224 SG_SUMS_192 ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114"
#define SG_SUMS_256 SG_SUMS_224 ", %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"
#define SG_BIND_32(as) SG_BIND16(as, 0)
#define SG_BIND_64(as) SG_BIND_32(as), SG_BIND16(as, 16)
#define SG_BIND_96(as) SG_BIND_64(as), SG_BIND16(as, 32)
#define SG_BIND_128(as) SG_BIND_96(as), SG_BIND16(as, 48)
#define SG_BIND_160(as) SG_BIND_128(as), SG_BIND16(as, 64)
#define SG_BIND_192(as) SG_BIND_160(as), SG_BIND16(as, 80)
#define SG_BIND_224(as) SG_BIND_192(as), SG_BIND16(as, 96)
#define SG_BIND_256(as) SG_BIND_224(as), SG_BIND16(as, 112)

/* sums[64 x N] = a[64 x 32 bytes] * b[N x 32 bytes] + (accumulate ? sums : 0). The inputs are bound as outputs so
 * that their numbers come first and do not depend on N. */
#define SG_WGMMA(N, types, modes, as) \
    asm volatile("{.reg .pred keep; setp.ne.b32 keep, %2, 0;\n" \
                 "wgmma.mma_async.sync.aligned.m64n" #N types " {" SG_SUMS_##N "}, %0, %1, keep" modes ";}" \
                 : "+l"(a), "+l"(b), "+r"(accumulate), SG_BIND_##N(as))
#define SG_BYTE_WGMMA(types, N) SG_WGMMA(N, "k32.s32." types, "", "+r")
#define SG_DEFINE_WGMMA(N) \
    template <class T, class> \
    SG_DEVICE void sg_wgmma(float (&sums)[N / 2], unsigned long long a, unsigned long long b, int accumulate) { \
        if constexpr (sg_same<T, float>) SG_WGMMA(N, "k8.f32.tf32.tf32", ", 1, 1", "+f"); \
        else if constexpr (sg_same<T, sg_bfloat>) SG_WGMMA(N, "k16.f32.bf16.bf16", ", 1, 1, 0, 0", "+f"); \
        else SG_WGMMA(N, "k16.f32.f16.f16", ", 1, 1, 0, 0", "+f"); \
    } \
    template <class A, class B> \
    SG_DEVICE void sg_wgmma(int32_t (&sums)[N / 2], unsigned long long a, unsigned long long b, int accumulate) { \
        SG_WITH_BYTE_TYPES(SG_BYTE_WGMMA, N); \
    }
SG_DEFINE_WGMMA(32) SG_DEFINE_WGMMA(64) SG_DEFINE_WGMMA(96) SG_DEFINE_WGMMA(128)
SG_DEFINE_WGMMA(160) SG_DEFINE_WGMMA(192) SG_DEFINE_WGMMA(256)
/* clang-format on */

#endif

#endif
