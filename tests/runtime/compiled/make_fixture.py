"""How version1.sgm and version1.npz were made, with MXNet 1.9.1: make_fixture.py PROGRAM FOLDER

The committed files stand for those that users have kept since format version 1. Never write them again.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np

SHAPES = {"own": (2, 3, 8, 8), "other": (3, 3, 12, 10)}


def network() -> tuple[Any, Any]:
    """The layer that the file computes, and the head beyond it."""
    x = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), pad=(1, 1), num_filter=8, name="conv")
    x = mx.sym.relu(mx.sym.BatchNorm(x, fix_gamma=False, name="norm"))
    x = mx.sym.Pooling(x, kernel=(3, 3), stride=(2, 2), pool_type="max", pooling_convention="full")
    x = mx.sym.Pooling(x, kernel=(1, 1), global_pool=True, pool_type="avg")
    x = mx.sym.FullyConnected(x, num_hidden=5, name="fc")
    features = mx.sym.elemwise_add(x, mx.sym.var("shift_bias"), name="features")
    return features, mx.sym.SoftmaxOutput(mx.sym.FullyConnected(features, num_hidden=2, name="top"))


def without_convention(symbol: Any) -> str:
    """As MXNet wrote graphs while pooling always rounded up."""
    graph = json.loads(symbol.tojson())
    for node in graph["nodes"]:
        node.get("attrs", {}).pop("pooling_convention", None)
    return json.dumps(graph)


def main(program: str, folder: Path) -> None:
    features, head = network()
    random = np.random.default_rng(1)
    arguments, _, states = head.infer_shape(data=SHAPES["own"])
    shapes = dict(zip(head.list_arguments() + head.list_auxiliary_states(), arguments + states, strict=True))
    weights = {
        name: mx.nd.array(random.uniform(0.5 if name.endswith("var") else -1, 1, shape))
        for name, shape in shapes.items()
        if name != "data" and not name.endswith("label")
    }
    arrays: dict[str, Any] = {}
    for case, shape in SHAPES.items():
        inputs = {"data": random.normal(size=shape), "shift_bias": random.normal(size=(shape[0], 5))}
        arrays |= {f"{case} {name}": value.astype("float32") for name, value in inputs.items()}
        values = weights | {name: mx.nd.array(value) for name, value in inputs.items()}
        executor = features.bind(mx.cpu(), values, aux_states=values)
        arrays[f"{case} features"] = executor.forward()[0].asnumpy()
    np.savez(folder / "version1.npz", **arrays)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "net-symbol.json").write_text(without_convention(head))
        mx.nd.save(f"{scratch}/net-0001.params", {f"arg:{name}": value for name, value in weights.items()})
        options = "--output features --role shift_bias=input --shape data=2x3x8x8 --pooling-rounds-up"
        command = [program, "compile", f"{scratch}/net", *options.split(), "-o", str(folder / "version1.sgm")]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
