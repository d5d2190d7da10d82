import numpy as np

from .reshape import no_gradient, then_known
from .table import given, group, op, x

NAMES = ["sum", "mean", "prod", "max", "min", "nansum", "nanprod"]
AXES = [
    {},
    {"axis": ()},
    {"axis": None, "keepdims": True},
    {"axis": (0, -1)},
    {"axis": (0, 1, 2)},
    {"axis": -1, "keepdims": True},
    {"axis": 1, "exclude": True},
    {"axis": (0, 2), "exclude": True, "keepdims": True},
    {"axis": (0, 1, 2), "exclude": True},
]
WITH_NAN = [[1, np.nan, 3], [np.nan, np.nan, np.nan], [-2, 5, np.inf]]


def each(names, data, **attrs):
    return group(*(op(name, data, **attrs) for name in names))


CASES = [
    *(op(name, x(2, 3, 4), axis=1) for name in NAMES),
    *(each(["sum", "mean", "max"], x(2, 3, 4), **axes) for axes in AXES),
    *(each(NAMES, x(3, 3, dtype=d), axis=0) for d in ("float16", "float64", "int32", "int64")),
    each(["sum", "max", "min", "mean"], x(3, 4, dtype="uint8"), axis=1),
    each(NAMES, given(WITH_NAN), axis=1),
    op("sum", x(3, 700), axis=1),
    op("mean", given([100, 100, 103], "int8")).oracle(lambda a: np.array([101], "int8")),
    each(["sum", "prod"], x(2, 0), axis=1).numpy().oracle(lambda a: (a.sum(1), a.prod(1))),
    op("sum", x(2, 3)).numpy(),
    op("max", x(2, 0), axis=1).numpy().fails("empty"),
    op("sum", x(2, 3), axis=2).fails("axis 2"),
    op("sum", x(2, 3), axis=(1, -1)).fails("twice"),
    then_known(op("sum", x(None, 5, None), axis=1), 2, 3).infers((2, 3), inputs=[(2, 5, 3)]),
    *(op("norm", x(2, 3, 4), ord=ord_, axis=axis) for ord_ in (1, 2) for axis in (None, 1, (0, 2))),
    op("norm", x(2, 3, dtype="float64"), axis=-1, keepdims=True),
    op("norm", given([300, 400], "float16")).oracle(lambda a: np.array([500], "float16")),
    op("norm", given([3, 4], "float16"), out_dtype="float32").oracle(lambda a: np.array([5], "float32")),
    op("norm", x(3), ord=3).fails("ord"),
    *(
        op(name, x(2, 3, 4), axis=axis, keepdims=keepdims)
        for name in ("argmax", "argmin")
        for axis, keepdims in [(None, False), (None, True), (1, False), (-1, True)]
    ),
    each(["argmax", "argmin"], given([[1, 7, 7, 1], [0, 0, 0, 0]], "int32"), axis=1),
    op("argmax", x(5, dtype="float16"), axis=0),
    op("argmax", x(2, 3), axis=-1).written_by(903),
    no_gradient(op("argmax_channel", x(2, 3, 2))),
    op("norm", given([[3e30, 4e30], [0, 0], [np.nan, 1]]), axis=1),
    op("norm", given([[3e300, 4e300], [0, 0]], "float64"), axis=1),
    op("log", op("norm", given([3e-30, 4e-30]))),
    op("log", op("norm", given([3e-300, 4e-300], "float64"))),
    op("prod", given([1e30, 1e-30] * 16)),
    op("sum", given([3e38, -3e38] * 16)),
]
