import numpy as np

from .reshape import then_known
from .table import op, unknown, x

WIDTHS = (0, 0, 0, 0, 2, 1, 1, 3)

CASES = [
    op("Concat", x(2, 1, 3), x(2, 2, 3), x(2, 3, 3)),
    *(op("concat", x(2, 3), x(2, 3), dim=dim) for dim in (0, -1)),
    op("Concat", x(2, 3)),
    op("Concat", *(x(1, 2) for _ in range(30)), dim=0),
    *(op("Concat", x(2, 1, dtype=d), x(2, 2, dtype=d)) for d in ("float16", "int64", "uint8")),
    op("Concat", x(2, 0), x(2, 3)).numpy(),
    op("Concat", x(2, 3), x(4, 3)).fails("2", "4"),
    op("Concat", x(2, 3), x(2, 3), dim=2).fails("axis 2"),
    then_known(op("Concat", x(2, 1), x(2, 4).inferred()), 2, 5),
    then_known(op("Concat", x(2, 6), unknown()), 2, 5).fails("6", "5"),
    op("Concat", x(None, 1), x(3, None), x(None, 2)).infers((3, None), inputs=[(3, 1), (3, None), (3, 2)]),
    op("Concat", x(3 * 10**9), x(3 * 10**9), dim=0).infers((6 * 10**9,)),
    *(op("stack", x(2, 3), x(2, 3).inferred(), axis=axis) for axis in (0, 1, -1)),
    op("stack", x(), x(), x(), x()).numpy().oracle(lambda *items: np.stack(items)),
    then_known(op("stack", x(3).inferred(), x(3).inferred(), axis=1), 3, 2),
    op("SliceChannel", x(2, 6), num_outputs=3),
    op("SliceChannel", x(2, 6), num_outputs=1),
    op("split", x(4, 3, dtype="int32"), num_outputs=2, axis=-2),
    op("SliceChannel", x(2, 3, 2), num_outputs=3, squeeze_axis=1),
    op("SliceChannel", x(2, 0), num_outputs=2, axis=0).numpy(),
    op("SliceChannel", x(2, 5), num_outputs=2).fails("5", "2"),
    op("SliceChannel", x(2, 4), num_outputs=2, squeeze_axis=True).fails("4", "2"),
    then_known(op("SliceChannel", x(2, 6).inferred(), num_outputs=3)[1], 2, 2),
    then_known(op("SliceChannel", x(2, 3, 4).inferred(), num_outputs=3, squeeze_axis=True)[2], 2, 4),
    op("_split_v2", x(2, 7), indices=(0, 2, 3)),
    op("_split_v2", x(6, 2), indices=(), sections=3, axis=0),
    op("_split_v2", x(2, 7), indices=(), sections=3, axis=-1),
    op("_split_v2", x(2, 3), indices=(), sections=3, squeeze_axis=True),
    op("_split_v2", x(2, 3), indices=(0, 1, 2), squeeze_axis=True),
    op("_split_v2", x(2, 3), indices=(0, 2, 2)).numpy().oracle(lambda a: np.split(a, [2, 2], 1)),
    op("_split_v2", x(2, 7), indices=(0, 9)).fails("7", "9"),
    op("_split_v2", x(2, 7), indices=(0, 4, 2)).fails("4", "2"),
    op("_split_v2", x(2, None), indices=(0, 2, 5)).infers((2, 2), (2, 3), (2, None)),
    then_known(op("_split_v2", x(2, 7).inferred(), indices=(0, 4))[1], 2, 3),
    *(op("Pad", x(1, 2, 3, 4), mode=mode, pad_width=WIDTHS) for mode in ("constant", "edge", "reflect")),
    *(op("pad", x(1, 1, 3, 4, 2), mode=mode, pad_width=(*WIDTHS, 1, 0)) for mode in ("edge", "reflect")),
    op("Pad", x(1, 1, 2, 2, dtype="float16"), mode="constant", pad_width=WIDTHS, constant_value=-1.5),
    op("Pad", x(3, dtype="int32"), mode="reflect", pad_width=(5, 6)).oracle(
        lambda a: np.pad(a, (5, 6), "reflect")
    ),
    op("Pad", x(1, 2, 3), mode="edge", pad_width=WIDTHS).fails("(1, 2, 3)"),
    then_known(op("Pad", x(1, 1, 2, 2).inferred(), mode="edge", pad_width=WIDTHS), 1, 1, 5, 6),
    op("_split_v2", x(0, 2), indices=(0, 1), axis=0).numpy(),
    op("_split_v2", x(2, 0), indices=(0, 3, 5)).numpy(),
]
