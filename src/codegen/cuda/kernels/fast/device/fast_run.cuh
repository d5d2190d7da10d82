/* A run: WIDTH neighbouring columns of one row, held in registers as they are stored. */
#ifndef SG_FAST_RUN_CUH
#define SG_FAST_RUN_CUH

#include "fast_ptx.cuh"

template <class T, int WIDTH> struct alignas(sizeof(T) * WIDTH < 16 ? sizeof(T) * WIDTH : 16) sg_run {
    T at[WIDTH];

    SG_DEVICE T get(int i) const {
        return at[i];
    }
    SG_DEVICE void set(int i, T value) {
        at[i] = value;
    }
    SG_DEVICE void assign(const sg_compute<T> (&values)[WIDTH]) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) at[i] = sg_narrow<T>(values[i]);
    }
    SG_DEVICE T stored(int i) const {
        return at[i];
    }
};

/* 16-bit floats stay in pairs until they are used, which halves the registers that wait for a load. */
template <class T, int WIDTH> struct alignas(2 * WIDTH) sg_paired_run {
    unsigned pairs[WIDTH / 2];

    SG_DEVICE float get(int i) const {
        return sg_half_of((T *)0, pairs[i / 2], i % 2);
    }
    SG_DEVICE void set(int i, T value) {
        pairs[i / 2] = i % 2 ? pairs[i / 2] | (unsigned)value.bits << 16 : value.bits;
    }
    SG_DEVICE void assign(const float (&values)[WIDTH]) {
#pragma unroll
        for (int i = 0; i < WIDTH; i += 2) pairs[i / 2] = sg_pair_of((T *)0, values[i], values[i + 1]);
    }
    SG_DEVICE T stored(int i) const {
        return T{(unsigned short)(pairs[i / 2] >> i % 2 * 16)};
    }
};

/* Likewise, bytes stay in words. */
template <class T, int WIDTH> struct alignas(WIDTH) sg_byte_run {
    static constexpr int PER_WORD = WIDTH < 4 ? WIDTH : 4;
    typename sg_word_of<PER_WORD>::type words[WIDTH / PER_WORD];

    SG_DEVICE T get(int i) const {
        return (T)(words[i / PER_WORD] >> i % PER_WORD * 8);
    }
    SG_DEVICE void set(int i, T value) {
        words[i / PER_WORD] = (i % PER_WORD ? words[i / PER_WORD] : 0) | (unsigned)(uint8_t)value
                                                                             << i % PER_WORD * 8;
    }
    SG_DEVICE void assign(const T (&values)[WIDTH]) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) set(i, values[i]);
    }
    SG_DEVICE T stored(int i) const {
        return get(i);
    }
};

template <int WIDTH> struct sg_run<int8_t, WIDTH> : sg_byte_run<int8_t, WIDTH> {};
template <int WIDTH> struct sg_run<uint8_t, WIDTH> : sg_byte_run<uint8_t, WIDTH> {};
template <int WIDTH> struct sg_run<sg_half, WIDTH> : sg_paired_run<sg_half, WIDTH> {};
template <int WIDTH> struct sg_run<sg_bfloat, WIDTH> : sg_paired_run<sg_bfloat, WIDTH> {};

/* How an operand's columns lie. WHOLE: every run is complete, contiguous and aligned. */
template <class T, int WIDTH, int COLUMNS, class Stride, bool WHOLE> struct sg_columns {
    typedef sg_run<T, WIDTH> run;

    /* Columns past the end repeat the last. */
    static SG_DEVICE run load(const T *row, int column) {
        if constexpr (WHOLE) return *(const run *)(row + column);
        run values;
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            values.set(i, row[(COLUMNS % WIDTH == 0 || column + i < COLUMNS ? column + i : COLUMNS - 1) *
                              Stride::narrow()]);
        return values;
    }

    static SG_DEVICE void store(T *row, int column, const sg_compute<T> (&values)[WIDTH]) {
        run rounded;
        rounded.assign(values);
        if constexpr (WHOLE) {
            *(run *)(row + column) = rounded;
        } else {
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                if (COLUMNS % WIDTH != 0 && column + i >= COLUMNS) continue;
                row[(column + i) * Stride::narrow()] = rounded.stored(i);
            }
        }
    }
};

#endif
