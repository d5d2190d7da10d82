import numpy as np

from .table import group, op, x

DTYPES = ["float16", "float32", "float64", "int8", "uint8", "int32", "int64"]

CASES = [
    op("_zeros", shape=(2, 3), ctx=""),
    op("_ones", shape=(2, 3), ctx="cpu(0)"),
    op("_full", shape=(3,), value=-2.5),
    group(*(op("_full", shape=(2,), value=7.5, dtype=d) for d in DTYPES)),
    op("_ones", shape=(2,), dtype="bool"),
    op("_zeros", shape=()).numpy(),
    op("_ones", shape=(2, 0)).numpy(),
    op("elemwise_add", x(1, 2, 4), op("_zeros", shape=(1, 0, 4))),
    op("elemwise_add", x(2, 3), op("_ones", shape=())),
    op("elemwise_add", x(2, 3, dtype="float16"), op("_zeros_without_dtype", shape=(0, 3), dtype=-1)),
    op("_zeros_without_dtype", shape=(2,)).oracle(lambda: np.zeros(2, "float32")),
    op("elemwise_add", x(2, 3), op("_zeros", shape=(0, 4))).fails("3", "4"),
    op("_zeros", shape=(2, 2**31), dtype="uint8").infers(x(2, 2**31, dtype="uint8")),
    *(op(name, x(2, 3, dtype=d)) for name in ("zeros_like", "ones_like") for d in ("float32", "int32")),
    op("_arange", start=4),
    op("_arange", start=1, stop=3.1, step=0.7, repeat=2),
    op("_arange", start=5, stop=-2, step=-3, dtype="int32"),
    op("_arange", start=0.5, stop=2, step=0.25, dtype="float64"),
    op("_arange", start=0.5, stop=2, step=0.25, dtype="float16").oracle(
        lambda: np.arange(0.5, 2, 0.25, "float16")
    ),
    op("elemwise_add", x(5), op("_arange", start=2, stop=None, infer_range=True)),
    op("_arange", start=0, stop=3, step=0).fails("step"),
    op("_arange", start=0, stop=5e9, dtype="int64").infers(x(5 * 10**9, dtype="int64")),
    *(op("_linspace", start=-1, stop=2, num=5, endpoint=endpoint) for endpoint in (True, False)),
    op("_linspace", start=3, stop=9, num=1),
    op("_linspace", start=0, stop=10, num=4, dtype="int32"),
    op("_eye", N=3),
    group(op("_eye", N=2, dtype=None), op("_arange", start=2, dtype=None)).oracle(
        lambda: (np.eye(2, dtype="float32"), np.arange(2, dtype="float32"))
    ),
    op("_eye", N=2, M=4, k=1, dtype="int32"),
    op("_eye", N=4, M=3, k=-2, dtype="float16"),
]
