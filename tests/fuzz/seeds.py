"""Writes the fuzz targets' first inputs, made from the other tests' files. Usage: seeds.py FOLDER PROGRAM"""

import base64
import gzip
import io
import json
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "cli"))
import harness  # noqa: E402

MXNET_DTYPES = [
    "float32",
    "float64",
    "float16",
    "uint8",
    "int32",
    "int8",
    "int64",
    "bool",
    "int16",
    "uint16",
    "uint32",
    "uint64",
    "bfloat16",
]


def declare(node, fact, graph):
    """A fuzzed graph gets no facts from outside, so its variables state their own."""
    if "nodes" in graph:
        node["attrs"] = {
            "__shape__": str(tuple(fact["shape"])),
            "__dtype__": str(MXNET_DTYPES.index(fact["dtype"])),
        }
    elif node["op"] == "Placeholder":
        node["attr"]["shape"] = {"shape": {"dim": [{"size": str(size)} for size in fact["shape"]]}}


def spell_integers(node):
    """Sizes and axes are open to mutation as a list, and not in base64."""
    tensor = node.get("attr", {}).get("value", {}).get("tensor", {})
    key, code = {"DT_INT32": ("intVal", "<i"), "DT_INT64": ("int64Val", "<q")}.get(
        tensor.get("dtype"), (None, None)
    )
    if key and "tensorContent" in tensor:
        content = base64.b64decode(tensor.pop("tensorContent"))
        tensor[key] = [str(value) for (value,) in struct.iter_unpack(code, content)]


def compact(tree):
    return json.dumps(tree, separators=(",", ":")).encode()


def recorded_graphs(key):
    for path in sorted(TESTS.glob("ops/recordings/*.jsonl")):
        for line in path.read_text().splitlines():
            case = json.loads(line)
            graph = case.get("graph", {})
            for node in graph.get(key, []):
                spell_integers(node)
                if {"shape", "dtype"} <= case["variables"].get(node["name"], {}).keys():
                    declare(node, case["variables"][node["name"]], graph)
            if key in graph:
                yield compact(graph)


def tensor_files():
    return [path.read_bytes() for path in sorted(TESTS.glob("formats/files/*"))]


def tar_input(files):
    return b"".join(b"FILE %s\n%s" % (name.encode(), content) for name, content in files.items())


def compiled():
    """Only a file from this build has its packed weights read."""
    graph = harness.symbol(
        "data",
        "conv_weight",
        ("Convolution", "conv", [0, 1], {"kernel": (3, 3), "num_filter": 8, "no_bias": True}),
        "fc_weight",
        ("FullyConnected", "fc", [2, 3], {"num_hidden": 3, "no_bias": True}),
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.json").write_text(graph)
        line = "compile net.json --random-weights 1 --shape data=1x4x6x6 --threads 1 -o net.sgm"
        subprocess.run(
            [Path(sys.argv[2]).resolve(), *line.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL
        )
        return Path(folder, "net.sgm").read_bytes()


def packages():
    graph, weights = harness.DENSE.encode(), harness.params(harness.WEIGHTS)
    model = {"net-symbol.json": graph, "net-0001.params": weights}
    shapes = {"model-shapes.json": b'[{"name": "data", "shape": [1, 2]}]'}
    signature = {"signature.json": b'{"inputs": [{"data_name": "data", "data_shape": [0, 2]}]}'}
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        for name, content in (model | shapes).items():
            archive.writestr(name, content)
    yield tar_input(model | shapes)
    yield tar_input(model | signature)
    yield zipped.getvalue()
    yield compiled()
    yield tar_input({"model.zip": zipped.getvalue()} | signature)
    with io.BytesIO() as packed:
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for name, content in (model | shapes).items():
                member = tarfile.TarInfo("model/" + name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        yield gzip.compress(packed.getvalue(), mtime=0)
    yield from (path.read_bytes() for path in sorted(TESTS.glob("**/*.sgm")))
    for graph in sorted([*TESTS.glob("**/model.json"), *TESTS.glob("../examples/*/model.json")]):
        beside = sorted([*graph.parent.glob("*.bin"), *graph.parent.glob("assets/*")])
        files = {str(path.relative_to(graph.parent)): path.read_bytes() for path in beside}
        yield tar_input(files | {graph.name: compact(json.loads(graph.read_text()))})


def requests():
    """The first byte chooses the dtype of the input `a`, and whether there is a second."""
    for first, (datatype, data, binary) in enumerate(
        [
            ("FP32", [1.5, -2e-40, "NaN", 3], bytes(16)),
            ("INT64", [[2**63 - 1, -1], [0, 7]], bytes(32)),
            ("BYTES", ["a", "\u00e9\n", "", "\U0001f600"], b"\1\0\0\0a" * 4),
            ("FP16", [1, 2, 3, 65504], bytes(8)),
            ("BOOL", [True, False, 1, 0], bytes(4)),
        ]
    ):
        a = {"name": "a", "shape": [2, 2], "datatype": datatype}
        b = {"name": "b", "shape": [1, 2], "datatype": "FP32", "data": [1, 2]}
        rest = {"id": "7", "outputs": [{"name": "y", "parameters": {"binary_data": True}}], "parameters": {}}
        text = json.dumps({"inputs": [a | {"data": data}], **rest}).encode()
        yield bytes([first]) + text
        yield bytes([first]) + gzip.compress(text, mtime=0)
        text = json.dumps({"inputs": [a | {"parameters": {"binary_data_size": len(binary)}}, b]}).encode()
        yield bytes([first + 8]) + text + b"\0" + binary


def input_files():
    yield from (path.read_bytes() for kind in ("png", "jpg") for path in sorted(TESTS.glob(f"**/*.{kind}")))
    for text in [
        'a,b\r\n1,2e3\r\n"3",4\r\n',
        "title\n\nx;y\n1,5;2\n",
        "1\t2\n3\t4",
        "[[1, 2.5], [3, 4]]",
        '["a"]',
    ]:
        yield text.encode()
        yield text.encode("utf-16")


SEEDS = {
    "package": packages,
    "request": requests,
    "input_file": input_files,
    "mxnet": lambda: recorded_graphs("nodes"),
    "tensorflow": lambda: recorded_graphs("node"),
    "tensor_file": tensor_files,
}

for target, make in SEEDS.items():
    folder = Path(sys.argv[1]) / target
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(make()):
        (folder / f"{index:04}").write_bytes(seed)
