from .table import given, graph, tf, x


def after(operations, tensor):
    with tf.control_dependencies(operations):
        return tf.identity(tensor)


def asserted(condition, *data):
    return after([tf.raw_ops.Assert(condition=condition, data=list(data), name="guard")], data[-1])


def asserted_through_others(condition, a):
    """The result does not read the node that waits for the assertion."""
    unread = asserted(condition, "it does not hold", a)
    return after([tf.group(after([tf.no_op()], unread))], a)


HOLDS, FAILS = given(True, "bool"), given(False, "bool")

CASES = [
    graph(lambda a: after([tf.no_op(), tf.no_op()], a), x(2, 3)),
    graph(asserted, HOLDS, x(2)),
    graph(lambda ok, a: asserted(ok, "too big:", a), FAILS, given([1.5, 2, 7])).fails(
        "node 'guard': assertion failed: too big: [1.5 2 7]"
    ),
    graph(asserted, FAILS, given(["a", "b"], "string")).fails('["a" "b"]'),
    graph(lambda a: asserted(False, "never", a), x(2)).fails("guard", "never"),
    graph(asserted, given([True, True], "bool"), x(2)).fails("guard", "(2,)"),
    graph(asserted_through_others, HOLDS, x(3)),
    graph(asserted_through_others, FAILS, x(3)).fails("it does not hold"),
]
