from .reshape import no_gradient, then_known
from .table import op, x

RANGES = [
    {"begin": (1, 0), "end": (3, 4)},
    {"begin": (1,), "end": (2,)},
    {"begin": (None, -3), "end": (-1, None)},
    {"begin": (None, 0), "end": (None, 99), "step": (None, 2)},
    {"begin": (None, 3), "end": (None, 0), "step": (-1, -2)},
    {"begin": (-99, 99), "end": (99, -99), "step": (3, -3)},
]
HUGE = x(100_000_000, 50, dtype="uint8")

CASES = [
    *(op("slice", x(4, 5), **bounds) for bounds in RANGES),
    op("crop", x(4, 5, dtype="uint8"), begin="[1, 1]", end="[2L, 3L]").written_by(903),
    op("slice", x(4, 5), begin=(2, 3), end=(2, 5)).numpy().oracle(lambda a: a[2:2, 3:5]),
    op("slice", x(4, 5), begin=(9,), end=(None,)).numpy().oracle(lambda a: a[9:]),
    op("slice", x(4), begin=(0, 0), end=(1, 1)).fails("at least 2"),
    op("slice", x(4), begin=(0,), end=(1,), step=(0,)).fails("step"),
    op("slice", x(4, 4), begin=(0,), end=(1, 1)).fails("length"),
    op("slice", x(5 * 10**9), begin=(4 * 10**9,), end=(5 * 10**9,)).infers((10**9,)),
    op("slice", HUGE, begin=(99_999_000, 1), end=(100_000_000, 50)).infers(x(1000, 49, dtype="uint8")),
    op("slice", x(5 * 10**9), begin=(None,), end=(None,), step=(-(2**32),)).infers((2,)),
    op("slice", x(None, 20), begin=(None, None), end=(None, 10)).infers((None, 10)),
    then_known(op("slice", x(4, 5, 2).inferred(), begin=(1, 0), end=(None, -2)), 3, 3, 2),
    *(
        op("slice_axis", x(3, 5), axis=axis, begin=begin, end=end)
        for axis, begin, end in [(0, 1, 3), (1, 2, None), (-1, -3, -1), (1, 1, -1), (1, -2, 4)]
    ),
    op("slice_axis", x(3, 0), axis=1, begin=0, end=None).numpy(),
    op("slice_axis", x(3, 5), axis=1, begin=2, end=6).fails("6", "5"),
    op("slice_axis", x(3, None), axis=1, begin=2, end=6).infers((3, 4)),
    op("slice_axis", x(3, None), axis=1, begin=-2, end=None).infers((3, 2)),
    op("slice_axis", x(2, 2**33), axis=1, begin=2**32, end=None).infers((2, 2**32)),
    then_known(op("slice_axis", x(3, 5).inferred(), axis=1, begin=1, end=-1), 3, 3),
    op("slice_like", x(3, 5), x(2, 3)),
    op("slice_like", x(3, 5, 2), x(2, 3), axes=(1,)),
    op("slice_like", x(3, 5), x(2, 3, dtype="int32"), axes=(-1, 0)),
    op("slice_like", x(3, 5), x(4, 3)).fails("3", "4"),
    op("slice_like", x(3, None), x(None, 4), axes=(1,)).infers((3, 4)),
    no_gradient(op("_slice_assign", x(4, 5), x(2, 4).inferred(), **RANGES[0])),
    no_gradient(op("_slice_assign", x(4, 5, dtype="int64"), x(4, 2, dtype="int64"), **RANGES[4])),
    op("_slice_assign", x(4, 5), x(2, 3), **RANGES[0]).fails("3", "4"),
    *(no_gradient(op("_slice_assign_scalar", x(4, 5), scalar=7.5, **bounds)) for bounds in RANGES[2:]),
    op("_slice_assign_scalar", x(4), scalar=1, begin=(2,), end=(2,)).numpy().oracle(lambda a: a),
    op("_slice_assign_scalar", x(2, 2**31, dtype="uint8"), scalar=1, begin=(1, -1), end=(2, None))
    .numpy()
    .infers(x(2, 2**31, dtype="uint8")),
    op("slice_like", x(2, 4), x(2, 3), axes=(1, -1)),
]
