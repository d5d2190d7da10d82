"""Gives published MXNet graphs seeded weights, for bench/wide.py: export_mxnet.py FOLDER CORPUS.

Each gets a folder with its inputs, a checkpoint, and model.onnx from MXNet's own exporter.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import mxnet
import numpy
import onnx

sys.path.append(str(Path(__file__).resolve().parents[1]))
from cpu_export import seeded

GRAPHS = [
    "alexnet-cpp-legacy",
    "gluoncv-inceptionv3-ucf101",
    "gluoncv-resnet50-v2",
    "gluoncv-simplepose-r18",
    "gluoncv-squeezenet",
    "inception-bn-legacy",
    "lffd-face-v2",
]
# MXNet's exporter reads these two tables, which ONNX has since removed.
DTYPES = {code: onnx.helper.tensor_dtype_to_np_dtype(code) for code in onnx.helper.get_all_tensor_dtypes()}
onnx.mapping = SimpleNamespace(
    TENSOR_TYPE_TO_NP_TYPE=DTYPES, NP_TYPE_TO_TENSOR_TYPE={dtype: code for code, dtype in DTYPES.items()}
)


def export(source: Path, shapes: dict[str, list[int]], folder: Path) -> None:
    symbol = mxnet.sym.load(str(next(source.glob("*.json"))))
    if symbol.list_arguments()[-1].endswith("label"):
        symbol = mxnet.sym.softmax(symbol.get_children()[0], axis=1)
    arguments, _, states = symbol.infer_shape(**{name: tuple(shape) for name, shape in shapes.items()})
    random, weights = numpy.random.default_rng(0), {}
    for kind, names, found in (
        ("arg", symbol.list_arguments(), arguments),
        ("aux", symbol.list_auxiliary_states(), states),
    ):
        for name, shape in zip(names, found, strict=True):
            if name not in shapes:
                weights[f"{kind}:{name}"] = mxnet.nd.array(seeded(name, shape, random))
    nodes = json.loads(symbol.tojson())["nodes"]
    for node in nodes:
        if node.get("attrs", {}).get("fix_gamma") == "True" and node["inputs"]:  # the exporter ignores it
            weights[f"arg:{nodes[node['inputs'][1][0]]['name']}"][:] = 1
    folder.mkdir(parents=True, exist_ok=True)
    files = str(folder / "model-symbol.json"), str(folder / "model-0000.params")
    symbol.save(files[0])
    mxnet.nd.save(files[1], weights)
    twin = mxnet.onnx.export_model(*files, list(shapes.values()), numpy.float32, str(folder / "model.onnx"))
    model = onnx.load(twin)
    model.opset_import[0].version, model.ir_version = 13, 8  # it names the newest, but writes these
    onnx.save(model, twin)
    inputs: dict[str, Any] = {
        name: random.uniform(0, 4, shape).astype("float32") for name, shape in shapes.items()
    }
    numpy.savez(folder / "inputs-0.npz", **inputs)


if __name__ == "__main__":
    work, corpus = map(Path, sys.argv[1:])
    for entry in json.loads((corpus / "manifest.json").read_text()):
        if entry["name"] in GRAPHS and not (work / entry["name"] / "inputs-0.npz").exists():
            export(corpus / entry["name"], entry["inputs"], work / entry["name"])
