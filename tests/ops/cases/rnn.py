import numpy as np

from . import reference
from .table import given, op, unknown, w, x


def rnn(mode, shape=(4, 2, 3), lengths=None, dtype="float32", parameter=w, name="RNN", **attrs):
    attrs = {"state_size": 4, "num_layers": 1, "state_outputs": True, **attrs}
    weights = reference.rnn_weight_shapes(mode, shape[2], **attrs)
    count = sum(2 * each[0][0] + sum(map(np.prod, each)) for each in weights)
    widths = [weights[0][1][1]] + [attrs["state_size"]] * (mode == "lstm")
    inputs = [x(*shape, dtype=dtype), parameter(int(count), dtype=dtype, low=-0.6, high=0.6)]
    inputs += [x(len(weights), shape[1], width, dtype=dtype) for width in widths]
    if lengths:
        return op(name, *inputs, lengths, mode=mode, use_sequence_length=True, **attrs)
    return op(name, *inputs, mode=mode, **attrs)


def by_numpy(case):
    return case.oracle(reference.rnn(**case.attrs))


def flat(*shape):
    return op("Reshape", w(*shape), shape=-1)


def gluon_layer(features):
    """A bidirectional layer as Gluon exports it, with its parameters apart."""
    weights = [flat(2, size) for size in (features, 2, features, 2)]
    packed = op("_rnn_param_concat", *weights, *(w(2) for _ in range(4)), dim=0)
    state = op("_zeros", shape=(2, 0, 2))
    return op(
        "RNN", x(3, 1, 5), packed, state, mode="rnn_tanh", state_size=2, num_layers=1, bidirectional=True
    )


DEEP = {"num_layers": 2, "bidirectional": True, "state_size": 3}
GRU = {"mode": "gru", "state_size": 4, "num_layers": 1}

CASES = [
    *(rnn(mode, **attrs) for mode in reference.GATES for attrs in ({}, DEEP)),
    *(by_numpy(rnn(mode, (4, 3, 2), given([4, 1, 3], "int32"), **DEEP)) for mode in reference.GATES),
    rnn("lstm", state_outputs=False, p=0.5, num_layers=3, state_size=2),
    rnn("lstm", (1, 1, 2), parameter=x),
    rnn("gru", (2, 1, 2), parameter=x, bidirectional=True, state_outputs=False),
    rnn("lstm", dtype="float64", state_size=2),
    rnn("gru", dtype="float64", state_size=2),
    rnn("lstm", projection_size=2),
    by_numpy(rnn("lstm", projection_size=2, **DEEP)),
    rnn("rnn_tanh", name="_npx_rnn").numpy(),
    by_numpy(rnn("lstm", dtype="float16")),
    by_numpy(rnn("lstm", lstm_state_clip_min=-0.25, lstm_state_clip_max=0.5, lstm_state_clip_nan=True)),
    by_numpy(rnn("gru", lengths=given([0, 2]))),
    rnn("gru", lengths=given([5, 2])).fails("sequence length", "from 0 to 4"),
    rnn("gru", projection_size=2).fails("mode=lstm"),
    rnn("lstm", lstm_state_clip_min=0).fails("together"),
    op("RNN", x(4, 2, 3), w(100), x(1, 2, 4), **GRU).fails("100", "108"),
    op("RNN", unknown(), w(108), x(1, 2, 4), **GRU).infers((None, 2, 4), inputs=[(None, 2, 3)]),
    op("_rnn_param_concat", x(3), w(2), dim=0),
    gluon_layer(5),
    gluon_layer(None).infers((3, 1, 4), inputs=[(3, 1, 5), (2, 5), (2, 2), (2, 5)]),
    rnn("lstm", (3, 0, 2), state_outputs=False).empty(3, 0, 4),
    by_numpy(rnn("lstm", (0, 2, 2), **DEEP)).numpy(),
]
