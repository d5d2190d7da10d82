#!/usr/bin/env python3
"""The mean time of a run while other processes keep the cores busy. Prints Markdown.

symgraph with its default threads is timed beside itself on one thread, and beside ONNX Runtime with its
default threads. It fails if the default is over 1.3 times as slow as one thread. `taskset` narrows the cores.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cpu
from cpu_report import Row

DEFAULT, ONE_THREAD = "symgraph", "symgraph, one thread"
MOST_SLOWDOWN = 1.3
# It ends with its parent, however that ends.
NEIGHBOUR = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100000))"


def choose_runtimes(options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    library = str((options.library or cpu.build()).resolve())
    ours = {"runtime": "symgraph", "library": library, "no_passes": [], "threads": 0}
    runtimes = {DEFAULT: ours, ONE_THREAD: ours | {"threads": 1}}
    if options.baseline:
        runtimes["baseline"] = ours | {"library": str(options.baseline.resolve())}
    return runtimes | {"ONNX Runtime": {"runtime": "onnxruntime", "threads": len(os.sched_getaffinity(0))}}


def time_beside(neighbours: int, workers: list[cpu.Worker], options: argparse.Namespace) -> dict[str, float]:
    means: dict[str, list[float]] = {worker.name: [] for worker in workers}
    with ExitStack() as cleanup:
        for _ in range(neighbours):
            neighbour = cleanup.enter_context(subprocess.Popen([sys.executable, "-S", "-c", NEIGHBOUR]))
            cleanup.callback(neighbour.kill)
        for _ in range(options.rounds):
            for worker in workers:
                means[worker.name].append(worker.take_turn(options.seconds)["mean_ms"])
    return {name: statistics.mean(turns) for name, turns in means.items()}


def measure(row: Row, runtimes: dict[str, dict[str, Any]], options: argparse.Namespace) -> float:
    """Prints a line for each number of neighbours, and returns the largest slowdown against one thread."""
    folder, slowdowns = cpu.export(row.model, options.work.resolve()), []
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        cpu.write_input(row, scratch / "input.npy")
        files = {"folder": folder, "input": scratch / "input.npy", "output": scratch / "output.npy"}
        job = {key: str(path) for key, path in files.items()} | {"batch": row.batch}
        workers = []
        for name, own in runtimes.items():
            workers.append(cleanup.enter_context(closing(cpu.Worker(name, own | job))))
            workers[-1].answer()
        for neighbours in options.neighbours:
            means = time_beside(neighbours, workers, options)
            slowdowns.append(means[DEFAULT] / means[ONE_THREAD])
            cells = [row.model, row.batch, neighbours, *(f"{ms:.3g}" for ms in means.values())]
            print("|", " | ".join(map(str, cells)), f"| {slowdowns[-1]:.2f} |", flush=True)
    return max(slowdowns)


def parse_row(text: str) -> Row:
    model, batch = text.rsplit("x", 1)
    return Row(model, int(batch), 0)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = ["mlpx256", "lstmx1", "mobilenet_v2x1", "resnet18x1"]
    parser.add_argument(
        "--rows",
        nargs="+",
        type=parse_row,
        default=[parse_row(row) for row in rows],
        metavar="MODELxBATCH",
        help=f"default: {' '.join(rows)}",
    )
    parser.add_argument("--neighbours", nargs="+", type=int, default=[0, 1, 3], help="default: 0 1 3")
    parser.add_argument("--seconds", type=float, default=1, help="of one turn (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="of turns (default: 3)")
    parser.add_argument("--library", type=Path, help="libsymgraph.so (default: builds the one in build/)")
    parser.add_argument("--baseline", type=Path, help="another libsymgraph.so, timed as a peer")
    parser.add_argument(
        "--work", type=Path, default=cpu.ROOT / ".deps/bench", help="keeps the exported models"
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    cpu.enter_environment()
    runtimes = choose_runtimes(options)
    heads = ["Model", "Batch", "Busy neighbours", *(f"{name}, ms" for name in runtimes), "Against one thread"]
    print("|", " | ".join(heads), "|\n|" + "---|" * len(heads))
    slowdown = max(measure(row, runtimes, options) for row in options.rows)
    if slowdown > MOST_SLOWDOWN:
        sys.exit(f"the default threads took {slowdown:.2f} times as long as one")


if __name__ == "__main__":
    main()
