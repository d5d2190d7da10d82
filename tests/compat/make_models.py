"""Writes the models that predict.c runs. Needs MXNet; afterwards record its output with compare.py."""

from pathlib import Path

import mxnet as mx
import numpy as np

FOLDER = Path(__file__).parent / "models"
random = np.random.RandomState(7)


def save(name, symbol, shapes, left_out=(), dtype="float32"):
    arguments, _, states = symbol.infer_shape(**shapes)
    arrays = {}
    for prefix, names, sizes in [
        ("arg:", symbol.list_arguments(), arguments),
        ("aux:", symbol.list_auxiliary_states(), states),
    ]:
        for key, shape in zip(names, sizes, strict=True):
            if key not in shapes and key not in left_out:
                low = 0.5 if key.endswith("var") else -1
                arrays[prefix + key] = mx.nd.array(random.uniform(low, 1, shape), dtype=dtype)
    symbol.save(str(FOLDER / f"{name}-symbol.json"))
    mx.nd.save(str(FOLDER / f"{name}.params"), arrays)


def main():
    s = mx.sym
    data = s.var("data")

    x = s.Convolution(data, num_filter=4, kernel=(3, 3), name="conv")
    x = s.Activation(s.BatchNorm(x, fix_gamma=False, name="bn"), act_type="relu", name="relu")
    x = s.Pooling(x, global_pool=True, pool_type="avg", kernel=(1, 1), name="pool")
    scores = s.FullyConnected(x, num_hidden=3, name="fc")
    error = s.square(s.elemwise_sub(scores, s.var("box_label"), name="miss"), name="error")
    heads = [s.MakeLoss(error, name="loss"), s.SoftmaxOutput(scores, name="softmax")]
    save("training", s.Group(heads), {"data": (2, 2, 5, 5)}, ["box_label", "softmax_label"])

    mixed = s.FullyConnected(data, num_hidden=3, name="mix")
    total = s.elemwise_add(s.elemwise_add(mixed, s.var("state"), name="carry"), s.var("extra"), name="total")
    save("cell", s.tanh(total, name="next"), {"data": (2, 4)}, ["mix_bias", "extra"])

    scaled = s.elemwise_mul(data, s.var("scale"), name="scaled")
    heads = [
        scaled,
        s.Cast(scaled * 100, dtype="int32", name="whole"),
        s.Cast(scaled, dtype="float16", name="half"),
    ]
    save("doubles", s.Group(heads), {"data": (2, 3)}, dtype="float64")

    mx.nd.save(str(FOLDER / "unnamed.nd"), [mx.nd.arange(6).reshape(2, 3), mx.nd.array([2.5])])


if __name__ == "__main__":
    main()
