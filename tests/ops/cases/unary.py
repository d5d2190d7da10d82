import numpy as np

from .table import given, group, op, unknown, x

ROUNDING = ["ceil", "fix", "floor", "rint", "round", "trunc"]
EXACT = [*ROUNDING, "abs", "logical_not", "negative", "relu", "sign", "square"]
SMOOTH = ["arcsinh", "arctan", "cbrt", "cos", "cosh", "erf", "exp", "expm1", "sigmoid", "sin", "sinh", "tanh"]
ANYWHERE = [*EXACT, *SMOOTH, "degrees", "radians", "hard_sigmoid", "softsign"]
POSITIVE = ["gamma", "gammaln", "log", "log10", "log1p", "log2", "rcbrt", "reciprocal", "rsqrt", "sqrt"]
BELOW_ONE = ["arccos", "arcsin", "arctanh", "erfinv", "tan"]
DOMAINS = [(ANYWHERE, -3, 3), (POSITIVE, 0.2, 5), (BELOW_ONE, -0.9, 0.9), (["arccosh"], 1.1, 9)]
TIES = [-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.5, 0.49999997, 8388609]
SPECIAL = [np.nan, np.inf, -np.inf, 0, -1, 100, -100]


def each(names, data):
    return group(*(op(name, data) for name in names))


CASES = [
    *(op(name, x(2, 5, low=low, high=high)) for names, low, high in DOMAINS for name in names),
    *(
        each(set_, x(7, dtype=dtype, low=low, high=high))
        for dtype in ("float16", "float64")
        for names, low, high in DOMAINS
        if (set_ := [name for name in names if name not in ("degrees", "radians", "erfinv")])
    ),
    each(["degrees", "radians"], x(7, dtype="float16")),
    # MXNet's pi is a float32, and its erfinv stops after two Newton steps.
    each(["degrees", "radians"], x(7, dtype="float64")).oracle(lambda a: (np.degrees(a), np.radians(a))),
    op("erf", op("erfinv", x(7, dtype="float64", low=-0.99, high=0.99))).oracle(lambda a: a),
    *(each(EXACT, x(9, dtype=d)) for d in ("int8", "int32", "int64", "uint8")),
    each(["sqrt", "exp", "log1p", "cbrt"], given([0, 1, 2, 5, 15], "int32")),
    each([*ROUNDING, "_contrib_round_ste", "_contrib_sign_ste"], given(TIES)),
    each(
        ["relu", "sigmoid", "tanh", "abs", "sign", "exp", "sqrt", "log", "reciprocal", "logical_not"],
        given(SPECIAL),
    ),
    each(["gamma", "gammaln", "cbrt", "rcbrt"], given([-2.5, -0.3, -7.9, 12.5])),
    op("relu", x()).numpy(),
    op("exp", x(2, 0, 3)).numpy(),
    op("hard_sigmoid", x(9), alpha=0.7, beta=0.1),
    *(op("smooth_l1", x(12), scalar=scalar) for scalar in (1.0, 3.0, 0.6)),
    *(op("clip", x(9, dtype=d), a_min=-0.7, a_max=1.3) for d in ("float32", "float16", "float64", "int32")),
    op("clip", given(SPECIAL), a_min="-inf", a_max=6),
    op("clip", x(9), a_min=1, a_max=-1),
    op("clip", x(9, dtype="int8"), a_min=-3, a_max=1e9).oracle(lambda a: np.maximum(a, -3)),
    op("clip", x(3), a_min=0).fails("a_max"),
    *(
        group(
            *(
                op("Cast", data, dtype=to)
                for to in ["float16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool"]
            )
        )
        for data in (x(8, low=0, high=99), *(x(8, dtype=d) for d in ("float16", "int64", "uint8", "bool")))
    ),
    op("cast", given([-2.9, -0.5, 2.9]), dtype="int32"),
    op("Cast", given([2**53 + 1, -(2**40)], "int64"), dtype="float32"),
    op("Cast", x(3), dtype="complex64").fails("dtype"),
    *(op("amp_cast", x(4, dtype=d), dtype="float16") for d in ("float32", "int32")),
    # MXNet's oneDNN build refuses these dtypes at run time.
    op("amp_cast", x(4, dtype="float64"), dtype="float16").oracle(lambda a: a),
    *(
        op(
            "amp_multicast",
            x(2, dtype="float16"),
            x(3),
            x(2, dtype="int32"),
            num_outputs=3,
            cast_narrow=narrow,
        ).oracle(lambda a, b, c, common=common: (a.astype(common), b.astype(common), c))
        for narrow, common in [(False, "float32"), (True, "float16")]
    ),
    op("amp_multicast", x(2), x(3), num_outputs=2),
    op("elemwise_add", op("sqrt", unknown()), x(2, 3, dtype="float16")).infers(
        x(2, 3, dtype="float16"), inputs=[x(2, 3, dtype="float16")]
    ),
]
