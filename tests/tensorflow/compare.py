#!/usr/bin/env python3
"""Exports the models of models/ with live TensorFlow, and holds symgraph to what their signatures return.

Exits with 77, which Meson reads as "skipped", without TensorFlow.
"""

import argparse
import fnmatch
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SKIPPED = 77


def storable(array):
    return array.astype(bytes) if array.dtype == object else array


def record(folder, runs):
    """Leaves the inputs and the results of each run beside the model."""
    import numpy as np
    import tensorflow as tf

    loaded = tf.saved_model.load(str(folder))
    for number, inputs in enumerate(runs):
        results = loaded.signatures["serving_default"](**{k: tf.constant(v) for k, v in inputs.items()})
        np.savez(folder / f"inputs{number}.npz", **inputs)
        np.savez(folder / f"outputs{number}.npz", **{k: storable(np.array(v)) for k, v in results.items()})


def export(patterns, into):
    """Returns the number of models that TensorFlow failed on."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from models import every_layer, keras_layers, saved_models

    failures = 0
    for name, write in (saved_models.MODELS | keras_layers.MODELS | every_layer.MODELS).items():
        if not any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            continue
        shutil.rmtree(into / name, ignore_errors=True)
        try:
            record(into / name, write(into / name))
        except Exception as error:  # TensorFlow and Keras raise many kinds
            failures += 1
            print(f"{name}: NOT EXPORTED: {str(error)[-600:]}", flush=True)
    return failures


def matches(program, inputs):
    expected = inputs.with_name(inputs.name.replace("inputs", "outputs"))
    command = [program, "run", inputs.parent, "--input", inputs, "--expect", expected]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    verdict = (
        "ok" if result.returncode == 0 else f"FAILED {result.returncode}: {result.stderr.strip()[-400:]}"
    )
    print(f"{inputs.parent.name}/{inputs.stem}: {verdict}", flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the models' names")
    parser.add_argument("--program", type=Path, default=ROOT / "build/symgraph")
    parser.add_argument("--folder", type=Path, help="keep the models here")
    parser.add_argument("--reuse", action="store_true", help="check those in the folder, and export none")
    arguments = parser.parse_args()
    if not arguments.reuse and not importlib.util.find_spec("tensorflow"):
        print("Skipped: TensorFlow is missing; run scripts/setup-tensorflow")
        return SKIPPED
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        failures = 0 if arguments.reuse else export(arguments.patterns, folder)
        runs = sorted(path for each in arguments.patterns for path in folder.glob(f"{each}/inputs*.npz"))
        failures += sum(not matches(arguments.program.resolve(), each) for each in runs)
    return 1 if failures or not runs else 0


if __name__ == "__main__":
    sys.exit(main())
