from .table import raw, w, x

CASES = [
    raw("ConcatV2", values=[x(2, 3), x(2, 0), w(2, 2)], axis=-1),
    raw("ConcatV2", values=[x(2, dtype="string"), w(3, dtype="string")], axis=0),
    raw("ConcatV2", values=[x(2, 3), x(3, 3)], axis=1).fails("ConcatV2"),
    *(raw("Pack", values=[x(2, 3), x(2, 3)], axis=axis) for axis in [0, 1, -1]),
    raw("Pack", values=[x(dtype="string")]),
    *(raw("Unpack", value=x(3, 2, 3), num=3, axis=axis) for axis in [0, -1]),
    raw("Unpack", value=x(3, 2), num=2).fails("Unpack"),
    raw("Split", axis=-1, value=x(2, 6), num_split=3),
    raw("Split", axis=1, value=x(2, 7), num_split=3).fails("multiple"),
    raw("SplitV", value=x(2, 6), size_splits=[1, -1, 0, 2], axis=1, num_split=4),
    raw("SplitV", value=x(26), size_splits=[1] * 26, axis=0, num_split=26),
    raw("SplitV", value=x(6), size_splits=[1, 2], axis=0, num_split=2).fails("SplitV"),
    raw("Pad", input=x(2, 3), paddings=[[1, 0], [2, 3]]),
    raw("Pad", input=x(2, dtype="string"), paddings=[[1, 1]]),
    raw("PadV2", input=x(2, 3), paddings=[[1, 0], [2, 3]], constant_values=1.5),
    raw("PadV2", input=x(2, 3, dtype="int64"), paddings=[[1, 0], [0, 1]], constant_values=x(dtype="int64")),
    *(
        raw("MirrorPad", input=x(3, 4), paddings=[[1, 2], [3, 0]], mode=mode)
        for mode in ["REFLECT", "SYMMETRIC"]
    ),
    raw("MirrorPad", input=x(3), paddings=[[3, 0]], mode="REFLECT").fails("padded"),
]
