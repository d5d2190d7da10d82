"""NumPy oracles for the forms of layers that MXNet's CPU build refuses or gets wrong."""

import itertools

import numpy as np


def convolution(
    stride=None, pad=None, dilate=None, groups=1, adj=None, transposed=False, channels_last=False
):
    """Sums a matrix product per kernel position, in float64."""

    def compute(data, weight, bias=None):
        rank = data.ndim - 2
        steps, pads = np.array(stride or [1] * rank), np.array(pad or [0] * rank)
        gaps, extra = np.array(dilate or [1] * rank), np.array(adj or [0] * rank)
        source, filters = (
            (each if channels_last else np.moveaxis(each, 1, -1)).astype(np.float64)
            for each in (data, weight)
        )
        sizes, kernel = np.array(source.shape[1:-1]), np.array(filters.shape[1:-1])
        extent = (kernel - 1) * gaps + 1
        if transposed:
            counts, channels = sizes, filters.shape[-1] * groups
            result = np.zeros((len(data), *((sizes - 1) * steps + extent + extra), channels))
        else:
            counts = (sizes + 2 * pads - extent) // steps + 1
            source = np.pad(source, [(0, 0), *((p, p) for p in pads), (0, 0)])
            result = np.zeros((len(data), *counts, len(filters)))
        parts = zip(
            np.split(source, groups, -1), np.split(filters, groups), np.split(result, groups, -1), strict=True
        )
        for (inputs, taps, outputs), position in itertools.product(parts, np.ndindex(*kernel)):
            starts = position * gaps
            reach = (slice(None), *map(slice, starts, starts + (counts - 1) * steps + 1, steps))
            if transposed:
                outputs[reach] += inputs @ taps[(slice(None), *position)]
            else:
                outputs += inputs[reach] @ taps[(slice(None), *position)].T
        if transposed:
            result = result[(slice(None), *map(slice, pads, result.shape[1:-1] - pads))]
        result = result if bias is None else result + bias
        return (result if channels_last else np.moveaxis(result, -1, 1)).astype(data.dtype)

    return compute


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def rnn_step(mode, from_input, from_hidden, h, c, clip):
    if mode == "gru":
        (xr, xz, xn), (hr, hz, hn) = np.split(from_input, 3, -1), np.split(from_hidden, 3, -1)
        update = sigmoid(xz + hz)
        return (1 - update) * np.tanh(xn + sigmoid(xr + hr) * hn) + update * h, c
    total = from_input + from_hidden
    if mode != "lstm":
        return (np.tanh(total) if mode == "rnn_tanh" else np.maximum(total, 0)), c
    i, f, g, o = np.split(total, 4, -1)
    c = np.clip(sigmoid(f) * c + sigmoid(i) * np.tanh(g), *clip)
    return sigmoid(o) * np.tanh(c), c


GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


def rnn_weight_shapes(mode, features, state_size, num_layers, bidirectional=False, projection_size=None, **_):
    """For each layer and direction, in the order of the parameter vector."""
    rows, width, directions = GATES[mode] * state_size, projection_size or state_size, 1 + bidirectional
    projection = [(width, state_size)] if projection_size else []
    inputs = [features] * directions + [width * directions] * ((num_layers - 1) * directions)
    return [[(rows, size), (rows, width), *projection] for size in inputs]


def rnn(mode, bidirectional=False, state_outputs=False, use_sequence_length=False, **attrs):
    """The fused RNN as cuDNN defines it, one sequence at a time."""
    clip = attrs.get("lstm_state_clip_min", -np.inf), attrs.get("lstm_state_clip_max", np.inf)

    def compute(data, parameters, *rest):
        states = [state.astype(np.float64) for state in rest[: 2 if mode == "lstm" else 1]]
        lengths = rest[-1].astype(int) if use_sequence_length else [len(data)] * data.shape[1]
        shapes = rnn_weight_shapes(mode, data.shape[2], bidirectional=bidirectional, **attrs)
        values = iter(parameters.astype(np.float64))
        weights = [[np.fromiter(values, float, np.prod(s)).reshape(s) for s in each] for each in shapes]
        biases = np.fromiter(values, float).reshape(len(shapes), 2, -1)
        source, halves = data.astype(np.float64), []
        for index, (to_input, to_hidden, *projection) in enumerate(weights):
            halves.append(np.zeros((*data.shape[:2], states[0].shape[2])))
            for item, length in enumerate(lengths):
                h, c = states[0][index, item], states[-1][index, item]
                for step in range(length)[:: -1 if len(halves) == 2 else 1]:
                    terms = to_input @ source[step, item] + biases[index, 0], to_hidden @ h + biases[index, 1]
                    h, c = rnn_step(mode, *terms, h, c, clip)
                    h = halves[-1][step, item] = projection[0] @ h if projection else h
                states[-1][index, item] = c
                states[0][index, item] = h
            if len(halves) == 1 + bidirectional:
                source, halves = np.concatenate(halves, -1), []
        return [each.astype(data.dtype) for each in [source, *(states if state_outputs else [])]]

    return compute


def in_float64(function):
    """For float16 data: MXNet rounds every partial sum, so it is further from the result than we are."""
    return lambda *arrays: function(*(each.astype(np.float64) for each in arrays)).astype(arrays[0].dtype)


def softmax(values, axis=-1):
    powers = np.exp(values - values.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)
