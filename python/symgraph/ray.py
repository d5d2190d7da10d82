"""Batch scoring on Ray Data. It needs the `ray` extra."""

from __future__ import annotations

import pathlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import ray
import ray.data
from numpy.typing import NDArray

from ._model import load
from ._session import Outputs
from ._tensors import Path

__all__ = ["Scorer", "score"]

Batch: TypeAlias = dict[str, NDArray[Any]]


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
        self._rows_checked = False

    def _run(self, inputs: Batch, rows: int) -> Outputs:
        outputs = self._model.run({name: values[:rows] for name, values in inputs.items()})
        for name, values in zip(outputs.names, outputs, strict=True):
            if values.shape[:1] != (rows,):
                raise ValueError(
                    f"output {name!r} has shape {values.shape}, so not one row for each of {rows}"
                )
        return outputs

    def __call__(self, batch: Batch) -> Batch:
        missing = [column for column in [*self._columns.values(), *self._keep] if column not in batch]
        if missing:
            raise ValueError(f"the dataset lacks the columns {missing}; it has {list(batch)}")
        inputs = {name: batch[column] for name, column in self._columns.items()}
        rows = len(next(iter(batch.values())))
        outputs = self._run(inputs, rows)
        if rows > 1 and not self._rows_checked:
            # A time-major output can have the batch's length by chance, but not for two lengths.
            self._run(inputs, 1)
            self._rows_checked = True
        return {column: batch[column] for column in self._keep} | dict(
            zip(outputs.names, outputs, strict=True)
        )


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
    """A lazy dataset with the columns in `keep` and a column for each of the model's outputs.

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
    return dataset.map_batches(
        scorer,
        # Inside a list, a reference reaches the worker as it is.
        fn_constructor_args=([ray.put(contents)], feeds | dict(columns or {}), list(keep), options),
        batch_size=batch_size,
        batch_format="numpy",
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=threads,
        num_gpus=1 if loaded.options.device.startswith("cuda") else None,
    )
