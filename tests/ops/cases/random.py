"""Shapes, dtypes and the draws that leave no choice. test_random.c looks at the distributions."""

from .table import given, op, x

CASES = [
    *(op(name, shape=(2, 3)).types_only() for name in ("_random_uniform", "_random_normal")),
    op("uniform", low=2.5, high=2.5, shape=(4,), dtype="float64", ctx=""),
    op("normal", loc=-3, scale=1e-20, shape=(4,), dtype="float16"),
    op("elemwise_add", x(2, 3), op("_random_uniform", shape=(0, 3))).types_only(),
    op("_random_uniform", shape=(2,), dtype="int32").fails("int32"),
    op("_random_uniform_like", x(2, 3), low=4, high=4),
    op("_random_normal_like", x(2, 3, dtype="float64"), loc=1.5, scale=1e-20),
    op("_sample_uniform", given([1, 2]), given([1, 2]), shape=(3, 2)),
    op("_sample_uniform", given([[1, 2]], "int32"), given([[1, 2]], "int32")),
    op("_sample_normal", given([1, -2]), given([0, 0]), shape=3, dtype="float64"),
    op("_sample_multinomial", given([0, 0, 1, 0])),
    op("_sample_multinomial", given([0, 1]), shape=(2, 2), dtype="float32"),
    op("_sample_multinomial", given([[0, 0, 1], [1, 0, 0]]), get_prob=True),
    op("_sample_multinomial", x(2, 1, 3, low=0.34, high=0.4), shape=(4,), get_prob=True).types_only(),
]
