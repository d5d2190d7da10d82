"""Runs examples/threaded.c on ten digits, and compares its classes with MXNet's. Usage: PROGRAM DIGITS"""

import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

COUNT = 10


def rows_of(npy, length):
    """Of a float32 array, whose data ends the file."""
    size = 4 * length
    data = npy[-COUNT * size :]
    return [data[i * size : (i + 1) * size] for i in range(COUNT)]


def as_npy(image):
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1, 8, 8), }\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + image


def main(program, digits):
    samples = Path(digits) / "samples"
    with zipfile.ZipFile(samples / "mxnet.npz") as archive:
        scores = [struct.unpack("<10f", row) for row in rows_of(archive.read(archive.namelist()[0]), 10)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{i}.npy" for i in range(COUNT)]
        for path, image in zip(paths, rows_of((samples / "all.npy").read_bytes(), 64), strict=True):
            path.write_bytes(as_npy(image))
        printed = subprocess.run(
            [program, digits, *paths], stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    expected = "".join(f"{path}: {row.index(max(row))}\n" for path, row in zip(paths, scores, strict=True))
    if printed != expected:
        sys.exit(f"got\n{printed}wanted\n{expected}")


if __name__ == "__main__":
    main(*sys.argv[1:])
