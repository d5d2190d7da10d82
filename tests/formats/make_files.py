"""Writes the files under files/ with real MXNet 1.9.1, NumPy and safetensors (scripts/setup-images).

Every array counts 0, 1, 2, ... in row-major order (bool: 0, 1, 0, ...), unless it is sparse or of strings."""

import zipfile
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
import safetensors.numpy

FOLDER = Path(__file__).parent / "files"
MXNET_DTYPES = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64"]
NUMPY_DTYPES = [*MXNET_DTYPES, "bool", "int16", "uint16", "uint32", "uint64"]
SPARSE = [[0, 0, 0], [1, 0, 2], [0, 0, 0], [0, 3, 0]]


def counting(shape: tuple[int, ...], dtype: str = "float32") -> Any:
    values = np.arange(int(np.prod(shape))).reshape(shape)
    return (values % 2 if dtype == "bool" else values).astype(dtype)


def write_params() -> None:
    def save(name: str, arrays: Any) -> None:
        mx.nd.save(str(FOLDER / name), arrays)

    save("dtypes.params", {f"arg:{t}": mx.nd.array(counting((2, 3), t), dtype=t) for t in MXNET_DTYPES})
    save("unnamed.params", [mx.nd.array(counting((4,))), mx.nd.array(counting((1, 2, 3)))])
    save(
        "sparse.params",
        {
            f"{prefix}{storage}": mx.nd.array(values).tostype(storage)
            for prefix, values in [("", SPARSE), ("zero_", np.zeros((4, 3)))]
            for storage in ["row_sparse", "csr"]
        },
    )
    with mx.np_shape():
        arrays = {"scalar": counting(()), "empty": counting((0, 3)), "flags": counting((4,), "bool")}
        v3 = {name: mx.np.array(array, dtype=array.dtype).as_nd_ndarray() for name, array in arrays.items()}
        save("numpy_mode.params", v3)


def write_numpy() -> None:
    cube = counting((2, 3, 4))
    for version in [1, 2, 3]:
        with open(FOLDER / f"version{version}.npy", "wb") as file:
            np.lib.format.write_array(file, cube, (version, 0))
    np.save(FOLDER / "big_endian_fortran.npy", np.asfortranarray(cube.astype(">i8")))
    np.save(FOLDER / "complex.npy", cube.astype("complex64"))
    np.savez(FOLDER / "dtypes.npz", **{t: counting((2, 3), t) for t in NUMPY_DTYPES})
    safetensors.numpy.save_file(
        {t: counting((2, 3), t) for t in NUMPY_DTYPES}, FOLDER / "dtypes.safetensors", {"made by": "a test"}
    )
    odd = {"größe/x": counting((40, 50)), "scalar": counting(()), "empty": counting((0, 3))}
    np.savez_compressed(FOLDER / "compressed.npz", **odd)
    zipfile.ZIP64_LIMIT = 16  # so that a small archive gets all the zip64 records
    np.savez(FOLDER / "zip64.npz", first=cube, second=counting((5,)))


def write_strings() -> None:
    text = np.array([["", "größe", "a\0b"], ["語", "😀", "six ch"]])
    np.save(FOLDER / "text.npy", text)
    np.save(FOLDER / "bytes.npy", np.array([b"\xff\xfe", b"", b"a\0b"]))
    np.save(FOLDER / "text_big_endian_fortran.npy", np.asfortranarray(text.astype(">U9")))


if __name__ == "__main__":
    write_params()
    write_numpy()
    write_strings()
