import numpy as np

from .table import given, graph, raw, tf, w, x

DTYPES = [
    "float32",
    "float64",
    "float16",
    "bool",
    *(f"{u}int{n}" for u in ["", "u"] for n in [8, 16, 32, 64]),
]


def constant(values, dtype, **options):
    return graph(lambda: tf.identity(tf.constant(values, dtype, **options)))


CASES = [
    *(raw(name, input=x(2, 3)) for name in ["Identity", "StopGradient", "PreventGradient", "Snapshot"]),
    raw("IdentityN", input=[x(2), x(3, dtype="int64")]),
    raw("EnsureShape", input=x(2, 3), shape=[None, 3]),
    raw("EnsureShape", input=x(2, 3), shape=[None, 4]).fails("EnsureShape"),
    raw("PlaceholderWithDefault", input=w(2, 3), shape=[None, 3]),
    *(raw("Identity", input=w(*shape, dtype=dtype)) for dtype in DTYPES for shape in [(), (3, 9)]),
    *(constant(1, dtype, shape=[2, 15]) for dtype in DTYPES if dtype != "bool"),
    constant([], "float32", shape=[0, 3]),
    constant(2**63 - 1, "int64"),
    constant(-(2**53) - 1, "int64"),
    constant(2**64 - 1, "uint64"),
    *(constant(value, "float32") for value in [np.nan, np.inf, -np.inf, 3.4028235e38, 0.1]),
    graph(lambda a: tf.identity(a), given([2**53 + 1], "int64")),
]
