#!/usr/bin/env python3
"""symgraph on the CPU beside ONNX Runtime and MXNet with its oneDNN fusion, at batch 1. Prints Markdown.

All three get the same network, weights and input, and their outputs are compared before anything is timed.
They then take turns, round after round. The script builds symgraph and installs the peers under .deps/.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cpu_peers
import models

ROOT = Path(__file__).resolve().parent.parent
SUITE = ("resnet18", "resnet50", "mobilenet_v2")
ENGINES = ("symgraph", *cpu_peers.PEERS)
WARMUP = 3
TURN_MS = 500  # of timed runs, for one engine in one round
LARGEST_ERROR = 1e-4


@dataclass
class Row:
    prefix: Path
    threads: int
    workers: dict[str, ProcessPoolExecutor]
    runs: int = 5
    arena_bytes: int = 0
    error: float = 0
    times: dict[str, list[float]] = field(default_factory=lambda: {engine: [] for engine in ENGINES})

    def speedup(self, peer: str) -> float:
        """The median of the rounds' ratios, so that a slow spell of the machine cancels."""
        return statistics.median(a / b for a, b in zip(self.times[peer], self.times["symgraph"], strict=True))


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def set_up(*command: str | Path) -> None:
    subprocess.run(command, check=True, cwd=ROOT, stdout=sys.stderr)


def enter_environment() -> None:
    """Starts this script again in a Python that has the peers, unless this one does."""
    if all(find_spec(package) for package in ("mxnet", "onnx", "onnxruntime")):
        return
    python = ROOT / ".deps/mxnet/bin/python"
    set_up(ROOT / "scripts/setup-mxnet")
    set_up(
        python,
        "-m",
        "pip",
        "install",
        "-q",
        "--disable-pip-version-check",
        "onnx",
        "onnxruntime",
        "numpy<1.24",
    )
    os.execv(python, [str(python), *sys.argv])


def build() -> Path:
    if not (ROOT / "build/build.ninja").exists():
        set_up(ROOT / "scripts/setup")
    set_up("ninja", "-C", "build", "symgraph")
    return ROOT / "build/symgraph"


def symgraph(program: Path, command: str, row: Row, *options: str) -> dict[str, Any]:
    line = [
        program,
        command,
        row.prefix,
        f"--input=data={row.prefix}.npy",
        f"--threads={row.threads}",
        "--json",
    ]
    done = subprocess.run([*map(str, line), *options], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"symgraph failed on {row.prefix.name}: {done.stderr.strip()}")
    return dict(json.loads(done.stdout))


def compare_outputs(program: Path, row: Row) -> None:
    import numpy

    ours = numpy.array(symgraph(program, "run", row)["outputs"][0]["data"], "float64")
    for peer, worker in row.workers.items():
        theirs = worker.submit(cpu_peers.load, peer, row.prefix, row.threads).result().ravel()
        error = float(numpy.linalg.norm(ours - theirs) / numpy.linalg.norm(theirs))
        if not error < LARGEST_ERROR:
            sys.exit(f"{row.prefix.name}: the relative L2 error against {peer} is {error:.2g}")
        row.error = max(row.error, error)


def median_ms(program: Path, row: Row, engine: str) -> float:
    time.sleep(0.1)  # for the previous engine's threads to stop spinning
    if engine != "symgraph":
        return row.workers[engine].submit(cpu_peers.median_ms, row.prefix.name, WARMUP, row.runs).result()
    report = symgraph(program, "bench", row, f"--warmup={WARMUP}", f"--runs={row.runs}")
    row.arena_bytes = report["arena_bytes"]
    return float(report["median_ms"])


def spread(samples: list[float]) -> str:
    return f"{statistics.median(samples):.2f} ({min(samples):.2f}-{max(samples):.2f})"


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next(
        (line.split(":")[1].strip() for line in lines if line.startswith("model name")), os.uname().machine
    )


def print_table(rows: list[Row], rounds: int) -> None:
    header = ["Model", "Threads", *ENGINES, *(f"Against {peer}" for peer in cpu_peers.PEERS), "Arena, MB"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        cells = [row.prefix.name, str(row.threads), *(spread(row.times[engine]) for engine in ENGINES)]
        cells += [*(f"{row.speedup(peer):.2f}x" for peer in cpu_peers.PEERS), f"{row.arena_bytes / 1e6:.1f}"]
        print(f"| {' | '.join(cells)} |")
    print(f"\nMilliseconds at batch 1: the median of {rounds} rounds' medians, with the lowest and highest.")
    for peer in cpu_peers.PEERS:
        mean = statistics.geometric_mean(row.speedup(peer) for row in rows)
        print(f"Geometric mean of the speed against {peer}: {mean:.2f}x.")
    print(f"The largest relative L2 error against a peer is {max(row.error for row in rows):.1e}.")
    print(f"{processor()}; ONNX Runtime {version('onnxruntime')}; MXNet {version('mxnet')}.")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--symgraph", type=Path, help="the program (default: builds build/symgraph)")
    parser.add_argument("--models", nargs="+", choices=SUITE, default=SUITE)
    cores = len(os.sched_getaffinity(0))
    parser.add_argument(
        "--threads", nargs="+", type=int, default=sorted({1, cores}), help="default: one and all"
    )
    parser.add_argument("--rounds", type=int, default=6)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    enter_environment()
    program = options.symgraph or build()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        rows: list[Row] = []
        for threads in options.threads:
            workers = {
                peer: cleanup.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
                for peer in cpu_peers.PEERS
            }
            rows += [Row(folder / name, threads, workers) for name in options.models]
        for row in rows[: len(options.models)]:
            models.write(row.prefix.name, folder)
            shape = models.MODELS[row.prefix.name].input_shape(1)
            row.workers["MXNet"].submit(cpu_peers.write_files, row.prefix, shape, row.threads).result()
        for row in rows:
            compare_outputs(program, row)
            row.runs = max(row.runs, round(TURN_MS / median_ms(program, row, "symgraph")))
        for turn in range(options.rounds):
            log(f"round {turn + 1} of {options.rounds}")
            first = turn % len(ENGINES)
            for row in rows:
                for engine in ENGINES[first:] + ENGINES[:first]:
                    row.times[engine].append(median_ms(program, row, engine))
        print_table(sorted(rows, key=lambda row: SUITE.index(row.prefix.name)), options.rounds)


if __name__ == "__main__":
    main()
