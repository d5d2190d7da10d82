import numpy as np

from .reshape import then_known
from .table import given, op, x


def pixels(*shape):
    return x(*shape, dtype="uint8", high=255)


CASES = [
    op("_image_to_tensor", pixels(2, 4, 3)),
    op("_image_to_tensor", x(2, 2, 3, 1)),
    op("_image_to_tensor", x(2, 3)).fails("rank"),
    then_known(op("_image_to_tensor", x(2, 4, 3).inferred()), 3, 2, 4),
    op("_image_normalize", x(3, 2, 2), mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    op("_image_normalize", x(2, 3, 2, 2, dtype="float64"), mean=0.3, std=(1, 2, 3)),
    op("_image_normalize", x(1, 2, 2), mean=(1, 2, 3), std=1).fails("1", "3"),
    op("_image_crop", pixels(4, 5, 3), x=1, y=2, width=3, height=2),
    op("_image_crop", x(2, 4, 5, 1), x=0, y=1, width=2, height=3),
    op("_image_crop", x(4, 5, 3), x=3, y=0, width=3, height=2).fails("6", "5"),
    *(
        op("_image_resize", x(7, 9, 1), size=size, interp=interp)
        for interp in range(5)
        for size in [(4, 3), (11, 12), (5, 10)]
    ),
    op("_image_resize", x(2, 4, 6, 3), size=2),
    *(op("_image_resize", x(*shape, 1), size=(3,), keep_ratio=True) for shape in [(4, 7), (7, 4)]),
    op("_image_resize", pixels(4, 6, 3), size=(3, 2)),
    op("_image_resize", pixels(4, 6, 3), size=(7, 5), interp=0),
    op("_image_resize", x(4, 6, 3), size=2**30, interp=4).passes_a_limit("1024 GiB"),
    op("_image_resize", x(4, 6, 3), size=(2, 2), interp=9).fails("interp"),
    op("_image_resize", given([[[1], [2], [3], [np.inf], [4]]] * 3), size=(4, 2), interp=3),
]
