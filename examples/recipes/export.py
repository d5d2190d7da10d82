#!/usr/bin/env python3
"""Builds a small recommender with TensorFlow and exports it here, with TensorFlow's answer for the sample."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format

HERE = Path(__file__).resolve().parent
VOCABULARY = "assets/ingredients.txt"
UNKNOWN_BUCKETS = 2
RECIPES = {
    "pancakes": "flour egg milk butter sugar",
    "omelette": "egg butter cheese",
    "pizza": "flour tomato cheese basil",
    "pesto pasta": "pasta basil cheese garlic",
    "tomato soup": "tomato onion garlic butter",
    "risotto": "rice onion butter cheese",
    "fried rice": "rice egg onion garlic",
    "rice pudding": "rice milk sugar",
    "guacamole": "avocado lime onion tomato",
    "shortbread": "flour butter sugar",
}
INGREDIENTS = sorted({word for words in RECIPES.values() for word in words.split()})


def embeddings() -> tuple[Any, Any]:
    """Of ingredients and of dishes, by factorising who contains what. An unknown ingredient gets zeros."""
    contains = np.array(
        [[word in words.split() for words in RECIPES.values()] for word in INGREDIENTS], float
    )
    left, weights, right = np.linalg.svd(contains / np.linalg.norm(contains, axis=0), full_matrices=False)
    ingredients = np.pad(left[:, :8] * weights[:8], [(0, UNKNOWN_BUCKETS), (0, 0)])
    return ingredients.astype(np.float32), right[:8].astype(np.float32)


def build() -> None:
    ingredient_vectors, dish_vectors = embeddings()
    lines = tf.lookup.TextFileIndex
    vocabulary = tf.lookup.TextFileInitializer(
        VOCABULARY, tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER
    )
    table = tf.lookup.StaticVocabularyTable(vocabulary, UNKNOWN_BUCKETS, name="vocabulary")
    ids = table.lookup(tf.compat.v1.placeholder(tf.string, [None, None], "ingredients"))
    pantry = tf.reduce_sum(tf.gather(ingredient_vectors, ids), axis=1)
    best = tf.math.top_k(pantry @ dish_vectors, 3)
    tf.identity(tf.gather(list(RECIPES), best.indices), "dishes")
    tf.identity(best.values, "scores")


def main() -> None:
    os.chdir(HERE)
    Path(VOCABULARY).parent.mkdir(exist_ok=True)
    Path(VOCABULARY).write_text("".join(word + "\n" for word in INGREDIENTS))
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        build()
        Path("model.json").write_text(json_format.MessageToJson(graph.as_graph_def(), sort_keys=True) + "\n")
        session.run(tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS))
        sample = json.loads(Path("samples/pantries.json").read_text())
        dishes, scores = session.run(["dishes:0", "scores:0"], {"ingredients:0": sample})
    expected: dict[str, Any] = {"dishes:0": dishes.astype(str), "scores:0": scores}
    np.savez("samples/tensorflow.npz", **expected)


if __name__ == "__main__":
    main()
