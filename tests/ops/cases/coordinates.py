from .reshape import then_known
from .table import given, op, unknown, x

CASES = [
    op("one_hot", given([[1, 0], [3, -1], [2.7, 9]]), depth=4),
    op("one_hot", given([2, 0], "int32"), depth=3, on_value=8, off_value=-1, dtype="int8"),
    op("one_hot", given(1), depth=3).numpy(),
    then_known(op("one_hot", x(2, 2, low=0).inferred(), depth=3), 2, 2, 3),
    op("shape_array", x(2, 3, 1, dtype="uint8")),
    op("shape_array", x(None, None)).infers(x(2, dtype="int64")),
    op("size_array", x(2, 3)),
    op("size_array", unknown()).infers(x(1, dtype="int64")),
    *(op("_ravel_multi_index", given([[3, 6, 6], [4, 5, 1]], d), shape=(7, 6)) for d in ("float32", "int64")),
    op("ravel_multi_index", given([[3], [4], [1]]), shape=(-1, 6, 2)),
    op("_ravel_multi_index", x(3, 2), shape=(7, 6)).fails("3", "2"),
    *(op("_unravel_index", given([22, 41, 37], d), shape=(7, 6)) for d in ("float32", "int32")),
    op("unravel_index", given([22, 141]), shape=(-1, 6, 2)),
    op("_contrib_index_array", x(2, 3)),
    op("_contrib_index_array", x(2, 1, 3), axes=(-1, 0, 0)),
]
