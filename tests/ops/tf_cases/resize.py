import numpy as np

from .table import given, graph, raw, tf, x

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]

CASES = [
    *(
        raw(name, images=x(1, 3, 5, 2), size=size, **mode)
        for name in ["ResizeBilinear", "ResizeNearestNeighbor"]
        for size in [[6, 15], [5, 3], [1, 1]]
        for mode in MODES
    ),
    raw("ResizeBilinear", images=x(2, 2, 2, 1, dtype="uint8"), size=[3, 3]),
    graph(lambda a: tf.image.resize(a, tf.shape(a)[1:3] * 2, "nearest"), x(1, 2, 3, 2)),
    raw("ResizeBilinear", images=given([[[[1], [2], [np.nan], [4]]]]), size=[1, 8]),
]
