from .table import given, graph, raw, tf, w, x


def below(size, *shape, dtype="int32"):
    return x(*shape, dtype=dtype, low=0, high=size - 1)


CASES = [
    raw("Gather", params=x(5, 2), indices=below(5, 3)),
    *(raw("GatherV2", params=x(3, 3, 3), indices=below(3, 2, 4), axis=axis) for axis in [0, 1, -1]),
    raw("GatherV2", params=w(9, 4), indices=below(9, dtype="int64"), axis=0),
    raw("GatherV2", params=w(4, dtype="string"), indices=below(4, 2, 3), axis=0),
    raw("GatherV2", params=x(4, 2), indices=below(4, 0), axis=0),
    *(
        raw("GatherV2", params=x(2, 3, 3, 2), indices=below(3, 2, 4), axis=axis, batch_dims=1)
        for axis in [1, 2]
    ),
    raw("GatherV2", params=x(2, 3, 4), indices=below(4, 2, 3, 2), axis=2, batch_dims=-1),
    *(
        raw("GatherV2", params=x(4, 2), indices=given([0, i], "int32"), axis=0).fails("out of range")
        for i in [4, -1]
    ),
    *(raw("GatherNd", params=x(3, 3, 2), indices=below(3, *shape)) for shape in [(2,), (4, 1), (2, 3, 2)]),
    raw("GatherNd", params=x(3, 3), indices=given([[0, -1]], "int32")).fails("out of range"),
    *(
        raw(
            "OneHot",
            indices=given([[0, 3, -1], [4, 1, 2]], "int32"),
            depth=4,
            on_value=x(),
            off_value=-1.0,
            axis=axis,
        )
        for axis in [-1, 0, 1]
    ),
    raw("OneHot", indices=below(3, dtype="uint8"), depth=3, on_value=True, off_value=False),
    *(
        raw("MatrixBandPart", input=x(2, 3, 4), num_lower=low, num_upper=high)
        for low, high in [(-1, 0), (1, 2)]
    ),
    raw("Where", condition=x(3, 4, dtype="bool")),
    raw("Where", condition=given([0, 0], "int32")),
    *(
        raw("DenseBincount", input=below(5, 3, 6), size=4, weights=x(0), binary_output=flag)
        for flag in [False, True]
    ),
    raw("DenseBincount", input=below(4, 9), size=4, weights=x(9)),
    graph(lambda a: tf.math.bincount(a, minlength=5, maxlength=5, axis=-1), below(4, 2, 6)),
]
