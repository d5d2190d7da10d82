import numpy as np

from .table import given, graph, raw, tf, w, x

SPECIAL = given([np.nan, np.inf, -np.inf, 0, -1.5, 0.5, 2.5])
TRUNCATED = [0, 1 - 2**-30, 1.9999, -2.0019, 0.1, 65519, 65530, 65536, 1e-6, np.inf, np.nan]
ANY = "Abs Asinh Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Neg Rint Round Sigmoid Sign Sin Sinh Square Tanh"
POSITIVE = "Inv Lgamma Log Log1p Reciprocal Rsqrt Sqrt"
BELOW_ONE = "Acos Asin Atanh Erfinv Tan"
ACTIVATIONS = "Elu LeakyRelu Relu Relu6 Selu Softplus Softsign"
ARITHMETIC = "Add AddV2 Sub Mul Maximum Minimum SquaredDifference"
DIVISIONS = "Div FloorDiv FloorMod TruncateDiv TruncateMod Mod"
COMPARISONS = "Equal NotEqual Less LessEqual Greater GreaterEqual"


def flags(*shape):
    return x(*shape, dtype="bool")


def ints(*shape):
    return x(*shape, dtype="int32")


CASES = [
    *(raw(name, x=x(2, 5)) for name in ANY.split()),
    *(raw(name, x=x(2, 5, low=0.1, high=9)) for name in POSITIVE.split()),
    *(raw(name, x=x(2, 5, low=-0.9, high=0.9)) for name in BELOW_ONE.split()),
    raw("Acosh", x=x(5, low=1.1, high=9)),
    *(raw(name, features=x(3, 7, low=-9, high=9)) for name in ACTIVATIONS.split()),
    raw("LeakyRelu", features=x(9, dtype="float16"), alpha=1.5),
    *(raw(name, x=SPECIAL) for name in ["IsNan", "IsInf", "IsFinite", "Sign", "Round"]),
    *(raw(name, x=ints(9)) for name in ["Abs", "Neg", "Sign", "Square", "Invert"]),
    raw("Invert", x=x(5, dtype="uint8")),
    raw("LogicalNot", x=flags(6)),
    raw("CheckNumerics", tensor=x(4), message="m"),
    raw("CheckNumerics", tensor=SPECIAL, message="m").fails("NaN"),
    *(raw("Cast", x=x(7, low=-9, high=9), DstT=to) for to in ["int32", "bool", "float16", "float64"]),
    *(raw("Cast", x=x(7, dtype="int64", low=-300, high=300), DstT=to) for to in ["uint8", "float32"]),
    raw("Bucketize", input=given([[-1, 0, 0.1], [0.5, 7, np.nan]]), boundaries=[0, 0.1, 3]),
    raw("Bucketize", input=ints(9), boundaries=[-2, 0.5]),
    *(raw(name, x=x(2, 1, 3), y=x(4, 1)) for name in [*ARITHMETIC.split(), "RealDiv"]),
    *(raw(name, x=ints(2, 3), y=ints()) for name in [*ARITHMETIC.split(), *COMPARISONS.split()]),
    *(raw(name, x=x(9, 1, low=-9, high=9), y=given([2.5, -1.25])) for name in DIVISIONS.split()),
    *(raw(name, x=ints(12, 1), y=given([3, -2, 1], "int32")) for name in DIVISIONS.split()),
    *(raw(name, x=SPECIAL, y=given([[0], [2.5]])) for name in [*COMPARISONS.split(), "MulNoNan"]),
    raw("DivNoNan", x=x(3), y=given([[0], [2.5]])),
    raw("Atan2", y=x(7), x=x(7)),
    raw("Pow", x=x(6, low=0.1, high=3), y=x(6)),
    raw("Pow", x=ints(6), y=given(3, "int32")),
    *(raw("Pow", x=x(6), y=power) for power in [2.0, 3.0, [[4.0]]]),
    *(raw(name, x=flags(4, 1), y=flags(3)) for name in ["LogicalAnd", "LogicalOr"]),
    *(raw(f"Bitwise{name}", x=ints(4, 1), y=ints(3)) for name in ["And", "Or", "Xor"]),
    *(raw(name, x=x(9, dtype="string"), y=w(2, 1, dtype="string")) for name in ["Equal", "NotEqual"]),
    raw("AddV2", x=x(2, 3), y=x(4)).fails("AddV2"),
    raw("AddN", inputs=[x(2, 3), x(2, 3), w(2, 3)]),
    raw("ClipByValue", t=x(3, 4), clip_value_min=-0.5, clip_value_max=x(low=0, high=1)),
    *(raw("Select", condition=flags(*shape), x=x(3, 3), y=x(3, 3)) for shape in [(), (3,), (3, 3)]),
    raw("SelectV2", condition=flags(3), t=x(2, 1), e=x()),
    raw("SelectV2", condition=flags(5), t=x(5, dtype="string"), e="other"),
    *(graph(lambda a, by_tanh=by_tanh: tf.nn.gelu(a, by_tanh), x(3, 7)) for by_tanh in [False, True]),
    graph(tf.nn.silu, x(3, 7)),
    graph(lambda a: tf.math.log(tf.math.erfc(a)), given([3, 5, 9])),
    *(
        raw("Cast", x=given(TRUNCATED, source), DstT=to, Truncate=True).within(1e-12)
        for source, to in [("float32", "float16"), ("float64", "float16"), ("float64", "float32")]
    ),
    *(raw(name, x=ints(2), y=given([3, 0], "int32")).fails("divided by zero") for name in DIVISIONS.split()),
]
