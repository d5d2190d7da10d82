/* Makes a tensor of codes look like the factor that it stands for. Its zero points and scales are tensors of
 * the same coordinates, which repeat where they are shared. */
#ifndef SG_NARROW_CUH
#define SG_NARROW_CUH

#include "tensor.cuh"

template <class T, class Codes, class Zero> struct sg_centred_tensor {
    typedef T value;
    Codes codes;
    Zero zero;

    template <int N, class... At> SG_DEVICE sg_values<T, N> load(At... at) const {
        const auto stored = codes.template load<N>(at...);
        const auto zeros = zero.template load<N>(at...);
        sg_values<T, N> values;
#pragma unroll
        for (int i = 0; i < N; i++) values.at[i] = (T)stored.at[i] - (T)zeros.at[i];
        return values;
    }
};

template <class Centred, class Scale> struct sg_scaled_tensor {
    typedef float value;
    Centred centred;
    Scale scale;

    template <int N, class... At> SG_DEVICE sg_values<float, N> load(At... at) const {
        sg_values<float, N> values = centred.template load<N>(at...);
        const sg_values<float, N> scales = scale.template load<N>(at...);
#pragma unroll
        for (int i = 0; i < N; i++) values.at[i] *= scales.at[i];
        return values;
    }
};

/* Each byte holds two neighbours along the first coordinate, the earlier one in its low half. */
template <class Bytes> struct sg_nibble_tensor {
    Bytes bytes;

    template <int N, class I, class... At> SG_DEVICE sg_values<int, N> load(I first, At... rest) const {
        const auto pairs = bytes.template load<(N + 1) / 2>(first >> 1, rest...);
        sg_values<int, N> codes;
#pragma unroll
        for (int i = 0; i < N; i++) codes.at[i] = pairs.at[i / 2] >> ((N == 1 ? first : i) & 1) * 4 & 15;
        return codes;
    }
};

template <class Codes, class Zero> SG_DEVICE auto sg_centred(Codes codes, Zero zero) {
    return sg_centred_tensor<int32_t, Codes, Zero>{codes, zero};
}

template <class Codes, class Zero, class Scale>
SG_DEVICE auto sg_dequantised(Codes codes, Zero zero, Scale scale) {
    return sg_scaled_tensor<sg_centred_tensor<float, Codes, Zero>, Scale>{{codes, zero}, scale};
}

template <class Bytes, class Zero, class Scale>
SG_DEVICE auto sg_dequantised_nibbles(Bytes bytes, Zero zero, Scale scale) {
    return sg_dequantised(sg_nibble_tensor<Bytes>{bytes}, zero, scale);
}

#endif
