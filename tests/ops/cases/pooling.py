import numpy as np

from .table import given, op, unknown, x

SQUARE = given(np.arange(1, 26).reshape(1, 1, 5, 5))
KINDS = [
    {"pool_type": "max"},
    {"pool_type": "avg"},
    {"pool_type": "avg", "count_include_pad": False},
    {"pool_type": "sum"},
    {"pool_type": "lp", "p_value": 2},
]
FULL = {"pooling_convention": "full"}
WINDOWS = [
    ((2, 2, 5, 6), {"kernel": (2, 3)}),
    ((1, 3, 7, 6), {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)}),
    ((1, 2, 6, 7), {"kernel": (3, 2), "stride": (2, 2), **FULL}),
    ((1, 2, 6, 7), {"kernel": (3, 4), "stride": (2, 3), "pad": (1, 1), **FULL}),
    ((2, 2, 8), {"kernel": (3,), "stride": (2,), "pad": (1,), **FULL}),
    ((1, 2, 3, 4, 5), {"kernel": (2, 3, 2), "stride": (1, 2, 2), "pad": (0, 1, 1)}),
    ((2, 5, 4, 3), {"kernel": (3, 2), "stride": (2, 1), "pad": (1, 0), "layout": "NHWC"}),
    ((2, 3, 4, 5), {"kernel": (2, 2), "pad": (1, 1), "global_pool": True}),
]
V1 = [
    {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1)},
    {"kernel": (3, 2), "stride": (2, 2), **FULL},
    {"kernel": (3, 3), "stride": (2, 2), "pad": (1, 1), **FULL},
    {"kernel": (1, 1), "global_pool": True},
]
ADAPTIVE = "_contrib_AdaptiveAvgPooling2D"

CASES = [
    *(op("Pooling", x(*shape), **window, **kind) for kind in KINDS for shape, window in WINDOWS),
    op("Pooling", SQUARE, kernel=(5, 5), pad=(2, 2), pool_type="avg"),
    op("Pooling", SQUARE, kernel=(5, 5), pad=(2, 2), pool_type="avg", count_include_pad=False),
    op("Pooling", x(1, 17, 5, 5, high=-1), kernel=(3, 3), pad=(1, 1), stride=(2, 2)),
    op("Pooling", x(1, 2, 4, 4), kernel=(2, 2), pool_type="lp", p_value=1),
    op("Pooling", x(1, 2, 4, 4), kernel=(2, 2), pool_type="lp", p_value=3),
    op(
        "Pooling",
        x(1, 2, 7, dtype="float64"),
        kernel=(3,),
        stride=(2,),
        pad=(0, 0, 0),
        pooling_convention="same",
    ),
    op("Pooling", x(1, 7, 2), kernel=(2,), stride=(3,), layout="NWC"),
    op("Pooling", x(1, 3, 3, 4, 2), kernel=(2, 2, 2), layout="NDHWC", pool_type="avg"),
    op("Pooling", x(2, 3, 4, 2), global_pool=True, layout="NHWC", pool_type="avg"),
    op("Pooling", x(2, 3, 4), global_pool=True),
    op("Pooling", x(1, 2, 2, 3, 2), global_pool=True, pool_type="avg"),
    op("Pooling", x(1, 2, 4, 4, dtype="float16"), kernel=(2, 2), pool_type="avg"),
    op("Pooling", x(1, 2, 4, 4, dtype="float64"), kernel=(3, 3), stride=(2, 2), **FULL),
    op("_npx_pooling", x(1, 2, 4, 4), kernel=(2, 2), stride=(2, 2)).numpy(),
    # The last window of these lies wholly past the input.
    *(
        op("Pooling", x(1, 2, 5, 6, dtype="float64"), kernel=(1, 2), stride=(3, 3), **FULL, **kind)
        for kind in KINDS
    ),
    op("Pooling", x(1, 2, 5, 5), kernel=(2, 2), stride=(2, 2), pad=(1, 1), pool_type="avg", **FULL),
    op("elemwise_add", op("Pooling", x(1, 2, 5, 4).inferred(), kernel=(3, 2), pad=(1, 0)), x(1, 2, 5, 3)),
    op("Pooling", unknown(), kernel=(2, 2)).infers((None,) * 4),
    op("Pooling", x(1, 2, 2, 5), kernel=(3, 3)).fails("kernel spans 3"),
    op("Pooling", x(1, 2, 5, 5)).fails("spatial axes"),
    op("Pooling", x(4, 5), global_pool=True).fails("spatial axes"),
    op("Pooling", x(1, 2, 5, 5), kernel=(2, 2), stride=(0, 1)).fails("positive"),
    op("Pooling", x(1, 2, 5, 5), kernel=(2, 2), pool_type="lp").fails("p_value"),
    op("Pooling", x(1, 2, 5, 5), kernel=(2, 2), pooling_convention="same").fails("one spatial axis"),
    op("elemwise_add", op("Pooling", x(1, 1, 6, 6), kernel=(3, 3), stride=(2, 2)), x(1, 1, 3, 3)).fails(
        "--pooling-rounds-up"
    ),
    *(
        op("Pooling_v1", x(1, 2, 6, 7, high=0.5), pool_type=kind, **window)
        for kind in ("max", "avg", "sum")
        for window in V1
    ),
    op(ADAPTIVE, x(2, 3, 4, 5)),
    op(ADAPTIVE, x(1, 2, 6, 4), output_size=2),
    op(ADAPTIVE, x(2, 2, 7, 5), output_size=(3, 2)),
    op(ADAPTIVE, x(1, 2, 2, 3), output_size=(5, 3)),
    op(ADAPTIVE, x(1, 2, 5, 5, dtype="float16"), output_size=3),
    op("Pooling", x(0, 2, 4, 4), kernel=(2, 2)).empty(0, 2, 3, 3),
    op("Pooling", x(1, 2, 0, 4), global_pool=True).numpy().fails("empty"),
    op(ADAPTIVE, x(0, 2, 5, 5), output_size=2).empty(0, 2, 2, 2),
    op(ADAPTIVE, x(1, 2, 0, 5)).numpy().fails("empty"),
    op(
        ADAPTIVE, given([[[[np.nan, 1, 2, 3, 4], [5, 6, 7, 8, 9], [1, 2, 3, 4, np.inf]]]]), output_size=(2, 3)
    ),
    *(
        op("Pooling", given([[[[3e38, 2e38, 3e38]]]]), pool_type="avg", **window).oracle(
            lambda _, mean=mean: np.float32([[[mean]]])
        )
        for window, mean in [({"kernel": (1, 2)}, [2.5e38, 2.5e38]), ({"global_pool": True}, [8e38 / 3])]
    ),
    op("Pooling", given([[[3e30, 4e30]]]), kernel=(2,), pool_type="lp", p_value=2).oracle(
        lambda _: np.float32([[[5e30]]])
    ),
]
