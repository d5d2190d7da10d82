"""Writes the recordings that run_cases reads, for either framework.

Each family becomes FAMILY.jsonl, a line of JSON per case, and FAMILY.bin, the tensors' bytes. A case's values
are seeded by its name, so they stay the same when other cases come and go.
"""

import importlib
import json
import struct
import zlib
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent


def make_values(variable, random):
    if variable.values is not None:
        return variable.values
    if variable.dtype == "string":
        return np.asarray(
            random.choice([b"", b"a", b"bc", b"two words", "é".encode()], variable.shape)
        ).astype(object)
    dtype = np.dtype(variable.dtype)
    low, high = {"f": (-2, 2), "i": (-9, 9), "u": (0, 9), "b": (0, 1)}[dtype.kind]
    low = low if variable.low is None else variable.low
    high = high if variable.high is None else variable.high
    if dtype.kind == "f":
        return np.asarray(random.uniform(low, high, variable.shape), dtype)
    return np.asarray(random.randint(low, high + 1, variable.shape, np.int64), dtype)


def has_values(variable):
    return variable.dtype and variable.shape is not None and None not in variable.shape


def type_entry(source):
    shape, dtype = (source.shape, source.dtype) if hasattr(source, "dtype") else (source, None)
    entry = {} if dtype is None else {"dtype": "string" if str(dtype) == "object" else str(dtype)}
    if shape is not None:
        entry["shape"] = [-1 if size is None else int(size) for size in shape]
    return entry


def seeded_arrays(name, variables):
    random = np.random.RandomState(zlib.crc32(name.encode()))
    return {key: make_values(each, random) for key, each in variables.items()}


def describe_variable(variable):
    dims = "?" if variable.shape is None else "x".join("?" if d is None else str(d) for d in variable.shape)
    return (dims or "scalar") + ("" if variable.dtype in ("float32", None) else f":{variable.dtype}")


def error_entry(case):
    return {"code": case.error[0], "parts": case.error[1]}


class Recording:
    """One family's cases and bytes."""

    def __init__(self, family):
        self.family, self.lines, self.data, self.names = family, [], bytearray(), set()

    def tensor_entry(self, array):
        """A string follows its length."""
        entry = {**type_entry(array), "at": len(self.data)}
        if array.dtype == object:
            self.data += b"".join(struct.pack("<I", len(each)) + each for each in array.flat)
        else:
            self.data += array.tobytes()
        return entry

    def unique_name(self, description):
        name = base = f"{self.family}/{description}"
        repeats = 1
        while name in self.names:
            repeats += 1
            name = f"{base}#{repeats}"
        self.names.add(name)
        return name

    def append(self, line, case, graph):
        if case.tolerance is not None:
            line["tolerance"] = case.tolerance
        if case.strict_indices:
            line["strict_indices"] = True
        self.lines.append(json.dumps({**line, "graph": graph}, separators=(",", ":")))

    def write(self, folder):
        (folder / f"{self.family}.jsonl").write_text("".join(line + "\n" for line in self.lines))
        (folder / f"{self.family}.bin").write_bytes(self.data)
        print(f"{self.family}: {len(self.lines)} cases, {len(self.data)} bytes of tensors")


def case_table(package, families=()):
    """The cases of these families, or of all, by family."""
    names = families or sorted(path.stem for path in (HERE / package).glob("[a-z]*.py"))
    modules = {name: importlib.import_module(f"{package}.{name}") for name in names}
    return {name: module.CASES for name, module in modules.items() if hasattr(module, "CASES")}
