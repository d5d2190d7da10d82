import numpy as np

from .table import given, op, unknown, x

ON = {"use_sequence_length": True}
STEPS = given([[1, 2], [3, 4], [5, 6]])
HALF = x(3, 2, dtype="float16")
NAMES = ("SequenceLast", "SequenceMask", "SequenceReverse")


def lengths(*values, dtype="int32"):
    return given(values, dtype)


CASES = [
    *(op(name, x(4, 2, 3)) for name in NAMES),
    *(op(name, STEPS, lengths(1, 3), **ON) for name in NAMES),
    *(
        op(name, x(4, 3, 2, 2, dtype=dtype), lengths(2, 4, 1, dtype=length_dtype), **ON)
        for name in NAMES
        for dtype, length_dtype in [
            ("float32", "float32"),
            ("float16", "int64"),
            ("int32", "float64"),
            ("float64", "uint8"),
        ]
    ),
    op("SequenceLast", x(2, 4, 3), axis=1),
    op("SequenceLast", x(2, 4, 3), lengths(3.9, 1, dtype="float32"), axis=1, **ON),
    op("SequenceMask", STEPS, lengths(1, 3), value=-1, **ON),
    op("SequenceMask", x(2, 4, 3), lengths(0, 3), axis=1, value=-1e18, **ON),
    op("SequenceMask", STEPS, lengths(0, 0), value=-1, **ON),
    op("_npx_sequence_mask", x(2, 3), lengths(2, 1), axis=1, value=-np.inf, **ON).numpy(),
    op("SequenceReverse", STEPS, lengths(0, 0), **ON).oracle(lambda data, _: data),
    op("SequenceReverse", x(0, 1, 1)).numpy().oracle(lambda data: data),
    op("SequenceReverse", x(0, 1, 1), lengths(0), **ON).numpy().oracle(lambda data, _: data),
    op("SequenceLast", STEPS, lengths(0, 0), **ON).fails("n2", "from 1 to 3"),
    *(op(name, STEPS, lengths(1, 4), **ON).fails("n2", "sequence length") for name in NAMES),
    op("SequenceMask", STEPS, lengths(-1, 2), **ON).fails("from 0 to 3"),
    op("SequenceMask", STEPS, lengths(1, 2, 3), **ON).fails("SequenceMask", "2", "3"),
    op("SequenceLast", x(0, 2)).numpy().fails("empty"),
    op("SequenceReverse", x(2, 2, 2), axis=1).fails("axis"),
    op("elemwise_add", op("SequenceMask", unknown(), unknown(), **ON), HALF).infers(
        HALF, inputs=[HALF, x(2, dtype="float16")]
    ),
    op("elemwise_add", op("SequenceLast", unknown(), axis=1), x(2, 3)).infers((2, 3), inputs=[(2, None, 3)]),
    op("SequenceMask", x(5, None, 3), x(7, dtype="int32"), **ON).infers(x(5, 7, 3)),
]
