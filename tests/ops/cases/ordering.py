import numpy as np

from .reshape import then_known
from .table import given, op, x

TIES = [[2, 1, 2, 1, 2, 0]]

CASES = [
    *(
        op(name, x(3, 5), axis=axis, is_ascend=ascend)
        for name in ("sort", "argsort")
        for axis, ascend in [(-1, True), (0, False), (None, True)]
    ),
    op("sort", x(2, 6, dtype="int64"), axis=1),
    op("sort", given([3, np.nan, -np.inf, 1])).oracle(np.sort),
    op("argsort", x(2, 4, 3, dtype="float64"), axis=1, dtype="int32"),
    op("argsort", given(TIES), is_ascend=False).oracle(
        lambda a: np.argsort(-a, kind="stable").astype("float32")
    ),
    op("argsort", x(1, 600)),
    op("topk", x(3, 5)),
    *(op("topk", x(2, 5, 2), axis=1, k=3, ret_typ=kind) for kind in ("value", "indices", "mask", "both")),
    *(op("topk", x(3, 4), axis=None, k=2, ret_typ=kind, is_ascend=True) for kind in ("mask", "both")),
    op("topk", x(2, 4, dtype="float64"), k=0, ret_typ="both", dtype="int64"),
    op("topk", x(1, 600), k=7, ret_typ="value"),
    op("topk", x(2, 4), k=5).fails("5", "4"),
    op("topk", x(2, None), k=3).infers((2, 3)),
    then_known(op("sort", x(2, 3).inferred(), axis=1), 2, 3),
]
