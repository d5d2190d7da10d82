"""Writes the files under mxnet2/ with real MXNet 2.0.0b1 (pip install mxnet==2.0.0b1 'numpy<1.24')."""

import json
from pathlib import Path

import mxnet as mx
import numpy
from mxnet import gluon, np, npx

FOLDER = Path(__file__).parent / "mxnet2"


class Network(gluon.HybridBlock):
    """Layers, and the NumPy functions that MXNet 2 has renamed."""

    def __init__(self):
        super().__init__()
        self.layers = gluon.nn.HybridSequential()
        self.layers.add(gluon.nn.Conv2D(3, 3), gluon.nn.BatchNorm(), gluon.nn.MaxPool2D())
        self.recurrent = gluon.rnn.LSTM(2, bidirectional=True)

    def forward(self, image):
        x = self.recurrent(np.moveaxis(np.squeeze(self.layers(image), 0), 0, 2))[0]
        x = np.roll(np.copy(x), 1, axis=1)
        reduced = [f(x, axis=1) for f in (np.sum, np.prod, np.max, np.min, np.amax, np.amin)]
        truths = [f(x > 0, axis=0).astype("float32") for f in (np.all, np.any)]
        others = [np.dot(x, np.transpose(x)), np.cumsum(x, axis=1)]
        return np.concatenate([y.reshape(-1) for y in reduced + truths + others])


npx.set_np()
mx.random.seed(1)
network = Network()
network.initialize(mx.init.Normal(0.5))
network.hybridize()
image = np.random.uniform(size=(1, 1, 6, 6))
numpy.save(FOLDER / "expected.npy", network(image).asnumpy())
numpy.save(FOLDER / "image.npy", image.asnumpy())
graph = Path(network.export(str(FOLDER / "net"))[0])
graph.write_text(json.dumps(json.loads(graph.read_text()), separators=(",", ":")) + "\n")

values = mx.nd.array([[0, 1.5], [-2, 0]])
npx.savez(str(FOLDER / "bfloat16.npz"), x=mx.nd.amp_cast(values, dtype=numpy.dtype([("bfloat16", "u2")])))
npx.savez(str(FOLDER / "sparse.npz"), x=values.tostype("csr"))
