"""Running a model."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

from . import _native
from ._tensors import from_tensor, to_tensor

if TYPE_CHECKING:
    from ._model import Model

_PRECISIONS = ("f32", "tf32", "f16", "bf16")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SessionOptions:
    """How a model is run. 0 stands for the library's default."""

    device: str = "cpu"
    precision: Literal["f32", "tf32", "f16", "bf16"] = "f32"
    threads: int = 0
    seed: int = 0
    disabled_passes: Sequence[str] = ()
    memory_cap_bytes: int = 0
    strict_indices: bool = False
    tune: bool = False
    timeout_ms: float = 0
    outputs_on_device: bool = False

    def __post_init__(self) -> None:
        if self.precision not in _PRECISIONS:
            raise ValueError(f"precision must be one of {', '.join(_PRECISIONS)}, not {self.precision!r}")
        if min(self.threads, self.memory_cap_bytes, self.timeout_ms) < 0:
            raise ValueError("threads, memory_cap_bytes and timeout_ms cannot be negative")

    def _settings(self) -> _native._Settings:
        return (
            self.device,
            _PRECISIONS.index(self.precision),
            self.threads,
            self.seed,
            name_list(self.disabled_passes),
            self.memory_cap_bytes,
            self.strict_indices,
            self.tune,
        )


def name_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Outputs(tuple[Any, ...]):
    """A run's results, by position or by name. Each is a NumPy array or, on request, a DeviceTensor."""

    names: tuple[str, ...]

    def __getitem__(self, key: SupportsIndex | slice | str) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise KeyError(f"no output is named {key!r}; there are {', '.join(self.names)}")
        return super().__getitem__(self.names.index(key))


class Session:
    """Working memory for one thread at a time. Sessions of a model share its weights and plans."""

    def __init__(self, model: Model, options: SessionOptions) -> None:
        self.options = options
        self._session = model._model.session(options._settings())
        self._dtypes = {fact.name: fact.dtype for fact in model.inputs}
        self._output_names = tuple(fact.name for fact in model.outputs)
        for note in self._session.notes():
            warnings.warn(note, RuntimeWarning, stacklevel=3)

    def _arrange(self, values: tuple[Any, ...], named: dict[str, Any]) -> Mapping[str, Any]:
        if len(values) == 1 and isinstance(values[0], Mapping):
            given = dict(values[0])
        elif len(values) > len(self._dtypes):
            raise TypeError(f"{len(values)} inputs were given, but the model takes {list(self._dtypes)}")
        else:
            given = dict(zip(self._dtypes, values, strict=False))
        for name, value in named.items():
            if name in given:
                raise TypeError(f"input {name!r} was given twice")
            given[name] = value
        if given.keys() != self._dtypes.keys():
            raise TypeError(f"the model takes the inputs {list(self._dtypes)}, but {list(given)} were given")
        return given

    def run(self, /, *values: Any, **named: Any) -> Outputs:
        """Takes the inputs in order, by name, or as one mapping. The caller owns the results."""
        given = self._arrange(values, named)
        inputs = []
        for name, dtype in self._dtypes.items():
            try:
                inputs.append(to_tensor(given[name], dtype))
            except (_native.Error, TypeError, ValueError) as error:
                error.args = (f"input {name!r}: {error}",)
                raise
        results = self._session.run(tuple(inputs), self.options.timeout_ms, self.options.outputs_on_device)
        outputs = Outputs(map(from_tensor, results))
        outputs.names = self._output_names
        return outputs

    def trim(self) -> None:
        """Gives back the working memory. The session stays usable."""
        self._session.trim()
