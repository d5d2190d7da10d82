"""Runs the program in a fresh folder, on files that the test writes. Needs the standard library alone."""

import ast
import json
import os
import struct
import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("SYMGRAPH_PROGRAM", ROOT / "build/symgraph")).resolve()
# A sanitizer's usual status is 1, which would pass for a refusal.
SANITIZERS = {name: os.environ.get(name, "") + ":exitcode=99" for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
CODES = {"<f4": "f", "<f8": "d", "<i4": "i", "<i8": "q"}


def npy(shape, values, dtype="<f4"):
    header = repr({"descr": dtype, "fortran_order": False, "shape": tuple(shape)}).ljust(117) + "\n"
    data = struct.pack(f"<{len(values)}{CODES[dtype]}", *values)
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def params(arrays):
    """MXNet's version 2, from names to (shape, float32 values)."""
    out = struct.pack("<3Q", 0x112, 0, len(arrays))
    for shape, values in arrays.values():
        layout = f"<Iii{len(shape)}q3i{len(values)}f"
        out += struct.pack(layout, 0xF993FAC9, 0, len(shape), *shape, 1, 0, 0, *values)
    out += struct.pack("<Q", len(arrays))
    return out + b"".join(struct.pack("<Q", len(name)) + name.encode() for name in arrays)


def symbol(*nodes, heads=None):
    """A node is a variable's name, or (operator, name, input nodes, attributes). The last is the head."""
    entries = []
    for node in nodes:
        op, name, inputs, attrs = ("null", node, [], {}) if isinstance(node, str) else node
        attrs = {key: str(value) for key, value in attrs.items()}
        entries.append({"op": op, "name": name, "attrs": attrs, "inputs": [[i, 0, 0] for i in inputs]})
    heads = [[head, 0, 0] for head in heads or [len(nodes) - 1]]
    version = {"mxnet_version": ["int", 10901], "is_np_shape": ["int", 1]}
    return json.dumps({"nodes": entries, "heads": heads, "attrs": version})


DENSE = symbol(
    "data",
    "fc_weight",
    "fc_bias",
    ("FullyConnected", "fc", [0, 1, 2], {"num_hidden": 3}),
    "softmax_label",
    ("SoftmaxOutput", "softmax", [3, 4], {}),
)
WEIGHTS = {"arg:fc_weight": ([3, 2], [1, 0, 0, 1, 1, 1]), "arg:fc_bias": ([3], [0, 0, -10])}
IDENTITY = symbol("x", ("_copy", "y", [0], {}))


class ProgramTest(unittest.TestCase):
    """Starts with the model `net`, whose node fc gives [1, 2, -7] for x.npy."""

    prepare_process = None  # or a method that runs in the program's process, before the program

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.write("net-symbol.json", DENSE)
        self.write("net-0001.params", params(WEIGHTS))
        self.write("x.npy", npy([1, 2], [1, 2]))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def write_npz(self, name, **arrays):
        with zipfile.ZipFile(self.folder / name, "w") as archive:
            for key, content in arrays.items():
                archive.writestr(key + ".npy", content)

    def read_npz(self, name):
        """From names, in order, to lists of values."""
        arrays = {}
        with zipfile.ZipFile(self.folder / name) as archive:
            for member in archive.namelist():
                content = archive.read(member)
                end = 10 + struct.unpack_from("<H", content, 8)[0]
                code = CODES[ast.literal_eval(content[10:end].decode())["descr"]]
                arrays[member[:-4]] = [value for (value,) in struct.iter_unpack("<" + code, content[end:])]
        return arrays

    def call(self, line, status=0, stdout=subprocess.PIPE, program=PROGRAM):
        done = subprocess.run(
            [program, *(line.split() if isinstance(line, str) else line)],
            cwd=self.folder,
            env={**os.environ, **SANITIZERS},
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=self.prepare_process,
            check=False,
        )
        self.assertEqual(done.returncode, status, f"{line}: {done.stderr}")
        return done

    def json(self, line):
        return json.loads(self.call(line + " --json").stdout, parse_constant=self.fail)

    def data(self, line):
        return self.json("run " + line)["outputs"][0]["data"]

    def refuses(self, line, *parts, status=1):
        done = self.call(line, status)
        self.assertEqual(done.stdout, "")
        for part in parts:
            self.assertIn(part, done.stderr)
