import numpy as np

from .table import given, graph, node, op, x

IMAGE = x(1, 2, 5, 6)
NEWEST = {"opset": 29, "by_reference": True}
TRANSFORMATIONS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
REGIONS = given([[0.5, 1, 4, 3.5], [1, 0, 5, 4]], "float32")


def recurrent(name, gates, *more, directions=1, **attributes):
    weights = [x(directions, 3 * gates, 2), x(directions, 3 * gates, 3), x(directions, 6 * gates)]
    outputs = "y h c" if name == "LSTM" else "y h"
    return op(
        name,
        x(4, 2, 2),
        *weights,
        *more,
        hidden_size=3,
        outputs=outputs,
        opset=14,
        tolerance=5e-5,
        **attributes,
    )


def lengths(*values):
    return given(values, "int32")


def resize(scales=None, sizes=None, region=None, **attributes):
    return op("Resize", IMAGE, region, scales, sizes, opset=19, **attributes)


CASES = [
    op(
        "Conv",
        x(1, 4, 5, 5),
        x(6, 2, 3, 2),
        x(6),
        group=2,
        pads=[1, 0, 0, 2],
        strides=[2, 1],
        dilations=[1, 2],
    ),
    *(
        op("Conv", x(2, 2, 7), x(3, 2, 4), auto_pad=p, strides=[2])
        for p in ("SAME_UPPER", "SAME_LOWER", "VALID")
    ),
    op(
        "ConvTranspose",
        x(1, 2, 3, 3),
        x(2, 2, 3, 3),
        x(4),
        group=2,
        strides=[2, 2],
        pads=[1, 0, 1, 2],
        output_padding=[1, 0],
    ),
    op("ConvTranspose", x(1, 1, 4), x(1, 2, 3), strides=[2], output_shape=[8]),
    *(
        op("ConvTranspose", x(1, 1, 4), x(1, 2, 3), strides=[2], auto_pad=p)
        for p in ("SAME_UPPER", "SAME_LOWER")
    ),
    op(
        "com.microsoft.FusedConv", IMAGE, x(2, 2, 1, 1), x(2), activation="Clip", activation_params=[0.0, 1.0]
    ),
    op(
        "CausalConvWithState",
        x(1, 2, 4),
        x(2, 1, 3),
        x(2),
        x(1, 2, 2),
        activation="silu",
        outputs="y s",
        **NEWEST,
    ),
    op(
        "DeformConv",
        x(1, 2, 3, 3),
        x(2, 2, 2, 2),
        x(1, 8, 3, 2),
        x(2),
        x(1, 4, 3, 2),
        pads=[0, 0, 1, 0],
        by_reference=True,
    ),
    op("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, outputs="y i"),
    op(
        "MaxPool",
        IMAGE,
        kernel_shape=[2, 2],
        dilations=[2, 1],
        pads=[1, 1, 0, 1],
        storage_order=1,
        outputs="y i",
    ),
    *(
        op(
            "AveragePool",
            IMAGE,
            kernel_shape=[3, 3],
            strides=[2, 2],
            pads=[1, 1, 1, 1],
            ceil_mode=1,
            count_include_pad=c,
        )
        for c in (0, 1)
    ),
    op("AveragePool", x(1, 1, 9), kernel_shape=[3], dilations=[2], pads=[2, 1]),
    op("LpPool", IMAGE, kernel_shape=[2, 2], p=3),
    *(op(f"Global{kind}Pool", IMAGE, opset=17) for kind in ("Max", "Average", "Lp")),
    op("MaxUnpool", x(1, 1, 2), given([[[1, 2]]]), kernel_shape=[2], strides=[2]),
    *(
        resize([1, 1, 1.5, 0.7], mode=m, coordinate_transformation_mode=t)
        for m in ("nearest", "linear")
        for t in TRANSFORMATIONS
    ),
    *(resize([1.0, 1, 2, 2], nearest_mode=m) for m in ("floor", "ceil", "round_prefer_ceil")),
    resize(sizes=given([1, 2, 7, 4]), mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5),
    resize(sizes=[1, 2, 2, 3], mode="linear", antialias=1, by_reference=True),
    resize(sizes=[4, 9], axes=[2, 3], keep_aspect_ratio_policy="not_larger", mode="linear"),
    resize(
        sizes=[1, 2, 3, 3],
        region=[0, 0, 0.2, 0.3, 1, 1, 1.3, 0.9],
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=9.0,
    ),
    op("Resize", IMAGE, [1, 1, 0.6, 1.7], opset=10),
    op("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode="linear", opset=7),
    *(
        op(
            "GridSample",
            IMAGE,
            x(1, 2, 3, 2, low=-1.6, high=1.6),
            mode=m,
            padding_mode=p,
            align_corners=int(m != "linear"),
            tolerance=5e-5,
        )
        for m in ("nearest", "linear", "cubic")
        for p in ("zeros", "border", "reflection")
    ),
    op("AffineGrid", x(1, 2, 3), [1, 1, 2, 3]),
    *(
        op("RoiAlign", IMAGE, REGIONS, given([0, 0]), output_height=2, output_width=2, opset=v)
        for v in (10, 16)
    ),
    op("MaxRoiPool", IMAGE, given([[0, 1, 1, 4, 3]], "float32"), pooled_shape=[2, 2], opset=17),
    op("Col2Im", x(1, 4, 9), [3, 4], [2, 2], pads=[1, 0, 0, 0]),
    op("BatchNormalization", IMAGE, x(2), x(2), x(2), x(2, low=0.5)),
    op("BatchNormalization", x(2, 2, 3), x(2, 3), x(2, 3), x(2, 3), x(2, 3, low=0.5), spatial=0, opset=7),
    op("InstanceNormalization", IMAGE, x(2), x(2)),
    graph(
        "group_normalisation_as_exporters_write_it",
        {"x": x(2, 6, 3, 4), "grouped": [0, 2, -1], "scale": x(2), "bias": x(2)},
        [node("groups = Reshape x grouped"), node("y = InstanceNormalization groups scale bias")],
    ),
    op("GroupNormalization", x(2, 4, 3), x(4), x(4), num_groups=2, opset=21),
    op("LayerNormalization", x(2, 3, 4), x(3, 4), x(4), axis=1, outputs="y mean inverse", by_reference=True),
    op("RMSNormalization", x(2, 4), x(4)),
    op("LRN", x(1, 5, 2, 2), size=3, alpha=0.5),
    op("LRN", x(1, 5, 2, 2), size=4, alpha=0.5, by_reference=True),
    op("LpNormalization", x(3, 4), p=1, axis=0),
    op("MeanVarianceNormalization", IMAGE),
    *(
        op("MatMul", x(*a), x(*b))
        for a, b in [((2, 1, 2, 3), (3, 3, 2)), ((3,), (2, 3, 2)), ((2, 3), (3,)), ((3,), (3,))]
    ),
    op("Gemm", x(3, 2), x(4, 3), x(2, 1), transA=1, transB=1, alpha=0.5, beta=2.0),
    op("com.microsoft.FusedGemm", x(2, 3), x(3, 4), x(4), activation="LeakyRelu", activation_alpha=0.1),
    op("com.microsoft.FusedMatMul", x(2, 2, 3), x(2, 4, 3), transB=1, alpha=0.25),
    op("com.microsoft.FusedMatMul", x(4, 2, 3), x(5, 2, 3), transBatchA=1, transBatchB=1, transB=1),
    op("com.microsoft.FusedMatMul", x(3, 2, 6, 4), x(2, 6, 3, 5), transBatchA=1, transA=1),
    op("com.microsoft.FusedMatMul", x(2, 4, 3), x(3, 2, 5), transBatchB=1),
    op("Affine", x(2, 3), alpha=1.5, beta=-0.25, opset=8),
    op("Scale", x(2, 3), scale=0.3, opset=8),
    op("ScaledTanh", x(2, 3), alpha=1.7, beta=0.6, opset=8),
    op("ParametricSoftplus", x(2, 3), alpha=1.7, beta=0.6, opset=8),
    op("ImageScaler", x(2, 3, 2, 2), scale=0.5, bias=[1.0, -2.0, 0.5], opset=8),
    op("Crop", x(1, 2, 7, 9), border=[1, 2, 4, 3], opset=8),
    op("Crop", x(1, 2, 7, 9), border=[1, 2, 0, 0], scale=[3, 5], opset=8),
    op("DynamicSlice", x(4, 5), [1], [-1], [1], opset=9),
    *(
        op("GroupedMatMul", x(n, 3), x(3, 3, 2), x(n, 2, dtype="int64", low=0, high=2), x(3, 2), **NEWEST)
        for n in (1, 4)
    ),
    op("Einsum", x(2, 3), x(2, 3, 4), equation="bi, bij -> bj"),
    op("Det", x(2, 3, 3)),
    recurrent("RNN", 1, directions=2, direction="bidirectional", activations=["Relu", "Tanh"]),
    recurrent("GRU", 3, lengths(4, 2), x(1, 2, 3), linear_before_reset=1),
    recurrent("GRU", 3, lengths(3, 0), x(1, 2, 3), direction="reverse"),
    recurrent("LSTM", 4, lengths(1, 4), x(2, 2, 3), x(2, 2, 3), directions=2, direction="bidirectional"),
    recurrent("LSTM", 4, None, None, None, x(1, 9), clip=1.0),
    recurrent(
        "LSTM",
        4,
        input_forget=1,
        activations=["HardSigmoid", "Softsign", "Tanh"],
        activation_alpha=[0.3],
        activation_beta=[0.4],
    ),
    op(
        "LinearAttention",
        x(1, 3, 4),
        x(1, 3, 2),
        x(1, 3, 3),
        None,
        x(1, 3, 1, high=0),
        x(1, 3, 1),
        q_num_heads=2,
        kv_num_heads=1,
        outputs="y s",
        **NEWEST,
    ),
    *(op("DFT", x(1, n, 2, dtype="float64"), by_reference=True) for n in (6, 600, 521)),
    op("DFT", x(2, 4, 2), 7, inverse=1, onesided=1, by_reference=True),
    graph(
        "the_phase_of_a_bin_that_nearly_cancels_is_a_number",
        {"signal": given([[[1], [1e-12], [0], [1], [0], [0]] * 8], "float32"), "length": 6, "last": [3]},
        [
            node("spectrum = STFT signal length _ length"),
            node("bin = Gather spectrum last", axis=2),
            node("re im = Split bin", axis=3, num_outputs=2),
            node("ratio = Div im re"),
            node("y = IsNaN ratio"),
        ],
    ),
    graph(
        "a_real_or_empty_bin_has_onnx_runtimes_signs",
        {
            "signal": given([[[-0.03]] * 20], "float32"),
            "length": 20,
            "window": np.hanning(21)[:-1].astype(np.float32),
            "bins": [0, 1, 3, 4, 5, 9, 10],
            "imaginary": 1,
        },
        [
            node("spectrum = STFT signal length window length"),
            node("chosen = Gather spectrum bins", axis=2),
            node("parts = Gather chosen imaginary", axis=3),
            node("y = Sign parts"),
        ],
    ),
    op("STFT", x(1, 20, 1), 3, x(8), opset=17),
    op("STFT", x(2, 40, 1), 4, x(31), onesided=0, opset=17),
    op("STFT", x(1, 40, 1), 4, x(33), opset=17),
    *(
        op(f"{kind}Window", 7, periodic=int(kind == "Hann"), opset=17)
        for kind in ("Hann", "Hamming", "Blackman")
    ),
    op("MelWeightMatrix", 4, 32, 8000, 100.0, 3000.0, opset=17),
    op("QuantizeLinear", x(2, 3), [0.1, 0.01, 0.5], np.array([3, -4, 0], np.int8)),
    op("DequantizeLinear", x(2, 5, dtype="uint8"), x(2, 3), x(2, 3, dtype="uint8"), block_size=2),
    op("DynamicQuantizeLinear", x(2, 5), outputs="y scale zero"),
    op(
        "MatMulInteger",
        x(2, 300, dtype="uint8", high=255),
        x(300, 2, dtype="uint8", high=255),
        np.uint8(3),
        x(2, dtype="uint8"),
    ),
    op(
        "ConvInteger",
        x(1, 2, 3, 3, dtype="uint8"),
        x(2, 2, 2, 2, dtype="uint8"),
        np.uint8(4),
        pads=[1, 1, 1, 1],
    ),
    op(
        "QLinearMatMul",
        x(2, 3, dtype="uint8"),
        0.3,
        np.uint8(4),
        x(3, 2, dtype="int8"),
        0.07,
        np.int8(0),
        0.05,
        np.uint8(100),
    ),
    op(
        "QLinearConv",
        x(1, 2, 3, 3, dtype="uint8"),
        0.3,
        np.uint8(4),
        x(2, 2, 2, 2, dtype="int8"),
        [0.07, 0.11],
        np.zeros(2, np.int8),
        0.13,
        np.uint8(90),
        x(2, dtype="int32"),
    ),
    op(
        "com.microsoft.MatMulIntegerToFloat",
        x(2, 3, dtype="uint8"),
        x(3, 2, dtype="int8"),
        0.5,
        [0.1, 0.2],
        np.uint8(2),
        None,
        x(2),
    ),
    op("com.microsoft.DynamicQuantizeMatMul", x(2, 3), x(3, 2, dtype="int8"), 0.1, None, x(2)),
    *(
        op(
            "com.microsoft.MatMulNBits",
            x(2, 24),
            x(3, 2, 8, dtype="uint8", high=255),
            x(3, 2),
            zeros,
            K=24,
            N=3,
            block_size=16,
            bits=4,
        )
        for zeros in (None, x(3, 1, dtype="uint8", high=255))
    ),
]
