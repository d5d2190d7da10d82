import numpy as np

from .boxes import corners
from .table import given, op, x


def detection(classes=4, anchors=20, batch=2, **attrs):
    scores = x(batch, classes, anchors, low=0, high=1)
    return op(
        "_contrib_MultiBoxDetection", scores, x(batch, anchors * 4), given(corners(7, 1, anchors)), **attrs
    )


CASES = [
    op("_contrib_MultiBoxPrior", x(1, 1, 2, 3)),
    op("_contrib_MultiBoxPrior", x(2, 1, 3, 2), sizes=(0.2, 0.7), ratios=(1, 2, 0.5), clip=True),
    op(
        "_contrib_MultiBoxPrior",
        x(1, 1, 2, 2),
        sizes="(0.1)",
        ratios=[2, 1],
        steps=(0.3, 0.4),
        offsets=(0, 0.7),
    ),
    op("_contrib_MultiBoxPrior", x(1, 1, 1, 1, dtype="float16"), sizes=(0.5,)).oracle(
        lambda _: np.array([[[0.25, 0.25, 0.75, 0.75]]], "float16")
    ),
    op("MultiBoxPrior", x(None, None, 4, 5), sizes=(0.5, 0.9), ratios=(1, 2)).infers((1, 60, 4)),
    op("_contrib_MultiBoxPrior", x(1, 1, 2, 2), steps=(1,)).fails("steps"),
    detection(),
    detection(threshold=0.7, nms_threshold=0.3, force_suppress=True),
    detection(threshold=0.6, nms_topk=5, clip=False, variances=(0.2, 0.1, 0.3, 0.1)),
    detection(threshold=0.9, nms_topk=15),
    detection(threshold=0.7, nms_threshold=-1),
    detection(anchors=6, threshold=2),
    detection(classes=1, anchors=3),
    detection(classes=2, anchors=8, batch=1, background_id=0),
    op("MultiBoxDetection", x(2, 3, None), x(None, 20), x(None, None, None)).infers(
        (2, 5, 6), inputs=[(2, 3, 5), (2, 20), (1, 5, 4)]
    ),
    op("_contrib_MultiBoxDetection", x(1, 3, 5), x(1, 24), x(1, 5, 4)).fails("5", "6"),
]
