import numpy as np

from .table import given, op, x


def corners(seed, *shape, scale=1.0):
    """Boxes that crowd each other."""
    random = np.random.RandomState(seed)
    low = random.uniform(0, 0.4, (*shape, 2))
    return scale * np.concatenate([low, low + random.uniform(0.3, 0.6, (*shape, 2))], -1)


def detections(*shape, dtype="float32"):
    """Rows of class, score and corners."""
    random = np.random.RandomState(1)
    classes, scores = random.randint(-1, 3, (*shape, 1)), random.uniform(-0.2, 1, (*shape, 1))
    return given(np.concatenate([classes, scores, corners(2, *shape)], -1), dtype)


def nms(data, **attrs):
    return op("_contrib_box_nms", data, **attrs)


SCORE_LAST = np.concatenate([corners(3, 12), np.linspace(0.1, 0.9, 12)[:, None]], -1)
TIED = [
    [0, 0.5, 0, 0, 2, 1],
    [0, 0.5, 0, 0, 1, 1],
    [0, 0.5, 5, 5, 6, 6],
    [0, 0.5, 0, 0, 2, 1.1],
    [0, 0.7, 3, 3, 2, 2],
]

CASES = [
    nms(detections(16)),
    nms(detections(2, 16), id_index=0, overlap_thresh=0.3),
    nms(detections(2, 16), id_index=0, force_suppress=True, valid_thresh=0.3),
    nms(detections(2, 2, 12), id_index=0, background_id=1, topk=5),
    nms(detections(1, 150), id_index=0, overlap_thresh=0.6, topk=100),
    nms(detections(6), topk=0),
    nms(detections(6), topk=50, valid_thresh=2),
    nms(detections(10, dtype="float64"), id_index=0),
    nms(given(SCORE_LAST), coord_start=0, score_index=4),
    nms(given(TIED)),
    nms(given(TIED, "float16"), overlap_thresh=0.4),
    *(
        nms(detections(12), in_format=given_as, out_format=wanted)
        for given_as, wanted in [("corner", "center"), ("center", "corner"), ("center", "center")]
    ),
    nms(x(3, 5), id_index=0).fails("5", "6"),
    nms(x(3, 6), score_index=3).fails("overlap"),
    *(
        op("_contrib_box_iou", given(corners(4, 3)), given(corners(5, 2, 2)), format=f)
        for f in ("corner", "center")
    ),
    op("_contrib_box_iou", x(4, 4), x(5, 4)),
    op("_contrib_box_iou", x(None, None), x(2, 5, None)).infers((None, 2, 5), inputs=[(None, 4), (2, 5, 4)]),
    op("_contrib_box_decode", x(2, 3, 4), given(corners(6, 1, 3)).inferred()),
    op(
        "_contrib_box_decode",
        x(2, 3, 4),
        given(corners(6, 1, 3)),
        format="corner",
        clip=0.2,
        std0=0.1,
        std3=0.3,
    ),
    op("_contrib_box_decode", x(2, 3, 4), x(1, 2, 4)).fails("(1, 2, 4)"),
]
