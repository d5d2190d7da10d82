import numpy as np

from .table import given, graph, raw, tf, x

AXES = [{"axis": 1}, {"axis": [0, -1], "keep_dims": True}, {"axis": [0, 1, 2]}, {"axis": []}]

CASES = [
    *(raw(name, input=x(2, 3, 4), **axes) for name in ["Sum", "Mean", "Prod", "Max", "Min"] for axes in AXES),
    *(raw(name, input=x(2, 0), axis=1) for name in ["Sum", "Mean", "Prod", "Max", "Min"]),
    *(raw(name, input=x(4, 3, dtype="int32"), axis=1) for name in ["Sum", "Mean", "Prod", "Max"]),
    *(
        raw(name, input=x(*shape, dtype="bool"), axis=1)
        for name in ["All", "Any"]
        for shape in [(9, 2), (2, 0)]
    ),
    graph(tf.reduce_mean, x(2, 3)),
    raw("ArgMax", input=x(3, 4), dimension=-1),
    raw("ArgMin", input=given([[2, 1], [2, 0], [3, 0]]), dimension=0, output_type="int32"),
    *(
        raw("Cumsum", x=x(3, 4), axis=-1, exclusive=e, reverse=r)
        for e in [False, True]
        for r in [False, True]
    ),
    *(raw(name, logits=x(*shape)) for name in ["Softmax", "LogSoftmax"] for shape in [(5,), (2, 3, 4)]),
    raw("TopKV2", input=x(2, 3, 7), k=3),
    raw("TopKV2", input=given([1, 3, 3, 0, 3], "int32"), k=4, index_type="int64"),
    raw("TopKV2", input=x(2, 3), k=0),
    raw("TopKV2", input=x(2, 3), k=4).fails("k is 4"),
    graph(lambda a: tf.nn.moments(a, [1, 2]), x(2, 3, 4)),
    graph(lambda a: tf.math.l2_normalize(a, -1), x(2, 4)),
    *(
        raw(name, input=given([[1, np.nan, 3], [np.nan, 5, 2], [np.nan] * 3]), dimension=1)
        for name in ["ArgMax", "ArgMin"]
    ),
]
