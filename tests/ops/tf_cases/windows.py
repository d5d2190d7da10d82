import numpy as np

from .table import graph, raw, tf, w, x

PADDINGS = ["VALID", "SAME"]
ONE, TWO = [1, 1, 1, 1], [1, 2, 2, 1]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 2, 1, 0, 0]}


def channels_first(function):
    """TensorFlow's CPU lacks most NCHW kernels, so its NHWC ones answer."""
    return lambda a, *others: np.moveaxis(function(np.moveaxis(a, 1, -1), *others).numpy(), -1, 1)


def transposed(size, grid, **attrs):
    return raw(
        "Conv2DBackpropInput",
        input_sizes=[2, *size, 3],
        filter=w(3, 2, 3, 4),
        out_backprop=x(2, *grid, 4),
        **attrs,
    )


CASES = [
    *(
        raw("Conv2D", input=x(2, 6, 7, 3), filter=w(3, 2, 3, 4), strides=s, padding=p)
        for s in [ONE, TWO]
        for p in PADDINGS
    ),
    raw("Conv2D", input=x(1, 5, 5, 2), filter=w(1, 1, 2, 3), strides=[1, 3, 3, 1], padding="SAME"),
    raw(
        "Conv2D",
        input=x(1, 6, 7, 2),
        filter=w(2, 3, 2, 3),
        strides=ONE,
        padding="SAME",
        dilations=[1, 3, 2, 1],
    ),
    raw("Conv2D", input=x(1, 4, 4, 2), filter=x(3, 3, 2, 3), strides=TWO, **EXPLICIT),
    raw("Conv2D", input=x(1, 4, 4, 6), filter=w(3, 3, 3, 4), strides=ONE, padding="SAME"),
    raw(
        "Conv2D",
        input=x(1, 4, 4, 2, dtype="float64"),
        filter=w(3, 3, 2, 2, dtype="float64"),
        strides=ONE,
        padding="SAME",
    ),
    raw(
        "Conv2D",
        input=x(1, 2, 5, 4),
        filter=w(3, 3, 2, 3),
        strides=[1, 1, 2, 1],
        padding="SAME",
        data_format="NCHW",
    ).oracle(channels_first(lambda a, k: tf.nn.conv2d(a, k, [2, 1], "SAME"))),
    raw("Conv2D", input=x(1, 4, 4, 5), filter=w(3, 3, 3, 4), strides=ONE, padding="SAME").fails("5 channels"),
    raw("Conv3D", input=x(1, 3, 4, 5, 2), filter=w(2, 3, 2, 2, 3), strides=[1, 1, 2, 2, 1], padding="SAME"),
    *(
        raw("DepthwiseConv2dNative", input=x(2, 6, 5, 3), filter=w(3, 3, 3, m), strides=TWO, padding=p)
        for m in [1, 2]
        for p in PADDINGS
    ),
    graph(lambda a, k: tf.nn.conv1d(a, k, 2, "SAME"), x(2, 7, 3), w(3, 3, 2)),
    graph(
        lambda a, k: tf.nn.depthwise_conv2d(a, k, ONE, "SAME", dilations=[2, 2]), x(1, 5, 6, 2), w(3, 3, 2, 1)
    ),
    transposed([6, 7], [3, 4], strides=TWO, padding="SAME"),
    transposed([8, 7], [3, 3], strides=TWO, padding="VALID"),
    transposed([4, 4], [3, 6], strides=ONE, **EXPLICIT),
    transposed([6, 7], [4, 4], strides=TWO, padding="SAME").fails("Conv2DBackpropInput"),
    raw(
        "Conv3DBackpropInputV2",
        input_sizes=[1, 4, 4, 3, 2],
        filter=w(2, 3, 2, 2, 3),
        out_backprop=x(1, 2, 2, 3, 3),
        strides=[1, 2, 2, 1, 1],
        padding="SAME",
    ),
    *(raw("MaxPool", input=x(2, 6, 7, 3), ksize=[1, 3, 2, 1], strides=TWO, padding=p) for p in PADDINGS),
    *(raw("AvgPool", value=x(2, 6, 7, 3), ksize=[1, 3, 2, 1], strides=TWO, padding=p) for p in PADDINGS),
    raw("AvgPool", value=x(1, 2, 2, 3), ksize=[1, 5, 5, 1], strides=ONE, padding="SAME"),
    raw("MaxPool", input=x(1, 4, 4, 2), ksize=[1, 3, 3, 1], strides=TWO, **EXPLICIT),
    raw(
        "MaxPool",
        input=x(1, 2, 4, 5),
        ksize=[1, 1, 2, 2],
        strides=[1, 1, 2, 2],
        padding="SAME",
        data_format="NCHW",
    ).oracle(channels_first(lambda a: tf.nn.max_pool2d(a, 2, 2, "SAME"))),
    raw("MaxPool", input=x(1, 2, 2, 4), ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID").refused(
        "channels"
    ),
    *(
        raw(name, input=x(1, 3, 4, 5, 2), ksize=[1, 2, 2, 3, 1], strides=[1, 2, 1, 2, 1], padding="SAME")
        for name in ["MaxPool3D", "AvgPool3D"]
    ),
]
