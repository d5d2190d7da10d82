from .table import given, op, x

AFFINE = {"transform_type": "affine", "target_shape": (3, 4)}

CASES = [
    op("BilinearSampler", x(2, 2, 4, 5), x(2, 2, 3, 3, low=-1.4, high=1.4), cudnn_off=True),
    op("BilinearSampler", x(1, 1, 3, 3, dtype="float64"), x(1, 2, 2, 4, low=-1, high=1, dtype="float64")),
    op(
        "BilinearSampler",
        given([[[[float("inf"), 1], [2, float("nan")]]]]),
        given([[[[-4, 4, 2]], [[-4, 4, -4]]]]),
    ),
    op("BilinearSampler", x(1, 1, 3, 3), x(1, 3, 2, 2)).fails("3", "2"),
    op("BilinearSampler", x(None, 3, 8, 8), x(2, None, 4, 5)).infers(
        (2, 3, 4, 5), inputs=[(2, 3, 8, 8), (2, 2, 4, 5)]
    ),
    op("GridGenerator", x(2, 6), **AFFINE),
    op("GridGenerator", x(2, 2, 3, 4), transform_type="warp"),
    op("GridGenerator", x(2, 6), transform_type="affine").fails("target_shape"),
    op(
        "SpatialTransformer",
        x(2, 2, 4, 5),
        x(2, 6, low=-0.8, high=0.8).inferred(),
        sampler_type="bilinear",
        **AFFINE,
    ),
]
