"""No Python call makes a fused operator, and TensorFlow has no kernel for those of TensorFlow.js. So a plain
layer is rewritten into the fused form, and TensorFlow's answer is that for the steps one by one."""

from .table import graph, tf, w, x

STEPS = {
    "NoOp": lambda y: y,
    "Relu": tf.nn.relu,
    "Relu6": tf.nn.relu6,
    "Elu": tf.nn.elu,
    "LeakyRelu": lambda y: tf.nn.leaky_relu(y, 0.3),
    "Sigmoid": tf.sigmoid,
    "Tanh": tf.tanh,
    "GeluExact": tf.nn.gelu,
    "GeluApproximate": lambda y: tf.nn.gelu(y, approximate=True),
    "BiasAdd": tf.nn.bias_add,
    "Add": tf.add,
    "Prelu": lambda y, alpha: tf.nn.relu(y) - alpha * tf.nn.relu(-y),
    "FusedBatchNorm": lambda y, *vectors: tf.compat.v1.nn.fused_batch_norm(
        y, *vectors, 0.01, is_training=False
    )[0],
}


def fused(name, layer, operands, *steps):
    """A step is its name, followed by its operands."""
    steps = [step if isinstance(step, tuple) else (step,) for step in steps]

    def one_by_one(first, second, *others):
        y, others = layer(first, second), list(others)
        for step, *taken in steps:
            y = STEPS[step](y, *(others.pop(0) for _ in taken))
        return y

    def fuse(graph_def):
        *sources, node = graph_def.node
        node.op = name
        node.input[:] = [source.name for source in sources]
        node.attr["fused_ops"].list.s.extend(step[0].encode() for step in steps)
        node.attr["num_args"].i = len(sources) - 2
        node.attr["leakyrelu_alpha"].f = 0.3
        node.attr["epsilon"].f = 0.01

    variables = [*operands, *(each for step in steps for each in step[1:])]
    return graph(lambda first, second, *_: layer(first, second), *variables).edited(fuse).oracle(one_by_one)


def dense(*steps):
    return fused("_FusedMatMul", tf.matmul, [x(3, 5), w(5, 4)], *steps)


def conv(*steps):
    return fused(
        "_FusedConv2D", lambda a, k: tf.nn.conv2d(a, k, 2, "SAME"), [x(1, 5, 4, 2), w(3, 3, 2, 4)], *steps
    )


def depthwise(name, *steps):
    def layer(image, kernel):
        return tf.raw_ops.DepthwiseConv2dNative(input=image, filter=kernel, strides=[1] * 4, padding="SAME")

    return fused(name, layer, [x(1, 3, 4, 2), w(3, 3, 2, 2)], *steps)


def rename_to_prelu(graph_def):
    graph_def.node[-1].op = "Prelu"


BIAS = ("BiasAdd", w(4))

CASES = [
    dense(BIAS),
    *(
        dense(BIAS, name)
        for name in ["Relu", "Relu6", "Elu", "LeakyRelu", "Sigmoid", "Tanh", "GeluExact", "GeluApproximate"]
    ),
    dense(BIAS, ("Prelu", w(4))),
    dense(BIAS, ("Add", x(3, 4))),
    conv(BIAS, "Relu6"),
    conv(BIAS, ("Prelu", w(1, 1, 4))),
    conv(BIAS, ("Add", x(1, 3, 2, 4)), "Relu"),
    conv(("FusedBatchNorm", w(4), w(4), w(4), w(4, low=0.5, high=2)), "Relu"),
    depthwise("_FusedDepthwiseConv2dNative", BIAS, "Relu"),
    depthwise("FusedDepthwiseConv2dNative", "NoOp", "Relu6"),
    graph(tf.add, x(2, 3, 4), w(3, 1)).edited(rename_to_prelu).oracle(STEPS["Prelu"]),
]
