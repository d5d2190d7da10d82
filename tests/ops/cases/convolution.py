from .reference import convolution
from .table import op, unknown, w, x


def conv(data, filters, kernel, name="Convolution", dtype="float32", weight=w, **attrs):
    groups, transposed = attrs.get("num_group", 1), name.endswith(("Deconvolution", "deconvolution"))
    last = attrs.get("layout", "").endswith("C")
    channels = data[-1 if last else 1]
    first, second = (channels, filters // groups) if transposed else (filters, channels // groups)
    shape = (first, *kernel, second) if last else (first, second, *kernel)
    bias = [] if attrs.get("no_bias", transposed) else [weight(filters, dtype=dtype)]
    return op(
        name,
        x(*data, dtype=dtype),
        weight(*shape, dtype=dtype),
        *bias,
        kernel=kernel,
        num_filter=filters,
        **attrs,
    )


def deconv(*arguments, **attrs):
    return conv(*arguments, name="Deconvolution", **attrs)


def by_numpy(case):
    attrs = case.attrs
    window = {key: attrs.get(key) for key in ("stride", "pad", "dilate", "adj")}
    last, transposed = attrs.get("layout", "").endswith("C"), case.op == "Deconvolution"
    return case.oracle(
        convolution(**window, groups=attrs.get("num_group", 1), transposed=transposed, channels_last=last)
    )


def untyped(*shape):
    return x(*shape, dtype=None)


THREE = {"kernel": (3, 3), "num_filter": 4}
GROUPED = {"kernel": (3, 3), "num_filter": 6, "num_group": 2, "no_bias": True}
DOUBLING = {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1), "adj": (1, 1), "num_filter": 64}

CASES = [
    conv((2, 3, 6, 7), 4, (3, 3)),
    conv((1, 3, 7, 6), 4, (3, 2), stride=(2, 1), pad=(1, 2)),
    conv((1, 2, 8, 8), 3, (3, 3), dilate=(2, 3), pad=(2, 1), no_bias=True),
    conv((2, 4, 5, 5), 6, (3, 3), num_group=2, pad=(1, 1)),
    conv((1, 8, 6, 6), 8, (3, 3), num_group=8, pad=(1, 1), stride=(2, 2)),
    conv((1, 3, 5, 5), 6, (3, 3), num_group=3),
    conv((2, 17, 4, 3), 19, (1, 1)),
    conv((1, 8, 5, 5), 8, (1, 1), stride=(2, 2)),
    conv((1, 2, 2, 2), 2, (1, 1), pad=(2, 2)),
    conv((1, 3, 4, 4), 5, (4, 4)),
    conv((2, 3, 5, 5), 4, (3, 3), weight=x),
    conv((2, 3, 9), 4, (3,), stride=(2,), pad=(1,), dilate=(2,), layout="NCW"),
    conv((1, 4, 4, 5, 3), 4, (2, 3, 1), stride=(1, 2, 1), pad=(1, 1, 0), num_group=2),
    conv((1, 2, 5, 5), 2, (3, 3), dtype="float64", pad=(1, 1)),
    conv((1, 2, 5, 5), 2, (3, 3), workspace=256, cudnn_tune="off", cudnn_off=True, layout="NCHW"),
    conv((1, 2, 5, 5), 2, (3, 3), name="_npx_convolution").numpy(),
    conv((2, 4, 5, 5), 2, (3, 3), name="Convolution_v1", stride=(2, 2), pad=(1, 1), num_group=2),
    op(
        "Convolution",
        x(1, 1, 4, 4),
        w(2, 1, 3, 3),
        w(2),
        kernel="(3L, 3L)",
        num_filter=2,
        stride="()",
        layout=None,
    ),
    by_numpy(conv((1, 4, 5, 5), 4, (3, 3), dtype="float16", pad=(1, 1))),
    by_numpy(conv((2, 5, 6, 4), 6, (3, 2), layout="NHWC", num_group=2, stride=(1, 2), pad=(1, 0))),
    by_numpy(conv((1, 3, 4, 4, 2), 3, (2, 2, 3), layout="NDHWC", dilate=(1, 2, 1))),
    op("Convolution", x(0, 2, 4, 4), unknown(), unknown(), **THREE).numpy().infers((0, 4, 2, 2)),
    op("Convolution", x(None, 3, None, 8), unknown(), unknown(), **THREE).infers(
        (None, 4, None, 6), inputs=[(None, 3, None, 8), (4, 3, 3, 3), (4,)]
    ),
    op("elemwise_add", op("Convolution", unknown(), w(6, 2, 3, 3), **GROUPED), x(5, 6, 7, 8)).infers(
        (5, 6, 7, 8), inputs=[(5, 4, 9, 10)]
    ),
    op(
        "elemwise_add",
        op("Convolution", untyped(1, 4, 5, 5), unknown(), **GROUPED),
        x(1, 6, 3, 3, dtype="float16"),
    ).infers(
        x(1, 6, 3, 3, dtype="float16"),
        inputs=[x(1, 4, 5, 5, dtype="float16"), x(6, 2, 3, 3, dtype="float16")],
    ),
    op("Convolution", x(1, 3, 70000, 70000), unknown(), unknown(), **THREE).infers((1, 4, 69998, 69998)),
    conv((1, 2, 2, 5), 2, (3, 3)).fails("kernel spans 3", "only 2"),
    conv((1, 3, 5, 5), 4, (3, 3), num_group=2).fails("3 input channels"),
    conv((1, 4, 5, 5), 3, (3, 3), num_group=2).fails("num_filter 3"),
    conv((1, 2, 5, 5), 2, (3, 3), stride=(1,)).fails("stride has 1"),
    conv((1, 2, 5, 5), 2, (3, 3), stride=(0, 1)).fails("stride"),
    conv((1, 2, 5, 5), 2, (3, 3), layout="NCW").fails("layout"),
    conv((1, 2, 5, 5), 2, (3, 3), dtype="int32").fails("int32"),
    conv((1, 2, 5, 5), 2, (3, 3), colour="red").fails("colour"),
    op("Convolution", x(1, 3, 5, 5), w(4, 2, 3, 3), w(4), **THREE).fails("Convolution", "3", "2"),
    deconv((2, 3, 4, 5), 2, (3, 3)),
    deconv((1, 3, 4, 3), 2, (3, 3), stride=(2, 2), pad=(1, 1), adj=(1, 1), no_bias=False),
    deconv((1, 4, 3, 3), 6, (4, 2), stride=(2, 3), pad=(1, 0), num_group=2),
    deconv((1, 4, 3, 3), 4, (4, 4), stride=(2, 2), pad=(1, 1), num_group=4, weight=x),
    deconv((1, 2, 3, 3), 2, (3, 3), stride=(2, 2), target_shape=(6, 5), pad=(9, 9), dtype="float64"),
    deconv((1, 2, 3, 3), 2, (2, 2), stride=(2, 2), target_shape=(0, 0), adj=(0, 0)),
    deconv((2, 2, 5), 3, (3,), stride=(2,), pad=(1,), adj=(1,)),
    deconv((1, 2, 2, 3, 2), 2, (2, 2, 3), stride=(2, 1, 2), pad=(0, 0, 1)),
    deconv((1, 2, 3, 3), 2, (3, 3), stride=(2, 2), dtype="float64"),
    conv((1, 2, 3, 3), 2, (2, 2), name="_npx_deconvolution").numpy(),
    by_numpy(deconv((1, 2, 3, 3), 2, (2, 2), stride=(3, 3), adj=(2, 1), no_bias=False)),
    by_numpy(deconv((1, 2, 4, 3), 3, (3, 2), dilate=(2, 3), stride=(2, 1), pad=(1, 1))),
    by_numpy(deconv((1, 3, 3, 4), 6, (3, 2), stride=(2, 2), layout="NHWC", num_group=2, no_bias=False)),
    by_numpy(deconv((1, 2, 3, 3), 2, (3, 3), stride=(2, 2), dtype="float16")),
    op("Deconvolution", x(1, 128, 16, 16), unknown(), **DOUBLING).infers((1, 64, 32, 32)),
    op("elemwise_add", op("Deconvolution", unknown(), x(8, 64, 3, 3), **DOUBLING), x(2, 64, 32, 10)).infers(
        (2, 64, 32, 10), inputs=[(2, 8, 16, 5)]
    ),
    deconv((1, 2, 3, 3), 2, (3, 3), target_shape=(9, 9)).fails("target_shape exceeds"),
    deconv((1, 2, 3, 3), 2, (3, 3), adj=(1, 0)).fails("less than the stride"),
    deconv((1, 2, 1, 1), 2, (2, 2), pad=(1, 1)).fails("leaves nothing"),
    conv((0, 2, 4, 4), 3, (3, 3)).empty(0, 3, 2, 2),
    deconv((0, 2, 2, 2), 3, (3, 3)).empty(0, 3, 4, 4),
    by_numpy(conv((1, 0, 3, 3), 2, (3, 3))).numpy(),
    by_numpy(conv((1, 2, 0, 3), 2, (1, 3), pad=(1, 0))).numpy(),
    deconv((1, 2, 0, 2), 3, (3, 3)).numpy().fails("empty"),
]
