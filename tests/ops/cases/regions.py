import numpy as np

from .table import given, op, x

ANCHORS = {"scales": (2, 4), "ratios": (0.5, 1.3), "feature_stride": 8}
REGIONS = [
    [0, 1, 2, 9, 11],
    [1, 0, 0, 15, 13],
    [1, 6.4, 3.5, 6.9, 4.2],
    [0, -5, -3, 30, 8],
    [1, 40, 40, 50, 50],
]


def moved(channels, *offsets, **attrs):
    data = x(2, channels, 4, 5)
    return op("_contrib_DeformablePSROIPooling", data, given(REGIONS), *offsets, spatial_scale=0.3, **attrs)


def proposal(name, *images, **attrs):
    scores = x(len(images), 8, 4, 5, low=0, high=1)
    offsets = x(len(images), 16, 4, 5, low=-0.5, high=0.5)
    return op(name, scores, offsets, given(images), **ANCHORS, **attrs)


def pool(name, channels, regions=REGIONS, dtype="float32", **attrs):
    return op(name, x(2, channels, 7, 8, dtype=dtype), given(regions, dtype), **attrs)


CASES = [
    proposal("_contrib_Proposal", (32, 40, 1), rpn_post_nms_top_n=10, rpn_min_size=4),
    proposal("_contrib_Proposal", (25, 33, 1.5), rpn_post_nms_top_n=40, rpn_min_size=10, output_score=True),
    proposal("_contrib_Proposal", (32, 40, 1), rpn_pre_nms_top_n=6, rpn_post_nms_top_n=9, threshold=0.3),
    proposal("_contrib_Proposal", (32, 40, 1), rpn_pre_nms_top_n=-1, rpn_post_nms_top_n=8, iou_loss=True),
    proposal("_contrib_MultiProposal", (32, 40, 1), (20, 30, 0.5), rpn_post_nms_top_n=12, output_score=True),
    op(
        "_contrib_MultiProposal", x(None, None, 4, 5), x(2, None, None, None), x(None, None), **ANCHORS
    ).infers((600, 5), inputs=[(2, 8, 4, 5), (2, 16, 4, 5), (2, 3)]),
    op("_contrib_Proposal", x(1, 6, 2, 2), x(1, 12, 2, 2), x(1, 3), **ANCHORS).fails("6", "8"),
    pool("ROIPooling", 2, pooled_size=(2, 3), spatial_scale=0.5),
    pool("ROIPooling", 1, pooled_size=(7, 7), spatial_scale=1, dtype="float64"),
    pool("ROIPooling", 1, [[-1, 0, 0, 3, 3], [2, 0, 0, 3, 3]], pooled_size=(2, 2), spatial_scale=1).oracle(
        lambda *_: np.zeros((2, 1, 2, 2), "float32")
    ),
    op("ROIPooling", x(1, 1, 4, 4), x(2, 4), pooled_size=(2, 2), spatial_scale=1).fails("4", "5"),
    *(pool("_contrib_ROIAlign", 2, pooled_size=(2, 3), spatial_scale=0.5, sample_ratio=n) for n in (-1, 2)),
    pool("_contrib_ROIAlign", 1, pooled_size=(3, 3), spatial_scale=0.6, aligned=True),
    pool("_contrib_ROIAlign", 12, pooled_size=(2, 3), spatial_scale=0.5, position_sensitive=True),
    pool("_contrib_PSROIPooling", 8, pooled_size=2, output_dim=2, spatial_scale=0.5),
    pool("_contrib_PSROIPooling", 4, pooled_size=3, group_size=2, output_dim=1, spatial_scale=0.4),
    pool("_contrib_PSROIPooling", 6, pooled_size=2, output_dim=2, spatial_scale=1).fails("6", "8"),
    moved(8, output_dim=2, group_size=2, pooled_size=2, no_trans=True),
    moved(2, x(5, 2, 3, 3), output_dim=2, group_size=1, pooled_size=3, sample_per_part=2, trans_std=0.1),
    moved(
        16,
        x(5, 4, 2, 2),
        output_dim=4,
        group_size=2,
        pooled_size=3,
        part_size=2,
        sample_per_part=3,
        trans_std=0.3,
    ),
    moved(1, x(5, 2, 7, 7), output_dim=1, group_size=1, pooled_size=7, sample_per_part=4, trans_std=0.1),
    moved(2, x(5, 3, 2, 2), output_dim=2, group_size=1, pooled_size=2).fails("trans", "3"),
    op(
        "_contrib_DeformablePSROIPooling",
        x(1, 1, 4, 5),
        given(REGIONS[:2]),
        spatial_scale=1,
        output_dim=1,
        group_size=1,
        pooled_size=2,
        no_trans=True,
    ).fails("image"),
    # In floats, 13 / 22 * 22 is below 13.
    op(
        "_contrib_DeformablePSROIPooling",
        x(1, 1, 4, 5),
        given(REGIONS[:1]),
        x(1, 2, 22, 22),
        spatial_scale=0.3,
        output_dim=1,
        group_size=1,
        pooled_size=22,
        trans_std=0.1,
    ),
    pool("_contrib_ROIAlign", 1, [[-1, 0, 0, 3, 3]], pooled_size=(2, 2), spatial_scale=1),
    pool("_contrib_ROIAlign", 1, [[2, 0, 0, 3, 3]], pooled_size=(2, 2), spatial_scale=1).fails("image"),
    *(
        pool(
            "_contrib_PSROIPooling", 4, [[image, 0, 0, 3, 3]], pooled_size=2, output_dim=1, spatial_scale=1
        ).fails("image")
        for image in (-1, 2)
    ),
]
