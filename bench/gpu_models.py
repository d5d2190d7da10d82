"""Further networks of torchvision's, as MXNet symbol JSON, for the GPU benchmark alone."""

from models import Graph, Model, classifier, conv, conv_bn, dense, image


def layer_norm(g: Graph, x: int, axis: int = -1) -> int:
    return g.add("LayerNorm", x, weights=("gamma", "beta"), axis=axis, eps=1e-6)


def feed_forward(g: Graph, x: int, width: int) -> int:
    return dense(g, g.add("LeakyReLU", dense(g, x, 4 * width), act_type="gelu"), width)


def patches(g: Graph, x: int, filters: int, size: int) -> int:
    window = (size, size)
    return g.add(
        "Convolution", x, weights=("weight", "bias"), num_filter=filters, kernel=window, stride=window
    )


def attention(g: Graph, x: int, width: int, head_count: int) -> int:
    def heads() -> int:
        y = g.add("Reshape", dense(g, x, width), shape=(0, 0, head_count, -1))
        return g.add("Reshape", g.add("transpose", y, axes=(0, 2, 1, 3)), shape=(-1, 0, 0), reverse=True)

    scores = g.add("batch_dot", g.add("_contrib_div_sqrt_dim", heads()), heads(), transpose_b=True)
    y = g.add("batch_dot", g.add("softmax", scores, axis=-1), heads())
    y = g.add("Reshape", y, shape=(-1, head_count, 0, 0), reverse=True)
    return dense(g, g.add("Reshape", g.add("transpose", y, axes=(0, 2, 1, 3)), shape=(0, 0, -1)), width)


def encoder(g: Graph, x: int, layers: int, width: int, head_count: int) -> int:
    for _ in range(layers):
        x = g.add("elemwise_add", attention(g, layer_norm(g, x), width, head_count), x)
        x = g.add("elemwise_add", feed_forward(g, layer_norm(g, x), width), x)
    return layer_norm(g, x)


def vit_b_16(g: Graph, x: int) -> int:
    width, tokens = 768, 197
    x = g.add("transpose", g.add("Reshape", patches(g, x, width, 16), shape=(0, 0, -1)), axes=(0, 2, 1))
    first = g.add("slice_axis", x, axis=1, begin=0, end=1)
    token = g.add("broadcast_like", g.variable("class_weight", (1, 1, width)), first)
    x = g.add("Concat", token, x, dim=1, num_args=2)
    x = g.add("broadcast_add", x, g.variable("position_weight", (1, tokens, width)))
    x = g.add("slice_axis", encoder(g, x, 12, width, 12), axis=1, begin=0, end=1)
    return dense(g, x, 1000, flatten=True)


def convnext_tiny(g: Graph, x: int) -> int:
    for stage, (width, depth) in enumerate(((96, 3), (192, 3), (384, 9), (768, 3))):
        if stage == 0:
            x = layer_norm(g, patches(g, x, width, 4), axis=1)
        else:
            x = patches(g, layer_norm(g, x, axis=1), width, 2)
        for block in range(depth):
            y = g.add("transpose", conv(g, x, width, 7, groups=width, bias=True), axes=(0, 2, 3, 1))
            y = g.add("transpose", feed_forward(g, layer_norm(g, y), width), axes=(0, 3, 1, 2))
            scale = g.variable(f"scale{stage}_{block}_gamma", (1, width, 1, 1))
            x = g.add("elemwise_add", g.add("broadcast_mul", y, scale), x)
    x = g.add("Pooling", x, global_pool=True, kernel=(1, 1), pool_type="avg")
    return dense(g, layer_norm(g, x, axis=1), 1000, flatten=True)


def silu(g: Graph, x: int) -> int:
    return g.add("elemwise_mul", x, g.add("sigmoid", x))


def squeeze_excite(g: Graph, x: int, channels: int, squeezed: int) -> int:
    y = g.add("Pooling", x, global_pool=True, kernel=(1, 1), pool_type="avg")
    y = conv(g, silu(g, conv(g, y, squeezed, 1, bias=True)), channels, 1, bias=True)
    return g.add("broadcast_mul", x, g.add("sigmoid", y))


def efficientnet_b0(g: Graph, x: int) -> int:
    # Filters, window size, first stride and depth.
    stages = [(16, 3, 1, 1), (24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3), (112, 5, 1, 3), (192, 5, 2, 4)]
    x, channels = silu(g, conv_bn(g, x, 32, 3, stride=2)), 32
    for stage, (filters, size, first_stride, depth) in enumerate([*stages, (320, 3, 1, 1)]):
        for block in range(depth):
            hidden = channels if stage == 0 else 6 * channels
            y = x if stage == 0 else silu(g, conv_bn(g, x, hidden, 1))
            y = silu(g, conv_bn(g, y, hidden, size, first_stride if block == 0 else 1, groups=hidden))
            y = conv_bn(g, squeeze_excite(g, y, hidden, channels // 4), filters, 1)
            x, channels = g.add("elemwise_add", y, x) if block > 0 else y, filters
    return classifier(g, silu(g, conv_bn(g, x, 1280, 1)))


MODELS = {build.__name__: Model(build, image) for build in (vit_b_16, convnext_tiny, efficientnet_b0)}
