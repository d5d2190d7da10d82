#!/usr/bin/env python3
"""Trains a small convolutional network on scikit-learn's digits with MXNet, and exports it here."""

from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from sklearn.datasets import load_digits

HERE = Path(__file__).resolve().parent
EPOCHS = 30
HELD_OUT = 360  # the last images, which training never sees


def make_network() -> Any:
    layers = gluon.nn
    network = layers.HybridSequential(prefix="digits_")
    with network.name_scope():
        network.add(layers.HybridLambda(lambda _, pixels: pixels / 16, prefix="scale_"))
        for channels in (16, 32):
            network.add(layers.Conv2D(channels, 3, padding=1, use_bias=False), layers.BatchNorm())
            network.add(layers.Activation("relu"), layers.MaxPool2D())
        network.add(layers.Dropout(0.3), layers.Dense(10))
    return network


def train(network: Any, images: Any, labels: Any) -> None:
    network.initialize(mx.init.Xavier())
    trainer = gluon.Trainer(network.collect_params(), "adam", {"learning_rate": 0.003})
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    batches = gluon.data.DataLoader(gluon.data.ArrayDataset(images, labels), 32, shuffle=True)
    for _ in range(EPOCHS):
        for batch, answers in batches:
            with autograd.record():
                loss = cross_entropy(network(batch), answers)
            loss.backward()
            trainer.step(len(batch))


def write_samples(images: Any, probabilities: Any) -> None:
    """One image of each digit, and MXNet's results for them."""
    folder = HERE / "samples"
    folder.mkdir(exist_ok=True)
    for digit, image in enumerate(images):
        rows = ",\n  ".join("[" + ", ".join(f"{pixel:2.0f}" for pixel in row) + "]" for row in image[0])
        (folder / f"{digit}.json").write_text(f"[[[\n  {rows}\n]]]\n")
    np.save(folder / "all.npy", images)
    np.savez(folder / "mxnet.npz", digit_softmax0_output=probabilities)


def main() -> None:
    mx.random.seed(0)
    np.random.seed(0)
    digits = load_digits()
    images, labels = digits.images[:, None].astype(np.float32), digits.target
    network = make_network()
    train(network, images[:-HELD_OUT], labels[:-HELD_OUT])
    network.add(gluon.nn.HybridLambda(lambda ops, scores: ops.softmax(scores), prefix="digit_"))
    network.hybridize()
    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    probabilities = network(mx.nd.array(images)).asnumpy()
    network.export(str(HERE / "digits"), EPOCHS)
    print(f"{(probabilities.argmax(1) == labels).sum()} of {HELD_OUT} held-out images are right")
    chosen = [labels.tolist().index(digit) for digit in range(10)]
    write_samples(images[chosen], probabilities[chosen])


if __name__ == "__main__":
    main()
