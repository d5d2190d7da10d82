"""Whole detectors, small but wired as in MXNet's SSD and Faster R-CNN examples."""

import numpy as np
import oracle

from .table import exported, given, label, w, x

CLASSES = 3  # with the background


def convolve(mx, data, weight, filters, **attrs):
    return mx.sym.Convolution(
        data, weight, kernel=(3, 3), pad=(1, 1), num_filter=filters, no_bias=True, **attrs
    )


def filters(outputs, inputs, bound=0.3):
    return w(outputs, inputs, 3, 3, low=-bound, high=bound)


def ssd_predictions(mx, data, weights):
    """Class scores, offsets and anchors from two scales, with three anchors per cell."""
    scores, offsets, anchors = [], [], []
    for sizes, (trunk, classes, boxes) in zip(
        [(0.2, 0.3), (0.5, 0.7)], [weights[:3], weights[3:]], strict=True
    ):
        data = mx.sym.Activation(convolve(mx, data, trunk, 4, stride=(2, 2)), act_type="relu")
        for found, weight, width in [(scores, classes, CLASSES), (offsets, boxes, 4)]:
            found.append(
                mx.sym.Flatten(mx.sym.transpose(convolve(mx, data, weight, 3 * width), (0, 2, 3, 1)))
            )
        anchors.append(mx.sym.Flatten(mx.sym.contrib.MultiBoxPrior(data, sizes=sizes, ratios=(1, 2))))
    scores = mx.sym.transpose(mx.sym.Reshape(mx.sym.Concat(*scores), shape=(0, -1, CLASSES)), (0, 2, 1))
    return scores, mx.sym.Concat(*offsets), mx.sym.Reshape(mx.sym.Concat(*anchors), shape=(0, -1, 4))


def ssd_training(mx, truth, data, *weights):
    scores, offsets, anchors = ssd_predictions(mx, data, weights)
    wanted_offsets, matched, wanted_classes = mx.sym.contrib.MultiBoxTarget(
        anchors, truth, scores, ignore_label=-1, negative_mining_ratio=3, variances=(0.1, 0.1, 0.2, 0.2)
    )
    chances = mx.sym.SoftmaxOutput(
        scores, wanted_classes, multi_output=True, use_ignore=True, ignore_label=-1, normalization="valid"
    )
    misplacement = mx.sym.smooth_l1(matched * (offsets - wanted_offsets), scalar=1.0)
    found = mx.sym.contrib.MultiBoxDetection(chances, offsets, anchors, nms_threshold=0.45, nms_topk=40)
    return mx.sym.Group(
        [
            chances,
            mx.sym.MakeLoss(misplacement, normalization="valid"),
            mx.sym.MakeLoss(wanted_classes, grad_scale=0),
            mx.sym.MakeLoss(found, grad_scale=0),
        ]
    )


def heads_without_label(*arrays):
    """MXNet runs the whole graph on a made-up label. The first and last heads do not depend on it."""
    truth = np.tile(np.array([1, 0.1, 0.2, 0.6, 0.7], "float32"), (len(arrays[0]), 1, 1))
    named = {f"v{i}": array for i, array in enumerate([truth, *arrays])}
    heads = oracle.run(ssd_training(oracle.mx, *map(oracle.mx.sym.var, named)), named)
    kept = (heads[-1][..., 0] >= 0).sum(1)
    if kept.min() < 10 or kept.max() >= 40:
        raise ValueError(f"{kept} boxes survive, which does not show suppression at work")
    return heads[0], heads[-1]


def faster_rcnn(mx, data, im_info, trunk, objectness, moves, classes, boxes):
    features = mx.sym.Activation(convolve(mx, data, trunk, 4, stride=(4, 4)), act_type="relu")
    pairs = mx.sym.Reshape(convolve(mx, features, objectness, 2 * 4), shape=(0, 2, -1, 0))
    chances = mx.sym.Reshape(mx.sym.softmax(pairs, axis=1), shape=(0, 2 * 4, -1, 0))
    regions = mx.sym.contrib.Proposal(
        chances,
        convolve(mx, features, moves, 4 * 4),
        im_info,
        feature_stride=4,
        scales=(2, 3),
        ratios=(0.5, 2),
        rpn_pre_nms_top_n=60,
        rpn_post_nms_top_n=12,
        rpn_min_size=3,
    )
    pooled = mx.sym.Flatten(mx.sym.ROIPooling(features, regions, pooled_size=(2, 2), spatial_scale=0.25))
    scores = mx.sym.softmax(mx.sym.FullyConnected(pooled, classes, num_hidden=CLASSES, no_bias=True))
    offsets = mx.sym.FullyConnected(pooled, boxes, num_hidden=4 * CLASSES, no_bias=True)
    return [regions, mx.sym.Reshape(scores, shape=(1, -1, CLASSES)), offsets]


CASES = [
    exported(
        ssd_training,
        label(2, 1, 5).named("label"),
        x(2, 3, 8, 8).named("data"),
        *(filters(*shape) for first in (3, 4) for shape in [(4, first), (3 * CLASSES, 4), (3 * 4, 4)]),
    ).oracle(heads_without_label),
    exported(
        faster_rcnn,
        x(1, 3, 20, 24).named("data"),
        given([[20, 24, 1]]).named("im_info"),
        filters(4, 3),
        filters(8, 4),
        filters(16, 4, 0.05),
        w(CLASSES, 16),
        w(4 * CLASSES, 16),
    ),
]
