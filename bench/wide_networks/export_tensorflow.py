"""Exports Keras networks with seeded weights, for bench/wide.py: export_tensorflow.py FOLDER.

Each gets a folder with its inputs, a SavedModel, and model.onnx from tf2onnx.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy
import tensorflow
import tf2onnx
from keras import layers


def application(name: str, side: int, **options: Any) -> Any:
    return getattr(keras.applications, name)(
        weights=None, input_shape=(side, side, 3), classifier_activation=None, **options
    )


def stack(shape: tuple[int, ...], *parts: Any) -> Any:
    return keras.Sequential([keras.Input(shape), *parts])


def autoencoder() -> Any:
    down = (layers.Conv2D(width, 3, 2, "same", activation="elu") for width in (8, 16, 32))
    up = (layers.Conv2DTranspose(width, 3, 2, "same", activation="elu") for width in (32, 16, 8))
    return stack((256, 256, 3), *down, *up, layers.Conv2D(3, 3, padding="same", activation="sigmoid"))


def dcgan() -> Any:
    grow = (layers.Conv2DTranspose(width, 5, 2, "same") for width in (256, 128, 64))
    blocks = (part for layer in grow for part in (layer, layers.BatchNormalization(), layers.LeakyReLU()))
    last = layers.Conv2DTranspose(3, 5, 2, "same", activation="tanh")
    return stack((100,), layers.Dense(8192), layers.Reshape((4, 4, 512)), *blocks, last)


def sound_classifier() -> Any:
    sizes = [(16, 9), (32, 5), (64, 5), (128, 3)]
    blocks = (
        part for size in sizes for part in (layers.Conv1D(*size, activation="relu"), layers.MaxPool1D(4))
    )
    return stack((16000, 1), *blocks, layers.GlobalAveragePooling1D(), layers.Dense(35))


NETWORKS: dict[str, Callable[[], Any]] = {
    "mobilenet_v1": partial(application, "MobileNet", 224),
    "mobilenet_v3_large": partial(application, "MobileNetV3Large", 224),
    "efficientnet_v2_b0": partial(application, "EfficientNetV2B0", 224, include_preprocessing=False),
    "xception": partial(application, "Xception", 299),
    "nasnet_mobile": partial(application, "NASNetMobile", 224),
    "autoencoder": autoencoder,
    "dcgan": dcgan,
    "sound_classifier": sound_classifier,
}


def export(model: Any, folder: Path) -> None:
    random = numpy.random.default_rng(0)
    for weight in model.weights:
        if weight.name in ("beta", "bias"):  # so that activations do not vanish
            weight.assign(random.normal(0.1, 0.2, weight.shape))
    shape = (1, *model.input_shape[1:])
    signature = [tensorflow.TensorSpec(shape, name="data")]
    folder.mkdir(parents=True, exist_ok=True)
    model.export(folder / "saved_model", input_signature=signature, verbose=False)
    function = tensorflow.function(lambda data: model(data))
    tf2onnx.convert.from_function(function, signature, opset=17, output_path=str(folder / "model.onnx"))
    numpy.savez(folder / "inputs-0.npz", data=random.normal(size=shape).astype("float32"))


if __name__ == "__main__":
    for chosen, make in NETWORKS.items():
        if not (Path(sys.argv[1]) / chosen / "inputs-0.npz").exists():
            keras.utils.set_random_seed(0)
            export(make(), Path(sys.argv[1]) / chosen)
