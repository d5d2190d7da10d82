#!/usr/bin/env python3
"""Writes networks/: whole models with TensorFlow's results, which tests/cli/test_tfjs.py runs.

mobilenet_v2  Keras's frozen graph. Its weights are not stored: each is the seeded bytes of its name, read
              as a quantised weight of a TensorFlow.js manifest that this script writes.
the others    what the TensorFlow.js converter, from scripts/setup-tensorflow, makes of a SavedModel.
"""

import argparse
import json
import lzma
import shutil
import sys
import tempfile
import types
from unittest import mock

import keras
import keras_models
import numpy as np
import tensorflow as tf
from record_tf import graph_json, run
from recording import HERE
from seeded_bytes import seeded_bytes

NETWORKS = HERE / "networks"


def fresh_folder(name):
    shutil.rmtree(NETWORKS / name, ignore_errors=True)
    (NETWORKS / name).mkdir(parents=True)
    return NETWORKS / name


def seed_constants(graph_def, ranges):
    """Replaces the values of the constants that were weights. Returns their manifest entries."""
    entries = []
    for node in graph_def.node:
        tensor = node.attr["value"].tensor if node.op == "Const" else None
        if tensor is None or tensor.tensor_content not in ranges:
            continue
        low, high = ranges[tensor.tensor_content]
        shape, scale = [dim.size for dim in tensor.tensor_shape.dim], (high - low) / 255
        steps = np.frombuffer(seeded_bytes(node.name, int(np.prod(shape))), np.uint8)
        tensor.tensor_content = (steps * scale + low).astype(np.float32).tobytes()
        quantization = {"dtype": "uint8", "scale": scale, "min": low}
        entries.append({"name": node.name, "shape": shape, "dtype": "float32", "quantization": quantization})
    return entries


def record_mobilenet():
    model = keras_models.seeded(keras.applications.MobileNetV2(weights=None, classifier_activation=None))
    ranges = {
        each.numpy().tobytes(): keras_models.weight_range(each.path, each.shape) for each in model.weights
    }
    graph_def = keras_models.freeze(model).graph.as_graph_def()
    entries = seed_constants(graph_def, ranges)
    assert len(entries) == len(model.weights)
    images = np.frombuffer(seeded_bytes("images", 2 * 224 * 224 * 3), np.int8).astype(np.float32) / 128
    images = images.reshape(2, 224, 224, 3) * np.float32([1, 0.25]).reshape(2, 1, 1, 1)
    folder = fresh_folder("mobilenet_v2")
    np.save(folder / "expected.npy", run(graph_def, ["Identity:0"], [], {"x": images})[0])
    seeded = {entry["name"] for entry in entries}
    for node in graph_def.node:
        if node.name in seeded:
            node.attr["value"].tensor.ClearField("tensor_content")
    manifest = [{"paths": ["weights.bin"], "weights": entries}]
    text = json.dumps({"modelTopology": graph_json(graph_def), "weightsManifest": manifest})
    (folder / "model.json.xz").write_bytes(lzma.compress(text.encode()))


def load_converter():
    """The package also imports frameworks that converting a SavedModel does not use."""
    unused = "jax jax.experimental tensorflow_decision_forests tensorflow_hub tf_keras"
    sys.modules.update({name: mock.MagicMock() for name in unused.split()})
    from tensorflowjs import read_weights
    from tensorflowjs.converters import convert_tf_saved_model

    return types.SimpleNamespace(convert=convert_tf_saved_model, read_weights=read_weights.read_weights)


def convert(converter, name, module, function, **options):
    folder = fresh_folder(name)
    with tempfile.TemporaryDirectory() as saved:
        tf.saved_model.save(module, saved, signatures=function)
        converter.convert(saved, str(folder), **options)
    return folder


def record_classifier(converter):
    model = keras_models.classifier()
    module = tf.Module()
    module.weights = [each.value for each in model.weights]
    function = keras_models.signature(model)
    images = np.random.RandomState(1).uniform(-2, 2, (2, 12, 12, 3)).astype(np.float32)
    folder = convert(converter, "classifier", module, function, weight_shard_size_bytes=999)
    np.save(folder / "x.npy", images)
    np.save(folder / "expected.npy", function(images))


class Quantised(tf.Module):
    """A weight for each kind of quantisation."""

    @tf.function(input_signature=[tf.TensorSpec([], tf.float32, "x")])
    def __call__(self, x):
        random = np.random.RandomState(2)
        return {
            name: x * tf.constant(random.uniform(-3, 5, 37), tf.float32, name=f"as_{name}")
            for name in ["uint8", "uint16", "float16"]
        }


def record_quantised(converter):
    """TensorFlow cannot read quantised weights, so the converter's own reader gives the expected values."""
    module = Quantised()
    kinds = {name: [f"*as_{name}"] for name in ["uint8", "uint16", "float16"]}
    folder = convert(converter, "quantised", module, module.__call__, quantization_dtype_map=kinds)
    manifest = json.loads((folder / "model.json").read_text())["weightsManifest"]
    weights = converter.read_weights(manifest, str(folder), flatten=True)
    expected = {each["name"].rsplit("as_")[-1]: each["data"].tolist() for each in weights}
    (folder / "expected.txt").write_text(json.dumps(expected) + "\n")


class Recommender(tf.Module):
    def __init__(self):
        self.titles = tf.constant(["Alien", "Brazil", "Cléo", "", "Eraserhead"])
        users = tf.lookup.KeyValueTensorInitializer(["ann", "bob", "cy"], tf.constant([1, 2, 3], tf.int64))
        self.users = tf.lookup.StaticHashTable(users, 0)
        random = np.random.RandomState(3)
        self.tastes, self.films = (tf.Variable(random.normal(size=(n, 4)), dtype=tf.float32) for n in [4, 5])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "user")])
    def __call__(self, user):
        taste = tf.gather(self.tastes, self.users.lookup(user))
        scores, best = tf.math.top_k(tf.matmul(taste, self.films, transpose_b=True), 3)
        return {"scores": scores, "titles": tf.gather(self.titles, best)}


def record_recommender(converter):
    module = Recommender()
    folder = convert(converter, "recommender", module, module.__call__)
    users = ["cy", "nobody", "ann"]
    result = module(tf.constant(users))
    titles = [each.decode() for each in result["titles"].numpy().flat]
    expected = {"user": users, "scores": result["scores"].numpy().ravel().tolist(), "titles": titles}
    (folder / "expected.txt").write_text(json.dumps(expected) + "\n")


def main():
    converted = {
        "classifier": record_classifier,
        "quantised": record_quantised,
        "recommender": record_recommender,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=["mobilenet_v2", *converted])
    for name in parser.parse_args().names:
        if name == "mobilenet_v2":
            record_mobilenet()
        else:
            converted[name](load_converter())


if __name__ == "__main__":
    main()
