#!/usr/bin/env python3
"""Holds symgraph to live TensorFlow on Keras's published architectures, frozen with seeded weights.

Exits with 77, which Meson reads as "skipped", without TensorFlow.
"""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

from corpus import ROOT, SKIPPED

NAMES = ["MobileNetV3Small", "EfficientNetB0", "ResNet50", "ConvNeXtTiny"]


def matches(name, program, folder):
    import keras
    import keras_models
    import numpy as np
    from google.protobuf import json_format

    options = {"weights": None, "input_shape": (64, 64, 3), "classes": 10, "classifier_activation": None}
    frozen = keras_models.freeze(keras_models.seeded(getattr(keras.applications, name)(**options)))
    (folder / "graph.json").write_text(json_format.MessageToJson(frozen.graph.as_graph_def()))
    images = np.random.RandomState(0).uniform(0, 255, (2, 64, 64, 3)).astype(np.float32)
    np.save(folder / "x.npy", images)
    np.save(folder / "y.npy", frozen(keras.ops.convert_to_tensor(images))[0])
    print(name, flush=True)
    command = [program, "run", "graph.json", "--input", "x.npy", "--expect", "y.npy"]
    return subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help="of keras.applications")
    parser.add_argument("--program", type=Path, default=ROOT / "build/symgraph")
    arguments = parser.parse_args()
    if not importlib.util.find_spec("tensorflow"):
        print("Skipped: TensorFlow is missing; run scripts/setup-tensorflow")
        return SKIPPED
    with tempfile.TemporaryDirectory() as folder:
        results = [matches(name, arguments.program.resolve(), Path(folder)) for name in arguments.names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
