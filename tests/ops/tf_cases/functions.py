"""Calls of library functions."""

from .table import given, graph, tf, w, x


@tf.function(autograph=False)
def best(a):
    values, positions = tf.math.top_k(a, 2)
    return positions, tf.split(values, 2, -1)[1]


@tf.function(autograph=False)
def nested(a, b):
    return best(a * b + [1.0, 2.0, 3.0])[1] - best(b)[1]


@tf.function(autograph=False)
def checked(a):
    tf.debugging.Assert(tf.reduce_all(a > 0), ["not positive"])
    return -a


def after_check(a, b):
    with tf.control_dependencies([checked(a)]):
        return best(b)[0]


CASES = [
    graph(best, x(2, 3)),
    graph(nested, x(2, 3), w(3)),
    graph(after_check, given([1, 2]), x(3)),
    graph(after_check, given([1, -2]), x(3)).fails("Assert"),
]
