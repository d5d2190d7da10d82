#!/usr/bin/env python3
"""Times each scalar function and primitive alone, small and large, beside ONNX Runtime. Prints Markdown.

Each is an ONNX model of one node, run on one thread. The two runtimes take turns in one process.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cpu

cpu.enter_environment(["onnxruntime"])

import numpy  # noqa: E402
import onnx  # noqa: E402
import onnx_worker  # noqa: E402
from cpu_report import figure, processor  # noqa: E402
from cpu_worker import time_runs  # noqa: E402

SIDES = {"small": 8, "large": 128}  # of an image with 32 channels
UNARY = """Abs Neg Relu Sign Floor Ceil Round Sqrt Reciprocal Exp Log Erf Sigmoid Tanh Sin Cos Tan Asin Acos
Atan Sinh Cosh Asinh Atanh Softplus Softsign Elu Selu Celu Gelu Mish HardSigmoid HardSwish LeakyRelu"""
BINARY = "Add Mul Div Pow Max Less"
REDUCTIONS = "ReduceSum ReduceMean ReduceMax ReduceL2 ReduceLogSumExp"


@dataclass
class Case:
    name: str
    op: str
    inputs: list[Any]
    constants: list[Any] = field(default_factory=list)  # the inputs that follow; None is an absent one
    attrs: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1


def cases(side: int) -> Iterator[Case]:
    random = numpy.random.default_rng(0)

    def values(*shape: int) -> Any:
        return random.uniform(0.05, 0.95, shape).astype("float32")

    def places(*shape: int) -> Any:
        return random.integers(side, size=shape)

    def integers(*items: int) -> Any:
        return numpy.array(items, "int64")

    x, rows, doubled = values(1, 32, side, side), values(side * 8, side * 4), numpy.array([1, 1, 2, 2], "f")
    yield from (Case(op, op, [x]) for op in UNARY.split())
    yield from (Case(op, op, [x, values(*x.shape)]) for op in BINARY.split())
    yield Case("Acosh", "Acosh", [x + 1])
    yield Case("Mod", "Mod", [x, values(*x.shape)], attrs={"fmod": 1})
    yield Case("Gelu, tanh", "Gelu", [x], attrs={"approximate": "tanh"})
    yield Case("PRelu", "PRelu", [x - 0.5], [values(32, 1, 1)])
    yield Case("Where", "Where", [x < 0.5, x, -x])
    yield Case("Add, int64", "Add", [places(*x.shape), places(*x.shape)])
    yield Case("Div, int64", "Div", [places(*x.shape), places(*x.shape) + 1])
    yield Case("Cast to int32", "Cast", [x * 100], attrs={"to": onnx.TensorProto.INT32})
    yield Case("Cast from uint8", "Cast", [(x * 255).astype("uint8")], attrs={"to": onnx.TensorProto.FLOAT})
    for axis in (1, 3):
        yield from (Case(f"{op}, axis {axis}", op, [x], [integers(axis)]) for op in REDUCTIONS.split())
        for op in ("Softmax", "LogSoftmax", "ArgMax"):
            yield Case(f"{op}, axis {axis}", op, [x], attrs={"axis": axis})
        yield Case(f"CumSum, axis {axis}", "CumSum", [x], [numpy.array(axis)])
        yield Case(f"Concat, axis {axis}", "Concat", [x, x], attrs={"axis": axis})
        yield Case(f"Gather, axis {axis}", "Gather", [x, places(side) % x.shape[axis]], attrs={"axis": axis})
    yield Case("GatherElements", "GatherElements", [x, places(*x.shape)], attrs={"axis": 3})
    yield Case("ScatterElements", "ScatterElements", [x, x.argsort(3), -x], attrs={"axis": 3})
    yield Case("TopK", "TopK", [rows], [integers(5)], outputs=2)
    yield Case("TopK, all", "TopK", [rows], [integers(side * 4)], outputs=2)
    yield Case("LayerNormalization", "LayerNormalization", [rows], [values(side * 4), values(side * 4)])
    yield Case("InstanceNormalization", "InstanceNormalization", [x], [values(32), values(32)])
    yield Case("LRN", "LRN", [x], attrs={"size": 5})
    for order in ([0, 2, 3, 1], [0, 1, 3, 2], [0, 2, 1, 3]):
        yield Case(f"Transpose {order}", "Transpose", [x], attrs={"perm": order})
    yield Case("DepthToSpace", "DepthToSpace", [x], attrs={"blocksize": 2})
    yield Case("SpaceToDepth", "SpaceToDepth", [x], attrs={"blocksize": 2})
    yield Case("Slice, step 2", "Slice", [x], [integers(n) for n in (0, side, 3, 2)])
    yield Case("Tile", "Tile", [x], [integers(1, 1, 2, 2)])
    for mode in ("constant", "reflect"):
        yield Case(f"Pad, {mode}", "Pad", [x], [integers(0, 0, 2, 2, 0, 0, 2, 2)], {"mode": mode})
    for mode in ("nearest", "linear", "cubic"):
        yield Case(f"Resize, {mode}", "Resize", [x], [None, doubled], {"mode": mode})
    yield Case("GridSample", "GridSample", [x, values(1, side, side, 2) * 2 - 1])
    for op in ("MaxPool", "AveragePool"):
        yield Case(op, op, [x], attrs={"kernel_shape": [3, 3], "strides": [2, 2]})
    yield Case("GlobalAveragePool", "GlobalAveragePool", [x])
    yield Case("MatMul, batched", "MatMul", [x, values(*x.shape)])
    boxes = numpy.sort(values(1, side * 16, 2, 2), 2).reshape(1, -1, 4)
    limits = [integers(100), numpy.array([0.5], "f")]
    yield Case("NonMaxSuppression", "NonMaxSuppression", [boxes, values(1, 4, side * 16)], limits)
    yield Case("RoiAlign", "RoiAlign", [x, boxes[0, :side] * side, places(side) * 0], [], ROI_BINS)


ROI_BINS = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}


def write_model(case: Case, path: Path) -> dict[str, Any]:
    """Returns the feed."""
    feed = {f"x{i}": array for i, array in enumerate(case.inputs)}
    names = ["" if array is None else f"c{i}" for i, array in enumerate(case.constants)]
    results = [f"y{i}" for i in range(case.outputs)]
    helper = onnx.helper
    graph = helper.make_graph(
        [helper.make_node(case.op, [*feed, *names], results, **case.attrs)],
        case.op,
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for n, a in feed.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [
            onnx.numpy_helper.from_array(a, name)
            for name, a in zip(names, case.constants, strict=True)
            if name
        ],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), path)
    return feed


def measure(case: Case, library: Path, options: argparse.Namespace) -> tuple[float, float]:
    """Our microseconds, and the lead."""
    with tempfile.TemporaryDirectory() as scratch:
        feed = write_model(case, Path(scratch) / "model.onnx")
        job = {"file": f"{scratch}/model.onnx", "threads": 1, "library": library, "no_passes": []}
        (theirs,), expected, _ = onnx_worker.load_onnxruntime(job, [feed])
        theirs()
        (ours,), found, _ = onnx_worker.load_symgraph(job | {"output_dtype": expected().dtype}, [feed])
    ours()
    numpy.testing.assert_allclose(found(), expected().ravel(), 1e-3, 1e-4, err_msg=case.name)
    rounds = [
        [statistics.median(time_runs(run, options.turn)) for run in (ours, theirs)]
        for _ in range(options.rounds)
    ]
    return 1e3 * statistics.median(a for a, _ in rounds), statistics.median(b / a for a, b in rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the starts of the cases' names (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--turn", type=float, default=0.005, help="seconds for one runtime in one round")
    parser.add_argument("--library", type=Path, help="libsymgraph.so (default: builds the one in build/)")
    options = parser.parse_args()
    library, rows = options.library or cpu.build(), []
    for sizes in zip(*map(cases, SIDES.values()), strict=True):
        if sizes[0].name.startswith(tuple(options.names) or ""):
            rows.append((sizes[0].name, [measure(case, library, options) for case in sizes]))
    print("| Case | Small, µs | Lead | Large, µs | Lead |\n|---|--:|--:|--:|--:|")
    for name, results in sorted(rows, key=lambda row: row[1][-1][1]):
        print(f"| {name} | {' | '.join(f'{figure(time)} | {lead:.2f}x' for time, lead in results)} |")
    for i, size in enumerate(SIDES):
        leads = [results[i][1] for _, results in rows]
        mean, behind = statistics.geometric_mean(leads), sum(lead < 0.9 for lead in leads)
        print(f"\n{size}: {mean:.2f}x over {len(leads)} cases; {behind} are under 0.9x.")
    print(processor())


if __name__ == "__main__":
    main()
