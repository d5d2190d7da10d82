/* The zero points of an integer product. The tensor cores multiply the codes as they are, and
 *
 *     sum (x - x0) (w - w0) = sum x w - w0 sum x - x0 sum (w - w0)
 *
 * The sums of w follow the packed weights. A term may wrap around, since the whole fits 32 bits. */
#ifndef SG_FAST_ZERO_POINTS_CUH
#define SG_FAST_ZERO_POINTS_CUH

#include "fast_run.cuh"

/* P::IMAGE_ZERO and P::WEIGHT_ZERO are false for those that are known to be 0, as in a product of floats. */
template <class P> struct sg_zero_points {
    const void *of_weights, *of_image;

    SG_DEVICE int image(int row) const {
        if constexpr (P::IMAGE_ZERO) return ((const typename P::element *)of_image)[P::image_zero_at(row)];
        return 0;
    }

    /* Columns past the end repeat the last. */
    SG_DEVICE int weight(int column) const {
        if constexpr (P::WEIGHT_ZERO)
            return (
                (const typename P::weight *)of_weights)[P::weight_zero_at(min(column, P::ALL_COLUMNS - 1))];
        return 0;
    }
};

SG_DEVICE int32_t sg_less_product(int32_t sum, int32_t a, int32_t b) {
    return (uint32_t)sum - (uint32_t)a * (uint32_t)b;
}

/* A tail that first subtracts the last of those terms. */
template <class P, class Tail> struct sg_centring_tail {
    static constexpr int WIDTH = Tail::WIDTH;
    typedef sg_run<int32_t, WIDTH> run;
    struct operands {
        typename Tail::operands own;
        run column_sums;
        int image_zero;
    };

    Tail tail;
    sg_zero_points<P> zeros;
    const void *packed_weights;

    template <bool CONSTANTS> SG_DEVICE void fetch(int row, int column, operands &o) const {
        tail.template fetch<CONSTANTS>(row, column, o.own);
        if constexpr (P::IMAGE_ZERO && !CONSTANTS) o.image_zero = zeros.image(row);
        if constexpr (P::IMAGE_ZERO && CONSTANTS) {
            constexpr int DEPTH = P::CHANNELS * P::TAPS_X * P::TAPS_Y * P::TAPS_Z;
            o.column_sums =
                *(const run *)((const char *)packed_weights + P::STORED_ROWS * 128ull + column * 4ull);
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                o.column_sums.at[i] = sg_less_product(o.column_sums.at[i], DEPTH, zeros.weight(column + i));
        }
    }

    SG_DEVICE void store(int row, int column, const int32_t (&sums)[WIDTH], const operands &o) const {
        int32_t centred[WIDTH];
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            centred[i] =
                P::IMAGE_ZERO ? sg_less_product(sums[i], o.image_zero, o.column_sums.at[i]) : sums[i];
        tail.store(row, column, centred, o.own);
    }
};

#endif
