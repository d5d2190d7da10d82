"""Random, valid cases of the shape, indexing and detection operators, as in generators.py."""

import math

from cases.boxes import corners
from cases.table import given, op, w, x


def sizes(random, least_rank=1, most_rank=4, largest=5):
    return tuple(random.randint(1, largest) for _ in range(random.randint(least_rank, most_rank)))


def pair(random, low, high):
    return random.randint(low, high), random.randint(low, high)


def flag(random):
    return random.random() < 0.5


def any_axis(random, shape):
    return random.randrange(-len(shape), len(shape))


def reshape_codes(random):
    shape, reverse = sizes(random, most_rank=3, largest=6), flag(random)
    rest, codes = list(shape[::-1] if reverse else shape), []
    while rest:
        size = rest.pop(0)
        factor = random.choice([d for d in range(1, size + 1) if size % d == 0])
        choices = [[size], [0], [-2], [-4, factor, -1], [-4, -1, factor], *[[-3]] * bool(rest)]
        # MXNet misplaces a -1 that follows a -4.
        codes += random.choice(choices + [[-1]] * (-1 not in codes))
        rest = [] if codes[-1] == -2 else rest[1:] if codes[-1] == -3 else rest
    return op("Reshape", x(*shape), shape=tuple(codes[::-1] if reverse else codes), reverse=reverse)


def lookups(random):
    shape = sizes(random)
    axis, mode = any_axis(random, shape), random.choice(["clip", "wrap"])
    data = random.choice([x, w])(*shape, dtype=random.choice(["float32", "float16", "int32"]))
    index = {"dtype": random.choice(["float32", "int32", "int64"]), "low": -7, "high": 7}
    picked = tuple(size for i, size in enumerate(shape) if i != axis % len(shape)) or (1,)
    tuples = [[random.randrange(-size, size) for _ in range(3)] for size in shape[: axis % len(shape) + 1]]
    return random.choice(
        [
            op("take", data, x(*sizes(random, most_rank=2), **index), axis=axis, mode=mode),
            op("pick", data, x(*picked, **index), axis=axis, mode=mode, keepdims=flag(random)),
            op("gather_nd", data, given(tuples, index["dtype"])),
        ]
    )


def repetitions(random):
    shape = sizes(random, 2, 3)
    first, second = random.sample(range(len(shape)), 2)
    offset = random.randint(1 - shape[first], shape[second] - 1)
    image = tuple(size + 2 for size in sizes(random, 4, 4, 3))
    widths = (0, 0, 0, 0, *pair(random, 0, 2), *pair(random, 0, 2))
    return random.choice(
        [
            op("tile", x(*shape[:2]), reps=sizes(random, most_rank=3, largest=3)),
            op("repeat", x(*shape), repeats=random.randint(1, 3), axis=random.choice([None, first])),
            op("diag", x(*shape), k=offset, axis1=first, axis2=second),
            op("Pad", x(*image), pad_width=widths, mode=random.choice(["constant", "edge", "reflect"])),
        ]
    )


def orderings(random):
    shape = sizes(random, most_rank=3, largest=9)
    axis = random.choice([None, any_axis(random, shape), any_axis(random, shape)])
    count = random.randint(1, math.prod(shape) if axis is None else shape[axis])
    kind = random.choice(["value", "indices", "mask", "both"])
    return op("topk", x(*shape), axis=axis, k=count, ret_typ=kind, is_ascend=flag(random))


def suppressions(random):
    batch, count = random.randint(1, 3), random.choice([1, 7, 33, 70, 140])
    boxes = corners(random.randrange(2**31), batch, count)
    attrs = {"force_suppress": flag(random)}
    threshold, topk = random.choice([0.2, 0.45, 0.7]), random.choice([-1, 5, 64])
    if flag(random):
        scores, offsets = x(batch, random.randint(2, 5), count, low=0, high=1), x(batch, count * 4)
        attrs.update(threshold=random.choice([0.01, 0.6]), nms_threshold=threshold, nms_topk=topk)
        return op("_contrib_MultiBoxDetection", scores, offsets, given(boxes[:1]), clip=flag(random), **attrs)
    rows = [[[random.randint(-1, 2), random.uniform(-0.3, 1), *box] for box in image] for image in boxes]
    attrs.update({key: random.choice(["corner", "center"]) for key in ("in_format", "out_format")})
    attrs.update(id_index=random.choice([-1, 0]), background_id=random.choice([-1, 0]))
    return op("_contrib_box_nms", given(rows), overlap_thresh=threshold, topk=topk, **attrs)


def proposals(random):
    batch, (height, width) = random.randint(1, 2), pair(random, 2, 7)
    images = [
        [8 * height - random.randint(0, 9), 8 * width - random.randint(0, 9), 1.2] for _ in range(batch)
    ]
    return op(
        "_contrib_MultiProposal",
        x(batch, 8, height, width, low=0, high=1),
        x(batch, 16, height, width, low=-0.6, high=0.6),
        given(images),
        scales=(1, 3),
        ratios=(0.6, 2),
        feature_stride=8,
        rpn_pre_nms_top_n=random.choice([-1, 10, 90]),
        rpn_post_nms_top_n=random.randint(1, 40),
        rpn_min_size=random.randint(1, 8),
        iou_loss=flag(random),
        output_score=True,
    )


def region_pools(random):
    bins, channels = pair(random, 1, 4), random.choice([1, 3, 17])
    boxes = corners(random.randrange(2**31), 4, scale=random.choice([3, 20, 40])) - 1
    name, channels, attrs = random.choice(
        [
            ("ROIPooling", channels, {"pooled_size": bins}),
            ("_contrib_ROIAlign", channels, {"pooled_size": bins, "sample_ratio": random.randint(-1, 3)}),
            ("_contrib_ROIAlign", channels, {"pooled_size": bins, "aligned": True}),
            ("_contrib_ROIAlign", 2 * math.prod(bins), {"pooled_size": bins, "position_sensitive": True}),
            ("_contrib_PSROIPooling", 8, {"pooled_size": bins[0], "group_size": 2, "output_dim": 2}),
        ]
    )
    regions = given([[random.randrange(2), *box] for box in boxes])
    return op(name, x(2, channels, *pair(random, 2, 9)), regions, spatial_scale=0.25, **attrs)


def sliding_patches(random):
    window = {"kernel": pair(random, 1, 3), "stride": pair(random, 1, 3), "dilate": pair(random, 1, 2)}
    window["pad"], image = pair(random, 0, 2), pair(random, 5, 8)
    taps = math.prod(window["kernel"])
    stops = [
        (size + 2 * pad - (kernel - 1) * dilate - 1) // stride + 1
        for size, kernel, stride, dilate, pad in zip(image, *window.values(), strict=True)
    ]
    sets, groups = pair(random, 1, 2)
    deformed = [x(2, 4, *image), x(2, 2 * sets * taps, *stops), w(2, 4 // groups, *window["kernel"]), w(2)]
    counts = {"num_filter": 2, "num_group": groups, "num_deformable_group": sets}
    return random.choice(
        [
            op("im2col", x(2, 2, *image), **window),
            op("col2im", x(2, 2 * taps, math.prod(stops)), output_size=image, **window),
            op("_contrib_DeformableConvolution", *deformed, **counts, **window),
        ]
    )


def resizes(random):
    image = x(*pair(random, 1, 12), random.choice([1, 3]))
    return op("_image_resize", image, size=pair(random, 1, 12), interp=random.randrange(5))


TENSOR_GENERATORS = [
    reshape_codes,
    lookups,
    repetitions,
    orderings,
    suppressions,
    proposals,
    region_pools,
    sliding_patches,
    resizes,
]
