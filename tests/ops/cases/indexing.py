import numpy as np

from .reshape import no_gradient, then_known
from .table import given, op, unknown, w, x

BEYOND = [[0, 2.9], [-1, 7]]
PAIRS = [[1, 0, 2], [3, 0, 1]]


def assigned(base, values, indices):
    result = base.copy()
    result[tuple(indices.astype("int64"))] = values
    return result


CASES = [
    *(
        op("take", x(3, 4, 2), given(BEYOND), axis=axis, mode=mode)
        for axis in (0, -2)
        for mode in ("clip", "wrap")
    ),
    *(op("take", w(5, 2), given([4, 0, 2], d)) for d in ("int32", "int64", "uint8", "float16", "float64")),
    op("take", x(2, 3, dtype="int64"), given([2, 0]), axis=1, mode="raise"),
    op("take", x(3, 2), given(1)).numpy(),
    op("take", x(3, 2), x(0)).numpy(),
    op("take", x(3, 2), given([0, 3]), mode="raise").fails("out of range"),
    op("take", x(3, 2), given([-1])).strict().fails("out of range"),
    op("take", x(3, 2), given([2, 0])).strict(),
    op("take", x(3, 2), given([0]), axis=2).fails("axis 2"),
    op("take", x(2**33, 2), x(5, dtype="int64")).infers((5, 2)),
    then_known(op("take", x(9, None), unknown("int32")), 4, 5, 3).infers((4, 5, 3), inputs=[(9, 3), (4, 5)]),
    *(op("pick", x(2, 3, 2), given(BEYOND), axis=1, mode=mode) for mode in ("clip", "wrap")),
    op("pick", x(2, 3), given([[2], [0]], "int32").unusual()),
    op("pick", x(2, 3, dtype="int32"), given([1, 0, 1]), axis=0, keepdims=True),
    op("pick", x(4), given([2])),
    op("pick", x(2, 3), given([1, 3])).strict().fails("out of range"),
    op("pick", x(2, 3), given([1, 0, 1])).fails("2", "3"),
    no_gradient(op("batch_take", x(3, 2), given([1, -4, 5], "int32"))),
    op("batch_take", x(2, 1, 3), given([[2], [0]], "int32")).oracle(lambda a, i: a[[0, 1], :, i[:, 0]]),
    op("gather_nd", x(3, 4), given(PAIRS)),
    op("gather_nd", x(3, 4, 2, dtype="int32"), given([[[1, -1]], [[-4, 3]]], "int64")),
    op("gather_nd", x(3, 2), given([[2, 2, 0]], "int32")),
    op("gather_nd", x(3, 4), given([[1], [4]])).fails("out of range"),
    op("gather_nd", x(3), given(PAIRS)).fails("2 axes"),
    then_known(op("gather_nd", x(3, 4, None), x(None, None)), 7, 5).infers(
        (7, 5), inputs=[(3, 4, 5), (2, 7)]
    ),
    op("scatter_nd", x(3).inferred(), given(PAIRS), shape=(3, 4)),
    op("scatter_nd", x(3, 2, dtype="int32"), given(PAIRS, "int32"), shape=(3, 4, 2)),
    op("scatter_nd", x(3), given(PAIRS), shape=(2, 4)).fails("out of range"),
    op("_scatter_set_nd", x(3, 4, 2), x(3, 2), given(PAIRS), shape=(3, 4, 2)).oracle(assigned),
    op("_contrib_index_copy", x(5, 2), given([4, 0, 2], "int32"), x(3, 2).inferred()),
    op("_contrib_index_copy", x(5, 2), given([5]), x(1, 2)).fails("out of range"),
    op("where", given([[0, 1, -2], [0.5, 0, 0]]), x(2, 3), x(2, 3).inferred()),
    op("where", given([0, 1], "int32").unusual(), x(2, 3, dtype="float16"), x(2, 3, dtype="float16")),
    op("where", x(3), x(2, 3), x(2, 3)).fails("2", "3"),
    *(
        op("_contrib_boolean_mask", x(4, 2), given(mask, d)).numpy().oracle(lambda a, m: a[m != 0])
        for mask, d in [([0, 1, 0, 2], "float32"), ([1, 1, 1, 1], "bool"), ([0, 0, 0, 0], "int32")]
    ),
    op("sum", op("_contrib_boolean_mask", x(4, 2), given([1, 0, 1, 1])), axis=0).oracle(
        lambda a, m: np.sum(a[m != 0], 0)
    ),
]
