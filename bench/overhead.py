#!/usr/bin/env python3
"""What a step costs on the CPU when it has almost nothing to do. Prints Markdown.

Each model is a chain of like steps over 16 values, so the times include that little work.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import models

LENGTH = 500
STEPS: dict[str, Callable[[models.Graph, int], int]] = {
    "map": models.relu,
    "dense layer": lambda g, x: models.dense(g, x, 16, flatten=True),
    "1x1 convolution": lambda g, x: models.conv(g, x, 16, 1, bias=True),
    "softmax": lambda g, x: g.add("softmax", x, axis=1),
    "layer normalisation": lambda g, x: g.add("LayerNorm", x, weights=("gamma", "beta"), axis=1),
    "running sum": lambda g, x: g.add("cumsum", x, axis=1),
}


def bench(program: Path, step: str, length: int) -> dict[str, float]:
    graph = models.Graph()
    head = graph.variable("data")
    for _ in range(length):
        head = STEPS[step](graph, head)
    with tempfile.NamedTemporaryFile("w", suffix="-symbol.json") as file:
        print(graph.to_json(head), file=file, flush=True)
        line = [str(program), "bench", file.name, "--shape=1x16x1x1", "--random-weights=1", "--json"]
        options = ["--runs=500", "--no-pass=fuse-maps"]
        return dict(json.loads(subprocess.run(line + options, stdout=subprocess.PIPE, check=True).stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--symgraph", type=Path, default=Path(__file__).resolve().parent.parent / "build/symgraph"
    )
    program = parser.parse_args().symgraph
    print("| Step | Steps in the chain | ns per step | ns for a whole run of one |\n|---|---|---|---|")
    for step in STEPS:
        chain, alone = bench(program, step, LENGTH), bench(program, step, 1)
        each = 1e6 * chain["median_ms"] / chain["steps"]
        print(f"| {step} | {chain['steps']} | {each:.0f} | {1e6 * alone['median_ms']:.0f} |")


if __name__ == "__main__":
    main()
