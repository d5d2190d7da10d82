"""Random, valid cases. Each generator takes a random.Random and returns a case of the table."""

import math

from cases import convolution, normalization, rnn
from cases.reference import GATES
from cases.table import given, group, op, w, x
from numpy_generators import NUMPY_GENERATORS
from tensor_generators import TENSOR_GENERATORS


def some(random, count, low, high):
    return tuple(random.randint(low, high) for _ in range(count))


def any_shape(random, least_rank=1):
    return some(random, random.randint(least_rank, 4), 1, 5)


def flag(random):
    return random.random() < 0.5


def filters(random):
    """The spatial rank, the input channels, and what a convolution shares with its transpose."""
    rank, groups = random.choice([1, 2, 2, 2, 3]), random.choice([1, 1, 2, 3, 8])
    per_group = some(random, 2, 1, 17 if groups == 1 else 3)
    return rank, groups * per_group[0], groups * per_group[1], {"num_group": groups, "no_bias": flag(random)}


def convolutions(random):
    rank, channels, outputs, attrs = filters(random)
    kernel, dilate, pad = some(random, rank, 1, 3), some(random, rank, 1, 2), some(random, rank, 0, 2)
    sizes = [
        max((k - 1) * d + 1 - 2 * p, 1) + random.randint(0, 5)
        for k, d, p in zip(kernel, dilate, pad, strict=True)
    ]
    attrs.update(stride=some(random, rank, 1, 3), dilate=dilate, pad=pad, weight=random.choice([w, w, x]))
    batch = random.randint(1, 3)
    if rank > 1 and random.random() < 0.2:
        layout = "NHWC" if rank == 2 else "NDHWC"
        return convolution.by_numpy(
            convolution.conv((batch, *sizes, channels), outputs, kernel, layout=layout, **attrs)
        )
    return convolution.conv((batch, channels, *sizes), outputs, kernel, **attrs)


def deconvolutions(random):
    rank, channels, outputs, attrs = filters(random)
    kernel, stride = some(random, rank, 1, 4), some(random, rank, 1, 3)
    attrs.update(stride=stride, pad=tuple(random.randint(0, (k - 1) // 2) for k in kernel))
    shape = (random.randint(1, 2), channels, *some(random, rank, 1, 4))
    if flag(random):
        return convolution.deconv(shape, outputs, kernel, **attrs)
    attrs.update(adj=tuple(map(random.randrange, stride)), dilate=some(random, rank, 1, 2))
    return convolution.by_numpy(convolution.deconv(shape, outputs, kernel, **attrs))


def poolings(random):
    rank = random.choice([1, 2, 2, 3])
    kernel = some(random, rank, 1, 4)
    attrs = {
        "pool_type": random.choice(["max", "max", "avg", "avg", "sum", "lp"]),
        "pooling_convention": random.choice(["valid", "full"]),
        "count_include_pad": flag(random),
        "global_pool": random.random() < 0.1,
        "p_value": 2,
    }
    pad = tuple(random.randint(0, k // 2) for k in kernel)
    stride = tuple(random.randint(1, k - p) for k, p in zip(kernel, pad, strict=True))  # no window is empty
    shape = (random.randint(1, 2), random.randint(1, 9), *(k + random.randint(0, 4) for k in kernel))
    return op("Pooling", x(*shape), kernel=kernel, stride=stride, pad=pad, **attrs)


def recurrences(random):
    mode, shape = random.choice(list(GATES)), some(random, 3, 1, 5)
    attrs = {"state_size": random.randint(1, 6), "num_layers": random.randint(1, 3)}
    attrs.update(bidirectional=flag(random), state_outputs=flag(random), parameter=random.choice([w, w, x]))
    if flag(random):
        return rnn.rnn(mode, shape, **attrs)
    if mode == "lstm" and flag(random):
        attrs["projection_size"] = random.randint(1, 4)
    return rnn.by_numpy(rnn.rnn(mode, shape, given(some(random, shape[1], 1, shape[0]), "int32"), **attrs))


def slices(random):
    shape = any_shape(random)
    items = []
    for size in shape[: random.randint(1, len(shape))]:
        item = slice(0, 0)
        while not range(size)[item]:
            begin, end = (random.choice([None, random.randrange(-size, size)]) for _ in range(2))
            item = slice(begin, end, random.choice([None, 1, 2, 3, -1, -2]))
        items.append((item.start, item.stop, item.step))
    begin, end, step = zip(*items, strict=True)
    return op("slice", x(*shape), begin=begin, end=end, step=step)


def reductions(random):
    shape = any_shape(random)
    axes = tuple(random.sample(range(len(shape)), random.randint(1, len(shape))))
    name = random.choice(["sum", "mean", "prod", "max", "min"])
    return op(
        name, x(*shape), axis=axes, keepdims=flag(random), exclude=len(axes) < len(shape) and flag(random)
    )


def broadcasts(random):
    shape = any_shape(random)
    operands = [
        x(*(random.choice([size, size, 1]) for size in shape[random.randrange(len(shape)) :]))
        for _ in range(2)
    ]
    return op("broadcast_" + random.choice(["add", "sub", "mul", "maximum", "greater", "hypot"]), *operands)


def view(random, source, shape):
    """Applies a random view, or an operator along an axis."""
    axis = random.randrange(len(shape))
    order = tuple(random.sample(range(len(shape)), len(shape)))
    begin = random.randrange(shape[axis])
    merged = (*shape[:axis], math.prod(shape[axis : axis + 2]), *shape[axis + 2 :])

    def resized(size):
        return (*shape[:axis], size, *shape[axis + 1 :])

    return random.choice(
        [
            (op("transpose", source, axes=order), tuple(shape[i] for i in order)),
            (op("reverse", source, axis=axis), shape),
            (op("Reshape", source, shape=merged), merged),
            (op("slice_axis", source, axis=axis, begin=begin, end=None), resized(shape[axis] - begin)),
            (op("repeat", source, axis=axis, repeats=2), resized(shape[axis] * 2)),
            (op("Concat", source, op("tanh", source), dim=axis), resized(shape[axis] * 2)),
            (op("mean", source, axis=axis, keepdims=True), resized(1)),
            (op("broadcast_mul", source, w(*resized(1))), shape),
            (op("softmax", source, axis=axis), shape),
            (op("LayerNorm", source, w(shape[axis]), w(shape[axis]), axis=axis, eps=0.1), shape),
        ]
    )


def view_chains(random):
    shape = any_shape(random, 2)
    source = x(*shape)
    for _ in range(random.randint(2, 6)):
        source, shape = view(random, source, shape)
    return source


def filtered(random, source, channels, outputs):
    size, groups = random.choice([1, 3]), random.choice([1, 1, math.gcd(channels, outputs)])
    bound = math.sqrt(3 * groups / (channels * size * size))
    weight = w(outputs, channels // groups, size, size, low=-bound, high=bound)
    bias = [w(outputs)] if flag(random) else []
    attrs = {"kernel": (size, size), "pad": (size // 2,) * 2, "num_group": groups, "no_bias": not bias}
    return op("Convolution", source, weight, *bias, num_filter=outputs, **attrs)


def layer(random, earlier):
    """One more layer on images of one size. `earlier` holds (node, channels)."""
    source, channels = random.choice(earlier[-2:])
    other, other_channels = random.choice(earlier)
    peer = random.choice([node for node, count in earlier if count == channels])
    outputs = random.choice([channels, channels, 4, 8, 19])
    pooling = {"pool_type": random.choice(["max", "avg"])}
    gate = op("sigmoid", op("Pooling", peer, global_pool=True, **pooling))
    return random.choice(
        [
            *[(filtered(random, source, channels, outputs), outputs)] * 4,
            *[(normalization.batch_norm(source, channels, fix_gamma=flag(random), eps=1), channels)] * 2,
            *[(op("Activation", source, act_type=random.choice(["relu", "relu", "tanh"])), channels)] * 2,
            *[(op(random.choice(["elemwise_add", "elemwise_add", "elemwise_sub"]), source, peer), channels)]
            * 2,
            (op("LeakyReLU", source, act_type=random.choice(["leaky", "elu", "gelu"])), channels),
            (op("LeakyReLU", source, w(channels), act_type="prelu"), channels),
            (op("clip", source, a_min=0, a_max=1.5), channels),
            (op(random.choice(["_mul_scalar", "_plus_scalar"]), source, scalar=-0.5), channels),
            (op("broadcast_mul", source, gate), channels),
            (op("Pooling", source, kernel=(3, 3), pad=(1, 1), **pooling), channels),
            (op("Concat", source, other), channels + other_channels),
        ]
    )


def networks(random):
    """Branching networks with several heads, for the passes and the memory plan."""
    channels, height, width = random.choice([3, 8]), *some(random, 2, 3, 6)
    layers = [(x(random.randint(1, 2), channels, height, width), channels)]
    for _ in range(random.randint(3, 14)):
        layers.append(layer(random, layers))
    last, channels = layers[-1]
    weight = w(5, channels * height * width, low=-0.1, high=0.1)
    heads = [last, random.choice(layers[1:-1])[0], op("FullyConnected", last, weight, w(5), num_hidden=5)]
    return group(*random.sample(heads, random.randint(1, 3)))


GENERATORS = [
    convolutions,
    deconvolutions,
    poolings,
    recurrences,
    slices,
    reductions,
    broadcasts,
    view_chains,
    networks,
    *TENSOR_GENERATORS,
    *NUMPY_GENERATORS,
]
