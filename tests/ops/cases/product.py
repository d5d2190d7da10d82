import numpy as np

from .reshape import then_known
from .table import op, w, x

FLAGS = [(False, False), (True, False), (False, True), (True, True)]


def product(name, batch, first, second, *more, dtype="float32", **attrs):
    left, right = x(*batch, *((3, 2) if first else (2, 3)), dtype=dtype), (4, 3) if second else (3, 4)
    return op(
        name, left, x(*batch, *right, dtype=dtype), *more, transpose_a=first, transpose_b=second, **attrs
    )


CASES = [
    *(product("dot", (), *flags) for flags in FLAGS),
    op("dot", x(4), x(4)),
    op("dot", x(2, 4), x(4)),
    op("dot", x(4), w(4, 3), forward_stype=None),
    op("dot", x(2, 3, 4), x(4, 2, 2)),
    op("dot", x(4, 2, 3), x(2, 2, 4), transpose_a=True, transpose_b=True),
    product("dot", (), False, False, dtype="float64"),
    op("dot", x(2, 3, dtype="float16"), x(3, 2, dtype="float16")).oracle(np.dot),
    op("dot", x(2, 0), x(0, 3)).numpy().oracle(np.dot),
    op("dot", x(2, 3), x(4, 2)).fails("3", "4"),
    then_known(op("dot", x(2, 3), x(3, 4).inferred()), 2, 4),
    *(product("batch_dot", (2,), *flags) for flags in FLAGS),
    product("batch_dot", (2, 3), False, True, dtype="float64"),
    op("batch_dot", x(2, 2, 3), x(3, 3, 2)).fails("2", "3"),
    then_known(op("batch_dot", x(2, 2, 3).inferred(), x(2, 4, 3), transpose_b=True), 2, 2, 4),
    *(product("_linalg_gemm2", (), *flags, alpha=0.5) for flags in FLAGS),
    product("linalg_gemm2", (2, 2), False, True),
    op("_linalg_gemm2", x(2, 5, 3), x(3, 5, 4), axis=0),
    op("_linalg_gemm2", x(2, 3), x(3, 4), axis=1).fails("axis"),
    product("_linalg_gemm", (2,), True, False, x(2, 2, 4).inferred(), alpha=2, beta=-0.5),
    product("_linalg_gemm", (), False, False, x(2, 4, dtype="float64"), dtype="float64"),
    op("_linalg_gemm", x(3, 2, 2), x(3, 2, 4), x(2, 2, 4), axis=-3, transpose_a=True, beta=0),
]
