#!/usr/bin/env python3
"""The time that a Python caller sees on a GPU, by where its tensors lie. Prints Markdown.

Every way must give the bits of a run whose input is on the device. Needs the installed package.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import models
import numpy as np
import symgraph
from numpy.typing import NDArray

Way = tuple[str, Callable[[], Any], Callable[[], NDArray[Any]]]


def ways(model: symgraph.Model, pixels: NDArray[np.uint8], threads: list[int]) -> Iterator[Way]:
    """Each is a name, one run, and a function that gives that run's result."""
    reals = pixels.astype(np.float32)

    def running(name: str, data: NDArray[Any], **options: int) -> Way:
        session = model.session(**options)
        return name, lambda: session.run(data), lambda: session.run(data)[0]

    def enqueuing(name: str, data: NDArray[Any], waits: bool) -> Way:
        session = model.session()
        places = [session.pinned(session.run(data)[0].shape) for _ in range(3)]
        turns = itertools.cycle(places)

        def run() -> None:
            session.enqueue(data, out=next(turns))
            if waits:
                session.wait()

        def result() -> NDArray[Any]:
            session.wait()
            return places[0]

        return name, run, result

    pinned = model.session().pinned(reals.shape)
    pinned[:] = reals
    for count in threads:
        yield running(f"pageable, {count or 'default'} threads", reals, threads=count)
    yield running("pageable uint8", pixels)
    yield running("pinned input", pinned)
    yield enqueuing("pageable input, pinned output", reals, True)
    yield enqueuing("pinned input and output", pinned, True)
    yield enqueuing("enqueued back to back, pageable input", reals, False)
    yield enqueuing("enqueued back to back, pinned input", pinned, False)


def milliseconds(run: Callable[[], Any], runs: int, pause: float = 0) -> str:
    times = []
    for _ in range(runs + 10):
        if pause:
            time.sleep(pause)
        start = time.perf_counter()
        run()
        times.append((time.perf_counter() - start) * 1e3)
    return f"{statistics.median(times[10:]):.3f} | {statistics.quantiles(times[10:], n=10)[-1]:.3f}"


def to_device(data: NDArray[Any]) -> Any:
    g = models.Graph()
    copy = g.to_json(g.add("_copy", g.variable("data"))).encode()
    return symgraph.load(copy, device="cuda", outputs_on_device=True).run(data)[0]


def measure(label: str, model: symgraph.Model, shape: tuple[int, ...], options: argparse.Namespace) -> None:
    pixels = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    there = to_device(pixels.astype(np.float32))
    (expected,) = model.run(there)
    session = model.session(outputs_on_device=True)
    (result,) = session.run(there)

    def on_device() -> None:
        session.enqueue(there, out=result)
        session.wait()

    print(f"| {label} | all on the device | {milliseconds(on_device, options.runs)} | |")
    for name, run, read in ways(model, pixels, options.threads):
        times = milliseconds(run, options.runs)
        same = np.array_equal(read(), expected, equal_nan=True)
        print(f"| {label} | {name} | {times} | {'same' if same else 'DIFFERENT'} |", flush=True)
    reals = pixels.astype(np.float32)
    rested = milliseconds(lambda: model.run(reals), options.runs // 4, pause=0.005)
    print(f"| {label} | pageable, after 5 ms of rest | {rested} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", default=["resnet50:32", "bert:32", "resnet50:1"], help="MODEL:BATCH"
    )
    parser.add_argument("--precision", default="f16")
    parser.add_argument("--threads", type=int, nargs="+", default=[0, 1, 4])
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    print("| Model | Tensors | Median, ms | 90th percentile | Bits |\n|---|---|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for row in options.rows:
            name, batch = row.split(":")
            shape = models.MODELS[name].input_shape(int(batch))
            model = symgraph.load(
                models.write(name, Path(folder)),
                shapes={"data": shape},
                random_weights=1,
                device="cuda",
                precision=options.precision,
            )
            measure(row, model, shape, options)


if __name__ == "__main__":
    main()
