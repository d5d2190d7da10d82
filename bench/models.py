#!/usr/bin/env python3
"""Writes the benchmarks' networks as MXNet symbol JSON, without MXNet and without weights.

The image networks are torchvision's, and BERT-base uses the operators that GluonNLP exports.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


class Graph:
    """Nodes are referred to by their numbers. Each has one output."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, object]] = []

    def variable(self, name: str) -> int:
        self.nodes.append({"op": "null", "name": name, "inputs": []})
        return len(self.nodes) - 1

    def add(self, op: str, *inputs: int, weights: tuple[str, ...] = (), **attrs: object) -> int:
        name = f"{op.strip('_').lower()}{len(self.nodes)}"
        inputs += tuple(self.variable(f"{name}_{weight}") for weight in weights)
        texts = {key: str(value) for key, value in attrs.items()}
        self.nodes.append({"op": op, "name": name, "attrs": texts, "inputs": [[i, 0, 0] for i in inputs]})
        return len(self.nodes) - 1

    def to_json(self, head: int) -> str:
        document = {
            "nodes": self.nodes,
            "arg_nodes": [number for number, node in enumerate(self.nodes) if node["op"] == "null"],
            "heads": [[head, 0, 0]],
            "attrs": {"mxnet_version": ["int", 10901]},
        }
        return json.dumps(document, indent=1)


def conv_bn(g: Graph, x: int, filters: int, size: int, stride: int = 1, groups: int = 1) -> int:
    x = g.add(
        "Convolution",
        x,
        weights=("weight",),
        num_filter=filters,
        num_group=groups,
        no_bias=True,
        kernel=(size, size),
        stride=(stride, stride),
        pad=(size // 2, size // 2),
    )
    statistics = ("gamma", "beta", "running_mean", "running_var")
    return g.add("BatchNorm", x, weights=statistics, eps=1e-5, fix_gamma=False)


def relu(g: Graph, x: int) -> int:
    return g.add("Activation", x, act_type="relu")


def relu6(g: Graph, x: int) -> int:
    return g.add("clip", x, a_min=0, a_max=6)


def dense(g: Graph, x: int, units: int, flatten: bool = False) -> int:
    return g.add("FullyConnected", x, weights=("weight", "bias"), num_hidden=units, flatten=flatten)


def classifier(g: Graph, x: int) -> int:
    x = g.add("Pooling", x, global_pool=True, kernel=(1, 1), pool_type="avg")
    return dense(g, x, 1000, flatten=True)


def resnet(g: Graph, x: int, depths: tuple[int, ...], bottleneck: bool) -> int:
    x = relu(g, conv_bn(g, x, 64, 7, stride=2))
    x = g.add("Pooling", x, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pool_type="max")
    channels = 64
    for stage, depth in enumerate(depths):
        width = 64 << stage
        filters = 4 * width if bottleneck else width
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            y = relu(g, conv_bn(g, x, width, 1)) if bottleneck else x
            y = relu(g, conv_bn(g, y, width, 3, stride))
            y = conv_bn(g, y, filters, 1 if bottleneck else 3)
            shortcut = x if channels == filters else conv_bn(g, x, filters, 1, stride)
            x, channels = relu(g, g.add("elemwise_add", y, shortcut)), filters
    return classifier(g, x)


def mobilenet_v2(g: Graph, x: int) -> int:
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    x, channels = relu6(g, conv_bn(g, x, 32, 3, stride=2)), 32
    for stage, (filters, depth, first_stride) in enumerate(stages):
        for block in range(depth):
            hidden = channels if stage == 0 else 6 * channels
            y = x if stage == 0 else relu6(g, conv_bn(g, x, hidden, 1))
            y = relu6(g, conv_bn(g, y, hidden, 3, first_stride if block == 0 else 1, groups=hidden))
            y = conv_bn(g, y, filters, 1)
            x, channels = g.add("elemwise_add", y, x) if block > 0 else y, filters
    return classifier(g, relu6(g, conv_bn(g, x, 1280, 1)))


BERT_TOKENS, BERT_WIDTH, BERT_HEADS = 128, 768, 12


def layer_norm(g: Graph, x: int) -> int:
    return g.add("LayerNorm", x, weights=("gamma", "beta"), axis=-1, eps=1e-12)


def self_attention(g: Graph, x: int) -> int:
    def heads() -> int:
        y = g.add("Reshape", dense(g, x, BERT_WIDTH), shape=(0, 0, BERT_HEADS, -1))
        return g.add("Reshape", g.add("transpose", y, axes=(0, 2, 1, 3)), shape=(-1, 0, 0), reverse=True)

    scores = g.add("batch_dot", g.add("_contrib_div_sqrt_dim", heads()), heads(), transpose_b=True)
    y = g.add("batch_dot", g.add("softmax", scores, axis=-1), heads())
    y = g.add("Reshape", y, shape=(-1, BERT_HEADS, 0, 0), reverse=True)
    y = g.add("Reshape", g.add("transpose", y, axes=(0, 2, 1, 3)), shape=(0, 0, -1))
    return dense(g, y, BERT_WIDTH)


def bert(g: Graph, tokens: int) -> int:
    """Token ids to the last hidden state. No token is masked, and all are of the first type."""

    def embed(ids: int, rows: int) -> int:
        return g.add("Embedding", ids, weights=("weight",), input_dim=rows, output_dim=BERT_WIDTH)

    x = g.add("elemwise_add", embed(tokens, 30522), embed(g.add("zeros_like", tokens), 2))
    positions = embed(g.add("_arange", start=0, stop=BERT_TOKENS, dtype="float32"), 512)
    x = layer_norm(g, g.add("broadcast_add", x, g.add("expand_dims", positions, axis=0)))
    for _ in range(12):
        x = layer_norm(g, g.add("elemwise_add", self_attention(g, x), x))
        y = g.add("LeakyReLU", dense(g, x, 4 * BERT_WIDTH), act_type="gelu")
        x = layer_norm(g, g.add("elemwise_add", dense(g, y, BERT_WIDTH), x))
    return x


LSTM_STEPS, LSTM_WIDTH, LSTM_LAYERS = 100, 512, 2


def lstm(g: Graph, x: int) -> int:
    weights = g.variable("lstm_weight")
    h, c = (g.add("_zeros", shape=(LSTM_LAYERS, 0, LSTM_WIDTH)) for _ in range(2))
    return g.add("RNN", x, weights, h, c, mode="lstm", num_layers=LSTM_LAYERS, state_size=LSTM_WIDTH)


@dataclass(frozen=True)
class Model:
    """A network whose one input is named `data`."""

    build: Callable[[Graph, int], int]
    input_shape: Callable[[int], tuple[int, ...]]  # for a batch size


def image(batch: int) -> tuple[int, ...]:
    return (batch, 3, 224, 224)


MODELS = {
    "resnet18": Model(lambda g, x: resnet(g, x, (2, 2, 2, 2), bottleneck=False), image),
    "resnet50": Model(lambda g, x: resnet(g, x, (3, 4, 6, 3), bottleneck=True), image),
    "mobilenet_v2": Model(mobilenet_v2, image),
    "bert": Model(bert, lambda batch: (batch, BERT_TOKENS)),
    "lstm": Model(lstm, lambda batch: (LSTM_STEPS, batch, LSTM_WIDTH)),
}


def write(name: str, folder: Path) -> Path:
    g = Graph()
    head = MODELS[name].build(g, g.variable("data"))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-symbol.json"
    path.write_text(g.to_json(head))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name, model in MODELS.items():
        print(f"{write(name, folder)} --shape data={'x'.join(map(str, model.input_shape(1)))}")


if __name__ == "__main__":
    main()
