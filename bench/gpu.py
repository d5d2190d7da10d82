#!/usr/bin/env python3
"""symgraph on a GPU beside torch.compile with frozen weights, replayed as a CUDA graph. Prints Markdown.

Both are timed by the GPU's clock with inputs on the device, in alternating rounds, one process at a time.
Needs NumPy. The rows from .pt2 files need PyTorch, torchvision and transformers, and so do the others unless
--no-torch is given.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import gpu_models
import models
import numpy as np
from torch_workers import Worker, WorkerError, serve_export, serve_limits, serve_network

SUITE = ("resnet50", "mobilenet_v2", "bert")  # the geometric mean is over these
SETTINGS = ((1, "tf32"), (1, "f16"), (32, "f16"))
INT8 = "resnet50_int8"
CALIBRATION_SAMPLES = 4
TOLERANCE = 1e-2  # of the relative L2 distance, in f16


class SymgraphError(Exception):
    pass


@dataclass
class Row:
    name: str
    batch: int
    precision: str
    file: Path
    arguments: list[str]  # what symgraph needs besides the file
    reports: list[dict[str, Any]] = field(default_factory=list)  # symgraph's, one per round
    torch_ms: list[float] = field(default_factory=list)
    worker: Worker | None = None
    failed: bool = False

    def __str__(self) -> str:
        return f"{self.name}:{self.batch}:{self.precision}"

    def median(self, key: str) -> float | None:
        return statistics.median(float(report[key]) for report in self.reports) if self.reports else None


def log(message: str) -> None:
    print(f"[{time.strftime('%X')}] {message}", file=sys.stderr, flush=True)


def call(program: Path, *arguments: object, cache: str | None = None) -> str:
    environment = os.environ | ({"SYMGRAPH_CACHE_DIR": cache} if cache else {})
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        raise SymgraphError(done.stderr.strip() or f"exit status {done.returncode}")
    return done.stdout


def on_gpu(row: Row) -> list[str]:
    return [str(row.file), *row.arguments, "--device=cuda", f"--precision={row.precision}"]


def bench(program: Path, row: Row, *options: str, cache: str | None = None) -> dict[str, Any]:
    return dict(json.loads(call(program, "bench", *on_gpu(row), "--json", *options, cache=cache)))


def shape_option(shape: tuple[int, ...]) -> str:
    return f"--shape=data={'x'.join(map(str, shape))}"


def symbol_row(name: str, batch: int, precision: str, symbol: Path, shape: tuple[int, ...]) -> Row:
    return Row(name, batch, precision, symbol, [shape_option(shape), "--random-weights=1"])


def choose_rows(options: argparse.Namespace, folder: Path) -> list[Row]:
    rows = []
    for name in (*SUITE, "lstm"):
        symbol = models.write(name, folder)
        for batch, precision in SETTINGS:
            rows.append(symbol_row(name, batch, precision, symbol, models.MODELS[name].input_shape(batch)))
    for batch in (1, 32):
        images = shape_option(models.MODELS["resnet50"].input_shape(batch))
        rows.append(Row(INT8, batch, "f16", folder / f"{INT8}.sgm", [images]))
        for name in gpu_models.MODELS:
            own = folder / f"{name}-{batch}"
            rows.append(Row(name, batch, "f16", own / "model.pt2", [f"--input={own / 'inputs.npz'}"]))
    for name, file, dims in options.extra:
        shape = tuple(int(dim) for dim in dims.split("x"))
        rows += [symbol_row(name, shape[0], precision, Path(file), shape) for precision in ("tf32", "f16")]
    return [row for row in rows if any(fnmatch(str(row), pattern) for pattern in options.rows)]


def quantize(program: Path, path: Path) -> None:
    """Every layer becomes static int8, whatever its error on made-up weights."""
    shape = models.MODELS["resnet50"].input_shape(CALIBRATION_SAMPLES)
    samples = path.with_suffix(".npy")
    np.save(samples, np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32))
    symbol = models.write("resnet50", path.parent)
    options = [shape_option(shape), "--random-weights=1", f"--input={samples}", "--tolerance=100"]
    call(program, "quantize", symbol, *options, "-o", path)


def write_files(program: Path, rows: list[Row]) -> None:
    """A row whose file is missing afterwards fails when it is timed."""
    exports = [
        (row, Worker(serve_export, row.name, row.batch, row.file.parent))
        for row in rows
        if row.name in gpu_models.MODELS
    ]
    for path in {row.file for row in rows if row.name == INT8}:
        try:
            quantize(program, path)
        except SymgraphError as error:
            log(f"{INT8} was not quantised: {error}")
    for row, worker in exports:
        try:
            worker.answer()
        except WorkerError as error:
            log(f"{row} was not exported: {error}")
        worker.stop()


def check_outputs(program: Path, row: Row) -> None:
    """Against PyTorch's, where the export has left those."""
    recorded, saved = row.file.with_name("outputs.npz"), row.file.with_name("ours.npz")
    if row.name not in gpu_models.MODELS or not recorded.exists():
        return
    call(program, "run", *on_gpu(row), f"--save={saved}")
    for expected, got in zip(np.load(recorded).values(), np.load(saved).values(), strict=True):
        wanted = expected.astype(np.float64)
        error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
        if not error < TOLERANCE:
            raise SymgraphError(f"an output is {error:.1e} from PyTorch's")


def with_torch(row: Row, request: object = None, ask: bool = True) -> Any:
    """The answer of the row's worker. One that fails is reported and dropped."""
    if row.worker is None:
        return None
    try:
        return row.worker.ask(request) if ask else row.worker.answer()
    except WorkerError as error:
        log(f"{row}: PyTorch failed: {error}")
        row.worker, row.failed = None, True
        return None


def prepare(options: argparse.Namespace, rows: list[Row]) -> None:
    """Fills symgraph's kernel cache while PyTorch compiles, and then lets each worker have the GPU alone."""

    def fill_cache(row: Row) -> None:
        with suppress(SymgraphError):  # the timed run reports it
            bench(options.symgraph, row, "--runs=1")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill_cache, rows))
    for row in rows:
        with_torch(row, ask=False)
    log("compiled")
    for row in rows:
        with_torch(row)


def measure(options: argparse.Namespace, row: Row) -> None:
    if (ms := with_torch(row, options.runs)) is not None:
        row.torch_ms.append(ms)
    try:
        if not row.reports:
            check_outputs(options.symgraph, row)
        tune = ["--tune"] if options.tune else []
        row.reports.append(bench(options.symgraph, row, f"--runs={options.runs}", *tune))
        log(f"{row}: symgraph {row.reports[-1]['median_ms']:.3f} ms, PyTorch {number(ms)}")
    except SymgraphError as error:
        log(f"{row}: symgraph failed: {error}")
        row.failed = True


def least_bytes(row: Row) -> int:
    """Inputs, outputs and weights, each moved once. Embedding tables, which are hardly read, are left out."""
    nodes = json.loads(row.file.read_text())["nodes"] if row.file.suffix == ".json" else []
    tables = [node["attrs"] for node in nodes if node["op"] == "Embedding"]
    report = row.reports[0]
    weights = report["weight_bytes"] - sum(4 * int(t["input_dim"]) * int(t["output_dim"]) for t in tables)
    is_narrowed = row.precision == "f16" and row.name not in gpu_models.IN_HALF
    return int(weights // (2 if is_narrowed else 1) + report["input_bytes"] + report["output_bytes"])


def number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def print_table(rows: list[Row], limits: dict[str, Any] | None) -> None:
    print("| Model | Batch, precision | PyTorch | symgraph | Speed-up | With copies | Floor | Steps |")
    print("|---|---|---|---|---|---|---|---|")
    ratios, exported = [], []
    for row in rows:
        ours, theirs = row.median("median_ms"), statistics.median(row.torch_ms) if row.torch_ms else None
        ratio = theirs / ours if ours and theirs else None
        if ratio and row.name in SUITE:
            ratios.append(ratio)
        if ratio and row.name in gpu_models.MODELS:
            exported.append(ratio)
        floor = None
        if limits and row.reports and row.name != INT8:
            floor = max(row.reports[0]["flops"] / limits[row.precision], least_bytes(row) / limits["bytes"])
        cells = [number(theirs), number(ours), number(ratio, 2), number(row.median("wall_with_copies_ms"))]
        cells += [number(floor), number(row.median("steps"), 0)]
        print(f"| {row.name} | {row.batch}, {row.precision} | {' | '.join(cells)} |")
    print("\nTimes are medians in ms. The copies are to and from the host, and the floor is the roofline's.")
    if ratios:
        print(
            f"Geometric mean over {len(ratios)} of the suite's {len(SUITE) * len(SETTINGS)} rows: "
            f"{statistics.geometric_mean(ratios):.2f}x; the lowest is {min(ratios):.2f}x."
        )
    if exported:
        print(
            f"Over {len(exported)} rows from .pt2 files: {statistics.geometric_mean(exported):.2f}x; "
            f"the lowest is {min(exported):.2f}x."
        )
    times = {str(row): row.median("median_ms") for row in rows}
    for row in rows:
        if (
            row.name == INT8
            and (int8 := times[str(row)])
            and (half := times.get(f"resnet50:{row.batch}:f16"))
        ):
            print(f"At batch {row.batch}, int8 ResNet-50 has {half / int8:.2f}x the speed of our float16.")
    if limits:
        print(
            f"{limits['card']}, PyTorch {limits['torch']}. The floors come from a copy at "
            f"{limits['bytes'] / 1e9:.2f} TB/s and products at {limits['tf32'] / 1e9:.0f} TFLOP/s in tf32, "
            f"{limits['f16'] / 1e9:.0f} in f16."
        )


def print_first_results(program: Path, row: Row) -> None:
    with tempfile.TemporaryDirectory() as cache:
        empty, warm = (
            bench(program, row, "--runs=1", cache=cache)["first_result_ms"] / 1e3 for _ in range(2)
        )
    print(
        f"First result of {row}: {empty:.2f} s with an empty kernel cache, {warm:.2f} s with a warm one.",
        flush=True,
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    program = Path(__file__).resolve().parent.parent / "build/symgraph"
    parser.add_argument(
        "--symgraph", type=Path, default=program, help="the program (default: build/symgraph)"
    )
    parser.add_argument(
        "--rows", nargs="+", default=["*"], metavar="PATTERN", help="such as 'bert:*' or '*:1:f16'"
    )
    parser.add_argument(
        "--extra",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "SYMBOL", "SHAPE"),
        help="another graph, with the shape of its input `data`: ssd FILE 1x3x512x512",
    )
    parser.add_argument(
        "--no-torch", action="store_true", help="time symgraph alone, without roofline floors"
    )
    parser.add_argument("--no-first-result", action="store_true", help="skip ResNet-50's start-up times")
    parser.add_argument("--tune", action="store_true", help="let symgraph time its candidates first")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--runs", type=int, default=200, help="in each round")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    with ExitStack() as cleanup:
        rows = choose_rows(options, Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        if not rows:
            sys.exit("no row matches --rows")
        prober = None
        if not options.no_torch:
            prober = Worker(serve_limits)
            cleanup.callback(prober.stop)
            for row in rows:
                name = "resnet50" if row.name == INT8 else row.name  # PyTorch's stays in float16
                if name in models.MODELS or name in gpu_models.MODELS:
                    row.worker = Worker(serve_network, name, row.batch, row.precision)
                    cleanup.callback(row.worker.stop)
        write_files(options.symgraph, rows)
        prepare(options, rows)
        for _ in range(options.rounds):
            for row in rows:
                measure(options, row)
        limits = None
        try:
            limits = prober.ask() if prober else None
        except WorkerError as error:
            log(f"no roofline floors: {error}")
        print_table(rows, limits)
        for row in rows:
            if row.name == "resnet50" and row.batch == 1 and row.reports and not options.no_first_result:
                print_first_results(options.symgraph, row)
    return int(any(row.failed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
