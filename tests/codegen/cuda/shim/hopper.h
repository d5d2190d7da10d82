/* The instructions of fast_hopper_ptx.cuh on the host, from their definitions in the PTX manual.
 * Copies and products complete when they are issued. C++. */
#pragma once

struct sg_shim_barrier {
    unsigned phase : 1, arrivals : 15, missing : 15;
    int bytes;

    /* An address in another block of the cluster is relative to this one's. */
    static sg_shim_barrier &at(int address) {
        return *(sg_shim_barrier *)(sg_shim->dynamic_shared + address);
    }

    void count(int arrived, int expected_bytes) {
        if (missing < arrived) __builtin_trap();
        missing -= arrived;
        bytes += expected_bytes;
        if (missing == 0 && bytes == 0) *this = {phase ^ 1U, arrivals, arrivals, 0};
    }
};

inline void sg_barrier_init(unsigned barrier, unsigned arrivals) {
    sg_shim_barrier::at(barrier) = {0, arrivals, arrivals, 0};
}

inline void sg_barrier_expect(unsigned barrier, int bytes) {
    sg_shim_barrier::at(barrier).count(1, bytes);
}

inline void sg_barrier_arrive(unsigned barrier) {
    sg_barrier_expect(barrier, 0);
}

inline void sg_barrier_wait(unsigned barrier, unsigned parity) {
    while (sg_shim_barrier::at(barrier).phase == parity) sg_shim->yield();
}

inline void sg_bulk_copy(int to, const void *from, int bytes, unsigned barrier) {
    __builtin_memcpy(sg_shim->dynamic_shared + to, from, bytes);
    sg_shim_barrier::at(barrier).count(0, -bytes);
}

inline unsigned char *sg_shim_swizzled(unsigned address) {
    return sg_shim->dynamic_shared + (address ^ address / 128 % 8 * 16);
}

/* 128 bytes from this position on; zeros outside the tensor. */
inline void sg_shim_copy_row(unsigned to, const sg_shim_tensor_map &map, const int (&at)[4],
                             unsigned barrier) {
    bool inside = true;
    const char *from = map.data;
    for (unsigned i = 0; i < map.rank; i++) {
        inside &= at[i] >= 0 && at[i] < map.dim[i];
        from += at[i] * (long long)map.stride[i];
    }
    for (unsigned byte = 0; byte < 128; byte += map.element_bytes) {
        unsigned bits = 0;
        if (inside && at[0] + byte / map.element_bytes < map.dim[0])
            __builtin_memcpy(&bits, from + byte, map.element_bytes);
        if (map.element_bytes == 4) bits = sg_round_to_tf32(bits);
        __builtin_memcpy(sg_shim_swizzled(to + byte), &bits, map.element_bytes);
    }
    sg_shim_barrier::at(barrier).count(0, -128);
}

inline void sg_copy_rows(unsigned to, const sg_tensor_map *opaque, int column, int row, unsigned barrier) {
    const sg_shim_tensor_map &map = *(const sg_shim_tensor_map *)opaque;
    for (int i = 0; i < map.rows; i++) sg_shim_copy_row(to + i * 128, map, {column, row + i}, barrier);
}

inline void sg_copy_windows(unsigned to, const sg_tensor_map *opaque, int channel, int x, int y, int item,
                            int tap_x, int tap_y, unsigned barrier) {
    const sg_shim_tensor_map &map = *(const sg_shim_tensor_map *)opaque;
    for (int i = 0; i < map.rows; i++) {
        sg_shim_copy_row(to + i * 128, map, {channel, x + tap_x, y + tap_y, item}, barrier);
        if ((x += map.step[1]) >= map.dim[1] + map.upper[0]) x = map.lower[0], y += map.step[2];
        if (y >= map.dim[2] + map.upper[1]) y = map.lower[1], item++;
    }
}

template <class A, class B, int COUNT>
void sg_wgmma(sg_sum_of<A> (&sums)[COUNT], unsigned long long a, unsigned long long b, int accumulate) {
    auto word = [](unsigned long long tile, int row, int number) {
        unsigned start = (tile & 0x3FFF) * 16, group_bytes = (tile >> 32 & 0x3FFF) * 16;
        return *(const unsigned *)sg_shim_swizzled(start + row / 8 * group_bytes + row % 8 * 128 +
                                                   number * 4);
    };
    unsigned lane = sg_shim_lane(), first_row = sg_shim->thread / SG_SHIM_WARP % 4 * 16 + lane / 4;
    for (int i = 0; i < COUNT; i++) {
        if (!accumulate) sums[i] = 0;
        for (int k = 0; k < 8; k++)
            sums[i] += sg_shim_dot<A, B>(word(a, first_row + i / 2 % 2 * 8, k),
                                         word(b, i / 4 * 8 + lane % 4 * 2 + i % 2, k));
    }
}

/* A warp's products are over when all its lanes have made theirs. */
template <int PENDING> void sg_wgmma_await() {
    __syncwarp();
}

inline void sg_publish_barriers() {}
inline void sg_bulk_prefetch(const void *, int) {}
inline void sg_prefetch_map(const sg_tensor_map *) {}
template <int REGISTERS> void sg_give_registers() {}
template <int REGISTERS> void sg_take_registers() {}
inline void sg_wgmma_fence() {}
inline void sg_wgmma_commit() {}
template <class T> void sg_pin(T &) {}

inline void sg_cluster_sync() {
    sg_shim->barrier(1, 0);
}

inline unsigned sg_in_block(unsigned address, int block) {
    return address + (block - sg_shim->cluster_rank) * sg_shim->shared_pitch;
}

inline void sg_barrier_arrive_in_cluster(unsigned barrier) {
    sg_barrier_arrive(barrier);
}

inline void sg_bulk_copy_to_pair(unsigned to, const void *from, int bytes, unsigned barrier) {
    for (int block = 0; block < 2; block++)
        sg_bulk_copy(sg_in_block(to, block), from, bytes, sg_in_block(barrier, block));
}

inline void sg_send4(int to, const float *values, int barrier) {
    __builtin_memcpy(sg_shim->dynamic_shared + to, values, 16);
    sg_shim_barrier::at(barrier).count(0, -16);
}

inline void sg_shared_load4(unsigned from, float (&values)[4]) {
    __builtin_memcpy(values, sg_shim->dynamic_shared + from, 16);
}
