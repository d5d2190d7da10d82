from .table import op, unknown, w, x

NEAREST = {"sample_type": "nearest"}
BILINEAR = {"sample_type": "bilinear", "num_filter": 2}
RESIZE = "_contrib_BilinearResize2D"
IMAGE = x(1, 2, 4, 5)

CASES = [
    op("UpSampling", x(2, 3, 2, 3), scale=2, **NEAREST),
    op("UpSampling", x(1, 1, 2, 2, dtype="float16"), scale=3, num_filter=7, workspace=512, **NEAREST),
    op("UpSampling", x(1, 2, 2, 2), x(1, 1, 4, 4), x(1, 3, 1, 1), scale=2, **NEAREST),
    op("UpSampling", x(1, 2, 2, 2), x(1, 2, 4, 4), scale=2, multi_input_mode="sum", **NEAREST),
    op("UpSampling", x(1, 2, 3, 2), w(2, 1, 4, 4), scale=2, num_args=1, **BILINEAR),
    op("UpSampling", x(2, 2, 2, 2), w(2, 1, 5, 5), scale=3, **BILINEAR),
    op("elemwise_add", op("UpSampling", x(1, 2, 2, 3).inferred(), scale=2, **NEAREST), x(1, 2, 4, 6)),
    op("UpSampling", x(1, 1, 2, 2), x(1, 1, 3, 3), scale=2, **NEAREST).fails("does not divide 4"),
    *(
        op(RESIZE, IMAGE, height=height, width=width, align_corners=corners)
        for height, width in [(7, 9), (2, 3), (1, 5), (4, 1)]
        for corners in (True, False)
    ),
    op(RESIZE, x(2, 1, 10, 4), scale_height=0.7, scale_width=1.5),
    op(RESIZE, IMAGE, scale_height=2, scale_width=2, mode="odd_scale"),
    *(op(RESIZE, IMAGE, mode=f"to_{parity}_{way}") for parity in ("even", "odd") for way in ("up", "down")),
    op(RESIZE, IMAGE, x(1, 1, 3, 7), mode="like"),
    op(RESIZE, x(1, 1, 3, 3, dtype="float16"), height=5, width=4, scale_height=None, scale_width=None),
    op(RESIZE, x(1, 1, 3, 3, dtype="float64"), height=5, width=9),
    op(RESIZE, unknown(), height=5, width=4).infers((None, None, 5, 4)),
    op(RESIZE, IMAGE, scale_height=2).fails("scale_width"),
    op(RESIZE, IMAGE, scale_height=0.1, scale_width=1).fails("leaves nothing"),
    op("Crop", IMAGE, h_w=(2, 3), offset=(1, 2)),
    op("Crop", IMAGE, h_w=(1, 2), center_crop=True),
    op("Crop", IMAGE, x(3, 1, 3, 2), offset=(1, 1)),
    op("Crop", IMAGE, x(1, 2, 2, 2), center_crop=True, h_w=(0, 0)),
    op("Crop", IMAGE, h_w=(2, 3), offset=(3, 0)).fails("offset 3 exceeds"),
    op("Crop", IMAGE).fails("h_w"),
    op("UpSampling", x(0, 2, 0, 3), scale=2, **NEAREST).empty(0, 2, 0, 6),
    op("UpSampling", x(1, 2, 0, 3), w(2, 1, 4, 4), scale=2, **BILINEAR).numpy().fails("empty"),
    op(RESIZE, x(0, 2, 3, 3), height=2, width=2).empty(0, 2, 2, 2),
    op(RESIZE, x(1, 2, 0, 3), height=2, width=2).numpy().fails("empty"),
]
