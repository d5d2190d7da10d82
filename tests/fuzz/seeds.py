"""Writes the fuzz targets' first inputs, made from the other tests' files. Usage: seeds.py FOLDER PROGRAM"""

import base64
import gzip
import io
import json
import math
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import exported_programs

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "cli"))
import graph_defs  # noqa: E402
import harness  # noqa: E402
import onnx_files  # noqa: E402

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


def onnx_models():
    for path in sorted(TESTS.glob("ops/recordings/onnx_*.jsonl")):
        for line in path.read_text().splitlines():
            yield json.loads(line)["graph"]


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


def pytorch_programs():
    paths = sorted(TESTS.glob("ops/recordings/pt_*.jsonl"))
    programs = [json.loads(line)["graph"] for path in paths for line in path.read_text().splitlines()]
    return map(compact, exported_programs.seeds(programs))


def tensor_files():
    return [path.read_bytes() for path in sorted(TESTS.glob("formats/files/*"))]


def tar_input(files):
    return b"".join(b"FILE %s\n%s" % (name.encode(), content) for name, content in files.items())


def written(files, line):
    """The file net.sgm that this command makes of the files."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        command = [Path(sys.argv[2]).resolve(), *line.split(), "-o", "net.sgm"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Path(folder, "net.sgm").read_bytes()


def waves(*shape):
    return shape, [math.sin(i * i) * (1 + i // 9 % 8) for i in range(math.prod(shape))]


def compiled():
    """Only a file from this build has its packed weights read."""
    graph = harness.symbol(
        "data",
        "conv_weight",
        ("Convolution", "conv", [0, 1], {"kernel": (3, 3), "num_filter": 8, "no_bias": True}),
        "fc_weight",
        ("FullyConnected", "fc", [2, 3], {"num_hidden": 3, "no_bias": True}),
    )
    files = {"net.json": graph.encode(), "labels": b"cat\ndog\nbird\n"}
    net = "net.json --random-weights 1 --threads 1"
    yield written(files, f"compile {net} --shape data=1x4x6x6")
    for steps in ("--resize short:8 --crop 6 --mean 1,2,3 --std 2 --labels labels", "--resize 6x6 --bgr"):
        yield written(files, f"compile {net} --shape data=batch,3,6,6 {steps} --portable")


def quantized():
    """Each kind of coded weight, with inputs' scales and with holes in a file of weights."""
    graph = json.loads(
        harness.symbol(
            "data",
            "conv_weight",
            ("Convolution", "conv", [0, 1], {"kernel": (2, 2), "num_filter": 8, "no_bias": True}),
            ("relu", "relu", [2], {}),
            "next_weight",
            ("Convolution", "next", [3, 4], {"kernel": (1, 1), "num_filter": 8, "no_bias": True}),
            "fc_weight",
            ("FullyConnected", "fc", [5, 6], {"num_hidden": 3, "no_bias": True}),
        )
    )
    declare(graph["nodes"][0], {"shape": (1, 8, 3, 3), "dtype": "float32"}, graph)

    weights = {"conv": waves(8, 8, 2, 2), "next": waves(8, 8, 1, 1), "fc": waves(3, 32)}
    files = {
        "net-symbol.json": compact(graph),
        "net-0000.params": harness.params({f"arg:{name}_weight": values for name, values in weights.items()}),
        "x.npy": harness.npy(*waves(8, 8, 3, 3)),
    }
    for options in ("--input x.npy --tolerance 1", "--mode dynamic", "--bits 4"):
        yield written(files, f"quantize net {options} --threads 1")


def onnx_packages():
    """With the weights in another file. Quantised, a file has holes where they lay."""
    weights = struct.pack("<288f", *waves(288)[1])
    layer = [onnx_files.node("y = MatMul x w")], [onnx_files.port("x", "batch", 32)]
    outside = onnx_files.model(*layer, [onnx_files.external("w", [32, 8], "w.bin", offset=128, length=1024)])
    inside = onnx_files.model(*layer, [onnx_files.tensor("w", [32, 8], weights[:1024])])
    for files in (
        {"net.onnx": onnx_files.binary(outside), "w.bin": weights},
        {"net.json": compact(outside), "w.bin": weights},
        {"net.onnx": onnx_files.binary(inside)},
    ):
        yield tar_input(files)
        yield written(files, f"quantize {next(iter(files))} --bits 4 --threads 1")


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
    yield tar_input(model | shapes | {"a/b": b">../net-0001.params", "net-0002.params": b"=a/b"})
    yield zipped.getvalue()
    yield from compiled()
    yield from quantized()
    yield from onnx_packages()
    for name in ("weights", "stateful"):
        with zipfile.ZipFile(TESTS / f"cli/pytorch/{name}.pt2") as archive:
            files = {each: archive.read(each) for each in archive.namelist()}
        files |= {each: compact(json.loads(files[each])) for each in files if each.endswith(".json")}
        yield tar_input(files)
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


def with_computed_constants(graph):
    """Each float32 input but the first becomes a function of a weight, which a compiled file then stores."""
    variables = [node for node in graph["nodes"] if node["op"] == "null"]
    for node in variables[1:]:
        if node.get("attrs", {}).get("__dtype__") == "0":
            graph["nodes"].append(node | {"name": node["name"] + "_weight"})
            node |= {"op": "abs", "attrs": {}, "inputs": [[len(graph["nodes"]) - 1, 0, 0]]}
    return {key: graph[key] for key in ("nodes", "heads", "attrs") if key in graph}


def layers():
    """Sizes at which each packing of weights, and each fast GPU kernel, is chosen."""
    for op, shape, attrs in [
        ("Convolution", (1, 32, 16, 16), {"kernel": (3, 3), "pad": (1, 1), "num_filter": 32}),
        ("Convolution", (1, 64, 8, 8), {"kernel": (1, 1), "num_filter": 64}),
        ("Convolution", (1, 3, 16, 16), {"kernel": (7, 7), "stride": (2, 2), "num_filter": 16}),
        ("Convolution", (1, 32, 8, 8), {"kernel": (3, 3), "num_filter": 32, "num_group": 32}),
        ("Convolution", (1, 16, 8, 8), {"kernel": (3, 3), "num_filter": 16, "num_group": 2}),
        ("Deconvolution", (1, 8, 8, 8), {"kernel": (2, 2), "num_filter": 8, "no_bias": False}),
        ("FullyConnected", (1, 64), {"num_hidden": 40}),
        ("FullyConnected", (128, 64), {"num_hidden": 128}),
        ("LayerNorm", (8, 256), {}),
    ]:
        graph = json.loads(harness.symbol("data", "a_weight", "a_bias", (op, "a", [0, 1, 2], attrs)))
        declare(graph["nodes"][0], {"shape": shape, "dtype": "float32"}, graph)
        yield graph


def stored_parts():
    """As stored_parts.c reads them."""

    def forged(graph, device, *answers):
        return compact(graph) + bytes([0, device]) + b"".join(bytes([len(a)]) + a for a in answers)

    extremes = [
        struct.pack("<4f", *values) for values in [(3e38, -1, math.nan, 2**31), (-math.inf, 0, 9, 1e9)]
    ]
    card = struct.pack("<2i", 108, 64 << 10)
    for graph in layers():
        yield forged(graph, 2, *extremes * 2)
        for device, winner in [(3, b"mma 64x64"), (5, b"wgmma 128x128 teams 2 split 1 resident 1")]:
            yield forged(graph, device, card, winner)
    by_operators = {}
    for graph in map(json.loads, recorded_graphs("nodes")):
        if sum(node["op"] == "null" for node in graph["nodes"]) > 1:
            by_operators.setdefault(frozenset(node["op"] for node in graph["nodes"]), graph)
    for graph in by_operators.values():
        yield forged(with_computed_constants(graph), 0, *extremes * 2)
    header = struct.pack("<16s2HI3QI6H", b"\x7fELF\2\1\1", 2, 190, 1, 0, 64, 120, 0, 64, 56, 1, 64, 1, 0)
    segment = struct.pack("<2I6Q", 1, 0, 184, 0, 0, 8, 8, 8)
    yield header + segment + struct.pack("<2I4Q2I2Q", 0, 3, 0, 0, 184, 8, 0, 0, 1, 0) + bytes(8)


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
    yield from image_requests()
    yield from invocations()
    paths = ["net/infer", "two%20words/versions/20/infer/", "net/versions/1/ready"]
    yield from (f"/v2/models/{path}".encode() for path in paths)
    yield from (b"/v2/repository/models/two%20words/load", b"/v2/repository/index", b"/invocations")
    yield from (b"#text/csv; charset=utf-8", b"#image/webp, application/*;q=0.5")
    yield from (b'!{"ready": true}', b'!{"parameters": {"unload_dependents": false}}')
    yield b".net/1\nnet/01\nnet/20\nnet/.3\nother/x\n.hidden/1"


def image_requests():
    """A float32 input takes images, and its scores may be asked for as classes."""
    png = (TESTS / "cli/images/colour.png").read_bytes()
    outputs = [{"name": "y", "parameters": {"classification": 2}}]
    for datatype, shape, binary in [
        ("BYTES", [1], struct.pack("<I", len(png)) + png),
        ("UINT8", [2, 4, 3], bytes(range(24))),
    ]:
        a = {"name": "a", "shape": shape, "datatype": datatype}
        a["parameters"] = {"binary_data_size": len(binary)}
        yield b"\x10" + compact({"inputs": [a], "outputs": outputs}) + b"\0" + binary


def invocations():
    """SageMaker's bodies. The first byte also chooses the format."""
    lists, table, array, image, two_inputs, strings = 0x90, 0xB0, 0xD0, 0xF0, 8, 2
    for first, text in [
        (lists, "[[1, 2.5], [3, 4]]"),
        (lists + two_inputs, '{"a": [[1]], "b": [1, 2]}'),
        (lists + strings, '["a", "\u00e9"]'),
        (table, "1,2e3\r\n3,4\r\n"),
        (table + two_inputs, "a,b_0,b_1\n1,2,3\n"),
        (table + strings, '"a,""b"\nc\n'),
    ]:
        yield from (bytes([first]) + text.encode(encoding) for encoding in ("utf-8", "utf-16"))
    yield bytes([array]) + harness.npy([2, 2], [1, 2, 3, 4], "<f8")
    yield bytes([array + strings]) + (TESTS / "formats/files/text.npy").read_bytes()
    for name in ("colour.png", "orientation6.jpg", "turned.webp"):
        yield bytes([image]) + (TESTS / "cli/images" / name).read_bytes()


def input_files():
    yield from (
        path.read_bytes() for kind in ("png", "jpg", "webp") for path in sorted(TESTS.glob(f"**/*.{kind}"))
    )
    for text in [
        'a,b\r\n1,2e3\r\n"3",4\r\n',
        "title\n\nx;y\n1,5;2\n",
        "1\t2\n3\t4",
        "# note\na,b\n,\n#1,2\nNA,NA\n3,4\n,\n",
        "[[1, 2.5], [3, 4]]",
        '["a"]',
    ]:
        yield text.encode()
        yield text.encode("utf-16")
    for line in [
        "--columns b,1-2 --separator ; --decimal , --header yes net --input x=a.csv b.csv --batch 2",
        "--resize short:8 --crop 4x4 --scale 1/255 --mean 1,2,3 --std=2 --tolerance 1e-3 --top 5 -- net",
        "--shape x=?x3,2 --dtype x=int8 --role w=input --device cuda:0 --precision f16 net -o out",
        "--shape x=batch,3,side,side --mode static --bits 4 --samples 9 net -o out",
        "--port 80 --max-body 64K a=net --max-batch 8 --max-delay 2.5 b=net --random-weights 7",
    ]:
        yield line.encode() + b"\na;b\n1,5;2\n"


def saved_models():
    for folder in sorted(path.parent for path in TESTS.glob("tensorflow/saved/*/saved_model.pb")):
        # Alone, a graph is of use only if it has no variables to restore.
        if b"RestoreV2" not in (graph := (folder / "saved_model.pb").read_bytes()):
            yield graph
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(folder, "m", filter=lambda member: None if member.name.endswith(".npz") else member)
        yield packed.getvalue()
    # A binary GraphDef has the same reader.
    yield from (graph_defs.binary(json.loads(graph)) for graph in recorded_graphs("node"))


SEEDS = {
    "saved_model": saved_models,
    "package": packages,
    "stored_parts": stored_parts,
    "request": requests,
    "input_file": input_files,
    "mxnet": lambda: recorded_graphs("nodes"),
    "tensorflow": lambda: recorded_graphs("node"),
    "pytorch": pytorch_programs,
    "onnx": lambda: map(onnx_files.binary, onnx_models()),
    "onnx_json": lambda: map(compact, onnx_models()),
    "tensor_file": tensor_files,
}

for target, make in SEEDS.items():
    folder = Path(sys.argv[1]) / target
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(make()):
        (folder / f"{index:04}").write_bytes(seed)
