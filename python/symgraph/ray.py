"""Batch scoring on Ray Data. It needs the `ray` extra."""

from __future__ import annotations

import contextlib
import itertools
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import ray
import ray.data
from numpy.typing import NDArray

from ._model import load
from ._native import Error
from ._session import Outputs
from ._tensors import Path

__all__ = ["Scorer", "score"]

Batch: TypeAlias = dict[str, NDArray[Any]]


# The most rows of a batch that are also run alone, as a check.
_SAMPLES = 8


def _take(inputs: Batch, rows: Sequence[int]) -> Batch:
    return {name: values[list(rows)] for name, values in inputs.items()}


def _same(wanted: NDArray[Any], got: NDArray[Any], tolerance: float) -> bool:
    """Reals may differ by that relative L2 error, since kernels change with the batch's size."""
    if wanted.shape != got.shape or wanted.dtype.kind != "f":
        return np.array_equal(wanted, got)
    finite = np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(wanted[~finite], got[~finite], equal_nan=True):
        return False
    exact = wanted[finite].astype(np.float64)
    tolerance = max(tolerance, 1e-2) if wanted.dtype == np.float16 else tolerance
    return bool(np.linalg.norm(exact - got[finite]) <= tolerance * np.linalg.norm(exact))


class Scorer:
    """What each worker makes once. `shipped` holds the .sgm file's bytes in Ray's object store."""

    def __init__(
        self,
        shipped: Sequence[ray.ObjectRef[bytes]],
        columns: Mapping[str, str],
        keep: Sequence[str],
        options: Mapping[str, Any],
    ) -> None:
        self._model = load(ray.get(shipped[0]), **options)
        self._columns = columns
        self._keep = keep
        self._tolerance = 1e-4 if self._model.options.precision == "f32" else 1e-2
        # By the shapes of a row: the largest batch that has given what its rows give alone.
        self._checked: dict[tuple[tuple[int, ...], ...], int] = {}
        self._runs_alone = self._model.has_effects  # a trial would write to its tables

    def _run(self, inputs: Batch, *, as_trial: bool = False) -> Outputs:
        # Each trial has a new session, so that random operators draw the same values.
        outputs = (self._model.session() if as_trial else self._model).run(inputs)
        rows = len(next(iter(inputs.values())))
        for name, values in zip(outputs.names, outputs, strict=True):
            if values.shape[:1] != (rows,):
                raise ValueError(
                    f"output {name!r} has shape {values.shape}, so not one row for each of {rows}"
                )
        return outputs

    def _agree(self, first: Outputs, first_row: int, second: Outputs, second_row: int) -> bool:
        return all(
            _same(np.asarray(a[first_row]), np.asarray(b[second_row]), self._tolerance)
            for a, b in zip(first, second, strict=True)
        )

    def _ignores_extreme_neighbours(self, inputs: Batch) -> bool:
        """Ordinary rows may all be alike, or may stay below some threshold on the whole batch."""
        reals = [fact.name for fact in self._model.inputs if "float" in (fact.dtype or "")]
        alone = self._run(_take(inputs, [0]), as_trial=True)
        for value, kept in itertools.product([np.nan, 6e4, -6e4, 1e30, -1e30], [0, 1]):
            pair = _take(inputs, [0, 0])
            for name in reals:
                pair[name] = pair[name].astype(np.float64)
                pair[name][1 - kept] = value
            # Rows that the model refuses cannot change the results of others.
            with contextlib.suppress(Error, ValueError):
                if not self._agree(alone, 0, self._run(pair, as_trial=True), kept):
                    return False
        return True

    def _may_share(self, inputs: Batch, rows: int) -> bool:
        """Raises if a row's results change with the other rows."""
        together = self._run(inputs, as_trial=True)
        alike = True
        for row in np.unique(np.linspace(0, rows - 1, _SAMPLES).astype(int)):
            if self._agree(self._run(_take(inputs, [row]), as_trial=True), 0, together, row):
                continue
            alike = False
            if not self._agree(self._run(_take(inputs, [row] * rows), as_trial=True), row, together, row):
                raise ValueError(
                    "the model's rows affect each other, so its results would depend on how the dataset "
                    "is cut into batches; batch_size=1 runs each row alone"
                )
        return alike and self._ignores_extreme_neighbours(inputs)

    def _score(self, inputs: Batch, rows: int) -> Batch:
        shapes = tuple(values.shape[1:] for values in inputs.values())
        if not self._runs_alone and rows > self._checked.get(shapes, 1):
            self._runs_alone = not self._may_share(inputs, rows)
            self._checked[shapes] = rows
        if not self._runs_alone or rows < 2:
            outputs = self._run(inputs)
            return dict(zip(outputs.names, outputs, strict=True))
        each = [self._run(_take(inputs, [row])) for row in range(rows)]
        return {name: np.concatenate([one[i] for one in each]) for i, name in enumerate(each[0].names)}

    def __call__(self, batch: Batch) -> Batch:
        missing = [column for column in [*self._columns.values(), *self._keep] if column not in batch]
        if missing:
            raise ValueError(f"the dataset lacks the columns {missing}; it has {list(batch)}")
        inputs = {name: batch[column] for name, column in self._columns.items()}
        rows = len(next(iter(batch.values())))
        return {column: batch[column] for column in self._keep} | self._score(inputs, rows)


def score(
    dataset: ray.data.Dataset,
    model: Path,
    *,
    columns: Mapping[str, str] | None = None,
    keep: Sequence[str] = (),
    batch_size: int = 64,
    workers: int | None = None,
    threads: int = 1,
    scorer: type[Scorer] = Scorer,
    **options: Any,
) -> ray.data.Dataset:
    """A lazy dataset with the columns in `keep` and a column for each output, in the rows' order.

    `model` is a .sgm file, which only this process needs to see. An input is fed by the column of its name,
    unless `columns` names another. Each worker reserves `threads` cores, and a GPU if the device is "cuda".
    Without `workers`, Ray scales their number. `options` are those of `symgraph.load`.
    """
    contents = pathlib.Path(model).read_bytes()
    options["threads"] = threads
    # A bad file or name fails here, and not in every worker.
    loaded = load(contents, **options)
    feeds = {fact.name: fact.name for fact in loaded.inputs}
    unknown = [name for name in columns or {} if name not in feeds]
    if unknown:
        raise ValueError(f"the model has no inputs {unknown}; it takes {list(feeds)}")
    names = [*keep, *(fact.name for fact in loaded.outputs)]
    if len(set(names)) < len(names):
        raise ValueError(f"the result's columns would repeat a name: {names}")
    if loaded.has_effects:
        if workers not in (None, 1):
            raise ValueError("the model writes to a lookup table, which several workers cannot share")
        workers = 1
    scored = dataset.map_batches(
        scorer,
        # Inside a list, a reference reaches the worker as it is.
        fn_constructor_args=([ray.put(contents)], feeds | dict(columns or {}), list(keep), options),
        batch_size=batch_size,
        batch_format="numpy",
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=threads,
        num_gpus=1 if loaded.options.device.startswith("cuda") else None,
    )
    scored.context.execution_options.preserve_order = True
    return scored
