"""How version1-table.sgm and its .json were made, with TensorFlow: make_table_fixture.py PROGRAM FOLDER

The model is in TensorFlow.js's form, with a weight shard and a vocabulary. Never write the files again.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf.json_format import MessageToDict

VOCABULARY = ["north", "south", "east", "west", "süd"]
CASES = [["east", "nowhere"], ["süd", "north", "west"]]


def write_model(graph: Any, weights: dict[str, Any], folder: Path) -> None:
    topology = MessageToDict(graph.as_graph_def())
    for node in topology["node"]:
        if node["name"] in weights:
            del node["attr"]["value"]["tensor"]["tensorContent"]
    listed = [{"name": name, "shape": value.shape, "dtype": "float32"} for name, value in weights.items()]
    manifest = [{"paths": ["shard.bin"], "weights": listed}]
    model = {"format": "graph-model", "modelTopology": topology, "weightsManifest": manifest}
    (folder / "model.json").write_text(json.dumps(model))
    (folder / "shard.bin").write_bytes(b"".join(value.tobytes() for value in weights.values()))


def main(program: str, folder: Path) -> None:
    random = np.random.default_rng(1)
    shapes = {"embedding": (len(VOCABULARY) + 1, 16), "kernel": (16, 3)}
    weights = {name: random.normal(size=shape).astype("float32") for name, shape in shapes.items()}
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        tf.Graph().as_default() as graph,
    ):
        Path("assets").mkdir()
        Path("assets/words.txt").write_text("\n".join(VOCABULARY) + "\n")
        index = tf.lookup.TextFileIndex
        lines = tf.lookup.TextFileInitializer(
            "assets/words.txt", tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
        )
        table = tf.lookup.StaticHashTable(lines, len(VOCABULARY))
        words = tf.placeholder(tf.string, [None], "words")
        embedding, kernel = (tf.constant(value, name=name) for name, value in weights.items())
        scores = tf.matmul(tf.gather(embedding, table.lookup(words)), kernel, name="scores")
        write_model(graph, weights, Path())
        with tf.Session() as session:
            session.run(table.initializer)
            cases = [
                {"words": case, "scores": session.run(scores, {words: case}).ravel().tolist()}
                for case in CASES
            ]
        (folder / "version1-table.json").write_text(json.dumps(cases) + "\n")
        subprocess.run(
            [program, "compile", ".", "--shape=2", "-o", folder / "version1-table.sgm"], check=True
        )


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve())
