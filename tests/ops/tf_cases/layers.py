from .table import graph, raw, tf, w, x


def batch_norm(name, data, channels, **attrs):
    def first_output(*tensors):
        keys = ["x", "scale", "offset", "mean", "variance"]
        return getattr(tf.raw_ops, name)(**dict(zip(keys, tensors, strict=True)), **attrs)[0]

    return graph(first_output, data, w(channels), w(channels), w(channels), w(channels, low=0.5, high=2))


CASES = [
    raw("MatMul", a=x(2, 3), b=w(3, 4)),
    raw("MatMul", a=x(3, 2), b=x(4, 3), transpose_a=True, transpose_b=True),
    raw("MatMul", a=x(2, 3, dtype="int32"), b=x(3, 4, dtype="int32")),
    raw("MatMul", a=x(0, 3), b=w(3, 4)),
    raw("MatMul", a=x(2, 3), b=x(4, 5)).fails("MatMul"),
    raw("BatchMatMul", x=x(2, 4, 3), y=x(2, 4, 5), adj_x=True),
    raw("BatchMatMulV2", x=x(2, 1, 3, 4), y=x(3, 5, 4), adj_y=True),
    raw("BatchMatMulV2", x=x(2, 3, 4), y=w(4, 5)),
    raw("BatchMatMulV3", x=x(2, 3, dtype="int8"), y=x(3, 2, dtype="int8"), Tout="int32"),
    raw("Einsum", inputs=[x(2, 3, 4), w(4, 2, 3)], equation="abc,cde->abde"),
    raw("Einsum", inputs=[x(2, 3, 2, 4), x(2, 5, 2, 4)], equation="aecd,abcd->acbe"),
    raw("Einsum", inputs=[x(2, 3, 3)], equation="...ii->...i"),
    raw("BiasAdd", value=x(2, 3, 4), bias=w(4)),
    raw("BiasAdd", value=x(2, 3, 4, 2), bias=w(3), data_format="NCHW"),
    *(batch_norm(f"FusedBatchNorm{v}", x(2, 3, 2, 4), 4, is_training=False) for v in ["", "V2", "V3"]),
    batch_norm("FusedBatchNormV3", x(2, 4, 3, 2), 4, is_training=False, data_format="NCHW", epsilon=0.1),
    batch_norm("FusedBatchNormV3", x(2, 3, 2, 4, dtype="float16"), 4, is_training=False),
    batch_norm("FusedBatchNormV3", x(2, 3, 2, 4), 4, is_training=True),
    raw("LRN", input=x(2, 1, 3, 17), depth_radius=7, beta=0.6),
    raw("LRN", input=x(1, 2, 3, 7), depth_radius=2, bias=2.0, alpha=0.1, beta=0.75),
]
