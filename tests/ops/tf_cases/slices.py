from numpy import s_

from .table import graph, raw, tf, x

SUBSCRIPTS = [
    *(s_[1], s_[-1], s_[1:], s_[:, :-1], s_[::-1], s_[:, 3:0:-2], s_[-9:9, -9:9:3], s_[2:1], s_[..., 2]),
    *(s_[0, ..., None], s_[None, 1:, None, ..., ::-2], s_[1, -2, 4], s_[...], s_[:, None, -1]),
    *(s_[9::-1, :-9:-1], s_[..., None, 1, :]),
]

CASES = [
    *(graph(lambda a, subscript=subscript: a[subscript], x(3, 4, 5)) for subscript in SUBSCRIPTS),
    graph(lambda a: a[1:, 0], x(3, 2, dtype="string")),
    graph(lambda a: a[None], x()),
    graph(lambda a: a[:, : tf.shape(a)[0]], x(2, 5)),
    graph(lambda a: a[3], x(3, 2)).fails("index 3"),
    # An ellipsis wins over a new axis, and that over an index.
    raw(
        "StridedSlice",
        input=x(3, 4),
        begin=[1, 1, 1],
        end=[2, 2, 2],
        strides=[1, 1, 1],
        ellipsis_mask=1,
        new_axis_mask=3,
        shrink_axis_mask=7,
    ),
    raw(
        "StridedSlice",
        input=x(3, 4),
        begin=[2],
        end=[0],
        strides=[1],
        begin_mask=1,
        end_mask=1,
        shrink_axis_mask=1,
    ),
    raw("Slice", input=x(3, 4), begin=[1, 0], size=[2, 3]),
    raw("Slice", input=x(3, 4), begin=[3, 1], size=[0, -1]),
    raw("Slice", input=x(3, 4, dtype="string"), begin=[1, 1], size=[-1, 2]),
    raw("Slice", input=x(3, 4), begin=[1, 2], size=[2, 3]).fails("axis 1"),
]
