#!/usr/bin/env python3
"""From the start of a process to its first result on the CPU, beside ONNX Runtime. Prints Markdown.

Both run from small C programs, so Python's own start is in neither time. ONNX Runtime gets the plain model
and three that it has optimised beforehand. All take turns, and every output is compared with ONNX Runtime's.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cpu
import models

ALL_OPTIMISATIONS, NO_OPTIMISATIONS = "99", "0"
OURS = "symgraph, .sgm"
PROGRAMS = ["symgraph", "bench/first_result_symgraph", "bench/first_result_onnxruntime"]


@dataclass
class Entrant:
    name: str
    program: Path
    model: Path
    settings: list[str] = field(default_factory=list)
    ready_ms: list[float] = field(default_factory=list)
    total_ms: list[float] = field(default_factory=list)
    second_ms: list[float] = field(default_factory=list)
    peak_mb: float = 0


def optimise(source: Path, target: Path, settings: dict[str, str]) -> None:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(target), 3
    for key, value in settings.items():
        options.add_session_config_entry(key, value)
    onnxruntime.InferenceSession(str(source), options)


def enter_peers(build: Path, source: Path, scratch: Path, data: Any) -> tuple[list[Entrant], Any]:
    """ONNX Runtime's entrants, and its output."""
    import onnxruntime

    session = onnxruntime.InferenceSession(str(source))
    library = next((Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so*"))
    program, common = build / PROGRAMS[2], [str(library), session.get_outputs()[0].name]
    external = {
        "session.optimized_model_external_initializers_file_name": "mapped.weights",
        "session.save_external_prepacked_constant_initializers": "1",
    }
    in_place = [
        "session.use_ort_model_bytes_directly",
        "1",
        "session.use_ort_model_bytes_for_initializers",
        "1",
    ]
    entrants = [Entrant("ONNX Runtime, .onnx", program, source, [*common, ALL_OPTIMISATIONS])]
    for name, file, saving, loading in (
        ("optimised .onnx", "optimised.onnx", {}, []),
        ("optimised .onnx, packed weights mapped", "mapped.onnx", external, []),
        ("optimised .ort, mapped", "mapped.ort", {}, in_place),
    ):
        optimise(source, scratch / file, saving)
        entrants.append(
            Entrant(f"ONNX Runtime, {name}", program, scratch / file, [*common, NO_OPTIMISATIONS, *loading])
        )
    return entrants, session.run(None, {"data": data})[0]


def forget(folder: Path) -> None:
    """Takes the folder's files out of the page cache."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def take_turn(entrant: Entrant, threads: int, shape: str, scratch: Path, expected: Any) -> None:
    import numpy

    files = [scratch / "input", scratch / "output", expected.nbytes]
    command = [
        str(word) for word in (entrant.program, entrant.model, threads, shape, *files, *entrant.settings)
    ]
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("OMP_", "GOMP_"))}
    started = time.monotonic()
    line = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
    ready, done, peak_kb, second = map(float, line.split())
    output = numpy.fromfile(scratch / "output", "float32")
    error = numpy.linalg.norm(output - expected.ravel()) / numpy.linalg.norm(expected)
    if not error < cpu.LARGEST_ERROR:
        sys.exit(f"{entrant.name}: the relative L2 error is {error:.2g}")
    entrant.ready_ms.append(1e3 * (ready - started))
    entrant.total_ms.append(1e3 * (done - started))
    entrant.second_ms.append(1e3 * second)
    entrant.peak_mb = peak_kb * 1024 / 1e6


def print_rows(threads: int, entrants: list[Entrant]) -> None:
    """A ratio is the median of those within each round."""
    for entrant in entrants:
        ratios = [ours / theirs for ours, theirs in zip(entrants[0].total_ms, entrant.total_ms, strict=True)]
        ready, total = statistics.median(entrant.ready_ms), statistics.median(entrant.total_ms)
        ratio = "" if entrant.name == OURS else f"{statistics.median(ratios):.2f}"
        rest = f"{statistics.median(entrant.second_ms):.0f} | {entrant.peak_mb:.0f}"
        print(f"| {threads} | {entrant.name} | {ready:.0f} | {total:.0f} | {ratio} | {rest} |")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["resnet18", "resnet50", "mobilenet_v2"], default="resnet50")
    cores = len(os.sched_getaffinity(0))
    parser.add_argument(
        "--threads", nargs="+", type=int, default=sorted({1, cores}), help="default: 1 and all"
    )
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument(
        "--from-disk", action="store_true", help="drop the models from the page cache each time"
    )
    parser.add_argument("--build", type=Path, help="a folder that is built already (default: builds build/)")
    parser.add_argument(
        "--work", type=Path, default=cpu.ROOT / ".deps/bench", help="keeps the exported models"
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    cpu.enter_environment()
    import numpy

    build = (options.build or cpu.build().parent).resolve()
    if not options.build:
        cpu.set_up("ninja", "-C", build, *PROGRAMS)
    folder = cpu.export(options.model, options.work.resolve())
    dims = models.MODELS[options.model].input_shape(1)
    data, shape = numpy.random.default_rng(1).normal(size=dims).astype("float32"), "x".join(map(str, dims))
    print("| Threads | Runtime and file | Ready, ms | First result, ms | .sgm's time / this ", end="")
    print("| Second run, ms | Peak MB |")
    print("|---:|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory(dir=options.work) as name:
        scratch = Path(name).resolve()
        data.tofile(scratch / "input")
        peers, expected = enter_peers(build, folder / "model.onnx", scratch, data)
        for threads in options.threads:
            compiled = scratch / "model.sgm"
            settings = [f"--shape={shape}", f"--threads={threads}"]
            cpu.set_up(build / "symgraph", "compile", folder / "model", *settings, "-o", compiled)
            entrants = [Entrant(OURS, build / PROGRAMS[1], compiled)]
            entrants += [
                Entrant("symgraph, .sgm, mapped", build / PROGRAMS[1], compiled, ["map"]),
                Entrant("symgraph, .json and .params", build / PROGRAMS[1], folder / "model"),
                *peers,
            ]
            os.sync()
            for turn in range(-len(entrants), options.rounds * len(entrants)):
                if turn == 0:  # the first round only warms the page cache
                    for entrant in entrants:
                        entrant.ready_ms, entrant.total_ms, entrant.second_ms = [], [], []
                if options.from_disk:
                    forget(scratch)
                    forget(folder)
                take_turn(
                    entrants[(turn + turn // len(entrants)) % len(entrants)],
                    threads,
                    shape,
                    scratch,
                    expected,
                )
            print_rows(threads, entrants)


if __name__ == "__main__":
    main()
