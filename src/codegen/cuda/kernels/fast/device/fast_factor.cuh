/* Lays a matmul's second factor out in tiles, as the host does with constant weights. A thread writes 16
 * bytes of one column, and neighbours follow the axis along which the factor is contiguous. */
#ifndef SG_FAST_FACTOR_CUH
#define SG_FAST_FACTOR_CUH

#include "fast_run.cuh"

template <class P> struct sg_plain_factor {
    const typename P::stored *data;

    SG_DEVICE float at(int batch, int column, int depth) const {
        return sg_widen(data[P::batch_offset(batch) + column * P::COLUMN_STEP + depth * P::DEPTH_STEP]);
    }
};

/* Narrow weights, as narrow_weights.h lays them out. */
template <class P> struct sg_narrow_factor {
    const typename P::stored *codes;
    const float *zeros, *scales;

    SG_DEVICE float at(int, int column, int depth) const {
        const unsigned place = column * P::DEPTH + depth,
                       parameter = (unsigned)depth / P::BLOCK * P::N + column;
        float code;
        if constexpr (P::NIBBLES)
            code = codes[place / 2] >> place % 2 * 4 & 15;
        else
            code = sg_widen(codes[place]);
        return (code - zeros[P::zero_at(parameter)]) * scales[P::scale_at(parameter)];
    }
};

template <class P, class Factor> SG_DEVICE void sg_pack_factor(Factor factor, void *packed) {
    constexpr int WIDTH = 16 / sizeof(typename P::element), PIECES = 8;
    const unsigned id = blockIdx.x * P::THREADS + threadIdx.x, slab = id / (PIECES * P::PACKED_N);
    const int piece = P::DEPTH_STEP == 1 ? id % PIECES : id / P::PACKED_N % PIECES;
    const int column = P::DEPTH_STEP == 1 ? id / PIECES % P::PACKED_N : id % P::PACKED_N;
    const int first = (slab % P::K_TILES * PIECES + piece) * WIDTH;
    sg_await_inputs();
    sg_release_dependents();

    float values[WIDTH];
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        values[i] =
            column < P::N && first + i < P::DEPTH ? factor.at(slab / P::K_TILES, column, first + i) : 0;
        if constexpr (sg_same<typename P::element, float>)
            values[i] = __uint_as_float(sg_round_to_tf32(__float_as_uint(values[i])));
    }
    const int within = column % (4 * WIDTH), held = within % WIDTH;
    const int row = column - within + held / 2 * 8 + within / WIDTH * 2 + held % 2;
    sg_run<typename P::element, WIDTH> rounded;
    rounded.assign(values);
    ((decltype(rounded) *)packed)[(slab * P::PACKED_N + row) * PIECES + (piece ^ row % 8)] = rounded;
}

#endif
