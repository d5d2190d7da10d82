"""Makes up inputs for any .onnx file, from what it declares."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]

FEEDS = 4  # in a benchmark
DTYPES = {"float": "float32", "double": "float64"}
# Inputs that hold settings, by their usual names. A voice gets no noise, so that runs can be compared.
SETTINGS: dict[str, list[int] | int] = {"scales": [0, 1, 0], "speed": [1], "sr": 16000}


def dtype_of(port: Any) -> np.dtype[Any]:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(DTYPES.get(name, name))


def size_of(dim: int | str | None, axis: int, port: Any, step: int) -> int:
    """A batch has one row. Any other open axis grows with the step, in multiples of 32 for an image."""
    if isinstance(dim, int) and dim > 0:
        return dim
    if re.search("batch", str(dim), re.IGNORECASE) or (axis == 0 and not re.search("seq|len", str(dim))):
        return 1
    if len(port.shape) == 4:
        return 192 + 32 * step
    return 512 if len(port.shape) == 2 and "float" in port.type else 24 + 7 * step


def made_up(ports: Sequence[Any], step: int) -> Feed:
    random = np.random.default_rng(step)
    feed: Feed = {}
    for port in ports:
        dtype = dtype_of(port)
        shape = [size_of(dim, axis, port, step) for axis, dim in enumerate(port.shape)]
        if port.name in SETTINGS:
            values = np.broadcast_to(SETTINGS[port.name], shape)
        elif "length" in port.name and feed:
            values = np.full(shape, next(iter(feed.values())).shape[-1])
        elif "mask" in port.name or "type" in port.name:
            values = np.full(shape, "mask" in port.name)
        else:
            values = random.uniform(-0.5, 0.5, shape) if dtype.kind == "f" else random.integers(1, 100, shape)
        feed[port.name] = np.array(values, dtype)
    return feed


def feeds_for(path: Path, ports: Sequence[Any], count: int) -> Iterator[Feed]:
    """The files inputs-N.npz beside the model, or else `count` made-up feeds for a session's inputs."""
    stored = sorted(path.parent.glob("inputs-*.npz"))
    for file in stored:
        arrays = dict(np.load(file))
        by_position = dict(zip((port.name for port in ports), arrays.values(), strict=False))
        yield {port.name: (by_position | arrays)[port.name] for port in ports}
    for step in range(0 if stored else count):
        yield made_up(ports, step)


def write_feeds(path: Path, scratch: Path) -> dict[str, Any]:
    """Stores the feeds for the workers of a benchmark, and returns their part of the job."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    files = []
    for i, feed in enumerate(feeds_for(path, session.get_inputs(), FEEDS)):
        files.append(str(scratch / f"feed-{i}.npz"))
        arrays: dict[str, Any] = feed
        np.savez(files[-1], **arrays)
    return {"file": str(path), "feeds": files, "output_dtype": dtype_of(session.get_outputs()[0]).name}
