import numpy as np

from .table import given, op, unknown, w, x

EXTREMES = given([-100, -20.5, -1e-4, 0, 1e-4, 19.5, 20.5, 100])
ONES = op("ones_like", x(8))


def dropped(**attrs):
    return op("Dropout", op("tile", ONES, reps=(64, 64)), p=0.25, mode="always", **attrs)


CASES = [
    *(
        op("Activation", data, act_type=kind)
        for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")
        for data in (x(2, 3, 2, 3), EXTREMES, x(5, dtype="float16"), x(5, dtype="float64"))
    ),
    op("_npx_activation", x(), act_type="tanh").numpy(),
    op("Activation", x(3), act_type="swish").fails("act_type", "swish"),
    op("Activation", x(3)).fails("act_type"),
    *(
        op("LeakyReLU", data, act_type=kind)[0]
        for kind in ("leaky", "rrelu", "elu", "selu", "gelu")
        for data in (x(2, 3, 2, 3), EXTREMES, x(5, dtype="float16"))
    ),
    op("LeakyReLU", x(2, 5), slope=0.1),
    op("LeakyReLU", x(2, 5), slope=-1.5),
    op("LeakyReLU", x(2, 5, dtype="float64"), act_type="elu", slope=2),
    op("_npx_leaky_relu", x(2, 5), act_type="rrelu", lower_bound=0.25, upper_bound=0.75)
    .numpy()
    .oracle(lambda a: (np.maximum(a, a / 2), np.full_like(a, 0.5))),
    op("LeakyReLU", x(2, 3, 2, 3), w(3), act_type="prelu"),
    op("LeakyReLU", x(3, 3), w(3), act_type="prelu"),
    op("LeakyReLU", x(2, 3, 4), w(1).unusual(), act_type="prelu"),
    op("LeakyReLU", x(2, 3, 4), x(2, 3).unusual(), act_type="prelu"),
    op("LeakyReLU", x(2, 3, 4), w(1, 3).unusual(), act_type="prelu"),
    op("LeakyReLU", x(4), x(4).unusual(), act_type="prelu"),
    op("LeakyReLU", x(None, 6, 4), unknown(), act_type="prelu").infers(
        (None, 6, 4), inputs=[(None, 6, 4), (6,)]
    ),
    op("LeakyReLU", x(2, 3, 4), w(4), act_type="prelu").fails("gamma (4,)", "(2, 3, 4)"),
    op("Dropout", x(2, 3), p=0.9, axes=(0,)),
    op("_npx_dropout", x(2, 3), p=0, mode="always").numpy(),
    op("Dropout", x(4, 3), mode="always").types_only(),
    op("max", dropped()).oracle(lambda _: np.float32([4 / 3])),
    # Of 32768 draws, the mean has a deviation of 0.0032.
    op("mean", dropped()).oracle(lambda _: np.float32([1])).within(0.02),
    op("max", op("moments", dropped(axes=(0,)), axes=(0,))[1]).oracle(lambda _: np.float32([0])).within(1e-9),
    op("Dropout", x(2), p=1.5).fails("from 0 to 1"),
]
