import numpy as np

from .reshape import then_known
from .table import op, x

CASES = [
    op("broadcast_axis", x(1, 2, 1), axis=(0, 2), size=(2, 3)),
    op("broadcast_axes", x(2, 1, dtype="int32"), axis=1, size=4),
    op("broadcast_axis", x(2, 3), axis=1, size=4).fails("3"),
    then_known(op("broadcast_axis", x(2, 1).inferred(), axis=1, size=3), 2, 3),
    op("broadcast_to", x(1, 3, 1), shape=(2, 0, 2)),
    op("broadcast_to", x(2, 1, dtype="float16"), shape=(2, 3)),
    op("broadcast_to", x(2, 3), shape=(4, 3)).fails("2", "4"),
    op("broadcast_to", x(None, None), shape=(1, 5)).infers((1, 5), inputs=[(1, None)]),
    op("broadcast_like", x(1, 3), x(2, 3)),
    op("broadcast_like", x(1, 3, 1), x(4, 2), lhs_axes=(0, -1), rhs_axes=(1, 0)),
    op("broadcast_like", x(2, 3), x(4, 3)).fails("2", "4"),
    *(op("repeat", x(2, 3), repeats=2, axis=axis) for axis in (None, 0, -1)),
    op("repeat", x(2, 1, dtype="int64"), repeats=3, axis=1),
    op("repeat", x(2, 3), repeats=1),
    op("repeat", x(2, 3), repeats=0).numpy(),
    then_known(op("repeat", x(2, 2).inferred(), repeats=3, axis=1), 2, 6),
    *(op("tile", x(2, 3), reps=reps) for reps in [(2, 2), (3,), (2, 1, 2)]),
    op("tile", x(1, 3, 1, dtype="uint8"), reps=(2, 2, 3)),
    op("tile", x(2, 3), reps=(0, 2)).numpy().oracle(lambda a: np.tile(a, (0, 2))),
    op("tile", x(), reps=(3,)).numpy(),
    then_known(op("tile", x(2, 2).inferred(), reps=(3,)), 2, 6),
    op("broadcast_like", x(2, 1), x(2, 4), lhs_axes=(1, -1), rhs_axes=(1, 1)),
]
