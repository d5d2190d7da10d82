"""One runtime with any .onnx file, in a process of its own. It speaks as cpu_worker.py does.

A timed run is one pass over the feeds, whose lengths differ where the model lets them. If the job names a
`model`, symgraph reads that form of the network in place of the file.
"""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
from c_api import Library
from cpu_worker import Network, openvino_settings, serve
from onnx_inputs import Feed

Loaded = tuple[list[Callable[[], object]], Callable[[], Any], str]


def load_symgraph(job: dict[str, Any], feeds: list[Feed]) -> Loaded:
    library = Library(job["library"])
    model = library.make("model_load", os.fsencode(job.get("model", job["file"])), None)
    session = library.session(model, job["threads"], job["no_passes"], job.get("kernels", "auto"))
    element = numpy.ctypeslib.as_ctypes_type(job["output_dtype"])
    return (
        [library.runner(session, *map(library.tensor, feed.values())) for feed in feeds],
        lambda: library.first_output(session, element),
        library.function("version", ctypes.c_char_p)().decode(),
    )


def load_onnxruntime(job: dict[str, Any], feeds: list[Feed]) -> Loaded:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = job["threads"], 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(job["file"], options, providers=["CPUExecutionProvider"])
    last: list[Any] = []

    def run(feed: Feed) -> None:
        last[:] = session.run(None, feed)

    return [partial(run, feed) for feed in feeds], lambda: last[0], onnxruntime.__version__


def load_openvino(job: dict[str, Any], feeds: list[Feed]) -> Loaded:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # so that it cannot be imported
    import openvino

    core = openvino.Core()
    model = core.read_model(job["file"])
    if len({tuple(array.shape for array in feed.values()) for feed in feeds}) == 1:
        model.reshape({name: openvino.PartialShape(list(array.shape)) for name, array in feeds[0].items()})
    request = core.compile_model(model, "CPU", openvino_settings(job["threads"])).create_infer_request()
    return (
        [partial(request.infer, feed, share_inputs=True, share_outputs=True) for feed in feeds],
        lambda: request.get_output_tensor(0).data,
        openvino.__version__.split("-")[0],
    )


LOADERS = {"symgraph": load_symgraph, "onnxruntime": load_onnxruntime, "openvino": load_openvino}


def load(job: dict[str, Any], feeds: list[Feed]) -> Network:
    runs, result, version = LOADERS[job["runtime"]](job, feeds)

    def run_all() -> None:
        for run in runs:
            run()

    return Network(run_all, result, version, first_run=runs[0])


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    stored = [dict(numpy.load(path)) for path in given["feeds"]]
    serve(given, partial(load, given, stored))
