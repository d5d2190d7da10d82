import numpy as np

from .reshape import then_known
from .table import op, unknown, x

CASES = [
    *(op("transpose", x(2, 3, 4), axes=axes) for axes in [(), (1, 2, 0), (0, 1, 2)]),
    op("transpose", x(2, 1, 3, 2, 2, dtype="int8"), axes=(4, 0, 3, 1, 2)),
    op("transpose", x(2, 3), axes=(-1, 0)).oracle(np.transpose),
    op("transpose", x(2, 0, 3)).numpy(),
    op("transpose", x(2, 3), axes=(0, 0)).fails("twice"),
    op("transpose", x(2, 3), axes=(0, 1, 2)).fails("(2, 3)"),
    op("transpose", unknown(), axes=(1, 0)).infers((None, None)),
    then_known(op("transpose", x(2, 3, 4).inferred(), axes=(2, 0, 1)), 4, 2, 3),
    *(op("SwapAxis", x(2, 3, 4), dim1=dim1, dim2=dim2) for dim1, dim2 in [(0, 2), (-1, 1), (1, 1)]),
    then_known(op("swapaxes", x(2, 3).inferred(), dim2=1), 3, 2),
    op("SwapAxis", x(2, 3), dim2=2).fails("axis 2"),
    *(op("reverse", x(2, 3, 4), axis=axis) for axis in (1, (0, 2))),
    op("flip", x(2, 3, dtype="int32"), axis=-1).oracle(lambda a: a[:, ::-1]),
    op("depth_to_space", x(2, 8, 2, 3), block_size=2),
    op("space_to_depth", x(2, 2, 3, 6), block_size=3),
    op("depth_to_space", x(1, 6, 2, 2), block_size=2).fails("6", "4"),
    then_known(op("depth_to_space", x(1, 4, 1, 2).inferred(), block_size=2), 1, 1, 2, 4),
    *(op("diag", x(3), k=k) for k in (0, 2, -1)),
    *(op("diag", x(3, 5), k=k) for k in (0, 3, -1)),
    op("diag", x(2, 3, 4, dtype="int32"), k=1, axis1=2, axis2=0),
    op("diag", x(2, 3, 2, 4), axis1=1, axis2=-1),
    op("diag", x(2, 3), k=5).numpy().oracle(lambda a: np.diag(a, 5)),
]
