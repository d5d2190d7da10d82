"""The peers' side of the CPU benchmark. It runs in worker processes, one for each peer and thread count."""

import ast
import json
import math
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Runner = Callable[[], Any]
runners: dict[str, Runner] = {}


def import_mxnet(threads: int) -> Any:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    os.environ["MXNET_SUBGRAPH_VERBOSE"] = "0"
    import mxnet

    return mxnet


def seeded(name: str, shape: tuple[int, ...], random: Any) -> Any:
    """Values that keep the activations' size from layer to layer."""
    if len(shape) > 1:
        return random.normal(0, math.prod(shape[1:]) ** -0.5, shape)
    return (
        random.uniform(0.8, 1.2, shape) if name.endswith(("gamma", "var")) else random.normal(0, 0.1, shape)
    )


def onnx_node(node: dict[str, Any], inputs: list[str], constants: dict[str, Any]) -> list[Any]:
    """Knows the operators of the benchmark's image networks, as models.py uses them."""
    import numpy
    from onnx.helper import make_node

    name, op, texts = node["name"], node["op"], node["attrs"]

    def attr(key: str) -> Any:
        return ast.literal_eval(texts[key])

    def window() -> dict[str, Any]:
        return {"kernel_shape": attr("kernel"), "strides": attr("stride"), "pads": attr("pad") * 2}

    if op == "Convolution":
        return [make_node("Conv", inputs, [name], group=attr("num_group"), **window())]
    if op == "BatchNorm":
        return [make_node("BatchNormalization", inputs, [name], epsilon=attr("eps"))]
    if op == "Activation" and texts["act_type"] == "relu":
        return [make_node("Relu", inputs, [name])]
    if op == "clip":
        bounds = {f"{name}_{key}": numpy.array(attr(key), "float32") for key in ("a_min", "a_max")}
        constants.update(bounds)
        return [make_node("Clip", [*inputs, *bounds], [name])]
    if op == "elemwise_add":
        return [make_node("Add", inputs, [name])]
    if op == "Pooling" and texts["pool_type"] == "max":
        return [make_node("MaxPool", inputs, [name], **window())]
    if op == "Pooling" and attr("global_pool"):
        return [make_node("GlobalAveragePool", inputs, [name])]
    if op == "FullyConnected":
        flat = f"{name}_flat"
        return [
            make_node("Flatten", inputs[:1], [flat]),
            make_node("Gemm", [flat, *inputs[1:]], [name], transB=1),
        ]
    raise ValueError(f"no ONNX form for {op}")


def write_onnx(prefix: Path, shape: tuple[int, ...], constants: dict[str, Any]) -> None:
    from onnx import TensorProto, helper, numpy_helper, save

    document = json.loads(Path(f"{prefix}-symbol.json").read_text())
    names = [node["name"] for node in document["nodes"]]
    nodes = []
    for node in document["nodes"]:
        if node["op"] != "null":
            nodes += onnx_node(node, [names[edge[0]] for edge in node["inputs"]], constants)
    graph = helper.make_graph(
        nodes,
        prefix.name,
        [helper.make_tensor_value_info("data", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(names[document["heads"][0][0]], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), f"{prefix}.onnx"
    )


def write_files(prefix: Path, shape: tuple[int, ...], threads: int) -> None:
    """Beside PREFIX-symbol.json: seeded weights for MXNet, the same network for ONNX, and an input."""
    import numpy

    mx = import_mxnet(threads)
    random = numpy.random.default_rng(0)
    symbol = mx.sym.load(f"{prefix}-symbol.json")
    arguments, _, states = symbol.infer_shape(data=shape)
    shapes = {f"arg:{name}": dims for name, dims in zip(symbol.list_arguments(), arguments, strict=True)}
    shapes |= {f"aux:{name}": dims for name, dims in zip(symbol.list_auxiliary_states(), states, strict=True)}
    del shapes["arg:data"]
    weights = {name: seeded(name, dims, random).astype("float32") for name, dims in shapes.items()}
    mx.nd.save(f"{prefix}-0000.params", {name: mx.nd.array(value) for name, value in weights.items()})
    write_onnx(prefix, shape, {name[len("arg:") :]: value for name, value in weights.items()})
    numpy.save(f"{prefix}.npy", random.normal(size=shape).astype("float32"))


def mxnet_runner(prefix: Path, data: Any, threads: int) -> Runner:
    mx = import_mxnet(threads)
    symbol, arguments, states = mx.model.load_checkpoint(str(prefix), 0)
    fused = symbol.get_backend_symbol("MKLDNN")
    if "_sg_mkldnn_conv" not in fused.tojson():
        raise RuntimeError("this build of MXNet has no oneDNN fusion")
    executor = fused.bind(
        mx.cpu(), arguments | {"data": mx.nd.array(data)}, aux_states=states, grad_req="null"
    )
    return lambda: executor.forward(is_train=False)[0].asnumpy()


def onnxruntime_runner(prefix: Path, data: Any, threads: int) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(f"{prefix}.onnx", options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"data": data})[0]


PEERS = {"ONNX Runtime": onnxruntime_runner, "MXNet": mxnet_runner}


def load(peer: str, prefix: Path, threads: int) -> Any:
    """Returns the network's output."""
    import numpy

    runners[prefix.name] = PEERS[peer](prefix, numpy.load(f"{prefix}.npy"), threads)
    return runners[prefix.name]()


def median_ms(name: str, warmup: int, runs: int) -> float:
    samples = []
    for _ in range(warmup + runs):
        start = time.perf_counter()
        runners[name]()
        samples.append(1e3 * (time.perf_counter() - start))
    return statistics.median(samples[warmup:])
