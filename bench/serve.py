#!/usr/bin/env python3
"""`symgraph serve` under wrk, on loopback. Prints Markdown.

A small model is served beside ONNX Runtime behind FastAPI, and ResNet-18 is set against `symgraph bench`. The
answers are compared with ONNX Runtime's first, and the contenders then take turns. wrk shares the cores.
"""

import argparse
import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import models
from cpu import BENCH, LARGEST_ERROR, ROOT, enter_environment, export, set_up

PATH = "/v2/models/model/infer"
JSON_SIZE = "Inference-Header-Content-Length"
CORES = len(os.sched_getaffinity(0))
Contender = Callable[[], float]  # takes one turn, and gives requests a second


@dataclass(frozen=True)
class Request:
    body: bytes
    headers: dict[str, str]
    answer: Any


def make_request(name: str, folder: Path, binary: bool) -> Request:
    import numpy
    import onnxruntime

    data = numpy.random.default_rng(1).random(models.MODELS[name].input_shape(1), "float32")
    (answer,) = onnxruntime.InferenceSession(str(folder / "model.onnx")).run(None, {"data": data})
    given = {"name": "data", "datatype": "FP32", "shape": data.shape}
    if not binary:
        return Request(json.dumps({"inputs": [given | {"data": data.ravel().tolist()}]}).encode(), {}, answer)
    inputs = [given | {"parameters": {"binary_data_size": data.nbytes}}]
    text = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    return Request(text + data.tobytes(), {JSON_SIZE: str(len(text))}, answer)


def check_answer(port: int, request: Request) -> None:
    import numpy

    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", PATH, request.body, request.headers)
        response = connection.getresponse()
        body, json_size = response.read(), response.getheader(JSON_SIZE)
    if response.status != 200:
        sys.exit(f"status {response.status}: {body!r}")
    if json_size:
        found = numpy.frombuffer(body, "float32", offset=int(json_size))
    else:
        found = numpy.array(json.loads(body)["outputs"][0]["data"])
    error = numpy.linalg.norm(found - request.answer.ravel()) / numpy.linalg.norm(request.answer)
    if not error <= LARGEST_ERROR:
        sys.exit(f"an answer is off by {error:.1e}")


def start(cleanup: ExitStack, *command: str | Path) -> int:
    """Gives the server's port."""
    process = cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    cleanup.callback(process.terminate)
    lines = []
    for line in process.stderr or ():
        if "listening on" in line:
            return int(line.rsplit(":", 1)[1])
        lines.append(line)
    sys.exit(f"{command[0]} did not start:\n{''.join(lines)}")


def start_peer(cleanup: ExitStack, folder: Path, processes: int) -> int:
    python, port = ROOT / ".deps/clients/bin/python", 0
    for _ in range(processes):
        port = start(cleanup, python, BENCH / "serve_peer.py", folder / "model.onnx", str(port))
    return port


def load(port: int, request: Request, connections: int, seconds: int) -> float:
    check_answer(port, request)
    with tempfile.TemporaryDirectory() as scratch:
        body, script = Path(scratch, "body"), Path(scratch, "post.lua")
        body.write_bytes(request.body)
        script.write_text(f'wrk.method = "POST"\nwrk.body = io.open("{body}", "rb"):read("*a")\n')
        headers = [f"--header={name}: {value}" for name, value in request.headers.items()]
        command = [
            "wrk",
            f"-t{max(CORES // 4, 1)}",
            f"-c{connections}",
            f"-d{seconds}",
            f"-s{script}",
            *headers,
        ]
        report = subprocess.check_output([*command, f"http://127.0.0.1:{port}{PATH}"], text=True)
    rate = re.search(r"Requests/sec:\s*(\S+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(report)
    return float(rate[1])


def run_in_process(program: Path, model: list[str], runs: int) -> float:
    options = ["--sessions", str(CORES), "--threads", "1", "--runs", str(runs), "--json"]
    return float(json.loads(subprocess.check_output([program, "bench", *model, *options]))["runs_per_second"])


def compare(case: str, ours: Contender, others: dict[str, Contender], rounds: int) -> None:
    """Prints a row against the best of the others."""
    contenders = [("", ours), *others.items()]
    rates: dict[str, list[float]] = {name: [] for name, _ in contenders}
    for _ in range(rounds):
        for name, take_turn in contenders:
            rates[name].append(take_turn())
        contenders.reverse()
    medians = {name: statistics.median(values) for name, values in rates.items()}
    best = max(others, key=medians.__getitem__)
    ratios = [one / other for one, other in zip(rates[""], rates[best], strict=True)]
    spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"| {case} | {medians['']:,.0f} | {best} | {medians[best]:,.0f} | {spread} |", flush=True)


def model_words(name: str, folder: Path) -> list[str]:
    return [str(folder / "model"), "--shape", "x".join(map(str, models.MODELS[name].input_shape(1)))]


def measure_small(options: argparse.Namespace, cleanup: ExitStack) -> None:
    folder = export("mlp", options.work)
    ours = start(cleanup, options.program, "serve", *model_words("mlp", folder), "--port", "0")
    peers = {
        f"ONNX Runtime behind FastAPI, processes: {count}": start_peer(cleanup, folder, count)
        for count in {max(CORES - max(CORES // 4, 1), 1), CORES}
    }
    for form in ("JSON", "binary"):
        request = make_request("mlp", folder, form == "binary")
        turn = partial(load, request=request, connections=16 * CORES, seconds=options.seconds)
        others: dict[str, Contender] = {name: partial(turn, port) for name, port in peers.items()}
        compare(f"MNIST MLP, {form}", partial(turn, ours), others, options.rounds)


def measure_large(options: argparse.Namespace, cleanup: ExitStack) -> None:
    folder, seconds = export("resnet18", options.work), 2 * options.seconds
    model = model_words("resnet18", folder)
    port = start(cleanup, options.program, "serve", *model, "--port", "0")
    served = partial(load, port, make_request("resnet18", folder, True), 3 * CORES, seconds)
    runs = max(round(run_in_process(options.program, model, 10) / CORES * seconds), 10)
    alone = partial(run_in_process, options.program, model, runs)
    compare("ResNet-18, binary", served, {"`symgraph bench`, a session a core": alone}, options.rounds)


def main() -> None:
    cases = {"mlp": measure_small, "resnet18": measure_large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--program", type=Path, help="default: build/symgraph, which is built first")
    parser.add_argument("--work", type=Path, default=ROOT / ".deps/bench", help="where the models are kept")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of a turn; ResNet-18 gets twice as long")
    options = parser.parse_args()
    enter_environment()
    set_up(ROOT / "scripts/setup-clients", "--bench")
    if not options.program:
        set_up(ROOT / "scripts/setup")
        set_up("ninja", "-C", "build", "symgraph")
        options.program = ROOT / "build/symgraph"
    print("| Case | Requests/s | Against | Its requests/s | Ratio (range of rounds) |\n|---|--:|---|--:|--:|")
    for name in options.models:
        with ExitStack() as cleanup:
            cases[name](options, cleanup)


if __name__ == "__main__":
    main()
