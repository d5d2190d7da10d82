"""NumPy arrays and DLPack objects to and from the library's tensors."""

from __future__ import annotations

import functools
import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

Path: TypeAlias = str | os.PathLike[str]

_DLPACK_CUDA = 2
_LEGACY_DEFAULT_STREAM = 1


class DeviceTensor:
    """A result in a GPU's memory. Pass it to another run, or to `torch.from_dlpack` and the like."""

    def __init__(self, tensor: _native.Tensor) -> None:
        self._tensor = tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return self._tensor.shape

    @property
    def dtype(self) -> str:
        return self._tensor.dtype

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.dlpack_device()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        # A run waits for its results, so they are ready on any stream.
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a DeviceTensor is only shared in place; copy it after importing it")
        return self._tensor.to_capsule(max_version is not None and max_version[0] >= 1)

    def __repr__(self) -> str:
        return f"DeviceTensor(shape={self.shape}, dtype={self.dtype}, cuda:{self.__dlpack_device__()[1]})"


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    """NumPy works the name out anew each time, which takes longer than a small model's run."""
    return dtype.name


def _from_array(array: NDArray[Any]) -> _native.Tensor:
    if array.dtype.kind in "OSUT":
        return _native.from_strings(array.ravel().tolist(), array.shape)
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    return _native.from_buffer(array.reshape(-1).view(np.uint8), _name_of(array.dtype), array.shape)


def _capsule_of(value: Any, stream: int) -> object:
    """The producer puts `stream` behind the work that fills the tensor."""
    on_gpu = value.__dlpack_device__()[0] == _DLPACK_CUDA
    consumer = (stream or _LEGACY_DEFAULT_STREAM) if on_gpu else None
    try:
        return value.__dlpack__(stream=consumer, max_version=(1, 0))
    except TypeError:  # from before DLPack 1.0
        return value.__dlpack__(stream=consumer)


def _from_dlpack(value: Any, stream: int) -> _native.Tensor:
    capsule = _capsule_of(value, stream)
    try:
        return _native.from_capsule(capsule)
    except _native.Error:
        if value.__dlpack_device__()[0] == _DLPACK_CUDA or not hasattr(value, "__array__"):
            raise
        return _from_array(np.asarray(value))  # strided, so it needs a copy


def to_input(value: object, dtype: str | None, stream: int, keeps_uint8: bool) -> _native.Tensor:
    """Shares the value's bytes where they already lie as the library needs them."""
    if isinstance(value, np.ndarray):
        tensor = _from_array(value)
    elif isinstance(value, DeviceTensor):
        tensor = value._tensor
    elif hasattr(value, "__dlpack__"):
        tensor = _from_dlpack(value, stream)
    else:
        # NumPy's own string types would cut off trailing NULs.
        tensor = _from_array(np.asarray(value, object if dtype == "string" else None))
    given = tensor.dtype
    if dtype is None or given == dtype or (keeps_uint8 and given == "uint8" and "float" in dtype):
        return tensor
    if not tensor.on_host:
        raise TypeError(f"a tensor on the GPU must be {dtype}, not {given}")
    return tensor.convert(dtype)


def to_output(value: object, stream: int) -> _native.Tensor:
    """Never copies, since the result would go into the copy."""
    if isinstance(value, DeviceTensor):
        return value._tensor
    if isinstance(value, np.ndarray):
        if not (value.flags.carray and value.dtype.isnative and value.dtype.kind in "biuf"):
            raise ValueError("the array must be numeric, writable and C-contiguous")
        return _from_array(value)
    if hasattr(value, "__dlpack__"):
        return _native.from_capsule(_capsule_of(value, stream))
    raise TypeError(f"a {type(value).__name__} cannot take a result")


def stream_handle(stream: Any) -> int:
    """The cudaStream_t behind a stream of PyTorch, CuPy or any library with `__cuda_stream__`."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise TypeError(f"{stream!r} is not a CUDA stream")
    return handle


def _to_array(dtype: str, shape: tuple[int, ...], contents: Any) -> NDArray[Any]:
    if dtype == "string":
        return np.array(contents, object).reshape(shape)
    if dtype == "bfloat16":  # NumPy lacks it, and float32 holds it exactly
        return (np.frombuffer(contents, np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(shape)
    return np.ndarray(shape, dtype, contents)


def from_tensor(tensor: _native.Tensor) -> NDArray[Any] | DeviceTensor:
    if not tensor.on_host:
        return DeviceTensor(tensor)
    dtype = tensor.dtype
    return _to_array(dtype, tensor.shape, tensor.strings() if dtype == "string" else tensor)


def load_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """Reads .params, .npy, .npz or safetensors, like `mx.nd.load`. Unnamed tensors are numbered."""
    items = _native.read_tensor_file(os.fsencode(path))
    return {
        name or str(i): _to_array(dtype, shape, data) for i, (name, dtype, shape, data) in enumerate(items)
    }
