"""The vocabulary of TensorFlow's case table. A case is a function that builds a graph, and its arguments:

    graph(lambda a, b: tf.nn.relu(a @ b), x(2, 3), w(3, 4))
    raw("GatherV2", params=x(5, 2), indices=given([4, 0], "int32"), axis=0)
    raw("Reshape", tensor=x(2, 3), shape=[4, 2]).fails("6")

x() and given() are placeholders, and w() is a Const; they, and the methods of a case, are those of
cases/table.py. The dtype may be "string". The function returns a tensor or a list of them. Table initialisers
run once before it is evaluated. After a change, run `tests/ops/record_tf.py FAMILY` with a Python that has
TensorFlow, and commit the recordings too.
"""

from dataclasses import dataclass, replace

import tensorflow as tf
from cases.table import Case, Variable, given, w, x

__all__ = ["given", "graph", "raw", "tf", "w", "x"]


@dataclass(frozen=True, eq=False)
class GraphCase(Case):
    static_shapes: bool = False
    rewrite: object = None

    def static(self):
        """Placeholders have their whole shapes. Otherwise they have only ranks, so that TensorFlow neither
        folds shapes into constants nor refuses a faulty graph as it is built."""
        return replace(self, static_shapes=True)

    def edited(self, function):
        """function(graph_def) changes the graph before TensorFlow runs it."""
        return replace(self, rewrite=function)


def graph(function, *variables):
    return GraphCase(inputs=variables, export=function)


def raw(name, /, **arguments):
    """One of tf.raw_ops. An argument is a variable, a list of them, or a plain value."""

    def items(value):
        return value if isinstance(value, list) else [value]

    variables = [each for value in arguments.values() for each in items(value) if isinstance(each, Variable)]

    def build(*tensors):
        def bind(value):
            if isinstance(value, list):
                return [bind(each) for each in value]
            return tensors[variables.index(value)] if isinstance(value, Variable) else value

        return getattr(tf.raw_ops, name)(**{key: bind(value) for key, value in arguments.items()})

    return graph(build, *variables)
