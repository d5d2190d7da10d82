#!/usr/bin/env python3
"""Times the whole path from a file's bytes to the result, through each way in. Prints Markdown.

The peer decodes with Pillow, NumPy or Python's json, and runs ONNX Runtime. Everything has one thread.
It needs a build with -Dpython=true. The command line's time includes its start and the loading of the model.
"""

import argparse
import ctypes
import http.client
import io
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import cpu
from cpu_report import figure, processor

import serve

cpu.enter_environment(["onnxruntime", "PIL"])
sys.path.append(str(cpu.ROOT / "tests/dialects/onnx"))

import numpy  # noqa: E402
import onnxruntime  # noqa: E402
from built_package import import_symgraph  # noqa: E402
from c_api import Library  # noqa: E402
from cpu_worker import time_runs  # noqa: E402
from PIL import Image  # noqa: E402

PEER, IMAGES, ROWS = "Peer", 32, 1000
WAYS = ("C", "Python", "Command line", "Server", PEER)
STEPS = ["--resize", "short:256", "--antialias", "--crop", "224", "--scale", "1/255"]
Runs = dict[str, tuple[Callable[[], object], int]]  # by way in: a call, and how many inputs it takes


def photograph() -> Any:
    """Noise at several scales, which compresses about as a photograph does."""
    random, size = numpy.random.default_rng(0), (1024, 768)
    layers = (random.integers(64, size=(3 * 4**i, 4 * 4**i, 3), dtype="uint8") for i in range(4))
    return Image.fromarray(sum(numpy.asarray(Image.fromarray(layer).resize(size)) for layer in layers))


def decode_image(data: bytes) -> Any:
    image = (
        Image.open(io.BytesIO(data)).resize((341, 256), Image.Resampling.BILINEAR).crop((58, 16, 282, 240))
    )
    return numpy.asarray(image, "float32").transpose(2, 0, 1)[None] / 255


class Ways:
    """One compiled model, opened in each way."""

    def __init__(self, build: Path, name: str, steps: list[str], scratch: Path, cleanup: ExitStack) -> None:
        folder, self.file = cpu.export(name, cpu.ROOT / ".deps/bench"), scratch / f"{name}.sgm"
        self.command, self.scratch = build / "symgraph", scratch
        shape = "1x3x224x224" if steps else f"{ROWS}x784"
        cpu.set_up(self.command, "compile", folder / "model", "--shape", shape, *steps, "-o", self.file)
        self.library = Library(build / "libsymgraph.so")
        self.session = self.library.session(self.library.make("model_load", bytes(self.file), None), 1)
        self.model = import_symgraph(build).load(self.file, threads=1)
        port = serve.start(cleanup, self.command, "serve", self.file, "--port", "0", "--threads", "1")
        self.connection = cleanup.enter_context(closing(http.client.HTTPConnection("127.0.0.1", port)))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.peer = onnxruntime.InferenceSession(folder / "model.onnx", options)

    def post(self, data: bytes, kind: str) -> None:
        self.connection.request(
            "POST", "/invocations", data, {"Content-Type": kind, "Accept": "application/x-npy"}
        )
        response = self.connection.getresponse()
        if (body := response.read()) and response.status != 200:
            sys.exit(body.decode())

    def in_memory(self, data: Any) -> Runs:
        dims, strings = (ctypes.c_int64 * 1)(1), isinstance(data, bytes)
        if strings:
            lengths = (ctypes.c_size_t * 1)(len(data))
            tensor = self.library.make("tensor_create_strings", 1, dims, (ctypes.c_char_p * 1)(data), lengths)
        else:
            tensor = self.library.tensor(data)
        return {
            "C": (self.library.runner(self.session, tensor), 1),
            "Python": (partial(self.model.run, data), 1),
        }

    def from_file(self, data: bytes, kind: str, copies: int, decode: Callable[[bytes], Any]) -> Runs:
        path = self.scratch / f"input.{kind.rpartition('/')[2].removeprefix('x-')}"
        path.write_bytes(data)
        command: list[Any] = [self.command, "run", self.file, "--threads", "1", "--input", *[path] * copies]
        command += ["--save", self.scratch / "out.npz", *["--batch", "1"] * (copies > 1)]
        return {
            "Command line": (partial(subprocess.run, command, check=True, capture_output=True), copies),
            "Server": (partial(self.post, data, kind), 1),
            PEER: (lambda: self.peer.run(None, {"data": decode(data)}), 1),
        }


def image_cases(ways: Ways) -> Iterator[tuple[str, Runs]]:
    image = photograph()
    for kind in ("JPEG", "PNG", "WebP"):
        image.save(file := io.BytesIO(), kind)
        data = file.getvalue()
        from_file = ways.from_file(data, f"image/{kind.lower()}", IMAGES, decode_image)
        yield f"MobileNetV2, a {kind} of 1024x768", ways.in_memory(data) | from_file
    values = numpy.ascontiguousarray(decode_image(data))
    peer: Runs = {PEER: (partial(ways.peer.run, None, {"data": values}), 1)}
    yield "MobileNetV2, prepared values", ways.in_memory(values) | peer


def table_cases(ways: Ways) -> Iterator[tuple[str, Runs]]:
    rows = numpy.random.default_rng(0).random((ROWS, 784), "float32")
    numpy.save(array := io.BytesIO(), rows)
    numpy.savetxt(table := io.BytesIO(), rows, "%.6g", ",")
    name, text = f"MLP, {ROWS:,} rows", json.dumps(rows.tolist()).encode()
    from_npy = ways.from_file(
        array.getvalue(), "application/x-npy", 1, lambda data: numpy.load(io.BytesIO(data))
    )
    yield f"{name}, an array or .npy", ways.in_memory(rows) | from_npy
    load_table = partial(numpy.loadtxt, dtype="float32", delimiter=",")
    yield (
        f"{name} of CSV",
        ways.from_file(table.getvalue(), "text/csv", 1, lambda data: load_table(io.BytesIO(data))),
    )
    yield (
        f"{name} of JSON",
        ways.from_file(text, "application/json", 1, lambda data: numpy.array(json.loads(data), "f")),
    )


def print_row(name: str, runs: Runs, rounds: int) -> None:
    times: dict[str, list[float]] = {way: [] for way in runs}
    for _ in range(1 + rounds):
        for way, (run, count) in runs.items():
            times[way].append(statistics.median(time_runs(run, 0.03)) / count)
    cells = (figure(statistics.median(times[way][1:])) if way in times else "" for way in WAYS)
    print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=cpu.ROOT / "build")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"| Milliseconds | {' | '.join(WAYS)} |\n|---|{'--:|' * len(WAYS)}")
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        for model, steps, cases in (("mobilenet_v2", STEPS, image_cases), ("mlp", [], table_cases)):
            for name, runs in cases(Ways(options.build.resolve(), model, steps, scratch, cleanup)):
                print_row(name, runs, options.rounds)
    print(f"\n{processor()}")


if __name__ == "__main__":
    main()
