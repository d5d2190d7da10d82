"""Frozen Keras models, as TensorFlow exports them."""

import keras_models

from .table import graph, tf, x


def frozen(model, batch):
    function = keras_models.freeze(model)
    graph_def, outputs = function.graph.as_graph_def(), [each.name for each in function.outputs]
    for node in graph_def.node:
        node.ClearField("experimental_debug_info")
        node.attr.pop("_output_shapes", None)
    return graph(lambda a: tf.import_graph_def(graph_def, {"x": a}, outputs, "m"), batch).static()


CASES = [
    frozen(keras_models.mlp(), x(3, 6)),
    frozen(keras_models.classifier(), x(2, 12, 12, 3)),
    frozen(keras_models.decoder(), x(2, 4, 4, 4)),
    frozen(keras_models.transformer(), x(3, 5, dtype="int32", low=0, high=4)),
    frozen(keras_models.two_towers(), x(6, 2, dtype="int32", low=0, high=9)),
]
