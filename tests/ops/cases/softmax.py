import numpy as np

from .reference import in_float64, softmax
from .table import given, label, op, unknown, x

CUBE = x(2, 3, 4)
MASKED = {"use_length": True}

CASES = [
    *(
        op(name, data, **attrs)
        for name in ("softmax", "log_softmax", "softmin")
        for data, attrs in [
            (CUBE, {}),
            (CUBE, {"axis": 1, "temperature": 0.5}),
            (x(5), {"axis": 0, "temperature": None}),
            (x(2, 37, low=-200, high=200), {}),
            (x(2, 3, dtype="float64"), {"axis": -2}),
        ]
    ),
    op("softmax", given([[1, -np.inf, 2]])),
    op("softmax", x(2, 5), dtype="float64").within(1e-6),  # MXNet's terms are still float32
    op("softmax", x(2, 5), dtype="float16"),
    op("softmax", x(2, 9, dtype="float16")).oracle(in_float64(softmax)),
    op("_npx_softmax", x(0, 3)).numpy(),
    op("_npx_log_softmax", x(2, 3)).numpy(),
    op("softmax", CUBE, given([[4, 1, 0], [2, 3, 4]], "int32"), **MASKED),
    op("softmax", CUBE, x(2, 4, dtype="int64", low=1, high=3), axis=1, temperature=2, **MASKED),
    op("softmax", x(5), given([3], "int32"), **MASKED),
    op("softmax", CUBE, unknown(), **MASKED).infers(CUBE, inputs=[CUBE, x(2, 3, dtype="int32")]),
    op("softmax", CUBE, axis=3).fails("axis"),
    op("softmax", x(3, dtype="int32")).fails("int32"),
    op("SoftmaxActivation", x(2, 5)),
    op("SoftmaxActivation", CUBE),
    op("SoftmaxActivation", x(2, 3, 2, 2), mode="channel"),
    op("SoftmaxOutput", x(2, 5), label(2)),
    op(
        "SoftmaxOutput",
        CUBE,
        label(2, 3),
        normalization="batch",
        use_ignore=True,
        ignore_label=0,
        grad_scale=2,
    ),
    op("SoftmaxOutput", x(2, 3, 2, 2), label(2, 2, 2), multi_output=True),
    op("SoftmaxOutput", CUBE, label(2, 3), preserve_shape=True, smooth_alpha=0.1, out_grad=False),
    # MXNet's oneDNN build takes only the last axis here, which makes every value 1.
    op("SoftmaxOutput", x(2, 3, 2, 1), label(2, 3, 2)).oracle(
        lambda data, *_: softmax(data.reshape(2, -1)).reshape(data.shape)
    ),
    op("Softmax", x(2, 5, dtype="float64"), label(2, dtype="float64")),
    op("WarpCTC", x(6, 4), label(4), label_length=2, input_length=3).oracle(softmax),
    op("softmax", x(3, 0)).empty(3, 0),
    op("SoftmaxOutput", x(0, 3), label(0)).empty(0, 3),
    op("softmax", x()).numpy().fails("axis"),
    op("softmax", given([[3e38, 2e38], [1e6, 1e6 + 0.25]]), temperature=0.3),
    op("softmax", given([[1e6, 1e6 + 0.25, 3e38]]), given([2], "int32"), temperature=0.3, **MASKED),
    op("log", op("softmax", given([0, -90]))).oracle(lambda data: data),
    *(
        op("softmax", x(2, 3), given([n, 3], "int32"), **MASKED).fails("length", "from 0 to 3")
        for n in (-1, 4)
    ),
]
