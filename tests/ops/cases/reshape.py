from .table import op, unknown, x


def then_known(node, *shape):
    """The node's result must have this shape."""
    return op("elemwise_add", node, x(*shape))


def no_gradient(node):
    """MXNet binds an operator that has no gradient only behind BlockGrad."""
    return op("BlockGrad", node)


CODES = [
    (4, 0, 2),
    (6, 1, -1),
    (-1,),
    (0, -1),
    (-2,),
    (2, -2),
    (-2, 1, 1),
    (-3, 4),
    (0, -3),
    (-3, -2),
    (-4, 1, 2, -2),
    (2, -4, -1, 3, -2),
    (0, 0, -4, 2, -1),
]

CASES = [
    *(op("Flatten", x(*shape)) for shape in [(2, 3, 2, 2), (5,), (2, 3)]),
    op("Flatten", x(0, 3, 2)).numpy().oracle(lambda a: a.reshape(0, 6)),
    op("flatten", x(2, 2, 2, dtype="int64")),
    op("Flatten", x(None, 3, 4)).infers((None, 12)),
    then_known(op("Flatten", x(None, 3, None)), 2, 12).infers((2, 12), inputs=[(2, 3, 4)]),
    op("Flatten", x(3, 100000, 100000)).infers((3, 10**10)),
    *(op("Reshape", x(2, 3, 4), shape=shape) for shape in CODES),
    *(
        op("Reshape", x(2, 3, 4), shape=shape, reverse=True)
        for shape in [(-1, 0), (-2, 2, 6), (0, -3), (-1, 0, 0)]
    ),
    op("Reshape", x(2, 3, 4), shape=(-4, -1, 1, -1)).oracle(lambda a: a.reshape(2, 1, 12)),
    op("Reshape", x(2, 6, dtype="bool"), shape="(3L, 4L)"),
    op("Reshape", x(2, 3, 4), target_shape=(0, 4)).written_by(700),
    op("Reshape", x(2, 3, 4), target_shape=(9, 2, 0), keep_highest=True, shape="()").written_by(700),
    op("Reshape", x(2, 3, 4), target_shape="(0,0)", shape="(0,-1)", keep_highest=False).written_by(700),
    op("Reshape", x(), shape=(1, 1)).numpy(),
    op("Reshape", x(0, 3, 4), shape=(0, -1)).numpy().oracle(lambda a: a.reshape(0, 12)),
    op("Reshape", x(2, 3), shape=(4, 2)).fails("(2, 3)", "(4, 2)"),
    op("Reshape", x(2, 3), shape=(4, -1)).fails("(2, 3)"),
    op("Reshape", x(2, 3), shape=(-1, -1)).fails("-1"),
    op("Reshape", x(2, 3), shape=(0, 0, 0)).fails("at least 3"),
    op("Reshape", x(2, 3), shape=(0, -4, 3)).fails("-4"),
    op("Reshape", x(2, 3), shape=(-4, -1, -1, 0)).fails("-4"),
    op("Reshape", x(2, 3), shape=(-2, 0)).fails("-2"),
    op("Reshape", x(2, 3), shape=(1,) * 12 + (6,)).passes_a_limit("13"),
    op("Reshape", x(None, 3, 4), shape=(0, -1)).infers((None, 12)),
    op("Reshape", unknown(), shape=(0, -4, 2, -1, 5)).infers((None, 2, None, 5)),
    op("Reshape", x(None, 6), shape=(3, 4)).infers((3, 4), inputs=[(2, 6)]),
    then_known(op("Reshape", x(None, 3, None), shape=(-3, -2)), 6, 5).infers((6, 5), inputs=[(2, 3, 5)]),
    then_known(op("Reshape", unknown(), shape=(0, -2)), 6, 5, 2).infers((6, 5, 2), inputs=[(6, 5, 2)]),
    then_known(op("Reshape", x(None, 4), shape=(-4, -1, 2, 0)), 3, 2, 4).infers((3, 2, 4), inputs=[(6, 4)]),
    op("Reshape", x(5 * 10**9), shape=(-1, 2)).infers((25 * 10**8, 2)),
    op("reshape_like", x(6), x(3, 2)),
    op("reshape_like", x(6, dtype="int32"), x(3, 2)),
    op("reshape_like", x(6, 2), x(3, 2, 4), lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=2),
    op("reshape_like", x(2, 2, 3), x(5, 6), lhs_begin=-2, lhs_end=None, rhs_begin=-1),
    op("reshape_like", x(6), x(4, 2)).fails("6"),
    op("reshape_like", x(6), x(3, 2), rhs_end=3).fails("rhs_end"),
    op("reshape_like", x(None, 2), x(3, 4)).infers((3, 4), inputs=[(6, 2)]),
    *(op("expand_dims", x(2, 3), axis=axis) for axis in (0, 2, -1, -3)),
    op("expand_dims", x(), axis=0).numpy(),
    op("expand_dims", x(2, 3), axis=3).fails("axis 3"),
    then_known(op("expand_dims", x(2, 3).inferred(), axis=-2), 2, 1, 3),
    *(op("squeeze", x(1, 2, 1, 3), axis=axis) for axis in (None, 0, (-2, 0))),
    op("squeeze", x(1, 1)),
    op("squeeze", x(1, 2), axis=1).fails("2"),
    then_known(op("squeeze", x(2, 1, 3).inferred(), axis=1), 2, 3),
]
