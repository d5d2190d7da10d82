#!/usr/bin/env python3
"""How the time and memory of loading, inference and planning grow with a graph. Prints Markdown.

Each figure is per node, so it stays level where the growth is linear. Times are the least processor time
of some rounds, in which the sizes alternate.
"""

import argparse
import json
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from models import Graph, conv

ROOT = Path(__file__).resolve().parents[1]
STEPS = ["load", "infer", "plan"]
SHAPE = (1, 8, 4, 4)
DEEPEST = 32
CSV_ROWS = 200


def repeated(block: Callable[[Graph, int], int], nodes: int) -> Callable[[int], str]:
    """A chain of blocks of so many nodes each."""

    def write(size: int) -> str:
        g = Graph()
        x = g.variable("data", SHAPE)
        for _ in range(size // nodes):
            x = block(g, x)
        return g.to_json(x)

    return write


def residual(g: Graph, x: int) -> int:
    y = g.add("BatchNorm", conv(g, x, 8, 3), weights=("gamma", "beta", "moving_mean", "moving_var"))
    return g.add("relu", g.add("elemwise_add", x, y))


def attention(g: Graph, x: int) -> int:
    x = g.add("reshape", x, shape=(1, 16, 8))
    q, k, v = (
        g.add("FullyConnected", x, weights=("weight", "bias"), num_hidden=8, flatten=False) for _ in "qkv"
    )
    mixed = g.add("batch_dot", g.add("softmax", g.add("batch_dot", q, k, transpose_b=True)), v)
    return g.add("LayerNorm", g.add("elemwise_add", x, mixed), weights=("gamma", "beta"))


def loop(g: Graph, x: int, depth: int = 1) -> int:
    """One trip, whose state goes through the next loop or a tanh."""
    body, condition = Graph(), Graph()
    state = body.variable("state")
    head = loop(body, state, depth - 1) if depth > 1 else body.add("tanh", state)
    verdict = condition.add("max", condition.variable("state"))
    places = {f"{kind}_locs": [0] for kind in ("cond_input", "func_input", "func_var")}
    node = g.add("_while_loop", x, weights=(), num_outputs=1, num_out_data=0, max_iterations=1, **places)
    g.nodes[node]["subgraphs"] = [
        {"nodes": part.nodes, "heads": [[last, 0, 0]]} for part, last in [(condition, verdict), (body, head)]
    ]
    return node


def wide(size: int) -> str:
    """Every branch's result is alive at once."""
    g = Graph()
    x = g.variable("data", SHAPE)
    branches = [g.add("softmax", g.add("_mul_scalar", x, scalar=i)) for i in range(size // 2)]
    return g.to_json(g.add("add_n", *branches, num_args=len(branches)))


def masked(g: Graph, x: int) -> int:
    """Keeps every row, which only a run can know."""
    positive = g.add("exp", g.add("mean", x, axis=(1, 2, 3)))
    return g.add("tanh", g.add("_contrib_boolean_mask", x, positive))


def shuffles(size: int) -> str:
    """No strides can show these reshapes, so each is a copy."""
    g = Graph()
    x = g.variable("data", (6, 35))
    for i in range(size // 2):
        x = g.add("reshape", g.add("transpose", x), shape=(10, 21) if i % 2 else (6, 35))
    return g.to_json(x)


def foreach(g: Graph, body: Graph, heads: list[int], data: int, states: list[int], rest: list[int]) -> int:
    """The body's variables are a row, the states and the rest. It yields a row, and then the states."""
    count = 1 + len(states) + len(rest)
    node = g.add(
        "_foreach",
        data,
        *states,
        *rest,
        num_outputs=len(heads),
        num_out_data=1,
        in_data_locs=[0],
        in_state_locs=list(range(1, 1 + len(states))),
        remain_locs=list(range(1 + len(states), count)),
    )
    g.nodes[node]["subgraphs"] = [{"nodes": body.nodes, "heads": [[head, 0, 0] for head in heads]}]
    return node


def passed_on_state(size: int) -> str:
    """The size counts steps, and the state is as long as the sequence."""
    g, body = Graph(), Graph()
    x = g.variable("data", (size, 16))
    row, state = body.variable("row"), body.variable("state")
    return g.to_json(foreach(g, body, [body.add("tanh", row), body.add("_copy", state)], x, [x], []))


def untyped_inputs(size: int) -> str:
    """One node has all the inputs, and the dtype of each comes from a default."""
    g, body = Graph(), Graph()
    inputs = [g.variable(f"x{i}", (1,)) for i in range(size // 3)]
    variables = [body.variable(f"v{i}") for i in range(len(inputs))]
    terms = [body.add("Cast", variable, dtype="float32") for variable in variables]
    return g.to_json(
        foreach(g, body, [body.add("add_n", *terms, num_args=len(terms))], inputs[0], [], inputs[1:])
    )


def shared_constant(size: int) -> str:
    """Every stage reads a constant that takes half of the nodes."""
    g = Graph()
    x, constant = g.variable("data", SHAPE), g.add("_ones", shape=(1,))
    for _ in range(size // 2):
        constant = g.add("cos", constant)
    for _ in range(size // 10):
        x = g.add("broadcast_mul", masked(g, x), constant)
    return g.to_json(x)


def tensorflow_chain(size: int) -> str:
    dtype = {"type": "DT_FLOAT"}
    shape = {"shape": {"dim": [{"size": length} for length in SHAPE]}}
    nodes: list[dict[str, Any]] = [
        {"name": "0", "op": "Placeholder", "attr": {"dtype": dtype, "shape": shape}}
    ]
    for i in range(1, size):
        op, inputs = ("Softmax", [i - 1]) if i % 2 else ("AddV2", [i - 1, i - 2])
        nodes.append({"name": str(i), "op": op, "input": list(map(str, inputs)), "attr": {"T": dtype}})
    return json.dumps({"node": nodes})


FORMS: dict[str, Callable[[int], str]] = {
    "residual convolutions": repeated(residual, 9),
    "attention": repeated(attention, 17),
    "element-wise chain": repeated(lambda g, x: g.add("tanh", x), 1),
    "parallel branches": wide,
    "loops in a row": repeated(lambda g, x: g.add("tanh", loop(g, x)), 6),
    f"loops nested {DEEPEST} deep": repeated(lambda g, x: loop(g, x, DEEPEST), 4 * DEEPEST + 1),
    "shapes that depend on data": repeated(masked, 4),
    "TensorFlow chain": tensorflow_chain,
    "transposes and reshapes": shuffles,
    "steps that pass a long state on": passed_on_state,
    "inputs without dtypes": untyped_inputs,
    "stages that share a constant": shared_constant,
}


def measure(program: Path, path: Path) -> list[float]:
    """The seconds of each step, and then the bytes by which the peak memory grew in all of them."""
    lines = subprocess.check_output([program, path], text=True).splitlines()
    used = {step: (float(seconds), int(kibibytes)) for step, seconds, kibibytes in map(str.split, lines)}
    return [*(used[step][0] for step in STEPS), 1024 * sum(used[step][1] for step in STEPS)]


def score_columns(program: Path, folder: Path, count: int) -> float:
    """The processor seconds in which the command line runs a model that has an input for each CSV column."""
    g = Graph()
    names = [f"x{i}" for i in range(count)]
    graph, table = folder / "columns.json", folder / "columns.csv"
    graph.write_text(g.to_json(g.add("add_n", *(g.variable(name, (1, 1)) for name in names), num_args=count)))
    table.write_text(",".join(names) + "\n" + (",".join("1" * count) + "\n") * CSV_ROWS)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [program, "run", graph, "--input", table, "--threads", "1"]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bench/time_planning")
    parser.add_argument("--symgraph", type=Path, default=ROOT / "build/symgraph")
    parser.add_argument("--only", default="", help="part of a graph's name")
    parser.add_argument("--sizes", type=int, nargs="+", default=[800, 8000])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| Graph | Nodes | Load, µs | Infer, µs | Plan, µs | Memory, KB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        paths = {size: Path(folder) / f"{size}.json" for size in options.sizes}
        for name, write in FORMS.items():
            if options.only not in name:
                continue
            for size, path in paths.items():
                path.write_text(json.dumps(json.loads(write(size))))
            rounds = [
                [measure(options.program, path) for path in paths.values()] for _ in range(options.rounds)
            ]
            for size, results in zip(paths, zip(*rounds, strict=True), strict=True):
                *seconds, memory = (min(column) / size for column in zip(*results, strict=True))
                times = " | ".join(f"{part * 1e6:.1f}" for part in seconds)
                print(f"| {name} | {size:,} | {times} | {memory / 1e3:.1f} |", flush=True)
        if options.only in "CSV columns":
            print(f"\n| Inputs, one CSV column of {CSV_ROWS} rows each | Run, µs for each |\n|---|---|")
            for count in (100, 1000):
                least = min(
                    score_columns(options.symgraph, Path(folder), count) for _ in range(options.rounds)
                )
                print(f"| {count:,} | {least / count * 1e6:.0f} |")


if __name__ == "__main__":
    main()
