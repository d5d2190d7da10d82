#!/usr/bin/env python3
"""Loading and shape inference beside MXNet's, on graphs of growing size and on a corpus. Prints Markdown.

Both are timed in their own process through their C API, from JSON in memory, in alternating rounds; the best
run counts. symgraph infers dtypes too, and MXNet only shapes. Needs a Python that has MXNet.
"""

import argparse
import ctypes
import importlib.util
import itertools
import json
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from models import Graph

ROOT = Path(__file__).resolve().parents[1]
Shapes = dict[str, list[int]]


@dataclass(frozen=True)
class Timing:
    load: float
    infer: float
    complete: bool

    @property
    def total(self) -> float:
        return self.load + self.infer


# Each builds about `size` nodes whose shapes all follow from the variable "given", and returns the heads.


def chain(graph: Graph, size: int, start: str = "given") -> list[int]:
    node = graph.variable(start)
    for _ in range(size - 1):
        node = graph.add("relu", node)
    return [node]


def backward_chain(graph: Graph, size: int) -> list[int]:
    return [graph.add("elemwise_add", *chain(graph, size - 2, "start"), graph.variable("given"))]


def wide(graph: Graph, size: int) -> list[int]:
    given = graph.variable("given")
    return [graph.add("Concat", *(graph.add("relu", given) for _ in range(size - 2)), num_args=size - 2)]


def backward_wide(graph: Graph, size: int) -> list[int]:
    parts = [graph.add("relu", graph.variable(f"v{i}")) for i in range(size // 2 - 1)]
    return [graph.add("add_n", *parts, graph.variable("given"), num_args=len(parts) + 1)]


def zigzag(graph: Graph, size: int) -> list[int]:
    """Sums of neighbouring variables, ordered so that the shape changes direction at every step."""
    variables = [graph.variable(f"v{i}" if i else "given") for i in range(size // 2)]
    sums = [graph.add("elemwise_add", *pair) for pair in itertools.pairwise(variables)]
    return sums[::2] + sums[1::2]


FORMS: list[Callable[[Graph, int], list[int]]] = [chain, backward_chain, wide, backward_wide, zigzag]


def write_form(form: Callable[[Graph, int], list[int]], size: int, path: Path) -> None:
    graph = Graph()
    heads = [[head, 0, 0] for head in form(graph, size)]
    arguments = [i for i, node in enumerate(graph.nodes) if node["op"] == "null"]
    attrs = {"mxnet_version": ["int", 10901]}
    path.write_text(
        json.dumps({"nodes": graph.nodes, "arg_nodes": arguments, "heads": heads, "attrs": attrs})
    )


def time_symgraph(program: Path, path: Path, shapes: Shapes, runs: int) -> Timing:
    facts = [part for name, shape in shapes.items() for part in (name, "x".join(map(str, shape)))]
    load, infer, complete = subprocess.check_output([program, path, str(runs), *facts]).split()
    return Timing(float(load), float(infer), complete == b"1")


def run_mxnet(library: Path, path: Path, shapes: Shapes, runs: int) -> Timing | None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # it logs each upgrade of an old file
    mxnet, text = ctypes.CDLL(str(library)), path.read_bytes()
    mxnet.MXSetIsNumpyShape(b'"is_np_shape"' in text, ctypes.byref(ctypes.c_int()))
    names = (ctypes.c_char_p * len(shapes))(*(name.encode() for name in shapes))
    starts = (ctypes.c_uint32 * (len(shapes) + 1))(0, *itertools.accumulate(map(len, shapes.values())))
    dims = (ctypes.c_int * starts[-1])(*itertools.chain(*shapes.values()))
    symbol, complete = ctypes.c_void_p(), ctypes.c_int()
    results = [ctypes.byref(ctypes.c_void_p()) for _ in range(9)]
    load = infer = math.inf
    for _ in range(runs):
        start = time.perf_counter()
        if mxnet.MXSymbolCreateFromJSON(text, ctypes.byref(symbol)):
            return None
        loaded = time.perf_counter()
        if mxnet.MXSymbolInferShapeEx(
            symbol, len(shapes), names, starts, dims, *results, ctypes.byref(complete)
        ):
            return None
        load, infer = min(load, loaded - start), min(infer, time.perf_counter() - loaded)
        mxnet.MXSymbolFree(symbol)
    return Timing(load, infer, bool(complete.value))


def time_mxnet(library: Path, path: Path, shapes: Shapes, runs: int, patience: float) -> Timing | str:
    with multiprocessing.Pool(1) as pool:
        try:
            return pool.apply_async(run_mxnet, (library, path, shapes, runs)).get(patience) or "fails"
        except multiprocessing.TimeoutError:
            return f"no result in {patience:g} s"


def cells(timings: list[Timing]) -> tuple[Timing, str]:
    best = Timing(min(t.load for t in timings), min(t.infer for t in timings), timings[0].complete)
    return best, f"{best.load * 1e3:.3f} | {best.infer * 1e3:.3f}{'' if best.complete else ' (incomplete)'}"


def compare(options: argparse.Namespace, name: str, path: Path, shapes: Shapes, runs: int) -> float | None:
    """Prints a row, and returns how many times as fast symgraph was."""
    ours: list[Timing] = []
    theirs: list[Timing] = []
    failure = None
    for _ in range(options.rounds):
        ours.append(time_symgraph(options.program, path, shapes, runs))
        result = failure or time_mxnet(options.libmxnet, path, shapes, runs, options.patience)
        if isinstance(result, Timing):
            theirs.append(result)
        else:
            failure = result
    our_best, our_cells = cells(ours)
    if failure:
        print(f"| {name} | {our_cells} | | {failure} | |", flush=True)
        return None
    their_best, their_cells = cells(theirs)
    ratio = their_best.total / our_best.total
    print(f"| {name} | {our_cells} | {their_cells} | {ratio:.1f}x |", flush=True)
    return ratio


def print_header() -> None:
    print("\n| Graph | Load, ms | Infer, ms | MXNet load, ms | MXNet infer, ms | Speed |")
    print("|---|---|---|---|---|---|")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bench/time_inference")
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/corpus")
    parser.add_argument("--sizes", type=int, nargs="*", default=[10**4, 10**5, 10**6])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--patience", type=float, default=30, help="seconds to wait for MXNet on one graph")
    options = parser.parse_args()
    package = importlib.util.find_spec("mxnet")
    if not package or not package.origin:
        sys.exit("this Python has no MXNet")
    options.libmxnet = Path(package.origin).with_name("libmxnet.so")

    if options.sizes:
        print_header()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.json"
        for form, size in itertools.product(FORMS, options.sizes):
            write_form(form, size, path)
            name = f"{form.__name__.replace('_', ' ')}, {size:,} nodes"
            compare(options, name, path, {"given": [2, 3]}, runs=3 if size < 10**5 else 1)

    manifest = options.corpus / "manifest.json"
    if not manifest.exists():
        print(f"\nThere is no corpus at {options.corpus}.")
        return 0
    print_header()
    entries = [entry for entry in json.loads(manifest.read_text()) if "expect_refusal" not in entry]
    results = [
        compare(
            options, entry["name"], options.corpus / entry["name"] / "model-symbol.json", entry["inputs"], 10
        )
        for entry in sorted(entries, key=lambda entry: entry["name"])
    ]
    ratios = [ratio for ratio in results if ratio]
    mean = statistics.geometric_mean(ratios)
    print(f"\nGeometric mean {mean:.1f}x over {len(ratios)} graphs; lowest {min(ratios):.1f}x.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
