import numpy as np

from .table import given, graph, raw, tf, w, x

random = np.random.RandomState(0)
# Fingerprint64 has formulas for up to 3, 7, 16, 32 and 64 bytes, and then works in chunks of 64.
LENGTHS = [*range(68), 95, 96, 127, 128, 129, 191, 192, 193, 1000]
EVERY_LENGTH = given([random.bytes(length) for length in LENGTHS], "string")
EXTREMES = given([0, 7, -7, 12345, -(2**63), 2**63 - 1], "int64")


def formatted(template, *variables, **options):
    return graph(lambda *tensors: tf.strings.format(template, tensors, **options), *variables)


CASES = [
    raw("StringToHashBucketFast", input=EVERY_LENGTH, num_buckets=2**63 - 1),
    *(raw("StringToHashBucketFast", input=x(2, 3, dtype="string"), num_buckets=n) for n in [1, 10]),
    raw("StringToHashBucketFast", input=x(0, 2, dtype="string"), num_buckets=3),
    raw("StringToHashBucketFast", input=w(4, dtype="string"), num_buckets=1000),
    raw("Identity", input=given([["", "a\0b"], [b"\xff", "long enough for two words"]], "string")),
    graph(lambda: tf.identity(tf.constant("a scalar"))),
    graph(lambda a: [tf.identity(a), tf.identity(a)], w(2, 2, dtype="string")),
    raw("AsString", input=EXTREMES),
    *(raw("AsString", input=EXTREMES, width=4, fill=fill) for fill in ["", " ", "0", "-", "+"]),
    *(raw("AsString", input=x(2, 2, dtype=dtype)) for dtype in ["int32", "int8", "uint8", "bool"]),
    raw("AsString", input=given([2**64 - 1], "uint64")),
    raw("AsString", input=x(2)).refused("float32"),
    graph(lambda a: tf.strings.to_hash_bucket_fast(tf.as_string(a), 97), x(5, dtype="int64")),
    formatted("nothing"),
    formatted("found {} and {}.", x(dtype="int32"), given(["a", 'b"\n\\', "é", "\x01"], "string")),
    formatted("{}", given([1.5, 1e-7, 123456789, -np.inf])),
    formatted("{}", given([0.1, 1 / 3, 1e22, 123456789], "float64")),
    formatted("{} {}", x(0, dtype="int64"), x(3, dtype="bool")),
    *(formatted("{}", x(*shape, dtype="int32")) for shape in [(6,), (7,), (2, 8), (7, 2, 2)]),
    *(formatted("{}", x(3, 7, dtype="int32"), summarize=n) for n in [1, -1]),
]
