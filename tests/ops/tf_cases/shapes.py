from .table import given, graph, raw, tf, w, x


def flatten_by(size):
    """The new shape is computed from the old one."""
    return graph(lambda a: tf.reshape(a, size(tf.shape(a))), x(2, 3, 4))


def up_to_half_of_the_marks(mask):
    """A real from a known shape meets a size that depends on data."""
    step = 3 / tf.cast(tf.size(mask), "float32")
    return [step, tf.range(0.0, tf.cast(tf.shape(tf.where(mask))[0], "float32") / 2, step)]


CASES = [
    raw("Shape", input=x(2, 0, 3)),
    raw("Shape", input=x(), out_type="int64"),
    raw("Shape", input=x(2, 3, dtype="string")),
    raw("ShapeN", input=[x(2, 3), x(4)]),
    raw("Size", input=x(2, 3)),
    raw("Rank", input=x(2, 3)),
    *(raw("Reshape", tensor=x(2, 3, 2), shape=shape) for shape in [[4, 3], [-1], [3, -1, 1]]),
    raw("Reshape", tensor=x(1, 1), shape=[]),
    raw("Reshape", tensor=x(0, 6), shape=[0, -1, 2]),
    raw("Reshape", tensor=x(0, 6), shape=[-1, 2]),
    raw("Reshape", tensor=x(2, 3, dtype="string"), shape=[3, 2]),
    raw("Reshape", tensor=x(2, 3), shape=[4, 2]).fails("Reshape"),
    *(raw("ExpandDims", input=x(2, 3), axis=axis) for axis in [0, 2, -1, -3, [1]]),
    raw("Squeeze", input=x(1, 2, 1)),
    raw("Squeeze", input=x(1, 2, 1), axis=[-1]),
    raw("Squeeze", input=x(1, 2, 1), axis=[1]).fails("Squeeze"),
    raw("Fill", dims=[2, 3], value=x()),
    raw("Fill", dims=[2], value="word"),
    raw("BroadcastTo", input=x(3, 1), shape=[2, 3, 4]),
    raw("BroadcastTo", input=x(3, 2), shape=[3, 4]).fails("BroadcastTo"),
    *(raw("ZerosLike", x=x(2, 3, dtype=dtype)) for dtype in ["float32", "string"]),
    raw("OnesLike", x=x(2, 3, dtype="int64")),
    *(
        raw("Range", start=a, limit=b, delta=c)
        for a, b, c in [(0, 40, 1), (9, -2, -4), (3, 3, 1), (0.5, 2.1, 0.3)]
    ),
    flatten_by(lambda s: [s[0], -1]),
    flatten_by(lambda s: [s[0] * s[1], s[2] // 2, -s[0] % 3 + 1]),
    flatten_by(lambda s: tf.concat([s[1:], s[:1]], 0)),
    flatten_by(lambda s: s[2:0:-1] * [1, 2]),
    flatten_by(lambda s: tf.reverse(s, [0])),
    flatten_by(lambda s: [tf.reduce_prod(tf.gather(s, [0, 2])), -1]),
    flatten_by(lambda s: tf.unstack(tf.cast(s, "int64"), 3)[::-1]),
    flatten_by(lambda s: tf.concat(tf.split(s, [1, -1])[::-1], 0)),
    flatten_by(lambda s: tf.concat([tf.fill([2], 1), tf.ones_like(s), s], 0)),
    flatten_by(lambda s: tf.concat([tf.tile(s[:1], [2]), [-1]], 0)),
    flatten_by(lambda s: tf.where(s > 3, -1, s)),
    flatten_by(lambda s: tf.pad(s, [[1, 1]], constant_values=1)),
    flatten_by(lambda s: [tf.square(s[0]), tf.truncatediv(s[2], 2), tf.truncatemod(s[1], 4)]),
    flatten_by(lambda s: [tf.add_n([s[0], s[2]]), tf.math.squared_difference(s[0], s[2])]),
    flatten_by(lambda s: [tf.cumsum(s, exclusive=True)[1], tf.argmax(s, output_type="int32"), -1]),
    flatten_by(lambda s: tf.raw_ops.ClipByValue(t=s - 1, clip_value_min=2, clip_value_max=3) * [1, 2, 1]),
    flatten_by(lambda s: tf.compat.v1.where(tf.logical_not(s > 3), s, [-1, -1, -1])),
    flatten_by(lambda s: tf.reduce_max(tf.stack([s, [1, 1, 4]]), 0)),
    # Sizes that pass through reals, as in positional encodings and in resizing by a factor.
    graph(lambda a: a * tf.range(tf.shape(a)[1], dtype="float32"), x(2, 5)),
    graph(lambda a: a * tf.range(tf.identity(-0.0), 1.0, 0.25), x(4)),
    flatten_by(lambda s: tf.cast(tf.math.ceil(tf.cast(s, "float32") * 0.7), "int32") + [0, 0, 1]),
    flatten_by(
        lambda s: [
            tf.cast(tf.sqrt(tf.cast(s[2], "float64") * tf.ones_like(tf.cast(s[0], "float64"))), "int32"),
            -1,
        ]
    ),
    graph(
        lambda a: tf.image.resize(a, tf.cast(tf.cast(tf.shape(a)[1:3], "float32") * 1.5, "int32")),
        x(1, 2, 3, 1),
    ),
    graph(up_to_half_of_the_marks, given([1, 0, 1, 1, 1, 1], "bool")),
    graph(lambda a: tf.transpose(a, tf.range(tf.rank(a))[::-1]), x(2, 3, 4)),
    graph(lambda a: tf.pad(a, tf.transpose([tf.shape(a), [0, 1]])), x(2, 3)),
    graph(lambda a: tf.zeros(tf.shape(a)[:1]) + tf.cast(tf.size(a), "float32"), x(2, 3)),
    graph(lambda a, b: tf.tensordot(a, b, [[2], [0]]), x(2, 3, 4), w(4, 5)),
    graph(lambda a: tf.repeat(a, 2, 1), x(2, 3)),
    graph(lambda a, mask: tf.boolean_mask(a, mask), x(4, 2), given([1, 0, 1, 1], "bool")).static(),
]
