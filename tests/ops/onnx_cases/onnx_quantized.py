"""The operators of com.microsoft that ONNX Runtime's quantisers write."""

import ml_dtypes
import numpy as np

from .table import given, op, x


def codes(*shape, dtype="uint8", scale=0.031, zero=100):
    low = -128 if dtype == "int8" else 0
    return x(*shape, dtype=dtype, low=low, high=low + 255), scale, np.array(zero + low, dtype)


def result(scale=0.0437, zero=90, dtype="uint8"):
    return codes(dtype=dtype, scale=scale, zero=zero)[1:]


def ms(name, *inputs, **attributes):
    return op(f"com.microsoft.{name}", *inputs, **attributes)


def weight(*shape):
    """ONNX Runtime sums seven bits without saturating on every processor."""
    return x(*shape, dtype="int8", low=-63, high=63)


def nibbles(*shape):
    return np.random.default_rng(1).integers(-8, 8, shape).astype(ml_dtypes.int4)


def embeddings():
    tables = [codes(5, 4), codes(6, 4), codes(2, 4), codes(4), codes(4)]
    values, scales, zeros = zip(*tables, strict=True)
    ids = [given(each, "int32") for each in ([[4, 0, 2]], [[0, 1, 1]], [[1, 1, 0]])]
    return ms("QEmbedLayerNormalization", *ids[:2], *values, ids[2], *scales, *zeros, outputs="y lengths")


def lstm(directions, per_channel, **attributes):
    parameters = (directions, 12) if per_channel else (directions,)
    scales = [x(*parameters, low=0.004, high=0.008), np.zeros(parameters, np.int8)]
    operands = [x(4, 2, 5), weight(directions, 5, 12), weight(directions, 3, 12), x(directions, 24)]
    return ms(
        "DynamicQuantizeLSTM",
        *operands,
        *[None] * 4,
        *scales,
        *scales,
        hidden_size=3,
        outputs="y h c",
        **attributes,
    )


CASES = [
    ms("QLinearAdd", *codes(2, 3, 4), *codes(3, 1, scale=0.017), *result()),
    ms("QLinearAdd", *codes(9, dtype="int8", zero=128), *codes(9, dtype="int8"), *result(dtype="int8")),
    ms("QLinearMul", *codes(2, 9, dtype="int8"), *codes(9, dtype="int8"), *result(0.11, dtype="int8")),
    ms("QLinearSigmoid", *codes(2, 9), *result(1 / 256, 0)),
    ms("QLinearLeakyRelu", *codes(2, 9, dtype="int8"), *result(dtype="int8"), alpha=0.2),
    ms("QLinearWhere", x(2, 5, dtype="bool"), *codes(2, 5), *codes(5, scale=0.017), *result()),
    ms("QLinearSoftmax", *codes(2, 3, 4), *result(1 / 256, 0), axis=1, opset_=13),
    ms("QLinearSoftmax", *codes(2, 3, 4), *result(1 / 256, 0), axis=1, opset_=11),
    ms("QLinearConcat", *result(), *codes(2, 3), *codes(2, 2, scale=0.017), axis=-1),
    ms("QLinearConcat", *result(), *codes(2, 3)[:2], axis=0, error=("invalid", ["zero point"])),
    ms("QLinearGlobalAveragePool", *codes(2, 3, 3, 3), *result(0.013), channels_last=0),
    ms("QLinearGlobalAveragePool", *codes(2, 3, 3, 2), *result(0.013), channels_last=1),
    ms(
        "QLinearAveragePool", *codes(1, 2, 5, 5), *result(), kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]
    ),
    ms("QLinearAveragePool", *codes(1, 4, 5, 2), *result(), kernel_shape=[2, 2], channels_last=1),
    ms(
        "QGemm",
        *codes(2, 9),
        weight(3, 9),
        [0.01, 0.02, 0.013],
        np.zeros(3, np.int8),
        x(3, dtype="int32"),
        *result(),
        transB=1,
    ),
    ms("QGemm", *codes(9, 2), weight(9, 3), 0.01, np.int8(2), transA=1, alpha=0.5),
    ms(
        "GatherBlockQuantized",
        nibbles(5, 32),
        given([[4, -1], [0, 2]]),
        x(5, 2),
        nibbles(5, 2),
        block_size=16,
    ),
    ms("GatherBlockQuantized", nibbles(32, 3), given([17, 2]), x(2, 3), block_size=16, quantize_axis=0),
    ms("GatherBlockQuantized", codes(5, 16)[0], given([3, 1]), x(5, 2), block_size=16),
    ms("GatherBlockQuantized", codes(5, 16)[0], given([3, 1]), x(5, 2), codes(5, 1)[0], block_size=16),
    embeddings(),
    lstm(1, False),
    lstm(2, True, direction="bidirectional"),
]
