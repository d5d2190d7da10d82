import numpy as np

from .table import given, group, op, unknown, w, x

COMPARISONS = ["equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal"]
LOGIC = ["logical_and", "logical_or", "logical_xor"]
SHARED = ["mod", "hypot", "maximum", "minimum", *COMPARISONS, *LOGIC]
ALIKE = [f"elemwise_{name}" for name in ("add", "sub", "mul", "div")] + [f"_{name}" for name in SHARED]
BROADCAST = [f"broadcast_{name}" for name in ("add", "sub", "mul", "div", *SHARED)]
SCALAR = [f"_{name}_scalar" for name in ("plus", "minus", "rminus", "mul", "div", "rdiv", "rmod", *SHARED)]
LEFT, RIGHT = [[-3.5, 0, 2, 7], [1, -2, 0, 2]], [[2, 1.5, 2, -3], [-0.25, -2, -1, 5]]
OTHER_DTYPES = ("float16", "float64", "int8", "int32", "int64", "uint8")


def each(names, *inputs, **attrs):
    return group(*(op(name, *inputs, **attrs) for name in names))


def positive(*shape, dtype="float32"):
    return x(*shape, dtype=dtype, low=1, high=4)


CASES = [
    *(op(name, given(LEFT), given(RIGHT)) for name in ALIKE),
    *(op(name, given(LEFT), given(RIGHT[0])) for name in BROADCAST),
    *(op(name, given(RIGHT), scalar=2) for name in SCALAR),
    op("_power", positive(2, 3), x(2, 3)),
    op("broadcast_power", positive(2, 1), x(1, 3)),
    *(op("_power_scalar", x(6), scalar=scalar) for scalar in (2, 3.0, 0.5, -1, 0)),
    op("_rpower_scalar", x(6), scalar=2.5),
    *(each(BROADCAST, x(2, 1, 3, dtype=d), positive(2, 1, dtype=d)) for d in OTHER_DTYPES),
    *(each(SCALAR, positive(5, dtype=d), scalar=3) for d in OTHER_DTYPES),
    each(ALIKE, x(5, dtype="int32"), positive(5, dtype="int32")),
    op("broadcast_power", x(6, dtype="int32"), positive(6, dtype="int32")),
    each(["_plus_scalar", "_div_scalar", "_greater_scalar"], x(5, dtype="int32"), scalar=2.5, is_int=False),
    op("_mul_scalar", x(5, dtype="int32"), scalar=2.5),
    *(op("_plus_scalar", x(5, dtype="bool"), scalar=2, is_int=is_int) for is_int in (True, False)),
    each([f"_{name}" for name in LOGIC], given([0, 0, 1, -2]), given([0, 3, 0, 0.5])),
    *(
        op("_mod", given([5, -5, 5, -5, 5, 0], d), given([3, 3, -3, -3, 0, 2], d))
        for d in ("float32", "int32")
    ),
    each(["_maximum", "_minimum", "_equal", "_not_equal", "_lesser"], given([np.nan, 1]), given([2, np.nan])),
    op("elemwise_div", given([1, -1, 0]), given([0, 0, 0])),
    op("elemwise_add", given([2**53 + 1], "int64"), given([2**53 + 2], "int64")),
    op("_mul_scalar", x(4), scalar="-1e+18"),
    op("broadcast_mul", x(2, 3, 4, 5), w(1, 3, 1, 1)),
    op("broadcast_add", x(), x(2, 3)).numpy(),
    op("broadcast_add", x(0, 1), x(1, 3)).numpy(),
    op("_plus_scalar", x(), scalar=1).numpy(),
    op("broadcast_add", x(2, 3), x(4, 3)).fails("(2, 3)", "(4, 3)"),
    op("elemwise_add", x(2, 3), x(2, 1)).fails("3", "1"),
    op("elemwise_add", x(2), x(2, dtype="int32")).fails("float32", "int32"),
    op("_Plus", x(2, 3), x(2, 3).inferred()).written_by(700),
    op("_mul", x(None, 3), x(2, None)).infers((2, 3), inputs=[(2, 3), (2, 3)]),
    op("_sub", op("_plus_scalar", unknown(), scalar=1), x(2, dtype="float16")).infers(
        x(2, dtype="float16"), inputs=[x(2, dtype="float16")]
    ),
    op("add_n", x(2, 3)),
    op("add_n", *(x(2, 3) for _ in range(20))),
    op("add_n", x(4, dtype="int32").inferred(), x(4, dtype="int32"), x(4, dtype="int32").inferred()),
    op("ElementWiseSum", x(2, 3), x(2, 3), x(2, 3)).written_by(700),
]
