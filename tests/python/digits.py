"""The demo model, with ten images and what MXNet made of them."""

import json
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MODEL = EXAMPLES / "digits"
IMAGES = np.load(MODEL / "samples/all.npy")
OUTPUT = "digit_softmax0_output"
SCORES = np.load(MODEL / "samples/mxnet.npz")[OUTPUT]


def assert_scores(got, rows=slice(None)):
    np.testing.assert_allclose(got, SCORES[rows], rtol=1e-4, atol=1e-6)


def graph(op, inputs, **attrs):
    """Symbol JSON of one operator over variables."""
    nodes = [{"op": "null", "name": name, "inputs": []} for name in inputs]
    edges = [[i, 0, 0] for i in range(len(inputs))]
    nodes.append({"op": op, "name": "y", "inputs": edges, "attrs": {k: str(v) for k, v in attrs.items()}})
    version = {"mxnet_version": ["int", 10901], "is_np_shape": ["int", 1]}
    return json.dumps({"nodes": nodes, "heads": [[len(inputs), 0, 0]], "attrs": version}).encode()
