#!/usr/bin/env python3
"""Look-ups in tables of a million keys, beside TensorFlow. Prints Markdown.

Both sides hold the same table in this process, run on one thread, and take turns. Each gets its keys as one
of its own tensors, made beforehand. Half of them are in the table. Outputs are compared before any timing.
"""

import argparse
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from c_api import Library

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf
from google.protobuf import json_format

KEYS_PER_ROUND = 1_000_000
MOST_CALLS_PER_ROUND = 100
TABLES = {"static": "HashTableV2", "mutable": "MutableHashTableV2", "dense": "MutableDenseHashTableV2"}


def make_keys(dtype: str, count: int) -> Any:
    numbers = np.unique(np.random.default_rng(0).integers(1, 2**62, count + 100))[:count]
    np.random.default_rng(1).shuffle(numbers)
    return (
        numbers
        if dtype == "int64"
        else np.array([b"item_%x" % (n >> n % 24) for n in numbers.tolist()], object)
    )


def make_table(kind: str, dtype: str) -> Any:
    options = {"value_dtype": "int64", "shared_name": f"{kind} {dtype}"}
    if kind != "dense":
        return getattr(tf.raw_ops, TABLES[kind])(key_dtype=dtype, **options)
    empty, deleted = (tf.constant(key, dtype) for key in ((-1, -2) if dtype == "int64" else ("", "-")))
    return tf.raw_ops.MutableDenseHashTableV2(empty_key=empty, deleted_key=deleted, **options)


def find(table: Any, keys: Any) -> Any:
    return tf.raw_ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=tf.constant(-1, "int64"))


def load(library: Library, kind: str, dtype: str, keys: Any) -> ctypes.c_void_p:
    with tf.Graph().as_default() as graph:
        table, pair = make_table(kind, dtype), [keys, np.arange(len(keys))]
        if kind == "dense":  # it imports columns, whose shapes TensorFlow must not see
            pair = [tf.compat.v1.placeholder_with_default(each[:, None], None) for each in pair]
        tf.raw_ops.LookupTableImportV2(table_handle=table, keys=pair[0], values=pair[1])
        find(table, tf.compat.v1.placeholder(dtype, [None], "keys"))
    text = json_format.MessageToJson(graph.as_graph_def(), indent=None).encode()
    return library.make("model_load_memory", text, ctypes.c_size_t(len(text)), None, ctypes.c_size_t(0), None)


def fill_peer(kind: str, dtype: str, keys: Any) -> Any:
    table = make_table(kind, dtype)
    fill = tf.raw_ops.LookupTableImportV2 if kind == "static" else tf.raw_ops.LookupTableInsertV2
    fill(table_handle=table, keys=tf.constant(keys), values=np.arange(len(keys)))
    return table


def race(sides: list[Callable[[], Any]], batch: int, rounds: int) -> list[list[float]]:
    """For each side and round, the nanoseconds per key."""
    calls = min(MOST_CALLS_PER_ROUND, max(1, KEYS_PER_ROUND // batch))
    times: list[list[float]] = [[] for _ in sides]
    for number in range(rounds):
        for side in (0, 1) if number % 2 else (1, 0):
            start = time.perf_counter_ns()
            for _ in range(calls):
                sides[side]()
            times[side].append((time.perf_counter_ns() - start) / calls / batch)
    return times


def compare(library: Library, session: Any, peer: Any, wanted: Any, rounds: int) -> list[list[float]]:
    tensor, theirs, default = library.tensor(wanted), tf.constant(wanted), tf.constant(-1, "int64")
    sides: list[Callable[[], Any]] = [
        library.runner(session, tensor),
        lambda: tf.raw_ops.LookupTableFindV2(table_handle=peer, keys=theirs, default_value=default),
    ]
    sides[0]()
    if not np.array_equal(library.first_output(session, ctypes.c_int64), sides[1]().numpy()):
        sys.exit("the outputs differ")
    times = race(sides, len(wanted), rounds)
    library.free("tensor", tensor)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--size", type=int, default=1_000_000, help="keys in a table")
    parser.add_argument("--dtypes", nargs="+", choices=["int64", "string"], default=["int64", "string"])
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--batches", nargs="+", type=int, default=[1_000_000, 10_000])
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    library = Library(arguments.build / "libsymgraph.so")

    print(
        f"Tables of {arguments.size:,} keys; nanoseconds per key, the median of {arguments.rounds} rounds.\n"
    )
    print(
        f"| Table | Keys | Batch | symgraph | TensorFlow {tf.__version__} | Speed-up | In the worst round |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    slower = False
    for dtype in arguments.dtypes:
        universe = make_keys(dtype, 2 * arguments.size)
        keys = universe[: arguments.size]
        for kind in arguments.tables:
            model, peer = load(library, kind, dtype, keys), fill_peer(kind, dtype, keys)
            session = library.session(model, threads=1)
            for batch in arguments.batches:
                wanted = np.random.default_rng(2).choice(universe, batch)
                ours, theirs = compare(library, session, peer, wanted, arguments.rounds)
                ratios = [b / a for a, b in zip(ours, theirs, strict=True)]
                slower |= statistics.median(ratios) < 1
                figures = [f"{statistics.median(each):.1f}" for each in (ours, theirs)]
                figures += [f"{statistics.median(ratios):.2f}x", f"{min(ratios):.2f}x"]
                print(f"| {TABLES[kind]} | {dtype} | {batch:,} | {' | '.join(figures)} |", flush=True)
            library.free("session", session)
            library.free("model", model)
            tf.raw_ops.DestroyResourceOp(resource=peer)
    return int(slower)


if __name__ == "__main__":
    sys.exit(main())
